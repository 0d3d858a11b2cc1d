/* The edits that several steps make. */
#include "narrow.h"

#include "ops/element.h"

osg_status focus_on_value(osg_rewriter *rw, osg_value *value)
{
    TRY(rewriter_focus(rw, value->producer));
    if (!value->producer)
        rw->node_name = value->name;
    emit_at(rw, value->graph,
            value->producer ? osg_node_next(value->producer) : value->graph->first);
    return OSG_OK;
}

osg_status declare_narrow(osg_value *value)
{
    const ir_type *type = value_type(value);

    if (!type || type->kind != KIND_TENSOR)
        return OSG_OK;
    return osg_value_declare(value, OSG_INT32, type->rank, type->dims);
}

osg_tensor *narrow_tensor(osg_rewriter *rw, const fact *f)
{
    osg_tensor *tensor = NULL;

    if (!f || tensor_allocate(&tensor, rw->model, OSG_INT32, f->rank, f->shape) != OSG_OK)
        return NULL;
    for (int64_t i = 0; i < f->count; i++)
        ((int32_t *)tensor->data)[i] = (int32_t)int_at(f, i);
    return tensor;
}

osg_value *emit_narrow_copy(osg_rewriter *rw, const osg_value *constant)
{
    osg_tensor *tensor = narrow_tensor(rw, read_constant(rw, constant));

    if (!tensor)
        return NULL;
    tensor->external = constant->tensor && constant->tensor->external;
    return osg_emit_tensor(rw, tensor);
}

osg_value *fit_for_output(osg_rewriter *rw, osg_value *value)
{
    return value && value->input && value->tensor ? emit(rw, "Identity", value) : value;
}

void pass_name_on(osg_value *constant, osg_value *copy)
{
    /* The name of an input must not come to stand for another type. */
    if (copy && !value_is_used(constant) && !constant->input && !copy->input)
        value_swap_names(constant, copy);
}
