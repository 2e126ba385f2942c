/* Finds reductions that an online algorithm can compute in one pass, although the later ones need
 * the result of the first. Examples are a maximum with its sum of exponentials, and a mean with its
 * variance. kernels/pairs.h has the accumulators. */
#ifndef HOP_GPU_PAIRS_H
#define HOP_GPU_PAIRS_H

#include "core/plan.h"

typedef enum hop_pair_kind {
  HOP_NO_PAIR,
  HOP_EXPONENTIALS,
  HOP_WEIGHTED_EXPONENTIALS, /* which has a third fold */
  HOP_MOMENTS,
} hop_pair_kind;

typedef struct hop_pair {
  hop_pair_kind kind;
  int count, folds[3]; /* in the order of the total's results */
  int weight;          /* the node by which the third fold multiplies the terms of the second */
} hop_pair;

/* Tells for each node whether it is a fold, or needs the result of one. */
void hop_mark_followers_of_folds(const hop_plan *plan, bool *follows);
/* The pair that starts with a HOP_FOLD node. Its count is 0 if there is none. */
hop_pair hop_pair_of(const hop_plan *plan, int first);

/* Which of the total's results a node is, or -1. */
static inline int hop_place_in_pair(const hop_pair *pair, int node) {
  int place = pair->count - 1;
  while (place >= 0 && pair->folds[place] != node) place--;
  return place;
}

#endif
