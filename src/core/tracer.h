/* While a context has a tracer, work is recorded instead of being run. New storage is then a
 * placeholder, which has a fake address and no memory. */
#ifndef HOP_CORE_TRACER_H
#define HOP_CORE_TRACER_H

#include "core/context.h"

struct hop_tracer {
  uint64_t number;        /* counts the context's traces, from 1 */
  uintptr_t next_address; /* for a placeholder */
  /* Both are NULL during a rehearsal (recording.h), and work then goes to the back end. record_plan
   * may modify the plan, which is never empty. */
  hop_status (*record_plan)(hop_tracer *tracer, hop_queue *queue, hop_plan *plan);
  hop_status (*record_opaque)(hop_tracer *tracer, hop_queue *queue, const hop_opaque *work);
};

/* Makes a pointer from an integer, such as a fake address, that C would not allow pointer
 * arithmetic to reach. */
static inline char *hop_as_pointer(uintptr_t address) {
  return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

/* The range of addresses that a placeholder takes, so that the next one is aligned like a real
 * block. */
static inline size_t hop_placeholder_span(size_t bytes) { return (bytes + 255) / 256 * 256; }

/* Refuses, during a trace, something that a replay could not repeat. `action` completes "cannot
 * …". */
static inline hop_status hop_need_no_tracer(hop_context *context, const char *action) {
  if (!context->tracer) return HOP_OK;
  return hop_refuse(context, "cannot %s inside a compiled function", action);
}

/* Whether the storage is a placeholder whose trace is over. */
static inline bool hop_has_escaped(const hop_storage *storage) {
  if (!storage->is_placeholder) return false;
  const hop_tracer *tracer = storage->queue->context->tracer;
  return !tracer || storage->trace != tracer->number;
}

/* Marks real storage that the traced function has created and filled. Every replay starts from
 * those values, even if the function later overwrites them. */
static inline void hop_mark_constant(hop_storage *storage) {
  const hop_tracer *tracer = storage->queue->context->tracer;
  if (tracer) storage->trace = tracer->number;
}

#endif
