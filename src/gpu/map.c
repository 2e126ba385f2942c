/* Launch rules for kernels/map.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {"hop_map", {HOP_FORMULA_FILES, "map.h"}, false};

enum { MOST_VECTORS = 4, STACK_HEIGHT = 8, BAND_HEIGHT = 16, SECTOR_BYTES = 32 };

static bool any_read(const hop_plan *plan, bool (*test)(const hop_plan *, const hop_piece *)) {
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->source.tensor && test(plan, piece)) return true;
  return false;
}

static int64_t step_bytes(const hop_piece *piece, int axis) {
  return hop_abs(piece->source.offset->step[axis]) *
         (int64_t)hop_dtype_size(piece->source.tensor->dtype);
}

/* Each layer of the outermost axis reads the same elements again, and others in each lane. */
static bool repeats_across_layers(const hop_plan *plan, const hop_piece *piece) {
  return plan->rank > 1 && plan->length[0] >= STACK_HEIGHT && !piece->indices.tensor &&
         !step_bytes(piece, 0) && step_bytes(piece, plan->rank - 1);
}

/* Each lane reads a sector of its own. */
static bool is_scattered(const hop_plan *plan, const hop_piece *piece) {
  return step_bytes(piece, plan->rank - 1) >= SECTOR_BYTES;
}

static bool is_transposed(const hop_plan *plan, const hop_piece *piece) {
  return plan->rank > 1 && is_scattered(plan, piece) && step_bytes(piece, plan->rank - 2) &&
         step_bytes(piece, plan->rank - 2) < SECTOR_BYTES;
}

/* Covers `sites` sites from the point `start` on. */
static void put_part(hop_recipe *recipe, const hop_plan *plan, int lanes, int64_t start,
                     int64_t sites) {
  int64_t size = plan->axes[HOP_KEPT].size;
  int64_t layers = plan->length[0], layer_size = size / layers;
  int64_t row_size = plan->length[plan->rank - 1], rows = size / row_size;
  /* More sites for each thread keep more bytes in flight, once there are threads to spare. */
  bool is_large = sites >= hop_gpu_capacity(recipe->gpu) * 4 / 4;
  int site_bytes = lanes * (int)hop_dtype_size(plan->output.tensor->dtype);
  int vectors = is_large ? (int)hop_min(2 * HOP_WIDEST_ACCESS / site_bytes, MOST_VECTORS) : 1;
  bool is_banded = !start && rows >= BAND_HEIGHT && row_size >= 8 * (int64_t)lanes &&
                   any_read(plan, is_transposed);
  bool is_stacked =
      is_large && !is_banded && layer_size % lanes == 0 && any_read(plan, repeats_across_layers);
  int64_t threads = 0, along = hop_divide_up(row_size, lanes);
  if (is_stacked) {
    vectors = STACK_HEIGHT;
    threads = sites = hop_divide_up(layers, vectors) * (layer_size / lanes);
  } else {
    int64_t dealt = is_banded ? hop_divide_up(rows, BAND_HEIGHT) * BAND_HEIGHT * along : sites;
    threads = hop_divide_up(dealt, vectors);
  }

  hop_layout layout = hop_layout_of(plan, lanes);
  hop_begin_part(recipe);
  HOP_PUT_CONSTANT(recipe, "VECTORS", vectors);
  HOP_PUT_CONSTANT(recipe, "STACKED", is_stacked);
  HOP_PUT_CONSTANT(recipe, "BANDED", is_banded ? BAND_HEIGHT : 0);
  hop_put_space(recipe, &layout);
  hop_put_formula(recipe, &layout);
  HOP_PUT_WORD(recipe, "count", sites);
  if (start)
    HOP_PUT_WORD(recipe, "start", start);
  else
    HOP_PUT(recipe, "  static DEV Index start(const Args &) { return 0; }\n");
  if (is_stacked) {
    HOP_PUT_WORD(recipe, "layers", layers);
    HOP_PUT_WORD(recipe, "layer_size", layer_size);
  }
  if (is_banded) {
    HOP_PUT_WORD(recipe, "rows", rows);
    HOP_PUT_WORD(recipe, "row_size", row_size);
    HOP_PUT_DIVISOR(recipe, "Along", along, size);
  }
  hop_end_part(recipe, hop_divide_up(threads, recipe->threads));
}

/* A small map ends soonest with one small block on each of half the multiprocessors: few of them
 * then fetch the arguments, and no two waves share a scheduler. Scattered reads want all caches. */
static int64_t small_blocks(const hop_gpu_queue *gpu, const hop_plan *plan) {
  return hop_divide_up(
      (int64_t)gpu->properties.multiprocessors * (any_read(plan, is_scattered) ? 4 : 2), 4);
}

static int lanes_for(const hop_gpu_queue *gpu, const hop_plan *plan, int threads) {
  int64_t size = plan->axes[HOP_KEPT].size;
  int lanes =
      hop_choose_lanes(plan, plan->output, hop_divide_up(size, small_blocks(gpu, plan) * threads));
  /* A part for the points left over costs a small map more than fewer lanes do. */
  int even = (int)hop_min(size & -size, lanes);
  return size / even <= (int64_t)gpu->properties.multiprocessors * 2 * HOP_THREADS ? even : lanes;
}

static int threads_for(const hop_gpu_queue *gpu, const hop_plan *plan) {
  int threads = HOP_THREADS / 2;
  int64_t sites = plan->axes[HOP_KEPT].size / hop_min(lanes_for(gpu, plan, threads), 8);
  return sites <= small_blocks(gpu, plan) * threads ? threads
         : sites <= hop_gpu_capacity(gpu)           ? HOP_THREADS
                                                    : HOP_THREADS;
}

static void put_plan(hop_recipe *recipe, const hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size;
  int lanes = lanes_for(recipe->gpu, plan, recipe->threads);
  int64_t left_over = size % lanes;
  if (left_over) put_part(recipe, plan, 1, size - left_over, left_over);
  put_part(recipe, plan, lanes, 0, size / lanes);
}

hop_status hop_gpu_map(hop_gpu_queue *gpu, hop_plan *const *plans, int count) {
  bool is_wide = false;
  for (int i = 0; i < count; i++) is_wide |= hop_needs_wide_indices(plans[i]);
  /* The wide words of two plans might not fit in a kernel's arguments. */
  if (is_wide && count > 1) {
    HOP_TRY(hop_gpu_map(gpu, plans, 1));
    return hop_gpu_map(gpu, plans + 1, count - 1);
  }
  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, is_wide);
  recipe.threads = threads_for(gpu, plans[0]);
  /* A second result is the smaller, and its blocks go first to hide behind the others. */
  for (int i = count - 1; i >= 0; i--) put_plan(&recipe, plans[i]);
  return hop_launch(&recipe);
}
