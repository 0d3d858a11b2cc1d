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

void json_verbatim(json *j, const char *key, const char *value)
{
    if (!j->is_on)
        return;
    if (j->depth)
        printf("%s\n%*s", j->needs_comma ? "," : "", 2 * j->depth, "");
    if (key) {
        put_string(key);
        fputs(": ", stdout);
    }
    fputs(value, stdout);
    j->needs_comma = true;
}

void json_open(json *j, const char *key, char bracket)
{
    json_verbatim(j, key, (char[]){bracket, 0});
    j->depth++;
    j->needs_comma = false;
}

void json_close(json *j, char bracket)
{
    if (!j->is_on)
        return;
    j->depth--;
    if (j->needs_comma)
        printf("\n%*s", 2 * j->depth, "");
    printf("%c%s", bracket, j->depth ? "" : "\n");
    j->needs_comma = true;
}

void json_text(json *j, const char *key, const char *text)
{
    json_verbatim(j, key, text ? "" : "null");
    if (text && j->is_on)
        put_string(text);
}

void json_int(json *j, const char *key, int64_t value)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%" PRId64, value);
    json_verbatim(j, key, digits);
}

void json_number(json *j, const char *key, double value)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%.6g", value);
    json_verbatim(j, key, isfinite(value) ? digits : "null");
}

void json_bool(json *j, const char *key, bool value)
{
    json_verbatim(j, key, value ? "true" : "false");
}
