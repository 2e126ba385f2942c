/* Launch rules for kernels/rows.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {"hop_rows", {HOP_FORMULA_FILES, "totals.h", "rows.h"}, true};

enum {
  LARGEST_TEAM = 512,

  MOST_LANES = 32,    /* a set of lanes is a word */
  ROW_REGISTERS = 96, /* of a thread's 128 in the largest team */
};

static bool is_sum(const hop_node *fold) {
  return fold->number.integer == HOP_SUM || fold->number.integer == HOP_MEAN;
}

/* Whether the plan needs no more on chip than a reduction does: it stores only for each row, and
 * has one fold, or a few like sums of which none waits for another. */
static bool is_reduction(const hop_plan *plan) {
  for (int i = 0; i < plan->store_count; i++)
    if (hop_moves_along(plan, plan->stores[i].destination.offset, HOP_REDUCED)) return false;
  const hop_node *first = NULL;
  bool follows_fold[HOP_MAX_NODES];
  size_t total_bytes = 0;
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    int arity = hop_arity(node->operation);
    follows_fold[n] = (arity > 0 && follows_fold[node->a]) ||
                      (arity > 1 && follows_fold[node->b]) || (arity > 2 && follows_fold[node->c]);
    if (node->operation != HOP_FOLD) continue;
    if (follows_fold[n] || (first && !(is_sum(first) && is_sum(node) && first->type == node->type)))
      return false;
    first = first ? first : node;
    follows_fold[n] = true;
    total_bytes += hop_dtype_size(node->type);
  }
  return first && total_bytes <= HOP_LARGEST_TOTAL;
}

/* Each read along the row may be needed to the end, beside one value that is being worked on. */
static int most_lanes(const hop_plan *plan) {
  int values = 1, words = 1, lanes = MOST_LANES;
  for (int i = 0; i < plan->piece_count; i++) {
    const hop_piece *piece = &plan->pieces[i];
    values += piece->source.tensor &&
              (piece->indices.tensor || hop_moves_along(plan, piece->source.offset, HOP_REDUCED));
  }
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].type == HOP_FLOAT64) words = 2;
  while (lanes > 1 && lanes * values * words > ROW_REGISTERS) lanes /= 2;
  return lanes;
}

static int64_t lead_width(const hop_plan *plan) {
  return (int64_t)hop_dtype_size(plan->pieces[0].source.tensor->dtype);
}

bool hop_gpu_can_keep_rows(const hop_gpu_queue *gpu, const hop_plan *plan) {
  (void)gpu;
  return is_reduction(plan) ||
         (plan->role[plan->rank - 1] == HOP_REDUCED &&
          plan->axes[HOP_REDUCED].size <= (int64_t)LARGEST_TEAM * most_lanes(plan));
}

/* A thread takes one vector of the row, or two once there are threads to spare. */
static int choose_lanes(const hop_gpu_queue *gpu, const hop_plan *plan) {
  int64_t length = plan->axes[HOP_REDUCED].size, points = plan->axes[HOP_KEPT].size * length;
  int64_t vector = hop_min(HOP_WIDEST_ACCESS / lead_width(plan), HOP_MAX_LANES);
  int64_t wanted =
      hop_min(points > vector * hop_gpu_capacity(gpu) / 2 ? 2 * vector : vector, length);
  return hop_power_of_two(hop_max(wanted, hop_divide_up(length, LARGEST_TEAM)), most_lanes(plan));
}

hop_status hop_gpu_rows(hop_gpu_queue *gpu, hop_plan *plan) {
  if (is_reduction(plan)) return hop_gpu_reduce(gpu, plan);
  int lanes = choose_lanes(gpu, plan);
  hop_layout layout = {plan, lanes, hop_choose_lanes(plan, plan->pieces[0].source, lanes),
                       .turned_read = -1};
  int64_t rows = plan->axes[HOP_KEPT].size, length = plan->axes[HOP_REDUCED].size;
  int team = hop_power_of_two(hop_divide_up(length, lanes), LARGEST_TEAM);

  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, hop_needs_wide_indices(plan));
  recipe.threads = (int)hop_max(team, HOP_THREADS / 2);
  /* More threads hide the barriers better, where their share of the row leaves them registers. */
  int64_t site_bytes = lanes * lead_width(plan);
  recipe.resident =
      site_bytes <= 2 * HOP_WIDEST_ACCESS && lanes < MOST_LANES ? 2 * LARGEST_TEAM : LARGEST_TEAM;
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "TEAM", team);
  HOP_PUT_CONSTANT(&recipe, "GUARDED", length != (int64_t)team * lanes);
  if (length != (int64_t)team * lanes) HOP_PUT_WORD(&recipe, "runs", length / layout.run);
  HOP_PUT_WORD(&recipe, "rows", rows);
  hop_put_space(&recipe, &layout);
  hop_put_row_formula(&recipe, &layout);
  hop_end_part(&recipe, hop_divide_up(rows, recipe.threads / team));
  return hop_launch(&recipe);
}
