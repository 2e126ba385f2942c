/* The checks that many ops make of their arguments. */
#include <math.h>

#include "ops/op.h"

hop_status hop_need_rank(const hop_call *call, const char *name, const hop_shape *shape,
                         int least) {
  if (shape->rank >= least) return HOP_OK;
  return hop_refuse(call->context, "%s needs at least %d dimension%s, got shape %s", name, least,
                    least == 1 ? "" : "s", HOP_SHAPE_TEXT(shape));
}

hop_status hop_need_shape(const hop_call *call, const char *name, const hop_tensor *tensor,
                          const hop_shape *shape) {
  if (hop_same_shape(&tensor->shape, shape)) return HOP_OK;
  return hop_refuse(call->context, "%s must have shape %s, got %s", name, HOP_SHAPE_TEXT(shape),
                    HOP_SHAPE_TEXT(&tensor->shape));
}

hop_status hop_need_dtype(const hop_call *call, const char *name, const hop_tensor *tensor,
                          hop_dtype dtype) {
  if (tensor->dtype == dtype) return HOP_OK;
  return hop_refuse(call->context, "%s must have dtype %s, got %s", name, hop_dtype_name(dtype),
                    hop_dtype_name(tensor->dtype));
}

double hop_real_option(const hop_call *call, int option) {
  return hop_scalar_real(call->options[option].number);
}

hop_status hop_need_range(const hop_call *call, int option, double low, double high) {
  const char *name = call->op->options[option].name;
  double value = hop_real_option(call, option);
  if (call->options[option].integer)
    return hop_refuse(call->context, "%s must be a number, got a boolean", name);
  if (value >= low && value <= high) return HOP_OK;
  if (isinf(high))
    return hop_refuse(call->context, "%s must be at least %g, got %.14g", name, low, value);
  return hop_refuse(call->context, "%s must be from %g to %g, got %.14g", name, low, high, value);
}
