/* Replaces sequences and optionals by the tensors in them.
 *
 *     s = SplitToSequence(x, [2, 3])    ->    a, y = Split(x, [2, 3])
 *     y = SequenceAt(s, 1)
 *
 * Each reader looks back through insertions and erasures to the SequenceConstruct that they start
 * from. A SplitToSequence becomes such a start first, if that lets all its readers go. */
#include "loop_lists.h"
#include "rewrite/emit.h"
#include "rewrite/match.h"

#include <string.h>

/* Bounds the work for one reader, and the nodes that one sequence becomes. */
enum { MOST_STEPS = 4096 };

typedef struct item_list {
    osg_value **at;
    int64_t count;
} item_list;

static bool known_number(int64_t *n, const osg_value *value)
{
    const fact *f = fact_of(value);

    if (!f->data || f->count != 1)
        return false;
    *n = int_at(f, 0);
    return true;
}

/* Among `count` items, or with `past_end` also just after them. An omitted one is the last. */
static bool known_position(int64_t *at, const osg_node *node, int64_t count, bool past_end)
{
    const osg_value *position = osg_node_named_input(node, "position");

    *at = count - !past_end;
    if (position && !known_number(at, position))
        return false;
    *at += position && *at < 0 ? count : 0;
    return *at >= 0 && *at < count + past_end;
}

static bool is_edit(const osg_node *node)
{
    return node_is(node, "SequenceInsert") || node_is(node, "SequenceErase") ||
           node_is(node, "Identity");
}

static bool apply_edit(item_list *items, const osg_node *edit)
{
    bool inserts = node_is(edit, "SequenceInsert");
    int64_t at;

    if (node_is(edit, "Identity"))
        return true;
    if (!known_position(&at, edit, items->count, inserts))
        return false;
    memmove(items->at + at + inserts, items->at + at + !inserts,
            (size_t)(items->count - at - !inserts) * sizeof(osg_value *));
    if (inserts)
        items->at[at] = edit->inputs[1].value;
    items->count += inserts ? 1 : -1;
    return true;
}

static bool list_items(item_list *items, osg_rewriter *rw, const osg_value *sequence)
{
    VEC(const osg_node *) edits = {0};

    for (; is_edit(sequence->producer); sequence = sequence->producer->inputs[0].value)
        if (edits.count == MOST_STEPS || !vec_push(&rw->scratch, &edits, sequence->producer))
            return false;
    if (!osg_produced_by(sequence, "SequenceConstruct") &&
        !osg_produced_by(sequence, "SequenceEmpty"))
        return false;
    const osg_node *start = sequence->producer;
    items->count = start->input_count;
    items->at = NEW_ARRAY(&rw->scratch, osg_value *, start->input_count + edits.count);
    if (!items->at)
        return false;
    for (size_t i = 0; i < start->input_count; i++)
        items->at[i] = start->inputs[i].value;
    while (edits.count)
        if (!apply_edit(items, edits.at[--edits.count]))
            return false;
    return true;
}

/* Item `position` of a split into equal parts, however many there are. NULL if it is none. */
static osg_value *cut_part(osg_rewriter *rw, const osg_node *split, osg_value *position)
{
    osg_value *x = split->inputs[0].value, *sizes = osg_node_input(split, 1);
    int64_t axis = attr_int(split, "axis"), at, size;
    bool keep = attr_int(split, "keepdims"), known = known_number(&at, position);

    if (sizes) {
        if (!keep || fact_of(sizes)->rank || !known_number(&size, sizes) || size < 1 ||
            size > OSG_DIM_MAX || !known || at < 0 || at > OSG_DIM_MAX)
            return NULL;
        return osg_emit_slice(rw, x, &(int64_t){at * size}, &(int64_t){(at + 1) * size}, &axis, 1);
    }
    if (known)
        position = keep ? osg_emit_i64s(rw, &at, 1) : osg_emit_int(rw, OSG_INT64, at);
    else if (keep || fact_of(position)->rank)
        return NULL;
    osg_value *part = emit(rw, "Gather", x, position);
    osg_put_int(rw, osg_node_of(part), "axis", axis);
    return part;
}

static osg_value *item_at(osg_rewriter *rw, const osg_node *node)
{
    const osg_value *sequence = node->inputs[0].value;
    const osg_node *split = osg_produced_by(sequence, "SplitToSequence");
    const osg_node *construct = osg_produced_by(sequence, "SequenceConstruct");
    item_list items;
    int64_t at;

    if (split)
        return osg_rewriter_allows(rw, split) ? cut_part(rw, split, node->inputs[1].value) : NULL;
    if (construct)
        return known_position(&at, node, construct->input_count, false)
                   ? construct->inputs[at].value
                   : NULL;
    return list_items(&items, rw, sequence) && known_position(&at, node, items.count, false)
               ? items.at[at]
               : NULL;
}

static osg_value *joined_items(osg_rewriter *rw, const osg_node *node)
{
    int64_t axis = attr_int(node, "axis");
    item_list items;

    if (!list_items(&items, rw, node->inputs[0].value) || !items.count)
        return NULL;
    for (int64_t i = 0; attr_int(node, "new_axis") && i < items.count; i++)
        items.at[i] = osg_emit_unsqueeze(rw, items.at[i], &axis, 1);
    return items.count == 1 ? items.at[0]
                            : osg_emit_concat(rw, items.at, (size_t)items.count, axis);
}

static osg_value *known_answer(osg_rewriter *rw, const osg_node *node)
{
    return output_fact(node, 0)->data ? emit_fact(rw, output_fact(node, 0)) : NULL;
}

static osg_value *element_of(const osg_node *node)
{
    osg_value *optional = node->inputs[0].value;
    value_kind kind = fact_of(optional)->kind;

    if (kind == KIND_TENSOR || kind == KIND_SEQUENCE)
        return optional;
    return osg_produced_by(optional, "Optional") ? osg_node_input(optional->producer, 0) : NULL;
}

static bool readers_dissolve(const osg_rewriter *rw, const osg_value *sequence, int steps)
{
    int64_t at;

    if (!sequence || sequence->pinned || steps == MOST_STEPS)
        return false;
    EACH_USE (use, sequence) {
        const osg_node *reader = use->node;
        bool edits = is_edit(reader);
        if (!(edits || node_is(reader, "SequenceAt") || node_is(reader, "SequenceLength") ||
              node_is(reader, "ConcatFromSequence")) ||
            !osg_rewriter_allows(rw, reader))
            return false;
        const osg_value *position = osg_node_named_input(reader, "position");
        if ((position && !known_number(&at, position)) ||
            (edits && !readers_dissolve(rw, reader->outputs[0], steps + 1)))
            return false;
    }
    return true;
}

/* The sizes of the parts, or NULL if they are not numbers. */
static const int64_t *part_sizes(osg_rewriter *rw, const osg_node *node, int64_t count)
{
    const fact *x = input_fact(node, 0);
    int64_t axis = attr_int(node, "axis"), size = 1, length;
    osg_ints given = osg_operand_ints(rw, node, "split");

    if (given.given && input_fact(node, 1)->rank)
        return given.known ? given.at : NULL;
    if ((given.given && !known_number(&size, node->inputs[1].value)) || x->rank < 1 ||
        !osg_dim_as_int(&length, x->dims[axis < 0 ? axis + x->rank : axis]))
        return NULL;
    int64_t *sizes = NEW_ARRAY(&rw->scratch, int64_t, count);
    for (int64_t i = 0; sizes && i < count; i++)
        sizes[i] = MIN(size, length - i * size);
    return sizes;
}

static osg_value *const *emit_parts(osg_rewriter *rw, const osg_node *node, int64_t count)
{
    osg_value *x = node->inputs[0].value, *listed = osg_node_input(node, 1);

    if (!listed && !attr_int(node, "keepdims")) {
        osg_value **parts = NEW_ARRAY(&rw->scratch, osg_value *, count);
        for (int64_t i = 0; parts && i < count; i++) {
            parts[i] = emit(rw, "Gather", x, osg_emit_int(rw, OSG_INT64, i));
            osg_put_int(rw, osg_node_of(parts[i]), "axis", attr_int(node, "axis"));
        }
        return parts;
    }
    const int64_t *sizes = part_sizes(rw, node, count);
    const fact *f = fact_of(listed);
    if (!sizes && (rw->opset < 13 || f->rank != 1 || f->type != OSG_INT64))
        return NULL;
    osg_node *split = osg_emit_node(rw, "Split", &x, 1, (size_t)count);
    osg_put_int(rw, split, "axis", attr_int(node, "axis"));
    if (sizes)
        osg_put_ints(rw, split, "split", sizes, (size_t)count);
    else
        osg_put_input(rw, split, 1, listed);
    return split ? split->outputs : NULL;
}

static osg_status list_parts(osg_rewriter *rw, osg_node *node)
{
    dim length = output_fact(node, 0)->length;
    int64_t count;

    if (!length || !osg_dim_as_int(&count, length) || count < 1 || count > MOST_STEPS ||
        !readers_dissolve(rw, node->outputs[0], 0))
        return OSG_OK;
    osg_value *const *parts = emit_parts(rw, node, count);
    if (!parts)
        return rewriter_status(rw);
    TRY(osg_replace(rw, node, osg_emit(rw, "SequenceConstruct", parts, (size_t)count)));
    return osg_changed(rw, "dissolved SplitToSequence");
}

static osg_status dissolve(osg_rewriter *rw, osg_node *node)
{
    if (node_is(node, "SplitToSequence"))
        return list_parts(rw, node);
    if (node_is(node, "ConcatFromSequence") && joins_loop_list(rw, node))
        return stack_in_loop(rw, node);
    osg_value *with = node_is(node, "SequenceAt")           ? item_at(rw, node)
                      : node_is(node, "ConcatFromSequence") ? joined_items(rw, node)
                      : node_is(node, "OptionalGetElement") ? element_of(node)
                                                            : known_answer(rw, node);
    if (!with)
        return osg_decline(rw,
                           "its sequence, optional or position is not known until the model runs");
    TRY(osg_replace(rw, node, with));
    return osg_changed(rw, "dissolved %s", node->op_type);
}

const osg_pass pass_dissolve_sequences = {
    .version = OSG_PASS_VERSION,
    .name = "dissolve-sequences",
    .summary = "Replace sequences and optionals by the tensors in them.",
    .effect = OSG_EXACT,
    .roots = "SplitToSequence SequenceAt SequenceLength ConcatFromSequence OptionalGetElement "
             "OptionalHasElement",
    .rewrite = dissolve,
};
