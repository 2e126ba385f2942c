/* Dtypes, and conversions between their bits and the numbers that the host computes with. */
#ifndef HOP_CORE_DTYPE_H
#define HOP_CORE_DTYPE_H

#include "core/dtype_table.h"
#include "hop.h"

/* In type promotion, the higher category wins. Each is a bit, so that a mask can hold several. */
typedef enum hop_category {
  HOP_BOOL_CATEGORY = 1,
  HOP_INTEGER_CATEGORY = 2,
  HOP_FLOAT_CATEGORY = 4
} hop_category;

typedef struct hop_dtype_traits {
  const char *name;
  const char *c_type;            /* the element type in users' kernels */
  const char *device_type;       /* the struct in kernels/element.h that converts it */
  const char *npy, *safetensors; /* its name in those formats; .npy may have none */
  hop_category category;
  int size;
  int digits;                            /* the bits of a magnitude, or of a significand */
  int least_exponent, greatest_exponent; /* of a normal float */
  uint8_t dlpack;                        /* DLPack's type code */
  bool is_signed;
  bool is_storage_only; /* it can be moved and converted, but not computed with */
} hop_dtype_traits;

#define HOP_COUNT_ROW(...) +1 // NOLINT(bugprone-macro-parentheses): the rows make one sum
enum { HOP_DTYPES = HOP_DTYPE_TABLE(HOP_COUNT_ROW, HOP_COUNT_ROW, HOP_COUNT_ROW) };

extern const hop_dtype_traits hop_dtypes[HOP_DTYPES];

static inline bool hop_is_float(hop_dtype dtype) {
  return hop_dtypes[dtype].category == HOP_FLOAT_CATEGORY;
}

/* bool does not count as an integer. */
static inline bool hop_is_integer(hop_dtype dtype) {
  return hop_dtypes[dtype].category == HOP_INTEGER_CATEGORY;
}

static inline bool hop_is_storage_only(hop_dtype dtype) {
  return hop_dtypes[dtype].is_storage_only;
}

/* Refuses a dtype that is for storage only. The message calls the tensor `name`. */
hop_status hop_need_arithmetic(hop_context *context, const char *name, hop_dtype dtype);

/* The type in which a dtype's values are computed: float32, float64 or int64. A uint64 is held as
 * the int64 with the same bits; see ops/conversion.h. */
static inline hop_dtype hop_compute_type(hop_dtype dtype) {
  return dtype == HOP_FLOAT64 ? dtype : hop_is_float(dtype) ? HOP_FLOAT32 : HOP_INT64;
}

/* Whether `wide` can represent every value of `narrow`. */
bool hop_dtype_holds(hop_dtype wide, hop_dtype narrow);
/* Gives the range in which a dtype can represent every integer. */
void hop_integer_range(hop_dtype dtype, int64_t *least, int64_t *greatest);

/* Float dtypes use `real`; integers and bool use `integer`. */
typedef union hop_number {
  double real;
  int64_t integer;
} hop_number;

/* A hop_number with a tag for the member that it uses. */
typedef struct hop_scalar {
  bool is_real;
  hop_number value;
} hop_scalar;

static inline double hop_scalar_real(hop_scalar scalar) {
  return scalar.is_real ? scalar.value.real : (double)scalar.value.integer;
}

/* These read and write `count` elements in host memory, with a stride of `step` elements. */
void hop_decode(hop_dtype dtype, const void *source, int64_t step, int count, hop_number *numbers);
void hop_encode(hop_dtype dtype, void *destination, int64_t step, int count,
                const hop_number *numbers, bool are_real);

/* Converts a scalar to an element of the dtype, which is returned in the low bytes. This relies on
 * a little-endian machine. */
uint64_t hop_scalar_bits(hop_dtype dtype, hop_scalar scalar);

#endif
