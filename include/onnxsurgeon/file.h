/* The files around a model: those that saving wrote or left, those that must stay, and others that
 * are to be written as safely as a model is. */
#ifndef OSG_FILE_H
#define OSG_FILE_H

#include "common.h"

/* The paths of the data files that must go with the file that the model was last saved to. NULL
 * past the last. */
OSG_API const char *osg_model_data_file(const osg_model *model, size_t index);

/* The paths of the data files that earlier models at that path had, and that this one does not
 * use. Saving deletes none, since a copy of an earlier model may need it. NULL past the last. */
OSG_API const char *osg_model_left_file(const osg_model *model, size_t index);

/* Makes the context refuse to write over the file that is now at `path`, under any of its names.
 * Recipe files are protected as they are read. If there is no such file, nothing happens. */
OSG_API osg_status osg_context_protect(osg_context *ctx, const char *path);

/* Says that the next model that the context loads from a file will be saved to `path`. A thread
 * then copies its weights there, into a file without a name, while the graph is rewritten. This
 * only saves time: osg_model_save writes the same bytes, and need not be called. The thread ends
 * with that save, with the context, or with another call, whose `path` may be NULL. */
OSG_API osg_status osg_context_expect_save(osg_context *ctx, const char *path);

/* Writes a file, such as a recipe, whole or not at all. It never takes the place of a protected
 * file or of a file of `source`, which may be NULL, and only with `replace` that of a file with
 * other contents. */
OSG_API osg_status osg_file_write(osg_context *ctx, const char *path, const void *bytes,
                                  size_t size, bool replace, const osg_model *source);

#endif
