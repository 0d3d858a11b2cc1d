/* Users run B with ONNX Runtime's default optimisations, which can go wrong on a valid model.
 * That counts against B only if A works with them. */
#include "verify/pair.h"

static bool open_a(pair *p)
{
    if (!p->tried_optimised_a &&
        open_probe(&p->optimised[A], p, A, p->fetched, p->fetched_count, true))
        session_close(&p->optimised[A]);
    p->tried_optimised_a = true;
    return p->optimised[A].handle != NULL;
}

static bool excuse(pair *p)
{
    add_line(p->v, &p->out->shown.warnings,
             "ONNX Runtime's default optimisations make A itself fail or give other answers, so "
             "B is only verified with them off");
    return true;
}

bool open_optimised(pair *p)
{
    const char *problem =
        open_probe(&p->optimised[B], p, B, p->outputs, p->out->output_count, true);

    if (!problem)
        return true;
    if (p->halves[B] & BFLOAT) {
        add_line(p->v, &p->out->shown.warnings,
                 "ONNX Runtime cannot run B's BFLOAT16 on the CPU, so B is only verified in "
                 "emulated arithmetic");
        return true;
    }
    if (!open_a(p))
        return excuse(p);
    return pair_stop(p, VERDICT_DIFFERENT,
                     "with its default optimisations, ONNX Runtime %s loads A but not B: %s",
                     p->v->ctx->runtime.version, problem);
}

static const char *difference(const pair *p, trial *t, size_t output, const array *of_a,
                              const array *of_b)
{
    output_tally e = {0};
    const char *how = judge_output(&e, p, t, output, of_a, of_b);

    return e.differs ? how : NULL;
}

static bool a_agrees_with_itself(const pair *p, const trial *t, size_t output, const array *again)
{
    trial single = *t;
    output_tally e = {0};
    arena memory = {.ctx = p->v->ctx};

    single.runs = 1;
    single.rows = t->chunk;
    for (size_t run = 0, i = output; run < t->runs; run++, i += p->fetched_count)
        compare_tensor(&e, &memory, p, &single,
                       &(reference){&t->expected[i], t->variations ? &t->variations[i] : NULL},
                       &again[i]);
    arena_free(&memory);
    return !e.differs && !e.too_noisy;
}

bool check_optimised(pair *p, trial *t)
{
    array *of_a = NULL, *of_b;

    if (!p->optimised[B].handle)
        return true;
    const char *problem =
        run_side(&of_b, &t->arena, p, t, B, &p->optimised[B], p->outputs, p->out->output_count);
    for (size_t i = 0; i < p->out->output_count; i++) {
        if (!problem && !difference(p, t, i, t->expected, of_b))
            continue;
        if (!of_a && (!open_a(p) || run_expected(&of_a, &t->arena, p, t, &p->optimised[A],
                                                 problem ? NULL : of_b)))
            return excuse(p);
        const char *how = problem ? problem : difference(p, t, i, of_a, of_b);
        if (!how || (!a_agrees_with_itself(p, t, i, of_a) && excuse(p)))
            continue;
        p->out->outputs[i].differs = true;
        return pair_differs(
            p, t,
            arena_message(&t->arena, "only with ONNX Runtime's default optimisations, %s, %s",
                          problem ? "A runs and B fails"
                                  : arena_message(&t->arena, "in the output \"%s\"", p->outputs[i]),
                          how));
    }
    return true;
}
