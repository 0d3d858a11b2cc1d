/* From the names in a recipe to the model's tensors and nodes. Each refuses a name that it cannot
 * find, with the nearest ones that it could. */
#ifndef SURGERY_FIND_H
#define SURGERY_FIND_H

#include "rewrite/rewriter.h"

typedef VEC(osg_value *) value_list;
typedef VEC(osg_node *) node_list;

typedef enum tensor_scope { ANY_TENSOR, AN_INPUT, AN_OUTPUT, AN_INPUT_OR_OUTPUT } tensor_scope;

/* Whether a caller of the model can give the value. */
bool is_model_input(const osg_value *value);

/* In the main graph. */
osg_status find_tensor(osg_value **out, osg_rewriter *rw, const char *name, tensor_scope scope);

/* Those of an OSG_OPTION_TENSORS option, in the pass's arena. None if it was not given. */
osg_status find_tensors(value_list *out, osg_rewriter *rw, const char *option, tensor_scope scope);

/* The tensor that an option names; without it the model's only input for AN_INPUT, and else its
 * only output. */
osg_status find_sole(osg_value **out, osg_rewriter *rw, const char *option, tensor_scope scope);

/* The nodes, of subgraphs too, that an OSG_OPTION_NAMES option selects, in order. Each of its names
 * must select one. */
osg_status find_nodes(node_list *out, osg_rewriter *rw, const char *option);

/* All nodes in order, each before those of its subgraphs. */
osg_status list_nodes(node_list *out, osg_rewriter *rw);

/* Refuses a name for a new tensor that the main graph has already. */
osg_status require_free_name(osg_rewriter *rw, const char *name, const char *advice);

/* As node_has, but by the operator's name, for nodes that are broken or in a function's body. */
bool is_named_like(const osg_node *node, op_traits traits);

bool list_has(const value_list *list, const osg_value *value);
bool is_not_in_map(osg_value *value, void *values); /* a callback for node_each_read */

/* As `"a", "b" and "c"`; the end of a long list is only counted. */
const char *quoted_names(osg_rewriter *rw, const value_list *list);

/* For a pass's `check`: an OSG_OPTION_TENSORS option, if given, names nothing twice. */
osg_status check_distinct(osg_context *ctx, const osg_setting *options, const char *option);

/* The same, and it names something. */
osg_status check_some(osg_context *ctx, const osg_setting *options, const char *option);

#endif
