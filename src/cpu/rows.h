/* The rows skeleton on the CPU. A tile is a few rows, or some neighbouring columns if the kept axes
 * lie innermost. It goes through one pass for each fold that waits for another, and a last one for
 * the stores, while the cache holds it. So memory is read once.
 *
 *   passes.c   gives each fold and store its pass, and keeps what is costly to work out twice
 *   rows.c     cuts the tiles, and runs them */
#ifndef HOP_CPU_ROWS_H
#define HOP_CPU_ROWS_H

#include "cpu/cpu.h"
#include "cpu/folding.h"

enum {
  HOP_MOST_FOLDS = 12,
  HOP_WIDEST_TILE = 2048, /* in rows */
};

/* The fold of one instruction's values. */
typedef struct hop_row_fold {
  int pass, value;
  const hop_operand
      *destination; /* of a sum along the kept axes, and NULL for a fold of each row */
  hop_folding folding;
} hop_row_fold;

/* A value that a pass leaves for later ones, box after box. */
typedef struct hop_kept_value {
  int64_t start, width; /* in bytes */
} hop_kept_value;

/* Fold i has port i, and the kept values have the ports from HOP_MOST_FOLDS on. */
typedef struct hop_passes {
  int fold_count, kept_count;
  hop_row_fold folds[HOP_MOST_FOLDS];
  hop_kept_value kept[HOP_MOST_PORTS - HOP_MOST_FOLDS];
  /* Those that go through every box. The formula may have one more, for the stores of each row. */
  int count;
  int64_t costs[HOP_MOST_PASSES]; /* of a point */
  hop_cpu_formula formula;
} hop_passes;

/* For tiles of so many points. Gives false if the plan is too intricate. */
bool hop_plan_passes(hop_passes *passes, const hop_plan *plan, int64_t tile_points);

#endif
