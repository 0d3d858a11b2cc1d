#include "analysis/precedent.h"

static const void *operand_at(const osg_node *node, const fact *const *in, size_t index)
{
    if (index < node->input_count)
        return in[index];
    return node->attrs.at[index - node->input_count];
}

precedent *precedent_for(precedents *known, const osg_node *node, const fact *const *in)
{
    size_t count = node->input_count + node->attrs.count;
    precedent call = {node->op, node->opset, (uint16_t)node->input_count, (uint16_t)count};

    if (count > COUNT(call.operands) || node->has_graphs || node->output_count != 1 ||
        !node->outputs[0])
        return NULL;
    for (size_t i = 0; i < count; i++)
        call.operands[i] = operand_at(node, in, i);
    uint64_t hash = hash_bytes((uintptr_t)call.op, call.operands, count * sizeof *call.operands);
    precedent *slot = &known->slots[hash % COUNT(known->slots)];
    if (slot->op != call.op || slot->opset != call.opset || slot->input_count != call.input_count ||
        slot->count != call.count || memcmp(slot->operands, call.operands, sizeof call.operands))
        *slot = call;
    return slot;
}
