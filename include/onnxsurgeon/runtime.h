/* ONNX Runtime, which the library needs only to run a model, and never loads unasked. */
#ifndef OSG_RUNTIME_H
#define OSG_RUNTIME_H

#include "common.h"

/* Gives the context ONNX Runtime 1.10 or later, which then stays in the process. `place` is its
 * shared library, or a folder or an environment that has it. NULL stands for $ONNXSURGEON_RUNTIME
 * or, without that, for the first of: runtime/ beside the program, the program's prefix,
 * $VIRTUAL_ENV, $CONDA_PREFIX and the system's libraries. */
OSG_API osg_status osg_context_load_runtime(osg_context *ctx, const char *place);

/* The same, but put off until a pass or a verifier needs the runtime, and fails without it. */
OSG_API osg_status osg_context_offer_runtime(osg_context *ctx, const char *place);

#endif
