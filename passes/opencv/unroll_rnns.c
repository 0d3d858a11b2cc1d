/* Writes an RNN, a GRU or an LSTM out, step by step, for a runtime that lacks its form.
 *
 *     Y = RNN(X[2, N, I], W, R)    ->    h1 = Tanh(X[0] W' + h0 R'),  h2 = Tanh(X[1] W' + h1 R')
 *
 * The weights are cut into gates by nodes that fold-constants then removes. */
#include "opset/precheck.h"

enum { MOST_STEPS = 512, MOST_GATES = 4 };
enum { IN_X, IN_W, IN_R, IN_B, IN_LENGTHS, IN_H, IN_C, IN_PEEPHOLES };

typedef struct gate {
    osg_value *w, *r, *w_bias, *r_bias; /* the biases may be NULL */
} gate;

/* One direction of the node. Its states are [batch, hidden]. */
typedef struct cell {
    osg_rewriter *rw;
    const osg_node *node;
    int64_t hidden, direction;
    gate gates[MOST_GATES];
    osg_value *h, *c;
} cell;

static osg_value *pick(osg_rewriter *rw, osg_value *x, int64_t index, int64_t axis)
{
    return emit_gather(rw, x, osg_emit_int(rw, OSG_INT64, index), axis);
}

static osg_value *part_of(const cell *c, int input, int64_t index)
{
    int64_t start = index * c->hidden, end = start + c->hidden, axis = 0;
    osg_value *all = osg_node_input(c->node, input);

    return all ? osg_emit_slice(c->rw, pick(c->rw, all, c->direction, 0), &start, &end, &axis, 1)
               : NULL;
}

static osg_value *first_state(const cell *c, int input)
{
    osg_value *given = osg_node_input(c->node, input);
    int64_t shape[] = {1, c->hidden};

    if (given)
        return pick(c->rw, given, c->direction, attr_int(c->node, "layout") != 0);
    return emit(c->rw, "Expand", osg_emit_real(c->rw, input_fact(c->node, 0)->type, 0),
                osg_emit_i64s(c->rw, shape, 2));
}

static void set_up(cell *c)
{
    static const int64_t swap[] = {1, 0};
    int count = node_is(c->node, "LSTM") ? 4 : node_is(c->node, "GRU") ? 3 : 1;

    for (int i = 0; i < count; i++)
        c->gates[i] = (gate){emit_transpose(c->rw, part_of(c, IN_W, i), swap, 2),
                             emit_transpose(c->rw, part_of(c, IN_R, i), swap, 2),
                             part_of(c, IN_B, i), part_of(c, IN_B, count + i)};
    c->h = first_state(c, IN_H);
    c->c = count == 4 ? first_state(c, IN_C) : NULL;
}

static osg_value *affine(osg_rewriter *rw, osg_value *x, osg_value *weights, osg_value *bias)
{
    osg_value *y = emit(rw, "MatMul", x, weights);
    return bias ? emit(rw, "Add", y, bias) : y;
}

static osg_value *open_gate(const cell *c, int index, const char *activation, osg_value *x,
                            osg_value *h)
{
    const gate *g = &c->gates[index];
    osg_value *from_x = affine(c->rw, x, g->w, g->w_bias);

    return emit(c->rw, activation, emit(c->rw, "Add", from_x, affine(c->rw, h, g->r, g->r_bias)));
}

static void gru_step(cell *c, osg_value *x)
{
    osg_rewriter *rw = c->rw;
    const gate *g = &c->gates[2];
    osg_value *update = open_gate(c, 0, "Sigmoid", x, c->h);
    osg_value *reset = open_gate(c, 1, "Sigmoid", x, c->h), *fresh;

    if (attr_int(c->node, "linear_before_reset")) {
        osg_value *kept = emit(rw, "Mul", reset, affine(rw, c->h, g->r, g->r_bias));
        fresh = emit(rw, "Tanh", emit(rw, "Add", affine(rw, x, g->w, g->w_bias), kept));
    } else {
        fresh = open_gate(c, 2, "Tanh", x, emit(rw, "Mul", reset, c->h));
    }
    c->h = emit(rw, "Add", fresh, emit(rw, "Mul", update, emit(rw, "Sub", c->h, fresh)));
}

static void lstm_step(cell *c, osg_value *x)
{
    osg_rewriter *rw = c->rw;
    osg_value *input = open_gate(c, 0, "Sigmoid", x, c->h);
    osg_value *output = open_gate(c, 1, "Sigmoid", x, c->h);
    osg_value *kept = emit(rw, "Mul", open_gate(c, 2, "Sigmoid", x, c->h), c->c);

    c->c = emit(rw, "Add", kept, emit(rw, "Mul", input, open_gate(c, 3, "Tanh", x, c->h)));
    c->h = emit(rw, "Mul", output, emit(rw, "Tanh", c->c));
}

static void step(cell *c, osg_value *x)
{
    if (node_is(c->node, "LSTM"))
        lstm_step(c, x);
    else if (node_is(c->node, "GRU"))
        gru_step(c, x);
    else
        c->h = open_gate(c, 0, "Tanh", x, c->h);
}

/* Overwrites the parts. */
static osg_value *stacked(osg_rewriter *rw, osg_value **parts, int64_t count, int64_t axis)
{
    for (int64_t i = 0; i < count; i++)
        parts[i] = osg_emit_unsqueeze(rw, parts[i], &axis, 1);
    return count == 1 ? parts[0] : osg_emit_concat(rw, parts, count, axis);
}

static const char *obstacle_of(const osg_node *node, int64_t steps)
{
    const fact *lengths = input_fact(node, IN_LENGTHS), *r = input_fact(node, IN_R);

    if (steps < 0 || r->rank != 3 || !r->shape)
        return "its number of steps depends on the input; fix it with set-input-shapes";
    if (steps < 1 || steps > MOST_STEPS)
        return "it has no steps, or more than 512";
    if (node->opset < 8)
        return "it needs opset 8 or later; run set-opset first";
    if (osg_node_input(node, IN_LENGTHS) && !(lengths->data && lengths->range.low == steps))
        return "its sequences may be shorter than its input";
    if (osg_node_attr(node, "activations") || osg_node_attr(node, "clip") ||
        attr_int(node, "input_forget") || osg_node_input(node, IN_PEEPHOLES))
        return "it has activations of its own, clip, input_forget or peepholes";
    return NULL;
}

static osg_status unroll_rnns(osg_rewriter *rw, osg_node *node)
{
    if (!osg_setting_selects(osg_rewriter_option(rw, "ops"), node->op_type))
        return OSG_OK;
    int layout = attr_int(node, "layout") != 0;
    int64_t steps =
        input_fact(node, IN_X)->rank == 3 ? fixed_dim(input_fact(node, IN_X), layout) : -1;
    const char *obstacle = obstacle_of(node, steps);
    if (obstacle)
        return osg_decline(rw, "%s cannot be unrolled: %s", node->op_type, obstacle);

    int directions = attr_is(node, "direction", "bidirectional") ? 2 : 1;
    osg_value *states[MOST_STEPS], *results[3][2] = {{0}}, *with[3] = {0};
    for (int d = 0; d < directions; d++) {
        cell c = {rw, node, input_fact(node, IN_R)->shape[2], d};
        bool backwards = d || attr_is(node, "direction", "reverse");
        set_up(&c);
        for (int64_t i = 0; i < steps; i++) {
            int64_t t = backwards ? steps - 1 - i : i;
            step(&c, pick(rw, osg_node_input(node, IN_X), t, layout));
            states[t] = c.h;
        }
        results[0][d] = stacked(rw, states, steps, layout);
        results[1][d] = c.h;
        results[2][d] = c.c;
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (osg_node_output(node, i))
            with[i] = stacked(rw, results[i], directions, layout + (i == 0));
    TRY(osg_replace_all(rw, node, with));
    return osg_changed(rw, "unrolled %s", node->op_type);
}

const osg_pass pass_unroll_rnns = {
    .version = OSG_PASS_VERSION,
    .name = "unroll-rnns",
    .summary = "Write out each RNN, GRU or LSTM that has a fixed number of steps.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){{"ops", OSG_OPTION_NAMES, "true", "The operators to unroll."}, {0}},
    .roots = "GRU LSTM RNN",
    .rewrite = unroll_rnns,
};
