/* Reads from the shapes of the inputs what became of each dim: it stayed, it was pinned, or it is a
 * batch that was promoted or resized. */
#include "verify/pair.h"

#include <inttypes.h>
#include <string.h>

/* The analysis takes no placeholder, such as "?", for a name. */
static osg_dim input_dim(const osg_value *input, int axis)
{
    osg_dim declared = osg_value_dim(input, axis), inferred = osg_inferred_dim(input, axis);

    if (declared.name && (!inferred.name || strcmp(declared.name, inferred.name)))
        declared.name = NULL;
    return declared;
}

static symbol *representative(symbol *s)
{
    while (s && s->tied_to)
        s = s->tied_to;
    return s;
}

symbol *pair_symbol(const pair *p, const char *name)
{
    symbol *s = p->symbols;

    while (s && strcmp(s->name, name))
        s = s->next;
    return representative(s);
}

static symbol *symbol_for(pair *p, const feed *f, int axis, const char *name)
{
    symbol *s = name ? pair_symbol(p, name) : NULL, **end = &p->symbols;
    int order = 0;

    for (; !s && *end; end = &(*end)->next)
        order += !(*end)->leading;
    if (!s && (s = *end = arena_array(&p->v->arena, 1, sizeof *s))) {
        /* Nameless dims at the same axis get the same size, as ids and their mask need. */
        *s = (symbol){name ? name : arena_message(&p->v->arena, "%s[%d]", f->name, axis),
                      .pinned = -1, .order = name ? order : axis, .nameless = !name,
                      .leading = true};
    }
    if (s) {
        s->leading &= axis == 0 || (name && strstr(name, "batch"));
        s->spatial |= f->rank >= 4 && axis >= 2;
        s->channels |= f->rank >= 4 && axis == 1;
    }
    return s;
}

static bool read_dims(pair *p, feed *f)
{
    const osg_value *value = f->value[A];
    bool inner = f->source == FEED_INNER;

    if (!inner && osg_value_rank(value) < 0 && f->wanted[B])
        value = f->value[B];
    f->rank = inner ? osg_inferred_rank(value) : osg_value_rank(value);
    if (f->rank < 0 && f->source == FEED_GENERATED)
        return pair_stop(p, VERDICT_A_FAILS, "the input \"%s\" has no shape: give it with --input",
                         f->name);
    for (int axis = 0; axis < f->rank; axis++) {
        osg_dim d = inner ? osg_inferred_dim(value, axis) : input_dim(value, axis);
        f->dims[axis].size = d.size;
        if (d.size < 0 && inner)
            f->dims[axis].symbol = d.name ? pair_symbol(p, d.name) : NULL;
        else if (d.size < 0 && !(f->dims[axis].symbol = symbol_for(p, f, axis, d.name)))
            return pair_out_of_memory(p);
    }
    if (f->wanted[B] && f->rank >= 0 && osg_value_rank(f->value[B]) >= 0 &&
        osg_value_rank(f->value[B]) != f->rank)
        return pair_stop(p, VERDICT_UNRELATED, "the input \"%s\" has %d axes in A and %d in B",
                         f->name, f->rank, osg_value_rank(f->value[B]));
    return true;
}

/* How many axes both models say something of. */
static int shared_rank(const feed *f)
{
    return f->wanted[B] && osg_value_rank(f->value[B]) >= 0 ? f->rank : 0;
}

static bool was_resized(const feed *f, int axis)
{
    return f->dims[axis].size > 0 && input_dim(f->value[B], axis).size != f->dims[axis].size;
}

static bool is_batch_of_b(const pair *p, const feed *f, int axis, int usual_axis)
{
    osg_dim d = input_dim(f->value[B], axis);

    if (d.size >= 0 || p->batch.pinned >= 0)
        return d.size == p->batch.pinned && was_resized(f, axis);
    return d.name ? !strcmp(d.name, p->batch.name) : p->batch.nameless && axis == usual_axis;
}

/* Of the fixed dims that changed, the batch is likeliest one that was 1, and then a first one. */
static int choose_batch(pair *p)
{
    int best = -1, chosen = -1;

    for (feed *f = p->feeds; f < p->feeds + p->feed_count; f++) {
        for (int axis = 0; axis < shared_rank(f); axis++) {
            osg_dim d = input_dim(f->value[B], axis);
            int score = 2 * (f->dims[axis].size == 1) + (axis == 0);
            if (!was_resized(f, axis) || !d.size || score <= best)
                continue;
            best = score;
            chosen = axis;
            p->chunk = f->dims[axis].size;
            p->batch = (symbol){d.name ? d.name : "batch", .pinned = d.size, .nameless = !d.name};
        }
    }
    return chosen;
}

/* Height and width that were both freed are no batch. */
static bool several_were_resized(const pair *p)
{
    for (const feed *f = p->feeds; f < p->feeds + p->feed_count; f++)
        for (int axis = 0, count = 0; axis < shared_rank(f); axis++)
            if (was_resized(f, axis) && ++count > 1)
                return true;
    return false;
}

static void find_batch(pair *p)
{
    int usual_axis = choose_batch(p);

    if (usual_axis > 0 && p->chunk > 1 && several_were_resized(p))
        p->chunk = 0;
    for (feed *f = p->feeds; p->chunk && f < p->feeds + p->feed_count; f++) {
        for (int axis = 0; axis < shared_rank(f) && f->batch_axis < 0; axis++)
            if (is_batch_of_b(p, f, axis, usual_axis) &&
                (f->dims[axis].size < 0 || f->dims[axis].size == p->chunk))
                f->batch_axis = axis;
        if (f->batch_axis >= 0)
            add_line(p->v, &p->out->shown.changes,
                     "axis %d of \"%s\" is a batch of %" PRId64 " in A and of %s in B",
                     f->batch_axis, f->name, p->chunk,
                     p->batch.pinned < 0
                         ? p->batch.name
                         : arena_message(&p->v->arena, "%" PRId64, p->batch.pinned));
        else if (f->wanted[B])
            add_line(p->v, &p->out->shown.changes, "all samples share the input \"%s\"", f->name);
    }
    if (p->chunk && usual_axis > 0 && (p->chunk > 1 || p->batch.pinned >= 0))
        p->assumption = arena_message(&p->v->arena, "axis %d was taken for a batch", usual_axis);
}

static bool pin(symbol *s, int64_t size)
{
    s = representative(s);
    if (s->pinned < 0)
        s->pinned = size;
    return s->pinned == size;
}

/* The first dim of A that has this name in B. */
static input_size first_called(const pair *p, const char *name)
{
    for (const feed *f = p->feeds; f < p->feeds + p->feed_count; f++)
        for (int axis = 0; axis < shared_rank(f); axis++) {
            osg_dim d = input_dim(f->value[B], axis);
            if (d.name && !strcmp(d.name, name))
                return f->dims[axis];
        }
    return (input_size){-1};
}

static bool relate_axis(pair *p, const feed *f, int axis)
{
    osg_dim d = input_dim(f->value[B], axis);
    input_size e = f->dims[axis];
    symbol *s = representative(e.symbol);

    if (axis == f->batch_axis) {
        if (s && p->batch.pinned < 0)
            s->taken_for_batch = true;
        return !s || pin(s, p->chunk);
    }
    if (s && d.size >= 0) {
        note_loss(p, arena_message(&p->v->arena, "B pins %s to %" PRId64, s->name, d.size));
        return pin(s, d.size);
    }
    if (s && d.name) {
        input_size first = first_called(p, d.name);
        symbol *other = representative(first.symbol);
        if (!other || other == s)
            return first.size < 0 || pin(s, first.size);
        s->tied_to = other;
        return s->pinned < 0 || pin(other, s->pinned);
    }
    if (e.size >= 0 && d.size < 0)
        add_line(p->v, &p->out->shown.warnings,
                 "axis %d of \"%s\" is symbolic in B, but is compared only at A's size, %" PRId64,
                 axis, f->name, e.size);
    return e.size < 0 || d.size < 0 || e.size == d.size;
}

/* An array may hold any number of samples. */
static bool pin_to_array(pair *p, feed *f)
{
    bool fits = true;

    for (int axis = 0; fits && axis < f->rank; axis++) {
        int64_t size = f->fixed.dims[axis];
        input_size e = f->dims[axis];
        if (axis == f->batch_axis)
            fits = size > 0;
        else
            fits = e.symbol ? pin(e.symbol, size) : e.size == size;
    }
    if (f->rank >= 0 && f->rank != f->fixed.rank)
        fits = false;
    if (fits && f->batch_axis >= 0 && f->fixed.dims[f->batch_axis] > p->chunk)
        pin(&p->batch, f->fixed.dims[f->batch_axis]);
    else if (fits && f->batch_axis >= 0 && f->fixed.dims[f->batch_axis] == 1)
        add_line(p->v, &p->out->shown.warnings,
                 "all samples get the same \"%s\", which hides a mix-up of samples: give an array "
                 "of several",
                 f->name);
    if (fits || !p->job->lenient)
        return fits || pair_stop(p, VERDICT_USAGE,
                                 "the array for \"%s\" is %s, which the models do not take",
                                 f->name, array_shape_text(&p->v->arena, &f->fixed));
    f->source = FEED_GENERATED;
    return true;
}

static void note_use(const pair *p, const feed *f)
{
    for (size_t i = 0; i < p->v->inputs.count; i++)
        p->v->inputs.at[i].used |= p->v->inputs.at[i].value->data == f->fixed.data;
    for (int axis = 0; axis < f->rank; axis++)
        if (f->dims[axis].symbol)
            f->dims[axis].symbol->taken_for_batch = false;
}

static bool take_size(pair *p, const given_size *given)
{
    symbol *s = pair_symbol(p, given->name);
    const char *names = p->chunk ? p->batch.name : "";

    if (p->chunk && !strcmp(p->batch.name, given->name))
        s = &p->batch;
    if (s)
        s->given = given;
    if (s || p->job->lenient)
        return true;
    for (s = p->symbols; s; s = s->next)
        names = arena_message(&p->v->arena, "%s%s%s", names, *names ? ", " : "", s->name);
    return pair_stop(p, VERDICT_USAGE, "--size names \"%s\", but the inputs' symbolic dims are: %s",
                     given->name, *names ? names : "none");
}

bool relate_dims(pair *p)
{
    feed *end = p->feeds + p->feed_count;

    for (feed *f = p->feeds; f < end; f++)
        if (!read_dims(p, f))
            return false;
    find_batch(p);
    for (feed *f = p->feeds; f < end; f++)
        for (int axis = 0; axis < shared_rank(f); axis++)
            if (!relate_axis(p, f, axis))
                return pair_stop(p, VERDICT_UNRELATED,
                                 "no size of axis %d of the input \"%s\" suits both models. To "
                                 "compare a model of another size, make that dim symbolic, or "
                                 "verify it against an export at that size",
                                 axis, f->name);
    for (feed *f = p->feeds; f < end; f++) {
        for (int axis = 0; axis < f->rank; axis++)
            f->dims[axis].symbol = representative(f->dims[axis].symbol);
        if (f->source == FEED_FIXED && !pin_to_array(p, f))
            return false;
        if (f->source == FEED_FIXED)
            note_use(p, f);
        if (f->source != FEED_INNER)
            f->use = input_use_of(f->value[A]);
    }
    for (size_t i = 0; i < p->v->sizes.count; i++)
        if (!take_size(p, &p->v->sizes.at[i]))
            return false;
    return true;
}
