#include "json.h"

#include "terminal.h"

#include <inttypes.h>
#include <math.h>

static void put_string(const char *text)
{
    putchar('"');
    while (*text) {
        uint32_t code;
        size_t length = osg_utf8_decode(&code, text);

        if (!length)
            fputs("\\ufffd", stdout);
        else if (code == '\n')
            fputs("\\n", stdout);
        else if (osg_is_control(code))
            printf("\\u%04x", (unsigned)code);
        else
            printf("%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)length, text);
        text += length ? length : 1;
    }
    putchar('"');
}

static void start_value(json *j, const char *key)
{
    if (j->depth)
        printf("%s\n%*s", j->needs_comma ? "," : "", 2 * j->depth, "");
    if (key) {
        put_string(key);
        fputs(": ", stdout);
    }
    j->needs_comma = true;
}

void json_open(json *j, const char *key, char bracket)
{
    start_value(j, key);
    putchar(bracket);
    j->depth++;
    j->needs_comma = false;
}

void json_close(json *j, char bracket)
{
    j->depth--;
    if (j->needs_comma)
        printf("\n%*s", 2 * j->depth, "");
    printf("%c%s", bracket, j->depth ? "" : "\n");
    j->needs_comma = true;
}

void json_text(json *j, const char *key, const char *text)
{
    start_value(j, key);
    if (text)
        put_string(text);
    else
        fputs("null", stdout);
}

void json_int(json *j, const char *key, int64_t value)
{
    start_value(j, key);
    printf("%" PRId64, value);
}

void json_number(json *j, const char *key, double value)
{
    start_value(j, key);
    if (isfinite(value))
        printf("%.6g", value);
    else
        fputs("null", stdout);
}

void json_verbatim(json *j, const char *key, const char *value)
{
    start_value(j, key);
    fputs(value, stdout);
}

void json_bool(json *j, const char *key, bool value)
{
    json_verbatim(j, key, value ? "true" : "false");
}
