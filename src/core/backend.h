/* The interface between the core and a back end. */
#ifndef HOP_CORE_BACKEND_H
#define HOP_CORE_BACKEND_H

#include "core/storage.h"

typedef struct hop_opaque hop_opaque;
typedef struct hop_plan hop_plan;
typedef struct hop_recording hop_recording;
typedef struct hop_rehearsal hop_rehearsal;
typedef struct hop_routines hop_routines;

/* A fault is the first index that was out of range since the last wait. kernels/access.h has the
 * same layout. */
typedef struct hop_fault {
  const char *op; /* NULL while there is none */
  int64_t index, limit;
} hop_fault;

typedef struct hop_backend {
  /* Allocates a zeroed queue, and sets its fields from `description` on. */
  hop_status (*open)(hop_context *context, hop_device device, hop_queue **queue);
  void (*close)(hop_queue *queue);
  hop_status (*allocate)(hop_queue *queue, size_t bytes, void **address);
  /* Waits for queued work, and then frees the address unless it is NULL. It does not touch the
   * context. */
  void (*free)(hop_queue *queue, void *address);
  /* These two have finished with the host's memory when they return. */
  hop_status (*upload)(hop_queue *queue, void *address, const void *host, size_t bytes);
  hop_status (*download)(hop_queue *queue, void *host, void *address, size_t bytes);
  /* Queues plans, and may modify them. They must be arranged, not empty, and independent of each
   * other. */
  hop_status (*run)(hop_queue *queue, hop_plan *const *plans, int count);
  /* Tells fusion whether `run` could take this arranged plan. */
  bool (*accepts)(const hop_queue *queue, const hop_plan *plan);
  const hop_routines *routines; /* see routines.h */
  hop_status (*wait)(hop_queue *queue);
  /* A GPU first idles for the delay, so that the host can queue the timed work before it starts. */
  hop_status (*start_timer)(hop_queue *queue, double delay_microseconds);
  hop_status (*stop_timer)(hop_queue *queue, double *microseconds);

  /* Only a GPU has the remaining functions. The first gives a discrete GPU if there is one, then
   * any GPU, and then the CPU. */
  hop_status (*find_preferred)(hop_context *context, hop_device *device);
  hop_status (*wait_for_device)(hop_queue *queue); /* includes other libraries' streams */
  hop_status (*clear)(hop_queue *queue, void *address, size_t bytes);
  /* Makes later work on one stream wait for the work so far on another. It does not touch the
   * context, so any thread may call it. Returns NULL, or the runtime's error message. */
  const char *(*order)(const hop_queue *queue, void *earlier, void *later);
  /* See recording.h. If there is no `record`, a program runs its plans again at each call. */
  hop_status (*record)(hop_queue *queue, hop_rehearsal *rehearsal, hop_recording **recording);
  hop_status (*replay)(hop_recording *recording, char *const *addresses); /* indexed by buffer */
  void (*forget)(hop_recording *recording);
} hop_backend;

/* A queue is what one context keeps for one device: a stream, a memory cache and a fault. A back
 * end extends it by making it the first member of a larger struct. */
struct hop_queue {
  hop_context *context;
  const hop_backend *backend;
  hop_device device;
  hop_allocator allocator;
  hop_queue *next;

  char description[384];
  size_t memory_bytes;
  void *stream, *own_stream; /* they differ after hop_set_stream */
  hop_fault *fault;
};

#endif
