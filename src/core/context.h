/* A context holds the state of one user of hop: its queues, random seed, limits and last error. */
#ifndef HOP_CORE_CONTEXT_H
#define HOP_CORE_CONTEXT_H

#include <stdatomic.h>

#include "core/backend.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/guard.h"

typedef struct hop_export hop_export;
typedef struct hop_tracer hop_tracer;

/* Limits for scripts that the host does not trust. A limit of 0 means none. */
typedef struct hop_limits {
  size_t bytes;     /* of all storage, including the cache but not wrapped memory */
  int64_t elements; /* that one plan may visit */
  bool zeroes_storage;
  double deadline;          /* a time from hop_now, after which work is cancelled */
  atomic_bool is_cancelled; /* any thread may set it */
} hop_limits;

/* Lets tests and benchmarks force one strategy for a GPU's segmented sums, which otherwise take the
 * one with the best estimate. The four tiled strategies are in the same order as hop_pick_search in
 * gpu/tiling.h. */
typedef enum hop_sum_strategy {
  HOP_FASTEST_SUM,
  HOP_SCANNED_SUM,
  HOP_LISTED_SUM,
  HOP_SPARSE_SUM,
  HOP_SORTED_SUM,
  HOP_WHOLE_TILES,
  HOP_FILTERED_TILES,
  HOP_BUCKETED_TILES,
  HOP_CARRIED_TILES,
  HOP_BINNED_SUM,
} hop_sum_strategy;

struct hop_context {
  size_t references; /* one for its creator, and one for each storage in use */
  const hop_backend *cpu, *gpu;
  hop_queue *queues;
  bool has_default_device;
  hop_device default_device;
  uint64_t seed, draws;
  hop_tracer *tracer; /* see tracer.h */
  uint64_t traces, launches;
  /* The cache of composites' programs. It belongs to src/ops/, which also sets the function that
   * releases it. */
  struct hop_program_cache *programs;
  void (*release_programs)(hop_context *context);
  hop_sum_strategy sum_strategy;
  int sum_parts; /* if not 0, the picks are first split into this many parts */
  hop_guards guards;
  hop_limits limits;
  /* For storage that other libraries hold; see export.h. */
  atomic_size_t holders;
  _Atomic(hop_export *) returned;
  char message[HOP_MESSAGE_SIZE];
};

/* Returns NULL if memory has run out. */
hop_context *hop_new_context(const hop_backend *cpu, const hop_backend *gpu);

static inline bool hop_is_cancelled(const hop_context *context) {
  return atomic_load_explicit(&context->limits.is_cancelled, memory_order_relaxed) ||
         (context->limits.deadline && hop_now() > context->limits.deadline);
}
#define hop_cancelled(context) hop_fail(context, HOP_ERROR_CANCELLED, "cancelled")

/* Refuses work on more elements than the limits allow. */
hop_status hop_check_work(hop_context *context, double elements);

/* Returns the key of the random sequence for one draw. Each op that makes random values is one
 * draw, and draws are counted from the latest hop_seed. */
uint64_t hop_random_key(const hop_context *context, uint64_t draw);

/* Gives the context's queue for a device, and opens it on first use. */
hop_status hop_queue_of(hop_context *context, hop_device device, hop_queue **result);
/* Makes later work on the stream `later` wait for the work so far on `earlier`. It does nothing on
 * the CPU. */
hop_status hop_order_streams(hop_queue *queue, void *earlier, void *later);
/* Returns the queue's fault as an error, if it has one, and clears it. The queue must be idle. */
hop_status hop_take_fault(hop_queue *queue);

/* "cpu" or "gpu:N". It is returned by value, so that it needs no buffer. */
typedef struct hop_device_text {
  char text[16];
} hop_device_text;
hop_device_text hop_device_name(hop_device device);

#endif
