/* Plans a scatter of any kind as a segmented sum. */
#include "ops/indexing/picks.h"

#include "core/empty_total.h"

hop_status hop_add_index_check(hop_call *call, const hop_tensor *indices, int64_t rows) {
  HOP_TRY(hop_tensor_create(call->queue, &(hop_shape){0}, HOP_INT64, NULL, &call->scratch));
  hop_plan *plan = hop_add_plan(call, HOP_REDUCE, &indices->shape);
  for (int axis = 0; axis < plan->rank; axis++) plan->role[axis] = HOP_REDUCED;
  plan->output = hop_add_operand(plan, call->scratch, 0);
  int index = hop_add_read(plan, hop_add_operand(plan, indices, plan->rank));
  hop_add_node(
      plan,
      (hop_node){.operation = HOP_INDEX, .type = HOP_INT64, .a = index, .number.integer = rows});
  return HOP_OK;
}

hop_dtype hop_row_dtype(int64_t rows) {
  return rows <= INT8_MAX    ? HOP_INT8
         : rows <= INT16_MAX ? HOP_INT16
         : rows <= INT32_MAX ? HOP_INT32
                             : HOP_INT64;
}

static hop_operand add_rows(hop_plan *plan, const hop_picks *picks, const hop_tensor *tensor) {
  hop_operand operand = hop_add_operand(plan, tensor, tensor->shape.rank);
  operand.offset->step[picks->axis] = 0;
  operand.offset->step[plan->rank - 1] = hop_step(tensor, picks->axis);
  return operand;
}

static void add_segmented_sum(hop_call *call, const hop_picks *picks, const hop_tensor *initial,
                              const hop_tensor *output) {
  int rank = picks->shape.rank;
  hop_plan *plan = hop_add_plan(call, HOP_SEGMENT_SUM, &picks->values->shape);
  for (int axis = 0; axis < rank; axis++) {
    if (axis == picks->axis || picks->shape.length[axis] == 1)
      plan->role[axis] = HOP_REDUCED;
    else if (hop_step(picks->indices, axis))
      plan->role[axis] = HOP_BATCH;
  }
  hop_add_axis(plan, picks->shape.length[picks->axis], HOP_ROW);
  plan->reducer = picks->reducer;
  plan->output = add_rows(plan, picks, output);
  if (initial) plan->initial = add_rows(plan, picks, initial);
  plan->indices = hop_add_operand(plan, picks->indices, rank);
  hop_add_read(plan, hop_add_operand(plan, picks->values, rank));
}

/* A store would clamp a sum that must wrap around, so that is taken in 64 bits first. */
static hop_status add_wrapping_sum(hop_call *call, const hop_picks *picks, const hop_tensor *y) {
  HOP_TRY(hop_tensor_create(call->queue, &y->shape, HOP_INT64, y, &call->scratch));
  add_segmented_sum(call, picks, NULL, call->scratch);
  HOP_TRY(hop_flush_plans(call));
  hop_plan *plan = hop_add_plan(call, HOP_MAP, &y->shape);
  plan->output = hop_add_operand(plan, y, plan->rank);
  int sum = hop_add_read(plan, hop_add_operand(plan, call->scratch, plan->rank));
  if (picks->initial)
    sum = hop_add_binary(plan, HOP_ADD, sum,
                         hop_add_read(plan, hop_add_operand(plan, picks->initial, plan->rank)));
  hop_add_node(plan,
               (hop_node){.operation = HOP_WRAP, .type = HOP_INT64, .a = sum, .dtype = y->dtype});
  return HOP_OK;
}

static hop_status plan_no_picks(hop_call *call, const hop_picks *picks) {
  hop_scalar none = hop_empty_total(picks->reducer, hop_compute_type(picks->dtype));
  hop_plan *plan;
  HOP_TRY(hop_add_copy(call, &picks->shape, picks->dtype, none, &plan));
  if (picks->initial) hop_add_piece(plan, 0, hop_add_operand(plan, picks->initial, plan->rank));
  return hop_add_index_check(call, picks->indices, picks->shape.length[picks->axis]);
}

hop_status hop_plan_picks(hop_call *call, const hop_picks *picks) {
  if (!hop_tensor_numel(picks->values) || !hop_shape_size(&picks->shape))
    return plan_no_picks(call, picks);
  const hop_tensor *y;
  HOP_TRY(hop_add_result(call, &picks->shape, picks->dtype, NULL, &y));
  if (picks->reducer == HOP_SUM && hop_is_integer(y->dtype) && y->dtype != HOP_INT64)
    return add_wrapping_sum(call, picks, y);
  add_segmented_sum(call, picks, picks->initial, y);
  return HOP_OK;
}

enum { VALUES, INDICES, SHAPE, DTYPE, AXIS, REDUCER, INITIAL };

static hop_status plan_step(hop_call *call) {
  const hop_argument *inputs = call->inputs;
  return hop_plan_picks(call, &(hop_picks){.values = inputs[VALUES].tensor,
                                           .indices = inputs[INDICES].tensor,
                                           .initial = inputs[INITIAL].tensor,
                                           .shape = inputs[SHAPE].shape,
                                           .dtype = (hop_dtype)inputs[DTYPE].integer,
                                           .axis = (int)inputs[AXIS].integer,
                                           .reducer = (hop_reducer)inputs[REDUCER].integer});
}

const hop_op hop_fold_picks_step = {
    .name = "fold_picks",
    .inputs =
        HOP_PARAMETERS([VALUES] = {"values", HOP_TENSOR}, [INDICES] = {"indices", HOP_INDICES},
                       [SHAPE] = {"shape", HOP_SHAPE}, [DTYPE] = {"dtype", HOP_INTEGER},
                       [AXIS] = {"axis", HOP_INTEGER}, [REDUCER] = {"reducer", HOP_INTEGER},
                       [INITIAL] = {"initial", HOP_TENSOR, .is_optional = true}),
    .options = hop_no_options,
    .plan = plan_step,
};
