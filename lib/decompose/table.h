/* The table of decompositions. Each is written with operators that TensorRT imports.
 *
 * `build` may ask for the facts of the node's own inputs and outputs only: during set-opset, the
 * analysis would judge emitted nodes by the old opset. */
#ifndef DECOMPOSE_TABLE_H
#define DECOMPOSE_TABLE_H

#include "opset/precheck.h"

typedef struct decomposer {
    osg_rewriter *rw;
    const osg_node *node;
    osg_value *x; /* the first input, with its type and rank */
    osg_dtype type;
    int rank;
    osg_value **with; /* the replacement of each output */
} decomposer;

typedef struct decomposition {
    const char *name;
    const char *operators;              /* operators that it applies to the first input's type */
    osg_value *(*build)(decomposer *d); /* gives the first output, and sets any others */
    void (*precheck)(precheck *pre);    /* further conditions, or NULL */
    const char *domain;                 /* as in the operator's row */
    const char *attributes;             /* if not NULL, only for nodes that set one of these */
    bool exact;                         /* its result is the operator's, bit for bit */
    bool on_request;                    /* runtimes mostly do better with the operator itself */
    bool (*when)(const osg_node *node); /* if not NULL, only for nodes of this form */
} decomposition;

#define MICROSOFT .domain = "com.microsoft"

/* Each ends with a zeroed entry. The first row that fits a node is its decomposition. */
extern const decomposition activation_decompositions[];
extern const decomposition attention_decompositions[];
extern const decomposition causal_conv_decompositions[];
extern const decomposition einsum_decompositions[];
extern const decomposition roi_align_decompositions[];
extern const decomposition fused_decompositions[];
extern const decomposition fused_attention_decompositions[];
extern const decomposition image_decompositions[];
extern const decomposition index_decompositions[];
extern const decomposition logic_decompositions[];
extern const decomposition norm_decompositions[];
extern const decomposition quantized_decompositions[];
extern const decomposition reduction_decompositions[];
extern const decomposition scatter_decompositions[];
extern const decomposition spectrum_decompositions[];
extern const decomposition spelling_decompositions[];
extern const decomposition window_decompositions[];

/* The row of window.c, whatever the form of the Resize. */
extern const decomposition any_resize;

/* A scalar of the first input's type. */
osg_value *number(const decomposer *d, double x);

/* Of a floating type of 16 bits or more. */
double largest_finite(osg_dtype type);

/* For operators whose row lists no attributes. */
float float_or(const osg_node *node, const char *name, float fallback);

/* x + the node's input at `index`, if it has that. */
osg_value *plus_input(const decomposer *d, osg_value *x, size_t index);

/* The node's attributes of these names, for `to`. */
void copy_attrs(const decomposer *d, osg_value *to, const char *names);

/* A zeroed tensor in scratch memory, to fill and give to emit_fact. No data after a failure. */
fact new_table(osg_rewriter *rw, osg_dtype type, int rank, const int64_t *shape);

/* Rules out a constant or a temporary of more elements than a runtime could be asked to hold. */
void need_room(precheck *pre, double elements, double most);
#define MOST_TABLE_ELEMENTS 0x1p26

osg_value *reduce_along(osg_rewriter *rw, const char *op_type, osg_value *x, int64_t axis,
                        bool keep);
osg_value *slice_along(osg_rewriter *rw, osg_value *x, int64_t axis, int64_t start, int64_t end);

/* Takes the axis `from` out, and puts it back so that it is the axis `to`. */
osg_value *move_axis(osg_rewriter *rw, osg_value *x, int rank, int from, int to);

osg_value *cast_between(osg_rewriter *rw, osg_value *x, osg_dtype from, osg_dtype to);
osg_value *add_axes(osg_rewriter *rw, osg_value *x, int first, int count);

/* 0, 1, ... for each position along an axis of one of the node's inputs. */
void need_positions(precheck *pre, const fact *f, int axis);
osg_value *emit_positions(osg_rewriter *rw, osg_value *x, int axis);

/* 0, 1, ... as a constant if `count` is short, else as a Range up to `limit`, an INT64 scalar. */
bool is_short(int64_t count);
osg_value *emit_count(osg_rewriter *rw, int64_t count, osg_value *limit);

/* reduction.c: the two ends of an Lp norm, by the node's p. In between, 16-bit floats are FLOAT. */
void need_power(precheck *pre);
osg_value *power_of_size(const decomposer *d, osg_value *x);
osg_value *root_of_sum(const decomposer *d, osg_value *sum);

#endif
