/* A request to list the positions at which a mask is true. */
#ifndef HOP_CORE_MARKS_H
#define HOP_CORE_MARKS_H

#include "core/routines.h"

enum { HOP_MARKS_IN_A_CHUNK = 4096 };

/* All three tensors are contiguous, and have an offset of 0. */
typedef struct hop_marks {
  const hop_tensor *marks;     /* bool [chunks, HOP_MARKS_IN_A_CHUNK] */
  const hop_tensor *ends;      /* int64 [chunks]: how many are true up to each chunk's end */
  const hop_tensor *positions; /* int64, with room for them all */
} hop_marks;

/* The places of the tensors in the `data` that `run` gets. Its state is the number of chunks, as an
 * int64. */
enum { HOP_MARKS, HOP_MARK_ENDS, HOP_MARK_POSITIONS };

static inline hop_status hop_run_marks(hop_queue *queue, const hop_marks *request,
                                       hop_opaque_run *run) {
  int64_t chunks = request->marks->shape.length[0];
  hop_opaque work = {.name = "list_marks",
                     .source = "hop",
                     .run = run,
                     .state = &chunks,
                     .state_bytes = sizeof chunks};
  hop_add_use(&work, request->marks, false);
  hop_add_use(&work, request->ends, false);
  hop_add_use(&work, request->positions, true);
  return hop_run_opaque(queue, &work);
}

#endif
