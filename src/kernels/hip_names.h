// The names that a file written for HIP takes for granted, where the compiler lacks them. It
// follows prelude.h and numeric.h, which are in the namespace hop_detail.
#undef BOUNDS
#undef QUICK
#undef STORE_IF
#undef UNROLLED

// Each hipRTC has a different few of these, as types that differ from Linux's.
#ifdef __HIPCC_RTC__
#define int64_t hop_int64_t
#define uint64_t hop_uint64_t
#endif
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, intptr_t, ptrdiff_t;
typedef unsigned char uint8_t, uchar;
typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint;
typedef unsigned long uint64_t, uintptr_t, size_t, ulong;

#if defined(__HIP__) && !defined(__HIP_PLATFORM_AMD__)
#define __HIP_PLATFORM_AMD__ 1
#endif
#ifndef HIP_DYNAMIC_SHARED
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#endif
#ifndef INFINITY
#define INFINITY hop_detail::INFINITE
#endif
#ifndef NAN
#define NAN hop_detail::NOT_A_NUMBER
#endif
#ifndef FLT_MAX
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-7f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
#ifndef INT_MAX
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#endif
#ifndef INT64_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX 9223372036854775807l
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ul
#endif
#ifndef M_PI
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 (M_PI / 2)
#define M_1_PI 0.3183098861837907
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 (M_SQRT2 / 2)
#endif

namespace hop_detail {

#ifdef __CUDACC_RTC__
constexpr float INFINITE = __INFINITY__, NOT_A_NUMBER = __NAN__;
#else
constexpr float INFINITE = __builtin_huge_valf(), NOT_A_NUMBER = __builtin_nanf("");
#endif

// Arithmetic between two of these rounds its result, and any other is done in float.
template <bool IS_BFLOAT> struct Narrow {
  u16 data;

  Narrow() = default;
#define HOP_FROM(Type)                                                                             \
  DEV Narrow(Type value) : Narrow(float_rounded_to_odd((double)value)) {}
  DEV Narrow(float value) : data(IS_BFLOAT ? bfloat16_bits(value) : float16_bits(value)) {}
  // clang-format off
  HOP_FROM(double) HOP_FROM(int) HOP_FROM(u32) HOP_FROM(long) HOP_FROM(unsigned long)
  HOP_FROM(i64) HOP_FROM(u64)
#ifndef __CUDACC_RTC__
  HOP_FROM(_Float16)
#endif
#undef HOP_FROM
  DEV operator float() const {
    return IS_BFLOAT ? bit_cast<float>((u32)data << 16) : float16_value(data);
  }
  // clang-format on
  DEV Narrow operator-() const { return bit_cast<Narrow>((u16)(data ^ 0x8000)); }
};

#define HOP_OPERATOR(sign)                                                                         \
  template <bool B> DEV Narrow<B> operator sign(Narrow<B> a, Narrow<B> b) {                        \
    return (float)a sign(float) b;                                                                 \
  }                                                                                                \
  template <bool B, class T> DEV Narrow<B> &operator sign##=(Narrow<B> &a, T b) {                  \
    return a = (float)a sign(float) b;                                                             \
  }
HOP_OPERATOR(+)
HOP_OPERATOR(-)
HOP_OPERATOR(*)
HOP_OPERATOR(/)
#undef HOP_OPERATOR

typedef Narrow<true> Brain;
DEV Brain to_brain(float value) { return value; }
DEV float from_brain(Brain value) { return value; }

} // namespace hop_detail

// Macros, since some hipRTCs have these names and some do not.
#define hip_bfloat16 hop_detail::Brain
#define __hip_bfloat16 hop_detail::Brain
#define __nv_bfloat16 hop_detail::Brain
#define nv_bfloat16 hop_detail::Brain
#define __float2bfloat16_rn hop_detail::to_brain
#define __float2bfloat16 hop_detail::to_brain
#define __bfloat162float hop_detail::from_brain

#ifndef __HIPCC_RTC__
typedef hop_detail::Narrow<false> __half, half;
DEV __half __float2half(float a) { return a; }
DEV __half __float2half_rn(float a) { return a; }
DEV float __half2float(__half a) { return a; }
DEV ushort __half_as_ushort(__half a) { return a.data; }
DEV __half __ushort_as_half(ushort bits) { return hop_detail::bit_cast<__half>(bits); }
DEV bool __hisnan(__half a) { return (a.data & 0x7fff) > 0x7c00; }
DEV __half __hneg(__half a) { return -a; }
DEV __half __hadd(__half a, __half b) { return a + b; }
DEV __half __hsub(__half a, __half b) { return a - b; }
DEV __half __hmul(__half a, __half b) { return a * b; }
DEV __half __hdiv(__half a, __half b) { return a / b; }
DEV __half __hfma(__half a, __half b, __half c) { return fma((double)a, (double)b, (double)c); }
DEV bool __heq(__half a, __half b) { return a == b; }
DEV bool __hlt(__half a, __half b) { return a < b; }
DEV bool __hle(__half a, __half b) { return a <= b; }
DEV bool __hgt(__half a, __half b) { return a > b; }
DEV bool __hge(__half a, __half b) { return a >= b; }

struct alignas(4) __half2 {
  __half x, y;
};
typedef __half2 half2;
DEV half2 __halves2half2(__half x, __half y) { return {x, y}; }
DEV half2 __floats2half2_rn(float x, float y) { return {x, y}; }
DEV half2 __float2half2_rn(float a) { return {a, a}; }
DEV half2 __float22half2_rn(float2 a) { return {a.x, a.y}; }
DEV float2 __half22float2(half2 a) { return {a.x, a.y}; }
DEV float __low2float(half2 a) { return a.x; }
DEV float __high2float(half2 a) { return a.y; }
DEV half2 __hfma2(half2 a, half2 b, half2 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
#define HOP_PAIRWISE(name, sign)                                                                   \
  DEV half2 operator sign(half2 a, half2 b) { return {a.x sign b.x, a.y sign b.y}; }               \
  DEV half2 name(half2 a, half2 b) { return a sign b; }
HOP_PAIRWISE(__hadd2, +)
HOP_PAIRWISE(__hsub2, -)
HOP_PAIRWISE(__hmul2, *)
HOP_PAIRWISE(__h2div, /)
#undef HOP_PAIRWISE
#endif

#ifdef HOP_TEST_RUNTIME
// Both vendors have these, and hop's own kernels use none.
extern "C" int printf(const char *, ...);
extern "C" void mock_fault(const char *, ...);
extern "C" void sincosf(float, float *, float *);
extern "C" float nearbyintf(float), ldexpf(float, int), lgammaf(float);
#undef fma
DEV float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DEV double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
DEV float __fmaf_rn(float a, float b, float c) { return fma(a, b, c); }
DEV float __fadd_rn(float a, float b) { return a + b; }
DEV float __fsub_rn(float a, float b) { return a - b; }
DEV float __fmul_rn(float a, float b) { return a * b; }
DEV float __fdiv_rn(float a, float b) { return a / b; }
DEV float __frcp_rn(float a) { return 1 / a; }
DEV float __fsqrt_rn(float a) { return sqrt(a); }
DEV float __log2f(float a) { return log2(a); }
DEV float __saturatef(float a) { return fmin(fmax(a, 0.0f), 1.0f); }
DEV int __float2int_rn(float a) { return rint(a); }
#define __lane_id() mock_lane(0, warpSize)
#endif

#ifdef __CUDACC_RTC__
// No class can both come from a float by itself and meet one in a ?:. Files need the second more.
struct hop_float16 : __half {
  hop_float16() = default;
  DEV explicit hop_float16(float value) : __half(value) {}
  template <class T, class = char[sizeof(T) != 4 || (T)0.5 == 0 ? 1 : -1]>
  DEV hop_float16(T value) : __half(value) {}
  DEV hop_float16(__half value) : __half(value) {}
  template <class T> DEV hop_float16 &operator=(T value) {
    return data = __half(value).data, *this;
  }
};
#define _Float16 hop_float16
// NVRTC would pass over the attribute, and make a scalar of the vector.
#define ext_vector_type(lanes) aligned(ext_vector_type_does_not_exist_on_NVIDIA)
#define __builtin_memcpy memcpy
#define warpSize 32 // a constant, as in HIP
// HIP's take whichever threads of the wave are there.
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(vote) ((unsigned long long)__ballot_sync(__activemask(), vote))
#define __any(vote) __any_sync(__activemask(), vote)
#define __all(vote) __all_sync(__activemask(), vote)
#define __lane_id() ((threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32)
DEV __half __ldg(const __half *address) { return __ushort_as_half(__ldg(&address->data)); }
DEV bool isnan(int) { return false; }
#endif

#ifndef __HIPCC_RTC__
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) (void)(*(address) = (value))
#endif

#ifndef hipThreadIdx_x
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif

#undef DEV
