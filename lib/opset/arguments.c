/* Reading and writing the arguments of a conversion. */
#include "ops/element.h"
#include "opset/convert.h"

#include <math.h>
#include <string.h>

const argument *find_arg(const conversion *c, const char *name)
{
    for (size_t i = 0; i < c->args.count; i++)
        if (!strcmp(c->args.at[i].name, name))
            return &c->args.at[i];
    return NULL;
}

void add_arg(conversion *c, argument s)
{
    if (!(s.value || s.literal) || !vec_push(c->pre.arena, &c->args, s))
        rule_out(&c->pre, "out of memory");
}

void drop_args(conversion *c, const char *names)
{
    size_t kept = 0;

    for (size_t i = 0; i < c->args.count; i++)
        if (!has_word(names, c->args.at[i].name))
            c->args.at[kept++] = c->args.at[i];
    c->changed |= kept < c->args.count;
    c->args.count = kept;
}

void rename_arg(conversion *c, const char *name, const char *new_name)
{
    const argument *s = find_arg(c, name);

    if (s)
        c->args.at[s - c->args.at].name = new_name;
    c->changed |= s != NULL;
}

static void set_arg_literal(conversion *c, osg_attr literal, size_t item_size)
{
    arena *a = c->pre.arena;

    literal.items = literal.count ? arena_copy(a, literal.items, literal.count * item_size) : "";
    argument s = {literal.name, NULL,
                  literal.items ? arena_copy(a, &literal, sizeof literal) : NULL};
    drop_args(c, literal.name);
    add_arg(c, s);
    c->changed = true;
}

void set_arg_int(conversion *c, const char *name, int64_t n)
{
    set_arg_literal(c, (osg_attr){name, OSG_ATTR_INT, 1, &n}, sizeof n);
}

void set_arg_float(conversion *c, const char *name, float x)
{
    set_arg_literal(c, (osg_attr){name, OSG_ATTR_FLOAT, 1, &x}, sizeof x);
}

void set_arg_ints(conversion *c, const char *name, const int64_t *values, size_t count)
{
    set_arg_literal(c, (osg_attr){name, OSG_ATTR_INTS, count, values}, sizeof *values);
}

void set_arg_floats(conversion *c, const char *name, const float *values, size_t count)
{
    set_arg_literal(c, (osg_attr){name, OSG_ATTR_FLOATS, count, values}, sizeof *values);
}

void set_arg_text(conversion *c, const char *name, const char *value)
{
    osg_string string = {value, strlen(value)};
    set_arg_literal(c, (osg_attr){name, OSG_ATTR_STRING, 1, &string}, sizeof string);
}

const osg_attr *arg_numbers(const conversion *c, const char *name, osg_attr_type type)
{
    const argument *s = find_arg(c, name);
    bool integers = type == OSG_ATTR_INTS;

    if (!s || s->literal)
        return s ? s->literal : NULL;
    const fact *f = fact_of(s->value);
    if ((!f->data && f->count) || dtype_is_float(f->type) == integers)
        return NULL;
    void *items = arena_array(c->pre.arena, f->count + 1, sizeof(int64_t));
    for (int64_t i = 0; items && i < f->count; i++) {
        double x = real_at(f, i);
        if (integers)
            ((int64_t *)items)[i] = int_at(f, i);
        else if (round_to(OSG_FLOAT, x) == x || isnan(x))
            ((float *)items)[i] = (float)x;
        else
            return NULL;
    }
    osg_attr list = {name, type, (size_t)f->count, items};
    return items ? arena_copy(c->pre.arena, &list, sizeof list) : NULL;
}

const osg_attr *need_numbers(conversion *c, const char *name, osg_attr_type type)
{
    const osg_attr *list = arg_numbers(c, name, type);
    const argument *s = find_arg(c, name);

    if (s && !list && is_constant(s->value))
        rule_out(&c->pre, "an attribute cannot hold the value of its input %s", name);
    else if (s && !list)
        rule_out(&c->pre,
                 "opset %d needs its input %s to be constant; set-input-shapes and fold-constants "
                 "may make it so",
                 c->to, name);
    return list;
}
