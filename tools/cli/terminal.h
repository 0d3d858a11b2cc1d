/* Text for a person. Whatever comes from a model, a recipe or an argument goes through put_text. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <onnxsurgeon/utf8.h>

#include <stdio.h>

typedef enum style {
    STYLE_BOLD = 1,
    STYLE_RED = 31,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_CYAN = 36
} style;

/* Writes control characters and bytes that are not UTF-8 as \xNN or \uNNNN. */
void put_text(FILE *stream, const char *text);

/* The same, in colour if the stream is a terminal and NO_COLOR is not set. */
void put_styled(FILE *stream, style look, const char *text);

/* To stdout, with spaces after it up to `width`. */
void put_column(style look, const char *text, int width);

/* As printf for a format that has only %s, with each argument written by put_text. */
void put_texts(FILE *stream, const char *format, ...) OSG_PRINTF(2, 3);

#endif
