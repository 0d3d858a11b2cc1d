/* An If, such as the one that guards an empty list, becomes both its branches and a Where. The
 * rules keep the branch that is not taken from failing: see `run` in the padder. */
#include "rules.h"

static bool is_empty(const padded *x)
{
    return !slots_within(x, 0, x->rank);
}

/* The rows of `a` if `taken`, else those of `b`. */
static rows *either_rows(padder *p, osg_value *taken, rows *a, rows *b)
{
    osg_rewriter *rw = p->rw;
    int64_t bound = MAX(a->bound, b->bound);

    if (a == b)
        return a;
    if (a->packed && b->packed)
        return counted_rows(p, bound, emit(rw, "Where", taken, count_of(p, a), count_of(p, b)));
    rows *sides[] = {a, b};
    osg_value *flags[2];
    for (int i = 0; i < 2; i++) {
        osg_value *rest = emit(rw, "Expand", osg_emit_int(rw, OSG_INT32, 0),
                               osg_emit_i64s(rw, &(int64_t){bound - sides[i]->bound}, 1));
        flags[i] = !sides[i]->bound ? rest : flags_of(p, sides[i]);
        if (sides[i]->bound && sides[i]->bound < bound)
            flags[i] = osg_emit_concat(rw, (osg_value *[]){flags[i], rest}, 2, 0);
    }
    osg_value *chosen = emit(rw, "Where", taken, flags[0], flags[1]);
    return masked_rows(p, bound, emit(rw, "Greater", chosen, osg_emit_int(rw, OSG_INT32, 0)));
}

/* Results whose branches have the same rows get the same rows. */
typedef struct merged_axis {
    rows *a, *b, *either;
} merged_axis;

typedef VEC(merged_axis) merged_axes;

static padded either(padder *p, merged_axes *known, osg_value *taken, padded a, padded b)
{
    bool a_is_empty = is_empty(&a), b_is_empty = is_empty(&b);

    for (int axis = 0; axis < a.rank; axis++) {
        merged_axis m = {a.axes[axis], b.axes[axis]};
        for (size_t i = 0; i < known->count; i++)
            if (known->at[i].a == m.a && known->at[i].b == m.b)
                m = known->at[i];
        if (!m.either) {
            m.either = either_rows(p, taken, m.a, m.b);
            (void)vec_push(&p->rw->scratch, known, m);
        }
        if (!a_is_empty)
            resize(p, &a, axis, m.either);
        if (!b_is_empty)
            resize(p, &b, axis, m.either);
        a.axes[axis] = b.axes[axis] = m.either;
    }
    if (a_is_empty != b_is_empty)
        return a_is_empty ? b : a;
    a.value = a_is_empty ? expanded_like(p, osg_emit_int(p->rw, a.type, 0), &a)
                         : choose(p, a.type, taken, a.value, b.value);
    a.from.into = NULL;
    return a;
}

osg_status pad_if(padder *p)
{
    osg_rewriter *rw = p->rw;
    osg_node *node = p->node;
    padded *out = p->out;
    osg_graph *branches[] = {osg_attr_graph(osg_node_attr(node, "then_branch"), 0),
                             osg_attr_graph(osg_node_attr(node, "else_branch"), 0)};
    merged_axes known = {0};

    flatten(p, &p->in[0]);
    arrange(p, &p->in[0], 0, fixed_rows(p, 1), false);
    osg_value *taken = as_scalar(p, p->in[0].value), *around = p->run;
    for (int i = 0; i < 2; i++) {
        p->run = i ? emit(rw, "Not", taken) : taken;
        p->run = around ? emit(rw, "And", around, p->run) : p->run;
        TRY(pad_graph(p, branches[i]));
    }
    p->run = around;
    p->node = rw->node = node;
    p->copy = NULL;
    p->out = out;
    for (size_t i = 0; i < node->output_count; i++) {
        padded a = stand_in(p, osg_graph_output(branches[0], i));
        padded b = stand_in(p, osg_graph_output(branches[1], i));
        if (a.rank < 0 || a.rank != b.rank)
            return cannot_pad(p, "its branches differ in rank, or their shapes are unknown");
        out[i] = either(p, &known, taken, a, b);
    }
    return OSG_OK;
}
