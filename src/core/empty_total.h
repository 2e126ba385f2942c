/* The identity element of a reduction. */
#ifndef HOP_CORE_EMPTY_TOTAL_H
#define HOP_CORE_EMPTY_TOTAL_H

#include <math.h>

#include "core/plan.h"

/* Returns the sum, maximum or minimum of no values. `type` is float32, float64 or int64. */
static inline hop_scalar hop_empty_total(hop_reducer reducer, hop_dtype type) {
  bool is_real = hop_is_float(type), is_least = reducer == HOP_MAXIMUM;
  if (reducer == HOP_SUM) return (hop_scalar){is_real, {0}};
  if (is_real) return (hop_scalar){true, {.real = is_least ? -INFINITY : INFINITY}};
  return (hop_scalar){false, {.integer = is_least ? INT64_MIN : INT64_MAX}};
}

#endif
