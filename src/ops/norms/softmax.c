/* softmax: exp(x), scaled to sum to 1 along an axis. */
#include "ops/norms/norm.h"

enum { AXIS };

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor;
  int axis;
  HOP_TRY(hop_read_axis(call, AXIS, x, &axis));
  hop_exponentials e = hop_sum_exponentials(builder, WIDE(x), &(hop_shape){1, {axis}}, x->dtype);
  return hop_give(builder, 0, CAST(OP(mul, e.terms, OP(div, 1, e.total)), x->dtype));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->call->inputs[0].tensor, *y = backward->y[0];
  const hop_tensor *dy = backward->dy[0], *mean;
  int axis;
  HOP_TRY(hop_read_axis(backward->call, AXIS, x, &axis));
  if (hop_compute_type(x->dtype) == x->dtype) {
    mean = ALONG(sum, OP(mul, dy, y), axis);
  } else { /* y is computed again, and the sum of dy * y need not wait for its divisor */
    const hop_shape axes = {1, {axis}};
    hop_exponentials e = hop_sum_exponentials(builder, backward->x[0], &axes, x->dtype);
    y = OP(mul, e.terms, OP(div, 1, e.total));
    mean = OP(div, ALONG_FOR(x->dtype, sum, OP(mul, dy, e.terms), axis), e.total);
  }
  backward->dx[0] = OP(mul, y, OP(sub, dy, mean));
  return HOP_OK;
}

const hop_op hop_op_softmax = {
    .name = "softmax",
    .inputs = HOP_PARAMETERS({"x", HOP_FLOAT_TENSOR}),
    .options = HOP_PARAMETERS([AXIS] = {"axis", HOP_INTEGER, .default_value = -1}),
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_WIDE_RESULTS},
};
