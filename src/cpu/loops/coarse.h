/* Quicker loops on float32, for values that end in 16 bits: see hop_node. They err by less than a
 * hundredth of such a float's last place. table.c includes this after sum.h and real.h. */
#include "cpu/loops/lanes.h"

/* ---- Exponentials ---- */

/* Gives y, and sets k as nearest_exponent does, such that e^x is 2^k * y. The polynomial is a
 * minimax fit, and takes its terms in pairs, which do not wait for each other. */
INLINE float coarse_exp(float x, u32 *k) {
  const float power = x * (float)M_LOG2E, f = power - nearest_exponent_float32(power, k),
              square = f * f;
  const float rest =
      (0.240222421f + 0.0555073374f * f) + square * (0.00967151281f + 0.00132647272f * f);
  return (1 + 0.693146978f * f) + square * rest;
}

/* e^x, or e^-|x| if `decays`. */
INLINE void coarse_exps(float *out, const float *x, bool decays) {
  const float reach = 170; /* as for exps */
  if (__builtin_expect(have_normal_exps_float32(x), true)) {
    LANES (i, CHUNK) {
      u32 k;
      const float near_one = coarse_exp(decays ? -abs_float32(x[i]) : x[i], &k);
      out[i] = scaled_within_range_float32(near_one, k);
    }
    return;
  }
  float held[CHUNK];
  all_within_float32(held, x, -reach, reach);
  LANES (i, CHUNK) {
    u32 k;
    const float near_one = coarse_exp(decays ? -abs_float32(held[i]) : held[i], &k);
    out[i] = scaled_float32(near_one, k);
  }
}

INLINE void coarse_sigmoids(float *out, const float *x) {
  float small[CHUNK];
  coarse_exps(small, x, true);
  LANES (i, CHUNK) out[i] = (x[i] < 0 ? small[i] : 1) / (1 + small[i]);
}

CHUNK_LOOP(each_coarse_exp, float, float, float, coarse_exps(out, x, false))
CHUNK_LOOP(each_coarse_sigmoid, float, float, float, coarse_sigmoids(out, x))

/* ---- Sums ---- */

enum { TERMS_IN_FLOAT32 = 16, FLOATS_IN_A_REGISTER = REGISTER_BYTES / sizeof(float) };

/* Adds up `count` chunks that lie `step` apart. */
INLINE void add_chunks(float sums[HOP_CHUNK], const float *values, int64_t count, int64_t step) {
  register_float32 held[HOP_CHUNK / FLOATS_IN_A_REGISTER];
  UNROLLED (i, HOP_CHUNK / FLOATS_IN_A_REGISTER) held[i] = ((const register_float32 *)values)[i];
  while (--count) {
    values += step;
    UNROLLED (i, HOP_CHUNK / FLOATS_IN_A_REGISTER) held[i] += ((const register_float32 *)values)[i];
  }
  UNROLLED (i, HOP_CHUNK / FLOATS_IN_A_REGISTER) ((register_float32 *)sums)[i] = held[i];
}

static void coarse_sum_across_float32(const hop_fold *given) {
  hop_fold fold = *given;
  const float *values = fold.values;
  double *totals = fold.totals;
  const int64_t whole = fold.columns & -HOP_CHUNK;
  for (int64_t row = 0; row < fold.rows; row += TERMS_IN_FLOAT32) {
    for (int64_t at = 0; at < whole; at += HOP_CHUNK) {
      float sums[HOP_CHUNK];
      add_chunks(sums, values + row * fold.row_step + at,
                 hop_min(fold.rows - row, TERMS_IN_FLOAT32), fold.row_step);
      LANES (i, HOP_CHUNK) totals[at + i] += sums[i];
    }
  }
  fold.values = values + whole;
  fold.totals = totals + whole;
  fold.columns -= whole;
  if (fold.columns) sum_across_float32(&fold);
}

static void coarse_sum_along_float32(const hop_fold *given) {
  const hop_fold fold = *given;
  for (int64_t row = 0; row < fold.rows; row++) {
    const float *values = (const float *)fold.values + row * fold.row_step;
    double lanes[SUM_LANES] = {0};
    for (int64_t left = fold.columns / HOP_CHUNK; left > 0; left -= TERMS_IN_FLOAT32) {
      const int64_t count = hop_min(left, TERMS_IN_FLOAT32);
      float sums[HOP_CHUNK], fewer[SUM_LANES];
      add_chunks(sums, values, count, HOP_CHUNK);
      LANES (i, SUM_LANES)
        fewer[i] =
            (sums[i] + sums[i + SUM_LANES]) + (sums[i + 2 * SUM_LANES] + sums[i + 3 * SUM_LANES]);
      add_lanes(lanes, (const char *[]){(const char *)fewer}, 1, 0, HOP_FLOAT32);
      values += count * HOP_CHUNK;
    }
    for (int64_t left = fold.columns % HOP_CHUNK / SUM_LANES; left--; values += SUM_LANES)
      add_lanes(lanes, (const char *[]){(const char *)values}, 1, 0, HOP_FLOAT32);
    ((double *)fold.totals)[row] += join_lanes(lanes, values, fold.columns, HOP_FLOAT32);
  }
}
