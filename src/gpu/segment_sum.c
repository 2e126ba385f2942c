/* Chooses among four strategies for a segmented sum, and has the launch rules of the first three.
 *
 *   scanned  every output looks at every pick          little work, or one pick
 *   listed   every row's block looks at every index    few rows
 *   sparse   the same for the picked rows alone        few picks
 *   sorted   the picks are sorted by row               the rest: see sorted_sum.c
 *
 * The choice depends on shapes alone, and none uses atomic additions, so results repeat exactly. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

/* Rewrites the plan as the sum of `index == row ? value : 0` over the picks. */
static hop_status scanned_sum(hop_gpu_queue *gpu, hop_plan *plan) {
  int value = plan->node_count - 1;
  hop_form *row = hop_add_form(plan, 0);
  row->step[plan->axes[HOP_ROW].first] = 1;
  int index = hop_add_node(plan, (hop_node){.operation = HOP_INDEX,
                                            .type = HOP_INT64,
                                            .a = hop_add_read(plan, plan->indices),
                                            .number.integer = plan->axes[HOP_ROW].size});
  int is_ours = hop_add_binary(plan, HOP_EQUAL, index, hop_add_counter(plan, row));
  int zero = hop_add_constant(plan, plan->nodes[value].type, (hop_number){.real = 0});
  hop_add_where(plan, is_ours, value, zero);

  bool has_one_pick = plan->axes[HOP_REDUCED].size == 1;
  plan->skeleton = has_one_pick ? HOP_MAP : HOP_REDUCE;
  for (int axis = 0; axis < plan->rank; axis++)
    if (has_one_pick || plan->role[axis] != HOP_REDUCED) plan->role[axis] = HOP_KEPT;
  return hop_run(&gpu->queue, plan, 1);
}

static const hop_kernel listed_kernel = {
    "hop_listed_sum", {HOP_FORMULA_FILES, "totals.h", "fold.h", "wave.h", "listed_sum.h"}, true};

enum { MOST_ROUNDS = 4, NARROWEST_TILE = 4, LONGEST_SPAN = 1024 };

typedef struct listing {
  int lanes, team, threads;
  int64_t columns, blocks;
  int64_t share; /* the picks that each wave looks at */
  /* If sparse: the rows that a block clears, and such blocks in a batch and in all. */
  int64_t span, spans, clearers;
} listing;

/* Teams grow while the device has room and a row's picks, if evenly spread, give them work. */
static listing list_picks(const hop_gpu_queue *gpu, const hop_plan *plan, int64_t rows) {
  int64_t picks = plan->axes[HOP_REDUCED].size;
  int64_t segments = plan->axes[HOP_BATCH].size * rows;
  listing l = {.lanes = hop_choose_fold_lanes(plan, HOP_MAX_LANES)};
  l.columns = hop_divide_up(plan->axes[HOP_KEPT].size, l.lanes);
  int64_t wanted = hop_min(hop_divide_up(hop_gpu_capacity(gpu) / 4, segments * l.columns),
                           hop_divide_up(picks, rows * 4));
  l.team = (int)hop_max(hop_power_of_two(wanted, HOP_THREADS / NARROWEST_TILE),
                        HOP_THREADS / hop_power_of_two(l.columns, HOP_THREADS));
  int64_t tiles = hop_divide_up(l.columns, HOP_THREADS / l.team), quarter = HOP_THREADS / 4;
  l.blocks = segments * tiles;
  /* A wave with no column would still look at every index. */
  l.threads = l.team > 1 ? HOP_THREADS : (int)(hop_divide_up(l.columns, tiles * quarter) * quarter);
  l.share = hop_divide_up(picks, hop_min(l.team, HOP_THREADS / gpu->properties.wave_size));
  return l;
}

/* The clearing is shared evenly, by a whole number of blocks on each multiprocessor. */
static listing list_sparsely(const hop_gpu_queue *gpu, const hop_plan *plan) {
  int64_t batches = plan->axes[HOP_BATCH].size, rows = plan->axes[HOP_ROW].size;
  int64_t together = hop_divide_up(2 * (int64_t)gpu->properties.multiprocessors, batches);
  listing l = list_picks(gpu, plan, plan->axes[HOP_REDUCED].size);
  l.spans = hop_min(hop_divide_up(rows, together * LONGEST_SPAN) * together, rows);
  l.span = hop_divide_up(rows, l.spans);
  l.clearers = batches * l.spans;
  return l;
}

static void put_sparse(hop_recipe *recipe, const hop_plan *plan, const listing *l) {
  HOP_PUT_DIVISOR(recipe, "Picks", plan->axes[HOP_REDUCED].size, l->blocks);
  HOP_PUT_DIVISOR(recipe, "Columns", l->columns, l->span * l->columns);
  HOP_PUT_DIVISOR(recipe, "Spans", l->spans, hop_max(l->clearers, plan->axes[HOP_ROW].size));
  HOP_PUT_WORD(recipe, "clearers", l->clearers);
  HOP_PUT_WORD(recipe, "spans", l->spans);
  HOP_PUT_WORD(recipe, "span", l->span);
}

static hop_status listed_sum(hop_gpu_queue *gpu, const hop_plan *plan, const listing *l) {
  int64_t rows = plan->axes[HOP_ROW].size, picks = plan->axes[HOP_REDUCED].size;
  int64_t loads = hop_divide_up(picks, rows * l->team);
  hop_recipe recipe;
  hop_layout layout = hop_layout_of(plan, l->lanes);
  hop_recipe_begin(&recipe, gpu, &listed_kernel, hop_needs_wide_indices(plan));
  recipe.threads = l->threads;
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "TEAM", l->team);
  HOP_PUT_CONSTANT(&recipe, "ROUNDS", l->share <= gpu->properties.wave_size ? 1 : MOST_ROUNDS);
  /* Twice the even share where that is small, since rows seldom have just that. */
  HOP_PUT_CONSTANT(&recipe, "UNROLL", l->span ? 4 : loads <= 1 ? 2 : loads <= 8 ? 4 : 8);
  HOP_PUT_CONSTANT(&recipe, "SPARSE", l->span ? LONGEST_SPAN : 0);
  if (l->span)
    put_sparse(&recipe, plan, l);
  else
    HOP_PUT_DIVISOR(&recipe, "Rows", rows, l->blocks);
  HOP_PUT_DIVISOR(&recipe, "Batches", plan->axes[HOP_BATCH].size, l->blocks);
  HOP_PUT_WORD(&recipe, "columns", l->columns);
  HOP_PUT_WORD(&recipe, "rows", rows);
  HOP_PUT_WORD(&recipe, "picks", picks);
  HOP_PUT_WORD(&recipe, "share", l->share);
  hop_put_space(&recipe, &layout);
  hop_put_indices(&recipe, &layout);
  hop_put_formula(&recipe, &layout);
  hop_end_part(&recipe, l->blocks + l->clearers);
  return hop_launch(&recipe);
}

/* Sorting takes several launches, in whose time the device could look at about this many indices
 * for each of its threads. */
enum { SORTING_COST = 32 };

static bool beats_sorting(const hop_gpu_queue *gpu, const hop_plan *plan, const listing *l) {
  double rows = (double)plan->axes[HOP_ROW].size, picks = (double)plan->axes[HOP_REDUCED].size;
  double slices = (double)plan->axes[HOP_BATCH].size * (double)plan->axes[HOP_KEPT].size;
  double capacity = (double)hop_gpu_capacity(gpu), moves = slices / l->lanes * (rows + picks);
  double looks = (double)l->blocks * l->threads * (double)l->share / gpu->properties.wave_size;
  int64_t lookers = l->blocks / 2 + l->clearers;
  if (l->span) looks += (double)lookers * picks;
  /* A listed row then takes a sector for each element that it reads or writes. */
  if (hop_picks_are_fastest(plan)) looks += 8 * moves;
  /* If all picks name one row, few blocks sum them all. */
  bool is_balanced = picks / l->team <= 16 * (SORTING_COST + moves / capacity);
  return is_balanced && looks <= 2 * moves + SORTING_COST * capacity;
}

hop_status hop_gpu_segment_sum(hop_gpu_queue *gpu, hop_plan *plan) {
  int64_t rows = plan->axes[HOP_ROW].size, picks = plan->axes[HOP_REDUCED].size;
  double slices = (double)plan->axes[HOP_BATCH].size * (double)plan->axes[HOP_KEPT].size;
  if (picks == 1 || slices * (double)rows * (double)picks <= (double)hop_gpu_capacity(gpu))
    return scanned_sum(gpu, plan);
  listing l = list_picks(gpu, plan, rows);
  if (!beats_sorting(gpu, plan, &l) && picks < rows) l = list_sparsely(gpu, plan);
  return beats_sorting(gpu, plan, &l) ? listed_sum(gpu, plan, &l) : hop_gpu_sorted_sum(gpu, plan);
}
