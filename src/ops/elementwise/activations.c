/* The activation functions of neural networks. */
#include <math.h>

#include "ops/elementwise/elementwise.h"

/* Each has at most one option. */
enum { SLOPE = 0, ALPHA = 0, APPROXIMATE = 0 };

/* A node and a number as the operands of an operation. */
static int with_number(hop_formula *formula, hop_operation operation, int node, double number) {
  return hop_add_binary(formula->plan, operation, node, hop_formula_constant(formula, number));
}

/* `below` where x is at most `limit`, and else x. */
static void replace_up_to(hop_formula *formula, double limit, int below) {
  int x = hop_formula_input(formula, 0);
  hop_add_where(formula->plan, with_number(formula, HOP_AT_MOST, x, limit), below, x);
}

static int add_softplus(hop_plan *plan, int x) {
  return hop_add_unary(plan, HOP_LOG1P, hop_add_unary(plan, HOP_EXP, x));
}

/* The slope of x * sigmoid(u), given x times the slope of u. */
static const hop_tensor *gated_slope(hop_builder *builder, const hop_tensor *u,
                                     const hop_tensor *growth) {
  const hop_tensor *gate = OP(sigmoid, u);
  return OP(mul, gate, OP(add, OP(mul, growth, OP(sub, 1, gate)), 1));
}

/* With the 0 first, -0 gives +0 on every device. */
static void write_relu(hop_formula *formula) {
  int zero = hop_formula_constant(formula, 0);
  hop_add_binary(formula->plan, HOP_GREATER_OF, zero, hop_formula_input(formula, 0));
}

HOP_UNARY_RULE(differentiate_relu, OP(where, OP(le, y, 0), 0, dy))
const hop_op hop_op_relu = {HOP_UNARY("relu", HOP_CHOOSES, .formula = write_relu),
                            .gradient = {differentiate_relu, .reads = HOP_RESULTS}};

static void write_leaky_relu(hop_formula *formula) {
  double slope = hop_real_option(formula->call, SLOPE);
  replace_up_to(formula, 0,
                with_number(formula, HOP_MULTIPLY, hop_formula_input(formula, 0), slope));
}

HOP_UNARY_RULE(differentiate_leaky_relu,
               OP(where, OP(gt, x, 0), dy, OP(mul, dy, hop_real_option(backward->call, SLOPE))))
const hop_op hop_op_leaky_relu = {
    HOP_ELEMENTWISE("leaky_relu", hop_one_tensor,
                    HOP_PARAMETERS([SLOPE] = {"slope", HOP_NUMBER, .default_value = 0.01}),
                    HOP_GIVES_FLOAT, .formula = write_leaky_relu),
    .gradient = {differentiate_leaky_relu, .reads = HOP_INPUT(0)}};

static void write_elu(hop_formula *formula) {
  int curve = hop_add_unary(formula->plan, HOP_EXPM1, hop_formula_input(formula, 0));
  replace_up_to(formula, 0,
                with_number(formula, HOP_MULTIPLY, curve, hop_real_option(formula->call, ALPHA)));
}

/* The inner choice keeps an overflow of exp out of the second derivative. */
static const hop_tensor *slope_of_elu(hop_builder *builder, const hop_tensor *x, double alpha) {
  const hop_tensor *is_curved = OP(le, x, 0);
  return OP(where, is_curved, OP(mul, OP(exp, OP(where, is_curved, x, 0)), alpha), 1);
}

HOP_UNARY_RULE(differentiate_elu,
               OP(mul, dy, slope_of_elu(builder, x, hop_real_option(backward->call, ALPHA))))
const hop_op hop_op_elu = {
    HOP_ELEMENTWISE("elu", hop_one_tensor,
                    HOP_PARAMETERS([ALPHA] = {"alpha", HOP_NUMBER, .default_value = 1}),
                    HOP_GIVES_FLOAT, .formula = write_elu),
    .gradient = {differentiate_elu, .reads = HOP_INPUT(0)}};

static void write_silu(hop_formula *formula) {
  int x = hop_formula_input(formula, 0);
  hop_add_binary(formula->plan, HOP_MULTIPLY, x, hop_add_unary(formula->plan, HOP_SIGMOID, x));
}

HOP_UNARY_RULE(differentiate_silu, OP(mul, dy, gated_slope(builder, x, x)))
const hop_op hop_op_silu = {HOP_UNARY("silu", HOP_GIVES_FLOAT, .formula = write_silu),
                            .gradient = {differentiate_silu, .reads = HOP_INPUT(0)}};

enum { LINEAR_FROM = 20 }; /* PyTorch's threshold */

static void write_softplus(hop_formula *formula) {
  replace_up_to(formula, LINEAR_FROM, add_softplus(formula->plan, hop_formula_input(formula, 0)));
}

HOP_UNARY_RULE(differentiate_softplus,
               OP(where, OP(gt, x, LINEAR_FROM), dy, OP(mul, dy, OP(sigmoid, x))))
const hop_op hop_op_softplus = {HOP_UNARY("softplus", HOP_GIVES_FLOAT, .formula = write_softplus),
                                .gradient = {differentiate_softplus, .reads = HOP_INPUT(0)}};

/* min(x, 0) - log(1 + e^-|x|), in which nothing overflows. */
static void write_log_sigmoid(hop_formula *formula) {
  hop_plan *plan = formula->plan;
  int x = hop_formula_input(formula, 0);
  int bend = add_softplus(plan, hop_add_unary(plan, HOP_NEGATE, hop_add_unary(plan, HOP_ABS, x)));
  hop_add_binary(plan, HOP_SUBTRACT, with_number(formula, HOP_LESSER_OF, x, 0), bend);
}

HOP_UNARY_RULE(differentiate_log_sigmoid, OP(mul, dy, OP(sigmoid, OP(neg, x))))
const hop_op hop_op_log_sigmoid = {
    HOP_UNARY("log_sigmoid", HOP_GIVES_FLOAT, .formula = write_log_sigmoid),
    .gradient = {differentiate_log_sigmoid, .reads = HOP_INPUT(0)}};

/* gelu is x * erfc(-x / sqrt(2)) / 2, or about x * sigmoid(GELU_LINEAR * x + GELU_CUBIC * x^3). The
 * usual forms, with 1 + erf and 1 + tanh, would cancel for negative x. */
#define GELU_LINEAR (M_2_SQRTPI * M_SQRT2)
#define GELU_CUBIC (0.044715 * GELU_LINEAR)

static const char *const approximations[] = {"none", "tanh", NULL};

static void write_gelu(hop_formula *formula) {
  hop_plan *plan = formula->plan;
  int x = hop_formula_input(formula, 0), gate;
  if (formula->call->options[APPROXIMATE].integer) {
    int cubic =
        with_number(formula, HOP_MULTIPLY, hop_add_binary(plan, HOP_MULTIPLY, x, x), GELU_CUBIC);
    int u =
        hop_add_binary(plan, HOP_MULTIPLY, x, with_number(formula, HOP_ADD, cubic, GELU_LINEAR));
    gate = hop_add_unary(plan, HOP_SIGMOID, u);
  } else {
    int tail = hop_add_unary(plan, HOP_ERFC, with_number(formula, HOP_MULTIPLY, x, -M_SQRT1_2));
    gate = with_number(formula, HOP_MULTIPLY, tail, 0.5);
  }
  hop_add_binary(plan, HOP_MULTIPLY, x, gate);
}

static const hop_tensor *slope_of_gelu(hop_builder *builder, const hop_tensor *x,
                                       const hop_call *call) {
  if (call->options[APPROXIMATE].integer) {
    /* The slope is level long before x^3 overflows. */
    x = OP(clamp, x, WITH(min, -100), WITH(max, 100));
    const hop_tensor *square = OP(mul, x, x);
    return gated_slope(builder, OP(mul, x, OP(add, OP(mul, square, GELU_CUBIC), GELU_LINEAR)),
                       OP(mul, x, OP(add, OP(mul, square, 3 * GELU_CUBIC), GELU_LINEAR)));
  }
  /* The two terms cancel near x = -0.75, but the quick functions are as good as float32 there. */
  hop_dtype dtype = call->inputs[0].tensor->dtype;
  const hop_tensor *u = OP(mul, x, -M_SQRT1_2), *tail = OP(erfc, u, ENDS_IN(dtype));
  const hop_tensor *bell = OP(exp, OP(mul, OP(neg, u), u), ENDS_IN(dtype));
  return OP(mul, OP(sub, tail, OP(mul, OP(mul, u, bell), M_2_SQRTPI)), 0.5);
}

HOP_UNARY_RULE(differentiate_gelu, OP(mul, dy, slope_of_gelu(builder, x, backward->call)))
const hop_op hop_op_gelu = {
    HOP_ELEMENTWISE("gelu", hop_one_tensor,
                    HOP_PARAMETERS([APPROXIMATE] = {"approximate", HOP_CHOICE, approximations}),
                    HOP_GIVES_FLOAT, .formula = write_gelu),
    .gradient = {differentiate_gelu, .reads = HOP_INPUT(0)}};
