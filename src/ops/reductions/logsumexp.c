/* logsumexp: log(sum(exp(x))) along some axes, with no overflow on the way. */
#include "ops/norms/norm.h"
#include "ops/reductions/reduction.h"

enum { STATS = HOP_KEEPDIMS + 1 };

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor;
  hop_dtype dtype = hop_is_float(x->dtype) ? x->dtype : HOP_FLOAT32;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(call, &x->shape, &r));
  hop_exponentials e = hop_sum_exponentials(builder, WIDE(x), &r.axes, dtype);
  hop_split_value sum = hop_log_sum_of(builder, &e);
  if (call->options[STATS].integer) /* a copy, since a caller may write to the first result */
    hop_give_saved(builder, (hop_split_value){OP(mul, sum.rounded, 1), sum.rest}, &r.result);
  return hop_give(builder, 0, OP(reshape, CAST(sum.rounded, dtype), &r.result));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->call->inputs[0].tensor, *dy = backward->dy[0];
  hop_reduction r;
  HOP_TRY(hop_read_reduction(backward->call, &x->shape, &r));
  if (backward->dy[1]) dy = OP(add, dy, backward->dy[1]);
  const hop_tensor *log_share = hop_subtract_saved(builder, backward, &r.kept);
  backward->dx[0] = OP(mul, OP(exp, log_share, ENDS_IN(x->dtype)), OP(reshape, dy, &r.kept));
  return HOP_OK;
}

const hop_op hop_op_logsumexp = {
    .name = "logsumexp",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR}),
    .options = HOP_PARAMETERS(HOP_REDUCTION_OPTIONS, [STATS] = {"stats", HOP_BOOLEAN}),
    .further_results = 2,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_INPUT(0), .saves = "stats"},
};
