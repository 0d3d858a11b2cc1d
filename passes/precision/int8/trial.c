/* In the trial each weight is an input, and each pair lies in an If whose condition is an input:
 *
 *     x -> If(on) { Mul -> Q -> DQ } else { Identity } -> layer <- weights
 *
 * Every division is a Mul here. Folding it later changes no code of any weight. */
#include "int8.h"

#include "ir/twin.h"
#include "runtime/rounded.h"

typedef struct trial_layer {
    array weights, on, skip_on;
    bool holds_int8;
} trial_layer;

typedef struct trial_site {
    array inverses, scale;
    osg_value *inputs[2]; /* for those two */
} trial_site;

/* Adds an input that each run gets from `a`, whose type and shape are set. */
static osg_value *add_feed(trial *t, const builder *b, array *a)
{
    const char *name = t->q->ctx->failure ? NULL : fresh_name(b->model, "trial");
    osg_dim dims[OSG_MAX_RANK];
    osg_value *value;

    for (int i = 0; i < a->rank; i++)
        dims[i] = (osg_dim){a->dims[i]};
    if (!name || !array_allocate(a, &t->memory) ||
        !vec_push(&t->memory, &t->feeds, ((named_array){arena_strdup(&t->memory, name), a})) ||
        osg_graph_add_input(&value, b->model->graph, name) ||
        osg_value_declare(value, a->dtype, a->rank, dims))
        return NULL;
    return value;
}

static void end_branch(const builder *branch, osg_value *result, osg_dtype type)
{
    if (result && osg_graph_add_output(branch->graph, result) == OSG_OK)
        osg_value_declare(result, type, -1, NULL);
}

static void add_gate(trial *t, builder b, const site *s, operand at, array *on)
{
    osg_value *const *fed = t->sites[s->index].inputs, *x = value_in(&b, s->value);
    builder yes = {b.model}, no = {b.model};

    *on = (array){OSG_BOOL};
    b.before = node_in(&b, at.node);
    osg_value *gate = ADD_NODE(&b, "If", "trial", add_feed(t, &b, on));
    if (!gate || osg_node_set_graph(&yes.graph, gate->producer, "then_branch") ||
        osg_node_set_graph(&no.graph, gate->producer, "else_branch"))
        return;
    end_branch(&no, ADD_NODE(&no, "Identity", "trial", x), s->type);

    osg_value *zero = add_constant(&b, "trial", "zero", OSG_INT8, 0, NULL, NULL);
    x = add_cast(&yes, x, s->type, OSG_FLOAT);
    x = s->is_skip ? x : ADD_NODE(&yes, "Mul", "trial", x, fed[0]);
    x = ADD_NODE(&yes, "QuantizeLinear", "trial", x, fed[1], zero);
    x = ADD_NODE(&yes, "DequantizeLinear", "trial", x, fed[1], zero);
    end_branch(&yes, add_cast(&yes, x, OSG_FLOAT, s->type), s->type);
    set_operand(b.before, at.index, gate);
}

static void add_site(trial *t, const builder *b, const site *s)
{
    trial_site *fed = &t->sites[s->index];

    fed->scale = fed->inverses = (array){OSG_FLOAT};
    fed->inverses.rank = channel_dims(fed->inverses.dims, s);
    fed->inputs[0] = add_feed(t, b, &fed->inverses);
    fed->inputs[1] = add_feed(t, b, &fed->scale);
}

static void add_candidate(trial *t, builder b, const layer *l)
{
    trial_layer *fed = &t->layers[l->index];

    fed->weights = (array){OSG_FLOAT, l->rank};
    for (int i = 0; i < l->rank; i++)
        fed->weights.dims[i] = l->dims[i];
    b.before = node_in(&b, l->node);
    set_operand(b.before, 1,
                add_cast(&b, add_feed(t, &b, &fed->weights), OSG_FLOAT, l->input->type));
    add_gate(t, b, l->input, (operand){l->node, 0}, &fed->on);
    if (l->skip)
        add_gate(t, b, l->skip, l->skip_use, &fed->skip_on);
}

static void add_shapes(trial *t, const builder *b, const layer *l, extra_output *extra)
{
    const osg_node *node = node_in(b, l->node);

    for (size_t i = 0; i < LAYER_SHAPES; i++) {
        osg_value *shape =
            ADD_NODE(b, "Shape", "trial", i < 2 ? osg_node_input(node, i) : node->outputs[0]);
        extra[i] = (extra_output){shape ? arena_strdup(&t->memory, shape->name) : NULL, OSG_INT64};
        t->shapes[l->index * LAYER_SHAPES + i] = extra[i].name;
    }
}

static osg_status open_twin(trial *t, osg_model *twin)
{
    const quantizer *q = t->q;
    builder b;
    size_t count = q->layers.count * LAYER_SHAPES;
    extra_output *extra = NEW_ARRAY(&t->memory, extra_output, count + q->sites.count);

    t->layers = NEW_ARRAY(&t->memory, trial_layer, q->layers.count);
    t->sites = NEW_ARRAY(&t->memory, trial_site, q->sites.count);
    t->shapes = NEW_ARRAY(&t->memory, const char *, count);
    TRY(q->ctx->failure);
    TRY(builder_start(&b, &t->memory, twin));
    twin->tracks_orphans = true;
    for (size_t i = 0; i < q->sites.count; i++) {
        const site *s = q->sites.at[i];
        add_site(t, &b, s);
        if (!s->namesake && !s->value->output_count)
            extra[count++] = (extra_output){s->value->name, s->type};
    }
    for (size_t i = 0; i < q->candidates.count; i++)
        add_candidate(t, b, q->candidates.at[i]);
    for (size_t i = 0; i < q->layers.count; i++)
        add_shapes(t, &b, q->layers.at[i], extra + i * LAYER_SHAPES);
    TRY(q->ctx->failure);
    remove_orphans(twin);
    TRY(round_halves(twin));
    return session_open(&t->session, twin, extra, count, false);
}

osg_status trial_open(trial *t, quantizer *q)
{
    osg_model *twin;
    osg_status status = model_twin(&twin, q->rw->model);

    *t = (trial){q, {.ctx = q->ctx}, .samples = q->samples};
    if (status == OSG_OK)
        status = open_twin(t, twin);
    osg_model_free(twin);
    if (status == OSG_ERR_REFUSED)
        return fail(q->ctx, status, "ONNX Runtime cannot load the model: %s", q->ctx->message);
    t->samples.alongside = (array_list){t->feeds.at, t->feeds.count};
    for (size_t i = 0; i < q->candidates.count && status == OSG_OK; i++) {
        const layer *l = q->candidates.at[i];
        status = read_weights(t->layers[l->index].weights.data, l);
    }
    return status;
}

void trial_close(trial *t)
{
    session_close(&t->session);
    arena_free(&t->memory);
}

const float *trial_weights(const trial *t, const layer *l)
{
    return t->layers[l->index].weights.data;
}

osg_status trial_update(trial *t)
{
    const quantizer *q = t->q;

    for (size_t i = 0; i < q->sites.count; i++) {
        const site *s = q->sites.at[i];
        *(float *)t->sites[i].scale.data = s->scale;
        for (size_t c = 0; c < s->channel_count; c++)
            ((float *)t->sites[i].inverses.data)[c] = s->factors ? 1 / s->factors[c] : 1;
    }
    for (size_t i = 0; i < q->candidates.count; i++) {
        const layer *l = q->candidates.at[i];
        trial_layer *fed = &t->layers[l->index];

        *(bool *)fed->on.data = l->int8.on;
        if (l->skip)
            *(bool *)fed->skip_on.data = l->skip_pair.on;
        if (l->int8.on && !fed->holds_int8)
            dequantize_weights(fed->weights.data, l, l->scales);
        if (!l->int8.on && fed->holds_int8)
            TRY(read_weights(fed->weights.data, l));
        fed->holds_int8 = l->int8.on;
    }
    return OSG_OK;
}
