/* One comparison: relate the interfaces, run the trials, give the verdict. */
#include "verify/pair.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_TRIALS = 3 };

bool pair_stop(pair *p, verdict result, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    p->out->verdict = result;
    p->out->message = or_out_of_memory(arena_vprintf(&p->v->arena, format, args));
    va_end(args);
    return false;
}

bool pair_out_of_memory(pair *p)
{
    return pair_stop(p, VERDICT_ERROR, "out of memory");
}

/* Leaves out a line that the list has. The list's room is the next power of two. */
void add_line(osg_verifier *v, osg_lines *list, const char *format, ...)
{
    size_t count = list->count, room = count;
    va_list args;

    va_start(args, format);
    const char *line = arena_vprintf(&v->arena, format, args);
    va_end(args);
    for (size_t i = 0; line && i < count; i++)
        if (!strcmp(list->at[i], line))
            return;
    bool is_full = !(count & (count - 1));
    if (line && (!is_full || vec_grow(&v->arena, &list->at, &room, count + 1, sizeof line)))
        list->at[list->count++] = line;
}

const char *problem_of(arena *memory, osg_status status)
{
    return status == OSG_OK ? NULL : arena_message(memory, "%s", osg_context_error(memory->ctx));
}

bool require_file(outcome *out, osg_verifier *v, const char *path)
{
    struct stat status;

    return stat(path, &status) || !S_ISFIFO(status.st_mode) ||
           pair_stop(&(pair){v, out}, VERDICT_ERROR,
                     "%s is a pipe, and must be read twice: save it to a file", path);
}

static bool load(pair *p, int side)
{
    const char *path = p->job->path[side];

    if (p->v->ctx->interruption || (path && !require_file(p->out, p->v, path)))
        return false;
    if (path && osg_model_load(&p->model[side], p->v->ctx, path) != OSG_OK)
        return pair_stop(p, VERDICT_ERROR, "%s", osg_context_error(p->v->ctx));
    /* Shapes only guide the choice of inputs. Whether the model runs is for the runtime to say. */
    osg_model_infer(p->model[side]);
    if (p->model[side]->analysis && !p->v->ctx->interruption)
        find_halves(&p->halves[side], p->model[side]);
    return !p->v->ctx->interruption || pair_out_of_memory(p);
}

static bool open_side(pair *p, int side)
{
    const char *problem =
        open_probe(&p->session[side], p, side, side == A ? p->fetched : p->outputs,
                   side == A ? p->fetched_count : p->out->output_count, false);

    return !problem || pair_stop(p, side == A ? VERDICT_A_FAILS : VERDICT_B_FAILS,
                                 "ONNX Runtime %s cannot load %c: %s", p->v->ctx->runtime.version,
                                 "AB"[side], problem);
}

bool pair_differs(pair *p, const trial *t, const char *how)
{
    const char *where = *t->label ? arena_message(&p->v->arena, " at %s", t->label) : "";

    if (p->assumption)
        return pair_stop(p, VERDICT_UNRELATED,
                         "%s, and under that assumption the models differ%s: %s", p->assumption,
                         where, how);
    return pair_stop(p, VERDICT_DIFFERENT, "the models differ%s: %s", where, how);
}

static const char *run_b(array **results, pair *p, trial *t)
{
    return run_side(results, &t->arena, p, t, B, &p->session[B], p->outputs, p->out->output_count);
}

static bool b_takes_chunk(const pair *p, const trial *t)
{
    for (size_t i = 0; i < p->feed_count; i++)
        if (p->feeds[i].wanted[B] && osg_value_dim(p->feeds[i].value[B], t->axes[i]).size >= 0)
            return false;
    return true;
}

static void close_sessions(pair *p)
{
    for (int side = A; side <= B; side++) {
        session_close(&p->session[side]);
        session_close(&p->optimised[side]);
    }
}

static bool compare_outputs(pair *p, trial *t, const array *of_b)
{
    const char *name = NULL, *how = NULL;

    for (size_t i = 0; i < p->out->output_count; i++) {
        output_tally *e = &p->out->outputs[i];
        if (!t->expected[i].data)
            return pair_stop(p, VERDICT_ERROR,
                             "the output \"%s\" holds %s, which cannot be compared", e->name,
                             osg_dtype_name(t->expected[i].dtype));
        const char *difference = judge_output(e, p, t, i, t->expected, of_b);
        if (difference && !name) {
            name = e->name;
            how = difference;
        }
    }
    if (!name)
        return true;
    if (p->job->locating && !p->assumption && !p->relation_count) {
        close_sessions(p);
        locate_difference(p, t, name);
    }
    return pair_differs(p, t, arena_message(&t->arena, "in the output \"%s\", %s", name, how));
}

static bool finish_trial(pair *p, trial *t, const array *of_a)
{
    array *of_b;

    if (!stack_feeds(p, t, of_a))
        return false;
    const char *problem = run_b(&of_b, p, t);
    /* B need not take a batch that A does not. */
    if (problem && t->fixed_batch && b_takes_chunk(p, t)) {
        add_line(p->v, &p->out->shown.warnings,
                 "the first dim is symbolic, but both models run only where it is %" PRId64,
                 t->chunk);
        t->rows = t->chunk;
        t->runs = 1;
        if (!stack_feeds(p, t, of_a))
            return false;
        problem = run_b(&of_b, p, t);
    } else if (t->fixed_batch) {
        add_line(p->v, &p->out->shown.changes,
                 "A runs only on a batch of %" PRId64 ", and B on others", t->chunk);
        t->label = arena_message(&t->arena, "%s, for B a batch of %" PRId64, t->label, t->rows);
    }
    add_line(p->v, &p->out->shown.trials, "%s: %s",
             t->limit              ? "limit"
             : p->v->samples.count ? p->v->samples.at[p->sample]
                                   : arena_message(&t->arena, "%d", t->number + 1),
             *t->label ? t->label : "the declared shapes");
    if (problem)
        return pair_differs(p, t, arena_message(&t->arena, "A runs and B fails: %s", problem));
    problem = expect_outputs(&t->expected, &t->arena, p, t, of_a, of_b);
    if (problem)
        return pair_stop(p, VERDICT_UNRELATED, "%s", problem);
    return compare_outputs(p, t, of_b) && check_optimised(p, t);
}

static int trials_needed(const pair *p)
{
    int trials = p->v->trials ? p->v->trials : DEFAULT_TRIALS;

    for (size_t i = 0; !p->v->trials && i < p->v->sizes.count; i++)
        trials = MAX(trials, (int)p->v->sizes.at[i].count);
    for (size_t i = 0; i < p->feed_count; i++)
        if (p->feeds[i].source == FEED_GENERATED)
            return trials;
    return p->chunk && p->batch.pinned < 0 ? trials : 1;
}

/* A trial in which A fails is left out, unless all are. */
static bool run_trials(pair *p)
{
    int count = trials_needed(p);
    size_t first = p->sample * (size_t)count, total = MAX(p->v->samples.count, 1) * (size_t)count;
    bool agree = true, ran = false;

    for (int number = 0; number < count && agree; number++) {
        trial t = {{.ctx = p->v->ctx}, .number = number};
        array *of_a = NULL;
        if (p->v->ctx->interruption ||
            report_progress(p->v->ctx, "verify", first + (size_t)number, total))
            return false;
        bool started = start_trial(&of_a, p, &t);
        ran |= started;
        if (started)
            agree = finish_trial(p, &t, of_a);
        else
            add_line(p->v, &p->out->shown.warnings, "A fails on all inputs of trial %d",
                     number + 1);
        arena_free(&t.arena);
    }
    if (!ran && agree)
        p->out->shown.warnings = (osg_lines){0};
    return agree && ran;
}

/* A sample is whole, but for what the user gives besides. */
static bool run_sample(pair *p)
{
    for (size_t i = 0; !p->job->lenient && i < p->feed_count; i++)
        if (p->feeds[i].source == FEED_GENERATED)
            return pair_stop(p, VERDICT_USAGE, "it lacks the key \"%s\"", p->feeds[i].name);
    return run_trials(p);
}

static bool try_limits(pair *p)
{
    limit *limits = NULL;
    size_t count = 0;
    bool agree = list_limits(&limits, &count, p);

    for (size_t i = 0; i < count && agree; i++) {
        trial t = {
            {.ctx = p->v->ctx}, .number = 1, .limit = &limits[i]}; /* that trial has a batch of 1 */
        array *of_a = NULL;
        agree = !start_trial(&of_a, p, &t) || finish_trial(p, &t, of_a);
        arena_free(&t.arena);
    }
    return agree;
}

/* No input could give such an output anything else to compare. */
static bool is_blank_by_design(const pair *p, size_t output)
{
    const osg_value *value = pair_tensor(p, A, p->fetched[output]);
    const osg_node *node = osg_value_producer(value);

    for (int axis = 0; axis < osg_inferred_rank(value); axis++)
        if (!osg_inferred_dim(value, axis).size)
            return true;
    return osg_value_constant(value) || (node && !osg_node_input(node, 0));
}

static bool weigh_output(pair *p, size_t output)
{
    const output_tally *e = &p->out->outputs[output];
    const osg_relation *stated = relation_of(p, OSG_NEW_OUTPUT, e->name);
    bool undetected =
        stated &&
        (stated->operation == OSG_RELATE_NMS_COUNT || stated->operation == OSG_RELATE_COUNT) &&
        !e->any_variety && e->first_value == 0;

    if ((!e->any_finite || undetected) && !e->too_noisy && !is_blank_by_design(p, output))
        return pair_stop(
            p, VERDICT_INCONCLUSIVE,
            "the output \"%s\" is %s in every trial, so there was nothing to compare; give "
            "data that fills it with --input",
            e->name,
            undetected    ? "0"
            : e->compared ? "never finite"
                          : "empty");
    if (e->too_noisy)
        return pair_stop(
            p, VERDICT_INCONCLUSIVE,
            "the output \"%s\" differs, but A's own changes as much when its inputs move by "
            "one rounding step; give other data with --input, or compare the models cut "
            "before the sensitive part",
            e->name);
    if (e->noisy)
        add_line(p->v, &p->out->shown.warnings,
                 "%zu elements of the output \"%s\" are past the tolerance, but within what one "
                 "rounding step of the inputs does to A",
                 e->noisy, e->name);
    if (!e->any_variety && e->compared > 1 && !stated)
        add_line(p->v, &p->out->shown.warnings,
                 "the output \"%s\" is constant, so its agreeing says little; give real data "
                 "with --input",
                 e->name);
    return true;
}

static void conclude(pair *p)
{
    p->out->verdict = VERDICT_SAME;
    p->out->message = NULL;
    for (size_t i = 0; i < p->out->output_count && weigh_output(p, i);)
        i++;
}

void verify_pair(outcome *out, osg_verifier *v, const job *j)
{
    pair p = {v, out, j, {j->model[A], j->model[B]}};

    *out = (outcome){VERDICT_ERROR};
    bool opened = load(&p, A) && load(&p, B) && relate_interfaces(&p) && open_side(&p, A) &&
                  open_side(&p, B) && open_optimised(&p);
    if (opened) {
        p.precision = precision_of(&p);
        p.quantised_error = quantised_error_of(&p);
        if (v->samples.count ? each_sample(&p, run_sample) : run_trials(&p) && try_limits(&p))
            conclude(&p);
    }
    bool is_about_sample =
        out->verdict == VERDICT_USAGE ||
        (opened && (out->verdict == VERDICT_DIFFERENT || out->verdict == VERDICT_A_FAILS));
    if (v->samples.count && is_about_sample)
        pair_stop(&p, out->verdict, "on the sample %s, %s", v->samples.at[p.sample], out->message);
    if (out->verdict == VERDICT_UNRELATED)
        pair_stop(&p, VERDICT_UNRELATED, "the interfaces cannot be related: %s", out->message);
    if (out->verdict > VERDICT_DIFFERENT || !out->shown.trials.count)
        out->output_count = 0;
    close_sessions(&p);
    for (int side = A; side <= B; side++)
        if (j->path[side])
            osg_model_free(p.model[side]);
}
