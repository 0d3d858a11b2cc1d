#include "describe.h"

#include "ops/element.h"

#include <onnxsurgeon/infer.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_ELEMENTS = 12, SHORT_STRING = 200 };

const char *text_take(text *p)
{
    const char *string = p->chars.count ? p->chars.at : "";

    p->chars.count = 0;
    return string;
}

const char *text_keep(text *p)
{
    size_t length = p->chars.count;
    const char *copy = arena_strndup(p->arena, text_take(p), length);

    return copy ? copy : "";
}

static void write_quoted(text *p, const char *bytes, size_t size)
{
    text_add(p, "\"");
    for (size_t i = 0; i < size; i++) {
        if (bytes[i])
            text_add(p, "%s%c", bytes[i] == '"' || bytes[i] == '\\' ? "\\" : "", bytes[i]);
        else
            text_add(p, "\\x00");
    }
    text_add(p, "\"");
}

static void write_string(text *p, osg_string string)
{
    write_quoted(p, string.bytes, string.size < SHORT_STRING ? string.size : SHORT_STRING);
    if (string.size > SHORT_STRING)
        text_add(p, "... (%zu bytes)", string.size);
}

void write_value(text *p, const osg_value *value)
{
    const char *name = value ? osg_value_name(value) : NULL;

    if (!name) {
        text_add(p, "_");
    } else if (strpbrk(name, " ,()=#\"\\")) {
        text_add(p, "%%");
        write_quoted(p, name, strlen(name));
    } else {
        text_add(p, "%%%s", name);
    }
}

static void write_spelled(text *p, size_t (*spell)(char *, size_t, const osg_value *),
                          const osg_value *value)
{
    size_t length = 0;

    do {
        if (!vec_reserve(p->arena, &p->chars, length + 1))
            return;
        length = spell(p->chars.at + p->chars.count, p->chars.capacity - p->chars.count, value);
    } while (p->chars.count + length >= p->chars.capacity);
    p->chars.count += length;
}

void write_declared_type(text *p, const osg_value *value)
{
    write_spelled(p, osg_value_type_text, value);
}

/* A function's body has other shapes in each call, so it has only what it declares. */
void write_type(text *p, const item *it, const osg_value *value)
{
    size_t start = p->chars.count;

    if (!it->in_function)
        write_spelled(p, osg_inferred_type_text, value);
    if (p->chars.count == start || p->chars.at[start] == '?') {
        p->chars.count = start;
        write_declared_type(p, value);
    }
}

/* The fewest digits that read back as the same number, and never the look of an integer. */
static void write_real(text *p, double x, bool single)
{
    char digits[32];

    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, x);
        if (single ? strtof(digits, NULL) == (float)x : strtod(digits, NULL) == x)
            break;
    }
    text_add(p, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static void write_element(text *p, const fact *f, int64_t i)
{
    if (f->type == OSG_STRING)
        write_string(p, ((const osg_string *)f->data)[i]);
    else if (f->type == OSG_BOOL)
        text_add(p, int_at(f, i) ? "true" : "false");
    else if (dtype_is_float(f->type))
        write_real(p, real_at(f, i), f->type != OSG_DOUBLE);
    else
        text_add(p, dtype_is_signed(f->type) ? "%" PRId64 : "%" PRIu64, int_at(f, i));
}

/* In nested brackets. Gives the position of the next element. */
static size_t write_nested(text *p, const fact *f, size_t at, int rank, const int64_t *dims)
{
    if (!rank) {
        write_element(p, f, at);
        return at + 1;
    }
    text_add(p, "[");
    for (int64_t i = 0; i < dims[0]; i++) {
        text_add(p, "%s", i ? "," : "");
        at = write_nested(p, f, at, rank - 1, dims + 1);
    }
    text_add(p, "]");
    return at;
}

static bool are_few(int rank, const int64_t *dims)
{
    int64_t count = 1;

    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0 || dims[i] > FEW_ELEMENTS || (!dims[i] && rank > 1))
            return false;
        count *= dims[i];
        if (count > FEW_ELEMENTS)
            return false;
    }
    return true;
}

bool write_elements(text *p, osg_tensor *tensor)
{
    osg_dtype dtype = tensor ? osg_tensor_dtype(tensor) : OSG_UNDEFINED;
    osg_string data[FEW_ELEMENTS]; /* the widest type */
    osg_context *ctx = p->arena->ctx;

    if (ctx->failure != OSG_OK || dtype < OSG_FLOAT ||
        (dtype > OSG_UINT64 && dtype != OSG_BFLOAT16) ||
        !are_few(osg_tensor_rank(tensor), osg_tensor_dims(tensor)))
        return false;
    if (osg_tensor_read(data, tensor, 0, tensor->size) != OSG_OK) {
        /* A model whose data file cannot be read is still worth showing. */
        ctx->failure = ctx->failure == OSG_ERR_MEMORY ? OSG_ERR_MEMORY : OSG_OK;
        return false;
    }
    bool evident =
        dtype == OSG_FLOAT || dtype == OSG_INT64 || dtype == OSG_BOOL || dtype == OSG_STRING;
    if (!evident || !osg_tensor_byte_size(tensor))
        text_add(p, "%s ", osg_dtype_name(dtype));
    write_nested(p, &(fact){.type = dtype, .data = data}, 0, tensor->rank, tensor->dims);
    return true;
}

void write_known_elements(text *p, const item *it, const osg_value *value)
{
    int64_t dims[OSG_MAX_RANK] = {0}, data[FEW_ELEMENTS];
    size_t count;

    if (it->role != ITEM_NODE || it->in_function ||
        !osg_inferred_ints(data, &count, FEW_ELEMENTS, value))
        return;
    int rank = osg_inferred_rank(value);
    for (int i = 0; i < rank; i++)
        dims[i] = osg_inferred_dim(value, i).size;
    if (are_few(rank, dims)) {
        text_add(p, " = ");
        write_nested(p, &(fact){.type = OSG_INT64, .data = data}, 0, rank, dims);
    }
}

static void write_tensor(text *p, osg_tensor *tensor)
{
    if (write_elements(p, tensor))
        return;
    text_add(p, "%s[", osg_dtype_name(osg_tensor_dtype(tensor)));
    for (int i = 0; i < osg_tensor_rank(tensor); i++)
        text_add(p, "%s%" PRId64, i ? "," : "", osg_tensor_dims(tensor)[i]);
    text_add(p, "]");
}

void write_attr(text *p, const osg_attr *attr)
{
    osg_attr_type type = osg_attr_type_of(attr);
    size_t count = osg_attr_count(attr);
    bool list = type >= OSG_ATTR_FLOATS;

    if (osg_attr_reference(attr)) {
        text_add(p, "@%s", osg_attr_reference(attr));
        return;
    }
    if (type < OSG_ATTR_FLOAT || type > OSG_ATTR_GRAPHS || holds_graphs(attr)) {
        text_add(p, "...");
        return;
    }
    text_add(p, "%s", list ? "[" : "");
    for (size_t i = 0; i < count && i < FEW_ELEMENTS; i++) {
        text_add(p, "%s", i ? "," : "");
        if (osg_attr_ints(attr))
            text_add(p, "%" PRId64, osg_attr_ints(attr)[i]);
        else if (osg_attr_floats(attr))
            write_real(p, osg_attr_floats(attr)[i], true);
        else if (osg_attr_strings(attr))
            write_string(p, osg_attr_strings(attr)[i]);
        else
            write_tensor(p, osg_attr_tensor(attr, i));
    }
    if (count > FEW_ELEMENTS)
        text_add(p, ",... (%zu in all)", count);
    text_add(p, "%s", list ? "]" : "");
}

void write_operator(text *p, const item *it)
{
    const char *domain = it->node ? osg_node_domain(it->node) : osg_function_domain(it->graph);
    const char *overload =
        it->node ? osg_node_overload(it->node) : osg_function_overload(it->graph);

    text_add(p, "%s%s%s%s%s", domain, *domain ? "." : "",
             it->node ? osg_node_op_type(it->node) : osg_graph_name(it->graph),
             *overload ? ":" : "", overload);
}

static void write_operand(text *p, const outline *o, wire operand)
{
    const item *source = &o->items[operand.item];
    bool constant = source->role == ITEM_CONSTANT;

    if (constant && write_elements(p, osg_value_constant(source->value)))
        return;
    write_value(p, item_result(source, operand.port));
    if (constant && osg_value_constant(source->value)) {
        text_add(p, " ");
        write_tensor(p, osg_value_constant(source->value));
    }
}

static void write_call(text *p, const outline *o, const item *it)
{
    const char *comma = "";
    const osg_attr *attr;

    write_operator(p, it);
    text_add(p, "(");
    for (size_t i = 0; i < it->input_count; i++, comma = ", ") {
        text_add(p, "%s", comma);
        write_operand(p, o, it->operands[i]);
    }
    for (size_t i = 0; (attr = item_attr(it, i)); i++) {
        if (holds_graphs(attr))
            continue;
        text_add(p, "%s%s=", comma, osg_attr_name(attr));
        write_attr(p, attr);
        comma = ", ";
    }
    text_add(p, ")");
}

static void write_results(text *p, const item *it, bool typed)
{
    for (size_t i = 0; i < item_result_count(it); i++) {
        osg_value *value = item_result(it, i);
        text_add(p, "%s", i ? ", " : "");
        write_value(p, value);
        if (!value || !typed)
            continue;
        size_t start = p->chars.count;
        text_add(p, " ");
        write_type(p, it, value);
        if (p->chars.count == start + 2 && p->chars.at[start + 1] == '?')
            p->chars.at[p->chars.count = start] = '\0';
    }
}

void write_item(text *p, const outline *o, const item *it, bool typed)
{
    if (it->role == ITEM_NODE) {
        write_results(p, it, typed);
        text_add(p, " = ");
        write_call(p, o, it);
        if (typed && item_result(it, 0))
            write_known_elements(p, it, item_result(it, 0));
        if (*it->node->name)
            text_add(p, "  # %s", it->node->name);
    } else if (it->role == ITEM_FUNCTION) {
        text_add(p, "function ");
        write_call(p, o, it);
    } else if (it->role == ITEM_OUTPUT) {
        text_add(p, "output ");
        write_operand(p, o, it->operands[0]);
    } else {
        osg_tensor *held = item_tensor(it);
        text_add(p, it->role == ITEM_INPUT ? "input " : "constant ");
        write_results(p, it, typed && it->role == ITEM_INPUT);
        if (held) {
            text_add(p, " = ");
            write_tensor(p, held);
        }
    }
}
