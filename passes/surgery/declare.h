/* Declaring the tensors that surgery exposes or changes. */
#ifndef SURGERY_DECLARE_H
#define SURGERY_DECLARE_H

#include "find.h"

/* The options with which a recipe says what the analysis cannot prove. */
/* clang-format off */
#define DECLARATION_OPTIONS                                                                        \
    {"types", OSG_OPTION_TYPES, NULL, "Element types by tensor, in place of the proven ones."},    \
    {"shapes", OSG_OPTION_SHAPES, NULL, "Shapes by tensor, in place of the proven ones."}
/* clang-format on */

/* For a pass's `check`: those options speak only of tensors of the options `first` and `second`. */
osg_status check_declarations(osg_context *ctx, const osg_setting *options, const char *first,
                              const char *second);
osg_status check_tensor_options(osg_context *ctx, const osg_setting *options); /* both lists too */

/* The tensor of that name. If there is none and those options give both its type and its shape, a
 * new one, which the caller defines. */
osg_status add_declared(osg_value **out, osg_rewriter *rw, const char *name);

/* The type that the recipe gives, else the proven one, else the declared one. Refuses if that
 * leaves the element type or the rank open, which ONNX does not allow an input or an output. */
osg_status settle_type(const ir_type **out, osg_rewriter *rw, const osg_value *value);

/* Declares the value unless it is declared so already. */
osg_status declare_as(osg_value *value, const ir_type *type);

/* Declares the value, which may have no declaration yet, to be as `like` but for its elements. */
osg_status declare_retyped(osg_value *value, const ir_type *like, osg_dtype dtype);

/* Makes a value that a node computed, or a constant, an input. It keeps its name and its uses. */
osg_status make_input(osg_rewriter *rw, osg_value *value, const ir_type *type);

/* Whether making it an input may change later shapes: its elements were known, or the recipe gives
 * it a type or shape. */
bool is_loosened_as_input(const osg_rewriter *rw, const osg_value *value);

/* Takes a value from its producer, which gets an unused output in its place. */
osg_status detach(osg_value *value);

/* Appends the model's outputs, each once. `except` may be NULL. */
osg_status list_outputs(value_list *out, osg_rewriter *rw, const value_list *except);

/* Makes `values` the model's outputs, in that order. Those that were outputs keep their entries. */
osg_status set_outputs(osg_rewriter *rw, const value_list *values);

/* Puts these inputs first, in this order. */
void order_inputs(osg_graph *graph, const value_list *first);

/* After an edit that may have changed the types or shapes of `changed` (or NULL): analyses the
 * model again, refuses if a node no longer works, and corrects the declarations of all that follows
 * from them.
 */
osg_status redeclare_after(osg_rewriter *rw, const value_list *changed);

/* clang-format off */
#define NODES_OPTION {"nodes", OSG_OPTION_NAMES, NULL, "The nodes, by name or glob.", .required = true}
/* clang-format on */

/* Calls `edit` for each node that this option selects, then redeclare_after for what it listed. */
typedef osg_status node_edit(osg_rewriter *rw, osg_node *node, value_list *changed);
osg_status edit_nodes(osg_rewriter *rw, node_edit *edit);

#endif
