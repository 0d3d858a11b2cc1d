#include "polynomial.h"

/* Deeper than any activation is written, and a bound on the work at each node. */
enum { MOST_DEPTH = 6 };

static const osg_node *arithmetic(const osg_rewriter *rw, const osg_value *value)
{
    const osg_node *node = osg_node_of(value);

    return node && has_word("Add Sub Mul Div Neg Pow", node->op_type)
               ? osg_absorbable(rw, value, node->op_type)
               : NULL;
}

static bool multiply(polynomial *p, polynomial a, polynomial b)
{
    *p = (polynomial){{0}};
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        for (int j = 0; j < POLYNOMIAL_TERMS; j++)
            if (i + j < POLYNOMIAL_TERMS)
                p->at[i + j] += a.at[i] * b.at[j];
            else if (a.at[i] != 0 && b.at[j] != 0)
                return false;
    return true;
}

static bool combine(polynomial *p, const osg_node *node, polynomial a, polynomial b)
{
    double n = 0;

    if (node_is(node, "Mul"))
        return multiply(p, a, b);
    if (node_is(node, "Neg"))
        return multiply(p, a, (polynomial){{-1}});
    if (node_is(node, "Div"))
        return scalar_operand(&n, node, 1) && n != 0 && multiply(p, a, (polynomial){{1 / n}});
    if (node_is(node, "Pow"))
        return scalar_operand(&n, node, 1) && multiply(p, a, a) &&
               (n == 2 || (n == 3 && multiply(p, *p, a)));
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        p->at[i] = node_is(node, "Add") ? a.at[i] + b.at[i] : a.at[i] - b.at[i];
    return true;
}

static bool expand(polynomial *p, const osg_rewriter *rw, const osg_value *value,
                   const osg_value *x, int depth)
{
    polynomial inputs[2] = {{{0}}, {{0}}};

    *p = (polynomial){{0, 1}};
    if (value == x)
        return true;
    const osg_node *node = depth < MOST_DEPTH ? arithmetic(rw, value) : NULL;
    for (size_t i = 0; node && i < node->input_count; i++)
        if (!scalar_operand(&inputs[i].at[0], node, i) &&
            !expand(&inputs[i], rw, input_of(node, i), x, depth + 1))
            return false;
    return node && combine(p, node, inputs[0], inputs[1]);
}

bool read_polynomial(polynomial *p, const osg_rewriter *rw, const osg_value *value,
                     const osg_value *x)
{
    return expand(p, rw, value, x, 0);
}

osg_value *read_line(polynomial *p, const osg_rewriter *rw, osg_value *value)
{
    osg_value *x = value;
    polynomial deeper;
    double number;

    *p = (polynomial){{0, 1}};
    for (const osg_node *node; (node = arithmetic(rw, x)) && !node_is(node, "Pow");) {
        osg_value *next = node_is(node, "Neg") ? input_of(node, 0) : beside_scalar(&number, node);
        if (!next || !read_polynomial(&deeper, rw, value, next))
            break;
        x = next;
        *p = deeper;
    }
    return x;
}

static bool collect(product *p, const osg_rewriter *rw, const osg_node *node, int depth)
{
    bool divides = node_is(node, "Div");

    for (size_t i = 0; i < 2; i++) {
        osg_value *value = input_of(node, i);
        const osg_node *inner = depth < MOST_DEPTH ? arithmetic(rw, value) : NULL;
        double number;
        if (scalar_operand(&number, node, i)) {
            p->coefficient *= divides && i == 1 ? 1 / number : number;
        } else if ((divides && i == 1) || p->count == 2) {
            return false;
        } else if (node_is(inner, "Mul") ||
                   (node_is(inner, "Div") && scalar_operand(&number, inner, 1))) {
            if (!collect(p, rw, inner, depth + 1))
                return false;
        } else {
            p->factors[p->count++] = value;
        }
    }
    return true;
}

bool read_product(product *p, const osg_rewriter *rw, const osg_node *node)
{
    *p = (product){.coefficient = 1};
    return collect(p, rw, node, 0);
}
