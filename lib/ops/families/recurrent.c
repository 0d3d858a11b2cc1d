/* RNN, GRU and LSTM. They differ only in how they compute one time step of one sample. */
#include "ops/families/common/named_dims.h"
#include "ops/families/matmul.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { IN_X, IN_W, IN_R, IN_B, IN_LENGTHS, IN_H, IN_C, IN_P };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { MOST_ACTIVATIONS = 3 };

typedef double activation(double x);

/* One direction's parameters, and the state of the sample that it is at. */
typedef struct cell {
    int64_t width, hidden;
    const double *w, *r, *w_bias, *r_bias, *peepholes;
    activation *activations[MOST_ACTIVATIONS];
    double clip;
    bool variant;

    const double *x;
    double *h, *memory, *next_h, *spare;
} cell;

typedef struct cell_kind {
    int gates;
    void (*step)(cell *s); /* sets next_h, and updates memory */
    activation *defaults[MOST_ACTIVATIONS];
    int activation_count;
    const char *variant; /* the attribute that selects the step's other formula */
} cell_kind;

static int direction_of(op_call *c)
{
    return attr_choice(c, "direction", "forward reverse bidirectional");
}

static void infer_recurrent(op_call *c)
{
    const cell_kind *kind = c->node->op->detail;
    bool batch_first = attr_int(c->node, "layout");
    dim directions = constant(c, direction_of(c) == BIDIRECTIONAL ? 2 : 1);
    dim time = NULL, batch = NULL, width = NULL, hidden = attr_dim(c, "hidden_size");

    MATCH(c, IN_X, batch_first ? &batch : &time, batch_first ? &time : &batch, &width);
    MATCH(c, IN_R, &directions, NULL, &hidden);
    MATCH(c, IN_LENGTHS, &batch);
    dim *outer = batch_first ? &batch : &directions, *inner = batch_first ? &directions : &batch;
    MATCH(c, IN_H, outer, inner, &hidden);
    MATCH(c, IN_C, outer, inner, &hidden);

    dim rows = osg_dim_mul(hidden, constant(c, kind->gates)), biases = osg_dim_add(rows, rows);
    dim peepholes = osg_dim_mul(hidden, constant(c, 3));
    MATCH(c, IN_W, &directions, &rows, &width);
    MATCH(c, IN_R, NULL, &rows, NULL);
    MATCH(c, IN_B, &directions, &biases);
    MATCH(c, IN_P, &directions, &peepholes);

    if (batch_first)
        SET_DIMS(c, 0, batch, time, directions, hidden);
    else
        SET_DIMS(c, 0, time, directions, batch, hidden);
    for (size_t i = 1; i < c->out_count; i++)
        SET_DIMS(c, i, *outer, *inner, hidden);
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static double rectified(double x)
{
    return x < 0 ? 0 : x;
}

static double soft_sign(double x)
{
    return x / (1 + fabs(x));
}

/* Runtimes disagree on which activation gets which of activation_alpha, and on its defaults, so
 * only those without parameters are evaluated. */
static activation *activation_named(op_call *c, osg_string name)
{
    static const struct {
        const char *name;
        activation *function;
    } known[] = {
        {"Sigmoid", logistic}, {"Tanh", tanh}, {"Relu", rectified}, {"Softsign", soft_sign}};

    for (size_t i = 0; i < COUNT(known); i++)
        if (name.size == strlen(known[i].name) &&
            !strncasecmp(name.bytes, known[i].name, name.size))
            return known[i].function;
    give_up(c);
}

/* One unit of one gate: its row of the weights times `values`, and its bias. */
static double weighed(const double *weights, const double *biases, int64_t row,
                      const double *values, int64_t count)
{
    double sum = biases ? biases[row] : 0;

    for (int64_t i = 0; i < count; i++)
        sum += weights[row * count + i] * values[i];
    return sum;
}

static double from_input(const cell *s, int gate, int64_t unit)
{
    return weighed(s->w, s->w_bias, gate * s->hidden + unit, s->x, s->width);
}

static double from_state(const cell *s, int gate, int64_t unit, const double *h)
{
    return weighed(s->r, s->r_bias, gate * s->hidden + unit, h, s->hidden);
}

static double activate(const cell *s, int which, double x)
{
    return s->activations[which](x > s->clip ? s->clip : x < -s->clip ? -s->clip : x);
}

static double gate_sum(const cell *s, int gate, int64_t unit)
{
    return from_input(s, gate, unit) + from_state(s, gate, unit, s->h);
}

static void step_rnn(cell *s)
{
    for (int64_t j = 0; j < s->hidden; j++)
        s->next_h[j] = activate(s, 0, gate_sum(s, 0, j));
}

static void step_gru(cell *s)
{
    enum { UPDATE, RESET, CANDIDATE };
    bool linear_before_reset = s->variant;
    double *reset = s->spare;

    for (int64_t j = 0; j < s->hidden; j++)
        reset[j] = activate(s, 0, gate_sum(s, RESET, j)) * (linear_before_reset ? 1 : s->h[j]);
    for (int64_t j = 0; j < s->hidden; j++) {
        double recalled = linear_before_reset ? reset[j] * from_state(s, CANDIDATE, j, s->h)
                                              : from_state(s, CANDIDATE, j, reset);
        double candidate = activate(s, 1, from_input(s, CANDIDATE, j) + recalled);
        double update = activate(s, 0, gate_sum(s, UPDATE, j));
        s->next_h[j] = (1 - update) * candidate + update * s->h[j];
    }
}

static double peeping_gate(const cell *s, int gate, int64_t unit)
{
    double peep = s->peepholes ? s->peepholes[gate * s->hidden + unit] * s->memory[unit] : 0;
    return activate(s, 0, gate_sum(s, gate, unit) + peep);
}

static void step_lstm(cell *s)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    bool input_forget = s->variant;

    for (int64_t j = 0; j < s->hidden; j++) {
        double admitted = peeping_gate(s, INPUT, j);
        double kept = input_forget ? 1 - admitted : peeping_gate(s, FORGET, j);
        s->memory[j] = kept * s->memory[j] + admitted * activate(s, 1, gate_sum(s, CANDIDATE, j));
        /* ONNX Runtime clips the gates, but not the memory. */
        s->next_h[j] = peeping_gate(s, OUTPUT, j) * s->activations[2](s->memory[j]);
    }
}

/* A direction's part of an input, or NULL if that is omitted. */
static const double *part_of(op_call *c, size_t index, int64_t direction)
{
    const fact *f = input(c, index);
    return f ? known_reals(c, f) + direction * (f->count / f->shape[0]) : NULL;
}

static cell cell_for(op_call *c, int64_t direction)
{
    const cell_kind *kind = c->node->op->detail;
    const osg_attr *names = osg_node_attr(c->node, "activations");
    cell s = {
        .width = c->in[IN_X]->shape[2],
        .hidden = c->in[IN_R]->shape[2],
        .w = part_of(c, IN_W, direction),
        .r = part_of(c, IN_R, direction),
        .w_bias = part_of(c, IN_B, direction),
        .peepholes = part_of(c, IN_P, direction),
        .clip = osg_node_attr(c->node, "clip") ? attr_float(c->node, "clip") : INFINITY,
        .variant = kind->variant && attr_flag(c, kind->variant),
    };
    size_t first = direction * kind->activation_count;

    if (!(s.clip > 0) || (names && names->count < first + kind->activation_count))
        give_up(c);
    for (int i = 0; i < kind->activation_count; i++)
        s.activations[i] =
            names ? activation_named(c, osg_attr_strings(names)[first + i]) : kind->defaults[i];
    s.r_bias = s.w_bias ? s.w_bias + kind->gates * s.hidden : NULL;
    s.h = SCRATCH(c, double, 4 * s.hidden);
    s.memory = s.h + s.hidden;
    s.next_h = s.memory + s.hidden;
    s.spare = s.next_h + s.hidden;
    return s;
}

static void load_row(double *row, const fact *from, int64_t index, int64_t size)
{
    for (int64_t i = 0; i < size; i++)
        row[i] = from ? real_at(from, index * size + i) : 0;
}

static void store_row(fact *to, int64_t index, const double *row, int64_t size)
{
    for (int64_t i = 0; i < size; i++)
        set_real(to, index * size + i, row[i]);
}

static void run_sample(op_call *c, cell *s, const double *x, int64_t direction, int64_t sample)
{
    const cell_kind *kind = c->node->op->detail;
    bool batch_first = attr_int(c->node, "layout");
    bool backwards = direction == 1 || direction_of(c) == REVERSE;
    int64_t time = c->in[IN_X]->shape[batch_first], batch = c->in[IN_X]->shape[!batch_first];
    int64_t directions = c->in[IN_W]->shape[0];
    int64_t length = input(c, IN_LENGTHS) ? int_at(c->in[IN_LENGTHS], sample) : time;
    int64_t state = batch_first ? sample * directions + direction : direction * batch + sample;

    /* After no steps, ONNX Runtime gives zeros rather than the initial state. */
    if (length < 1 || length > time)
        give_up(c);
    load_row(s->h, input(c, IN_H), state, s->hidden);
    load_row(s->memory, input(c, IN_C), state, s->hidden);
    for (int64_t i = 0; i < length; i++) {
        int64_t t = backwards ? length - 1 - i : i;
        int64_t row = batch_first ? sample * time + t : t * batch + sample;
        s->x = x + row * s->width;
        kind->step(s);
        memcpy(s->h, s->next_h, s->hidden * sizeof *s->h);
        store_row(&c->out[0],
                  batch_first ? row * directions + direction : t * directions * batch + state, s->h,
                  s->hidden);
    }
    for (size_t i = 1; i < c->out_count; i++)
        store_row(&c->out[i], state, i == 1 ? s->h : s->memory, s->hidden);
}

static void eval_recurrent(op_call *c)
{
    const fact *x = c->in[IN_X], *w = c->in[IN_W];
    const double *values = known_reals(c, x);

    if (!c->out[1].count)
        return;
    give_up_unless_finite(c);
    spend(c, (double)x->shape[0] * (double)x->shape[1] * (double)(w->count + c->in[IN_R]->count));
    for (int64_t direction = 0; direction < w->shape[0]; direction++) {
        cell s = cell_for(c, direction);
        for (int64_t sample = 0; sample < x->shape[!attr_int(c->node, "layout")]; sample++)
            run_sample(c, &s, values, direction, sample);
    }
}

/* clang-format off */
#define COMMON_INPUTS                                        \
    {"X", T}, {"W", T}, {"R", T}, {"B", T, DATA, OPTIONAL},  \
    {"sequence_lens", OSG_INT32, CONTROL, OPTIONAL}, {"initial_h", T, DATA, OPTIONAL}
#define COMMON_OUTPUTS {"Y", T, DATA, OPTIONAL}, {"Y_h", T, DATA, OPTIONAL}
#define COMMON_ATTRS                                                                              \
    {"activation_alpha", OSG_ATTR_FLOATS}, {"activation_beta", OSG_ATTR_FLOATS},                  \
    {"activations", OSG_ATTR_STRINGS}, {"clip", OSG_ATTR_FLOAT}, {"hidden_size", OSG_ATTR_INT},   \
    {TEXT_ATTR("direction", "forward")}, {INT_ATTR("layout", 0), .since = 14}
#define RECURRENT_ROW \
    .traits = LAYER | WEIGHTED | RECURRENT, .since = 7,                         \
    .types = TYPES({T, FLOATS}, {T, BFLOAT, 22}), .infer = infer_recurrent, .eval = eval_recurrent
/* clang-format on */

const op_def recurrent_ops[] = {
    {
        .name = "RNN",
        .inputs = OPERANDS(COMMON_INPUTS),
        .outputs = OPERANDS(COMMON_OUTPUTS),
        .attrs = ATTRS(COMMON_ATTRS),
        .detail = &(const cell_kind){1, step_rnn, {tanh}, 1},
        RECURRENT_ROW,
    },
    {
        .name = "GRU",
        .inputs = OPERANDS(COMMON_INPUTS),
        .outputs = OPERANDS(COMMON_OUTPUTS),
        .attrs = ATTRS(COMMON_ATTRS, {INT_ATTR("linear_before_reset", 0)}),
        .detail = &(const cell_kind){3, step_gru, {logistic, tanh}, 2, "linear_before_reset"},
        RECURRENT_ROW,
    },
    {
        .name = "LSTM",
        .inputs =
            OPERANDS(COMMON_INPUTS, {"initial_c", T, DATA, OPTIONAL}, {"P", T, DATA, OPTIONAL}),
        .outputs = OPERANDS(COMMON_OUTPUTS, {"Y_c", T, DATA, OPTIONAL}),
        .attrs = ATTRS(COMMON_ATTRS, {INT_ATTR("input_forget", 0)}),
        .detail = &(const cell_kind){4, step_lstm, {logistic, tanh, tanh}, 3, "input_forget"},
        RECURRENT_ROW,
    },
    {0},
};
