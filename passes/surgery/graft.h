/* Copying the model of an ONNX file, the guest, into the main graph. */
#ifndef SURGERY_GRAFT_H
#define SURGERY_GRAFT_H

#include "declare.h"

/* What one of the guest's names for a dim is among the model's dims. */
typedef struct dim_binding {
    const char *name;
    osg_dim is;
} dim_binding;

typedef struct graft {
    osg_rewriter *rw;
    const char *path;
    osg_model *guest;
    value_list inputs, outputs; /* the guest's; an input with a default counts as a constant */
    VEC(dim_binding) dims;      /* of the copy that is being made */
} graft;

/* Loads the file of the option `model`, inlines its functions and gives it the model's opset. */
osg_status graft_open(graft *g, osg_rewriter *rw);

/* The type of a tensor that is to be given to the guest. */
osg_status offered_type(const ir_type **out, osg_rewriter *rw, const osg_value *value);

/* Refuses unless the guest's input takes every value of that type, which `value` has. */
osg_status graft_feed(graft *g, size_t input, const osg_value *value, const ir_type *type);

/* Gives the guest's dims of that output the names and sizes that they have in `type`. */
osg_status graft_expect(graft *g, size_t output, const ir_type *type);

/* Declares a value as the guest's `like` is, in the model's names for dims. */
osg_status graft_declare(graft *g, osg_value *value, const osg_value *like);

/* Copies the guest, so that it reads `inputs` and defines `outputs`, which nothing defines yet. */
osg_status graft_copy(graft *g, const value_list *inputs, const value_list *outputs);

/* After the last copy, for graft_check. */
osg_status graft_analyse(graft *g);

/* Refuses unless what the copy computes as `value` has the wanted type.
 * With `may_narrow`, a symbolic dim of that type takes any size. */
osg_status graft_check(graft *g, const osg_value *value, const ir_type *wanted, bool may_narrow);

#endif
