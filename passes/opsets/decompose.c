/* Writes an operator that a runtime lacks with simpler ones. lib/decompose has the formulas.
 *
 *     y = Mish(x)    ->    y = Mul(x, Tanh(Softplus(x)))
 */
#include "decompose/decompose.h"

#include <string.h>

static osg_status check_names(osg_context *ctx, const osg_setting *options)
{
    const osg_setting *ops = setting_get(options, "ops");

    for (size_t i = 0; i < osg_setting_count(ops); i++) {
        nearest n = {.wanted = osg_setting_text(osg_setting_at(ops, i))};
        bool found = strpbrk(n.wanted, "*?");
        for (size_t k = 0; decomposable_at(k); k++) {
            found |= !strcmp(decomposable_at(k), n.wanted);
            nearest_offer(&n, decomposable_at(k));
        }
        if (!found)
            return setting_fail(ctx, osg_setting_at(ops, i),
                                "\"%s\" has no decomposition; the nearest that has one is %s",
                                n.wanted, n.best);
    }
    return OSG_OK;
}

static osg_status decompose(osg_rewriter *rw, osg_node *node)
{
    const osg_setting *ops = osg_rewriter_option(rw, "ops");

    if (!(osg_setting_count(ops) ? has_decomposition(node) : decomposes_by_default(node)) ||
        !osg_setting_selects(ops, node->op_type))
        return OSG_OK;
    return decompose_node(rw, node);
}

const osg_pass pass_decompose = {
    .version = OSG_PASS_VERSION,
    .name = "decompose",
    .summary = "Replace operators that old runtimes lack, such as Gelu, by simpler ones.",
    .effect = OSG_ROUNDING,
    .options = (const osg_option[]){{"ops", OSG_OPTION_NAMES, "true",
                                     "The operators to decompose. `true` leaves quantised "
                                     "operators, and those that most runtimes have."},
                                    {0}},
    .check = check_names,
    .run = mind_rounding,
    .rewrite = decompose,
};
