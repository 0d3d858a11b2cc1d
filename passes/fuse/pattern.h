/* What several fusions ask of the nodes around them. All of these take NULL. */
#ifndef FUSE_PATTERN_H
#define FUSE_PATTERN_H

#include "ops/element.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"
#include "rewrite/opencv.h"

/* osg_node_input, for a node that a match may not have found. */
osg_value *input_of(const osg_node *node, size_t index);
bool has_type(const osg_value *value, type_set types);

/* Whether a Q or DQ node gives the value. Runtimes look for those, so fusions keep off them. */
bool is_quantized(const osg_value *value);

/* Whether the node's input is one known number that cannot enlarge its other input. */
bool scalar_operand(double *number, const osg_node *node, size_t index);

/* The other input of a node with two, of which either is such a number; else NULL. */
osg_value *beside_scalar(double *number, const osg_node *node);

/* Whether `small` provably broadcasts to the shape of `large` without enlarging it. */
bool broadcasts_into(const fact *small, const fact *large);

/* x if the value is 1 / x, however that is written, and can be absorbed; else NULL. */
osg_value *reciprocal_of(const osg_rewriter *rw, const osg_value *value);

/* The least positive number that a floating type holds at full precision. */
double least_normal(osg_dtype type);

/* MatMul(x, weight) + bias. The weight is a constant matrix of floats, and the bias a constant. */
typedef struct linear {
    osg_node *product, *sum;
    osg_value *bias; /* NULL, like `sum`, if there is none */
} linear;

/* Whether the node is such a MatMul, or the Add after one, and may be rewritten. */
bool match_linear(linear *l, const osg_rewriter *rw, osg_node *node);

typedef struct clamp {
    osg_value *x;
    double low, high;
} clamp;

/* Whether the node is a Relu, Clip, Min or Max of floats with known bounds, low <= high. */
bool match_clamp(clamp *c, const osg_node *node);

/* runtime_fusions.c: whether the node is one without which ONNX Runtime does not fuse a Gelu, a
 * norm or an attention: a constant factor or shift that looks as if it could go elsewhere. */
bool completes_fusion(const osg_node *node);

/* Whether the node starts the query, the key or the mask of such an attention. */
bool leads_to_attention(const osg_node *node);

#endif
