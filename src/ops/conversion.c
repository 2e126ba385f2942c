#include "ops/conversion.h"

/* 2^64 + bits, as the sum of two exact parts. For a narrower float the low part only tells whether
 * it is 0. The sum is then exact too, and so the value is rounded once. */
static int add_large_value(hop_plan *plan, int bits, hop_dtype dtype) {
  int low = hop_add_node(
      plan, (hop_node){.operation = HOP_WRAP, .type = HOP_INT64, .a = bits, .dtype = HOP_UINT16});
  int high = hop_add_cast(plan, hop_add_binary(plan, HOP_SUBTRACT, bits, low), HOP_FLOAT64);
  high = hop_add_binary(plan, HOP_ADD, high, hop_add_float64(plan, 0x1p64));
  if (dtype != HOP_FLOAT64) {
    int is_zero = hop_add_binary(plan, HOP_EQUAL, low, hop_add_int64(plan, 0));
    low = hop_add_where(plan, is_zero, low, hop_add_int64(plan, 1 << 15));
  }
  int sum = hop_add_binary(plan, HOP_ADD, high, hop_add_cast(plan, low, HOP_FLOAT64));
  return hop_add_cast(plan, sum, dtype);
}

static int add_from_unsigned(hop_plan *plan, int bits, hop_dtype dtype) {
  int is_large = hop_add_binary(plan, HOP_LESS, bits, hop_add_int64(plan, 0));
  if (!hop_is_float(dtype))
    return hop_add_where(plan, is_large, hop_add_int64(plan, INT64_MAX), bits);
  int large = add_large_value(plan, bits, dtype);
  return hop_add_where(plan, is_large, large, hop_add_cast(plan, bits, dtype));
}

static int add_to_unsigned(hop_plan *plan, int value) {
  if (plan->nodes[value].type == HOP_INT64)
    return hop_add_binary(plan, HOP_GREATER_OF, value, hop_add_int64(plan, 0));
  int real = hop_add_cast(plan, value, HOP_FLOAT64), half = hop_add_float64(plan, 0x1p63);
  int small = hop_add_cast(plan, real, HOP_INT64);
  small = hop_add_binary(plan, HOP_GREATER_OF, small, hop_add_int64(plan, 0));
  int excess = hop_add_cast(plan, hop_add_binary(plan, HOP_SUBTRACT, real, half), HOP_INT64);
  int large = hop_add_binary(plan, HOP_ADD, excess, hop_add_int64(plan, INT64_MIN));
  return hop_add_where(plan, hop_add_binary(plan, HOP_AT_MOST, half, real), large, small);
}

int hop_add_conversion(hop_plan *plan, int read, hop_dtype dtype) {
  bool is_unsigned = plan->nodes[read].dtype == HOP_UINT64;
  if (is_unsigned == (dtype == HOP_UINT64)) return read;
  return is_unsigned ? add_from_unsigned(plan, read, dtype) : add_to_unsigned(plan, read);
}

hop_status hop_signed_bits(const hop_tensor *tensor, hop_tensor **result) {
  hop_queue *queue = tensor->storage->queue;
  hop_tensor *bits;
  HOP_TRY(hop_tensor_create(queue, &tensor->shape, HOP_INT64, NULL, &bits));
  hop_plan plan;
  hop_plan_map(&plan, "copy", bits);
  hop_add_read(&plan, hop_add_operand(&plan, tensor, plan.rank));
  hop_status status = hop_run(queue, &plan, 1);
  if (status == HOP_OK)
    *result = bits;
  else
    hop_tensor_release(bits);
  return status;
}
