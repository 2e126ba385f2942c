#include "gpu/formula.h"

#include "core/numeric.h"

static void put_dtype(hop_recipe *recipe, hop_dtype dtype) {
  static const char *const names[] = {"Float16", "Bfloat16", "Float32", "Float64",
                                      "Int32",   "Int64",    "Uint8",   "Bool"};
  HOP_PUT(recipe, names[dtype]);
}

static void put_type(hop_recipe *recipe, hop_dtype type) {
  HOP_PUT(recipe, type == HOP_FLOAT32 ? "float" : type == HOP_FLOAT64 ? "double" : "i64");
}

/* An expression for 64 bits. */
static void put_bits(hop_recipe *recipe, uint64_t bits) {
  HOP_PUT(recipe, bits ? "args.constant[%d]" : "0", bits ? hop_add_bits(recipe, bits) : 0);
}

static bool is_same_in_run(const hop_plan *plan, hop_operand operand) {
  return operand.offset->step[plan->rank - 1] == 0;
}

/* An expression for the operand's elements: one for each run where that will do, else each lane. */
static void put_elements(hop_recipe *recipe, const hop_layout *layout, hop_operand operand) {
  hop_put_operand(recipe, layout, operand, NULL);
  bool by_run = is_same_in_run(layout->plan, operand);
  HOP_PUT(recipe, by_run ? "::read_runs(args, site)" : "::read(args, site)");
}

static void put_index_values(hop_recipe *recipe, const hop_layout *layout, hop_operand indices) {
  HOP_PUT(recipe, "decode<Int%d>(", hop_bit_count(indices.tensor->dtype));
  put_elements(recipe, layout, indices);
  HOP_PUT(recipe, ")");
}

/* Opens a call that checks indices, and gives their rows. */
static void put_check(hop_recipe *recipe, const hop_plan *plan, int64_t limit) {
  recipe->checking_op = plan->op;
  HOP_PUT(recipe, "check.rows(args.word[%d], ", hop_add_word(recipe, limit));
}

void hop_put_indices(hop_recipe *recipe, const hop_layout *layout) {
  recipe->checking_op = layout->plan->op;
  HOP_PUT(recipe, "  static DEV i64 index(const Args &args, const Site &site) {\n    return ");
  put_index_values(recipe, layout, layout->plan->indices);
  HOP_PUT(recipe, ".at[0];\n  }\n");
}

/* ---- Loading. Node n's bits become the member `n` and its number. ---- */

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
  put_bits(recipe, plan->nodes[node].fill);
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
  bool is_shared = source.tensor && layout->lanes > 1 && is_same_in_run(plan, source);
  bool is_lowest = source.tensor && !is_shared && (!piece->below || !piece->bounds);
  if (!is_lowest) put_pieces(recipe, layout, piece->below, node);
  HOP_PUT(recipe, "    lanes = ");
  hop_put_lanes_within(recipe, layout, piece);
  if (is_lowest) {
    HOP_PUT(recipe, ";\n    in.n%d = ", node);
    hop_put_operand(recipe, layout, source, piece);
    HOP_PUT(recipe, "::read(args, site, lanes, ");
    put_bits(recipe, plan->nodes[node].fill);
    HOP_PUT(recipe, ");\n");
    return;
  }
  HOP_PUT(recipe, ";\n    overlay<%d>(in.n%d, ", hop_bounds_group(layout, piece), node);
  if (source.tensor) {
    hop_put_operand(recipe, layout, source, piece);
    HOP_PUT(recipe, is_shared ? "::read_shared(args, site, lanes)" : "::read(args, site, lanes)");
  } else {
    put_fill(recipe, plan, node);
  }
  HOP_PUT(recipe, ", lanes);\n");
}

static void put_read(hop_recipe *recipe, const hop_layout *layout, int node) {
  const hop_node *read = &layout->plan->nodes[node];
  if (is_gather(read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    hop_put_operand(recipe, layout, read->top->source, read->top);
    HOP_PUT(recipe, "::gather(args, site, args.word[%d], ",
            hop_add_word(recipe, read->top->index_step));
    put_check(recipe, layout->plan, read->top->index_limit);
    put_index_values(recipe, layout, read->top->indices);
    HOP_PUT(recipe, "));\n");
  } else if (is_by_run(layout->plan, read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_elements(recipe, layout, read->top->source);
    HOP_PUT(recipe, ";\n");
  } else {
    put_pieces(recipe, layout, read->top, node);
  }
}

static void put_load(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  HOP_PUT(recipe, "  struct Loaded {\n");
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    if (node->operation != HOP_READ) continue;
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
    if (plan->nodes[n].operation == HOP_READ) put_read(recipe, layout, n);
  HOP_PUT(recipe, "    return in;\n  }\n");
}

/* ---- Computing. Node n's values become the variable `n` and its number. ---- */

/* In an expression, %d is the slot of the node's own number. */
static const struct {
  int arguments;
  const char *expression;
} operations[] = {
    [HOP_TO_FLOAT] = {1, "a"},
    [HOP_ADD] = {2, "(u64)a + (u64)b"},
    [HOP_SUBTRACT] = {2, "a - b"},
    [HOP_MULTIPLY] = {2, "a * b"},
    [HOP_DIVIDE] = {2, "a / b"},
    [HOP_ABS] = {1, "fabs(a)"},
    [HOP_AT_MOST] = {2, "a <= b"},
    [HOP_IS_NAN] = {1, "a != a"},
    [HOP_EQUAL] = {2, "a == b"},
    [HOP_WHERE] = {3, "a ? b : c"},
    [HOP_RANDOM] = {1, "random_bits(args.constant[%d], a)"},
    [HOP_UNIFORM] = {1, "random_uniform(a, args.constant[%d])"},
    [HOP_NORMAL] = {1, "random_normal(a)"},
    [HOP_BELOW] = {1, "multiply_high((u64)a, args.constant[%d])"},
};

static void put_operation(hop_recipe *recipe, const hop_plan *plan, const hop_node *node) {
  const char *expression = operations[node->operation].expression;
  const int arguments[] = {node->a, node->b, node->c};
  int count = (int)hop_min(operations[node->operation].arguments, sizeof arguments / sizeof(int));
  HOP_PUT(recipe, "each(site, [&](");
  for (int i = 0; i < count; i++) {
    put_type(recipe, plan->nodes[arguments[i]].type);
    HOP_PUT(recipe, i + 1 < count ? " %c, " : " %c) -> ", 'a' + i);
  }
  put_type(recipe, node->type);
  HOP_PUT(recipe, " { return ");
  HOP_PUT(recipe, expression,
          strchr(expression, '%') ? hop_add_bits(recipe, node->number.integer) : 0);
  HOP_PUT(recipe, "; }");
  for (int i = 0; i < count; i++) HOP_PUT(recipe, ", n%d", arguments[i]);
  HOP_PUT(recipe, ")");
}

static void put_node(hop_recipe *recipe, const hop_plan *plan, int n) {
  const hop_node *node = &plan->nodes[n];
  HOP_PUT(recipe, "    auto n%d = ", n);
  if (node->operation == HOP_READ) {
    HOP_PUT(recipe, "decode<");
    put_dtype(recipe, node->dtype);
    HOP_PUT(recipe, ">(in.n%d)", n);
  } else if (node->operation == HOP_COUNTER) {
    hop_put_form(recipe, plan, node->form, node->form->base);
    HOP_PUT(recipe, "::counter(args, site)");
  } else if (node->operation == HOP_CONSTANT) {
    hop_scalar number = {node->type != HOP_INT64, node->number};
    HOP_PUT(recipe, "decode<");
    put_dtype(recipe, node->type);
    HOP_PUT(recipe, ">(Pack<u%d, 1>::filled(", hop_bit_count(node->type));
    put_bits(recipe, hop_scalar_bits(node->type, number));
    HOP_PUT(recipe, "))");
  } else if (node->operation == HOP_INDEX) {
    put_check(recipe, plan, node->number.integer);
    HOP_PUT(recipe, "n%d)", node->a);
  } else {
    put_operation(recipe, plan, node);
  }
  HOP_PUT(recipe, ";\n");
}

/* A map's gives the output's bits, and a fold's gives values. */
static void put_compute(hop_recipe *recipe, const hop_plan *plan) {
  HOP_PUT(recipe,
          "  static DEV auto compute(const Args &args, const Site &site, const Loaded &in,\n"
          "                          IndexCheck &check) {\n");
  if (hop_is_copy(plan)) {
    HOP_PUT(recipe, "    return in.n0;\n  }\n");
    return;
  }
  for (int n = 0; n < plan->node_count; n++) put_node(recipe, plan, n);
  HOP_PUT(recipe,
          plan->skeleton == HOP_MAP ? "    return encode<Result>(for_all_lanes(site, n%d));\n  }\n"
                                    : "    return for_all_lanes(site, n%d);\n  }\n",
          plan->node_count - 1);
}

static void put_results(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  HOP_PUT(recipe, "  typedef ");
  hop_put_operand(recipe, layout, plan->output, NULL);
  HOP_PUT(recipe, " Output;\n");
  if (hop_is_copy(plan)) return; /* so that dtypes of one width share a kernel */
  HOP_PUT(recipe, "  typedef ");
  put_dtype(recipe, plan->output.tensor->dtype);
  HOP_PUT(recipe, " Result;\n");
  if (plan->skeleton == HOP_MAP) return;

  int64_t size = plan->axes[plan->role[plan->rank - 1]].size;
  HOP_PUT_CONSTANT(recipe, "RAGGED", size % layout->lanes != 0);
  if (size % layout->lanes) HOP_PUT_WORD(recipe, "last_start", size - layout->lanes);

  bool is_sum = plan->reducer == HOP_SUM;
  HOP_PUT(recipe, is_sum              ? "  typedef Sum<"
                  : plan->ties.tensor ? "  typedef CountedExtreme<"
                                      : "  typedef Extreme<");
  put_type(recipe, hop_result_node(plan)->type);
  HOP_PUT(recipe, is_sum ? "> Total;\n" : ", %d> Total;\n", plan->reducer == HOP_MAXIMUM);
  if (!plan->ties.tensor) return;
  HOP_PUT(recipe, "  typedef ");
  hop_put_operand(recipe, layout, plan->ties, NULL);
  HOP_PUT(recipe, " Ties;\n");
}

void hop_put_formula(hop_recipe *recipe, const hop_layout *layout) {
  put_results(recipe, layout);
  put_load(recipe, layout);
  put_compute(recipe, layout->plan);
}
