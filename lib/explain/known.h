/* The log lines that we know, and what they mean. To add one, edit known.c alone. */
#ifndef EXPLAIN_KNOWN_H
#define EXPLAIN_KNOWN_H

#include <onnxsurgeon/explain.h>

enum { MAX_PHRASES = 12 };

typedef struct known_error {
    const char *code;
    const char *phrases[MAX_PHRASES]; /* any of them; none if other evidence leads here */
    const char *cause;
    const char *pass; /* NULL if none cures it */
    const char *cure;
    bool suggests_check;  /* as the command, for want of a pass */
    const char *seen_on;  /* the target to check a model for if the log gives no version */
    const char *findings; /* the codes under which `check` reports it, with spaces between */
} known_error;

typedef struct known_remark {
    osg_remark_kind kind;
    const char *phrases[MAX_PHRASES];
    const char *note;
} known_remark;

/* The lists end with NULL, or with a row without phrases. */
extern const known_error *const known_errors[];
extern const known_remark known_remarks[];
extern const char *const known_framing[];

/* Those that the code refers to by name. */
extern const known_error matrix_shape, matrix_pads, baked_batch, baked_size, skipped_flatten,
    implicit_batch, missing_operator, hidden_error, unprinted_error, unknown_error, cut_off_log,
    unknown_log, no_error;

#endif
