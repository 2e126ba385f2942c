/* How a reducer folds values of one dtype into totals. */
#ifndef HOP_CPU_FOLDING_H
#define HOP_CPU_FOLDING_H

#include "cpu/formula.h"

/* Shorter rows are turned, so that the lanes run over the totals. The rows skeleton would have to
 * turn its results back too. */
enum { HOP_SHORT_ROW = 32, HOP_SHORT_STORED_ROW = 16 };

typedef struct hop_folding {
  const hop_loops *loops;
  hop_reducer reducer;
  hop_dtype dtype, total_dtype;
  int64_t total_width;
  hop_folder folder, joiner; /* of values, and of totals */
  hop_ranking ranking;
} hop_folding;

static inline bool hop_ranks(hop_reducer reducer) {
  return reducer == HOP_MAXIMUM || reducer == HOP_MINIMUM;
}

/* Whether each total needs a tally, to hold a wider exponent than a double's. */
static inline bool hop_widens_exponent(hop_reducer reducer, hop_dtype type) {
  return reducer == HOP_PRODUCT && hop_is_float(type);
}

/* What to ask of a formula whose values have that type. */
static inline hop_dtype hop_dtype_to_fold(hop_reducer reducer, hop_dtype type) {
  return reducer == HOP_PRODUCT || (!hop_ranks(reducer) && type == HOP_INT64) ? type
                                                                              : HOP_ANY_DTYPE;
}

/* Whether a box of the plan has the terms of each total side by side. */
static inline bool hop_folds_along(const hop_plan *plan) {
  const int64_t terms = plan->axes[HOP_REDUCED].size;
  const int64_t least = plan->skeleton == HOP_ROWS ? HOP_SHORT_STORED_ROW : HOP_SHORT_ROW;
  return plan->role[plan->rank - 1] == HOP_REDUCED &&
         (terms >= least || plan->axes[HOP_KEPT].size < terms);
}

void hop_choose_folding(hop_folding *folding, const hop_loops *loops, hop_reducer reducer,
                        hop_dtype dtype);
/* Starts `count` totals, which have room for whole chunks of 8 bytes. */
hop_fold hop_begin_folding(const hop_folding *folding, void *totals, int64_t count);
/* Turns them into values of total_dtype, once each has all its terms. */
void hop_end_folding(const hop_folding *folding, const hop_fold *fold, int64_t count,
                     int64_t terms);

#endif
