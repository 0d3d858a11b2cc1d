/* A Loop with a fixed trip count: each round selects the best candidate that is left, and strikes
 * out those that overlap it. The overlap is computed as ONNX Runtime does, step for step.
 *
 * The Loop carries a ticket for each candidate: 0 once it is struck out, and else higher for an
 * earlier one. The highest ticket among the best scores wins, so no runtime's way with ties in
 * ArgMax or TopK matters. */
#include "decompose/suppression.h"

#include <math.h>

/* Of each box: [B, N] to gather from, and [B, 1, N] to broadcast over the classes. */
typedef struct measure {
    osg_value *listed, *spread;
} measure;

typedef struct geometry {
    measure low[2], high[2], area;
} geometry;

static osg_value *int32(osg_rewriter *rw, int64_t n)
{
    return osg_emit_int(rw, OSG_INT32, n);
}

static osg_value *with_axis(osg_rewriter *rw, osg_value *x, int64_t axis)
{
    return osg_emit_unsqueeze(rw, x, &axis, 1);
}

static int64_t ticket_count(const suppression *s)
{
    return s->box_count * MAX(s->joint_classes, 1);
}

static measure measure_of(osg_rewriter *rw, osg_value *listed)
{
    return (measure){listed, with_axis(rw, listed, 1)};
}

static geometry measure_boxes(osg_rewriter *rw, const suppression *s)
{
    osg_value *sizes[2];
    geometry g;

    for (int i = 0; i < 2; i++) {
        osg_value *a = emit_gather(rw, s->boxes, osg_emit_int(rw, OSG_INT64, i), 2);
        osg_value *b = emit_gather(rw, s->boxes, osg_emit_int(rw, OSG_INT64, i + 2), 2);
        if (s->by_centre) {
            osg_value *half = emit(rw, "Mul", b, osg_emit_real(rw, OSG_FLOAT, 0.5));
            g.low[i] = measure_of(rw, emit(rw, "Sub", a, half));
            g.high[i] = measure_of(rw, emit(rw, "Add", a, half));
        } else {
            osg_value *in_order = emit(rw, "Less", a, b);
            g.low[i] = measure_of(rw, emit(rw, "Where", in_order, a, b));
            g.high[i] = measure_of(rw, emit(rw, "Where", in_order, b, a));
        }
        sizes[i] = emit(rw, "Sub", g.high[i].listed, g.low[i].listed);
    }
    g.area = measure_of(rw, emit(rw, "Mul", sizes[0], sizes[1]));
    return g;
}

static osg_value *first_tickets(osg_rewriter *rw, const suppression *s)
{
    osg_value *zero = int32(rw, 0);
    osg_value *tickets = emit(rw, "Range", int32(rw, ticket_count(s)), zero, int32(rw, -1));

    if (s->joint_classes)
        tickets = osg_emit_reshape(rw, tickets, (int64_t[]){s->joint_classes, s->box_count}, 2);
    /* With the axes of the scores, so that dynamic-batch gives the tickets the same batch axis.
     * TensorRT for RTX fails to build the Loop otherwise. */
    if (s->eligible) {
        osg_value *eligible = osg_emit_reshape(rw, s->eligible, (int64_t[]){1, 1, s->box_count}, 3);
        tickets = emit(rw, "Where", eligible, tickets, zero);
    }
    if (s->score_threshold)
        return emit(rw, "Where", emit(rw, "Greater", s->scores, s->score_threshold), tickets, zero);
    return emit(rw, "Expand", tickets, emit(rw, "Shape", s->scores));
}

static osg_value *highest(osg_rewriter *rw, const suppression *s, osg_value *x)
{
    osg_value *y = emit(rw, "ReduceMax", x);

    osg_put_ints(rw, osg_node_of(y), "axes", s->joint_classes ? (int64_t[]){1, 2} : (int64_t[]){2},
                 s->joint_classes ? 2 : 1);
    return y;
}

static selection holders_of(osg_rewriter *rw, const suppression *s, osg_value *tickets)
{
    osg_value *zero = int32(rw, 0), *boxes = int32(rw, s->box_count);
    selection held = {emit(rw, "Greater", tickets, zero)};

    held.boxes =
        emit(rw, "Where", held.found, emit(rw, "Sub", int32(rw, ticket_count(s)), tickets), zero);
    if (s->joint_classes) {
        held.classes = emit(rw, "Div", held.boxes, boxes);
        held.boxes = emit(rw, "Sub", held.boxes, emit(rw, "Mul", held.classes, boxes));
    }
    return held;
}

/* Combines a measure of each box with that of the selected ones, whose indices are [B, C]. */
static osg_value *against(osg_rewriter *rw, const char *op, measure all, osg_value *selected)
{
    osg_value *own = emit(rw, "GatherElements", all.listed, selected);

    osg_put_int(rw, osg_node_of(own), "axis", 1);
    return emit(rw, op, all.spread, with_axis(rw, own, 2));
}

/* Where an area is 0 or NaN, the quotient is 0 or NaN, and above no threshold. */
static osg_value *overlaps(osg_rewriter *rw, const suppression *s, const geometry *g,
                           osg_value *selected)
{
    osg_value *sides[2];

    for (int i = 0; i < 2; i++) {
        osg_value *high = against(rw, "Min", g->high[i], selected);
        sides[i] = emit(rw, "Relu", emit(rw, "Sub", high, against(rw, "Max", g->low[i], selected)));
    }
    osg_value *shared = emit(rw, "Mul", sides[0], sides[1]);
    osg_value *either = emit(rw, "Sub", against(rw, "Add", g->area, selected), shared);
    return emit(rw, "Greater", emit(rw, "Div", shared, either), s->iou_threshold);
}

/* Gives the tickets that are left, and sets the one that won. */
static osg_value *emit_round(osg_value **winner, osg_rewriter *rw, const suppression *s,
                             const geometry *g, osg_value *tickets)
{
    osg_value *zero = int32(rw, 0), *lowest = osg_emit_real(rw, OSG_FLOAT, -INFINITY);
    osg_value *scores = emit(rw, "Where", emit(rw, "Greater", tickets, zero), s->scores, lowest);
    osg_value *is_worse = emit(rw, "Less", scores, highest(rw, s, scores));

    *winner = highest(rw, s, emit(rw, "Where", is_worse, zero, tickets));
    selection held = holders_of(rw, s, *winner);
    osg_value *struck = overlaps(rw, s, g, osg_emit_squeeze(rw, held.boxes, &(int64_t){2}, 1));
    if (s->joint_classes) {
        osg_value *classes = emit(rw, "Range", zero, int32(rw, s->joint_classes), int32(rw, 1));
        struck =
            emit(rw, "And", struck, emit(rw, "Equal", with_axis(rw, classes, 1), held.classes));
    }
    struck = emit(rw, "Or", struck, emit(rw, "Equal", tickets, *winner));
    return emit(rw, "Where", struck, zero, tickets);
}

static osg_status add_input(osg_value **out, osg_graph *body, const char *what, osg_dtype type,
                            int rank)
{
    const char *name = fresh_name(body->model, what);

    if (!name)
        return OSG_ERR_MEMORY;
    TRY(osg_graph_add_input(out, body, name));
    return osg_value_declare(*out, type, rank, NULL);
}

static osg_status emit_body(osg_rewriter *rw, const suppression *s, const geometry *g,
                            osg_node *loop)
{
    osg_value *round, *goes_on, *tickets, *results[3];
    osg_graph *body;

    TRY(rewriter_status(rw));
    TRY(osg_node_set_graph(&body, loop, "body"));
    TRY(add_input(&round, body, "round", OSG_INT64, 0));
    TRY(add_input(&goes_on, body, "goes_on", OSG_BOOL, 0));
    TRY(add_input(&tickets, body, "tickets", OSG_INT32, -1));
    emit_at(rw, body, NULL);
    results[0] = emit(rw, "Identity", goes_on);
    results[1] = emit_round(&results[2], rw, s, g, tickets);
    results[2] = osg_emit_squeeze(rw, results[2], &(int64_t){2}, 1);
    TRY(rewriter_status(rw));
    for (size_t i = 0; i < COUNT(results); i++) {
        TRY(osg_graph_add_output(body, results[i]));
        TRY(osg_value_declare(results[i], i ? OSG_INT32 : OSG_BOOL, i ? -1 : 0, NULL));
    }
    return OSG_OK;
}

selection emit_suppression(osg_rewriter *rw, const suppression *s)
{
    osg_graph *graph = rw->graph;
    osg_node *before = rw->before;
    geometry g = measure_boxes(rw, s);
    /* TensorRT 8.2 defines the body's condition only if the Loop is given one. */
    osg_value *inputs[] = {osg_emit_int(rw, OSG_INT64, s->rounds), osg_emit_int(rw, OSG_BOOL, 1),
                           first_tickets(rw, s)};
    osg_node *loop = osg_emit_node(rw, "Loop", inputs, COUNT(inputs), 2);
    osg_status status = emit_body(rw, s, &g, loop);

    emit_at(rw, graph, before);
    if (status != OSG_OK)
        return (selection){0};
    return holders_of(rw, s, emit_transpose(rw, loop->outputs[1], (int64_t[]){1, 2, 0}, 3));
}
