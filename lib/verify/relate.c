/* Matches the edges of B with tensors of A, by name unless a pass said otherwise. */
#include "runtime/files.h"
#include "verify/pair.h"

#include <string.h>

osg_value *pair_tensor(const pair *p, int side, const char *name)
{
    return osg_graph_find_value(p->model[side]->graph, name);
}

static bool is_required(const osg_value *value)
{
    return value && osg_value_is_input(value) && !osg_value_tensor(value);
}

void note_loss(pair *p, const char *message)
{
    add_line(p->v, &p->out->shown.changes, "%s", message);
    p->loss = p->loss ? p->loss : message;
}

/* The input of A that follows from this input of B, if A does not take the latter as it is. */
static const osg_value *derived_from(const pair *p, const char *name)
{
    if (!is_required(pair_tensor(p, B, name)) ||
        (is_required(pair_tensor(p, A, name)) && !relation_of(p, OSG_OLD_INPUT, name)))
        return NULL;
    for (const osg_relation *r = p->job->relations; r && r->name; r++)
        if (r->edge == OSG_OLD_INPUT && r->source && !strcmp(r->source, name))
            return pair_tensor(p, A, r->name);
    return NULL;
}

/* The declaration that the values for this name go by. Where A has none, B's stands in. */
static osg_value *declaration_of(const pair *p, const char *name)
{
    osg_value *in_a = pair_tensor(p, A, name), *in_b = pair_tensor(p, B, name);
    bool is_idle = !in_a && is_required(in_b) && !osg_value_first_use(in_b);

    if (is_idle || derived_from(p, name))
        return in_b;
    return relation_of(p, OSG_OLD_INPUT, name) ? NULL : in_a;
}

static feed *feed_for(pair *p, const char *name)
{
    for (size_t i = 0; i < p->feed_count; i++)
        if (!strcmp(p->feeds[i].name, name))
            return &p->feeds[i];

    feed *f = &p->feeds[p->feed_count++];
    *f = (feed){name, {declaration_of(p, name), pair_tensor(p, B, name)}, .batch_axis = -1};
    f->wanted[A] = is_required(f->value[A]) && f->value[A] != f->value[B];
    f->wanted[B] = is_required(f->value[B]);
    if (derived_from(p, name))
        f->derived_type = osg_value_dtype(derived_from(p, name));
    return f;
}

/* The declared type of an inner tensor may be stale, so only that of an input or output counts. */
static osg_dtype dtype_of(const osg_value *value)
{
    bool edge = osg_value_is_input(value) || osg_value_is_output(value);

    return edge && osg_value_dtype(value) ? osg_value_dtype(value) : osg_inferred_dtype(value);
}

static bool note_type(pair *p, const char *edge, const osg_value *in_a, const osg_value *in_b)
{
    osg_dtype a = dtype_of(in_a), b = dtype_of(in_b);

    if (a == b || !a || !b)
        return true;
    const char *message = arena_message(&p->v->arena, "the %s \"%s\" is %s in A and %s in B", edge,
                                        osg_value_name(in_a), osg_dtype_name(a), osg_dtype_name(b));
    if (a == OSG_STRING || b == OSG_STRING || !array_element_size(a) || !array_element_size(b))
        return pair_stop(p, VERDICT_UNRELATED, "%s", message);
    add_line(p->v, &p->out->shown.changes, "%s", message);
    if (is_real(a) != is_real(b))
        p->assumption = message;
    return true;
}

static bool fix_to_constant(pair *p, feed *f, int holder)
{
    const char *problem =
        array_of_tensor(&f->fixed, &p->v->arena, osg_value_tensor(f->value[holder]));

    f->source = FEED_FIXED;
    add_line(p->v, &p->out->shown.changes, "the input \"%s\" gets the value that %c stores",
             f->name, "AB"[holder]);
    return !problem || pair_stop(p, VERDICT_UNRELATED, "the tensor \"%s\" %s", f->name, problem);
}

static bool relate_feed(pair *p, feed *f)
{
    if (!f->value[A])
        return pair_stop(p, VERDICT_UNRELATED, "B has the input \"%s\", and A has no such tensor",
                         f->name);
    if (f->wanted[B] && !note_type(p, "input", f->value[A], f->value[B]))
        return false;
    if (f->source == FEED_FIXED)
        return true;
    for (int side = A; side <= B; side++)
        if (f->value[side] && osg_value_tensor(f->value[side]))
            return fix_to_constant(p, f, side);
    if (f->value[A] == f->value[B]) {
        if (!f->derived_type)
            add_line(p->v, &p->out->shown.changes,
                     "B has the new input \"%s\", which nothing reads", f->name);
    } else if (!f->wanted[A]) {
        f->source = FEED_INNER;
        p->fetched[p->fetched_count++] = f->name;
        add_line(p->v, &p->out->shown.changes, "B starts at A's inner tensor \"%s\"", f->name);
    } else if (!f->wanted[B]) {
        add_line(p->v, &p->out->shown.changes, "B lacks the input \"%s\"", f->name);
    }

    osg_dtype dtype = osg_value_dtype(f->value[f->wanted[A] ? A : B]);
    return (dtype && array_element_size(dtype)) ||
           pair_stop(p, VERDICT_ERROR,
                     "the input \"%s\" is a sequence, or has a type narrower than a byte, and "
                     "cannot be fed",
                     f->name);
}

static bool relate_output(pair *p, const osg_value *in_b)
{
    const char *name = osg_value_name(in_b);
    const osg_relation *stated = relation_of(p, OSG_NEW_OUTPUT, name);
    const osg_value *in_a = pair_tensor(p, A, stated ? stated->source : name);

    if (name_index(name, p->outputs, p->out->output_count) < p->out->output_count)
        return true;
    if (!in_a)
        return pair_stop(p, VERDICT_UNRELATED, "B has the output \"%s\", and A has no such tensor",
                         name);
    if (!stated && !osg_value_is_output(in_a))
        add_line(p->v, &p->out->shown.changes, "B gives A's inner tensor \"%s\"", name);
    p->outputs[p->out->output_count] = name;
    p->out->outputs[p->out->output_count++].name = arena_message(&p->v->arena, "%s", name);
    p->fetched[p->fetched_count++] = osg_value_name(in_a);
    return stated || note_type(p, "output", in_a, in_b);
}

static const char *misfit(pair *p, const array *given, const osg_value *input)
{
    osg_dtype dtype = osg_value_dtype(input);
    arena *memory = &p->v->arena;
    array converted;

    if (!dtype || !array_element_size(dtype) ||
        (dtype == OSG_STRING) != (given->dtype == OSG_STRING))
        return arena_message(memory, "holds %s, not %s", osg_dtype_name(given->dtype),
                             osg_dtype_name(dtype));
    if (osg_value_rank(input) >= 0 && osg_value_rank(input) != given->rank)
        return arena_message(memory, "is %s, but the model takes %d axes",
                             array_shape_text(memory, given), osg_value_rank(input));
    if (is_real(dtype) || dtype == given->dtype)
        return NULL;
    if (!array_convert(&converted, memory, given, dtype))
        return "does not fit in memory";
    for (size_t i = 0; i < given->count; i++)
        if (!array_same_element(given, &converted, i))
            return arena_message(memory, "holds %g, which is no %s", array_get(given, i),
                                 osg_dtype_name(dtype));
    return NULL;
}

static const char *list_inputs(pair *p, size_t count)
{
    const char *message = count ? "" : "none";

    for (size_t i = 0; i < count; i++)
        message =
            arena_message(&p->v->arena, "%s%s\"%s\"", message, i ? ", " : "", p->feeds[i].name);
    return message;
}

/* The first `required` feeds are A's inputs. */
static bool take_given(pair *p, const given_input *given, size_t required)
{
    const char *name = given->name ? given->name : required == 1 ? p->feeds[0].name : "";
    const osg_value *input = declaration_of(p, name);

    if (!input || !osg_value_is_input(input))
        return p->job->lenient ||
               pair_stop(p, VERDICT_USAGE,
                         p->v->samples.count
                             ? "each key must be an input of A: %s"
                             : "--input takes NAME=FILE, where NAME is an input of A: %s",
                         list_inputs(p, required));
    const char *problem = misfit(p, given->value, input);
    if (problem)
        return p->job->lenient ||
               pair_stop(p, VERDICT_USAGE, "the array for \"%s\" %s", name, problem);

    feed *f = feed_for(p, name);
    if (f->source == FEED_FIXED)
        return p->job->lenient ||
               pair_stop(p, VERDICT_USAGE, "the input \"%s\" is given twice", name);
    f->source = FEED_FIXED;
    f->fixed = *given->value;
    f->wanted[A] = f->value[A] != f->value[B];
    f->wanted[B] = f->value[B] && osg_value_is_input(f->value[B]);
    return true;
}

/* In the place of an input of A that follows from one of B, that one is fed. */
static void add_feeds(pair *p, int side)
{
    const osg_graph *graph = p->model[side]->graph;

    for (size_t i = 0; i < osg_graph_input_count(graph); i++) {
        const char *name = osg_value_name(osg_graph_input(graph, i));
        const osg_relation *stated = side == A ? relation_of(p, OSG_OLD_INPUT, name) : NULL;
        name = stated ? stated->source : name;
        if (is_required(pair_tensor(p, stated ? B : side, name)))
            feed_for(p, name);
    }
}

/* The tensor of A that a relation needs besides its first source, or NULL. */
static const char *further_source(const osg_relation *r)
{
    if (r->operation != OSG_RELATE_MODEL)
        return r->second;
    return r->edge == OSG_NEW_OUTPUT ? r->source : NULL;
}

static bool check_relation(pair *p, const osg_relation *r)
{
    bool is_input = r->edge == OSG_OLD_INPUT;
    const osg_value *source = pair_tensor(p, is_input ? B : A, r->source);
    const osg_value *input = is_input ? pair_tensor(p, A, r->name) : NULL;

    if (!source || (further_source(r) && !pair_tensor(p, A, further_source(r))) ||
        (is_input && (!input || !osg_value_is_input(input) || osg_value_producer(source))))
        return pair_stop(
            p, VERDICT_UNRELATED,
            "the pass says that \"%s\" follows from \"%s\", but the models have no such edges",
            r->name, r->source);
    add_line(p->v, &p->out->shown.changes, "%c's %s \"%s\" follows from %c's \"%s\"",
             "BA"[is_input], is_input ? "input" : "output", r->name, "AB"[is_input], r -> source);
    return true;
}

/* An input that went without a cut may have become a constant, and been folded away. */
static void note_lost_inputs(pair *p)
{
    for (size_t i = 0; p->fetched_count == p->out->output_count && i < p->feed_count; i++) {
        const feed *f = &p->feeds[i];
        if (f->source == FEED_GENERATED && !f->wanted[B] && osg_value_first_use(f->value[A]))
            p->assumption = arena_message(
                &p->v->arena, "B lacks the input \"%s\" (--input gives A its value)", f->name);
    }
}

bool relate_interfaces(pair *p)
{
    const osg_graph *a = p->model[A]->graph, *b = p->model[B]->graph;
    size_t inputs = osg_graph_input_count(a) + osg_graph_input_count(b);
    size_t outputs = osg_graph_output_count(b);
    osg_verifier *v = p->v;

    for (const osg_relation *r = p->job->relations; r && r->name; r++, p->relation_count++)
        if (r->source && !check_relation(p, r))
            return false;
    p->outputs = arena_array(&v->arena, outputs, sizeof *p->outputs);
    p->feeds = arena_array(&v->arena, inputs, sizeof *p->feeds);
    p->fetched = arena_array(&v->arena, outputs + inputs + p->relation_count, sizeof *p->fetched);
    p->out->outputs = arena_array(&v->arena, outputs, sizeof *p->out->outputs);
    if (!p->outputs || !p->feeds || !p->fetched || !p->out->outputs)
        return pair_out_of_memory(p);
    if (!outputs)
        return pair_stop(p, VERDICT_UNRELATED, "B has no outputs");

    add_feeds(p, A);
    for (size_t i = 0, required = p->feed_count; i < v->inputs.count; i++)
        if (!take_given(p, &v->inputs.at[i], required))
            return false;
    add_feeds(p, B);
    for (size_t i = 0; i < outputs; i++)
        if (!relate_output(p, osg_graph_output(b, i)))
            return false;
    for (size_t i = 0; i < p->feed_count; i++)
        if (!relate_feed(p, &p->feeds[i]))
            return false;
    for (size_t i = 0; i < osg_graph_output_count(a); i++) {
        const char *name = osg_value_name(osg_graph_output(a, i));
        if (name_index(name, p->fetched, p->out->output_count) == p->out->output_count)
            note_loss(p, arena_message(&v->arena, "B lacks the output \"%s\"", name));
    }
    note_lost_inputs(p);
    for (const osg_relation *r = p->job->relations; r && r->name; r++)
        if (further_source(r))
            p->fetched[p->fetched_count++] = further_source(r);
    if (!relate_dims(p))
        return false;
    return !p->loss || !p->job->keeps_interface ||
           pair_stop(p, VERDICT_DIFFERENT,
                     "%s, although no pass was to change the inputs or outputs", p->loss);
}
