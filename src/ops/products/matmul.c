/* matmul and linear: products of matrices, whose batches broadcast. */
#include "core/numeric.h"
#include "core/view.h"
#include "ops/gradient.h"
#include "ops/products/contraction.h"

enum { A, B, BIAS };

/* Gives a view an axis of length 1, at a place that counts from the end of the new shape. */
static void add_axis(hop_tensor *view, int place) {
  int axis = ++view->shape.rank + place;
  for (int later = view->shape.rank - 1; later > axis; later--) {
    view->shape.length[later] = view->shape.length[later - 1];
    view->strides[later] = view->strides[later - 1];
  }
  view->shape.length[axis] = 1;
  view->strides[axis] = 0;
}

static void add_missing_axes(hop_tensor *view, bool has_rows, bool has_columns) {
  if (!has_columns) add_axis(view, -1);
  if (!has_rows) add_axis(view, -2);
}

/* 1 before the first axis. */
static int64_t length_from_end(const hop_shape *shape, int place) {
  return shape->rank + place >= 0 ? shape->length[shape->rank + place] : 1;
}

static hop_status check_factors(const hop_call *call) {
  const hop_parameter *inputs = call->op->inputs;
  const hop_tensor *a = call->inputs[A].tensor, *b = call->inputs[B].tensor;
  HOP_TRY(hop_need_rank(call, inputs[A].name, &a->shape, 1));
  HOP_TRY(hop_need_rank(call, inputs[B].name, &b->shape, 1));
  if (a->dtype == HOP_BOOL)
    return hop_refuse(call->context, "%s must hold numbers, got dtype bool", inputs[A].name);
  return hop_need_dtype(call, inputs[B].name, b, a->dtype);
}

static hop_status refuse_shapes(const hop_call *call, const char *reason) {
  const hop_parameter *inputs = call->op->inputs;
  return hop_refuse(call->context, "%s of shape %s and %s of shape %s %s", inputs[A].name,
                    HOP_SHAPE_TEXT(&call->inputs[A].tensor->shape), inputs[B].name,
                    HOP_SHAPE_TEXT(&call->inputs[B].tensor->shape), reason);
}

/* Gives two tensors of rank 2 or more their common batch. */
static hop_status broadcast_batches(const hop_call *call, hop_tensor *a, hop_tensor *b) {
  int rank = (int)hop_max(a->shape.rank, b->shape.rank);
  hop_shape of_a = {rank}, of_b = {rank};
  for (int axis = 0; axis < rank; axis++) {
    int64_t *in_a = &of_a.length[axis], *in_b = &of_b.length[axis];
    *in_a = length_from_end(&a->shape, axis - rank);
    *in_b = length_from_end(&b->shape, axis - rank);
    if (axis < rank - 2) *in_a = *in_b = *in_a == 1 ? *in_b : *in_a;
  }
  if (hop_broadcast_view(a, &of_a) && hop_broadcast_view(b, &of_b)) return HOP_OK;
  return refuse_shapes(call, "have batches that do not broadcast");
}

/* A vector counts as a row on the left and as a column on the right, and the result lacks that
 * axis. */
static hop_status multiply(hop_call *call, hop_tensor b, const hop_tensor *bias) {
  hop_tensor a = *call->inputs[A].tensor;
  bool has_rows = a.shape.rank > 1, has_columns = b.shape.rank > 1;
  add_missing_axes(&a, has_rows, true);
  add_missing_axes(&b, true, has_columns);
  if (length_from_end(&a.shape, -1) != length_from_end(&b.shape, -2))
    return refuse_shapes(call, "differ in the length that is summed over");
  HOP_TRY(broadcast_batches(call, &a, &b));

  hop_shape shape = a.shape;
  shape.rank -= has_rows ? 1 : 2;
  if (has_columns) shape.length[shape.rank++] = length_from_end(&b.shape, -1);
  hop_tensor addend = bias ? *bias : (hop_tensor){0};
  if (bias && !hop_broadcast_view(&addend, &shape))
    return hop_refuse(call->context, "bias must broadcast to the result's shape %s, got %s",
                      HOP_SHAPE_TEXT(&shape), HOP_SHAPE_TEXT(&bias->shape));
  const hop_tensor *result;
  HOP_TRY(hop_add_result(call, &shape, a.dtype, NULL, &result));
  HOP_TRY(hop_flush_plans(call));

  hop_tensor y = *result;
  add_missing_axes(&y, has_rows, has_columns);
  if (bias) add_missing_axes(&addend, has_rows, has_columns);
  return hop_contract(call->label, &y, &a, &b, bias ? &addend : NULL);
}

static hop_status plan_matmul(hop_call *call) {
  HOP_TRY(check_factors(call));
  return multiply(call, *call->inputs[B].tensor, NULL);
}

static hop_status plan_linear(hop_call *call) {
  HOP_TRY(check_factors(call));
  const hop_tensor *weight = call->inputs[B].tensor, *bias = call->inputs[BIAS].tensor;
  if (weight->shape.rank > 2)
    return hop_refuse(call->context, "weight must have 1 or 2 dimensions, got shape %s",
                      HOP_SHAPE_TEXT(&weight->shape));
  if (bias) HOP_TRY(hop_need_dtype(call, "bias", bias, weight->dtype));
  hop_tensor b = *weight;
  for (int axis = 0, last = b.shape.rank - 1; axis <= last; axis++) {
    b.shape.length[axis] = weight->shape.length[last - axis];
    b.strides[axis] = weight->strides[last - axis];
  }
  return multiply(call, b, bias);
}

/* ---- Gradients ---- */

static const hop_tensor *transposed(hop_builder *builder, const hop_tensor *matrices) {
  return OP(transpose, matrices, -1, -2);
}

/* Moves the batch axes that are `summed` into the terms, which are the axis `terms` from the end.
 */
static const hop_tensor *with_more_terms(hop_builder *builder, const hop_tensor *factor,
                                         uint32_t summed, int rank, int terms) {
  hop_shape shape = {rank}, order = {0}, merged = {rank};
  for (int axis = 0; axis < rank; axis++)
    shape.length[axis] = merged.length[axis] = length_from_end(&factor->shape, axis - rank);
  for (int axis = 0; axis < rank; axis++) {
    for (int moved = 0; axis == rank + terms && moved < rank; moved++) {
      if (!(summed >> moved & 1)) continue;
      order.length[order.rank++] = moved;
      merged.length[axis] *= shape.length[moved];
      merged.length[moved] = 1;
    }
    if (!(summed >> axis & 1)) order.length[order.rank++] = axis;
  }
  return OP(reshape, OP(permute, OP(reshape, factor, &shape), &order), &merged);
}

/* The product, summed over the batch axes that `input` was broadcast along. Those become further
 * terms, so that there is one rounding, and no product for each matrix of the batch. */
static const hop_tensor *summed_product(hop_builder *builder, const hop_tensor *left,
                                        const hop_tensor *right, const hop_tensor *input) {
  int rank = (int)hop_max(left->shape.rank, right->shape.rank);
  uint32_t summed = 0;
  for (int axis = 0; axis < rank - 2; axis++)
    if (length_from_end(&input->shape, axis - rank) == 1 &&
        length_from_end(&left->shape, axis - rank) != 1)
      summed |= 1u << axis;
  if (summed) {
    left = with_more_terms(builder, left, summed, rank, -1);
    right = with_more_terms(builder, right, summed, rank, -2);
  }
  return OP(reshape, OP(matmul, left, right), &input->shape);
}

typedef struct matrices {
  const hop_tensor *a, *dy;
} matrices;

/* Gives vectors the axes that the forward gave them. */
static matrices as_matrices(hop_builder *builder, const hop_backward *backward) {
  matrices m = {backward->x[A], backward->dy[0]};
  if (backward->x[B]->shape.rank == 1) m.dy = OP(unsqueeze, m.dy, -1);
  if (m.a->shape.rank == 1) m = (matrices){OP(unsqueeze, m.a, -2), OP(unsqueeze, m.dy, -2)};
  return m;
}

static hop_status differentiate_matmul(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *a = backward->x[A], *b = backward->x[B];
  matrices m = as_matrices(builder, backward);
  if (backward->wanted[A]) {
    const hop_tensor *turned = b->shape.rank == 1 ? OP(unsqueeze, b, 0) : transposed(builder, b);
    backward->dx[A] = summed_product(builder, m.dy, turned, a);
  }
  if (backward->wanted[B])
    backward->dx[B] = summed_product(builder, transposed(builder, m.a), m.dy, b);
  return HOP_OK;
}

static hop_status differentiate_linear(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->x[A], *weight = backward->x[B];
  matrices m = as_matrices(builder, backward);
  if (backward->wanted[A]) {
    const hop_tensor *matrix = weight->shape.rank == 1 ? OP(unsqueeze, weight, 0) : weight;
    backward->dx[A] = summed_product(builder, m.dy, matrix, x);
  }
  if (backward->wanted[B])
    backward->dx[B] = summed_product(builder, transposed(builder, m.dy), m.a, weight);
  backward->dx[BIAS] = backward->dy[0];
  return HOP_OK;
}

const hop_op hop_op_matmul = {
    .name = "matmul",
    .inputs = HOP_PARAMETERS([A] = {"a", HOP_TENSOR}, [B] = {"b", HOP_TENSOR}),
    .options = hop_no_options,
    .plan = plan_matmul,
    .gradient = {differentiate_matmul, .reads = HOP_INPUT(A) | HOP_INPUT(B),
                 .direct = HOP_EVERY_INPUT},
};

const hop_op hop_op_linear = {
    .name = "linear",
    .inputs = HOP_PARAMETERS([A] = {"x", HOP_TENSOR}, [B] = {"weight", HOP_TENSOR},
                             [BIAS] = {"bias", HOP_TENSOR, .is_optional = true}),
    .options = hop_no_options,
    .plan = plan_linear,
    .gradient = {differentiate_linear, .reads = HOP_INPUT(A) | HOP_INPUT(B),
                 .direct = HOP_EVERY_INPUT},
};
