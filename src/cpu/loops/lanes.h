/* How loops are written: plain C over a fixed number of lanes, which the compiler vectorises. */
#ifndef HOP_CPU_LOOPS_LANES_H
#define HOP_CPU_LOOPS_LANES_H

#include "cpu/loops.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

/* X86 names an intrinsic on the widest vectors. A loop takes CHUNK elements at a time, which on
 * x86-64 is four vectors of floats. More would only make it larger. */
#if defined __AVX512F__
#define X86(name) _mm512_##name
enum { CHUNK = 64, REGISTER_BYTES = 64 };
#elif defined __AVX2__
#define X86(name) _mm256_##name
enum { CHUNK = 32, REGISTER_BYTES = 32 };
#elif defined __SSE2__
#define X86(name) _mm_##name
enum { CHUNK = 16, REGISTER_BYTES = 16 };
#else
enum { CHUNK = 32, REGISTER_BYTES = 16 };
#endif
_Static_assert(HOP_CHUNK % CHUNK == 0, "callers leave room for it");

/* For a function whose callers pass constants that shape its loops. */
#define INLINE static inline __attribute__((always_inline))

/* Of a fold across rows. Memory is quicker with several streams than with one. */
enum { ROWS_AT_ONCE = 4 };

// NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument
#ifdef __clang__ /* given a count, it would unroll before inlining */
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); i++)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 24") for (int i = 0; i < (count); i++)
#endif
#define LANES(i, count) _Pragma("omp simd") for (int64_t i = 0; i < (count); i++)
#define ONE_BY_ONE(i, count) _Pragma("GCC unroll 4") for (int64_t i = 0; i < (count); i++)

/* Covers `count` with pieces of `size`, of which the last moves back to end with it. */
#define PIECES(at, size, count)                                                                    \
  for (int64_t at##_last = hop_max((count) - (size), 0), at##_next = 0, at;                        \
       at = hop_min(at##_next, at##_last), at##_next < (count); at##_next += (size))
// NOLINTEND(bugprone-macro-parentheses)

/* Defines a hop_loop by a statement that fills `size` elements of `out` from as many of x, y and z.
 */
#define PIECE_LOOP(name, size, Out, First, Others, ...)                                            \
  static void name(void *result, const hop_lanes operands[4], int64_t count) {                     \
    const hop_lanes first = operands[0], second = operands[1], third = operands[2];                \
    PIECES (at, size, count) {                                                                     \
      __typeof__(Out) *out = (Out *)result + at;                                                   \
      const First *x = (const First *)first.data + (at & first.mask);                              \
      const Others *y = (const Others *)second.data + (at & second.mask);                          \
      const Others *z = (const Others *)third.data + (at & third.mask);                            \
      (void)y, (void)z;                                                                            \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  }

#define CHUNK_LOOP(name, ...) PIECE_LOOP(name, CHUNK, __VA_ARGS__)

/* The same by an expression of x[i], y[i] and z[i]. A chunk of narrow elements is too few vectors.
 */
#define LOOP_SIZE(Out, In)                                                                         \
  (sizeof(Out) <= 2 && sizeof(In) <= 2 && 2 * CHUNK <= HOP_CHUNK ? 2 * CHUNK : CHUNK)
#define LOOP(name, Out, In, expression)                                                            \
  PIECE_LOOP(name, LOOP_SIZE(Out, In), Out, In, In,                                                \
             LANES (i, LOOP_SIZE(Out, In)) out[i] = (Out)(expression))

#endif
