/* Einsum's equation, as a label for each axis of each operand. */
#ifndef OPS_EQUATION_H
#define OPS_EQUATION_H

#include "ir/ir.h"

/* Labels 0 to 25 are A to Z, and 26 to 51 are a to z. The axes that an ellipsis stands for have
 * the last labels, up to EQUATION_LABELS - 1, so that they line up as in broadcasting. */
enum { EQUATION_LETTERS = 52, EQUATION_LABELS = EQUATION_LETTERS + OSG_MAX_RANK };

typedef struct equation_term {
    int rank;
    uint8_t labels[OSG_MAX_RANK];
} equation_term;

typedef enum equation_status {
    EQUATION_OK,
    EQUATION_OPEN,       /* it depends on an unknown rank, or runtimes read it differently */
    EQUATION_SYNTAX,     /* an unexpected character, or too many axes */
    EQUATION_TERM_COUNT, /* not one term for each input */
    EQUATION_RANK,       /* a term does not fit its input's rank */
    EQUATION_OUTPUT,     /* a letter of the output is repeated, or is in no input */
} equation_status;

/* `terms` has an entry for each input, whose rank the caller sets (-1 if unknown), and then one for
 * the output. An equation without "->" gets the output that it implies. */
equation_status equation_parse(equation_term *terms, size_t input_count, osg_string equation);

/* The first axis that has the label, or -1. */
int equation_axis(const equation_term *term, int label);

#define equation_has(term, label) (equation_axis(term, label) >= 0)
void equation_append(equation_term *term, int label);

#endif
