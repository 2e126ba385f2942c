/* prod: the product along some axes. An element's slope is the product of the others. */
#include "ops/gradient.h"
#include "ops/reductions/reduction.h"

static hop_status plan_prod(hop_call *call) {
  hop_dtype dtype = call->inputs[0].tensor->dtype;
  return hop_plan_fold(call, HOP_PRODUCT, hop_is_float(dtype) ? dtype : HOP_INT64, 1);
}

/* Divides each element out of the product, in which a 1 stands in for each zero. That product may
 * lie outside float32's range although the quotients do not. */
static const hop_tensor *others_by_division(hop_builder *builder, const hop_tensor *x,
                                            const hop_reduction *r) {
  const hop_tensor *is_zero = OP(eq, x, 0), *factors = CAST(OP(where, is_zero, 1, x), HOP_FLOAT64);
  const hop_tensor *has_other_zero = OP(gt, ALONG(sum, is_zero, &r->axes), is_zero);
  const hop_tensor *quotients = OP(div, ALONG(prod, factors, &r->axes), factors);
  return OP(where, has_other_zero, 0, CAST(quotients, x->dtype));
}

/* For a matrix: each element's neighbour, times the product of the row's other pairs. */
static const hop_tensor *others_in_row(hop_builder *builder, const hop_tensor *x) {
  int64_t rows = x->shape.length[0], length = x->shape.length[1], half = (length + 1) / 2;
  if (length % 2) {
    hop_argument pads = {.given = true, .count = 4, .list = {0, 0, 0, 1}};
    x = OP(pad, x, &pads, WITH(value, 1));
  }
  hop_shape paired = {3, {rows, half, 2}}, even = {2, {rows, 2 * half}};
  const hop_tensor *pairs = OP(reshape, x, &paired), *others = OP(flip, pairs, 2);
  if (half > 1) {
    const hop_tensor *products = OP(mul, OP(select, pairs, 2, 0), OP(select, pairs, 2, 1));
    others = OP(mul, others, OP(unsqueeze, others_in_row(builder, products), 2));
  }
  return OP(slice, OP(reshape, others, &even), 1, 0, length, 1);
}

/* Takes more steps, but only multiplies, and so has the right derivatives at zeros too. */
static const hop_tensor *others_by_pairs(hop_builder *builder, const hop_tensor *x,
                                         const hop_reduction *r) {
  hop_shape order = hop_axes_of(~r->reduced, r->x->rank), inverse = {.rank = r->x->rank};
  for (int i = 0; i < r->axes.rank; i++) order.length[order.rank++] = r->axes.length[i];
  for (int i = 0; i < order.rank; i++) inverse.length[order.length[i]] = i;
  hop_shape matrix = {2, {hop_shape_size(&r->kept), r->slice_size}};
  const hop_tensor *ordered = OP(permute, x, &order);
  const hop_tensor *others = others_in_row(builder, OP(reshape, ordered, &matrix));
  return OP(permute, OP(reshape, others, &ordered->shape), &inverse);
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *x = backward->x[0];
  hop_reduction r;
  HOP_TRY(hop_read_reduction(backward->call, &x->shape, &r));
  if (!hop_tensor_numel(x)) return HOP_OK;
  bool is_differentiated_again = builder->observer != NULL;
  const hop_tensor *others = is_differentiated_again ? others_by_pairs(builder, x, &r)
                                                     : others_by_division(builder, x, &r);
  backward->dx[0] = OP(mul, OP(reshape, backward->dy[0], &r.kept), others);
  return HOP_OK;
}

const hop_op hop_op_prod = {
    .name = "prod",
    .inputs = HOP_PARAMETERS({"x", HOP_TENSOR}),
    .options = HOP_PARAMETERS(HOP_REDUCTION_OPTIONS),
    .plan = plan_prod,
    .gradient = {differentiate, .reads = HOP_INPUT(0)},
};
