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

static int bit_count(hop_dtype dtype) { return (int)hop_dtype_size(dtype) * 8; }

/* ---- The space, and forms over it ---- */

void hop_put_space(hop_recipe *recipe, const hop_layout *layout) {
  static const char *const formats[] = {
      [HOP_BATCH] = "  typedef Axes<%d, %d, %d> Batch;\n",
      [HOP_ROW] = "  typedef Axes<%d, %d, %d> Row;\n",
      [HOP_REDUCED] = "  typedef Axes<%d, %d, %d> Reduced;\n",
      [HOP_KEPT] = "  typedef Axes<%d, %d, %d> Kept;\n",
  };
  const hop_plan *plan = layout->plan;
  HOP_PUT(recipe, "  typedef SiteOf<%d, %d, %d, %d> Site;\n", plan->rank, layout->lanes,
          layout->run, layout->straddles);
  for (hop_role role = HOP_BATCH; role < HOP_ROLE_COUNT; role++) {
    hop_axes axes = plan->axes[role];
    if (axes.count) HOP_PUT(recipe, formats[role], axes.first, axes.count, recipe->word_count);
    for (int axis = axes.first + axes.count - 1; axis > axes.first; axis--)
      hop_add_divisor(recipe, plan->length[axis]);
  }
}

static void put_form(hop_recipe *recipe, const hop_plan *plan, const hop_form *form) {
  enum { STORED = 2 };
  int slot = hop_add_word(recipe, form->base), axes = 0;
  int64_t inner = form->step[plan->rank - 1];
  if (hop_abs(inner) > 1) hop_add_word(recipe, inner);
  for (int axis = 0; axis < plan->rank - 1; axis++) {
    if (!form->step[axis]) continue;
    axes |= 1 << axis;
    hop_add_word(recipe, form->step[axis]);
  }
  HOP_PUT(recipe, "Form<%d, %d, %d>", slot, axes, hop_abs(inner) > 1 ? STORED : (int)inner);
}

static void put_operand(hop_recipe *recipe, const hop_layout *layout, hop_operand operand,
                        const hop_piece *piece) {
  hop_dtype dtype = operand.tensor->dtype;
  bool is_flat = hop_is_flat(layout->plan, operand.offset);
  char *data = hop_tensor_data(operand.tensor);
  if (is_flat) data += operand.offset->base * (int64_t)hop_dtype_size(dtype);
  HOP_PUT(recipe, "Operand<u%d, %d, ", bit_count(dtype), hop_add_pointer(recipe, data));
  if (is_flat)
    HOP_PUT(recipe, "Flat");
  else
    put_form(recipe, layout->plan, operand.offset);
  HOP_PUT(recipe, ", %d>", hop_access_group(layout, operand, piece));
}

static bool is_same_in_run(const hop_plan *plan, hop_operand operand) {
  return operand.offset->step[plan->rank - 1] == 0;
}

/* An expression for the operand's elements: one for each run where that will do, else each lane. */
static void put_elements(hop_recipe *recipe, const hop_layout *layout, hop_operand operand) {
  put_operand(recipe, layout, operand, NULL);
  bool by_run = is_same_in_run(layout->plan, operand);
  HOP_PUT(recipe, by_run ? "::read_runs(args, site)" : "::read(args, site)");
}

static void put_index_values(hop_recipe *recipe, const hop_layout *layout, hop_operand indices) {
  HOP_PUT(recipe, "decode<Int%d>(", bit_count(indices.tensor->dtype));
  put_elements(recipe, layout, indices);
  HOP_PUT(recipe, ")");
}

static void put_check(hop_recipe *recipe, const hop_plan *plan, int64_t limit) {
  HOP_PUT(recipe, "IndexCheck<%d, %d>", hop_add_pointer(recipe, recipe->gpu->fault_on_device),
          hop_add_bits(recipe, (uintptr_t)plan->op));
  hop_add_bits(recipe, limit);
}

void hop_put_indices(hop_recipe *recipe, const hop_layout *layout) {
  const hop_plan *plan = layout->plan;
  HOP_PUT(recipe, "  static DEV i64 index(const Args &args, const Site &site) {\n    return ");
  put_index_values(recipe, layout, plan->indices);
  HOP_PUT(recipe, ".at[0];\n  }\n  typedef ");
  put_check(recipe, plan, plan->axes[HOP_ROW].size);
  HOP_PUT(recipe, " Check;\n");
}

/* ---- Loading. Node n's bits become the member `n` and its number. ---- */

static bool is_gather(const hop_node *node) {
  return node->operation == HOP_READ && node->top && node->top->indices.tensor;
}

/* Whether a formula can take the read's elements once for each run. */
static bool is_by_run(const hop_plan *plan, const hop_node *read) {
  const hop_piece *top = read->top;
  return !hop_is_copy(plan) && top && top->source.tensor && !top->bounds && !is_gather(read) &&
         is_same_in_run(plan, top->source);
}

static void put_lanes_within(hop_recipe *recipe, const hop_layout *layout, const hop_piece *piece) {
  HOP_PUT(recipe, "    lanes = lanes_within<%d", hop_bounds_group(layout, piece));
  for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound) {
    HOP_PUT(recipe, ", Bound<");
    put_form(recipe, layout->plan, bound);
    HOP_PUT(recipe, ", %d>", hop_add_word(recipe, bound->limit));
  }
  HOP_PUT(recipe, ">(args, site);\n");
}

/* Paints the pieces from the bottom up. Each loads into registers of its own, so that no load waits
 * for another. */
static void put_pieces(hop_recipe *recipe, const hop_layout *layout, const hop_piece *piece,
                       int node, int fill) {
  if (!piece) {
    HOP_PUT(recipe, "    in.n%d = in.n%d.filled(args.constant[%d]);\n", node, node, fill);
    return;
  }
  hop_operand source = piece->source;
  bool is_shared = source.tensor && layout->lanes > 1 && is_same_in_run(layout->plan, source);
  bool is_lowest = source.tensor && !is_shared && (!piece->below || !piece->bounds);
  if (!is_lowest) put_pieces(recipe, layout, piece->below, node, fill);
  put_lanes_within(recipe, layout, piece);
  if (is_lowest) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_operand(recipe, layout, source, piece);
    HOP_PUT(recipe, "::read(args, site, lanes, args.constant[%d]);\n", fill);
    return;
  }
  HOP_PUT(recipe, "    overlay<%d>(in.n%d, ", hop_bounds_group(layout, piece), node);
  if (source.tensor) {
    put_operand(recipe, layout, source, piece);
    HOP_PUT(recipe, is_shared ? "::read_shared(args, site, lanes)" : "::read(args, site, lanes)");
  } else {
    HOP_PUT(recipe, "in.n%d.filled(args.constant[%d])", node, fill);
  }
  HOP_PUT(recipe, ", lanes);\n");
}

static void put_read(hop_recipe *recipe, const hop_layout *layout, int node) {
  const hop_node *read = &layout->plan->nodes[node];
  if (is_gather(read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_operand(recipe, layout, read->top->source, read->top);
    HOP_PUT(recipe, "::gather(args, site, in.check%d.rows(args, ", node);
    put_index_values(recipe, layout, read->top->indices);
    HOP_PUT(recipe, "), args.word[%d]);\n", hop_add_word(recipe, read->top->index_step));
  } else if (is_by_run(layout->plan, read)) {
    HOP_PUT(recipe, "    in.n%d = ", node);
    put_elements(recipe, layout, read->top->source);
    HOP_PUT(recipe, ";\n");
  } else {
    put_pieces(recipe, layout, read->top, node, hop_add_bits(recipe, read->fill));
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
            bit_count(node->dtype), n);
    if (!is_gather(node)) continue;
    HOP_PUT(recipe, "    ");
    put_check(recipe, plan, node->top->index_limit);
    HOP_PUT(recipe, " check%d;\n", n);
  }
  HOP_PUT(recipe, "  };\n  static DEV Loaded load(const Args &args, const Site &site) {\n"
                  "    Loaded in;\n    u32 lanes;\n");
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].operation == HOP_READ) put_read(recipe, layout, n);
  HOP_PUT(recipe, "    return in;\n  }\n");
}

/* ---- Computing. Node n's values become the variable `n` and its number. ---- */

/* %d is the slot of the node's own number. */
static const char *const expressions[] = {
    [HOP_TO_FLOAT] = "a",
    [HOP_ADD] = "(u64)a + (u64)b",
    [HOP_SUBTRACT] = "a - b",
    [HOP_MULTIPLY] = "a * b",
    [HOP_DIVIDE] = "a / b",
    [HOP_ABS] = "fabs(a)",
    [HOP_AT_MOST] = "a <= b",
    [HOP_IS_NAN] = "a != a",
    [HOP_EQUAL] = "a == b",
    [HOP_WHERE] = "a ? b : c",
    [HOP_INDEX] = "check.row(args, a)",
    [HOP_RANDOM] = "random_bits(args.constant[%d], a)",
    [HOP_UNIFORM] = "random_uniform(a, args.constant[%d])",
    [HOP_NORMAL] = "random_normal(a)",
    [HOP_BELOW] = "multiply_high((u64)a, args.constant[%d])",
};

static void put_operation(hop_recipe *recipe, const hop_plan *plan, const hop_node *node) {
  hop_operation operation = node->operation;
  bool has_number = operation == HOP_RANDOM || operation == HOP_UNIFORM || operation == HOP_BELOW;
  bool has_b = operation >= HOP_ADD && operation <= HOP_WHERE;
  if (operation == HOP_INDEX) {
    HOP_PUT(recipe, "[&] {\n      ");
    put_check(recipe, plan, node->number.integer);
    HOP_PUT(recipe, " check;\n      auto rows = ");
  }
  HOP_PUT(recipe, "each(site, [&](auto a, auto b, auto c) { return (");
  put_type(recipe, node->type);
  HOP_PUT(recipe, ")(");
  HOP_PUT(recipe, expressions[operation],
          has_number ? hop_add_bits(recipe, (uint64_t)node->number.integer) : 0);
  HOP_PUT(recipe, "); }, n%d, n%d, n%d)", node->a, has_b ? node->b : node->a,
          operation == HOP_WHERE ? node->c : node->a);
  if (operation == HOP_INDEX)
    HOP_PUT(recipe, ";\n      check.report(args);\n      return rows;\n    }()");
}

static void put_node(hop_recipe *recipe, const hop_plan *plan, int n) {
  const hop_node *node = &plan->nodes[n];
  HOP_PUT(recipe, "    auto n%d = ", n);
  if (node->operation == HOP_READ) {
    HOP_PUT(recipe, "decode<");
    put_dtype(recipe, node->dtype);
    HOP_PUT(recipe, ">(in.n%d)", n);
  } else if (node->operation == HOP_COUNTER) {
    put_form(recipe, plan, node->form);
    HOP_PUT(recipe, "::counter(args, site)");
  } else if (node->operation == HOP_CONSTANT) {
    hop_scalar number = {node->type != HOP_INT64, node->number};
    HOP_PUT(recipe, "decode<");
    put_dtype(recipe, node->type);
    HOP_PUT(recipe, ">(Pack<u%d, 1>::filled(args.constant[%d]))", bit_count(node->type),
            hop_add_bits(recipe, hop_scalar_bits(node->type, number)));
  } else {
    put_operation(recipe, plan, node);
  }
  HOP_PUT(recipe, ";\n");
}

/* A map's gives the output's bits, and a fold's gives values. */
static void put_compute(hop_recipe *recipe, const hop_plan *plan) {
  HOP_PUT(recipe,
          "  static DEV auto compute(const Args &args, const Site &site, const Loaded &in) {\n");
  for (int n = 0; n < plan->node_count; n++)
    if (is_gather(&plan->nodes[n])) HOP_PUT(recipe, "    in.check%d.report(args);\n", n);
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
  put_operand(recipe, layout, plan->output, NULL);
  HOP_PUT(recipe, " Output;\n");
  if (hop_is_copy(plan)) return; /* so that dtypes of one width share a kernel */
  HOP_PUT(recipe, "  typedef ");
  put_dtype(recipe, plan->output.tensor->dtype);
  HOP_PUT(recipe, " Result;\n");
  if (plan->skeleton == HOP_MAP) return;

  bool is_sum = plan->reducer == HOP_SUM;
  HOP_PUT(recipe, is_sum              ? "  typedef Sum<"
                  : plan->ties.tensor ? "  typedef CountedExtreme<"
                                      : "  typedef Extreme<");
  put_type(recipe, hop_result_node(plan)->type);
  HOP_PUT(recipe, is_sum ? "> Total;\n" : ", %d> Total;\n", plan->reducer == HOP_MAXIMUM);
  if (!plan->ties.tensor) return;
  HOP_PUT(recipe, "  typedef ");
  put_operand(recipe, layout, plan->ties, NULL);
  HOP_PUT(recipe, " Ties;\n");
}

void hop_put_formula(hop_recipe *recipe, const hop_layout *layout) {
  put_results(recipe, layout);
  put_load(recipe, layout);
  put_compute(recipe, layout->plan);
}
