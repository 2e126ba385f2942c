#include "gpu/loads.h"

#include "core/numeric.h"

void hop_put_bits(hop_recipe *recipe, uint64_t bits) {
  HOP_PUT(recipe, bits ? "args.constant[%d]" : "0", bits ? hop_add_bits(recipe, bits) : 0);
}

static bool is_same_in_run(const hop_plan *plan, hop_operand operand) {
  return operand.offset->step[plan->rank - 1] == 0;
}

/* Whether every point's offset lies between the tensor's first and last bytes, bounds or not. */
static bool stays_inside(const hop_plan *plan, hop_operand operand) {
  if (!hop_tensor_numel(operand.tensor)) return false;
  int64_t low, high, first, last;
  hop_form_range(plan, operand.offset, &low, &high);
  hop_tensor_reach(operand.tensor, &first, &last);
  return low + operand.tensor->offset >= first && high + operand.tensor->offset <= last;
}

/* An expression for the operand's elements: one for each run where that will do, else each lane. */
static void put_elements(hop_recipe *recipe, const hop_layout *layout, hop_operand operand) {
  hop_put_operand(recipe, layout, operand, NULL);
  bool by_run = is_same_in_run(layout->plan, operand);
  HOP_PUT(recipe, by_run ? "::read_runs(args, site)" : "::read(args, site)");
}

static void put_index_values(hop_recipe *recipe, const hop_layout *layout, hop_operand indices) {
  HOP_PUT(recipe, "decode<");
  HOP_PUT(recipe, hop_dtypes[indices.tensor->dtype].device_type);
  HOP_PUT(recipe, ">(");
  put_elements(recipe, layout, indices);
  HOP_PUT(recipe, ")");
}

void hop_put_check(hop_recipe *recipe, const hop_plan *plan, int64_t limit) {
  recipe->checking_op = plan->op;
  if (limit < 0)
    HOP_PUT(recipe, "check.classes(args.word[%d], ", hop_add_word(recipe, -limit));
  else
    HOP_PUT(recipe, "check.rows(args.word[%d], ", hop_add_word(recipe, limit));
}

void hop_put_indices(hop_recipe *recipe, const hop_layout *layout) {
  recipe->checking_op = layout->plan->op;
  HOP_PUT(recipe, "  static DEV i64 index(const Args &args, const Site &site) {\n    return ");
  put_index_values(recipe, layout, layout->plan->indices);
  HOP_PUT(recipe, ".at[0];\n  }\n");
}

static bool is_gather(const hop_node *node) {
  return node->operation == HOP_READ && node->top && node->top->indices.tensor;
}

/* Whether a formula can take the read's elements once for each run. */
static bool is_by_run(const hop_plan *plan, const hop_node *read) {
  const hop_piece *top = read->top;
  return top && top->source.tensor && !top->bounds && !is_gather(read) &&
         is_same_in_run(plan, top->source) && !hop_is_copy(plan);
}

static void put_fill(hop_recipe *recipe, const hop_plan *plan, int node) {
  HOP_PUT(recipe, "in.n%d.filled(", node);
  hop_put_bits(recipe, plan->nodes[node].fill);
  HOP_PUT(recipe, ")");
}

/* Paints the pieces from the bottom up. Each loads into registers of its own, so that no load waits
 * for another. */
static void put_pieces(hop_recipe *recipe, const hop_layout *layout, const hop_piece *piece,
                       int node) {
  const hop_plan *plan = layout->plan;
  if (!piece) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_fill(recipe, plan, node);
    HOP_PUT(recipe, ";\n");
    return;
  }
  hop_operand source = piece->source;
  bool is_shared =
      source.tensor && (layout->lanes > 1 || piece->bounds) && is_same_in_run(plan, source);
  bool is_lowest = source.tensor && !is_shared && (!piece->below || !piece->bounds);
  if (!is_lowest) put_pieces(recipe, layout, piece->below, node);
  HOP_PUT(recipe, "    lanes = ");
  hop_put_lanes_within(recipe, layout, piece);
  if (is_lowest) {
    HOP_PUT(recipe, ";\n    in.n%d = ", node);
    hop_put_operand(recipe, layout, source, piece);
    HOP_PUT(recipe, "::read(args, site, lanes, ");
    hop_put_bits(recipe, plan->nodes[node].fill);
    HOP_PUT(recipe, ");\n");
    return;
  }
  HOP_PUT(recipe, ";\n    overlay<%d>(in.n%d, ", hop_bounds_group(layout, piece), node);
  if (source.tensor) {
    hop_put_operand(recipe, layout, source, piece);
    if (is_shared)
      HOP_PUT(recipe, "::read_shared<%d>(args, site, lanes)", stays_inside(plan, source));
    else
      HOP_PUT(recipe, "::read(args, site, lanes)");
  } else {
    put_fill(recipe, plan, node);
  }
  HOP_PUT(recipe, ", lanes);\n");
}

static bool is_read_in_words(const hop_layout *layout, const hop_node *read) {
  const hop_piece *top = read->top;
  bool may_drift = layout->anchor && layout->plan->skeleton == HOP_REDUCE;
  return (layout->is_misaligned || may_drift) && !layout->straddles && layout->lanes > 4 && top &&
         top->source.tensor && !top->bounds && hop_dtype_size(read->dtype) == 2 &&
         top->source.offset->step[layout->plan->rank - 1] == 1 &&
         hop_access_group(layout, top->source, top) == 1;
}

static void put_read(hop_recipe *recipe, const hop_layout *layout, int node) {
  const hop_node *read = &layout->plan->nodes[node];
  if (is_gather(read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    hop_put_operand(recipe, layout, read->top->source, read->top);
    HOP_PUT(recipe, "::gather(args, site, args.word[%d], ",
            hop_add_word(recipe, read->top->index_step));
    hop_put_check(recipe, layout->plan, read->top->index_limit);
    put_index_values(recipe, layout, read->top->indices);
    HOP_PUT(recipe, "));\n");
  } else if (is_by_run(layout->plan, read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_elements(recipe, layout, read->top->source);
    HOP_PUT(recipe, ";\n");
  } else if (is_read_in_words(layout, read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    hop_put_operand(recipe, layout, read->top->source, read->top);
    HOP_PUT(recipe, "::read_in_words(args, site);\n");
  } else {
    put_pieces(recipe, layout, read->top, node);
  }
}

void hop_put_load(hop_recipe *recipe, const hop_layout *layout, const bool *used, int given) {
  const hop_plan *plan = layout->plan;
  HOP_PUT(recipe, "  struct Loaded {\n");
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    if (node->operation != HOP_READ || !used[n]) continue;
    HOP_PUT(recipe,
            is_by_run(plan, node) ? "    Pack<u%d, Site::RUNS> n%d;\n"
                                  : "    Pack<u%d, Site::LANES> n%d;\n",
            hop_bit_count(node->dtype), n);
  }
  HOP_PUT(
      recipe,
      "  };\n  static DEV Loaded load(const Args &args, const Site &site, IndexCheck &check) {\n"
      "    Loaded in;\n    u32 lanes;\n");
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].operation == HOP_READ && used[n] && n != given) put_read(recipe, layout, n);
  HOP_PUT(recipe, "    return in;\n  }\n");
  if (given >= 0)
    HOP_PUT(recipe, "  static DEV auto &given(Loaded &in) { return in.n%d; }\n", given);
}
