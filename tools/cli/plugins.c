/* Code is loaded only here, for a path on the command line: a recipe cannot ask for it. */
#include "cli.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The object stays loaded, since the context borrows its passes. */
static exit_status load_plugin(cli *c, const char *given)
{
    /* dlopen would look for a bare name among the system's libraries. */
    char *path = realpath(given, NULL);
    if (!path)
        return cli_usage_error(c, "cannot load the plugin %s: %s", given, strerror(errno));
    void *object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    if (!object)
        return cli_usage_error(c, "cannot load the plugin %s: %s", given, dlerror());

    void *symbol = dlsym(object, "osg_plugin_init");
    osg_status (*init)(osg_context *);
    if (!symbol)
        return cli_usage_error(
            c, "%s is no plugin: it has no OSG_PLUGIN function to register its passes", given);
    memcpy(&init, &symbol, sizeof init);
    if (init(c->ctx) != OSG_OK)
        return cli_usage_error(c, "the plugin %s failed: %s", given, osg_context_error(c->ctx));
    return EXIT_DONE;
}

exit_status load_plugins(cli *c)
{
    exit_status status = EXIT_DONE;

    for (size_t i = 0; i < c->argument_count && status == EXIT_DONE; i++)
        if (argument_is(&c->arguments[i], "--plugin"))
            status = load_plugin(c, c->arguments[i].value);
    return status;
}
