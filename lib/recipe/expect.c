#include "recipe/expect.h"

#include "ir/ir.h"
#include "ops/table.h"

#include <onnxsurgeon/infer.h>

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { NODES_NAMED = 5 };

/* Checking an assertion as it was written. */

/* A misspelt operator would be absent from every model. */
static osg_status check_operator(osg_context *ctx, const osg_setting *name)
{
    nearest meant = {.wanted = name->text};
    const op_def *op;

    if (!*name->text || strchr(name->text, ' '))
        return setting_fail(ctx, name, "\"%.200s\" is no operator; write several as [Pad, Flatten]",
                            name->text);
    if (strpbrk(name->text, ".*?"))
        return OSG_OK;
    for (size_t i = 0; (op = op_at(i)); i++)
        if (!strcmp(op->name, name->text))
            return OSG_OK;
    for (size_t i = 0; (op = op_at(i)); i++)
        nearest_offer(&meant, op->name);
    setting_unknown(ctx, name, "operator", &meant);
    return fail(ctx, OSG_ERR_RECIPE, "%s (for a custom one, write \"*.%.200s\")", ctx->message,
                name->text);
}

static osg_status check_operators(const osg_setting **value, arena *a, const char *what)
{
    TRY(setting_convert(value, a, *value, OSG_OPTION_NAMES, what));
    if ((*value)->kind != SETTING_LIST)
        return setting_mismatch(a->ctx, *value, what, "an operator or a list of operators");
    for (size_t i = 0; i < (*value)->count; i++)
        TRY(check_operator(a->ctx, (*value)->items[i]));
    return OSG_OK;
}

static bool is_count(const osg_setting *s)
{
    return osg_setting_is_int(s) && osg_setting_int(s) >= 0;
}

static osg_status check_range(const osg_setting **value, arena *a, const char *what)
{
    const osg_setting *range = *value;

    if (is_count(range))
        return OSG_OK;
    if (range->kind != SETTING_MAP || !range->count)
        return setting_mismatch(a->ctx, range, what, "a count, or bounds such as {min: 1, max: 9}");
    TRY(setting_check_keys(a, range, "min max"));
    for (size_t i = 0; i < range->count; i++)
        if (!is_count(range->items[i]))
            return setting_mismatch(a->ctx, range->items[i], range->keys[i]->text, "a count");
    return OSG_OK;
}

static osg_status check_count(arena *a, const osg_setting *name, const osg_setting *count)
{
    TRY(check_operator(a->ctx, name));
    return check_range(&count, a, name->text);
}

static osg_status check_shape(arena *a, const osg_setting *name, const osg_setting *shape)
{
    return setting_convert(&shape, a, shape, OSG_OPTION_SHAPE, name->text);
}

static osg_status check_type(arena *a, const osg_setting *name, const osg_setting *type)
{
    nearest meant = {.wanted = type->text};

    if (type->kind != SETTING_SCALAR || setting_is_null(type))
        return setting_mismatch(a->ctx, type, name->text, "an element type, such as INT32");
    for (int dtype = OSG_UNDEFINED + 1; dtype < DTYPE_COUNT; dtype++) {
        if (!strcasecmp(type->text, osg_dtype_name(dtype)))
            return OSG_OK;
        nearest_offer(&meant, osg_dtype_name(dtype));
    }
    if (!strcasecmp(type->text, "float32"))
        meant.best = osg_dtype_name(OSG_FLOAT);
    return setting_unknown(a->ctx, type, "element type", &meant);
}

/* Testing an assertion on the model. */

typedef struct judge {
    osg_model *model;
    arena scratch;
} judge;

typedef struct census {
    const osg_setting *const *globs;
    size_t glob_count;
    bool others; /* count the nodes that match no glob */
    int64_t count;
    const osg_node *first[NODES_NAMED];
} census;

static OSG_PRINTF(3, 4) osg_status unmet(judge *j, const osg_setting *at, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *message = arena_vprintf(&j->scratch, format, args);
    va_end(args);
    if (!message)
        return OSG_ERR_MEMORY;
    return fail(j->model->ctx, OSG_ERR_REFUSED, "%s:%d:%d: expected %s", at->file, at->line,
                at->column, message);
}

/* A name with a dot gives the domain too, as in com.microsoft.Gelu, or * for any. */
static bool is_operator(const osg_node *node, const char *glob)
{
    const char *dot = strrchr(glob, '.'), *domain = *node->domain ? node->domain : "ai.onnx";

    if (!dot || (*glob == '*' && dot == glob + 1))
        return glob_matches(dot ? dot + 1 : glob, node->op_type);
    return strlen(domain) == (size_t)(dot - glob) && !strncmp(domain, glob, (size_t)(dot - glob)) &&
           glob_matches(dot + 1, node->op_type);
}

static void count_graph(census *c, const osg_graph *graph)
{
    EACH_NODE (node, graph) {
        bool matches = false;

        for (size_t i = 0; i < c->glob_count && !matches; i++)
            matches = is_operator(node, c->globs[i]->text);
        if (matches != c->others && c->count++ < NODES_NAMED)
            c->first[c->count - 1] = node;
        EACH_SUBGRAPH (body, node)
            count_graph(c, body);
    }
}

static census count_nodes(const judge *j, const osg_setting *const *globs, size_t count,
                          bool others)
{
    census c = {globs, count, others};

    count_graph(&c, j->model->graph);
    for (size_t i = 0; i < j->model->functions.count; i++)
        count_graph(&c, j->model->functions.at[i]->body);
    return c;
}

/* "2: Pad "a", Pad "b"", or "none". */
static const char *census_text(judge *j, const census *c)
{
    text t = {.arena = &j->scratch};

    if (!c->count)
        return "none";
    text_add(&t, "%" PRId64, c->count);
    for (int64_t i = 0; i < MIN(c->count, NODES_NAMED); i++) {
        const char *label = node_label(&j->scratch, c->first[i]);
        text_add(&t, "%s %s", i ? "," : ":", label ? label : "");
    }
    if (c->count > NODES_NAMED)
        text_add(&t, " and %" PRId64 " more", c->count - NODES_NAMED);
    return text_string(&t);
}

/* What the range asks for, or NULL if `count` is in it. */
static const char *missed_bound(judge *j, const osg_setting *range, int64_t count)
{
    const osg_setting *min = setting_get(range, "min"), *max = setting_get(range, "max");
    text t = {.arena = &j->scratch};

    if (range->kind == SETTING_SCALAR && count != osg_setting_int(range))
        return range->text;
    if (min && count < osg_setting_int(min))
        text_add(&t, "at least %s", min->text);
    else if (max && count > osg_setting_int(max))
        text_add(&t, "at most %s", max->text);
    else
        return NULL;
    return text_string(&t);
}

static osg_status expect_absent(judge *j, const osg_setting *names)
{
    for (size_t i = 0; i < names->count; i++) {
        census c = count_nodes(j, &names->items[i], 1, false);
        if (c.count)
            return unmet(j, names->items[i], "no %s, but the model has %s", names->items[i]->text,
                         census_text(j, &c));
    }
    return OSG_OK;
}

static osg_status expect_present(judge *j, const osg_setting *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (!count_nodes(j, &names->items[i], 1, false).count)
            return unmet(j, names->items[i], "at least one %s, but the model has none",
                         names->items[i]->text);
    return OSG_OK;
}

static osg_status expect_allowed(judge *j, const osg_setting *names)
{
    census c = count_nodes(j, names->items, names->count, true);

    if (c.count)
        return unmet(j, names, "no node of an operator outside this list, but the model has %s",
                     census_text(j, &c));
    return OSG_OK;
}

static osg_status expect_count(judge *j, const osg_setting *name, const osg_setting *range)
{
    census c = count_nodes(j, &name, 1, false);
    const char *bound = missed_bound(j, range, c.count);

    if (bound)
        return unmet(j, name, "%s %s, but the model has %s", bound, name->text, census_text(j, &c));
    return OSG_OK;
}

static osg_status expect_nodes(judge *j, const osg_setting *range)
{
    int64_t count = count_nodes(j, NULL, 0, true).count;
    const char *bound = missed_bound(j, range, count);

    return bound ? unmet(j, range, "%s nodes, but the model has %" PRId64, bound, count) : OSG_OK;
}

static osg_status expect_opset(judge *j, const osg_setting *range)
{
    int opset = osg_model_opset(j->model, "");
    const char *bound = missed_bound(j, range, opset);

    return bound ? unmet(j, range, "the opset to be %s, but it is %d", bound, opset) : OSG_OK;
}

static osg_status find_input_or_output(const osg_value **out, judge *j, const osg_setting *name,
                                       bool input, bool output)
{
    const osg_graph *graph = j->model->graph;
    const char *noun = input && output ? "input or output" : input ? "input" : "output";
    nearest meant = {.wanted = name->text};

    TRY(osg_model_infer(j->model));
    *out = osg_graph_find_value(graph, name->text);
    if (*out && ((input && osg_value_is_input(*out)) || (output && osg_value_is_output(*out))))
        return OSG_OK;
    for (size_t i = 0; input && i < osg_graph_input_count(graph); i++)
        nearest_offer(&meant, osg_graph_input(graph, i)->name);
    for (size_t i = 0; output && i < osg_graph_output_count(graph); i++)
        nearest_offer(&meant, osg_graph_output(graph, i)->name);
    if (!meant.best)
        return unmet(j, name, "an %s \"%s\", but the model has none at all", noun, name->text);
    return unmet(j, name, "an %s \"%s\", but the nearest that the model has is \"%s\"", noun,
                 name->text, meant.best);
}

/* What is proven, else what is declared. A declared name wins over a formula, because the saved
 * model keeps it. */
static osg_dim known_dim(const osg_value *value, int rank, int axis)
{
    osg_dim proven = {-1, NULL}, declared = {-1, NULL};

    if (osg_inferred_rank(value) == rank)
        proven = osg_inferred_dim(value, axis);
    if (osg_value_rank(value) == rank)
        declared = osg_value_dim(value, axis);
    return proven.size >= 0 || (proven.name && !declared.name) ? proven : declared;
}

static bool dim_fits(osg_dim dim, const osg_setting *wanted)
{
    if (osg_setting_is_int(wanted))
        return MAX(dim.size, -1) == osg_setting_int(wanted);
    return !strcmp(wanted->text, "*") || (dim.name && !strcmp(dim.name, wanted->text));
}

static osg_status expect_shape(judge *j, const osg_value *value, const osg_setting *shape)
{
    int rank = osg_inferred_rank(value) >= 0 ? osg_inferred_rank(value) : osg_value_rank(value);
    text wanted = {.arena = &j->scratch}, found = wanted;
    bool fits = rank == (int)shape->count;

    for (size_t i = 0; i < shape->count; i++)
        text_add(&wanted, "%s%s", i ? ", " : "", shape->items[i]->text);
    if (rank < 0)
        return unmet(j, shape, "\"%s\" to be [%s], but its shape is unknown", value->name,
                     text_string(&wanted));
    for (int axis = 0; axis < rank; axis++) {
        osg_dim dim = known_dim(value, rank, axis);

        fits = fits && dim_fits(dim, shape->items[axis]);
        if (dim.size >= 0)
            text_add(&found, "%s%" PRId64, axis ? ", " : "", dim.size);
        else
            text_add(&found, "%s%s", axis ? ", " : "", dim.name ? dim.name : "?");
    }
    return fits ? OSG_OK
                : unmet(j, shape, "\"%s\" to be [%s], but it is [%s]", value->name,
                        text_string(&wanted), text_string(&found));
}

static osg_status expect_input(judge *j, const osg_setting *name, const osg_setting *shape)
{
    const osg_value *value;

    TRY(find_input_or_output(&value, j, name, true, false));
    return expect_shape(j, value, shape);
}

static osg_status expect_output(judge *j, const osg_setting *name, const osg_setting *shape)
{
    const osg_value *value;

    TRY(find_input_or_output(&value, j, name, false, true));
    return expect_shape(j, value, shape);
}

static osg_status expect_type(judge *j, const osg_setting *name, const osg_setting *wanted)
{
    const osg_value *value;

    TRY(find_input_or_output(&value, j, name, true, true));
    osg_dtype proven = osg_inferred_dtype(value);
    const char *type = osg_dtype_name(proven != OSG_UNDEFINED ? proven : osg_value_dtype(value));
    if (strcasecmp(type, wanted->text))
        return unmet(j, wanted, "\"%s\" to be %s, but it is %s", value->name, wanted->text, type);
    return OSG_OK;
}

#define ASSERTIONS "absent present allowed count nodes opset inputs outputs types"
#define SHAPES "names with shapes, such as {x: [N, 3]}"

/* An assertion that takes a mapping describes it in `form`, and has functions for one entry. */
static const struct assertion {
    const char *key;
    osg_status (*check)(const osg_setting **value, arena *a, const char *what);
    osg_status (*run)(judge *j, const osg_setting *value);
    const char *form;
    osg_status (*check_entry)(arena *a, const osg_setting *name, const osg_setting *value);
    osg_status (*run_entry)(judge *j, const osg_setting *name, const osg_setting *value);
} assertions[] = {
    {"absent", check_operators, expect_absent},
    {"present", check_operators, expect_present},
    {"allowed", check_operators, expect_allowed},
    {"nodes", check_range, expect_nodes},
    {"opset", check_range, expect_opset},
    {"count", .form = "operators with counts, such as {Conv: 19}", check_count, expect_count},
    {"inputs", .form = SHAPES, check_shape, expect_input},
    {"outputs", .form = SHAPES, check_shape, expect_output},
    {"types", .form = "names with types, such as {labels: INT32}", check_type, expect_type},
};

/* The key is one of ASSERTIONS. */
static const struct assertion *find_assertion(const osg_setting *key)
{
    size_t i = 0;

    while (i + 1 < COUNT(assertions) && strcmp(assertions[i].key, key->text))
        i++;
    return &assertions[i];
}

osg_status expect_check(const osg_setting **out, arena *a, const osg_setting *given)
{
    if (given->kind != SETTING_MAP)
        return setting_mismatch(a->ctx, given, "expect", "assertions, such as {absent: [Flatten]}");
    TRY(setting_check_keys(a, given, ASSERTIONS));

    osg_setting *checked = arena_copy(a, given, sizeof *given);
    const osg_setting **items = arena_copy(a, given->items, given->count * sizeof *items);
    if (!checked || !items)
        return OSG_ERR_MEMORY;
    checked->items = items;
    for (size_t i = 0; i < given->count; i++) {
        const struct assertion *kind = find_assertion(given->keys[i]);
        if (!kind->form)
            TRY(kind->check(&items[i], a, kind->key));
        else if (items[i]->kind != SETTING_MAP)
            return setting_mismatch(a->ctx, items[i], kind->key, kind->form);
        for (size_t k = 0; kind->form && k < items[i]->count; k++)
            TRY(kind->check_entry(a, items[i]->keys[k], items[i]->items[k]));
    }
    *out = checked;
    return OSG_OK;
}

osg_status expect_run(osg_model *model, const osg_setting *checked)
{
    judge j = {model, {.ctx = model->ctx}};
    osg_status status = OSG_OK;

    for (size_t i = 0; status == OSG_OK && i < checked->count; i++) {
        const struct assertion *kind = find_assertion(checked->keys[i]);
        const osg_setting *value = checked->items[i];
        status = kind->form ? OSG_OK : kind->run(&j, value);
        for (size_t k = 0; kind->form && status == OSG_OK && k < value->count; k++)
            status = kind->run_entry(&j, value->keys[k], value->items[k]);
    }
    arena_free(&j.scratch);
    return status;
}
