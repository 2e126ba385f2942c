/* How a plan's points are dealt to a thread's lanes, and how wide its accesses can then be. */
#ifndef HOP_GPU_LAYOUT_H
#define HOP_GPU_LAYOUT_H

#include "core/plan.h"
#include "gpu/recipe.h"

enum {
  HOP_MAX_LANES = 8,
  HOP_UNALIGNED_LANES = 4, /* where each takes an access of its own */
  HOP_WIDEST_ACCESS = 16,  /* bytes */
  HOP_SECTOR_BYTES = 32,   /* the least that memory delivers */
  HOP_LINE_BYTES = 128,    /* what the first cache serves at once */
};

/* The parameters of kernels/site.h's SiteOf. */
typedef struct hop_layout {
  const hop_plan *plan;
  int lanes;
  int run;         /* this many lanes, aligned, always lie in one row */
  bool straddles;  /* whether to treat the lanes as lying in at most two rows instead */
                   /* For a map in tiles. */
  bool is_turned;  /* whether this is the side that reads, with the last two axes swapped */
  int turned_read; /* on the side that writes: the read that the other side makes; else -1 */
  /* For skewed rows: the piece at whose aligned elements the sites start, wherever the row does. */
  const hop_piece *anchor;
  bool is_misaligned; /* whether the sites may start at any element */
  /* For a reduction whose sites lie within the layers of a stack: the points of one. Else 0. */
  int64_t layer;
} hop_layout;

/* `lanes` is a power of two. */
hop_layout hop_layout_of(const hop_plan *plan, int lanes);
/* Sites of `lanes` that start where the plan's first piece is aligned, wherever its rows do. */
hop_layout hop_skewed_layout(const hop_plan *plan, int lanes);
/* The same sites, for where they start at any element. */
hop_layout hop_misaligned_layout(hop_layout skewed);
/* Whether the first piece lies densely along the reduced axes, which are last, and none has bounds.
 */
bool hop_can_skew(const hop_plan *plan);
/* Whether the form counts a map's points one by one, so that it needs no coordinates. */
bool hop_is_flat(const hop_layout *layout, const hop_form *form);
/* How many lanes the piece's bounds always treat alike. */
int hop_bounds_group(const hop_layout *layout, const hop_piece *piece);
/* How many lanes can share one access. `piece` may be NULL. */
int hop_access_group(const hop_layout *layout, hop_operand operand, const hop_piece *piece);
/* At least `wanted` lanes, if `operand` can move that many in one access, and else the most. */
int hop_choose_lanes(const hop_plan *plan, hop_operand operand, int64_t wanted);
/* The same for a fold's first input, though it may get lanes that move one by one. They need not
 * divide the innermost role's size. */
int hop_choose_fold_lanes(const hop_plan *plan, int64_t wanted);
bool hop_needs_wide_indices(const hop_plan *plan);

/* Whether a segmented sum's slices are strewn across memory, and its picks lie side by side. */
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
