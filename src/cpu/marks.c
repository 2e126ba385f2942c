/* Lists the positions at which a mask is true. */
#include "core/marks.h"

#include "cpu/cpu.h"
#include "cpu/routines.h"

/* A position is stored whether it is marked or not, since a branch would often be mispredicted. */
static void list_chunks(const void *job, int64_t chunk, int64_t end,
                        struct hop_workspace *workspace) {
  (void)workspace;
  char *const *data = job;
  const uint8_t *marks = (const uint8_t *)data[HOP_MARKS];
  const int64_t *ends = (const int64_t *)data[HOP_MARK_ENDS];
  int64_t *positions = (int64_t *)data[HOP_MARK_POSITIONS];
  for (; chunk < end; chunk++) {
    const int64_t last = ends[chunk];
    for (int64_t at = chunk * HOP_MARKS_IN_A_CHUNK, listed = chunk ? ends[chunk - 1] : 0;
         listed < last; at++) {
      positions[listed] = at;
      listed += marks[at];
    }
  }
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  const int64_t chunks = *(const int64_t *)state;
  double bytes = (double)chunks * HOP_MARKS_IN_A_CHUNK * sizeof(int64_t);
  return hop_cpu_parallel((hop_cpu *)queue, chunks, bytes, list_chunks, data);
}

hop_status hop_cpu_list_marks(hop_queue *queue, const hop_marks *request) {
  return hop_run_marks(queue, request, run);
}
