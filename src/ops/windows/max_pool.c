/* max_pool and adaptive_max_pool: the greatest element of each window, which alone gets a gradient.
 *
 * The backward reads the winners' indices. `indices` gives them as int64. Without it,
 * differentiation asks for `winners`, which are int32 where they fit, and so half the traffic. */
#include "ops/windows/pools.h"

enum { INDICES, WINNERS, FROM_FORWARD };
#define RESULT_OPTIONS [INDICES] = {"indices", HOP_BOOLEAN}, [WINNERS] = {"winners", HOP_BOOLEAN}
#define BACKWARD_OPTIONS RESULT_OPTIONS, [FROM_FORWARD] = {"from_forward", HOP_BOOLEAN}
#define SLIDING_OPTIONS                                                                            \
  {"stride", HOP_INTEGERS, .is_optional = true}, {"padding", HOP_INTEGERS, NULL},                  \
      {"dilation", HOP_INTEGERS, .default_value = 1}, {                                            \
    "ceil_mode", HOP_BOOLEAN, NULL                                                                 \
  }

/* `size` is NULL for an adaptive pool. */
static hop_status read_request(hop_call *call, const hop_shape *x, const hop_argument *size,
                               bool is_transposed, hop_windowing *request) {
  hop_begin_windowing(request, x, HOP_GREATEST_TAP, is_transposed);
  HOP_TRY(size ? hop_read_pool(call, x, size, request) : hop_read_adaptive_pool(call, x, request));
  return hop_add_windowed_result(call, request);
}

static hop_status plan_pool(hop_call *call, const hop_argument *size) {
  const hop_shape *x = &call->inputs[0].tensor->shape;
  hop_windowing request;
  HOP_TRY(read_request(call, x, size, false, &request));
  const hop_shape lengths = hop_spatial_lengths(x);
  const bool is_wide = call->options[INDICES].integer || hop_shape_size(&lengths) > INT32_MAX;
  if (call->options[INDICES].integer || call->options[WINNERS].integer) {
    HOP_TRY(hop_add_result(call, &request.to->shape, is_wide ? HOP_INT64 : HOP_INT32, request.to,
                           &request.winners));
  } else if (hop_has_one_window(&request)) {
    hop_add_whole_pool(call, &request, HOP_MAXIMUM);
    return HOP_OK;
  }
  return hop_finish_windowing(call, &request);
}

static hop_status plan_gradient(hop_call *call, const hop_shape *x, const hop_argument *size) {
  hop_windowing request;
  HOP_TRY(read_request(call, x, size, true, &request));
  request.winners = call->inputs[1].tensor;
  request.may_stray = !call->options[FROM_FORWARD].integer;
  HOP_TRY(hop_need_shape(call, "winners", request.winners, &request.from->shape));
  if (request.winners->dtype != HOP_INT32)
    HOP_TRY(hop_need_dtype(call, "winners", request.winners, HOP_INT64));
  return hop_finish_windowing(call, &request);
}

static hop_status plan_forward(hop_call *call) { return plan_pool(call, &call->inputs[1]); }
static hop_status plan_adaptive_forward(hop_call *call) { return plan_pool(call, NULL); }

static hop_status plan_backward(hop_call *call) {
  return plan_gradient(call, &call->inputs[3].shape, &call->inputs[2]);
}

static hop_status plan_adaptive_backward(hop_call *call) {
  return plan_gradient(call, &call->inputs[2].shape, NULL);
}

static hop_status differentiate_forward(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] =
      OP(max_pool_backward, backward->dy[0], backward->y[1], &backward->call->inputs[1],
         &backward->x[0]->shape, backward->call, WITH(from_forward, true));
  return HOP_OK;
}

static hop_status differentiate_adaptive(hop_builder *builder, const hop_backward *backward) {
  backward->dx[0] = OP(adaptive_max_pool_backward, backward->dy[0], backward->y[1],
                       &backward->x[0]->shape, WITH(from_forward, true));
  return HOP_OK;
}

/* Picks the winners again. */
static hop_status differentiate_backward(hop_builder *builder, const hop_backward *backward) {
  const hop_shape *x = &backward->dy[0]->shape, lengths = hop_spatial_lengths(x);
  const hop_shape flat = {3, {x->length[0], x->length[1], hop_shape_size(&lengths)}};
  backward->dx[0] = OP(gather, OP(reshape, backward->dy[0], &flat), backward->x[1],
                       WITH(batch_dims, HOP_FIRST_SPATIAL));
  return HOP_OK;
}

#define FORWARD_GRADIENT(differentiate)                                                            \
  {                                                                                                \
    .rule = (differentiate), .direct = HOP_EVERY_INPUT, .saves = "winners",                        \
    .saves_unless = "indices"                                                                      \
  }
#define BACKWARD_GRADIENT                                                                          \
  { .rule = differentiate_backward, .reads = HOP_INPUT(1), .direct = HOP_EVERY_INPUT }

const hop_op hop_op_max_pool = {
    .name = "max_pool",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR, NULL}, {"size", HOP_INTEGERS, NULL}),
    .options = HOP_PARAMETERS(RESULT_OPTIONS, SLIDING_OPTIONS),
    .further_results = 1,
    .plan = plan_forward,
    .gradient = FORWARD_GRADIENT(differentiate_forward),
};

const hop_op hop_op_max_pool_backward = {
    .name = "max_pool_backward",
    .inputs = HOP_PARAMETERS({"dy", HOP_FLOAT_TENSOR, NULL}, {"winners", HOP_INDICES, NULL},
                             {"size", HOP_INTEGERS, NULL}, {"shape", HOP_SHAPE, NULL}),
    .options = HOP_PARAMETERS(BACKWARD_OPTIONS, SLIDING_OPTIONS),
    .plan = plan_backward,
    .gradient = BACKWARD_GRADIENT,
};

const hop_op hop_op_adaptive_max_pool = {
    .name = "adaptive_max_pool",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR, NULL}, {"size", HOP_INTEGERS, NULL}),
    .options = HOP_PARAMETERS(RESULT_OPTIONS),
    .further_results = 1,
    .plan = plan_adaptive_forward,
    .gradient = FORWARD_GRADIENT(differentiate_adaptive),
};

const hop_op hop_op_adaptive_max_pool_backward = {
    .name = "adaptive_max_pool_backward",
    .inputs = HOP_PARAMETERS({"dy", HOP_FLOAT_TENSOR, NULL}, {"winners", HOP_INDICES, NULL},
                             {"shape", HOP_SHAPE, NULL}),
    .options = HOP_PARAMETERS(BACKWARD_OPTIONS),
    .plan = plan_adaptive_backward,
    .gradient = BACKWARD_GRADIENT,
};
