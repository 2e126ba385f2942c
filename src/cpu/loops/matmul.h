/* A block of a float32 matrix product, for the instruction sets that multiply and add in one
 * rounding. Each sum takes its terms in order, so they all give the same bits. */
#include "cpu/loops/lanes.h"

#if defined __AVX2__ || defined __aarch64__
#define MATMUL_LOOP multiply_block

#ifdef __aarch64__
#include <arm_neon.h>
#define FUSES
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#else
#define FUSES __attribute__((target("fma")))
#define MULTIPLY_ADD(a, b, c) X86(fmadd_ps)(a, b, c)
#endif

typedef float float_vector __attribute__((vector_size(REGISTER_BYTES), may_alias));
typedef float unaligned_vector __attribute__((vector_size(REGISTER_BYTES), aligned(4), may_alias));

/* The sums of HOP_MATMUL_ROWS rows of a strip take three quarters of the registers. */
enum {
  FLOATS_IN_A_VECTOR = REGISTER_BYTES / sizeof(float),
  VECTORS_IN_A_STRIP = REGISTER_BYTES == 32 ? 2 : 4,
  STRIP = VECTORS_IN_A_STRIP * FLOATS_IN_A_VECTOR,
};

FUSES INLINE void sum_strip(const hop_matmul_block *job, const float *const *a, const float *b,
                            int vectors, float_vector results[][VECTORS_IN_A_STRIP]) {
  float_vector sums[HOP_MATMUL_ROWS][VECTORS_IN_A_STRIP];
  UNROLLED (r, HOP_MATMUL_ROWS) {
    UNROLLED (v, vectors) sums[r][v] = (float_vector){0};
  }
  const float *end = b + job->terms * STRIP;
  int64_t at = 0, step = job->a_term_step;
  do {
    UNROLLED (r, HOP_MATMUL_ROWS) {
      float_vector factor = a[r][at] - (float_vector){0};
      UNROLLED (v, vectors)
        sums[r][v] = MULTIPLY_ADD(factor, ((const float_vector *)b)[v], sums[r][v]);
    }
    at += step;
    b += STRIP;
  } while (b != end);
  UNROLLED (r, HOP_MATMUL_ROWS) {
    UNROLLED (v, vectors) results[r][v] = sums[r][v];
  }
}

/* Inlined, they would not keep all their sums in registers. */
#define SUM_STRIP(name, vectors)                                                                   \
  FUSES __attribute__((noinline)) static void name(const hop_matmul_block *job,                    \
                                                   const float *const *a, const float *b,          \
                                                   float_vector results[][VECTORS_IN_A_STRIP]) {   \
    sum_strip(job, a, b, vectors, results);                                                        \
  }
SUM_STRIP(sum_whole_strip, VECTORS_IN_A_STRIP)
SUM_STRIP(sum_half_strip, VECTORS_IN_A_STRIP / 2)

INLINE void store_row(float *y, float_vector *sums, const float *addend, int64_t columns) {
  if (columns == STRIP) {
    UNROLLED (v, VECTORS_IN_A_STRIP) {
      float_vector sum = sums[v];
      if (addend) sum += ((const unaligned_vector *)addend)[v];
      ((unaligned_vector *)y)[v] = sum;
    }
    return;
  }
  if (addend) {
    float_vector more[VECTORS_IN_A_STRIP] = {0};
    memcpy(more, addend, columns * sizeof(float));
    UNROLLED (v, VECTORS_IN_A_STRIP) sums[v] += more[v];
  }
  memcpy(y, sums, columns * sizeof(float));
}

static void multiply_block(const hop_matmul_block *job) {
  float_vector sums[HOP_MATMUL_ROWS][VECTORS_IN_A_STRIP] = {0};
  for (int64_t row = 0; row < job->rows; row += HOP_MATMUL_ROWS) {
    const int64_t rows = hop_min(job->rows - row, HOP_MATMUL_ROWS);
    const float *a[HOP_MATMUL_ROWS]; /* of which those past the last repeat it */
    UNROLLED (r, HOP_MATMUL_ROWS) a[r] = job->a + (row + hop_min(r, rows - 1)) * job->a_row_step;
    for (int64_t column = 0; column < job->columns; column += STRIP) {
      const int64_t columns = hop_min(job->columns - column, STRIP);
      const float *b = job->b + column * job->terms;
      float *y = job->y + row * job->y_step + column;
      for (int64_t r = 0; r < rows; r++)
        UNROLLED (line, STRIP * (int)sizeof(float) / HOP_CACHE_LINE + 1)
          __builtin_prefetch((char *)(y + r * job->y_step) + (int64_t)line * HOP_CACHE_LINE);
      (columns > STRIP / 2 ? sum_whole_strip : sum_half_strip)(job, a, b, sums);
      for (int64_t r = 0; r < rows; r++)
        store_row(y + r * job->y_step, sums[r],
                  job->addend ? job->addend + (row + r) * job->addend_step + column : NULL,
                  columns);
    }
  }
}

#undef SUM_STRIP
#undef FUSES
#undef MULTIPLY_ADD
#else
#define MATMUL_LOOP NULL
enum { STRIP = 0 };
#endif
