/* A model: its main graph, its functions and the operator sets that they use. */
#ifndef OSG_MODEL_H
#define OSG_MODEL_H

#include "common.h"

/* Makes a model with an empty main graph that imports `opset` of the default domain. */
OSG_API osg_status osg_model_new(osg_model **out, osg_context *ctx, int opset);

/* Large weights stay on disk, so the model keeps its files open until it is freed. */
OSG_API osg_status osg_model_load(osg_model **out, osg_context *ctx, const char *path);

/* `bytes` may be freed afterwards. External data is looked for under `folder`; with NULL, a model
 * that has any is refused. */
OSG_API osg_status osg_model_load_memory(osg_model **out, osg_context *ctx, const void *bytes,
                                         size_t size, const char *folder);

/* Sorts the nodes and writes the model. An edited model that is not valid ONNX is refused; stale
 * value_info is corrected, and an output's missing shape filled in. Weights that were external, or
 * that do not fit in 2 GiB, go to a data file beside it (see file.h). On failure an existing file
 * stays whole. `path` may be the file that the model was loaded from. */
OSG_API osg_status osg_model_save(osg_model *model, const char *path);

/* Fails as osg_model_save would before it starts to write, and writes nothing. */
OSG_API osg_status osg_model_check_save(osg_model *model, const char *path);

/* As osg_model_save, with all weights inline. Free the bytes with osg_bytes_free. */
OSG_API osg_status osg_model_save_memory(void **bytes, size_t *size, osg_model *model);
OSG_API void osg_bytes_free(osg_context *ctx, void *bytes);

/* NULL is allowed. */
OSG_API void osg_model_free(osg_model *model);

/* Checks the structure: each used value is defined once, in scope and before its use, and each
 * node's domain is imported. osg_model_infer checks nodes against their operators. */
OSG_API osg_status osg_model_check(osg_model *model);

/* Puts the nodes of every graph in an order that can run. Sorted graphs keep their order. */
OSG_API osg_status osg_model_sort(osg_model *model);

OSG_API osg_context *osg_model_context(const osg_model *model);
OSG_API osg_graph *osg_model_graph(const osg_model *model);
OSG_API int64_t osg_model_ir_version(const osg_model *model);

/* The program that wrote the model, and its version. Either may be "". */
OSG_API const char *osg_model_producer(const osg_model *model);
OSG_API const char *osg_model_producer_version(const osg_model *model);

/* The imported version of `domain` ("" is the default domain), or 0. */
OSG_API int osg_model_opset(const osg_model *model, const char *domain);

/* Imports a domain or changes its version. Nodes are not converted. */
OSG_API osg_status osg_model_set_opset(osg_model *model, const char *domain, int version);

/* The model's metadata_props. An absent key or an index past the count gives NULL. */
OSG_API const char *osg_model_metadata(const osg_model *model, const char *key);
OSG_API size_t osg_model_metadata_count(const osg_model *model);
OSG_API const char *osg_model_metadata_key(const osg_model *model, size_t index);

/* Adds or replaces an entry. A NULL value removes it. */
OSG_API osg_status osg_model_set_metadata(osg_model *model, const char *key, const char *value);

/* The bodies of the model's functions. A body's name is its function's. */
OSG_API size_t osg_model_function_count(const osg_model *model);
OSG_API osg_graph *osg_model_function(const osg_model *model, size_t index);

/* With its name, these identify a function. `body` comes from osg_model_function. */
OSG_API const char *osg_function_domain(const osg_graph *body);
OSG_API const char *osg_function_overload(const osg_graph *body);

/* The defaults of a function's attributes. NULL past the last. */
OSG_API const osg_attr *osg_function_default(const osg_graph *body, size_t index);

#endif
