// Uses the names that hop supplies where a compiler lacks them. Each result is a whole number.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <vector>

static_assert(std::is_same_v<std::conditional_t<false, int, std::uint64_t>, size_t>);
static_assert(std::numeric_limits<int16_t>::min() == -32768 && std::numeric_limits<uint>::max() == UINT_MAX);
static_assert(std::numeric_limits<float>::infinity() > FLT_MAX && std::is_signed<float>::value);

struct total {
  constexpr total(std::initializer_list<int> terms) : value(0) {
    for (int term : terms) value += term;
  }
  int value;
};

enum class sign { plus, minus };

namespace names {
template <int WAVE = warpSize> __global__ void use(float *y, half h, hip_bfloat16 b, sign s) {
  HIP_DYNAMIC_SHARED(uint32_t, words)
  float largest = __shfl_xor(float(hipThreadIdx_x), WAVE - 1) - (WAVE - 1);
  if (threadIdx.x > 0) return;
  __builtin_memcpy(words, &largest, sizeof largest);
  half sum = h + __float2half(1);
  y[0] = __half2float(sum) - 2048; // 2049 rounds to even
  y[1] = float(b + hip_bfloat16(1.0f)) - 255; // and so does 257
  y[2] = __half_as_ushort(-h) == 0xe800 && !__hisnan(h) ? 2 : -1;
  y[3] = total{1, 2}.value + words[0];
  _Float16 root = 0, square = 16.0;
  root = std::sqrt(float(square * _Float16(1.0f)));
  y[4] = std::max<float>(threadIdx.x == 0 ? root : 0.0f, -INFINITY);
  y[5] = s == sign::minus && std::isnan(NAN) ? 5 : -1;
  assert(__lane_id() == 0 && __hgt(h, __float2half(1)) && INT64_MAX > UINT32_MAX);
  half2 pair = __floats2half2_rn(1, 2);
  y[6] = __half22float2(__hfma2(pair, pair, __hadd2(pair, pair) - pair)).y;
  y[7] = std::clamp(std::fma(std::round(float(M_PI)), __frcp_rn(0.25f), 1.0f), 0.0f, 7.0f);
}

// The host's code is left out.
static hipError_t launch(std::vector<float> &y, hipStream_t stream) {
  use<><<<1, 64, 4, stream>>>(y.data(), {}, {}, sign::plus);
  return hipGetLastError();
}
} // namespace names
