#include "ops/compare.h"

#include "ops/conversion.h"

/* Gives each element's position, or INT64_MAX where the two are close. */
static void add_formula(hop_plan *plan, const hop_tensor *x, const hop_tensor *y, double rtol,
                        double atol) {
  int read_a = hop_add_read(plan, hop_add_operand(plan, x, plan->rank));
  int read_b = hop_add_read(plan, hop_add_operand(plan, y, plan->rank));
  int a = hop_add_cast(plan, hop_add_conversion(plan, read_a, HOP_FLOAT64), HOP_FLOAT64);
  int b = hop_add_cast(plan, hop_add_conversion(plan, read_b, HOP_FLOAT64), HOP_FLOAT64);
  int close;
  if (!hop_is_float(x->dtype) && !hop_is_float(y->dtype) && rtol == 0 && atol == 0) {
    close = hop_add_binary(plan, HOP_EQUAL, read_a, read_b); /* float64 would merge large ones */
    /* A large uint64 has the bits of a negative integer. */
    if ((x->dtype == HOP_UINT64) != (y->dtype == HOP_UINT64))
      close = hop_add_binary(plan, HOP_AND, close, hop_add_binary(plan, HOP_EQUAL, a, b));
  } else {
    int error = hop_add_unary(plan, HOP_ABS, hop_add_binary(plan, HOP_SUBTRACT, a, b));
    int size = hop_add_unary(plan, HOP_ABS, b);
    int allowed = hop_add_binary(plan, HOP_MULTIPLY, size, hop_add_float64(plan, rtol));
    /* Subtracting first makes an infinite allowance a NaN, which is at most nothing. */
    int excess = hop_add_binary(plan, HOP_SUBTRACT, error, allowed);
    int within = hop_add_binary(plan, HOP_AT_MOST, excess, hop_add_float64(plan, atol));
    int equal = hop_add_binary(plan, HOP_EQUAL, a, b);
    int a_is_nan = hop_add_unary(plan, HOP_IS_NAN, a),
        b_is_nan = hop_add_unary(plan, HOP_IS_NAN, b);
    close = hop_add_where(plan, a_is_nan, b_is_nan, hop_add_where(plan, equal, equal, within));
  }
  int none = hop_add_int64(plan, INT64_MAX);
  hop_add_where(plan, close, none, hop_add_position(plan));
}

hop_status hop_first_difference(hop_context *context, const hop_tensor *a, const hop_tensor *b,
                                double rtol, double atol, int64_t *position) {
  hop_queue *queue = a->storage->queue;
  if (!hop_same_shape(&a->shape, &b->shape) || b->storage->queue != queue)
    return hop_refuse(context, "cannot compare shape %s on %s with shape %s on %s",
                      HOP_SHAPE_TEXT(&a->shape), hop_device_name(queue->device).text,
                      HOP_SHAPE_TEXT(&b->shape), hop_device_name(hop_tensor_device(b)).text);
  *position = -1;
  if (!hop_tensor_numel(a)) return HOP_OK;
  hop_tensor *least;
  HOP_TRY(hop_tensor_create(queue, &(hop_shape){0}, HOP_INT64, NULL, &least));
  hop_plan plan;
  hop_plan_begin(&plan, "compare", HOP_REDUCE, &a->shape);
  plan.reducer = HOP_MINIMUM;
  for (int axis = 0; axis < plan.rank; axis++) plan.role[axis] = HOP_REDUCED;
  plan.output = hop_add_operand(&plan, least, 0);
  add_formula(&plan, a, b, rtol, atol);
  hop_status status = hop_run(queue, &plan, 1);
  if (status == HOP_OK) status = hop_read(context, least, position, sizeof *position);
  hop_tensor_release(least);
  if (*position == INT64_MAX) *position = -1;
  return status;
}
