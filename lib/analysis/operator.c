/* The public view of the operator table. Unlike ops/table.h it takes any node: one that has not
 * been analysed yet, or one whose operator has no row. */
#include "analysis/analysis.h"

#include <onnxsurgeon/operator.h>

#include <string.h>

/* The public numbers are fixed, so that the table is free to change its own. */
#define TRAIT(name) [OSG_TRAIT_##name] = {"OSG_TRAIT_" #name, name}
static const struct {
    const char *name;
    op_traits bit;
} traits[] = {
    TRAIT(ELEMENTWISE), TRAIT(MOVES),      TRAIT(RESHAPES),       TRAIT(REDUCES),
    TRAIT(COMMUTES),    TRAIT(RANDOM),     TRAIT(QUANTIZES),      TRAIT(HAS_BODY),
    TRAIT(LAYER),       TRAIT(CONVERTS),   TRAIT(BROADCASTS),     TRAIT(COMPARISON),
    TRAIT(LOCATES),     TRAIT(SUMS),       TRAIT(WEIGHTED),       TRAIT(RECURRENT),
    TRAIT(POOLS),       TRAIT(NORMALIZES), TRAIT(DATA_DEPENDENT), TRAIT(SETS_SHAPE),
};

static const osg_role roles[] = {
    [DATA] = OSG_ROLE_DATA,
    [SIZES] = OSG_ROLE_SIZES,
    [AXES] = OSG_ROLE_AXES,
    [INDICES] = OSG_ROLE_INDICES,
    [BOUNDS] = OSG_ROLE_BOUNDS,
    [CONTROL] = OSG_ROLE_CONTROL,
    [SHAPE_ONLY] = OSG_ROLE_SHAPE_ONLY,
    [TYPE_ONLY] = OSG_ROLE_TYPE_ONLY,
};

op_traits traits_named(const char *words)
{
    op_traits named = 0;

    for (size_t i = 0; i < COUNT(traits); i++)
        named |= has_word(words, traits[i].name) ? traits[i].bit : 0;
    return named;
}

/* An analysed node is not bound again, since the analysis may have found that its row is wrong.
 * Nor is one that has a row: while set-opset runs, it is that of the new opset already. */
static bool has_row(const osg_node *node)
{
    if ((node->stale && !node->op) || node->graph->model->reanalyse ||
        !node->graph->model->analysis)
        bind_operator((osg_node *)node);
    return node->op != NULL;
}

int64_t osg_node_int(const osg_node *node, const char *name)
{
    has_row(node);
    return attr_int(node, name);
}

float osg_node_float(const osg_node *node, const char *name)
{
    has_row(node);
    return attr_float(node, name);
}

osg_string osg_node_string(const osg_node *node, const char *name)
{
    has_row(node);
    return attr_text(node, name);
}

bool osg_node_string_is(const osg_node *node, const char *name, const char *value)
{
    osg_string s = osg_node_string(node, name);
    return s.size == strlen(value) && (!s.size || !memcmp(s.bytes, value, s.size));
}

int osg_node_input_index(const osg_node *node, const char *name)
{
    return has_row(node) ? input_position(node, name) : -1;
}

osg_value *osg_node_named_input(const osg_node *node, const char *name)
{
    int index = osg_node_input_index(node, name);
    return index < 0 ? NULL : osg_node_input(node, index);
}

bool osg_node_has_trait(const osg_node *node, osg_trait trait)
{
    return (size_t)trait < COUNT(traits) && has_row(node) && node_has(node, traits[trait].bit);
}

osg_role osg_node_input_role(const osg_node *node, size_t index)
{
    const op_operand *input = has_row(node) ? input_def(node, index) : NULL;
    return input && input->role < COUNT(roles) ? roles[input->role] : OSG_ROLE_UNKNOWN;
}
