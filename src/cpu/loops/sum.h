/* Sums. Floats of every width are added as doubles, in an order that is fixed here. */
#include "cpu/loops/lanes.h"

enum { SUM_LANES = 16, PREFETCH_BYTES = 2048, MOST_ROWS_AHEAD = 16 };

INLINE double term(const void *values, int64_t i, hop_dtype dtype) {
  switch (dtype) {
  case HOP_FLOAT16: return float16_value(((const u16 *)values)[i]);
  case HOP_BFLOAT16: return bfloat16_value(((const u16 *)values)[i]);
  case HOP_FLOAT32: return ((const float *)values)[i];
  default: return ((const double *)values)[i];
  }
}

INLINE void add_lanes(double *totals, const char *values, hop_dtype dtype) {
  float widened[SUM_LANES];
  if (dtype == HOP_FLOAT16) widen_float16(widened, (const u16 *)values, SUM_LANES);
  LANES (i, SUM_LANES) totals[i] += dtype == HOP_FLOAT16 ? widened[i] : term(values, i, dtype);
}

INLINE const char *row_of(const hop_fold *fold, int64_t row, int width) {
  if (fold->picks) row = (fold->picks[row] >> HOP_ROW_BITS) - fold->first_pick;
  return (const char *)fold->values + row * fold->row_step * width;
}

/* Rows may lie anywhere, so the processor is told which come next. */
INLINE void sum_across(hop_fold fold, hop_dtype dtype, int width) {
  int64_t ahead = clamped(PREFETCH_BYTES / (fold.columns * width), 1, MOST_ROWS_AHEAD);
  for (int64_t row = 0; row < fold.rows; row++) {
    const char *values = row_of(&fold, row, width);
    const char *later = row_of(&fold, hop_min(row + ahead, fold.rows - 1), width);
    double *totals = fold.totals;
    if (fold.picks) totals += (fold.picks[row] & ((1 << HOP_ROW_BITS) - 1)) * fold.columns;
    int64_t at = 0;
    for (; at + SUM_LANES <= fold.columns; at += SUM_LANES) {
      __builtin_prefetch(later + at * width);
      add_lanes(totals + at, values + at * width, dtype);
    }
    __builtin_prefetch(later + at * width);
    for (int left = fold.columns % SUM_LANES; left--; at++) totals[at] += term(values, at, dtype);
  }
}

INLINE void sum_along(hop_fold fold, hop_dtype dtype, int width) {
  for (int64_t row = 0; row < fold.rows; row++) {
    const char *values = (const char *)fold.values + row * fold.row_step * width;
    double lanes[SUM_LANES] = {0}, rest = 0;
    int64_t at = 0;
    for (; at + SUM_LANES <= fold.columns; at += SUM_LANES)
      add_lanes(lanes, values + at * width, dtype);
    for (int left = fold.columns % SUM_LANES; left--; at++) rest += term(values, at, dtype);
    _Pragma("GCC unroll 4") for (int half = SUM_LANES / 2; half; half /= 2) {
      for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    }
    ((double *)fold.totals)[row] += lanes[0] + rest;
  }
}

#define SUMS(across, along, dtype, width)                                                          \
  static void across(const hop_fold *fold) { sum_across(*fold, dtype, width); }                    \
  static void along(const hop_fold *fold) { sum_along(*fold, dtype, width); }
SUMS(sum_across_float16, sum_along_float16, HOP_FLOAT16, 2)
SUMS(sum_across_bfloat16, sum_along_bfloat16, HOP_BFLOAT16, 2)
SUMS(sum_across_float32, sum_along_float32, HOP_FLOAT32, 4)
SUMS(sum_across_float64, sum_along_float64, HOP_FLOAT64, 8)

static void sum_across_int64(const hop_fold *given) {
  const hop_fold fold = *given;
  const u64 *values = fold.values;
  for (int64_t row = 0; row < fold.rows; row++, values += fold.row_step)
    LANES (i, fold.columns) ((u64 *)fold.totals)[i] += values[i];
}

static void sum_along_int64(const hop_fold *fold) {
  const u64 *values = fold->values;
  for (int64_t row = 0; row < fold->rows; row++, values += fold->row_step) {
    u64 total = 0;
    for (int64_t i = 0; i < fold->columns; i++) total += values[i];
    ((u64 *)fold->totals)[row] += total;
  }
}
