#include "cpu/convolution_tile.h"

enum {
  SMALL_PLANE = 256, /* pixels, too few to repay the packing of one channel by itself */
  SLACK = 64,        /* the points past a tile's last that the loops may read */
};

/* ---- Cutting ---- */

static void measure(hop_tile_side *side) {
  side->phases = hop_min(side->taps, side->pattern.period);
  side->places = side->outputs + (side->taps - 1) / side->pattern.period * side->pattern.spacing;
}

static bool fits(const hop_tiled_convolution *job) {
  const hop_tile_side *rows = &job->rows, *columns = &job->columns;
  double pitch = (double)columns->places, lanes = (double)job->lanes;
  double plane = (double)rows->places * pitch * lanes;
  return (double)(rows->phases * columns->phases) * plane + SLACK <= HOP_TILE_VALUES &&
         ((double)(rows->outputs - 1) * pitch + (double)columns->outputs) * lanes <=
             HOP_TILE_POINTS;
}

static void halve(int64_t *count) { *count = hop_divide_up(*count, 2); }

/* Tiles stay wide, since long rows move quickest. */
static void shrink(hop_tiled_convolution *job) {
  hop_tile_side *rows = &job->rows, *columns = &job->columns;
  bool is_tall = (double)rows->places * 32 > (double)(columns->places * job->lanes);
  bool is_least_wide = columns->outputs * columns->taps == 1;
  hop_tile_side *side =
      rows->outputs * rows->taps > 1 && (is_tall || is_least_wide) ? rows : columns;
  halve(side->outputs == 1 || side->places > 3 * side->outputs ? &side->taps : &side->outputs);
  measure(side);
}

static hop_tile_side whole_side(const hop_convolution *c, int axis, int64_t most_taps) {
  int64_t size = c->weight.shape.length[axis];
  hop_tile_side side = {c->y.shape.length[axis],
                        hop_divide_up(size, hop_divide_up(size, most_taps)),
                        .pattern = hop_tap_pattern_of(c, axis)};
  measure(&side);
  return side;
}

static void cut_sides(hop_tiled_convolution *job, int64_t lanes) {
  job->lanes = lanes;
  job->columns = whole_side(job->whole, HOP_WIDTH, HOP_BLOCK_TAPS);
  job->rows = whole_side(job->whole, HOP_HEIGHT, HOP_BLOCK_TAPS / job->columns.taps);
  while (!fits(job)) shrink(job);
}

bool hop_has_one_block(const hop_tiled_convolution *job) {
  const int64_t *size = job->whole->weight.shape.length;
  return size[HOP_CHANNEL] * size[HOP_DEPTH] == 1 && size[HOP_HEIGHT] == job->rows.taps &&
         size[HOP_WIDTH] == job->columns.taps;
}

hop_tiled_convolution hop_cut_convolution(const hop_cpu *cpu, const hop_convolution *c,
                                          char *const *data) {
  const int64_t *lengths = c->y.shape.length;
  hop_tiled_convolution job = {c, cpu, data, .type = hop_compute_type(c->x.dtype)};
  int64_t line = HOP_CACHE_LINE / (int64_t)hop_dtype_size(job.type);
  bool is_small = lengths[HOP_HEIGHT] * lengths[HOP_WIDTH] <= SMALL_PLANE;
  bool shares_lanes = lengths[HOP_CHANNEL] == 1 && 2 * lengths[HOP_GROUP] >= line &&
                      (is_small || hop_has_channels_last(&c->x));
  cut_sides(&job, shares_lanes ? line : 1);
  if (shares_lanes && !hop_has_one_block(&job)) cut_sides(&job, 1);
  job.rows.tiles = hop_divide_up(lengths[HOP_HEIGHT], job.rows.outputs);
  job.columns.tiles = hop_divide_up(lengths[HOP_WIDTH], job.columns.outputs);
  job.tiles = lengths[HOP_IMAGE] * lengths[HOP_DEPTH] * job.rows.tiles * job.columns.tiles;
  return job;
}

/* ---- Regions ---- */

static void place(hop_region *region, const hop_tensor *whole, int axis, int64_t first,
                  int64_t most) {
  region->first[axis] = first;
  region->length[axis] = hop_min(most, whole->shape.length[axis] - first);
}

hop_region hop_tile_at(const hop_tiled_convolution *job, int64_t number, const hop_region *block) {
  const hop_tensor *y = &job->whole->y;
  hop_region tile;
  place(&tile, y, HOP_WIDTH, number % job->columns.tiles * job->columns.outputs,
        job->columns.outputs);
  number /= job->columns.tiles;
  place(&tile, y, HOP_HEIGHT, number % job->rows.tiles * job->rows.outputs, job->rows.outputs);
  number /= job->rows.tiles;
  place(&tile, y, HOP_DEPTH, number % y->shape.length[HOP_DEPTH], 1);
  place(&tile, y, HOP_IMAGE, number / y->shape.length[HOP_DEPTH], 1);
  place(&tile, y, HOP_GROUP, block->first[HOP_WEIGHT_GROUP], block->length[HOP_WEIGHT_GROUP]);
  place(&tile, y, HOP_CHANNEL, block->first[HOP_WEIGHT_FILTER], block->length[HOP_WEIGHT_FILTER]);
  return tile;
}

hop_region hop_first_block(const hop_tiled_convolution *job, int64_t group, int64_t filter,
                           int64_t filters, int64_t channel) {
  const int64_t first[] = {group, filter, channel, 0, 0, 0};
  const int64_t most[] = {job->lanes, filters, 1, 1, job->rows.taps, job->columns.taps};
  hop_region block;
  for (int axis = 0; axis < HOP_CONVOLUTION_RANK; axis++)
    place(&block, &job->whole->weight, axis, first[axis], most[axis]);
  return block;
}

bool hop_next_block(const hop_tiled_convolution *job, hop_region *block) {
  const hop_tensor *weight = &job->whole->weight;
  const int64_t most[] = {[HOP_DEPTH] = 1, job->rows.taps, job->columns.taps};
  for (int axis = HOP_WIDTH; axis >= HOP_DEPTH; axis--) {
    int64_t next = block->first[axis] + most[axis];
    bool exists = next < weight->shape.length[axis];
    place(block, weight, axis, exists ? next : 0, most[axis]);
    if (exists) return true;
  }
  return false;
}

char *hop_region_address(const hop_tensor *layout, char *data, const hop_region *region) {
  int64_t offset = 0;
  for (int axis = 0; axis < HOP_CONVOLUTION_RANK; axis++)
    offset += region->first[axis] * layout->strides[axis];
  return data + offset * (int64_t)hop_dtype_size(layout->dtype);
}

/* ---- Panels ---- */

int64_t hop_tile_points(const hop_tiled_convolution *job, const hop_region *tile) {
  return ((tile->length[HOP_HEIGHT] - 1) * job->columns.places + tile->length[HOP_WIDTH]) *
         job->lanes;
}

hop_move hop_tile_move(const hop_tiled_convolution *job, const hop_region *tile,
                       int64_t filter_step) {
  const int64_t steps[] = {0, 1, filter_step, 0, job->columns.places * job->lanes, job->lanes};
  hop_move move;
  move.count = 0;
  for (int axis = HOP_GROUP; axis < HOP_CONVOLUTION_RANK; axis++)
    hop_move_along(&move,
                   (hop_sweep){tile->length[axis], steps[axis], job->whole->y.strides[axis], NULL});
  return move;
}

/* The places of a plane that lie inside x: how many come before them, how many they are, and where
 * in x the first is. */
typedef struct inside {
  int64_t skipped, count, first;
} inside;

static inside inside_of(const hop_convolution *c, int axis, int64_t output, int64_t tap,
                        int64_t places) {
  int64_t stride = c->stride[axis];
  int64_t first = c->start[axis] + output * stride + tap * c->dilation[axis];
  int64_t skipped = hop_divide_up(hop_max(-first, 0), stride);
  int64_t end = hop_divide_up(hop_max(c->x.shape.length[axis] - first, 0), stride);
  return (inside){skipped, hop_min(end, places) - skipped, first + skipped * stride};
}

void hop_pack_tile(const hop_tiled_convolution *job, const hop_region *tile,
                   const hop_region *block, hop_packer packer, hop_tile_memory *memory) {
  const hop_convolution *c = job->whole;
  const hop_tile_side *rows = &job->rows, *columns = &job->columns;
  const int64_t *outputs = tile->first, *taps = block->first, *steps = c->x.strides;
  inside depth = inside_of(c, HOP_DEPTH, outputs[HOP_DEPTH], taps[HOP_DEPTH], 1);

  int64_t width = (int64_t)hop_dtype_size(c->x.dtype), pitch = columns->places * job->lanes;
  int64_t plane = rows->places * pitch, count = rows->phases * columns->phases * plane + SLACK;
  char *to = hop_packing_place(packer, memory->values);
  memset(to, 0, count * width);
  for (int64_t i = 0; i < rows->phases && depth.count > 0; i++) {
    inside down = inside_of(c, HOP_HEIGHT, outputs[HOP_HEIGHT], taps[HOP_HEIGHT] + i, rows->places);
    for (int64_t j = 0; j < columns->phases && down.count > 0; j++) {
      inside across =
          inside_of(c, HOP_WIDTH, outputs[HOP_WIDTH], taps[HOP_WIDTH] + j, columns->places);
      if (across.count < 1) continue;
      hop_region corner = {{outputs[HOP_IMAGE], outputs[HOP_GROUP], taps[HOP_CHANNEL], depth.first,
                            down.first, across.first},
                           {0}};
      hop_move move;
      move.count = 0;
      hop_move_along(&move, (hop_sweep){tile->length[HOP_GROUP], 1, steps[HOP_GROUP], NULL});
      if (across.count > 1)
        hop_move_along(&move, (hop_sweep){across.count, job->lanes,
                                          steps[HOP_WIDTH] * c->stride[HOP_WIDTH], NULL});
      if (down.count > 1)
        hop_move_along(
            &move, (hop_sweep){down.count, pitch, steps[HOP_HEIGHT] * c->stride[HOP_HEIGHT], NULL});
      int64_t at =
          (i * columns->phases + j) * plane + down.skipped * pitch + across.skipped * job->lanes;
      hop_cpu_move(packer.loops, width, to + at * width,
                   hop_region_address(&c->x, job->data[HOP_CONVOLUTION_X], &corner), &move);
    }
  }
  hop_widen_panel(packer, memory->values, count);

  /* A tap's offset is that of the one a period before it, moved on by the spacing. */
  int64_t *offset = memory->offsets, across = block->length[HOP_WIDTH];
  for (int64_t l = 0; l < across; l++, offset++)
    *offset = l < columns->phases
                  ? l * plane
                  : offset[-columns->phases] + columns->pattern.spacing * job->lanes;
  for (int64_t k = 1; k < block->length[HOP_HEIGHT]; k++)
    for (int64_t l = 0; l < across; l++, offset++)
      *offset = k < rows->phases ? offset[-across] + columns->phases * plane
                                 : offset[-rows->phases * across] + rows->pattern.spacing * pitch;
}

bool hop_are_finite(const hop_loops *loops, hop_dtype dtype, const void *values, int64_t count) {
  double total = 0;
  loops->sum[dtype].along(
      &(hop_fold){.totals = &total, .values = values, .rows = 1, .columns = count});
  return isfinite(total);
}
