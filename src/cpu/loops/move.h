/* Moves rows of elements, knowing only their width. */
#include "cpu/loops/lanes.h"

enum { LINE = 64, VECTOR = 16, LEAST_FOR_MEMSET = 2048 };

INLINE int64_t offset_of(const hop_sweep *sweep, int64_t i) {
  return sweep->offsets ? sweep->offsets[i] : i * sweep->from;
}

/* Writes `size` bytes from elements that lie `step` apart. With a step of 2 it also reads the
 * element after the last. */
INLINE void move_piece(char *to, const char *from, int step, int width, int size) {
  char read[2 * LINE], written[LINE];
  int count = size / width, first = step < 0 ? count - 1 : 0;
  memcpy(read, from - first * width, step == 0 ? width : step == 2 ? 2 * size : size);
  for (int i = 0; i < count; i++)
    memcpy(written + i * width, read + (first + i * step) * width, width);
  memcpy(to, step == 1 ? read : written, size);
}

INLINE void move_in_pieces(char *to, const char *from, hop_sweep rows, int64_t count, int step,
                           int width, int size) {
  const int64_t in_pieces = count - (step == 2), per_piece = size / width;
  for (int64_t row = 0; row < rows.count; row++, to += rows.to * width) {
    const char *source = from + offset_of(&rows, row) * width;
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
  if (bytes >= LINE)
    move_in_pieces(to, from, rows, count, step, width, LINE);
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

/* The elements of a and b in turn, from their first or second halves. */
INLINE vector_4 interleave(vector_4 a, vector_4 b, int half, int width) {
  int i = half * VECTOR / width / 2;
  if (width == 4) return (vector_4){a[i], b[i], a[i + 1], b[i + 1]};
  vector_2 c = (vector_2)a, d = (vector_2)b;
  return (vector_4)(vector_2){c[i],     d[i],     c[i + 1], d[i + 1],
                              c[i + 2], d[i + 2], c[i + 3], d[i + 3]};
}

/* For a source that is contiguous from row to row. A square of n vectors is transposed by
 * interleaving its two halves log n times. */
INLINE void transpose(char *to, const char *from, hop_sweep rows, hop_sweep columns, int width) {
  const int side = VECTOR / width;
  PIECES (column, side, columns.count) {
    const char *sources[8];
    for (int i = 0; i < side; i++) sources[i] = from + offset_of(&columns, column + i) * width;
    PIECES (row, side, rows.count) {
      vector_4 square[8], next[8];
      _Pragma("GCC unroll 8") for (int i = 0; i < side; i++)
          memcpy(&square[i], sources[i] + row * width, VECTOR);
      _Pragma("GCC unroll 3") for (int round = 1; round < side; round *= 2) {
        _Pragma("GCC unroll 8") for (int i = 0; i < side; i++) next[i] =
            interleave(square[i / 2], square[(i + side) / 2], i % 2, width);
        _Pragma("GCC unroll 8") for (int i = 0; i < side; i++) square[i] = next[i];
      }
      _Pragma("GCC unroll 8") for (int i = 0; i < side; i++)
          memcpy(to + ((row + i) * rows.to + column) * width, &square[i], VECTOR);
    }
  }
}

INLINE void move_elements(char *to, const char *from, hop_sweep rows, hop_sweep columns,
                          int width) {
  for (int64_t row = 0; row < rows.count; row++) {
    char *target = to + row * rows.to * width;
    const char *source = from + offset_of(&rows, row) * width;
    if (columns.offsets) {
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < columns.count; i++)
          memcpy(target + i * columns.to * width, source + columns.offsets[i] * width, width);
    } else {
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < columns.count; i++)
          memcpy(target + i * columns.to * width, source + i * columns.from * width, width);
    }
  }
}

INLINE void move(char *to, const char *from, hop_sweep rows, hop_sweep columns, int width) {
  const int64_t count = columns.count, side = VECTOR / width, zero = 0;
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
  if ((width == 2 || width == 4) && columns.to == 1 && rows.from == 1 && !rows.offsets &&
      rows.count >= side && count >= side) {
    transpose(to, from, rows, columns, width);
  } else {
    bool swaps = count < 8 && rows.count > count;
    move_elements(to, from, swaps ? columns : rows, swaps ? rows : columns, width);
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
