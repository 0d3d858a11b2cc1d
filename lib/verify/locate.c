/* Traces a wrong output back through the tensors that have the same name in both models. A pass may
 * change what an inner tensor holds and make up for it later, so a difference counts only if it
 * reaches the output without passing a tensor that agrees. */
#include "ops/table.h"
#include "verify/pair.h"

#include <string.h>

/* The runtime keeps all outputs at once, so a large model is searched in rounds. */
static const double BYTES_A_ROUND = 512e6;
enum { MOST_ROUNDS = 12, UNKNOWN_DIM = 16 };

typedef enum finding { UNTRIED, UNSHARED, AGREES, DIFFERS } finding;

typedef struct site {
    const osg_value *value;
    finding finding;
    bool reached;
} site;

typedef struct tracer {
    pair *p;
    const trial *t;
    arena arena;
    map by_value;
    site *sites; /* the node outputs of B, in order */
    size_t count;
} tracer;

/* Behind an operator that we do not know, one of the models may declare it. */
static osg_dtype dtype_in(const pair *p, int side, const char *name)
{
    const osg_value *own = pair_tensor(p, side, name);
    const osg_value *other = pair_tensor(p, !side, name);

    if (!own)
        return OSG_UNDEFINED;
    if (osg_inferred_dtype(own))
        return osg_inferred_dtype(own);
    return osg_value_dtype(osg_value_dtype(own) || !other ? own : other);
}

const char *open_probe(session *s, const pair *p, int side, const char *const *names, size_t count,
                       bool optimised)
{
    arena *memory = &p->v->arena;
    extra_output *extra = NEW_ARRAY(memory, extra_output, count);
    size_t added = 0;

    if (!extra)
        return "out of memory";
    for (size_t i = 0; i < count; i++) {
        if (!osg_value_is_output(pair_tensor(p, side, names[i])) &&
            name_index(names[i], names, i) == i)
            extra[added++] = (extra_output){names[i], dtype_in(p, side, names[i])};
    }
    if (p->halves[side] && !optimised)
        return problem_of(memory, session_open_rounded(s, p->model[side], extra, added));
    if (!added && p->job->path[side])
        return problem_of(memory, session_open_file(s, p->v->ctx, p->job->path[side], optimised));
    return problem_of(memory, session_open(s, p->model[side], extra, added, optimised));
}

static site *site_of(const tracer *tr, const osg_value *value)
{
    return value ? map_get(&tr->by_value, pointer_key(value)) : NULL;
}

static bool list_sites(tracer *tr)
{
    const osg_model *b = tr->p->model[B];

    if (!(tr->sites = NEW_ARRAY(&tr->arena, site, b->value_ids)))
        return false;
    for (const osg_node *node = b->graph->first; node; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++) {
            const osg_value *value = node->outputs[i];
            if (!value)
                continue;
            bool shared = dtype_in(tr->p, A, value->name) && dtype_in(tr->p, B, value->name);
            tr->sites[tr->count] = (site){value, shared ? UNTRIED : UNSHARED};
            if (!map_put(&tr->by_value, pointer_key(value), &tr->sites[tr->count++]))
                return false;
        }
    }
    return true;
}

static bool reach(osg_value *value, void *tr)
{
    site *s = site_of(tr, value);

    if (s)
        s->reached = true;
    return true;
}

/* Marks what could have made `from` differ, and gives the earliest of it that is known to. */
static site *reach_back(tracer *tr, site *from)
{
    site *earliest = from;

    for (size_t i = 0; i < tr->count; i++)
        tr->sites[i].reached = &tr->sites[i] == from;
    for (size_t i = (size_t)(from - tr->sites) + 1; i-- > 0;) {
        site *s = &tr->sites[i];
        if (!s->reached || s->finding == AGREES)
            continue;
        earliest = s->finding == DIFFERS ? s : earliest;
        node_each_read(s->value->producer, reach, tr);
    }
    return earliest;
}

static double estimate_bytes(const tracer *tr, const osg_value *value)
{
    double bytes = sizeof(float);

    for (int axis = 0; axis < osg_inferred_rank(value); axis++) {
        osg_dim d = osg_inferred_dim(value, axis);
        int64_t size = d.size >= 0 ? d.size : axis ? UNKNOWN_DIM : tr->t->rows;
        for (const symbol *s = tr->p->symbols; d.name && s; s = s->next)
            size = strstr(d.name, s->name) ? s->size : size;
        bytes *= (double)size;
    }
    return bytes;
}

/* As many of the suspects as fit, evenly spread. */
static size_t choose(const tracer *tr, site **chosen, const char **names)
{
    size_t suspects = 0, count = 0;
    double bytes = 0;

    for (site *s = tr->sites; s < tr->sites + tr->count; s++) {
        if (s->reached && s->finding == UNTRIED) {
            chosen[suspects++] = s;
            bytes += estimate_bytes(tr, s->value);
        }
    }
    size_t step =
        bytes < BYTES_A_ROUND * (double)suspects ? 1 + (size_t)(bytes / BYTES_A_ROUND) : suspects;
    for (size_t i = step / 2; i < suspects; i += step, count++) {
        chosen[count] = chosen[i];
        names[count] = osg_value_name(chosen[i]->value);
    }
    return count;
}

/* Under another batch, shapes and indices rightly differ, and so does the layout of a tensor. */
static finding judge(const tracer *tr, arena *memory, const array *of_a, size_t stride,
                     const array *of_b)
{
    output_tally e = {0};

    if (!compare_tensor(&e, memory, tr->p, tr->t, &(reference){of_a, NULL, stride}, of_b))
        return e.compared ? AGREES : UNSHARED;
    bool like_shape = (of_a->dtype == OSG_INT64 || of_a->dtype == OSG_INT32) && of_a->rank <= 1;
    if (tr->t->rows != tr->t->chunk && (!e.compared || like_shape))
        return UNSHARED;
    return of_a->data && of_a->rank == of_b->rank ? DIFFERS : UNSHARED;
}

static bool try_sites(const tracer *tr, site **chosen, const char **names, size_t count)
{
    arena memory = {.ctx = tr->p->v->ctx};
    array *results[2] = {NULL};
    const char *problem = NULL;

    for (int side = A; side <= B && !problem; side++) {
        session s = {0};
        problem = open_probe(&s, tr->p, side, names, count, false);
        if (!problem)
            problem = run_side(&results[side], &memory, tr->p, tr->t, side, &s, names, count);
        session_close(&s);
    }
    for (size_t i = 0; i < count && !problem; i++)
        chosen[i]->finding = judge(tr, &memory, results[A] + i, count, results[B] + i);
    if (problem)
        add_line(tr->p->v, &tr->p->out->shown.warnings, "the inner tensors cannot be compared: %s",
                 problem);
    arena_free(&memory);
    return !problem;
}

static bool has_threshold(const osg_node *node)
{
    const osg_value *first = osg_node_input(node, 0), *last = node->outputs[node->output_count - 1];

    if (!node->op || !first || !is_real(osg_inferred_dtype(first)) ||
        input_def(node, 0)->role == SHAPE_ONLY)
        return false;
    return (last && !is_real(osg_inferred_dtype(last))) ||
           (node_has(node, ROUNDS | COMPARES) && !node_has(node, CONVERTS));
}

static void blame(pair *p, const osg_value *value)
{
    const osg_node *node = value->producer;
    osg_verification *shown = &p->out->shown;

    shown->tensor = arena_message(&p->v->arena, "%s", value->name);
    shown->node = arena_message(&p->v->arena, "%s", osg_node_name(node));
    shown->op_type = arena_message(&p->v->arena, "%s", node->op_type);
    if (has_threshold(node))
        add_line(p->v, &shown->warnings,
                 "rounding alone can tip a near tie in %s: try real data with --input, compare "
                 "the models cut before it, or allow for it with --outliers",
                 node->op_type);
    if (node_has(node, RANDOM))
        add_line(p->v, &shown->warnings, "%s draws other numbers in each run", node->op_type);
}

static void trace(tracer *tr, site *culprit)
{
    site **chosen = arena_array(&tr->arena, tr->count, sizeof *chosen);
    const char **names = arena_array(&tr->arena, tr->count, sizeof *names);

    culprit->finding = DIFFERS;
    for (int round = 0; chosen && names && round < MOST_ROUNDS; round++) {
        culprit = reach_back(tr, culprit);
        reach_back(tr, culprit);
        size_t count = choose(tr, chosen, names);
        if (!count)
            blame(tr->p, culprit->value);
        if (!count || !try_sites(tr, chosen, names, count))
            return;
    }
}

void locate_difference(pair *p, const trial *t, const char *output)
{
    tracer tr = {p, t, {.ctx = p->v->ctx}, {.ctx = p->v->ctx}};
    const osg_value *value = pair_tensor(p, B, output);
    site *start = list_sites(&tr) ? site_of(&tr, value) : NULL;

    if (start)
        trace(&tr, start);
    map_free(&tr.by_value);
    arena_free(&tr.arena);
}
