/* Exponentials, logarithms and the hyperbolic functions, as a part of real.h. */

/* The first part has so few digits that its multiples are exact. */
#define LOG_2_HIGH ((Real)BY_TYPE(0x1.62e4p-1, 0x1.62e42feep-1))
#define LOG_2_LOW ((Real)BY_TYPE(0x1.7f7d1cp-20, 0x1.a39ef35793c76p-33))

/* The coefficients of (e^r - 1 - r) / r^2, for r no larger than log(2) / 2. This polynomial and the
 * logarithm's are minimax fits. */
static const double NAMED(exp_fit)[2][10] = {
    {0.49999997, 0.166665465, 0.0416674353, 0.00836625881, 0.00138706504},
    {0.5000000000000006, 0.16666666666666646, 0.04166666666657612, 0.008333333333361857,
     0.001388888893145565, 0.0001984126976687743, 2.480150552297704e-05, 2.755737220203195e-06,
     2.7625925080342715e-07, 2.5063258593676172e-08}};
#define EXP_FIT NAMED(exp_fit)[BY_TYPE(0, 1)]

INLINE Real NAMED(small_expm1)(Real r) {
  return r + r * r * NAMED(polynomial)(r, EXP_FIT, BY_TYPE(5, 10));
}

/* Rounds x, and sets k to that whole number with twice the exponent's bias added. */
INLINE Real NAMED(nearest_exponent)(Real x, Bits *k) {
  Real shifted = x + ROUNDER;
  *k = NAMED(bits)(shifted) - (NAMED(bits)(ROUNDER) - 2 * BIAS);
  return shifted - ROUNDER;
}

/* x * 2^k for such a k. It takes two steps, since 2^k itself may be out of range. */
INLINE Real NAMED(scaled)(Real x, Bits k) {
  return x * NAMED(real)(k / 2 << FRACTION_BITS) * NAMED(real)((k - k / 2) << FRACTION_BITS);
}

/* The same for a chunk, by whole numbers. AVX-512 has it as one instruction. */
INLINE void NAMED(scale_all)(Real *out, const Real *x, const Real *wholes) {
#ifdef __AVX512F__
  enum { WIDTH = sizeof(__m512) / sizeof(Real) };
  UNROLLED (i, CHUNK / WIDTH) ON_VECTORS(storeu)
  (out + i * WIDTH,
   ON_VECTORS(scalef)(ON_VECTORS(loadu)(x + i * WIDTH), ON_VECTORS(loadu)(wholes + i * WIDTH)));
#else
  LANES (i, CHUNK) {
    Bits k;
    NAMED(nearest_exponent)(wholes[i], &k);
    out[i] = NAMED(scaled)(x[i], k);
  }
#endif
}

/* Gives r, and sets k and the whole number that it stands for, such that e^x is 2^whole * e^r. */
INLINE Real NAMED(reduce_exponent)(Real x, Real *whole, Bits *k) {
  *whole = NAMED(nearest_exponent)(x * (Real)M_LOG2E, k);
  return x - *whole * LOG_2_HIGH - *whole * LOG_2_LOW;
}

/* The same, but gives e^r. The rounding of r would cost a last place, and so reaches only the
 * higher powers. Those come in pairs, which do not wait for each other. */
INLINE Real NAMED(reduced_exp)(Real x, Real *whole, Bits *k) {
  *whole = NAMED(nearest_exponent)(x * (Real)M_LOG2E, k);
  const Real exact = x - *whole * LOG_2_HIGH, low = *whole * LOG_2_LOW;
  const Real r = exact - low, square = r * r, fourth = square * square;
#define PAIR(first) NAMED(horner)(r, EXP_FIT + (first), 1, 2)
  const Real rest = BY_TYPE(PAIR(2) + square * (Real)EXP_FIT[4],
                            (PAIR(2) + square * PAIR(4)) + fourth * (PAIR(6) + square * PAIR(8)));
  return 1 + (exact + (square * PAIR(0) + (fourth * rest - low)));
#undef PAIR
}

/* Past it a power of e or of 2 is 0 or infinite. Up to it, `scaled` has steps enough. */
#define EXPONENT_REACH ((Real)BY_TYPE(170, 1400))

/* e^x * 2^shift */
INLINE void NAMED(exps)(Real *out, const Real *x, Real shift) {
  Real held[CHUNK], wholes[CHUNK], near_one[CHUNK];
  NAMED(all_within)(held, x, -EXPONENT_REACH, EXPONENT_REACH);
  LANES (i, CHUNK) {
    Bits k;
    near_one[i] = NAMED(reduced_exp)(held[i], &wholes[i], &k);
    if (shift != 0) wholes[i] += shift;
  }
  NAMED(scale_all)(out, near_one, wholes);
}

/* Whether e^x and e^-x are normal all through a chunk, as in most. They then take no bounds, and
 * one step to scale. That gives the same bits, and is worth asking only with AVX2. */
INLINE bool NAMED(have_normal_exps)(const Real *x) {
#if defined __AVX2__ && !defined __AVX512F__
  const __m256i high_word =
      (__m256i)ON_VECTORS(set1)(NAMED(real)((Bits)INT32_MAX << BY_TYPE(0, 32)));
  __m256i largest = _mm256_setzero_si256();
  UNROLLED (i, CHUNK * (int)sizeof(Real) / REGISTER_BYTES)
    largest = _mm256_max_epi32(largest, _mm256_loadu_si256((const __m256i *)x + i) & high_word);
  return !_mm256_movemask_epi8(
      _mm256_cmpgt_epi32(largest, (__m256i)ON_VECTORS(set1)(BY_TYPE(86, 700))));
#else
  (void)x;
  return false;
#endif
}

INLINE Real NAMED(scaled_within_range)(Real x, Bits k) {
  return NAMED(real)(NAMED(bits)(x) + (k - 2 * BIAS) * ((Bits)1 << FRACTION_BITS));
}

INLINE void NAMED(usual_exps)(Real *out, const Real *x) {
  if (__builtin_expect(!NAMED(have_normal_exps)(x), false)) {
    NAMED(exps)(out, x, 0);
    return;
  }
  LANES (i, CHUNK) {
    Bits k;
    Real whole, near_one = NAMED(reduced_exp)(x[i], &whole, &k);
    out[i] = NAMED(scaled_within_range)(near_one, k);
  }
}

INLINE void NAMED(exp2s)(Real *out, const Real *x) {
  Real held[CHUNK], wholes[CHUNK], near_one[CHUNK];
  NAMED(all_within)(held, x, -EXPONENT_REACH, EXPONENT_REACH);
  LANES (i, CHUNK) {
    Bits k;
    wholes[i] = NAMED(nearest_exponent)(held[i], &k);
    near_one[i] = 1 + NAMED(small_expm1)((held[i] - wholes[i]) * (Real)M_LN2);
  }
  NAMED(scale_all)(out, near_one, wholes);
}

INLINE void NAMED(expm1s)(Real *out, const Real *x) {
  Real held[CHUNK];
  NAMED(all_within)(held, x, -40, BY_TYPE(89, 710));
  LANES (i, CHUNK) {
    Bits k;
    Real whole, r = NAMED(reduce_exponent)(held[i], &whole, &k);
    /* No 1 hides the error of the fit here, so a double takes the longer series. */
    Real p = BY_TYPE(NAMED(small_expm1)(r), r + r * r * NAMED(series)(r, 2, 1, 12));
    Real half =
        NAMED(real)((k - BIAS - 1) << FRACTION_BITS); /* of 2^k, which may be out of range */
    Real result = 2 * (half * p + (half - (Real)0.5));
    out[i] = NAMED(abs)(x[i]) < (Real)0x1p-60 ? x[i] : result; /* zeros and subnormals stay */
  }
}

INLINE void NAMED(sigmoids)(Real *out, const Real *x) {
  Real small[CHUNK];
  LANES (i, CHUNK) small[i] = -NAMED(abs)(x[i]);
  NAMED(exps)(small, small, 0);
  LANES (i, CHUNK) out[i] = (x[i] < 0 ? small[i] : 1) / (1 + small[i]);
}

/* e^|x| / 2 */
INLINE void NAMED(half_exps)(Real *out, const Real *x) {
  LANES (i, CHUNK) out[i] = NAMED(abs)(x[i]);
  NAMED(exps)(out, out, -1);
}

INLINE void NAMED(sinhs)(Real *out, const Real *x) {
  Real half[CHUNK];
  NAMED(half_exps)(half, x);
  LANES (i, CHUNK) {
    Real size = NAMED(abs)(x[i]), square = size * size;
    Real near = size + size * square * NAMED(series)(square, 3, 2, BY_TYPE(5, 8));
    out[i] = NAMED(times_sign)(size < 1 ? near : half[i] - (Real)0.25 / half[i], x[i]);
  }
}

INLINE void NAMED(coshs)(Real *out, const Real *x) {
  Real half[CHUNK];
  NAMED(half_exps)(half, x);
  LANES (i, CHUNK) out[i] = half[i] + (Real)0.25 / half[i];
}

INLINE void NAMED(tanhs)(Real *out, const Real *x) {
  Real held[CHUNK];
  NAMED(all_within)(held, x, -20, 20);
  LANES (i, CHUNK) {
    Bits k;
    Real whole, p = NAMED(small_expm1)(NAMED(reduce_exponent)(2 * NAMED(abs)(held[i]), &whole, &k));
    Real scale = NAMED(real)((k - BIAS) << FRACTION_BITS), less_one = scale * p + (scale - 1);
    out[i] = NAMED(times_sign)(less_one / (less_one + 2), held[i]);
  }
}

#define LEAST_NORMAL NAMED(real)((Bits)1 << FRACTION_BITS)

/* Gives f, and sets k, such that a positive x is 2^k * (1 + f), with 1 + f near 1. */
INLINE Real NAMED(reduce_logarithm)(Real x, bool is_normal, Real *k) {
  const bool is_tiny = !is_normal && x < LEAST_NORMAL;
  Bits bits = NAMED(bits)(is_tiny ? x * (Real)0x1p64 : x);
  Bits moved = bits + (NAMED(bits)(1) - NAMED(bits)((Real)M_SQRT1_2));
  *k = NAMED(real)(NAMED(bits)(ROUNDER) + (moved >> FRACTION_BITS)) -
       (is_tiny ? ROUNDER + (BIAS + 64) : ROUNDER + BIAS);
  return NAMED(real)((moved & (((Bits)1 << FRACTION_BITS) - 1)) + NAMED(bits)((Real)M_SQRT1_2)) - 1;
}

/* log(1 + f) + small, for such an f. The logarithm is 2 atanh(f / (2 + f)). */
INLINE Real NAMED(small_log1p)(Real f, Real small) {
  static const double for_float[] = {0.666667759, 0.399775833, 0.298708081};
  static const double for_double[] = {0.6666666666666734, 0.3999999999941659, 0.2857142874205037,
                                      0.2222219860173312, 0.1818356307334695, 0.15314078000932732,
                                      0.14795712517977436};
  Real s = f / (2 + f), half_square = f * f / 2;
  Real rest = s * s * NAMED(polynomial)(s * s, BY_TYPE(for_float, for_double), BY_TYPE(3, 7));
  return f - (half_square - (s * (half_square + rest) + small));
}

/* `result` if x is positive and finite, and else what any logarithm of x is. */
INLINE Real NAMED(with_log_edges)(Real result, Real x) {
  result = x < INFINITY ? result : x;
  result = x == 0 ? -INFINITY : result;
  return x < 0 ? NAN : result;
}

/* Each of these may be told that its logarithm is of a positive, normal and finite number. */
INLINE Real NAMED(log)(Real x, bool is_normal) {
  Real k, f = NAMED(reduce_logarithm)(x, is_normal, &k);
  Real result = k * LOG_2_HIGH + NAMED(small_log1p)(f, k * LOG_2_LOW);
  return is_normal ? result : NAMED(with_log_edges)(result, x);
}

INLINE Real NAMED(log2)(Real x, bool is_normal) {
  Real k, f = NAMED(reduce_logarithm)(x, is_normal, &k);
  Real result = k + NAMED(small_log1p)(f, -(Real)0) * (Real)M_LOG2E;
  return is_normal ? result : NAMED(with_log_edges)(result, x);
}

INLINE Real NAMED(log1p)(Real x, bool is_normal) {
  Real sum = 1 + x, lost = (x - (sum - 1)) / sum; /* what rounding the sum costs its logarithm */
  Real k, f = NAMED(reduce_logarithm)(sum, true, &k);
  Real result = k * LOG_2_HIGH + NAMED(small_log1p)(f, k * LOG_2_LOW + lost);
  result = x == 0 ? x : result;
  return is_normal ? result : NAMED(with_log_edges)(result, sum);
}

/* Most chunks have no edge to look after, and the others get the same bits by the longer way. The
 * top bit of `outside` is set by a number that is too small, and by one that is too large. */
#define LOGARITHM_LOOP(name, function, argument)                                                   \
  CHUNK_LOOP(name, Real, Real, Real, {                                                             \
    Bits outside = 0;                                                                              \
    for (int i = 0; i < CHUNK; i++)                                                                \
      outside |= (NAMED(bits)(argument) - NAMED(bits)(LEAST_NORMAL)) |                             \
                 (NAMED(bits)(argument) + NAMED(bits)(LEAST_NORMAL));                              \
    if (outside & SIGN) {                                                                          \
      LANES (i, CHUNK) out[i] = function(x[i], false);                                             \
    } else {                                                                                       \
      LANES (i, CHUNK) out[i] = function(x[i], true);                                              \
    }                                                                                              \
  })

CHUNK_LOOP(NAMED(each_exp), Real, Real, Real, NAMED(usual_exps)(out, x))
CHUNK_LOOP(NAMED(each_exp2), Real, Real, Real, NAMED(exp2s)(out, x))
CHUNK_LOOP(NAMED(each_expm1), Real, Real, Real, NAMED(expm1s)(out, x))
CHUNK_LOOP(NAMED(each_sigmoid), Real, Real, Real, NAMED(sigmoids)(out, x))
CHUNK_LOOP(NAMED(each_sinh), Real, Real, Real, NAMED(sinhs)(out, x))
CHUNK_LOOP(NAMED(each_cosh), Real, Real, Real, NAMED(coshs)(out, x))
CHUNK_LOOP(NAMED(each_tanh), Real, Real, Real, NAMED(tanhs)(out, x))
// NOLINTBEGIN(bugprone-branch-clone): the check does not look inside a simd loop
LOGARITHM_LOOP(NAMED(each_log), NAMED(log), x[i])
LOGARITHM_LOOP(NAMED(each_log2), NAMED(log2), x[i])
LOGARITHM_LOOP(NAMED(each_log1p), NAMED(log1p), 1 + x[i])
// NOLINTEND(bugprone-branch-clone)
