/* Compares tensors too large to compare in Lua. */
#ifndef HOP_OPS_COMPARE_H
#define HOP_OPS_COMPARE_H

#include "hop.h"

/* The row-major position of the first pair that is not equal, not both NaN, and not within
 * atol + rtol * |b|; or -1. */
hop_status hop_first_difference(hop_context *context, const hop_tensor *a, const hop_tensor *b,
                                double rtol, double atol, int64_t *position);

#endif
