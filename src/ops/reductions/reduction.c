#include "ops/reductions/reduction.h"

hop_status hop_read_reduction(const hop_call *call, const hop_shape *x, hop_reduction *r) {
  const hop_argument *axes = &call->options[HOP_AXES];
  bool is_list = call->op->options[HOP_AXES].kind == HOP_INTEGERS;
  r->x = x;
  r->reduced = UINT32_MAX;
  /* As in PyTorch, a scalar accepts the axes of a vector. */
  if (axes->given)
    HOP_TRY(hop_resolve_axes(call->context, is_list ? axes->count : 1,
                             is_list ? axes->list : &axes->integer, x->rank ? x->rank : 1,
                             &r->reduced));
  r->keepdims = call->options[HOP_KEEPDIMS].integer;
  r->result = r->axes = (hop_shape){0};
  r->slice_size = 1;
  r->kept.rank = x->rank;
  for (int axis = 0; axis < x->rank; axis++) {
    bool reduced = r->reduced >> axis & 1;
    r->kept.length[axis] = reduced ? 1 : x->length[axis];
    if (reduced) r->axes.length[r->axes.rank++] = axis;
    if (reduced) r->slice_size *= x->length[axis];
    if (!reduced || r->keepdims) r->result.length[r->result.rank++] = r->kept.length[axis];
  }
  return HOP_OK;
}

hop_status hop_need_elements(const hop_call *call, const hop_reduction *r) {
  for (int axis = 0; axis < r->x->rank; axis++)
    if (r->reduced >> axis & 1 && !r->x->length[axis])
      return hop_refuse(call->context, "cannot reduce the empty axis %d of shape %s", axis,
                        HOP_SHAPE_TEXT(r->x));
  return HOP_OK;
}

hop_plan *hop_add_reduction(hop_call *call, const hop_reduction *r, hop_reducer reducer) {
  hop_plan *plan = hop_add_plan(call, HOP_REDUCE, r->x);
  plan->reducer = reducer;
  for (int axis = 0; axis < plan->rank; axis++)
    if (r->reduced >> axis & 1) plan->role[axis] = HOP_REDUCED;
  return plan;
}

hop_operand hop_add_per_slice(hop_plan *plan, const hop_reduction *r, const hop_tensor *tensor) {
  hop_operand operand = hop_add_operand(plan, tensor, 0);
  for (int axis = 0, own = 0; axis < plan->rank; axis++)
    if (!(r->reduced >> axis & 1) || r->keepdims)
      operand.offset->step[axis] = hop_step(tensor, own++);
  return operand;
}

hop_status hop_plan_fold(hop_call *call, hop_reducer reducer, hop_dtype dtype, double empty) {
  const hop_tensor *x = call->inputs[0].tensor, *y;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(call, &x->shape, &r));
  hop_plan *plan;
  if (!hop_tensor_numel(x))
    return hop_add_copy(call, &r.result, dtype, (hop_scalar){true, {.real = empty}}, &plan);

  HOP_TRY(hop_add_result(call, &r.result, dtype, NULL, &y));
  plan = hop_add_reduction(call, &r, reducer);
  plan->output = hop_add_per_slice(plan, &r, y);
  int value = hop_add_read(plan, hop_add_operand(plan, x, plan->rank));
  /* A GPU sums in float32 anyway, and would only stop merging equal sums. */
  plan->nodes[value].is_coarse = call->is_coarse && x->storage->queue->device == HOP_CPU;
  if (dtype != x->dtype && dtype != HOP_INT64) hop_add_cast(plan, value, dtype);
  return HOP_OK;
}
