/* The log lines that we know, and what they mean. To add one, add a row to an errors_*.c. */
#ifndef EXPLAIN_KNOWN_H
#define EXPLAIN_KNOWN_H

#include <onnxsurgeon/explain.h>

enum { MAX_PHRASES = 14, MAX_HINTS = 5 };

typedef enum runtime_id {
    ANY_RUNTIME,
    TENSORRT,
    TENSORRT_RTX,
    DEEPSTREAM,
    OPENCV,
    ONNXRUNTIME,
    RUNTIME_COUNT,
} runtime_id;

typedef struct known_error {
    const char *code;
    const char *phrases[MAX_PHRASES]; /* any of them; none if other evidence leads here */
    const char *cause;
    const char *cure; /* if there is a pass, these words follow its name */
    const char *pass; /* a recipe entry, or NULL if none cures it */

    const char *with[MAX_HINTS]; /* if any: the log has one of these too, even in a warning */
    const char *operators;       /* in missing_operators, those that the row is about */
    const char *seen_on;         /* the target to check a model for if the log gives no version */
    const char *findings;        /* the codes under which `check` reports it, with spaces between */

    bool suggests_check, suggests_fix; /* as the command, for want of a pass */
    bool outside_model;                /* the model is not at fault */
    bool is_vague;       /* a more specific error explains the log better, even a later one */
    bool is_last_resort; /* a vague one does too */
    bool in_warnings;    /* the runtime goes on, and says it in a warning */
    bool is_of_engine;   /* nvinfer recovers from it by building another engine */
} known_error;

typedef struct known_table {
    const known_error *rows;
    runtime_id runtime; /* the one that says these things */
} known_table;

typedef struct known_remark {
    osg_remark_kind kind;
    const char *phrases[MAX_PHRASES];
    const char *note;
} known_remark;

/* The lists end with NULL, or with an empty row. */
extern const known_table known_tables[];
extern const known_error tensorrt_errors[], nvinfer_errors[], opencv_errors[], onnxruntime_errors[],
    engine_errors[], general_errors[];
extern const known_error missing_operators[]; /* what more there is to say of some */
extern const known_remark known_remarks[];
extern const char *const known_framing[], *const known_failures[];

/* Those that the code refers to by name. */
extern const known_error matrix_pads, baked_size, skipped_flatten, hidden_error, unprinted_error,
    crash, unknown_error, cut_off_log, unfinished_log, unknown_log, no_error, only_warnings;
const known_error *tensorrt_error(const char *code);

#define MISSING "missing-operator needs-plugin local-function"
#define MATRIX_CAUSE                                                                               \
    "A shape is computed through a 2-D tensor, which TensorRT before 8.5 does not allow in shape " \
    "arithmetic."
#define WHY_NO_PASS_HELPS                                                                          \
    "No pass can cure such a Reshape: under an implicit batch each sample is computed alone, and " \
    "no operator can move data between samples. Do that step outside the model, or use TensorRT "  \
    "7 or later, whose parser has an explicit batch."

#endif
