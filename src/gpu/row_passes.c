#include "gpu/row_passes.h"

#include "core/numeric.h"

enum { WORTH_KEEPING = 16 }; /* instructions: what memory leaves time for, spread over the passes */

/* Whether several points read each element, as they do a norm's weight. */
static bool is_shared(const hop_plan *plan, const hop_node *node) {
  if (node->operation != HOP_READ || !node->top || node->top->below) return false;
  if (!node->top->source.tensor || node->top->indices.tensor) return false;
  for (int axis = 0; axis < plan->rank; axis++)
    if (plan->length[axis] > 1 && !node->top->source.offset->step[axis]) return true;
  return false;
}

static int own_cost(const hop_node *node) {
  int cost = hop_operations[node->operation].cost;
  return node->is_coarse ? cost / 4 : cost;
}

void hop_mark_pass(const hop_row_passes *passes, int pass, bool *used) {
  const hop_plan *plan = passes->plan;
  memset(used, 0, plan->node_count * sizeof *used);
  for (int i = 0; i < plan->store_count && pass == passes->rounds; i++)
    used[plan->stores[i].node] |= hop_is_per_point(plan, &plan->stores[i]);
  for (int n = 0; n < plan->node_count; n++) {
    if (!hop_is_fold_of_round(passes, n, pass + 1)) continue;
    used[plan->nodes[n].a] = true;
    const hop_pair *pair = &passes->nodes[n].pair;
    if (pair->kind == HOP_WEIGHTED_EXPONENTIALS) used[pair->weight] = true;
  }
  for (int n = plan->node_count - 1; n >= 0; n--) {
    const hop_node *node = &plan->nodes[n];
    const hop_row_node *about = &passes->nodes[n];
    used[n] &= about->varies;
    if (!used[n] || (about->is_kept && about->first_pass < pass)) continue;
    for (int i = 0; i < hop_arity(node->operation); i++) used[hop_argument_of(node, i)] = true;
  }
}

/* Returns whether any node is new in being used by two passes although it is costly. */
static bool follow_passes(hop_row_passes *passes, const int *cost) {
  int count = passes->plan->node_count;
  for (int n = 0; n < count; n++) passes->nodes[n].last_pass = -1;
  for (int pass = 0; pass <= passes->rounds; pass++) {
    bool used[HOP_MAX_NODES];
    hop_mark_pass(passes, pass, used);
    for (int n = count - 1; n >= 0; n--) {
      hop_row_node *about = &passes->nodes[n];
      if (!used[n]) continue;
      if (about->last_pass < 0) about->first_pass = pass;
      about->last_pass = pass;
      if (about->first_pass == pass || about->is_kept || cost[n] < WORTH_KEEPING) continue;
      return about->is_kept = true;
    }
  }
  return false;
}

/* A fold starts a pair, or takes its round from the earlier fold with which it makes one. */
static void find_leader(const hop_row_passes *passes, int fold, hop_row_node *about) {
  for (int n = 0; n < fold; n++) {
    if (hop_place_in_pair(&passes->nodes[n].pair, fold) < 0) continue;
    *about = (hop_row_node){.round = passes->nodes[n].round, .leader = n};
    return;
  }
  about->pair = hop_pair_of(passes->plan, fold);
}

void hop_cut_into_passes(hop_row_passes *passes, const hop_plan *plan, int choices) {
  passes->plan = plan;
  passes->choices = choices;
  passes->rounds = passes->column_sums = passes->stretch_sums = 0;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    bool by_column = store->destination.offset->step[plan->rank - 1];
    *(by_column ? &passes->column_sums : &passes->stretch_sums) += store->sums_rows;
  }
  int cost[HOP_MAX_NODES] = {0}; /* of a node and all that leads up to it at a point */
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    hop_row_node about = {.varies = hop_reads_along(plan, node, HOP_REDUCED)};
    cost[n] = own_cost(node);
    for (int i = 0; i < hop_arity(node->operation); i++) {
      about.round = (int)hop_max(about.round, passes->nodes[hop_argument_of(node, i)].round);
      about.varies |= passes->nodes[hop_argument_of(node, i)].varies;
      cost[n] = (int)hop_min(cost[n] + cost[hop_argument_of(node, i)], WORTH_KEEPING);
    }
    if (node->operation == HOP_FOLD) about = (hop_row_node){.round = about.round + 1, .leader = n};
    if (node->operation == HOP_FOLD && choices & HOP_PAIR_FOLDS) find_leader(passes, n, &about);
    if (!about.varies || !(choices & HOP_KEEP_COSTLY_VALUES)) cost[n] = 0;
    about.is_read_again =
        about.varies && !(choices & HOP_KEEP_SHARED_READS) && is_shared(plan, node);
    passes->nodes[n] = about;
    passes->rounds = (int)hop_max(passes->rounds, about.round);
  }
  while (follow_passes(passes, cost)) {
  }
}

static int registers(hop_dtype dtype, int lanes) {
  return (int)hop_divide_up(lanes * (int64_t)hop_dtype_size(dtype), 4);
}

int hop_site_registers(const hop_row_passes *passes, int lanes) {
  const hop_plan *plan = passes->plan;
  int most = 1, sums = 0;
  for (int pass = 0; pass <= passes->rounds; pass++) {
    int live = 0;
    for (int n = 0; n < plan->node_count; n++) {
      const hop_node *node = &plan->nodes[n];
      const hop_row_node *about = &passes->nodes[n];
      if (about->last_pass < pass) continue;
      if (node->operation == HOP_READ && !about->is_read_again)
        live += registers(node->dtype, lanes);
      if (about->is_kept && about->first_pass < pass) live += registers(node->type, lanes);
    }
    most = (int)hop_max(most, live);
  }
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    if (store->sums_rows && passes->column_sums)
      sums += registers(plan->nodes[store->node].type, lanes);
  return most + sums;
}
