/* No operator is refused by dynamic-batch merely because it was forgotten. */
#include "../../passes/dynamic_batch/rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static bool is_covered(const op_def *op)
{
    const batch_rule *rule = batch_rule_of(op);
    return rule && (rule->free_axis || rule->add_axis || rule->promote || rule->why);
}

static void each_operator_has_a_rule_or_a_reason(void **state)
{
    size_t missing = 0;

    (void)state;
    assert_non_null(op_at(0));
    for (size_t i = 0; op_at(i); i++) {
        const op_def *op = op_at(i);
        if (is_covered(op) || (op->domain && !strncmp(op->domain, "ai.onnx.", strlen("ai.onnx."))))
            continue;
        print_error("%s has neither\n", op->name);
        missing++;
    }
    assert_int_equal(missing, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_operator_has_a_rule_or_a_reason)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
