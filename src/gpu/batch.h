/* A batch of launches. Once it meets a kernel that is not compiled yet, it holds back that launch
 * and all later ones, so that the new kernels can be compiled in parallel. */
#ifndef HOP_GPU_BATCH_H
#define HOP_GPU_BATCH_H

#include "gpu/recipe.h"

enum { HOP_MAX_BATCH = 40 };

/* Starts zeroed. */
typedef struct hop_batch {
  bool only_loads; /* only compile and load the new kernels, and drop their launches */
  bool has_held;
  int count;
  hop_recipe *held[HOP_MAX_BATCH];
} hop_batch;

hop_status hop_add_to_batch(hop_batch *batch, hop_recipe *recipe);
/* Launches what the batch holds if `status` is HOP_OK, and otherwise drops it. */
hop_status hop_end_batch(hop_batch *batch, hop_status status);

#endif
