/* Runs a composite or a gradient rule as a fused program. The first call with given options and
 * layouts traces and fuses it, and later calls replay it from the context's cache. During another
 * trace, its steps simply join that trace. */
#ifndef HOP_OPS_FUSED_H
#define HOP_OPS_FUSED_H

#include "ops/builder.h"

enum { HOP_MAX_EXTRAS = 2 * HOP_MAX_RESULTS };

/* Everything that the steps may depend on, which is also the cache's key. They must not look at
 * addresses, or at any other state. */
typedef struct hop_fusion {
  /* Makes the steps, and sets its results with hop_give. It gets a copy of this struct, with
   * placeholders for the tensors. */
  hop_status (*formula)(hop_builder *builder, const struct hop_fusion *fusion);
  /* Supplies the op, the label and the arguments. Here and in `extras`, a tensor may have no
   * storage, and then only its shape and dtype may be used. */
  const hop_call *call;
  hop_queue *queue;
  uint64_t variant; /* anything else that the steps depend on, such as the wanted gradients */
  int extra_count;
  const hop_tensor *extras[HOP_MAX_EXTRAS]; /* each may be NULL */
} hop_fusion;

/* Gives a new handle for each result, and NULL where none was set. A result that is a view of an
 * argument stays a view, and costs no launch. */
hop_status hop_run_fused(const hop_fusion *fusion, hop_tensor *results[HOP_MAX_RESULTS]);

#endif
