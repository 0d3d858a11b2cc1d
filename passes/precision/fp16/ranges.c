/* Runs the original. What comes near overflow there computes in FLOAT, and what never runs stays as
 * it is, since nothing vouches for it. */
#include "fp16.h"
#include "ir/twin.h"
#include "runtime/demanding.h"
#include "runtime/rounded.h"

#include <math.h>

/* How many times larger than measured a tensor may become. Generated inputs say less. */
enum { SAMPLE_MARGIN = 4, GENERATED_MARGIN = 8 };

typedef struct probe {
    uint32_t id;      /* of the value that is measured */
    osg_value *shown; /* that value, or its peak once that has left a subgraph */
} probe;

typedef struct surveyor {
    converter *c;
    bench *b;
    osg_model *twin;
    session session;
    VEC(probe) probes;
    const char **names;    /* the model's outputs, then the probes */
    tensor_range *ranges;  /* by id */
    tensor_range *extreme; /* the same, on the input with outliers */
    bool *filled;          /* for each output: some input gave it a finite number other than 0 */
} surveyor;

/* Only the main graph's tensors can be fetched, so a subgraph returns the peaks of its own. */

static osg_status emit_last(osg_value **out, osg_graph *graph, const char *op_type, osg_value *x)
{
    osg_node *node;

    TRY(osg_node_new(&node, graph, NULL, "", op_type, &x, 1, 1));
    *out = node->outputs[0];
    return OSG_OK;
}

static osg_status return_peak(osg_graph *body, osg_value *value, bool is_peak)
{
    if (!is_peak)
        TRY(emit_last(&value, body, "Abs", value));
    TRY(emit_last(&value, body, "ReduceMax", value));
    TRY(osg_node_set_int(value->producer, "keepdims", 0));
    TRY(osg_graph_add_output(body, value));
    return osg_value_declare(value, OSG_FLOAT, 0, NULL);
}

static osg_status return_no_peak(osg_graph *body)
{
    osg_tensor *none;
    osg_value *value;

    TRY(osg_tensor_new(&none, body->model, OSG_FLOAT, 0, NULL, &(float){-INFINITY}));
    TRY(emit_last(&value, body, "Constant", NULL));
    TRY(osg_node_set_tensor(value->producer, "value", none));
    return return_peak(body, value, true);
}

/* For a Loop or a Scan, the new outputs are scan outputs. */
static osg_status lift_probes(surveyor *s, osg_node *node, size_t first)
{
    size_t count = node->output_count;
    osg_value **outputs = NEW_ARRAY(&s->twin->arena, osg_value *, count + s->probes.count - first);

    if (!outputs)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        outputs[i] = node->outputs[i];
    node->outputs = outputs;
    for (probe *p = s->probes.at + first; p < s->probes.at + s->probes.count; p++) {
        EACH_SUBGRAPH (body, node)
            TRY(body == p->shown->graph ? return_peak(body, p->shown, p->shown->id != p->id)
                                        : return_no_peak(body));
        const char *name = fresh_name(s->twin, "peak");
        if (!name || !(p->shown = value_named(node->graph, name)))
            return OSG_ERR_MEMORY;
        node_set_output(node, node->output_count++, p->shown);
    }
    return OSG_OK;
}

static bool can_lift(const osg_node *node)
{
    size_t state = node_is(node, "Loop"); /* its body also returns the condition */

    return (node_is(node, "If") || node_is(node, "Loop") ||
            (node_is(node, "Scan") && node->opset >= 9 &&
             !osg_node_attr(node, "scan_output_axes") &&
             !osg_node_attr(node, "scan_output_directions"))) &&
           node_next_graph(node, NULL)->outputs.count == node->output_count + state;
}

/* A tensor that only rearranges another needs no probe of its own. */
static const osg_value *measured_as(const osg_value *value)
{
    for (const osg_node *node; (node = value->producer);) {
        const osg_value *source = osg_node_input(node, 0);
        if (!(node_has(node, RESHAPES) || node_is(node, "Transpose")) ||
            source->graph != node->graph || osg_value_constant(source))
            break;
        value = source;
    }
    return value;
}

/* Nodes that may compute in FLOAT16 need the magnitudes on both their sides. */
static bool needs_probe(const converter *c, const osg_value *value)
{
    if (!value_is(c, value, WAS_FLOAT) || osg_value_constant(value) || measured_as(value) != value)
        return false;
    EACH_USE (use, value)
        if (use->node && use->node->id < c->node_ids &&
            (c->limits[use->node->id] != EXACT || node_has(use->node, MOVES | RESHAPES)))
            return true;
    return value->producer && c->limits[value->producer->id] != EXACT;
}

static osg_status add_probe(surveyor *s, osg_value *value)
{
    return !needs_probe(s->c, value) ||
                   vec_push(&s->twin->arena, &s->probes, ((probe){value->id, value}))
               ? OSG_OK
               : OSG_ERR_MEMORY;
}

static osg_status place_probes(surveyor *s, osg_graph *graph)
{
    for (size_t i = 0; i < osg_graph_input_count(graph); i++)
        TRY(add_probe(s, osg_graph_input(graph, i)));
    EACH_NODE (node, graph) {
        size_t first = s->probes.count;
        if (node->has_graphs && can_lift(node)) {
            EACH_SUBGRAPH (body, node)
                TRY(place_probes(s, body));
            TRY(lift_probes(s, node, first));
        }
        for (size_t i = 0; i < node->output_count; i++)
            TRY(add_probe(s, node->outputs[i]));
    }
    return OSG_OK;
}

static osg_status open_probes(surveyor *s)
{
    osg_model *model = s->c->rw->model;
    size_t outputs = s->b->output_count, added = 0;

    TRY(model_twin(&s->twin, model));
    TRY(analyse_model(s->twin));
    TRY(place_probes(s, s->twin->graph));

    extra_output *extra = NEW_ARRAY(&s->twin->arena, extra_output, s->probes.count);
    s->b->outputs = s->names = NEW_ARRAY(&s->c->rw->arena, const char *, outputs + s->probes.count);
    if (!extra || !s->names)
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < outputs; i++)
        if (!(s->names[i] =
                  arena_strdup(&s->c->rw->arena, osg_graph_output(model->graph, i)->name)))
            return OSG_ERR_MEMORY;
    for (size_t i = 0; i < s->probes.count; i++) {
        s->names[outputs + i] = s->probes.at[i].shown->name;
        if (!s->probes.at[i].shown->output_count)
            extra[added++] = (extra_output){s->names[outputs + i], OSG_FLOAT};
    }
    TRY(round_halves(s->twin));
    osg_status status = session_open(&s->session, s->twin, extra, added, false);
    if (status != OSG_ERR_REFUSED)
        return status;
    return fail(
        model->ctx, status,
        "ONNX Runtime cannot load the model, so nothing can be measured: %s. Convert before "
        "the step that it cannot run, or unchecked, with \"measure: false\"",
        model->ctx->message);
}

/* Running */

static osg_status note_extremes(void *payload, size_t sample, const array *tensors)
{
    surveyor *s = payload;

    (void)sample;
    for (size_t i = 0; i < s->probes.count; i++)
        range_add(&s->extreme[s->probes.at[i].id], &tensors[s->b->output_count + i]);
    return OSG_OK;
}

static bool is_filled(const array *a)
{
    tensor_range range = {0};

    for (size_t i = 0; !a->dtype && i < a->count; i++)
        if (is_filled((const array *)a->data + i))
            return true;
    range_add(&range, a);
    return is_real(a->dtype) ? range_magnitude(&range) > 0 : a->dtype && a->count;
}

static osg_status note_sample(void *payload, size_t sample, const array *tensors)
{
    surveyor *s = payload;

    (void)sample;
    for (size_t i = 0; i < s->b->output_count; i++) {
        s->filled[i] = s->filled[i] || is_filled(&tensors[i]);
        TRY(spool_write(&s->b->expected, &tensors[i]));
    }
    for (size_t i = 0; i < s->probes.count; i++)
        range_add(&s->ranges[s->probes.at[i].id], &tensors[s->b->output_count + i]);
    return OSG_OK;
}

static osg_status require_filled_outputs(const surveyor *s)
{
    const osg_graph *graph = s->c->rw->model->graph;

    for (size_t i = 0; i < s->b->output_count; i++)
        if (!s->filled[i] && !value_is(s->c, osg_graph_output(graph, i), FIXED))
            return fail(graph->model->ctx, OSG_ERR_REFUSED,
                        "the output \"%s\" is empty, 0 or not finite on all generated inputs, so "
                        "they cannot vouch for the result. Give real inputs with \"samples\"",
                        s->names[i]);
    return OSG_OK;
}

static osg_status run_original(surveyor *s)
{
    sample_set *samples = &s->b->samples;

    TRY(open_probes(s));
    size_t count = s->b->output_count + s->probes.count;
    if (samples->files.count)
        return visit_samples(&s->session, samples, s->names, count, "measure ranges", note_sample,
                             s);
    TRY(visit_demanding(&s->session, samples, &s->c->rw->arena, s->names, count,
                        &(demanding_visitors){note_sample, note_extremes, s}));
    return require_filled_outputs(s);
}

/* Limits */

static bool nears_overflow(const surveyor *s, const osg_value *value, int margin)
{
    return value_is(s->c, value, WAS_FLOAT) && !value_is(s->c, value, CLAMPED) &&
           (range_magnitude(&s->ranges[measured_as(value)->id]) * (float)margin > 65504 ||
            overflows(range_magnitude(&s->extreme[measured_as(value)->id])));
}

static bool has_run(const surveyor *s, const osg_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (value_is(s->c, node->outputs[i], WAS_FLOAT) &&
            s->ranges[measured_as(node->outputs[i])->id].count)
            return true;
    return !gives_any(s->c, node, WAS_FLOAT);
}

static void limit_node(const surveyor *s, const osg_node *node)
{
    int margin = s->b->samples.files.count ? SAMPLE_MARGIN : GENERATED_MARGIN;
    precision *limit = &s->c->limits[node->id];
    osg_rewriter *rw = s->c->rw;
    bool is_near = false;

    for (size_t i = 0; i < node->input_count; i++)
        is_near |= nears_overflow(s, node->inputs[i].value, margin);
    for (size_t i = 0; i < node->output_count; i++)
        is_near |= nears_overflow(s, node->outputs[i], margin);
    rw->node_name = selection_name(node);
    if (*limit != EXACT && !has_run(s, node)) {
        *limit = EXACT;
        osg_decline(rw, "stays FLOAT: it gave no number on the inputs that were measured");
    } else if (*limit == HALF && is_near) {
        *limit = STORED;
        osg_decline(rw, "stays FLOAT: it was measured within a factor of %d of overflow", margin);
    }
}

osg_status limit_by_ranges(converter *c, bench *b)
{
    arena *memory = &c->rw->arena;

    b->output_count = c->rw->model->graph->outputs.count;

    surveyor s = {c, b, .ranges = NEW_ARRAY(memory, tensor_range, c->value_ids),
                  .extreme = NEW_ARRAY(memory, tensor_range, c->value_ids),
                  .filled = NEW_ARRAY(memory, bool, b->output_count)};
    osg_status status = s.ranges && s.extreme && s.filled ? run_original(&s) : OSG_ERR_MEMORY;

    session_close(&s.session);
    osg_model_free(s.twin);
    for (size_t i = 0; status == OSG_OK && i < c->nodes.count; i++)
        limit_node(&s, c->nodes.at[i]);
    return status;
}
