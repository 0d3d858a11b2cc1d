/* The course of one comparison: relate the interfaces, run the trials, give the verdict. */
#include "pair.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

bool stop(pair *p, verdict result, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    p->out->verdict = result;
    p->out->message = pool_vprintf(&p->v->pool, format, args);
    va_end(args);
    return false;
}

bool out_of_memory(pair *p)
{
    return stop(p, VERDICT_ERROR, "out of memory");
}

void add_remark(verifier *v, remark **list, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = pool_vprintf(&v->pool, format, args);
    va_end(args);
    while (*list && strcmp((*list)->text, text))
        list = &(*list)->next;
    if (!*list && (*list = pool_array(&v->pool, 1, sizeof **list)))
        (*list)->text = text;
}

bool require_file(outcome *out, verifier *v, const char *path)
{
    struct stat status;

    return stat(path, &status) || !S_ISFIFO(status.st_mode) ||
           stop(&(pair){v, out}, VERDICT_ERROR,
                "%s is a pipe, and must be read twice: save it to a file", path);
}

static bool load(pair *p, int side)
{
    if (!require_file(p->out, p->v, p->job->path[side]))
        return false;
    if (osg_model_load(&p->model[side], p->v->ctx, p->job->path[side]) != OSG_OK)
        return stop(p, VERDICT_ERROR, "%s", osg_context_error(p->v->ctx));
    /* Shapes only guide the choice of inputs. Whether the model runs is for the runtime to say. */
    return osg_model_infer(p->model[side]) != OSG_ERR_MEMORY || out_of_memory(p);
}

static bool open_side(pair *p, int side)
{
    const char *problem =
        open_probe(&p->session[side], p, side, side == A ? p->fetched : p->outputs,
                   side == A ? p->fetched_count : p->out->output_count, false);

    return !problem ||
           stop(p, side == A ? VERDICT_A_FAILS : VERDICT_B_FAILS,
                "ONNX Runtime %s cannot load %c: %s", p->v->rt.version, "AB"[side], problem);
}

bool differ(pair *p, const trial *t, const char *how)
{
    const char *where = *t->label ? pool_printf(&p->v->pool, " at %s", t->label) : "";

    if (p->doubt)
        return stop(p, VERDICT_UNRELATED, "%s, and so compared, they differ%s: %s", p->doubt, where,
                    how);
    return stop(p, VERDICT_DIFFERENT, "the models differ%s: %s", where, how);
}

static const char *run_b(array **results, pair *p, trial *t)
{
    return run_side(results, &t->pool, p, t, B, &p->session[B], p->outputs, p->out->output_count);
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
        output_error *e = &p->out->outputs[i];
        if (!t->expected[i].data)
            return stop(p, VERDICT_ERROR, "the output \"%s\" holds %s, which cannot be compared",
                        e->name, osg_dtype_name(t->expected[i].dtype));
        const char *difference = judge_output(e, p, t, i, t->expected, of_b);
        if (difference && !name) {
            name = e->name;
            how = difference;
        }
    }
    if (!name)
        return true;
    if (p->job->locating && !p->doubt && !p->relation_count) {
        close_sessions(p);
        locate(p, t, name);
    }
    return differ(p, t, pool_printf(&t->pool, "in the output \"%s\", %s", name, how));
}

static bool finish_trial(pair *p, trial *t, const array *of_a)
{
    array *of_b;

    if (!stack_feeds(p, t, of_a))
        return false;
    const char *problem = run_b(&of_b, p, t);
    /* B need not take a batch that A does not. */
    if (problem && t->baked && b_takes_chunk(p, t)) {
        add_remark(p->v, &p->out->warnings,
                   "the first dim is symbolic, but both models run only where it is %" PRId64,
                   t->chunk);
        t->rows = t->chunk;
        t->runs = 1;
        if (!stack_feeds(p, t, of_a))
            return false;
        problem = run_b(&of_b, p, t);
    } else if (t->baked) {
        add_remark(p->v, &p->out->changes, "A runs only on a batch of %" PRId64 ", and B on others",
                   t->chunk);
        t->label = pool_printf(&t->pool, "%s, for B a batch of %" PRId64, t->label, t->rows);
    }
    add_remark(p->v, &p->out->trials, "%s: %s",
               t->limit ? "limit" : pool_printf(&t->pool, "%d", t->number + 1),
               *t->label ? t->label : "the declared shapes");
    if (problem)
        return differ(p, t, pool_printf(&t->pool, "A runs and B fails: %s", problem));
    problem = expect_outputs(&t->expected, &t->pool, p, t, of_a, of_b);
    if (problem)
        return stop(p, VERDICT_UNRELATED, "%s", problem);
    return compare_outputs(p, t, of_b) && check_optimised(p, t);
}

static int trials_needed(const pair *p)
{
    for (size_t i = 0; i < p->feed_count; i++)
        if (p->feeds[i].source == FEED_GENERATED)
            return p->v->trials;
    return p->chunk && p->batch.pinned < 0 ? p->v->trials : 1;
}

/* A trial in which A fails is left out, unless all are. */
static bool run_trials(pair *p)
{
    int count = trials_needed(p);
    bool agree = true;

    for (int number = 0; number < count && agree; number++) {
        trial t = {.number = number};
        array *of_a = NULL;
        if (p->v->on_trial)
            p->v->on_trial(p->v->payload, number, count);
        if (start_trial(&of_a, p, &t))
            agree = finish_trial(p, &t, of_a);
        else
            add_remark(p->v, &p->out->warnings, "A fails on all inputs of trial %d", number + 1);
        pool_free(&t.pool);
    }
    if (!p->out->trials && agree)
        p->out->warnings = NULL;
    return agree && p->out->trials;
}

static bool try_limits(pair *p)
{
    limit *limits = NULL;
    size_t count = 0;
    bool agree = list_limits(&limits, &count, p);

    for (size_t i = 0; i < count && agree; i++) {
        trial t = {.number = 1, .limit = &limits[i]}; /* that trial has a batch of 1 */
        array *of_a = NULL;
        agree = !start_trial(&of_a, p, &t) || finish_trial(p, &t, of_a);
        pool_free(&t.pool);
    }
    return agree;
}

/* No input could give such an output anything else to compare. */
static bool is_blank_by_design(const pair *p, size_t output)
{
    const osg_value *value = find_tensor(p, A, p->fetched[output]);
    const osg_node *node = osg_value_producer(value);

    for (int axis = 0; axis < osg_inferred_rank(value); axis++)
        if (!osg_inferred_dim(value, axis).size)
            return true;
    return osg_value_constant(value) || (node && !osg_node_input(node, 0));
}

static bool weigh_output(pair *p, size_t output)
{
    const output_error *e = &p->out->outputs[output];
    const osg_relation *stated = relation_of(p, OSG_NEW_OUTPUT, e->name);
    bool undetected = stated && stated->operation == OSG_RELATE_NMS_COUNT && !e->any_variety &&
                      e->first_value == 0;

    if ((!e->any_finite || undetected) && !e->drowned && !is_blank_by_design(p, output))
        return stop(p, VERDICT_INCONCLUSIVE,
                    "the output \"%s\" is %s in every trial, so there was nothing to compare; give "
                    "data that fills it with --input",
                    e->name,
                    undetected    ? "0"
                    : e->compared ? "never finite"
                                  : "empty");
    if (e->drowned)
        return stop(
            p, VERDICT_INCONCLUSIVE,
            "the output \"%s\" differs, but A's own changes as much when its inputs move by "
            "one rounding step; give other data with --input, or compare the models cut "
            "before the sensitive part",
            e->name);
    if (e->noisy)
        add_remark(p->v, &p->out->warnings,
                   "%zu elements of the output \"%s\" are past the tolerance, but within what one "
                   "rounding step of the inputs does to A",
                   e->noisy, e->name);
    if (!e->any_variety && e->compared > 1 && !stated)
        add_remark(p->v, &p->out->warnings,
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

void verify_pair(outcome *out, verifier *v, const job *j)
{
    pair p = {v, out, j};

    *out = (outcome){VERDICT_ERROR};
    if (load(&p, A) && load(&p, B) && relate_interfaces(&p) && open_side(&p, A) &&
        open_side(&p, B) && open_optimised(&p)) {
        p.precision = precision_of(&p);
        if (run_trials(&p) && try_limits(&p))
            conclude(&p);
    }
    if (out->verdict == VERDICT_UNRELATED)
        stop(&p, VERDICT_UNRELATED, "the interfaces cannot be related: %s", out->message);
    if (out->verdict > VERDICT_DIFFERENT || !out->trials)
        out->output_count = 0;
    close_sessions(&p);
    osg_model_free(p.model[A]);
    osg_model_free(p.model[B]);
}

void verify_files(outcome *out, verifier *v, const char *a, const char *b)
{
    verify_pair(out, v, &(job){{a, b}, .locating = true});
}
