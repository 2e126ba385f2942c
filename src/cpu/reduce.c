/* The reduction skeleton on the CPU. The kept axes are cut into tiles, and each tile folds box
 * after box of the reduced ones into its totals. A long reduction is cut into parts, which are
 * folded on their own and then in order. None of that depends on the number of threads. */
#include "cpu/compiler.h"
#include "cpu/cpu.h"
#include "cpu/folding.h"

enum {
  WIDEST_TILE = 2048,
  LONG_ROW = 64,
  SHORT_SUM = 1024,
  LEAST_FLAT_BOX = 1024,
  POINTS_READ_IN_PLACE = 1 << 15,
  MOST_PICKS = 2048, /* of a box of bags */
  STACK = 32,        /* the rows of a narrow tile that count as one */
  ENOUGH_TASKS = 64,
  LEAST_POINTS_IN_A_PART = 1 << 15,
  MOST_TERMS_IN_A_ROW = 1 << 15, /* that are added one after another */
  BOXES_BETWEEN_LOOKS = 512,     /* at the cancel flag */
};

typedef struct reduction {
  const hop_plan *plan;
  hop_folding folding;
  bool is_along, has_tallies;
  bool is_direct;                      /* whether rows are folded where they lie, along row_axis */
  const hop_operand *values, *factors; /* of such rows; the second is optional */
  int row_axis;
  bool sums_bags; /* whether gathered rows are added from where they lie */
  int64_t stack;
  hop_walk tiles, terms;
  int64_t parts, boxes_in_a_part;
  char *partials; /* [tile][part][tiles.points], if there are several parts */
  int64_t *partial_tallies;
  hop_cpu_formula formula;
} reduction;

static void choose_folders(reduction *job) {
  const hop_plan *plan = job->plan;
  const hop_dtype type = hop_result_node(plan)->type;
  const hop_loops *loops = hop_cpu_of(plan)->loops;
  hop_folding *folding = &job->folding;
  const bool counts_or_locates = plan->ties.tensor || plan->position;
  job->has_tallies = counts_or_locates || hop_widens_exponent(plan->reducer, type);
  hop_dtype wanted = counts_or_locates ? type : hop_dtype_to_fold(plan->reducer, type);
  hop_choose_folding(folding, loops, plan->reducer, hop_cpu_compile(&job->formula, plan, wanted));
  if (counts_or_locates) folding->folder = folding->joiner = loops->tally[folding->total_width];
}

/* Adds a role's axes, of which a flat box has only the last. */
static void cut_role(hop_walk *walk, const hop_plan *plan, hop_role role, int64_t points,
                     bool is_flat) {
  hop_walk_begin(walk, plan);
  hop_walk_add_role(walk, role,
                    is_flat ? hop_min(points, plan->length[hop_last_axis(plan, role)]) : points);
}

static bool is_dot(const hop_plan *plan) {
  const hop_node *nodes = plan->nodes;
  return plan->node_count == 3 && (plan->reducer == HOP_SUM || plan->reducer == HOP_MEAN) &&
         hop_is_plain(&nodes[0]) && hop_is_plain(&nodes[1]) && nodes[0].dtype == nodes[1].dtype &&
         hop_cpu_of(plan)->loops->dot[nodes[0].dtype].along && nodes[2].operation == HOP_MULTIPLY &&
         nodes[2].a != nodes[2].b && nodes[2].type == HOP_FLOAT32;
}

/* Finds out whether a loop can take the rows of a flat box where they lie. */
static bool choose_direct_rows(reduction *job, int last) {
  const hop_plan *plan = job->plan;
  if (!hop_is_plain(plan->nodes) || plan->position) return false;
  job->values = &plan->nodes->top->source;
  if (job->values->offset->step[last] != 1) return false;
  if (plan->node_count == 1)
    return job->formula.count == 1 && plan->nodes->dtype == job->folding.dtype;
  if (!is_dot(plan) || plan->nodes[1].top->source.offset->step[last] != job->is_along) return false;
  job->factors = &plan->nodes[1].top->source;
  job->folding.folder = job->formula.loops->dot[plan->nodes->dtype];
  return true;
}

/* Whether each output row is a sum of whole rows of a table, which its bag of indices names. */
static bool sums_bags(const reduction *job) {
  const hop_plan *plan = job->plan;
  const hop_piece *table = plan->nodes->top;
  if (plan->node_count != 1 || plan->nodes->operation != HOP_READ || !table ||
      !table->indices.tensor || table->index_limit > INT64_MAX >> HOP_ROW_BITS ||
      (plan->reducer != HOP_SUM && plan->reducer != HOP_MEAN) || job->has_tallies ||
      !hop_is_float(plan->nodes->dtype) || plan->nodes->dtype != job->folding.dtype)
    return false;
  const int column = hop_last_axis(plan, HOP_KEPT);
  return plan->axes[HOP_KEPT].count && plan->length[column] >= HOP_SUM_LANES &&
         hop_axes_of(plan, table->source.offset) == 1u << column &&
         table->source.offset->step[column] == 1 && !table->indices.offset->step[column];
}

static void cut_into_bags(reduction *job) {
  const hop_plan *plan = job->plan;
  const int column = hop_last_axis(plan, HOP_KEPT);
  const int64_t columns = hop_min(plan->length[column], WIDEST_TILE);
  const int64_t bags = hop_max(MOST_PICKS / plan->axes[HOP_REDUCED].size, 1);
  cut_role(&job->tiles, plan, HOP_KEPT, hop_min(columns * bags, WIDEST_TILE), false);
  cut_role(&job->terms, plan, HOP_REDUCED, MOST_PICKS, false);
  job->is_along = false;
  job->stack = 1;
}

static void cut_into_boxes(reduction *job) {
  const hop_plan *plan = job->plan;
  int64_t terms = plan->axes[HOP_REDUCED].size, points = job->formula.points;
  job->is_along = hop_folds_along(plan);
  hop_role inner = job->is_along ? HOP_REDUCED : HOP_KEPT,
           outer = job->is_along ? HOP_KEPT : HOP_REDUCED;
  hop_walk *columns = job->is_along ? &job->terms : &job->tiles,
           *rows = job->is_along ? &job->tiles : &job->terms;
  int last = job->formula.innermost = hop_last_axis(plan, inner);

  int64_t width = job->is_along ? points : hop_min(points, WIDEST_TILE);
  if (last != plan->rank - 1) width = hop_max(hop_min(width, points / terms), 1);
  /* A box of long rows spans two axes alone, and so follows memory whatever the order of the rest.
   */
  int64_t length = plan->length[last], row_count = plan->length[hop_last_axis(plan, outer)];
  bool is_flat =
      last == plan->rank - 1 && length >= LONG_ROW && length * row_count >= LEAST_FLAT_BOX;
  cut_role(columns, plan, inner, width, is_flat);
  job->factors = NULL;
  job->is_direct = is_flat && choose_direct_rows(job, last);
  int64_t height = (job->is_direct ? POINTS_READ_IN_PLACE : points) / columns->points;
  cut_role(rows, plan, outer, job->is_along ? hop_min(height, WIDEST_TILE) : height, is_flat);
  job->row_axis = hop_last_axis(plan, outer);
  bool stacks = !job->is_along && !job->has_tallies && !is_flat && job->tiles.points < LONG_ROW &&
                terms >= 8 * STACK;
  job->stack = stacks ? STACK : 1;
}

static void cut_into_parts(reduction *job) {
  int64_t boxes = job->terms.boxes;
  job->boxes_in_a_part = job->parts = 1;
  if (boxes == 1) return;
  int64_t least = hop_max(LEAST_POINTS_IN_A_PART / (job->terms.points * job->tiles.points),
                          hop_divide_up(8 * STACK, job->terms.points));
  int64_t most = job->is_along ? MOST_TERMS_IN_A_ROW / 2 : MOST_TERMS_IN_A_ROW / job->terms.points;
  job->boxes_in_a_part =
      hop_min(hop_max(boxes / hop_divide_up(ENOUGH_TASKS, job->tiles.boxes), least), most);
  job->parts = hop_divide_up(boxes, job->boxes_in_a_part);
}

/* Starts `count` totals and their tallies. */
static hop_fold begin_fold(const reduction *job, int64_t count, struct hop_workspace *workspace) {
  const hop_loops *loops = job->formula.loops;
  hop_fold fold = hop_begin_folding(&job->folding, workspace->totals, count);
  fold.locates = job->plan->position;
  if (job->has_tallies) fold.tallies = workspace->tallies;
  for (int64_t at = 0; job->has_tallies && at < count; at += HOP_CHUNK)
    loops->splat(fold.tallies + at, fold.locates ? INT64_MAX : 0);
  return fold;
}

/* Folds in rows of other totals, whose keys need no ranking. */
static void join(const reduction *job, hop_fold fold, const char *totals, int64_t rows,
                 int64_t columns, int64_t row_step) {
  fold.values = totals;
  fold.rows = rows;
  fold.columns = columns;
  fold.row_step = row_step;
  fold.ranking.sign = fold.ranking.flip = fold.ranking.bias = 0;
  job->folding.joiner.across(&fold);
}

static void add_bags(const reduction *job, hop_fold *fold, hop_box box, int64_t terms,
                     struct hop_workspace *workspace) {
  const hop_plan *plan = job->plan;
  const hop_piece *table = plan->nodes->top;
  const int column = hop_last_axis(plan, HOP_KEPT);
  fold->values = hop_address_in(plan, table->source, &box);
  fold->row_step = table->index_step;
  fold->columns = box.length[column];
  fold->picks = workspace->marks;
  box.length[column] = 1;
  int64_t steps[HOP_MAX_AXES], *bags = workspace->tallies;
  fold->rows = hop_pack(plan, &box, HOP_ALL_AXES, hop_last_axis(plan, HOP_REDUCED), steps);
  bags[0] = 0;
  job->formula.loops->count_on(bags, 1, terms, 0);
  job->formula.loops->count_on(bags, terms, fold->rows / terms, 1);
  const hop_indexing indexing = {table->index_limit, 1 << HOP_ROW_BITS, bags};
  if (hop_cpu_list_offsets(plan, table->indices, &box, steps, fold->rows, &indexing,
                           workspace->converted, workspace->marks))
    job->folding.folder.across(fold);
}

static void fold_box(const reduction *job, hop_fold *fold, const hop_box *box, int64_t outputs,
                     int64_t terms, struct hop_workspace *workspace) {
  const hop_plan *plan = job->plan;
  fold->rows = job->is_along ? outputs : job->stack > 1 ? terms / STACK : terms;
  fold->columns = fold->row_step = job->is_along ? terms : outputs * job->stack;
  if (job->is_direct) {
    fold->values = hop_address_in(plan, *job->values, box);
    fold->row_step = job->values->offset->step[job->row_axis];
    if (job->factors) fold->factors = hop_address_in(plan, *job->factors, box);
    if (job->factors) fold->factor_step = job->factors->offset->step[job->row_axis];
  } else {
    fold->values = hop_cpu_evaluate(&job->formula, box, &workspace->registers);
  }
  if (fold->locates) {
    hop_cpu_count(&job->formula, plan->position, box, workspace->marks);
    fold->marks = workspace->marks;
  }
  (job->is_along ? job->folding.folder.along : job->folding.folder.across)(fold);
  if (job->stack == 1 || terms % STACK == 0) return;
  fold->values = (const char *)fold->values +
                 fold->rows * fold->columns * (int64_t)hop_dtype_size(job->folding.dtype);
  fold->rows = 1;
  fold->columns = terms % STACK * outputs;
  job->folding.folder.across(fold);
}

static void store(const reduction *job, const hop_fold *fold, hop_box *box,
                  struct hop_workspace *workspace) {
  const hop_plan *plan = job->plan;
  for (int i = 0; i < job->terms.count; i++) {
    box->first[job->terms.axis[i]] = 0;
    box->length[job->terms.axis[i]] = 1;
  }
  int64_t steps[HOP_MAX_AXES], count = hop_pack(plan, box, HOP_ALL_AXES, plan->rank - 1, steps);
  if (plan->position) {
    hop_cpu_store(plan, plan->output, box, steps, count, fold->tallies, HOP_INT64, workspace);
    return;
  }
  hop_end_folding(&job->folding, fold, count, plan->axes[HOP_REDUCED].size);
  hop_cpu_store(plan, plan->output, box, steps, count, fold->totals, job->folding.total_dtype,
                workspace);
  if (plan->ties.tensor)
    hop_cpu_store(plan, plan->ties, box, steps, count, fold->tallies, HOP_INT64, workspace);
}

static bool is_cancelled(const reduction *job) {
  return hop_is_cancelled(hop_cpu_of(job->plan)->queue.context);
}

static void fold_parts(const void *given, int64_t task, int64_t end,
                       struct hop_workspace *workspace) {
  const reduction *job = given;
  hop_cpu_forget(&workspace->registers);
  hop_box box;
  hop_walk_seek(&job->tiles, task / job->parts, &box);
  for (int64_t part = task % job->parts; task < end; task++) {
    int64_t outputs = hop_points_in(&job->tiles, &box), first = part * job->boxes_in_a_part;
    hop_fold fold = begin_fold(job, outputs * job->stack, workspace);
    hop_walk_seek(&job->terms, first, &box);
    for (int64_t left = hop_min(job->boxes_in_a_part, job->terms.boxes - first); left--;
         hop_walk_next(&job->terms, &box)) {
      if (left && left % BOXES_BETWEEN_LOOKS == 0 && is_cancelled(job)) return;
      if (job->sums_bags)
        add_bags(job, &fold, box, hop_points_in(&job->terms, &box), workspace);
      else
        fold_box(job, &fold, &box, outputs, hop_points_in(&job->terms, &box), workspace);
    }
    int64_t bytes = outputs * job->folding.total_width, place = task * job->tiles.points;
    if (job->stack > 1) join(job, fold, (char *)fold.totals + bytes, STACK - 1, outputs, outputs);
    if (job->parts == 1) {
      store(job, &fold, &box, workspace);
    } else {
      memcpy(job->partials + place * job->folding.total_width, fold.totals, bytes);
      if (job->has_tallies)
        memcpy(job->partial_tallies + place, fold.tallies, outputs * sizeof *fold.tallies);
    }
    if (++part < job->parts) continue;
    part = 0;
    hop_walk_next(&job->tiles, &box);
  }
}

static void join_parts(const void *given, int64_t tile, int64_t end,
                       struct hop_workspace *workspace) {
  const reduction *job = given;
  for (hop_box box = {0}; tile < end; tile++) {
    hop_walk_seek(&job->tiles, tile, &box);
    int64_t outputs = hop_points_in(&job->tiles, &box),
            place = tile * job->parts * job->tiles.points;
    hop_fold fold = begin_fold(job, outputs, workspace);
    if (job->has_tallies) fold.marks = job->partial_tallies + place;
    join(job, fold, job->partials + place * job->folding.total_width, job->parts, outputs,
         job->tiles.points);
    store(job, &fold, &box, workspace);
  }
}

static hop_status fold_all_parts(const reduction *job, int64_t tasks, double bytes) {
  hop_cpu *cpu = hop_cpu_of(job->plan);
  HOP_TRY(hop_cpu_parallel(cpu, tasks, bytes, fold_parts, job));
  bool may_be_cut_short = job->boxes_in_a_part > BOXES_BETWEEN_LOOKS;
  return may_be_cut_short && is_cancelled(job) ? hop_cancelled(cpu->queue.context) : HOP_OK;
}

static bool is_one_short_sum(const hop_plan *plan) {
  return plan->reducer == HOP_SUM && plan->axes[HOP_KEPT].size == 1 &&
         plan->axes[HOP_REDUCED].count == 1 && plan->axes[HOP_REDUCED].size <= SHORT_SUM &&
         plan->node_count == 1 && hop_is_plain(plan->nodes) && hop_is_float(plan->nodes->dtype);
}

/* Cutting such a sum into boxes would take longer than adding it up. */
static void add_short_sum(const hop_plan *plan) {
  const hop_loops *loops = hop_cpu_of(plan)->loops;
  const hop_operand source = plan->nodes->top->source;
  const hop_dtype dtype = plan->nodes->dtype;
  const int axis = plan->axes[HOP_REDUCED].first;
  static const hop_box origin;
  hop_number terms[SHORT_SUM], total = {.real = 0};
  hop_sweep row = {plan->length[axis], 1, source.offset->step[axis], NULL};
  loops->move[hop_dtype_size(dtype)]((char *)terms, hop_address_in(plan, source, &origin),
                                     &(hop_sweep){.count = 1}, &row);
  loops->sum[dtype].along(&(hop_fold){&total, terms, .rows = 1, .columns = row.count});
  hop_encode(plan->output.tensor->dtype, hop_address_in(plan, plan->output, &origin), 1, 1, &total,
             true);
}

hop_status hop_cpu_reduce(const hop_plan *plan) {
  if (is_one_short_sum(plan)) {
    add_short_sum(plan);
    return HOP_OK;
  }
  hop_cpu *cpu = hop_cpu_of(plan);
  reduction job;
  job.plan = plan;
  choose_folders(&job);
  job.sums_bags = sums_bags(&job);
  (job.sums_bags ? cut_into_bags : cut_into_boxes)(&job);
  cut_into_parts(&job);
  if (!job.sums_bags &&
      plan->axes[HOP_KEPT].size * plan->axes[HOP_REDUCED].size >= HOP_POINTS_WORTH_FETCHING)
    hop_fetch_ahead(&job.formula, 0, 0, job.formula.count, job.terms.axis[0],
                    job.is_along ? HOP_FETCHED_AHEAD : job.terms.extent[0]);
  int64_t tasks = job.tiles.boxes * job.parts, totals = tasks * job.tiles.points;
  double bytes = (double)plan->axes[HOP_KEPT].size * (double)plan->axes[HOP_REDUCED].size *
                 (double)(job.formula.cost + (job.has_tallies ? 8 : 1));
  if (job.parts == 1) return fold_all_parts(&job, tasks, bytes);

  hop_storage *scratch;
  HOP_TRY(hop_storage_create(&cpu->queue, totals * sizeof(hop_number) * (1 + job.has_tallies),
                             &scratch));
  job.partials = scratch->data;
  job.partial_tallies = (int64_t *)scratch->data + totals;
  hop_status status = fold_all_parts(&job, tasks, bytes);
  if (status == HOP_OK)
    status = hop_cpu_parallel(cpu, job.tiles.boxes, (double)totals * sizeof(hop_number), join_parts,
                              &job);
  hop_storage_release(scratch);
  return status;
}
