/* The `state` of each routine that sorts or searches (opaque.h). None of their tensors is empty. */
#ifndef HOP_CORE_SORTING_H
#define HOP_CORE_SORTING_H

#include "core/dtype.h"

/* How to turn an element's bits into its key, an unsigned integer of the same width that sorts in
 * the wanted order. All NaNs share one key, which is above that of infinity. The two zeros also
 * share one. */
typedef struct hop_ordering {
  int width;         /* in bytes */
  uint64_t infinity; /* its bits, or 0 if the dtype is not a float */
  uint64_t flip;     /* the bits of a key that are inverted last */
} hop_ordering;

static inline uint64_t hop_greatest_key(int width) { return UINT64_MAX >> (64 - 8 * width); }

static inline hop_ordering hop_ordering_of(hop_dtype dtype, bool descending) {
  const hop_dtype_traits *traits = &hop_dtypes[dtype];
  uint64_t all = hop_greatest_key(traits->size), sign = all / 2 + 1;
  hop_ordering ordering = {traits->size, 0, descending ? all : 0};
  if (hop_is_float(dtype))
    ordering.infinity = sign - ((uint64_t)1 << (traits->digits - 1));
  else if (traits->is_signed)
    ordering.flip ^= sign;
  return ordering;
}

/* Contiguous rows, whose starts lie `pitch` elements apart. */
typedef struct hop_key_rows {
  hop_ordering ordering;
  int64_t count, length, pitch;
} hop_key_rows;

/* Gives `kept` positions of each row's stable sort, starting at `first`. If it keeps several,
 * `first` is 0. Its tensors are the rows, the int64 indices and the values, of which the last two
 * are contiguous. */
typedef struct hop_sorting {
  hop_key_rows rows;
  int64_t first, kept;
  bool gives_values;
  bool nan_wins; /* a NaN in the row replaces the one result of an ascending sort */
} hop_sorting;

/* Finds where each value belongs in its sorted row. Its tensors are the rows, the values and their
 * int64 positions, of which the last two are contiguous. */
typedef struct hop_searching {
  hop_key_rows rows;
  int64_t values_in_a_row;
  bool passes_equals;
} hop_searching;

/* Puts values back where a sort took them from, with zeros elsewhere. Its tensors are the values
 * and their int64 indices, both [outer, picks, inner], and the result, [outer, length, inner]. All
 * are contiguous, and the result is aligned to 16 bytes. */
typedef struct hop_unsorting {
  const char *op; /* static text, for faults */
  int width;
  int64_t outer, picks, length, inner;
} hop_unsorting;

#endif
