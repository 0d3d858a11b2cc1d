/* Arithmetic on what is known of integers. An operator is written once in terms, and that gives
 * both its carry rule, element by element, and its range rule, for whole tensors. */
#ifndef OPS_FAMILIES_COMMON_TERM_H
#define OPS_FAMILIES_COMMON_TERM_H

#include "ops/rule.h"

typedef struct term {
    dim formula; /* may be NULL */
    interval bounds;
} term;

term term_at(op_call *c, const fact *f, int64_t index);
term term_of_number(op_call *c, int64_t n);
term term_within(interval bounds);

/* Any value of the first output's type. */
term any_term(const op_call *c);

/* What a carry rule gives for it. */
dim term_formula(op_call *c, term t);

/* These compute in the first output's type, and know nothing of a result that may wrap. */
term term_add(op_call *c, term a, term b);
term term_sub(op_call *c, term a, term b);
term term_mul(op_call *c, term a, term b);
term term_min(op_call *c, term a, term b);
term term_max(op_call *c, term a, term b);

/* 1 or 0 where that holds for all values. */
term term_equal(op_call *c, term a, term b);
term term_less(op_call *c, term a, term b);

/* The carry and range rules of a row that has `terms`. An omitted input has INTERVAL_ALL. */
void carry_terms(op_call *c);
void range_of_terms(op_call *c);
#define BY_TERMS(rule) .terms = (rule), .carry = carry_terms, .range = range_of_terms

#endif
