/* Reads which node an error is about. */
#include "log_facts.h"

enum { NEAR = 1500 };

/* In a form, %o is the operator, %n the node's name, %v its output and %_ anything. Each ends at
 * the text after it. The first form that fits near the error counts. */
static const struct {
    runtime_id runtime;
    const char *form;
} forms[] = {
    {TENSORRT, "find plugin: %o,"},
    {TENSORRT, "find plugin: %o version"},
    {TENSORRT, "find plugin %o version"},
    {TENSORRT, "registered for op: %o. Attempting"},
    {TENSORRT, "IShuffleLayer %n: reshap"},
    {TENSORRT, "Error (I%_Layer %n:"},
    {TENSORRT, "Error (%n_OutputLayer:"},
    {TENSORRT, "Error (%n: "},
    {TENSORRT, "[TRT]: %n: reshaping"},
    {TENSORRT, "[TRT] %n: reshaping"},
    {TENSORRT, "shape constraints: %n:"},
    {TENSORRT, "implementation for node %n.)"},
    {OPENCV, "outputs: [%o]:(%n)"},
    {OPENCV, "Node [%o@%_]:(%n)"},
    {OPENCV, "Node [%o]:(%n)"},
    {OPENCV, "create layer \"%n\" of type \"%o\""},
    {OPENCV, "OPENCV/DNN: [%_]:(%n)"},
    {ONNXRUNTIME, "while running %o node. Name:'%n'"},
    {ONNXRUNTIME, "implementation for %o(%_) node with name '%n'"},
    {ONNXRUNTIME, "implementation for the node %n:%o("},
    {ONNXRUNTIME, "find kernel for %o("},
    {ONNXRUNTIME, "Node (%n) Op (%o)"},
    {ONNXRUNTIME, "In Node, (\"%n\", %o,"},
    {ONNXRUNTIME, "of operator (%o) in node (%n)"},
    {ONNXRUNTIME, "Optype (%o) bound to %_ in node (%n)"},
    {ONNXRUNTIME, "output arg (%v) of node (%n)"},
    {ONNXRUNTIME, "Fatal error: %o is not a registered"},
    {ONNXRUNTIME, "Fatal error: %_:%o("},
    {ONNXRUNTIME, "No Op registered for %o with"},
    {ONNXRUNTIME, "Error in Node:%n :"},
};

static bool is_operator_name(const char *word)
{
    return !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")];
}

/* `at` is past the form's first text, and `form` at its first %. */
static bool read_form(logged_node *node, const pasted_log *log, size_t at, const char *form)
{
    logged_node read = {.number = -1};

    while (*form) {
        size_t length = strcspn(form + 2, "%");
        const char *until = arena_strndup(log->arena, form + 2, length);
        span end = log_find_soon(log, at, until ? until : "%");
        if (end.start == NOWHERE)
            return false;

        const char *word = log_name(log, at, until);
        if (form[1] == 'o' && !(word && is_operator_name(word)))
            return false;
        /* The builder's fused layers, and its sentences, are no names of nodes. */
        if (form[1] == 'n' && word && strpbrk(word, " {"))
            return false;
        read.op_type = form[1] == 'o' ? word : read.op_type;
        read.name = form[1] == 'n' ? word : read.name;
        read.output = form[1] == 'v' ? word : read.output;
        at = end.end;
        form += 2 + length;
    }
    *node = read;
    return true;
}

static bool find_form(logged_node *node, const pasted_log *log, size_t from, const char *form)
{
    size_t length = strcspn(form, "%");
    const char *lead = arena_strndup(log->arena, form, length);

    for (span at = log_find(log, from, lead ? lead : "%"); at.start - from < 2 * (size_t)NEAR;
         at = log_find(log, at.end, lead))
        if (read_form(node, log, at.end, form + length))
            return true;
    return false;
}

/* `While parsing node number 14 [Pad -> "819"]`, and the dump of the node after it. */
static void read_parser_node(logged_node *node, const pasted_log *log, size_t at)
{
    if (!log_number(log, &at, &node->number) || !log_skip(log, &at, "["))
        return;

    const char *inside = log_name(log, at, "]");
    bool has_output = inside && strchr(inside, '"');

    node->op_type = has_output ? log_name(log, at, "->") : inside;
    if (has_output)
        node->output = log_name(log, log_find(log, at, "\"").end, "\"");

    size_t type = log_find(log, at, "op_type:").start, name = log_find(log, at, "name: \"").end;
    if (name < type && type < log_find(log, at, "While parsing node number").start)
        node->name = log_name(log, name, "\"");
}

/* The name ends its line, so only the line as it stands tells where. */
static const char *rejected_name(const pasted_log *log, size_t error)
{
    static const char lead[] = "Invalid Node - ";
    span at = log_find_near(log, error, lead);
    const char *name = at.start == NOWHERE ? NULL : strstr(log_quote(log, at), lead);

    if (!name)
        return NULL;
    name += strlen(lead);
    return arena_strndup(log->arena, name, strcspn(name, " "));
}

/* TensorRT's parser names the node in its own log, and again in the errors that a script prints. */
static void read_parser(logged_node *node, const pasted_log *log, size_t error)
{
    size_t parser = log_find_near(log, error, "While parsing node number").end;
    size_t python = log_find_near(log, error, "In node").end;

    if (parser != NOWHERE) {
        read_parser_node(node, log, parser);
    } else if (python != NOWHERE && log_number(log, &python, &node->number)) {
        if (log_skip(log, &python, "with name:")) {
            node->name = log_name(log, python, "and operator:");
            node->op_type = log_name(log, log_find(log, python, "and operator:").end, "(");
        } else if (log_skip(log, &python, "(import") && !log_skip(log, &python, "Fallback")) {
            node->op_type = log_name(log, python, ")");
        }
    } else {
        node->number = -1;
        node->name = rejected_name(log, error);
    }
}

/* OpenCV writes "onnx_node!NAME", and for a nameless node "onnx_node_output_0!OUTPUT". */
static void strip_layer_prefix(logged_node *node)
{
    const char *mark = node->name ? strchr(node->name, '!') : NULL;

    if (mark && !strncmp(node->name, "onnx_node", strlen("onnx_node")))
        node->name = mark + 1;
}

void read_node(log_facts *s, const pasted_log *log)
{
    runtime_id speaker = s->runtime == OPENCV || s->runtime == ONNXRUNTIME ? s->runtime : TENSORRT;
    size_t error = s->where.start == NOWHERE ? 0 : s->where.start;
    logged_node *node = &s->node;

    node->number = -1;
    if (speaker == TENSORRT)
        read_parser(node, log, error);
    for (size_t i = 0; i < COUNT(forms) && !node->op_type && !node->name; i++) {
        /* A plugin that was found is logged in the same words. */
        bool is_of_plugin = speaker == TENSORRT && strstr(forms[i].form, "%o");
        if (forms[i].runtime == speaker && (!is_of_plugin || error_is(s, "missing-operator")))
            find_form(node, log, error > NEAR ? error - NEAR : 0, forms[i].form);
    }
    strip_layer_prefix(node);
}
