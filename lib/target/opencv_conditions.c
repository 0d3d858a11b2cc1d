#include "target/opencv_conditions.h"

#include "opset/precheck.h"
#include "target/checker.h"

bool opencv_has_empty_tensor(const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (output_fact(node, i)->count == 0)
            return !node_is(node, "Constant");
    return input_fact(node, 0)->count == 0;
}

bool opencv_gives_scalar(const osg_node *node)
{
    return output_fact(node, 0)->rank == 0;
}

bool opencv_uses_further_outputs(const osg_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (output_is_used(node, i))
            return true;
    return false;
}

bool opencv_has_further_outputs(const osg_node *node)
{
    return node->output_count > 1;
}

bool opencv_may_train(const osg_node *node)
{
    const fact *mode = input_fact(node, 2);
    return osg_node_input(node, 2) && !(mode->data && mode->range.high == 0);
}

bool opencv_has_axes(const osg_node *node)
{
    return input_fact(node, 1)->count != 0;
}

bool opencv_has_several_exponents(const osg_node *node)
{
    return input_fact(node, 1)->count != 1 || input_fact(node, 1)->rank > input_fact(node, 0)->rank;
}

bool opencv_has_crossed_bounds(const osg_node *node)
{
    const fact *low = input_fact(node, 1), *high = input_fact(node, 2);

    if (node->opset < 11)
        return attr_float(node, "min") > attr_float(node, "max");
    return low->data && high->data && low->count && high->count &&
           real_at(low, 0) > real_at(high, 0);
}

bool opencv_sums_inner_axis(const osg_node *node)
{
    const fact *axis = input_fact(node, 1);
    int rank = input_fact(node, 0)->rank;

    return axis->data && axis->count && from_front(int_at(axis, 0), rank) != rank - 1;
}

bool opencv_counts_vector_from_back(const osg_node *node)
{
    size_t count;
    const int64_t *axes = listed_ints(&count, node, attr_def(node, "axis") ? "axis" : "axes");
    const fact *axis = fact_of(osg_node_named_input(node, "axis"));

    return input_fact(node, 0)->rank == 1 &&
           ((count && axes[0] < 0) || (axis->data && axis->range.low < 0));
}

bool opencv_is_untransposed(const osg_node *node)
{
    return !attr_int(node, "transB") && !opencv_lacks_gemm(node);
}

bool opencv_is_not_a_matrix(const osg_node *node)
{
    return input_fact(node, 0)->rank != 2;
}

bool opencv_multiplies_vector(const osg_node *node)
{
    return input_fact(node, 0)->rank == 1 || input_fact(node, 1)->rank == 1;
}

bool opencv_has_small_operand(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (input_fact(node, i)->rank < 2)
            return true;
    return false;
}

bool opencv_gathers_by_computed_vector(const osg_node *node)
{
    return !is_literal(osg_node_input(node, 1)) && input_fact(node, 1)->rank < 2;
}

bool opencv_counts_pads_by_default(const osg_node *node)
{
    return opencv_is_from_pytorch(node) && opencv_has_pads(node);
}

/* It numbers the elements of each plane from 0, which only its own MaxUnpool expects. */
bool opencv_has_several_planes(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return x->rank != 4 || fixed_dim(x, 0) != 1 || fixed_dim(x, 1) != 1;
}

bool opencv_exposes_indices(const osg_node *node)
{
    return output_is_used(node, 1) && opencv_has_several_planes(node) &&
           !node_is(osg_sole_user(osg_node_output(node, 1)), "MaxUnpool");
}

bool opencv_unpools_foreign_indices(const osg_node *node)
{
    return opencv_has_several_planes(node) && !osg_produced_by(osg_node_input(node, 1), "MaxPool");
}

bool opencv_indexes_several_images(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return node->output_count > 1 && (x->rank != 4 || fixed_dim(x, 0) != 1);
}

bool opencv_repeats_constant_batch(const osg_node *node)
{
    const fact *b = input_fact(node, 1), *y = output_fact(node, 0);

    if (!is_literal(osg_node_input(node, 1)) || b->rank < 3 ||
        b->count == b->shape[b->rank - 2] * b->shape[b->rank - 1])
        return false;
    for (int i = 0; b->rank == y->rank && i + 2 < b->rank; i++)
        if (b->dims[i] != y->dims[i])
            return true;
    return b->rank != y->rank;
}

bool opencv_computes_one_state(const osg_node *node)
{
    const osg_value *h = osg_node_input(node, 5), *c = osg_node_input(node, 6);
    return (h && !is_literal(h)) != (c && !is_literal(c));
}

bool opencv_has_other_gru(const osg_node *node)
{
    for (size_t i = 1; i < 6; i++)
        if (i != 4 && !(osg_node_input(node, i) && is_literal(osg_node_input(node, i))))
            return true;
    return !attr_int(node, "linear_before_reset") || attr_int(node, "layout") ||
           !attr_is(node, "direction", "forward") || output_is_used(node, 1);
}

bool opencv_has_short_sequences(const osg_node *node)
{
    const fact *lengths = input_fact(node, 4), *x = input_fact(node, 0);
    int64_t steps = x->rank == 3 ? fixed_dim(x, attr_int(node, "layout") != 0) : -1;

    return osg_node_input(node, 4) && !(lengths->data && lengths->range.low == steps);
}

static bool is_dequantized_constant(const osg_value *value)
{
    const osg_node *dq = osg_produced_by(value, "DequantizeLinear");
    return dq && is_literal(osg_node_input(dq, 0));
}

bool opencv_has_computed_weights(const osg_node *node)
{
    for (size_t i = 1; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && !is_literal(value) && !is_dequantized_constant(value))
            return true;
    }
    return false;
}

/* It holds UINT8 as INT8, 128 lower, so the integers are right only between a pair. */
bool opencv_exposes_quantized(const osg_node *node)
{
    const osg_value *x = osg_node_input(node, 0), *y = osg_node_output(node, 0);

    if (!(ONLY(input_fact(node, 2)->type) & BYTE_INTS) || input_fact(node, 1)->rank > 1)
        return true;
    if (node_is(node, "DequantizeLinear"))
        return !is_literal(x) && !osg_produced_by(x, "QuantizeLinear");
    return !node_is(osg_sole_user(y), "DequantizeLinear");
}

bool opencv_ends_in_ones(const osg_node *node)
{
    const fact *x = input_fact(node, 0);

    for (int64_t i = MAX(from_front(attr_int(node, "axis"), x->rank), 0); i < x->rank; i++)
        if (fixed_dim(x, (int)i) != 1)
            return false;
    return x->rank != 1 || x->count == 1;
}

bool opencv_has_other_transform(const osg_node *node)
{
    const fact *axis = input_fact(node, 2);
    bool is_default = node->opset < 20 || (axis->data && axis->count && int_at(axis, 0) == 1) ||
                      (!osg_node_input(node, 2) && input_fact(node, 0)->rank == 3);

    return !is_default || (attr_int(node, "inverse") && attr_int(node, "onesided"));
}

bool opencv_takes_scalar(const osg_node *node)
{
    return input_fact(node, 0)->rank == 0 && !is_literal(osg_node_input(node, 0));
}

bool opencv_is_of_a_line(const osg_node *node)
{
    return input_fact(node, 0)->rank == 3;
}

bool opencv_is_lopsided_line(const osg_node *node)
{
    return opencv_is_of_a_line(node) && opencv_has_lopsided_pads(node);
}

bool opencv_reduces_single_elements(const osg_node *node)
{
    const fact *x = input_fact(node, 0), *y = output_fact(node, 0);
    size_t count;

    listed_ints(&count, node, "axes");
    return count && x->count > 0 && x->count == y->count;
}

bool opencv_may_be_tall(const osg_node *node)
{
    const fact *x = input_fact(node, 0);
    return x->rank < 2 || osg_dim_at_most(x->dims[x->rank - 2], x->dims[x->rank - 1]) != YES;
}

bool opencv_has_one_exponent(const osg_node *node)
{
    return input_fact(node, 1)->count == 1;
}

bool opencv_has_one_output(const osg_node *node)
{
    return node->output_count == 1;
}

bool opencv_lacks_last_state(const osg_node *node)
{
    return node->input_count == 5 || node->input_count == 6;
}

bool opencv_has_empty_range(const osg_node *node)
{
    return output_fact(node, 0)->count == 0;
}

void opencv_scan_constants(checker *c, const rule *r)
{
    EACH_INITIALIZER (value, c->model->graph)
        if (r->is_faulty_constant(value->tensor))
            flag_value(c, r, value, NULL);
    EACH_NODE (node, c->model->graph)
        if (node_constant(node) && osg_node_output(node, 0) &&
            r->is_faulty_constant(node_constant(node)))
            flag_value(c, r, node->outputs[0], NULL);
}

bool opencv_is_external(const osg_tensor *tensor)
{
    weight_storage storage = tensor->model->storage;
    return storage == STORE_AS_LOADED ? tensor->external : storage == STORE_EXTERNAL;
}

bool opencv_is_unread_by_4_6(const osg_tensor *tensor)
{
    return tensor->count && !(ONLY(tensor->type) & (ONLY(OSG_FLOAT) | INDEX_INTS | BYTE_INTS));
}

bool opencv_is_unread_by_4_10(const osg_tensor *tensor)
{
    return opencv_is_unread_by_4_6(tensor) && !(ONLY(tensor->type) & FLOATS);
}

bool opencv_is_unread_by_5(const osg_tensor *tensor)
{
    return !(ONLY(tensor->type) & (NUMBERS | BFLOAT | ONLY(OSG_BOOL)));
}

void opencv_scan_inputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++) {
        osg_value *input = osg_graph_input(c->model->graph, i);
        if (!input->tensor && r->is_faulty(fact_of(input)))
            flag_value(c, r, input, NULL);
    }
}

static bool is_fed_and_read(const osg_value *input)
{
    return !input->tensor && value_is_used(input);
}

/* An unread input fails if it is fed. Before one that is read, it also fails if it is not. */
void opencv_scan_unread_inputs(checker *c, const rule *r)
{
    const osg_graph *graph = c->model->graph;
    size_t needed = osg_graph_input_count(graph);

    while (needed && !is_fed_and_read(osg_graph_input(graph, needed - 1)))
        needed--;
    for (size_t i = 0; needed && i < osg_graph_input_count(graph); i++) {
        osg_value *input = osg_graph_input(graph, i);
        if (!input->tensor && !value_is_used(input) && (i < needed) == (r->shown.severity == ERROR))
            flag_value(c, r, input, NULL);
    }
}

bool opencv_is_half(const fact *f)
{
    return f->type == OSG_FLOAT16;
}

bool opencv_is_unfit_for_4(const fact *f)
{
    return !(ONLY(f->type) & NUMBERS) || f->type == OSG_UINT32;
}

bool opencv_is_unfit_for_5(const fact *f)
{
    return !(ONLY(f->type) & (NUMBERS | BFLOAT | ONLY(OSG_BOOL))) || f->rank < 0;
}

void opencv_scan_constant_outputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < osg_graph_output_count(c->model->graph); i++) {
        osg_value *output = osg_graph_output(c->model->graph, i);
        if (is_literal(output))
            flag_value(c, r, output, NULL);
    }
}

/* The importer takes the batch of an input of rank 3 or more for 1, and any other open dim for 0.
 */
bool opencv_is_open_beyond_batch(const fact *f)
{
    for (int i = f->rank >= 3; i < f->rank; i++)
        if (fixed_dim(f, i) < 0)
            return true;
    return f->rank < 0;
}

static bool ignores_sizes(const osg_node *node)
{
    if (has_word(BROADCASTERS, node->op_type))
        return node->input_count != 2 || is_literal(node->inputs[0].value) ||
               is_literal(node->inputs[1].value) ||
               fact_same_shape(input_fact(node, 0), input_fact(node, 1));
    return has_word(OPENCV_ACTIVATIONS
                    " " WINDOW_POOLS " BatchNormalization Cast Concat Constant Conv ConvTranspose "
                    "Dropout Gemm GlobalAveragePool GlobalMaxPool Identity LogSoftmax MatMul Pad "
                    "Pow PRelu Resize Softmax Transpose Upsample",
                    node->op_type);
}

static bool bakes_batch(const osg_node *node, int release)
{
    if (node_is(node, "Flatten"))
        return from_front(attr_int(node, "axis"), input_fact(node, 0)->rank) != 1;
    return has_word("DepthToSpace Einsum Expand GRU LSTM SpaceToDepth Squeeze Unsqueeze",
                    node->op_type) ||
           (release == OPENCV_4_6 &&
            has_word("Gather InstanceNormalization " OPENCV_REDUCTIONS, node->op_type));
}

void opencv_scan_baked_sizes(checker *c, const rule *r)
{
    int release = table_of(c->target, r)->version;
    bool is_dynamic = false;

    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++)
        is_dynamic |= opencv_is_open_beyond_batch(fact_of(osg_graph_input(c->model->graph, i)));
    EACH_NODE (node, c->model->graph) {
        if (!node_is(node, node->op_type) || opencv_reads_only_constants(node))
            continue;
        bool is_flat = node_is(node, "Flatten") && !bakes_batch(node, release);
        if (is_dynamic ? !ignores_sizes(node) && !is_flat
                       : bakes_batch(node, release) && !input_fact(node, 0)->shape)
            flag_node(c, r, node, (mention){0});
    }
}

bool opencv_computes_signed_indices(const osg_node *node)
{
    return opencv_misreads_indices(node) && !input_fact(node, 1)->data;
}
