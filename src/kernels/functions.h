// The operations of formulas, on float, double and i64. Integers wrap around.

template <class Dtype, class T> DEV auto cast(T value) { return Dtype::value(Dtype::bits(value)); }
template <class Dtype> DEV auto constant(u64 bits) {
  return decode<Dtype>(Pack<typename Dtype::Bits, 1>::filled(bits));
}

DEV i64 add(i64 a, i64 b) { return (i64)((u64)a + (u64)b); }
DEV i64 subtract(i64 a, i64 b) { return (i64)((u64)a - (u64)b); }
DEV i64 multiply(i64 a, i64 b) { return (i64)((u64)a * (u64)b); }
DEV i64 negate(i64 a) { return subtract(0, a); }
DEV i64 magnitude(i64 a) { return a < 0 ? negate(a) : a; }
template <class T> DEV T add(T a, T b) { return a + b; }
template <class T> DEV T subtract(T a, T b) { return a - b; }
template <class T> DEV T multiply(T a, T b) { return a * b; }
template <class T> DEV T negate(T a) { return -a; }
template <class T> DEV T magnitude(T a) { return fabs(a); }

// If the divisor is an integer, its reciprocal cannot overflow, so no branch is needed. After the
// correction the result is the nearest float, to within 2^-20 ulp.
DEV float divide_by_whole(float a, float b) {
  float reciprocal = normal_reciprocal(b), quotient = a * reciprocal;
  float remainder = fmaf(-b, quotient, a);
  return fabs(remainder) > 0 ? fmaf(remainder, reciprocal, quotient) : quotient;
}

DEV double divide_by_whole(double a, double b) { return a / b; }

// A GPU divides 32 bits several times as quickly as 64.
DEV i64 floored_quotient(i64 a, i64 b) {
  if (b <= 0 || b != (i32)b || a != (i32)a) return integer_quotient(a, b);
  u32 sign = (i32)a >> 31; // below 0, a // b is ~(~a / b)
  return (i32)((((u32)a ^ sign) / (u32)b) ^ sign);
}

DEV i64 floored_remainder(i64 a, i64 b) {
  return b == 0 ? 0 : subtract(a, multiply(floored_quotient(a, b), b));
}

// These two are as in cpu/loops/division.h.
template <class T> DEV T floored_remainder(T a, T b) {
  T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> DEV T floored_quotient(T a, T b) {
  T quotient = a / b, whole = floor(quotient);
  if (whole != quotient || b == 0) return whole;
  T left = floored_remainder(a, b);
  return left != left ? left : whole - (2 * fabs(left) > fabs(b) || left == b);
}

DEV double reciprocal_root(double a) { return 1 / sqrt(a); }

// The power 0.5 is the square root of this, which makes it positive at -0 and -infinity.
template <class T> DEV T radicand(T a) { return isinf(a) ? fabs(a) : a + 0; }

// A vendor's log2 and pow of a double may miss a result that a double holds exactly, such as
// log2(8) or 3^5, and its `floor` would then be off by one.
DEV float careful_log2(float a) { return ::log2(a); }
DEV double careful_log2(double a) {
  bool is_power_of_two = bit_cast<u64>(a) << 12 == 0;
  return is_power_of_two ? rint(::log2(a)) : ::log2(a);
}

// Takes roots and multiplies, and gives up with the vendor's estimate once a step has to round.
DEV float careful_pow(float a, float b) { return ::pow(a, b); }
DEV double careful_pow(double a, double b) {
  double estimate = ::pow(a, b), count = fabs(b), power = 1;
  if (count >= 2048 || 1024 * count != floor(1024 * count)) return estimate;
  for (; count != floor(count); count *= 2) {
    double root = ::sqrt(a);
    if (fma(root, root, -a) != 0) return estimate;
    a = root;
  }
  for (int bit = 1024; bit; bit /= 2) {
    double square = power * power, factor = (int)count & bit ? a : 1;
    if (fma(power, power, -square) != 0) return estimate;
    power = square * factor;
    if (fma(square, factor, -power) != 0) return estimate;
  }
  if (b < 0) power = 1 / power;
  // This also catches a count past the loop's bits, and rounding among the subnormal numbers.
  return fabs(power - estimate) < 0x1p-50 * fabs(estimate) ? power : estimate;
}

struct Math {
  template <class T> static DEV T exp(T a) { return ::exp(a); }
  template <class T> static DEV T exp2(T a) { return ::exp2(a); }
  template <class T> static DEV T expm1(T a) { return ::expm1(a); }
  template <class T> static DEV T log(T a) { return ::log(a); }
  template <class T> static DEV T log2(T a) { return careful_log2(a); }
  template <class T> static DEV T log1p(T a) { return ::log1p(a); }
  template <class T> static DEV T sqrt(T a) { return ::sqrt(a); }
  template <class T> static DEV T sinh(T a) { return ::sinh(a); }
  template <class T> static DEV T cosh(T a) { return ::cosh(a); }
  template <class T> static DEV T tanh(T a) { return ::tanh(a); }
  template <class T> static DEV T sigmoid(T a) { return 1 / (1 + ::exp(-a)); }
  template <class T> static DEV T sin(T a) { return ::sin(a); }
  template <class T> static DEV T cos(T a) { return ::cos(a); }
  template <class T> static DEV T erfc(T a) { return ::erfc(a); }
  template <class T> static DEV T divide(T a, T b) { return a / b; }
  template <class T> static DEV T power(T a, T b) {
    return b == T(0.5) ? sqrt(radicand(a)) : careful_pow(a, b);
  }
  static DEV i64 power(i64 a, i64 b) { return integer_power(a, b); }
};

// Quicker functions for results that are stored in 16 bits. Memory delivers such elements faster
// than the exact functions can keep up. The error is a small part of a 16-bit ulp.
struct Coarse : Math {
  // The square reaches the subnormal numbers in fewer steps than a test for them would.
  static DEV float exp(float a) {
    float root = normal_exp2(a * 0.7213475204f);
    return root * root;
  }
  static DEV float exp2(float a) { return quick_exp2(a); }
  static DEV float log2(float a) { return log(a) * 1.442695041f; }
  static DEV float sqrt(float a) { return quick_sqrt(a); }
  static DEV float sigmoid(float a) { return quick_reciprocal(1 + normal_exp2(a * -1.442695041f)); }
  static DEV float divide(float a, float b) { return quick_divide(a, b); }

  // Near 1 the quick logarithm's error is no longer small beside its value.
  static DEV float log(float a) {
    float excess = a - 1;
    float series = fmaf(fmaf(excess, 1 / 3.0f, -0.5f) * excess, excess, excess);
    return fabs(excess) < 0x1p-6f ? series : quick_log2(a) * 0.693147181f;
  }

  static DEV float log1p(float a) {
    float series = fmaf(fmaf(fmaf(fmaf(a, 0.2f, -0.25f), a, 1 / 3.0f), a, -0.5f), a, 1);
    return fabs(a) < 0x1p-3f ? a * series : quick_log2(1 + a) * 0.693147181f;
  }

  // e^|a| / 2, which overflows later than e^|a|.
  static DEV float half_exp(float a) { return normal_exp2(fmaf(fabs(a), 1.442695041f, -1)); }
  static DEV float cosh(float a) {
    return fmaf(normal_reciprocal(half_exp(a)), 0.25f, half_exp(a));
  }

  // As in cpu/loops/error_function.h, with a shorter polynomial.
  static DEV float erfc(float a) {
    float t = normal_reciprocal(fmaf(fabs(a), 0.5f, 1)), u = t - 0.5f;
    float high =
        fmaf(fmaf(fmaf(u, 0.093933188f, -0.0944569317f), u, -0.172918318f), u, 0.145347882f);
    float scaled = t * fmaf(fmaf(fmaf(high, u, 0.559001572f), u, 0.687164259f), u, 0.510790909f);
    float tail = scaled * exp(-a * a);
    return a < 0 ? 2 - tail : tail;
  }

  // Near 0 the subtraction in each of these three would cancel.
  static DEV float expm1(float a) {
    float series = fmaf(fmaf(fmaf(a, 1 / 24.0f, 1 / 6.0f), a, 0.5f), a, 1);
    return fabs(a) < 0x1p-3f ? a * series : normal_exp2(a * 1.442695041f) - 1;
  }

  static DEV float sinh(float a) {
    float far = copysign(fmaf(normal_reciprocal(half_exp(a)), -0.25f, half_exp(a)), a);
    return fabs(a) < 0x1p-2f ? a * fmaf(fmaf(a * a, 1 / 120.0f, 1 / 6.0f), a * a, 1) : far;
  }

  static DEV float tanh(float a) {
    float far = fmaf(-2, normal_reciprocal(normal_exp2(a * 2.885390082f) + 1), 1);
    return fabs(a) < 0x1p-4f ? a * fmaf(a * a, -1 / 3.0f, 1) : far;
  }

  static DEV float power(float a, float b) {
    if (b == 0.5f) return sqrt(radicand(a));
    return a > 0 && fabs(b) <= 16 && b != 0 ? quick_exp2(b * quick_log2(a)) : Math::power(a, b);
  }
};
