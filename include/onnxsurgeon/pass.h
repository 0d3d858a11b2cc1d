/* Describing and registering passes. rewriter.h has what a pass calls while it runs. */
#ifndef OSG_PASS_H
#define OSG_PASS_H

#include "common.h"

typedef enum osg_effect {
    OSG_EXACT,     /* the same arithmetic on the same numbers */
    OSG_ROUNDING,  /* the same mathematics, which may round differently */
    OSG_INTERFACE, /* changes which inputs the model takes, or what it gives for them */
} osg_effect;

typedef enum osg_option_type {
    OSG_OPTION_BOOL,
    OSG_OPTION_INT,
    OSG_OPTION_BYTES, /* a count, with an optional unit: 512 KiB */
    OSG_OPTION_TEXT,
    OSG_OPTION_NAMES,      /* true for all, false for none, a name or a list of names */
    OSG_OPTION_SHAPE,      /* a list of dims, each a number or a name */
    OSG_OPTION_AXES,       /* a mapping from names to integers */
    OSG_OPTION_NUMBER,     /* finite, in decimal or as a fraction: 0.5, 1e-3, 1/255 */
    OSG_OPTION_NUMBERS,    /* a number or a list of numbers */
    OSG_OPTION_ARRAY,      /* a number, true or false, or nested lists of them with even lengths */
    OSG_OPTION_TENSORS,    /* a name or a list of names, in order and without wildcards */
    OSG_OPTION_TYPE,       /* an element type: FLOAT, uint8 */
    OSG_OPTION_TYPES,      /* a mapping from names to element types */
    OSG_OPTION_SHAPES,     /* a mapping from names to shapes */
    OSG_OPTION_ATTRIBUTES, /* a mapping from names to scalars, lists or {type, value} tensors */
    OSG_OPTION_TEXT_OR_NULL,
    OSG_OPTION_PATH, /* text; the pass gets a relative one joined to its recipe's folder */
} osg_option_type;

/* The fields are in the order in which one writes them, whatever that costs in padding. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
typedef struct osg_option {
    const char *name; /* "*" stands for every key that no other option has */
    osg_option_type type;
    const char *fallback; /* the default, as one would write it in a recipe, or NULL */
    const char *summary;
    bool required;
    const char *choices; /* the words that a text may be, as "NCHW NHWC"; NULL for any */
} osg_option;

#define OSG_PASS_VERSION 1

/* A pass has `rewrite`, `run` or both. `run` is called once, first; then `rewrite` visits the
 * nodes in order, subgraphs included, again and again until nothing changes. It does not visit
 * function bodies, or nodes that contradict their operator. */
struct osg_pass {
    int version; /* OSG_PASS_VERSION */
    const char *name;
    const char *summary;
    osg_effect effect;
    const osg_option *options; /* NULL, or ends with a NULL name */
    /* The standard operators to visit, by name or trait: "Add OSG_TRAIT_POOLS". NULL for all nodes.
     */
    const char *roots;
    osg_status (*rewrite)(osg_rewriter *rw, osg_node *node);
    osg_status (*run)(osg_rewriter *rw);
    void *payload;
    /* Checks what the options' types do not, before any model is opened. It gets the mapping of
     * the options with their defaults, and fails with osg_setting_reject. May be NULL. */
    osg_status (*check)(osg_context *ctx, const osg_setting *options);
};

/* Makes the pass usable in this context's recipes. It is not copied: it must outlive `ctx`. */
OSG_API osg_status osg_pass_register(osg_context *ctx, const osg_pass *pass);

/* A plugin is a shared object with one function that registers its passes:
 *
 *     OSG_PLUGIN(ctx) { return osg_pass_register(ctx, &my_pass); }
 *
 * The command loads it with --plugin. The library never loads code. */
#define OSG_PLUGIN(ctx) OSG_API osg_status osg_plugin_init(osg_context *ctx)

OSG_API size_t osg_pass_count(const osg_context *ctx);
OSG_API const osg_pass *osg_pass_at(const osg_context *ctx, size_t index);

/* For an unknown name, OSG_ERR_RECIPE with the nearest valid one. */
OSG_API osg_status osg_pass_find(const osg_pass **out, osg_context *ctx, const char *name);

/* Runs one recipe entry, such as "dynamic-batch: {name: N}", as osg_recipe_run does. */
OSG_API osg_status osg_pass_run(osg_report **report, osg_model *model, const char *entry);

#endif
