/* What the operator table says of a node, at the opset that the model imports. An operator that
 * the table lacks has no defaults, input names, traits or roles. */
#ifndef OSG_OPERATOR_H
#define OSG_OPERATOR_H

#include "tensor.h"

/* The attribute, else the operator's default, else 0 or "". An attribute that the node's opset does
 * not have yet reads as its default, which is how the operator behaved before. */
OSG_API int64_t osg_node_int(const osg_node *node, const char *name);
OSG_API float osg_node_float(const osg_node *node, const char *name);
OSG_API osg_string osg_node_string(const osg_node *node, const char *name);
OSG_API bool osg_node_string_is(const osg_node *node, const char *name, const char *value);

/* The index of the input that ONNX calls `name`, or -1 if there is none at this opset. */
OSG_API int osg_node_input_index(const osg_node *node, const char *name);

/* That input; NULL also if the node omits it. */
OSG_API osg_value *osg_node_named_input(const osg_node *node, const char *name);

/* Kinds of operator. Later versions add more at the end. */
typedef enum osg_trait {
    OSG_TRAIT_ELEMENTWISE,    /* an element depends only on those at its index in the inputs */
    OSG_TRAIT_MOVES,          /* each element of the outputs is one of a data input, or 0 */
    OSG_TRAIT_RESHAPES,       /* the output is the first input's elements, in order */
    OSG_TRAIT_REDUCES,        /* combines along `axes`, with `keepdims` */
    OSG_TRAIT_COMMUTES,       /* its two inputs may be swapped */
    OSG_TRAIT_RANDOM,         /* two runs may differ */
    OSG_TRAIT_QUANTIZES,      /* marks a quantised region, as QuantizeLinear does */
    OSG_TRAIT_HAS_BODY,       /* runs a subgraph */
    OSG_TRAIT_LAYER,          /* sums float products of its first two inputs, as Conv does */
    OSG_TRAIT_CONVERTS,       /* gives the input's numbers in another type */
    OSG_TRAIT_BROADCASTS,     /* broadcasts all its inputs against each other */
    OSG_TRAIT_COMPARISON,     /* Equal, Less and the like */
    OSG_TRAIT_LOCATES,        /* gives the indices of the elements that it picks by value */
    OSG_TRAIT_SUMS,           /* its result grows with the number of elements that it adds up */
    OSG_TRAIT_WEIGHTED,       /* a layer, the integer form of one, or Attention */
    OSG_TRAIT_RECURRENT,      /* steps through a sequence with a hidden state */
    OSG_TRAIT_POOLS,          /* reduces each window of `kernel_shape` */
    OSG_TRAIT_NORMALIZES,     /* normalises its first input, and applies a trained scale */
    OSG_TRAIT_DATA_DEPENDENT, /* the values in its data decide the dims of its outputs */
    OSG_TRAIT_SETS_SHAPE,     /* as OSG_TRAIT_RESHAPES, but not Identity */
} osg_trait;

/* False for a trait that this version does not know, and for a node that was found invalid. */
OSG_API bool osg_node_has_trait(const osg_node *node, osg_trait trait);

/* What an input is to its operator. Later versions add more at the end. */
typedef enum osg_role {
    OSG_ROLE_UNKNOWN,
    OSG_ROLE_DATA,
    OSG_ROLE_SIZES,      /* decides the output's dims: a shape, pads, repeats, scales, K */
    OSG_ROLE_AXES,       /* numbers of axes */
    OSG_ROLE_INDICES,    /* positions, of which one out of range is an error */
    OSG_ROLE_BOUNDS,     /* positions that are clamped to the axis, as Slice's are */
    OSG_ROLE_CONTROL,    /* a condition, a flag, a threshold or a trip count */
    OSG_ROLE_SHAPE_ONLY, /* its elements are not read */
    OSG_ROLE_TYPE_ONLY,  /* nor is its shape */
} osg_role;

OSG_API osg_role osg_node_input_role(const osg_node *node, size_t index);

#endif
