/* How the CPU cuts a direct convolution into tiles of outputs and blocks of taps.
 *
 * The elements of x that a tile needs are packed into a panel, with zeros for the padding, such
 * that each tap reads one unbroken run. For that a stride's phases go into planes of their own, and
 * the outputs get the pitch of those planes. What is computed between their rows is thrown away. */
#ifndef HOP_CPU_CONVOLUTION_TILE_H
#define HOP_CPU_CONVOLUTION_TILE_H

#include "core/convolution.h"
#include "cpu/panels.h"

enum {
  HOP_TILE_POINTS = 4096,
  HOP_TILE_VALUES = 16384,
  HOP_BLOCK_TAPS = 128,
  HOP_TILE_FILTERS = 8
};

typedef struct hop_tile_side {
  int64_t outputs, taps; /* the most in a tile, and in a block */
  int64_t tiles;
  hop_tap_pattern pattern;
  int64_t phases, places; /* the planes along it, and the length of each */
} hop_tile_side;

typedef struct hop_tiled_convolution {
  const hop_convolution *whole;
  const hop_cpu *cpu;
  char *const *data;
  hop_dtype type; /* that it is computed in */
  /* A pixel has this many groups side by side: a cache line of them, or 1. */
  int64_t lanes;
  hop_tile_side rows, columns;
  int64_t tiles; /* of one filter */
} hop_tiled_convolution;

/* It lies in a thread's workspace. */
typedef struct hop_tile_memory {
  _Alignas(HOP_CACHE_LINE) double values[HOP_TILE_VALUES];
  double weights[HOP_BLOCK_TAPS * HOP_TILE_FILTERS];
  double factors[HOP_TILE_POINTS], counts[HOP_TILE_POINTS];
  int64_t offsets[HOP_BLOCK_TAPS];
} hop_tile_memory;

/* Where a tile, or a block of taps, starts, and its lengths; by the axes of y, or of the weight. */
typedef struct hop_region {
  int64_t first[HOP_CONVOLUTION_RANK], length[HOP_CONVOLUTION_RANK];
} hop_region;

hop_tiled_convolution hop_cut_convolution(const hop_cpu *cpu, const hop_convolution *convolution,
                                          char *const *data);
/* Whether one block has all taps of a filter, as it does where groups share lanes. */
bool hop_has_one_block(const hop_tiled_convolution *job);
/* The tile with that number, for the groups and filters of a block. */
hop_region hop_tile_at(const hop_tiled_convolution *job, int64_t number, const hop_region *block);
/* The first block of taps of a channel, for some filters of the groups that share lanes. */
hop_region hop_first_block(const hop_tiled_convolution *job, int64_t group, int64_t filter,
                           int64_t filters, int64_t channel);
/* Moves on to the channel's next block. False after the last. */
bool hop_next_block(const hop_tiled_convolution *job, hop_region *block);

/* The points from a tile's first output to its last, lanes and gaps included. */
int64_t hop_tile_points(const hop_tiled_convolution *job, const hop_region *tile);
/* The move from y to a panel of those points, which has a `filter_step`. */
hop_move hop_tile_move(const hop_tiled_convolution *job, const hop_region *tile,
                       int64_t filter_step);
char *hop_region_address(const hop_tensor *layout, char *data, const hop_region *region);

/* Sets the values, and the offset of each tap of the block. */
void hop_pack_tile(const hop_tiled_convolution *job, const hop_region *tile,
                   const hop_region *block, hop_packer packer, hop_tile_memory *memory);

/* Whether dense floats are. Doubles whose sum overflows count as not. */
bool hop_are_finite(const hop_loops *loops, hop_dtype dtype, const void *values, int64_t count);

#endif
