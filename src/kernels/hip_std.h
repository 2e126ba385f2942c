// The part of C++'s library that kernel files mostly use. The compilers have none of its headers,
// but each has a few of its names, so these go into another namespace and `std` becomes a macro.
#ifdef __HIPCC_RTC__
namespace std {
template <class T> class initializer_list {
  const T *first;
  size_t count;

public:
  constexpr initializer_list() : first(nullptr), count(0) {}
  constexpr const T *begin() const { return first; }
  constexpr const T *end() const { return first + count; }
  constexpr size_t size() const { return count; }
};
} // namespace std
#endif

#ifdef NDEBUG
#undef assert
#define assert(holds) ((void)0)
#elif defined(HOP_TEST_RUNTIME)
#define assert(holds) ((holds) ? (void)0 : mock_fault("assert(%s) failed", #holds))
#elif !defined(assert) && !defined(__CUDACC_RTC__)
#define assert(holds) ((holds) ? (void)0 : __builtin_trap())
#endif

namespace hop_std {

using std::initializer_list;
using size_t = size_t;
using ptrdiff_t = ptrdiff_t;
using int8_t = int8_t;
using int16_t = int16_t;
using int32_t = int32_t;
using int64_t = int64_t;
using uint8_t = uint8_t;
using uint16_t = uint16_t;
using uint32_t = uint32_t;
using uint64_t = uint64_t;

using ::abs, ::fabs, ::exp, ::exp2, ::expm1, ::log, ::log1p, ::log2, ::sqrt, ::pow, ::sin, ::cos,
    ::tanh, ::erf, ::floor, ::ceil, ::fmin, ::fmax, ::isnan, ::isinf, ::isfinite, ::signbit,
    ::copysign, ::round, ::rint, ::trunc, ::fmod, ::fma, ::tan, ::asin, ::acos, ::atan, ::atan2,
    ::sinh, ::cosh, ::erfc, ::log10, ::cbrt, ::hypot;

template <class T, T VALUE> struct integral_constant {
  static constexpr T value = VALUE;
  __device__ constexpr operator T() const { return VALUE; }
};
template <bool VALUE> using bool_constant = integral_constant<bool, VALUE>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class T> struct type_identity { using type = T; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool, class T, class> struct conditional : type_identity<T> {};
template <class T, class U> struct conditional<false, T, U> : type_identity<U> {};
template <class T> struct remove_reference : type_identity<T> {};
template <class T> struct remove_reference<T &> : type_identity<T> {};
template <class T> struct remove_reference<T &&> : type_identity<T> {};
template <class T> struct remove_const : type_identity<T> {};
template <class T> struct remove_const<const T> : type_identity<T> {};
template <class T> struct remove_cv : remove_const<T> {};
template <class T> struct remove_cv<volatile T> : remove_const<T> {};
template <bool B, class T = void> using enable_if_t = typename enable_if<B, T>::type;
template <bool B, class T, class U> using conditional_t = typename conditional<B, T, U>::type;
template <class T> using remove_reference_t = typename remove_reference<T>::type;
template <class T> using remove_const_t = typename remove_const<T>::type;
template <class T> using remove_cv_t = typename remove_cv<T>::type;

template <class, class> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class T, class U> constexpr bool is_same_v = is_same<T, U>::value;
template <class T, class... U> constexpr bool hop_is_among = (is_same_v<remove_cv_t<T>, U> || ...);
#define HOP_TRAIT(name, ...)                                                                       \
  template <class T> constexpr bool name##_v = __VA_ARGS__;                                        \
  template <class T> struct name : bool_constant<name##_v<T>> {};
HOP_TRAIT(is_floating_point, hop_is_among<T, float, double>)
HOP_TRAIT(is_unsigned, hop_is_among<T, bool, uchar, ushort, uint, ulong, unsigned long long>)
HOP_TRAIT(is_integral,
          is_unsigned_v<T> || hop_is_among<T, char, signed char, short, int, long, long long>)
HOP_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
HOP_TRAIT(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
#undef HOP_TRAIT

template <class T> __device__ constexpr remove_reference_t<T> &&move(T &&a) {
  return static_cast<remove_reference_t<T> &&>(a);
}
template <class T> __device__ constexpr T &&forward(remove_reference_t<T> &a) {
  return static_cast<T &&>(a);
}
template <class T> __device__ constexpr void swap(T &a, T &b) {
  T old = a;
  a = b;
  b = old;
}
template <class T> __device__ constexpr const T &min(const T &a, const T &b) {
  return b < a ? b : a;
}
template <class T> __device__ constexpr const T &max(const T &a, const T &b) {
  return a < b ? b : a;
}
template <class T> __device__ constexpr const T &clamp(const T &a, const T &low, const T &high) {
  return a < low ? low : high < a ? high : a;
}

template <class T> struct numeric_limits {
  static_assert(is_integral_v<T>, "hop has the numeric_limits of integers, float and double");
  static __device__ constexpr T max() { return ~0ull >> (64 - 8 * sizeof(T) + is_signed_v<T>); }
  static __device__ constexpr T min() { return is_signed_v<T> ? -max() - 1 : 0; }
  static __device__ constexpr T lowest() { return min(); }
};
#define HOP_LIMITS(T, greatest, least, step)                                                       \
  template <> struct numeric_limits<T> {                                                           \
    static __device__ constexpr T max() { return greatest; }                                       \
    static __device__ constexpr T min() { return least; }                                          \
    static __device__ constexpr T lowest() { return -max(); }                                      \
    static __device__ constexpr T epsilon() { return step; }                                       \
    static __device__ constexpr T infinity() { return hop_detail::INFINITE; }                      \
    static __device__ constexpr T quiet_NaN() { return hop_detail::NOT_A_NUMBER; }                 \
  };
HOP_LIMITS(float, 0x1.fffffep127f, 0x1p-126f, 0x1p-23f)
HOP_LIMITS(double, 0x1.fffffffffffffp1023, 0x1p-1022, 0x1p-52)
#undef HOP_LIMITS

} // namespace hop_std

#define std hop_std
