/* var and std: the variance along some axes, and its root. */
#include <math.h>

#include "ops/norms/norm.h"
#include "ops/reductions/reduction.h"

enum { CORRECTION = HOP_KEEPDIMS + 1, STATS };

static double degrees_of_freedom(const hop_call *call, const hop_reduction *r) {
  return fmax((double)r->slice_size - hop_real_option(call, CORRECTION), 0);
}

static const hop_tensor *variance(hop_builder *builder, const hop_call *call,
                                  const hop_tensor *centred, const hop_reduction *r) {
  return OP(div, ALONG(sum, OP(mul, centred, centred), &r->axes), degrees_of_freedom(call, r));
}

/* The root may fit in float32 although the squares do not. */
static bool squares_in_float64(const hop_call *call, bool takes_root) {
  const hop_tensor *x = call->inputs[0].tensor;
  return takes_root && (x->dtype == HOP_FLOAT32 || x->dtype == HOP_BFLOAT16) && hop_tensor_numel(x);
}

/* Takes one pass, with two sums. Once a slice starts at 0, they cancel by a factor of its length at
 * most, for which float64 has digits to spare. */
static const hop_tensor *variance_in_float64(hop_builder *builder, const hop_call *call,
                                             const hop_reduction *r, hop_split_value *mean) {
  const hop_tensor *x = call->inputs[0].tensor;
  const hop_tensor *first = CAST(hop_first_along(builder, x, &r->axes), HOP_FLOAT64);
  const hop_tensor *moved = OP(sub, CAST(x, HOP_FLOAT64), first);
  const hop_tensor *sum = ALONG(sum, moved, &r->axes), *shift = OP(div, sum, r->slice_size);
  const hop_tensor *squares = ALONG(sum, OP(mul, moved, moved), &r->axes);
  const hop_tensor *exact = OP(add, first, shift), *rounded = CAST(exact, HOP_FLOAT32);
  *mean = (hop_split_value){rounded, CAST(OP(sub, exact, CAST(rounded, HOP_FLOAT64)), HOP_FLOAT32)};
  return OP(div, OP(relu, OP(sub, squares, OP(mul, sum, shift))), degrees_of_freedom(call, r));
}

static hop_status compose(hop_builder *builder, const hop_call *call, bool takes_root) {
  const hop_tensor *x = call->inputs[0].tensor;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(call, &x->shape, &r));
  HOP_TRY(hop_need_range(call, CORRECTION, 0, INFINITY));
  hop_centred centred;
  const hop_tensor *y;
  if (squares_in_float64(call, takes_root)) {
    y = variance_in_float64(builder, call, &r, &centred.mean);
  } else {
    centred = hop_centre(builder, WIDE(x), &r.axes, hop_compute_type(x->dtype));
    y = variance(builder, call, centred.x, &r);
  }
  if (call->options[STATS].integer) hop_give_saved(builder, centred.mean, &r.result);
  return hop_give(builder, 0, OP(reshape, CAST(takes_root ? OP(sqrt, y) : y, x->dtype), &r.result));
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward,
                                bool takes_root) {
  const hop_call *call = backward->call;
  hop_reduction r;
  HOP_TRY(hop_read_reduction(call, &backward->x[0]->shape, &r));
  const hop_tensor *centred = hop_subtract_saved(builder, backward, &r.kept);
  const hop_tensor *dy = OP(reshape, backward->dy[0], &r.kept), *scale;
  if (takes_root) { /* the root of 0 has no slope, and its gradient is 0 */
    const hop_tensor *wide = squares_in_float64(call, true) ? CAST(centred, HOP_FLOAT64) : centred;
    const hop_tensor *square = variance(builder, call, wide, &r), *is_flat = OP(eq, square, 0);
    const hop_tensor *root = CAST(OP(sqrt, OP(where, is_flat, 1, square)), centred->dtype);
    scale = OP(where, is_flat, 0, OP(div, dy, root));
  } else {
    scale = OP(mul, dy, 2);
  }
  backward->dx[0] = OP(mul, centred, OP(mul, scale, 1 / degrees_of_freedom(call, &r)));
  if (backward->dy[1]) {
    const hop_tensor *dmean = OP(reshape, backward->dy[1], &r.kept);
    backward->dx[0] = OP(add, backward->dx[0], OP(div, dmean, r.slice_size));
  }
  return HOP_OK;
}

static hop_status compose_var(hop_builder *builder, const hop_call *call) {
  return compose(builder, call, false);
}

static hop_status compose_std(hop_builder *builder, const hop_call *call) {
  return compose(builder, call, true);
}

static hop_status differentiate_var(hop_builder *builder, const hop_backward *backward) {
  return differentiate(builder, backward, false);
}

static hop_status differentiate_std(hop_builder *builder, const hop_backward *backward) {
  return differentiate(builder, backward, true);
}

static const hop_parameter inputs[] = {{"x", HOP_FLOAT_TENSOR}, {0}};
static const hop_parameter options[] = {
    HOP_REDUCTION_OPTIONS,
    [CORRECTION] = {"correction", HOP_NUMBER, .default_value = 1},
    [STATS] = {"stats", HOP_BOOLEAN},
    {0}};

const hop_op hop_op_var = {
    .name = "var",
    .inputs = inputs,
    .options = options,
    .further_results = 2,
    .compose = compose_var,
    .gradient = {differentiate_var, .reads = HOP_INPUT(0), .saves = "stats"},
};

const hop_op hop_op_std = {
    .name = "std",
    .inputs = inputs,
    .options = options,
    .further_results = 2,
    .compose = compose_std,
    .gradient = {differentiate_std, .reads = HOP_INPUT(0), .saves = "stats"},
};
