#include "ops/table.h"

#include <string.h>

/* Each is an array in families/ that ends with a zeroed row. */
/* clang-format off */
#define FAMILIES(X) \
    /* Shapes */ \
    X(reshape_ops) \
    X(shape_ops) \
    X(stateful_ops) \
    /* Elementwise */ \
    X(arithmetic_ops) \
    X(logic_ops) \
    X(unary_ops) \
    X(activation_ops) \
    X(cast_ops) \
    X(quantize_ops) \
    X(string_ops) \
    X(tf_idf_ops) \
    \
    /* Movement and indexing */ \
    X(movement_ops) \
    X(concat_ops) \
    X(slice_ops) \
    X(gather_ops) \
    X(scatter_ops) \
    X(search_ops) \
    X(generate_ops) \
    \
    /* Reductions and linear algebra */ \
    X(reduce_ops) \
    X(along_axis_ops) \
    X(matmul_ops) \
    X(einsum_ops) \
    X(recurrent_ops) \
    X(attention_ops) \
    X(loss_ops) \
    X(spectrum_ops) \
    \
    /* Network layers */ \
    X(convolution_ops) \
    X(pooling_ops) \
    X(normalization_ops) \
    X(resize_ops) \
    X(detection_ops) \
    X(sampling_ops) \
    \
    /* Control flow, sequences and the rest */ \
    X(control_ops) \
    X(scan_ops) \
    X(sequence_ops) \
    \
    /* Other domains */ \
    X(contrib_ops) \
    X(contrib_attention_ops) \
    X(contrib_quantized_ops) \
    X(plugin_ops) \
    X(ml_ops)
/* clang-format on */

#define DECLARE_FAMILY(family) extern const op_def family[];
FAMILIES(DECLARE_FAMILY)

#define LIST_FAMILY(family) family,
static const op_def *const families[] = {FAMILIES(LIST_FAMILY)};

static bool is_row_for(const op_def *op, const char *domain, int opset)
{
    if (op->domain && !strcmp(op->domain, "*"))
        return true;
    if (!op->domain && opset > NEWEST_OPSET)
        return false;
    return !strcmp(op->domain ? op->domain : "", domain) && exists_at(opset, op->since, op->until);
}

const op_def *op_find(const char *domain, const char *name, int opset)
{
    for (size_t i = 0; i < COUNT(families); i++)
        for (const op_def *op = families[i]; op->name; op++)
            if (same_text(op->name, name) && is_row_for(op, domain, opset))
                return op;
    return NULL;
}

const op_def *op_at(size_t index)
{
    for (size_t i = 0; i < COUNT(families); i++)
        for (const op_def *op = families[i]; op->name; op++)
            if (!index--)
                return op;
    return NULL;
}

static const op_operand *operand_at(const op_operand *operand, int opset, size_t index)
{
    for (; operand && operand->name; operand++)
        if (exists_at(opset, operand->since, operand->until) &&
            (operand->arity >= MANY || !index--))
            return operand;
    return NULL;
}

const op_operand *input_def(const osg_node *node, size_t index)
{
    return operand_at(node->op->inputs, node->opset, index);
}

const op_operand *output_def(const osg_node *node, size_t index)
{
    return operand_at(node->op->outputs, node->opset, index);
}

int input_position(const osg_node *node, const char *name)
{
    int position = 0;

    for (const op_operand *operand = node->op->inputs; operand && operand->name; operand++) {
        if (!exists_at(node->opset, operand->since, operand->until))
            continue;
        if (same_text(operand->name, name))
            return position;
        position++;
    }
    return -1;
}

type_set allowed_types(const op_def *op, int opset, const op_operand *operand, op_form form)
{
    type_set types = 0;

    if (operand->type < T)
        return form == TENSOR ? ONLY(operand->type) : 0;
    for (const op_types *entry = op->types; entry && entry->variable; entry++)
        if (entry->variable == operand->type && entry->form == form &&
            exists_at(opset, entry->since, entry->until))
            types |= entry->types;
    return types;
}

const op_attr *attr_def(const osg_node *node, const char *name)
{
    for (const op_attr *attr = node->op->attrs; attr && attr->name; attr++)
        if (same_text(attr->name, name) && exists_at(node->opset, attr->since, attr->until))
            return attr;
    return NULL;
}

static op_attr defaults_of(const osg_node *node, const char *name)
{
    if (!node->op)
        return (op_attr){0};
    const op_attr *def = attr_def(node, name);
    for (const op_attr *attr = node->op->attrs; !def && attr && attr->name; attr++)
        if (same_text(attr->name, name))
            def = attr;
    return def ? *def : (op_attr){0};
}

int64_t attr_int(const osg_node *node, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);
    return attr && attr->type == OSG_ATTR_INT && attr->count ? *osg_attr_ints(attr)
                                                             : defaults_of(node, name).default_int;
}

float attr_float(const osg_node *node, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);
    return attr && attr->type == OSG_ATTR_FLOAT && attr->count
               ? *osg_attr_floats(attr)
               : defaults_of(node, name).default_float;
}

osg_string attr_text(const osg_node *node, const char *name)
{
    const osg_attr *attr = osg_node_attr(node, name);

    if (attr && attr->type == OSG_ATTR_STRING && attr->count)
        return *osg_attr_strings(attr);
    const char *fallback = defaults_of(node, name).default_text;
    return fallback ? (osg_string){fallback, strlen(fallback)} : (osg_string){"", 0};
}

bool attr_is(const osg_node *node, const char *name, const char *value)
{
    osg_string string = attr_text(node, name);
    return string.size == strlen(value) &&
           (!string.size || !memcmp(string.bytes, value, string.size));
}
