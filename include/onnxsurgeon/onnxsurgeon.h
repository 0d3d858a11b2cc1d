/* The whole API of libonnxsurgeon. common.h has its conventions. */
#ifndef OSG_ONNXSURGEON_H
#define OSG_ONNXSURGEON_H

#include "attribute.h"
#include "check.h"
#include "common.h"
#include "context.h"
#include "diff.h"
#include "dim.h"
#include "emit.h"
#include "explain.h"
#include "file.h"
#include "fix.h"
#include "graph.h"
#include "infer.h"
#include "inspect.h"
#include "match.h"
#include "model.h"
#include "node.h"
#include "operator.h"
#include "pass.h"
#include "recipe.h"
#include "relation.h"
#include "report.h"
#include "rewriter.h"
#include "runtime.h"
#include "schema.h"
#include "tensor.h"
#include "utf8.h"
#include "value.h"
#include "verify.h"

#endif
