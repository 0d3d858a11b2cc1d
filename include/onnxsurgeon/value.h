/* A value: a graph input, an initializer or a node's output. It knows all its uses, those in
 * subgraphs too. */
#ifndef OSG_VALUE_H
#define OSG_VALUE_H

#include "tensor.h"

/* One dim: a size, or a size of -1 with a name, or with NULL when nothing is known. */
typedef struct osg_dim {
    int64_t size;
    const char *name;
} osg_dim;

OSG_API const char *osg_value_name(const osg_value *value);

/* No other value of the same graph may have the name. */
OSG_API osg_status osg_value_rename(osg_value *value, const char *name);

OSG_API osg_graph *osg_value_graph(const osg_value *value);
OSG_API bool osg_value_is_removed(const osg_value *value);

/* NULL for an input or an initializer. */
OSG_API osg_node *osg_value_producer(const osg_value *value);
OSG_API bool osg_value_is_input(const osg_value *value);
OSG_API bool osg_value_is_output(const osg_value *value);

/* The initializer's tensor, or NULL. */
OSG_API osg_tensor *osg_value_tensor(const osg_value *value);

/* Replaces an initializer's tensor, or gives a graph input a default. */
OSG_API osg_status osg_value_set_tensor(osg_value *value, osg_tensor *tensor);

/* The tensor of an initializer that no caller can override or of a Constant node, or NULL. */
OSG_API osg_tensor *osg_value_constant(const osg_value *value);

/* Take the next use before you change the current one. A use without a node is a graph output;
 * the index is that of the node's input or of the graph's output. */
OSG_API osg_use *osg_value_first_use(const osg_value *value);
OSG_API osg_use *osg_use_next(const osg_use *use);
OSG_API osg_node *osg_use_node(const osg_use *use);
OSG_API size_t osg_use_index(const osg_use *use);

/* Makes each node that reads `value` read `with`, except the node that produces `with`.
 * Graph outputs stay as they are. */
OSG_API osg_status osg_value_replace_uses(osg_value *value, osg_value *with);

/* What the file declares, which may be stale: infer.h has what is proven. OSG_UNDEFINED and a
 * rank of -1 mean that it does not say. */
OSG_API osg_dtype osg_value_dtype(const osg_value *value);
OSG_API int osg_value_rank(const osg_value *value);
OSG_API osg_dim osg_value_dim(const osg_value *value, int axis);

/* The declared type of any value: "FLOAT[N,3,?]", "INT64[...]" without a rank,
 * "sequence(map(INT64, FLOAT[]))", or "?". Writes and returns what snprintf would. */
OSG_API size_t osg_value_type_text(char *buffer, size_t size, const osg_value *value);

/* Declares the value to be a tensor. A rank of -1 leaves the shape open. */
OSG_API osg_status osg_value_declare(osg_value *value, osg_dtype dtype, int rank,
                                     const osg_dim *dims);

#endif
