/* The functions of one tensor. */
#include <math.h>

#include "ops/elementwise/elementwise.h"

HOP_UNARY_RULE(differentiate_neg, OP(neg, dy))
const hop_op hop_op_neg = {
    HOP_UNARY("neg", HOP_GIVES_COMMON, HOP_NEGATE, .refuses = HOP_BOOL_CATEGORY),
    .gradient = {differentiate_neg, .direct = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_abs,
               OP(where, OP(gt, x, 0), dy, OP(where, OP(lt, x, 0), OP(neg, dy), 0)))
const hop_op hop_op_abs = {HOP_UNARY("abs", HOP_GIVES_COMMON, HOP_ABS),
                           .gradient = {differentiate_abs, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_exp, OP(mul, dy, y))
const hop_op hop_op_exp = {HOP_UNARY("exp", HOP_GIVES_FLOAT, HOP_EXP),
                           .gradient = {differentiate_exp, .reads = HOP_WIDE_RESULTS,
                                        .direct = HOP_INPUT(0), .is_stable = true}};

HOP_UNARY_RULE(differentiate_exp2, OP(mul, dy, OP(mul, y, M_LN2)))
const hop_op hop_op_exp2 = {HOP_UNARY("exp2", HOP_GIVES_FLOAT, HOP_EXP2),
                            .gradient = {differentiate_exp2, .reads = HOP_WIDE_RESULTS}};

HOP_UNARY_RULE(differentiate_expm1, OP(mul, dy, OP(exp, x)))
const hop_op hop_op_expm1 = {HOP_UNARY("expm1", HOP_GIVES_FLOAT, HOP_EXPM1),
                             .gradient = {differentiate_expm1, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_log, OP(div, dy, x))
const hop_op hop_op_log = {
    HOP_UNARY("log", HOP_GIVES_FLOAT, HOP_LOG),
    .gradient = {differentiate_log, .reads = HOP_INPUT(0), .direct = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_log2, OP(div, OP(mul, dy, M_LOG2E), x))
const hop_op hop_op_log2 = {HOP_UNARY("log2", HOP_GIVES_FLOAT, HOP_LOG2),
                            .gradient = {differentiate_log2, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_log1p, OP(div, dy, OP(add, x, 1)))
const hop_op hop_op_log1p = {HOP_UNARY("log1p", HOP_GIVES_FLOAT, HOP_LOG1P),
                             .gradient = {differentiate_log1p, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_sqrt, OP(div, dy, OP(mul, y, 2)))
const hop_op hop_op_sqrt = {HOP_UNARY("sqrt", HOP_GIVES_FLOAT, HOP_SQRT),
                            .gradient = {differentiate_sqrt, .reads = HOP_WIDE_RESULTS}};

HOP_UNARY_RULE(differentiate_rsqrt, OP(mul, dy, OP(mul, OP(mul, OP(mul, y, -0.5), y), y)))
const hop_op hop_op_rsqrt = {HOP_UNARY("rsqrt", HOP_GIVES_FLOAT, HOP_RSQRT),
                             .gradient = {differentiate_rsqrt, .reads = HOP_WIDE_RESULTS}};

HOP_UNARY_RULE(differentiate_sinh, OP(mul, dy, OP(cosh, x)))
const hop_op hop_op_sinh = {HOP_UNARY("sinh", HOP_GIVES_FLOAT, HOP_SINH),
                            .gradient = {differentiate_sinh, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_cosh, OP(mul, dy, OP(sinh, x)))
const hop_op hop_op_cosh = {HOP_UNARY("cosh", HOP_GIVES_FLOAT, HOP_COSH),
                            .gradient = {differentiate_cosh, .reads = HOP_INPUT(0)}};

/* 1 - y * y would round the square first, and then cancel its good digits. */
HOP_UNARY_RULE(differentiate_tanh, OP(mul, dy, OP(mul, OP(sub, 1, y), OP(add, 1, y))))
const hop_op hop_op_tanh = {HOP_UNARY("tanh", HOP_GIVES_FLOAT, HOP_TANH),
                            .gradient = {differentiate_tanh, .reads = HOP_WIDE_RESULTS}};

HOP_UNARY_RULE(differentiate_sigmoid, OP(mul, dy, OP(mul, OP(sub, 1, y), y)))
const hop_op hop_op_sigmoid = {HOP_UNARY("sigmoid", HOP_GIVES_FLOAT, HOP_SIGMOID),
                               .gradient = {differentiate_sigmoid, .reads = HOP_WIDE_RESULTS}};

HOP_UNARY_RULE(differentiate_sin, OP(mul, dy, OP(cos, x)))
const hop_op hop_op_sin = {HOP_UNARY("sin", HOP_GIVES_FLOAT, HOP_SIN),
                           .gradient = {differentiate_sin, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_cos, OP(neg, OP(mul, dy, OP(sin, x))))
const hop_op hop_op_cos = {HOP_UNARY("cos", HOP_GIVES_FLOAT, HOP_COS),
                           .gradient = {differentiate_cos, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_tan, OP(mul, dy, OP(add, OP(mul, y, y), 1)))
const hop_op hop_op_tan = {HOP_UNARY("tan", HOP_GIVES_FLOAT, HOP_TAN),
                           .gradient = {differentiate_tan, .reads = HOP_WIDE_RESULTS}};

static const hop_tensor *slope_of_asin(hop_builder *builder, const hop_tensor *x) {
  return OP(rsqrt, OP(mul, OP(sub, 1, x), OP(add, 1, x)));
}

HOP_UNARY_RULE(differentiate_asin, OP(mul, dy, slope_of_asin(builder, x)))
const hop_op hop_op_asin = {HOP_UNARY("asin", HOP_GIVES_FLOAT, HOP_ASIN),
                            .gradient = {differentiate_asin, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_acos, OP(neg, OP(mul, dy, slope_of_asin(builder, x))))
const hop_op hop_op_acos = {HOP_UNARY("acos", HOP_GIVES_FLOAT, HOP_ACOS),
                            .gradient = {differentiate_acos, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_atan, OP(div, dy, OP(add, OP(mul, x, x), 1)))
const hop_op hop_op_atan = {HOP_UNARY("atan", HOP_GIVES_FLOAT, HOP_ATAN),
                            .gradient = {differentiate_atan, .reads = HOP_INPUT(0)}};

static const hop_tensor *bell(hop_builder *builder, const hop_tensor *x) {
  return OP(exp, OP(neg, OP(mul, x, x)));
}

HOP_UNARY_RULE(differentiate_erf, OP(mul, dy, OP(mul, bell(builder, x), M_2_SQRTPI)))
const hop_op hop_op_erf = {HOP_UNARY("erf", HOP_GIVES_FLOAT, HOP_ERF),
                           .gradient = {differentiate_erf, .reads = HOP_INPUT(0)}};

HOP_UNARY_RULE(differentiate_erfc, OP(mul, dy, OP(mul, bell(builder, x), -M_2_SQRTPI)))
const hop_op hop_op_erfc = {HOP_UNARY("erfc", HOP_GIVES_FLOAT, HOP_ERFC),
                            .gradient = {differentiate_erfc, .reads = HOP_INPUT(0)}};
