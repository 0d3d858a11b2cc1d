/* A target is a few tables, each read at a version. A table lists what is known to work, and
 * has rules: some flag all that is not listed, the others flag forms of what is. */
#ifndef TARGET_RULE_H
#define TARGET_RULE_H

#include "analysis/analysis.h"

#include <onnxsurgeon/check.h>

typedef struct checker checker;
typedef struct rule rule;

#define NOTE OSG_SEVERITY_NOTE
#define WARNING OSG_SEVERITY_WARNING
#define ERROR OSG_SEVERITY_ERROR

typedef enum int64_kind { ANY_INT64, CLAMPED_BOUND, CLAMPED_DATA } int64_kind;

typedef uint16_t rank_set; /* the last bit stands for all higher ranks too */
#define RANKS(least, most) ((rank_set)((2U << (most)) - (1U << (least))))
#define RANK(n) RANKS(n, n)
#define RANKS_FROM(least) RANKS(least, 15)

/* What is known to work. An operator's rows add up, so a release lists only what it gains. If none
 * of them gives types, or ranks, all work. A list ends with a row that has no operators. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows give the fields in this order
typedef struct support {
    const char *operators;
    type_set types;    /* of the first input, or of the output if the operator has no inputs */
    const char *attrs; /* those that the runtime reads, or that change no result; "*" for all */
    rank_set ranks;    /* of the same tensor */
    int since, through;
    const char *domain; /* NULL for the default one, "*" for any */
} support;

/* An attribute that has its default value counts as listed. Only UNLISTED_OPERATOR flags an
 * operator without rows, and it leaves out calls of local functions. */
typedef enum unlisted_part {
    UNLISTED_OPERATOR = 1,
    UNLISTED_ATTRIBUTE,
    UNLISTED_TYPE,
    UNLISTED_RANK,
} unlisted_part;

/* What only the user can decide. A finding then has a recipe entry for it. */
typedef enum user_choice {
    INPUT_SIZES = 1, /* the inputs' open dims */
    INPUT_VALUES,    /* the inputs that the operand depends on, or else INPUT_SIZES */
} user_choice;

/* A rule flags each node that meets all its conditions, unless it has a `scan` instead. In its
 * reason, a finding replaces the words "the runtime" by that runtime's name and release. */
struct rule {
    osg_rule shown;
    int since, through; /* the table's versions that have it; 0 for no bound */

    user_choice asks;       /* `computed` implies INPUT_VALUES */
    unlisted_part unlisted; /* the table's `supported` lacks this of the node */
    const char *other_than; /* with NULL for `operators`: it is about all operators but these */
    const char *operand;    /* an input that the node has, by name, or "*" for any; and of it: */
    type_set types;         /* it has one of these types */
    rank_set ranks;         /* it has one of these ranks */
    bool computed;          /* it is neither an initializer nor the output of a Constant */
    bool may_fold;          /* nor, with this, does it follow from constants and fixed shapes */
    const char *attr;       /* an attribute that the node sets; and of it, a text or an integer: */
    const char *is, *is_not;
    const char *lacks; /* an attribute or an input that the node does not have */
    const char *list;  /* an attribute or a constant input with an integer outside `allowed` */
    interval allowed;
    bool (*when)(const osg_node *node);
    type_set output_types; /* its first output has one of these */
    int from_opset;

    bool only_read;        /* it was not tried, though its table `was_run` */
    bool across_operators; /* one finding groups the nodes of all operators */
    bool of_batch; /* fix --cut may keep what it flags, since dynamic-batch cures that afterwards */
    int64_kind int64s; /* this and the next two tell a shared scan what to look for */
    bool (*is_faulty)(const fact *f);
    bool (*is_faulty_constant)(const osg_tensor *t);
    void (*scan)(checker *c, const rule *r);

    const char *cure; /* a recipe entry, with $OP for the node's operator or $VALUE for the value */
    const char *fallback; /* a second entry for a node, tried after that */
    const char *advice;
};

/* A table ends with a rule that has no code. */
typedef struct rule_table {
    const rule *rules;
    int version;
    const char *runtime; /* as "TensorRT 8.2" */
    const support *supported;
    bool was_run; /* its rules were tried on this release of the runtime */
} rule_table;

typedef struct target_def {
    osg_target shown;
    rule_table tables[4];
    bool batches;        /* it needs the samples along dim 0 of each input and output */
    const char *plugins; /* the operators that the user has plugins for, as words; or NULL */
} target_def;

bool has_version(const rule_table *table, int since, int through);

/* The table that has the rule. NULL for a rule of validity, and with no target. */
const rule_table *table_of(const osg_target *target, const rule *r);
const char *runtime_of(const osg_target *target, const rule *r); /* or "" */

extern const rule opencv_rules[];

#define NEGATIVE(name) .list = name, .allowed = {0, INT64_MAX}
#define NOT_ALL(name, n) .list = name, .allowed = {n, n}

#define FOLD "fold-constants"
#define FOLD_LARGE "fold-constants: {max-growth: 1 GiB}"
#define DECOMPOSE "decompose: {ops: [$OP]}" /* holds only where there is a decomposition */
#define UNMASK "remove-masked-indexing"     /* holds only for NonZero */
#define STATIC_SHAPES "static-shapes"       /* holds only where dims depend on the data */
#define CAST_OPERANDS "cast-operands: {ops: [$OP]}"
#define FIX_SIZES "If it depends only on the inputs' shapes, fix those with set-input-shapes."
#define UNSUPPORTED ", which the runtime does not support"
#define IGNORED ", which the runtime ignores, so the result is wrong"
#define INPUT_THAT "has an input that " /* a finding says which, in place of these words */
#define NOT_CONSTANT INPUT_THAT "is computed, but the runtime needs an initializer or a Constant"
#define NO_IMPORTER "is an operator that the runtime cannot import"
#define UNLISTED(part) "has " part " that is not known to work for it in the runtime"
#define UNREAD_ATTRIBUTE "has an attribute that the runtime does not read"
#define EXPLICIT "explicit-attributes"
#define OPSET_17 "set-opset: {version: 17}"

/* Those whose axes became an input at opset 18. */
#define REDUCTIONS_18                                                                           \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd " \
    "ReduceSumSquare"
#define SEQUENCE_OPERATORS                                                                        \
    "ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert " \
    "SequenceLength SplitToSequence"

/* Conditions that several tables share. scan_opset goes by the rule's `from_opset`. */
void scan_opset(checker *c, const rule *r);
bool is_standard(const osg_node *node);
bool is_custom(const osg_node *node);
bool calls_function(const osg_node *node);
bool ends_in_empty_input(const osg_node *node);
bool uses_second_output(const osg_node *node);

/* An attribute, or at later opsets the input of that name; NULL unless its integers are known. */
const int64_t *listed_ints(size_t *count, const osg_node *node, const char *name);

/* shape_tensors.c: the tensors whose values decide dims. */
void scan_shape_tensors(checker *c, const rule *r);
void scan_dims_from_inputs(checker *c, const rule *r);
void scan_dims_from_loops(checker *c, const rule *r);

/* wide_integers.c */
void scan_int64(checker *c, const rule *r);

#endif
