/* avg_pool and adaptive_avg_pool: the mean of each window. */
#include "ops/windows/pools.h"

enum { COUNT_INCLUDE_PAD };
static const hop_parameter options[] = {
    [COUNT_INCLUDE_PAD] = {"count_include_pad", HOP_BOOLEAN, .default_value = true},
    {"stride", HOP_INTEGERS, .is_optional = true},
    {"padding", HOP_INTEGERS, NULL},
    {"ceil_mode", HOP_BOOLEAN, NULL},
    {0},
};

/* The backward of one window for each channel. */
static void add_even_shares(hop_call *call, const hop_windowing *request) {
  hop_plan *plan = hop_add_plan(call, HOP_MAP, &request->to->shape);
  plan->output = hop_add_operand(plan, request->to, plan->rank);
  hop_number size = {.real = 1};
  for (int axis = HOP_FIRST_SPATIAL; axis < plan->rank; axis++)
    size.real *= (double)plan->length[axis];
  int dy = hop_add_read(plan, hop_add_operand(plan, request->from, HOP_FIRST_SPATIAL));
  hop_add_binary(plan, HOP_DIVIDE, dy, hop_add_constant(plan, plan->nodes[dy].type, size));
}

static hop_status finish(hop_call *call, hop_windowing *request) {
  HOP_TRY(hop_add_windowed_result(call, request));
  if (!hop_has_one_window(request) || !hop_is_float(request->to->dtype))
    return hop_finish_windowing(call, request);
  if (request->window.is_transposed)
    add_even_shares(call, request);
  else
    hop_add_whole_pool(call, request, HOP_MEAN);
  return HOP_OK;
}

static hop_status plan_sliding(hop_call *call, const hop_shape *x, bool is_transposed) {
  hop_windowing request;
  hop_begin_windowing(&request, x, HOP_MEAN_OF_TAPS, is_transposed);
  HOP_TRY(hop_read_pool(call, x, &call->inputs[1], &request));
  for (int axis = 0; axis < x->rank && !call->options[COUNT_INCLUDE_PAD].integer; axis++) {
    request.window.axes[axis].taps.low = 0;
    request.window.axes[axis].taps.high = x->length[axis] - 1;
  }
  return finish(call, &request);
}

static hop_status plan_adaptive(hop_call *call, const hop_shape *x, bool is_transposed) {
  hop_windowing request;
  hop_begin_windowing(&request, x, HOP_MEAN_OF_TAPS, is_transposed);
  HOP_TRY(hop_read_adaptive_pool(call, x, &request));
  return finish(call, &request);
}

static hop_status plan_forward(hop_call *call) {
  return plan_sliding(call, &call->inputs[0].tensor->shape, false);
}

static hop_status plan_backward(hop_call *call) {
  return plan_sliding(call, &call->inputs[2].shape, true);
}

static hop_status plan_adaptive_forward(hop_call *call) {
  return plan_adaptive(call, &call->inputs[0].tensor->shape, false);
}

static hop_status plan_adaptive_backward(hop_call *call) {
  return plan_adaptive(call, &call->inputs[1].shape, true);
}

static hop_status differentiate_forward(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] = OP(avg_pool_backward, backward->dy[0], &backward->call->inputs[1],
                       &backward->x[0]->shape, backward->call);
  return HOP_OK;
}

static hop_status differentiate_backward(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] = OP(avg_pool, backward->dy[0], &backward->call->inputs[1], backward->call);
  return HOP_OK;
}

static hop_status differentiate_adaptive(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] = OP(adaptive_avg_pool_backward, backward->dy[0], &backward->x[0]->shape);
  return HOP_OK;
}

static hop_status differentiate_adaptive_backward(hop_builder *builder,
                                                  const hop_backward *backward) {
  hop_shape size = hop_spatial_lengths(&backward->x[0]->shape);
  backward->dx[0] = OP(adaptive_avg_pool, backward->dy[0], &size);
  return HOP_OK;
}

const hop_op hop_op_avg_pool = {
    .name = "avg_pool",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR, NULL}, {"size", HOP_INTEGERS, NULL}),
    .options = options,
    .plan = plan_forward,
    .gradient = {.rule = differentiate_forward, .direct = HOP_EVERY_INPUT},
};

const hop_op hop_op_avg_pool_backward = {
    .name = "avg_pool_backward",
    .inputs = HOP_PARAMETERS({"dy", HOP_FLOAT_TENSOR, NULL}, {"size", HOP_INTEGERS, NULL},
                             {"shape", HOP_SHAPE, NULL}),
    .options = options,
    .plan = plan_backward,
    .gradient = {.rule = differentiate_backward, .direct = HOP_EVERY_INPUT},
};

const hop_op hop_op_adaptive_avg_pool = {
    .name = "adaptive_avg_pool",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR, NULL}, {"size", HOP_INTEGERS, NULL}),
    .options = hop_no_options,
    .plan = plan_adaptive_forward,
    .gradient = {.rule = differentiate_adaptive, .direct = HOP_EVERY_INPUT},
};

const hop_op hop_op_adaptive_avg_pool_backward = {
    .name = "adaptive_avg_pool_backward",
    .inputs = HOP_PARAMETERS({"dy", HOP_FLOAT_TENSOR, NULL}, {"shape", HOP_SHAPE, NULL}),
    .options = hop_no_options,
    .plan = plan_adaptive_backward,
    .gradient = {.rule = differentiate_adaptive_backward, .direct = HOP_EVERY_INPUT},
};
