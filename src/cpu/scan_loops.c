/* A scan is bound by the wait for each result before the next, and not by the instruction set, so
 * these loops are compiled once. */
#include "cpu/scan_loops.h"

#include <math.h>

#include "cpu/loops/lanes.h"

enum { FEWEST_SIDE_BY_SIDE = 8 };

/* With `exclusive` a constant, since GCC would not vectorize a loop that tests it. */
#define ADVANCE_LANES(Total, Extra, exclusive, each)                                               \
  LANES (lane, s.lanes) {                                                                          \
    __attribute__((unused)) const bool is_exclusive = exclusive;                                   \
    const int64_t at = s.start + i * s.step + lane;                                                \
    Total total = totals[lane];                                                                    \
    Extra extra = carried[lane];                                                                   \
    each;                                                                                          \
    totals[lane] = total, carried[lane] = extra;                                                   \
  }

/* Defines a scan of Values. `along` and `each` are statements that take elements from `at` on into
 * `total` and `extra`: `each` takes one, and `along` may take several and move `i` and `at` past
 * them. Rows that lie side by side advance together, which hides the waits. */
#define SCAN_WITH(name, Value, Total, Extra, first_total, along, each)                             \
  static void name(const hop_strip *given) {                                                       \
    const hop_strip s = *given;                                                                    \
    const Value *a = s.a, *b = s.b;                                                                \
    __typeof__(Value) *results = s.results;                                                        \
    __typeof__(Total) *totals = s.carried_totals;                                                  \
    __typeof__(Extra) *extras = s.extras, *carried = s.carried_extras;                             \
    (void)b, (void)extras;                                                                         \
    if (s.lane_step == 1 && s.lanes >= FEWEST_SIDE_BY_SIDE) {                                      \
      for (int64_t lane = 0; s.is_first && lane < s.lanes; lane++)                                 \
        totals[lane] = (first_total), carried[lane] = 0;                                           \
      for (int64_t i = 0; i < s.length; i++) {                                                     \
        if (s.is_exclusive) ADVANCE_LANES(Total, Extra, true, each)                                \
        if (!s.is_exclusive) ADVANCE_LANES(Total, Extra, false, each)                              \
      }                                                                                            \
      return;                                                                                      \
    }                                                                                              \
    __attribute__((unused)) const bool is_exclusive = s.is_exclusive;                              \
    for (int64_t lane = 0; lane < s.lanes; lane++) {                                               \
      Total total = s.is_first ? (first_total) : totals[lane];                                     \
      Extra extra = s.is_first ? 0 : carried[lane];                                                \
      int64_t i = 0, at = s.start + lane * s.lane_step;                                            \
      along;                                                                                       \
      for (; i < s.length; i++, at += s.step) {                                                    \
        each;                                                                                      \
      }                                                                                            \
      totals[lane] = total, carried[lane] = extra;                                                 \
    }                                                                                              \
  }
#define SCAN(name, Value, Total, Extra, first_total, each)                                         \
  SCAN_WITH(name, Value, Total, Extra, first_total, , each)

/* ---- Sums, products and recurrences, which may be exclusive ---- */

#define ADVANCE(next)                                                                              \
  const __typeof__(total) before = total;                                                          \
  total = (next);                                                                                  \
  results[at] = is_exclusive ? before : total

/* Waits for the total once in four elements. For float32, whose doubles hide the changed order. */
#define BY_FOURS(op)                                                                               \
  for (; i + 4 <= s.length; i += 4, at += 4 * s.step) {                                            \
    double one = a[at], two = one op a[at + s.step], three = two op a[at + 2 * s.step];            \
    double before = total;                                                                         \
    total = total op(three op a[at + 3 * s.step]);                                                 \
    float *to = results + at + (s.is_exclusive ? s.step : 0);                                      \
    results[s.is_exclusive ? at : at + 3 * s.step] = (float)(s.is_exclusive ? before : total);     \
    to[0] = (float)(before op one);                                                                \
    to[s.step] = (float)(before op two);                                                           \
    to[2 * s.step] = (float)(before op three);                                                     \
  }

#define TOTALS(name, first, op)                                                                    \
  SCAN_WITH(name##_float32, float, double, double, first, BY_FOURS(op), ADVANCE(total op a[at]))   \
  SCAN(name##_float64, double, double, double, first, ADVANCE(total op a[at]))                     \
  SCAN(name##_int64, uint64_t, uint64_t, uint64_t, first, ADVANCE(total op a[at]))

TOTALS(sum, 0, +)
TOTALS(product, 1, *)

typedef float four_floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef double two_doubles __attribute__((vector_size(16)));

/* The commonest scan: inclusive sums along dense rows, in one `direction`. It takes pairs. */
INLINE void sum_dense_rows(hop_strip s, int direction) {
  double *totals = s.carried_totals;
  for (int64_t lane = 0; lane < s.lanes; lane++) {
    const float *a = (const float *)s.a + s.start + lane * s.lane_step;
    float *results = (float *)s.results + s.start + lane * s.lane_step;
    double total = s.is_first ? 0 : totals[lane];
    int64_t i = 0;
    for (; i + 4 <= s.length; i += 4) {
      const int64_t at = direction > 0 ? i : -i - 3;
      const four_floats x = *(const four_floats *)(a + at);
      two_doubles low = {x[0], x[1]}, high = {x[2], x[3]};
      two_doubles *first = direction > 0 ? &low : &high, *second = direction > 0 ? &high : &low;
      const int end = direction > 0;
      low += direction > 0 ? (two_doubles){0, low[0]} : (two_doubles){low[1], 0};
      high += direction > 0 ? (two_doubles){0, high[0]} : (two_doubles){high[1], 0};
      *second += (*first)[end];
      low += total;
      high += total;
      total = (*second)[end];
      *(four_floats *)(results + at) =
          (four_floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
    }
    UNROLLED (k, 3) {
      if (k >= s.length % 4) break;
      total += a[(i + k) * direction];
      results[(i + k) * direction] = (float)total;
    }
    totals[lane] = total;
  }
}

/* Rows that start in this strip, and are too short for pairs. */
INLINE void sum_short_rows(hop_strip s, int length) {
  const float *a = s.a;
  float *results = s.results;
  for (int64_t lane = 0; lane < s.lanes; lane++) {
    const int64_t at = s.start + lane * s.lane_step;
    double total = 0;
    UNROLLED (i, length) results[at + i * s.step] = (float)(total += a[at + i * s.step]);
    ((double *)s.carried_totals)[lane] = total;
  }
}

static void sum_floats(const hop_strip *s) {
  if (s->is_exclusive || hop_abs(s->step) != 1)
    sum_float32(s);
  else if (s->is_first && s->length == 2)
    sum_short_rows(*s, 2);
  else if (s->is_first && s->length == 3)
    sum_short_rows(*s, 3);
  else if (s->step > 0)
    sum_dense_rows(*s, 1);
  else
    sum_dense_rows(*s, -1);
}

static inline double recur(double a, double h, double b) {
  double next = a * h + b;
  return __builtin_expect(isnan(next), 0) && (a == 0 || h == 0) ? b : next;
}

SCAN(recurrence_float32, float, double, double, 0, ADVANCE(recur(a[at], total, b[at])))
SCAN(recurrence_float64, double, double, double, 0, ADVANCE(recur(a[at], total, b[at])))

/* ---- Extremes ---- */

#define FOLLOW(wins)                                                                               \
  if (wins) {                                                                                      \
    total = a[at];                                                                                 \
    extra = s.coordinate + i * s.direction;                                                        \
  }                                                                                                \
  results[at] = total;                                                                             \
  extras[at] = extra

#define EXTREMES(name, worst_real, worst_integer, reaches)                                         \
  SCAN(name##_float32, float, float, int64_t, worst_real,                                          \
       FOLLOW(a[at] reaches total || isnan(a[at])))                                                \
  SCAN(name##_float64, double, double, int64_t, worst_real,                                        \
       FOLLOW(a[at] reaches total || isnan(a[at])))                                                \
  SCAN(name##_int64, int64_t, int64_t, int64_t, worst_integer, FOLLOW(a[at] reaches total))

EXTREMES(greatest, -INFINITY, INT64_MIN, >=)
EXTREMES(least, INFINITY, INT64_MAX, <=)

/* ---- Sums of exponentials ----
 *
 * The total is the greatest a so far, and the extra a sum that is scaled by it. A first pass finds
 * how far each a lies from that top, so that the exponentials can be taken by vectors. */

SCAN(find_gaps, double, double, double, -INFINITY,
     results[at] = a[at] == total ? 0 : -fabs(a[at] - total);
     extras[at] = total = a[at] > total ? a[at] : total)

/* The extra leaves out the top's own 1, beside which small terms would be lost. */
SCAN(add_exponentials, double, double, double, -INFINITY,
     results[at] = extra = a[at] == extras[at] ? (1 + extra) * results[at] : extra + results[at])

SCAN(add_decayed, double, double, double, -INFINITY,
     results[at] = extra = a[at] == extras[at] ? extra * results[at] + b[at]
                                               : extra + results[at] * b[at])

/* A loop's last chunk would overlap the one before, so one that works in place takes whole ones. */
static void apply(const hop_strip *s, hop_operation operation) {
  int64_t count = s->lanes * s->length, whole = hop_divide_up(count, HOP_CHUNK) * HOP_CHUNK;
  double *results = s->results, *extras = s->extras;
  for (int64_t at = count; at < whole; at++) results[at] = extras[at] = 0;
  hop_lanes first = {results, -1}, second = {extras, -1};
  s->loops->compute[operation][HOP_FLOAT64](results, (hop_lanes[]){first, second, first, first},
                                            whole);
}

static void sum_exponentials(const hop_strip *strip, void (*add)(const hop_strip *)) {
  find_gaps(strip);
  apply(strip, HOP_EXP);
  hop_strip again = *strip;
  again.is_first = false;
  add(&again);
}

#define BY_DTYPE(name)                                                                             \
  (dtype == HOP_FLOAT32 ? name##_float32 : dtype == HOP_FLOAT64 ? name##_float64 : name##_int64)

void hop_scan_strip(hop_scanner scanner, hop_dtype dtype, const hop_strip *strip) {
  switch (scanner) {
  case HOP_RUNNING_SUM: (dtype == HOP_FLOAT32 ? sum_floats : BY_DTYPE(sum))(strip); break;
  case HOP_RUNNING_PRODUCT: BY_DTYPE(product)(strip); break;
  case HOP_RUNNING_MAXIMUM: BY_DTYPE(greatest)(strip); break;
  case HOP_RUNNING_MINIMUM: BY_DTYPE(least)(strip); break;
  case HOP_RECURRENCE:
    (dtype == HOP_FLOAT32 ? recurrence_float32 : recurrence_float64)(strip);
    break;
  case HOP_DECAYED_SUM: sum_exponentials(strip, add_decayed); break;
  case HOP_LOG_SUM_EXP:
    sum_exponentials(strip, add_exponentials);
    apply(strip, HOP_LOG1P);
    apply(strip, HOP_ADD);
    break;
  }
}
