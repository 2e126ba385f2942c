/* Compares tensors too large to compare in Lua. */
#ifndef HOP_OPS_COMPARE_H
#define HOP_OPS_COMPARE_H

#include "hop.h"

/* Gives the row-major position of the first pair of elements that differ, or -1. A pair agrees if
 * it is equal, both NaN, or within atol + rtol * |b|. */
hop_status hop_first_difference(hop_context *context, const hop_tensor *a, const hop_tensor *b,
                                double rtol, double atol, int64_t *position);

#endif
