/* nvinfer's config, which is a GLib key file, and its labels. Paths in it start from its folder. */
#include "config/image.h"
#include "config/job.h"
#include "config/marks.h"

#include <inttypes.h>
#include <string.h>

#define PARSER_LIBRARY "/opt/nvidia/deepstream/deepstream/lib/libnvds_infercustomparser.so"

enum { MOST_BATCH = 1024, MOST_CLASSES = 1 << 20, MOST_PARSED_BOXES = 201 };
enum { FP32_MODE, INT8_MODE, FP16_MODE };
enum { COUNTS, BOXES, SCORES, CLASSES, DETECTOR_OUTPUTS };

typedef struct nvinfer {
    config_job *job;
    text keys, label_lines;
    label_list labels;
} nvinfer;

static int64_t size_at(const fact *f, int axis)
{
    int64_t n;
    return axis < f->rank && osg_dim_as_int(&n, f->dims[axis]) ? n : -1;
}

static void add_path(nvinfer *n, const char *key, const char *path)
{
    text_add(&n->keys, "%s=", key);
    for (const char *at = path; *at; at++) {
        bool is_trimmed = *at == ' ' && (at == path || !at[1]);
        text_add(&n->keys, "%s%c", is_trimmed || *at == '\\' ? "\\" : "", is_trimmed ? 's' : *at);
    }
    text_add(&n->keys, "\n");
}

/* Without a threshold of the user's, nothing that the model gives is held back. */
static void add_threshold(nvinfer *n, const char *key)
{
    text_add(&n->keys, "%s=", key);
    add_number(&n->keys, n->job->options.threshold ? *n->job->options.threshold : 0);
    text_add(&n->keys, "\n");
}

static osg_status require_class_count(nvinfer *n, int64_t classes)
{
    int64_t given = n->job->options.classes;

    if (n->labels.count && (int64_t)n->labels.count != classes)
        return config_refuse(n->job,
                             "there are %zu labels for %" PRId64 " classes. Give --labels a file "
                             "with a line for each class",
                             n->labels.count, classes);
    if (given && given != classes)
        return config_refuse(n->job, "the model has %" PRId64 " classes, so leave out --classes",
                             classes);
    if (!n->labels.count)
        config_note(n->job, "the model has no labels; --labels gives the classes their names");
    return OSG_OK;
}

static void list_labels_by_line(nvinfer *n)
{
    for (size_t i = 0; i < n->labels.count; i++)
        text_add(&n->label_lines, "%s\n", n->labels.at[i]);
}

static void note_logits(nvinfer *n, const osg_value *output)
{
    const osg_node *node = output->producer;

    while (node && node_is(node, node->op_type) &&
           has_word("Identity Cast Reshape Flatten Squeeze Transpose Resize", node->op_type))
        node = osg_node_input(node, 0)->producer;
    if (!node || !(node_is(node, "Softmax") || node_is(node, "Sigmoid")))
        config_note(n->job,
                    "nvinfer reads \"%s\" as probabilities, and picks no class whose value is 0 "
                    "or less. If it holds logits, run append-softmax",
                    output->name);
}

/* Classifiers: each output is one attribute, with a line of labels. */

static bool is_classifier(const config_job *job)
{
    bool fits = true;

    for (size_t i = 0; i < job->outputs.count; i++) {
        const fact *f = fact_of(job->outputs.at[i]);
        fits &= f->type == OSG_FLOAT && size_at(f, 1) > 0;
        for (int axis = 2; axis < f->rank; axis++)
            fits &= size_at(f, axis) == 1;
    }
    return fits;
}

static osg_status add_classifier(nvinfer *n)
{
    const edge_list *outputs = &n->job->outputs;
    int64_t classes = 0;

    for (size_t i = 0; i < outputs->count; i++) {
        int64_t end = classes + MIN(size_at(fact_of(outputs->at[i]), 1), INT32_MAX);
        for (int64_t k = classes; k < end && k < (int64_t)n->labels.count; k++)
            text_add(&n->label_lines, "%s%c", n->labels.at[k], k + 1 < end ? ';' : '\n');
        classes = end;
        note_logits(n, outputs->at[i]);
    }
    text_add(&n->keys, "network-type=1\n");
    add_threshold(n, "classifier-threshold");
    return require_class_count(n, classes);
}

/* Segmenters: the first output is indexed at the input's height and width, whatever its own are. */

static int class_axis(const config_job *job)
{
    const fact *f = fact_of(job->outputs.at[0]), *x = fact_of(job->inputs.at[0]);
    image in;

    if (f->rank != 4 || !find_image(&in, job->model))
        return 0;
    for (int axis = 1; axis <= 3; axis += 2) {
        const dim *plane = f->dims + (axis == 1 ? 2 : 1);
        if (size_at(f, axis) > 0 && osg_dim_equal(plane[0], x->dims[in.height]) == YES &&
            osg_dim_equal(plane[1], x->dims[in.width]) == YES)
            return axis;
    }
    return 0;
}

static bool is_segmenter(const config_job *job)
{
    for (size_t i = 0; i < job->outputs.count; i++)
        if (fact_of(job->outputs.at[i])->type != OSG_FLOAT)
            return false;
    return class_axis(job);
}

static osg_status add_segmenter(nvinfer *n)
{
    int axis = class_axis(n->job);
    int64_t classes = size_at(fact_of(n->job->outputs.at[0]), axis);

    text_add(&n->keys, "network-type=2\nnum-detected-classes=%" PRId64 "\n", classes);
    if (axis != 1)
        text_add(&n->keys, "segmentation-output-order=1\n");
    add_threshold(n, "segmentation-threshold");
    if (classes == 1 && !n->job->options.threshold)
        config_note(n->job, "with one class, --threshold decides which pixels belong to it");
    note_logits(n, n->job->outputs.at[0]);
    list_labels_by_line(n);
    return require_class_count(n, classes);
}

/* Detectors: only the mark tells that the boxes are fractions of the image. */

static bool is_detector(const config_job *job)
{
    bool fits = job->outputs.count == DETECTOR_OUTPUTS &&
                !strcmp(or_empty(osg_model_metadata(job->model, PARSER_KEY)), BOX_PARSER);

    for (size_t i = 0; fits && i < DETECTOR_OUTPUTS; i++) {
        const fact *f = fact_of(job->outputs.at[i]);
        fits = f->type == (i == COUNTS ? OSG_INT32 : OSG_FLOAT) && f->rank == (i == BOXES ? 3 : 2);
    }
    return fits;
}

/* A bound may be loose, so this is no refusal, and one that is far off tells nothing. */
static void note_higher_classes(config_job *job, int64_t classes)
{
    const osg_node *cast = job->outputs.at[CLASSES]->producer;
    const fact *f = fact_of(cast && node_is(cast, "Cast") ? osg_node_input(cast, 0) : NULL);

    if (dtype_is_integer(f->type) && f->range.high >= classes && f->range.high < 2 * classes)
        config_note(job,
                    "the model may give classes up to %" PRId64 ", but nvinfer drops boxes from "
                    "class %" PRId64 " on; count any background and unused classes too",
                    f->range.high, classes);
}

/* 0 if they cannot be read, which is no obstacle once others are given. */
static int64_t count_own_labels(config_job *job)
{
    osg_status before = job->arena.ctx->failure;
    label_list own = {0};

    if (labels_of_model(&own, &job->arena, job->model) == OSG_ERR_REFUSED)
        job->arena.ctx->failure = before;
    return (int64_t)own.count;
}

static osg_status add_detector(nvinfer *n)
{
    config_job *job = n->job;
    int64_t classes = job->options.classes ? job->options.classes : (int64_t)n->labels.count;

    if (!classes || classes > MOST_CLASSES)
        return config_refuse(job, "nvinfer needs the number of classes, with any background class, "
                                  "and drops boxes of higher ones. Give --labels or --classes");
    if (classes < count_own_labels(job))
        return config_refuse(job,
                             "the model's metadata names %" PRId64
                             " classes, and nvinfer would drop the boxes of all but %" PRId64
                             ". Give a label for each",
                             count_own_labels(job), classes);
    text_add(&n->keys,
             "network-type=0\nnum-detected-classes=%" PRId64 "\n"
             "# The model has suppressed overlapping boxes already.\ncluster-mode=4\n"
             "parse-bbox-func-name=" BOX_PARSER "\ncustom-lib-path=" PARSER_LIBRARY "\n"
             "\n[class-attrs-all]\n",
             classes);
    add_threshold(n, "pre-cluster-threshold");
    if (size_at(fact_of(job->outputs.at[BOXES]), 1) > MOST_PARSED_BOXES)
        config_note(job, "the parser reads only the first %d boxes of a frame", MOST_PARSED_BOXES);
    note_higher_classes(job, classes);
    list_labels_by_line(n);
    return require_class_count(n, classes);
}

static osg_status add_tensors(nvinfer *n)
{
    const osg_config_options *o = &n->job->options;

    if (o->classes || o->threshold || o->label_count || o->labels_file)
        return config_misuse(n->job, "--kind tensors has no classes, labels or threshold");
    text_add(&n->keys, "network-type=100\noutput-tensor-meta=1\n");
    return OSG_OK;
}

static const struct kind {
    const char *name;
    bool (*fits)(const config_job *job); /* NULL if any outputs do, and the user must ask for it */
    osg_status (*add)(nvinfer *n);
    const char *needs;
} kinds[] = {
    {"detector", is_detector, add_detector,
     "A detector needs the pass deepstream-outputs last, after append-nms or fix. "},
    {"classifier", is_classifier, add_classifier, "A classifier's outputs are FLOAT [N, C]. "},
    {"segmenter", is_segmenter, add_segmenter,
     "A segmenter's are FLOAT, the first [N, C, H, W] or [N, H, W, C] at the input's size. "},
    {"tensors", NULL, add_tensors, "--kind tensors hands any outputs to your own code."},
};

static const struct kind *find_kind(config_job *job)
{
    const char *given = job->options.kind;
    text outputs = {.arena = &job->arena}, needs = {.arena = &job->arena};

    for (const struct kind *k = kinds; k < kinds + COUNT(kinds); k++) {
        if (given && strcmp(given, k->name))
            continue;
        if (k->fits ? k->fits(job) : given != NULL)
            return k;
        text_add(&needs, "%s", k->needs);
    }
    for (size_t i = 0; i < job->outputs.count; i++) {
        const fact *f = fact_of(job->outputs.at[i]);
        text_add(&outputs, "%s\"%s\" %s%s", i ? ", " : "", job->outputs.at[i]->name,
                 osg_dtype_name(f->type), fact_shape_text(&job->arena, f));
    }
    if (needs.chars.count)
        config_refuse(job, "nvinfer's parsers would misread %.1000s. %s", text_string(&outputs),
                      text_string(&needs));
    else
        config_misuse(job, "--kind takes classifier, detector, segmenter or tensors, not \"%s\"",
                      given);
    return NULL;
}

/* nvinfer saves an engine under this name, and builds it again at each start unless it is told. */
static void add_engine(nvinfer *n, int64_t batch)
{
    config_job *job = n->job;
    bool is_typed = job->is_quantized && !strncmp(job->target->name, "deepstream-9.", 13);
    bool is_half = !is_typed && (job->options.fp16 || job->has_half_floats);

    text_add(&n->keys, "batch-size=%" PRId64 "\n", batch);
    if (job->is_quantized && !is_typed) {
        text_add(&n->keys, "network-mode=%d\n", INT8_MODE);
        config_note(job, "without int8-calib-file, nvinfer falls back to FP16. Build the engine "
                         "with the line of config --for tensorrt, and set model-engine-file");
        return;
    }
    text_add(&n->keys, "network-mode=%d\n%s", is_half ? FP16_MODE : FP32_MODE,
             is_typed ? "strongly-typed=1\n" : "");
    text_add(&n->keys, "# Delete the engine when the model changes.\n");
    add_path(n, "model-engine-file",
             arena_message(&job->arena, "%s_b%" PRId64 "_gpu0_%s.engine", job->name, batch,
                           is_half ? "fp16" : "fp32"));
}

static osg_status check_model(config_job *job, int64_t batch)
{
    const double *threshold = job->options.threshold;
    bool is_single = batch == 1 && size_at(fact_of(job->inputs.at[0]), 0) == 1;

    if (batch > MOST_BATCH)
        return config_misuse(job, "nvinfer takes a --batch-size up to %d", MOST_BATCH);
    if (threshold && !(*threshold >= 0 && *threshold <= 1))
        return config_misuse(job, "--threshold takes a number from 0 to 1");
    if (!is_plain_line(job->name))
        return config_refuse(job, "nvinfer's config cannot hold the name of %s. Rename the file",
                             job->path);
    TRY(require_accepted(job,
                         is_single ? "image-layout static-batch baked-batch" : "image-layout"));
    if (job->inputs.count > 1)
        return config_refuse(job,
                             "nvinfer fills only the first input, and does not start with \"%s\" "
                             "unless a library of yours fills it. Make it a constant",
                             job->inputs.at[1]->name);
    return OSG_OK;
}

osg_status configure_nvinfer(config_job *job)
{
    arena *a = &job->arena;
    nvinfer n = {job, {.arena = a}, {.arena = a}};
    int64_t batch = MAX(job->options.batch_size, 1);
    const char *labels_name = arena_message(a, "%s_labels.txt", job->stem);

    TRY(check_model(job, batch));
    const struct kind *kind = find_kind(job);
    if (!kind)
        return a->ctx->failure;
    job->shown.kind = kind->name;
    TRY(kind->fits ? config_labels(&n.labels, job, ";") : OSG_OK);

    text_add(&n.keys, "[property]\ngie-unique-id=1\n");
    add_path(&n, "onnx-file", job->name);
    if (n.labels.count)
        add_path(&n, "labelfile-path", labels_name);
    add_engine(&n, batch);
    TRY(add_frame_keys(&n.keys, job));
    text_add(&n.keys, "# Frames are stretched to infer-dims. With 1, they are padded instead.\n"
                      "maintain-aspect-ratio=0\n");
    TRY(kind->add(&n));
    if (n.labels.count)
        config_add_file(job, job->folder, labels_name, &n.label_lines);
    config_add_file(job, job->folder, arena_message(a, "%s_nvinfer.txt", job->stem), &n.keys);
    return OSG_OK;
}
