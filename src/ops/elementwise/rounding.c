/* Rounding to whole numbers and to bounds, and the division that rounds down. */
#include "ops/elementwise/elementwise.h"

/* A piecewise constant function has a gradient of zero. */
static hop_status differentiate_to_zero(hop_builder *builder, const hop_backward *backward) {
  (void)builder, (void)backward;
  return HOP_OK;
}
#define ZERO_GRADIENT .gradient = {differentiate_to_zero, .direct = HOP_EVERY_INPUT}

/* An integer is its own result. */
static void round_floats(hop_formula *formula) {
  if (!hop_is_float(formula->dtype)) return;
  hop_operation operation = formula->call->op->elementwise->operation;
  hop_add_unary(formula->plan, operation, hop_formula_input(formula, 0));
}

const hop_op hop_op_floor = {
    HOP_UNARY("floor", HOP_GIVES_COMMON, HOP_FLOOR, .formula = round_floats), ZERO_GRADIENT};
const hop_op hop_op_ceil = {HOP_UNARY("ceil", HOP_GIVES_COMMON, HOP_CEIL, .formula = round_floats),
                            ZERO_GRADIENT};
const hop_op hop_op_round = {
    HOP_UNARY("round", HOP_GIVES_COMMON, HOP_ROUND, .formula = round_floats), ZERO_GRADIENT};
const hop_op hop_op_trunc = {
    HOP_UNARY("trunc", HOP_GIVES_COMMON, HOP_TRUNC, .formula = round_floats), ZERO_GRADIENT};
const hop_op hop_op_sign = {HOP_UNARY("sign", HOP_GIVES_COMMON, HOP_SIGN), ZERO_GRADIENT};

const hop_op hop_op_floor_divide = {
    HOP_BINARY("floor_divide", HOP_GIVES_COMMON, HOP_FLOOR_DIVIDE, .refuses = HOP_BOOL_CATEGORY),
    ZERO_GRADIENT};

HOP_BINARY_RULE(differentiate_remainder, dy, OP(neg, OP(mul, dy, OP(floor_divide, a, b))))
const hop_op hop_op_remainder = {
    HOP_BINARY("remainder", HOP_GIVES_COMMON, HOP_REMAINDER, .refuses = HOP_BOOL_CATEGORY),
    .gradient = {differentiate_remainder, .reads = HOP_EVERY_INPUT, .direct = HOP_INPUT(0)}};

enum { MIN, MAX };

static hop_status check_bounds(const hop_call *call, hop_dtype dtype) {
  (void)dtype;
  if (call->options[MIN].given || call->options[MAX].given) return HOP_OK;
  return hop_refuse(call->context, "needs the option min or max");
}

/* In this order of operands, a bound of 0 leaves the same sign of zero on every device. */
static void write_clamp(hop_formula *formula) {
  const hop_argument *bounds = formula->call->options;
  int y = hop_formula_input(formula, 0);
  if (bounds[MIN].given)
    y = hop_add_binary(formula->plan, HOP_GREATER_OF, hop_formula_option(formula, MIN), y);
  if (bounds[MAX].given)
    hop_add_binary(formula->plan, HOP_LESSER_OF, y, hop_formula_option(formula, MAX));
}

/* x is compared before it is widened, so that it meets the bounds as they were rounded for it. */
static hop_status differentiate_clamp(hop_builder *builder, const hop_backward *backward) {
  const hop_argument *x = &backward->call->inputs[0], *bounds = backward->call->options;
  const hop_tensor *dx = backward->dy[0];
  if (bounds[MIN].given) dx = OP(where, OP(ge, x, hop_real_option(backward->call, MIN)), dx, 0);
  if (bounds[MAX].given) dx = OP(where, OP(le, x, hop_real_option(backward->call, MAX)), dx, 0);
  backward->dx[0] = dx;
  return HOP_OK;
}

static const hop_parameter clamp_options[] = {
    [MIN] = {"min", HOP_NUMBER, .is_optional = true},
    [MAX] = {"max", HOP_NUMBER, .is_optional = true},
    {0},
};

const hop_op hop_op_clamp = {HOP_ELEMENTWISE("clamp", hop_one_tensor, clamp_options, HOP_CHOOSES,
                                             .formula = write_clamp, .promotes_options = true,
                                             .check = check_bounds),
                             .gradient = {differentiate_clamp, .reads = HOP_INPUT(0)}};
