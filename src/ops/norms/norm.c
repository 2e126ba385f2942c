#include "ops/norms/norm.h"

#include <math.h>

hop_status hop_read_axis(const hop_call *call, int option, const hop_tensor *x, int *axis) {
  int rank = x->shape.rank ? x->shape.rank : 1;
  return hop_resolve_axis(call->context, call->options[option].integer, rank, axis);
}

hop_status hop_need_parameter(const hop_call *call, const char *name, const hop_tensor *parameter,
                              const hop_shape *shape, const hop_tensor *x) {
  if (!parameter) return HOP_OK;
  HOP_TRY(hop_need_shape(call, name, parameter, shape));
  hop_dtype wide = hop_compute_type(x->dtype);
  if (parameter->dtype == wide || wide == x->dtype)
    return hop_need_dtype(call, name, parameter, wide);
  if (parameter->dtype == x->dtype) return HOP_OK;
  return hop_refuse(call->context, "%s must have dtype %s or %s, got %s", name,
                    hop_dtype_name(x->dtype), hop_dtype_name(wide),
                    hop_dtype_name(parameter->dtype));
}

void hop_give_saved(hop_builder *builder, hop_split_value value, const hop_shape *shape) {
  hop_give(builder, 1, OP(reshape, value.rounded, shape));
  hop_give(builder, 2, OP(reshape, value.rest, shape));
}

const hop_tensor *hop_first_along(hop_builder *builder, const hop_tensor *x,
                                  const hop_shape *axes) {
  for (int i = 0; i < axes->rank; i++) x = OP(slice, x, axes->length[i], 0, 1, 1);
  return x;
}

const hop_tensor *hop_subtract_saved(hop_builder *builder, const hop_backward *backward,
                                     const hop_shape *kept) {
  const hop_tensor *near = OP(sub, backward->x[0], OP(reshape, backward->y[1], kept));
  return OP(sub, near, OP(reshape, backward->y[2], kept));
}

hop_exponentials hop_sum_exponentials(hop_builder *builder, const hop_tensor *x,
                                      const hop_shape *axes, hop_dtype dtype) {
  /* An empty axis has no maximum. Any shift gives the same function, so it needs no gradient. */
  const hop_tensor *fixed = OP(stop_gradient, x);
  hop_exponentials e = {hop_tensor_numel(x) ? ALONG(amax, fixed, axes) : ALONG(sum, fixed, axes)};
  e.shifted = OP(sub, x, e.top);
  e.terms = OP(exp, e.shifted, ENDS_IN(dtype));
  e.total = ALONG_FOR(dtype, sum, e.terms, axes);
  return e;
}

/* An infinite top has made the total NaN, and is itself the answer. */
hop_split_value hop_log_sum_of(hop_builder *builder, const hop_exponentials *e) {
  const hop_tensor *is_infinite = OP(eq, OP(abs, e->top), INFINITY), *log = OP(log, e->total);
  const hop_tensor *rounded = OP(where, is_infinite, e->top, OP(add, e->top, log));
  return (hop_split_value){rounded,
                           OP(where, is_infinite, 0, OP(add, OP(sub, e->top, rounded), log))};
}

/* Each slice is first moved to start at 0, so that the rounding of a large mean does not drown a
 * small spread, and equal elements give exactly 0. */
hop_centred hop_centre(hop_builder *builder, const hop_tensor *x, const hop_shape *axes,
                       hop_dtype dtype) {
  if (!hop_tensor_numel(x)) return (hop_centred){x, {ALONG(mean, x, axes), ALONG(sum, x, axes)}};
  const hop_tensor *first = hop_first_along(builder, OP(stop_gradient, x), axes);
  const hop_tensor *moved = OP(sub, x, first), *mean = ALONG_FOR(dtype, mean, moved, axes);
  const hop_tensor *rounded = OP(add, first, mean);
  return (hop_centred){OP(sub, moved, mean), {rounded, OP(add, OP(sub, first, rounded), mean)}};
}
