/* Runs chains, as a part of real.h. The compiler keeps `held` in registers only because it is made
 * of vectors, and every index into it is a constant. Each link jumps straight to the next, since
 * the processor foresees those jumps far better than one that all links share. */

typedef Real NAMED(register) __attribute__((vector_size(REGISTER_BYTES), aligned(1), may_alias));
typedef Bits NAMED(mask) __attribute__((vector_size(REGISTER_BYTES)));
#define Vector NAMED(register)
#define Mask NAMED(mask)

INLINE Vector NAMED(blend)(Mask mask, Vector chosen, Vector otherwise) {
#if defined __AVX2__ && !defined __AVX512F__
  return ON_VECTORS(blendv)(otherwise, chosen, (Vector)mask);
#else
  return (Vector)(((Mask)chosen & mask) | ((Mask)otherwise & ~mask));
#endif
}

INLINE Vector NAMED(operand)(const Real *data, bool is_scalar, int64_t at, int i) {
  return is_scalar ? (Vector)((Mask){0} + NAMED(bits)(*data)) : ((const Vector *)(data + at))[i];
}

/* A link that sets each vector by an expression of x, the one that is held. */
#define ON_HELD(work, variant, expression)                                                         \
  LINK(                                                                                            \
      work, variant, UNROLLED (i, HELD) {                                                          \
        const Vector x = held[i];                                                                  \
        held[i] = ((void)x, (Vector)(expression));                                                 \
      })
#define OPERAND(which, is_scalar) NAMED(operand)(link->operands[which], is_scalar, at, i)
/* These two take a macro of two vectors. */
#define IN_ORDER(work, of)                                                                         \
  ON_HELD(work, 0, of(x, OPERAND(0, false)))                                                       \
  ON_HELD(work, HOP_FIRST_IS_SCALAR, of(x, OPERAND(0, true)))
#define IN_EITHER_ORDER(work, of)                                                                  \
  IN_ORDER(work, of)                                                                               \
  ON_HELD(work, HOP_IS_SWAPPED, of(OPERAND(0, false), x))                                          \
  ON_HELD(work, HOP_IS_SWAPPED_SCALAR, of(OPERAND(0, true), x))
#define CHOICE(variant)                                                                            \
  ON_HELD(CHOOSE, variant,                                                                         \
          NAMED(blend)((Mask)x, OPERAND(0, (variant)&HOP_FIRST_IS_SCALAR),                         \
                       OPERAND(1, (variant)&HOP_SECOND_IS_SCALAR)))
/* A link that works on the array `lanes`, which the compiler then does without. */
#define ON_LANES(work, ...)                                                                        \
  LINK(work, 0, {                                                                                  \
    Real lanes[SPAN];                                                                              \
    UNROLLED (i, HELD) ((Vector *)lanes)[i] = held[i];                                             \
    __VA_ARGS__;                                                                                   \
    UNROLLED (i, HELD) held[i] = ((Vector *)lanes)[i];                                             \
  })
#define ON_EACH_LANE(work, expression) ON_LANES(work, LANES (i, SPAN) lanes[i] = (expression))
/* Only chains of float32 have such links. */
#define ON_HALVES(work, convert, to, from)                                                         \
  ON_LANES(work, u16 *halves = (u16 *)link->operands[0] + at; float *floats = (void *)lanes;       \
           if (sizeof(Real) == sizeof(float)) convert(to, from, SPAN))
#define FETCH_OF(log_width)                                                                        \
  LINK(FETCH, log_width, {                                                                         \
    const char *from = (const char *)link->operands[0] + (at << (log_width));                      \
    UNROLLED (i, ((SPAN << (log_width)) + HOP_CACHE_LINE - 1) / HOP_CACHE_LINE)                    \
      __builtin_prefetch(from + i * (int64_t)HOP_CACHE_LINE, 0, 2);                                \
  })

#define SECOND_OF(a, b) (b)
#define SUM_OF(a, b) ((a) + (b))
#define PRODUCT_OF(a, b) ((a) * (b))
#define DIFFERENCE_OF(a, b) ((a) - (b))
#define QUOTIENT_OF(a, b) ((a) / (b))
#ifdef X86 /* whose max and min give their second operand unless the first is beyond it */
#define MAXIMUM_OF(a, b) NAMED(blend)((Mask)((b) != (b)), b, ON_VECTORS(max)(b, a))
#define MINIMUM_OF(a, b) NAMED(blend)((Mask)((b) != (b)), b, ON_VECTORS(min)(b, a))
#else
#define MAXIMUM_OF(a, b) NAMED(blend)((Mask)(((b) > (a)) | ((b) != (b))), b, a)
#define MINIMUM_OF(a, b) NAMED(blend)((Mask)(((b) < (a)) | ((b) != (b))), b, a)
#endif
#define IS_EQUAL(a, b) ((a) == (b))
#define IS_LESS(a, b) ((a) < (b))
#define IS_AT_MOST(a, b) ((a) <= (b))

// clang-format off
#define EACH_LINK                                                                                  \
  IN_ORDER(LOAD, SECOND_OF)                                                                        \
  IN_ORDER(ADD, SUM_OF)                                                                            \
  IN_ORDER(MULTIPLY, PRODUCT_OF)                                                                   \
  IN_ORDER(EQUAL, IS_EQUAL)                                                                        \
  IN_EITHER_ORDER(SUBTRACT, DIFFERENCE_OF)                                                         \
  IN_EITHER_ORDER(DIVIDE, QUOTIENT_OF)                                                             \
  IN_EITHER_ORDER(MAXIMUM, MAXIMUM_OF)                                                             \
  IN_EITHER_ORDER(MINIMUM, MINIMUM_OF)                                                             \
  IN_EITHER_ORDER(LESS, IS_LESS)                                                                   \
  IN_EITHER_ORDER(AT_MOST, IS_AT_MOST)                                                             \
  CHOICE(0)                                                                                        \
  CHOICE(HOP_FIRST_IS_SCALAR)                                                                      \
  CHOICE(HOP_SECOND_IS_SCALAR)                                                                     \
  CHOICE(HOP_BOTH_ARE_SCALAR)                                                                      \
  ON_HELD(SQUARE, 0, x * x)                                                                        \
  ON_HELD(NEGATE, 0, -x)                                                                           \
  ON_HELD(ABS, 0, (Mask)x & ~SIGN)                                                                 \
  ON_EACH_LANE(FLOOR, NAMED(floor)(lanes[i]))                                                      \
  ON_EACH_LANE(CEIL, -NAMED(floor)(-lanes[i]))                                                     \
  ON_EACH_LANE(ROUND, NAMED(round)(lanes[i]))                                                      \
  ON_EACH_LANE(TRUNC, NAMED(trunc)(lanes[i]))                                                      \
  ON_EACH_LANE(SQRT, NAMED(sqrt)(lanes[i]))                                                        \
  ON_HALVES(LOAD_FLOAT16, widen_float16, floats, halves)                                           \
  ON_HALVES(LOAD_BFLOAT16, widen_bfloat16, floats, halves)                                         \
  ON_HALVES(STORE_FLOAT16, narrow_to_float16, halves, floats)                                      \
  ON_HALVES(STORE_BFLOAT16, narrow_to_bfloat16, halves, floats)                                    \
  LINK(STORE, 0, {                                                                                 \
    Vector *to = (Vector *)((Real *)link->operands[0] + at);                                       \
    UNROLLED (i, HELD) to[i] = held[i];                                                            \
  })                                                                                               \
  FETCH_OF(0)                                                                                      \
  FETCH_OF(1)                                                                                      \
  FETCH_OF(2)                                                                                      \
  FETCH_OF(3)

static void NAMED(run_chain)(const hop_link *links, int64_t count) {
  enum {
    WIDTH = REGISTER_BYTES / sizeof(Real),
    HELD = 8 * WIDTH < HOP_CHUNK ? 8 : HOP_CHUNK / WIDTH,
    SPAN = HELD * WIDTH,
  };
#define LINK(work, variant, ...)                                                                   \
  [HOP_LINK_CODE(HOP_LINK_##work, variant)] = &&work##_##variant,
  static const void *const labels[] = {[HOP_LINK_CODE(HOP_NO_LINK, 0)] = &&end, EACH_LINK};
#undef LINK

  Vector held[HELD];
  UNROLLED (i, HELD) held[i] = (Vector){0};
  PIECES (at, SPAN, count) {
    const hop_link *link = links;
    goto *labels[link->code];
    /* The empty asm keeps a label apart from the loop after it, so that clang can unroll it. */
#define LINK(work, variant, ...)                                                                   \
  work##_##variant: __asm__(""); __VA_ARGS__ goto *labels[(++link)->code];
    EACH_LINK
#undef LINK
  end:;
  }
}
// clang-format on

#undef Vector
#undef Mask
