/* Divides the formula of a rows plan into passes. */
#include <stdlib.h>

#include "cpu/compiler.h"
#include "cpu/rows.h"

enum { NEVER = -1, PORT_PADDING = (HOP_CHUNK + 8) * 8 };

typedef struct node_facts {
  hop_axis_set axes;
  int level;                 /* the first pass that could have its value */
  int first_pass, last_pass; /* that work it out */
  bool is_kept;
} node_facts;

typedef struct planner {
  hop_passes *passes;
  const hop_plan *plan;
  hop_axis_set all_axes;
  int64_t tile_points, kept_bytes;
  int kept_count, work; /* the nodes and results of all passes */
  int store_passes[HOP_MAX_STORES];
  node_facts nodes[HOP_MAX_NODES];
  hop_cpu_compiler compiler;
} planner;

/* Gives the number of folds. */
static int study_nodes(planner *p) {
  const hop_plan *plan = p->plan;
  int folds = 0;
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    node_facts facts = {hop_axes_of_leaf(plan, node), 0, NEVER, NEVER, false};
    for (int i = 0; i < hop_arity(node->operation); i++) {
      facts.axes |= p->nodes[hop_argument_of(node, i)].axes;
      facts.level = (int)hop_max(facts.level, p->nodes[hop_argument_of(node, i)].level);
    }
    if (node->operation == HOP_FOLD) {
      facts.axes = p->all_axes & hop_axes_with(plan, HOP_KEPT);
      p->passes->count = (int)hop_max(p->passes->count, ++facts.level);
      folds++;
    }
    p->nodes[n] = facts;
  }
  return folds;
}

static bool is_per_row(const hop_plan *plan, const hop_store *store) {
  return !store->sums_rows && !hop_moves_along(plan, store->destination.offset, HOP_REDUCED);
}

/* A store comes as early as it can, unless it might overwrite what a later pass reads. */
static void place_stores(planner *p, bool is_in_place) {
  const hop_plan *plan = p->plan;
  int *count = &p->passes->count;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    if (!is_per_row(plan, store)) *count = (int)hop_max(*count, p->nodes[store->node].level + 1);
  for (int i = 0; i < plan->store_count; i++) {
    const hop_store *store = &plan->stores[i];
    p->store_passes[i] = is_per_row(plan, store)            ? *count
                         : is_in_place && !store->sums_rows ? *count - 1
                                                            : p->nodes[store->node].level;
  }
}

/* ---- What is kept ---- */

/* Roughly the loops that would give a node's value again, counted up to `enough`. */
static int cost_to_repeat(const planner *p, int n, int enough) {
  enum { OF_A_GATHERED_READ = 4 };
  const hop_node *node = &p->plan->nodes[n];
  if (p->nodes[n].is_kept || p->nodes[n].axes != p->all_axes) return 0;
  if (node->operation == HOP_READ)
    return hop_can_read_in_place(&p->passes->formula, node) ? node->dtype != node->type
                                                            : OF_A_GATHERED_READ;
  int cost = hop_operations[node->operation].cost;
  for (int i = 0; i < hop_arity(node->operation) && cost < enough; i++)
    cost += cost_to_repeat(p, hop_argument_of(node, i), enough - cost);
  return cost;
}

/* A larger tile lies in a slower cache, and so keeps only costlier values. */
static bool try_to_keep(planner *p, int n) {
  const int least = p->tile_points <= 1 << 14 ? 2 : p->tile_points <= 1 << 16 ? 3 : 8;
  int64_t bytes = p->tile_points * (int64_t)hop_dtype_size(p->plan->nodes[n].type) + PORT_PADDING;
  if (p->kept_count == HOP_MOST_PORTS - HOP_MOST_FOLDS || p->kept_bytes + bytes > HOP_KEPT_BYTES ||
      cost_to_repeat(p, n, least) < least)
    return false;
  p->kept_count++;
  p->kept_bytes += bytes;
  return p->nodes[n].is_kept = true;
}

static void need(planner *p, int n, int pass) {
  const hop_node *node = &p->plan->nodes[n];
  node_facts *facts = &p->nodes[n];
  if (facts->last_pass == pass) return;
  facts->last_pass = pass;
  p->work++;
  if (node->operation == HOP_FOLD || facts->is_kept) return;
  if (facts->first_pass == NEVER)
    facts->first_pass = pass;
  else if (pass < p->passes->count && try_to_keep(p, n))
    return;
  for (int i = 0; i < hop_arity(node->operation); i++) need(p, hop_argument_of(node, i), pass);
}

static bool folds_in(const planner *p, int n, int pass) {
  return p->plan->nodes[n].operation == HOP_FOLD && p->nodes[n].level == pass + 1;
}

static void find_needs(planner *p, int pass) {
  for (int n = 0; n < p->plan->node_count; n++)
    if (folds_in(p, n, pass)) need(p, p->plan->nodes[n].a, pass);
  for (int i = 0; i < p->plan->store_count; i++)
    if (p->store_passes[i] == pass) need(p, p->plan->stores[i].node, pass);
}

/* ---- Instructions ---- */

static const hop_row_fold *emit_fold(planner *p, int pass, int node, hop_reducer reducer,
                                     bool is_coarse, const hop_operand *destination) {
  hop_row_fold *fold = &p->passes->folds[p->passes->fold_count++];
  fold->pass = pass;
  fold->destination = destination;
  /* A chain that widens 16-bit terms for other uses has them ready for a sum too. */
  const hop_dtype type = p->plan->nodes[node].type;
  fold->value = hop_emit_whole(&p->compiler, node, hop_ranks(reducer) ? HOP_ANY_DTYPE : type);
  hop_choose_folding(&fold->folding, p->passes->formula.loops, reducer,
                     p->compiler.code[fold->value].dtype);
  if (is_coarse && (reducer == HOP_SUM || reducer == HOP_MEAN) && type == HOP_FLOAT32)
    fold->folding.folder = p->passes->formula.loops->coarse_sum;
  return fold;
}

static struct hop_recall emit_kept(planner *p, int node) {
  hop_passes *passes = p->passes;
  hop_instruction *kept = &p->compiler.code[hop_emit_whole(&p->compiler, node, HOP_ANY_DTYPE)];
  if (kept->port == HOP_NO_PORT) {
    int64_t width = (int64_t)hop_dtype_size(kept->dtype);
    kept->port = (int16_t)(HOP_MOST_FOLDS + passes->kept_count);
    passes->kept[passes->kept_count++] = (hop_kept_value){p->kept_bytes, width};
    p->kept_bytes += (p->tile_points * width + PORT_PADDING) & -HOP_CACHE_LINE;
  }
  return (struct hop_recall){(int8_t)kept->port, (int8_t)kept->dtype};
}

static void emit_pass(planner *p, int pass) {
  const hop_plan *plan = p->plan;
  hop_cpu_compiler *compiler = &p->compiler;
  if (pass) hop_begin_pass(compiler);
  for (int n = 0; n < plan->node_count; n++) {
    if (p->nodes[n].is_kept && p->nodes[n].first_pass == pass)
      compiler->recalls[n] = emit_kept(p, n);
    if (!folds_in(p, n, pass)) continue;
    const hop_node *node = &plan->nodes[n];
    const hop_row_fold *fold =
        emit_fold(p, pass, node->a, (hop_reducer)node->number.integer, node->is_coarse, NULL);
    compiler->recalls[n] =
        (struct hop_recall){(int8_t)(fold - p->passes->folds), (int8_t)fold->folding.total_dtype};
  }
  for (int i = 0; i < plan->store_count; i++) {
    const hop_store *store = &plan->stores[i];
    if (p->store_passes[i] != pass) continue;
    if (store->sums_rows)
      emit_fold(p, pass, store->node, HOP_SUM, store->is_coarse, &store->destination);
    else
      hop_emit_store(compiler, store->node, &store->destination,
                     p->all_axes &
                         ~(is_per_row(plan, store) ? hop_axes_with(plan, HOP_REDUCED) : 0));
  }
}

bool hop_plan_passes(hop_passes *passes, const hop_plan *plan, int64_t tile_points) {
  hop_cpu_formula *formula = &passes->formula;
  planner p;
  hop_begin_formula(&p.compiler, formula, plan);
  if (!hop_folds_along(plan)) formula->innermost = hop_last_axis(plan, HOP_KEPT);
  p.passes = passes;
  p.plan = plan;
  p.all_axes = formula->axes;
  p.tile_points = tile_points;
  p.kept_bytes = p.kept_count = 0;
  passes->count = passes->fold_count = passes->kept_count = 0;

  int folds = study_nodes(&p);
  place_stores(&p, formula->is_in_place);
  int last = passes->count - 1;
  for (int i = 0; i < plan->store_count; i++) {
    folds += plan->stores[i].sums_rows;
    last = (int)hop_max(last, p.store_passes[i]);
  }
  if (folds > HOP_MOST_FOLDS || last >= HOP_MOST_PASSES) return false;
  p.work = folds + plan->store_count;
  for (int pass = 0; pass <= last; pass++) find_needs(&p, pass);
  if (p.work + p.kept_count > HOP_MAX_NODES) return false;

  p.kept_bytes = 0;
  for (int pass = 0; pass <= last; pass++) {
    const int64_t before = formula->cost;
    emit_pass(&p, pass);
    passes->costs[pass] = formula->cost - before;
  }
  hop_end_formula(formula);
  return true;
}
