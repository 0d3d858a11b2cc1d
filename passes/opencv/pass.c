/* Rewrites the forms of operators that OpenCV rejects or miscomputes into those that it runs.
 *
 *     y = Mul(x[1, 4, 20], w[20])    ->    Reshape(Mul(Reshape(x, [4, 20, 1]), w[20, 1]))
 */
#include "analysis/sensitivity.h"
#include "forms.h"

#include <string.h>

static const form *const families[] = {elementwise_forms, number_forms, layout_forms, layer_forms};

static osg_status check_names(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *names = setting_get(options, "forms");

    for (size_t i = 0; i < osg_setting_count(names); i++) {
        nearest n = {.wanted = osg_setting_text(osg_setting_at(names, i))};
        bool found = strpbrk(n.wanted, "*?");
        for (size_t k = 0; k < COUNT(families); k++)
            for (const form *f = families[k]; f->name; f++) {
                found |= !strcmp(f->name, n.wanted);
                nearest_offer(&n, f->name);
            }
        if (!found)
            return setting_fail(ctx, osg_setting_at(names, i),
                                "there is no form \"%s\"; did you mean \"%s\"?", n.wanted, n.best);
    }
    return OSG_OK;
}

static bool comes_from_constants(const osg_value *value, int reach)
{
    const osg_node *node = value->producer;

    if (is_literal(value) || !node || !reach)
        return is_literal(value);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && !comes_from_constants(node->inputs[i].value, reach - 1))
            return false;
    return node->input_count > 0 && !node_has(node, QUANTIZES | RANDOM);
}

/* Which form a node has depends on which of its inputs are constants. */
static bool awaits_folding(const osg_node *node)
{
    enum { LONGEST_CHAIN = 6 };

    for (size_t i = 0; i < node->input_count; i++) {
        const osg_value *value = node->inputs[i].value;
        if (value && !is_literal(value) && comes_from_constants(value, LONGEST_CHAIN))
            return true;
    }
    return opencv_reads_only_constants(node);
}

static bool can_be_viewed(const fact *f)
{
    int open = 0;

    for (int i = 0; i < f->rank; i++)
        open += fixed_dim(f, i) < 1;
    return f->rank >= 0 && f->rank < OSG_MAX_RANK && f->count != 0 && open <= 1;
}

static bool has_known_sizes(const osg_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && !can_be_viewed(input_fact(node, i)))
            return false;
    return can_be_viewed(output_fact(node, 0));
}

static osg_status rewrite_form(osg_rewriter *rw, osg_node *node, const form *f)
{
    const osg_node *jump = f->needs & MAY_ROUND ? rounding_matters_to(node, FOR_A_RUNTIME) : NULL;
    size_t changes = rw->changes;

    if (rw->opset < 9)
        return osg_decline(rw, "it needs opset 9 or later; run set-opset first");
    if (f->needs & SIZES_KNOWN && !has_known_sizes(node))
        return decline_open_dims(rw);
    if (f->needs & FLOATS_ONLY && input_fact(node, 0)->type != OSG_FLOAT)
        return osg_decline(rw, "its input is not FLOAT");
    if (jump)
        return osg_decline(rw,
                           "another form would round differently, which can decide the result "
                           "of %s",
                           jump->op_type);
    TRY(f->rewrite(rw, node));
    return rw->changes == changes ? OSG_OK : osg_changed(rw, "rewrote %s", f->name);
}

static osg_status adapt_to_opencv(osg_rewriter *rw, osg_node *node)
{
    const osg_setting *names = osg_rewriter_option(rw, "forms");
    size_t changes = rw->changes;

    if (!node_is(node, node->op_type) || node->problem || !osg_node_output(node, 0) ||
        awaits_folding(node))
        return OSG_OK;
    for (size_t i = 0; i < COUNT(families); i++)
        for (const form *f = families[i]; f->name && rw->changes == changes; f++)
            if (has_word(f->operators, node->op_type) && osg_setting_selects(names, f->name) &&
                !(f->needs & NAMED && osg_setting_bool(names)) && (!f->when || f->when(node)))
                TRY(rewrite_form(rw, node, f));
    return OSG_OK;
}

const osg_pass pass_adapt_to_opencv = {
    .version = OSG_PASS_VERSION,
    .name = "adapt-to-opencv",
    .summary = "Rewrite forms of operators that OpenCV gets wrong. Follow it with fold-constants.",
    .effect = OSG_ROUNDING,
    .options =
        (const osg_option[]){{"forms", OSG_OPTION_NAMES, "true",
                              "The forms to rewrite, as `check` names them in its cures. "
                              "true leaves out tanhs and indices, which only OpenCV 5 needs."},
                             {0}},
    .check = check_names,
    .run = mind_rounding,
    .rewrite = adapt_to_opencv,
};
