/* The map skeleton on the CPU. */
#include "cpu/cpu.h"

enum { NO_AXIS = -1, BYTES_OF_A_COPY = 32768, SIDE_OF_A_COPY = 256 };

typedef struct map {
  hop_walk walk;
  hop_program program;
} map;

static int64_t pace(const hop_piece *piece, int axis) {
  bool is_picked = piece->indices.tensor && piece->indices.offset->step[axis];
  return hop_abs(piece->source.offset->step[axis]) + (is_picked ? hop_abs(piece->index_step) : 0);
}

/* The axis along which a source is nearly contiguous, if along the last it is far from that. */
static int transposed_axis(const hop_plan *plan) {
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++) {
    if (!piece->source.tensor || pace(piece, plan->rank - 1) <= 2) continue;
    for (int axis = plan->rank - 2; axis >= 0; axis--)
      if (pace(piece, axis) == 1 || pace(piece, axis) == 2) return axis;
  }
  return NO_AXIS;
}

/* Boxes follow the output, but keep up to `side` points along a transposed axis. */
static void cut_into_boxes(hop_walk *walk, const hop_plan *plan, int64_t points, int64_t side) {
  int transposed = plan->axes[HOP_KEPT].size > points ? transposed_axis(plan) : NO_AXIS;
  hop_walk_begin(walk, plan);
  for (int axis = plan->rank - 1; axis >= 0; axis--) {
    bool saves_room = transposed != NO_AXIS && axis > transposed;
    hop_walk_add(walk, axis,
                 saves_room ? points / hop_min(side, plan->length[transposed]) : points);
  }
}

static void copy_boxes(const void *job, int64_t first, int64_t end,
                       struct hop_workspace *workspace) {
  (void)workspace;
  const hop_walk *walk = job;
  const hop_plan *plan = walk->plan;
  hop_box box;
  for (hop_walk_seek(walk, first, &box); first < end; first++, hop_walk_next(walk, &box))
    hop_cpu_paint(plan, plan->nodes, &box, hop_address_in(plan, plan->output, &box),
                  plan->output.offset->step);
}

static hop_status copy(const hop_plan *plan) {
  int64_t width = (int64_t)hop_dtype_size(plan->nodes->dtype);
  hop_walk walk;
  cut_into_boxes(&walk, plan, BYTES_OF_A_COPY / width, SIDE_OF_A_COPY / width);
  double bytes =
      (double)plan->axes[HOP_KEPT].size * (double)(width + hop_cpu_read_cost(plan, plan->nodes));
  return hop_cpu_parallel(hop_cpu_of(plan), walk.boxes, bytes, copy_boxes, &walk);
}

static void compute_boxes(const void *given, int64_t first, int64_t end,
                          struct hop_workspace *workspace) {
  const map *job = given;
  const hop_plan *plan = job->walk.plan;
  const int64_t *output_steps = plan->output.offset->step;
  hop_cpu_forget(&workspace->registers);
  hop_box box;
  for (hop_walk_seek(&job->walk, first, &box); first < end;
       first++, hop_walk_next(&job->walk, &box)) {
    int64_t steps[HOP_MAX_AXES];
    hop_pack(plan, &box, HOP_ALL_AXES, plan->rank - 1, steps);
    char *to = hop_address_in(plan, plan->output, &box);
    const char *values =
        hop_cpu_evaluate(&job->program, &box, &workspace->registers,
                         hop_lie_alike(plan, &box, steps, output_steps) ? to : NULL);
    if (values != to)
      hop_cpu_move_box(plan, &box, (int64_t)hop_dtype_size(plan->output.tensor->dtype), to,
                       output_steps, values, steps);
  }
}

/* If much of the program is the same in every row, boxes go down the rows, where it need not rerun.
 */
static void go_down_if_worthwhile(hop_walk *walk, const hop_program *program) {
  enum { LEAST_SAVED = 4 };
  const hop_plan *plan = walk->plan;
  if (plan->rank < 2 || walk->extent[0] == plan->length[plan->rank - 1]) return;
  int saved = 0;
  for (int at = 0; at < program->count; at++)
    saved += program->instructions[at].axes >> (plan->rank - 2) == 2;
  if (saved < LEAST_SAVED) return;
  hop_walk across = *walk;
  for (int i = 0; i < 2; i++) {
    walk->axis[i] = across.axis[!i];
    walk->extent[i] = across.extent[!i];
  }
}

hop_status hop_cpu_map(const hop_plan *plan) {
  if (hop_is_copy(plan)) return copy(plan);
  map job;
  hop_dtype dtype = hop_cpu_compile(&job.program, plan, plan->output.tensor->dtype);
  cut_into_boxes(&job.walk, plan, job.program.points, 32);
  go_down_if_worthwhile(&job.walk, &job.program);
  double bytes = (double)plan->axes[HOP_KEPT].size *
                 (double)(job.program.cost + (int64_t)hop_dtype_size(dtype));
  return hop_cpu_parallel(hop_cpu_of(plan), job.walk.boxes, bytes, compute_boxes, &job);
}
