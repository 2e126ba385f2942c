/* Strips: the parts of a box that go through a list of loops together. A strip is so short that its
 * values stay in the nearest cache, and that memory works on the next one meanwhile. */
#ifndef HOP_CPU_STRIPS_H
#define HOP_CPU_STRIPS_H

#include "cpu/box.h"
#include "cpu/loops.h"

typedef enum hop_strip_work {
  HOP_STRIP_LOOP,
  HOP_STRIP_CHAIN,
  HOP_STRIP_COPY,
  HOP_STRIP_STREAM, /* copies past the caches */
  HOP_STRIP_SPLAT,  /* fills a chunk with one value, as a row begins */
} hop_strip_work;

typedef struct hop_strip_step {
  hop_strip_work work;
  hop_loop *loop;
  hop_chain *chain;
  const hop_link *links;
  int64_t width; /* of an element, for all but a loop or a chain */
  const void *result;
  hop_lanes operands[4];
} hop_strip_step;

/* Moves one of a step's pointers along with the strip. */
typedef struct hop_cursor {
  const void **pointer;
  const char *row;
  int64_t width, column_bytes, row_bytes;
  const int64_t *steps; /* along the axes of the box */
} hop_cursor;

typedef struct hop_strips {
  const hop_loops *loops;
  /* The rows are the points of a box's first `row_axes` axes. */
  const hop_box *box;
  int row_axes;
  int64_t columns;
  hop_strip_step *steps;
  hop_cursor *cursors;
  hop_link *links;
  int step_count, cursor_count, link_count;
  bool has_fleeting_values;
  const hop_cursor *streamed; /* the first destination that is written past the caches, or NULL */
} hop_strips;

/* The caller fills in the step's pointers. */
static inline hop_strip_step *hop_add_strip_step(hop_strips *strips, hop_strip_work work,
                                                 int64_t width) {
  hop_strip_step *step = &strips->steps[strips->step_count++];
  step->work = work;
  step->width = width;
  return step;
}

static inline void hop_begin_chain(hop_strips *strips, hop_chain *chain) {
  hop_strip_step *step = hop_add_strip_step(strips, HOP_STRIP_CHAIN, 0);
  step->chain = chain;
  step->links = &strips->links[strips->link_count];
}

/* Adds to the latest chain. The caller fills in the link's operands. */
static inline hop_link *hop_add_link(hop_strips *strips, hop_link_work work, unsigned variant) {
  hop_link *link = &strips->links[strips->link_count++];
  link->code = HOP_LINK_CODE(work, variant);
  return link;
}

/* Has a pointer to the box's first element follow the strips. */
static inline hop_cursor *hop_add_cursor(hop_strips *strips, const void **pointer, int64_t width,
                                         const int64_t *steps) {
  hop_cursor *cursor = &strips->cursors[strips->cursor_count++];
  *cursor = (hop_cursor){pointer, *pointer, width, width, .steps = steps};
  return cursor;
}

void hop_run_strips(hop_strips *strips);

/* Fills a chunk with one value. */
hop_lanes hop_cpu_repeat(const hop_loops *loops, const void *value, int64_t width, void *chunk);

#endif
