/* log_softmax: the logarithm of softmax, which stays finite where softmax underflows. */
#include "ops/norms/norm.h"

enum { AXIS };

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor;
  int axis;
  HOP_TRY(hop_read_axis(call, AXIS, x, &axis));
  hop_exponentials e = hop_sum_exponentials(builder, WIDE(x), &(hop_shape){1, {axis}}, x->dtype);
  /* The maximum is never added back: a large one would swallow the logarithm. */
  return hop_give(builder, 0, CAST(OP(sub, e.shifted, OP(log, e.total)), x->dtype));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *y = backward->y[0], *dy = backward->dy[0];
  int64_t axis = backward->call->options[AXIS].integer;
  hop_dtype dtype = backward->call->inputs[0].tensor->dtype;
  const hop_tensor *total = ALONG_FOR(dtype, sum, dy, axis), *share;
  if (hop_compute_type(dtype) == dtype || builder->queue->device != HOP_CPU) {
    share = OP(mul, OP(exp, y), total);
  } else { /* y would be computed again, and the CPU can keep the exponentials that it takes */
    hop_exponentials e =
        hop_sum_exponentials(builder, backward->x[0], &(hop_shape){1, {axis}}, dtype);
    share = OP(mul, e.terms, OP(div, total, e.total));
  }
  backward->dx[0] = OP(sub, dy, share);
  return HOP_OK;
}

const hop_op hop_op_log_softmax = {
    .name = "log_softmax",
    .inputs = HOP_PARAMETERS({"x", HOP_FLOAT_TENSOR}),
    .options = HOP_PARAMETERS([AXIS] = {"axis", HOP_INTEGER, .default_value = -1}),
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_WIDE_RESULTS},
};
