/* Inputs to measure a model on: the files of a folder, or generated ones. One is in memory at a
 * time. */
#ifndef RUNTIME_SAMPLES_H
#define RUNTIME_SAMPLES_H

#include "runtime/generate.h"
#include "runtime/session.h"

typedef VEC(const char *) file_list;

typedef struct sample_input {
    const char *name;
    const ir_type *type;
    bool has_default;
    input_use use;
} sample_input;

typedef struct sample_set {
    size_t count;
    file_list files; /* empty if the samples are generated */
    VEC(sample_input) inputs;
    const array_list *given; /* `count` samples that the caller holds in memory, or NULL */
    array_list alongside;    /* further inputs that sample_run feeds with each sample */
    size_t size_choice;      /* for the symbolic dims of generated inputs */
    int64_t length;          /* unless 0, of their symbolic dims but for batches and images */
    bool sizes_work;
} sample_set;

/* The folder's .npz and .npy files but for hidden ones, sorted by name. Fails if there is none.
 * The context refuses to write over them from now on. */
osg_status samples_list(file_list *out, arena *memory, const char *folder);

/* Samples for the inputs that the analysed model has now: those of `folder` or, for NULL, generated
 * ones. The set outlasts edits of the model. */
osg_status samples_open(sample_set *out, arena *memory, osg_model *model, const char *folder);

/* Refuses a wrong key, shape or type, and names the file. INT64 data suits an INT32 input that can
 * hold it and FLOAT data a FLOAT16 one, since an earlier pass may have narrowed the input. */
osg_status sample_load(array_list *out, arena *memory, const sample_set *set, size_t index);

/* Loads a sample and runs the session on it. A failure names the sample. Until a generated sample
 * has run, other sizes are tried for its symbolic dims. */
osg_status sample_run(array *results, arena *memory, sample_set *set, size_t index,
                      const session *s, const char *const *outputs, size_t output_count);

/* For a report: "16 samples" or "6 generated inputs". */
const char *samples_text(arena *memory, const sample_set *set);

#endif
