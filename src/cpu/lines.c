#include "cpu/lines.h"

enum { SHORTEST_LINE = 4 };

/* The last argument is a statement about values[i] and table[row]. The second loop takes over at
 * the first index that is negative or bad. */
#define LINE_LOOP(name, Index, Value, Element, ...)                                                \
  static bool name(const hop_plan *plan, const hop_lines *given) {                                 \
    const hop_lines l = *given;                                                                    \
    for (int64_t line = 0; line < l.count; line++) {                                               \
      const Index *indices = (const Index *)l.indices + line * l.index_line;                       \
      __typeof__(Value) *values = (Value *)l.values + line * l.value_line;                         \
      __typeof__(Element) *table = (Element *)l.table + line * l.table_line;                       \
      int64_t i = 0;                                                                               \
      for (uint64_t row; i < l.length && (row = (uint64_t)indices[i]) < (uint64_t)l.limit; i++)    \
        __VA_ARGS__;                                                                               \
      for (; i < l.length; i++) {                                                                  \
        const int64_t index = (int64_t)indices[i], row = index + (index < 0 ? l.limit : 0);        \
        if ((uint64_t)row >= (uint64_t)l.limit) {                                                  \
          hop_cpu_record_bad_index(hop_cpu_of(plan), plan->op, index, l.limit);                    \
          return false;                                                                            \
        }                                                                                          \
        __VA_ARGS__;                                                                               \
      }                                                                                            \
    }                                                                                              \
    return true;                                                                                   \
  }

#define GATHER(name, Index, Bits)                                                                  \
  LINE_LOOP(name, Index, Bits, Bits, memcpy(values + i, table + row, sizeof(Bits)))
#define GATHERS(name, Bits)                                                                        \
  GATHER(name##_by_int32, int32_t, Bits) GATHER(name##_by_int64, int64_t, Bits)
GATHERS(gather_1, uint8_t)
GATHERS(gather_2, uint16_t)
GATHERS(gather_4, uint32_t)
GATHERS(gather_8, uint64_t)

#define ADD(name, Index, Value, Total) LINE_LOOP(name, Index, Value, Total, table[row] += values[i])
#define ADDS(name, Value, Total)                                                                   \
  ADD(name##_by_int32, int32_t, Value, Total) ADD(name##_by_int64, int64_t, Value, Total)
ADDS(add_float32, float, double)
ADDS(add_float64, double, double)
ADDS(add_int64, uint64_t, uint64_t)
/* segment_sum narrows its ids, and bincount counts the bytes of pictures. */
ADD(add_float32_by_int16, int16_t, float, double)
ADD(add_int64_by_uint8, uint8_t, uint64_t, uint64_t)

#define BY_INDEX(name)                                                                             \
  (indices == HOP_INT64 ? name##_by_int64 : indices == HOP_INT32 ? name##_by_int32 : NULL)

hop_line_loop *hop_gathering_loop(hop_dtype indices, int64_t width) {
  switch (width) {
  case 1: return BY_INDEX(gather_1);
  case 2: return BY_INDEX(gather_2);
  case 4: return BY_INDEX(gather_4);
  default: return BY_INDEX(gather_8);
  }
}

hop_line_loop *hop_adding_loop(hop_dtype indices, hop_dtype values) {
  switch (values) {
  case HOP_FLOAT32: return indices == HOP_INT16 ? add_float32_by_int16 : BY_INDEX(add_float32);
  case HOP_FLOAT64: return BY_INDEX(add_float64);
  case HOP_INT64: return indices == HOP_UINT8 ? add_int64_by_uint8 : BY_INDEX(add_int64);
  default: return NULL;
  }
}

bool hop_is_made_of_lines(const hop_plan *plan, const hop_box *box, int along, int *outer) {
  *outer = along;
  for (int axis = 0; axis < plan->rank; axis++) {
    if (axis == along || box->length[axis] == 1) continue;
    if (*outer != along) return false;
    *outer = axis;
  }
  return box->length[along] >= SHORTEST_LINE;
}
