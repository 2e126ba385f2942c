/* What softmax, the norms and the losses share. The tensors here are float32 or float64, and
 * `dtype` is that of the op's result. */
#ifndef HOP_OPS_NORM_H
#define HOP_OPS_NORM_H

#include "ops/gradient.h"

/* As ALONG, for a sum or a mean on its way to that dtype. For a 16-bit one, the CPU then adds a few
 * terms at a time in float32. */
#define ALONG_FOR(dtype, name, x, over)                                                            \
  OP(name, x, WITH(axes, over), WITH(keepdims, true), ENDS_IN(dtype))

/* ---- Arguments ---- */

/* Reads an option that names one axis of x. A scalar accepts the axes of a vector. */
hop_status hop_read_axis(const hop_call *call, int option, const hop_tensor *x, int *axis);
/* Checks a weight or a bias, which may be NULL. It must have that shape and the dtype of x, or
 * float32 if x has 16 bits. */
hop_status hop_need_parameter(const hop_call *call, const char *name, const hop_tensor *parameter,
                              const hop_shape *shape, const hop_tensor *x);

/* ---- Statistics that a backward subtracts from x ---- */

/* A value as the sum of the nearest float and the rounding error. If x is large, subtracting only
 * the first would lose a small difference. The second has no gradient. */
typedef struct hop_split_value {
  const hop_tensor *rounded, *rest;
} hop_split_value;

/* Sets results 1 and 2 to the two parts, in that shape. */
void hop_give_saved(hop_builder *builder, hop_split_value value, const hop_shape *shape);
/* For a gradient rule: x minus the value that hop_give_saved saved. `kept` is the shape in which
 * that broadcasts against x. */
const hop_tensor *hop_subtract_saved(hop_builder *builder, const hop_backward *backward,
                                     const hop_shape *kept);

/* ---- Sums of exponentials along some axes ---- */

typedef struct hop_exponentials {
  const hop_tensor *top;     /* the greatest of x */
  const hop_tensor *shifted; /* x - top, whose exponential cannot overflow */
  const hop_tensor *terms, *total;
} hop_exponentials;

hop_exponentials hop_sum_exponentials(hop_builder *builder, const hop_tensor *x,
                                      const hop_shape *axes, hop_dtype dtype);

hop_split_value hop_log_sum_of(hop_builder *builder, const hop_exponentials *e);

/* ---- Means along some axes ---- */

typedef struct hop_centred {
  const hop_tensor *x; /* minus its mean */
  hop_split_value mean;
} hop_centred;

hop_centred hop_centre(hop_builder *builder, const hop_tensor *x, const hop_shape *axes,
                       hop_dtype dtype);

/* The first element of each slice along `axes`, which broadcasts against x. */
const hop_tensor *hop_first_along(hop_builder *builder, const hop_tensor *x, const hop_shape *axes);

#endif
