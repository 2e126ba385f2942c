/* How a segmented sum is cut into tiles. kernels/tile.h and tiled_sum.h describe them. */
#ifndef HOP_GPU_TILING_H
#define HOP_GPU_TILING_H

#include "gpu/sum_cost.h"

enum { HOP_BUCKETS = 256 };

/* The lengths of a segmented sum's output, or of a tile of it, from the slowest axis on. */
typedef struct hop_sum_box {
  int64_t batches, outers, rows, inners;
} hop_sum_box;

/* How a block finds the picks of its tile. The first three are those of kernels/tile_terms.h. */
typedef enum hop_pick_search {
  HOP_ALL_PICKS,
  HOP_FILTERED_PICKS,
  HOP_BUCKETED_PICKS,
  HOP_CARRIED_PICKS, /* in buckets, and so are their terms, with those of one row added up */
  HOP_ANY_SEARCH,
} hop_pick_search;

typedef struct hop_tiling {
  hop_sum_box whole, tile;
  hop_pick_search search;
  int cells; /* the elements that fit in shared memory */
  int threads, resident_blocks;
  int looks;                      /* the indices that a thread examines at once */
  int pick_lanes, turns;          /* as in kernels/tile_terms.h */
  int picks_ahead, columns_ahead; /* whose terms a thread loads at once */
  int chunk;                      /* the picks in a chunk, if there are buckets */
  /* A block carries so many vectors of so many columns. */
  int64_t carried_vectors, carried_lanes;
  double time; /* infinite if no tiling suits */
} hop_tiling;

/* Where the terms lie, in elements. */
typedef struct hop_grain {
  int64_t pick_step, column_step;
  int64_t adjacent; /* the most of one pick's terms that lie side by side */
  /* A tile needs `reach` columns to have all of those, and `spacing` columns for each of a few. */
  int64_t reach, spacing;
} hop_grain;

/* Everything that the choice depends on. It has no padding, so memcmp can compare it. */
typedef struct hop_tiling_problem {
  hop_sum_box whole;
  hop_sum_work work;
  hop_grain grain;
  int64_t cell_bytes, word_bytes, reads, wanted_search;
} hop_tiling_problem;

/* A choice compares hundreds of tilings, so a queue remembers its latest. Starts zeroed. */
enum { HOP_REMEMBERED_TILINGS = 64 };
typedef struct hop_tiling_memory {
  unsigned count;
  hop_tiling_problem problems[HOP_REMEMBERED_TILINGS];
  hop_tiling tilings[HOP_REMEMBERED_TILINGS];
} hop_tiling_memory;

static inline char *hop_first_address(hop_operand operand) {
  return (char *)hop_tensor_data(operand.tensor) +
         operand.offset->base * (int64_t)hop_dtype_size(operand.tensor->dtype);
}

/* For these four, the plan must be arranged in the order of its output. Tiles write only to a
 * dense [batch, outer, row, inner], which has these steps, and any initial values must lie alike.
 */
hop_sum_box hop_output_box(const hop_plan *plan, const hop_sum_work *work);
void hop_tiled_steps(const hop_plan *plan, int64_t *steps);
bool hop_tiles_can_write(const hop_plan *plan);
hop_tiling hop_choose_tiling(struct hop_gpu_queue *gpu, const hop_plan *plan,
                             const hop_sum_work *work, hop_pick_search wanted);
/* tiling_cost.c */
double hop_tiling_time(const hop_tiling_problem *problem, const hop_tiling *tiling, int wave_size);

static inline int64_t hop_tile_columns(const hop_tiling *t) {
  return t->tile.outers * t->tile.inners;
}

static inline int64_t hop_tile_count(const hop_tiling *t) {
  return hop_divide_up(t->whole.batches, t->tile.batches) *
         hop_divide_up(t->whole.outers, t->tile.outers) *
         hop_divide_up(t->whole.rows, t->tile.rows) *
         hop_divide_up(t->whole.inners, t->tile.inners);
}

/* The number of contiguous runs of the output in a tile. */
static inline int64_t hop_tile_runs(const hop_tiling *t) {
  if (t->tile.inners < t->whole.inners) return t->tile.rows;
  return t->tile.rows < t->whole.rows ? t->tile.outers : 1;
}

static inline bool hop_has_buckets(const hop_tiling *t) { return t->search >= HOP_BUCKETED_PICKS; }

/* A bucket has the rows of a whole number of tiles. */
static inline int64_t hop_bucket_rows(const hop_tiling *t) {
  return hop_divide_up(t->whole.rows, t->tile.rows * HOP_BUCKETS) * t->tile.rows;
}

/* The least length that cuts `length` into as few parts as `most` does. */
static inline int64_t hop_even_part(int64_t length, int64_t most) {
  return hop_divide_up(length, hop_divide_up(length, hop_max(most, 1)));
}

#endif
