#include "core/dtype.h"

#include "core/error.h"
#include "core/float16.h"
#include "core/numeric.h"

static const struct {
  const char *name;
  size_t size;
} dtypes[] = {
    [HOP_FLOAT16] = {"float16", 2}, [HOP_BFLOAT16] = {"bfloat16", 2},
    [HOP_FLOAT32] = {"float32", 4}, [HOP_FLOAT64] = {"float64", 8},
    [HOP_INT32] = {"int32", 4},     [HOP_INT64] = {"int64", 8},
    [HOP_UINT8] = {"uint8", 1},     [HOP_BOOL] = {"bool", 1},
};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

const char *hop_dtype_name(hop_dtype dtype) {
  return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].name : NULL;
}

size_t hop_dtype_size(hop_dtype dtype) {
  return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].size : 0;
}

hop_status hop_dtype_from_name(hop_context *context, const char *name, hop_dtype *dtype) {
  for (int i = 0; i < DTYPE_COUNT; i++) {
    if (strcmp(name, dtypes[i].name) != 0) continue;
    *dtype = (hop_dtype)i;
    return HOP_OK;
  }
  return hop_refuse(context,
                    "dtype must be float16, bfloat16, float32, float64, int32, int64, uint8 or "
                    "bool, got \"%.60s\"",
                    name);
}

#define READ(type, field, expression)                                                              \
  for (int i = 0; i < count; i++) {                                                                \
    type element = ((const type *)source)[i * step];                                               \
    numbers[i].field = (expression);                                                               \
  }                                                                                                \
  break

void hop_decode(hop_dtype dtype, const void *source, int64_t step, int count, hop_number *numbers) {
  switch (dtype) {
  case HOP_FLOAT16: READ(uint16_t, real, hop_float16_value(element));
  case HOP_BFLOAT16: READ(uint16_t, real, hop_float_of((uint32_t)element << 16));
  case HOP_FLOAT32: READ(float, real, element);
  case HOP_FLOAT64: READ(double, real, element);
  case HOP_INT32: READ(int32_t, integer, element);
  case HOP_INT64: READ(int64_t, integer, element);
  case HOP_UINT8: READ(uint8_t, integer, element);
  case HOP_BOOL: READ(uint8_t, integer, element != 0);
  }
}

#define WRITE(type, expression)                                                                    \
  for (int i = 0; i < count; i++) {                                                                \
    hop_number number = numbers[i];                                                                \
    ((type *)destination)[i * step] = (type)(expression);                                          \
  }                                                                                                \
  break

static float before_16_bits(hop_number number, bool is_real) {
  return float_rounded_to_odd(is_real ? number.real : double_rounded_to_odd(number.integer));
}

static int64_t whole(hop_number number, bool is_real) {
  return is_real ? integer_part(number.real) : number.integer;
}

void hop_encode(hop_dtype dtype, void *destination, int64_t step, int count,
                const hop_number *numbers, bool are_real) {
  switch (dtype) {
  case HOP_FLOAT16: WRITE(uint16_t, hop_float16_bits(before_16_bits(number, are_real)));
  case HOP_BFLOAT16: WRITE(uint16_t, bfloat16_bits(before_16_bits(number, are_real)));
  case HOP_FLOAT32: WRITE(float, are_real ? (float)number.real : (float)number.integer);
  case HOP_FLOAT64: WRITE(double, are_real ? number.real : (double)number.integer);
  case HOP_INT32: WRITE(int32_t, clamped(whole(number, are_real), INT32_MIN, INT32_MAX));
  case HOP_INT64: WRITE(int64_t, whole(number, are_real));
  case HOP_UINT8: WRITE(uint8_t, clamped(whole(number, are_real), 0, UINT8_MAX));
  case HOP_BOOL: WRITE(uint8_t, are_real ? number.real != 0 : number.integer != 0);
  }
}

uint64_t hop_scalar_bits(hop_dtype dtype, hop_scalar scalar) {
  union {
    uint64_t bits;
    uint16_t half;
    float single;
    double real;
    int32_t integer;
  } element = {0};
  hop_encode(dtype, &element, 1, 1, &scalar.value, scalar.is_real);
  return element.bits;
}
