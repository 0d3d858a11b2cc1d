/* What a runtime needs beside a model: nvinfer's config, trtexec's line or Triton's config.pbtxt.
 */
#ifndef OSG_CONFIG_H
#define OSG_CONFIG_H

#include "common.h"

/* The sizes of the inputs' open dims of that name, or of one axis, written as "images:2". */
typedef struct osg_config_dim {
    const char *name;
    int64_t least, usual, most;
} osg_config_dim;

#define OSG_CONFIG_VERSION 1

/* Start as {OSG_CONFIG_VERSION}. What is 0 or NULL is not given. An option that the runtime has no
 * use for is OSG_ERR_ARGUMENT. */
typedef struct osg_config_options {
    int version;
    int64_t batch_size; /* the largest */
    const osg_config_dim *dims;
    size_t dim_count;
    bool fp16;                  /* let TensorRT compute in FLOAT16 */
    const char *const *plugins; /* as for osg_target_with_plugins */
    size_t plugin_count;

    /* In place of those in the model's metadata: a list, or a UTF-8 file with one on each line. */
    const char *const *labels;
    size_t label_count;
    const char *labels_file;

    /* For DeepStream. The model takes (pixel * scale - mean) / std, of pixels from 0 to 255. */
    const char *kind;  /* classifier, detector, segmenter or tensors; else the outputs tell */
    const char *color; /* rgb, bgr or gray */
    double scale;
    const double *mean, *std; /* one number, or one for each channel */
    size_t mean_count, std_count;
    int64_t classes; /* of a detector without labels */
    const double *threshold;
} osg_config_options;

typedef struct osg_config_file {
    const char *path, *text;
} osg_config_file;

/* The library owns it, and may add fields at the end. */
typedef struct osg_config {
    const char *runtime; /* "triton", or the target that the model was checked for */
    const char *kind;    /* for DeepStream; else NULL */
    const char *command; /* for TensorRT, a line for a POSIX shell; else NULL */
    const osg_config_file *files;
    size_t file_count;
    const char *const *notes; /* what is left for the user to do or to know */
    size_t note_count;
} osg_config;

/* Writes nothing. `path` is where the model is saved. `runtime` is "triton", a target of
 * DeepStream, TensorRT or JetPack, or "deepstream" or "tensorrt" for the newest. `options` may be
 * NULL. OSG_ERR_REFUSED if the runtime would reject or misread the model, or something must be
 * given. */
OSG_API osg_status osg_config_new(osg_config **out, osg_model *model, const char *path,
                                  const char *runtime, const osg_config_options *options);

/* Writes the files as osg_file_write does. If one needs `replace` and that is false, it writes
 * none. The model must still be open. */
OSG_API osg_status osg_config_write(const osg_config *config, bool replace);

/* NULL is allowed. */
OSG_API void osg_config_free(osg_config *config);

#endif
