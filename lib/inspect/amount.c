#include "amount.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The limit keeps counting linear in the size of the graph. */
enum { MOST_AMOUNT_TERMS = 256, TYPICAL_SIZE = 256 };

bool is_countable(const dim_factors *p)
{
    for (int i = 0; p->number && i < p->count; i++)
        if (osg_dim_flags_of(p->factors[i]) & (OSG_DIM_UNNAMED | OSG_DIM_DATA))
            return false;
    return !p->number || !p->unknown;
}

static int compare_factors(const void *a, const void *b)
{
    return strcmp(osg_dim_text(*(const dim *)a), osg_dim_text(*(const dim *)b));
}

static dim_factors *like_term(const amount *sum, const dim_factors *p)
{
    for (size_t i = 0; i < sum->terms.count; i++) {
        dim_factors *term = &sum->terms.at[i];
        if (term->count == p->count && !memcmp(term->factors, p->factors, p->count * sizeof(dim)))
            return term;
    }
    return NULL;
}

static bool add_exactly(int64_t *sum, int64_t n)
{
    interval result = interval_add((interval){*sum, *sum}, (interval){n, n});

    if (interval_is_finite(result))
        *sum = result.high;
    return interval_is_finite(result);
}

void amount_add(arena *a, amount *sum, dim_factors p)
{
    sum->incomplete |= !is_countable(&p);
    if (!p.number || !is_countable(&p))
        return;
    qsort(p.factors, p.count, sizeof(dim), compare_factors);
    dim_factors *term = like_term(sum, &p);
    if (term || !p.count)
        sum->incomplete |= !add_exactly(term ? &term->number : &sum->number, p.number);
    else if (p.number < 0 || sum->terms.count == MOST_AMOUNT_TERMS || !vec_push(a, &sum->terms, p))
        sum->incomplete = true;
    if (term && term->number <= 0)
        *term = sum->terms.at[--sum->terms.count];
}

void amount_copy(arena *a, amount *to, const amount *from)
{
    to->number = from->number;
    to->terms.count = 0;
    for (size_t i = 0; i < from->terms.count; i++)
        to->incomplete |= !vec_push(a, &to->terms, from->terms.at[i]);
}

/* Whether `a` has the factors of `b`, and besides them only such as are at least 1. */
static bool has_factors_of(const dim_factors *a, const dim_factors *b)
{
    int found = 0;
    dim left, right;

    for (int i = 0; i < a->count; i++) {
        if (found < b->count && a->factors[i] == b->factors[found])
            found++;
        else if (osg_dim_low(a->factors[i]) < 1 &&
                 dim_split(&left, &right, a->factors[i]) != DIM_SYMBOL)
            return false;
    }
    return found == b->count;
}

/* Takes `owed` from the terms of `a` that are no smaller, those with the fewest factors first.
 * `spent` has what was taken from each before. */
static bool pay(int64_t *spent, const amount *a, dim_factors owed)
{
    for (int count = owed.count; owed.number > 0 && count <= MOST_PRODUCT_FACTORS; count++) {
        for (size_t i = 0; i < a->terms.count; i++) {
            if (a->terms.at[i].count != count || !has_factors_of(&a->terms.at[i], &owed))
                continue;
            int64_t part = MIN(owed.number, a->terms.at[i].number - spent[i]);
            spent[i] += part;
            owed.number -= part;
        }
    }
    return owed.number <= 0;
}

bool amount_covers(const amount *a, const amount *b)
{
    int64_t spent[MOST_AMOUNT_TERMS] = {0};

    for (size_t i = 0; i < b->terms.count; i++)
        if (!pay(spent, a, b->terms.at[i]))
            return false;
    return pay(spent, a, JUST(b->number - a->number));
}

static double typical_dim(dim d)
{
    dim left, right;
    dim_form form = dim_split(&left, &right, d);

    if (form == DIM_CONSTANT)
        return (double)osg_dim_low(d);
    if (form == DIM_SYMBOL)
        return osg_dim_flags_of(d) & OSG_DIM_BATCH ? 1 : TYPICAL_SIZE;
    double a = typical_dim(left), b = typical_dim(right);
    switch (form) {
    case DIM_SUM:
        return a + b;
    case DIM_PRODUCT:
        return a * b;
    case DIM_FLOOR_DIV:
        return b != 0 ? floor(a / b) : 0;
    case DIM_MINIMUM:
        return MIN(a, b);
    default:
        return MAX(a, b);
    }
}

static double typical_term(const dim_factors *term)
{
    double product = (double)term->number;

    for (int i = 0; i < term->count; i++)
        product *= fmax(typical_dim(term->factors[i]), 0);
    return product;
}

double amount_typical(const amount *sum)
{
    double all = (double)sum->number;

    for (size_t i = 0; i < sum->terms.count; i++)
        all += typical_term(&sum->terms.at[i]);
    return all;
}

static const char *term_text(arena *a, const dim_factors *term)
{
    text t = {a};

    if (term->number != 1)
        text_add(&t, "%" PRId64, term->number);
    for (int i = 0; i < term->count; i++) {
        dim left, right;
        bool is_sum = dim_split(&left, &right, term->factors[i]) == DIM_SUM;
        text_add(&t, "%s%s%s%s", t.chars.count ? "*" : "", is_sum ? "(" : "",
                 osg_dim_text(term->factors[i]), is_sum ? ")" : "");
    }
    return text_string(&t);
}

/* An order that two models agree on, so that diff can compare the texts. */
static int compare_terms(const void *left, const void *right)
{
    const dim_factors *a = left, *b = right;
    int order = b->count - a->count;

    for (int i = 0; !order && i < a->count; i++)
        order = compare_factors(&a->factors[i], &b->factors[i]);
    return order;
}

osg_amount amount_publish(arena *a, const amount *sum)
{
    text t = {a};

    if (sum->terms.count)
        qsort(sum->terms.at, sum->terms.count, sizeof *sum->terms.at, compare_terms);
    for (size_t i = 0; i < sum->terms.count; i++)
        text_add(&t, "%s%s", i ? " + " : "", term_text(a, &sum->terms.at[i]));
    if (sum->number || !sum->terms.count)
        text_add(&t, "%s%" PRId64, sum->terms.count ? " + " : "", sum->number);
    return (osg_amount){text_string(&t), sum->terms.count ? -1 : sum->number, !sum->incomplete};
}
