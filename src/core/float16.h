/* Casts between floats and their bits, and float16 conversions that need no special instruction.
 * Nothing here branches, so loops over these functions vectorise. */
#ifndef HOP_CORE_FLOAT16_H
#define HOP_CORE_FLOAT16_H

#include <stdint.h>
#include <string.h>

static inline float hop_float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t hop_bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float hop_float16_value(uint16_t half) {
  int32_t magnitude = half & 0x7fff;
  uint32_t bias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000; /* infinity and NaN stay so */
  uint32_t subnormal = hop_bits_of((float)magnitude * 0x1p-24f);
  uint32_t sign = (uint32_t)(half & 0x8000) << 16;
  return hop_float_of(sign | (magnitude < 0x400 ? subnormal : (magnitude << 13) + bias));
}

static inline uint16_t hop_float16_bits(float value) {
  uint32_t sign = hop_bits_of(value) >> 16 & 0x8000, magnitude = hop_bits_of(value) & 0x7fffffff;
  /* Beside 0.5, float's last place is that of a float16 subnormal, so the addition rounds. */
  uint32_t subnormal = hop_bits_of(hop_float_of(magnitude) + 0.5f) - hop_bits_of(0.5f);
  uint32_t bits = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  bits = magnitude < hop_bits_of(0x1p-14f) ? subnormal : bits;
  bits = magnitude >= hop_bits_of(0x1p16f) ? 0x7c00 : bits;
  return (uint16_t)(value != value ? 0x7fff : sign | bits);
}

#endif
