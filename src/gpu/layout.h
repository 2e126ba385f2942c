/* A layout says how a plan's points are divided into sites, and so how wide each memory access can
 * be. */
#ifndef HOP_GPU_LAYOUT_H
#define HOP_GPU_LAYOUT_H

#include "core/plan.h"
#include "gpu/recipe.h"

enum {
  HOP_MAX_LANES = 8,
  HOP_UNALIGNED_LANES = 4, /* the usual number if each lane needs its own access */
  HOP_WIDEST_ACCESS = 16,  /* bytes */
  HOP_SECTOR_BYTES = 32,   /* the smallest unit that memory delivers */
  HOP_LINE_BYTES = 128,    /* a line of the first-level cache */
};

/* The parameters of kernels/site.h's SiteOf. */
typedef struct hop_layout {
  const hop_plan *plan;
  int lanes;
  int run;        /* each aligned group of this many lanes lies in one row */
  bool straddles; /* whether to treat the lanes as lying in at most two rows instead */

  /* For a map in tiles. */
  bool is_turned;  /* whether this is the side that reads, with the last two axes swapped */
  int turned_read; /* on the side that writes: the read that the other side makes; else -1 */
  /* For skewed rows: the piece whose aligned elements the sites start at, wherever the row
   * starts. */
  const hop_piece *anchor;
  bool is_misaligned; /* whether the sites may start at any element */
  /* For a reduction whose sites lie within the layers of a stack: the points of one. Else 0. */
  int64_t layer;
} hop_layout;

/* `lanes` is a power of two. */
hop_layout hop_layout_of(const hop_plan *plan, int lanes);
/* Sites of `lanes` that start where the plan's first piece is aligned, wherever its rows do. */
hop_layout hop_skewed_layout(const hop_plan *plan, int lanes);
/* The same sites, but with no alignment, for the two ends of a skewed row. */
hop_layout hop_misaligned_layout(hop_layout skewed);
/* Whether the reduced axes are last, the first piece is contiguous along them, and no piece has
 * bounds. */
bool hop_can_skew(const hop_plan *plan);
/* Whether the form counts a map's points one by one, so that it needs no coordinates. */
bool hop_is_flat(const hop_layout *layout, const hop_form *form);
/* The size of the groups of lanes on which the piece's bounds always agree. */
int hop_bounds_group(const hop_layout *layout, const hop_piece *piece);
/* How many lanes can share one access. `piece` may be NULL. */
int hop_access_group(const hop_layout *layout, hop_operand operand, const hop_piece *piece);
/* Rounds `wanted` up to a power of two, but not above the lanes that `operand` can move in one
 * access. */
int hop_choose_lanes(const hop_plan *plan, hop_operand operand, int64_t wanted);
/* The same for a reduction's first input. It may get more lanes than one access moves, and they
 * need not divide the size of the innermost role. */
int hop_choose_fold_lanes(const hop_plan *plan, int64_t wanted);
/* Whether any size, offset or bound needs indices of 64 bits. */
bool hop_needs_wide_indices(const hop_plan *plan);

/* Whether a segmented sum's values are closer in memory from one pick to the next than within a
 * slice. */
static inline bool hop_picks_are_fastest(const hop_plan *plan) {
  return hop_fastest_role(plan, plan->pieces[0].source.offset) == HOP_REDUCED;
}

/* The least power of two that is at least `value`, or `limit` if that is less. */
static inline int hop_power_of_two(int64_t value, int limit) {
  int power = 1;
  while (power < value && power < limit) power *= 2;
  return power;
}

#endif
