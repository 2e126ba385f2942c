/* sort, argsort, topk, kthvalue and median: each gives some places of a stable sort along an axis.
 */
#include <inttypes.h>

#include "ops/gradient.h"
#include "ops/indexing/picks.h"
#include "ops/sorting/staging.h"

enum { AXIS, DESCENDING, LARGEST = DESCENDING, KEEPDIMS = DESCENDING, FROM_FORWARD };
#define OPTIONS(...) HOP_PARAMETERS({"axis", HOP_INTEGER, .default_value = -1}, __VA_ARGS__)

/* As in PyTorch, a scalar counts as a vector of one element. */
static hop_status read_axis(const hop_call *call, const hop_shape *x, int *axis, int64_t *length) {
  HOP_TRY(
      hop_resolve_axis(call->context, call->options[AXIS].integer, x->rank ? x->rank : 1, axis));
  *length = x->rank ? x->length[*axis] : 1;
  return HOP_OK;
}

/* ---- The forwards ---- */

typedef struct request {
  hop_sorting sorting;
  int axis;
  int64_t length;
  bool descending, drops_axis;
} request;

static hop_status begin(const hop_call *call, request *r) {
  *r = (request){.sorting.gives_values = true};
  return read_axis(call, &call->inputs[0].tensor->shape, &r->axis, &r->length);
}

static hop_status read_k(const hop_call *call, const request *r, int64_t least, int64_t *k) {
  *k = call->inputs[1].integer;
  if (*k >= least && *k <= r->length) return HOP_OK;
  return hop_refuse(call->context,
                    "k must be from %" PRId64 " to %" PRId64
                    ", the length of axis %d, got %" PRId64,
                    least, r->length, r->axis, *k);
}

static hop_status finish(hop_call *call, request *r) {
  const hop_tensor *x = call->inputs[0].tensor, *values = NULL, *indices;
  hop_shape shape = {0};
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (axis != r->axis || !r->drops_axis)
      shape.length[shape.rank++] = axis == r->axis ? r->sorting.kept : x->shape.length[axis];
  const hop_tensor *like = hop_same_shape(&shape, &x->shape) ? x : NULL;
  HOP_TRY(hop_check_work(call->context, (double)hop_tensor_numel(x)));
  if (r->sorting.gives_values) HOP_TRY(hop_add_result(call, &shape, x->dtype, like, &values));
  HOP_TRY(hop_add_result(call, &shape, HOP_INT64, like, &indices));
  HOP_TRY(hop_flush_plans(call));
  if (!hop_tensor_numel(indices)) return HOP_OK;

  hop_staging staging = {call,
                         {.run = call->queue->backend->routines->sort,
                          .state = &r->sorting,
                          .state_bytes = sizeof r->sorting}};
  hop_tensor view = hop_with_axis_last(x, r->axis);
  r->sorting.rows = hop_stage_rows(&staging, &view, x->dtype, r->descending);
  for (int i = call->result_count - 1; i >= 0; i--) {
    view = hop_with_axis_last(call->results[i], r->drops_axis ? shape.rank : r->axis);
    hop_stage_result(&staging, &view, 1);
  }
  return hop_run_staged(&staging);
}

static hop_status plan_sort(hop_call *call) {
  request r;
  HOP_TRY(begin(call, &r));
  r.descending = call->options[DESCENDING].integer;
  r.sorting.kept = r.length;
  r.sorting.gives_values = call->op->further_results;
  return finish(call, &r);
}

static hop_status plan_topk(hop_call *call) {
  request r;
  HOP_TRY(begin(call, &r));
  HOP_TRY(read_k(call, &r, 0, &r.sorting.kept));
  r.descending = call->options[LARGEST].integer;
  return finish(call, &r);
}

static hop_status begin_one_place(const hop_call *call, request *r) {
  HOP_TRY(begin(call, r));
  r->sorting.kept = 1;
  r->drops_axis = !call->options[KEEPDIMS].integer;
  if (r->length) return HOP_OK;
  return hop_refuse(call->context, "cannot select from the empty axis %d of shape %s", r->axis,
                    HOP_SHAPE_TEXT(&call->inputs[0].tensor->shape));
}

static hop_status plan_kthvalue(hop_call *call) {
  request r;
  int64_t k;
  HOP_TRY(begin_one_place(call, &r));
  HOP_TRY(read_k(call, &r, 1, &k));
  r.sorting.first = k - 1;
  return finish(call, &r);
}

static hop_status plan_median(hop_call *call) {
  request r;
  HOP_TRY(begin_one_place(call, &r));
  r.sorting.first = (r.length - 1) / 2;
  r.sorting.nan_wins = hop_is_float(call->inputs[0].tensor->dtype);
  return finish(call, &r);
}

/* ---- The backward, which they share ---- */

/* A GPU sums a tile in shared memory and stores it whole. For many values that fill much of their
 * rows, that is quicker than storing each one by itself. Very long rows have too many tiles. */
static bool sums_sooner(const hop_call *call, const hop_unsorting *u, int64_t values) {
  enum { LEAST_VALUES = 1 << 21, LEAST_PICKS = 512, LONGEST_ROW = 1 << 20 };
  return call->queue->device != HOP_CPU && u->width <= 4 && values >= LEAST_VALUES &&
         u->picks >= LEAST_PICKS && u->picks >= u->length / 4 && u->length <= LONGEST_ROW;
}

static hop_status plan_backward(hop_call *call) {
  const hop_tensor *dy = call->inputs[0].tensor, *indices = call->inputs[1].tensor, *dx;
  const hop_shape *shape = &call->inputs[2].shape;
  hop_unsorting u = {call->label, (int)hop_dtype_size(dy->dtype), .outer = 1, .inner = 1};
  int axis;
  HOP_TRY(read_axis(call, shape, &axis, &u.length));
  hop_shape kept = *shape;
  u.picks = axis < dy->shape.rank && dy->shape.length[axis] < u.length ? dy->shape.length[axis]
                                                                       : u.length;
  kept.length[axis] = u.picks;
  HOP_TRY(hop_need_shape(call, "dy", dy, &kept));
  HOP_TRY(hop_need_shape(call, "indices", indices, &kept));
  hop_plan *plan;
  if (!hop_tensor_numel(dy)) return hop_add_copy(call, shape, dy->dtype, HOP_ZERO, &plan);
  /* Indices that no sort has given may repeat, and are then summed. */
  bool may_repeat = !call->options[FROM_FORWARD].integer && u.picks > 1;
  if (may_repeat || sums_sooner(call, &u, hop_tensor_numel(dy)))
    return hop_plan_picks(call, &(hop_picks){dy, indices, .shape = *shape, .dtype = dy->dtype,
                                             .axis = axis, .reducer = HOP_SUM});
  HOP_TRY(hop_add_result(call, shape, dy->dtype, NULL, &dx));
  HOP_TRY(hop_check_work(call->context, (double)hop_tensor_numel(dx)));
  HOP_TRY(hop_flush_plans(call));

  for (int i = 0; i < axis; i++) u.outer *= shape->length[i];
  for (int i = axis + 1; i < shape->rank; i++) u.inner *= shape->length[i];
  hop_staging staging = {
      call, {.run = call->queue->backend->routines->unsort, .state = &u, .state_bytes = sizeof u}};
  hop_stage_input(&staging, dy, dy->dtype);
  hop_stage_input(&staging, indices, HOP_INT64);
  hop_stage_result(&staging, dx, 16);
  return hop_run_staged(&staging);
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *dy = backward->dy[0], *indices = backward->y[1];
  const hop_shape *shape = &backward->x[0]->shape;
  int64_t axis = backward->call->options[AXIS].integer;
  if (dy->shape.rank < shape->rank) {
    dy = OP(unsqueeze, dy, axis);
    indices = OP(unsqueeze, indices, axis);
  }
  backward->dx[0] =
      OP(sort_backward, dy, indices, shape, WITH(axis, axis), WITH(from_forward, true));
  return HOP_OK;
}

static hop_status differentiate_backward(hop_builder *builder, const hop_backward *backward) {
  const hop_tensor *dy = backward->dy[0];
  backward->dx[0] = dy->shape.rank ? OP(take_along_axis, dy, backward->x[1], backward->call) : dy;
  return HOP_OK;
}

static const hop_parameter x_alone[] = {{"x", HOP_TENSOR}, {0}};
static const hop_parameter x_and_k[] = {{"x", HOP_TENSOR}, {"k", HOP_INTEGER}, {0}};

#define VALUES_AND_INDICES                                                                         \
  .further_results = 1, .gradient = {differentiate, .reads = HOP_RESULTS, .direct = HOP_EVERY_INPUT}

const hop_op hop_op_sort = {"sort", x_alone, OPTIONS({"descending", HOP_BOOLEAN}),
                            .plan = plan_sort, VALUES_AND_INDICES};
const hop_op hop_op_argsort = {"argsort", x_alone, OPTIONS({"descending", HOP_BOOLEAN}),
                               .plan = plan_sort};
const hop_op hop_op_topk = {"topk", x_and_k, OPTIONS({"largest", HOP_BOOLEAN, .default_value = 1}),
                            .plan = plan_topk, VALUES_AND_INDICES};
const hop_op hop_op_kthvalue = {"kthvalue", x_and_k, OPTIONS({"keepdims", HOP_BOOLEAN}),
                                .plan = plan_kthvalue, VALUES_AND_INDICES};
const hop_op hop_op_median = {"median", x_alone, OPTIONS({"keepdims", HOP_BOOLEAN}),
                              .plan = plan_median, VALUES_AND_INDICES};

const hop_op hop_op_sort_backward = {
    .name = "sort_backward",
    .inputs =
        HOP_PARAMETERS({"dy", HOP_FLOAT_TENSOR}, {"indices", HOP_INDICES}, {"shape", HOP_SHAPE}),
    .options = OPTIONS({"descending", HOP_BOOLEAN}, {"from_forward", HOP_BOOLEAN}),
    .plan = plan_backward,
    .gradient = {differentiate_backward, .reads = HOP_INPUT(1), .direct = HOP_EVERY_INPUT},
};
