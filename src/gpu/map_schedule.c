#include "gpu/map_schedule.h"

#include "core/numeric.h"

enum { MOST_VECTORS = 4, STACK = 4, TILE_HEIGHT = 32 };
enum { HEAVY = 16 };    /* instructions for a point, from which they matter beside its bytes */
enum { FUNCTION = 10 }; /* and those of one such as exp */

/* One that is longer than a power is bound by its arithmetic, and needs the registers. */
enum { LONG_FORMULA = 5 * HEAVY };

/* What a plan's reads cost, beyond the bytes that they move. */
typedef struct reads {
  int lane_work;   /* about the loads that a further lane adds, where a vector adds none */
  int shared_axis; /* an outer axis along which some read repeats lanes that differ, or -1 */
  int woven_axis;  /* a short outer axis whose layers share the sectors of some read, or -1 */
  int64_t stride;  /* the longest lane_stride among the reads that most points make */
  bool is_stepped; /* whether a read takes only some of each sector's elements */
  int repeats;     /* of reads, along outer axes */
  int widest;      /* the bytes of an element, among the reads that no outer axis repeats */
  const hop_piece *transposed;
  int transposed_read;
} reads;

static int64_t step_bytes(const hop_piece *piece, int axis) {
  bool is_indexed = piece->indices.tensor && piece->indices.offset->step[axis];
  return hop_abs(is_indexed ? piece->index_step : piece->source.offset->step[axis]) *
         (int64_t)hop_dtype_size(piece->source.tensor->dtype);
}

static int64_t points_inside(const hop_plan *plan, int axis) {
  int64_t inside = 1;
  for (int inner = axis + 1; inner < plan->rank; inner++) inside *= plan->length[inner];
  return inside;
}

/* A stack breaks a map up along its axis, so what lies inside of that must be long. */
static bool can_stack(const hop_plan *plan, int axis) {
  return points_inside(plan, axis) >= HOP_THREADS / 2 || axis == 0;
}

/* The bytes from one lane's element to the next one's, where fewer lanes would let a wave's load
 * touch fewer lines. Else 0. */
static int64_t lane_stride(const hop_plan *plan, const hop_piece *piece) {
  int last = plan->rank - 1;
  int64_t step = step_bytes(piece, last);
  int64_t width = (int64_t)hop_dtype_size(piece->source.tensor->dtype);
  bool is_short = plan->length[last] < HOP_TILE_WIDTH;
  if (piece->indices.tensor && piece->indices.offset->step[last]) {
    /* A row's picks share its elements, unless each lane has a row of its own. */
    int64_t own = hop_abs(piece->source.offset->step[last]) * width;
    int64_t spread = own ? own : step * piece->index_limit / plan->length[last];
    if (spread >= HOP_SECTOR_BYTES / 2) return hop_min(spread, HOP_SECTOR_BYTES);
    return is_short || width >= 4 ? 0 : (int64_t)hop_dtype_size(piece->indices.tensor->dtype);
  }
  /* A wave spans several short rows, and those may share the sectors. */
  if (last && is_short && step_bytes(piece, last - 1))
    step = hop_min(step, step_bytes(piece, last - 1));
  return step > width && step < HOP_LINE_BYTES ? step : 0;
}

static void survey_woven(const hop_plan *plan, const hop_piece *piece, reads *r) {
  int last = plan->rank - 1;
  for (int axis = 0; axis < last; axis++) {
    int64_t step = step_bytes(piece, axis);
    bool shares_sectors = step && step < hop_min(step_bytes(piece, last), HOP_SECTOR_BYTES);
    if (shares_sectors && plan->length[axis] < 2 * (int64_t)STACK && can_stack(plan, axis))
      r->woven_axis = axis;
  }
}

static void survey_piece(const hop_plan *plan, int read, const hop_piece *piece, reads *r) {
  int last = plan->rank - 1;
  if (!piece->source.tensor || !step_bytes(piece, last)) return;
  hop_layout pairs = hop_layout_of(plan, 2);
  r->lane_work += hop_access_group(&pairs, piece->source, piece) == 1;
  if (last && step_bytes(piece, last) >= HOP_SECTOR_BYTES && step_bytes(piece, last - 1) &&
      step_bytes(piece, last - 1) < HOP_SECTOR_BYTES) {
    r->transposed = piece;
    r->transposed_read = read;
  }
  int64_t width = (int64_t)hop_dtype_size(piece->source.tensor->dtype);
  r->is_stepped |=
      width >= 4 && step_bytes(piece, last) > width && step_bytes(piece, last) < HOP_SECTOR_BYTES;
  if (!piece->bounds || 2 * hop_tensor_numel(piece->source.tensor) >= plan->axes[HOP_KEPT].size)
    r->stride = hop_max(r->stride, lane_stride(plan, piece));
  survey_woven(plan, piece, r);
  bool repeats = false;
  for (int axis = 0; axis < last && !hop_is_copy(plan); axis++) {
    if (step_bytes(piece, axis)) continue;
    repeats = true;
    r->repeats++;
    int64_t to_beat = r->shared_axis < 0 ? 0 : hop_min(plan->length[r->shared_axis], STACK);
    if (can_stack(plan, axis) && plan->length[axis] >= to_beat) r->shared_axis = axis;
  }
  if (!repeats) r->widest = (int)hop_max(r->widest, width);
}

static reads survey_reads(const hop_plan *plan) {
  reads r = {.shared_axis = -1, .woven_axis = -1};
  for (int n = 0; n < plan->node_count; n++)
    if (plan->nodes[n].operation == HOP_READ)
      for (const hop_piece *piece = plan->nodes[n].top; piece; piece = piece->below)
        survey_piece(plan, n, piece, &r);
  if (r.repeats > 2) r.lane_work += r.repeats; /* fewer hide behind the read that does not repeat */
  return r;
}

/* The lanes that both sides of a tile can move in one access. */
static int tile_lanes(hop_plan *plan, const hop_piece *transposed) {
  hop_layout writing = hop_layout_of(plan, HOP_MAX_LANES);
  int lanes = (int)hop_min(writing.run, hop_access_group(&writing, plan->output, NULL));
  hop_swap_last_axes(plan);
  hop_layout reading = hop_layout_of(plan, lanes);
  reading.is_turned = true;
  lanes = hop_access_group(&reading, transposed->source, transposed);
  hop_swap_last_axes(plan);
  return lanes;
}

/* Tiles need enough work to pay for their barrier, and rows that mostly fill them. */
static bool suits_tiles(const hop_gpu_queue *gpu, const hop_plan *plan) {
  return plan->axes[HOP_KEPT].size >= hop_gpu_capacity(gpu) / 4 &&
         plan->length[plan->rank - 2] >= TILE_HEIGHT / 2 &&
         plan->length[plan->rank - 1] >= HOP_TILE_WIDTH * 3 / 4;
}

/* The elements in a sector, if the output's rows start in the middle of one. Narrower elements
 * lose more by the further reads than they gain, as do tiles that stay in cache. */
static int tile_skew(const hop_gpu_queue *gpu, const hop_plan *plan) {
  const hop_form *offset = plan->output.offset;
  int skew = HOP_SECTOR_BYTES / 4;
  bool pays = hop_dtype_size(plan->output.tensor->dtype) == 4 &&
              plan->axes[HOP_KEPT].size >= 16 * hop_gpu_capacity(gpu);
  return pays && offset->step[plan->rank - 1] == 1 && offset->step[plan->rank - 2] % skew ? skew
                                                                                          : 0;
}

static hop_map_schedule tile(const hop_gpu_queue *gpu, hop_plan *plan, const reads *r) {
  /* The indices of a whole tile would crowd out other blocks. */
  bool is_small =
      plan->axes[HOP_KEPT].size < hop_gpu_capacity(gpu) || r->transposed->indices.tensor;
  int lanes = is_small ? 1 : tile_lanes(plan, r->transposed);
  int height = is_small ? TILE_HEIGHT / 2 : lanes > 2 ? 2 * TILE_HEIGHT : TILE_HEIGHT;
  return (hop_map_schedule){plan,
                            lanes,
                            .vectors = height * HOP_TILE_WIDTH / (HOP_THREADS * lanes),
                            .tile_height = height,
                            .skew = is_small || lanes > 1 ? 0 : tile_skew(gpu, plan),
                            .turned_read = r->transposed_read};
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

static int stack_height(int64_t layers) {
  return layers < 2 * (int64_t)STACK ? (int)layers : STACK;
}

/* A stack's sites are a whole number of sites apart. Many layers can be rounded to make it so. */
static int most_stacked_lanes(const hop_plan *plan, int axis) {
  int64_t layers = plan->length[axis], layer_size = plan->axes[HOP_KEPT].size / layers;
  int lanes = HOP_MAX_LANES;
  while (layer_size % lanes && layers < 8 * (int64_t)stack_height(layers) * lanes) lanes /= 2;
  return lanes;
}

static hop_map_schedule stack(const hop_gpu_queue *gpu, hop_plan *plan, int axis, int most_lanes) {
  int height = stack_height(plan->length[axis]);
  most_lanes = (int)hop_min(most_lanes, most_stacked_lanes(plan, axis));
  hop_make_outermost(plan, axis);
  int lanes = lanes_for(gpu, plan, 24 * fewest_threads(gpu) * height);
  return (hop_map_schedule){plan, (int)hop_min(lanes, most_lanes), .vectors = height,
                            .is_stacked = true};
}

/* Saving one load does not pay for narrower stores, unless the load would miss the cache. */
static bool suits_stacks(const hop_gpu_queue *gpu, const hop_plan *plan, const reads *r) {
  if (r->shared_axis < 0) return false;
  int64_t width = (int64_t)hop_dtype_size(plan->output.tensor->dtype);
  int64_t layer_bytes = plan->axes[HOP_KEPT].size / plan->length[r->shared_axis] * width;
  return r->repeats > 1 || layer_bytes >= 32 * hop_gpu_capacity(gpu) ||
         most_stacked_lanes(plan, r->shared_axis) * width >= HOP_WIDEST_ACCESS / 2;
}

/* Whether what one layer reads would leave the cache before the next layer reads it again. */
static bool rereads_from_memory(const hop_gpu_queue *gpu, const hop_plan *plan, const reads *r) {
  int64_t width = (int64_t)hop_dtype_size(plan->output.tensor->dtype);
  return r->shared_axis >= 0 &&
         points_inside(plan, r->shared_axis) * width >= 16 * hop_gpu_capacity(gpu);
}

/* Roughly the instructions that the formula takes for each point. All points of a thread share a
 * function of scalars, such as an optimiser's bias correction. */
static int arithmetic(const hop_plan *plan) {
  int work = 0;
  bool varies[HOP_MAX_NODES];
  for (int n = 0; n < plan->node_count; n++) {
    const hop_node *node = &plan->nodes[n];
    varies[n] = hop_reads_along(plan, node, HOP_KEPT);
    for (int i = 0; i < hop_arity(node->operation); i++)
      varies[n] |= varies[hop_argument_of(node, i)];
    hop_operation_kind kind = hop_operations[node->operation].kind;
    if (kind == HOP_KIND_FUNCTION && !varies[n]) continue;
    work += node->operation == HOP_POWER && !node->is_coarse ? 4 * HEAVY
            : kind == HOP_KIND_FUNCTION                      ? FUNCTION
                                                             : kind != HOP_KIND_SPECIAL;
  }
  return work;
}

/* For a thread. */
static int bytes_in_flight(int work) {
  return (work < 4 * HEAVY ? 2 : work < LONG_FORMULA ? 4 : 1) * HOP_WIDEST_ACCESS;
}

/* Fewer lanes than the output could take, where more would make the reads slower. */
static int readable_lanes(const hop_plan *plan, const reads *r, int lanes) {
  /* A wave's load should touch few lines, so a site spans at most half a sector of any read. */
  while (lanes > 1 && lanes * r->stride > HOP_SECTOR_BYTES / 2) lanes /= 2;
  /* A site within two rows needs coordinates for those alone, and not for each lane. */
  int64_t row = plan->length[plan->rank - 1];
  bool moves_rows = hop_is_copy(plan) && r->widest; /* for which wide stores matter more */
  if (row % 2 && row > HOP_MAX_LANES / 2 && row < lanes && !moves_rows) lanes /= 2;
  return lanes;
}

hop_map_schedule hop_schedule_map(const hop_gpu_queue *gpu, hop_plan *plan) {
  int64_t size = plan->axes[HOP_KEPT].size, capacity = hop_gpu_capacity(gpu);
  reads r = survey_reads(plan);
  if (r.transposed && suits_tiles(gpu, plan)) return tile(gpu, plan, &r);
  int work = arithmetic(plan);
  if (work < LONG_FORMULA && rereads_from_memory(gpu, plan, &r) && suits_stacks(gpu, plan, &r))
    return stack(gpu, plan, r.shared_axis, HOP_MAX_LANES);
  if (size >= capacity && work < HEAVY) {
    if (suits_stacks(gpu, plan, &r)) return stack(gpu, plan, r.shared_axis, HOP_MAX_LANES);
    if (r.woven_axis >= 0) return stack(gpu, plan, r.woven_axis, 2);
  }

  /* Costly lanes are spread over more threads. */
  int spread = !r.lane_work && work < FUNCTION ? 1 : r.lane_work > 1 && hop_is_copy(plan) ? 8 : 4;
  if (r.is_stepped && hop_is_copy(plan)) spread = 24;
  hop_map_schedule schedule = {plan, lanes_for(gpu, plan, spread * fewest_threads(gpu)),
                               .vectors = 1};
  int width = (int)hop_max(r.widest, (int64_t)hop_dtype_size(plan->output.tensor->dtype));
  schedule.lanes = (int)hop_min(schedule.lanes, HOP_WIDEST_ACCESS / width);
  schedule.lanes = readable_lanes(plan, &r, schedule.lanes);
  if (work >= LONG_FORMULA) schedule.lanes = (int)hop_min(schedule.lanes, HOP_MAX_LANES / 2);
  int64_t sites = size / schedule.lanes;
  schedule.is_small = sites <= (spread > 1 || !hop_is_copy(plan) ? 2 : 1) * fewest_threads(gpu);
  /* More sites for each thread keep more bytes in flight, once there are threads to spare. */
  int site_bytes = schedule.lanes * width;
  if (sites >= capacity * 3 / 4)
    schedule.vectors = (int)hop_min(bytes_in_flight(work) / site_bytes, MOST_VECTORS);
  /* Lanes with a load each keep enough in flight by themselves, until memory is the bound. */
  if (r.lane_work && size < 128 * capacity)
    schedule.vectors = (int)hop_min(schedule.vectors, HOP_MAX_LANES / schedule.lanes);
  return schedule;
}
