/* What a pass calls while it runs. operator.h, dim.h, match.h and emit.h have more.
 *
 * A rewrite matches first, then emits, then commits with osg_replace, or edits in place and says
 * so with osg_changed. When it returns, whatever it emitted or left without a use is removed.
 * Failure is sticky: an emitter that fails gives NULL, later ones do too, and the commit returns
 * the error. A rewrite that fails between an edit and its commit, and a `run` that fails after any
 * change, leave a model that refuses to be saved or rewritten. */
#ifndef OSG_REWRITER_H
#define OSG_REWRITER_H

#include "relation.h"
#include "tensor.h"

OSG_API osg_model *osg_rewriter_model(const osg_rewriter *rw);
OSG_API void *osg_rewriter_payload(const osg_rewriter *rw);

/* Emits before `node` from now on. A rewrite starts at the node that it visits, `run` at the end
 * of the main graph. */
OSG_API void osg_emit_before(osg_rewriter *rw, osg_node *node);

/* Emits a standard operator and gives its one output. Set attributes on the output's producer. */
OSG_API osg_value *osg_emit(osg_rewriter *rw, const char *op_type, osg_value *const *inputs,
                            size_t count);

/* Each emits an initializer. */
OSG_API osg_value *osg_emit_tensor(osg_rewriter *rw, osg_tensor *tensor);
OSG_API osg_value *osg_emit_i64s(osg_rewriter *rw, const int64_t *values, size_t count);

/* Puts `with` in the place of the node's first output, and commits. Graph outputs keep their
 * names. What was emitted takes over the names and metadata of what it replaces. */
OSG_API osg_status osg_replace(osg_rewriter *rw, osg_node *node, osg_value *with);

/* The same for each output; a NULL leaves that output alone. */
OSG_API osg_status osg_replace_all(osg_rewriter *rw, osg_node *node, osg_value *const *with);

/* Commits, and says in the report what changed. After osg_replace it only supplies the words.
 * The report counts equal texts together and names the nodes, so leave names out of the text. */
OSG_API osg_status osg_changed(osg_rewriter *rw, const char *format, ...) OSG_PRINTF(2, 3);

/* Says in the report why the node stays as it is, and returns OSG_OK. */
OSG_API osg_status osg_decline(osg_rewriter *rw, const char *format, ...) OSG_PRINTF(2, 3);

/* Says in the report what the rewrite takes for granted. */
OSG_API void osg_assume(osg_rewriter *rw, const char *format, ...) OSG_PRINTF(2, 3);

/* Returns OSG_ERR_REFUSED. The message gains the names of the pass and of the current node. */
OSG_API osg_status osg_refuse(osg_rewriter *rw, const char *format, ...) OSG_PRINTF(2, 3);

/* The option as the recipe gave it, else its default, else NULL. With a NULL name, the mapping of
 * all that the recipe gave. */
OSG_API const osg_setting *osg_rewriter_option(const osg_rewriter *rw, const char *name);

/* A setting is a scalar, a list or a mapping, already checked against its option's type.
 * OSG_OPTION_NAMES gives true, false or a list, OSG_OPTION_NUMBERS and OSG_OPTION_TENSORS a list,
 * OSG_OPTION_BYTES an integer, and an element type its osg_dtype as an integer.
 * These take NULL too, and give 0, false or NULL for what a setting is not. */
OSG_API const char *osg_setting_text(const osg_setting *setting);
OSG_API bool osg_setting_bool(const osg_setting *setting);
OSG_API bool osg_setting_is_int(const osg_setting *setting);
OSG_API int64_t osg_setting_int(const osg_setting *setting);
OSG_API double osg_setting_number(const osg_setting *setting);
OSG_API size_t osg_setting_count(const osg_setting *setting);
OSG_API const osg_setting *osg_setting_at(const osg_setting *setting, size_t index);
OSG_API const char *osg_setting_key(const osg_setting *setting, size_t index);

/* Whether an OSG_OPTION_NAMES setting selects `name`. Its names may hold `*` and `?`. */
OSG_API bool osg_setting_selects(const osg_setting *setting, const char *name);

/* For a pass's `check`: returns OSG_ERR_RECIPE, with the setting's file and line before the
 * message. */
OSG_API osg_status osg_setting_reject(osg_context *ctx, const osg_setting *setting,
                                      const char *message);

#endif
