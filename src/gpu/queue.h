/* What one context keeps for one GPU. */
#ifndef HOP_GPU_QUEUE_H
#define HOP_GPU_QUEUE_H

#include "core/context.h"
#include "gpu/runtime.h"
#include "gpu/tiling.h"

typedef struct hop_kept_name {
  struct hop_kept_name *next;
  char text[];
} hop_kept_name;

typedef struct hop_gpu_queue {
  hop_queue queue;
  const hop_gpu_runtime *runtime;
  hop_gpu_properties properties;
  void *fault_on_device;
  hop_kept_name *kernel_names; /* of users' kernels, which a fault may name when they are gone */
  void *timer_start, *timer_stop;
  /* Device memory through which the blocks of a kernel pass results to each other. Every kernel
   * leaves it zeroed. */
  void *mailbox;
  size_t mailbox_bytes;
  struct hop_batch *batch;  /* if set, launches go to this batch */
  hop_recording *recording; /* if set, launches are recorded instead of made */
  hop_tiling_memory tilings;
  void *blas, *blas_stream; /* the library's handle, and the stream that it was last given */
} hop_gpu_queue;

/* Turns the runtime's error into a status. `action` completes "cannot …". */
hop_status hop_gpu_check(const hop_gpu_queue *gpu, const char *action, int error);
/* Must precede the runtime's calls: the thread may be new, or another library may have used it. */
hop_status hop_gpu_activate(const hop_gpu_queue *gpu);
hop_status hop_gpu_reserve_mailbox(hop_gpu_queue *gpu, size_t bytes);

/* The threads that the device runs at once. Launch rules measure work against this. */
static inline int64_t hop_gpu_capacity(const hop_gpu_queue *gpu) {
  return (int64_t)gpu->properties.multiprocessors * gpu->properties.threads_per_multiprocessor;
}

#endif
