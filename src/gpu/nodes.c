/* Writes the source that computes each node of a formula. */
#include <string.h>

#include "gpu/formula.h"

void hop_put_dtype(hop_recipe *recipe, hop_dtype dtype) {
  HOP_PUT(recipe, hop_dtypes[dtype == HOP_UINT64 ? hop_compute_type(dtype) : dtype].device_type);
}

void hop_put_type(hop_recipe *recipe, hop_dtype type) {
  HOP_PUT(recipe, type == HOP_FLOAT32   ? "float"
                  : type == HOP_FLOAT64 ? "double"
                  : type == HOP_INT32   ? "i32"
                                        : "i64");
}

static bool is_cast_of_integer(const hop_plan *plan, const hop_node *node) {
  return node->operation == HOP_CAST && plan->nodes[node->a].type == HOP_INT64;
}

/* The power 0.5 is written as a square root, so that its kernel need not hold the code of pow. */
static bool is_root(const hop_plan *plan, const hop_node *node) {
  const hop_node *b = &plan->nodes[node->b];
  return node->operation == HOP_POWER && node->type != HOP_INT64 && b->operation == HOP_CONSTANT &&
         b->number.real == 0.5;
}

static bool is_reciprocal_root(const hop_plan *plan, const hop_node *node) {
  const hop_node *b = &plan->nodes[node->b];
  return node->operation == HOP_DIVIDE && node->type == HOP_FLOAT32 && is_root(plan, b) &&
         b->number.integer == HOP_UNDER_ONE;
}

static void put_expression(hop_recipe *recipe, const hop_plan *plan, const hop_node *node) {
  const char *expression = is_root(plan, node) ? "::sqrt(radicand(a))"
                                               : hop_operations[node->operation].device_expression;
  if (node->operation == HOP_CAST) {
    HOP_PUT(recipe, "cast<");
    hop_put_dtype(recipe, node->dtype);
    HOP_PUT(recipe, ">(a)");
  } else if (node->operation == HOP_WRAP) {
    HOP_PUT(recipe, "(");
    HOP_PUT(recipe, hop_dtypes[node->dtype].c_type);
    HOP_PUT(recipe, ")a");
  } else if (node->operation == HOP_DIVIDE && node->type == HOP_FLOAT32 &&
             is_cast_of_integer(plan, &plan->nodes[node->b])) {
    HOP_PUT(recipe, "divide_by_whole(a, b)");
  } else if (node->operation == HOP_RANDOM) {
    HOP_PUT(recipe, expression, hop_add_marked(recipe, node->number.integer, &recipe->random_keys));
  } else {
    if (hop_may_be_coarse(node->operation))
      HOP_PUT(recipe, node->is_coarse && node->type == HOP_FLOAT32 ? "Coarse" : "Math");
    HOP_PUT(recipe, expression,
            strchr(expression, '%') ? hop_add_bits(recipe, node->number.integer) : 0);
  }
}

static void put_operation(hop_recipe *recipe, const hop_plan *plan, const hop_node *node) {
  int arity = hop_arity(node->operation);
  HOP_PUT(recipe, node->type == HOP_FLOAT32   ? "EACH(float, "
                  : node->type == HOP_FLOAT64 ? "EACH(double, "
                                              : "EACH(i64, ");
  put_expression(recipe, plan, node);
  HOP_PUT(recipe, ", n%d, n%d, n%d)", node->a, arity > 1 ? node->b : node->a,
          arity > 2 ? node->c : node->a);
}

static void put_constant(hop_recipe *recipe, const hop_node *node) {
  hop_scalar number = {node->type != HOP_INT64, node->number};
  HOP_PUT(recipe, "constant<");
  hop_put_dtype(recipe, node->type);
  HOP_PUT(recipe, ">(");
  uint64_t bits = hop_scalar_bits(node->type, number);
  if (bits && node->type == HOP_FLOAT32)
    HOP_PUT(recipe, "args.word[%d]", hop_add_lone_word(recipe, (int64_t)bits));
  else
    hop_put_bits(recipe, bits);
  HOP_PUT(recipe, ")");
}

/* In a plan that is one reduction, whose totals are given. */
static void put_fold(hop_recipe *recipe, const hop_plan *plan, int n) {
  hop_put_finisher(recipe, plan, (hop_reducer)plan->nodes[n].number.integer);
  int place = 0;
  for (int earlier = 0; earlier < n; earlier++) place += plan->nodes[earlier].operation == HOP_FOLD;
  hop_fold fold = hop_fold_of(plan, NULL);
  if (fold.pair.kind) place = hop_place_in_pair(&fold.pair, n);
  bool is_bundled = fold.count > 1;
  HOP_PUT(recipe,
          is_bundled ? "::of(args, site, unbundled<%d>(folded))" : "::of(args, site, folded)",
          place);
}

void hop_put_node(hop_recipe *recipe, const hop_plan *plan, int n) {
  const hop_node *node = &plan->nodes[n];
  HOP_PUT(recipe, "    auto n%d = ", n);
  if (node->operation == HOP_READ) {
    HOP_PUT(recipe, "decode<");
    hop_put_dtype(recipe, node->dtype);
    HOP_PUT(recipe, ">(in.n%d)", n);
  } else if (node->operation == HOP_COUNTER) {
    hop_put_form(recipe, plan, node->form, node->form->base);
    HOP_PUT(recipe, "::counter(args, site)");
  } else if (node->operation == HOP_CONSTANT) {
    put_constant(recipe, node);
  } else if (node->operation == HOP_FOLD) {
    put_fold(recipe, plan, n);
  } else if (node->operation == HOP_INDEX) {
    HOP_PUT(recipe, "each(site, [](i64 row) { return row; }, "); /* the check may give 32 bits */
    hop_put_check(recipe, plan, node->number.integer);
    HOP_PUT(recipe, "n%d))", node->a);
  } else if (is_reciprocal_root(plan, node)) {
    int a = plan->nodes[node->b].a;
    HOP_PUT(recipe, "EACH(float, reciprocal_root(radicand(a)), n%d, n%d, n%d)", a, a, a);
  } else if (node->operation == HOP_DIVIDE && node->type == HOP_FLOAT32 && !node->is_coarse &&
             !is_cast_of_integer(plan, &plan->nodes[node->b])) {
    HOP_PUT(recipe, "quotients(site, n%d, n%d)", node->a, node->b);
  } else {
    put_operation(recipe, plan, node);
  }
  HOP_PUT(recipe, ";\n");
}
