/* Transpose(Relu(Add(Transpose(x), bias)))  ->  Relu(Add(x, transposed bias))
 * Reshape(Mul(Reshape(x), 2), shape of x)   ->  Mul(x, 2)
 *
 * The elementwise nodes before a Transpose or a reshape are computed in the layout that it gives,
 * if that leaves fewer nodes. */
#include "layout.h"
#include "rewrite/pairs.h"

enum { MOST_MEMBERS = 48 };

typedef enum treatment {
    RECOMPUTE, /* an elementwise node that only the region reads */
    KEEP,      /* broadcasts the same in both layouts */
    VIEW,      /* a constant that needs other dims */
    CONVERT,   /* needs a node, unless it undoes one or is a small constant */
} treatment;

typedef struct member {
    osg_value *value, *converted;
    int reads; /* by the region */
    treatment treatment;
} member;

typedef struct region {
    osg_rewriter *rw;
    const fact *from, *to;
    bool transposes;
    permutation p;
    int count;
    member at[MOST_MEMBERS]; /* the first is the region's result */
} region;

static member *member_of(region *g, const osg_value *value)
{
    for (int i = 0; i < g->count; i++)
        if (g->at[i].value == value)
            return &g->at[i];
    return NULL;
}

static bool is_private(const member *m)
{
    int uses = 0;

    EACH_USE (use, m->value)
        if (++uses > m->reads)
            return false;
    return !m->value->pinned;
}

static bool is_full(const region *g, const osg_value *value)
{
    const fact *f = fact_of(value);

    return g->transposes ? f->rank == g->p.rank : fact_same_shape(f, g->from);
}

static bool can_recompute(const region *g, const osg_value *value)
{
    const osg_node *node = usable_producer(g->rw, value);

    if (!node || !node_has(node, ELEMENTWISE) || node_has(node, RANDOM | QUANTIZES) ||
        node->op->domain || node->output_count != 1 || node->graph != g->rw->node->graph ||
        node->input_count > (size_t)(MOST_MEMBERS - g->count) || !is_full(g, value))
        return false;
    /* One input has to bring the new rank along. */
    for (size_t i = 0; i < node->input_count; i++)
        if (is_full(g, node->inputs[i].value))
            return true;
    return false;
}

static void take_in(region *g, member *m)
{
    const osg_node *node = m->value->producer;

    m->treatment = RECOMPUTE;
    for (size_t i = 0; i < node->input_count; i++) {
        osg_value *value = node->inputs[i].value;
        if (value && !member_of(g, value))
            g->at[g->count++] = (member){value, .treatment = CONVERT};
        if (value)
            member_of(g, value)->reads++;
    }
}

static void grow(region *g)
{
    take_in(g, &g->at[0]);
    for (int i = 1; i < g->count; i++) {
        member *m = &g->at[i];
        if (m->treatment != RECOMPUTE && is_private(m) && can_recompute(g, m->value)) {
            take_in(g, m);
            i = 0; /* an earlier member may have no other reader now */
        }
    }
}

/* The dims of an operand with ones in front, up to the Transpose's rank. */
static void align(dim *dims, const region *g, const fact *f)
{
    int missing = g->p.rank - f->rank;

    for (int i = 0; i < g->p.rank; i++)
        dims[i] = i < missing ? dim_const(g->rw->pool, 1) : f->dims[i - missing];
}

/* Whether an operand varies only along last axes that a reshape leaves as they are. */
static bool follows_last_axes(const region *g, const fact *f)
{
    bool shared = true;

    for (int i = 1; i <= f->rank; i++) {
        shared = shared && i <= g->to->rank &&
                 same_dim(g->from->dims[g->from->rank - i], g->to->dims[g->to->rank - i]);
        if (!shared && !dim_is(f->dims[f->rank - i], 1))
            return false;
    }
    return true;
}

static bool is_storable(const osg_value *value)
{
    return is_constant(value) && fact_of(value)->shape;
}

/* How to bring a full operand into the new layout, from before its own Transpose or reshape. */
typedef struct conversion {
    osg_value *source;
    permutation p;
    reshaping r;
} conversion;

static bool plan_conversion(conversion *c, const region *g, osg_value *value)
{
    const osg_node *node = usable_producer(g->rw, value);
    permutation own;

    *c = (conversion){value, g->p};
    if (!g->transposes) {
        c->source = keeps_order(node) ? node->inputs[0].value : value;
        return plan_reshaping(&c->r, g->rw, fact_of(c->source), g->to->dims, g->to->rank, -1);
    }
    if (read_permutation(&own, node) && own.rank == g->p.rank)
        *c = (conversion){node->inputs[0].value, permutation_then(&own, &g->p)};
    return takes_type(g->rw, "Transpose", fact_of(value)->type);
}

/* Chooses the operand's treatment, and adds what that does to the number of nodes. */
static bool plan_operand(int *change, const region *g, member *m)
{
    const fact *f = fact_of(m->value);
    bool full = is_full(g, m->value);
    dim dims[OSG_MAX_RANK];
    conversion c;

    if (f->rank < 0 || f->rank > g->from->rank)
        return false;
    if (g->transposes ? f->count == 1 : !full && follows_last_axes(g, f)) {
        m->treatment = f->rank <= g->to->rank ? KEEP : VIEW;
        return m->treatment == KEEP || is_storable(m->value);
    }
    if (g->transposes && is_storable(m->value)) {
        align(dims, g, f);
        m->treatment = moves_only_ones(&g->p, dims) ? VIEW : CONVERT;
        if (m->treatment == VIEW || (f->data && takes_type(g->rw, "Transpose", f->type)))
            return true;
    }
    if (!full || !plan_conversion(&c, g, m->value))
        return false;
    *change += g->transposes ? !permutation_is_identity(&c.p) : c.r.form != AS_IT_IS;
    *change -= c.source != m->value && is_private(m);
    return true;
}

/* A constant with ones put in front or taken from there, up to the new rank, and then permuted. */
static osg_value *emit_aligned(const region *g, osg_value *value, bool permuted)
{
    const fact *f = fact_of(value);
    int64_t shape[OSG_MAX_RANK];

    for (int i = 0; i < g->to->rank; i++) {
        int64_t axis = (permuted ? g->p.at[i] : i) + f->rank - g->to->rank;
        shape[i] = axis < 0 ? 1 : f->shape[axis];
    }
    return emit_view(g->rw, value, shape, g->to->rank);
}

static osg_value *emit_operand(const region *g, const member *m)
{
    osg_rewriter *rw = g->rw;
    conversion c;

    if (m->treatment == KEEP)
        return m->value;
    if (m->treatment == VIEW)
        return emit_aligned(g, m->value, g->transposes);
    if (g->transposes && fact_of(m->value)->data) {
        /* The analysis does the transposing. */
        osg_value *moved = emit_permuted(rw, emit_aligned(g, m->value, false), &g->p);
        return fact_of(moved)->data ? emit_fact(rw, fact_of(moved)) : moved;
    }
    plan_conversion(&c, g, m->value);
    return g->transposes ? emit_permuted(rw, c.source, &c.p) : emit_reshaping(rw, c.source, &c.r);
}

static osg_value *emit_member(region *g, member *m)
{
    osg_value *inputs[MOST_MEMBERS];
    const osg_node *node = m->value->producer;

    if (m->converted || rewriter_status(g->rw) != OSG_OK)
        return m->converted;
    if (m->treatment != RECOMPUTE)
        return m->converted = emit_operand(g, m);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] =
            node->inputs[i].value ? emit_member(g, member_of(g, node->inputs[i].value)) : NULL;
    m->converted = osg_emit(g->rw, node->op_type, inputs, node->input_count);
    osg_put_attrs_of(g->rw, osg_node_of(m->converted), node);
    return m->converted;
}

static osg_status cancel_layouts(osg_rewriter *rw, osg_node *node)
{
    osg_value *x = node->inputs[0].value;

    if (!usable_producer(rw, x) || !node_has(x->producer, ELEMENTWISE) || keeps_pair_apart(node, x))
        return OSG_OK;
    region g = {rw, fact_of(x), output_fact(node, 0), .count = 1, .at = {{x}}};
    bool shared = !osg_sole_user(x);
    /* Other readers need the old layout back, which costs the node that was saved. */
    int change = shared ? 0 : -1;

    g.transposes = read_permutation(&g.p, node);
    if (g.from->rank < 0 || g.to->rank < 0 || g.from->count == 1 || !can_recompute(&g, x) ||
        (g.transposes ? permutation_is_identity(&g.p) : shared || !keeps_order(node)))
        return OSG_OK;
    grow(&g);
    for (int i = 1; i < g.count; i++)
        if (g.at[i].treatment != RECOMPUTE && !plan_operand(&change, &g, &g.at[i]))
            return OSG_OK;
    if (change >= 0)
        return OSG_OK;
    osg_emit_before(rw, x->producer);
    osg_value *y = emit_member(&g, &g.at[0]);
    permutation back = permutation_inverse(&g.p);
    osg_value *restored = shared ? emit_permuted(rw, y, &back) : NULL;
    TRY(osg_replace(rw, node, y));
    TRY(shared ? osg_replace(rw, x->producer, restored) : OSG_OK);
    return osg_changed(rw, "moved a %s across elementwise operators", node->op_type);
}

const osg_pass pass_cancel_layouts = {
    .version = OSG_PASS_VERSION,
    .name = "cancel-layouts",
    .summary = "Move Transposes and reshapes across elementwise operators where they then cancel.",
    .effect = OSG_EXACT,
    .options = ONLY_PORTABLE_OPTION,
    .roots = "OSG_TRAIT_SETS_SHAPE Transpose",
    .rewrite = cancel_layouts,
};
