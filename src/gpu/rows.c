/* Launch rules for kernels/rows.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/row_formula.h"
#include "gpu/row_schedule.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {
    "hop_rows", {HOP_FORMULA_FILES, "totals.h", "pairs.h", "skew.h", "team.h", "rows.h"}, true};

enum {
  MOST_MAILBOX_BYTES = 16 << 20, /* which a context keeps for good */
  MOST_SHARED_BYTES = 48 << 10,  /* that any device gives a block */
};

static bool is_sum(const hop_node *fold) {
  return fold->number.integer == HOP_SUM || fold->number.integer == HOP_MEAN;
}

/* Whether the plan needs no more on chip than a reduction does: it has one fold, a pair, or a few
 * like sums of which none waits for another, and no store for each point waits for them. */
static bool is_reduction(const hop_plan *plan) {
  bool follows_fold[HOP_MAX_NODES];
  hop_mark_followers_of_folds(plan, follows_fold);
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    if (store->sums_rows || (hop_is_per_point(plan, store) && follows_fold[store->node]))
      return false;
  if (hop_fold_of(plan, NULL).pair.kind) return true;
  const hop_node *first = NULL;
  size_t total_bytes = 0;
  for (const hop_node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
    if (node->operation != HOP_FOLD) continue;
    if (follows_fold[node->a] ||
        (first && !(is_sum(first) && is_sum(node) && first->type == node->type)))
      return false;
    first = first ? first : node;
    total_bytes += hop_dtype_size(node->type);
  }
  return first && total_bytes <= HOP_LARGEST_TOTAL;
}

/* Of all the folds of one row, allowing for padding between totals of different widths. */
static int64_t total_words(const hop_row_schedule *s) {
  const hop_plan *plan = s->layout.plan;
  int folds = 0, words = 1;
  for (const hop_node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
    bool is_fold = node->operation == HOP_FOLD;
    bool has_exponent = is_fold && node->number.integer == HOP_PRODUCT && hop_is_float(node->type);
    folds += is_fold + has_exponent;
    if (has_exponent || (is_fold && node->type != HOP_FLOAT32)) words = 2;
    if (s->passes.nodes[node - plan->nodes].pair.kind == HOP_MOMENTS)
      folds += 2; /* which take 4 words */
  }
  return (int64_t)folds * words * (plan->role[plan->rank - 1] == HOP_KEPT ? s->layout.lanes : 1);
}

static int64_t room_words(const hop_row_schedule *s) {
  return s->parts > 1 ? 1 + total_words(s) * s->parts : 0;
}

/* The type of the stores that sum, or HOP_INT64 unless they have one float type. */
static hop_dtype partial_type(const hop_plan *plan) {
  hop_dtype type = HOP_FLOAT32;
  for (int i = 0, seen = 0; i < plan->store_count; i++) {
    if (!plan->stores[i].sums_rows) continue;
    hop_dtype own = plan->nodes[plan->stores[i].node].type;
    type = !seen++ || own == type ? own : HOP_INT64;
  }
  return type;
}

static void put_team(hop_recipe *recipe, const hop_row_schedule *s) {
  bool is_guarded = s->layout.anchor || s->length != s->parts * s->team * s->sites;
  HOP_PUT_CONSTANT(recipe, "TEAM", s->team);
  HOP_PUT_CONSTANT(recipe, "SPACING", s->spacing);
  HOP_PUT_CONSTANT(recipe, "SITES", s->sites);
  HOP_PUT_CONSTANT(recipe, "GUARDED", is_guarded);
  HOP_PUT_CONSTANT(recipe, "SKEWED", s->layout.anchor != NULL);
  HOP_PUT_CONSTANT(recipe, "SPLIT", s->parts > 1);
  HOP_PUT_CONSTANT(recipe, "TOTAL_WORDS", total_words(s));
  HOP_PUT_WORD(recipe, "rows", s->rows);
  if (s->layout.anchor)
    hop_put_anchor(recipe, &s->layout);
  else if (is_guarded || s->parts > 1)
    HOP_PUT_WORD(recipe, "length", s->length);
  else
    HOP_PUT(recipe, "  static DEV Index length(const Args &) { return TEAM * SITES; }\n");
  if (s->parts == 1) return;
  HOP_PUT_POINTER(recipe, "u64", "mailbox", recipe->gpu->mailbox);
  HOP_PUT_WORD(recipe, "room_words", room_words(s));
  HOP_PUT_WORD(recipe, "parts", s->parts);
  HOP_PUT_DIVISOR(recipe, "Parts", s->parts, s->tiles * s->parts);
}

static void write_recipe(hop_recipe *recipe, hop_gpu_queue *gpu, const hop_row_schedule *s,
                         const void *partials) {
  const hop_plan *plan = s->layout.plan;
  int sums = s->passes.column_sums;
  hop_recipe_begin(recipe, gpu, &kernel, hop_needs_wide_indices(plan));
  recipe->threads = s->threads;
  recipe->resident = s->resident;
  hop_begin_part(recipe);
  put_team(recipe, s);
  HOP_PUT_CONSTANT(recipe, "COLUMN_SUMS", sums);
  HOP_PUT_CONSTANT(recipe, "LOOKS_AHEAD", s->ahead > 0);
  HOP_PUT(recipe, "  typedef ");
  hop_put_type(recipe, partial_type(plan));
  HOP_PUT(recipe, " Partial;\n");
  if (sums || s->stretch) HOP_PUT_POINTER(recipe, "Partial", "partials", partials);
  if (sums) HOP_PUT_WORD(recipe, "stride", s->stride);
  if (sums || s->ahead) HOP_PUT_WORD(recipe, "tiles", s->tiles);
  if (s->ahead) HOP_PUT_WORD(recipe, "ahead", s->ahead);
  hop_put_space(recipe, &s->layout);
  if (s->ahead) hop_put_row_prefetches(recipe, &s->layout, &s->passes);
  hop_put_row_formula(recipe, &s->layout, &s->passes, s->stretch);
  hop_end_part(recipe, (sums ? s->stride : s->tiles) * s->parts);
}

/* What kernels/team.h and the column sums take. */
static int64_t shared_bytes(const hop_gpu_queue *gpu, const hop_row_schedule *s) {
  int wave = gpu->properties.wave_size;
  int64_t posts = s->team * s->spacing > wave ? 2 * (s->threads / wave) * s->spacing : 0;
  int64_t sums = s->passes.column_sums && s->threads > s->team ? s->threads * s->layout.lanes : 0;
  return (posts * total_words(s) + s->threads / wave) * 4 +
         sums * (int64_t)hop_dtype_size(partial_type(s->layout.plan));
}

bool hop_gpu_can_keep_rows(const hop_gpu_queue *gpu, const hop_plan *plan) {
  enum { SPARE_LINES = 8, SPARE_BYTES = 64 }; /* for what a launch adds */
  if (is_reduction(plan)) return true;
  hop_row_schedule s;
  if (plan->rank > HOP_MAX_RANK || !hop_is_float(partial_type(plan)) ||
      !hop_schedule_rows(gpu, plan, &s) || s.tiles * room_words(&s) > MOST_MAILBOX_BYTES / 8 ||
      shared_bytes(gpu, &s) > MOST_SHARED_BYTES)
    return false;
  /* Each block reads every letter, which must cost less than reading its own part again. */
  if (room_words(&s) * 2 > s.threads * s.sites * s.site_registers + 2) return false;
  /* Passes repeat parts of the formula, so only writing it tells whether it fits. */
  hop_recipe recipe;
  write_recipe(&recipe, (hop_gpu_queue *)gpu, &s, NULL);
  return recipe.line_count + SPARE_LINES <= HOP_MAX_LINES &&
         recipe.argument_bytes + SPARE_BYTES <= HOP_MAX_ARGUMENT_BYTES;
}

/* ---- Stores that sum. The kernel leaves partial sums, which a reduction adds up. ---- */

/* Those of each store form a dense tensor, with an axis for each of the plan's. Column sums have a
 * layer for each block in place of the rows, and the others a value for each stretch. */
static hop_shape partial_shape(const hop_row_schedule *s) {
  const hop_plan *plan = s->layout.plan;
  hop_shape shape = {0};
  for (int axis = 0; axis < plan->rank; axis++) {
    bool is_gone = s->passes.column_sums && plan->role[axis] == HOP_KEPT;
    shape.length[shape.rank++] = !is_gone ? plan->length[axis] : axis ? 1 : s->stride;
  }
  if (s->stretch) shape.length[shape.rank - 1] /= (int64_t)s->stretch * s->layout.lanes;
  return shape;
}

static bool sum_alike(const hop_plan *plan, const hop_form *a, const hop_form *b) {
  for (int axis = 0; axis < plan->rank; axis++)
    if (!a->step[axis] != !b->step[axis]) return false;
  return true;
}

/* Takes as many stores from `store` on as one reduction can. `done` counts them. */
static hop_status finish_sums(hop_gpu_queue *gpu, const hop_row_schedule *s,
                              const hop_tensor *partials, int *store, int *done) {
  const hop_plan *rows = s->layout.plan;
  while (!rows->stores[*store].sums_rows) ++*store;
  const hop_form *first = rows->stores[*store].destination.offset;
  hop_shape shape = partial_shape(s);
  hop_plan plan;
  hop_plan_begin(&plan, rows->op, HOP_ROWS, &shape);
  for (int axis = 0; axis < shape.rank; axis++)
    if (!first->step[axis]) plan.role[axis] = HOP_REDUCED;
  int most = HOP_LARGEST_TOTAL / (int)hop_dtype_size(partials->dtype);
  for (; *store < rows->store_count && plan.store_count < most; ++*store) {
    if (!rows->stores[*store].sums_rows) continue;
    hop_operand to = rows->stores[*store].destination;
    if (!sum_alike(rows, to.offset, first)) break;
    hop_form *source = hop_add_form(&plan, (*done)++ * hop_shape_size(&shape));
    hop_form *destination = hop_add_form(&plan, 0);
    hop_row_major_strides(&shape, source->step);
    *destination = *to.offset;
    int read = hop_add_read(&plan, (hop_operand){partials, source});
    hop_node fold = {HOP_FOLD, partials->dtype, read, .number.integer = HOP_SUM};
    plan.stores[plan.store_count++] =
        (hop_store){{to.tensor, destination}, .node = hop_add_node(&plan, fold)};
  }
  hop_arrange_for_running(&plan);
  return hop_gpu_reduce(gpu, &plan);
}

static hop_status launch_with_sums(hop_gpu_queue *gpu, const hop_row_schedule *s) {
  int sums = s->passes.column_sums + s->passes.stretch_sums;
  hop_shape each = partial_shape(s), all = {1, {sums * hop_shape_size(&each)}};
  hop_tensor *partials;
  HOP_TRY(hop_tensor_create(&gpu->queue, &all, partial_type(s->layout.plan), NULL, &partials));
  hop_recipe recipe;
  write_recipe(&recipe, gpu, s, hop_tensor_data(partials));
  hop_status status = hop_launch(&recipe);
  for (int store = 0, done = 0; done < sums && status == HOP_OK;)
    status = finish_sums(gpu, s, partials, &store, &done);
  hop_tensor_release(partials);
  return status;
}

hop_status hop_gpu_rows(hop_gpu_queue *gpu, hop_plan *plan) {
  if (is_reduction(plan)) return hop_gpu_reduce(gpu, plan);
  hop_row_schedule s;
  if (!hop_schedule_rows(gpu, plan, &s))
    return hop_refuse(gpu->queue.context, "the rows are too long for one kernel");
  HOP_TRY(hop_gpu_reserve_mailbox(gpu, s.tiles * room_words(&s) * sizeof(uint64_t)));
  if (s.passes.column_sums || s.stretch) return launch_with_sums(gpu, &s);
  hop_recipe recipe;
  write_recipe(&recipe, gpu, &s, NULL);
  return hop_launch(&recipe);
}
