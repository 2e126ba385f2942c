/* dropout: zeroes elements at random, and scales the others so that the expected value stays. */
#include "ops/gradient.h"

enum { P, MASK };
static const hop_parameter options[] = {
    [P] = {"p", HOP_NUMBER, .default_value = 0.5},
    [MASK] = {"mask", HOP_BOOLEAN},
    {0},
};

static const hop_tensor *masked(hop_builder *builder, const hop_call *call, const hop_tensor *x,
                                const hop_tensor *mask) {
  double p = hop_real_option(call, P);
  return OP(mul, OP(mul, x, mask), p < 1 ? 1 / (1 - p) : 0);
}

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor;
  HOP_TRY(hop_need_range(call, P, 0, 1));
  const hop_tensor *mask = OP(ge, OP(rand, &x->shape), hop_real_option(call, P));
  if (call->options[MASK].integer) hop_give(builder, 1, mask);
  return hop_give(builder, 0, CAST(masked(builder, call, WIDE(x), mask), x->dtype));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] = masked(builder, backward->call, backward->dy[0], backward->y[1]);
  return HOP_OK;
}

const hop_op hop_op_dropout = {
    .name = "dropout",
    .inputs = HOP_PARAMETERS({"x", HOP_FLOAT_TENSOR}),
    .options = options,
    .further_results = 1,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_RESULTS, .saves = "mask", .draws = true},
};
