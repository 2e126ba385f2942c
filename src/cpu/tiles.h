/* Cuts a plan's kept axes into tiles: the outputs that one block of the formula serves. */
#ifndef HOP_CPU_TILES_H
#define HOP_CPU_TILES_H

#include "cpu/evaluate.h"

/* Where the last axis is a reduced one, a block serves one output. */
static inline int hop_tile_width(const hop_plan *plan) {
  int last = plan->rank - 1;
  return plan->role[last] == HOP_KEPT ? (int)hop_min(plan->length[last], HOP_CPU_BLOCK) : 1;
}

static inline int64_t hop_kept_row(const hop_plan *plan) {
  return plan->length[plan->axes[HOP_KEPT].first + plan->axes[HOP_KEPT].count - 1];
}

static inline int64_t hop_tile_count(const hop_plan *plan) {
  int64_t row = hop_kept_row(plan);
  return plan->axes[HOP_KEPT].size / row * hop_divide_up(row, hop_tile_width(plan));
}

/* Moves the point to a tile's first output, and returns how many it has. */
static inline int hop_seek_tile(const hop_plan *plan, int64_t tile, hop_point *point) {
  int64_t row = hop_kept_row(plan), width = hop_tile_width(plan);
  int64_t per_row = hop_divide_up(row, width), first = tile % per_row * width;
  hop_cpu_seek(plan, plan->axes[HOP_KEPT], tile / per_row * row + first, point);
  return (int)hop_min(width, row - first);
}

#endif
