/* pow, of which the smallest powers are multiplications. */
#include <math.h>

#include "ops/elementwise/elementwise.h"

static double real_of(const hop_argument *operand) { return hop_scalar_real(operand->number); }

static hop_status check_exponent(const hop_call *call, hop_dtype dtype) {
  const hop_argument *b = &call->inputs[1];
  if (b->tensor || hop_is_float(dtype) || real_of(b) >= 0) return HOP_OK;
  return hop_refuse(call->context, "b is %.14g, but %s has no negative powers", real_of(b),
                    hop_dtype_name(dtype));
}

/* Each rounding adds to the error, so only the smallest powers become multiplications. */
static bool is_simple_power(double exponent) {
  double size = fabs(exponent);
  return size == 0.5 || size == 1 || size == 2 || exponent == 3 || exponent == 4 ||
         exponent == -1.5;
}

/* The power 0.5 is not sqrt, from which it differs at -0 and -infinity. Back ends make it quick. */
static int add_simple_power(hop_formula *formula, double exponent) {
  hop_plan *plan = formula->plan;
  int base = hop_formula_input(formula, 0);
  /* Dividing last, no step overflows unless the result does. These two are also slopes, which
   * fusion can then share with their functions. */
  if (exponent == -1.5 || exponent == -2) {
    int power = add_simple_power(formula, exponent + 1);
    int divisor = exponent == -2 ? base : hop_add_unary(plan, HOP_ABS, base);
    return hop_add_binary(plan, HOP_DIVIDE, power, divisor);
  }
  double size = fabs(exponent);
  int power = size == 0.5
                  ? hop_add_binary(plan, HOP_POWER, base, hop_formula_constant(formula, 0.5))
              : size == 1 ? base
                          : hop_add_binary(plan, HOP_MULTIPLY, base, base);
  if (size > 2) power = hop_add_binary(plan, HOP_MULTIPLY, power, size == 3 ? base : power);
  if (exponent > 0) return power;
  if (size == 0.5) plan->nodes[power].number.integer = HOP_UNDER_ONE;
  return hop_add_binary(plan, HOP_DIVIDE, hop_formula_constant(formula, 1), power);
}

static void write_power(hop_formula *formula) {
  const hop_argument *b = &formula->call->inputs[1];
  if (!b->tensor && is_simple_power(real_of(b))) {
    add_simple_power(formula, real_of(b));
  } else {
    int exponent = hop_formula_input(formula, 1);
    hop_add_binary(formula->plan, HOP_POWER, hop_formula_input(formula, 0), exponent);
  }
}

/* a^0 is constant, so its gradient is 0 even where the formula has 0 times infinity or NaN. Only
 * those points are set aside, since at the others the formula has a slope along b. */
static const hop_tensor *by_base(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *a = backward->x[0], *b = backward->x[1], *dy = backward->dy[0];
  if (!b) {
    double exponent = real_of(&backward->call->inputs[1]);
    if (exponent == 0 || exponent == 1) return exponent ? dy : NULL;
    return OP(mul, dy, OP(mul, exponent == 2 ? a : OP(pow, a, exponent - 1), exponent));
  }
  const hop_tensor *is_wild = OP(isnan, OP(mul, OP(mul, dy, OP(div, 1, a)), 0));
  const hop_tensor *is_aside = OP(logical_and, OP(eq, b, 0), is_wild);
  /* The inner choice keeps 0 times infinity out of the second derivatives. */
  const hop_tensor *power = OP(pow, a, OP(where, is_aside, 0, OP(sub, b, 1)));
  return OP(where, is_aside, 0, OP(mul, dy, OP(mul, power, b)));
}

/* 0^b is taken for constant from b = 0 up, where log(1) stands in for the infinite log(0). */
static const hop_tensor *by_exponent(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *a = backward->x[0], *b = backward->x[1], *y = backward->y[0];
  double base = a ? 0 : real_of(&backward->call->inputs[0]);
  if (base != 0) return OP(mul, backward->dy[0], OP(mul, y, log(base)));
  if (!a) a = CAST(0, y->dtype);
  const hop_tensor *is_flat = OP(logical_and, OP(eq, a, 0), OP(ge, b, 0));
  return OP(mul, backward->dy[0], OP(mul, y, OP(log, OP(where, is_flat, 1, a))));
}

HOP_BINARY_RULE(differentiate_pow, by_base(builder, backward), by_exponent(builder, backward))
const hop_op hop_op_pow = {
    HOP_BINARY("pow", HOP_GIVES_COMMON, .formula = write_power, .check = check_exponent),
    .gradient = {differentiate_pow, .reads = HOP_EVERY_INPUT | HOP_WIDE_RESULTS,
                 .is_stable = true}};
