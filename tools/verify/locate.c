/* Traces a wrong output back through the tensors that have the same name in both models. A pass may
 * change what an inner tensor holds and make up for it later, so a difference counts only if it
 * reaches the output without passing a tensor that agrees. */
#include "pair.h"
#include "scratch.h"

#include <stdlib.h>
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
    pool pool;
    site *sites, **by_address; /* the node outputs of B, in order */
    size_t count;
} tracer;

/* Behind an operator that we do not know, one of the models may declare it. */
static osg_dtype dtype_in(const pair *p, int side, const char *name)
{
    const osg_value *own = osg_graph_find_value(osg_model_graph(p->model[side]), name);
    const osg_value *other = osg_graph_find_value(osg_model_graph(p->model[!side]), name);

    if (!own)
        return OSG_UNDEFINED;
    if (osg_inferred_dtype(own))
        return osg_inferred_dtype(own);
    return osg_value_dtype(osg_value_dtype(own) || !other ? own : other);
}

/* The shape is left open, since a declared one may be stale. */
static const char *add_output(osg_model *model, const char *name, osg_dtype dtype)
{
    osg_graph *graph = osg_model_graph(model);
    osg_value *value = osg_graph_find_value(graph, name);

    if (!value)
        return "the file has changed";
    if (osg_value_is_output(value))
        return NULL;
    bool inner = osg_value_producer(value) != NULL;
    if ((inner && osg_value_declare(value, dtype, -1, NULL) != OSG_OK) ||
        osg_graph_add_output(graph, value) != OSG_OK)
        return osg_context_error(osg_model_context(model));
    return NULL;
}

const char *open_probe(session *s, const pair *p, int side, const char *const *names, size_t count,
                       bool optimised)
{
    const osg_graph *graph = osg_model_graph(p->model[side]);
    verifier *v = p->v;
    osg_model *model;
    scratch copy = {0};
    size_t ready = 0;

    while (ready < count && osg_value_is_output(osg_graph_find_value(graph, names[ready])))
        ready++;
    if (ready == count)
        return session_open(s, &v->pool, &v->rt, p->job->path[side], optimised);
    if (osg_model_load(&model, v->ctx, p->job->path[side]) != OSG_OK)
        return pool_printf(&v->pool, "%s", osg_context_error(v->ctx));

    const char *problem = NULL;
    for (size_t i = 0; i < count && !problem; i++)
        problem = add_output(model, names[i], dtype_in(p, side, names[i]));
    problem = problem ? pool_printf(&v->pool, "%s", problem) : scratch_save(&copy, &v->pool, model);
    osg_model_free(model);
    problem = problem ? problem : session_open(s, &v->pool, &v->rt, copy.path, optimised);
    scratch_remove(&copy);
    return problem;
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)(*(site *const *)left)->value;
    uintptr_t b = (uintptr_t)(*(site *const *)right)->value;

    return (a > b) - (a < b);
}

static site *site_of(const tracer *tr, const osg_value *value)
{
    const site *key = &(site){value};
    site **found = bsearch(&key, tr->by_address, tr->count, sizeof *found, by_address);

    return found ? *found : NULL;
}

static bool list_sites(tracer *tr)
{
    const osg_graph *b = osg_model_graph(tr->p->model[B]);
    size_t most = 0;

    for (osg_node *node = osg_graph_first_node(b); node; node = osg_node_next(node))
        most += osg_node_output_count(node);
    tr->sites = pool_array(&tr->pool, most, sizeof *tr->sites);
    tr->by_address = pool_array(&tr->pool, most, sizeof *tr->by_address);
    if (!tr->sites || !tr->by_address)
        return false;
    for (osg_node *node = osg_graph_first_node(b); node; node = osg_node_next(node)) {
        for (size_t i = 0; i < osg_node_output_count(node); i++) {
            const osg_value *value = osg_node_output(node, i);
            if (!value)
                continue;
            const char *name = osg_value_name(value);
            bool shared = dtype_in(tr->p, A, name) && dtype_in(tr->p, B, name);
            tr->sites[tr->count] = (site){value, shared ? UNTRIED : UNSHARED};
            tr->by_address[tr->count] = &tr->sites[tr->count];
            tr->count++;
        }
    }
    qsort(tr->by_address, tr->count, sizeof *tr->by_address, by_address);
    return true;
}

/* A node also reads what its subgraphs do. */
static void reach_operands(const tracer *tr, const osg_node *node)
{
    for (size_t i = 0; i < osg_node_input_count(node); i++) {
        site *s = site_of(tr, osg_node_input(node, i));
        if (s)
            s->reached = true;
    }
    for (size_t i = 0; i < osg_node_attr_count(node); i++) {
        const osg_graph *body = osg_attr_graph(osg_node_attr_at(node, i), 0);
        for (osg_node *n = body ? osg_graph_first_node(body) : NULL; n; n = osg_node_next(n))
            reach_operands(tr, n);
    }
}

/* Marks what could have made `from` differ, and gives the earliest of it that is known to. */
static site *reach_back(const tracer *tr, site *from)
{
    site *earliest = from;

    for (size_t i = 0; i < tr->count; i++)
        tr->sites[i].reached = &tr->sites[i] == from;
    for (size_t i = (size_t)(from - tr->sites) + 1; i-- > 0;) {
        site *s = &tr->sites[i];
        if (!s->reached || s->finding == AGREES)
            continue;
        earliest = s->finding == DIFFERS ? s : earliest;
        reach_operands(tr, osg_value_producer(s->value));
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
static finding judge(const tracer *tr, pool *memory, const array *of_a, size_t stride,
                     const array *of_b)
{
    output_error e = {0};

    if (!compare(&e, memory, tr->p, tr->t, &(reference){of_a, NULL, stride}, of_b))
        return e.compared ? AGREES : UNSHARED;
    bool like_shape = (of_a->dtype == OSG_INT64 || of_a->dtype == OSG_INT32) && of_a->rank <= 1;
    if (tr->t->rows != tr->t->chunk && (!e.compared || like_shape))
        return UNSHARED;
    return of_a->data && of_a->rank == of_b->rank ? DIFFERS : UNSHARED;
}

static bool try_sites(const tracer *tr, site **chosen, const char **names, size_t count)
{
    pool memory = {0};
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
        add_remark(tr->p->v, &tr->p->out->warnings, "the inner tensors cannot be compared: %s",
                   problem);
    pool_free(&memory);
    return !problem;
}

static void blame(pair *p, const osg_value *value)
{
    static const char deciding[] = " ArgMax ArgMin TopK NonMaxSuppression Greater GreaterOrEqual "
                                   "Less LessOrEqual Equal Round Floor Ceil Sign Hardmax "
                                   "QuantizeLinear DynamicQuantizeLinear ";
    const osg_node *node = osg_value_producer(value);
    outcome *out = p->out;
    pool *memory = &p->v->pool;

    out->tensor = pool_printf(memory, "%s", osg_value_name(value));
    out->node = pool_printf(memory, "%s", osg_node_name(node));
    out->op_type = pool_printf(memory, "%s", osg_node_op_type(node));
    bool truncates = !strcmp(out->op_type, "Cast") && !is_real(osg_inferred_dtype(value)) &&
                     osg_node_input(node, 0) &&
                     is_real(osg_inferred_dtype(osg_node_input(node, 0)));
    if (truncates || strstr(deciding, pool_printf(memory, " %s ", out->op_type)))
        add_remark(p->v, &out->warnings,
                   "rounding alone can tip a near tie in %s: try real data with --input, compare "
                   "the models cut before it, or allow for it with --outliers",
                   out->op_type);
    if (!strncmp(out->op_type, "Random", strlen("Random")) || !strcmp(out->op_type, "Bernoulli") ||
        !strcmp(out->op_type, "Multinomial"))
        add_remark(p->v, &out->warnings, "%s draws other numbers in each run", out->op_type);
}

static void trace(tracer *tr, site *culprit)
{
    site **chosen = pool_array(&tr->pool, tr->count, sizeof *chosen);
    const char **names = pool_array(&tr->pool, tr->count, sizeof *names);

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

void locate(pair *p, const trial *t, const char *output)
{
    tracer tr = {p, t};
    const osg_value *value = osg_graph_find_value(osg_model_graph(p->model[B]), output);
    site *start = list_sites(&tr) ? site_of(&tr, value) : NULL;

    if (start)
        trace(&tr, start);
    pool_free(&tr.pool);
}
