#include "core/dtype.h"

#include <stdio.h>

#include "core/error.h"
#include "core/float16.h"
#include "core/numeric.h"

#define TRAITS(constant, called, Element, ...)                                                     \
  [constant] = {.name = #called, .size = sizeof(Element), .c_type = #Element, __VA_ARGS__},
#define NARROW_TRAITS(constant, called, Element, ...)                                              \
  TRAITS(constant, called, Element, .category = HOP_INTEGER_CATEGORY,                              \
         .is_signed = HOP_IS_SIGNED(Element), .digits = HOP_DIGITS(Element),                       \
         .device_type = "Narrow<" #Element ">", __VA_ARGS__)
#define FLOAT8_TRAITS(constant, called, format, ...)                                               \
  TRAITS(constant, called, unsigned char, .category = HOP_FLOAT_CATEGORY, .is_signed = true,       \
         .is_storage_only = true, __VA_ARGS__)

const hop_dtype_traits hop_dtypes[HOP_DTYPES] = {
    HOP_DTYPE_TABLE(TRAITS, NARROW_TRAITS, FLOAT8_TRAITS)};

const char *hop_dtype_name(hop_dtype dtype) {
  return (unsigned)dtype < HOP_DTYPES ? hop_dtypes[dtype].name : NULL;
}

size_t hop_dtype_size(hop_dtype dtype) {
  return (unsigned)dtype < HOP_DTYPES ? (size_t)hop_dtypes[dtype].size : 0;
}

hop_status hop_dtype_from_name(hop_context *context, const char *name, hop_dtype *dtype) {
  for (int i = 0; i < HOP_DTYPES; i++) {
    if (strcmp(name, hop_dtypes[i].name) != 0) continue;
    *dtype = (hop_dtype)i;
    return HOP_OK;
  }
  char names[HOP_MESSAGE_SIZE] = "";
  for (int i = 0; i < HOP_DTYPES; i++) {
    const char *joint = !i ? "" : i + 1 < HOP_DTYPES ? ", " : " or ";
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", joint,
             hop_dtypes[i].name);
  }
  return hop_refuse(context, "dtype must be %s, got \"%.60s\"", names, name);
}

hop_status hop_need_arithmetic(hop_context *context, const char *name, hop_dtype dtype) {
  if (!hop_is_storage_only(dtype)) return HOP_OK;
  return hop_refuse(context,
                    "%s has dtype %s, which is for storage only; compute in %s, and convert", name,
                    hop_dtype_name(dtype), hop_dtype_name(hop_compute_type(dtype)));
}

bool hop_dtype_holds(hop_dtype wide, hop_dtype narrow) {
  const hop_dtype_traits *w = &hop_dtypes[wide], *n = &hop_dtypes[narrow];
  if (w->category < n->category || w->is_signed < n->is_signed || w->digits < n->digits)
    return false;
  /* The least subnormal number must be held too. */
  return !hop_is_float(narrow) || (w->greatest_exponent >= n->greatest_exponent &&
                                   w->least_exponent - w->digits <= n->least_exponent - n->digits);
}

void hop_integer_range(hop_dtype dtype, int64_t *least, int64_t *greatest) {
  const hop_dtype_traits *traits = &hop_dtypes[dtype];
  int64_t ones = INT64_MAX >> (63 - hop_min(traits->digits, 63));
  *least = traits->is_signed ? -ones - 1 : 0;
  *greatest = ones + hop_is_float(dtype);
}

#define READ(type, field, expression)                                                              \
  for (int i = 0; i < count; i++) {                                                                \
    type element = ((const type *)source)[i * step];                                               \
    numbers[i].field = (expression);                                                               \
  }                                                                                                \
  break
#define READ_NARROW(constant, name, Element, ...)                                                  \
  case constant:                                                                                   \
    READ(Element, integer, (int64_t)element);
#define READ_FLOAT8(constant, name, format, ...)                                                   \
  case constant: READ(uint8_t, real, float8_value(element, format));

void hop_decode(hop_dtype dtype, const void *source, int64_t step, int count, hop_number *numbers) {
  switch (dtype) {
    HOP_EACH_NARROW_INTEGER(READ_NARROW)
    HOP_EACH_FLOAT8(READ_FLOAT8)
  case HOP_FLOAT16: READ(uint16_t, real, hop_float16_value(element));
  case HOP_BFLOAT16: READ(uint16_t, real, hop_float_of((uint32_t)element << 16));
  case HOP_FLOAT32: READ(float, real, element);
  case HOP_FLOAT64: READ(double, real, element);
  case HOP_UINT64:
  case HOP_INT64: READ(int64_t, integer, element);
  case HOP_BOOL: READ(uint8_t, integer, element != 0);
  }
}

#define WRITE(type, expression)                                                                    \
  for (int i = 0; i < count; i++) {                                                                \
    hop_number number = numbers[i];                                                                \
    ((type *)destination)[i * step] = (type)(expression);                                          \
  }                                                                                                \
  break
#define WRITE_NARROW(constant, name, Element, ...)                                                 \
  case constant:                                                                                   \
    WRITE(Element, clamped(whole(number, are_real), HOP_LEAST(Element), HOP_GREATEST(Element)));
#define WRITE_FLOAT8(constant, name, format, ...)                                                  \
  case constant: WRITE(uint8_t, float8_bits(before_16_bits(number, are_real), format));

static float before_16_bits(hop_number number, bool is_real) {
  return float_rounded_to_odd(is_real ? number.real : double_rounded_to_odd(number.integer));
}

static int64_t whole(hop_number number, bool is_real) {
  return is_real ? integer_part(number.real) : number.integer;
}

void hop_encode(hop_dtype dtype, void *destination, int64_t step, int count,
                const hop_number *numbers, bool are_real) {
  switch (dtype) {
    HOP_EACH_NARROW_INTEGER(WRITE_NARROW)
    HOP_EACH_FLOAT8(WRITE_FLOAT8)
  case HOP_FLOAT16: WRITE(uint16_t, hop_float16_bits(before_16_bits(number, are_real)));
  case HOP_BFLOAT16: WRITE(uint16_t, bfloat16_bits(before_16_bits(number, are_real)));
  case HOP_FLOAT32: WRITE(float, are_real ? (float)number.real : (float)number.integer);
  case HOP_FLOAT64: WRITE(double, are_real ? number.real : (double)number.integer);
  case HOP_INT64: WRITE(int64_t, whole(number, are_real));
  case HOP_UINT64:
    WRITE(uint64_t, are_real ? unsigned_part(number.real) : (uint64_t)hop_max(number.integer, 0));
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
