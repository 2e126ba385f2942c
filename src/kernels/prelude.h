// Everything that differs between hipRTC and NVRTC.
//
// The files of this folder do not include each other. The host joins the ones that a kernel needs
// into one source (gpu/kernel_cache.c), in this order:
//
//   1. WAVE, the number of threads in a wave, for kernels whose threads cooperate.
//   2. This file.
//   3. Index and Offset, which have 32 or 64 bits; THREADS; and Args, the kernel's arguments.
//   4. The files that the launch rule lists. One of them defines `template <class P> run`.
//   5. A generated struct for each part of the kernel, which `run` gets as P. It holds the formula
//      and the launch rule's choices as constants, and reads the lengths and addresses from Args.
//
// hop.explain prints those structs for any function.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#define DEV __device__ __forceinline__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

__device__ constexpr int least(int a, int b) { return a < b ? a : b; }
__device__ constexpr int most(int a, int b) { return a > b ? a : b; }
template <class T> DEV T at_most(T value, T limit) { return value < limit ? value : limit; }

// NVRTC 12.2 and older have no __builtin_bit_cast.
template <class To, class From> DEV To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

DEV u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
DEV u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

// A template, so that only a kernel that calls it needs numeric.h, which defines bfloat16_bits.
DEV u16 bfloat16_bits(float value);
template <class Float> DEV u16 rounded_to_bfloat16(Float value) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  return bfloat16_bits(value);
#endif
}

// Returns 1 << place, or 0 if the place is 32 or more.
template <class T> DEV u32 only_bit(T place) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof place == 4) return __funnelshift_lc(0, 1, place);
#endif
  return place < 32 ? 1u << place : 0;
}

// The maximum or the minimum, which propagates NaN. Recent NVIDIA cards have an instruction for it.
template <bool GREATER, class T> DEV T extreme(T a, T b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == 4 && T(0.5) != 0) {
    if (GREATER)
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return (GREATER ? b > a : b < a) || b != b ? b : a;
}

#ifdef __HIP__

#define BOUNDS THREADS
constexpr bool DIVISION_BRANCHES = false;

DEV float float16_value(u16 bits) { return bit_cast<_Float16>(bits); }
DEV u16 float16_bits(float value) {
  asm("" : "+v"(value)); // keeps LLVM from fusing a multiply into the rounding, which loses -0
  return bit_cast<u16>((_Float16)value);
}

// These may be wrong by a few ulps.
DEV float quick_exp2(float a) { return exp2f(a); }
DEV float quick_log2(float a) { return log2f(a); }
DEV float quick_sqrt(float a) { return sqrtf(a); }
DEV float reciprocal_root(float a) { return 1 / sqrtf(a); }
DEV float quick_reciprocal(float a) { return 1 / a; }
DEV float quick_divide(float a, float b) { return a / b; }
// These may also flush subnormal numbers to 0.
DEV float normal_exp2(float a) { return exp2f(a); }
DEV float normal_reciprocal(float a) { return 1 / a; }

// Returns the value unchanged, but hides that fact from the optimiser.
template <int TAG> DEV u32 untraceable(u32 value) {
  asm("; %1" : "+v"(value) : "n"(TAG));
  return value;
}

// Prefetches into the last-level cache, on devices that can.
DEV void prefetch(const void *) {}

template <class T> DEV void store_if(bool wanted, T *address, T value) {
  if (wanted) *address = value;
}

// Every thread of a wave must reach these together.
DEV u32 wave_exchange(u32 value, int partner_xor) { return __shfl_xor(value, partner_xor); }
DEV u64 wave_ballot(bool vote) { return __ballot(vote); }
DEV void wave_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
  __builtin_amdgcn_wave_barrier();
}

// Counts at the device's ticks_khz. On gfx11, clock64 wraps at 20 bits.
DEV u64 ticks() { return wall_clock64(); }

// These access a word that another block may be using at the same time.
DEV u64 read_live(u64 *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
DEV void write_live(u64 *word, u64 value) { __atomic_store_n(word, value, __ATOMIC_RELAXED); }

#else

// Left to itself, the compiler saves registers by waiting for each load before the next.
#define BOUNDS THREADS, RESIDENT / THREADS
constexpr bool DIVISION_BRANCHES = true;

// From libdevice. The compiler would not merge repeats of inline assembly, nor of what follows it.
extern "C" __device__ float __nv_half2float(u16 bits);
DEV float float16_value(u16 bits) { return __nv_half2float(bits); }
DEV u16 float16_bits(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#define QUICK(name, instruction)                                                                   \
  DEV float name(float a) {                                                                        \
    asm(instruction ".f32 %0, %0;" : "+f"(a));                                                     \
    return a;                                                                                      \
  }
QUICK(quick_exp2, "ex2.approx")
QUICK(quick_log2, "lg2.approx")
QUICK(quick_sqrt, "sqrt.approx")
QUICK(reciprocal_root, "rsqrt.approx")
QUICK(quick_reciprocal, "rcp.approx")
QUICK(normal_exp2, "ex2.approx.ftz")
QUICK(normal_reciprocal, "rcp.approx.ftz")
DEV float quick_divide(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

template <int TAG> DEV u32 untraceable(u32 value) {
  asm("// %1" : "+r"(value) : "n"(TAG));
  return value;
}

DEV void prefetch(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// A predicated store. With a plain `if`, the compiler would move all of the kernel's work behind
// the branch, and wait a second time for the arguments. 16-byte stores are marked to leave the
// cache first, since it is better spent on inputs.
#define STORE_IF(form, values, ...)                                                                \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global" form " [%1], " values          \
               "; }" ::"r"((u32)wanted),                                                           \
               "l"(address), __VA_ARGS__)
template <class T> DEV void store_if(bool wanted, T *address, T value) {
  u32 w[4] = {};
  memcpy(w, &value, sizeof value);
  if constexpr (sizeof value == 1) STORE_IF(".u8", "%2", "r"(w[0]));
  if constexpr (sizeof value == 2) STORE_IF(".u16", "%2", "r"(w[0]));
  if constexpr (sizeof value == 4) STORE_IF(".u32", "%2", "r"(w[0]));
  if constexpr (sizeof value == 8) STORE_IF(".v2.u32", "{%2, %3}", "r"(w[0]), "r"(w[1]));
  if constexpr (sizeof value == 16)
    STORE_IF(".cs.v4.u32", "{%2, %3, %4, %5}", "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
}

DEV u32 wave_exchange(u32 value, int partner_xor) {
  return __shfl_xor_sync(~0u, value, partner_xor);
}
DEV u64 wave_ballot(bool vote) { return __ballot_sync(~0u, vote); }
DEV void wave_barrier() { __syncwarp(); }

DEV u64 ticks() { return clock64(); }

DEV u64 read_live(u64 *word) { return *(volatile u64 *)word; }
DEV void write_live(u64 *word, u64 value) { *(volatile u64 *)word = value; }

#endif
