/* Finds the regions that are like an example, by walking back from the outputs of both in step.
 *
 * Nodes must have the same operators, attributes and wiring. The walk ends at the example's inputs,
 * which stand for any tensor, and at constants. It also ends at computed sizes that are provably
 * the example's, since exporters take them from wherever they first had them. */
#include "region.h"

#include "literal.h"
#include "rewrite/match.h"

#include <string.h>

/* A walk that has met more unlike operators than this is no near miss. */
enum { MOST_STRAYS = 2 };

/* A node of the example, and the one that stands for it in the candidate. */
typedef struct node_pair {
    const osg_node *ours;
    osg_node *theirs;
} node_pair;

/* How far a walk is. Restoring it takes back what was paired since. */
typedef struct progress {
    size_t paired, queued, visited, alike, strays;
    const char *difference; /* the first */
    bool skipped_sizes;
} progress;

typedef struct matcher {
    osg_rewriter *rw;
    const region *example;
    map pairs;               /* by the example's input, node, or use of a constant */
    VEC(const void *) trail; /* its keys, in order */
    VEC(node_pair) queue;
    progress at;
    bool skips_sizes;
    map followed; /* the example's inputs with known elements, and what it computes from them */

    /* Of the regions so far: for a node the example's, and for an output its region's number. */
    map taken;
    VEC(const osg_use *) constants; /* where the example reads one, in the order of its nodes */
    VEC(osg_value **) found;        /* for each region, what it has at each of those */
    size_t size;                    /* of the example, in nodes that a walk visits */
} matcher;

static void *counterpart_of(const matcher *m, const void *ours)
{
    return map_get(&m->pairs, pointer_key(ours));
}

static void add_pair(matcher *m, const void *ours, void *theirs)
{
    if (vec_push(&m->rw->arena, &m->trail, ours))
        map_put(&m->pairs, pointer_key(ours), theirs);
}

static progress checkpoint(matcher *m)
{
    m->at.paired = m->trail.count;
    m->at.queued = m->queue.count;
    return m->at;
}

static void restore(matcher *m, progress to)
{
    while (m->trail.count > to.paired)
        map_put(&m->pairs, pointer_key(m->trail.at[--m->trail.count]), NULL);
    m->queue.count = to.queued;
    m->at = to;
}

static void differ(matcher *m, const osg_node *node, const char *how, const char *what)
{
    arena *a = &m->rw->scratch;

    if (!m->at.difference)
        m->at.difference = arena_message(a, "%s %s%s", node_label(a, node), how, what);
}

/* Exporters share equal weights through Identity nodes. NULL for what is no constant. */
static osg_value *constant_behind(osg_value *value)
{
    osg_value *source = value;

    while (source->producer && node_is(source->producer, "Identity") && !source->producer->problem)
        source = osg_node_input(source->producer, 0);
    bool has_default = source->tensor && !source->producer;
    return has_default || is_constant(source) ? source : NULL;
}

static bool same_constant(const osg_value *a, const osg_value *b)
{
    osg_tensor *x = osg_value_constant(a), *y = osg_value_constant(b);

    if (a == b || (x && y))
        return a == b || same_tensor(x, y);
    return fact_of(a)->data && fact_equal(fact_of(a), fact_of(b));
}

static bool same_sizes(const fact *a, const fact *b)
{
    bool same = a->elems && b->elems && fact_same_shape(a, b);

    for (int64_t i = 0; same && i < a->count; i++)
        same = a->elems[i] == b->elems[i];
    return same;
}

/* Shapes, axes and indices are part of the structure, and no weights. */
static bool is_structural(const osg_node *node, size_t index)
{
    const op_operand *def = node->op && !node->problem ? input_def(node, index) : NULL;

    return fact_of(osg_node_input(node, index))->type == OSG_INT64 ||
           (def && (def->role == SIZES || def->role == AXES));
}

/* The output of `node` that would stand for the example's, or NULL. */
static osg_value *output_for(const osg_value *ours, const osg_node *node)
{
    size_t index = 0;

    while (ours->producer->outputs[index] != ours)
        index++;
    return osg_node_output(node, index);
}

/* False if the two cannot stand for each other. */
static bool pair_producers(matcher *m, const osg_value *ours, const osg_value *theirs)
{
    const osg_node *node = ours->producer;

    if (!node || !theirs->producer)
        return ours == theirs;
    if (output_for(ours, theirs->producer) != theirs)
        return false;
    if (counterpart_of(m, node))
        return counterpart_of(m, node) == theirs->producer;
    add_pair(m, node, theirs->producer);
    return vec_push(&m->rw->arena, &m->queue, ((node_pair){node, theirs->producer}));
}

/* What is wrong with that input of the candidate's node, or NULL. */
static const char *pair_input(matcher *m, node_pair p, size_t index)
{
    osg_value *ours = osg_node_input(p.ours, index), *theirs = osg_node_input(p.theirs, index);

    if (!ours || !theirs)
        return ours == theirs ? NULL : "has other optional inputs";
    if (list_has(&m->example->inputs, ours)) {
        if (!counterpart_of(m, ours))
            add_pair(m, ours, theirs);
        if (fact_of(ours)->type != fact_of(theirs)->type)
            return "has another element type in ";
        return counterpart_of(m, ours) == theirs ? NULL : "is wired differently at ";
    }
    if (map_get(&m->followed, pointer_key(ours)))
        return pair_producers(m, ours, theirs) ? NULL : "is wired differently at ";
    osg_value *a = constant_behind(ours), *b = constant_behind(theirs);
    if (a) {
        if (!b)
            return "has no constant in ";
        add_pair(m, &p.ours->inputs[index], b);
        if (fact_of(a)->type != fact_of(b)->type || fact_of(a)->rank != fact_of(b)->rank)
            return "has another element type or rank in ";
        return is_structural(p.ours, index) && !same_constant(a, b) ? "has other values in " : NULL;
    }
    if (m->skips_sizes && same_sizes(fact_of(ours), fact_of(theirs))) {
        m->at.skipped_sizes = true;
        return NULL;
    }
    return pair_producers(m, ours, theirs) ? NULL : "is wired differently at ";
}

/* The name of an attribute of `a` that `b` lacks or has with another value, or NULL. */
static const char *other_attribute(const osg_node *a, const osg_node *b)
{
    for (size_t i = 0; i < a->attrs.count; i++) {
        const osg_attr *attr = a->attrs.at[i], *twin = osg_node_attr(b, attr->name);
        if (!twin || !same_attr(attr, twin))
            return attr->name;
    }
    return NULL;
}

static void compare_nodes(matcher *m, node_pair p)
{
    if (strcmp(p.ours->op_type, p.theirs->op_type) || strcmp(p.ours->domain, p.theirs->domain) ||
        strcmp(p.ours->overload, p.theirs->overload)) {
        m->at.strays++;
        differ(m, p.theirs, "stands where the example has ", p.ours->op_type);
    } else {
        m->at.alike++;
        const char *name = other_attribute(p.ours, p.theirs);
        if (name || (name = other_attribute(p.theirs, p.ours)))
            differ(m, p.theirs, "differs in the attribute ", name);
        if (p.ours->output_count != p.theirs->output_count)
            differ(m, p.theirs, "has another number of outputs", "");
    }
    for (size_t i = 0; i < MAX(p.ours->input_count, p.theirs->input_count); i++) {
        const char *how = pair_input(m, p, i);
        const osg_value *input = osg_node_input(p.theirs, i);
        if (how && !m->at.difference)
            differ(m, p.theirs, how,
                   input && osg_node_input(p.ours, i)
                       ? arena_message(&m->rw->scratch, "\"%s\"", input->name)
                       : "");
    }
}

/* Walks back from an output of the example and from `node`. True if nothing differs so far. */
static bool walk_back(matcher *m, const osg_value *output, const osg_node *node)
{
    const osg_value *theirs = output_for(output, node);

    if (!theirs || map_get(&m->taken, pointer_key(theirs)) || !pair_producers(m, output, theirs))
        return false;
    while (m->at.visited < m->queue.count && m->at.strays <= MOST_STRAYS)
        compare_nodes(m, m->queue.at[m->at.visited++]);
    return !m->at.difference;
}

static bool is_paired(const matcher *m, const osg_node *theirs)
{
    for (size_t i = 0; i < m->queue.count; i++)
        if (m->queue.at[i].theirs == theirs)
            return true;
    return false;
}

/* A further output that the walk has not passed may be any node's that agrees with the pairs. */
static bool find_output(matcher *m, const osg_value *output)
{
    progress before = checkpoint(m);

    if (counterpart_of(m, output->producer))
        return walk_back(m, output, counterpart_of(m, output->producer));
    EACH_NODE (node, m->rw->model->graph) {
        if (strcmp(node->op_type, output->producer->op_type) || is_paired(m, node))
            continue;
        if (walk_back(m, output, node))
            return true;
        restore(m, before);
    }
    return false;
}

static bool walk_all(matcher *m, const osg_node *end, bool skips_sizes)
{
    const value_list *outputs = &m->example->outputs;
    bool is_example = end == outputs->at[0]->producer;

    restore(m, (progress){0});
    m->skips_sizes = skips_sizes;
    if (!walk_back(m, outputs->at[0], end))
        return false;
    for (size_t i = 1; i < outputs->count; i++) {
        const osg_value *output = outputs->at[i];
        if (is_example ? walk_back(m, output, output->producer) : find_output(m, output))
            continue;
        differ(m, end, "has nothing beside it like the example's output ", output->name);
        return false;
    }
    return true;
}

/* An input that the walk did not reach is the same tensor for all regions. */
static osg_value *input_for(const matcher *m, size_t index)
{
    osg_value *ours = m->example->inputs.at[index], *theirs = counterpart_of(m, ours);
    return theirs ? theirs : ours;
}

static bool inputs_have_same_shapes(const matcher *m)
{
    for (size_t i = 0; i < m->example->inputs.count; i++) {
        const osg_value *ours = m->example->inputs.at[i], *theirs = input_for(m, i);
        if (ours != theirs && !fact_same_shape(fact_of(ours), fact_of(theirs)))
            return false;
    }
    return true;
}

/* Regions may share a node that has the same part in both, as one that prepares a mask has. */
static bool overlaps(const matcher *m)
{
    for (size_t i = 0; i < m->queue.count; i++) {
        node_pair p = m->queue.at[i];
        const osg_node *part = map_get(&m->taken, pointer_key(p.theirs));
        if (part && part != p.ours && !output_fact(p.theirs, 0)->elems)
            return true;
    }
    return false;
}

typedef struct search {
    matcher *m;
    value_list open;
    map seen;
} search;

static bool reach(osg_value *value, void *payload)
{
    search *s = payload;

    return map_get(&s->seen, pointer_key(value)) || (map_put(&s->seen, pointer_key(value), s) &&
                                                     vec_push(&s->m->rw->scratch, &s->open, value));
}

/* Whether the inputs would depend on the outputs, once this and the earlier regions are each one
 * node. A lone output comes after all that the walk reached, so that needs no search. */
static bool is_circular(matcher *m, const region_list *regions)
{
    const region *example = m->example;
    search s = {m, .seen = {.ctx = m->rw->model->ctx}};
    bool is_plain = example->outputs.count == 1, found = false;

    for (size_t i = 0; i < example->inputs.count; i++) {
        is_plain &= counterpart_of(m, example->inputs.at[i]) != NULL;
        reach(input_for(m, i), &s);
    }
    while (!is_plain && s.open.count) {
        const osg_value *value = s.open.at[--s.open.count];
        size_t number = (uintptr_t)map_get(&m->taken, pointer_key(value));
        for (size_t i = 0; number && i < example->inputs.count; i++)
            reach(regions->at[number - 1].inputs.at[i], &s);
        if (value->producer)
            node_each_read(value->producer, reach, &s);
    }
    for (size_t i = 0; i < example->outputs.count; i++) {
        const osg_value *ours = example->outputs.at[i];
        found |= !is_not_in_map(output_for(ours, counterpart_of(m, ours->producer)), &s.seen);
    }
    map_free(&s.seen);
    return found;
}

static bool matches(matcher *m, const osg_node *end)
{
    if (!walk_all(m, end, true))
        return false;
    for (size_t i = 0; i < m->example->outputs.count; i++)
        for (size_t k = 0; k < i; k++) {
            const osg_node *a = m->example->outputs.at[i]->producer,
                           *b = m->example->outputs.at[k]->producer;
            if (a != b && counterpart_of(m, a) == counterpart_of(m, b))
                return false;
        }
    if (inputs_have_same_shapes(m))
        return true;
    if (osg_rewriter_option(m->rw, "shapes")) {
        differ(m, end, "has inputs of other shapes, so `shapes` does not hold for it", "");
        return false;
    }
    /* Equal sizes say nothing about inputs of other shapes. */
    return !m->at.skipped_sizes || walk_all(m, end, false);
}

/* Takes the nodes and outputs of the walk, and keeps its constants. */
static osg_status take(matcher *m, const region *r)
{
    osg_value **constants = NEW_ARRAY(&m->rw->arena, osg_value *, m->constants.count);

    if (!constants || !vec_push(&m->rw->arena, &m->found, constants))
        return OSG_ERR_MEMORY;
    for (size_t i = 0; i < m->constants.count; i++) {
        osg_value *theirs = counterpart_of(m, m->constants.at[i]);
        constants[i] = theirs ? theirs : m->found.at[0][i];
    }
    for (size_t i = 0; i < m->queue.count; i++)
        map_put(&m->taken, pointer_key(m->queue.at[i].theirs), (void *)m->queue.at[i].ours);
    for (size_t i = 0; i < r->outputs.count; i++)
        map_put(&m->taken, pointer_key(r->outputs.at[i]), (void *)(uintptr_t)m->found.count);
    return rewriter_status(m->rw);
}

/* The walk must reach a listed input even through values that are known. */
static void follow_known_inputs(matcher *m)
{
    const region *r = m->example;

    for (size_t i = 0; i < r->inputs.count; i++)
        if (constant_behind(r->inputs.at[i]) || fact_of(r->inputs.at[i])->elems)
            map_put(&m->followed, pointer_key(r->inputs.at[i]), m);
    for (size_t i = 0; i < r->nodes.count; i++) {
        const osg_node *node = r->nodes.at[i];
        bool reads_one = !node_each_read(node, is_not_in_map, &m->followed);
        for (size_t k = 0; reads_one && k < node->output_count; k++)
            if (node->outputs[k] &&
                (constant_behind(node->outputs[k]) || output_fact(node, k)->elems))
                map_put(&m->followed, pointer_key(node->outputs[k]), m);
    }
}

static osg_status take_example(matcher *m)
{
    const region *r = m->example;

    for (size_t i = 0; i < r->outputs.count; i++)
        if (!r->outputs.at[i]->producer)
            return osg_refuse(m->rw,
                              "with `everywhere` the example must compute each output, and \"%s\" "
                              "is new",
                              r->outputs.at[i]->name);
    follow_known_inputs(m);
    walk_all(m, r->outputs.at[0]->producer, true);
    m->size = m->queue.count;
    for (size_t i = 0; i < r->nodes.count; i++)
        for (size_t k = 0; k < r->nodes.at[i]->input_count; k++) {
            const osg_use *use = &r->nodes.at[i]->inputs[k];
            if (counterpart_of(m, use) && !vec_push(&m->rw->arena, &m->constants, use))
                return OSG_ERR_MEMORY;
        }
    return take(m, r);
}

/* What the recipe declares for an output of the example holds for its counterpart too. */
static osg_status settle_like(const ir_type **out, const matcher *m, size_t index,
                              const osg_value *value)
{
    const char *name = m->example->outputs.at[index]->name;
    const ir_type *ours = m->example->types[index];

    *out = ours;
    if (setting_get(osg_rewriter_option(m->rw, "shapes"), name))
        return OSG_OK;
    TRY(settle_type(out, m->rw, value));
    if (!setting_get(osg_rewriter_option(m->rw, "types"), name))
        return OSG_OK;
    ir_type retyped = {KIND_TENSOR, ours->dtype, (*out)->rank, (*out)->dims};
    *out = arena_copy(&m->rw->model->arena, &retyped, sizeof retyped);
    return *out ? OSG_OK : OSG_ERR_MEMORY;
}

static osg_status read_match(region *r, const matcher *m)
{
    const region *example = m->example;
    arena *a = &m->rw->arena;
    bool ok = (r->types = NEW_ARRAY(a, const ir_type *, example->outputs.count));

    for (size_t i = 0; ok && i < example->inputs.count; i++)
        ok = vec_push(a, &r->inputs, input_for(m, i));
    for (size_t i = 0; ok && i < m->queue.count; i++)
        ok = vec_push(a, &r->nodes, m->queue.at[i].theirs);
    for (size_t i = 0; ok && i < example->outputs.count; i++) {
        const osg_value *ours = example->outputs.at[i];
        osg_value *theirs = output_for(ours, counterpart_of(m, ours->producer));
        TRY(settle_like(&r->types[i], m, i, theirs));
        ok = vec_push(a, &r->outputs, theirs);
    }
    return ok ? OSG_OK : OSG_ERR_MEMORY;
}

static void report_near_miss(matcher *m, const osg_node *end, bool is_alike)
{
    if (!is_alike &&
        (!m->at.difference || m->at.strays > MOST_STRAYS || m->at.alike * 2 <= m->size))
        return;
    m->rw->node_name = selection_name(end);
    osg_decline(m->rw, "the region that ends at \"%s\" is not replaced: %s",
                output_for(m->example->outputs.at[0], end)->name,
                !is_alike     ? m->at.difference
                : overlaps(m) ? "it overlaps one that is"
                              : "its inputs depend on its outputs");
}

static osg_status find_matches(region_list *regions, matcher *m)
{
    EACH_NODE (node, m->rw->model->graph) {
        region r = {0};
        TRY(rewriter_focus(m->rw, NULL));
        TRY(rewriter_tick(m->rw));
        if (!matches(m, node) || overlaps(m) || is_circular(m, regions))
            continue;
        TRY(read_match(&r, m));
        TRY(take(m, &r));
        if (!vec_push(&m->rw->arena, regions, r))
            return OSG_ERR_MEMORY;
    }
    /* Only now is it known which nodes lie in a match, and so end no near miss. */
    EACH_NODE (node, m->rw->model->graph) {
        TRY(rewriter_focus(m->rw, NULL));
        if (!map_get(&m->taken, pointer_key(node)))
            report_near_miss(m, node, matches(m, node));
    }
    return rewriter_status(m->rw);
}

/* Whether constant `k` varies, and is not in every region the same tensor as an earlier one. */
static bool is_weight(const matcher *m, size_t k)
{
    bool varies = false;

    for (size_t earlier = 0; earlier < k; earlier++) {
        size_t same = 0;
        while (same < m->found.count && m->found.at[same][earlier] == m->found.at[same][k])
            same++;
        if (same == m->found.count)
            return false;
    }
    for (size_t i = 1; !varies && i < m->found.count; i++)
        varies = !same_constant(m->found.at[0][k], m->found.at[i][k]);
    return varies;
}

static osg_status find_all(region_list *regions, matcher *m)
{
    TRY(take_example(m));
    TRY(find_matches(regions, m));
    for (size_t k = 0; k < m->constants.count; k++) {
        size_t count = is_weight(m, k) ? regions->count : 0;
        for (size_t i = 0; i < count; i++)
            if (!vec_push(&m->rw->arena, &regions->at[i].weights, m->found.at[i][k]))
                return OSG_ERR_MEMORY;
    }
    return rewriter_status(m->rw);
}

osg_status find_regions_like(region_list *regions, osg_rewriter *rw)
{
    const region example = regions->at[0];
    matcher m = {rw,
                 &example,
                 {.ctx = rw->model->ctx},
                 .followed = {.ctx = rw->model->ctx},
                 .taken = {.ctx = rw->model->ctx}};
    osg_status status = find_all(regions, &m);

    map_free(&m.pairs);
    map_free(&m.followed);
    map_free(&m.taken);
    return status;
}
