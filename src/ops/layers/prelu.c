/* prelu: x where it is positive, and elsewhere x times the weight of its channel. */
#include "ops/norms/norm.h"

enum { X, WEIGHT };

/* The weight's shape beside x, whose channels are axis 1. */
static hop_shape spread_shape(const hop_tensor *x, const hop_tensor *weight) {
  hop_shape spread = {.rank = x->shape.rank};
  for (int axis = 0; axis < spread.rank; axis++)
    spread.length[axis] = axis == 1 ? hop_tensor_numel(weight) : 1;
  return spread;
}

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor, *weight = call->inputs[WEIGHT].tensor;
  hop_shape channels = {1, {x->shape.rank > 1 ? x->shape.length[1] : 1}};
  bool is_shared = weight->shape.rank <= 1 && hop_tensor_numel(weight) == 1;
  HOP_TRY(hop_need_parameter(call, "weight", weight, is_shared ? &weight->shape : &channels, x));
  hop_shape spread = spread_shape(x, weight);
  const hop_tensor *wide = WIDE(x), *scaled = OP(mul, wide, WIDE(OP(reshape, weight, &spread)));
  return hop_give(builder, 0, CAST(OP(where, OP(gt, wide, 0), wide, scaled), x->dtype));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->x[X], *weight = backward->x[WEIGHT], *dy = backward->dy[0];
  const hop_tensor *is_positive = OP(gt, x, 0);
  hop_shape spread = spread_shape(x, weight);
  if (backward->wanted[X])
    backward->dx[X] = OP(where, is_positive, dy, OP(mul, dy, OP(reshape, weight, &spread)));
  if (backward->wanted[WEIGHT]) {
    hop_shape axes = hop_axes_of(hop_tensor_numel(weight) == 1 ? ~0u : ~2u, x->shape.rank);
    const hop_tensor *terms = OP(where, is_positive, 0, OP(mul, dy, x));
    backward->dx[WEIGHT] = OP(reshape, OP(sum, terms, WITH(axes, &axes)), &weight->shape);
  }
  return HOP_OK;
}

const hop_op hop_op_prelu = {
    .name = "prelu",
    .inputs =
        HOP_PARAMETERS([X] = {"x", HOP_FLOAT_TENSOR}, [WEIGHT] = {"weight", HOP_FLOAT_TENSOR}),
    .options = hop_no_options,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_EVERY_INPUT},
};
