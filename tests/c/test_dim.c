/* Symbolic integers: examples of what they must prove, and random formulas against direct
 * evaluation for what they must never get wrong. */
#include "dim/dim.h"
#include "quota.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static osg_context context;
static dim_pool *pool;
static dim N, S, H, W;
static quota allocations;

static dim size(const char *name, osg_dim_flags flags)
{
    return dim_symbol(pool, name, (interval){0, OSG_DIM_MAX}, flags);
}

static int set_up(void **state)
{
    (void)state;
    allocations.left = -1;
    context = (osg_context){.allocator = ALLOCATOR_WITH(&allocations)};
    pool = dim_pool_new(&context);
    N = size("N", OSG_DIM_BATCH);
    S = size("S", 0);
    H = size("H", 0);
    W = size("W", 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    dim_pool_free(pool);
    return 0;
}

static dim num(int64_t n)
{
    return dim_const(pool, n);
}

static dim over(dim a, int64_t k)
{
    return osg_dim_floor_div(a, num(k));
}

static dim convolved(dim x, int kernel, int padding, int stride)
{
    return dim_plus(over(dim_plus(x, 2 * padding - kernel), stride), 1);
}

#define assert_text(d, expected) assert_string_equal(osg_dim_text(d), expected)
#define assert_same(a, b) assert_string_equal(osg_dim_text(a), osg_dim_text(b))
#define assert_bounds(d, least, most)               \
    do {                                            \
        assert_int_equal(dim_bounds(d).low, least); \
        assert_int_equal(dim_bounds(d).high, most); \
    } while (0)

static void polynomials_have_one_form(void **state)
{
    (void)state;
    dim q;

    assert_same(osg_dim_mul(osg_dim_add(H, W), osg_dim_sub(H, W)),
                osg_dim_sub(osg_dim_mul(H, H), osg_dim_mul(W, W)));
    assert_text(osg_dim_add(over(H, 2), dim_times(N, 2)), "2*N + floor(H/2)");
    assert_text(dim_product(pool, (dim[]){S, num(768), N}, 3), "768*N*S");
    assert_true(dim_is(osg_dim_sub(dim_plus(H, 3), H), 3));
    assert_true(dim_divides(&q, dim_plus(osg_dim_mul(H, H), -1), dim_plus(H, 1)));
    assert_text(q, "H - 1");
    assert_false(dim_divides(&q, dim_times(H, 3), num(2)));
    assert_false(dim_divides(&q, num(0), num(0)));
    assert_text(dim_substitute(osg_dim_mul(N, over(H, 2)), H, num(9)), "4*N");
    assert_true(dim_mentions(osg_dim_min(over(H, 2), W), H));
    assert_false(dim_mentions(osg_dim_min(over(H, 2), W), S));
}

static void divisions_have_one_form(void **state)
{
    (void)state;
    dim tokens = osg_dim_mul(N, S);

    assert_text(over(dim_plus(dim_times(H, 2), 3), 2), "H + 1");
    assert_text(over(dim_plus(dim_times(H, 2), 1), 4), "floor(H/2)");
    assert_text(over(over(H, 2), 3), "floor(H/6)");
    assert_text(convolved(convolved(convolved(H, 7, 3, 2), 3, 1, 2), 3, 1, 2), "floor((H + 7)/8)");
    assert_same(dim_ceil_div(H, num(4)), dim_times(over(dim_times(H, -1), 4), -1));
    assert_text(osg_dim_floor_div(dim_times(tokens, 768), tokens), "768");
    assert_text(osg_dim_floor_div(osg_dim_mul(tokens, H), dim_times(N, 49)), "floor(S*H/49)");
    assert_text(osg_dim_floor_div(osg_dim_mul(N, H), osg_dim_mul(N, W)), "floor(H/W)");
    assert_text(osg_dim_floor_div(S, dim_plus(S, 1)), "0");
    assert_text(over(osg_dim_min(S, num(7)), 8), "0");
    assert_text(dim_ceil_div(S, num(INT64_MAX)), "min(S, 1)");
    assert_text(dim_trunc_div(H, num(2)), "floor(H/2)");
    assert_text(dim_trunc_div(num(-7), num(2)), "-3");
    assert_text(dim_mod(num(-7), num(2)), "1");
    assert_text(dim_mod(num(7), num(-2)), "-1");
}

static void remainders_are_bounded(void **state)
{
    (void)state;
    assert_bounds(dim_mod(H, num(2)), 0, 1);
    assert_bounds(dim_mod(H, num(16)), 0, 15);
    assert_bounds(dim_mod(H, num(-3)), -2, 0);
    assert_bounds(dim_mod(over(H, 4), num(7)), 0, 6);
    assert_bounds(dim_mod(osg_dim_mul(H, W), num(8)), 0, 7);
    assert_bounds(osg_dim_sub(dim_times(over(dim_plus(H, 6), 7), 7), H), 0, 6);
    assert_bounds(dim_mod(osg_dim_sub(num(4), dim_mod(H, num(4))), num(4)), 0, 3);
    assert_bounds(osg_dim_sub(over(H, 8), dim_times(over(H, 16), 2)), 0, 1);
    assert_bounds(dim_mod(H, W), 0, OSG_DIM_MAX - 1);
    assert_int_equal(dim_less(dim_mod(H, W), W), YES);
}

static void comparisons_see_through_atoms(void **state)
{
    (void)state;
    dim area = osg_dim_mul(H, W), clipped = osg_dim_min(S, num(512));

    assert_int_equal(osg_dim_at_most(over(H, 2), H), YES);
    assert_int_equal(dim_less(over(H, 2), H), UNKNOWN);
    assert_int_equal(osg_dim_at_most(osg_dim_mul(over(H, 2), over(W, 2)), area), YES);
    assert_int_equal(osg_dim_at_most(H, osg_dim_mul(H, dim_plus(W, 1))), YES);
    assert_int_equal(osg_dim_at_most(H, area), UNKNOWN);
    assert_int_equal(osg_dim_equal(osg_dim_add(over(H, 2), dim_ceil_div(H, num(2))), H), YES);
    assert_int_equal(osg_dim_equal(dim_times(H, 2), dim_plus(dim_times(W, 2), 1)), NO);
    assert_int_equal(osg_dim_equal(H, W), UNKNOWN);
    assert_int_equal(osg_dim_at_most(osg_dim_min(H, W), H), YES);
    assert_int_equal(dim_less(osg_dim_max(H, W), H), NO);
    assert_int_equal(osg_dim_equal(dim_plus(clipped, 1), osg_dim_min(dim_plus(S, 1), num(513))),
                     YES);
    assert_int_equal(dim_less(num(INT64_MIN), S), YES);
    assert_int_equal(dim_less(num(INT64_MAX), S), NO);
    assert_true(osg_dim_positive_given_batch(osg_dim_mul(N, dim_plus(H, 1))));
    assert_false(osg_dim_positive_given_batch(osg_dim_mul(N, H)));
    assert_false(osg_dim_positive_given_batch(over(N, 2)));
}

static void choices_are_sets(void **state)
{
    (void)state;
    dim (*const choices[])(dim, dim) = {osg_dim_min, osg_dim_max, dim_broadcast};

    for (size_t i = 0; i < COUNT(choices); i++) {
        dim (*f)(dim, dim) = choices[i];
        assert_same(f(H, W), f(W, H));
        assert_same(f(H, f(H, W)), f(H, W));
        assert_same(f(f(W, S), H), f(W, f(S, H)));
    }
    assert_same(osg_dim_min(S, num(INT64_MAX)), S);
    assert_same(osg_dim_max(dim_times(S, -1), num(INT64_MIN)), dim_times(S, -1));
    assert_text(osg_dim_min(osg_dim_min(S, num(9)), num(5)), "min(S, 5)");
    assert_same(osg_dim_max(osg_dim_min(H, W), H), H);
    assert_same(dim_broadcast(S, num(1)), S);
    assert_text(dim_broadcast(S, num(0)), "0");
    assert_text(dim_broadcast(num(1), num(0)), "0");
    assert_text(dim_broadcast(S, dim_plus(H, 2)), "H + 2");
    assert_text(dim_broadcast(S, dim_times(H, 2)), "2*H");
    assert_same(dim_broadcast(osg_dim_min(S, num(512)), S), S);
    assert_text(dim_broadcast(osg_dim_min(osg_dim_add(S, H), num(512)), osg_dim_add(S, H)),
                "S + H");
    assert_int_equal(osg_dim_at_most(S, dim_broadcast(S, H)), UNKNOWN);
}

static void texts_are_distinct(void **state)
{
    (void)state;
    dim spaced = size("S + 1", 0), sum = num(0);

    assert_text(spaced, "S + 1");
    assert_text(dim_times(spaced, 2), "2*'S + 1'");
    assert_string_not_equal(osg_dim_text(dim_plus(S, 1)), "S + 1");
    assert_string_not_equal(osg_dim_text(size("H", 0)), "H");
    assert_string_not_equal(osg_dim_text(size("3", 0)), osg_dim_text(num(3)));
    dim nameless = dim_unknown(pool);
    assert_string_not_equal(osg_dim_text(size(osg_dim_text(nameless), 0)), osg_dim_text(nameless));
    for (int i = 0; i < 20; i++)
        sum = osg_dim_add(sum, size("a_rather_long_name", 0));
    assert_true(strlen(osg_dim_text(sum)) < 10);
}

static void large_results_become_symbols(void **state)
{
    (void)state;
    dim beyond = dim_plus(num(INT64_MAX), 1), d = H;
    int64_t n;

    assert_false(osg_dim_as_int(&n, beyond));
    assert_int_equal(dim_less(S, beyond), YES);
    assert_int_not_equal(osg_dim_equal(beyond, num(INT64_MAX)), YES);
    for (int i = 0; i < 2000; i++)
        d = osg_dim_min(osg_dim_add(over(osg_dim_mul(d, d), 3), W), dim_plus(S, i));
    assert_true(osg_dim_flags_of(d) & OSG_DIM_UNNAMED);
    assert_true(dim_bounds(d).low >= 0 && dim_bounds(d).high < (int64_t)OSG_DIM_MAX + 2000);
    assert_bounds(dim_mod(beyond, num(8)), 0, 7);
    assert_true(dim_mentions(d, H));
    assert_int_not_equal(osg_dim_equal(dim_substitute(d, H, num(1)), d), YES);
}

static dim busy_formula(void)
{
    dim padded = dim_mod(osg_dim_mul(dim_plus(H, 5000), osg_dim_mul(N, W)), num(7));
    return dim_broadcast(osg_dim_min(padded, osg_dim_floor_div(S, dim_times(W, 2))),
                         osg_dim_max(S, N));
}

static void failed_allocations_are_reported_and_forgotten(void **state)
{
    interval expected = dim_bounds(busy_formula());

    for (long allowed = 0;; allowed++) {
        tear_down(state);
        set_up(state);
        allocations.left = allowed;
        assert_non_null(osg_dim_text(busy_formula()));
        if (allocations.left >= 0)
            break;
        assert_int_equal(context.failure, OSG_ERR_MEMORY);
        assert_false(osg_dim_flags_of(busy_formula()) & OSG_DIM_UNNAMED);
        assert_true(interval_within(expected, dim_bounds(busy_formula())));
    }
}

/* Random formulas. Each is kept with its true value at a number of points. */

enum { SYMBOLS = 4, POINTS = 24, FORMULAS = 40, ROUNDS = 250 };

typedef enum operation {
    ADD,
    SUB,
    MUL,
    FLOOR,
    CEIL,
    TRUNC,
    MOD,
    LEAST,
    MOST,
    BROADCAST,
    OPERATIONS
} operation;

typedef struct sample {
    dim d;
    int64_t values[POINTS];
    bool defined[POINTS]; /* no division by 0, no mismatched broadcast, and it fits int64 */
} sample;

static uint64_t seed;

static size_t pick(size_t count)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % count;
}

static bool compute(int64_t *n, operation op, int64_t a, int64_t b)
{
    if (op >= FLOOR && op <= MOD) {
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        bool below = a % b != 0 && (a < 0) != (b < 0), above = a % b != 0 && !below;
        *n = op == MOD ? a % b + (below ? b : 0)
                       : a / b - (op == FLOOR && below) + (op == CEIL && above);
        return true;
    }
    switch (op) {
    case ADD:
        return !__builtin_add_overflow(a, b, n);
    case SUB:
        return !__builtin_sub_overflow(a, b, n);
    case MUL:
        return !__builtin_mul_overflow(a, b, n);
    case BROADCAST:
        *n = a == 1 ? b : a;
        return a == b || a == 1 || b == 1;
    default:
        *n = op == LEAST ? MIN(a, b) : MAX(a, b);
        return true;
    }
}

typedef enum outcome { COMPUTED, OUT_OF_REACH, UNDEFINED } outcome;

/* A normal form can pass through values beyond int64, or hold a symbol for a large formula. */
static outcome evaluate(int64_t *n, dim d, const sample *symbols, int point)
{
    static const operation operations[] = {
        [DIM_SUM] = ADD,       [DIM_PRODUCT] = MUL,  [DIM_FLOOR_DIV] = FLOOR,
        [DIM_MINIMUM] = LEAST, [DIM_MAXIMUM] = MOST, [DIM_BROADCAST] = BROADCAST};
    dim left, right;
    int64_t a = 0, b = 0;

    if (osg_dim_as_int(n, d))
        return COMPUTED;
    dim_form form = dim_split(&left, &right, d);
    for (int i = 0; i < SYMBOLS; i++) {
        *n = symbols[i].values[point];
        if (symbols[i].d == d)
            return COMPUTED;
    }
    if (form == DIM_SYMBOL)
        return OUT_OF_REACH;
    outcome first = evaluate(&a, left, symbols, point),
            second = evaluate(&b, right, symbols, point);
    if (first != COMPUTED || second != COMPUTED)
        return MAX(first, second);
    if (compute(n, operations[form], a, b))
        return COMPUTED;
    return form == DIM_BROADCAST || (form == DIM_FLOOR_DIV && b == 0) ? UNDEFINED : OUT_OF_REACH;
}

static int64_t value_within(interval range)
{
    int64_t choices[] = {0,
                         1,
                         1,
                         range.low,
                         range.high,
                         range.high - 1,
                         (int64_t)pick(8) - 3,
                         pick(20),
                         pick(20),
                         pick(1000),
                         pick(OSG_DIM_MAX)};
    int64_t n = choices[pick(COUNT(choices))];
    return MAX(range.low, MIN(n, range.high));
}

static void random_symbol(sample *s, const char *name, osg_dim_flags flags)
{
    static const interval ranges[] = {{0, OSG_DIM_MAX}, {0, OSG_DIM_MAX}, {0, OSG_DIM_MAX},
                                      {1, OSG_DIM_MAX}, {0, 1},           {2, 9},
                                      {-6, 6},          {-9, 0},          {INT64_MIN, INT64_MAX}};
    interval range = ranges[pick(COUNT(ranges))];

    s->d = dim_symbol(pool, name, range, flags);
    for (int i = 0; i < POINTS; i++) {
        s->values[i] = value_within(range);
        s->defined[i] = true;
    }
}

static void random_constant(sample *s)
{
    static const int64_t rare[] = {INT64_MAX, INT64_MIN, INT64_MAX - 1,   -INT64_MAX, OSG_DIM_MAX,
                                   512,       16,        (int64_t)1 << 40};
    int64_t n = pick(8) ? (int64_t)pick(12) - 3 : rare[pick(COUNT(rare))];

    s->d = num(n);
    for (int i = 0; i < POINTS; i++) {
        s->values[i] = n;
        s->defined[i] = true;
    }
}

static void random_formula(sample *s, const sample *earlier, int count)
{
    static dim (*const functions[])(dim, dim) = {
        osg_dim_add,   osg_dim_sub, osg_dim_mul, osg_dim_floor_div, dim_ceil_div,
        dim_trunc_div, dim_mod,     osg_dim_min, osg_dim_max,       dim_broadcast};
    operation op = pick(OPERATIONS);
    sample a = earlier[pick(count)], b = earlier[pick(count)];

    if (pick(2))
        random_constant(pick(5) ? &b : &a);
    s->d = functions[op](a.d, b.d);
    for (int i = 0; i < POINTS; i++)
        s->defined[i] =
            a.defined[i] && b.defined[i] && compute(&s->values[i], op, a.values[i], b.values[i]);
}

/* Gives the number of points at which the normal form could be computed. */
static int check_values(const sample *s, const sample *symbols)
{
    bool positive = osg_dim_positive_given_batch(s->d);
    int computed = 0, at = pick(POINTS);
    dim fixed = dim_substitute(s->d, symbols[1].d, num(symbols[1].values[at]));

    for (int i = 0; i < POINTS; i++) {
        if (!s->defined[i])
            continue;
        dim d = i == at ? fixed : s->d;
        int64_t n = 0, value = s->values[i];
        outcome result = evaluate(&n, d, symbols, i);
        if (result == UNDEFINED || (result == COMPUTED && n != value) ||
            !interval_within((interval){value, value}, dim_bounds(d)) ||
            (positive && symbols[0].values[i] >= 1 && value < 1))
            fail_msg("%s should be %lld", osg_dim_text(d), (long long)value);
        computed += result == COMPUTED;
    }
    return computed;
}

static void check_comparisons(const sample *a, const sample *b)
{
    truth answers[] = {osg_dim_equal(a->d, b->d), dim_less(a->d, b->d),
                       osg_dim_at_most(a->d, b->d)};

    assert_int_equal(a->d == b->d, !strcmp(osg_dim_text(a->d), osg_dim_text(b->d)));
    for (int i = 0; i < POINTS; i++) {
        if (!a->defined[i] || !b->defined[i])
            continue;
        int64_t x = a->values[i], y = b->values[i];
        bool facts[] = {x == y, x < y, x <= y};
        for (size_t j = 0; j < COUNT(facts); j++)
            if (answers[j] == (facts[j] ? NO : YES))
                fail_msg("comparison %zu of %s with %s", j, osg_dim_text(a->d), osg_dim_text(b->d));
    }
}

static void random_formulas_agree_with_their_values(void **state)
{
    static const char *const names[SYMBOLS] = {"a", "b", "c", "d"};
    sample samples[FORMULAS] = {0};
    long computed = 0;

    for (int round = 0; round < ROUNDS; round++) {
        tear_down(state);
        set_up(state);
        seed = round;
        for (int i = 0; i < SYMBOLS; i++)
            random_symbol(&samples[i], names[i], i == 0 ? OSG_DIM_BATCH : 0);
        /* Few symbols make for formulas that have much in common. */
        int unused = pick(SYMBOLS);
        for (int i = SYMBOLS; i < FORMULAS; i++) {
            random_formula(&samples[i], samples + unused, i - unused);
            computed += check_values(&samples[i], samples);
            for (int j = 0; j < i; j++)
                check_comparisons(&samples[i], &samples[j]);
        }
    }
    assert_true(computed > (long)ROUNDS * FORMULAS * POINTS / 3);
}

static interval random_interval(void)
{
    static const int64_t ends[] = {INT64_MIN, -INT64_MAX,  -OSG_DIM_MAX,  -7,       -2, -1, 0, 1, 2,
                                   7,         OSG_DIM_MAX, INT64_MAX - 1, INT64_MAX};
    size_t i = pick(COUNT(ends)), j = pick(COUNT(ends));
    return (interval){ends[MIN(i, j)], ends[MAX(i, j)]};
}

static int64_t random_member(interval range)
{
    int64_t n = random_interval().low;
    return MAX(range.low, MIN(n, range.high));
}

static void intervals_hold_every_result(void **state)
{
    (void)state;
    static interval (*const functions[OPERATIONS])(interval, interval) = {
        [ADD] = interval_add,         [SUB] = interval_sub,         [MUL] = interval_mul,
        [FLOOR] = interval_floor_div, [TRUNC] = interval_trunc_div, [LEAST] = interval_min,
        [MOST] = interval_max,        [BROADCAST] = interval_join};

    seed = 1;
    for (int i = 0; i < 200000; i++) {
        operation op = pick(OPERATIONS);
        interval a = random_interval(), b = random_interval();
        int64_t x = random_member(a), y = random_member(b), n;
        interval (*function)(interval, interval) = functions[op];
        if (function && compute(&n, op, x, y))
            assert_true(interval_within((interval){n, n}, function(a, b)));
    }
    /* What has saturated never comes back as a bound. */
    interval open = {0, INT64_MAX}, two = {2, 2};
    assert_false(interval_is_finite(interval_sub(open, two)));
    assert_false(interval_is_finite(interval_floor_div(open, two)));
    assert_int_equal(interval_mul(open, (interval){-1, -1}).low, INT64_MIN);
    assert_int_equal(interval_mul(open, (interval){0, 0}).high, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(polynomials_have_one_form),
        TEST(divisions_have_one_form),
        TEST(remainders_are_bounded),
        TEST(comparisons_see_through_atoms),
        TEST(choices_are_sets),
        TEST(texts_are_distinct),
        TEST(large_results_become_symbols),
        TEST(failed_allocations_are_reported_and_forgotten),
        TEST(random_formulas_agree_with_their_values),
        TEST(intervals_hold_every_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
