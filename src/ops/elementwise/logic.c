/* Comparisons, logic and where. */
#include <math.h>

#include "ops/elementwise/elementwise.h"

static void mirrored(hop_formula *formula) {
  hop_operation operation = formula->call->op->elementwise->operation;
  int b = hop_formula_input(formula, 1);
  hop_add_binary(formula->plan, operation, b, hop_formula_input(formula, 0));
}

const hop_op hop_op_eq = {HOP_BINARY("eq", HOP_COMPARES, HOP_EQUAL)};
const hop_op hop_op_ne = {HOP_BINARY("ne", HOP_COMPARES, HOP_NOT_EQUAL)};
const hop_op hop_op_lt = {HOP_BINARY("lt", HOP_COMPARES, HOP_LESS)};
const hop_op hop_op_le = {HOP_BINARY("le", HOP_COMPARES, HOP_AT_MOST)};
const hop_op hop_op_gt = {HOP_BINARY("gt", HOP_COMPARES, HOP_LESS, .formula = mirrored)};
const hop_op hop_op_ge = {HOP_BINARY("ge", HOP_COMPARES, HOP_AT_MOST, .formula = mirrored)};
const hop_op hop_op_isnan = {HOP_UNARY("isnan", HOP_COMPARES, HOP_IS_NAN)};

/* Compares |x| with infinity. For an integer, which has none, it compares 0 with 1. */
static void compare_with_infinity(hop_formula *formula) {
  hop_plan *plan = formula->plan;
  int x = hop_formula_input(formula, 0);
  bool is_float = hop_is_float(formula->dtype);
  int size = hop_add_unary(plan, is_float ? HOP_ABS : HOP_IS_NAN, x);
  int limit = hop_formula_constant(formula, is_float ? INFINITY : 1);
  hop_add_binary(plan, formula->call->op->elementwise->operation, size, limit);
}

const hop_op hop_op_isinf = {
    HOP_UNARY("isinf", HOP_COMPARES, HOP_EQUAL, .formula = compare_with_infinity)};
const hop_op hop_op_isfinite = {
    HOP_UNARY("isfinite", HOP_COMPARES, HOP_LESS, .formula = compare_with_infinity)};

const hop_op hop_op_logical_and = {HOP_BINARY("logical_and", HOP_IS_LOGICAL, HOP_AND)};
const hop_op hop_op_logical_or = {HOP_BINARY("logical_or", HOP_IS_LOGICAL, HOP_OR)};
const hop_op hop_op_logical_xor = {HOP_BINARY("logical_xor", HOP_IS_LOGICAL, HOP_XOR)};
const hop_op hop_op_logical_not = {HOP_UNARY("logical_not", HOP_IS_LOGICAL, HOP_NOT)};

static hop_status check_condition(const hop_call *call, hop_dtype dtype) {
  (void)dtype;
  return hop_need_dtype(call, "condition", call->inputs[0].tensor, HOP_BOOL);
}

static hop_status differentiate_where(hop_builder *builder, const hop_backward *backward) {
  const hop_argument *condition = &backward->call->inputs[0];
  if (backward->wanted[1]) backward->dx[1] = OP(where, condition, backward->dy[0], 0);
  if (backward->wanted[2]) backward->dx[2] = OP(where, condition, 0, backward->dy[0]);
  return HOP_OK;
}

static const hop_parameter choice[] = {
    {"condition", HOP_TENSOR}, {"a", HOP_OPERAND}, {"b", HOP_OPERAND}, {0}};

const hop_op hop_op_where = {
    HOP_ELEMENTWISE("where", choice, hop_no_options, HOP_CHOOSES, HOP_WHERE,
                    .check = check_condition),
    .only_moves = true,
    .gradient = {differentiate_where, .reads = HOP_INPUT(0), .direct = HOP_EVERY_INPUT}};
