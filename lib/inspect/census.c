/* The cost of each node, and the sums by operator and by module. */
#include "costs.h"
#include "describe.h"

#include "io/node_metadata.h"

#include <stdlib.h>
#include <string.h>

/* Deeper modules count as the one at this depth. */
enum { DEEPEST_MODULE = 32 };

typedef struct account {
    osg_cost cost; /* only its texts, until it is published */
    amount work, weights, activations;
    double typical_work, typical_bytes;
    uint32_t item;
} account;

typedef struct ledger {
    VEC(account *) all;
    map by_name;
} ledger;

typedef struct counter {
    census *census;
    arena *scratch;
    account total;
    ledger nodes, operators, modules;
    bool *charged; /* of each weight: some node has it */
    text words;
} counter;

dim_factors bytes_of(const osg_value *value)
{
    const fact *f = fact_of(value);
    dim_factors p = element_count(f);
    int bits = f->type == OSG_STRING ? 0 : dtype_bits(f->type);
    dim_pool *pool = value->graph->model->analysis->pool;

    multiply_by(&p, f->kind == KIND_TENSOR && bits ? dim_const(pool, bits) : NULL);
    p.number = p.number / 8 + (p.number % 8 != 0);
    return p;
}

static dim scalar_of(const osg_value *value)
{
    const fact *f = fact_of(value);

    return f->count == 1 ? fact_element(value->graph->model->analysis->pool, f, 0) : NULL;
}

static bool is_true(const osg_value *condition)
{
    return osg_dim_low(scalar_of(condition)) > 0;
}

/* How often the body that `it` lies in runs for one run of its owner; NULL if that is unknown. */
static dim runs_of_body(const osg_node *owner, const item *it)
{
    dim_pool *pool = owner->graph->model->analysis->pool;
    const osg_value *first = osg_node_input(owner, 0), *second = osg_node_input(owner, 1);
    int64_t n;

    if (node_is(owner, "If") && first && osg_dim_as_int(&n, scalar_of(first)))
        return dim_const(pool, (n != 0) == !strcmp(it->body, "then_branch"));
    if (node_is(owner, "Loop") && second && osg_dim_high(scalar_of(second)) == 0)
        return dim_const(pool, 0);
    if (node_is(owner, "Loop") && first && (!second || is_true(second)) &&
        it->graph->outputs.count && is_true(osg_graph_output(it->graph, 0)))
        return osg_dim_max(scalar_of(first), dim_const(pool, 0));
    if (node_is(owner, "Scan") && owner->opset >= 9) {
        const osg_attr *axes = osg_node_attr(owner, "scan_input_axes");
        size_t scanned = owner->input_count - attr_int(owner, "num_scan_inputs");
        return osg_dim_of(osg_node_input(owner, scanned),
                          axes && axes->count ? (int)*(const int64_t *)axes->items : 0);
    }
    return node_is(owner, "SequenceMap") ? fact_of(first)->length : NULL;
}

static dim_factors times_runs(dim_factors p, const outline *o, const item *it)
{
    for (; it->owner; it = &o->items[it->owner])
        multiply_by(&p, runs_of_body(o->items[it->owner].node, it));
    return p;
}

static account *open_account(counter *k, ledger *l, const char *name, size_t length)
{
    account *a = NEW(k->scratch, account);

    if (!a || !vec_push(k->scratch, &l->all, a))
        return NULL;
    a->cost.name = or_empty(arena_strndup(k->census->results, name, length));
    return a;
}

static account *find_account(counter *k, ledger *l, const char *name, size_t length)
{
    account *a = map_get(&l->by_name, (map_key){NULL, name, length});

    if (!a && (a = open_account(k, l, name, length)) && !k->scratch->ctx->failure)
        map_put(&l->by_name, (map_key){NULL, a->cost.name, length}, a);
    return a;
}

static void add_amount(counter *k, amount *sum, const amount *part)
{
    amount_add(k->scratch, sum, JUST(part->number));
    for (size_t i = 0; i < part->terms.count; i++)
        amount_add(k->scratch, sum, part->terms.at[i]);
    sum->incomplete |= part->incomplete;
}

static void add_account(counter *k, account *sum, const account *part)
{
    if (!sum)
        return;
    add_amount(k, &sum->work, &part->work);
    add_amount(k, &sum->weights, &part->weights);
    add_amount(k, &sum->activations, &part->activations);
}

/* Each start of `path` that ends before a separator is a module. */
static void add_to_path(counter *k, const account *node, const char *path, char separator)
{
    int depth = 0;

    for (size_t at = 1; *path && path[at] && depth < DEEPEST_MODULE; at++) {
        if (path[at] == separator) {
            add_account(k, find_account(k, &k->modules, path, at), node);
            depth++;
        }
    }
}

/* PyTorch's newer exporter lists "['', 'layer1', 'layer1.conv', 'conv2d']": the modules, and then
 * the operation. This gives "layer1.conv.", or NULL. */
static const char *scope_of(counter *k, const osg_node *node)
{
    const char *at = or_empty(node_metadata(node, "pkg.torch.onnx.name_scopes"));
    const char *module = NULL, *last = NULL, *end;

    for (; (at = strchr(at, '\'')) && (end = strchr(at + 1, '\'')); at = end + 1) {
        module = last;
        last = at + 1;
    }
    return module ? arena_printf(k->scratch, "%.*s.", (int)strcspn(module, "'"), module) : NULL;
}

/* Most exporters name a node by its path, "/layer1/conv/Conv". Failing that, the name of its
 * weights may have one: "layer1.conv.weight". */
static void add_to_modules(counter *k, const item *it, const account *node)
{
    const char *dotted = scope_of(k, it->node);

    if (!dotted && strchr(node->cost.name, '/')) {
        add_to_path(k, node, node->cost.name, '/');
        return;
    }
    for (size_t i = 0; !dotted && i < it->input_count; i++) {
        const item *source = &k->census->outline->items[it->operands[i].item];
        if (item_tensor(source) && !source->node && strchr(source->value->name, '.'))
            dotted = source->value->name;
    }
    add_to_path(k, node, or_empty(dotted), '.');
}

static void charge_weight(counter *k, account *a, uint32_t id)
{
    const item *it = &k->census->outline->items[id];

    if (k->charged[id] || (it->role != ITEM_CONSTANT && !item_tensor(it)))
        return;
    k->charged[id] = true;
    a->weights.incomplete |= !item_tensor(it) || !dtype_bits(item_tensor(it)->type);
    amount_add(k->scratch, &a->weights, JUST((int64_t)measure_parameter(it).bytes));
}

static const char *why_uncounted(counter *k, const item *it, const account *a)
{
    dim_factors runs = times_runs(JUST(1), k->census->outline, it);

    if (!a->work.incomplete && !a->activations.incomplete)
        return a->weights.incomplete ? "reads sparse weights, or some of an unknown type" : NULL;
    if (it->node->problem)
        return arena_strdup(k->census->results, it->node->problem);
    if (!it->node->op)
        return "is an unknown operator";
    if (!is_countable(&runs))
        return "lies in a branch or a loop that runs an unknown number of times";
    return a->activations.incomplete
               ? "has a result whose size does not follow from the inputs' dims"
               : "does multiply-adds whose number does not follow from the inputs' dims";
}

static void count_node(counter *k, uint32_t id)
{
    const outline *o = k->census->outline;
    const item *it = &o->items[id];
    account *a = open_account(k, &k->nodes, item_name(it), strlen(item_name(it)));

    if (!a)
        return;
    a->item = id;
    amount_add(k->scratch, &a->work, times_runs(multiply_adds(it->node, NULL), o, it));
    for (size_t i = 0; i < it->input_count; i++) {
        charge_weight(k, a, it->operands[i].item);
        /* A twin has no sparse initializers. */
        a->weights.incomplete |= osg_node_input(it->node, i) && !it->operands[i].item;
    }
    for (size_t i = 0; k->census->varies[id] && i < item_result_count(it); i++)
        if (item_result(it, i))
            amount_add(k->scratch, &a->activations,
                       times_runs(bytes_of(item_result(it, i)), o, it));
    a->cost.uncounted = why_uncounted(k, it, a);

    write_operator(&k->words, it);
    const char *op = text_take(&k->words);
    account *kind = find_account(k, &k->operators, op, strlen(op));
    a->cost.op = kind ? kind->cost.name : "";
    add_account(k, kind, a);
    add_to_modules(k, it, a);
    add_account(k, &k->total, a);
}

static bool varies(const census *c, const item *it)
{
    if (it->role != ITEM_NODE)
        return it->role == ITEM_INPUT && !item_tensor(it);
    for (size_t i = 0; i < it->input_count; i++)
        if (c->varies[it->operands[i].item])
            return true;
    return !it->node->op || it->node->has_graphs || node_has(it->node, RANDOM);
}

static osg_cost publish(const counter *k, const account *a, double all_work)
{
    osg_cost cost = a->cost;

    cost.multiply_adds = amount_publish(k->census->results, &a->work);
    cost.weight_bytes = amount_publish(k->census->results, &a->weights);
    cost.activation_bytes = amount_publish(k->census->results, &a->activations);
    cost.share = all_work > 0 ? amount_typical(&a->work) / all_work : 0;
    return cost;
}

static int compare_accounts(const void *left, const void *right)
{
    const account *a = *(account *const *)left, *b = *(account *const *)right;

    if (a->typical_work != b->typical_work)
        return a->typical_work < b->typical_work ? 1 : -1;
    if (a->typical_bytes != b->typical_bytes)
        return a->typical_bytes < b->typical_bytes ? 1 : -1;
    return a->item != b->item ? (a->item > b->item ? 1 : -1) : strcmp(a->cost.name, b->cost.name);
}

static osg_cost_list close_ledger(counter *k, ledger *l)
{
    osg_cost *at = NEW_ARRAY(k->census->results, osg_cost, l->all.count);
    double all_work = amount_typical(&k->total.work);

    map_free(&l->by_name);
    if (!at || !l->all.count)
        return (osg_cost_list){0};
    for (size_t i = 0; i < l->all.count; i++) {
        l->all.at[i]->typical_work = amount_typical(&l->all.at[i]->work);
        l->all.at[i]->typical_bytes = amount_typical(&l->all.at[i]->activations);
    }
    qsort(l->all.at, l->all.count, sizeof *l->all.at, compare_accounts);
    for (size_t i = 0; i < l->all.count; i++) {
        at[i] = publish(k, l->all.at[i], all_work);
        if (l->all.at[i]->item)
            k->census->costs[l->all.at[i]->item] = &at[i];
    }
    return (osg_cost_list){at, l->all.count};
}

void take_census(osg_costs *out, census *c)
{
    const outline *o = c->outline;
    counter k = {c,
                 o->arena,
                 .total.cost.name = "total",
                 .operators.by_name = {o->model->ctx},
                 .modules.by_name = {o->model->ctx},
                 .nodes.by_name = {o->model->ctx},
                 .charged = NEW_ARRAY(o->arena, bool, o->count),
                 .words = {o->arena}};

    if (!k.charged)
        return;
    EACH_ITEM (id, o) {
        const item *it = &o->items[id];
        c->dead[id] = it->in_function || !times_runs(JUST(1), o, it).number;
        c->varies[id] = !it->in_function && varies(c, it);
        if (it->role == ITEM_NODE && !it->in_function)
            count_node(&k, id);
    }
    EACH_ITEM (id, o)
        charge_weight(&k, &k.total, id);
    out->total = publish(&k, &k.total, amount_typical(&k.total.work));
    out->nodes = close_ledger(&k, &k.nodes);
    out->operators = close_ledger(&k, &k.operators);
    out->modules = close_ledger(&k, &k.modules);
}
