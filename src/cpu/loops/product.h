/* Products, in an order that is fixed here. Integers wrap. Floats are multiplied as doubles, and a
 * total's tally is a further exponent of 2, since a partial product may overflow where the whole
 * does not. */
#include "cpu/loops/lanes.h"

/* A double within 2^±400 has room for another of those, or for this many floats. */
enum { PRODUCT_LANES = 16, FLOATS_AT_ONCE = 4 };

/* Brings `x` back within 2^±400 from up to 2^±1000. The smallest doubles stop at 2^-474. */
INLINE double rescaled(double x, int64_t *exponent) {
  const bool is_large = fabs(x) > 0x1p400, is_small = fabs(x) < 0x1p-400;
  *exponent += (is_large ? 600 : 0) - (is_small ? 600 : 0);
  return x * (is_large ? 0x1p-600 : is_small ? 0x1p600 : 1);
}

INLINE void multiply_by_floats(const hop_fold *fold, int64_t row, int count) {
  const float *values = (const float *)fold->values + row * fold->row_step;
  double *totals = fold->totals;
  LANES (i, fold->columns) {
    double product = 1;
    UNROLLED (j, count) product *= values[j * fold->row_step + i];
    totals[i] = rescaled(totals[i] * product, &fold->tallies[i]);
  }
}

static void product_across_float32(const hop_fold *given) {
  const hop_fold fold = *given;
  int64_t row = 0;
  for (; row + FLOATS_AT_ONCE <= fold.rows; row += FLOATS_AT_ONCE)
    multiply_by_floats(&fold, row, FLOATS_AT_ONCE);
  for (; row < fold.rows; row++) multiply_by_floats(&fold, row, 1);
}

/* Where the values are other totals, `marks` has their exponents. */
static void product_across_float64(const hop_fold *given) {
  const hop_fold fold = *given;
  double *totals = fold.totals;
  for (int64_t row = 0, at = 0; row < fold.rows; row++, at += fold.row_step) {
    LANES (i, fold.columns) {
      int64_t exponent = fold.tallies[i];
      const double factor = rescaled(((const double *)fold.values)[at + i], &exponent);
      totals[i] = rescaled(totals[i] * factor, &exponent);
      fold.tallies[i] = exponent;
    }
    if (fold.marks)
      LANES (i, fold.columns) fold.tallies[i] += fold.marks[at + i];
  }
}

/* Takes each row as a matrix of PRODUCT_LANES columns and a shorter last row. */
INLINE void multiply_along(const hop_fold *fold, void (*across)(const hop_fold *), int64_t width) {
  const int64_t full_rows = fold->columns / PRODUCT_LANES;
  for (int64_t row = 0; row < fold->rows; row++) {
    const char *values = (const char *)fold->values + row * fold->row_step * width;
    double lanes[PRODUCT_LANES];
    int64_t exponents[PRODUCT_LANES] = {fold->tallies[row]};
    LANES (i, PRODUCT_LANES) lanes[i] = 1;
    lanes[0] = ((double *)fold->totals)[row];
    across(
        &(hop_fold){lanes, values, full_rows, PRODUCT_LANES, PRODUCT_LANES, .tallies = exponents});
    across(&(hop_fold){lanes, values + full_rows * PRODUCT_LANES * width, 1,
                       fold->columns % PRODUCT_LANES, .tallies = exponents});
    UNROLLED (round, 4) {
      const int half = PRODUCT_LANES / 2 >> round;
      for (int i = 0; i < half; i++) {
        exponents[i] += exponents[half + i];
        lanes[i] = rescaled(lanes[i] * lanes[half + i], &exponents[i]);
      }
    }
    ((double *)fold->totals)[row] = lanes[0];
    fold->tallies[row] = exponents[0];
  }
}

static void product_along_float32(const hop_fold *fold) {
  multiply_along(fold, product_across_float32, sizeof(float));
}

static void product_along_float64(const hop_fold *fold) {
  multiply_along(fold, product_across_float64, sizeof(double));
}

static void product_across_int64(const hop_fold *given) {
  const hop_fold fold = *given;
  const u64 *values = fold.values;
  for (int64_t row = 0; row < fold.rows; row++, values += fold.row_step)
    LANES (i, fold.columns) ((u64 *)fold.totals)[i] *= values[i];
}

static void product_along_int64(const hop_fold *fold) {
  const u64 *values = fold->values;
  for (int64_t row = 0; row < fold->rows; row++, values += fold->row_step) {
    u64 total = 1;
#pragma omp simd reduction(* : total)
    for (int64_t i = 0; i < fold->columns; i++) total *= values[i];
    ((u64 *)fold->totals)[row] *= total;
  }
}
