#include "terminal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void put_text(FILE *stream, const char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = osg_utf8_decode(&code, text);

        if (length && !osg_is_control(code))
            fwrite(text, 1, length, stream);
        else if (length > 1)
            fprintf(stream, "\\u%04x", (unsigned)code);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

void put_texts(FILE *stream, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    for (const char *at; (at = strstr(format, "%s")); format = at + 2) {
        fwrite(format, 1, at - format, stream);
        put_text(stream, va_arg(args, const char *));
    }
    fputs(format, stream);
    va_end(args);
}

void put_styled(FILE *stream, style look, const char *text)
{
    const char *term = getenv("TERM"), *no_color = getenv("NO_COLOR");
    bool colour =
        term && strcmp(term, "dumb") && !(no_color && *no_color) && isatty(fileno(stream));

    if (colour)
        fprintf(stream, "\033[%dm", look);
    put_text(stream, text);
    if (colour)
        fputs("\033[0m", stream);
}

void put_column(style look, const char *text, int width)
{
    put_styled(stdout, look, text);
    printf("%*s", width > (int)strlen(text) ? width - (int)strlen(text) : 0, "");
}
