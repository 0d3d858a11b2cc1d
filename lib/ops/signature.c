#include "ops/checks.h"

#include <string.h>

static bool is_required(const op_operand *operand)
{
    return operand->arity != OPTIONAL && operand->arity != MIXED_OR_NONE;
}

static void check_arity(op_call *c, const op_operand *operand, size_t count, const char *what,
                        osg_value *(*value_at)(const osg_node *, size_t))
{
    size_t position = 0;

    for (; operand && operand->name; operand++) {
        if (!exists_at(c->opset, operand->since, operand->until))
            continue;
        /* ONNX lets a node leave some of its variadic outputs unnamed. */
        bool present = operand->arity >= MANY ? position < count : !!value_at(c->node, position);
        if (is_required(operand) && !present)
            reject(c, "lacks its %s %s", what, operand->name);
        if (operand->arity >= MANY)
            return;
        position++;
    }
    if (count > position)
        reject(c, "has %zu %ss, but at opset %d it takes at most %zu", count, what, c->opset,
               position);
}

static const char *attr_type_name(osg_attr_type type)
{
    static const char *const names[] = {
        "nothing", "a float",         "an integer",     "a string", "a tensor",
        "a graph", "floats",          "integers",       "strings",  "tensors",
        "graphs",  "a sparse tensor", "sparse tensors", "a type",   "types"};
    return (size_t)type < COUNT(names) ? names[type] : "an unknown type";
}

static void check_attributes(op_call *c)
{
    const osg_node *node = c->node;

    for (size_t i = 0; i < node->attrs.count; i++) {
        const osg_attr *attr = node->attrs.at[i];
        const op_attr *def = attr_def(node, attr->name);
        /* ONNX reserves names that start with two underscores for tools' own notes. */
        if (!def && !node->op->domain && strncmp(attr->name, "__", 2))
            reject(c, "has the attribute \"%s\", which it does not take at opset %d", attr->name,
                   c->opset);
        if (def && attr->type != def->type)
            reject(c, "has %s for \"%s\", which must be %s", attr_type_name(attr->type), attr->name,
                   attr_type_name(def->type));
        if (attr->reference)
            reject(c, "refers to the attribute \"%s\" outside a function", attr->reference);
        if (def && def->type <= OSG_ATTR_GRAPH && attr->count != 1)
            reject(c, "has no value for its attribute \"%s\"", attr->name);
    }
    for (const op_attr *def = node->op->attrs; def && def->name; def++)
        if (def->required && exists_at(c->opset, def->since, def->until) &&
            !osg_node_attr(node, def->name))
            reject(c, "lacks its attribute \"%s\"", def->name);
}

static void check_input_type(op_call *c, const op_operand *def, const fact *f)
{
    static const char *const articles[] = {"", "a sequence of ", "an optional ",
                                           "an optional sequence of "};
    op_form form = f->kind == KIND_SEQUENCE   ? SEQUENCE
                   : f->kind == KIND_OPTIONAL ? OPTIONAL_TENSOR
                                              : TENSOR;

    if (form == OPTIONAL_TENSOR && f->item && f->item->kind == KIND_SEQUENCE)
        form = OPTIONAL_SEQUENCE;
    if (f->kind == KIND_UNKNOWN)
        return;
    while (f->kind != KIND_TENSOR && f->item)
        f = f->item;
    type_set allowed = allowed_types(c->node->op, c->opset, def, form);
    bool typed = f->kind == KIND_TENSOR && f->type > OSG_UNDEFINED && (int)f->type < DTYPE_COUNT;
    if (typed ? !(allowed & ONLY(f->type)) : !allowed)
        reject(c, "cannot take %s%s as its input %s at opset %d", articles[form],
               typed ? osg_dtype_name(f->type) : "tensors", def->name, c->opset);
}

static osg_dtype only_type(type_set types)
{
    return types && !(types & (types - 1)) ? (osg_dtype)__builtin_ctz(types) : OSG_UNDEFINED;
}

static void check_types(op_call *c)
{
    osg_dtype bound[TYPE_VARIABLES_END - T] = {0};
    const op_def *op = c->node->op;

    for (size_t i = 0; i < c->in_count; i++) {
        const op_operand *def = input_def(c->node, i);
        const fact *f = c->in[i];
        if (!f && def->arity >= MANY)
            reject(c, "leaves its input %zu empty", i);
        if (!f)
            continue;
        check_input_type(c, def, f);
        if (def->type < T || def->arity >= MIXED || f->kind != KIND_TENSOR || !f->type)
            continue;
        osg_dtype *type = &bound[def->type - T];
        if (*type && *type != f->type)
            reject(c, "mixes %s and %s in inputs that must have one type", osg_dtype_name(*type),
                   osg_dtype_name(f->type));
        *type = f->type;
    }
    for (size_t i = 0; i < c->out_count; i++) {
        const op_operand *def = output_def(c->node, i);
        type_set allowed = def ? allowed_types(op, c->opset, def, TENSOR) : 0;
        if (!allowed || allowed_types(op, c->opset, def, SEQUENCE))
            continue;
        osg_dtype type = def->type >= T && def->arity < MIXED ? bound[def->type - T] : 0;
        c->out[i] = fact_of_type(type ? type : only_type(allowed));
    }
}

void check_signature(op_call *c)
{
    const osg_node *node = c->node;

    check_arity(c, node->op->inputs, node->input_count, "input", osg_node_input);
    check_arity(c, node->op->outputs, node->output_count, "output", osg_node_output);
    check_attributes(c);
    check_types(c);
}
