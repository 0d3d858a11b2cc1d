/* Writes one JSON value to stdout, piece by piece. `key` is NULL in an array. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>

typedef struct json {
    bool is_on; /* otherwise the functions write nothing */
    int depth;
    bool needs_comma;
} json;

/* `bracket` is one of { [ } ]. */
void json_open(json *j, const char *key, char bracket);
void json_close(json *j, char bracket);

/* NULL gives null. A byte that is not UTF-8 becomes U+FFFD. */
void json_text(json *j, const char *key, const char *text);
void json_int(json *j, const char *key, int64_t value);
void json_number(json *j, const char *key, double value); /* null unless finite */
void json_bool(json *j, const char *key, bool value);
void json_verbatim(json *j, const char *key, const char *value); /* which is JSON already */

#endif
