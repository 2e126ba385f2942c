/* The map skeleton on the CPU, and rows plans that are only maps with several results. */
#include "cpu/compiler.h"
#include "cpu/cpu.h"

enum {
  NO_AXIS = -1,
  BYTES_OF_A_COPY = 128 << 10, /* in a box, which the second cache holds */
  BYTES_OF_A_SIDE = 512,       /* of such a box, along a transposed axis */
  SIDE_OF_A_FORMULA = 32,
  LOOPS_THAT_HIDE_MEMORY = 4, /* fewer are as quick without fetching ahead */
};

typedef struct map {
  hop_walk walk;
  int64_t width;
  bool is_large;
  hop_cpu_formula formula;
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
static void cut_into_boxes(hop_walk *walk, const hop_plan *plan, int64_t points, int transposed,
                           int64_t side) {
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
  const hop_walk *walk = &((const map *)job)->walk;
  const hop_plan *plan = walk->plan;
  hop_box box;
  for (hop_walk_seek(walk, first, &box); first < end; first++, hop_walk_next(walk, &box))
    hop_cpu_read(plan, plan->nodes, &box, hop_address_in(plan, plan->output, &box),
                 plan->output.offset->step);
}

/* Whether the output is dense, and nearly all of its cache lines are zeros. */
static bool is_mostly_zeros(const hop_plan *plan, int64_t width) {
  int64_t size = 1;
  for (int axis = plan->rank - 1; axis >= 0; size *= plan->length[axis--])
    if (plan->output.offset->step[axis] != size) return false;
  double touched = 0;
  for (const hop_piece *piece = plan->nodes->top; piece; piece = piece->below) {
    if (!piece->bounds || !piece->source.tensor) return false;
    touched += (double)hop_tensor_numel(piece->source.tensor) *
               (pace(piece, plan->rank - 1) == 1 ? (double)width : HOP_CACHE_LINE);
  }
  return !plan->nodes->fill && touched * 3 < (double)(size * width);
}

/* One long memset can be twice as quick as any other way of writing. */
static void clear_and_overlay(const void *job, int64_t first, int64_t end,
                              struct hop_workspace *workspace) {
  (void)workspace;
  const hop_walk *walk = &((const map *)job)->walk;
  const hop_plan *plan = walk->plan;
  hop_box box;
  hop_walk_seek(walk, end, &box); /* past the last box lies the first */
  char *stop = hop_address_in(plan, plan->output, &box);
  if (end == walk->boxes)
    stop += plan->axes[HOP_KEPT].size * (int64_t)hop_dtype_size(plan->nodes->dtype);
  hop_walk_seek(walk, first, &box);
  char *start = hop_address_in(plan, plan->output, &box);
  memset(start, 0, stop - start);
  for (; first < end; first++, hop_walk_next(walk, &box))
    hop_cpu_overlay(plan, plan->nodes, &box, hop_address_in(plan, plan->output, &box),
                    plan->output.offset->step);
}

static void compute_boxes(const void *given, int64_t first, int64_t end,
                          struct hop_workspace *workspace) {
  const map *job = given;
  hop_cpu_forget(&workspace->registers);
  hop_box box;
  for (hop_walk_seek(&job->walk, first, &box); first < end;
       first++, hop_walk_next(&job->walk, &box))
    hop_cpu_run_pass(&job->formula, 0, &box, &workspace->registers);
  if (job->is_large) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* Whether a box is less than a row, although much of the formula is the same in every row. */
static bool repeats_itself(const hop_cpu_formula *formula) {
  enum { MUCH = 4 };
  const hop_plan *plan = formula->plan;
  if (plan->rank < 2 || plan->length[plan->rank - 1] <= formula->points) return false;
  int same = 0;
  for (int at = 0; at < formula->count; at++)
    if (formula->instructions[at].axes >> (plan->rank - 2) == 2)
      same += formula->instructions[at].action == HOP_DO_COUNT ? MUCH : 1;
  return same >= MUCH;
}

/* Has the boxes go down the rows before they go across. */
static void go_down(hop_walk *walk) {
  hop_walk across = *walk;
  for (int i = 0; i < 2; i++) {
    walk->axis[i] = across.axis[!i];
    walk->extent[i] = across.extent[!i];
  }
}

/* Slots have room for 8 bytes a point, and so for more points of narrow integers. Those take so
 * little time that a box's set-up would show. */
static int64_t points_in_a_box(const hop_cpu_formula *formula) {
  int64_t widest = 1;
  for (const hop_instruction *at = formula->instructions;
       at < formula->instructions + formula->count; at++)
    if (at->axes) widest = hop_max(widest, hop_dtypes[at->dtype].size);
  return formula->points == HOP_MOST_POINTS && widest < 4 ? formula->points * 4 / widest
                                                          : formula->points;
}

static hop_status compute(const hop_plan *plan, map *job) {
  hop_cpu_formula *formula = &job->formula;
  hop_cpu_compiler compiler;
  hop_begin_formula(&compiler, formula, plan);
  if (plan->skeleton == HOP_MAP)
    hop_emit_store(&compiler, plan->node_count - 1, &plan->output, formula->axes);
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    hop_emit_store(&compiler, store->node, &store->destination, formula->axes);
  hop_end_formula(formula);
  formula->streams = job->is_large && !formula->is_in_place;
  if (formula->passes->strip_loops >= LOOPS_THAT_HIDE_MEMORY &&
      plan->axes[HOP_KEPT].size >= HOP_POINTS_WORTH_FETCHING)
    hop_fetch_ahead(formula, 0, 0, formula->count, plan->rank - 1, HOP_FETCHED_AHEAD);
  if (repeats_itself(formula))
    formula->points =
        hop_min(formula->room, hop_divide_up(plan->length[plan->rank - 1], HOP_CHUNK) * HOP_CHUNK);
  cut_into_boxes(&job->walk, plan, points_in_a_box(formula), transposed_axis(plan),
                 SIDE_OF_A_FORMULA);
  if (repeats_itself(formula)) go_down(&job->walk);
  double bytes = (double)plan->axes[HOP_KEPT].size * (double)(formula->cost + job->width);
  return hop_cpu_parallel(hop_cpu_of(plan), job->walk.boxes, bytes, compute_boxes, job);
}

static hop_status copy(const hop_plan *plan, map *job) {
  int64_t width = job->width, cost = width + hop_cpu_read_cost(plan, plan->nodes);
  bool clears = job->is_large && is_mostly_zeros(plan, width);
  int transposed = clears ? NO_AXIS : transposed_axis(plan);
  int64_t point_bytes = transposed == NO_AXIS ? hop_max(cost / 2, width) : width;
  cut_into_boxes(&job->walk, plan, BYTES_OF_A_COPY / point_bytes, transposed,
                 BYTES_OF_A_SIDE / width);
  /* Clearing counts for little, which keeps a thread's memset in one piece. */
  double bytes = (double)plan->axes[HOP_KEPT].size * (clears ? (double)width / 8 : (double)cost);
  return hop_cpu_parallel(hop_cpu_of(plan), job->walk.boxes, bytes,
                          clears ? clear_and_overlay : copy_boxes, job);
}

hop_status hop_cpu_map(const hop_plan *plan) {
  map job;
  job.width = (int64_t)hop_dtype_size(hop_first_output(plan)->dtype);
  job.is_large = plan->axes[HOP_KEPT].size * job.width >= HOP_PAST_THE_CACHES;
  return hop_is_copy(plan) ? copy(plan, &job) : compute(plan, &job);
}
