#include "rewrite/emit_dims.h"

#include "rewrite/match.h"

enum {
    FIRST_SEARCHED = 48,   /* values, which takes in an exporter's usual chain */
    MOST_SEARCHED = 1024,  /* values for one rewrite, which keeps a pass linear */
    LARGEST_SHIFT = 65536, /* added to a numerator, which a runtime may hold in 32 bits */
};

/* Flat values */

static const char flat, not_flat;

typedef struct flat_walk {
    osg_rewriter *rw;
    VEC(osg_value *) stack;
    bool all_flat;
} flat_walk;

/* Takes in the answer for a value, or asks for it. */
static void consider(flat_walk *w, osg_value *value)
{
    const char *answer = value ? map_get(&w->rw->flatness, pointer_key(value)) : &flat;

    if (answer)
        w->all_flat &= answer == &flat;
    else if (!vec_push(&w->rw->scratch, &w->stack, value))
        w->all_flat = false;
}

static void consider_sources(flat_walk *w, const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const op_operand *def = node->op ? input_def(node, i) : NULL;
        if (!def || def->role < SHAPE_ONLY)
            consider(w, node->inputs[i].value);
    }
    EACH_SUBGRAPH (body, node)
        for (size_t i = 0; i < body->outputs.count; i++)
            consider(w, osg_graph_output(body, i));
}

bool osg_is_flat(osg_rewriter *rw, osg_value *value)
{
    flat_walk w = {rw};

    consider(&w, value);
    while (w.stack.count && rewriter_status(rw) == OSG_OK) {
        size_t height = w.stack.count;
        osg_value *top = w.stack.at[height - 1];
        w.all_flat = fact_of(top)->rank <= 1;
        if (w.all_flat && top->producer && !map_get(&rw->flatness, pointer_key(top)))
            consider_sources(&w, top->producer);
        if (w.stack.count > height)
            continue;
        void **answer = map_slot(&rw->flatness, pointer_key(top));
        if (answer && !*answer)
            *answer = (void *)(w.all_flat ? &flat : &not_flat);
        w.stack.count--;
    }
    return map_get(&rw->flatness, pointer_key(value)) == &flat;
}

/* Finding what the graph holds */

/* Ordered by how many nodes it takes to use. */
typedef enum source_kind { WHOLE_VECTOR, IN_VECTOR, SCALAR, OTHER_TYPE, IN_SHAPE } source_kind;

/* Where the graph has a dim: at `index` of the value's elements or of its shape. */
typedef struct source {
    source_kind how;
    osg_value *value;
    int64_t index;
} source;

enum { SOURCE, SEARCHED, ELEMENTS, SHAPE, TAG_COUNT };

struct osg_dim_emitter {
    osg_rewriter *rw;
    const void *tags[TAG_COUNT]; /* each holds its own address */
    VEC(osg_value *) searched;
    size_t offered; /* how many of those */
};

/* The rewriter's memo holds the best source of each dim, and of each value whether it was searched
 * and the vectors made of it. Each search has entries of its own. */
static map_key key_of(const osg_dim_emitter *e, const void *subject, int about)
{
    return (map_key){subject, &e->tags[about], sizeof e->tags[about]};
}

static const source *source_of(const osg_dim_emitter *e, dim d)
{
    return map_get(&e->rw->memo, key_of(e, d, SOURCE));
}

static void set_source(osg_dim_emitter *e, dim d, source p)
{
    map_put(&e->rw->memo, key_of(e, d, SOURCE), arena_copy(&e->rw->scratch, &p, sizeof p));
}

static void offer(osg_dim_emitter *e, dim d, source p)
{
    const source *best = source_of(e, d);

    /* Among elements the one furthest upstream wins, since more nodes become unused. Among shapes
     * the nearest wins, since reading it keeps no earlier tensor in memory. */
    if (!best || p.how < best->how || (p.how == best->how && p.how != IN_SHAPE))
        set_source(e, d, p);
}

static void offer_value(osg_dim_emitter *e, osg_value *value)
{
    const fact *f = fact_of(value);

    for (int axis = 0; f->kind == KIND_TENSOR && axis < f->rank; axis++)
        offer(e, f->dims[axis], (source){IN_SHAPE, value, axis});
    if (!f->elems || !osg_is_flat(e->rw, value))
        return;
    source_kind how = f->type != OSG_INT64 ? OTHER_TYPE
                      : f->rank == 0       ? SCALAR
                      : f->count == 1      ? WHOLE_VECTOR
                                           : IN_VECTOR;
    for (int64_t i = 0; i < f->count; i++)
        offer(e, f->elems[i], (source){how, value, i});
}

static bool enqueue(osg_value *value, void *payload)
{
    osg_dim_emitter *e = payload;

    if (!value || osg_value_constant(value) || map_get(&e->rw->memo, key_of(e, value, SEARCHED)))
        return true;
    return e->searched.count < MOST_SEARCHED &&
           map_put(&e->rw->memo, key_of(e, value, SEARCHED), value) &&
           vec_push(&e->rw->scratch, &e->searched, value);
}

/* Goes on upstream, breadth first, until so many values were offered. */
static void search(osg_dim_emitter *e, size_t limit)
{
    while (e->offered < MIN(e->searched.count, limit)) {
        osg_value *value = e->searched.at[e->offered++];
        offer_value(e, value);
        if (value->producer)
            node_each_read(value->producer, enqueue, e);
    }
}

osg_dim_emitter *osg_dims_near(osg_rewriter *rw, osg_value *const *hints, size_t count)
{
    osg_dim_emitter *e = NEW(&rw->scratch, osg_dim_emitter);
    const osg_graph *main_graph = rw->model->graph;

    if (!e)
        return NULL;
    e->rw = rw;
    for (int i = 0; i < TAG_COUNT; i++)
        e->tags[i] = &e->tags[i];
    for (size_t i = 0; i < count; i++)
        enqueue(hints[i], e);
    search(e, FIRST_SEARCHED);
    for (size_t i = 0; i < MIN(osg_graph_input_count(main_graph), MOST_SEARCHED); i++)
        offer_value(e, osg_graph_input(main_graph, i));
    return rewriter_status(rw) == OSG_OK ? e : NULL;
}

static bool is_computable(const osg_dim_emitter *e, dim d)
{
    dim left, right;
    dim_form form = dim_split(&left, &right, d);

    if (form == DIM_CONSTANT || source_of(e, d))
        return true;
    if (form == DIM_SYMBOL || (form == DIM_FLOOR_DIV && dim_bounds(right).low < 0))
        return false;
    /* Arithmetic on dims is taken to fit 64 bits; that on data has to be proven to. */
    if (form != DIM_MINIMUM && form != DIM_MAXIMUM && osg_dim_flags_of(d) & OSG_DIM_DATA &&
        !interval_is_finite(dim_bounds(d)))
        return false;
    return is_computable(e, left) && is_computable(e, right);
}

bool osg_can_emit_dims(osg_dim_emitter *e, const dim *dims, size_t count)
{
    for (size_t i = 0; e && i < count; i++) {
        if (!dims[i])
            return false;
        if (is_computable(e, dims[i]))
            continue;
        search(e, MOST_SEARCHED);
        if (!is_computable(e, dims[i]))
            return false;
    }
    return e != NULL;
}

/* Building the rest, as vectors of one element */

static osg_value *number(const osg_dim_emitter *e, int64_t n)
{
    return osg_emit_i64s(e->rw, &n, 1);
}

/* The INT64 vector that a source's index refers to. */
static osg_value *vector_at(osg_dim_emitter *e, const source *p)
{
    map_key key = key_of(e, p->value, p->how == IN_SHAPE ? SHAPE : ELEMENTS);
    osg_value *vector = map_get(&e->rw->memo, key);

    if (vector)
        return vector;
    vector = p->how == IN_SHAPE     ? emit(e->rw, "Shape", p->value)
             : p->how == OTHER_TYPE ? osg_emit_cast(e->rw, p->value, OSG_INT64)
                                    : p->value;
    if (p->how == SCALAR || (p->how == OTHER_TYPE && fact_of(p->value)->rank == 0))
        vector = osg_emit_unsqueeze(e->rw, vector, &(int64_t){0}, 1);
    map_put(&e->rw->memo, key, vector);
    return vector;
}

static int64_t length_at(const source *p)
{
    if (p->how == WHOLE_VECTOR)
        return 1;
    return p->how == IN_SHAPE ? fact_of(p->value)->rank : fact_of(p->value)->count;
}

static osg_value *build(osg_dim_emitter *e, dim d);

static osg_value *combine(osg_dim_emitter *e, const char *op_type, dim left, dim right)
{
    /* One after the other, so that the order of the nodes does not depend on the compiler. */
    osg_value *a = build(e, left);
    osg_value *b = build(e, right);

    return emit(e->rw, op_type, a, b);
}

/* Whether the dim is the negative of a term, and no value holds it. */
static bool is_subtracted(const osg_dim_emitter *e, dim d)
{
    dim term, factor;

    return !source_of(e, d) && dim_split(&term, &factor, d) == DIM_PRODUCT && dim_is(factor, -1);
}

static osg_value *build_sum(osg_dim_emitter *e, dim left, dim right)
{
    if (is_subtracted(e, right))
        return combine(e, "Sub", left, dim_times(right, -1));
    if (is_subtracted(e, left))
        return combine(e, "Sub", right, dim_times(left, -1));
    return combine(e, "Add", left, right);
}

/* Div rounds towards zero, which is the floor only of what is not negative. */
static osg_value *build_floor(osg_dim_emitter *e, dim top, dim bottom)
{
    osg_rewriter *rw = e->rw;
    int64_t low = dim_bounds(top).low, k = 0;

    if (low >= 0)
        return combine(e, "Div", top, bottom);
    osg_value *a = build(e, top);
    osg_value *b = build(e, bottom);
    if (low >= -LARGEST_SHIFT && osg_dim_as_int(&k, bottom) && k > 0 && k <= LARGEST_SHIFT) {
        int64_t steps = (k - 1 - low) / k;
        osg_value *quotient = emit(rw, "Div", emit(rw, "Add", a, number(e, steps * k)), b);
        return emit(rw, "Sub", quotient, number(e, steps));
    }
    /* The remainder lies between -b and b, so (b - 1 - remainder) / b is 1 if it is negative, and
     * else 0. */
    osg_value *quotient = emit(rw, "Div", a, b);
    osg_value *remainder = emit(rw, "Sub", a, emit(rw, "Mul", quotient, b));
    osg_value *below = k ? number(e, k - 1) : emit(rw, "Sub", b, number(e, 1));
    return emit(rw, "Sub", quotient, emit(rw, "Div", emit(rw, "Sub", below, remainder), b));
}

/* Min and Max take integers from opset 12. */
static osg_value *extreme(osg_rewriter *rw, bool least, osg_value *a, osg_value *b)
{
    if (rw->opset >= 12)
        return emit(rw, least ? "Min" : "Max", a, b);
    return emit(rw, least ? "ReduceMin" : "ReduceMax",
                osg_emit_concat(rw, (osg_value *[]){a, b}, 2, 0));
}

static osg_value *build_choice(osg_dim_emitter *e, dim_form form, dim left, dim right)
{
    osg_value *a = build(e, left);
    osg_value *b = build(e, right);
    osg_value *chosen = extreme(e->rw, form == DIM_MINIMUM, a, b);

    if (form != DIM_BROADCAST || (dim_bounds(left).low > 0 && dim_bounds(right).low > 0))
        return chosen;
    /* 0 and 1 broadcast to 0. */
    osg_value *least = extreme(e->rw, true, a, b);
    return emit(e->rw, "Mul", chosen, extreme(e->rw, true, least, number(e, 1)));
}

static osg_value *build_formula(osg_dim_emitter *e, dim d)
{
    dim left = NULL, right = NULL;
    dim_form form = d ? dim_split(&left, &right, d) : DIM_SYMBOL;

    switch (form) {
    case DIM_SUM:
        return build_sum(e, left, right);
    case DIM_PRODUCT:
        return combine(e, "Mul", left, right);
    case DIM_FLOOR_DIV:
        return build_floor(e, left, right);
    case DIM_MINIMUM:
    case DIM_MAXIMUM:
    case DIM_BROADCAST:
        return build_choice(e, form, left, right);
    default:
        /* A failed allocation leaves dims unknown, and is the failure to report. */
        if (rewriter_status(e->rw) == OSG_OK)
            fail(e->rw->model->ctx, OSG_ERR_ARGUMENT,
                 "%s: the dim %s cannot be computed from the values in scope", e->rw->pass->name,
                 osg_dim_text(d));
        return NULL;
    }
}

static osg_value *build(osg_dim_emitter *e, dim d)
{
    const source *p = source_of(e, d);
    osg_value *value = NULL;
    int64_t n;

    if (osg_dim_as_int(&n, d))
        return number(e, n);
    if (p && length_at(p) == 1)
        return vector_at(e, p);
    if (p) {
        value = vector_at(e, p);
        value = emit(e->rw, "Gather", value, number(e, p->index));
    } else {
        value = build_formula(e, d);
    }
    if (value)
        set_source(e, d, (source){WHOLE_VECTOR, value, 0});
    return value;
}

/* Putting a vector together */

/* Element `index` of a vector of `length`; or, without a vector, the number `index`. */
typedef struct pick {
    osg_value *vector;
    int64_t index, length;
} pick;

static pick pick_of(osg_dim_emitter *e, dim d)
{
    const source *p = source_of(e, d);
    int64_t n;

    if (osg_dim_as_int(&n, d))
        return (pick){NULL, n, 1};
    return p ? (pick){vector_at(e, p), p->index, length_at(p)} : (pick){build(e, d), 0, 1};
}

static bool takes_whole_vectors(const pick *picks, size_t count)
{
    for (size_t i = 0; i < count; i += picks[i].length)
        for (int64_t k = 0; picks[i].vector && k < picks[i].length; k++)
            if (i + k >= count || picks[i + k].vector != picks[i].vector || picks[i + k].index != k)
                return false;
    return true;
}

static osg_value *join(osg_rewriter *rw, osg_value *const *parts, size_t count)
{
    return count == 1 ? parts[0] : osg_emit_concat(rw, parts, count, 0);
}

/* `parts` and `numbers` have room for an entry for each pick. */
static osg_value *concat_picks(osg_rewriter *rw, const pick *picks, size_t count, osg_value **parts,
                               int64_t *numbers)
{
    size_t part_count = 0;

    for (size_t i = 0; i < count;) {
        size_t run = 0;
        for (; i + run < count && !picks[i + run].vector; run++)
            numbers[run] = picks[i + run].index;
        parts[part_count++] = run ? osg_emit_i64s(rw, numbers, run) : picks[i].vector;
        i += run ? run : (size_t)picks[i].length;
    }
    return join(rw, parts, part_count);
}

/* Lines up each vector and number once, and gathers from that. */
static osg_value *gather_picks(osg_rewriter *rw, const pick *picks, size_t count, osg_value **parts,
                               int64_t *numbers)
{
    int64_t *indices = NEW_ARRAY(&rw->scratch, int64_t, count), length = 0;
    size_t part_count = 0, number_count = 0;

    if (!indices)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (picks[first].vector != picks[i].vector)
            first++;
        if (!picks[i].vector)
            continue;
        indices[i] = picks[i].index + (first < i ? indices[first] - picks[first].index : length);
        if (first == i) {
            parts[part_count++] = picks[i].vector;
            length += picks[i].length;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (picks[i].vector)
            continue;
        if (!number_count || numbers[number_count - 1] != picks[i].index)
            numbers[number_count++] = picks[i].index;
        indices[i] = length + (int64_t)number_count - 1;
    }
    if (number_count)
        parts[part_count++] = osg_emit_i64s(rw, numbers, number_count);
    osg_value *all = join(rw, parts, part_count);
    return emit(rw, "Gather", all, osg_emit_i64s(rw, indices, count));
}

osg_value *osg_emit_dims(osg_dim_emitter *e, const dim *dims, size_t count)
{
    if (!e)
        return NULL;
    osg_rewriter *rw = e->rw;
    pick *picks = NEW_ARRAY(&rw->scratch, pick, count);
    osg_value **parts = NEW_ARRAY(&rw->scratch, osg_value *, count);
    int64_t *numbers = NEW_ARRAY(&rw->scratch, int64_t, count);

    if (!picks || !parts || !numbers)
        return NULL;
    if (!count)
        return osg_emit_i64s(rw, numbers, 0);
    for (size_t i = 0; i < count; i++)
        picks[i] = pick_of(e, dims[i]);
    if (rewriter_status(rw) != OSG_OK)
        return NULL;
    return (takes_whole_vectors(picks, count) ? concat_picks : gather_picks)(rw, picks, count,
                                                                             parts, numbers);
}

osg_value *emit_dim(osg_dim_emitter *e, dim d)
{
    if (!e)
        return NULL;
    const source *p = source_of(e, d);
    if (p && p->how == SCALAR)
        return p->value;
    pick one = pick_of(e, d);
    osg_value *index = osg_emit_int(e->rw, OSG_INT64, one.index);
    return one.vector ? emit(e->rw, "Gather", one.vector, index) : index;
}
