/* The segmented sum with no sort. A tile has every row of some batches and kept points, and its
 * totals are packed. The values of a box are laid out in the same order, so one flat loop adds them
 * all, however short the axes are. */
#include "cpu/lines.h"
#include "cpu/segments.h"

enum {
  MOST_TOTALS_APART = 1 << 22, /* of a tile that has memory of its own */
  LONGEST_TRANSPOSED_SIDE = 64,
  BOXES_BETWEEN_LOOKS = 1024, /* at the cancel flag, since one tile may have any number of picks */
};

/* ---- Planning ---- */

static void first_tile(const hop_scattering *scattering, hop_tile *tile) {
  const hop_segments *s = scattering->segments;
  const hop_plan *plan = s->plan;
  for (int axis = 0; axis < plan->rank; axis++) {
    tile->box.first[axis] = 0;
    tile->box.length[axis] = plan->role[axis] == HOP_ROW ? plan->length[axis] : 1;
  }
  hop_walk_seek(&scattering->tiles, 0, &tile->box);
}

/* Counts the totals too. */
static int64_t lay_out(const hop_segments *s, hop_tile *tile) {
  int64_t count = hop_pack_in_order(s, &tile->box, tile->steps);
  tile->columns = tile->steps[s->order[s->inner_count]];
  return count;
}

static void cut_into_tiles(hop_scattering *scattering, int64_t most_totals, int64_t side) {
  const hop_segments *s = scattering->segments;
  const hop_plan *plan = s->plan;
  const hop_role along_source = plan->role[s->source_fastest];
  const int64_t across =
      along_source == HOP_REDUCED || !s->turns_values
          ? 1
          : hop_min(hop_min(side, LONGEST_TRANSPOSED_SIDE), plan->length[s->source_fastest]);
  int64_t whole =
      hop_min(most_totals / plan->axes[HOP_ROW].size, s->box_points / plan->axes[HOP_REDUCED].size);
  int64_t points = hop_min(hop_max(whole, hop_min(side, s->inner) * across), s->box_points);
  hop_cut_in_order(s, 1 << HOP_BATCH | 1 << HOP_KEPT, points, across, &scattering->tiles);
  hop_walk_begin(&scattering->picks, plan);
  hop_walk_add_role(&scattering->picks, HOP_REDUCED, s->box_points / scattering->tiles.points);
}

static double cost_of(const hop_scattering *scattering) {
  const hop_segments *s = scattering->segments;
  const hop_plan *plan = s->plan;
  const int64_t *output_steps = plan->output.offset->step;
  hop_tile tile;
  first_tile(scattering, &tile);
  if (plan->axes[HOP_ROW].size > MOST_TOTALS_APART / scattering->tiles.points) return INFINITY;
  const int64_t totals = lay_out(s, &tile), columns = tile.columns;
  const bool is_dense = hop_lie_alike(plan, &tile.box, tile.steps, output_steps);
  if (scattering->is_sparse &&
      (scattering->picks.boxes > 1 || !is_dense || totals / columns > HOP_MOST_TOTALS))
    return INFINITY;

  const double bytes = (double)totals * sizeof(double), rows_picked = s->values / (double)columns;
  const double of_a_total = /* that is cleared in, and read from, a further cache */
      bytes > HOP_CORE_CACHE   ? 16
      : bytes > HOP_NEAR_CACHE ? 2
                               : 0;
  double cost =
      (double)scattering->tiles.boxes * (double)(scattering->picks.boxes + 1) * HOP_COST_OF_A_BOX;
  cost += rows_picked * (1.5 * HOP_COST_OF_A_PICK + hop_cost_of_a_jump(bytes) / 2);
  cost += scattering->is_sparse ? hop_cost_of_picked_rows(s, rows_picked, columns)
                                : hop_cost_of_all_rows(s, s->sums) + s->sums * of_a_total;
  cost += s->sums *
          (!is_dense * HOP_COST_OF_A_COPY + s->turns_sums * HOP_COST_OF_A_TURN +
           hop_cost_of_reaching(plan, &tile.box, output_steps, s->sums * (double)s->output_width));

  tile.box.length[plan->axes[HOP_ROW].first] = 1;
  hop_walk_seek(&scattering->picks, 0, &tile.box);
  const int64_t *source_steps = plan->pieces->source.offset->step;
  hop_pack_in_order(s, &tile.box, tile.steps);
  const bool copies = !hop_lie_alike(plan, &tile.box, tile.steps, source_steps);
  cost += s->values *
          (1 + copies * HOP_COST_OF_A_COPY + of_a_total / 2 + s->turns_values * HOP_COST_OF_A_TURN +
           hop_cost_of_reaching(plan, &tile.box, source_steps, s->source_bytes));
  return hop_cost_on_threads(s, cost, scattering->tiles.boxes);
}

/* Rows with no pick must be cleared, or else copied as they are. */
static bool may_be_sparse(const hop_segments *s) {
  const hop_plan *plan = s->plan;
  const hop_tensor *initial = plan->initial.tensor;
  if (!s->adds_floats || s->values >= s->sums) return false;
  return !initial || (initial->dtype == plan->output.tensor->dtype &&
                      !memcmp(plan->initial.offset->step, plan->output.offset->step,
                              plan->rank * sizeof(int64_t)));
}

/* Tries tiles with ever more columns, which follow memory better but fit the caches less well. */
void hop_plan_scattering(const hop_segments *s, hop_scattering *scattering) {
  const int64_t longest_side = hop_max(s->inner, s->turns_values ? LONGEST_TRANSPOSED_SIDE : 1);
  hop_scattering tried = {.segments = s};
  scattering->cost = INFINITY;
  for (int64_t side = 1; side < 4 * longest_side && side <= s->box_points / 4; side *= 4) {
    for (int sparse = 0; sparse <= may_be_sparse(s); sparse++) {
      tried.is_sparse = sparse;
      cut_into_tiles(&tried, sparse ? HOP_MOST_TOTALS : HOP_NEAR_CACHE / sizeof(double), side);
      tried.cost = cost_of(&tried);
      if (tried.cost < scattering->cost) *scattering = tried;
      if (!sparse && tried.tiles.boxes == 1 && tried.cost < HOP_COST_OF_PLANNING) return;
    }
    if (scattering->cost < INFINITY && scattering->tiles.boxes == 1) return;
  }
}

/* ---- Adding ---- */

typedef struct job {
  const hop_scattering *scattering;
  hop_number *totals; /* for each thread, if a workspace has too few */
  int64_t totals_of_a_thread;
  atomic_bool *was_cut_short;
} job;

/* For each row of a box's values, the row of the tile that it goes to. */
typedef struct listing {
  hop_box box; /* for which it holds, with one column */
  int64_t count, *rows;
} listing;

/* The tile's row for index 0 of each row of values. It holds while the box keeps its size. */
static void list_first_rows(const hop_segments *s, const hop_tile *tile, const hop_box *box,
                            int64_t *first_rows) {
  first_rows[0] = 0;
  int64_t size = 1;
  for (const int *axis = s->order + s->inner_count; axis < s->order + s->plan->rank; axis++) {
    int64_t step = s->plan->role[*axis] == HOP_REDUCED ? 0 : tile->steps[*axis] / tile->columns;
    s->formula.loops->count_on(first_rows, size, box->length[*axis], step);
    size *= box->length[*axis];
  }
}

/* Gives false for a bad index. */
static bool list_rows(const hop_segments *s, const hop_tile *tile, hop_box box, listing *list,
                      struct hop_workspace *workspace) {
  const hop_plan *plan = s->plan;
  const int64_t *index_steps = plan->indices.offset->step;
  bool is_resized = false, has_moved = false;
  for (int i = 0; i < s->inner_count; i++) box.length[s->order[i]] = 1;
  for (int axis = 0; axis < plan->rank; axis++) {
    is_resized |= box.length[axis] != list->box.length[axis];
    has_moved |= index_steps[axis] && box.first[axis] != list->box.first[axis];
  }
  if (!is_resized && !has_moved) return true;
  list->box = box;
  if (is_resized) list_first_rows(s, tile, &box, workspace->tallies);

  int64_t steps[HOP_MAX_AXES];
  list->count = hop_pack_in_order(s, &box, steps);
  const hop_indexing indexing = {plan->axes[HOP_ROW].size,
                                 tile->steps[plan->axes[HOP_ROW].first] / tile->columns,
                                 workspace->tallies[list->count - 1] ? workspace->tallies : NULL};
  return hop_cpu_list_offsets(plan, plan->indices, &box, steps, list->count, &indexing,
                              workspace->converted, list->rows);
}

/* A box's values, packed in the totals' order. */
typedef struct terms {
  const void *values;
  hop_dtype dtype;
  int64_t count, steps[HOP_MAX_AXES];
} terms;

static void find_terms(const hop_segments *s, const hop_box *box, int64_t columns, terms *t,
                       struct hop_workspace *workspace) {
  /* 16-bit floats are widened beforehand if many would be left over from a row's vectors. */
  t->dtype = columns % HOP_SUM_LANES * 8 > columns ? hop_compute_type(s->dtype) : s->dtype;
  t->count = hop_pack_in_order(s, box, t->steps);
  t->values = hop_values_in(s, box, t->steps, t->dtype != s->dtype && t->count < HOP_CHUNK,
                            workspace->converted[0], workspace);
  if (t->dtype == s->dtype) return;
  hop_cpu_convert(s->formula.loops, s->dtype, t->dtype, workspace->converted[1], t->values,
                  t->count);
  t->values = workspace->converted[1];
}

static void add_values(const hop_segments *s, const hop_box *box, hop_number *totals,
                       const int64_t *rows, int64_t columns, struct hop_workspace *workspace) {
  terms t;
  find_terms(s, box, columns, &t, workspace);
  const int64_t picks = t.count / columns;
  if (s->adds_floats)
    s->formula.loops->scatter[t.dtype](&totals->real, t.values, rows, picks, columns);
  else
    hop_join_picks(s, &(hop_fold){totals, t.values, picks, columns, .row_step = columns}, rows);
}

/* Gives false for a bad index. */
static bool add_box(const hop_segments *s, const hop_tile *tile, const hop_box *box,
                    hop_number *totals, listing *list, struct hop_workspace *workspace) {
  const hop_plan *plan = s->plan;
  const int64_t *index_steps = plan->indices.offset->step;
  const int along = hop_last_axis(plan, HOP_REDUCED), row = plan->axes[HOP_ROW].first;
  hop_line_loop *loop = hop_adding_loop(plan->indices.tensor->dtype, hop_compute_type(s->dtype));
  int outer;
  if (!loop || plan->reducer != HOP_SUM || tile->steps[row] != 1 || index_steps[along] != 1 ||
      !hop_is_made_of_lines(plan, box, along, &outer) || !index_steps[outer]) {
    if (!list_rows(s, tile, *box, list, workspace)) return false;
    add_values(s, box, totals, list->rows, tile->columns, workspace);
    return true;
  }
  terms t;
  find_terms(s, box, 1, &t, workspace);
  return loop(plan,
              &(hop_lines){.count = t.count / box->length[along],
                           .length = box->length[along],
                           .indices = hop_address_in(plan, plan->indices, box),
                           .values = (void *)t.values,
                           .table = totals,
                           .index_line = index_steps[outer],
                           .value_line = t.steps[outer],
                           .table_line = plan->role[outer] == HOP_REDUCED ? 0 : tile->steps[outer],
                           .limit = plan->length[row]});
}

/* Gives each pick's totals the initial values of its row. */
static void begin_picked_rows(const hop_segments *s, const hop_tile *tile, const listing *list,
                              struct hop_workspace *workspace) {
  const hop_plan *plan = s->plan;
  const int64_t columns = tile->columns, count = list->count * columns;
  if (!plan->initial.tensor) {
    memset(workspace->totals, 0, count * sizeof(hop_number));
    return;
  }
  const hop_dtype dtype = plan->initial.tensor->dtype;
  hop_number *values = dtype == HOP_FLOAT64 ? workspace->totals : workspace->converted[0];
  int64_t *offsets = (int64_t *)workspace->converted[1];
  for (int64_t i = 0; i < list->count; i++) offsets[i] = list->rows[i] * columns;
  hop_move move = {2, {{columns, 1, 1, NULL}, {list->count, columns, 0, offsets}}};
  hop_cpu_move(s->formula.loops, s->output_width, (char *)values,
               hop_address_in(plan, plan->initial, &tile->box), &move);
  if (dtype == HOP_FLOAT64) return;
  if (dtype != HOP_FLOAT32) {
    hop_cpu_convert(s->formula.loops, dtype, HOP_FLOAT32, workspace->converted[1], values, count);
    values = workspace->converted[1];
  }
  hop_cpu_convert(s->formula.loops, HOP_FLOAT32, HOP_FLOAT64, workspace->totals, values, count);
}

/* Gives false for a bad index, or if it is cancelled. */
static bool sum_tile(const job *j, hop_tile *tile, hop_number *totals, listing *list,
                     struct hop_workspace *workspace) {
  const hop_scattering *scattering = j->scattering;
  const hop_segments *s = scattering->segments;
  const int64_t count = lay_out(s, tile), columns = tile->columns;
  hop_box box = tile->box;
  box.length[s->plan->axes[HOP_ROW].first] = 1;
  hop_walk_seek(&scattering->picks, 0, &box);
  if (scattering->is_sparse) {
    int64_t *lasts = (int64_t *)workspace->totals + HOP_MOST_TOTALS - HOP_MOST_POINTS;
    if (!list_rows(s, tile, box, list, workspace)) return false;
    hop_find_last_picks(list->rows, list->count, lasts, workspace);
    begin_picked_rows(s, tile, list, workspace);
    add_values(s, &box, totals, lasts, columns, workspace);
    hop_store_picked_rows(s, tile, list->rows, list->count, columns, workspace);
    return true;
  }
  hop_begin_totals(s, tile, count, totals, workspace);
  for (int64_t left = scattering->picks.boxes; left--; hop_walk_next(&scattering->picks, &box)) {
    if (!add_box(s, tile, &box, totals, list, workspace)) return false;
    if (left % BOXES_BETWEEN_LOOKS || !left ||
        !hop_is_cancelled(hop_cpu_of(s->plan)->queue.context))
      continue;
    *j->was_cut_short = true;
    return false;
  }
  hop_store_totals(s, tile, count, totals, workspace);
  return true;
}

static void sum_tiles(const void *given, int64_t first, int64_t end,
                      struct hop_workspace *workspace) {
  const job *j = given;
  const hop_scattering *scattering = j->scattering;
  int64_t seat = workspace - hop_cpu_of(scattering->segments->plan)->workspaces;
  hop_number *totals = j->totals ? j->totals + seat * j->totals_of_a_thread : workspace->totals;
  listing list = {.rows = workspace->marks};
  hop_tile tile;
  first_tile(scattering, &tile);
  hop_cpu_forget(&workspace->registers);
  for (hop_walk_seek(&scattering->tiles, first, &tile.box); first < end;
       first++, hop_walk_next(&scattering->tiles, &tile.box))
    if (!sum_tile(j, &tile, totals, &list, workspace)) return;
}

hop_status hop_scatter(const hop_scattering *scattering) {
  const hop_segments *s = scattering->segments;
  hop_cpu *cpu = hop_cpu_of(s->plan);
  const int64_t tiles = scattering->tiles.boxes,
                totals = scattering->tiles.points * s->plan->axes[HOP_ROW].size;
  const double bytes =
      hop_cost_of_moving(s) + (double)HOP_COST_OF_A_PICK * s->values / (double)s->inner;
  atomic_bool was_cut_short = false;
  job j = {scattering, NULL, totals + HOP_CHUNK, &was_cut_short};
  hop_storage *scratch = NULL;
  if (!scattering->is_sparse && totals > HOP_MOST_TOTALS) {
    int64_t all_totals = hop_cpu_threads_for(cpu, tiles, bytes) * j.totals_of_a_thread;
    HOP_TRY(hop_storage_create(&cpu->queue, all_totals * sizeof(double), &scratch));
    j.totals = (hop_number *)scratch->data;
  }
  hop_status status = hop_cpu_parallel(cpu, tiles, bytes, sum_tiles, &j);
  if (scratch) hop_storage_release(scratch);
  return status == HOP_OK && was_cut_short ? hop_cancelled(cpu->queue.context) : status;
}
