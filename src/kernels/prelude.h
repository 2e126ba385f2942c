// All that differs between hipRTC and NVRTC. The host defines WAVE, the threads in a wave, for
// kernels whose threads cooperate.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#define DEV __device__ __forceinline__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

template <class To, class From> DEV To bit_cast(From from) { return __builtin_bit_cast(To, from); }

DEV u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEV u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

#ifdef __HIP__

DEV float float16_value(u16 bits) { return bit_cast<_Float16>(bits); }
DEV u16 float16_bits(float value) {
  asm("" : "+v"(value)); // keeps LLVM from fusing a multiply into the rounding, which loses -0
  return bit_cast<u16>((_Float16)value);
}
DEV u16 bfloat16_bits(float value) {
  u32 bits = bit_cast<u32>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Every thread of a wave must reach these together.
DEV u32 wave_exchange(u32 value, int partner_xor) { return __shfl_xor(value, partner_xor); }
DEV u64 wave_ballot(bool vote) { return __ballot(vote); }

#else

DEV float float16_value(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
DEV u16 float16_bits(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
DEV u16 bfloat16_bits(float value) {
  u32 bits = bit_cast<u32>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

DEV u32 wave_exchange(u32 value, int partner_xor) {
  return __shfl_xor_sync(~0u, value, partner_xor);
}
DEV u64 wave_ballot(bool vote) { return __ballot_sync(~0u, vote); }

#endif
