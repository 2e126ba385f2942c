/* Runs a call. Every op is entered through here. */
#include <string.h>

#include "ops/op.h"

/* Lists the tensors of an input, and returns how many there are. */
static int tensors_of(const hop_call *call, int input, const hop_tensor *const **tensors) {
  const hop_argument *argument = &call->inputs[input];
  bool is_list = call->op->inputs[input].kind == HOP_TENSORS;
  *tensors = is_list ? argument->tensors : &argument->tensor;
  return is_list ? argument->count : argument->tensor != NULL;
}

/* The first tensor's device is the call's. */
static hop_status need_device(hop_call *call, const char *name, const hop_tensor *tensor) {
  if (tensor->storage->is_revoked) return hop_refuse(call->context, "%s has been freed", name);
  if (!call->queue) call->queue = tensor->storage->queue;
  if (tensor->storage->queue == call->queue) return HOP_OK;
  int first = 0;
  for (const hop_tensor *const *tensors; !tensors_of(call, first, &tensors);) first++;
  const hop_parameter *leader = &call->op->inputs[first];
  return hop_refuse(call->context, "%s is on %s, but %s is on %s", name,
                    hop_device_name(hop_tensor_device(tensor)).text,
                    leader->kind == HOP_TENSORS ? "the first tensor" : leader->name,
                    hop_device_name(call->queue->device).text);
}

/* Promotion is arithmetic too, so what a storage-only tensor is joined with must have its dtype. */
static hop_status need_same_dtypes(const hop_call *call, const char *name, hop_dtype dtype) {
  const hop_parameter *inputs = call->op->inputs;
  bool is_mixed = false;
  for (int i = 0; inputs[i].name; i++) {
    if (inputs[i].kind != HOP_OPERAND && inputs[i].kind != HOP_TENSORS) continue;
    const hop_tensor *const *tensors;
    int count = tensors_of(call, i, &tensors);
    is_mixed |= !count && call->inputs[i].number.is_real && !hop_is_float(dtype);
    for (int k = 0; k < count; k++) is_mixed |= tensors[k]->dtype != dtype;
  }
  if (!is_mixed) return HOP_OK;
  return hop_refuse(call->context,
                    "%s has dtype %s, which is for storage only; convert all to one dtype first",
                    name, hop_dtype_name(dtype));
}

/* Every tensor that an op is given comes here, so no op has a check of its own for these dtypes. */
static hop_status admit(hop_call *call, const char *name, hop_kind kind, const hop_tensor *tensor) {
  HOP_TRY(need_device(call, name, tensor));
  if (!hop_is_storage_only(tensor->dtype)) return HOP_OK;
  if (call->op->only_moves && kind != HOP_INDICES)
    return need_same_dtypes(call, name, tensor->dtype);
  return hop_need_arithmetic(call->context, name, tensor->dtype);
}

hop_status hop_check_out(hop_call *call, int index) {
  const hop_op *op = call->op;
  const hop_tensor *out = call->out[index];
  HOP_TRY(need_device(call, "out", out));
  HOP_TRY(hop_check_writable(call->context, "out", out));
  HOP_TRY(hop_check_distinct_elements(call->context, "out", out));
  for (int i = 0; op->inputs[i].name; i++) {
    const hop_tensor *const *tensors;
    for (int k = 0, count = tensors_of(call, i, &tensors); k < count; k++) {
      if (!hop_byte_ranges_overlap(out, tensors[k])) continue;
      bool overwritable = op->is_elementwise ||
                          (op->overwritable && strcmp(op->overwritable, op->inputs[i].name) == 0);
      if (!overwritable || !hop_same_view(out, tensors[k]))
        return hop_refuse(call->context, "out overlaps %s", op->inputs[i].name);
    }
  }
  for (int i = 0; op->options[i].name; i++)
    if (call->options[i].tensor && hop_byte_ranges_overlap(out, call->options[i].tensor))
      return hop_refuse(call->context, "out overlaps %s", op->options[i].name);
  for (int i = 0; i < index; i++)
    if (call->out[i] && hop_byte_ranges_overlap(out, call->out[i]))
      return hop_refuse(call->context, "the tensors in out overlap each other");
  return HOP_OK;
}

hop_status hop_add_result(hop_call *call, const hop_shape *shape, hop_dtype dtype,
                          const hop_tensor *like, const hop_tensor **result) {
  hop_tensor *out = call->out[call->result_count], **next = &call->results[call->result_count];
  if (hop_is_storage_only(dtype) && !call->op->only_moves)
    HOP_TRY(hop_need_arithmetic(call->context, "the result", dtype));
  if (out) {
    HOP_TRY(hop_need_shape(call, "out", out, shape));
    HOP_TRY(hop_need_dtype(call, "out", out, dtype));
    HOP_TRY(hop_check_out(call, call->result_count));
    HOP_TRY(hop_tensor_share(call->context, out, next));
  } else {
    HOP_TRY(hop_tensor_create(call->queue, shape, dtype, like, next));
  }
  call->result_count++;
  *result = *next;
  return HOP_OK;
}

hop_plan *hop_add_plan(hop_call *call, hop_skeleton skeleton, const hop_shape *space) {
  hop_plan *plan = &call->plans[call->plan_count++];
  hop_plan_begin(plan, call->label, skeleton, space);
  return plan;
}

hop_status hop_add_copy(hop_call *call, const hop_shape *shape, hop_dtype dtype, hop_scalar fill,
                        hop_plan **plan) {
  const hop_tensor *result;
  HOP_TRY(hop_add_result(call, shape, dtype, NULL, &result));
  *plan = &call->plans[call->plan_count++];
  hop_plan_map(*plan, call->label, result);
  hop_add_fill(*plan, dtype, hop_scalar_bits(dtype, fill));
  return HOP_OK;
}

enum { ANY_COUNT = -1 };

hop_status hop_check_result_count(hop_context *context, int results, unsigned outs, int expected) {
  if (outs && outs != (1u << results) - 1)
    return results == 1
               ? hop_refuse(context, "out must be one tensor")
               : hop_refuse(context, "out must be a list of %d tensors, one for each result",
                            results);
  if (expected != ANY_COUNT && expected != results)
    return hop_refuse(context, "gives %d results, not %d", results, expected);
  return HOP_OK;
}

hop_status hop_flush_plans(hop_call *call) {
  HOP_TRY(hop_check_result_count(call->context, call->result_count, call->outs,
                                 call->expected_results));
  int count = call->plan_count;
  call->plan_count = 0;
  return hop_run(call->queue, call->plans, count);
}

static hop_status run(hop_call *call) {
  const hop_parameter *inputs = call->op->inputs;
  for (int i = 0; inputs[i].name; i++) {
    if (!call->inputs[i].given && !inputs[i].is_optional)
      return hop_refuse(call->context, "%s is missing", inputs[i].name);
    const hop_tensor *const *tensors;
    for (int k = 0, count = tensors_of(call, i, &tensors); k < count; k++)
      HOP_TRY(admit(call, k ? "one of the tensors" : inputs[i].name, inputs[i].kind, tensors[k]));
  }
  if (!call->queue && !call->op->is_elementwise) call->queue = call->home;
  if (!call->queue)
    return hop_refuse(call->context, "%s or %s must be a tensor, got two numbers", inputs[0].name,
                      inputs[1].name);
  for (int i = 0; call->op->options[i].name; i++)
    if (call->options[i].tensor)
      HOP_TRY(admit(call, call->op->options[i].name, call->op->options[i].kind,
                    call->options[i].tensor));
  if (call->op->compose) return hop_run_composite(call);
  HOP_TRY(call->op->plan(call));
  return hop_flush_plans(call);
}

static hop_status execute(hop_call *call, int expected_results) {
  if (call->refusal != HOP_OK)
    return hop_fail(call->context, call->refusal, "%s", call->refusal_message);
  call->result_count = call->plan_count = 0;
  call->scratch = NULL;
  call->queue = NULL;
  call->expected_results = expected_results;
  hop_status status = run(call);
  hop_tensor_release(call->scratch);
  if (status == HOP_OK) return status;
  for (int i = 0; i < call->result_count; i++) hop_tensor_release(call->results[i]);
  if (status == HOP_ERROR_INDEX) return status; /* a fault names its own op */
  return hop_fail(call->context, status, "%s: %s", call->op->name, call->context->message);
}

hop_status hop_call_execute(hop_call *call) { return execute(call, ANY_COUNT); }

hop_status hop_call_run(hop_call *call, int count, hop_tensor **results) {
  HOP_TRY(execute(call, count < 0 ? 0 : count));
  for (int i = 0; i < count; i++) results[i] = call->results[i];
  return HOP_OK;
}
