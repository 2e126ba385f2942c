#include "cpu/strips.h"

enum { STRIP_POINTS = 512, FEW_STEPS = 2 };

hop_lanes hop_cpu_repeat(const hop_loops *loops, const void *value, int64_t width, void *chunk) {
  uint64_t bits;
  switch (width) {
  case 1: bits = *(const uint8_t *)value * 0x0101010101010101u; break;
  case 2: bits = *(const uint16_t *)value * 0x0001000100010001u; break;
  case 4: {
    uint32_t word;
    memcpy(&word, value, sizeof word);
    bits = word * 0x0000000100000001u;
    break;
  }
  default: memcpy(&bits, value, sizeof bits);
  }
  loops->splat(chunk, bits);
  return (hop_lanes){chunk, 0};
}

static inline void run_steps(const hop_strips *strips, int64_t column, int64_t count) {
  const hop_strip_step *step = strips->steps, *end = step + strips->step_count;
  for (; step < end; step++) {
    char *to = (char *)step->result;
    if (step->work == HOP_STRIP_LOOP) {
      step->loop(to, step->operands, count);
      continue;
    }
    if (step->work == HOP_STRIP_CHAIN) {
      step->chain(step->links, count);
      continue;
    }
    const char *from = step->operands->data;
    const int64_t bytes = count * step->width;
    if (step->work == HOP_STRIP_SPLAT) {
      if (!column) hop_cpu_repeat(strips->loops, from, step->width, to);
    } else if (step->work == HOP_STRIP_STREAM) {
      strips->loops->stream(to, from, bytes);
    } else {
      memcpy(to, from, bytes);
    }
  }
}

/* Few steps have few values for the cache to hold, and little work to hide the cursors behind. */
static int64_t strip_points(const hop_strips *strips) {
  return strips->step_count <= FEW_STEPS ? 2 * STRIP_POINTS : STRIP_POINTS;
}

static bool is_one_strip(const hop_strips *strips) {
  return strips->columns < strip_points(strips) * 3 / 2 ||
         (strips->step_count == 1 && !strips->has_fleeting_values);
}

/* No strip is shorter than a chunk, unless the row is. A cache line that two strips shared could
 * not be written past the caches. */
static void run_row(const hop_strips *strips) {
  const int64_t columns = strips->columns, points = strip_points(strips);
  const hop_cursor *last_cursor = strips->cursors + strips->cursor_count;
  int64_t end = is_one_strip(strips) ? columns : points;
  if (strips->streamed)
    end += (-(intptr_t)strips->streamed->row & (HOP_CACHE_LINE - 1)) / strips->streamed->width;
  for (int64_t column = 0; column < columns; column = end, end += points) {
    if (columns - end < points / 2) end = columns;
    for (const hop_cursor *cursor = strips->cursors; cursor < last_cursor; cursor++)
      *cursor->pointer = cursor->row + column * cursor->column_bytes;
    run_steps(strips, column, end - column);
  }
}

/* Rows of one strip would else spend much of their time on the cursors. */
static void run_short_rows(const hop_strips *strips, int axis) {
  hop_cursor *first = strips->cursors, *end = first + strips->cursor_count;
  for (hop_cursor *cursor = first; cursor < end; cursor++) {
    *cursor->pointer = cursor->row;
    cursor->row_bytes = cursor->steps[axis] * cursor->width;
  }
  for (int64_t left = strips->box->length[axis];;) {
    run_steps(strips, 0, strips->columns);
    if (!--left) return;
    for (const hop_cursor *cursor = first; cursor < end; cursor++)
      *cursor->pointer = (const char *)*cursor->pointer + cursor->row_bytes;
  }
}

static void move_rows(const hop_strips *strips, int axis, int64_t rows) {
  hop_cursor *cursor = strips->cursors, *end = cursor + strips->cursor_count;
  for (; cursor < end; cursor++) cursor->row += cursor->steps[axis] * cursor->width * rows;
}

static void run_from(const hop_strips *strips, int axis) {
  while (axis < strips->row_axes && strips->box->length[axis] == 1) axis++;
  if (axis == strips->row_axes) {
    run_row(strips);
    return;
  }
  if (axis == strips->row_axes - 1 && is_one_strip(strips)) {
    run_short_rows(strips, axis);
    return;
  }
  for (int64_t left = strips->box->length[axis]; left--;) {
    run_from(strips, axis + 1);
    move_rows(strips, axis, left ? 1 : 1 - strips->box->length[axis]);
  }
}

static bool rows_follow_on(const hop_strips *strips, int axis) {
  const hop_cursor *cursor = strips->cursors, *end = cursor + strips->cursor_count;
  for (; cursor < end && strips->box->length[axis] > 1; cursor++)
    if (cursor->steps[axis] * cursor->width != strips->columns * cursor->column_bytes) return false;
  return true;
}

/* Rows that lie end to end for every step are taken as one. */
void hop_run_strips(hop_strips *strips) {
  while (strips->row_axes && rows_follow_on(strips, strips->row_axes - 1))
    strips->columns *= strips->box->length[--strips->row_axes];
  run_from(strips, 0);
}
