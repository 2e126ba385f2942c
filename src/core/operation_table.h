/* Every operation that a formula is made of. Both back ends and fusion follow from these rows.
 *
 * Below, a, b and c are the node's operands, which are earlier nodes, and n is its `number`. The
 * operands have the same type, except for a condition. Integers wrap around. The columns are:
 *
 *   constant, name  The name is what hop.explain prints.
 *   arity
 *   kind            A hop_operation_kind.
 *   cost            A rough count of instructions, by which fusion decides whether to recompute.
 *   loops           The types for which cpu/loops/ has each_NAME; see loops/table.c.
 *   device          An expression for a GPU, over kernels/functions.h and the vendor's functions.
 *                   A leading :: calls into the struct Math, or into Coarse for a 16-bit result.
 *                   %d is replaced by the argument slot that holds n. */
#ifndef HOP_CORE_OPERATION_TABLE_H
#define HOP_CORE_OPERATION_TABLE_H

// clang-format off
#define HOP_OPERATION_TABLE(ROW)                                                                   \
  /* An element from the node's pieces, the value of its form, and n. */                           \
  ROW(HOP_READ,       read,        0, SPECIAL,   0, NONE,    NULL)                                 \
  ROW(HOP_COUNTER,    counter,     0, SPECIAL,   1, NONE,    NULL)                                 \
  ROW(HOP_CONSTANT,   constant,    0, SPECIAL,   0, NONE,    NULL)                                 \
  /* a, reduced along the reduced axes by the hop_reducer n. Only in HOP_ROWS. */                  \
  ROW(HOP_FOLD,       fold,        1, SPECIAL,   1, NONE,    NULL)                                 \
  /* The scan n of a and b, and the coordinate of a's running extreme. Only in HOP_SCAN. */        \
  ROW(HOP_RUNNING,    running,     2, SPECIAL,   4, NONE,    NULL)                                 \
  ROW(HOP_RUNNING_PLACE, place,    1, SPECIAL,   1, NONE,    NULL)                                 \
  /* a, as it would be after a store and a load in the node's dtype. */                            \
  ROW(HOP_CAST,       to,          1, PLAIN,     1, NONE,    NULL)                                 \
  /* The low bits of an integer, as the node's narrower dtype. */                                  \
  ROW(HOP_WRAP,       wrap,        1, PLAIN,     1, NONE,    NULL)                                 \
  /* a, counted from the end if negative; -1 and a fault if not below |n|. With a negative n,      \
   * a negative a is a fault too. */                                                               \
  ROW(HOP_INDEX,      check_index, 1, PLAIN,     1, NONE,    NULL)                                 \
  /* The condition a is an integer. */                                                             \
  ROW(HOP_WHERE,      where,       3, PLAIN,     1, NONE,    "a ? b : c")                          \
                                                                                                   \
  ROW(HOP_NEGATE,     neg,         1, PLAIN,     1, NUMBERS, "negate(a)")                          \
  ROW(HOP_ABS,        abs,         1, PLAIN,     1, NUMBERS, "magnitude(a)")                       \
  ROW(HOP_SIGN,       sign,        1, PLAIN,     2, NUMBERS, "(a > 0) - (a < 0)")                  \
  ROW(HOP_FLOOR,      floor,       1, PLAIN,     1, FLOATS,  "floor(a)")                           \
  ROW(HOP_CEIL,       ceil,        1, PLAIN,     1, FLOATS,  "ceil(a)")                            \
  ROW(HOP_ROUND,      round,       1, PLAIN,     1, FLOATS,  "rint(a)")                            \
  ROW(HOP_TRUNC,      trunc,       1, PLAIN,     1, FLOATS,  "trunc(a)")                           \
  ROW(HOP_EXP,        exp,         1, FUNCTION, 16, FLOATS,  "::exp(a)")                           \
  ROW(HOP_EXP2,       exp2,        1, FUNCTION, 16, FLOATS,  "::exp2(a)")                          \
  ROW(HOP_EXPM1,      expm1,       1, FUNCTION, 24, FLOATS,  "::expm1(a)")                         \
  ROW(HOP_LOG,        log,         1, FUNCTION, 16, FLOATS,  "::log(a)")                           \
  ROW(HOP_LOG2,       log2,        1, FUNCTION, 24, FLOATS,  "::log2(a)")                          \
  ROW(HOP_LOG1P,      log1p,       1, FUNCTION, 24, FLOATS,  "::log1p(a)")                         \
  ROW(HOP_SQRT,       sqrt,        1, FUNCTION,  8, FLOATS,  "::sqrt(a)")                          \
  ROW(HOP_RSQRT,      rsqrt,       1, FUNCTION,  8, FLOATS,  "reciprocal_root(a)")                 \
  ROW(HOP_SINH,       sinh,        1, FUNCTION, 32, FLOATS,  "::sinh(a)")                          \
  ROW(HOP_COSH,       cosh,        1, FUNCTION, 24, FLOATS,  "::cosh(a)")                          \
  ROW(HOP_TANH,       tanh,        1, FUNCTION, 16, FLOATS,  "::tanh(a)")                          \
  ROW(HOP_SIGMOID,    sigmoid,     1, FUNCTION, 16, FLOATS,  "::sigmoid(a)")                       \
  ROW(HOP_SIN,        sin,         1, FUNCTION, 40, FLOATS,  "::sin(a)")                           \
  ROW(HOP_COS,        cos,         1, FUNCTION, 40, FLOATS,  "::cos(a)")                           \
  ROW(HOP_TAN,        tan,         1, FUNCTION, 40, FLOATS,  "tan(a)")                             \
  ROW(HOP_ASIN,       asin,        1, FUNCTION, 32, FLOATS,  "asin(a)")                            \
  ROW(HOP_ACOS,       acos,        1, FUNCTION, 32, FLOATS,  "acos(a)")                            \
  ROW(HOP_ATAN,       atan,        1, FUNCTION, 32, FLOATS,  "atan(a)")                            \
  ROW(HOP_ERF,        erf,         1, FUNCTION, 32, FLOATS,  "erf(a)")                             \
  ROW(HOP_ERFC,       erfc,        1, FUNCTION, 40, FLOATS,  "::erfc(a)")                          \
                                                                                                   \
  ROW(HOP_ADD,        add,         2, PLAIN,     1, NUMBERS, "add(a, b)")                          \
  ROW(HOP_SUBTRACT,   sub,         2, PLAIN,     1, NUMBERS, "subtract(a, b)")                     \
  ROW(HOP_MULTIPLY,   mul,         2, PLAIN,     1, NUMBERS, "multiply(a, b)")                     \
  ROW(HOP_DIVIDE,     div,         2, PLAIN,     8, FLOATS,  "::divide(a, b)")                     \
  /* The quotient is rounded down, so the remainder has b's sign. For an integer b of 0 both       \
   * are 0. */                                                                                     \
  ROW(HOP_FLOOR_DIVIDE, floor_divide, 2, FUNCTION, 40, NUMBERS, "floored_quotient(a, b)")          \
  ROW(HOP_REMAINDER,  remainder,   2, FUNCTION, 40, NUMBERS, "floored_remainder(a, b)")            \
  ROW(HOP_ATAN2,      atan2,       2, FUNCTION, 40, FLOATS,  "atan2(a, b)")                        \
  /* An integer's negative power is 0, unless it is 1 or -1. */                                    \
  ROW(HOP_POWER,      pow,         2, PLAIN,    40, NUMBERS, "::power(a, b)")                      \
  /* A NaN wins. */                                                                                \
  ROW(HOP_GREATER_OF, maximum,     2, PLAIN,     1, NUMBERS, "extreme<true>(a, b)")                \
  ROW(HOP_LESSER_OF,  minimum,     2, PLAIN,     1, NUMBERS, "extreme<false>(a, b)")               \
                                                                                                   \
  ROW(HOP_BIT_AND,    bitwise_and, 2, PLAIN,     1, INT64,   "a & b")                              \
  ROW(HOP_BIT_OR,     bitwise_or,  2, PLAIN,     1, INT64,   "a | b")                              \
  ROW(HOP_BIT_XOR,    bitwise_xor, 2, PLAIN,     1, INT64,   "a ^ b")                              \
  /* A count that is negative or past 63 shifts every bit out. */                                  \
  ROW(HOP_LEFT_SHIFT, left_shift,  2, PLAIN,     2, INT64,   "shifted_left(a, b)")                 \
  ROW(HOP_RIGHT_SHIFT, right_shift, 2, PLAIN,     2, INT64,   "shifted_right(a, b)")               \
                                                                                                   \
  ROW(HOP_IS_NAN,     isnan,       1, TEST,      1, NUMBERS, "a != a")                             \
  ROW(HOP_EQUAL,      eq,          2, TEST,      1, HALVES_TOO, "a == b")                          \
  ROW(HOP_NOT_EQUAL,  ne,          2, TEST,      1, NUMBERS, "a != b")                             \
  ROW(HOP_LESS,       lt,          2, TEST,      1, NUMBERS, "a < b")                              \
  ROW(HOP_AT_MOST,    le,          2, TEST,      1, NUMBERS, "a <= b")                             \
  /* The operands of these may have any types. */                                                  \
  ROW(HOP_NOT,        not,         1, TEST,      1, BOOL,    "a == 0")                             \
  ROW(HOP_AND,        and,         2, TEST,      1, BOOL,    "(a != 0) & (b != 0)")                \
  ROW(HOP_OR,         or,          2, TEST,      1, BOOL,    "(a != 0) | (b != 0)")                \
  ROW(HOP_XOR,        xor,         2, TEST,      1, BOOL,    "(a != 0) ^ (b != 0)")                \
                                                                                                   \
  /* 64 random bits: element a of the sequence with key n. */                                      \
  ROW(HOP_RANDOM,     random,      1, DRAW,     40, INT64,   "random_bits(args.constant[%d], a)")  \
  /* Random bits a as a fraction with n significant binary digits, as a standard normal value, */  \
  /* and as an integer from 0 to n - 1, with n unsigned. */                                        \
  ROW(HOP_UNIFORM,    uniform,     1, DRAW,      1, INT64,   "random_uniform(a, args.constant[%d])")\
  ROW(HOP_NORMAL,     normal,      1, DRAW,     40, INT64,   "random_normal(a)")                   \
  ROW(HOP_BELOW,      below,       1, DRAW,      1, INT64,                                         \
      "multiply_high((u64)a, args.constant[%d])")
// clang-format on

#endif
