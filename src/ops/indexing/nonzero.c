/* nonzero and masked_select, whose results' shapes depend on values. Both count a mask's true
 * elements chunk by chunk, wait for the total, and then have the back end list their positions. */
#include "core/marks.h"
#include "core/numeric.h"
#include "core/tracer.h"
#include "core/view.h"
#include "ops/fused.h"
#include "ops/gradient.h"

static const hop_shape flat = {1, {-1}};

/* Gives the first two tensors of a hop_marks, for the one extra. */
static hop_status mark_and_count(hop_builder *builder, const hop_fusion *fusion) {
  const hop_tensor *x = fusion->extras[0];
  int64_t size = hop_tensor_numel(x), chunks = hop_divide_up(size, HOP_MARKS_IN_A_CHUNK);
  hop_shape shape = {2, {chunks, HOP_MARKS_IN_A_CHUNK}};
  hop_shape pads = {2, {0, hop_shape_size(&shape) - size}};
  const hop_tensor *marks = OP(reshape, OP(pad, OP(reshape, OP(ne, x, 0), &flat), &pads), &shape);
  hop_give(builder, HOP_MARKS, marks);
  return hop_give(builder, HOP_MARK_ENDS, OP(cumsum, OP(sum, marks, WITH(axes, 1))));
}

static hop_status list_marks(hop_call *call, const hop_tensor *marks, const hop_tensor *ends) {
  hop_tensor last = {ends->storage, ends->dtype, ends->offset + ends->shape.length[0] - 1};
  hop_shape count = {1};
  HOP_TRY(hop_read(call->context, &last, count.length, sizeof *count.length));
  HOP_TRY(hop_tensor_create(call->queue, &count, HOP_INT64, NULL, &call->scratch));
  return call->queue->backend->routines->list_marks(call->queue,
                                                    &(hop_marks){marks, ends, call->scratch});
}

/* Leaves in the call's scratch the row-major positions at which `x` is not 0. */
static hop_status find_positions(hop_call *call, const hop_tensor *x) {
  HOP_TRY(hop_need_no_tracer(call->context, "give a result whose shape depends on values"));
  if (call->out[0]) HOP_TRY(hop_check_out(call, 0));
  if (!hop_tensor_numel(x))
    return hop_tensor_create(call->queue, &(hop_shape){1, {0}}, HOP_INT64, NULL, &call->scratch);
  hop_tensor *counted[HOP_MAX_RESULTS];
  hop_fusion fusion = {mark_and_count, call, call->queue, .extra_count = 1, .extras = {x}};
  HOP_TRY(hop_run_fused(&fusion, counted));
  hop_status status = list_marks(call, counted[HOP_MARKS], counted[HOP_MARK_ENDS]);
  hop_tensor_release(counted[HOP_MARKS]);
  hop_tensor_release(counted[HOP_MARK_ENDS]);
  return status;
}

/* ---- nonzero ---- */

static int with_constant(hop_plan *plan, hop_operation operation, int a, int64_t b) {
  return hop_add_binary(plan, operation, a, hop_add_int64(plan, b));
}

static hop_status plan_nonzero(hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor, *y;
  HOP_TRY(find_positions(call, x));
  const hop_tensor *positions = call->scratch;
  hop_shape shape = {2, {positions->shape.length[0], x->shape.rank}};
  if (shape.length[1] == 1 && !call->out[0]) {
    hop_tensor column = {positions->storage, HOP_INT64, 0, shape, {1, 1}};
    HOP_TRY(hop_tensor_share(call->context, &column, call->results));
    call->result_count = 1;
    return HOP_OK;
  }
  HOP_TRY(hop_add_result(call, &shape, HOP_INT64, NULL, &y));
  int64_t strides[HOP_MAX_RANK];
  hop_row_major_strides(&x->shape, strides);
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (call->plan_count == HOP_MAX_PLANS) HOP_TRY(hop_flush_plans(call));
    hop_plan *plan = hop_add_plan(call, HOP_MAP, &positions->shape);
    plan->output = hop_add_operand(plan, y, 1);
    plan->output.offset->base = axis * hop_step(y, 1);
    int index = hop_add_read(plan, hop_add_operand(plan, positions, 1));
    if (strides[axis] > 1) index = with_constant(plan, HOP_FLOOR_DIVIDE, index, strides[axis]);
    if (axis) with_constant(plan, HOP_REMAINDER, index, x->shape.length[axis]);
  }
  return HOP_OK;
}

const hop_op hop_op_nonzero = {
    .name = "nonzero",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR}),
    .options = hop_no_options,
    .plan = plan_nonzero,
};

/* ---- masked_select ---- */

enum { X, MASK };

/* Broadcasts the two against each other. */
static hop_status read_pair(const hop_call *call, hop_tensor *x, hop_tensor *mask) {
  *x = *call->inputs[X].tensor;
  *mask = *call->inputs[MASK].tensor;
  HOP_TRY(hop_need_dtype(call, "mask", mask, HOP_BOOL));
  bool x_leads = x->shape.rank > mask->shape.rank;
  hop_shape both = x_leads ? x->shape : mask->shape, other = x_leads ? mask->shape : x->shape;
  int64_t *shared = both.length + both.rank - other.rank;
  for (int axis = 0; axis < other.rank; axis++)
    if (shared[axis] == 1) shared[axis] = other.length[axis];
  HOP_TRY(hop_check_shape(call->context, &both));
  if (hop_broadcast_view(x, &both) && hop_broadcast_view(mask, &both)) return HOP_OK;
  return hop_refuse(call->context, "x %s and mask %s do not broadcast",
                    HOP_SHAPE_TEXT(&call->inputs[X].tensor->shape),
                    HOP_SHAPE_TEXT(&call->inputs[MASK].tensor->shape));
}

static hop_status take_from(hop_call *call, const hop_tensor *line) {
  hop_plan *plan;
  HOP_TRY(hop_add_copy(call, &call->scratch->shape, line->dtype, HOP_ZERO, &plan));
  hop_piece *elements = hop_add_piece(plan, 0, hop_add_operand(plan, line, 0));
  elements->indices = hop_add_operand(plan, call->scratch, 1);
  elements->index_limit = line->shape.length[0];
  elements->index_step = hop_step(line, 0);
  return hop_flush_plans(call);
}

static hop_status plan_masked_select(hop_call *call) {
  hop_tensor x, mask, *line;
  HOP_TRY(read_pair(call, &x, &mask));
  HOP_TRY(find_positions(call, &mask));
  HOP_TRY(hop_reshape(call->context, &x, 1, &(int64_t){hop_tensor_numel(&x)}, &line));
  hop_status status = take_from(call, line);
  hop_tensor_release(line);
  return status;
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  hop_tensor x, mask;
  HOP_TRY(read_pair(backward->call, &x, &mask));
  if (!hop_tensor_numel(backward->dy[0])) return HOP_OK;
  const hop_tensor *marks = OP(reshape, OP(expand, backward->x[MASK], &mask.shape), &flat);
  const hop_tensor *spread = OP(gather, backward->dy[0], OP(sub, OP(cumsum, marks), 1));
  backward->dx[X] = OP(reshape, OP(where, marks, spread, 0), &mask.shape);
  return HOP_OK;
}

const hop_op hop_op_masked_select = {
    .name = "masked_select",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_TENSOR}, [MASK] = {"mask", HOP_TENSOR}),
    .options = hop_no_options,
    .only_moves = true,
    .plan = plan_masked_select,
    .gradient = {differentiate, .reads = HOP_INPUT(MASK)},
};
