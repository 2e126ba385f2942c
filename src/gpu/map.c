/* Launch rules for kernels/map.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {"hop_map", {HOP_FORMULA_FILES, "map.h"}, false};

enum { MOST_VECTORS = 4, STACK = 4, TILE_HEIGHT = 32, TILE_WIDTH = 64 };

/* What a plan's reads cost, beyond the bytes that they move. */
typedef struct reads {
  int lane_work;   /* about the loads that a further lane adds, where a vector adds none */
  int shared_axis; /* an outer axis along which some read repeats lanes that differ, or -1 */
  bool is_transposed;
} reads;

static int64_t step_bytes(const hop_piece *piece, int axis) {
  bool is_indexed = piece->indices.tensor && piece->indices.offset->step[axis];
  return hop_abs(is_indexed ? piece->index_step : piece->source.offset->step[axis]) *
         (int64_t)hop_dtype_size(piece->source.tensor->dtype);
}

static reads survey_reads(const hop_plan *plan) {
  reads r = {.shared_axis = -1};
  int last = plan->rank - 1;
  hop_layout pairs = hop_layout_of(plan, 2);
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++) {
    if (!piece->source.tensor || !step_bytes(piece, last)) continue;
    r.lane_work += hop_access_group(&pairs, piece->source, piece) == 1;
    if (!last) continue;
    r.is_transposed |= step_bytes(piece, last) >= HOP_SECTOR_BYTES && step_bytes(piece, last - 1) &&
                       step_bytes(piece, last - 1) < HOP_SECTOR_BYTES;
    for (int axis = 0; axis < last && !hop_is_copy(plan); axis++) {
      if (step_bytes(piece, axis)) continue;
      r.lane_work++;
      if (plan->length[axis] >= STACK) r.shared_axis = axis;
    }
  }
  return r;
}

/* How a plan's points are dealt to threads. */
typedef struct deal {
  const hop_plan *plan;
  int lanes, stack;
  int tile_height;       /* 0 for no tiles */
  int64_t small_threads; /* the most that count as a small launch */
} deal;

/* A small map ends soonest with a small block on each of half the multiprocessors: few of them then
 * fetch the arguments, and no two waves share a scheduler. Costly lanes are spread further. */
static deal choose_deal(const hop_gpu_queue *gpu, hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size, multiprocessors = gpu->properties.multiprocessors;
  reads r = survey_reads(plan);
  deal d = {plan, .stack = 1, .small_threads = multiprocessors * HOP_THREADS / 4};
  if (r.is_transposed && size >= hop_gpu_capacity(gpu) / 4 &&
      plan->length[plan->rank - 2] >= TILE_HEIGHT / 2 &&
      plan->length[plan->rank - 1] >= TILE_WIDTH * 3 / 4)
    return (deal){plan, .lanes = 1, .stack = 1,
                  .tile_height = size < hop_gpu_capacity(gpu) * 1 ? TILE_HEIGHT / 2 : TILE_HEIGHT};
  int64_t spread = d.small_threads * (r.lane_work > 1 && hop_is_copy(plan) ? 8
                                      : r.lane_work                        ? 4
                                                                           : 1);
  if (r.lane_work) d.small_threads *= 2;
  if (r.shared_axis >= 0 && size >= hop_gpu_capacity(gpu) * 1) {
    hop_make_outermost(plan, r.shared_axis);
    d.stack = plan->length[0] < 2 * (int64_t)STACK ? (int)plan->length[0] : STACK;
  }
  if (d.stack > 1) spread *= 2;
  d.lanes = hop_choose_lanes(plan, plan->output, hop_divide_up(size / d.stack, spread));

  /* A part for the points left over costs a small map more than fewer lanes do. */
  int even = (int)hop_min(size & -size, d.lanes);
  if (size / even <= multiprocessors * 3 * HOP_THREADS) d.lanes = even;
  /* The sites of a stack are a whole number of sites apart. */
  while (d.stack > 1 && plan->length[0] < (int64_t)d.stack * d.lanes * 8 &&
         size / plan->length[0] % d.lanes)
    d.lanes /= 2;
  return d;
}

/* Returns the number of sites that threads take, with those past the end. */
static int64_t put_stack(hop_recipe *recipe, const deal *d, int64_t sites) {
  int64_t layer_size = d->plan->axes[HOP_KEPT].size / d->plan->length[0];
  int64_t layers = hop_divide_up(d->plan->length[0], d->stack);
  if (layer_size % d->lanes) layers = hop_divide_up(layers, d->lanes) * d->lanes;
  HOP_PUT_WORD(recipe, "count", layers * layer_size / d->lanes);
  HOP_PUT_WORD(recipe, "layers", layers);
  HOP_PUT_WORD(recipe, "stride", layers * layer_size);
  HOP_PUT_WORD(recipe, "end", sites * d->lanes);
  return layers * layer_size / d->lanes * d->stack;
}

static void begin_part(hop_recipe *recipe, const deal *d, int vectors) {
  hop_layout layout = hop_layout_of(d->plan, d->lanes);
  hop_begin_part(recipe);
  HOP_PUT_CONSTANT(recipe, "VECTORS", vectors);
  HOP_PUT_CONSTANT(recipe, "STACKED", d->stack > 1);
  HOP_PUT_CONSTANT(recipe, "TILE", d->tile_height);
  hop_put_space(recipe, &layout);
  hop_put_formula(recipe, &layout);
}

static void put_tiles(hop_recipe *recipe, const deal *d) {
  int64_t columns = d->plan->length[d->plan->rank - 1],
          rows = d->plan->axes[HOP_KEPT].size / columns;
  int64_t along = hop_divide_up(columns, TILE_WIDTH),
          tiles = hop_divide_up(rows, d->tile_height) * along;
  begin_part(recipe, d, d->tile_height * TILE_WIDTH / HOP_THREADS);
  HOP_PUT_WORD(recipe, "rows", rows);
  HOP_PUT_WORD(recipe, "columns", columns);
  HOP_PUT_DIVISOR(recipe, "Along", along, tiles);
  hop_end_part(recipe, tiles);
}

/* Covers `sites` sites from the point `start` on. */
static void put_part(hop_recipe *recipe, const deal *d, int64_t start, int64_t sites) {
  /* More sites for each thread keep more bytes in flight, once there are threads to spare. */
  int site_bytes = d->lanes * (int)hop_dtype_size(d->plan->output.tensor->dtype);
  int vectors = d->stack;
  if (d->stack == 1 && sites >= hop_gpu_capacity(recipe->gpu) * 3 / 4)
    vectors = (int)hop_min(2 * HOP_WIDEST_ACCESS / site_bytes, MOST_VECTORS);

  begin_part(recipe, d, vectors);
  if (start)
    HOP_PUT_WORD(recipe, "start", start);
  else
    HOP_PUT(recipe, "  static DEV Index start(const Args &) { return 0; }\n");
  if (d->stack == 1) HOP_PUT_WORD(recipe, "count", sites);
  int64_t turns = d->stack > 1 ? put_stack(recipe, d, sites) : sites;
  hop_end_part(recipe, hop_divide_up(turns, (int64_t)vectors * recipe->threads));
}

hop_status hop_gpu_map(hop_gpu_queue *gpu, hop_plan *const *plans, int count) {
  bool is_wide = false;
  for (int i = 0; i < count; i++) is_wide |= hop_needs_wide_indices(plans[i]);
  /* The wide words of two plans might not fit in a kernel's arguments. */
  if (is_wide && count > 1) {
    HOP_TRY(hop_gpu_map(gpu, plans, 1));
    return hop_gpu_map(gpu, plans + 1, count - 1);
  }
  deal deals[HOP_MAX_PLANS];
  bool is_small = true;
  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, is_wide);
  for (int i = 0; i < count; i++) {
    deals[i] = choose_deal(gpu, plans[i]);
    is_small &= plans[i]->axes[HOP_KEPT].size / deals[i].lanes <= deals[i].small_threads;
    if (deals[i].stack > 1) recipe.resident = 512;
  }
  if (is_small) recipe.threads /= 2;
  /* A second result is the smaller, and its blocks go first to hide behind the others. */
  for (int i = count - 1; i >= 0; i--) {
    int64_t size = plans[i]->axes[HOP_KEPT].size, left_over = size % deals[i].lanes;
    if (left_over)
      put_part(&recipe, &(deal){plans[i], .lanes = 1, .stack = 1}, size - left_over, left_over);
    if (deals[i].tile_height)
      put_tiles(&recipe, &deals[i]);
    else
      put_part(&recipe, &deals[i], 0, size / deals[i].lanes);
  }
  return hop_launch(&recipe);
}
