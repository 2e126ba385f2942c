/* Divides the formula of a HOP_ROWS plan into passes over a row. The folds that do not depend on
 * each other form a round, and each round takes one pass. A last pass stores. Values that are
 * constant along the row are computed between the passes. */
#ifndef HOP_GPU_ROW_PASSES_H
#define HOP_GPU_ROW_PASSES_H

#include "gpu/formula.h"

typedef struct hop_row_node {
  int round;          /* the round after which it can be computed */
  bool varies;        /* along the row */
  int first_pass;     /* that uses it, if it varies */
  int last_pass;      /* likewise; -1 for none */
  bool is_kept;       /* in registers from its first pass on, as computing it again costs more */
  bool is_read_again; /* reloaded from the cache in each pass, instead of being held */
  hop_pair pair;      /* that a fold starts */
  int leader;         /* of a fold: itself, or the first of its pair */
} hop_row_node;

typedef struct hop_row_passes {
  const hop_plan *plan;
  int choices, rounds;
  /* These count the stores that sum. The first kind sums each column over all rows. The second sums
   * a stretch of a row along its fastest axis. */
  int column_sums, stretch_sums;
  hop_row_node nodes[HOP_MAX_NODES];
} hop_row_passes;

/* The flags of `choices`. By default, only the reads that belong to a single row stay in registers,
 * and the first two flags keep more. The third uses pairs.h, which saves a round but makes each
 * step of the reduction longer. */
enum { HOP_KEEP_COSTLY_VALUES = 1, HOP_KEEP_SHARED_READS = 2, HOP_PAIR_FOLDS = 4 };
void hop_cut_into_passes(hop_row_passes *passes, const hop_plan *plan, int choices);
/* Marks the nodes that vary along the row, and that a pass computes or takes from registers. */
void hop_mark_pass(const hop_row_passes *passes, int pass, bool *used);
/* The most registers that a site of so many lanes occupies between two passes. */
int hop_site_registers(const hop_row_passes *passes, int lanes);

static inline bool hop_is_per_point(const hop_plan *plan, const hop_store *store) {
  return store->sums_rows || hop_moves_along(plan, store->destination.offset, HOP_REDUCED);
}

/* Whether the node starts a total in that round. */
static inline bool hop_is_fold_of_round(const hop_row_passes *passes, int n, int round) {
  return passes->plan->nodes[n].operation == HOP_FOLD && passes->nodes[n].round == round &&
         passes->nodes[n].leader == n;
}

#endif
