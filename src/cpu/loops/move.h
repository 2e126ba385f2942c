/* Moves rows of elements, knowing only their width. */
#include "cpu/loops/lanes.h"

enum { VECTOR = 16, LEAST_FOR_MEMSET = 2048, ROWS_IN_A_GROUP = 128 };
enum { ROWS_AHEAD = 8, START_OF_A_ROW = 512 };

INLINE int64_t offset_of(const hop_sweep *sweep, int64_t i) {
  return sweep->offsets ? sweep->offsets[i] : i * sweep->from;
}

/* A step of 2 loads pairs and keeps their first halves, so it also reads the element after the
 * last.
 */
#define MOVE_LANES(Element, Pair)                                                                  \
  LANES (i, size / width) {                                                                        \
    Element element;                                                                               \
    Pair pair;                                                                                     \
    if (step == 2 && sizeof pair > sizeof element) {                                               \
      memcpy(&pair, from + i * sizeof pair, sizeof pair);                                          \
      element = (Element)pair;                                                                     \
    } else {                                                                                       \
      memcpy(&element, from + i * step * width, sizeof element);                                   \
    }                                                                                              \
    memcpy(to + i * width, &element, sizeof element);                                              \
  }

/* Writes `size` bytes from elements that lie `step` apart. */
INLINE void move_piece(char *restrict to, const char *restrict from, int step, int width,
                       int size) {
  if (step == 1) { /* GCC would make a call of memmove from the loop */
    memcpy(to, from, size);
    return;
  }
  switch (width) {
  case 1: MOVE_LANES(uint8_t, u16) break; // NOLINT(bugprone-branch-clone): their types differ
  case 2: MOVE_LANES(u16, u32) break;
  case 4: MOVE_LANES(u32, u64) break;
  default: MOVE_LANES(u64, u64)
  }
}

/* The processor cannot foresee a gathered row, but follows one that has begun. */
INLINE void fetch_start(const char *row, int64_t bytes) {
  for (int64_t at = 0; at < hop_min(bytes, START_OF_A_ROW); at += HOP_CACHE_LINE)
    __builtin_prefetch(row + at);
}

INLINE void move_in_pieces(char *to, const char *from, hop_sweep rows, int64_t count, int step,
                           int width, int size) {
  const int64_t in_pieces = count - (step == 2), per_piece = size / width;
  for (int64_t row = 0; row < rows.count; row++, to += rows.to * width) {
    const char *source = from + offset_of(&rows, row) * width;
    if (rows.offsets && row + ROWS_AHEAD < rows.count)
      fetch_start(from + rows.offsets[row + ROWS_AHEAD] * width, step == 1 ? count * width : 1);
    for (int64_t at = 0; at < in_pieces - per_piece; at += per_piece)
      move_piece(to + at * width, source + at * step * width, step, width, size);
    int64_t last = in_pieces - per_piece;
    move_piece(to + last * width, source + last * step * width, step, width, size);
    if (step == 2) memcpy(to + in_pieces * width, source + in_pieces * 2 * width, width);
  }
}

/* Into rows that are contiguous. Gives false if they are too short. */
INLINE bool move_rows(char *to, const char *from, hop_sweep rows, int64_t count, int step,
                      int width) {
  int64_t bytes = (count - (step == 2)) * width;
  if (bytes >= HOP_CACHE_LINE)
    move_in_pieces(to, from, rows, count, step, width, HOP_CACHE_LINE);
  else if (bytes >= VECTOR)
    move_in_pieces(to, from, rows, count, step, width, VECTOR);
  else if (bytes >= 8 && width < 8)
    move_in_pieces(to, from, rows, count, step, width, 8);
  else
    return false;
  return true;
}

typedef u16 vector_2 __attribute__((vector_size(VECTOR)));
typedef u32 vector_4 __attribute__((vector_size(VECTOR)));

#ifdef __clang__
#define SHUFFLE(vector, a, b, ...) __builtin_shufflevector((vector)(a), (vector)(b), __VA_ARGS__)
#else
#define SHUFFLE(vector, a, b, ...)                                                                 \
  __builtin_shuffle((vector)(a), (vector)(b), (vector){__VA_ARGS__})
#endif

/* The elements of a and b in turn, from their first or second halves. */
INLINE vector_4 interleave(vector_4 a, vector_4 b, int half, int width) {
  if (width == 4)
    return half ? SHUFFLE(vector_4, a, b, 2, 6, 3, 7) : SHUFFLE(vector_4, a, b, 0, 4, 1, 5);
  return (vector_4)(half ? SHUFFLE(vector_2, a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                         : SHUFFLE(vector_2, a, b, 0, 8, 1, 9, 2, 10, 3, 11));
}

/* For a source that is contiguous from row to row. A square of n vectors is transposed by
 * interleaving its two halves log n times. Only the first `most_rows` or fewer are stored. */
INLINE void transpose(char *to, const char *from, hop_sweep rows, hop_sweep columns, int most_rows,
                      bool has_few_rows, int width) {
  const int side = VECTOR / width, rounds = width == 2 ? 3 : 2;
  PIECES (column, side, columns.count) {
    const char *sources[8];
    UNROLLED (i, side) {
      int64_t taken = has_few_rows || i < columns.count ? column + i : 0;
      sources[i] = from + offset_of(&columns, taken) * width;
    }
    PIECES (row, side, has_few_rows ? 1 : rows.count) {
      vector_4 square[8], next[8];
      UNROLLED (i, side) memcpy(&square[i], sources[i] + row * width, VECTOR);
      UNROLLED (round, rounds) {
        UNROLLED (i, side)
          next[i] = interleave(square[i / 2], square[(i + side) / 2], i % 2, width);
        UNROLLED (i, side) square[i] = next[i];
      }
      UNROLLED (i, most_rows)
        if (!has_few_rows || i < rows.count)
          memcpy(to + ((row + i) * rows.to + column) * width, &square[i], VECTOR);
    }
  }
}

/* The same for 4 bytes, with two squares in the halves of wider vectors. False if it cannot. */
INLINE bool transpose_in_pairs(char *to, const char *from, hop_sweep rows, hop_sweep columns) {
#ifdef __AVX2__
  enum { SIDE = 4, WIDTH = 4 };
  if (columns.count < 2 * SIDE || columns.offsets) return false;
  const int64_t down = rows.to * WIDTH, across = columns.from * WIDTH;
  PIECES (column, 2 * SIDE, columns.count) {
    PIECES (row, SIDE, rows.count) {
      const char *source = from + column * across + row * WIDTH;
      char *target = to + row * down + column * WIDTH;
      __m256i square[SIDE], next[SIDE];
      UNROLLED (i, SIDE)
        square[i] = _mm256_loadu2_m128i((const void *)(source + (i + SIDE) * across),
                                        (const void *)(source + i * across));
      UNROLLED (round, 2) {
        UNROLLED (i, 2) {
          next[i + i] = _mm256_unpacklo_epi32(square[i], square[i + 2]);
          next[i + i + 1] = _mm256_unpackhi_epi32(square[i], square[i + 2]);
        }
        UNROLLED (i, SIDE) square[i] = next[i];
      }
      UNROLLED (i, SIDE) _mm256_storeu_si256((void *)(target + i * down), square[i]);
    }
  }
  return true;
#else
  (void)to, (void)from, (void)rows, (void)columns;
  return false;
#endif
}

/* Transposes as much as it can, and leaves the rest in its arguments. If a side is shorter than a
 * vector, vectors reach over it into the next few columns of the source, or into the next few rows
 * of a dense destination. So the last few are left. */
INLINE void transpose_most(char **to, const char **from, hop_sweep *rows, hop_sweep *columns,
                           int width) {
  const int side = VECTOR / width;
  hop_sweep some_rows = *rows, some_columns = *columns;
  if (rows->count < side) {
    if (rows->count < 2 || columns->offsets || columns->from < 2) return;
    some_columns.count -= side / 2;
    if (some_columns.count < side) return;
  } else if (columns->count < side) {
    if (columns->count < 2 || rows->to != columns->count) return;
    some_rows.count -= side / 2;
    if (some_rows.count < side) return;
  }
  if (rows->count <= side / 2)
    transpose(*to, *from, some_rows, some_columns, side / 2, true, width);
  else if (rows->count < side)
    transpose(*to, *from, some_rows, some_columns, side, true, width);
  else if (width != 4 || !transpose_in_pairs(*to, *from, some_rows, some_columns))
    transpose(*to, *from, some_rows, some_columns, side, false, width);
  if (rows->count < side) {
    *to += some_columns.count * width;
    *from += some_columns.count * columns->from * width;
    columns->count -= some_columns.count;
  } else {
    *to += some_rows.count * rows->to * width;
    *from += some_rows.count * width;
    rows->count -= some_rows.count;
  }
}

INLINE void move_elements(char *to, const char *from, hop_sweep rows, hop_sweep columns,
                          int width) {
  for (int64_t row = 0; row < rows.count; row++) {
    char *target = to + row * rows.to * width;
    const char *source = from + offset_of(&rows, row) * width;
    if (columns.offsets) {
      ONE_BY_ONE (i, columns.count)
        memcpy(target + i * columns.to * width, source + columns.offsets[i] * width, width);
    } else {
      ONE_BY_ONE (i, columns.count)
        memcpy(target + i * columns.to * width, source + i * columns.from * width, width);
    }
  }
}

INLINE void move(char *to, const char *from, hop_sweep rows, hop_sweep columns, int width) {
  const int64_t count = columns.count, zero = 0;
  if (columns.to == 1 && !columns.offsets) {
    if (count * width >= LEAST_FOR_MEMSET && !columns.from && !rows.from && !rows.offsets &&
        !memcmp(from, &zero, width)) {
      for (int64_t row = 0; row < rows.count; row++)
        memset(to + row * rows.to * width, 0, count * width);
      return;
    }
    if (columns.from == 1 && move_rows(to, from, rows, count, 1, width)) return;
    if (columns.from == 0 && move_rows(to, from, rows, count, 0, width)) return;
    if (columns.from == -1 && move_rows(to, from, rows, count, -1, width)) return;
    if (columns.from == 2 && move_rows(to, from, rows, count, 2, width)) return;
  }
  if ((width == 2 || width == 4) && columns.to == 1 && rows.from == 1 && !rows.offsets)
    transpose_most(&to, &from, &rows, &columns, width);
  /* Short rows are taken a column at a time, in groups that stay in the nearest cache. */
  bool swaps = columns.count < 8 && rows.count > columns.count;
  for (int64_t left = rows.count; left; left -= rows.count) {
    rows.count = swaps ? hop_min(left, ROWS_IN_A_GROUP) : left;
    move_elements(to, from, swaps ? columns : rows, swaps ? rows : columns, width);
    to += rows.count * rows.to * width;
    if (rows.offsets)
      rows.offsets += rows.count;
    else
      from += rows.count * rows.from * width;
  }
}

#define MOVE(name, width)                                                                          \
  static void name(char *to, const char *from, const hop_sweep *rows, const hop_sweep *columns) {  \
    move(to, from, *rows, *columns, width);                                                        \
  }
MOVE(move_1, 1)
MOVE(move_2, 2)
MOVE(move_4, 4)
MOVE(move_8, 8)

static void stream(char *to, const char *from, int64_t bytes) {
  int64_t at = hop_min(-(intptr_t)to & (HOP_CACHE_LINE - 1), bytes);
  if (at) memcpy(to, from, at);
  for (; at + HOP_CACHE_LINE <= bytes; at += HOP_CACHE_LINE) {
#if defined __AVX512F__
    _mm512_stream_si512((void *)(to + at), _mm512_loadu_si512(from + at));
#elif defined __AVX2__
    UNROLLED (i, 2)
      _mm256_stream_si256((__m256i *)(to + at) + i,
                          _mm256_loadu_si256((const __m256i *)(from + at) + i));
#elif defined __SSE2__
    for (int64_t i = at; i < at + HOP_CACHE_LINE; i += VECTOR)
      _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
#else
    memcpy(to + at, from + at, HOP_CACHE_LINE);
#endif
  }
  if (at < bytes) memcpy(to + at, from + at, bytes - at);
}
