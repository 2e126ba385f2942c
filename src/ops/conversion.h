/* Conversions to and from uint64. A formula holds a uint64 as the int64 with the same bits, which
 * is enough to move it. The back ends have no unsigned type, so a conversion is built from other
 * operations. */
#ifndef HOP_OPS_CONVERSION_H
#define HOP_OPS_CONVERSION_H

#include "core/plan.h"

/* Returns a node with the value of `read`, ready to be stored in `dtype` or cast to it. That is
 * `read` itself, unless exactly one of the two dtypes is uint64. */
int hop_add_conversion(hop_plan *plan, int read, hop_dtype dtype);

/* A new int64 tensor with the bits of a uint64 one. */
hop_status hop_signed_bits(const hop_tensor *tensor, hop_tensor **result);

#endif
