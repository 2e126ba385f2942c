/* The table of dtypes, from which all of their properties follow.
 *
 * A row has the dtype's constant in hop.h, its name, its element type in C, and then fields of
 * hop_dtype_traits. There are three kinds of row:
 *
 *   NARROW  An integer that fits in int64. Its range and conversions follow from its C type.
 *   FLOAT8  An 8-bit float. In place of a C type, it has a format from kernels/numeric.h.
 *   DTYPE   Any other. It needs conversions of its own, as docs/adding-an-op.md describes. */
#ifndef HOP_CORE_DTYPE_TABLE_H
#define HOP_CORE_DTYPE_TABLE_H

/* DLPack's type codes, since its header may be absent or too old. */
enum {
  HOP_DLPACK_INT = 0,
  HOP_DLPACK_UINT = 1,
  HOP_DLPACK_FLOAT = 2,
  HOP_DLPACK_BFLOAT = 4,
  HOP_DLPACK_BOOL = 6,
  HOP_DLPACK_E4M3FN = 10,
  HOP_DLPACK_E4M3FNUZ = 11,
  HOP_DLPACK_E5M2 = 12,
  HOP_DLPACK_E5M2FNUZ = 13,
};

// clang-format off
#define HOP_DTYPE_TABLE(DTYPE, NARROW, FLOAT8)                                                     \
  DTYPE(HOP_FLOAT16, float16, unsigned short, .category = HOP_FLOAT_CATEGORY, .is_signed = true,   \
        .digits = 11, .least_exponent = -14, .greatest_exponent = 15, .device_type = "Float16",    \
        .npy = "f2", .safetensors = "F16", .dlpack = HOP_DLPACK_FLOAT)                             \
  DTYPE(HOP_BFLOAT16, bfloat16, unsigned short, .category = HOP_FLOAT_CATEGORY, .is_signed = true, \
        .digits = 8, .least_exponent = -126, .greatest_exponent = 127, .device_type = "Bfloat16",  \
        .safetensors = "BF16", .dlpack = HOP_DLPACK_BFLOAT)                                        \
  DTYPE(HOP_FLOAT32, float32, float, .category = HOP_FLOAT_CATEGORY, .is_signed = true,            \
        .digits = 24, .least_exponent = -126, .greatest_exponent = 127, .device_type = "Float32",  \
        .npy = "f4", .safetensors = "F32", .dlpack = HOP_DLPACK_FLOAT)                             \
  DTYPE(HOP_FLOAT64, float64, double, .category = HOP_FLOAT_CATEGORY, .is_signed = true,           \
        .digits = 53, .least_exponent = -1022, .greatest_exponent = 1023,                          \
        .device_type = "Float64",                                                                  \
        .npy = "f8", .safetensors = "F64", .dlpack = HOP_DLPACK_FLOAT)                             \
  FLOAT8(HOP_FLOAT8_E4M3FN, float8_e4m3fn, FLOAT8_E4M3FN, .device_type = "Float8E4m3fn",           \
        .digits = 4, .least_exponent = -6, .greatest_exponent = 8,                                 \
        .safetensors = "F8_E4M3", .dlpack = HOP_DLPACK_E4M3FN)                                     \
  FLOAT8(HOP_FLOAT8_E5M2, float8_e5m2, FLOAT8_E5M2, .device_type = "Float8E5m2",                   \
        .digits = 3, .least_exponent = -14, .greatest_exponent = 15,                               \
        .safetensors = "F8_E5M2", .dlpack = HOP_DLPACK_E5M2)                                       \
  FLOAT8(HOP_FLOAT8_E4M3FNUZ, float8_e4m3fnuz, FLOAT8_E4M3FNUZ, .device_type = "Float8E4m3fnuz",   \
        .digits = 4, .least_exponent = -7, .greatest_exponent = 7,                                 \
        .safetensors = "F8_E4M3FNUZ", .dlpack = HOP_DLPACK_E4M3FNUZ)                               \
  FLOAT8(HOP_FLOAT8_E5M2FNUZ, float8_e5m2fnuz, FLOAT8_E5M2FNUZ, .device_type = "Float8E5m2fnuz",   \
        .digits = 3, .least_exponent = -15, .greatest_exponent = 15,                               \
        .safetensors = "F8_E5M2FNUZ", .dlpack = HOP_DLPACK_E5M2FNUZ)                               \
  NARROW(HOP_INT8, int8, signed char,                                                              \
        .npy = "i1", .safetensors = "I8", .dlpack = HOP_DLPACK_INT)                                \
  NARROW(HOP_INT16, int16, short,                                                                  \
        .npy = "i2", .safetensors = "I16", .dlpack = HOP_DLPACK_INT)                               \
  NARROW(HOP_INT32, int32, int,                                                                    \
        .npy = "i4", .safetensors = "I32", .dlpack = HOP_DLPACK_INT)                               \
  DTYPE(HOP_INT64, int64, long long, .category = HOP_INTEGER_CATEGORY, .is_signed = true,          \
        .digits = 63, .device_type = "Int64",                                                      \
        .npy = "i8", .safetensors = "I64", .dlpack = HOP_DLPACK_INT)                               \
  NARROW(HOP_UINT8, uint8, unsigned char,                                                          \
        .npy = "u1", .safetensors = "U8", .dlpack = HOP_DLPACK_UINT)                               \
  NARROW(HOP_UINT16, uint16, unsigned short,                                                       \
        .npy = "u2", .safetensors = "U16", .dlpack = HOP_DLPACK_UINT)                              \
  NARROW(HOP_UINT32, uint32, unsigned int,                                                         \
        .npy = "u4", .safetensors = "U32", .dlpack = HOP_DLPACK_UINT)                              \
  DTYPE(HOP_UINT64, uint64, unsigned long long, .category = HOP_INTEGER_CATEGORY,                  \
        .is_storage_only = true, .digits = 64, .device_type = "Uint64",                            \
        .npy = "u8", .safetensors = "U64", .dlpack = HOP_DLPACK_UINT)                              \
  DTYPE(HOP_BOOL, bool, bool, .category = HOP_BOOL_CATEGORY, .digits = 1, .device_type = "Bool",   \
        .npy = "b1", .safetensors = "BOOL", .dlpack = HOP_DLPACK_BOOL)
// clang-format on

#define HOP_SKIP_ROW(...)
#define HOP_EACH_NARROW_INTEGER(ROW) HOP_DTYPE_TABLE(HOP_SKIP_ROW, ROW, HOP_SKIP_ROW)
#define HOP_EACH_FLOAT8(ROW) HOP_DTYPE_TABLE(HOP_SKIP_ROW, HOP_SKIP_ROW, ROW)

/* The properties of a NARROW row's type. */
#define HOP_IS_SIGNED(Element) ((Element)-1 < 1)
#define HOP_DIGITS(Element) (8 * (int)sizeof(Element) - HOP_IS_SIGNED(Element))
#define HOP_GREATEST(Element) (((int64_t)1 << HOP_DIGITS(Element)) - 1)
#define HOP_LEAST(Element) (HOP_IS_SIGNED(Element) ? -HOP_GREATEST(Element) - 1 : 0)

#endif
