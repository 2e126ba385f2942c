/* The gradient functions of hop.h. Their arguments come from a C caller instead of a tape, and so
 * are checked here. */
#include <stdlib.h>

#include "ops/gradient.h"

static hop_status need_device_of_y(const hop_backward *backward, const char *name,
                                   const hop_tensor *tensor) {
  hop_context *context = backward->call->context;
  if (!tensor) return HOP_OK;
  HOP_TRY(hop_check_owner(context, tensor));
  hop_device own = hop_tensor_device(tensor), device = hop_tensor_device(backward->y[0]);
  if (own == device) return HOP_OK;
  return hop_refuse(context, "%s is on %s, but y is on %s", name, hop_device_name(own).text,
                    hop_device_name(device).text);
}

static hop_status check_results(const hop_backward *backward) {
  const hop_call *call = backward->call;
  bool has_dy = false;
  for (int i = 0; i < backward->result_count; i++) {
    const hop_tensor *y = backward->y[i], *dy = backward->dy[i];
    if (!y) return hop_refuse(call->context, "y must be a tensor, got NULL");
    HOP_TRY(need_device_of_y(backward, "another result", y));
    if (!dy) continue;
    has_dy = true;
    HOP_TRY(need_device_of_y(backward, "dy", dy));
    if (!hop_is_float(y->dtype))
      return hop_refuse(call->context, "y must have a float dtype, got %s",
                        hop_dtype_name(y->dtype));
    HOP_TRY(hop_need_arithmetic(call->context, "y", y->dtype));
    HOP_TRY(hop_need_shape(call, "dy", dy, &y->shape));
    HOP_TRY(hop_need_dtype(call, "dy", dy, y->dtype));
  }
  return has_dy ? HOP_OK : hop_refuse(call->context, "dy must be a tensor, got NULL");
}

static hop_status check_arguments(const hop_backward *backward) {
  const hop_call *call = backward->call;
  const hop_parameter *inputs = call->op->inputs, *options = call->op->options;
  for (int i = 0; inputs[i].name; i++) {
    if (!call->inputs[i].given && !inputs[i].is_optional)
      return hop_refuse(call->context, "%s is missing", inputs[i].name);
    HOP_TRY(need_device_of_y(backward, inputs[i].name, call->inputs[i].tensor));
    for (int k = 0; inputs[i].kind == HOP_TENSORS && k < call->inputs[i].count; k++)
      HOP_TRY(need_device_of_y(backward, "one of the tensors", call->inputs[i].tensors[k]));
  }
  for (int i = 0; options[i].name; i++)
    HOP_TRY(need_device_of_y(backward, options[i].name, call->options[i].tensor));
  return HOP_OK;
}

static hop_status make_zeros(hop_context *context, const hop_tensor *like, hop_tensor **result) {
  HOP_TRY(hop_tensor_create(like->storage->queue, &like->shape, like->dtype, NULL, result));
  return hop_fill(context, *result, 0);
}

/* Writes the gradients of `count` inputs, from `first` on, to `dx`: all of them, or none. */
static hop_status differentiate(hop_backward backward, int first, int count, hop_tensor **dx) {
  const hop_call *call = backward.call;
  int all = hop_gradient_count(call);
  hop_tensor **gradients = calloc(all, 2 * sizeof(hop_tensor *) + sizeof(bool));
  if (!gradients) return hop_out_of_host_memory(call->context);
  backward.dx = (const hop_tensor **)gradients + all;
  bool *wanted = (bool *)(backward.dx + all), wants_any = false;
  backward.wanted = wanted;
  for (int i = first; i < first + count; i++) {
    wanted[i] = hop_differentiable_input(call, i) != NULL;
    wants_any |= wanted[i];
  }

  hop_status status = wants_any ? hop_run_backward(&backward, gradients) : HOP_OK;
  for (int i = 0; i < all && status == HOP_OK; i++)
    if (wanted[i] && !gradients[i])
      status = make_zeros(call->context, hop_differentiable_input(call, i), &gradients[i]);
  for (int i = 0; i < count; i++) {
    if (status == HOP_OK)
      dx[i] = gradients[first + i];
    else
      hop_tensor_release(gradients[first + i]);
  }
  free(gradients);
  return status;
}

static hop_status give_one(const hop_backward *backward, int input, hop_tensor **dx) {
  const hop_call *call = backward->call;
  HOP_TRY(check_results(backward));
  HOP_TRY(check_arguments(backward));
  int all = hop_gradient_count(call);
  if (input < 0 || input >= all)
    return hop_refuse(call->context, "input must be from 0 to %d, got %d", all - 1, input);
  if (!hop_differentiable_input(call, input))
    return hop_refuse(call->context, "input %d must be a tensor of a float dtype", input);
  return differentiate(*backward, input, 1, dx);
}

static hop_status give_all(const hop_call *call, int result_count, hop_tensor *const *y,
                           hop_tensor *const *dy, int input_count, hop_tensor **dx) {
  if (result_count < 1 || result_count > 1 + call->op->further_results)
    return hop_refuse(call->context, "result_count must be from 1 to %d, got %d",
                      1 + call->op->further_results, result_count);
  if (!y || !dy || !dx) return hop_refuse(call->context, "y, dy and dx must be arrays, got NULL");
  hop_backward backward = {.call = call, .result_count = result_count};
  for (int i = 0; i < result_count; i++) backward.y[i] = y[i], backward.dy[i] = dy[i];
  HOP_TRY(check_results(&backward));
  HOP_TRY(check_arguments(&backward));
  int all = hop_gradient_count(call);
  if (input_count < 1 || input_count > all)
    return hop_refuse(call->context, "input_count must be from 1 to %d, got %d", all, input_count);
  return differentiate(backward, 0, input_count, dx);
}

static hop_status repeat_refusal(const hop_call *call) {
  return hop_fail(call->context, call->refusal, "%s", call->refusal_message);
}

static hop_status name_op(const hop_call *call, hop_status status) {
  if (status == HOP_OK || status == HOP_ERROR_INDEX) return status; /* a fault names its own op */
  hop_context *context = call->context;
  return hop_fail(context, status, "the gradient of %s: %s", call->op->name, context->message);
}

hop_status hop_call_gradient(hop_call *call, int input, const hop_tensor *y, const hop_tensor *dy,
                             hop_tensor **result) {
  if (call->refusal != HOP_OK) return repeat_refusal(call);
  hop_backward backward = {.call = call, .result_count = 1, .y = {y}, .dy = {dy}};
  return name_op(call, give_one(&backward, input, result));
}

hop_status hop_call_gradients(hop_call *call, int result_count, hop_tensor *const *y,
                              hop_tensor *const *dy, int input_count, hop_tensor **dx) {
  if (call->refusal != HOP_OK) return repeat_refusal(call);
  return name_op(call, give_all(call, result_count, y, dy, input_count, dx));
}
