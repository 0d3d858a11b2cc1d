/* Finds sizes at which A runs, and makes the inputs of both models for them. */
#include "verify/pair.h"

#include <inttypes.h>

enum { HEAVY_SAMPLE = 1 << 21, MOST_ELEMENTS = 1 << 27, LARGEST_FIXED_BATCH = 64 };

/* A trial at a limit is optional, so it tries fewer and smaller inputs. */
enum { LIMIT_CHOICES = 5, LIMIT_ELEMENTS = 1 << 24 };

/* Sizes to try, from those that find most to those that most models take. Each trial adds `growth`
 * and each further symbol `spread`, times `spatial` for the height and width of an image. */
static const struct size_choice {
    int size, image_size, growth, spread, spatial;
    bool batch_too;
} size_choices[] = {
    {7, 37, 5, 2, 3},    {7, 37, 5, 0, 3},    {4, 4, 1, 0, 1, true}, {16, 64, 16, 16, 2},
    {64, 224, 16, 0, 2}, {128, 224, 0, 0, 0}, {256, 256, 0, 0, 0},   {384, 384, 0, 0, 0},
    {512, 512, 0, 0, 0}, {77, 640, 0, 0, 0},  {2, 32, 0, 0, 0},      {1, 1, 0, 0, 0},
};

static bool is_at_limit(const symbol *s, const trial *t)
{
    return t->limit && t->limit->symbol == s;
}

/* Leading dims go through these, as a batch does. */
static int64_t batch_size(const symbol *s, const trial *t)
{
    if (is_at_limit(s, t))
        return t->limit->size;
    if (s->pinned >= 0)
        return s->pinned;
    if (s->given)
        return s->given->values[(size_t)t->number % s->given->count];
    return t->number < 3 ? (int64_t[]){3, 1, 2}[t->number] : 1 + t->number % 8;
}

static int64_t size_on(const struct size_choice *r, const symbol *s, const trial *t)
{
    int more = r->growth * (t->number % 8) + r->spread * (s->order % 8);

    if (is_at_limit(s, t) || s->pinned >= 0 || s->given || (s->leading && !r->batch_too))
        return batch_size(s, t);
    if (s->channels && !s->spatial && r != size_choices && !r->batch_too)
        return 3;
    return s->spatial ? r->image_size + more * r->spatial : r->size + more;
}

static int64_t size_of_symbol(const void *p, const char *name)
{
    const symbol *s = pair_symbol(p, name);

    return s ? s->size : -1;
}

static double elements_of(const feed *f)
{
    double count = 1;

    for (int axis = 0; f->source == FEED_GENERATED && axis < f->rank; axis++)
        count *= (double)(f->dims[axis].symbol ? f->dims[axis].symbol->size : f->dims[axis].size);
    return count;
}

/* With a `fixed_batch` size, A gets that for its leading dims, and B what they would have had.
 * False if there is nothing new to try in that. */
static bool set_sizes(pair *p, trial *t, const struct size_choice *r, int64_t fixed_batch)
{
    t->chunk = p->chunk ? p->chunk : fixed_batch ? fixed_batch : 1;
    t->rows = p->chunk ? batch_size(&p->batch, t) : fixed_batch ? 0 : 1;
    t->fixed_batch = fixed_batch != 0;
    t->label = "";
    for (symbol *s = p->symbols; s; s = s->next) {
        s->size = size_on(r, s, t);
        if (fixed_batch && s->leading && (!t->rows || t->rows == s->size)) {
            t->rows = s->size;
            s->size = fixed_batch;
        }
    }
    for (symbol *s = p->symbols; s; s = s->next) {
        int64_t size =
            s->pinned < 0 && !s->given ? formula_size(&t->arena, s->name, size_of_symbol, p) : -1;
        s->size = size < 0 ? s->size : size;
        t->label = arena_message(&t->arena, "%s%s%s=%" PRId64, t->label, *t->label ? ", " : "",
                                 s->name, (s->tied_to ? pair_symbol(p, s->name) : s)->size);
    }
    return !fixed_batch || (!p->chunk && t->rows && t->rows != fixed_batch);
}

/* B's batch is one row more than a multiple of A's, which shows a rewrite that needs a multiple. */
static void scale_batch(const pair *p, trial *t)
{
    bool heavy = false;

    for (size_t i = 0; i < p->feed_count; i++)
        heavy |= elements_of(&p->feeds[i]) > HEAVY_SAMPLE;
    if (t->limit && t->limit->symbol->taken_for_batch) {
        t->rows = t->chunk;
    } else if (p->batch.pinned < 0 && !p->batch.given && !is_at_limit(&p->batch, t)) {
        t->rows = heavy ? 2 - t->number % 2 : t->rows;
        t->rows = t->rows > 1 ? (t->rows - 1) * t->chunk + 1 : 1;
    }
    t->label = arena_message(&t->arena, "%s=%" PRId64 "%s%s", p->batch.name, t->rows,
                             *t->label ? ", " : "", t->label);
}

static int batch_axis_in(const trial *t, const feed *f)
{
    for (int axis = 0; t->fixed_batch && axis < f->rank; axis++) {
        const symbol *s = f->dims[axis].symbol;
        if (s && s->leading && s->size == t->chunk)
            return axis;
    }
    /* Beside one sample of the others, B must take all that A did of such a dim. */
    if (f->batch_axis >= 0 && t->limit && f->dims[f->batch_axis].symbol == t->limit->symbol)
        return -1;
    return f->batch_axis;
}

/* Values are made in B's type, so that a narrower one loses nothing of them, unless the graph shows
 * that they need A's. */
static osg_dtype type_to_make(const feed *f)
{
    osg_dtype in_a = f->derived_type ? f->derived_type : osg_value_dtype(f->value[A]);
    osg_dtype in_b = f->wanted[B] ? osg_value_dtype(f->value[B]) : in_a;
    bool needs_a = is_real(in_b) || f->use.wide ||
                   (f->derived_type && array_element_size(in_a) < array_element_size(in_b));

    return !is_real(in_a) && needs_a ? in_a : in_b;
}

static bool generate_feed(array *out, const pair *p, trial *t, size_t index, size_t run)
{
    input_use use = p->feeds[index].use;
    const symbol *below = use.below ? pair_symbol(p, use.below) : NULL;
    uint64_t key =
        random_bits(random_bits(random_bits(p->v->seed, (uint64_t)t->number), index), run);

    key = t->round ? random_bits(key, (uint64_t)t->round) : key;
    return generate_input(&(generator){out, use, key, t->number, run, t->axes[index],
                                       t->small_integers, below ? below->size : -1},
                          &t->arena);
}

static bool make_input(array *out, const pair *p, trial *t, size_t index, size_t run)
{
    const feed *f = &p->feeds[index];
    osg_dtype in_a = osg_value_dtype(f->value[A]);

    *out = (array){type_to_make(f), f->rank};
    for (int axis = 0; axis < f->rank; axis++)
        out->dims[axis] = f->dims[axis].symbol ? f->dims[axis].symbol->size : f->dims[axis].size;
    if (f->source == FEED_GENERATED && !generate_feed(out, p, t, index, run))
        return false;
    if (f->source == FEED_FIXED) {
        *out = f->fixed;
        if (t->axes[index] >= 0 && !array_rows(out, &t->arena, &f->fixed, 1, t->axes[index],
                                               (int64_t)run * t->chunk, t->chunk))
            return false;
        if (t->round && !array_jitter(out, &t->arena, 0.01, (uint64_t)t->round))
            return false;
    }
    return array_convert(out, &t->arena, out, in_a);
}

bool make_inputs(const pair *p, trial *t)
{
    t->runs = t->rows ? (size_t)((t->rows - 1) / t->chunk + 1) : 1;
    t->axes = arena_array(&t->arena, p->feed_count, sizeof *t->axes);
    t->inputs = arena_array(&t->arena, t->runs, p->feed_count * sizeof *t->inputs);
    if (!t->axes || !t->inputs)
        return false;
    for (size_t i = 0; i < p->feed_count; i++) {
        t->axes[i] = batch_axis_in(t, &p->feeds[i]);
        for (size_t run = 0; p->feeds[i].source != FEED_INNER && run < t->runs; run++) {
            array *input = &t->inputs[run * p->feed_count + i];
            if (run && t->axes[i] < 0 && p->feeds[i].wanted[B])
                *input = t->inputs[i];
            else if (!make_input(input, p, t, i, run))
                return false;
        }
    }
    return true;
}

typedef struct feeder {
    arena *memory;
    named_array *inputs;
    array *values;
    size_t count;
} feeder;

/* Masks and indices are exact, even as floats. */
static const char *feed_value(feeder *to, const pair *p, const trial *t, const char *name,
                              const array *value, input_use r)
{
    array *copy = &to->values[to->count];

    *copy = *value;
    to->inputs[to->count++] = (named_array){name, copy};
    if (!t->nudged || r.mask || r.bounded)
        return NULL;
    uint64_t key = (uint64_t)t->round << 32 | to->count;
    return array_jitter(copy, to->memory, rounding_step(p, value->dtype), key) ? NULL
                                                                               : "out of memory";
}

static const char *feed_side(feeder *to, const pair *p, const trial *t, int side,
                             const array *values)
{
    const char *problem = NULL;

    to->count = 0;
    for (size_t i = 0; i < p->feed_count && !problem; i++)
        if (p->feeds[i].wanted[side])
            problem = feed_value(to, p, t, p->feeds[i].name, &values[i], p->feeds[i].use);
    for (size_t i = 0; side == A && i < p->relation_count && !problem; i++) {
        const osg_relation *r = &p->job->relations[i];
        array derived;
        if (r != relation_of(p, OSG_OLD_INPUT, r->name))
            continue;
        problem = derive_input(&derived, to->memory, p, r, values);
        problem = problem ? problem : feed_value(to, p, t, r->name, &derived, (input_use){0});
    }
    return problem;
}

const char *run_side(array **results, arena *memory, const pair *p, const trial *t, int side,
                     const session *s, const char *const *names, size_t count)
{
    size_t runs = side == A ? t->runs : 1, most = p->feed_count + p->relation_count;
    feeder to = {memory, arena_array(memory, most, sizeof *to.inputs),
                 arena_array(memory, most, sizeof *to.values)};
    const char *problem = NULL;

    *results = arena_array(memory, runs, count * sizeof **results);
    if (!to.inputs || !to.values || !*results)
        return "out of memory";
    for (size_t run = 0; run < runs && !problem; run++) {
        problem =
            feed_side(&to, p, t, side, side == A ? &t->inputs[run * p->feed_count] : t->for_b);
        if (!problem)
            problem = problem_of(memory, session_run(*results + run * count, memory, s, to.inputs,
                                                     to.count, names, count));
    }
    return problem;
}

typedef struct search {
    pair *p;
    trial *t;
    array **results;
    osg_lines tried;
    const char *first_failure;
} search;

static bool is_new(search *s)
{
    const trial *t = s->t;
    size_t before = s->tried.count;

    add_line(s->p->v, &s->tried, "%s %d %d", t->label, t->fixed_batch, t->small_integers);
    return s->tried.count > before;
}

static bool attempt(search *s, const struct size_choice *r, int64_t fixed_batch,
                    bool small_integers)
{
    pair *p = s->p;
    trial *t = s->t;
    bool guesses = false, huge = false;

    arena_free(&t->arena);
    t->small_integers = small_integers;
    if (!set_sizes(p, t, r, fixed_batch))
        return false;
    if (p->chunk)
        scale_batch(p, t);
    for (const feed *f = p->feeds; f < p->feeds + p->feed_count; f++) {
        guesses |= f->source == FEED_GENERATED && !is_real(osg_value_dtype(f->value[A])) &&
                   !f->use.mask && (!f->use.bounded || f->use.below);
        huge |= t->limit ? elements_of(f) * (double)t->rows > LIMIT_ELEMENTS
                         : elements_of(f) > MOST_ELEMENTS;
    }
    if ((small_integers && !guesses) || (huge && (s->first_failure || t->limit)) || !is_new(s) ||
        p->v->ctx->interruption)
        return false;

    const char *problem = !make_inputs(p, t)
                              ? "the inputs do not fit in memory"
                              : run_side(s->results, &t->arena, p, t, A, &p->session[A], p->fetched,
                                         p->fetched_count);
    /* Smaller sizes follow, so a shape that no memory holds does not end the search. */
    if (huge && problem && p->v->ctx->interruption == OSG_ERR_MEMORY)
        p->v->ctx->interruption = OSG_OK;
    if (problem && !s->first_failure)
        s->first_failure = *t->label ? arena_message(&p->v->arena, "%s (at %s)", problem, t->label)
                                     : arena_message(&p->v->arena, "%s", problem);
    return !problem;
}

bool start_trial(array **results_of_a, pair *p, trial *t)
{
    const struct size_choice *end = size_choices + COUNT(size_choices);
    search s = {p, t, results_of_a};

    for (const struct size_choice *r = size_choices; t->limit && r < size_choices + LIMIT_CHOICES;
         r++)
        if (attempt(&s, r, 0, false) || attempt(&s, r, 0, true))
            return true;
    if (t->limit)
        return false;
    for (int64_t fixed_batch = 0; fixed_batch <= LARGEST_FIXED_BATCH;
         fixed_batch = fixed_batch ? 2 * fixed_batch : 1)
        for (const struct size_choice *r = size_choices; r < end; r++)
            if (attempt(&s, r, fixed_batch, false) || attempt(&s, r, fixed_batch, true))
                return true;
    return pair_stop(
        p, VERDICT_A_FAILS,
        "A fails on all the inputs that were tried; give sizes with --size, or inputs with "
        "--input. ONNX Runtime says: %s",
        or_out_of_memory(s.first_failure));
}

static bool stack_feed(pair *p, trial *t, size_t index, array *parts)
{
    const feed *f = &p->feeds[index];
    int axis = t->axes[index];
    array *out = &t->for_b[index];

    for (size_t run = 0; run < t->runs; run++)
        if (!parts[run].data || parts[run].rank <= axis ||
            !array_same_shape(&parts[run], parts, -1))
            return pair_stop(p, VERDICT_UNRELATED, "the samples of \"%s\" cannot be stacked",
                             f->name);
    *out = parts[0];
    if (axis >= 0 && !array_rows(out, &t->arena, parts, t->runs, axis, 0, t->rows))
        return pair_out_of_memory(p);
    for (int i = 0; i < osg_value_rank(f->value[B]); i++) {
        int64_t size = osg_value_dim(f->value[B], i).size;
        if (size >= 0 && out->dims[i] != size)
            return pair_stop(p, VERDICT_UNRELATED, "\"%s\" is %s in A, which B does not take",
                             f->name, array_shape_text(&t->arena, out));
    }
    if (!out->dtype || (out->dtype == OSG_STRING) != (osg_value_dtype(f->value[B]) == OSG_STRING))
        return pair_stop(p, VERDICT_UNRELATED, "\"%s\" has a type in A that B does not take",
                         f->name);
    return array_convert(out, &t->arena, out, osg_value_dtype(f->value[B])) ||
           pair_out_of_memory(p);
}

bool stack_feeds(pair *p, trial *t, const array *results_of_a)
{
    array *parts = arena_array(&t->arena, t->runs, sizeof *parts);
    size_t fetched = p->out->output_count;

    t->for_b = arena_array(&t->arena, p->feed_count, sizeof *t->for_b);
    if (!parts || !t->for_b)
        return pair_out_of_memory(p);
    for (size_t i = 0; i < p->feed_count; i++) {
        bool inner = p->feeds[i].source == FEED_INNER;
        for (size_t run = 0; run < t->runs; run++)
            parts[run] = inner ? results_of_a[run * p->fetched_count + fetched]
                               : t->inputs[run * p->feed_count + i];
        fetched += inner;
        if (p->feeds[i].wanted[B] && !stack_feed(p, t, i, parts))
            return false;
    }
    return true;
}
