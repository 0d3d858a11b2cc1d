/* What the files of quantize-int8 share. The model stays as it is until the last step: all that
 * comes before runs on twins of it, in which nodes and values have the same ids and names. */
#ifndef PRECISION_INT8_H
#define PRECISION_INT8_H

#include "rewrite/rewriter.h"
#include "runtime/measure.h"
#include "runtime/spool.h"

#include <onnxsurgeon/onnxsurgeon.h>

/* Symmetric INT8 has this many steps on either side of 0. */
enum { STEPS = 127 };

typedef struct layer layer;

/* An input of a node. */
typedef struct operand {
    const osg_node *node;
    size_t index;
} operand;

/* What the samples gave in one channel of a tensor. */
typedef struct channel {
    float peak, runner_up; /* the largest magnitudes of the two samples that have the largest */
    double sum, squares;
} channel;

/* A tensor that gets a Q/DQ pair, with the layers that read it through that pair. */
typedef struct site {
    osg_value *value;
    osg_dtype type;
    int trailing;         /* how many axes follow the channels */
    size_t channel_count; /* 0 if only Adds read it */
    size_t index;
    bool is_skip; /* a residual Add reads it */
    VEC(layer *) layers;
    struct site *namesake; /* of the same value, with the channels on another axis */

    channel *channels;
    size_t rows; /* the elements of one channel in all samples */
    tensor_range range;

    /* Each channel is divided by its factor, and its weights are multiplied by it. */
    float *factors;                /* or NULL */
    bool folds;                    /* what follows can do the division, so it needs no Mul */
    VEC(operand) folded_constants; /* each is a vector over the channels */
    layer *folded_layer;           /* or NULL */

    /* For each channel: where its peak would land had its sample been left out, and what a unit of
     * squared error there costs. And the cost of a unit on all elements. */
    float *held_out, *held_out_cost;
    double cost;
    float scale;

    osg_value *written; /* its DequantizeLinear in the model that is being written */
} site;

/* A weight as [rows, columns, taps], in the order in which its layer takes it. */
typedef struct weight_layout {
    size_t rows, columns, taps, groups;
    bool outputs_first; /* the rows are output channels, and the columns input channels */
} weight_layout;

/* Something that the search can turn on or off. */
typedef struct choice {
    bool on;
    double harm; /* the squared error of the outputs if it alone is on */
    double gain;
} choice;

struct layer {
    const osg_node *node;
    size_t index;
    const char *obstacle; /* why it cannot be quantised, or NULL */
    bool was_int8;
    double work; /* its multiplications in all samples */

    site *input;
    osg_tensor *stored;
    bool transposed; /* the layer takes the transpose of `stored` */
    int rank;
    int64_t dims[OSG_MAX_RANK];
    weight_layout layout;
    layer *tied;        /* the first of several layers with the same weights, or NULL */
    const site *folded; /* whose division is part of its weights, or NULL */

    site *skip; /* the other operand of the residual Add behind it, or NULL */
    operand skip_use;

    int8_t *codes;
    float *scales; /* of the output channels */
    choice int8, skip_pair;
    osg_value *written[3]; /* the weights, their scales and their zero points */
};

/* The largest relative L2 error among the outputs. */
typedef struct output_error {
    double error;
    size_t output;
} output_error;

typedef struct quantizer {
    osg_rewriter *rw;
    osg_context *ctx;
    arena *memory;
    double max_error;
    bool stores_int8;
    sample_set samples;
    VEC(layer *) layers;     /* all of the main graph, in order */
    VEC(layer *) candidates; /* those without an obstacle */
    VEC(site *) sites;

    const char **outputs;
    size_t output_count;
    spool expected;        /* the outputs for each sample */
    output_error with_all; /* with all candidates in INT8, if that was too much */
} quantizer;

/* layers.c */
osg_status find_layers(quantizer *q);
osg_status list_candidates(quantizer *q);
bool has_int8_form(const osg_node *node);
bool is_convolution(const osg_node *node);
bool is_float_or_half(osg_dtype type);

/* The tensor that a value is a copy of, in whatever float type; or NULL. With `transposed`, which
 * may be NULL, a matrix may also be transposed on the way. */
osg_tensor *constant_behind(const osg_value *value, bool *transposed);

/* weights.c */
size_t weight_count(const layer *l);
size_t output_channels(const layer *l);
size_t input_channels(const layer *l);
size_t input_channel_at(const weight_layout *w, size_t row, size_t column);
osg_status read_floats(float *out, osg_tensor *tensor);
osg_status read_weights(float *out, const layer *l);
osg_status quantize_weights(layer *l, arena *memory, const float *weights);
void dequantize_weights(float *out, const layer *l, const float *scales);

/* Multiplies by the factors of the input channels and divides by those of the output channels.
 * Either may be NULL. */
void scale_weights(float *weights, const layer *l, const float *of_inputs, const float *of_outputs);

/* A scale must be positive and finite. */
float as_scale(double x);

/* fold.c: sets the site's `folds` and what goes with it. */
osg_status plan_fold(quantizer *q, site *s);

/* smooth.c: sets the factors and the costs. `weights` has those of each of the site's layers. */
osg_status choose_factors(quantizer *q, site *s, const float *const *weights);

/* What it costs that a range clips the held-out peaks. */
double held_out_error(const site *s, double range);

/* range.c: sets the scale, from the histogram of the divided tensor. */
void choose_scale(site *s);

/* build.c. Failure is sticky, as with the emitters. */
typedef struct builder {
    osg_model *model;
    osg_graph *graph;
    osg_node *before;
    osg_node **nodes; /* of the main graph, by id */
    uint32_t first_new_value;
    bool *narrowed; /* for each older value, whether it is a Cast from FLOAT to FLOAT16 */
} builder;

osg_status builder_start(builder *out, arena *memory, osg_model *model);

osg_value *value_in(const builder *b, const osg_value *original);
osg_node *node_in(const builder *b, const osg_node *original);
osg_value *add_node(const builder *b, const char *op_type, const char *stem,
                    osg_value *const *inputs, size_t count);
#define ADD_NODE(b, op_type, stem, ...)                      \
    add_node(b, op_type, stem, (osg_value *[]){__VA_ARGS__}, \
             sizeof((osg_value *[]){__VA_ARGS__}) / sizeof(osg_value *))

/* `data` is floats for a float type; NULL stands for zeros. */
osg_value *add_constant(const builder *b, const char *stem, const char *what, osg_dtype type,
                        int rank, const int64_t *dims, const void *data);
osg_value *add_cast(const builder *b, osg_value *x, osg_dtype from, osg_dtype to);
void set_operand(osg_node *node, size_t index, osg_value *value);

/* The dims with which a vector over the site's channels broadcasts against it. Gives the rank. */
int channel_dims(int64_t *dims, const site *s);

/* widen.c. The plan is made before the first edit, while the types are known. */
typedef struct widening {
    const osg_node *node;
    bool *is_half; /* for each input */
} widening;

typedef VEC(widening) widening_list;

bool plan_widening(widening_list *out, builder *b, const quantizer *q, arena *memory);
void widen_nodes(const builder *b, arena *memory, const widening_list *plan);
osg_value *in_float(const builder *b, osg_value *half);

/* trial.c: the model in a session that takes the choices, scales and weights as inputs, so that one
 * load serves all measuring. */
typedef struct trial {
    quantizer *q;
    arena memory;
    session session;
    VEC(named_array) feeds;
    sample_set samples;         /* with those feeds alongside */
    struct trial_layer *layers; /* by their index */
    struct trial_site *sites;
    const char **shapes; /* the names of the shapes of each layer's two operands and its output */
} trial;

enum { LAYER_SHAPES = 3 };

osg_status trial_open(trial *t, quantizer *q);
void trial_close(trial *t);

/* A candidate's weights, as long as it is off. */
const float *trial_weights(const trial *t, const layer *l);

/* Makes the next runs follow the choices as they are now. */
osg_status trial_update(trial *t);

/* calibrate.c: measures the float model, and settles each scale and each weight. */
osg_status calibrate(quantizer *q, trial *t);

/* search.c: settles the choices, and gives the error of the model that they lead to. */
osg_status search(output_error *out, quantizer *q, trial *t);

/* write.c: applies the choices to the model or to a twin. Both ways to store weights give the same
 * results. */
osg_status write_choices(quantizer *q, osg_model *model, bool as_int8);

#endif
