/* Every inner loop, for the instruction set that this file is compiled for. */
#include "cpu/loops/convert.h"
#include "cpu/loops/indices.h"
#include "cpu/loops/matmul.h"
#include "cpu/loops/move.h"
#include "cpu/loops/planes.h"
#include "cpu/loops/product.h"
#include "cpu/loops/sum.h"

#include "cpu/loops/dot.h"

static const double FACTORIALS[] = {1,
                                    1,
                                    2,
                                    6,
                                    24,
                                    120,
                                    720,
                                    5040,
                                    40320,
                                    362880,
                                    3628800,
                                    39916800,
                                    479001600,
                                    6227020800,
                                    87178291200,
                                    1307674368000,
                                    20922789888000,
                                    355687428096000};
#define LARGEST_ANGLE 0x1p20f

/* This comes first, since some float32 functions work in float64. */
#define Real double
#define Bits uint64_t
#define NAMED(name) name##_float64
#define ON_VECTORS(name) X86(name##_pd)
#include "cpu/loops/real.h"

#define Real float
#define Bits uint32_t
#define NAMED(name) name##_float32
#define ON_VECTORS(name) X86(name##_ps)
#include "cpu/loops/real.h" // NOLINT(readability-duplicate-include)

#include "cpu/loops/coarse.h"
#include "cpu/loops/integer.h"

#define Key int8_t
#define Bits uint8_t
#define NAMED(name) name##_1
#include "cpu/loops/extreme.h"

#define Key int16_t
#define Bits uint16_t
#define NAMED(name) name##_2
#include "cpu/loops/extreme.h"

#define TALLIED
#define Key int32_t
#define Bits uint32_t
#define NAMED(name) name##_4
#include "cpu/loops/extreme.h"

#define Key int64_t
#define Bits uint64_t
#define NAMED(name) name##_8
#include "cpu/loops/extreme.h"

#define CONVOLVES
#define Number float
#define Bits uint32_t
#define NAMED(name) name##_float32
#include "cpu/loops/weighted_sum.h"

#define CONVOLVES
#define Number double
#define Bits uint64_t
#define NAMED(name) name##_float64
#include "cpu/loops/weighted_sum.h"

#define Number uint64_t /* which wraps around */
#define NAMED(name) name##_int64
#include "cpu/loops/weighted_sum.h"

#define WEIGHED
#define Value float
#define Mark int32_t
#define NAMED(name) name##_float32
#include "cpu/loops/taps.h"

#define WEIGHED
#define Value double
#define Mark int64_t
#define NAMED(name) name##_float64
#include "cpu/loops/taps.h"

#define Value int64_t
#define Mark int64_t
#define NAMED(name) name##_int64
#include "cpu/loops/taps.h"

#define FLOATS(name) [HOP_FLOAT32] = name##_float32, [HOP_FLOAT64] = name##_float64
#define WIDTHS(name)                                                                               \
  { [1] = name##_1, [2] = name##_2, [4] = name##_4, [8] = name##_8 }
#define FOLDER(name, suffix)                                                                       \
  { name##_across_##suffix, name##_along_##suffix }

/* The loops that a row of core/operation_table.h asks for. */
#define ON_NONE(name) NULL
#define ON_BOOL(name) [HOP_BOOL] = name##_bool
#define ON_INT64(name) [HOP_INT64] = name##_int64
#define ON_FLOATS(name) FLOATS(name)
#define ON_NUMBERS(name) FLOATS(name), ON_INT64(name)
#define ON_HALVES_TOO(name)                                                                        \
  ON_NUMBERS(name), [HOP_FLOAT16] = name##_float16, [HOP_BFLOAT16] = name##_bfloat16
#define COMPUTE(operation, name, arity, kind, cost, loops, device)                                 \
  [operation] = {ON_##loops(each_##name)},

#define BY_WIDTH(name, Element)                                                                    \
  (sizeof(Element) == 1 ? name##_1 : sizeof(Element) == 2 ? name##_2 : name##_4)
#define NARROW(dtype, name, Element, ...)                                                          \
  [dtype] = {[HOP_BIT_AND] = BY_WIDTH(each_bitwise_and, Element),                                  \
             [HOP_BIT_OR] = BY_WIDTH(each_bitwise_or, Element),                                    \
             [HOP_BIT_XOR] = BY_WIDTH(each_bitwise_xor, Element),                                  \
             [HOP_NEGATE] = BY_WIDTH(each_neg, Element),                                           \
             [HOP_ADD] = BY_WIDTH(each_add, Element),                                              \
             [HOP_SUBTRACT] = BY_WIDTH(each_sub, Element),                                         \
             [HOP_MULTIPLY] = BY_WIDTH(each_mul, Element),                                         \
             [HOP_LEFT_SHIFT] = BY_WIDTH(each_left_shift, Element),                                \
             [HOP_EQUAL] = BY_WIDTH(each_eq, Element),                                             \
             [HOP_NOT_EQUAL] = BY_WIDTH(each_ne, Element),                                         \
             [HOP_LESS] = each_lt_##name,                                                          \
             [HOP_AT_MOST] = each_le_##name,                                                       \
             [HOP_ABS] = each_abs_##name,                                                          \
             [HOP_RIGHT_SHIFT] = each_right_shift_##name,                                          \
             [HOP_GREATER_OF] = each_maximum_##name,                                               \
             [HOP_LESSER_OF] = each_minimum_##name,                                                \
             [HOP_SIGN] = each_sign_##name},
#define TO_INT64(dtype, name, ...) [dtype] = {[HOP_INT64] = name##_to_int64},
#define FROM_INT64(dtype, name, ...) [dtype] = int64_to_##name,
#define TO_FLOAT32(dtype, name, ...) [dtype] = {[HOP_FLOAT32] = name##_to_float32},
#define FROM_FLOAT32(dtype, name, ...) [dtype] = float32_to_##name,
#define FROM_FLOAT64(dtype, name, ...) [dtype] = float64_to_##name,
#define WRAP(dtype, name, Element, ...) [dtype] = BY_WIDTH(wrap_to, Element),
#define INDICES(dtype, name, ...) [dtype] = read_indices_##name,

#ifndef HOP_LOOPS
#define HOP_LOOPS hop_loops_baseline
#endif

const hop_loops HOP_LOOPS = {
    .convert = {[HOP_FLOAT16] = {[HOP_FLOAT32] = float16_to_float32},
                [HOP_BFLOAT16] = {[HOP_FLOAT32] = bfloat16_to_float32},
                [HOP_FLOAT32] = {[HOP_FLOAT16] = float32_to_float16,
                                 [HOP_BFLOAT16] = float32_to_bfloat16,
                                 [HOP_FLOAT64] = float32_to_float64,
                                 [HOP_BOOL] = float32_to_bool,
                                 [HOP_UINT8] = float32_to_uint8,
                                 HOP_EACH_FLOAT8(FROM_FLOAT32)},
                [HOP_FLOAT64] = {[HOP_FLOAT16] = float64_to_float16,
                                 [HOP_BFLOAT16] = float64_to_bfloat16,
                                 [HOP_FLOAT32] = float64_to_float32,
                                 [HOP_INT64] = float64_to_int64,
                                 [HOP_BOOL] = float64_to_bool,
                                 HOP_EACH_FLOAT8(FROM_FLOAT64)},
                [HOP_INT64] = {[HOP_FLOAT16] = int64_to_float16,
                               [HOP_BFLOAT16] = int64_to_bfloat16,
                               FLOATS(int64_to),
                               [HOP_BOOL] = int64_to_bool,
                               [HOP_UINT64] = same_64_bits,
                               HOP_EACH_NARROW_INTEGER(FROM_INT64) HOP_EACH_FLOAT8(FROM_INT64)},
                [HOP_UINT64] = {[HOP_INT64] = same_64_bits},
                [HOP_BOOL] = {[HOP_FLOAT32] = bool_to_float32, [HOP_INT64] = bool_to_int64},
                HOP_EACH_NARROW_INTEGER(TO_INT64)
                    HOP_EACH_FLOAT8(TO_FLOAT32)[HOP_UINT8][HOP_FLOAT32] = uint8_to_float32},
    .compute = {HOP_OPERATION_TABLE(COMPUTE)},
    .coarse_exp = each_coarse_exp,
    .coarse_sigmoid = each_coarse_sigmoid,
    .narrow = {[HOP_BOOL] = {[HOP_BIT_AND] = each_and_bool,
                             [HOP_BIT_OR] = each_or_bool,
                             [HOP_BIT_XOR] = each_xor_bool},
               [HOP_FLOAT16] = {[HOP_NEGATE] = each_neg_half, [HOP_ABS] = each_abs_half},
               [HOP_BFLOAT16] = {[HOP_NEGATE] = each_neg_half, [HOP_ABS] = each_abs_half},
               HOP_EACH_NARROW_INTEGER(NARROW)},
    .chain = {FLOATS(run_chain)},
    .wrap = {HOP_EACH_NARROW_INTEGER(WRAP)},
    .where = WIDTHS(where),
    .where_equal = {[HOP_FLOAT16] = where_equal_float16,
                    [HOP_BFLOAT16] = where_equal_bfloat16,
                    FLOATS(where_equal)},
    .match = {[HOP_FLOAT16] = match_float16, [HOP_BFLOAT16] = match_bfloat16, FLOATS(match)},
    .count_on = count_on,
    .splat = splat,
    .stream = stream,
    .move = WIDTHS(move),
    .dot = {[HOP_BFLOAT16] = FOLDER(dot, bfloat16), [HOP_FLOAT32] = FOLDER(dot, float32)},
    .sum = {[HOP_FLOAT16] = FOLDER(sum, float16),
            [HOP_BFLOAT16] = FOLDER(sum, bfloat16),
            [HOP_FLOAT32] = FOLDER(sum, float32),
            [HOP_FLOAT64] = FOLDER(sum, float64),
            [HOP_INT64] = FOLDER(sum, int64)},
    .coarse_sum = FOLDER(coarse_sum, float32),
    .product = {[HOP_FLOAT32] = FOLDER(product, float32),
                [HOP_FLOAT64] = FOLDER(product, float64),
                [HOP_INT64] = FOLDER(product, int64)},
    .scatter =
        {[HOP_FLOAT16] = scatter_float16, [HOP_BFLOAT16] = scatter_bfloat16, FLOATS(scatter)},
    .read_indices = {[HOP_INT64] = read_indices_int64, HOP_EACH_NARROW_INTEGER(INDICES)},
    .extreme = {[1] = FOLDER(extreme, 1),
                [2] = FOLDER(extreme, 2),
                [4] = FOLDER(extreme, 4),
                [8] = FOLDER(extreme, 8)},
    .tally = {[4] = FOLDER(tally, 4), [8] = FOLDER(tally, 8)},
    .unrank = WIDTHS(unrank),
    .weigh_taps = {FLOATS(weigh_taps)},
    .greatest_tap = {ON_NUMBERS(greatest_tap)},
    .winning_tap = {ON_NUMBERS(winning_tap)},
    .weigh = {ON_NUMBERS(weigh)},
    .stencil = {FLOATS(stencil)},
    .stencil_lanes = {FLOATS(stencil_lanes)},
    .correlate = {FLOATS(correlate)},
    .convolve_plane = convolve_plane,
    .matmul = MATMUL_LOOP,
    .matmul_strip = STRIP,
};
