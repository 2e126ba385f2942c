/* norm: the p-norm of the elements along some axes. */
#include <math.h>

#include "ops/gradient.h"
#include "ops/reductions/reduction.h"

enum { P = HOP_KEEPDIMS + 1 };

/* The size that has the greatest p-th power. */
static const hop_tensor *dominant(hop_builder *builder, const hop_tensor *sizes, double p,
                                  const hop_shape *axes) {
  return p > 0 ? ALONG(amax, sizes, axes) : ALONG(amin, sizes, axes);
}

/* No wider dtype holds the square of a float64, so a slice of extreme ones is scaled. A power of
 * two keeps their digits. */
static const hop_tensor *scaled_length(hop_builder *builder, const hop_tensor *x,
                                       const hop_shape *axes) {
  const hop_tensor *top = ALONG(amax, OP(abs, x), axes), *one = CAST(1, HOP_FLOAT64);
  const hop_tensor *scale =
      OP(where, OP(gt, top, 0x1p400), 0x1p-600, OP(where, OP(lt, top, 0x1p-400), 0x1p600, one));
  const hop_tensor *scaled = OP(mul, x, scale);
  return OP(div, OP(sqrt, ALONG(sum, OP(mul, scaled, scaled), axes)), scale);
}

static const hop_tensor *norm_of(hop_builder *builder, const hop_tensor *x, double p,
                                 const hop_shape *axes) {
  if (p == 0 || !hop_tensor_numel(x)) return ALONG(sum, OP(ne, x, 0), axes);
  if (p == 2) return OP(sqrt, ALONG(sum, OP(mul, x, x), axes));
  const hop_tensor *sizes = OP(abs, x);
  if (p == 1) return ALONG(sum, sizes, axes);
  const hop_tensor *top = dominant(builder, sizes, p, axes);
  if (isinf(p)) return top;
  /* A high power of an ordinary number overflows, so the dominant size becomes 1. */
  const hop_tensor *is_usable = OP(logical_and, OP(gt, top, 0), OP(lt, top, INFINITY));
  const hop_tensor *unit = OP(where, is_usable, top, 1);
  return OP(mul, OP(pow, ALONG(sum, OP(pow, OP(div, sizes, unit), p), axes), 1 / p), unit);
}

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(call, &x->shape, &r));
  HOP_TRY(hop_need_range(call, P, -INFINITY, INFINITY));
  double p = hop_real_option(call, P);
  if (p < 0 || isinf(p)) HOP_TRY(hop_need_elements(call, &r));
  /* float32 holds the square of any float16, but not of any float32 or bfloat16. */
  const hop_tensor *wide = p == 2 && x->dtype != HOP_FLOAT16 ? CAST(x, HOP_FLOAT64) : WIDE(x);
  bool may_overflow = p == 2 && x->dtype == HOP_FLOAT64 && hop_tensor_numel(x);
  const hop_tensor *y =
      may_overflow ? scaled_length(builder, x, &r.axes) : norm_of(builder, wide, p, &r.axes);
  return hop_give(builder, 0, OP(reshape, CAST(y, x->dtype), &r.result));
}

/* Ties for an infinite p share the gradient. It is 0 for an element or a norm of 0. */
static const hop_tensor *slopes(hop_builder *builder, const hop_tensor *x, const hop_tensor *y,
                                double p, const hop_shape *axes) {
  const hop_tensor *is_null = OP(eq, y, 0), *divisor = OP(where, is_null, 1, y);
  if (p == 2) return OP(where, is_null, 0, OP(div, x, divisor));
  const hop_tensor *signs = OP(sign, x);
  if (p == 1) return signs;
  if (isinf(p)) {
    const hop_tensor *is_tied = OP(logical_or, OP(eq, OP(abs, x), y), OP(isnan, x));
    return OP(div, OP(mul, signs, is_tied), ALONG(sum, is_tied, axes));
  }
  const hop_tensor *is_flat = OP(logical_or, is_null, OP(eq, x, 0));
  const hop_tensor *shares = OP(where, is_flat, 1, OP(div, OP(abs, x), divisor));
  return OP(where, is_flat, 0, OP(mul, signs, OP(pow, shares, p - 1)));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->x[0];
  double p = hop_real_option(backward->call, P);
  if (p == 0) return HOP_OK;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(backward->call, &x->shape, &r));
  const hop_tensor *y = OP(reshape, backward->y[0], &r.kept);
  const hop_tensor *dy = OP(reshape, backward->dy[0], &r.kept);
  backward->dx[0] = OP(mul, dy, slopes(builder, x, y, p, &r.axes));
  return HOP_OK;
}

const hop_op hop_op_norm = {
    .name = "norm",
    .inputs = HOP_PARAMETERS({"x", HOP_FLOAT_TENSOR}),
    .options = HOP_PARAMETERS(HOP_REDUCTION_OPTIONS, [P] = {"p", HOP_NUMBER, .default_value = 2}),
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_INPUT(0) | HOP_WIDE_RESULTS},
};
