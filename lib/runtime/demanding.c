#include "runtime/demanding.h"

typedef enum demand { PLAIN, LONG, LARGER_INTEGERS, OUTLIERS } demand;

enum {
    LONG_LENGTH = 256,
    LARGEST_BYTE = 255,
    FEWEST_ELEMENTS = 16, /* an input with fewer integers may hold sizes */
    OUTLIER = 1000,
    OUTLIER_SPACING = 61,
};

/* The first ids of a vocabulary are its special and its most frequent tokens. */
static bool enlarge_integers(array *a, input_use use)
{
    if (is_real(a->dtype) || a->dtype == OSG_STRING || array_element_size(a->dtype) < 2 ||
        use.mask || use.below || a->count < FEWEST_ELEMENTS ||
        (use.bounded && use.high - use.low <= LARGEST_BYTE))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        uint64_t step = i % 2 ? i / 2 % LARGEST_BYTE : random_bits(0, i) % LARGEST_BYTE;
        array_set(a, i, (double)((use.bounded ? use.low : use.divides) + (int64_t)step));
    }
    return true;
}

/* It starts from values within 0 to 1. */
static bool add_outliers(array *a, input_use use)
{
    if (!is_real(a->dtype) || use.mask || use.bounded)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        double x = array_get(a, i);
        array_set(a, i, a->rank >= 4 ? LARGEST_BYTE * x : i % OUTLIER_SPACING ? x : OUTLIER);
    }
    return true;
}

static size_t element_count(const array_list *sample)
{
    size_t count = 0;

    for (size_t i = 0; i < sample->count; i++)
        count += sample->arrays[i].value->count;
    return count;
}

/* Leaves `out` empty if the demand changes nothing for this model. */
static osg_status vary(array_list *out, arena *memory, const sample_set *set, demand d,
                       const array_list *plain)
{
    enum { UNIT_SAMPLE = 4 }; /* has both images and other floats within 0 to 1 */
    sample_set varied = *set;
    bool changed = false;

    varied.length = d == LONG ? LONG_LENGTH : 0;
    TRY(sample_load(out, memory, &varied, d == OUTLIERS ? UNIT_SAMPLE : 0));
    for (size_t i = 0, k = 0; i < set->inputs.count; i++) {
        if (set->inputs.at[i].has_default)
            continue;
        array *a = (array *)out->arrays[k++].value;
        changed |= d == LARGER_INTEGERS ? enlarge_integers(a, set->inputs.at[i].use)
                                        : d == OUTLIERS && add_outliers(a, set->inputs.at[i].use);
    }
    if (!changed && element_count(out) <= element_count(plain))
        *out = (array_list){0};
    return OSG_OK;
}

typedef struct tour {
    const session *session;
    const char *const *names;
    size_t count;
    void *payload;
} tour;

/* Gives OSG_ERR_REFUSED only if the model rejects the sample. */
static osg_status visit_one(const tour *t, sample_set *set, size_t index, sample_visitor *visit)
{
    arena memory = {.ctx = t->session->ctx};
    array *tensors = NEW_ARRAY(&memory, array, t->count);
    osg_status status =
        tensors ? sample_run(tensors, &memory, set, index, t->session, t->names, t->count)
                : OSG_ERR_MEMORY;

    if (status == OSG_OK)
        status = visit(t->payload, index, tensors);
    arena_free(&memory);
    return status;
}

osg_status visit_demanding(const session *s, sample_set *set, arena *memory,
                           const char *const *names, size_t count, const demanding_visitors *v)
{
    const tour t = {s, names, count, v->payload};
    size_t total = set->count + OUTLIERS, kept = 0;
    array_list *samples = NEW_ARRAY(memory, array_list, total);

    if (!samples)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < total && (kept || i < set->count); i++) {
        demand d = i < set->count ? PLAIN : (demand)(i - set->count + 1);
        sample_set single = {1, .given = &samples[kept]};

        TRY(report_progress(s->ctx, "measure ranges", i, total));
        TRY(d == PLAIN ? OSG_OK : vary(&samples[kept], memory, set, d, samples));
        if (d != PLAIN && !samples[kept].count)
            continue;
        osg_status status =
            d == PLAIN ? visit_one(&t, set, i, v->plausible)
                       : visit_one(&t, &single, 0, d == OUTLIERS ? v->extreme : v->plausible);
        TRY(status == OSG_ERR_REFUSED ? OSG_OK : status);
        if (status != OSG_OK)
            s->ctx->failure = OSG_OK;
        else if (d == PLAIN)
            TRY(sample_load(&samples[kept], memory, set, i));
        kept += status == OSG_OK && d != OUTLIERS;
    }
    if (!kept)
        return fail(s->ctx, OSG_ERR_REFUSED, "%s. Give real inputs with \"samples\"",
                    s->ctx->message);
    set->given = samples;
    set->count = kept;
    return OSG_OK;
}
