/* Converts a node: first the changes of meaning apply, then the operator's row at the new opset. */
#include "opset/convert.h"

#include <string.h>

/* Opset 10 removed these, and the table has no rows for them. */
static const char experimental[] = "Affine ConstantFill Crop DynamicSlice GRUUnit GivenTensorFill "
                                   "ImageScaler ParametricSoftplus Scale ScaledTanh";

/* A node without inputs or attributes, for looking up the new opset's signature. */
static osg_node new_signature(const conversion *c)
{
    return (osg_node){.op = c->op, .opset = c->to};
}

static bool is_variadic(const osg_node *node)
{
    return input_def(node, INT32_MAX) != NULL;
}

static void collect_args(conversion *c)
{
    const osg_node *node = c->pre.node;

    for (size_t i = 0; i < node->attrs.count; i++)
        add_arg(c, (argument){node->attrs.at[i]->name, NULL, node->attrs.at[i]});
    for (size_t i = 0; i < node->input_count && !is_variadic(node); i++)
        if (osg_node_input(node, i))
            add_arg(c, (argument){input_def(node, i)->name, osg_node_input(node, i)});
}

static void adapt(conversion *c, const opset_change *changes)
{
    for (const opset_change *row = changes; row->operators && !c->pre.obstacle; row++) {
        bool crosses = row->opset == ANY_OPSET || (c->from < row->opset) != (c->to < row->opset);
        if (!crosses || !has_word(row->operators, c->pre.node->op_type))
            continue;
        if (row->adapt)
            row->adapt(c);
        else if (attr_is(c->pre.node, row->attr, row->value))
            rule_out(&c->pre, "%s=%s needs opset %d", row->attr, row->value, row->opset);
    }
}

static bool is_default(const osg_node *node, const osg_attr *attr)
{
    const op_attr *def = attr_def(node, attr->name);

    if (!strcmp(attr->name, "dilations")) {
        for (size_t i = 0; i < attr->count; i++)
            if (osg_attr_ints(attr)[i] != 1)
                return false;
        return true;
    }
    if (!def || !def->has_default)
        return false;
    return def->type == OSG_ATTR_INT     ? attr_int(node, attr->name) == def->default_int
           : def->type == OSG_ATTR_FLOAT ? attr_float(node, attr->name) == def->default_float
                                         : attr_is(node, attr->name, def->default_text);
}

static void make_attribute(conversion *c, size_t index, const op_attr *def)
{
    bool integers = def->type == OSG_ATTR_INT || def->type == OSG_ATTR_INTS;
    bool single = def->type == OSG_ATTR_INT || def->type == OSG_ATTR_FLOAT;
    const osg_attr *list = need_numbers(c, def->name, integers ? OSG_ATTR_INTS : OSG_ATTR_FLOATS);

    if (!list)
        return;
    if (single && list->count != 1)
        rule_out(&c->pre, "its input %s must become a one-number attribute, but is a list",
                 def->name);
    osg_attr attr = {def->name, def->type, list->count, list->items};
    const osg_attr *kept = arena_copy(c->pre.arena, &attr, sizeof attr);
    if (kept)
        c->args.at[index] = (argument){def->name, NULL, kept};
    c->changed = true;
}

/* Makes the argument the input or attribute that the new opset wants. False if it is dropped. */
static bool fit_arg(conversion *c, size_t index)
{
    osg_node signature = new_signature(c);
    argument s = c->args.at[index];
    const op_attr *def = attr_def(&signature, s.name);
    int position = input_position(&signature, s.name);

    if (position >= 0) {
        if (s.literal && s.literal->type == OSG_ATTR_FLOAT && !c->pre.x->type)
            rule_out(&c->pre, "its attribute %s must become an input, of an unknown type", s.name);
        c->changed |= !s.value || s.value != osg_node_input(c->pre.node, position);
    } else if (def && s.value) {
        make_attribute(c, index, def);
    } else if (s.value) {
        rule_out(&c->pre, "it has no input %s at opset %d", s.name, c->to);
    } else if (!def && strncmp(s.name, "__", 2)) {
        if (!is_default(c->pre.node, s.literal))
            rule_out(&c->pre, "it has no attribute %s at opset %d", s.name, c->to);
        drop_args(c, s.name);
        return false;
    }
    return true;
}

static void need_required(conversion *c)
{
    osg_node signature = new_signature(c);

    for (size_t i = 0; input_def(&signature, i); i++) {
        const op_operand *def = input_def(&signature, i);
        bool present =
            is_variadic(&signature) ? i < c->pre.node->input_count : !!find_arg(c, def->name);
        if (!present && def->arity != OPTIONAL && def->arity != MIXED_OR_NONE)
            rule_out(&c->pre, "opset %d requires its input %s", c->to, def->name);
        if (def->arity >= MANY)
            break;
    }
    for (const op_attr *def = c->op->attrs; def && def->name; def++)
        if (def->required && exists_at(c->to, def->since, def->until) && !find_arg(c, def->name) &&
            !c->tensor)
            rule_out(&c->pre, "opset %d requires its attribute %s", c->to, def->name);
}

static op_form container_of(const fact *f)
{
    if (f->kind != KIND_OPTIONAL)
        return f->kind == KIND_SEQUENCE ? SEQUENCE : TENSOR;
    return f->item && f->item->kind == KIND_SEQUENCE ? OPTIONAL_SEQUENCE : OPTIONAL_TENSOR;
}

/* `bound` has the type that each variable has stood for so far. */
static void need_type(conversion *c, osg_dtype *bound, const op_operand *def,
                      const osg_value *value)
{
    const fact *f = fact_of(value);
    op_form form = container_of(f);
    type_set allowed = allowed_types(c->op, c->to, def, form);

    while (f->kind != KIND_TENSOR && f->item)
        f = f->item;
    if (!allowed && f->kind != KIND_UNKNOWN) {
        rule_out(&c->pre, "its %s cannot be a %s at opset %d", def->name,
                 form == TENSOR ? "tensor" : "sequence or an optional", c->to);
    } else if (!f->type || (int)f->type >= DTYPE_COUNT) {
        if (c->to < c->from)
            c->pre.assumption = "values of unknown type have one that the new opset allows";
    } else if (!(allowed & ONLY(f->type))) {
        rule_out(&c->pre, "its %s cannot be %s at opset %d", def->name, osg_dtype_name(f->type),
                 c->to);
    } else if (def->type >= T && def->arity < MIXED && form == TENSOR) {
        if (bound[def->type - T] && bound[def->type - T] != f->type)
            rule_out(&c->pre, "it cannot mix %s and %s at opset %d",
                     osg_dtype_name(bound[def->type - T]), osg_dtype_name(f->type), c->to);
        bound[def->type - T] = f->type;
    }
}

static void need_types(conversion *c)
{
    const osg_node *node = c->pre.node;
    osg_node signature = new_signature(c);
    osg_dtype bound[TYPE_VARIABLES_END - T] = {0};

    for (size_t i = 0; i < node->input_count && is_variadic(node); i++)
        if (osg_node_input(node, i))
            need_type(c, bound, input_def(&signature, i), osg_node_input(node, i));
    for (size_t i = 0; i < c->args.count; i++) {
        int position = input_position(&signature, c->args.at[i].name);
        if (c->args.at[i].value && position >= 0)
            need_type(c, bound, input_def(&signature, position), c->args.at[i].value);
    }
    for (size_t i = 0; i < c->output_count && !c->tensor; i++)
        if (!output_def(&signature, i))
            rule_out(&c->pre, "it has no output %s at opset %d", output_def(node, i)->name, c->to);
        else if (node->outputs[i])
            need_type(c, bound, output_def(&signature, i), node->outputs[i]);
}

static void convert(conversion *c)
{
    collect_args(c);
    adapt(c, operand_changes);
    adapt(c, layer_changes);
    adapt(c, axis_changes);
    c->op = op_find("", c->op_type, c->to);
    if (!c->op) {
        c->pre.obstacle = NULL;
        rule_out(&c->pre, "opset %d has no %s", c->to, c->op_type);
    } else if (node_is(c->pre.node, "GroupNormalization") && MIN(c->from, c->to) < 21) {
        rule_out(&c->pre, "its definition before opset 21 is deprecated");
    }
    if (c->pre.obstacle)
        return;
    osg_node signature = new_signature(c);
    while (c->output_count > 1 && !output_def(&signature, c->output_count - 1) &&
           !output_is_used(c->pre.node, c->output_count - 1))
        c->output_count--;
    need_types(c);
    for (size_t i = 0; i < c->args.count && !c->pre.obstacle;)
        i += fit_arg(c, i);
    need_required(c);
    c->changed |= c->finish || c->output_count != c->pre.node->output_count ||
                  strcmp(c->op_type, c->pre.node->op_type);
    if (c->changed && c->pre.node->problem)
        rule_out(&c->pre, "it %s; fold-constants removes a branch that never runs",
                 c->pre.node->problem);
}

static void precheck_call(conversion *c, const ir_function *function)
{
    int opset = graph_opset(function->body, "");

    if (opset && opset != c->to)
        rule_out(&c->pre, "it calls a function of opset %d that cannot be inlined", opset);
}

static void precheck_unknown(conversion *c)
{
    const char *name = c->pre.node->op_type;

    if (c->from > NEWEST_OPSET || c->from < 7 || op_find("", name, NEWEST_OPSET))
        rule_out(&c->pre, "onnxsurgeon does not know this operator at opset %d", c->from);
    else if (c->from < 10 && c->to >= 10 && has_word(experimental, name))
        rule_out(&c->pre, "opset 10 removed this experimental operator");
}

conversion plan_for_opset(arena *a, const osg_node *node, int opset)
{
    conversion c = {precheck_start(a, node, opset), graph_opset(node->graph, ""), opset,
                    node->op_type, .output_count = node->output_count};

    if (node_function(node))
        precheck_call(&c, node_function(node));
    else if (*node->domain || c.from == c.to || (node->op && node->op->domain))
        return c;
    else if (!node->op)
        precheck_unknown(&c);
    else if (node->malformed)
        rule_out(&c.pre, "it %s", node->problem);
    else
        convert(&c);
    return c;
}

static osg_value *emit_literal(osg_rewriter *rw, const conversion *c, const osg_attr *literal)
{
    osg_node signature = new_signature(c);
    const op_operand *def = input_def(&signature, input_position(&signature, literal->name));
    osg_dtype type = def->type == c->op->inputs->type ? c->pre.x->type : OSG_FLOAT;
    osg_tensor *tensor = NULL;

    if (literal->type == OSG_ATTR_INT)
        return osg_emit_int(rw, OSG_INT64, *osg_attr_ints(literal));
    if (literal->type == OSG_ATTR_FLOAT)
        return osg_emit_real(rw, type, *osg_attr_floats(literal));
    osg_tensor_new(&tensor, rw->model, literal->type == OSG_ATTR_INTS ? OSG_INT64 : OSG_FLOAT, 1,
                   &(int64_t){(int64_t)literal->count}, literal->items);
    return osg_emit_tensor(rw, tensor);
}

static osg_status put_literal(osg_node *node, const char *name, const osg_attr *literal)
{
    if (osg_node_attr(node, name) == literal)
        return OSG_OK;
    switch (literal->type) {
    case OSG_ATTR_INT:
        return osg_node_set_int(node, name, *osg_attr_ints(literal));
    case OSG_ATTR_FLOAT:
        return osg_node_set_float(node, name, *osg_attr_floats(literal));
    case OSG_ATTR_INTS:
        return osg_node_set_ints(node, name, literal->items, literal->count);
    case OSG_ATTR_FLOATS:
        return osg_node_set_floats(node, name, literal->items, literal->count);
    default:
        return osg_node_set_string(node, name, osg_attr_strings(literal)->bytes);
    }
}

static osg_status put_args(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    for (size_t i = node->input_count; i-- > 0 && !is_variadic(node);)
        osg_put_input(rw, node, i, NULL);
    for (size_t i = 0; i < c->args.count; i++) {
        argument s = c->args.at[i];
        int position = input_position(node, s.name);
        if (position < 0) {
            TRY(put_literal(node, s.name, s.literal));
        } else if (s.value) {
            osg_put_input(rw, node, position, s.value);
        } else {
            osg_attr named = {s.name, s.literal->type, s.literal->count, s.literal->items};
            osg_put_input(rw, node, position, emit_literal(rw, c, &named));
        }
    }
    for (size_t i = node->attrs.count; i-- > 0;) {
        const char *name = node->attrs.at[i]->name;
        if (!find_arg(c, name) || input_position(node, name) >= 0)
            osg_node_remove_attr(node, name);
    }
    return rewriter_status(rw);
}

osg_status convert_node(osg_rewriter *rw, osg_node *node, const conversion *c)
{
    const char *old_type = node->op_type;

    node->op_type = c->op->name;
    node->op = c->op;
    node->opset = c->to;
    node_touch(node);
    while (node->output_count > c->output_count)
        node_remove_output(node, node->output_count - 1);
    TRY(put_args(rw, node, c));
    if (c->finish)
        TRY(c->finish(rw, node, c));
    return osg_changed(rw, "converted %s", old_type);
}
