/* convert-fp16 limits each node's precision in three rounds: rules.c from the graph alone, ranges.c
 * from measured magnitudes, and search.c from the error of trials. plan.c turns limits into a plan,
 * and apply.c edits a graph to match. Only the last plan is applied to the model itself. */
#ifndef FP16_FP16_H
#define FP16_FP16_H

#include "runtime/measure.h"
#include "runtime/spool.h"
#include "surgery/declare.h"

typedef enum precision {
    EXACT,  /* the node stays as it is */
    STORED, /* it computes in FLOAT, on weights that are stored as FLOAT16 */
    HALF,
} precision;

typedef enum value_traits {
    WAS_FLOAT = 1 << 0,
    WAS_HALF = 1 << 1,
    SURVEYED = 1 << 2,   /* a stored tensor that has been read */
    FIXED = 1 << 3,      /* follows from constants and shapes alone */
    COUNTED = 1 << 4,    /* a position, a label or a count, which FLOAT16 holds only up to 2048 */
    TOO_LARGE = 1 << 5,  /* is, or follows from, a number that would become infinite */
    TOO_SMALL = 1 << 6,  /* the same for one that would lose its digits, such as an epsilon */
    LOSSY = 1 << 7,      /* a stored tensor that would lose its digits */
    CLAMPED = 1 << 8,    /* follows from a constant that the recipe has clamped */
    WIDENED = 1 << 9,    /* follows from a FLOAT16 result that the model casts up */
    FROM_EDGE = 1 << 10, /* the same for a FLOAT16 input, up to the first layer */
    QUANTIZED = 1 << 11, /* follows from quantised numbers, up to the first layer without them */
    SQUARE = 1 << 12,
    REDUCED = 1 << 13, /* follows from reductions and constants alone */
    DIVISOR = 1 << 14, /* leads to a divisor or a root, as the statistics of a norm do */
    NORMED = 1 << 15,  /* such a statistic, or what it has normalised */
    PRECISE = 1 << 16, /* leads to an angle or to a scale of quantisation */
} value_traits;

typedef struct value_survey {
    unsigned traits;
    float peak;             /* the largest finite magnitude of `cause` */
    const osg_value *cause; /* of TOO_LARGE or TOO_SMALL */
} value_survey;

typedef enum overflow_policy { KEEP, REFUSE, CLAMP } overflow_policy;

/* The arrays go by id, and so suit a twin of the model too. */
typedef struct converter {
    osg_rewriter *rw;
    overflow_policy overflow;
    node_list nodes;
    value_survey *values;
    precision *limits; /* of each node */
    size_t node_ids, value_ids;
    bool requantizes; /* the model quantises the result of a quantised layer */
} converter;

typedef struct plan {
    precision *nodes;
    bool *halves; /* the values that were FLOAT, and are computed or given as FLOAT16 */
} plan;

/* In which type a use wants a FLOAT value. */
typedef enum wish { AS_FLOAT, AS_STORED, AS_HALF, AS_IT_IS } wish;

/* survey.c: what the graph shows of each value. The traits are asked for any of several. */
osg_status survey_model(converter *c);
bool value_is(const converter *c, const osg_value *value, unsigned traits);
bool reads_any(const converter *c, const osg_node *node, unsigned traits);
bool gives_any(const converter *c, const osg_node *node, unsigned traits);
bool is_weight(const converter *c, const osg_value *value); /* large, and FIXED */
bool is_kept(const converter *c, const osg_node *node);     /* by the recipe */
bool is_clamped(const converter *c, const osg_value *value);
bool reads_only_shape(const osg_node *node);

/* rules.c */
osg_status limit_by_rules(converter *c);
bool is_chosen(const converter *c, const char *option, const osg_value *edge);

/* Whether the operand changes its type with the node. Resize's scales and Dropout's ratio do not.
 */
bool follows_node(const osg_node *node, const op_operand *operand);

/* plan.c. With `thrifty`, nodes stay FLOAT where FLOAT16 would only cost Casts. */
osg_status make_plan(plan *out, arena *memory, const converter *c, const precision *limits,
                     bool thrifty);
wish wish_of(const converter *c, const plan *p, const osg_use *use);
bool stores_weight(const converter *c, const plan *p, const osg_value *value);
bool plan_changes(const converter *c, const plan *p);

/* apply.c: edits the analysed model or a twin of it. It reports only on the former. */
osg_status apply_plan(const converter *c, const plan *p, osg_model *model);

/* convert-fp32 uses these three too. The Cast comes right behind the value's producer. */
osg_status cast_behind(osg_value **out, osg_value *value, osg_dtype type);
void move_output(osg_value *value, osg_value *to); /* with its name */
osg_status check_edges(osg_rewriter *rw, const char *option, const port_list *ports,
                       tensor_scope scope);

/* The inputs that a conversion is judged on, and the original's outputs for them. */
typedef struct bench {
    sample_set samples;
    spool expected;
    const char **outputs;
    size_t output_count;
    double max_error;
} bench;

/* ranges.c: runs the original, which fills `expected`. */
osg_status limit_by_ranges(converter *c, bench *b);

/* search.c: gives the error of the plan that the limits now lead to. */
osg_status limit_by_error(double *error, converter *c, bench *b);

/* weights.c: what FLOAT16 would do to a FLOAT tensor, which is read a block at a time. */
typedef struct tensor_survey {
    float peak;  /* the largest finite magnitude */
    float faded; /* the peak of a part that is so small that it would lose digits, or 0 */
    bool counts; /* it has whole numbers alone, and some would become others */
} tensor_survey;

/* With `by_rows`, a single row that fades counts too. */
osg_status survey_tensor(tensor_survey *out, osg_tensor *tensor, bool by_rows);
bool overflows(float x);
bool fades(float x);

/* A FLOAT tensor as FLOAT16, with what overflows clamped, or a FLOAT16 or BFLOAT16 one as FLOAT.
 * Data on disk stays there, and is converted as it is read. */
osg_status convert_tensor(osg_tensor **out, osg_tensor *tensor);

#endif
