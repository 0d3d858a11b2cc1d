/* Slice(Slice(x, axis 1), axis 2)  ->  Slice(x, axes 1 and 2)
 * x[2:10][1::2]                    ->  x[3:10:2] */
#include "layout.h"

enum { MOST_READERS = 8 };

/* Whether only Slices read the value, so that it is unused once they are all merged. */
static bool is_only_sliced(const osg_value *value)
{
    int readers = 0;

    EACH_USE (use, value)
        if (!use->node || !node_is(use->node, "Slice") || ++readers > MOST_READERS)
            return false;
    return !value->pinned;
}

static bool counts_from_front(const cut *c)
{
    return c->step > 0 && c->start >= 0 && c->end >= 0;
}

/* No dim is beyond OSG_DIM_MAX, so nothing is lost by stopping there, and products fit. */
static int64_t position_in(const cut *c, int64_t index)
{
    int64_t position =
        MIN(c->start, OSG_DIM_MAX) + MIN(index, OSG_DIM_MAX) * MIN(c->step, OSG_DIM_MAX);

    return position >= OSG_DIM_MAX ? INT64_MAX : position;
}

static bool add_cut(cut_list *cuts, const cut *next)
{
    for (cut *c = cuts->at; c < cuts->at + cuts->count; c++) {
        if (c->axis != next->axis)
            continue;
        if (!counts_from_front(c) || !counts_from_front(next))
            return false;
        int64_t step = MIN(c->step, OSG_DIM_MAX) * MIN(next->step, OSG_DIM_MAX);
        *c = (cut){c->axis, position_in(c, next->start), MIN(c->end, position_in(c, next->end)),
                   MIN(step, OSG_DIM_MAX)};
        return true;
    }
    if (cuts->count == OSG_MAX_RANK)
        return false;
    cuts->at[cuts->count++] = *next;
    return true;
}

/* Sorts the cuts by axis, and returns whether the axes follow one another. */
static bool order_axes(cut_list *cuts)
{
    for (int i = 1; i < cuts->count; i++) {
        for (int j = i; j > 0 && cuts->at[j].axis < cuts->at[j - 1].axis; j--) {
            cut later = cuts->at[j - 1];
            cuts->at[j - 1] = cuts->at[j];
            cuts->at[j] = later;
        }
    }
    return cuts->at[cuts->count - 1].axis - cuts->at[0].axis == cuts->count - 1;
}

static osg_status merge_slices(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;
    const osg_node *inner = usable_producer(rw, x);
    cut_list cuts, outer;

    if (!read_cuts(&cuts, rw, inner) || !read_cuts(&outer, rw, node) || !is_only_sliced(x))
        return OSG_OK;
    for (int i = 0; i < outer.count; i++)
        if (!add_cut(&cuts, &outer.at[i]))
            return OSG_OK;
    if (!order_axes(&cuts) && opencv_may_run(rw, OPENCV_4_6))
        return decline_for_opencv(rw, OPENCV_4_6, "a Slice of axes that are not neighbours");
    TRY(osg_replace(rw, node, emit_cuts(rw, inner->inputs[0].value, &cuts)));
    return osg_changed(rw, "merged two Slices");
}

const osg_pass pass_merge_slices = {
    .version = OSG_PASS_VERSION,
    .name = "merge-slices",
    .summary = "Merge two Slices in a row into one.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "Slice",
    .rewrite = merge_slices,
};
