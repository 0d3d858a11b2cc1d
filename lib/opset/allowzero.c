#include "opset/allowzero.h"

zero_plan plan_zeros(precheck *pre, const fact *x, const dim *dims, int rank)
{
    zero_plan plan = {ZEROS_COPY, rank};
    int open = 0, copied = 0;

    for (int i = 0; i < rank; i++) {
        bool copies = i < x->rank && osg_dim_equal(dims[i], x->dims[i]) == YES;
        if (dim_bounds(dims[i]).low > 0)
            continue;
        if (osg_dim_positive_given_batch(dims[i])) {
            pre->assumption = copies ? pre->assumption : "the batch is at least 1";
        } else if (copies) {
            copied++;
        } else {
            plan.deduced = i;
            open++;
        }
    }
    if (rank >= 0 && !open)
        return plan;
    /* A -1 cannot be worked out beside a 0. */
    plan.handling = open == 1 && !copied ? ZEROS_DEDUCED : ZEROS_EXPANDED;
    if (plan.handling == ZEROS_EXPANDED && pre->opset < 11)
        rule_out(pre, "several dims of its result may be 0, which needs opset 11");
    for (int i = 0; plan.handling == ZEROS_EXPANDED && i < rank; i++)
        if (dim_bounds(dims[i]).low < 0 && osg_dim_flags_of(dims[i]) & OSG_DIM_DATA)
            rule_out(pre, "it has allowzero=1, and its shape may hold a 0 or a -1");
    return plan;
}

static osg_value *with_entry_deduced(osg_rewriter *rw, osg_value *shape, const zero_plan *plan)
{
    int64_t kept[OSG_MAX_RANK] = {0}, added[OSG_MAX_RANK] = {0};

    for (int i = 0; i < plan->rank; i++) {
        kept[i] = i != plan->deduced;
        added[i] = kept[i] - 1;
    }
    return emit(rw, "Add", emit(rw, "Mul", shape, osg_emit_i64s(rw, kept, plan->rank)),
                osg_emit_i64s(rw, added, plan->rank));
}

osg_value *emit_literal_reshape(osg_rewriter *rw, osg_value *x, osg_value *shape,
                                const zero_plan *plan)
{
    if (plan->handling == ZEROS_COPY)
        return emit(rw, "Reshape", x, shape);
    if (plan->handling == ZEROS_DEDUCED)
        return emit(rw, "Reshape", x, with_entry_deduced(rw, shape, plan));
    osg_value *is_zero = emit(rw, "Equal", shape, osg_emit_int(rw, OSG_INT64, 0));
    osg_value *filled = emit(rw, "Add", shape, osg_emit_cast(rw, is_zero, OSG_INT64));
    osg_value *least = emit(rw, "ArgMin", osg_emit_cast(rw, shape, OSG_FLOAT));
    osg_value *open =
        emit(rw, "ScatterElements", filled, least, osg_emit_i64s(rw, &(int64_t){-1}, 1));
    return emit(rw, "Expand", emit(rw, "Reshape", x, open), shape);
}
