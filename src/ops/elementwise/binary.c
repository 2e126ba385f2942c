/* The arithmetic of two operands, either of which may be a number. pow.c has the powers. */
#include <math.h>

#include "ops/elementwise/elementwise.h"

HOP_BINARY_RULE(differentiate_add, dy, dy)
const hop_op hop_op_add = {HOP_BINARY("add", HOP_GIVES_COMMON, HOP_ADD),
                           .gradient = {differentiate_add, .direct = HOP_EVERY_INPUT}};

HOP_BINARY_RULE(differentiate_sub, dy, OP(neg, dy))
const hop_op hop_op_sub = {
    HOP_BINARY("sub", HOP_GIVES_COMMON, HOP_SUBTRACT, .refuses = HOP_BOOL_CATEGORY),
    .gradient = {differentiate_sub, .direct = HOP_EVERY_INPUT}};

HOP_BINARY_RULE(differentiate_mul, OP(mul, dy, b), OP(mul, dy, a))
const hop_op hop_op_mul = {
    HOP_BINARY("mul", HOP_GIVES_COMMON, HOP_MULTIPLY),
    .gradient = {differentiate_mul, .reads = HOP_EVERY_INPUT, .direct = HOP_EVERY_INPUT}};

HOP_BINARY_RULE(differentiate_div, OP(div, dy, b), OP(neg, OP(mul, dy, OP(div, y, b))))
const hop_op hop_op_div = {HOP_BINARY("div", HOP_GIVES_FLOAT, HOP_DIVIDE),
                           .gradient = {differentiate_div, .reads = HOP_INPUT(1) | HOP_WIDE_RESULTS,
                                        .direct = HOP_INPUT(0), .is_stable = true}};

/* A tie shares the gradient, and a NaN gives all of it to both. The operands are compared before
 * they are widened, so that the ties are those of the forward. */
static const hop_tensor *share(hop_builder *builder, const hop_backward *backward, int position,
                               bool is_maximum) {
  const hop_argument *own = &backward->call->inputs[position];
  const hop_argument *other = &backward->call->inputs[1 - position];
  const hop_tensor *dy = backward->dy[0];
  const hop_tensor *unless_beaten = OP(where, OP(eq, own, other), OP(mul, dy, 0.5), dy);
  return OP(where, is_maximum ? OP(lt, own, other) : OP(gt, own, other), 0, unless_beaten);
}

HOP_BINARY_RULE(differentiate_maximum, share(builder, backward, 0, true),
                share(builder, backward, 1, true))
const hop_op hop_op_maximum = {HOP_BINARY("maximum", HOP_CHOOSES, HOP_GREATER_OF),
                               .gradient = {differentiate_maximum, .reads = HOP_EVERY_INPUT}};

HOP_BINARY_RULE(differentiate_minimum, share(builder, backward, 0, false),
                share(builder, backward, 1, false))
const hop_op hop_op_minimum = {HOP_BINARY("minimum", HOP_CHOOSES, HOP_LESSER_OF),
                               .gradient = {differentiate_minimum, .reads = HOP_EVERY_INPUT}};

/* `other` over the squared distance from the origin, where the slopes are taken for 0. */
static const hop_tensor *slope_of_angle(hop_builder *builder, const hop_backward *backward,
                                        int other) {
  hop_dtype dtype = backward->dy[0]->dtype;
  const hop_tensor *a = CAST(hop_operand_of(backward, 0), dtype);
  const hop_tensor *b = CAST(hop_operand_of(backward, 1), dtype);
  const hop_tensor *square = OP(add, OP(mul, a, a), OP(mul, b, b));
  return OP(div, other ? b : a, OP(where, OP(eq, square, 0), INFINITY, square));
}

HOP_BINARY_RULE(differentiate_atan2, OP(mul, dy, slope_of_angle(builder, backward, 1)),
                OP(neg, OP(mul, dy, slope_of_angle(builder, backward, 0))))
const hop_op hop_op_atan2 = {
    HOP_BINARY("atan2", HOP_GIVES_FLOAT, HOP_ATAN2),
    .gradient = {differentiate_atan2, .reads = HOP_EVERY_INPUT, .is_stable = true}};

static void write_logaddexp(hop_formula *formula) {
  hop_plan *plan = formula->plan;
  int a = hop_formula_input(formula, 0), b = hop_formula_input(formula, 1);
  int greater = hop_add_binary(plan, HOP_GREATER_OF, a, b);
  int gap = hop_add_binary(plan, HOP_SUBTRACT, hop_add_binary(plan, HOP_LESSER_OF, a, b), greater);
  int is_tie = hop_add_binary(plan, HOP_EQUAL, a, b); /* equal infinities have no difference */
  gap = hop_add_where(plan, is_tie, hop_formula_constant(formula, 0), gap);
  hop_add_binary(plan, HOP_ADD, greater,
                 hop_add_unary(plan, HOP_LOG1P, hop_add_unary(plan, HOP_EXP, gap)));
}

HOP_BINARY_RULE(differentiate_logaddexp, OP(mul, dy, OP(sigmoid, OP(sub, a, b))),
                OP(mul, dy, OP(sigmoid, OP(sub, b, a))))
const hop_op hop_op_logaddexp = {
    HOP_BINARY("logaddexp", HOP_GIVES_FLOAT, .formula = write_logaddexp),
    .gradient = {differentiate_logaddexp, .reads = HOP_EVERY_INPUT}};
