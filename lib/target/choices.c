/* Recipe entries for what only the user can decide. Each number to choose is a recipe's variable,
 * so an entry that is pasted as it stands asks for them, rather than running with a guess. */
#include "target/checker.h"

#include <inttypes.h>

/* An operand that steers a node comes from few others. */
enum { MOST_STEPS = 256, MOST_FROZEN = 8 };

typedef struct sources {
    checker *c;
    const osg_value *inputs[MOST_FROZEN];
    size_t count, steps;
} sources;

/* Collects the inputs whose elements decide the value. False if it comes from the main data. */
static bool find_sources(osg_value *value, void *payload)
{
    sources *s = payload;

    if (!value || is_foldable(s->c, value))
        return true;
    if (++s->steps > MOST_STEPS)
        return false;
    if (value->producer)
        return node_is(value->producer, "Shape") || node_is(value->producer, "Size") ||
               node_each_read(value->producer, find_sources, s);
    for (size_t i = 0; i < s->count; i++)
        if (s->inputs[i] == value)
            return true;
    if (value->graph != s->c->model->graph || !value->input || s->count == MOST_FROZEN ||
        fact_of(value)->count < 0 || !is_quotable(value->name))
        return false;
    s->inputs[s->count++] = value;
    return true;
}

static const char *freezing_entry(checker *c, const osg_value *operand)
{
    sources s = {c};
    text t = {.arena = &c->findings->arena};

    if (!find_sources((osg_value *)operand, &s))
        return NULL;
    /* Without an input that is left, there would be no model. */
    if (!s.count || s.count == osg_graph_input_count(c->model->graph))
        return NULL;
    for (size_t i = 0; i < s.count; i++) {
        text_add(&t, "%s", i ? ", " : "freeze-inputs: {");
        add_quoted(&t, s.inputs[i]->name);
        text_add(&t, ": \"${value%zu}\"", i + 1);
    }
    text_add(&t, "}");
    return text_string(&t);
}

typedef VEC(dim) dim_list;

/* Dims that are equal share a variable. Dim 0 keeps its name if the runtime needs a batch. */
static void add_shape(checker *c, text *t, dim_list *open, const fact *f)
{
    for (int axis = 0; axis < f->rank; axis++) {
        int64_t n;
        size_t at = 0;

        text_add(t, "%s", axis ? ", " : ": [");
        if (osg_dim_as_int(&n, f->dims[axis])) {
            text_add(t, "%" PRId64, n);
        } else if (!axis && ((const target_def *)c->target)->batches) {
            text_add(t, "N");
        } else {
            while (at < open->count && open->at[at] != f->dims[axis])
                at++;
            if (at == open->count && !vec_push(&c->scratch, open, f->dims[axis]))
                return;
            text_add(t, "\"${size%zu}\"", at + 1);
        }
    }
    text_add(t, "]");
}

static const char *sizing_entry(checker *c)
{
    text t = {.arena = &c->findings->arena};
    dim_list open = {0};

    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++) {
        const osg_value *input = osg_graph_input(c->model->graph, i);
        const fact *f = fact_of(input);
        if (f->rank < 1 || f->shape || !is_quotable(input->name))
            continue;
        text_add(&t, "%s", t.chars.count ? ", " : "set-input-shapes: {");
        add_quoted(&t, input->name);
        add_shape(c, &t, &open, f);
    }
    text_add(&t, "}");
    return open.count ? text_string(&t) : NULL;
}

const char *entry_for(checker *c, user_choice asks, const osg_value *operand)
{
    const char *entry = asks == INPUT_VALUES && operand ? freezing_entry(c, operand) : NULL;

    if (entry || !asks || (operand && is_foldable(c, operand)))
        return entry;
    return sizing_entry(c);
}
