/* The public view of the analysis. */
#include "analysis/analysis.h"
#include "io/type_text.h"

#include <onnxsurgeon/infer.h>

osg_status osg_model_infer(osg_model *model)
{
    TRY(analyse_model(model));
    return refuse_contradictions(model);
}

osg_dtype osg_inferred_dtype(const osg_value *value)
{
    return fact_of(value)->type;
}

int osg_inferred_rank(const osg_value *value)
{
    return fact_of(value)->rank;
}

static osg_dim dim_at(const fact *f, int axis)
{
    int64_t size;

    if (axis < 0 || axis >= f->rank)
        return (osg_dim){-1, NULL};
    if (osg_dim_as_int(&size, f->dims[axis]))
        return (osg_dim){size, NULL};
    return (osg_dim){-1, osg_dim_text(f->dims[axis])};
}

osg_dim osg_inferred_dim(const osg_value *value, int axis)
{
    return dim_at(fact_of(value), axis);
}

size_t osg_inferred_type_text(char *buffer, size_t size, const osg_value *value)
{
    ir_type types[3] = {0}; /* no operator gives more than an optional sequence of tensors */
    osg_dim dims[OSG_MAX_RANK];
    const fact *f = fact_of(value);

    for (size_t i = 0; f && i < COUNT(types); i++, f = f->item) {
        types[i] = (ir_type){f->kind, f->type, f->rank, dims};
        types[i].item = i + 1 < COUNT(types) ? &types[i + 1] : NULL;
        for (int axis = 0; axis < f->rank; axis++)
            dims[axis] = dim_at(f, axis);
    }
    return type_text(buffer, size, types);
}

bool osg_inferred_range(int64_t *low, int64_t *high, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!dtype_is_integer(f->type))
        return false;
    *low = f->range.low;
    *high = f->range.high;
    return true;
}

bool osg_inferred_ints(int64_t *values, size_t *count, size_t capacity, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!f->data || !type_is_symbolic(f->type) || (uint64_t)f->count > capacity)
        return false;
    for (int64_t i = 0; i < f->count; i++)
        values[i] = int_at(f, i);
    *count = f->count;
    return true;
}

dim osg_dim_of(const osg_value *value, int axis)
{
    const fact *f = fact_of(value);

    if (axis < -f->rank || axis >= f->rank)
        return NULL;
    return f->dims[axis < 0 ? axis + f->rank : axis];
}

dim osg_dim_of_element(const osg_value *value, size_t index)
{
    const fact *f = fact_of(value);

    if ((!f->data && !f->elems) || index >= (uint64_t)f->count)
        return NULL;
    return fact_element(value->graph->model->analysis->pool, f, (int64_t)index);
}
