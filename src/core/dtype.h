/* Dtypes, and conversions between their bits and the numbers that the host computes with. */
#ifndef HOP_CORE_DTYPE_H
#define HOP_CORE_DTYPE_H

#include "hop.h"

/* Float dtypes use `real`; integers and bool use `integer`. */
typedef union hop_number {
  double real;
  int64_t integer;
} hop_number;

/* A number that says which kind it is. */
typedef struct hop_scalar {
  bool is_real;
  hop_number value;
} hop_scalar;

static inline bool hop_is_float(hop_dtype dtype) { return dtype <= HOP_FLOAT64; }

/* Read and write `count` elements that lie `step` elements apart. */
void hop_decode(hop_dtype dtype, const void *source, int64_t step, int count, hop_number *numbers);
void hop_encode(hop_dtype dtype, void *destination, int64_t step, int count,
                const hop_number *numbers, bool are_real);

/* The element's bytes are the low ones: hop runs on little-endian machines. */
uint64_t hop_scalar_bits(hop_dtype dtype, hop_scalar scalar);

#endif
