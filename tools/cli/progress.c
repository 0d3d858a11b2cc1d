#include "cli.h"

#include <time.h>
#include <unistd.h>

/* Short work shows nothing, and long work a few updates a second. */
static const double QUIET_SECONDS = 0.5, REDRAW_SECONDS = 0.1;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool draw_progress(void *payload, const char *stage, uint64_t done, uint64_t total)
{
    cli *c = payload;
    double time = now();

    if (done == total)
        clear_progress(c);
    if (done == total || time - c->started < QUIET_SECONDS || time - c->drawn < REDRAW_SECONDS)
        return true;
    c->drawn = time;
    put_texts(stderr, "\r\033[K%s", stage);
    fprintf(stderr, " %.0f%%\r", total ? 100.0 * (double)done / (double)total : 0.0);
    return true;
}

void show_progress(cli *c)
{
    c->started = now();
    if (isatty(STDERR_FILENO))
        osg_context_set_progress(c->ctx, draw_progress, c);
}

void clear_progress(cli *c)
{
    if (c->drawn > 0)
        fputs("\033[K", stderr);
    c->drawn = 0;
}
