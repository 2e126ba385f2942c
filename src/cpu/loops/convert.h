/* Conversions between dtypes, which round as core/dtype.c does. */
#include "core/float16.h"
#include "cpu/loops/lanes.h"

INLINE float bfloat16_value(u16 bits) { return hop_float_of((u32)bits << 16); }

/* These two take a multiple of 16 elements. */
INLINE void widen_float16(float *out, const u16 *x, int count) {
#if defined __AVX512F__
  for (int i = 0; i < count; i += 16)
    _mm512_storeu_ps(out + i, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(x + i))));
#elif defined __F16C__
  for (int i = 0; i < count; i += 8)
    _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(x + i))));
#else
  LANES (i, count) out[i] = hop_float16_value(x[i]);
#endif
}

#if defined __AVX2__ && !defined __AVX512F__
/* Every NaN becomes the same one. They are rare, and so are mended after the rest is written. */
INLINE void mend_nans(u16 *out, const float *x, int count) {
  __m256 any = _mm256_setzero_ps();
  UNROLLED (i, count / 16)
    any = _mm256_or_ps(any, _mm256_cmp_ps(_mm256_loadu_ps(x + 16 * i),
                                          _mm256_loadu_ps(x + 16 * i + 8), _CMP_UNORD_Q));
  if (__builtin_expect(!_mm256_movemask_ps(any), true)) return;
  UNROLLED (i, count / 16) {
    __m256 a = _mm256_loadu_ps(x + 16 * i), b = _mm256_loadu_ps(x + 16 * i + 8);
    __m256i are_nan = _mm256_packs_epi32((__m256i)_mm256_cmp_ps(a, a, _CMP_UNORD_Q),
                                         (__m256i)_mm256_cmp_ps(b, b, _CMP_UNORD_Q));
    __m256i *halves = (__m256i *)out + i;
    _mm256_storeu_si256(halves,
                        _mm256_blendv_epi8(_mm256_loadu_si256(halves), _mm256_set1_epi16(0x7fff),
                                           _mm256_permute4x64_epi64(are_nan, 0xd8)));
  }
}
#endif

INLINE void narrow_to_float16(u16 *out, const float *x, int count) {
#if defined __AVX512F__
  for (int i = 0; i < count; i += 16) {
    __m512 value = _mm512_loadu_ps(x + i), nan = _mm512_set1_ps(hop_float_of(0x7fffffff));
    value = _mm512_mask_blend_ps(_mm512_cmp_ps_mask(value, value, _CMP_UNORD_Q), value, nan);
    _mm256_storeu_si256((void *)(out + i), _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined __AVX2__ && defined __F16C__
  UNROLLED (i, count / 8)
    _mm_storeu_si128((__m128i *)out + i,
                     _mm256_cvtps_ph(_mm256_loadu_ps(x + 8 * i), _MM_FROUND_TO_NEAREST_INT));
  mend_nans(out, x, count);
#else
  LANES (i, count) out[i] = hop_float16_bits(x[i]);
#endif
}

/* The compiler would take up to twice the instructions for these two. Their count is a chunk or
 * more. */
INLINE void widen_bfloat16(float *out, const u16 *x, int count) {
#ifdef __AVX512F__
  UNROLLED (i, count / 16) {
    __m512i bits = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)x + i));
    _mm512_storeu_si512((__m512i *)out + i, _mm512_slli_epi32(bits, 16));
  }
#elif defined __AVX2__
  const __m256i to_high_halves = _mm256_setr_epi16(-1, 0x0100, -1, 0x0302, -1, 0x0504, -1, 0x0706,
                                                   -1, 0x0908, -1, 0x0b0a, -1, 0x0d0c, -1, 0x0f0e);
  UNROLLED (i, count / 8) {
    __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)x + i));
    _mm256_storeu_si256((__m256i *)out + i, _mm256_shuffle_epi8(twice, to_high_halves));
  }
#else
  LANES (i, count) out[i] = bfloat16_value(x[i]);
#endif
}

INLINE void narrow_to_bfloat16(u16 *out, const float *x, int count) {
#ifdef __AVX512F__
  const __m512i high_halves =
      _mm512_set_epi16(63, 61, 59, 57, 55, 53, 51, 49, 47, 45, 43, 41, 39, 37, 35, 33, 31, 29, 27,
                       25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1);
  UNROLLED (i, count / 32) {
    __m512i rounded[2];
    UNROLLED (half, 2) {
      __m512i bits = _mm512_loadu_si512((const __m512i *)x + 2 * i + half);
      __mmask16 is_number = _mm512_cmp_ps_mask((__m512)bits, (__m512)bits, _CMP_ORD_Q);
      __mmask16 is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
      bits = _mm512_mask_add_epi32(bits, is_odd, bits, _mm512_set1_epi32(1));
      rounded[half] = _mm512_mask_add_epi32(_mm512_set1_epi32(0x7fff0000), is_number, bits,
                                            _mm512_set1_epi32(0x7fff));
    }
    _mm512_storeu_si512((__m512i *)out + i,
                        _mm512_permutex2var_epi16(rounded[0], high_halves, rounded[1]));
  }
#elif defined __AVX2__
  /* With their halves apart, 16 floats are rounded at once: up, if low | odd is above 0x8000. */
  const __m256i by_half = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  UNROLLED (i, count / 16) {
    __m256i a = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)(x + 16 * i)), by_half);
    __m256i b = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)(x + 16 * i + 8)), by_half);
    __m256i low = _mm256_unpacklo_epi64(a, b), high = _mm256_unpackhi_epi64(a, b);
    __m256i rest = _mm256_or_si256(low, _mm256_and_si256(high, _mm256_set1_epi16(1)));
    __m256i carry = _mm256_srli_epi16(_mm256_avg_epu16(rest, _mm256_set1_epi16(0x7ffe)), 15);
    _mm256_storeu_si256((__m256i *)out + i,
                        _mm256_permute4x64_epi64(_mm256_add_epi16(high, carry), 0xd8));
  }
  mend_nans(out, x, count);
#else
  LANES (i, count) out[i] = bfloat16_bits(x[i]);
#endif
}

INLINE float float16_value(u16 bits) {
#ifdef __F16C__
  return _cvtsh_ss(bits);
#else
  return hop_float16_value(bits);
#endif
}

/* Rounds to odd, as float_rounded_to_odd does, in fewer instructions. It keeps only 13 digits:
 * enough for any narrower float, and few enough to be exact where bfloat16 is subnormal. */
INLINE float before_16_bits(double value) {
  const u64 dropped = ((u64)1 << 40) - 1;
  u64 bits;
  memcpy(&bits, &value, sizeof bits);
  bits = (bits | ((bits & dropped) + dropped)) & ~dropped;
  memcpy(&value, &bits, sizeof bits);
  return (float)value;
}

CHUNK_LOOP(float16_to_float32, float, u16, u16, widen_float16(out, x, CHUNK))
CHUNK_LOOP(bfloat16_to_float32, float, u16, u16, widen_bfloat16(out, x, CHUNK))
LOOP(bool_to_int64, i64, uint8_t, x[i] != 0)
LOOP(bool_to_float32, float, uint8_t, (int32_t)(x[i] != 0))

CHUNK_LOOP(float32_to_float16, u16, float, float, narrow_to_float16(out, x, CHUNK))
CHUNK_LOOP(float32_to_bfloat16, u16, float, float, narrow_to_bfloat16(out, x, CHUNK))
LOOP(float32_to_float64, double, float, x[i])
LOOP(float32_to_bool, uint8_t, float, x[i] != 0)

#define THROUGH_FLOATS(expression)                                                                 \
  float floats[CHUNK];                                                                             \
  LANES (i, CHUNK) floats[i] = before_16_bits(expression);                                         \
  narrow_to_float16(out, floats, CHUNK)

CHUNK_LOOP(float64_to_float16, u16, double, double, THROUGH_FLOATS(x[i]))
LOOP(float64_to_bfloat16, u16, double, bfloat16_bits(before_16_bits(x[i])))
LOOP(float64_to_float32, float, double, x[i])
LOOP(float64_to_int64, i64, double, integer_part(x[i]))
LOOP(float64_to_bool, uint8_t, double, x[i] != 0)

/* An integer that a double would round is infinite in float16. */
CHUNK_LOOP(int64_to_float16, u16, i64, i64, THROUGH_FLOATS((double)x[i]))
LOOP(int64_to_bfloat16, u16, i64, bfloat16_bits(before_16_bits(double_rounded_to_odd(x[i]))))
LOOP(int64_to_float32, float, i64, x[i])
LOOP(int64_to_float64, double, i64, x[i])
LOOP(int64_to_bool, uint8_t, i64, x[i] != 0)

/* For int32, these are int32_to_int64 and int64_to_int32. */
#define NARROW_LOOPS(constant, name, Element, ...)                                                 \
  LOOP(name##_to_int64, i64, Element, x[i])                                                        \
  LOOP(int64_to_##name, Element, i64, clamped(x[i], HOP_LEAST(Element), HOP_GREATEST(Element)))
HOP_EACH_NARROW_INTEGER(NARROW_LOOPS)

/* Pictures go this way and back, which through int64 takes several times as long. */
LOOP(uint8_to_float32, float, uint8_t, (int32_t)x[i])
LOOP(float32_to_uint8, uint8_t, float, (int32_t)(x[i] > 0 ? x[i] < 255 ? x[i] : 255 : 0))

/* A formula holds a uint64 as the int64 with the same bits. */
LOOP(same_64_bits, u64, u64, x[i])

/* An integer that a double would round is past every float8. */
#define FLOAT8_LOOPS(constant, name, format, ...)                                                  \
  LOOP(name##_to_float32, float, u8, float8_value(x[i], format))                                   \
  LOOP(float32_to_##name, u8, float, float8_bits(x[i], format))                                    \
  LOOP(float64_to_##name, u8, double, float8_bits(before_16_bits(x[i]), format))                   \
  LOOP(int64_to_##name, u8, i64, float8_bits(before_16_bits((double)x[i]), format))
HOP_EACH_FLOAT8(FLOAT8_LOOPS)
