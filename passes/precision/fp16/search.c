/* Tries the conversion on a twin of the model, and takes back its worst nodes until it holds.
 *
 * Rounding errors are independent, so their squares add up. The search converts one stretch of the
 * nodes at a time, and keeps halving the stretch with the largest error. */
#include "fp16.h"
#include "ir/twin.h"
#include "runtime/rounded.h"

#include <math.h>

enum { MOST_ROUNDS = 6, TRIALS_PER_ROUND = 32 };

/* Each round aims this much lower than the one before, since it sees only one sample. */
static const double CAUTION = 0.7;

typedef struct trial {
    bool native;           /* as users run it on a CPU, with ONNX Runtime's optimisations */
    bool focused;          /* on `sample` alone */
    size_t sample, output; /* with the largest error */
    double error;
    const char *failure; /* the runtime's words, if that is why the error is infinite */
} trial;

typedef struct stretch {
    size_t first, count; /* among the suspects */
    double error;
} stretch;

typedef struct search {
    converter *c;
    bench *b;
    node_list suspects; /* the nodes that are not EXACT */
    precision *limits;  /* of a trial */
    size_t trials;
} search;

/* Trials */

/* The worst element's error, relative to the largest magnitude. */
static double peak_error(const array *expected, const array *got)
{
    double peak = 0, worst = 0;

    for (size_t i = 0; i < expected->count; i++) {
        double x = array_get(expected, i), gap = fabs(x - array_get(got, i));
        peak = isfinite(x) ? fmax(peak, fabs(x)) : peak;
        worst = isfinite(x) ? fmax(worst, gap) : worst;
    }
    return peak > 0 ? worst / peak : 0;
}

/* For labels and indices, whose distance means nothing, it is the share that differs. */
static double error_of(const converter *c, const array *expected, const array *got)
{
    double error = 0;
    deviation d = {0};

    if (!array_same_shape(expected, got, -1))
        return INFINITY;
    if (is_real(expected->dtype)) {
        deviation_add(&d, expected, got);
        return fmax(deviation_error(&d), c->requantizes ? 0 : peak_error(expected, got));
    }
    for (size_t i = 0; expected->data && i < expected->count; i++) {
        if (expected->dtype)
            error += !array_same_element(expected, got, i) / (double)expected->count;
        else
            error = fmax(error, error_of(c, (array *)expected->data + i, (array *)got->data + i));
    }
    return error;
}

/* The recipe may have made an input FLOAT16. */
static osg_status run_sample(array *results, arena *memory, const search *s, const session *opened,
                             const osg_model *twin, size_t sample)
{
    array_list given;

    TRY(sample_load(&given, memory, &s->b->samples, sample));
    named_array *feeds = NEW_ARRAY(memory, named_array, given.count);
    array *values = NEW_ARRAY(memory, array, given.count);
    for (size_t i = 0; feeds && values && i < given.count; i++) {
        feeds[i] = (named_array){given.arrays[i].name, &values[i]};
        if (!array_convert(&values[i], memory, given.arrays[i].value,
                           osg_value_dtype(value_find(twin->graph, feeds[i].name))))
            return OSG_ERR_MEMORY;
    }
    if (!feeds || !values || !results)
        return OSG_ERR_MEMORY;
    return session_run(results, memory, opened, feeds, given.count, s->b->outputs,
                       s->b->output_count);
}

static osg_status judge_sample(trial *t, arena *memory, const search *s, const session *opened,
                               const osg_model *twin, size_t sample)
{
    array *got = NEW_ARRAY(memory, array, s->b->output_count), expected;
    bool runs = !t->focused || sample == t->sample;
    size_t worst = t->sample;

    t->sample = t->focused ? worst : sample;
    TRY(runs ? run_sample(got, memory, s, opened, twin, sample) : OSG_OK);
    t->sample = worst;
    for (size_t i = 0; i < s->b->output_count; i++) {
        TRY(spool_read(&expected, memory, &s->b->expected));
        double error = runs ? error_of(s->c, &expected, &got[i]) : 0;
        if (error > t->error)
            *t = (trial){t->native, t->focused, sample, i, error};
    }
    return OSG_OK;
}

static osg_status judge_twin(trial *t, search *s, session *opened, osg_model *twin)
{
    size_t end = t->focused ? t->sample + 1 : s->b->samples.count;

    TRY(t->native ? OSG_OK : round_halves(twin));
    TRY(session_open(opened, twin, NULL, 0, t->native));
    TRY(spool_rewind(&s->b->expected));
    for (size_t i = 0; i < end; i++) {
        arena memory = {.ctx = twin->ctx};
        TRY(t->focused ? OSG_OK : report_progress(twin->ctx, "try FLOAT16", i, end));
        osg_status status = judge_sample(t, &memory, s, opened, twin, i);
        arena_free(&memory);
        TRY(status);
    }
    return OSG_OK;
}

static osg_status convert_twin(osg_model **twin, const search *s, const precision *limits)
{
    plan p;

    TRY(model_twin(twin, s->c->rw->model));
    TRY(analyse_model(*twin));
    TRY(make_plan(&p, &(*twin)->arena, s->c, limits, limits == s->c->limits));
    return apply_plan(s->c, &p, *twin);
}

/* A model that the runtime rejects has an infinite error. */
static osg_status try_limits(trial *t, search *s, const precision *limits)
{
    osg_context *ctx = s->c->rw->model->ctx;
    osg_model *twin = NULL;
    session opened = {0};
    osg_status status = convert_twin(&twin, s, limits);

    *t = (trial){t->native, t->focused, t->sample};
    if (status == OSG_OK)
        status = judge_twin(t, s, &opened, twin);
    session_close(&opened);
    osg_model_free(twin);
    if (status != OSG_ERR_REFUSED)
        return status;
    ctx->failure = OSG_OK;
    t->error = INFINITY;
    t->failure = arena_message(&s->c->rw->arena, "%s", ctx->message);
    return rewriter_status(s->c->rw);
}

/* Converts those suspects alone. */
static osg_status try_stretch(trial *t, search *s, size_t first, size_t count)
{
    for (size_t i = 0; i < s->suspects.count; i++) {
        uint32_t id = s->suspects.at[i]->id;
        s->limits[id] = i >= first && i < first + count ? s->c->limits[id] : EXACT;
    }
    TRY(report_progress(s->c->rw->model->ctx, "find the worst nodes",
                        MIN(s->trials, TRIALS_PER_ROUND), TRIALS_PER_ROUND));
    s->trials++;
    return try_limits(t, s, s->limits);
}

/* The search */

static osg_status weigh(stretch *part, search *s, trial t)
{
    t.focused = true;
    TRY(try_stretch(&t, s, part->first, part->count));
    part->error = t.error;
    return OSG_OK;
}

static void take_back(search *s, const stretch *part, bool native)
{
    osg_rewriter *rw = s->c->rw;

    for (size_t i = part->first; i < part->first + part->count; i++) {
        const osg_node *node = s->suspects.at[i];
        precision *limit = &s->c->limits[node->id];
        rw->node_name = selection_name(node);
        if (*limit == HALF)
            osg_decline(rw, native ? "stays FLOAT: ONNX Runtime fails on it in FLOAT16"
                                   : "stays FLOAT, so that max-error holds");
        *limit = *limit == HALF ? STORED : EXACT;
    }
}

static stretch *worst_of(stretch *parts, size_t count, double aim)
{
    stretch *worst = parts;
    double squares = 0;

    for (stretch *part = parts; part < parts + count; part++) {
        squares += part->error * part->error;
        worst = part->error > worst->error ? part : worst;
    }
    return squares > aim * aim ? worst : NULL;
}

/* Where no part has the error of the whole, as when two nodes fail only together, both go. */
static osg_status halve(stretch *part, stretch *rest, search *s, const trial *failed, double aim)
{
    const stretch whole = *part;

    part->count /= 2;
    *rest = (stretch){part->first + part->count, whole.count - part->count};
    TRY(weigh(part, s, *failed));
    TRY(weigh(rest, s, *failed));
    if (whole.error > 4 * aim && hypot(part->error, rest->error) < aim)
        take_back(s, &whole, failed->native);
    return OSG_OK;
}

static osg_status take_back_worst(search *s, const trial *failed, double aim)
{
    stretch parts[TRIALS_PER_ROUND] = {{0, s->suspects.count, failed->error}}, *worst;
    size_t count = 1;

    for (s->trials = 0; (worst = worst_of(parts, count, aim));) {
        if (worst->count > 1 && s->trials < TRIALS_PER_ROUND) {
            TRY(halve(worst, &parts[count++], s, failed, aim));
        } else {
            take_back(s, worst, failed->native);
            worst->error = 0;
        }
    }
    return OSG_OK;
}

static osg_status list_suspects(search *s)
{
    const converter *c = s->c;

    s->suspects.count = 0;
    for (size_t i = 0; i < c->nodes.count; i++) {
        osg_node *node = c->nodes.at[i];
        bool matters = c->limits[node->id] == HALF;
        for (size_t k = 0; k < node->input_count; k++)
            matters |= c->limits[node->id] == STORED && is_weight(c, node->inputs[k].value);
        s->limits[node->id] = EXACT;
        if (matters && !vec_push(&c->rw->arena, &s->suspects, node))
            return OSG_ERR_MEMORY;
    }
    return OSG_OK;
}

static osg_status refuse(const search *s, const trial *t, const char *when, const char *advice)
{
    const sample_set *samples = &s->b->samples;
    arena *memory = &s->c->rw->arena;
    const char *fault =
        t->failure ? arena_message(memory, "ONNX Runtime fails (%s)", t->failure)
        : isinf(t->error)
            ? arena_message(memory, "the output \"%s\" overflows or changes its shape",
                            s->b->outputs[t->output])
            : arena_message(memory, "the output \"%s\" is off by %.2g%%, where %g%% is allowed,",
                            s->b->outputs[t->output], 100 * t->error, 100 * s->b->max_error);

    return fail(memory->ctx, OSG_ERR_REFUSED, "%s, %s on %s. %s", when, fault,
                samples->files.count ? samples->files.at[t->sample] : "generated inputs", advice);
}

/* The CPU rounds in fewer places, so there only a failure or a gross error is the plan's fault. */
static double allowed_in(const search *s, const trial *t)
{
    return s->b->max_error * (t->native ? 4 : 1);
}

/* Gives the trial that fails, else the one in rounded arithmetic. The runtime's optimisations count
 * only if the original works with them. */
static osg_status try_plan(trial *out, search *s)
{
    trial native = {.native = true, .focused = true}, original = native;

    *out = (trial){0};
    TRY(try_limits(out, s, s->c->limits));
    if (out->error > allowed_in(s, out))
        return OSG_OK;
    TRY(try_limits(&native, s, s->c->limits));
    if (native.error <= allowed_in(s, &native))
        return OSG_OK;
    TRY(try_stretch(&original, s, 0, 0));
    *out = original.error > allowed_in(s, &original) ? *out : native;
    return OSG_OK;
}

static osg_status require_steady(search *s, trial t)
{
    t.focused = true;
    TRY(try_stretch(&t, s, 0, 0));
    if (t.error <= allowed_in(s, &t))
        return OSG_OK;
    return refuse(
        s, &t, "even with each node in FLOAT",
        "If the options \"inputs\" or \"outputs\" are the cause, leave that tensor out. A "
        "model that draws random numbers can only be converted unchecked, with "
        "\"measure: false\"");
}

static osg_status still_converts(bool *out, const search *s)
{
    plan p;

    TRY(make_plan(&p, &s->c->rw->arena, s->c, s->c->limits, true));
    *out = plan_changes(s->c, &p);
    return OSG_OK;
}

osg_status limit_by_error(double *error, converter *c, bench *b)
{
    search s = {c, b, .limits = NEW_ARRAY(&c->rw->arena, precision, c->node_ids)};
    trial t = {0};
    bool converts = true;

    TRY(s.limits ? still_converts(&converts, &s) : OSG_ERR_MEMORY);
    if (!converts)
        return OSG_OK;
    for (int round = 1; converts; round++) {
        TRY(list_suspects(&s));
        TRY(try_plan(&t, &s));
        *error = t.error;
        if (t.error <= allowed_in(&s, &t))
            return OSG_OK;
        TRY(round == 1 ? require_steady(&s, t) : OSG_OK);
        if (round > MOST_ROUNDS)
            break;
        TRY(take_back_worst(&s, &t, allowed_in(&s, &t) * pow(CAUTION, round)));
        TRY(still_converts(&converts, &s));
    }
    return refuse(&s, &t, "no mix of FLOAT16 and FLOAT was found that holds: in the last",
                  b->samples.files.count
                      ? "Raise \"max-error\", or cut off what sorts or selects, such as NMS"
                      : "Give real inputs with \"samples\", or raise \"max-error\"");
}
