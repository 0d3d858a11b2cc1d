/* Slice(x, 1, INT64_MAX) -> Slice(x, 1, INT32_MAX), both still INT64.
 *
 * Slice clamps its bounds to the axis, so one beyond INT32 can be brought within it. The same goes
 * for a constant whose elements are only moved about until they become bounds. */
#include "narrow.h"

#include "ops/element.h"

/* What a reader needs of a number beyond INT32; each is stricter than the one before. */
typedef enum need {
    SIGN,
    /* The end of a Slice that may go backwards. There ONNX Runtime reads INT32_MAX and INT64_MAX
     * as "to the front", and clamps any other large end to the back. */
    SIGN_AND_SENTINEL,
    EXACT,
} need;

/* Their DATA inputs reach the outputs unchanged, and steer nothing. */
static const char carriers[] = "Concat Expand Gather Slice Split Tile Transpose Where";

static need need_of_slice(const osg_node *slice, const osg_use *use)
{
    const osg_value *steps = osg_node_named_input(slice, "steps");
    bool is_end = (int)osg_use_index(use) == input_position(slice, "ends");

    return is_end && steps && fact_of(steps)->range.low < 0 ? SIGN_AND_SENTINEL : SIGN;
}

/* `needs` has the strictest need of each value that is computed later. */
static need need_of_use(const narrower *n, const need *needs, const osg_use *use)
{
    const osg_node *node = use->node;
    need most = SIGN;

    if (!node || !node->op || node->op->domain || node->problem || !may_touch(n, node))
        return EXACT;
    op_role role = input_def(node, osg_use_index(use))->role;
    if (role == SHAPE_ONLY || role == TYPE_ONLY)
        return SIGN;
    if (node_is(node, "Slice") && (role == BOUNDS || role == CONTROL))
        return need_of_slice(node, use);
    if (role != DATA || !(node_has(node, RESHAPES) || is_cast_to(node, OSG_INT64) ||
                          has_word(carriers, node->op_type)))
        return EXACT;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            most = MAX(most, needs[node->outputs[i]->id]);
    return most;
}

static osg_value *emit_saturated(osg_rewriter *rw, const osg_value *constant, need wanted)
{
    const fact *f = read_constant(rw, constant);
    osg_tensor *tensor = NULL;

    if (!f || tensor_allocate(&tensor, rw->model, OSG_INT64, f->rank, f->shape) != OSG_OK)
        return NULL;
    for (int64_t i = 0; i < f->count; i++) {
        int64_t x = int_at(f, i);
        int64_t most = wanted == SIGN || x == INT64_MAX ? INT32_MAX : INT32_MAX - 1;
        ((int64_t *)tensor->data)[i] = x > INT32_MAX ? most : MAX(x, INT32_MIN);
    }
    return osg_emit_tensor(rw, tensor);
}

/* Uses that need the exact numbers keep the constant. */
static osg_status saturate(narrower *n, const need *needs, osg_value *constant)
{
    osg_value *copies[EXACT] = {NULL};

    TRY(focus_on_value(n->rw, constant));
    for (osg_use *use = constant->uses, *next; use; use = next) {
        need wanted = need_of_use(n, needs, use);
        next = use->next;
        if (wanted == EXACT)
            continue;
        if (!copies[wanted])
            copies[wanted] = emit_saturated(n->rw, constant, wanted);
        TRY(rewriter_status(n->rw));
        use_set(use, copies[wanted]);
    }
    osg_value *copy = copies[SIGN] ? copies[SIGN] : copies[SIGN_AND_SENTINEL];
    pass_name_on(constant, copy);
    return copy ? osg_changed(n->rw, "saturated a bound of Slice to the range of INT32")
                : rewriter_status(n->rw);
}

osg_status saturate_bounds(narrower *n)
{
    need *needs = NEW_ARRAY(&n->memory, need, n->rw->model->value_ids);

    if (!needs)
        return OSG_ERR_MEMORY;
    for (size_t i = n->values.count; i-- > 0;) {
        const osg_value *value = n->values.at[i];
        need most = value->pinned || !value->uses ? EXACT : SIGN;
        EACH_USE (use, value)
            most = MAX(most, need_of_use(n, needs, use));
        needs[value->id] = most;
    }
    /* Backwards, so that the arithmetic before a computed constant goes with it. */
    for (size_t i = n->values.count; i-- > 0;) {
        osg_value *value = n->values.at[i];
        const value_plan *plan = &n->plans[value->id];
        if (plan->source != FROM_CONSTANTS || plan->fits)
            continue;
        TRY(rewriter_focus(n->rw, NULL));
        TRY(value->removed ? OSG_OK : saturate(n, needs, value));
    }
    return OSG_OK;
}
