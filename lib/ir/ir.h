/* The objects behind the public handles, and the edits that only the library makes.
 *
 * All of them live in the model's arena until the model is freed; removal unlinks and marks.
 * Read fields freely, but change them only through functions, which keep uses, names and the
 * marks for the analysis right. Each `origin` is the message that the object was loaded from, or
 * NULL: lib/io writes it back with the fields that the IR has put over it, and so keeps the rest.
 */
#ifndef IR_IR_H
#define IR_IR_H

#include "base/map.h"
#include "base/text.h"
#include "ir/dtype.h"

#include <onnxsurgeon/attribute.h>
#include <onnxsurgeon/graph.h>
#include <onnxsurgeon/model.h>
#include <onnxsurgeon/node.h>
#include <onnxsurgeon/value.h>

enum { MAX_NODES = 10000000, LARGE_TENSOR = 1024 /* bytes */ };

/* Fetches bytes that are not in memory. `offset` has the tensor's own offset added. */
typedef osg_status tensor_reader(void *buffer, const osg_tensor *tensor, uint64_t offset,
                                 size_t size);

struct osg_tensor {
    osg_model *model;
    osg_dtype type;
    int rank;
    const int64_t *dims;
    int64_t count;
    uint64_t size; /* in bytes */

    /* Either `data`, or `read` with its `source` and `offset`. */
    void *data;
    tensor_reader *read;
    void *source;
    uint64_t offset;

    bool external;  /* was loaded from a data file, or replaces one that was */
    size_t holders; /* initializers and attributes; a large `data` is freed when none is left */
    bool on_heap;
    const void *origin;
};

typedef enum value_kind {
    KIND_UNKNOWN, /* nothing is said, or it is a map, a sparse tensor or an opaque type */
    KIND_TENSOR,
    KIND_SEQUENCE,
    KIND_OPTIONAL,
} value_kind;

/* A declared type. It never changes, so one with an origin is written back as it came. */
typedef struct ir_type {
    value_kind kind;
    osg_dtype dtype;
    int rank;
    const osg_dim *dims;
    const struct ir_type *item; /* of a sequence or an optional */
    const void *origin;
} ir_type;

struct osg_use {
    osg_value *value; /* NULL for an omitted input */
    osg_node *node;   /* NULL for a graph output, whose use is the first member of its port */
    osg_use *next, *previous;
};

/* An entry in a graph's inputs, outputs or value_info. Only an output's `use` is linked. */
typedef struct ir_port {
    osg_use use;
    const ir_type *type; /* NULL if there is none */
    size_t index;        /* among the outputs */
    const void *origin;
} ir_port;

typedef VEC(ir_port *) port_list;

struct osg_value {
    const char *name;
    osg_graph *graph;
    osg_node *producer;
    osg_tensor *tensor;
    osg_use *uses;
    ir_port *input, *annotation;
    osg_value *next_initializer; /* removed ones stay in this list, and are skipped */
    osg_value *next_orphan;
    const struct fact *fact; /* the analysis's */
    uint32_t id;             /* below the model's value_ids */
    uint32_t output_count;   /* how many of the uses are graph outputs */
    bool removed, orphaned, listed;
    bool inherits; /* was emitted, and replaces another value */
    bool pinned;   /* a part of the file that the IR does not model uses its name: keep both */
};

/* An attribute never changes. `items` are int64_t, float, osg_string, osg_tensor * or osg_graph *.
 */
struct osg_attr {
    const char *name;
    osg_attr_type type;
    size_t count;
    const void *items;
    const char *reference; /* in a function's body, the caller's attribute that gives the value */
    const void *origin;
};

/* What every walk reads comes first, so that it shares a cache line. */
struct osg_node {
    osg_node *next;
    bool removed, has_graphs;

    /* The analysis's. An edit sets `stale` on the node and on the nodes around it. */
    bool stale;
    bool malformed;          /* the problem is with the signature, whatever the shapes are */
    int opset;               /* the version of its domain */
    const struct op_def *op; /* NULL if the table has no row for it at that version */
    const char *problem;     /* how it contradicts its operator, or NULL */

    osg_graph *graph;
    osg_node *previous;
    osg_use *inputs;
    osg_value **outputs;
    uint32_t input_count, output_count;
    uint32_t input_capacity;
    uint32_t id;   /* below the model's node_ids */
    uint32_t mark; /* scratch for a walk within one function */
    VEC(const osg_attr *) attrs;
    const char *op_type;
    const char *domain; /* "" for the default domain, however the file spells it */
    const char *name;
    const char *overload;
    const void *origin;
};

typedef struct ir_opset {
    const char *domain;
    int version;
    const void *origin;
} ir_opset;

typedef VEC(ir_opset) opset_list;

struct osg_graph {
    osg_model *model;
    osg_node *owner;
    struct ir_function *function; /* if this is a function's body */
    const char *name;
    osg_node *first, *last;
    size_t node_count;
    port_list inputs, outputs, annotations; /* skip annotations whose value is NULL or removed */
    size_t removed_inputs;                  /* see graph_inputs */
    osg_value *first_initializer, *last_initializer;
    bool removed;
    const void *origin;
};

typedef struct ir_function {
    const char *domain, *overload;
    osg_graph *body; /* has the function's name */
    opset_list opsets;
    VEC(const osg_attr *) defaults;
    struct ir_function *namesake; /* the next of its domain and name */
    const void *origin;
} ir_function;

/* What a higher layer keeps with a model, to be released with it. */
typedef struct ir_cleanup {
    void (*release)(void *payload);
    void *payload;
} ir_cleanup;

typedef struct ir_metadata {
    const char *key, *value;
    const void *origin;
} ir_metadata;

/* Where saving puts large tensors. */
typedef enum weight_storage { STORE_AS_LOADED, STORE_INLINE, STORE_EXTERNAL } weight_storage;

struct osg_model {
    osg_context *ctx;
    arena arena;
    int64_t ir_version;
    opset_list opsets;
    osg_graph *graph;
    VEC(ir_function *) functions;
    VEC(ir_metadata) metadata;
    weight_storage storage;
    bool has_training; /* carries training graphs, which may use any function or domain */
    const void *origin;

    map values;    /* by graph and name */
    map callees;   /* the first function of each domain and name */
    map taken;     /* every name of a value or node so far, once a fresh one was asked for */
    map constants; /* the tensors that Constant nodes spell as numbers, by attribute */
    map int_attrs; /* those that were set, by number and name */
    uint32_t value_ids, node_ids, marks;
    size_t node_count; /* in all graphs */
    VEC(osg_tensor *) heap_tensors;
    VEC(ir_cleanup) cleanups;

    uint64_t edits;       /* grows with each edit; 0 after loading */
    uint64_t idle_edits;  /* those of passes that emitted in vain, and changed nothing */
    uint64_t sorted_at;   /* edits + 1 when the nodes were last known to be in order */
    uint64_t checked_at;  /* the same for the wiring, which saving checks in any case */
    uint64_t analysed_at; /* and for the analysis */
    bool has_run_a_pass;
    bool spoiled;   /* a pass failed halfway through a rewrite */
    bool reanalyse; /* an edit affects all nodes */
    bool tracks_orphans;
    osg_value *orphans; /* values that lost their last use while that was tracked */

    struct analysis *analysis;
    struct io_state *io;
};

/* osg_node_next, for the compiler to inline. */
static inline osg_node *node_after(const osg_node *node)
{
    osg_node *next = node->next;

    while (next && next->removed)
        next = next->next;
    return next;
}

static inline bool value_is_defined(const osg_value *value)
{
    return !value->removed && (value->producer || value->input || value->tensor || value->pinned);
}

#define EACH_NODE(n, graph) for (osg_node *n = (graph)->first; n; n = node_after(n))
#define EACH_USE(u, value) for (osg_use *u = (value)->uses; u; u = u->next)
#define EACH_INITIALIZER(v, graph)                                  \
    for (osg_value *v = osg_graph_next_initializer(graph, NULL); v; \
         v = osg_graph_next_initializer(graph, v))
#define EACH_SUBGRAPH(g, node)                                                      \
    for (osg_graph *g = (node)->has_graphs ? node_next_graph(node, NULL) : NULL; g; \
         g = node_next_graph(node, g))

/* Builders keep the strings and arrays that they are given, which must live as long as the model.
 * Those that return a pointer give NULL if memory ran out. */

/* model.c */
osg_model *model_new(osg_context *ctx);
bool model_on_free(osg_model *model, void (*release)(void *payload), void *payload);

/* For saving: sorts, renames subgraphs' values that shadow outer ones, and checks. */
osg_status model_prepare(osg_model *model);

/* The IR version that was current when the opset appeared, but at least 4, from which on constants
 * need not be inputs. */
int64_t ir_version_for(int opset);

/* The version of `domain` for nodes of `graph`, which in a function is the function's; or 0. */
int graph_opset(const osg_graph *graph, const char *domain);

/* After the model's functions have changed, so that node_function finds them. */
osg_status model_index_functions(osg_model *model);

/* The model's function that the node calls, or NULL. */
ir_function *node_function(const osg_node *node);

/* check.c: osg_model_sort and osg_model_check, but the main graph's inputs and outputs need no
 * types yet. */
osg_status model_sort_and_check(osg_model *model);

/* sort.c: a `mark` that no node has. */
uint32_t fresh_mark(osg_model *model);

/* names.c: `base`, or `base` with a number, unlike any value's (or node's) name. Copies `base`. */
const char *fresh_name(osg_model *model, const char *base);
const char *fresh_node_name(osg_model *model, const char *base);

/* The name for a copy of `node` in another graph: its own, unless another node has that too. */
const char *copied_node_name(const osg_node *node);
bool note_name(osg_model *model, const char *name);
bool note_node_name(osg_model *model, const char *name);
osg_status unshadow_names(osg_model *model);

/* graph.c */
osg_graph *graph_new(osg_model *model, osg_node *owner, const char *name);
bool graph_encloses(const osg_graph *outer, const osg_graph *inner); /* or is it */

/* Counts an edit in the graph, and marks what depends on that for the analysis. */
void graph_touch(const osg_graph *graph);

/* Removing an input only marks its port, so that removing many is linear. This closes the gaps. */
port_list *graph_inputs(const osg_graph *graph);
void graph_drop_input(osg_value *value);
ir_port *graph_append_input(osg_graph *graph, osg_value *value);
ir_port *graph_append_output(osg_graph *graph, osg_value *value);
ir_port *graph_append_annotation(osg_graph *graph, osg_value *value);

/* value.c: the graph's value of that name, or else a new one that nothing defines yet. */
osg_value *value_named(osg_graph *graph, const char *name);
osg_value *value_find(const osg_graph *graph, const char *name); /* in this very graph */
void value_remove(osg_value *value);
void value_swap_names(osg_value *a, osg_value *b); /* of one graph */

/* Gives an input or an undefined value a tensor, without the checks of osg_value_set_tensor. */
void value_hold(osg_value *value, osg_tensor *tensor);
void value_hold_untouched(osg_value *value, osg_tensor *tensor); /* its fact is still right */
const ir_type *value_type(const osg_value *value);

/* Sets the type wherever the value is declared, and annotates it if it is declared nowhere. */
osg_status value_set_type(osg_value *value, const ir_type *type);
void value_drop_annotation(osg_value *value);
bool value_has_one_use(const osg_value *value);
bool value_is_used(const osg_value *value);      /* or pinned; NULL is not */
osg_tensor *node_constant(const osg_node *node); /* of a Constant node, else NULL */
void value_orphan(osg_value *value);

/* Says that what the value holds has changed, although its uses have not. */
void value_touch(osg_value *value);
void use_set(osg_use *use, osg_value *value);

/* node.c: a node whose inputs and outputs are all omitted. Fill them with use_set and
 * node_set_output. Also NULL past MAX_NODES. */
osg_node *node_new(osg_graph *graph, osg_node *before, const char *domain, const char *op_type,
                   size_t input_count, size_t output_count);

/* `value` is undefined so far; or NULL, to remove an unused output. */
void node_set_output(osg_node *node, size_t index, osg_value *value);

/* Adds an output with a fresh name like `base`. */
osg_value *node_append_output(osg_node *node, const char *base);

/* Removes the node, and makes its only output an initializer that holds `tensor`. Whoever reads
 * that keeps its fact. The graph must take an initializer that is no input. */
void node_become_initializer(osg_node *node, osg_tensor *tensor);

/* The later ones move up. The output must be unused. */
void node_remove_input(osg_node *node, size_t index);
void node_remove_output(osg_node *node, size_t index);
void node_touch(osg_node *node);
void node_move(osg_node *node, osg_node *before); /* within its graph; NULL for the end */
bool node_is_unused(const osg_node *node);
osg_graph *node_subgraph(const osg_node *node, const char *attribute);
osg_graph *node_next_graph(const osg_node *node, const osg_graph *after);
void graph_clear(osg_graph *graph);

/* The node itself or the node around it that lies in `graph`, or NULL. */
osg_node *node_within(osg_node *node, const osg_graph *graph);

/* Calls `visit` for each input, and for each use by its subgraphs of a value from outside them,
 * until that returns false. */
bool node_each_read(const osg_node *node, bool (*visit)(osg_value *value, void *payload),
                    void *payload);

/* How messages name a node: `Pad "/up1/Pad"`, or by its output if it has no name. */
const char *node_label(arena *a, const osg_node *node);

/* attribute.c: adds `attr`, or replaces the one of that name. */
osg_status node_put_attr(osg_node *node, const osg_attr *attr);

/* tensor.c: a tensor without storage. Copies `dims`; refuses bad ones with OSG_ERR_MODEL. */
osg_status tensor_describe(osg_tensor **out, osg_model *model, osg_dtype type, int rank,
                           const int64_t *dims);

/* A tensor whose uninitialised `data` the caller fills before anyone reads it. */
osg_status tensor_allocate(osg_tensor **out, osg_model *model, osg_dtype type, int rank,
                           const int64_t *dims);

/* The same elements under other dims. Data on disk is not read. */
osg_status tensor_reshape(osg_tensor **out, osg_tensor *tensor, int rank, const int64_t *dims);
void tensor_release(osg_tensor *tensor);

/* Whether it is worth a place in a data file. Strings cannot have one. */
bool tensor_is_large(const osg_tensor *tensor);

/* copy.c: copies the nodes and initializers of `from` to before `before` in `to`, under fresh
 * names where theirs are taken. `copies` maps values to their stand-ins by pointer_key: bind the
 * inputs beforehand (to `omitted_value` for one that is left out), and look up the outputs after.
 * A node's output that is bound to an undefined value defines that. `from` may be of another model,
 * which must then live as long as this one.
 * `bind` resolves attribute references, NULL meaning that the attribute is left out. */
typedef const osg_attr *attr_binder(const osg_attr *reference, void *payload);
extern const osg_value omitted_value;
osg_status graph_copy_into(osg_graph *to, osg_node *before, const osg_graph *from, map *copies,
                           attr_binder *bind, void *payload);

#endif
