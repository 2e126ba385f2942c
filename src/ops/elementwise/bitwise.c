/* Operations on the bits of integers and bool. */
#include "ops/elementwise/elementwise.h"

#define ON_BITS(called, operation)                                                                 \
  HOP_BINARY(called, HOP_GIVES_COMMON, operation, .refuses = HOP_FLOAT_CATEGORY)

const hop_op hop_op_bitwise_and = {ON_BITS("bitwise_and", HOP_BIT_AND)};
const hop_op hop_op_bitwise_or = {ON_BITS("bitwise_or", HOP_BIT_OR)};
const hop_op hop_op_bitwise_xor = {ON_BITS("bitwise_xor", HOP_BIT_XOR)};
const hop_op hop_op_left_shift = {ON_BITS("left_shift", HOP_LEFT_SHIFT)};
const hop_op hop_op_right_shift = {ON_BITS("right_shift", HOP_RIGHT_SHIFT)};

static void write_not(hop_formula *formula) {
  int64_t least, greatest;
  hop_integer_range(formula->dtype, &least, &greatest);
  int all_ones = hop_formula_constant(formula, least < 0 ? -1 : (double)greatest);
  hop_add_binary(formula->plan, HOP_BIT_XOR, hop_formula_input(formula, 0), all_ones);
}

const hop_op hop_op_bitwise_not = {HOP_UNARY("bitwise_not", HOP_GIVES_COMMON, .formula = write_not,
                                             .refuses = HOP_FLOAT_CATEGORY)};
