#include "gpu/deal.h"

#include "core/numeric.h"

enum { MOST_VECTORS = 4, STACK = 4, TILE_HEIGHT = 32 };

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

/* Tiles need enough work to pay for their barrier, and rows that mostly fill them. */
static int tile_height(const hop_gpu_queue *gpu, const hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size, capacity = hop_gpu_capacity(gpu);
  if (size < capacity / 4 || plan->length[plan->rank - 2] < TILE_HEIGHT / 2 ||
      plan->length[plan->rank - 1] < HOP_TILE_WIDTH * 3 / 4)
    return 0;
  return size < capacity ? TILE_HEIGHT / 2 : TILE_HEIGHT;
}

/* A small map ends soonest with a small block on each of half the multiprocessors: few of them then
 * fetch the arguments, and no two waves share a scheduler. */
static int64_t fewest_threads(const hop_gpu_queue *gpu) {
  return (int64_t)gpu->properties.multiprocessors * HOP_THREADS / 4;
}

/* Lanes grow once `threads` would not be enough. */
static int lanes_for(const hop_gpu_queue *gpu, const hop_plan *plan, int64_t threads) {
  int64_t size = plan->axes[HOP_KEPT].size;
  int lanes = hop_choose_lanes(plan, plan->output, hop_divide_up(size, threads));
  /* A part for the points left over costs a small map more than fewer lanes do. */
  int even = (int)hop_min(size & -size, lanes);
  return size / even <= 3 * (int64_t)gpu->properties.multiprocessors * HOP_THREADS ? even : lanes;
}

static hop_deal stack(const hop_gpu_queue *gpu, hop_plan *plan, int axis) {
  hop_make_outermost(plan, axis);
  int64_t layers = plan->length[0], layer_size = plan->axes[HOP_KEPT].size / layers;
  int height = layers < 2 * (int64_t)STACK ? (int)layers : STACK;
  int lanes = lanes_for(gpu, plan, 8 * fewest_threads(gpu) * height);
  /* A stack's sites are a whole number of sites apart. Many layers can be rounded to make it so. */
  while (layer_size % lanes && layers < 8 * (int64_t)height * lanes) lanes /= 2;
  return (hop_deal){plan, lanes, .vectors = height, .is_stacked = true};
}

hop_deal hop_choose_deal(const hop_gpu_queue *gpu, hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size, capacity = hop_gpu_capacity(gpu);
  reads r = survey_reads(plan);
  int height = r.is_transposed ? tile_height(gpu, plan) : 0;
  if (height)
    return (hop_deal){plan, 1, .vectors = height * HOP_TILE_WIDTH / HOP_THREADS,
                      .tile_height = height};
  if (r.shared_axis >= 0 && size >= capacity) return stack(gpu, plan, r.shared_axis);

  /* Costly lanes are spread over more threads. */
  int spread = !r.lane_work ? 1 : r.lane_work > 1 && hop_is_copy(plan) ? 8 : 4;
  hop_deal deal = {plan, lanes_for(gpu, plan, spread * fewest_threads(gpu)), .vectors = 1};
  int64_t sites = size / deal.lanes;
  deal.is_small = sites <= hop_min(spread, 2) * fewest_threads(gpu);
  /* More sites for each thread keep more bytes in flight, once there are threads to spare. */
  int site_bytes = deal.lanes * (int)hop_dtype_size(plan->output.tensor->dtype);
  if (sites >= capacity * 3 / 4)
    deal.vectors = (int)hop_min(2 * HOP_WIDEST_ACCESS / site_bytes, MOST_VECTORS);
  return deal;
}
