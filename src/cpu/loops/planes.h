/* A depthwise convolution of small float32 planes, whose pixels are cache lines of channels. Much
 * of such a plane's windows is padding, which this skips. */
#include "cpu/loops/lanes.h"

typedef float lane_vector __attribute__((vector_size(REGISTER_BYTES), may_alias));

/* A long run's sums and a long run's weights fill all but two of 16 registers. */
enum { VECTORS_IN_A_PIXEL = HOP_CACHE_LINE / REGISTER_BYTES, LONG_RUN = 7, SHORT_RUN = 4 };

/* Neighbouring taps of a row share their loads: place p serves output p - t with tap t. */
INLINE void add_tap_run(lane_vector *sums, const lane_vector *values, int64_t first,
                        uint32_t inside, const lane_vector *weights, int outputs, int taps) {
  __asm__ volatile("" : "+r"(inside)); /* or the caller's loop is copied for each of its bits */
  lane_vector factors[LONG_RUN];
  UNROLLED (t, taps) factors[t] = weights[(int64_t)t * VECTORS_IN_A_PIXEL];
  UNROLLED (p, outputs + taps - 1) {
    if (__builtin_expect(!(inside >> p & 1), 0)) continue;
    lane_vector value = values[(first + p) * VECTORS_IN_A_PIXEL];
    UNROLLED (t, taps)
      if (p >= t && p - t < outputs) sums[p - t] += factors[t] * value;
  }
}

INLINE void convolve_run(const hop_plane *job, int64_t row, int64_t column, int64_t vector,
                         int outputs) {
  const int64_t top = row + job->top, first_tap = hop_max(-top, 0);
  const int64_t rows = hop_min(job->taps_down, job->x_rows - top) - first_tap;
  const lane_vector *values = (const lane_vector *)job->x + vector;
  lane_vector sums[LONG_RUN];
  UNROLLED (o, outputs) sums[o] = ((const lane_vector *)job->bias)[vector];

  for (int64_t tap = 0; tap < job->taps_across;) {
    const int64_t left = column + job->left + tap, remaining = job->taps_across - tap;
    const uint32_t inside = ~(~0u << clamped(job->x_columns - left, 0, 2 * LONG_RUN)) &
                            ~0u << clamped(-left, 0, 2 * LONG_RUN);
    int64_t first = (top + first_tap) * job->x_columns + left;
    int64_t weight = (first_tap * job->taps_across + tap) * VECTORS_IN_A_PIXEL + vector;
#define TAKE(taps)                                                                                 \
  for (int64_t r = 0; r < rows;                                                                    \
       r++, first += job->x_columns, weight += job->taps_across * VECTORS_IN_A_PIXEL)              \
    add_tap_run(sums, values, first, inside, (const lane_vector *)job->weights + weight, outputs,  \
                taps);                                                                             \
  tap += (taps)
    if (remaining >= LONG_RUN) {
      TAKE(LONG_RUN);
    } else if (remaining >= 3) {
      TAKE(3);
    } else if (remaining == 2) {
      TAKE(2);
    } else {
      TAKE(1);
    }
#undef TAKE
  }
  lane_vector *results =
      (lane_vector *)job->y + (row * job->y_columns + column) * VECTORS_IN_A_PIXEL + vector;
  UNROLLED (o, outputs) results[(int64_t)o * VECTORS_IN_A_PIXEL] = sums[o];
}

/* A run that passes the end of a row spills into the next, which is written later. */
static void convolve_plane(const hop_plane *given) {
  const hop_plane job = *given;
  int64_t vectors = VECTORS_IN_A_PIXEL;
  __asm__("" : "+r"(vectors)); /* or the runs are copied for each */
  for (int64_t row = 0; row < job.y_rows; row++)
    for (int64_t column = 0; column < job.y_columns;) {
      const int64_t remaining = job.y_columns - column;
      const bool is_long = remaining > SHORT_RUN && remaining != 2 * SHORT_RUN;
      for (int64_t vector = 0; vector < vectors; vector++) {
        if (is_long)
          convolve_run(&job, row, column, vector, LONG_RUN);
        else
          convolve_run(&job, row, column, vector, SHORT_RUN);
      }
      column += is_long ? LONG_RUN : SHORT_RUN;
    }
}
