/* Saying why a node cannot be batched, and what would work. */
#include "rules.h"

enum { SHOWN_VALUES = 6 };

static const char *text_of_dim(dim d)
{
    return dim_flags_of(d) & DIM_FRESH ? "?" : dim_text(d);
}

const char *marked_shape(promoter *p, const osg_value *value)
{
    const fact *f = was(p, value);
    place at = place_of(p, value);
    text t = {.arena = &p->rw->scratch};

    if (f->rank < 0 || !at.batched)
        return fact_shape_text(&p->rw->scratch, f);
    text_add(&t, "[");
    for (int i = 0; i < f->rank; i++) {
        text_add(&t, "%s", i ? ", " : "");
        if (at.extra || i != at.axis) {
            text_add(&t, "%s", text_of_dim(f->dims[i]));
            continue;
        }
        if (!dim_is(at.outer, 1))
            text_add(&t, "%s*", text_of_dim(at.outer));
        text_add(&t, "<%s>", text_of_dim(p->from));
        if (!dim_is(at.inner, 1))
            text_add(&t, "*%s", text_of_dim(at.inner));
    }
    text_add(&t, at.extra ? "] for each sample" : "]");
    return text_string(&t);
}

typedef struct frontier {
    promoter *p;
    const osg_value *values[SHOWN_VALUES];
    size_t count;
    bool more;
} frontier;

static bool add_to_frontier(osg_value *value, void *payload)
{
    frontier *f = payload;

    if (!value->producer || !place_of(f->p, value).batched)
        return true;
    for (size_t i = 0; i < f->count; i++)
        if (f->values[i] == value)
            return true;
    f->more = f->count == SHOWN_VALUES;
    if (!f->more)
        f->values[f->count++] = value;
    return !f->more;
}

/* The batched tensors that this node and those after it read. */
static void add_cut(promoter *p, text *t, osg_node *node)
{
    frontier f = {p};

    for (node = node_within(node, p->rw->model->graph); node && !f.more; node = osg_node_next(node))
        node_each_read(node, add_to_frontier, &f);
    if (!f.count) {
        text_add(t, " Nothing before it can be batched: keep the batch that it was exported with, "
                    "or name with `inputs` only the inputs that hold samples.");
        return;
    }
    text_add(t, " The model can be batched as far as");
    for (size_t i = 0; i < f.count; i++)
        text_add(t, "%s \"%s\"", i ? "," : "", f.values[i]->name);
    text_add(t, "%s: cut it there and do the rest for each sample, or keep the export's batch.",
             f.more ? " and others" : "");
}

/* NULL if the node works across samples. */
static const char *reason_for(promoter *p, const osg_node *node)
{
    if (!node->op)
        return "we do not know the operator, so nothing shows that it keeps samples apart";
    for (size_t i = 0; i < node->input_count; i++) {
        const op_operand *def = input_def(node, i);
        if (input_place(p, node, i).batched &&
            (def->role == SIZES || def->role == BOUNDS || def->role == AXES))
            return arena_printf(
                &p->rw->scratch,
                "its %s comes from a sample's data, so samples would differ in shape", def->name);
    }
    const batch_rule *rule = batch_rule_for(node);
    for (size_t i = 0; rule->lane && i < node->output_count; i++)
        if (node->outputs[i] && output_was(p, node, i)->rank < 0)
            return "the shape of its result is unknown (set-input-shapes may settle it)";
    if (rule->why && (!p->strict || !rule->lane))
        return rule->why;
    return NULL;
}

static osg_status refuse(promoter *p, osg_node *node, const char *why)
{
    text t = {.arena = &p->rw->scratch};
    size_t shown = 0;

    if (p->rw->node != node)
        TRY(rewriter_focus(p->rw, node));
    for (size_t i = 0; i < node->input_count && shown < SHOWN_VALUES; i++)
        if (node->inputs[i].value &&
            (input_place(p, node, i).batched || !is_constant(node->inputs[i].value) ||
             input_was(p, node, i)->rank > 1))
            text_add(&t, "%s%s", shown++ ? ", " : "", marked_shape(p, node->inputs[i].value));
    text_add(&t, " -> %s, with the batch in <>.", marked_shape(p, osg_node_output(node, 0)));
    add_cut(p, &t, node);
    return osg_refuse(p->rw, "%s: %s", why, text_string(&t));
}

osg_status refuse_node(promoter *p, osg_node *node, const char *why)
{
    why = why ? why : reason_for(p, node);
    return refuse(p, node, why ? why : "it mixes samples, or treats them differently");
}
