/* What the writers of the three formats share. */
#ifndef CONFIG_JOB_H
#define CONFIG_JOB_H

#include "analysis/analysis.h"
#include "config/labels.h"

#include <onnxsurgeon/check.h>
#include <onnxsurgeon/config.h>

typedef VEC(osg_value *) edge_list;

typedef struct config_job {
    osg_config shown;
    arena arena;
    osg_model *model;
    osg_config_options options;
    const osg_target *target;           /* NULL for Triton */
    const char *path;                   /* the model's */
    const char *folder, *name, *stem;   /* of that; the folder is "" or ends with a slash */
    edge_list inputs, outputs;          /* without the inputs that have a default */
    bool is_quantized, has_half_floats; /* some node of the main graph */
    VEC(osg_config_file) files;
    VEC(const char *) notes;
} config_job;

#define config_refuse(job, ...) fail((job)->arena.ctx, OSG_ERR_REFUSED, __VA_ARGS__)
#define config_misuse(job, ...) fail((job)->arena.ctx, OSG_ERR_ARGUMENT, __VA_ARGS__)
#define config_note(job, ...) \
    (void)vec_push(&(job)->arena, &(job)->notes, arena_message(&(job)->arena, __VA_ARGS__))

void config_add_file(config_job *job, const char *folder, const char *name, const text *contents);

/* Whether it is UTF-8 without control characters, which every format can hold on one line. */
bool is_plain_line(const char *string);

/* Refuses the target's errors, except for those whose codes are among the words. */
osg_status require_accepted(config_job *job, const char *tolerated);

/* The given labels, or else the model's. Each is a plain line that has none of `forbidden`. */
osg_status config_labels(label_list *out, config_job *job, const char *forbidden);

/* A fixed dim's own size, or what the options say of an open one. */
osg_status config_sizes(osg_config_dim *out, config_job *job, const osg_value *input, int axis);

osg_status configure_nvinfer(config_job *job);
osg_status configure_trtexec(config_job *job);
osg_status configure_triton(config_job *job);

/* pixels.c: the keys that say how nvinfer turns a frame into the first input. */
osg_status add_frame_keys(text *keys, config_job *job);

/* As C's %g, with a point in any locale. */
void add_number(text *t, double number);

#endif
