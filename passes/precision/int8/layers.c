/* Which layers can be quantised, and which tensors get a pair for them. */
#include "int8.h"

typedef struct finder {
    quantizer *q;
    map sites;      /* by value */
    map users;      /* the first layer of each stored weight */
    size_t *depths; /* by node: the most layers on a path to it */
} finder;

bool is_convolution(const osg_node *node)
{
    return node_is(node, "Conv") || node_is(node, "ConvTranspose");
}

bool is_float_or_half(osg_dtype type)
{
    return type == OSG_FLOAT || type == OSG_FLOAT16;
}

osg_tensor *constant_behind(const osg_value *value, bool *transposed)
{
    while (value && is_float_or_half(osg_inferred_dtype(value))) {
        const osg_node *from = value->producer;

        if (osg_value_constant(value))
            return osg_value_constant(value);
        if (transposed && node_is(from, "Transpose") && osg_inferred_rank(value) == 2) {
            const osg_attr *perm = osg_node_attr(from, "perm");
            *transposed ^= !perm || osg_attr_ints(perm)[0] != 0;
        } else if (!node_is(from, "Identity") && !node_is(from, "Cast")) {
            break;
        }
        value = osg_node_input(from, 0);
    }
    return NULL;
}

static bool is_dequantized(const osg_value *value)
{
    while (node_is(value->producer, "Transpose") || node_is(value->producer, "Cast"))
        value = osg_node_input(value->producer, 0);
    return value->producer && osg_node_has_trait(value->producer, OSG_TRAIT_QUANTIZES);
}

bool has_int8_form(const osg_node *node)
{
    return is_convolution(node) || node_is(node, "Gemm") || node_is(node, "MatMul");
}

static void describe_weights(layer *l)
{
    const osg_node *node = l->node;
    weight_layout *w = &l->layout;

    l->rank = l->stored->rank;
    for (int i = 0; i < l->rank; i++)
        l->dims[i] = l->stored->dims[l->transposed ? 1 - i : i];
    *w = (weight_layout){(size_t)l->dims[0], (size_t)l->dims[1], 1, 1};
    for (int i = 2; i < l->rank; i++)
        w->taps *= (size_t)l->dims[i];
    if (is_convolution(node))
        w->groups = (size_t)osg_node_int(node, "group");
    w->outputs_first =
        node_is(node, "Conv") || (node_is(node, "Gemm") && osg_node_int(node, "transB"));
}

static const char *find_obstacle(const quantizer *q, layer *l)
{
    const osg_node *node = l->node;
    const osg_value *x = osg_node_input(node, 0), *w = osg_node_input(node, 1);

    l->was_int8 = is_dequantized(x) && is_dequantized(w);
    if (is_dequantized(x) || is_dequantized(w))
        return "it is quantised already";
    if (osg_setting_selects(osg_rewriter_option(q->rw, "keep"), selection_name(node)))
        return "\"keep\" names it";
    if (!is_float_or_half(osg_inferred_dtype(w)))
        return "it computes in neither FLOAT nor FLOAT16";
    if (w->input && w->tensor)
        return "a caller may replace its weights, which are an input too";
    l->stored = constant_behind(w, &l->transposed);
    if (!l->stored)
        return "its second operand is computed, and no stored weight";
    if (constant_behind(x, &(bool){false}))
        return "both its operands are constant; run fold-constants first";
    if (!l->stored->count || l->stored->rank < 2 || (l->stored->rank > 2 && !is_convolution(node)))
        return "its weights are no matrix";
    describe_weights(l);
    if (l->layout.groups != 1 && !l->layout.outputs_first)
        return "the output channels of a ConvTranspose with groups lie along no one axis";
    return NULL;
}

static site *site_for(finder *f, osg_value *value, osg_dtype type, int trailing, size_t channels)
{
    site *first = map_get(&f->sites, pointer_key(value)), *s = first;

    while (s && s->trailing != trailing)
        s = s->namesake;
    if (s)
        return s;
    if (!(s = NEW(f->q->memory, site)))
        return NULL;
    *s = (site){value, type, trailing, channels, f->q->sites.count, .namesake = first};
    return map_put(&f->sites, pointer_key(value), s) && vec_push(f->q->memory, &f->q->sites, s)
               ? s
               : NULL;
}

static osg_status connect_layer(finder *f, layer *l)
{
    const osg_node *node = l->node;
    int trailing = node_is(node, "Gemm") ? osg_node_int(node, "transA") != 0 : l->rank - 2;
    layer *first = map_get(&f->users, pointer_key(l->stored));

    l->input = site_for(f, osg_node_input(node, 0), osg_inferred_dtype(osg_node_input(node, 1)),
                        trailing, input_channels(l));
    if (!l->input || !vec_push(f->q->memory, &l->input->layers, l))
        return OSG_ERR_MEMORY;
    if (!first)
        return map_put(&f->users, pointer_key(l->stored), l) ? OSG_OK : OSG_ERR_MEMORY;
    if (first->transposed == l->transposed && first->input->type == l->input->type &&
        first->layout.outputs_first == l->layout.outputs_first)
        l->tied = first->tied = first;
    return OSG_OK;
}

static size_t depth_of(const finder *f, const osg_value *value)
{
    return value && value->producer ? f->depths[value->producer->id] : 0;
}

/* Whether the node only scales or shifts the channels of what the layer before it gives. */
static bool finishes_layer(const osg_node *node)
{
    return node_is(node, "BatchNormalization") ||
           (node_is(node, "Add") && (constant_behind(osg_node_input(node, 0), NULL) ||
                                     constant_behind(osg_node_input(node, 1), NULL)));
}

static bool comes_from_convolution(const osg_value *value)
{
    while (value_has_one_use(value) && finishes_layer(value->producer))
        value = osg_node_input(value->producer,
                               constant_behind(osg_node_input(value->producer, 0), NULL) != NULL);
    return value_has_one_use(value) && is_convolution(value->producer);
}

static bool may_have_same_shape(const osg_value *a, const osg_value *b)
{
    int rank = osg_inferred_rank(a), other = osg_inferred_rank(b);

    for (int i = 0; i < rank && rank == other; i++)
        if (osg_dim_equal(osg_dim_of(a, i), osg_dim_of(b, i)) == OSG_NO)
            return false;
    return rank == other || rank < 0 || other < 0;
}

/* TensorRT fuses a residual Add into the convolution before it if the other operand is INT8. Where
 * both come from convolutions, the one on the shorter path is the skip. */
static osg_status connect_skip(finder *f, layer *l)
{
    const osg_value *result = l->node->outputs[0];
    const osg_node *add = osg_sole_user(result);

    for (; finishes_layer(add); add = osg_sole_user(result))
        result = add->outputs[0];
    if (!node_is(add, "Add") || add->graph != l->node->graph)
        return OSG_OK;

    size_t index = osg_node_input(add, 0) == result;
    osg_value *other = osg_node_input(add, index);
    bool is_main_path = depth_of(f, result) + index > depth_of(f, other);
    if (is_dequantized(other) || !may_have_same_shape(result, other) ||
        (comes_from_convolution(other) && !is_main_path))
        return OSG_OK;
    l->skip_use = (operand){add, index};
    l->skip = site_for(f, other, l->input->type, l->input->trailing, 0);
    if (!l->skip)
        return OSG_ERR_MEMORY;
    l->skip->is_skip = true;
    return OSG_OK;
}

static osg_status add_layer(finder *f, const osg_node *node)
{
    quantizer *q = f->q;
    layer *l = NEW(q->memory, layer);

    if (!l || !vec_push(q->memory, &q->layers, l))
        return OSG_ERR_MEMORY;
    *l = (layer){node, q->layers.count - 1};
    l->obstacle = find_obstacle(q, l);
    return l->obstacle ? OSG_OK : connect_layer(f, l);
}

osg_status list_candidates(quantizer *q)
{
    q->candidates.count = 0;
    for (size_t i = 0; i < q->layers.count; i++)
        if (!q->layers.at[i]->obstacle && !vec_push(q->memory, &q->candidates, q->layers.at[i]))
            return OSG_ERR_MEMORY;
    return OSG_OK;
}

static osg_status walk_graph(finder *f)
{
    quantizer *q = f->q;

    EACH_NODE (node, q->rw->model->graph) {
        bool is_layer = has_int8_form(node) && !node_is_unused(node);
        for (size_t i = 0; i < node->input_count; i++)
            f->depths[node->id] =
                MAX(f->depths[node->id], depth_of(f, osg_node_input(node, i)) + is_layer);
        if (is_layer)
            TRY(add_layer(f, node));
    }
    TRY(list_candidates(q));
    for (size_t i = 0; i < q->candidates.count; i++)
        if (is_convolution(q->candidates.at[i]->node))
            TRY(connect_skip(f, q->candidates.at[i]));
    return OSG_OK;
}

osg_status find_layers(quantizer *q)
{
    finder f = {
        q, {.ctx = q->ctx}, {.ctx = q->ctx}, NEW_ARRAY(q->memory, size_t, q->rw->model->node_ids)};
    osg_status status = f.depths ? walk_graph(&f) : OSG_ERR_MEMORY;

    map_free(&f.sites);
    map_free(&f.users);
    return status;
}
