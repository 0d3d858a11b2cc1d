/* How far B's result is from A's, sample by sample. */
#include "runtime/measure.h"
#include "verify/pair.h"

#include <math.h>

/* A few nudges show less than the worst that rounding can do, so the noise counts this many times.
 */
enum { NOISE_MARGIN = 8, MOST_ROUNDS = 8 };

/* Noise is no excuse for an error of more than this share of a part's size, unless only a few
 * elements have it, as when they lie on a threshold. */
static const double LOUDEST_NOISE = 0.1, FEW_ELEMENTS = 0.01;

static const double QUANTISED_ERROR = 0.1;

typedef struct comparison {
    output_tally *e;
    arena *memory;
    const pair *p;
    bool strict;
} comparison;

typedef struct tally {
    size_t differing, noisy, loud, worst_at;
    double worst;
} tally;

static double tolerance_of(osg_dtype dtype)
{
    return dtype == OSG_BFLOAT16  ? 8e-2
           : dtype == OSG_FLOAT16 ? 1e-2
           : dtype == OSG_FLOAT   ? 1e-4
           : dtype == OSG_DOUBLE  ? 1e-9
                                  : 0;
}

static double coarsest_computed(const osg_graph *graph)
{
    double coarsest = 0;

    for (osg_node *node = graph->first; node; node = node->next) {
        const osg_value *value = osg_node_output(node, 0);
        if (value && !osg_value_constant(value))
            coarsest = fmax(coarsest, tolerance_of(osg_inferred_dtype(value)));
        for (size_t i = 0; i < osg_node_attr_count(node); i++) {
            const osg_graph *body = osg_attr_graph(osg_node_attr_at(node, i), 0);
            coarsest = body ? fmax(coarsest, coarsest_computed(body)) : coarsest;
        }
    }
    return coarsest;
}

static double coarsest_stored(const osg_graph *graph)
{
    double coarsest = 0;

    for (const osg_value *value = NULL; (value = osg_graph_next_initializer(graph, value));)
        coarsest = fmax(coarsest, tolerance_of(osg_tensor_dtype(osg_value_tensor(value))));
    return coarsest;
}

/* Weights that A stores as coarsely as B does have lost nothing. */
double precision_of(const pair *p)
{
    const osg_graph *a = p->model[A]->graph, *b = p->model[B]->graph;
    double stored = coarsest_stored(b) > coarsest_stored(a) ? coarsest_stored(b) : 0;

    return fmax(stored, fmax(coarsest_computed(a), coarsest_computed(b)));
}

static size_t count_quantisers(const osg_graph *graph)
{
    size_t count = 0;

    EACH_NODE (node, graph) {
        count += node_has(node, QUANTIZES);
        EACH_SUBGRAPH (body, node)
            count += count_quantisers(body);
    }
    return count;
}

/* Quantising moves single elements far, and so does FLOAT16 ahead of a quantiser, which then takes
 * other steps. A pass's limit holds on its samples, and other inputs get twice that. */
double quantised_error_of(const pair *p)
{
    size_t in_a = count_quantisers(p->model[A]->graph), in_b = count_quantisers(p->model[B]->graph);
    double stated = p->v->stated_error;

    if (!(in_b && (!in_a || p->halves[B] & ~p->halves[A])) && !(in_b > in_a && stated > 0))
        return 0;
    return p->v->tolerance >= 0 ? p->v->tolerance : stated > 0 ? 2 * stated : QUANTISED_ERROR;
}

/* The most that rounding to the models' coarsest type moves a number, as a share of it, but enough
 * to move one of the input's own type. */
double rounding_step(const pair *p, osg_dtype input)
{
    static const struct {
        osg_dtype dtype;
        int fraction_bits;
    } types[] = {{OSG_DOUBLE, 52}, {OSG_FLOAT, 23}, {OSG_FLOAT16, 10}, {OSG_BFLOAT16, 7}};
    double step = 0;

    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].dtype == input || tolerance_of(types[i].dtype) <= p->precision)
            step = fmax(step, ldexp(1, -types[i].fraction_bits - (types[i].dtype != input)));
    return step;
}

static void observe(output_tally *e, const array *a)
{
    for (size_t i = 0; i < a->count && !e->any_variety; i++) {
        if (a->dtype == OSG_STRING) {
            e->any_finite = e->any_variety = true;
            return;
        }
        double value = array_get(a, i);
        if (isfinite(value) && !e->any_finite)
            e->first_value = value;
        e->any_finite |= isfinite(value);
        e->any_variety |= isfinite(value) && value != e->first_value;
    }
}

/* ONNX Runtime's Sigmoid gets a small result as the difference of two numbers near 1, so that it
 * moves in the steps of those. */
static bool is_residue(double x, double y)
{
    const double step = 0x1p-25;

    return fabs(x - y) <= 16 * step && fmod(x, step) == 0 && fmod(y, step) == 0;
}

/* For an element that is not the same in both. */
static void count_element(tally *n, const scales *s, const array *b, size_t i)
{
    bool real = is_real(s->a->dtype);
    double gap = b->dtype == OSG_STRING ? 1 : fabs(array_get(s->a, i) - array_get(b, i));
    if (real && s->tolerance >= tolerance_of(OSG_FLOAT) &&
        is_residue(array_get(s->a, i), array_get(b, i)))
        return;
    allowance l = real
                      ? allowance_at(s, i)
                      : (allowance){.noise = s->variation ? array_get(&s->variation->noise, i) : 0};
    double error = !isfinite(gap)     ? INFINITY
                   : !real            ? gap
                   : s->tolerance > 0 ? s->tolerance * gap / l.allowed
                                      : gap / l.size;

    if (!real || error > s->tolerance) {
        /* A tolerance of 0 asks for the very same numbers. */
        if (l.noise > 0 && gap <= NOISE_MARGIN * l.noise && (!real || s->tolerance > 0)) {
            n->noisy++;
            n->loud += gap > LOUDEST_NOISE * l.size;
            return;
        }
        n->differing++;
    }
    n->worst_at = error > n->worst || n->worst == 0 ? i : n->worst_at;
    n->worst = fmax(n->worst, error);
}

static bool count_elements(tally *n, const pair *p, scales *s, const array *b)
{
    bool measured = !is_real(s->a->dtype), fits = true;
    arena memory = {.ctx = p->v->ctx};

    for (size_t i = 0; i < b->count && fits; i++) {
        if (array_same_element(s->a, b, i))
            continue;
        fits = measured = measured || measure_scales(s, &memory);
        if (fits)
            count_element(n, s, b, i);
    }
    arena_free(&memory);
    return fits;
}

static const char *compare_elements(const comparison *c, const array *a, const variation *w,
                                    const array *b)
{
    const osg_verifier *v = c->p->v;
    output_tally *e = c->e;
    double by_type = fmax(c->p->precision, fmax(tolerance_of(a->dtype), tolerance_of(b->dtype)));
    tally n = {0};

    e->tolerance = !is_real(a->dtype) ? 0 : v->tolerance >= 0 ? v->tolerance : by_type;
    w = w && w->noise.data && array_same_shape(&w->noise, a, -1) ? w : NULL;
    if (!count_elements(&n, c->p, &(scales){a, w, c->strict, e->tolerance}, b))
        return "out of memory";
    observe(e, a);
    e->error = fmax(e->error, n.worst);
    e->compared += a->count;
    e->differing += n.differing;
    e->noisy += n.noisy;
    e->too_noisy |= (double)n.loud > fmax(FEW_ELEMENTS, v->outliers) * (double)a->count;
    if ((double)n.differing <= v->outliers * (double)a->count)
        return NULL;
    const char *count =
        arena_message(c->memory, "%zu of %zu elements differ", n.differing, a->count);
    return a->dtype == OSG_STRING
               ? count
               : arena_message(c->memory, "%s; element %zu is %.9g in A and %.9g in B", count,
                               n.worst_at, array_get(a, n.worst_at), array_get(b, n.worst_at));
}

static const char *compare_norms(const comparison *c, const array *a, const array *b)
{
    output_tally *e = c->e;
    deviation d = {0};

    deviation_add(&d, a, b);
    observe(e, a);
    e->tolerance = c->p->quantised_error;
    e->error = fmax(e->error, deviation_error(&d));
    e->compared += a->count;
    if (deviation_error(&d) <= e->tolerance)
        return NULL;
    e->differing += a->count;
    return arena_message(c->memory, "the relative L2 error is %.2g, and %.2g is allowed",
                         deviation_error(&d), e->tolerance);
}

static const char *shapes_differ(output_tally *e, arena *memory, const array *a, const array *b)
{
    e->error = INFINITY;
    return arena_message(
        memory, "it is %s %s in A and %s %s in B",
        a->dtype ? osg_dtype_name(a->dtype) : "a collection", array_shape_text(memory, a),
        b->dtype ? osg_dtype_name(b->dtype) : "a collection", array_shape_text(memory, b));
}

static const char *compare_whole(const comparison *c, const array *a, const variation *w,
                                 const array *b)
{
    const char *difference = NULL;

    if (!array_same_shape(a, b, -1) || !a->dtype != !b->dtype ||
        (a->dtype == OSG_STRING) != (b->dtype == OSG_STRING))
        return shapes_differ(c->e, c->memory, a, b);
    if (!a->data || !b->data)
        return "its type cannot be compared";
    if (is_real(a->dtype) && c->p->quantised_error > 0)
        return compare_norms(c, a, b);
    if (a->dtype)
        return compare_elements(c, a, w, b);
    for (size_t i = 0; i < a->count && !difference; i++)
        difference = compare_whole(c, (array *)a->data + i, NULL, (array *)b->data + i);
    return difference;
}

/* How much of a run's result along the axis belongs to B's batch: the last run may have rows to
 * spare. The dim may differ from run to run, as a number of detections does. */
static int64_t rows_used(const trial *t, size_t run, int64_t held)
{
    int64_t left = t->rows - (int64_t)run * t->chunk;

    return left >= t->chunk ? held : held % t->chunk ? -1 : held / t->chunk * left;
}

/* Samples follow each other along an axis that has one entry for each. Only the first axis may have
 * more, as after a Reshape to [-1, C], and not if the batch came in on another and is still there.
 */
static bool may_hold_samples(int axis, const pair *p, const trial *t, const array *a)
{
    bool came_first = false, is_elsewhere = false;

    for (size_t i = 0; i < p->feed_count; i++)
        came_first |= t->axes[i] == 0;
    for (int i = 1; i < a->rank; i++)
        is_elsewhere |= a->dims[i] == t->chunk;
    return a->dims[axis] == t->chunk || (axis == 0 && (came_first || !is_elsewhere));
}

static bool stacks_along(int axis, const pair *p, const trial *t, const reference *of_a,
                         const array *b)
{
    int64_t total = 0;

    for (size_t run = 0; run < t->runs; run++) {
        const array *a = &of_a->results[run * of_a->stride];
        int64_t rows = rows_used(t, run, a->dims[axis]);
        if (!a->dtype || !a->data || !array_same_shape(a, b, axis) || rows < 0 ||
            !may_hold_samples(axis, p, t, a))
            return false;
        total += rows;
    }
    return b->dtype && b->data && total == b->dims[axis];
}

static bool keep_rows(array *a, arena *memory, int axis, int64_t first, int64_t rows)
{
    array whole = *a;

    return !a->data || array_rows(a, memory, &whole, 1, axis, first, rows);
}

const char *compare_tensor(output_tally *e, arena *memory, const pair *p, const trial *t,
                           const reference *of_a, const array *of_b)
{
    const comparison c = {e, memory, p, of_a->strict};
    const char *first = NULL;
    int axis = t->rows == t->chunk ? of_b->rank : 0;
    int64_t start = 0;

    while (axis < of_b->rank && !stacks_along(axis, p, t, of_a, of_b))
        axis++;
    /* With no axis for the samples, the result must be that of each. */
    for (size_t run = 0; run < t->runs; run++) {
        array a = of_a->results[run * of_a->stride], b = *of_b;
        variation w = {0};
        arena slices = {.ctx = p->v->ctx};
        if (of_a->variations &&
            array_same_shape(&of_a->variations[run * of_a->stride].noise, &a, -1))
            w = of_a->variations[run * of_a->stride];
        int64_t rows = axis < b.rank ? rows_used(t, run, a.dims[axis]) : 0;
        bool sliced = axis == b.rank || (keep_rows(&a, &slices, axis, 0, rows) &&
                                         keep_rows(&w.noise, &slices, axis, 0, rows) &&
                                         keep_rows(&w.spread, &slices, axis, 0, rows) &&
                                         keep_rows(&b, &slices, axis, start, rows));
        const char *difference = sliced ? compare_whole(&c, &a, &w, &b) : "out of memory";
        if (difference && !first)
            first = t->runs == 1 ? difference
                                 : arena_message(memory, "at sample %zu, %s",
                                                 run * (size_t)t->chunk, difference);
        start += rows;
        arena_free(&slices);
    }
    e->differs |= first != NULL;
    return first;
}

static bool changes_shape_by_itself(const pair *p, trial *t, size_t output)
{
    bool changes = false;

    if (!t->round)
        measure_variation(p, t);
    for (size_t run = 0; t->variations && run < t->runs; run++)
        changes |= t->variations[run * p->fetched_count + output].reshaped;
    return changes;
}

const char *judge_output(output_tally *e, const pair *p, trial *t, size_t output, const array *of_a,
                         const array *of_b)
{
    const output_tally before = *e;

    for (;;) {
        reference r = {of_a + output, t->variations ? t->variations + output : NULL,
                       p->fetched_count, !t->round};
        const char *how = compare_tensor(e, &t->arena, p, t, &r, of_b + output);
        size_t differing = e->differing - before.differing;
        if (how && !differing && changes_shape_by_itself(p, t, output)) {
            *e = before;
            e->too_noisy = true;
            return NULL;
        }
        /* Further rounds only find the noise of the few elements that the first ones missed. */
        bool hopeless = t->round >= 3 && differing > 4 + (e->compared - before.compared) / 4;
        if (!how || !differing || hopeless || t->round == MOST_ROUNDS || !measure_variation(p, t))
            return how;
        *e = before;
    }
}
