/* A window that slides over the spatial axes of an image: the geometry of convolutions and pools.
 * Axes here count from the first spatial one. Where onnx's inference and ONNX Runtime give
 * different dims, the formulas give those of the run, and numbers go through `undisputed`. */
#ifndef OPS_FAMILIES_COMMON_WINDOW_H
#define OPS_FAMILIES_COMMON_WINDOW_H

#include "ops/families/common/image.h"

/* clang-format off */
#define STEP_ATTRS {"strides", OSG_ATTR_INTS}, {"pads", OSG_ATTR_INTS}
#define AUTO_PAD_ATTR {TEXT_ATTR("auto_pad", "NOTSET")}
/* clang-format on */

typedef enum pad_policy { EXPLICIT_PADS, SAME_UPPER, SAME_LOWER, VALID_ONLY } pad_policy;

typedef struct window {
    int rank;
    dim *kernel;
    int64_t *strides, *dilations, *before, *after;
    pad_policy policy;
    bool ceil_mode;
} window;

/* A list attribute of `count` entries, each `fallback` if it is absent. Rejects an entry below
 * `least`, and gives up on one too large to compute with. */
int64_t *window_list(op_call *c, const char *name, int count, int64_t fallback, int64_t least);

/* The node's window over `rank` axes. `kernel` is what its inputs say of the kernel's dims, or
 * NULL. */
window read_window(op_call *c, int rank, const dim *kernel);

/* The number of windows along an axis of that dim, or NULL. */
dim convolved_dim(op_call *c, const window *w, int axis, dim size);
dim pooled_dim(op_call *c, const window *w, int axis, dim size, bool nonempty);

/* `real`, unless onnx infers another number: its checker would refuse a model that states ours. */
dim undisputed(op_call *c, dim real, dim by_onnx);

/* The dim, without pads, that so many windows cover. */
dim covered_dim(const window *w, int axis, dim windows);

/* For kernels. This one works out the pads that SAME_UPPER and SAME_LOWER stand for. */
void resolve_pads(op_call *c, window *w, const int64_t *image, const int64_t *windows);
void split_padding(window *w, int axis, int64_t total);

enum { IN_PADDING = -1, PAST_PADDING = -2 };

/* For each window and each tap (element of the kernel): its offset in a plane, or the above. */
typedef struct tap_table {
    int64_t windows, taps;
    const int64_t *offsets;
} tap_table;

tap_table tabulate_taps(op_call *c, const window *w, const int64_t *image, const int64_t *windows);

#endif
