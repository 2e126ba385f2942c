/* Launch rules for kernels/map.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {"hop_map", {HOP_FORMULA_FILES, "map.h"}, false};

enum { MOST_VECTORS = 4, STACK_HEIGHT = 8 };

/* Whether each layer of the outermost axis reads the same elements again, and different ones in
 * each lane. Those reads would otherwise cost more than the ones that stream. */
static bool repeats_across_layers(const hop_plan *plan) {
  if (plan->rank < 2 || plan->length[0] < STACK_HEIGHT) return false;
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++) {
    const hop_form *offset = piece->source.offset;
    if (offset && !piece->indices.tensor && !offset->step[0] && offset->step[plan->rank - 1])
      return true;
  }
  return false;
}

/* Covers `sites` sites from the point `start` on. */
static void put_part(hop_recipe *recipe, const hop_plan *plan, int lanes, int64_t start,
                     int64_t sites) {
  /* More sites for each thread keep more bytes in flight, once there are threads to spare. */
  int64_t fills = sites / hop_gpu_capacity(recipe->gpu);
  int site_bytes = lanes * (int)hop_dtype_size(plan->output.tensor->dtype);
  int vectors = fills < 2 ? 1 : (int)hop_min(2 * HOP_WIDEST_ACCESS / site_bytes, MOST_VECTORS);
  int64_t layers = plan->length[0], layer_size = plan->axes[HOP_KEPT].size / layers;
  bool is_stacked = fills >= 2 && layer_size % lanes == 0 && repeats_across_layers(plan);
  if (is_stacked) {
    vectors = STACK_HEIGHT;
    sites = hop_divide_up(layers, vectors) * (layer_size / lanes);
  }

  hop_layout layout = hop_layout_of(plan, lanes);
  hop_begin_part(recipe);
  HOP_PUT_CONSTANT(recipe, "VECTORS", vectors);
  HOP_PUT_CONSTANT(recipe, "STACKED", is_stacked);
  HOP_PUT_WORD(recipe, "count", sites);
  HOP_PUT_WORD(recipe, "start", start);
  if (is_stacked) {
    HOP_PUT_WORD(recipe, "layers", layers);
    HOP_PUT_WORD(recipe, "layer_size", layer_size);
  }
  hop_put_space(recipe, &layout);
  hop_put_formula(recipe, &layout);
  hop_end_part(recipe, hop_divide_up(sites, (int64_t)HOP_THREADS * (is_stacked ? 1 : vectors)));
}

static void put_plan(hop_recipe *recipe, const hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size;
  int lanes = hop_choose_lanes(recipe->gpu, plan, plan->output, size);
  int64_t left_over = size % lanes;
  if (left_over) put_part(recipe, plan, 1, size - left_over, left_over);
  put_part(recipe, plan, lanes, 0, size / lanes);
}

hop_status hop_gpu_map(hop_gpu_queue *gpu, hop_plan *const *plans, int count) {
  bool is_wide = false;
  for (int i = 0; i < count; i++) is_wide |= hop_needs_wide_indices(plans[i]);
  /* The wide words of two plans might not fit in the 4 KB that a kernel's arguments may take. */
  if (is_wide && count > 1) {
    HOP_TRY(hop_gpu_map(gpu, plans, 1));
    return hop_gpu_map(gpu, plans + 1, count - 1);
  }
  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, is_wide);
  /* A second result is the smaller, and its blocks go first to hide behind the others. */
  for (int i = count - 1; i >= 0; i--) put_plan(&recipe, plans[i]);
  return hop_launch(&recipe);
}
