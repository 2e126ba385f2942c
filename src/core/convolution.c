#include "core/convolution.h"

#include "core/numeric.h"
#include "core/plan.h"

hop_tap_pattern hop_tap_pattern_of(const hop_convolution *convolution, int axis) {
  int64_t stride = convolution->stride[axis], dilation = convolution->dilation[axis];
  int64_t divisor = hop_common_divisor(stride, dilation);
  return (hop_tap_pattern){dilation / divisor, stride / divisor};
}

/* INT64_MAX if it moves along none of those axes. */
static int64_t least_step(const hop_tensor *tensor, int first, int last) {
  int64_t least = INT64_MAX;
  for (int axis = first; axis <= last; axis++)
    if (hop_step(tensor, axis)) least = hop_min(least, hop_abs(tensor->strides[axis]));
  return least;
}

bool hop_has_channels_last(const hop_tensor *images) {
  return least_step(images, HOP_GROUP, HOP_CHANNEL) < least_step(images, HOP_DEPTH, HOP_WIDTH);
}

static hop_status run_as_opaque(const hop_convolution *convolution, bool writes_weight,
                                hop_opaque_run *run) {
  hop_queue *queue = convolution->y.storage->queue;
  hop_convolution state = *convolution;
  state.x.storage = state.weight.storage = state.y.storage = state.bias.storage = NULL;
  hop_opaque work = {.name = writes_weight ? "conv_weight_backward" : "conv",
                     .source = "hop's direct convolution",
                     .run = run,
                     .state = &state,
                     .state_bytes = sizeof state,
                     .only_launches = queue->device != HOP_CPU};
  hop_add_use(&work, &convolution->x, false);
  hop_add_use(&work, &convolution->weight, writes_weight);
  hop_add_use(&work, &convolution->y, !writes_weight);
  if (convolution->has_bias) hop_add_use(&work, &convolution->bias, false);
  return hop_run_opaque(queue, &work);
}

hop_status hop_run_convolution(const hop_convolution *convolution, hop_opaque_run *run) {
  return run_as_opaque(convolution, false, run);
}

static hop_status add_up(const hop_tensor *weight, const hop_tensor *partials) {
  hop_plan plan;
  hop_plan_begin(&plan, "conv_weight_backward", HOP_REDUCE, &partials->shape);
  plan.role[HOP_PART] = HOP_REDUCED;
  plan.output = hop_add_operand(&plan, weight, HOP_CONVOLUTION_RANK);
  hop_add_read(&plan, hop_add_operand(&plan, partials, plan.rank));
  return hop_run(weight->storage->queue, &plan, 1);
}

hop_status hop_run_correlation(const hop_convolution *convolution, int64_t parts, int fastest,
                               hop_opaque_run *run) {
  const hop_tensor *weight = &convolution->weight;
  hop_tensor order = {.shape = weight->shape}, *partials;
  order.shape.length[order.shape.rank++] = parts;
  for (int axis = 0; axis <= HOP_PART; axis++)
    order.strides[axis] = axis == fastest ? 1 : HOP_PART + 2 - axis;
  HOP_TRY(hop_tensor_create(weight->storage->queue, &order.shape, hop_compute_type(weight->dtype),
                            &order, &partials));
  hop_convolution in_parts = *convolution;
  in_parts.weight = *partials;
  hop_status status = run_as_opaque(&in_parts, true, run);
  if (status == HOP_OK) status = add_up(weight, partials);
  hop_tensor_release(partials);
  return status;
}
