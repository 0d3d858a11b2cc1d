/* What DeepStream's nvinfer needs beyond its TensorRT. After parsing, it sets dim 0 of each input
 * to -1 and builds for 1 to batch-size; it takes dim 0 of each output for the batch. */
#include "target/tensorrt.h"

#define BUILDER "DeepStream, nvdsinfer_model_builder.cpp"
#define CONTEXT "DeepStream, nvdsinfer_context_impl.cpp"

typedef VEC(osg_value *) value_list;

/* The parser takes an input that has an initializer for a constant. */
static value_list fed_inputs(checker *c)
{
    value_list fed = {0};

    for (size_t i = 0; i < osg_graph_input_count(c->model->graph); i++) {
        osg_value *input = osg_graph_input(c->model->graph, i);
        if (!input->tensor && !vec_push(&c->scratch, &fed, input))
            break;
    }
    return fed;
}

static dim leading_dim(const osg_value *value)
{
    return fact_of(value)->rank > 0 ? fact_of(value)->dims[0] : NULL;
}

/* Dim 0 of the first input, or NULL. */
static dim batch_of(checker *c)
{
    value_list fed = fed_inputs(c);
    return fed.count ? leading_dim(fed.at[0]) : NULL;
}

static bool is_number(dim d)
{
    int64_t n;
    return osg_dim_as_int(&n, d);
}

static bool has_dynamic_sample(const fact *f)
{
    for (int i = 1; i < f->rank; i++)
        if (!is_number(f->dims[i]))
            return true;
    return false;
}

static void scan_static_batch(checker *c, const rule *r)
{
    value_list fed = fed_inputs(c);

    for (size_t i = 0; i < fed.count; i++)
        if (leading_dim(fed.at[i]) && is_number(leading_dim(fed.at[i])))
            flag_value(
                c, r, fed.at[i],
                arena_printf(&c->scratch, " (dim 0 is %s)", osg_dim_text(leading_dim(fed.at[i]))));
}

/* Whether `d` varies with dim 0 of some input: to nvinfer each of those is the batch. */
static bool mentions_batch(value_list fed, dim d)
{
    for (size_t i = 0; i < fed.count; i++) {
        dim first = leading_dim(fed.at[i]);
        if (first && !is_number(first) && dim_mentions(d, first))
            return true;
    }
    return false;
}

static bool follows_batch(value_list fed, const fact *f)
{
    for (int i = 0; i < f->rank; i++)
        if (osg_dim_flags_of(f->dims[i]) & OSG_DIM_UNNAMED || mentions_batch(fed, f->dims[i]))
            return true;
    return f->rank < 0;
}

/* Whether the node's result has a size that cannot grow with the batch. */
static bool bakes_batch(const checker *c, const osg_node *node, value_list fed, dim batch)
{
    const osg_value *x = osg_node_input(node, 0);
    const fact *y = fact_of(osg_node_output(node, 0));

    if (is_foldable(c, x))
        return false;
    if (!is_number(batch))
        return fact_of(x)->rank > 0 && mentions_batch(fed, leading_dim(x)) &&
               !follows_batch(fed, y);
    /* The parser works out a Flatten's output shape from the input shape that it sees. */
    if (node_is(node, "Flatten"))
        return y->shape != NULL;
    const osg_value *shape = osg_node_input(node, node_is(node, "Reshape") ? 1 : 3);
    const fact *f = fact_of(shape);
    return f->data && f->count &&
           (f->range.low > 0 || (int_at(f, 0) > 0 && leading_dim(x) == batch));
}

static void scan_baked_batch(checker *c, const rule *r)
{
    value_list fed = fed_inputs(c);
    dim batch = batch_of(c);

    for (size_t i = 0; batch && i < c->nodes.count; i++) {
        osg_node *node = c->nodes.at[i];
        if (node_is(node, node->op_type) && has_word(r->shown.operators, node->op_type) &&
            bakes_batch(c, node, fed, batch))
            flag_node(c, r, node, (mention){0});
    }
}

/* Whether the value's rows are known to be the samples. `rows` has that for each node by id. */
static bool has_sample_rows(const osg_value *value, const bool *rows, dim batch)
{
    if (!value || leading_dim(value) != batch)
        return false;
    return value->producer ? rows[value->producer->id] : !value->tensor;
}

static bool keeps_first_axis(const osg_node *node)
{
    const osg_attr *perm = osg_node_attr(node, "perm");
    return !node_is(node, "Transpose") || (perm && perm->count && !*osg_attr_ints(perm));
}

static void scan_mixed_samples(checker *c, const rule *r)
{
    dim batch = batch_of(c);
    bool *rows = NEW_ARRAY(&c->scratch, bool, c->model->node_ids);
    int64_t samples, left;

    if (!rows || !batch || !osg_dim_as_int(&samples, batch))
        return;
    EACH_NODE (node, c->model->graph) {
        for (size_t i = 0; i < node->input_count; i++)
            rows[node->id] |= has_sample_rows(node->inputs[i].value, rows, batch);
        rows[node->id] &=
            node_is(node, node->op_type) && keeps_first_axis(node) && !node_is(node, "Shape");
        dim first = leading_dim(osg_node_output(node, 0));
        if (node_is(node, "Reshape") && has_sample_rows(node->inputs[0].value, rows, batch) &&
            first && osg_dim_as_int(&left, first) && left > 1 && left < samples)
            flag_node(c, r, node,
                      (mention){.detail = arena_printf(
                                    &c->scratch, " from %s to %s",
                                    fact_shape_text(&c->scratch, fact_of(node->inputs[0].value)),
                                    fact_shape_text(&c->scratch, fact_of(node->outputs[0])))});
    }
}

static void scan_data_sized_outputs(checker *c, const rule *r)
{
    bool any = false;

    for (size_t i = 0; i < c->model->graph->outputs.count; i++) {
        osg_value *output = osg_graph_output(c->model->graph, i);
        if (!output || !is_data_sized(c, output))
            continue;
        flag_value(c, r, output, NULL);
        any = true;
    }
    for (size_t i = 0; any && i < c->nodes.count; i++)
        if (is_marked(c, c->nodes.at[i], SIZES_BY_DATA))
            flag_node(c, r, c->nodes.at[i], (mention){"The output of "});
}

/* nvinfer gives all inputs one batch, whatever they call it. */
static bool is_batch(value_list fed, dim d)
{
    dim batch = NULL;

    for (size_t i = 0; i < fed.count; i++) {
        dim first = leading_dim(fed.at[i]);
        if (!first || is_number(first))
            continue;
        batch = batch ? batch : first;
        d = dim_substitute(d, first, batch);
    }
    return d == batch;
}

static void scan_unbatched_outputs(checker *c, const rule *r)
{
    value_list fed = fed_inputs(c);
    dim batch = batch_of(c);

    for (size_t i = 0; batch && i < c->model->graph->outputs.count; i++) {
        osg_value *output = osg_graph_output(c->model->graph, i);
        dim first = leading_dim(output);
        if (fact_of(output)->rank < 0 || first == batch || is_data_sized(c, output))
            continue;
        /* A plugin's result may well have the batch. */
        if (first && (osg_dim_flags_of(first) & OSG_DIM_UNNAMED) && c->has_unknown_operators)
            continue;
        if (!first || !is_batch(fed, first))
            flag_value(c, r, output, NULL);
    }
}

static bool is_channels(dim d)
{
    return dim_is(d, 1) || dim_is(d, 3) || !is_number(d);
}

static bool is_not_image(const fact *f)
{
    return f->rank >= 0 && (f->rank != 4 || !(is_channels(f->dims[1]) || is_channels(f->dims[3])));
}

/* The parser declares DOUBLE as FLOAT. */
static bool is_image_of_other_type(const fact *f)
{
    return f->rank == 4 && !is_not_image(f) && f->type != OSG_FLOAT && f->type != OSG_DOUBLE;
}

static bool has_channels_last(const fact *f)
{
    return f->rank == 4 && is_number(f->dims[3]) && is_channels(f->dims[3]) &&
           !(is_number(f->dims[1]) && is_channels(f->dims[1]));
}

static void scan_first_input(checker *c, const rule *r)
{
    value_list fed = fed_inputs(c);

    if (fed.count && r->is_faulty(fact_of(fed.at[0])))
        flag_value(c, r, fed.at[0], NULL);
}

static void scan_further_inputs(checker *c, const rule *r)
{
    value_list fed = fed_inputs(c);

    for (size_t i = 1; i < fed.count; i++)
        if (!r->is_faulty || r->is_faulty(fact_of(fed.at[i])))
            flag_value(c, r, fed.at[i], NULL);
}

static void scan_wide_outputs(checker *c, const rule *r)
{
    for (size_t i = 0; i < c->model->graph->outputs.count; i++)
        if (fact_of(osg_graph_output(c->model->graph, i))->type == OSG_INT64)
            flag_value(c, r, osg_graph_output(c->model->graph, i), NULL);
}

const rule nvinfer_rules[] = {
    {{"mixed-samples", ERROR, "Reshape",
      "packs several samples into each row, so the runtime cannot run it at another batch-size",
      BUILDER},
     .scan = scan_mixed_samples,
     .advice = "No pass can cure it: cut the model before this node, or export it with one sample "
               "in each row."},
    {{"baked-batch", ERROR, "Flatten Reshape Resize",
      "has the export's batch fixed in its output shape, so in the runtime it fails or mixes the "
      "samples at any other batch-size",
      BUILDER},
     .scan = scan_baked_batch,
     .cure = "dynamic-batch",
     .of_batch = true},
    {{"static-batch", ERROR, NULL,
      "has a fixed batch, but the runtime runs every batch from 1 to batch-size", BUILDER},
     .scan = scan_static_batch,
     .of_batch = true,
     .cure = "dynamic-batch",
     .advice = "A batch of 1 does run at batch-size=1: for that, check with a tensorrt target."},
    {{"data-sized-output", ERROR, NULL,
      "has a shape that depends on the data, but the runtime needs buffers of fixed size", CONTEXT},
     .scan = scan_data_sized_outputs,
     .cure = STATIC_SHAPES,
     .advice = "Cut the model with fix --cut, and decode in a custom parser."},
    {{"unbatched-output", ERROR, NULL,
      "does not have the batch as its dim 0, which the runtime requires", CONTEXT},
     .scan = scan_unbatched_outputs,
     .cure = "dynamic-batch",
     .advice = "Remove the output, or cut the model before it."},
    {{"open-input-size", ERROR, NULL,
      "has dynamic dims after the batch, which the runtime can set for the first input only",
      BUILDER},
     .scan = scan_further_inputs,
     .is_faulty = has_dynamic_sample,
     .advice = "Fix them with set-input-shapes.",
     .asks = INPUT_SIZES},
    {{"open-input-size", WARNING, NULL,
      "has dynamic dims after the batch, which the runtime needs to be given", BUILDER},
     .scan = scan_first_input,
     .is_faulty = has_dynamic_sample,
     .advice = "Set infer-dims=C;H;W, or fix them with set-input-shapes.",
     .asks = INPUT_SIZES},
    {{"image-type", ERROR, NULL,
      "is an image that is not FLOAT, but the runtime always writes FLOAT, and overruns or "
      "misfills "
      "its buffer",
      "DeepStream, nvdsinfer_conversion.cu"},
     .scan = scan_first_input,
     .is_faulty = is_image_of_other_type,
     .cure = "preprocess: {input: $VALUE, type: float}",
     .advice = "Keep the image FLOAT: leave it out of convert-fp16's inputs, and give preprocess "
               "no type."},
    {{"image-layout", ERROR, NULL,
      "has its channels last, but the runtime reads its dims as C, H and W", CONTEXT},
     .scan = scan_first_input,
     .is_faulty = has_channels_last,
     .cure = "preprocess: {input: $VALUE, layout: NCHW, model-layout: NHWC}",
     .advice = "It does run with network-input-order=1 and infer-dims=C;H;W: for that, check with "
               "a tensorrt target."},
    {{"input-not-image", WARNING, NULL,
      "is not a batch of images with 1 or 3 channels, as the runtime expects", CONTEXT},
     .scan = scan_first_input,
     .is_faulty = is_not_image,
     .advice = "Feed it as a preprocessed tensor."},
    {{"further-input", WARNING, NULL, "is not the first input, so the runtime does not fill it",
      CONTEXT},
     .scan = scan_further_inputs,
     .advice = "Fill it from a custom library, or make it a constant."},
    {{"int64-output", WARNING, NULL,
      "is INT64, which the runtime delivers as 64 bits, where releases with TensorRT 8 gave INT32",
      "onnx-tensorrt, docs/Changelog.md"},
     .since = DS_7_1,
     .scan = scan_wide_outputs,
     .advice = "Read 64 bits in the output parser, or run narrow-int64: {outputs: true}."},
    {{NULL}},
};
