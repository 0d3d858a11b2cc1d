/* Saying why a node cannot be batched, and what would work. */
#include "../static_shapes/padded_rows.h"
#include "../surgery/find.h"
#include "rules.h"

enum { SHOWN_VALUES = 6 };

static const char *text_of_dim(dim d)
{
    return osg_dim_flags_of(d) & OSG_DIM_UNNAMED ? "?" : osg_dim_text(d);
}

const char *marked_shape(promoter *p, const osg_value *value)
{
    const fact *f = was(p, value);
    batch_axis at = batch_axis_of(p, value);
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
    value_list values;
} frontier;

static bool add_to_frontier(osg_value *value, void *payload)
{
    frontier *f = payload;

    if (!value->producer || !batch_axis_of(f->p, value).batched || list_has(&f->values, value))
        return true;
    return vec_push(&f->p->rw->scratch, &f->values, value) && f->values.count <= SHOWN_VALUES;
}

/* Advises a cut at the batched tensors that this node and those after it read. */
static const char *next_step(promoter *p, osg_node *node)
{
    frontier f = {p};

    if (p->strict && !p->checking && osg_model_metadata(p->rw->model, PADDED_ROWS))
        return "A detector that was exported for several images lists each one's boxes apart: "
               "export it at a batch of 1.";
    node = node_within(node, p->rw->model->graph);
    while (node && node_each_read(node, add_to_frontier, &f))
        node = osg_node_next(node);
    if (!f.values.count)
        return "Nothing before it can be batched: keep the exported batch size, or list in "
               "`inputs` only the inputs that hold samples.";
    return arena_printf(&p->rw->scratch,
                        "The model can be batched as far as %s%s: cut it there with extract and "
                        "run the rest for each sample, or keep the exported batch size.",
                        quoted_names(p->rw, &f.values), node ? ", among others" : "");
}

/* The reason to give where the caller knows of none. */
static const char *reason_for(promoter *p, const osg_node *node)
{
    if (!node->op)
        return "the operator is unknown, so nothing shows that it keeps samples apart (if it "
               "does, list it in `per-sample`)";
    for (size_t i = 0; i < node->input_count; i++) {
        const op_operand *def = input_def(node, i);
        if (is_batched(p, node, i) &&
            (def->role == SIZES || def->role == BOUNDS || def->role == AXES))
            return arena_printf(
                &p->rw->scratch,
                "its %s comes from a sample's data, so samples would differ in shape", def->name);
    }
    const batch_rule *rule = batch_rule_for(p, node);
    for (size_t i = 0; rule->free_axis && i < node->output_count; i++)
        if (node->outputs[i] && output_was(p, node, i)->rank < 0)
            return "the shape of its result is unknown (set-input-shapes may settle it)";
    if (rule->why && (!p->strict || !rule->free_axis))
        return rule->why;
    return "it mixes samples, or treats them differently";
}

osg_status refuse_node(promoter *p, osg_node *node, const char *why)
{
    text t = {.arena = &p->rw->scratch};
    size_t shown = 0;

    why = why ? why : reason_for(p, node);
    if (p->rw->node != node)
        TRY(rewriter_focus(p->rw, node));
    for (size_t i = 0; i < node->input_count && shown < SHOWN_VALUES; i++)
        if (node->inputs[i].value &&
            (is_batched(p, node, i) || !is_constant(node->inputs[i].value) ||
             input_was(p, node, i)->rank > 1))
            text_add(&t, "%s%s", shown++ ? ", " : "", marked_shape(p, node->inputs[i].value));
    return osg_refuse(p->rw, "%s: %s -> %s, where <> marks the batch. %s", why, text_string(&t),
                      marked_shape(p, osg_node_output(node, 0)), next_step(p, node));
}
