/* The operators whose data decides how many rows they give. */
#include "decompose/suppression.h"
#include "rules.h"

/* Each box that a suppression may select costs one round of a Loop. */
enum { MOST_ROUNDS = 4096 };

/* The flattened slots of `x` that are real and not 0. */
static rows *rows_where(padder *p, padded x)
{
    osg_value *mask = x.type == OSG_BOOL ? x.value : osg_emit_cast(p->rw, x.value, OSG_BOOL);

    x.value = mask;
    flatten(p, &x);
    if (x.axes[0]->padded)
        x.value = emit(p->rw, "And", x.value, mask_of(p, x.axes[0]));
    return x.axes[0]->bound ? masked_rows(p, x.axes[0]->bound, x.value) : x.axes[0];
}

/* For each slot of `x`, flattened, its position along `axis`, in the shape of `like`. */
static osg_value *coordinates(padder *p, const padded *x, int axis, const padded *like)
{
    osg_value *positions = along(p, positions_of(p, x->axes[axis]), x, axis);

    return reshaped_like(p, x->rank > 1 ? expanded_like(p, positions, x) : positions, like);
}

osg_status pad_non_zero(padder *p)
{
    const padded *x = &p->in[0];
    osg_value *lines[OSG_MAX_RANK] = {0};

    if (!x->rank)
        return cannot_pad(p, "runtimes disagree on its shape for a scalar");
    padded y = {NULL, OSG_INT64, 2, {fixed_rows(p, 1), rows_where(p, *x)}};
    for (int axis = 0; axis < x->rank; axis++) {
        lines[axis] = coordinates(p, x, axis, &y);
        if (x->axes[axis]->bound == y.axes[1]->bound)
            y.from = (origin){x->axes[axis], 1, x->rank > 1 ? axis : ANY_COLUMN};
    }
    y.value = x->rank > 1 ? osg_emit_concat(p->rw, lines, x->rank, 0) : lines[0];
    y.axes[0] = fixed_rows(p, x->rank);
    p->out[0] = y;
    return OSG_OK;
}

osg_status pad_compress(padder *p)
{
    padded *x = &p->in[0], *condition = &p->in[1];
    int axis = osg_node_attr(p->node, "axis") ? given_axis(p, x->rank) : 0;

    if (!osg_node_attr(p->node, "axis"))
        flatten(p, x);
    /* The shorter of the two decides. */
    rows *r = x->axes[axis], *asked = condition->axes[0];
    if (r != asked) {
        int64_t bound = MIN(r->bound, asked->bound);
        rows *both = r->padded || asked->padded
                         ? counted_rows(p, bound, lesser(p, count_of(p, r), count_of(p, asked)))
                         : fixed_rows(p, bound);
        arrange(p, x, axis, both, false);
        arrange(p, condition, 0, both, false);
    }
    x->axes[axis] = rows_where(p, *condition);
    p->out[0] = *x;
    return OSG_OK;
}

enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };

static osg_value *scalar_input(padder *p, size_t index)
{
    return osg_node_input(p->node, index) ? as_scalar(p, p->in[index].value) : NULL;
}

osg_status pad_suppression(padder *p)
{
    osg_rewriter *rw = p->rw;
    padded *boxes = &p->in[BOXES], *scores = &p->in[SCORES];
    osg_value *limit = scalar_input(p, MOST_PER_CLASS), *iou = scalar_input(p, IOU_THRESHOLD);

    if (pads_within(scores, 0, 2) || pads_within(boxes, 0, 1) || pads_within(boxes, 2, 3))
        return cannot_pad(p, "only the number of its boxes may depend on the data");
    align(p, boxes, 1, scores, 2);
    rows *candidates = scores->axes[2];
    interval most = limit ? input_fact(p->node, MOST_PER_CLASS)->range : (interval){0, 0};
    int64_t rounds = MIN(MIN(candidates->bound, most.high), demand_of(p, p->node->outputs[0]));
    padded y = {NULL, OSG_INT64, 2, {fixed_rows(p, 0), fixed_rows(p, 3)}};
    if (rounds < 1 || !slots_within(scores, 0, 2)) {
        y.value = reshaped_like(p, NULL, &y);
        p->out[0] = y;
        return OSG_OK;
    }
    TRY(limit_bound(p, &rounds, MOST_ROUNDS));

    suppression s = {.boxes = boxes->value,
                     .scores = scores->value,
                     .eligible = candidates->padded ? mask_of(p, candidates) : NULL,
                     .iou_threshold = iou ? iou : osg_emit_real(rw, OSG_FLOAT, 0),
                     .score_threshold = scalar_input(p, SCORE_THRESHOLD),
                     .box_count = candidates->bound,
                     .rounds = rounds,
                     .by_centre = attr_int(p->node, "center_point_box")};
    selection picked = emit_suppression(rw, &s);
    if (most.low < rounds)
        picked.found = emit(rw, "And", picked.found, emit(rw, "Less", ramp(p, rounds), limit));

    padded picks = {NULL, OSG_INT64, 3, {scores->axes[0], scores->axes[1], fixed_rows(p, rounds)}};
    int64_t total = slots_within(&picks, 0, 3);
    osg_value *slots = as_vector(p, osg_emit_cast(rw, picked.boxes, OSG_INT64), total);
    y.axes[0] = masked_rows(p, total, as_vector(p, picked.found, total));
    y.axes[0]->packed = total == rounds;
    y.axes[1] = fixed_rows(p, 1);
    osg_value *columns[] = {
        coordinates(p, &picks, 0, &y), coordinates(p, &picks, 1, &y),
        reshaped_like(p, emit_gather(rw, positions_of(p, candidates), slots, 0), &y)};
    y.value = osg_emit_concat(rw, columns, COUNT(columns), 1);
    y.axes[1] = fixed_rows(p, COUNT(columns));
    y.from = (origin){candidates, 0, 2, slots};
    p->out[0] = y;
    return OSG_OK;
}
