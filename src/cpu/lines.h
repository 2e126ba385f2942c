/* Loops that check each index as they use it, for indices that pick single elements. Listing the
 * offsets first would leave the memory idle while they are used. These gain nothing from vectors,
 * so they are compiled once. */
#ifndef HOP_CPU_LINES_H
#define HOP_CPU_LINES_H

#include "cpu/cpu.h"

/* `count` lines of `length` packed indices and values. Each index names an element of its line's
 * packed table. Strides count elements. */
typedef struct hop_lines {
  int64_t count, length;
  const void *indices;
  void *values, *table;
  int64_t index_line, value_line, table_line; /* from one line to the next */
  int64_t limit;                              /* as in hop_indexing */
} hop_lines;

/* If an index is out of range, it records the fault and gives false. */
typedef bool hop_line_loop(const hop_plan *plan, const hop_lines *lines);

/* These give NULL where there is no such loop. The first copies from the table to the values. The
 * second adds the values to a table of float64 or int64. */
hop_line_loop *hop_gathering_loop(hop_dtype indices, int64_t width);
hop_line_loop *hop_adding_loop(hop_dtype indices, hop_dtype values);

/* Whether the box is made of lines along an axis, which are long enough to be worth such a loop.
 * They then follow each other along `outer`. */
bool hop_is_made_of_lines(const hop_plan *plan, const hop_box *box, int along, int *outer);

#endif
