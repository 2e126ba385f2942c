#include "cpu/rows.h"

#include "cpu/compiler.h"

enum {
  BOX_POINTS = 8192,
  LARGE_PLAN = 1 << 20, /* whose boxes are twice that, and still enough for many threads */
  ROWS_TOGETHER = 8,    /* long ones, for the sake of what they have in common */
  SHORT_RUN = 1024,
  POINTS_IN_CACHE = 1 << 16,
  NARROWEST_COLUMNS = 256,
  USUAL_COLUMNS = 1024,
  /* One thread takes a whole task, so a plan of few and long ones is better left in several. */
  ENOUGH_TASKS = 8,
  SHORT_TASK = 1 << 17, /* points */
  LONGEST_TASK = 1 << 24,
  MOST_TERMS_IN_A_ROW = 1 << 15, /* that are added one after another */
  /* Each task has sums of its own along the kept axes, and enough rows to make those cheap. */
  TASKS_WITH_SUMS = 64,
  FEWEST_SUMMED_ROWS = 16,
  USUAL_SUMMED_ROWS = 32,
  TOTALS_OF_A_FOLD = HOP_WIDEST_TILE + HOP_CHUNK,
};
_Static_assert(HOP_MOST_FOLDS *TOTALS_OF_A_FOLD <= HOP_MOST_TOTALS, "a workspace holds them");

typedef struct job {
  const hop_plan *plan;
  bool is_along;
  hop_walk tiles, terms;
  int64_t tasks, tiles_in_a_task;
  int sum_count;
  int64_t sum_length; /* with room for a chunk */
  hop_number *sums;   /* [sum][task][sum_length], box after box */
  hop_passes passes;
} job;

/* Whether rows share something that they read or sum, or lie interleaved. */
static bool rows_go_together(const job *j) {
  const hop_plan *plan = j->plan;
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->source.tensor && hop_moves_along(plan, piece->source.offset, HOP_REDUCED) &&
        !hop_moves_along(plan, piece->source.offset, HOP_KEPT))
      return true;
  return j->sum_count || plan->length[plan->rank - 1] < SHORT_RUN;
}

static void cut_into_tiles(job *j, int64_t points) {
  const hop_plan *plan = j->plan;
  const int64_t rows = plan->axes[HOP_KEPT].size, terms = plan->axes[HOP_REDUCED].size;
  const int64_t for_threads = rows / ENOUGH_TASKS;
  int64_t least = 1;
  if (plan->role[plan->rank - 1] == HOP_KEPT)
    least = clamped(for_threads, NARROWEST_COLUMNS, USUAL_COLUMNS);
  else if (rows_go_together(j))
    least = clamped(hop_min(for_threads, POINTS_IN_CACHE / terms), 1, ROWS_TOGETHER);
  hop_walk_begin(&j->tiles, plan);
  hop_walk_add_role(&j->tiles, HOP_KEPT,
                    hop_min(hop_max(points / terms, least), hop_min(points, HOP_WIDEST_TILE)));
  hop_walk_begin(&j->terms, plan);
  hop_walk_add_role(&j->terms, HOP_REDUCED, points / j->tiles.points);
}

static bool cut_into_tasks(job *j) {
  const hop_plan *plan = j->plan;
  const int64_t rows = plan->axes[HOP_KEPT].size, terms = plan->axes[HOP_REDUCED].size;
  const int64_t fewest = clamped(rows / ENOUGH_TASKS / ROWS_TOGETHER * ROWS_TOGETHER,
                                 FEWEST_SUMMED_ROWS, USUAL_SUMMED_ROWS);
  int64_t task_rows = 1;
  if (j->sum_count)
    task_rows = hop_min(hop_max(rows / TASKS_WITH_SUMS, fewest),
                        hop_min(MOST_TERMS_IN_A_ROW, hop_max(LONGEST_TASK / 2 / terms, fewest)));
  j->tiles_in_a_task = hop_min(hop_divide_up(task_rows, j->tiles.points), j->tiles.boxes);
  j->tasks = hop_divide_up(j->tiles.boxes, j->tiles_in_a_task);
  const int64_t points = j->tiles_in_a_task * j->tiles.points * terms;
  return points <= (j->tasks >= ENOUGH_TASKS ? LONGEST_TASK : SHORT_TASK) &&
         (j->is_along || terms <= MOST_TERMS_IN_A_ROW);
}

/* Whether a sum is along all the kept axes, and no other. */
static bool sums_columns(const hop_plan *plan, const hop_store *store) {
  for (int axis = 0; axis < plan->rank; axis++)
    if (plan->length[axis] > 1 &&
        (plan->role[axis] == HOP_KEPT) == (store->destination.offset->step[axis] != 0))
      return false;
  return true;
}

static bool prepare(job *j, const hop_plan *plan) {
  j->plan = plan;
  j->is_along = hop_folds_along(plan);
  j->sum_count = 0;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    if (!store->sums_rows) continue;
    if (!sums_columns(plan, store)) return false;
    j->sum_count++;
  }
  const bool is_large = plan->axes[HOP_KEPT].size * plan->axes[HOP_REDUCED].size >= LARGE_PLAN;
  for (int64_t points = is_large ? 2 * BOX_POINTS : BOX_POINTS;;
       points = j->passes.formula.points) {
    cut_into_tiles(j, points);
    if (!cut_into_tasks(j) ||
        !hop_plan_passes(&j->passes, plan, j->tiles.points * plan->axes[HOP_REDUCED].size))
      return false;
    if (j->tiles.points * j->terms.points <= j->passes.formula.points) return true;
  }
}

static bool is_a_map(const hop_plan *plan) {
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].operation == HOP_FOLD) return false;
  for (int i = 0; i < plan->store_count; i++)
    if (plan->stores[i].sums_rows) return false;
  return plan->axes[HOP_REDUCED].size == 1 && plan->node_count + plan->store_count <= HOP_MAX_NODES;
}

bool hop_cpu_can_keep_rows(const hop_plan *plan) {
  for (const hop_node *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
    if (node->operation == HOP_FOLD &&
        hop_widens_exponent((hop_reducer)node->number.integer, node->type))
      return false; /* only the reduction skeleton has tallies */
  job j;
  return is_a_map(plan) || prepare(&j, plan);
}

/* Deals the first pass's fetches out to all the passes that have strips, by their costs. */
static void share_fetches(hop_passes *passes) {
  hop_cpu_pass *all = passes->formula.passes;
  const int count = all->fetch_count;
  all->fetch_count = 0;
  for (int i = 0; i < count; i++) {
    int best = 0;
    for (int64_t pass = 0, most = 0; pass < passes->count; pass++) {
      const int64_t share =
          passes->costs[pass] * HOP_MOST_FETCHES / (2 * all[pass].fetch_count + 1);
      if (all[pass].strip_loops && share > most) best = (int)pass, most = share;
    }
    all[best].fetches[all[best].fetch_count++] = all->fetches[i];
  }
}

/* Memory would else stand idle while a tile is worked on in the cache. A tile that is too large for
 * that looks only as far as its next strips or its next box. */
static void fetch_ahead(job *j) {
  const hop_plan *plan = j->plan;
  hop_cpu_formula *formula = &j->passes.formula;
  if (j->tiles.points * plan->axes[HOP_REDUCED].size <= POINTS_IN_CACHE) {
    hop_fetch_ahead(formula, 0, 0, formula->count, j->tiles.axis[0], j->tiles.extent[0]);
    share_fetches(&j->passes);
    return;
  }
  /* What lies past the end of a short run may belong to another row. */
  const bool skips = j->is_along && j->terms.count > 1 && plan->length[plan->rank - 1] < SHORT_RUN;
  for (int i = 0; i < j->passes.count; i++)
    hop_fetch_ahead(formula, i, formula->passes[i].first, formula->passes[i].end,
                    j->terms.axis[skips],
                    j->is_along && !skips ? HOP_FETCHED_AHEAD : j->terms.extent[skips]);
}

/* ---- Running ---- */

typedef struct tile {
  hop_box box;
  int64_t rows;
  hop_fold folds[HOP_MOST_FOLDS];
} tile;

/* `done` counts the terms of a row in the boxes before this one. */
static void fold_box(const job *j, const hop_row_fold *how, hop_fold fold, int64_t rows,
                     int64_t terms, int64_t done, const hop_registers *registers) {
  if (how->destination) fold.totals = (hop_number *)fold.totals + done;
  fold.values = registers->values[how->value].lanes.data;
  fold.rows = j->is_along ? rows : terms;
  fold.columns = fold.row_step = j->is_along ? terms : rows;
  (j->is_along == !how->destination ? how->folding.folder.along
                                    : how->folding.folder.across)(&fold);
}

static void run_pass(const job *j, int pass, tile *t, struct hop_workspace *workspace) {
  const hop_passes *passes = &j->passes;
  const hop_row_fold *folds = passes->folds;
  hop_registers *registers = &workspace->registers;
  for (int i = 0; i < passes->fold_count; i++)
    if (folds[i].pass == pass && !folds[i].destination)
      t->folds[i] = hop_begin_folding(&folds[i].folding, registers->ports[i], t->rows);
  for (int64_t left = j->terms.boxes, done = 0; left--; hop_walk_next(&j->terms, &t->box)) {
    const int64_t terms = hop_points_in(&j->terms, &t->box);
    for (int i = 0; i < passes->kept_count; i++)
      registers->ports[HOP_MOST_FOLDS + i] =
          workspace->kept + passes->kept[i].start + done * t->rows * passes->kept[i].width;
    hop_cpu_run_pass(&passes->formula, pass, &t->box, registers);
    for (int i = 0; i < passes->fold_count; i++)
      if (folds[i].pass == pass)
        fold_box(j, &folds[i], t->folds[i], t->rows, terms, done, registers);
    done += terms;
  }
  for (int i = 0; i < passes->fold_count; i++)
    if (folds[i].pass == pass && !folds[i].destination)
      hop_end_folding(&folds[i].folding, &t->folds[i], t->rows, j->plan->axes[HOP_REDUCED].size);
}

static hop_number *sums_of(const job *j, int sum, int64_t task) {
  return j->sums + (sum * j->tasks + task) * j->sum_length;
}

static void run_tasks(const void *given, int64_t task, int64_t end,
                      struct hop_workspace *workspace) {
  const job *j = given;
  const hop_passes *passes = &j->passes;
  hop_registers *registers = &workspace->registers;
  hop_cpu_forget(registers);
  for (int i = 0; i < passes->fold_count; i++)
    registers->ports[i] = (char *)(workspace->totals + (int64_t)i * TOTALS_OF_A_FOLD);
  tile t;
  hop_walk_seek(&j->terms, 0, &t.box);
  hop_walk_seek(&j->tiles, task * j->tiles_in_a_task, &t.box);
  for (; task < end; task++) {
    for (int i = 0, sum = 0; i < passes->fold_count; i++)
      if (passes->folds[i].destination)
        t.folds[i] =
            hop_begin_folding(&passes->folds[i].folding, sums_of(j, sum++, task), j->sum_length);
    int64_t left = hop_min(j->tiles_in_a_task, j->tiles.boxes - task * j->tiles_in_a_task);
    for (; left--; hop_walk_next(&j->tiles, &t.box)) {
      t.rows = hop_points_in(&j->tiles, &t.box);
      for (int pass = 0; pass < passes->count; pass++) run_pass(j, pass, &t, workspace);
      if (passes->formula.pass_count > passes->count)
        hop_cpu_run_pass(&passes->formula, passes->count, &t.box, registers);
    }
  }
  if (passes->formula.streams) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* Adds up the tasks' sums in their order, for some boxes of the reduced axes. */
static void join_sums(const void *given, int64_t first, int64_t end,
                      struct hop_workspace *workspace) {
  const job *j = given;
  const hop_plan *plan = j->plan;
  hop_box box;
  for (int axis = 0; axis < plan->rank; axis++) box.first[axis] = 0, box.length[axis] = 1;
  hop_walk_seek(&j->terms, 0, &box);
  for (int64_t number = 0, done = 0; number < end; number++, hop_walk_next(&j->terms, &box)) {
    int64_t steps[HOP_MAX_AXES], terms = hop_pack(plan, &box, HOP_ALL_AXES, plan->rank - 1, steps);
    for (int i = 0, sum = 0; number >= first && i < j->passes.fold_count; i++) {
      const hop_row_fold *how = &j->passes.folds[i];
      if (!how->destination) continue;
      hop_fold fold = hop_begin_folding(&how->folding, workspace->totals, terms);
      fold.values = sums_of(j, sum++, 0) + done;
      fold.rows = j->tasks;
      fold.columns = terms;
      fold.row_step = j->sum_length;
      how->folding.joiner.across(&fold);
      hop_cpu_store(plan, *how->destination, &box, steps, terms, fold.totals,
                    how->folding.total_dtype, workspace);
    }
    done += terms;
  }
}

hop_status hop_cpu_rows(const hop_plan *plan) {
  if (is_a_map(plan)) return hop_cpu_map(plan);
  hop_cpu *cpu = hop_cpu_of(plan);
  job j;
  if (!prepare(&j, plan))
    return hop_refuse(cpu->queue.context, "the work is too intricate for one plan");
  const int64_t terms = plan->axes[HOP_REDUCED].size, points = plan->axes[HOP_KEPT].size * terms;
  hop_cpu_formula *formula = &j.passes.formula;
  for (int at = 0; at < formula->count && !formula->is_in_place; at++) {
    const hop_instruction *stored = &formula->instructions[at];
    formula->streams |= stored->destination && stored->axes == formula->axes &&
                        points * (int64_t)hop_dtype_size(stored->dtype) >= HOP_PAST_THE_CACHES;
  }
  if (points >= HOP_POINTS_WORTH_FETCHING) fetch_ahead(&j);
  const double bytes = (double)points * (double)(formula->cost + 1); /* broadcast reads are free */
  if (!j.sum_count) return hop_cpu_parallel(cpu, j.tasks, bytes, run_tasks, &j);

  j.sum_length = hop_divide_up(terms, HOP_CHUNK) * HOP_CHUNK;
  const int64_t sum_bytes = j.sum_count * j.tasks * j.sum_length * (int64_t)sizeof(hop_number);
  hop_storage *scratch;
  HOP_TRY(hop_storage_create(&cpu->queue, sum_bytes, &scratch));
  j.sums = (hop_number *)scratch->data;
  hop_status status = hop_cpu_parallel(cpu, j.tasks, bytes, run_tasks, &j);
  if (status == HOP_OK)
    status = hop_cpu_parallel(cpu, j.terms.boxes, (double)sum_bytes, join_sums, &j);
  hop_storage_release(scratch);
  return status;
}
