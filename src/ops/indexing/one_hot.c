/* one_hot: for each index, a row of zeros with a 1 at that index. */
#include <inttypes.h>

#include "ops/builder.h"

enum { INDICES, COUNT };

static hop_status compose(hop_builder *builder, const hop_call *call) {
  hop_shape row = {1, {call->inputs[COUNT].integer}};
  if (row.length[0] < 1)
    return hop_refuse(call->context, "count must be at least 1, got %" PRId64, row.length[0]);
  const hop_tensor *classes = OP(check_class, call->inputs[INDICES].tensor, row.length[0]);
  const hop_tensor *is_hot = OP(eq, OP(unsqueeze, classes, -1), OP(arange, &row));
  return hop_give(builder, 0, CAST(is_hot, HOP_INT64));
}

const hop_op hop_op_one_hot = {
    .name = "one_hot",
    .inputs =
        HOP_PARAMETERS([INDICES] = {"indices", HOP_INDICES}, [COUNT] = {"count", HOP_INTEGER}),
    .options = hop_no_options,
    .compose = compose,
};
