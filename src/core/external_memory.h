/* Memory that belongs to the host program, which hop_wrap has made into a tensor. Its storage spans
 * from the lowest element to the highest, and so may include gaps that hop must not touch. */
#ifndef HOP_CORE_EXTERNAL_MEMORY_H
#define HOP_CORE_EXTERNAL_MEMORY_H

#include "core/tensor.h"

typedef struct hop_external_memory {
  hop_release_callback *release;
  void *owner;
  /* The layout of the wrapped elements from offset 0, with as few axes as possible and in order of
   * rising stride. */
  int rank;
  int64_t length[HOP_MAX_RANK], stride[HOP_MAX_RANK];
} hop_external_memory;

/* Waits for queued work and calls `release`, unless that has been done already. */
void hop_return_external_memory(hop_storage *storage);
/* Whether a view that lies inside the storage is certain to avoid the gaps. */
bool hop_avoids_gaps(const hop_tensor *view);

#endif
