/* Feeding a folder of samples. The first sample's arrays are given inputs like any others, and each
 * later one takes their places for a while. */
#include "runtime/files.h"
#include "verify/pair.h"

#include <string.h>

osg_status osg_verifier_set_samples(osg_verifier *v, const char *folder)
{
    size_t before = v->inputs.count;
    file_list files;

    if (v->samples.count)
        return fail(v->ctx, OSG_ERR_ARGUMENT, "the verifier has its samples already");
    TRY(samples_list(&files, &v->arena, folder));
    TRY(osg_verifier_add_file(v, NULL, files.at[0]));
    v->samples = files;
    v->first_sampled = before;
    v->sampled_count = v->inputs.count - before;
    return OSG_OK;
}

static const array *array_for(const given_input *given, const array_list *sample)
{
    for (const named_array *a = sample->arrays; a < sample->arrays + sample->count; a++)
        if (!a->name || !given->given_name || !strcmp(a->name, given->given_name))
            return a->value;
    return NULL;
}

/* Puts the sample's arrays in the places of the first one's. */
static bool take_sample(pair *p, arena *memory, const char *path)
{
    osg_verifier *v = p->v;
    given_input *given = v->inputs.at + v->first_sampled;
    array_list sample;

    if (arrays_load(&sample, memory, path) != OSG_OK)
        return pair_stop(p, VERDICT_ERROR, "%s", osg_context_error(v->ctx));
    for (size_t i = 0; i < v->sampled_count; i++)
        if (sample.count != v->sampled_count || !(given[i].value = array_for(&given[i], &sample)))
            return pair_stop(p, VERDICT_USAGE, "its keys are not those of %s", v->samples.at[0]);
    return true;
}

/* The sample decides the symbolic dims, so the interfaces are related anew. */
static bool relate_again(pair *p)
{
    output_tally *tallies = p->out->outputs;

    p->feed_count = p->fetched_count = p->relation_count = p->out->output_count = 0;
    p->symbols = NULL;
    p->chunk = 0;
    p->batch = (symbol){0};

    bool related = relate_interfaces(p);
    p->out->outputs = tallies;
    return related;
}

bool each_sample(pair *p, bool (*compare)(pair *p))
{
    osg_verifier *v = p->v;
    given_input *first = arena_copy(&v->arena, v->inputs.at, v->inputs.count * sizeof *first);
    bool agree = true;

    if (!first)
        return pair_out_of_memory(p);
    for (size_t i = 0; agree && i < v->samples.count; i++) {
        arena memory = {.ctx = v->ctx};

        p->sample = i;
        agree =
            (!i || (take_sample(p, &memory, v->samples.at[i]) && relate_again(p))) && compare(p);
        for (size_t k = 0; k < v->inputs.count; k++)
            v->inputs.at[k].value = first[k].value;
        arena_free(&memory);
    }
    return agree;
}
