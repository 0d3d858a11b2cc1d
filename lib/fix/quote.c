/* Names from a model, written into a recipe. */
#include "fix/cut.h"

#include <inttypes.h>

/* The length of the UTF-8 character at `bytes`, or 0. */
static int read_character(uint32_t *code, const unsigned char *bytes)
{
    int length = bytes[0] < 0x80 ? 1 : __builtin_clz(~((uint32_t)bytes[0] << 24));

    *code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    if (bytes[0] < 0x80)
        return 1;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    int shortest = *code < 0x80 ? 0 : *code < 0x800 ? 2 : *code < 0x10000 ? 3 : 4;
    return length == shortest && *code <= 0x10ffff && *code >> 11 != 0x1b ? length : 0;
}

bool is_quotable(const char *name)
{
    uint32_t code;
    int length = 1;

    for (; *name && length; name += length)
        length = read_character(&code, (const unsigned char *)name);
    return length != 0;
}

void add_quoted(text *t, const char *name)
{
    text_add(t, "\"");
    while (*name) {
        uint32_t code;
        int length = read_character(&code, (const unsigned char *)name);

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
