#include "io/data_name.h"

#include <onnxsurgeon/utf8.h>

#include <stdio.h>
#include <string.h>

enum { LONGEST_STEM = 200 };

#define DIGITS "0123456789"

/* The length of the UTF-8 character at `at`, or 0 if it is none or cannot be in a location. ONNX
 * refuses ".." even within a name, and a backslash separates folders on Windows. */
static size_t allowed_length(const char *at)
{
    uint32_t code;
    size_t length = osg_utf8_decode(&code, at);

    if (length != 1)
        return length;
    return *at >= ' ' && !strchr("\\:#", *at) && (*at != '.' || (at[1] && at[1] != '.'));
}

static size_t write_stem(char out[DATA_NAME_SIZE], const char *name)
{
    size_t at = 0;

    while (name[at] && at < LONGEST_STEM) {
        size_t size = allowed_length(name + at);
        memcpy(out + at, size ? name + at : "_", MAX(size, 1));
        at += MAX(size, 1);
    }
    return at && out[at - 1] == '.' ? at - 1 : at;
}

void data_name(char out[DATA_NAME_SIZE], const char *model_name, const char *digits,
               unsigned attempt)
{
    size_t at = write_stem(out, model_name);

    if (attempt == 1)
        (void)snprintf(out + at, DATA_NAME_SIZE - at, ".%s.data", digits);
    else
        (void)snprintf(out + at, DATA_NAME_SIZE - at, ".%s-%u.data", digits, attempt);
}

static bool is_digest_ending(const char *at)
{
    if (*at++ != '.' || strspn(at, DIGITS "abcdef") != DIGEST_DIGITS)
        return false;
    at += DIGEST_DIGITS;
    return !strcmp(*at == '-' ? at + 1 + strspn(at + 1, DIGITS) : at, ".data");
}

bool has_digest(const char *name)
{
    while (*name && !is_digest_ending(name))
        name++;
    return *name;
}

bool is_data_name_of(const char *name, const char *model_name)
{
    char stem[DATA_NAME_SIZE];
    size_t size = write_stem(stem, model_name);

    if (!strncmp(name, stem, size) && is_digest_ending(name + size))
        return true;
    if (strncmp(name, model_name, strlen(model_name)))
        return false;
    const char *end = name + strlen(model_name);
    return !strcmp(end, ".data") || !strcmp(end, "_data") ||
           (*end == '.' && !strcmp(end + 1 + strspn(end + 1, DIGITS), ".data"));
}
