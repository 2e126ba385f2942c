/* segment_sum: for each id, the sum of the slices of x that have it.
 *
 *   x       [picks…, inner…]
 *   ids     [picks…]
 *   result  [count,  inner…] */
#include <inttypes.h>

#include "ops/gradient.h"
#include "ops/indexing/picks.h"

enum { X, IDS, COUNT };

static hop_status check(const hop_call *call) {
  const hop_shape *x = &call->inputs[X].tensor->shape, *ids = &call->inputs[IDS].tensor->shape;
  int64_t count = call->inputs[COUNT].integer;
  if (count < 0 || count >= HOP_MAX_ELEMENTS)
    return hop_refuse(call->context, "count must be a length, got %" PRId64, count);
  hop_shape start = *x;
  start.rank = ids->rank;
  if (ids->rank > x->rank || !hop_same_shape(&start, ids))
    return hop_refuse(call->context, "x %s must start with the shape of ids %s", HOP_SHAPE_TEXT(x),
                      HOP_SHAPE_TEXT(ids));
  return HOP_OK;
}

/* Checks the ids, and turns each negative one into -1. */
static const hop_tensor *rows_of(hop_builder *builder, const hop_tensor *ids, int64_t count) {
  if (!hop_dtypes[ids->dtype].is_signed) return ids;
  const hop_tensor *row = OP(check_class, OP(maximum, ids, 0), count ? count : 1);
  return CAST(OP(where, OP(lt, ids, 0), -1, row), hop_row_dtype(count));
}

/* Gives ids the further axes of x. */
static const hop_tensor *beside(hop_builder *builder, const hop_tensor *ids, const hop_tensor *x) {
  for (int axis = ids->shape.rank; axis < x->shape.rank; axis++) ids = OP(unsqueeze, ids, axis);
  return ids;
}

static hop_status compose(hop_builder *builder, const hop_call *call) {
  HOP_TRY(check(call));
  const hop_tensor *x = call->inputs[X].tensor, *ids = call->inputs[IDS].tensor;
  int64_t count = call->inputs[COUNT].integer;
  if (!ids->shape.rank) {
    x = OP(unsqueeze, x, 0);
    ids = OP(unsqueeze, ids, 0);
    HOP_TRY(builder->status);
  }
  int axis = ids->shape.rank - 1;
  hop_shape shape = x->shape;
  for (int i = 0; i < axis; i++) shape.length[i] = 1;
  shape.length[axis] = count + hop_dtypes[ids->dtype].is_signed; /* -1 names a spare last row */
  const hop_tensor *rows = beside(builder, rows_of(builder, ids, count), x);
  const hop_tensor *sums = OP(fold_picks, x, rows, &shape, x->dtype, axis, HOP_SUM);
  for (int i = 0; i < axis; i++) sums = OP(squeeze, sums, 0);
  return hop_give(builder, 0, OP(slice, sums, 0, 0, count, 1));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  int64_t count = backward->call->inputs[COUNT].integer;
  if (!count) return HOP_OK;
  const hop_tensor *rows = rows_of(builder, backward->x[IDS], count);
  /* With a spare row of zeros, the slices need only be moved. A GPU would pay a launch for that. */
  hop_shape spare = {2 * backward->dy[0]->shape.rank, {0, 1}};
  if (builder->queue->device == HOP_CPU && 4 * count < hop_tensor_numel(rows) &&
      spare.rank <= HOP_MAX_RANK) {
    const hop_tensor *dy = CAST(backward->dy[0], backward->call->inputs[X].tensor->dtype);
    backward->dx[X] = OP(gather, OP(pad, dy, &spare), rows);
    return HOP_OK;
  }
  const hop_tensor *slices = OP(gather, backward->dy[0], rows);
  backward->dx[X] = OP(where, beside(builder, OP(lt, rows, 0), slices), 0, slices);
  return HOP_OK;
}

const hop_op hop_op_segment_sum = {
    .name = "segment_sum",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_TENSOR}, [IDS] = {"ids", HOP_INDICES},
                             [COUNT] = {"count", HOP_INTEGER}),
    .options = hop_no_options,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_INPUT(IDS)},
};
