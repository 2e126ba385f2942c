#include "gpu/formula.h"

#include <string.h>

hop_fold hop_fold_of(const hop_plan *plan, const hop_node *node) {
  int count = 0;
  for (int n = 0; !node && plan->skeleton == HOP_ROWS && n < plan->node_count; n++)
    count += plan->nodes[n].operation == HOP_FOLD;
  if (count) {
    for (node = plan->nodes; node->operation != HOP_FOLD;) node++;
    hop_pair pair = hop_pair_of(plan, (int)(node - plan->nodes));
    if (pair.count == count)
      return (hop_fold){HOP_SUM, HOP_FLOAT32, pair.kind == HOP_MOMENTS ? 4 : count, pair};
  }
  hop_reducer reducer = node ? (hop_reducer)node->number.integer : plan->reducer;
  const hop_node *value = node ? &plan->nodes[node->a] : hop_result_node(plan);
  bool is_narrow = hop_is_test(value->operation) ||
                   ((value->operation == HOP_READ || value->operation == HOP_CAST) &&
                    hop_dtype_holds(HOP_INT32, value->dtype));
  is_narrow &= plan->skeleton != HOP_SEGMENT_SUM; /* whose scratch has the formula's type */
  bool may_grow = reducer == HOP_SUM || reducer == HOP_PRODUCT;
  return (hop_fold){reducer, is_narrow && !may_grow ? HOP_INT32 : value->type,
                    .count = count ? count : 1};
}

void hop_put_total(hop_recipe *recipe, const hop_plan *plan, hop_fold fold) {
  static const char *const pairs[] = {[HOP_EXPONENTIALS] = "Exponentials",
                                      [HOP_WEIGHTED_EXPONENTIALS] = "WeightedExponentials",
                                      [HOP_MOMENTS] = "Moments"};
  if (fold.pair.kind) {
    HOP_PUT(recipe, pairs[fold.pair.kind]);
    return;
  }
  bool is_sum = fold.reducer == HOP_SUM || fold.reducer == HOP_MEAN;
  bool is_product = fold.reducer == HOP_PRODUCT;
  HOP_PUT(recipe, is_sum              ? "Sum<"
                  : is_product        ? "Product<"
                  : plan->ties.tensor ? "CountedExtreme<"
                  : plan->position    ? "LocatedExtreme<"
                                      : "Extreme<");
  if (fold.count > 1) HOP_PUT(recipe, "Values<");
  hop_put_type(recipe, fold.type);
  if (fold.count > 1) HOP_PUT(recipe, ", %d>", fold.count);
  HOP_PUT(recipe, is_sum || is_product ? ">" : ", %d>", fold.reducer == HOP_MAXIMUM);
}

void hop_put_finisher(hop_recipe *recipe, const hop_plan *plan, hop_reducer reducer) {
  if (reducer == HOP_MEAN)
    HOP_PUT(recipe, "Mean<%d>", hop_add_lone_word(recipe, plan->axes[HOP_REDUCED].size));
  else
    HOP_PUT(recipe, "AsFolded");
}

void hop_put_anchor(hop_recipe *recipe, const hop_layout *layout) {
  HOP_PUT_WORD(recipe, "length", layout->plan->axes[HOP_REDUCED].size);
  HOP_PUT(recipe, "  typedef ");
  hop_put_operand(recipe, layout, layout->anchor->source, NULL);
  HOP_PUT(recipe, " Anchor;\n");
}

void hop_mark_operands(const hop_plan *plan, bool *used) {
  for (int n = plan->node_count - 1; n > 0; n--) {
    const hop_node *node = &plan->nodes[n];
    int arity = used[n] && node->operation != HOP_FOLD ? hop_arity(node->operation) : 0;
    if (arity > 0) used[node->a] = true;
    if (arity > 1) used[node->b] = true;
    if (arity > 2) used[node->c] = true;
  }
}

static bool stores_points(const hop_plan *plan, const hop_store *store) {
  return plan->skeleton == HOP_MAP || hop_moves_along(plan, store->destination.offset, HOP_REDUCED);
}

/* Marks what the stores for each point need, or else those for each row. Returns their number. */
static int mark_stored(const hop_plan *plan, bool for_points, bool *used) {
  int count = 0;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    if (stores_points(plan, store) != for_points) continue;
    used[store->node] = true;
    count++;
  }
  hop_mark_operands(plan, used);
  return count;
}

static void put_nodes_and_stores(hop_recipe *recipe, const hop_layout *layout, bool for_points) {
  const hop_plan *plan = layout->plan;
  bool used[HOP_MAX_NODES] = {0};
  mark_stored(plan, for_points, used);
  for (int n = 0; n < plan->node_count; n++)
    if (used[n]) hop_put_node(recipe, plan, n);
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    if (stores_points(plan, store) != for_points) continue;
    HOP_PUT(recipe, "    ");
    hop_put_operand(recipe, layout, store->destination, NULL);
    HOP_PUT(recipe, "::write_if(wanted, args, site, encode<");
    hop_put_dtype(recipe, store->destination.tensor->dtype);
    HOP_PUT(recipe,
            for_points ? ">(for_all_lanes(site, n%d)));\n"
                       : ">(first_lanes<V::COUNT>(site, n%d)));\n",
            store->node);
  }
  HOP_PUT(recipe, "  }\n");
}

void hop_put_point_stores(hop_recipe *recipe, const hop_layout *layout) {
  HOP_PUT(recipe, "  static DEV void store(bool wanted, const Args &args, const Site &site,\n"
                  "                        const Loaded &in, IndexCheck &check) {\n");
  put_nodes_and_stores(recipe, layout, true);
}

/* Gives a map's output as bits, or the values that are folded. */
static void put_load_and_compute(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  bool used[HOP_MAX_NODES] = {0};
  int roots[HOP_MAX_NODES], root_count = 0;
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].operation == HOP_FOLD) roots[root_count++] = plan->nodes[n].a;
  hop_pair pair = root_count ? hop_fold_of(plan, NULL).pair : (hop_pair){0};
  if (pair.kind) root_count = 1;
  if (pair.kind == HOP_WEIGHTED_EXPONENTIALS) roots[root_count++] = pair.weight;
  if (!root_count) roots[root_count++] = plan->node_count - 1;
  for (int i = 0; i < root_count; i++) used[roots[i]] = true;
  hop_mark_operands(plan, used);
  bool loaded[HOP_MAX_NODES];
  memcpy(loaded, used, sizeof loaded);
  bool has_stores = mark_stored(plan, true, loaded);
  hop_put_load(recipe, layout, loaded, layout->turned_read);
  if (plan->skeleton == HOP_ROWS || plan->skeleton == HOP_REDUCE)
    HOP_PUT_CONSTANT(recipe, "HAS_STORES", has_stores);
  if (has_stores) hop_put_point_stores(recipe, layout);
  if (layout->anchor) {
    hop_layout misaligned = hop_misaligned_layout(*layout);
    HOP_PUT(recipe, "  struct Edge {\n");
    hop_put_load(recipe, &misaligned, used, -1);
    HOP_PUT(recipe, "  };\n");
  }
  HOP_PUT(recipe,
          "  static DEV auto compute(const Args &args, const Site &site, const Loaded &in,\n"
          "                          IndexCheck &check) {\n");
  if (hop_is_copy(plan)) {
    HOP_PUT(recipe, "    return in.n0;\n  }\n");
    return;
  }
  for (int n = 0; n < plan->node_count; n++)
    if (used[n]) hop_put_node(recipe, plan, n);
  HOP_PUT(recipe, plan->skeleton == HOP_MAP ? "    return encode<Result>("
                  : root_count > 1          ? "    return bundled("
                                            : "    return (");
  for (int i = 0; i < root_count; i++)
    HOP_PUT(recipe,
            i + 1 < root_count ? "for_all_lanes(site, n%d), " : "for_all_lanes(site, n%d));\n  }\n",
            roots[i]);
}

#define FINISH                                                                                     \
  "  template <class V>\n"                                                                         \
  "  static DEV void finish(bool wanted, const Args &args, const Site &site, V folded) {\n"

/* The formula from its folds on. */
static void put_epilogue(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  bool used[HOP_MAX_NODES] = {0};
  mark_stored(plan, false, used);
  HOP_PUT(recipe, "  struct Epilogue {\n");
  hop_put_load(recipe, layout, used, -1);
  HOP_PUT(recipe, "  };\n" FINISH "    IndexCheck check = {args};\n"
                  "    auto in = Epilogue::load(args, site, check);\n");
  put_nodes_and_stores(recipe, layout, false);
}

/* Whether the form rises with every step through the reduced axes. */
static bool is_in_order(const hop_plan *plan, const hop_form *form) {
  hop_axes axes = plan->axes[HOP_REDUCED];
  int64_t span = 0;
  for (int axis = axes.first + axes.count - 1; axis >= axes.first; axis--) {
    if (plan->length[axis] > 1 && form->step[axis] <= span) return false;
    span += form->step[axis] * (plan->length[axis] - 1);
  }
  return true;
}

static void put_folding(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  int64_t size = layout->layer ? layout->layer : plan->axes[plan->role[plan->rank - 1]].size;
  bool is_ragged = size % layout->lanes && !layout->anchor;
  HOP_PUT_CONSTANT(recipe, "RAGGED", is_ragged);
  if (is_ragged) /* not in a gap, from where NVRTC loads it for each thread anew */
    HOP_PUT(recipe, "  static DEV Index last_start(const Args &args) { return args.word[%d]; }\n",
            hop_add_word(recipe, size - layout->lanes));

  if (plan->skeleton == HOP_ROWS) {
    put_epilogue(recipe, layout);
  } else if (plan->initial.tensor) {
    HOP_PUT(recipe, FINISH "    auto initial = decode<");
    hop_put_dtype(recipe, plan->initial.tensor->dtype);
    HOP_PUT(recipe, ">(");
    hop_put_operand(recipe, layout, plan->initial, NULL);
    HOP_PUT(recipe, "::read(args, site));\n    Output::write_if(wanted, args, site, "
                    "encode<Result>(with_initial<Total>(folded, initial)));\n  }\n");
  } else {
    HOP_PUT(recipe, FINISH "    Output::write_if(wanted, args, site, encode<Result>(");
    hop_put_finisher(recipe, plan, plan->reducer);
    HOP_PUT(recipe, "::of(args, site, folded)));\n  }\n");
  }
  HOP_PUT(recipe, "  typedef ");
  hop_put_total(recipe, plan, hop_fold_of(plan, NULL));
  HOP_PUT(recipe, " Total;\n");
  if (plan->ties.tensor) {
    HOP_PUT(recipe, "  typedef ");
    hop_put_operand(recipe, layout, plan->ties, NULL);
    HOP_PUT(recipe, " Ties;\n");
  } else if (plan->position) {
    HOP_PUT(recipe, "  typedef ");
    hop_put_form(recipe, plan, plan->position, plan->position->base);
    HOP_PUT(recipe, " Position;\n");
    HOP_PUT_CONSTANT(recipe, "IN_ORDER", is_in_order(plan, plan->position));
  }
}

void hop_put_formula(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  if (plan->skeleton != HOP_ROWS) {
    HOP_PUT(recipe, "  typedef ");
    hop_put_operand(recipe, layout, plan->output, NULL);
    HOP_PUT(recipe, " Output;\n");
  }
  if (plan->skeleton != HOP_ROWS && !hop_is_copy(plan)) { /* copies of one width share a kernel */
    HOP_PUT(recipe, "  typedef ");
    hop_put_dtype(recipe, plan->output.tensor->dtype);
    HOP_PUT(recipe, " Result;\n");
  }
  if (plan->skeleton != HOP_MAP) put_folding(recipe, layout);
  put_load_and_compute(recipe, layout);
}

bool hop_formula_fits(const hop_plan *plan) {
  /* A segmented sum may be rewritten with a few more. */
  if (plan->skeleton == HOP_SEGMENT_SUM &&
      (plan->node_count + 6 > HOP_MAX_NODES || plan->form_count + 2 > HOP_MAX_FORMS ||
       plan->piece_count == HOP_MAX_PIECES))
    return false;
  /* A map may come twice, for its tail, and a read on both sides of a fold. */
  int lines = 60 + 8 * plan->node_count + 12 * plan->piece_count + 4 * plan->form_count;
  int words = 32 + 3 * plan->rank + (plan->rank + 2) * plan->form_count;
  int slots = 8 + plan->node_count + 4 * plan->piece_count + plan->store_count;
  int bytes = words * (hop_needs_wide_indices(plan) ? 8 : 4) + slots * 8;
  return 2 * lines <= HOP_MAX_LINES && 2 * bytes <= HOP_MAX_ARGUMENT_BYTES;
}
