/* Fills a tensor on its own device: with a constant, a pattern or random values. */
#include <inttypes.h>
#include <math.h>

#include "core/numeric.h"
#include "core/plan.h"

static hop_status fill(hop_context *context, hop_tensor *tensor, hop_scalar value) {
  HOP_TRY(hop_check_writable(context, "the tensor", tensor));
  /* An expanded view is filled through the elements that it was expanded from. */
  hop_tensor stored = *tensor;
  for (int axis = 0; axis < stored.shape.rank; axis++)
    if (!stored.strides[axis]) stored.shape.length[axis] = hop_min(stored.shape.length[axis], 1);
  hop_plan plan;
  hop_plan_map(&plan, "fill", &stored);
  hop_add_fill(&plan, tensor->dtype, hop_scalar_bits(tensor->dtype, value));
  return hop_run(tensor->storage->queue, &plan, 1);
}

hop_status hop_fill(hop_context *context, hop_tensor *tensor, double value) {
  return fill(context, tensor, (hop_scalar){true, {.real = value}});
}

hop_status hop_fill_integer(hop_context *context, hop_tensor *tensor, int64_t value) {
  return fill(context, tensor, (hop_scalar){false, {.integer = value}});
}

static hop_status begin_writing(hop_context *context, const hop_tensor *tensor, hop_plan *plan) {
  HOP_TRY(hop_check_writable(context, "the tensor", tensor));
  HOP_TRY(hop_check_distinct_elements(context, "the tensor", tensor));
  HOP_TRY(hop_need_arithmetic(context, "the tensor", tensor->dtype));
  hop_plan_map(plan, "fill", tensor);
  return HOP_OK;
}

/* Starts a plan whose last node is each element's row-major position. */
static hop_status begin_counting(hop_context *context, const hop_tensor *tensor, hop_plan *plan) {
  HOP_TRY(begin_writing(context, tensor, plan));
  hop_add_position(plan);
  return HOP_OK;
}

hop_status hop_fill_arange(hop_context *context, hop_tensor *tensor) {
  hop_plan plan;
  HOP_TRY(begin_counting(context, tensor, &plan));
  return hop_run(tensor->storage->queue, &plan, 1);
}

/* start + count * step, where each is a node. */
static int add_steps(hop_plan *plan, int start, int count, int step) {
  return hop_add_binary(plan, HOP_ADD, start, hop_add_binary(plan, HOP_MULTIPLY, count, step));
}

hop_status hop_fill_range(hop_context *context, hop_tensor *tensor, double start, double step) {
  hop_plan plan;
  HOP_TRY(begin_counting(context, tensor, &plan));
  int count = hop_add_cast(&plan, plan.node_count - 1, HOP_FLOAT64),
      first = hop_add_float64(&plan, start);
  add_steps(&plan, first, count, hop_add_float64(&plan, step));
  return hop_run(tensor->storage->queue, &plan, 1);
}

hop_status hop_fill_integer_range(hop_context *context, hop_tensor *tensor, int64_t start,
                                  int64_t step) {
  if (start == 0 && step == 1) return hop_fill_arange(context, tensor);
  hop_plan plan;
  HOP_TRY(begin_counting(context, tensor, &plan));
  int count = plan.node_count - 1, first = hop_add_int64(&plan, start);
  add_steps(&plan, first, count, hop_add_int64(&plan, step));
  return hop_run(tensor->storage->queue, &plan, 1);
}

/* Each value is measured from the nearer end, so that both ends are exact. */
hop_status hop_fill_linspace(hop_context *context, hop_tensor *tensor, double first, double last) {
  double gaps = (double)hop_tensor_numel(tensor) - 1;
  if (gaps < 1) return hop_fill(context, tensor, first);
  hop_plan plan;
  HOP_TRY(begin_counting(context, tensor, &plan));
  int forward = hop_add_cast(&plan, plan.node_count - 1, HOP_FLOAT64);
  int back = hop_add_binary(&plan, HOP_SUBTRACT, forward, hop_add_float64(&plan, gaps));
  int step = hop_add_float64(&plan, isinf(last - first) ? last / gaps - first / gaps
                                                        : (last - first) / gaps);
  int from_first = add_steps(&plan, hop_add_float64(&plan, first), forward, step);
  int from_last = add_steps(&plan, hop_add_float64(&plan, last), back, step);
  int is_early = hop_add_binary(&plan, HOP_LESS, forward, hop_add_float64(&plan, gaps / 2));
  hop_add_where(&plan, is_early, from_first, from_last);
  return hop_run(tensor->storage->queue, &plan, 1);
}

hop_status hop_fill_eye(hop_context *context, hop_tensor *tensor) {
  int rank = tensor->shape.rank;
  if (rank < 2)
    return hop_refuse(context, "the tensor needs at least 2 dimensions, got shape %s",
                      HOP_SHAPE_TEXT(&tensor->shape));
  hop_plan plan;
  HOP_TRY(begin_writing(context, tensor, &plan));
  hop_form *column = hop_add_form(&plan, 0), *row = hop_add_form(&plan, 0);
  column->step[rank - 1] = row->step[rank - 2] = 1;
  int across = hop_add_counter(&plan, column);
  hop_add_binary(&plan, HOP_EQUAL, across, hop_add_counter(&plan, row));
  return hop_run(tensor->storage->queue, &plan, 1);
}

static int apply_to_last(hop_plan *plan, hop_operation operation, hop_dtype type, uint64_t number) {
  return hop_add_node(plan, (hop_node){.operation = operation,
                                       .type = type,
                                       .a = plan->node_count - 1,
                                       .number.integer = (int64_t)number});
}

/* Starts a plan whose last node is 64 random bits, from a sequence that is this draw's alone. */
static hop_status begin_draw(hop_context *context, const hop_tensor *tensor, hop_plan *plan) {
  HOP_TRY(begin_counting(context, tensor, plan));
  apply_to_last(plan, HOP_RANDOM, HOP_INT64, hop_random_key(context, context->draws));
  return HOP_OK;
}

/* A draw that fails is not counted, so that a second try gives the same values. */
static hop_status end_draw(hop_context *context, const hop_tensor *tensor, hop_plan *plan) {
  context->draws++; /* first, as a trace reads it */
  hop_status status = hop_run(tensor->storage->queue, plan, 1);
  context->draws -= status != HOP_OK;
  return status;
}

static hop_status draw_floats(hop_context *context, hop_tensor *tensor, hop_operation operation) {
  if (!hop_is_float(tensor->dtype))
    return hop_refuse(context, "dtype must be a float type, got %s", hop_dtype_name(tensor->dtype));
  hop_plan plan;
  HOP_TRY(begin_draw(context, tensor, &plan));
  hop_dtype type = hop_compute_type(tensor->dtype);
  int drawn = apply_to_last(&plan, operation, type, hop_dtypes[tensor->dtype].digits);
  /* Fusion drops the rounding of a store, and a seed must give the same values there. */
  if (operation == HOP_NORMAL && type != tensor->dtype) hop_add_cast(&plan, drawn, tensor->dtype);
  return end_draw(context, tensor, &plan);
}

hop_status hop_fill_rand(hop_context *context, hop_tensor *tensor) {
  return draw_floats(context, tensor, HOP_UNIFORM);
}

hop_status hop_fill_randn(hop_context *context, hop_tensor *tensor) {
  return draw_floats(context, tensor, HOP_NORMAL);
}

/* Turns the last node's random bits into an integer below `count`, by taking them as a fraction of
 * it. The odds of two integers then differ by count / 2^64, so a wide range takes 64 more digits.
 */
static int add_below(hop_plan *plan, uint64_t count) {
  int bits = plan->node_count - 1;
  if (count <= (uint64_t)1 << 32) return apply_to_last(plan, HOP_BELOW, HOP_INT64, count);
  apply_to_last(plan, HOP_RANDOM, HOP_INT64, plan->nodes[bits].number.integer);
  int more = apply_to_last(plan, HOP_BELOW, HOP_INT64, count);
  hop_node scaled = plan->nodes[more];
  scaled.a = bits;
  int whole = hop_add_node(plan, scaled);
  int fraction = hop_add_binary(plan, HOP_MULTIPLY, bits, hop_add_int64(plan, (int64_t)count));
  /* With the top bit flipped, a signed comparison sees the carry of an unsigned sum. */
  fraction = hop_add_binary(plan, HOP_ADD, fraction, hop_add_int64(plan, INT64_MIN));
  int sum = hop_add_binary(plan, HOP_ADD, fraction, more);
  return hop_add_binary(plan, HOP_ADD, whole, hop_add_binary(plan, HOP_LESS, sum, fraction));
}

hop_status hop_fill_randint(hop_context *context, hop_tensor *tensor, int64_t low, int64_t high) {
  int64_t least, greatest; /* rounding past them could give `high` */
  hop_integer_range(tensor->dtype, &least, &greatest);
  if (low >= high)
    return hop_refuse(context, "low must be below high, got %" PRId64 " and %" PRId64, low, high);
  if (low < least || high - 1 > greatest)
    return hop_refuse(context, "%s cannot hold every integer from %" PRId64 " to %" PRId64,
                      hop_dtype_name(tensor->dtype), low, high - 1);
  hop_plan plan;
  HOP_TRY(begin_draw(context, tensor, &plan));
  int drawn = add_below(&plan, (uint64_t)high - (uint64_t)low);
  hop_add_binary(&plan, HOP_ADD, drawn, hop_add_int64(&plan, low));
  return end_draw(context, tensor, &plan);
}
