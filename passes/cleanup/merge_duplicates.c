/* Computes once what the model computes twice.
 *
 *     a = Add(x, z)    ->    a = Add(x, z)
 *     b = Add(z, x)          y = Mul(a, a)
 *     y = Mul(a, b)
 *
 * A node is described by bytes that only an equal node shares, and filed under them and its graph.
 * It has two descriptions: what it does, and the formulas of its result where those are known. */
#include "rewrite/match.h"

#include <string.h>

/* Constants up to this many bytes are described by their elements. */
enum { SMALL_BYTES = 256 };

typedef struct description {
    arena *arena;
    VEC(char) bytes;
} description;

typedef struct merger {
    map nodes; /* of this sweep */
    arena keys;
    size_t sweep;
    description current; /* each node uses its memory again */
} merger;

/* A failure stays on the context. */
static void add_raw(description *d, const void *bytes, size_t size)
{
    if (size && vec_reserve(d->arena, &d->bytes, size)) {
        memcpy(d->bytes.at + d->bytes.count, bytes, size);
        d->bytes.count += size;
    }
}

/* With the size first, so that parts cannot run into each other. */
static void add_bytes(description *d, const void *bytes, size_t size)
{
    uint32_t length = (uint32_t)size;

    add_raw(d, &length, sizeof length);
    add_raw(d, bytes, size);
}

static void add_number(description *d, int64_t n)
{
    add_raw(d, &n, sizeof n);
}

static void add_string(description *d, const char *string)
{
    add_bytes(d, string, strlen(string));
}

/* What follows, in the place of a value's id or an operator's address. */
enum { OMITTED = -1, ELEMENTS = -2, FORMULAS = -3 };

static void add_layout(description *d, int tag, const fact *f)
{
    add_number(d, tag);
    add_number(d, f->type);
    add_bytes(d, f->shape, (size_t)f->rank * sizeof *f->shape);
}

static bool add_constant(description *d, const fact *f)
{
    size_t size = f->data ? (size_t)f->count * element_size(f->type) : 0;

    if (!f->data || f->type == OSG_STRING || size > SMALL_BYTES)
        return false;
    add_layout(d, ELEMENTS, f);
    add_bytes(d, f->data, size);
    return true;
}

static void add_input(description *d, const osg_value *value)
{
    if (!add_constant(d, fact_of(value)))
        add_number(d, value ? (int64_t)value->id : OMITTED);
}

static bool add_given(description *d, osg_rewriter *rw, const osg_attr *attr)
{
    fact f;

    if (osg_attr_ints(attr))
        add_bytes(d, attr->items, attr->count * sizeof(int64_t));
    else if (osg_attr_floats(attr))
        add_bytes(d, attr->items, attr->count * sizeof(float));
    else if (osg_attr_strings(attr))
        for (size_t i = 0; i < attr->count; i++)
            add_bytes(d, osg_attr_strings(attr)[i].bytes, osg_attr_strings(attr)[i].size);
    else if (attr->type == OSG_ATTR_TENSOR && attr->count)
        return fact_read(&f, &rw->scratch, rw->pool, osg_attr_tensor(attr, 0), SMALL_BYTES) ==
                   OSG_OK &&
               add_constant(d, &f);
    else
        return !attr->count && attr->type >= OSG_ATTR_FLOATS && attr->type <= OSG_ATTR_STRINGS;
    return true;
}

static void add_default(description *d, const op_attr *def)
{
    if (def->type == OSG_ATTR_INT)
        add_bytes(d, &def->default_int, sizeof def->default_int);
    else if (def->type == OSG_ATTR_FLOAT)
        add_bytes(d, &def->default_float, sizeof def->default_float);
    else
        add_string(d, def->default_text);
}

static bool add_attributes(description *d, osg_rewriter *rw, const osg_node *node)
{
    size_t described = 0;

    for (const op_attr *def = node->op->attrs; def && def->name; def++) {
        const osg_attr *attr = osg_node_attr(node, def->name);
        if (!exists_at(node->opset, def->since, def->until))
            continue;
        add_number(d, attr ? (int64_t)attr->count : def->has_default ? 1 : -1);
        if (attr && (attr->type != def->type || !add_given(d, rw, attr)))
            return false;
        if (!attr && def->has_default)
            add_default(d, def);
        described += attr != NULL;
    }
    return described == node->attrs.count;
}

/* Constants go last, so that the order does not depend on which copy of one a node reads. */
static int64_t operand_order(const osg_value *value)
{
    return fact_of(value)->data ? INT64_MAX : value->id;
}

static bool is_swapped(const osg_node *node)
{
    /* Between 0 and -0, or with a NaN, runtimes let the order decide. */
    bool picks = (node_is(node, "Min") || node_is(node, "Max")) &&
                 !dtype_is_integer(output_fact(node, 0)->type);

    return node_has(node, COMMUTES) && node->input_count == 2 && !picks &&
           operand_order(node->inputs[0].value) > operand_order(node->inputs[1].value);
}

static bool describe_work(description *d, osg_rewriter *rw, const osg_node *node)
{
    size_t count = node->input_count, swap = is_swapped(node);

    while (count && !node->inputs[count - 1].value)
        count--;
    d->bytes.count = 0;
    add_number(d, (intptr_t)node->op);
    add_string(d, node->domain);
    add_number(d, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        add_input(d, node->inputs[i ^ swap].value);
    add_number(d, node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        add_raw(d, &(bool){node->outputs[i] != NULL}, sizeof(bool));
    return add_attributes(d, rw, node);
}

static bool describe_formulas(description *d, const osg_node *node)
{
    const fact *f = output_fact(node, 0);

    if (node->output_count != 1 || !f->elems || f->data)
        return false;
    d->bytes.count = 0;
    add_layout(d, FORMULAS, f);
    add_bytes(d, (const void *)f->elems, (size_t)f->count * sizeof(dim));
    return true;
}

/* An earlier node of that description that this one can see. Failing that, files this one. */
static osg_node *earlier_twin(merger *m, osg_node *node, const description *d)
{
    map_key key = {NULL, d->bytes.at, d->bytes.count};

    for (const osg_node *around = node; around; around = around->graph->owner) {
        key.scope = around->graph;
        osg_node *twin = map_get(&m->nodes, key);
        if (twin && !twin->removed)
            return twin;
    }
    key = (map_key){node->graph, arena_copy(&m->keys, key.bytes, key.size), key.size};
    if (key.bytes)
        map_put(&m->nodes, key, node);
    return NULL;
}

/* Whether the node alone reads one of its inputs, which a twin would have to read too. */
static bool has_own_input(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && value_has_one_use(value) && !fact_of(value)->data)
            return true;
    }
    return false;
}

static void forget(void *state)
{
    merger *m = state;

    map_free(&m->nodes);
    arena_free(&m->keys);
}

static osg_status merge_duplicate(osg_rewriter *rw, osg_node *node)
{
    merger *m = rw->state;
    osg_node *twin = NULL;

    if (m->sweep != rw->sweep) {
        forget(m);
        map_reserve(&m->nodes, rw->model->node_count);
    }
    m->sweep = rw->sweep;
    /* An Identity must stay where two graph outputs were merged. merge-weights takes Constants. */
    if (!node->op || node->has_graphs || node_has(node, RANDOM) || node_is(node, "Identity") ||
        node_is(node, "Constant") || node_is_unused(node))
        return OSG_OK;
    if (describe_formulas(&m->current, node))
        twin = earlier_twin(m, node, &m->current);
    /* A merge gives an input more readers, so only the first sweep may pass such a node over. */
    if (!twin && !(rw->sweep == 1 && has_own_input(node)) && describe_work(&m->current, rw, node))
        twin = earlier_twin(m, node, &m->current);
    if (!twin || rewriter_status(rw) != OSG_OK)
        return rewriter_status(rw);
    TRY(osg_replace_all(rw, node, twin->outputs));
    return osg_changed(rw, "merged %s with an earlier node that gives the same result",
                       node->op_type);
}

static osg_status start(osg_rewriter *rw)
{
    merger *m = NEW(&rw->arena, merger);

    if (!m)
        return OSG_ERR_MEMORY;
    m->nodes.ctx = m->keys.ctx = rw->model->ctx;
    m->current.arena = &rw->arena;
    rw->state = m;
    rw->release_state = forget;
    return OSG_OK;
}

const osg_pass pass_merge_duplicates = {
    .version = OSG_PASS_VERSION,
    .name = "merge-duplicates",
    .summary = "Keep one of the nodes that compute the same result.",
    .effect = OSG_EXACT,
    .run = start,
    .rewrite = merge_duplicate,
};
