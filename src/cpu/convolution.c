/* Direct convolutions on the CPU, and the gradients of their weights. The tasks depend on the
 * shapes alone, so the number of threads changes no result. */
#include "cpu/convolution_tile.h"
#include "cpu/products.h"

enum { ENOUGH_TASKS = 64, MOST_TILES_IN_A_PART = 256 };
enum { COST_OF_A_TASK = 1024 }; /* in bytes moved, however small its tile is */

_Static_assert(sizeof(hop_tile_memory) <= sizeof((struct hop_workspace *)0)->converted[1] &&
                   sizeof(double) * HOP_TILE_POINTS * HOP_TILE_FILTERS <=
                       sizeof((struct hop_workspace *)0)->totals,
               "a tile fits in a workspace");

static int64_t width_of(const hop_tiled_convolution *job) {
  return (int64_t)hop_dtype_size(job->type);
}

static hop_packer packer_of(const hop_tiled_convolution *job, struct hop_workspace *workspace) {
  return (hop_packer){job->cpu->loops, job->whole->x.dtype, workspace->converted[0]};
}

static hop_tile_memory *memory_of(struct hop_workspace *workspace) {
  return (void *)workspace->converted[1];
}

static int64_t group_sets(const hop_tiled_convolution *job) {
  return hop_divide_up(job->whole->y.shape.length[HOP_GROUP], job->lanes);
}

static int64_t tap_count(const hop_region *block) {
  return block->length[HOP_HEIGHT] * block->length[HOP_WIDTH];
}

static bool is_cancelled(const hop_tiled_convolution *job) {
  return hop_is_cancelled(job->cpu->queue.context);
}

/* The move from a block of `tensor` to a panel of [filters][taps][lanes]. */
static hop_move block_move(const hop_tiled_convolution *job, const hop_region *block,
                           const hop_tensor *tensor) {
  int64_t lanes = job->lanes;
  const int64_t steps[] = {1, tap_count(block) * lanes,         0,
                           0, block->length[HOP_WIDTH] * lanes, lanes};
  hop_move move;
  move.count = 0;
  for (int axis = 0; axis < HOP_CONVOLUTION_RANK; axis++)
    hop_move_along(&move,
                   (hop_sweep){block->length[axis], steps[axis], tensor->strides[axis], NULL});
  return move;
}

static hop_status run_tasks(hop_queue *queue, const hop_tiled_convolution *job, int64_t count,
                            hop_tasks *tasks) {
  const int64_t *size = job->whole->weight.shape.length;
  double taps = (double)(size[HOP_CHANNEL] * size[HOP_DEPTH] * size[HOP_HEIGHT] * size[HOP_WIDTH]);
  double bytes = (double)hop_tensor_numel(&job->whole->y) * (taps / 2 + 2 * sizeof(float));
  bytes += (double)count * COST_OF_A_TASK;
  queue->context->launches++;
  HOP_TRY(hop_cpu_parallel((hop_cpu *)queue, count, bytes, tasks, job));
  return is_cancelled(job) ? hop_cancelled(queue->context) : HOP_OK;
}

/* ---- The convolution ---- */

/* Loads a block of the weight, or of the bias. */
static void load_block(const hop_tiled_convolution *job, const hop_region *block,
                       const hop_tensor *tensor, char *data, struct hop_workspace *workspace) {
  hop_packer packer = packer_of(job, workspace);
  void *weights = memory_of(workspace)->weights;
  int64_t count = block->length[HOP_WEIGHT_FILTER] * tap_count(block) * job->lanes;
  if (block->length[HOP_WEIGHT_GROUP] < job->lanes)
    memset(hop_packing_place(packer, weights), 0, count * width_of(job));
  hop_load_panel(packer, weights, count, hop_region_address(tensor, data, block),
                 block_move(job, block, tensor));
}

/* Leaves the bias of a block's filters at `to`. Returns that, or NULL if there is none. */
static const char *load_bias(const hop_tiled_convolution *job, hop_region block, char *to,
                             struct hop_workspace *workspace) {
  if (!job->whole->has_bias) return NULL;
  block.length[HOP_HEIGHT] = block.length[HOP_WIDTH] = 1;
  load_block(job, &block, &job->whole->bias, job->data[HOP_CONVOLUTION_BIAS], workspace);
  return memcpy(to, memory_of(workspace)->weights, HOP_CACHE_LINE);
}

static void store_tile(const hop_tiled_convolution *job, const hop_region *tile, int64_t points,
                       struct hop_workspace *workspace) {
  hop_store_panel(packer_of(job, workspace), workspace->totals, tile->length[HOP_CHANNEL] * points,
                  hop_region_address(&job->whole->y, job->data[HOP_CONVOLUTION_Y], tile),
                  hop_tile_move(job, tile, points));
}

/* Puts the taps in runs along the stencil's rows, which are pixels where groups share lanes.
 * Returns the length of a run. */
static int64_t list_terms(const hop_tiled_convolution *job, const int64_t *of_taps,
                          int64_t *offsets, int64_t *weight_offsets) {
  const bool is_across = job->lanes > 1;
  const hop_tile_side *inner = is_across ? &job->columns : &job->rows;
  const hop_tile_side *outer = is_across ? &job->rows : &job->columns;
  for (int64_t i = 0; i < outer->taps; i++)
    for (int64_t j = 0; j < inner->taps; j++) {
      int64_t tap = is_across ? i * inner->taps + j : j * outer->taps + i;
      *offsets++ = of_taps[tap];
      *weight_offsets++ = tap * job->lanes;
    }
  return inner->pattern.period * inner->pattern.spacing == 1 ? inner->taps : 1;
}

/* Where one block has all taps, each sum is finished at once, and may go straight to y. */
static void apply_block(const hop_tiled_convolution *job, const hop_region *tile,
                        const hop_region *block, const char *bias,
                        struct hop_workspace *workspace) {
  const hop_convolution *c = job->whole;
  hop_tile_memory *memory = memory_of(workspace);
  const int64_t width = width_of(job), pitch = job->columns.places * job->lanes;
  const int64_t taps = tap_count(block), points = hop_tile_points(job, tile);
  load_block(job, block, &c->weight, job->data[HOP_CONVOLUTION_WEIGHT], workspace);
  int64_t offsets[HOP_BLOCK_TAPS], weight_offsets[HOP_BLOCK_TAPS];
  hop_stencil stencil = {workspace->totals, memory->values,
                         memory->weights,   bias,
                         offsets,           .weight_offsets = weight_offsets};
  hop_pack_tile(job, tile, block, packer_of(job, workspace), memory);
  stencil.terms = taps;
  stencil.run = list_terms(job, memory->offsets, offsets, weight_offsets);

  if (job->lanes > 1) {
    stencil.rows = tile->length[HOP_WIDTH];
    stencil.columns = stencil.result_step = stencil.value_step = job->lanes;
    for (int64_t row = 0; row < tile->length[HOP_HEIGHT]; row++) {
      stencil.results = (char *)workspace->totals + row * pitch * width;
      stencil.values = (char *)memory->values + row * pitch * width;
      job->cpu->loops->stencil_lanes[job->type](&stencil);
    }
    store_tile(job, tile, points, workspace);
    return;
  }

  bool is_direct = c->y.dtype == job->type && c->y.strides[HOP_WIDTH] == 1;
  char *results = is_direct ? hop_region_address(&c->y, job->data[HOP_CONVOLUTION_Y], tile)
                            : (char *)workspace->totals;
  stencil.rows = tile->length[HOP_HEIGHT];
  stencil.columns = tile->length[HOP_WIDTH];
  stencil.result_step = is_direct ? c->y.strides[HOP_HEIGHT] : pitch;
  stencil.value_step = pitch;
  for (int64_t f = 0; f < tile->length[HOP_CHANNEL]; f++) {
    stencil.results = results + f * (is_direct ? c->y.strides[HOP_CHANNEL] : points) * width;
    stencil.weights = (char *)memory->weights + f * taps * width;
    stencil.bias = bias ? bias + f * width : NULL;
    job->cpu->loops->stencil[job->type](&stencil);
  }
  if (!is_direct) store_tile(job, tile, points, workspace);
}

static void add_up_blocks(const hop_tiled_convolution *job, const hop_region *tile,
                          hop_region block, const char *bias, struct hop_workspace *workspace) {
  const hop_convolution *c = job->whole;
  const hop_loops *loops = job->cpu->loops;
  hop_tile_memory *memory = memory_of(workspace);
  const int64_t filters = block.length[HOP_WEIGHT_FILTER], width = width_of(job);
  const int64_t points = hop_weighed_columns(hop_tile_points(job, tile), width);
  if (bias)
    loops->move[width]((char *)workspace->totals, bias, &(hop_sweep){filters, points, 1, NULL},
                       &(hop_sweep){points, 1, 0, NULL});
  else
    memset(workspace->totals, 0, filters * points * width);
  for (int64_t blocks = 1; block.first[HOP_CHANNEL] < c->x.shape.length[HOP_CHANNEL]; blocks++) {
    if (blocks % 64 == 0 && is_cancelled(job)) return;
    hop_pack_tile(job, tile, &block, packer_of(job, workspace), memory);
    load_block(job, &block, &c->weight, job->data[HOP_CONVOLUTION_WEIGHT], workspace);
    loops->weigh[job->type](&(hop_weighing){workspace->totals, memory->weights, memory->values,
                                            memory->offsets, filters, tap_count(&block), points,
                                            points, tap_count(&block), 1});
    if (!hop_next_block(job, &block)) block.first[HOP_CHANNEL]++;
  }
  store_tile(job, tile, points, workspace);
}

static void convolve_tile(const hop_tiled_convolution *job, int64_t number, hop_region block,
                          struct hop_workspace *workspace) {
  hop_region tile = hop_tile_at(job, number, &block);
  hop_number room[HOP_CACHE_LINE / sizeof(hop_number)];
  _Static_assert(sizeof room >= HOP_TILE_FILTERS * sizeof(double), "it holds a tile's bias");
  const char *bias = load_bias(job, block, (char *)room, workspace);
  if (hop_has_one_block(job) &&
      tile.length[HOP_WIDTH] * job->lanes * width_of(job) >= HOP_CACHE_LINE)
    apply_block(job, &tile, &block, bias, workspace);
  else
    add_up_blocks(job, &tile, block, bias, workspace);
}

static int64_t filter_sets(const hop_tiled_convolution *job) {
  return hop_divide_up(job->whole->y.shape.length[HOP_CHANNEL], HOP_TILE_FILTERS);
}

/* The tasks follow x through memory. */
static void convolve_tiles(const void *given, int64_t first, int64_t end,
                           struct hop_workspace *workspace) {
  const hop_tiled_convolution *job = given;
  const hop_tensor *x = &job->whole->x;
  int64_t groups = group_sets(job), filters = filter_sets(job);
  int64_t in_a_row = hop_has_channels_last(x) ? 1 : job->tiles / x->shape.length[HOP_IMAGE];
  for (int64_t task = first; task < end; task++) {
    int64_t rest = task / filters, group = rest / in_a_row % groups;
    convolve_tile(job, rest / in_a_row / groups * in_a_row + rest % in_a_row,
                  hop_first_block(job, group * job->lanes, task % filters * HOP_TILE_FILTERS,
                                  HOP_TILE_FILTERS, 0),
                  workspace);
  }
}

hop_status hop_cpu_convolve_tiles(hop_queue *queue, void *state, char *const *data,
                                  char *workspace) {
  (void)workspace;
  hop_tiled_convolution job = hop_cut_convolution((hop_cpu *)queue, state, data);
  return run_tasks(queue, &job, job.tiles * group_sets(&job) * filter_sets(&job), convolve_tiles);
}

hop_status hop_cpu_convolve(hop_queue *queue, const hop_convolution *convolution) {
  enum { FEW_TAPS = 16 }; /* which do not repay a copy */
  const int64_t *size = convolution->weight.shape.length;
  bool is_small = hop_cpu_has_small_planes(convolution);
  if (hop_cpu_is_depthwise_in_place(convolution) &&
      (!is_small || size[HOP_HEIGHT] * size[HOP_WIDTH] <= FEW_TAPS))
    return hop_cpu_convolve_depthwise(queue, convolution);
  return hop_run_convolution(convolution,
                             is_small ? hop_cpu_convolve_small_planes : hop_cpu_convolve_tiles);
}

/* ---- The gradient of the weight ---- */

/* Marks the points that are outputs of a tile with so many columns, up to `points`. */
static void mark_outputs(const hop_tiled_convolution *job, const hop_region *tile, int64_t points,
                         char *counts) {
  int64_t bytes = job->lanes * width_of(job);
  memset(counts, 0, points * width_of(job));
  for (int64_t row = 0; row < tile->length[HOP_HEIGHT]; row++)
    memset(counts + row * job->columns.places * bytes, -1, tile->length[HOP_WIDTH] * bytes);
}

/* Leaves a cache line of totals for each tap. */
static void correlate_block(const hop_tiled_convolution *job, const hop_region *block,
                            int64_t first, int64_t end, struct hop_workspace *workspace) {
  hop_tile_memory *memory = memory_of(workspace);
  hop_packer packer = packer_of(job, workspace);
  memset(workspace->totals, 0, tap_count(block) * HOP_CACHE_LINE);
  hop_region marked = {{0}, {0}};
  for (int64_t number = first; number < end; number++) {
    hop_region tile = hop_tile_at(job, number, block);
    hop_pack_tile(job, &tile, block, packer, memory);
    int64_t points = hop_weighed_columns(hop_tile_points(job, &tile), width_of(job));
    if (memcmp(marked.length, tile.length, sizeof tile.length) != 0) {
      mark_outputs(job, &tile, points, (char *)memory->counts);
      memset(memory->factors, 0,
             points * width_of(job)); /* no subnormal number stays between rows */
      marked = tile;
    }
    hop_load_panel(packer, memory->factors, points,
                   hop_region_address(&job->whole->y, job->data[HOP_CONVOLUTION_Y], &tile),
                   hop_tile_move(job, &tile, 0));
    job->cpu->loops->correlate[job->type](
        &(hop_correlation){workspace->totals, memory->factors, memory->values, memory->counts,
                           memory->offsets, tap_count(block), points});
  }
}

/* Where a line's lanes all belong to one group, it becomes one total. */
static void add_lanes(hop_dtype type, char *totals, int64_t lines) {
  int64_t width = (int64_t)hop_dtype_size(type);
  int count = (int)(HOP_CACHE_LINE / width);
  for (int64_t line = 0; line < lines; line++) {
    hop_number lanes[HOP_CACHE_LINE / sizeof(float)];
    hop_decode(type, totals + line * HOP_CACHE_LINE, 1, count, lanes);
    for (int lane = 1; lane < count; lane++) lanes[0].real += lanes[lane].real;
    hop_encode(type, totals + line * width, 1, 1, lanes, true);
  }
}

static void correlate_parts(const void *given, int64_t first, int64_t end,
                            struct hop_workspace *workspace) {
  const hop_tiled_convolution *job = given;
  const hop_tensor *partials = &job->whole->weight;
  const int64_t *size = partials->shape.length;
  int64_t tiles = hop_divide_up(job->tiles, size[HOP_PART]), groups = group_sets(job);
  for (int64_t task = first; task < end; task++) {
    int64_t pair = task / size[HOP_CHANNEL], set = pair / size[HOP_WEIGHT_FILTER],
            part = set / groups;
    hop_region block = hop_first_block(job, set % groups * job->lanes,
                                       pair % size[HOP_WEIGHT_FILTER], 1, task % size[HOP_CHANNEL]);
    char *data =
        job->data[HOP_CONVOLUTION_WEIGHT] + part * partials->strides[HOP_PART] * width_of(job);
    do {
      if (is_cancelled(job)) return;
      correlate_block(job, &block, part * tiles, hop_min((part + 1) * tiles, job->tiles),
                      workspace);
      if (job->lanes == 1) add_lanes(job->type, (char *)workspace->totals, tap_count(&block));
      hop_store_panel((hop_packer){job->cpu->loops, job->type, NULL}, workspace->totals, 0,
                      hop_region_address(partials, data, &block),
                      block_move(job, &block, partials));
    } while (hop_next_block(job, &block));
  }
}

static int64_t tasks_of_a_part(const hop_tiled_convolution *job) {
  const int64_t *size = job->whole->weight.shape.length;
  return group_sets(job) * size[HOP_WEIGHT_FILTER] * size[HOP_CHANNEL];
}

static hop_status correlate(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_tiled_convolution job = hop_cut_convolution((hop_cpu *)queue, state, data);
  int64_t parts = job.whole->weight.shape.length[HOP_PART];
  return run_tasks(queue, &job, parts * tasks_of_a_part(&job), correlate_parts);
}

hop_status hop_cpu_correlate(hop_queue *queue, const hop_convolution *convolution) {
  hop_tiled_convolution job = hop_cut_convolution((hop_cpu *)queue, convolution, NULL);
  int64_t wanted = hop_divide_up(ENOUGH_TASKS, tasks_of_a_part(&job));
  int64_t tiles = hop_min(hop_divide_up(job.tiles, wanted), MOST_TILES_IN_A_PART);
  return hop_run_correlation(convolution, hop_divide_up(job.tiles, tiles), HOP_WIDTH, correlate);
}
