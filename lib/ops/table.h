/* The operator table. A row says all that we know of an operator, for every opset at once: parts of
 * it carry the opset `since` which they exist and the one `until` which they do (0 for always).
 * The functions here ask a node's row, and need node->op. */
#ifndef OPS_TABLE_H
#define OPS_TABLE_H

#include "ir/ir.h"

/* Of the default domain. A newer opset may change any operator, so no row applies there. */
enum { NEWEST_OPSET = 27 };

typedef struct op_call op_call;

/* What kind of operator it is. Passes ask for these, not for lists of names. */
typedef enum op_traits {
    ELEMENTWISE = 1 << 0, /* an element depends only on those at its index in the inputs */
    MOVES = 1 << 1,       /* each element of the outputs is one of a DATA input, or 0 */
    RESHAPES = 1 << 2,    /* the output is the first input's elements, in order */
    REDUCES = 1 << 3,     /* combines along `axes`, with `keepdims` */
    COMMUTES = 1 << 4,    /* its two inputs may be swapped */
    RANDOM = 1 << 5,      /* two runs may differ; a kernel gives up unless this node's cannot */
    QUANTIZES = 1 << 6,   /* marks a quantised region for the runtime: Q and DQ */
    HAS_BODY = 1 << 7,    /* runs a subgraph */
    LAYER = 1 << 8,       /* sums float products of its first two inputs; either may be weights */
    SELECTS = 1 << 9,     /* an element of the output is often a copy of one operand's */
    COMPARES = 1 << 10,   /* its floats jump at a threshold, as results of other types always do */
    ROUNDS = 1 << 11,     /* its result jumps at whole numbers, or where two are equal */
    CONVERTS = 1 << 12,   /* gives the input's numbers in another type, as near as that has them */
    IEEE_EXACT = 1 << 13, /* IEEE 754 fixes each bit of its result */
    BROADCASTS = 1 << 14, /* broadcasts all its inputs against each other */
    COMPARISON = 1 << 15, /* Equal, Less and the like */
    LOCATES = 1 << 16,    /* gives the indices of the elements that it picks by value */
    SUMS = 1 << 17,       /* its result grows with the number of elements that it adds up */
    WEIGHTED = 1 << 18,   /* does a network's main work: a LAYER, its integer form, or Attention */
    RECURRENT = 1 << 19,  /* steps through a sequence with a hidden state */
    POOLS = 1 << 20,      /* reduces each window of `kernel_shape` */
    NORMALIZES = 1 << 21, /* normalises its first input, and applies a trained scale */
    DATA_DEPENDENT = 1 << 22, /* the values in its data decide the dims of its outputs */
    SETS_SHAPE = 1 << 23,     /* RESHAPES in order to give another shape, which Identity does not */
} op_traits;

/* What an input is to its operator. */
typedef enum op_role {
    DATA,
    SIZES,      /* sizes, or amounts that decide sizes: a shape, pads, repeats, scales, K */
    AXES,       /* numbers of axes */
    INDICES,    /* positions; one out of range is an error */
    BOUNDS,     /* positions that are clamped to the axis: Slice's */
    CONTROL,    /* anything else that steers: a condition, a flag, a threshold, a trip count */
    SHAPE_ONLY, /* its elements are not read */
    TYPE_ONLY,  /* neither its elements nor its shape are read */
} op_role;

typedef enum op_arity {
    ONE,
    OPTIONAL,
    MANY,          /* one or more, of one type */
    MIXED,         /* one or more, each of its own type */
    MIXED_OR_NONE, /* any number */
} op_arity;

/* An operand's type is an osg_dtype, or one of these, which stand for one type within a node. */
enum { T = 64, T1, T2, T3, T4, T5, TYPE_VARIABLES_END };

/* An operand's position counts only the operands that exist at the node's opset. */
typedef struct op_operand {
    const char *name;
    int type;
    op_role role;
    op_arity arity;
    int since, until;
} op_operand;

typedef uint32_t type_set;
/* A file may give any number as a type: one that we do not know is in no set. */
#define ONLY(type) ((uint64_t)(type) < DTYPE_COUNT ? (type_set)1 << (type) : 0)
#define FLOATS (ONLY(OSG_FLOAT16) | ONLY(OSG_FLOAT) | ONLY(OSG_DOUBLE))
#define BFLOAT ONLY(OSG_BFLOAT16)
#define SIGNED_INTS (ONLY(OSG_INT8) | ONLY(OSG_INT16) | ONLY(OSG_INT32) | ONLY(OSG_INT64))
#define UNSIGNED_INTS (ONLY(OSG_UINT8) | ONLY(OSG_UINT16) | ONLY(OSG_UINT32) | ONLY(OSG_UINT64))
#define INTS (SIGNED_INTS | UNSIGNED_INTS)
#define INDEX_INTS (ONLY(OSG_INT32) | ONLY(OSG_INT64))
#define WIDE_INTS (INDEX_INTS | ONLY(OSG_UINT32) | ONLY(OSG_UINT64))
#define BYTE_INTS (ONLY(OSG_INT8) | ONLY(OSG_UINT8))
#define NUMBERS (FLOATS | INTS)
#define COMPLEX (ONLY(OSG_COMPLEX64) | ONLY(OSG_COMPLEX128))
#define CLASSIC (NUMBERS | ONLY(OSG_BOOL) | ONLY(OSG_STRING) | COMPLEX)
#define FLOAT8S                                                                 \
    (ONLY(OSG_FLOAT8E4M3FN) | ONLY(OSG_FLOAT8E4M3FNUZ) | ONLY(OSG_FLOAT8E5M2) | \
     ONLY(OSG_FLOAT8E5M2FNUZ))
#define INT4S (ONLY(OSG_INT4) | ONLY(OSG_UINT4))
#define INT2S (ONLY(OSG_INT2) | ONLY(OSG_UINT2))

typedef enum op_form { TENSOR, SEQUENCE, OPTIONAL_TENSOR, OPTIONAL_SEQUENCE } op_form;

/* A variable may be any type that one of its entries allows at the node's opset. */
typedef struct op_types {
    int variable;
    type_set types;
    int since, until;
    op_form form;
} op_types;

/* Most operators that take any type gained the narrow ones at the same opsets. */
/* clang-format off */
#define CLASSIC_TYPES(variable) {variable, CLASSIC}, {variable, BFLOAT, 13}
#define NARROW_TYPES(variable, float8_since)                                        \
    {variable, FLOAT8S, float8_since}, {variable, INT4S, 21},                       \
    {variable, ONLY(OSG_FLOAT4E2M1), 23}, {variable, ONLY(OSG_FLOAT8E8M0), 24},     \
    {variable, INT2S, 25}
/* clang-format on */

typedef struct op_attr {
    const char *name;
    osg_attr_type type;
    bool required, has_default;
    int64_t default_int;
    float default_float;
    const char *default_text;
    int since, until;
} op_attr;

/* For an attribute with a default: {INT_ATTR("axis", 1), .since = 13}. */
#define INT_ATTR(name, n) name, OSG_ATTR_INT, .has_default = true, .default_int = (n)
#define FLOAT_ATTR(name, x) name, OSG_ATTR_FLOAT, .has_default = true, .default_float = (x)
#define TEXT_ATTR(name, s) name, OSG_ATTR_STRING, .has_default = true, .default_text = (s)

/* Each list ends with a zeroed entry. */
#define OPERANDS(...) ((const op_operand[]){__VA_ARGS__, {0}})
#define TYPES(...) ((const op_types[]){__VA_ARGS__, {0}})
#define ATTRS(...) ((const op_attr[]){__VA_ARGS__, {0}})

typedef struct op_def {
    const char *name;
    const char *domain; /* NULL for the default one, "*" for whichever the node has */
    int since, until;   /* definitions that opset 7 had replaced already are left out */
    op_traits traits;
    const op_operand *inputs, *outputs;
    const op_types *types;
    const op_attr *attrs;

    /* rule.h says what each may assume. Any may be NULL. */
    void (*infer)(op_call *c); /* the outputs' shapes, and types that the signature leaves open */
    void (*eval)(op_call *c);  /* the kernel */
    void (*carry)(op_call *c); /* symbolic elements; MOVES implies carry_by_moving */
    void (*range)(op_call *c); /* bounds on integer outputs; MOVES implies range_of_data */
    struct term (*terms)(op_call *c, const struct term *in); /* one element, for BY_TERMS */
    const void *detail; /* for functions that several rows share */
} op_def;

/* NULL if there is no row for it at that opset. */
const op_def *op_find(const char *domain, const char *name, int opset);

/* The rows in the order of their families; NULL past the last. */
const op_def *op_at(size_t index);

/* Remembers an answer for each row, so that a walk looks an operator up in a list of names only
 * once. Starts zeroed. */
typedef struct op_cache {
    struct {
        const op_def *op;
        const void *answer;
    } slots[256];
} op_cache;

typedef const void *op_question(const op_def *op, const void *payload);

static inline const void *op_answer(op_cache *cache, const op_def *op, op_question *ask,
                                    const void *payload)
{
    size_t slot = (uintptr_t)op / sizeof *op % COUNT(cache->slots);

    if (cache->slots[slot].op != op) {
        cache->slots[slot].op = op;
        cache->slots[slot].answer = ask(op, payload);
    }
    return cache->slots[slot].answer;
}

static inline bool exists_at(int opset, int since, int until)
{
    return opset >= since && (!until || opset < until);
}

/* Whether the node is that operator of the default domain, and agrees with its signature. */
static inline bool node_is(const osg_node *node, const char *name)
{
    return node && node->op && !node->op->domain && !node->problem &&
           same_text(node->op->name, name);
}

/* Whether it has any of them. */
static inline bool node_has(const osg_node *node, op_traits traits)
{
    return node && node->op && !node->problem && node->op->traits & traits;
}

/* NULL past the last that the operator takes. */
const op_operand *input_def(const osg_node *node, size_t index);
const op_operand *output_def(const osg_node *node, size_t index);
const op_attr *attr_def(const osg_node *node, const char *name);

/* The position of the input of that name at the node's opset, or -1. */
int input_position(const osg_node *node, const char *name);

/* The types that an operand may have at an opset. */
type_set allowed_types(const op_def *op, int opset, const op_operand *operand, op_form form);

/* The attribute, else the row's default, else 0 or "". An attribute that the node's opset does not
 * have yet reads as its default, which is how the operator behaved before. */
int64_t attr_int(const osg_node *node, const char *name);
float attr_float(const osg_node *node, const char *name);
bool attr_is(const osg_node *node, const char *name, const char *value);
osg_string attr_text(const osg_node *node, const char *name);

#endif
