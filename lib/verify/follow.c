/* Follows what a pass said of its edges: A's inputs from B's, and B's outputs from A's tensors. */
#include "runtime/files.h"
#include "verify/formula.h"
#include "verify/joined.h"

#include <string.h>

const osg_relation *relation_of(const pair *p, osg_edge edge, const char *name)
{
    for (const osg_relation *r = p->job->relations; r && r->name; r++)
        if (r->edge == edge && !strcmp(r->name, name))
            return r;
    return NULL;
}

/* Applies `r` and those that go on from it, and gives the result the type of the edge. */
static const char *finish(array *x, arena *memory, const osg_relation *r, const osg_value *edge)
{
    const char *name = r->name, *problem = NULL;
    osg_dtype dtype = osg_value_dtype(edge);

    do {
        problem = relates_nms(r) ? NULL : apply_relation(x, memory, r);
        r++;
    } while (!problem && r->name && !r->source);
    bool converts = x->data && x->dtype && dtype && array_element_size(dtype) &&
                    x->dtype != OSG_STRING && dtype != OSG_STRING;
    if (!problem && converts && !array_convert(x, memory, x, dtype))
        problem = "out of memory";
    return problem ? arena_message(memory, "the relation of \"%s\" fails: %s", name, problem)
                   : NULL;
}

const char *derive_input(array *out, arena *memory, const pair *p, const osg_relation *r,
                         const array *feeds)
{
    const osg_value *source = pair_tensor(p, B, r->source);
    const char *problem = NULL;
    size_t i = 0;

    if (r->operation == OSG_RELATE_MODEL)
        return run_joined(out, memory, p, r, feeds);
    while (i < p->feed_count && strcmp(p->feeds[i].name, r->source))
        i++;
    if (i < p->feed_count)
        *out = feeds[i];
    else
        problem = array_of_tensor(out, memory, osg_value_tensor(source));
    return problem ? problem : finish(out, memory, r, pair_tensor(p, A, r->name));
}

static const array *fetched_as(const pair *p, const array *of_a, const char *name)
{
    return &of_a[name_index(name, p->fetched, p->fetched_count)];
}

static const array *sibling(const pair *p, const array *of_b, const osg_relation *r,
                            osg_operation operation)
{
    for (size_t i = 0; of_b && i < p->out->output_count; i++) {
        const osg_relation *other = relation_of(p, OSG_NEW_OUTPUT, p->outputs[i]);
        if (other && other->operation == operation && !strcmp(other->source, r->source) &&
            of_b[i].data && of_b[i].dtype && of_b[i].dtype != OSG_STRING)
            return &of_b[i];
    }
    return NULL;
}

static const char *expect_output(array *out, arena *memory, const pair *p, const osg_relation *r,
                                 const array *of_a, const array *of_b)
{
    const char *problem = NULL;

    if (r->operation == OSG_RELATE_MODEL)
        return run_joined(out, memory, p, r, of_a);
    if (relates_nms(r))
        problem = expect_nms(
            out, memory, r, fetched_as(p, of_a, r->source), fetched_as(p, of_a, r->second),
            sibling(p, of_b, r, OSG_RELATE_NMS_BOXES), sibling(p, of_b, r, OSG_RELATE_NMS_CLASSES));
    return problem ? problem : finish(out, memory, r, pair_tensor(p, B, r->name));
}

const char *expect_outputs(array **out, arena *memory, const pair *p, const trial *t,
                           const array *of_a, const array *of_b)
{
    const char *problem = NULL;

    if (!(*out = arena_array(memory, t->runs, p->fetched_count * sizeof **out)))
        return "out of memory";
    memcpy(*out, of_a, t->runs * p->fetched_count * sizeof **out);
    for (size_t i = 0; i < p->out->output_count; i++) {
        const osg_relation *r = relation_of(p, OSG_NEW_OUTPUT, p->outputs[i]);
        for (size_t run = 0, at = 0; r && run < t->runs && !problem; run++, at += p->fetched_count)
            problem = expect_output(*out + at + i, memory, p, r, of_a + at, of_b);
    }
    return problem;
}

const char *run_expected(array **out, arena *memory, const pair *p, const trial *t,
                         const session *of_a, const array *of_b)
{
    array *results;
    const char *problem = run_side(&results, memory, p, t, A, of_a, p->fetched, p->fetched_count);

    return problem ? problem : expect_outputs(out, memory, p, t, results, of_b);
}
