/* bincount: how many elements have each value. */
#include <inttypes.h>

#include "ops/builder.h"
#include "ops/indexing/picks.h"

enum { X, COUNT };

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor;
  int64_t count = call->inputs[COUNT].integer;
  if (count < 0) return hop_refuse(call->context, "count must be a length, got %" PRId64, count);
  if (!x->shape.rank) x = OP(unsqueeze, x, 0);
  HOP_TRY(builder->status);
  const hop_tensor *one = CAST(1, HOP_INT64);
  /* As an index, a negative value would count from the end. The CPU is quickest to check only the
   * least, and does so because `one` depends on it. */
  if (hop_dtypes[x->dtype].is_signed && builder->queue->device == HOP_CPU && hop_tensor_numel(x))
    one = CAST(OP(lt, OP(check_class, OP(amin, x), count), count), HOP_INT64);
  else if (hop_dtypes[x->dtype].is_signed)
    x = CAST(OP(check_class, x, count), hop_row_dtype(count));
  HOP_TRY(builder->status);
  hop_shape shape = x->shape;
  for (int axis = 0; axis < shape.rank; axis++) shape.length[axis] = axis ? 1 : count;
  const hop_tensor *ones = OP(expand, one, &x->shape);
  const hop_tensor *counts = OP(fold_picks, ones, x, &shape, HOP_INT64, 0, HOP_SUM);
  return hop_give(builder, 0, OP(reshape, counts, (&(hop_shape){1, {count}})));
}

const hop_op hop_op_bincount = {
    .name = "bincount",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_INDICES}, [COUNT] = {"count", HOP_INTEGER}),
    .options = hop_no_options,
    .compose = compose,
};
