/* Sums. Floats of every width are added as doubles, in an order that is fixed here. */
#include "cpu/loops/lanes.h"

enum { SUM_LANES = HOP_SUM_LANES, PREFETCH_BYTES = 4096, MOST_ROWS_AHEAD = 32 };

INLINE double term(const void *values, int64_t i, hop_dtype dtype) {
  switch (dtype) {
  case HOP_FLOAT16: return float16_value(((const u16 *)values)[i]);
  case HOP_BFLOAT16: return bfloat16_value(((const u16 *)values)[i]);
  case HOP_FLOAT32: return ((const float *)values)[i];
  default: return ((const double *)values)[i];
  }
}

#ifdef __AVX512F__
INLINE __m512d eight_terms(const void *values, int64_t at, hop_dtype dtype) {
  if (dtype == HOP_FLOAT64) return _mm512_loadu_pd((const double *)values + at);
  if (dtype == HOP_FLOAT32) return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)values + at));
  __m128i halves = _mm_loadu_si128((const void *)((const u16 *)values + at));
  return _mm512_cvtps_pd(dtype == HOP_FLOAT16
                             ? _mm256_cvtph_ps(halves)
                             : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}
#endif

#ifdef __AVX2__
INLINE __m256d four_terms(const void *values, int64_t at, hop_dtype dtype) {
  if (dtype == HOP_FLOAT64) return _mm256_loadu_pd((const double *)values + at);
  if (dtype == HOP_FLOAT32) return _mm256_cvtps_pd(_mm_loadu_ps((const float *)values + at));
  __m128i halves = _mm_loadl_epi64((const void *)((const u16 *)values + at));
  return _mm256_cvtps_pd(dtype == HOP_FLOAT16
                             ? _mm_cvtph_ps(halves)
                             : (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), halves));
}
#endif

/* Adds the lanes from `at` on of each row in turn. */
INLINE void add_lanes(double *totals, const char *const *rows, int count, int64_t at,
                      hop_dtype dtype) {
#ifdef __AVX512F__
  /* Multiplying by 1 changes nothing, but on AMD's processors the adders are busy converting. */
  UNROLLED (half, 2) {
    const int i = half * 8;
    __m512d sums = _mm512_loadu_pd(totals + i);
    UNROLLED (row, count)
      sums = _mm512_fmadd_pd(eight_terms(rows[row], at + i, dtype), _mm512_set1_pd(1), sums);
    _mm512_storeu_pd(totals + i, sums);
  }
#elif defined __AVX2__
  UNROLLED (quarter, 4) {
    const int i = quarter * 4;
    __m256d sums = _mm256_loadu_pd(totals + i);
    UNROLLED (row, count) sums += four_terms(rows[row], at + i, dtype);
    _mm256_storeu_pd(totals + i, sums);
  }
#else
  float widened[ROWS_AT_ONCE][SUM_LANES];
  UNROLLED (row, count)
    if (dtype == HOP_FLOAT16) widen_float16(widened[row], (const u16 *)rows[row] + at, SUM_LANES);
  LANES (i, SUM_LANES) {
    double sum = totals[i];
    UNROLLED (row, count)
      sum += dtype == HOP_FLOAT16 ? widened[row][i] : term(rows[row], at + i, dtype);
    totals[i] = sum;
  }
#endif
}

INLINE const char *row_of(const hop_fold *fold, int64_t row, int width) {
  if (fold->picks) row = (fold->picks[row] >> HOP_ROW_BITS) - fold->first_pick;
  return (const char *)fold->values + row * fold->row_step * width;
}

/* Adds `count` rows to the same totals, which meanwhile stay in registers. Rows may lie anywhere,
 * so the processor is told which come `ahead`. */
INLINE void add_rows(const hop_fold *fold, int64_t row, int count, int64_t ahead, hop_dtype dtype,
                     int width) {
  const char *values[ROWS_AT_ONCE], *later[ROWS_AT_ONCE];
  for (int i = 0; i < count; i++) {
    values[i] = row_of(fold, row + i, width);
    later[i] = row_of(fold, hop_min(row + i + ahead, fold->rows - 1), width);
  }
  double *totals = fold->totals;
  if (fold->picks) totals += (fold->picks[row] & ((1 << HOP_ROW_BITS) - 1)) * fold->columns;
  int64_t at = 0;
  for (; at + SUM_LANES <= fold->columns; at += SUM_LANES) {
    UNROLLED (i, count) __builtin_prefetch(later[i] + at * width, 0, 2);
    add_lanes(totals + at, values, count, at, dtype);
  }
  for (int i = 0; i < count; i++) {
    __builtin_prefetch(later[i] + at * width, 0, 2);
    for (int j = 0; j < (fold->columns & (SUM_LANES - 1)); j++)
      totals[at + j] += term(values[i], at + j, dtype);
  }
}

INLINE bool go_together(const hop_fold *fold, int64_t row) {
  if (row + ROWS_AT_ONCE > fold->rows || fold->columns < SUM_LANES) return false;
  int64_t differences = 0;
  for (int i = 1; fold->picks && i < ROWS_AT_ONCE; i++)
    differences |= fold->picks[row] ^ fold->picks[row + i];
  return !(differences & ((1 << HOP_ROW_BITS) - 1));
}

/* For rows that are too short for vectors. */
INLINE void add_short_picks(hop_fold fold, int64_t columns, hop_dtype dtype, int width) {
  for (int64_t row = 0; row < fold.rows; row++) {
    __builtin_prefetch(row_of(&fold, hop_min(row + MOST_ROWS_AHEAD, fold.rows - 1), width));
    const char *values = row_of(&fold, row, width);
    double *totals =
        (double *)fold.totals + (fold.picks[row] & ((1 << HOP_ROW_BITS) - 1)) * columns;
    ONE_BY_ONE (i, columns) totals[i] += term(values, i, dtype);
  }
}

INLINE void sum_across(hop_fold fold, hop_dtype dtype, int width) {
  if (fold.picks && fold.columns <= 4) {
    switch (fold.columns) {
    case 1: add_short_picks(fold, 1, dtype, width); break;
    case 2: add_short_picks(fold, 2, dtype, width); break;
    case 3: add_short_picks(fold, 3, dtype, width); break;
    default: add_short_picks(fold, 4, dtype, width);
    }
    return;
  }
  int64_t ahead = clamped(PREFETCH_BYTES / (fold.columns * width), ROWS_AT_ONCE, MOST_ROWS_AHEAD);
  for (int64_t row = 0; row < fold.rows;) {
    if (go_together(&fold, row)) {
      add_rows(&fold, row, ROWS_AT_ONCE, ahead, dtype, width);
      row += ROWS_AT_ONCE;
    } else {
      add_rows(&fold, row++, 1, ahead, dtype, width);
    }
  }
}

/* As the lanes are halved, a piece of the `last` values of a row joins them at each size. */
INLINE double join_lanes(double *lanes, const void *last, int64_t columns, hop_dtype dtype) {
  int at = 0;
#ifdef __AVX2__ /* The compiler would go through memory, and wait for it. */
  __m256d low = _mm256_loadu_pd(lanes) + _mm256_loadu_pd(lanes + 8);
  __m256d high = _mm256_loadu_pd(lanes + 4) + _mm256_loadu_pd(lanes + 12);
  if (columns & 8) {
    low += four_terms(last, 0, dtype);
    high += four_terms(last, 4, dtype);
    at += 8;
  }
  low += high;
  if (columns & 4) {
    low += four_terms(last, at, dtype);
    at += 4;
  }
  __m128d pair = _mm256_castpd256_pd128(low) + _mm256_extractf128_pd(low, 1);
  if (columns & 2) {
    pair += _mm_setr_pd(term(last, at, dtype), term(last, at + 1, dtype));
    at += 2;
  }
  return columns & 1 ? pair[0] + pair[1] + term(last, at, dtype) : pair[0] + pair[1];
#else
  UNROLLED (round, 4) {
    const int half = SUM_LANES / 2 >> round;
    for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    if (!(columns & half)) continue;
    for (int i = 0; i < half; i++) lanes[i] += term(last, at + i, dtype);
    at += half;
  }
  return lanes[0];
#endif
}

INLINE void sum_along(hop_fold fold, hop_dtype dtype, int width) {
  for (int64_t row = 0; row < fold.rows; row++) {
    const char *values = (const char *)fold.values + row * fold.row_step * width;
    double lanes[SUM_LANES] = {0};
    int64_t at = 0;
    for (; dtype == HOP_FLOAT32 && at + HOP_CHUNK <= fold.columns; at += HOP_CHUNK)
      UNROLLED (i, HOP_CHUNK / SUM_LANES)
        add_lanes(lanes, &values, 1, at + i * (int64_t)SUM_LANES, dtype);
    for (; at + SUM_LANES <= fold.columns; at += SUM_LANES) add_lanes(lanes, &values, 1, at, dtype);
    ((double *)fold.totals)[row] += join_lanes(lanes, values + at * width, fold.columns, dtype);
  }
}

#define SUMS(across, along, dtype, width)                                                          \
  static void across(const hop_fold *fold) { sum_across(*fold, dtype, width); }                    \
  static void along(const hop_fold *fold) { sum_along(*fold, dtype, width); }
SUMS(sum_across_float16, sum_along_float16, HOP_FLOAT16, 2)
SUMS(sum_across_bfloat16, sum_along_bfloat16, HOP_BFLOAT16, 2)
SUMS(sum_across_float32, sum_along_float32, HOP_FLOAT32, 4)
SUMS(sum_across_float64, sum_along_float64, HOP_FLOAT64, 8)

INLINE void add_piece(double *restrict totals, const void *restrict values, int64_t at, int size,
                      hop_dtype dtype) {
  LANES (i, size) totals[i] += term(values, at + i, dtype);
}

/* A row ends in pieces of 8, 4, 2 and 1. A masked vector would overlap the next row, whose load
 * would then wait for this store. */
INLINE void scatter_rows(double *totals, const char *values, const int64_t *rows, int64_t count,
                         int64_t columns, hop_dtype dtype, int width) {
  for (int64_t row = 0, at = 0; row < count; row++) {
    double *to = totals + rows[row] * columns;
    for (int64_t left = columns / SUM_LANES; left--; to += SUM_LANES, at += SUM_LANES) {
      __builtin_prefetch(values + at * width + PREFETCH_BYTES, 0, 2);
      add_lanes(to, &values, 1, at, dtype);
    }
    UNROLLED (round, 4) {
      const int size = SUM_LANES / 2 >> round;
      if (!(columns & size)) continue;
      add_piece(to, values, at, size, dtype);
      to += size;
      at += size;
    }
  }
}

#define SCATTER(name, dtype, width)                                                                \
  static void name(double *totals, const void *values, const int64_t *rows, int64_t count,         \
                   int64_t columns) {                                                              \
    switch (columns) {                                                                             \
    case 1: scatter_rows(totals, values, rows, count, 1, dtype, width); break;                     \
    case 2: scatter_rows(totals, values, rows, count, 2, dtype, width); break;                     \
    default: scatter_rows(totals, values, rows, count, columns, dtype, width);                     \
    }                                                                                              \
  }
SCATTER(scatter_float16, HOP_FLOAT16, 2)
SCATTER(scatter_bfloat16, HOP_BFLOAT16, 2)
SCATTER(scatter_float32, HOP_FLOAT32, 4)
SCATTER(scatter_float64, HOP_FLOAT64, 8)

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
