/* Compiles kernels/numeric.h as C, so that the host converts values exactly as a GPU does. It also
 * has small helpers for integers. */
#ifndef HOP_CORE_NUMERIC_H
#define HOP_CORE_NUMERIC_H

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;
#define DEV static inline
#include "kernels/numeric.h"
#undef DEV

static inline int64_t hop_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t hop_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t hop_abs(int64_t a) { return a < 0 ? -a : a; }
/* For a >= 0 and b > 0. */
static inline int64_t hop_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
/* The greatest common divisor, for a >= 0 and b >= 0. */
static inline int64_t hop_common_divisor(int64_t a, int64_t b) {
  return b ? hop_common_divisor(b, a % b) : a;
}

#endif
