#include "ops/equation.h"

#include <string.h>

enum { END = -1, LOWER_CASE = 26 };

typedef struct reader {
    osg_string text;
    size_t at;
} reader;

/* The next character that is no space. */
static int peek(reader *r)
{
    while (r->at < r->text.size && r->text.bytes[r->at] == ' ')
        r->at++;
    return r->at < r->text.size ? (unsigned char)r->text.bytes[r->at] : END;
}

static bool take(reader *r, const char *token)
{
    reader ahead = *r;

    for (; *token; token++, ahead.at++)
        if (peek(&ahead) != *token)
            return false;
    *r = ahead;
    return true;
}

static int letter_label(int character)
{
    if (character >= 'a' && character <= 'z')
        return character - 'a' + LOWER_CASE;
    return character >= 'A' && character <= 'Z' ? character - 'A' : -1;
}

/* Reads the letters of a term, and returns how many precede its ellipsis: -1 if it has none. */
static int read_letters(equation_term *term, reader *r)
{
    int ellipsis = -1;

    for (term->rank = 0;; r->at++) {
        if (ellipsis < 0 && take(r, "..."))
            ellipsis = term->rank;
        int label = letter_label(peek(r));
        if (label < 0 || term->rank == OSG_MAX_RANK)
            return ellipsis;
        term->labels[term->rank++] = (uint8_t)label;
    }
}

static bool expand_ellipsis(equation_term *term, int at, int count)
{
    if (term->rank + count > OSG_MAX_RANK)
        return false;
    memmove(term->labels + at + count, term->labels + at, term->rank - at);
    for (int i = 0; i < count; i++)
        term->labels[at + i] = (uint8_t)(EQUATION_LABELS - count + i);
    term->rank += count;
    return true;
}

int equation_axis(const equation_term *term, int label)
{
    for (int i = 0; i < term->rank; i++)
        if (term->labels[i] == label)
            return i;
    return -1;
}

/* What has been counted over the terms of all inputs. */
typedef struct tally {
    size_t uses[EQUATION_LETTERS];
    int widest_ellipsis;
} tally;

static equation_status read_input(equation_term *term, reader *r, tally *seen)
{
    int rank = term->rank, ellipsis = read_letters(term, r), next = peek(r);

    if (next != ',' && next != '-' && next != END)
        return EQUATION_SYNTAX;
    for (int i = 0; i < term->rank; i++)
        seen->uses[term->labels[i]]++;
    if (rank < 0)
        return ellipsis < 0 ? EQUATION_OK : EQUATION_OPEN;
    if (ellipsis < 0 || rank < term->rank)
        return rank == term->rank ? EQUATION_OK : EQUATION_RANK;
    seen->widest_ellipsis = MAX(seen->widest_ellipsis, rank - term->rank);
    return expand_ellipsis(term, ellipsis, rank - term->rank) ? EQUATION_OK : EQUATION_SYNTAX;
}

static equation_status imply_output(equation_term *output, const tally *seen)
{
    output->rank = 0;
    for (int label = 0; label < EQUATION_LETTERS; label++)
        if (seen->uses[label] == 1)
            output->labels[output->rank++] = (uint8_t)label;
    /* ONNX Runtime sorts capitals after small letters, and numpy before them. */
    if (output->rank && output->labels[0] < LOWER_CASE &&
        output->labels[output->rank - 1] >= LOWER_CASE)
        return EQUATION_OPEN;
    return expand_ellipsis(output, 0, seen->widest_ellipsis) ? EQUATION_OK : EQUATION_SYNTAX;
}

static equation_status read_output(equation_term *output, reader *r, const tally *seen)
{
    int ellipsis = read_letters(output, r);

    if (peek(r) != END)
        return EQUATION_SYNTAX;
    for (int i = 0; i < output->rank; i++)
        if (!seen->uses[output->labels[i]] || equation_axis(output, output->labels[i]) != i)
            return EQUATION_OUTPUT;
    return ellipsis < 0 || expand_ellipsis(output, ellipsis, seen->widest_ellipsis)
               ? EQUATION_OK
               : EQUATION_SYNTAX;
}

equation_status equation_parse(equation_term *terms, size_t input_count, osg_string equation)
{
    reader r = {equation};
    tally seen = {0};

    for (size_t i = 0; i < input_count; i++) {
        equation_status status = read_input(&terms[i], &r, &seen);
        if (status != EQUATION_OK)
            return status;
        if (take(&r, ",") != (i + 1 < input_count))
            return EQUATION_TERM_COUNT;
    }
    if (take(&r, "->"))
        return read_output(&terms[input_count], &r, &seen);
    return peek(&r) == END ? imply_output(&terms[input_count], &seen) : EQUATION_SYNTAX;
}

void equation_append(equation_term *term, int label)
{
    term->labels[term->rank++] = (uint8_t)label;
}
