/* Names from a model, written into a recipe. */
#include "base/text.h"

#include <onnxsurgeon/utf8.h>

#include <inttypes.h>
#include <string.h>

bool is_quotable(const char *name)
{
    uint32_t code;
    size_t length = 1;

    for (; *name && length; name += length)
        length = osg_utf8_decode(&code, name);
    return length != 0;
}

void add_quoted(text *t, const char *name)
{
    text_add(t, "\"");
    while (*name) {
        uint32_t code;
        size_t length = osg_utf8_decode(&code, name);

        if (code == '"' || code == '\\')
            text_add(t, "\\%c", *name);
        else if (code == '$' && name[1] == '{')
            text_add(t, "$$");
        else if (length == 1 && code >= ' ' && code <= '~')
            text_add(t, "%c", *name);
        else if (code <= 0xffff)
            text_add(t, "\\u%04" PRIx32, code);
        else
            text_add(t, "\\U%08" PRIx32, code);
        name += MAX(length, 1);
    }
    text_add(t, "\"");
}

void add_shell_word(text *t, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@";

    if (*word && !word[strspn(word, plain)]) {
        text_add(t, "%s", word);
        return;
    }
    text_add(t, "'");
    for (; *word; word++)
        text_add(t, "%s%c", *word == '\'' ? "'\\'" : "", *word);
    text_add(t, "'");
}
