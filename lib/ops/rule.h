/* What the functions in a row of the operator table work with.
 *
 * They are called in this order, on a node that agrees with its signature:
 *   infer  Inputs may be known in part or not at all. Outputs are tensors of unknown shape, typed
 *          as far as the signature says. It rejects all that a kernel could trip over in shapes
 *          and attributes.
 *   eval   Only if infer did not give up, and each input that is read is known. Outputs whose shape
 *          is fixed have zeroed data; the kernel makes the others with allocate_output.
 *   carry  Otherwise, if the first output is a small integer or BOOL tensor of fixed shape.
 *   range  Otherwise too, if an output is an integer tensor, even when infer gave up.
 *
 * None returns a status: reject, give_up and a failed allocation jump out. What a function has set
 * by then stays, except for data and elements. */
#ifndef OPS_RULE_H
#define OPS_RULE_H

#include "ops/call.h"

/* Parts of rows. */
#define X_TO_Y .inputs = OPERANDS({"X", T}), .outputs = OPERANDS({"Y", T})
#define INPUT_TO_OUTPUT .inputs = OPERANDS({"input", T}), .outputs = OPERANDS({"output", T})

/* Inputs */

/* NULL if it is omitted. */
const fact *input(const op_call *c, size_t index);

/* Gives up unless the input's rank is known, and rejects one outside the bounds. */
const fact *ranked(op_call *c, size_t index);
const fact *of_rank(op_call *c, size_t index, int lowest, int highest);

/* The input of that name or, at an opset where it is none, the attribute as a tensor; NULL if the
 * node has neither and the row has no default. */
const fact *operand(op_call *c, const char *name);

/* The f->count elements; each gives up unless they are known. `elements` takes formulas too. */
const int64_t *known_ints(op_call *c, const fact *f);
const double *known_reals(op_call *c, const fact *f);
const dim *elements(op_call *c, const fact *f);

/* The same for a tensor that must have one element. */
int64_t known_int(op_call *c, const fact *f);
double known_real(op_call *c, const fact *f);
dim element(op_call *c, const fact *f);

/* The index of a string attribute's value among space-separated words; rejects any other. */
int attr_choice(op_call *c, const char *name, const char *choices);

/* These give up on a value other than 0 and 1, which runtimes read differently. */
bool known_flag(op_call *c, int64_t value);
bool attr_flag(op_call *c, const char *name);

/* Shapes */

dim constant(op_call *c, int64_t n);

/* A new symbol for a dim that depends on data, from 0 to `most` (NULL for no bound). */
dim data_dim(op_call *c, dim most);

/* An axis from -rank to rank - 1, counted from the front; rejects any other. */
int axis_in(op_call *c, int64_t axis, int rank);
int data_axis(op_call *c); /* the attribute `axis`, as an axis of input 0 */

/* The axes that a known tensor lists, as bits; rejects one that it lists twice. */
uint64_t axis_set(op_call *c, const fact *axes, int rank);

/* Two dims that the operator needs to be equal: the better known. Rejects unequal ones, saying
 * that `what` differ. */
dim unify(op_call *c, dim a, dim b, const char *what);

/* The product of the dims from axis `from` to before `to`, symbolic or as a number. */
dim product_of_dims(op_call *c, const fact *f, int from, int to);
int64_t shape_product(const fact *f, int from, int to);

/* Broadcasts `rank` dims into the last of the `into_rank` at `into`, where NULL stands for 1. */
void broadcast_into(op_call *c, dim *into, int into_rank, const dim *dims, int rank);

const char *shape_text(op_call *c, const fact *f);

/* Outputs */

bool is_wanted(const op_call *c, size_t output);

/* Gives the output's dims to fill in; those left NULL are unknown. Gives up on a negative rank. */
dim *set_rank(op_call *c, size_t output, int64_t rank);

/* Gives it what is known of the shape of `like`, and returns the dims to change, if any. */
dim *set_shape(op_call *c, size_t output, const fact *like);

/* Rejects a number, as an attribute gives it, that the signature does not allow for the output. */
void set_type(op_call *c, size_t output, int64_t type);

/* An output for a kernel to fill. Gives up if the shape rule left its shape open. */
fact *fixed_output(op_call *c, size_t output);

/* Zeroed tensors of fixed shape: an output whose shape depended on data, and any other. */
fact *allocate_output(op_call *c, size_t output, int rank, const int64_t *shape);
fact *new_tensor(op_call *c, osg_dtype type, int rank, const int64_t *shape);

/* In a carry rule: the formulas to fill in. Those left NULL are unknown, and so are those that
 * might not fit the type. */
dim *set_elements(op_call *c, size_t output);

/* Functions that many rows share */

void infer_like_first(op_call *c); /* output 0 has the shape of input 0 */
void infer_broadcast(op_call *c);  /* output 0 has that of all inputs, broadcast */
void eval_same_bytes(op_call *c);

/* Runs the kernel with SYMBOLIC elements in the DATA inputs and in the outputs. */
void carry_by_moving(op_call *c);

/* The outputs lie within the DATA inputs' bounds. A row that also writes zeros needs its own. */
void range_of_data(op_call *c);

/* For the result of arithmetic, which wraps where an interval saturates. Bounds that leave the
 * output's type are dropped by themselves. */
interval unless_overflowing(interval bounds);

#endif
