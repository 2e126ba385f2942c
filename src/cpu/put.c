/* Writes values at indices. Threads share out the axes before the indexed one. */
#include "core/put.h"

#include "cpu/cpu.h"
#include "cpu/routines.h"

enum { TO, INDICES, VALUES, TENSORS };
enum { LONGEST_RUN = 1 << 16 }; /* between two looks at the deadline */

typedef struct layout {
  const char *op;
  hop_shape picks;
  int64_t steps[HOP_MAX_RANK][TENSORS];
  int64_t rows, row_step, width;
  int64_t tasks, lines; /* along the last axis, in each task */
} layout;

typedef struct job {
  hop_cpu *cpu;
  const layout *layout;
  char *const *data;
  atomic_bool *was_cut_short;
} job;

/* Gives false for a bad index. */
static inline __attribute__((always_inline)) bool
put_run(const job *j, const int64_t *start, int64_t first, int64_t end, int64_t width) {
  const layout *l = j->layout;
  const int64_t *steps = l->steps[l->picks.rank - 1], rows = l->rows, row_step = l->row_step;
  const int64_t to_step = steps[TO], index_step = steps[INDICES], value_step = steps[VALUES];
  const int64_t *indices = (const int64_t *)j->data[INDICES] + start[INDICES];
  const char *values = j->data[VALUES] + start[VALUES] * width;
  char *to = j->data[TO] + start[TO] * width;
  for (int64_t i = first; i < end; i++) {
    int64_t index = indices[i * index_step], row = index + (index < 0 ? rows : 0);
    if ((uint64_t)row >= (uint64_t)rows) {
      hop_cpu_record_bad_index(j->cpu, l->op, index, rows);
      return false;
    }
    memcpy(to + (i * to_step + row * row_step) * width, values + i * value_step * width, width);
  }
  return true;
}

/* Moves so many lines on. */
static void advance(const layout *l, int64_t lines, int64_t *point, int64_t *start) {
  for (int axis = l->picks.rank - 2; axis >= 0 && lines; axis--) {
    int64_t reached = point[axis] + lines, length = l->picks.length[axis];
    lines = reached < length ? 0 : reached / length;
    reached -= lines * length;
    for (int i = 0; i < TENSORS; i++) start[i] += (reached - point[axis]) * l->steps[axis][i];
    point[axis] = reached;
  }
}

static void put_lines(const void *given, int64_t task, int64_t last_task,
                      struct hop_workspace *workspace) {
  (void)workspace;
  const job *j = given;
  const layout *l = j->layout;
  const int64_t length = l->picks.length[l->picks.rank - 1];
  int64_t point[HOP_MAX_RANK] = {0}, start[TENSORS] = {0}, since_look = 0;
  advance(l, task * l->lines, point, start);
  for (int64_t left = (last_task - task) * l->lines; left--; advance(l, 1, point, start)) {
    for (int64_t first = 0; first < length; first += LONGEST_RUN) {
      int64_t end = hop_min(first + LONGEST_RUN, length);
      bool is_good = l->width == 1   ? put_run(j, start, first, end, 1)
                     : l->width == 2 ? put_run(j, start, first, end, 2)
                     : l->width == 4 ? put_run(j, start, first, end, 4)
                                     : put_run(j, start, first, end, 8);
      if (!is_good) return;
      since_look += end - first;
      if (since_look < LONGEST_RUN) continue;
      since_look = 0;
      if (!hop_is_cancelled(j->cpu->queue.context)) continue;
      *j->was_cut_short = true;
      return;
    }
  }
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  const layout *l = state;
  atomic_bool was_cut_short = false;
  job j = {(hop_cpu *)queue, l, data, &was_cut_short};
  double bytes = (double)hop_shape_size(&l->picks) * (double)(2 * l->width + 8);
  HOP_TRY(hop_cpu_parallel(j.cpu, l->tasks, bytes, put_lines, &j));
  HOP_TRY(hop_take_fault(queue));
  return was_cut_short ? hop_cancelled(queue->context) : HOP_OK;
}

hop_status hop_cpu_put(hop_queue *queue, const hop_put *request) {
  const hop_tensor *tensors[TENSORS] = {request->to, request->indices, request->values};
  layout l = {.op = request->op,
              .picks = request->values->shape,
              .rows = request->to->shape.length[request->axis],
              .row_step = hop_step(request->to, request->axis),
              .width = (int64_t)hop_dtype_size(request->to->dtype),
              .tasks = 1,
              .lines = 1};
  while (l.picks.rank > request->axis + 1 && l.picks.length[l.picks.rank - 1] == 1) l.picks.rank--;
  for (int axis = 0; axis < l.picks.rank; axis++) {
    for (int i = 0; i < TENSORS; i++) l.steps[axis][i] = hop_step(tensors[i], axis);
    if (axis < l.picks.rank - 1)
      *(axis < request->axis ? &l.tasks : &l.lines) *= l.picks.length[axis];
  }
  l.steps[request->axis][TO] = 0;
  hop_opaque work = {
      .name = "put", .source = "hop", .run = run, .state = &l, .state_bytes = sizeof l};
  for (int i = 0; i < TENSORS; i++) hop_add_use(&work, tensors[i], i == TO);
  return hop_run_opaque(queue, &work);
}
