/* Storage that another library holds, and may return from any thread at any time.
 *
 * A returned export only joins a list, which the context's own thread collects. Exports do not
 * count among the references of a storage or a context. Once a context has none of those, the list
 * is closed: each export then frees its own storage, and the last of the `holders` frees the
 * context. */
#ifndef HOP_CORE_EXPORT_H
#define HOP_CORE_EXPORT_H

#include "core/context.h"

/* The first member of a block from malloc, which is freed some time after its return. */
struct hop_export {
  hop_storage *storage;
  void *stream; /* on which the other library works */
  hop_export *next;
};

/* Has the stream wait for the context's work so far. */
hop_status hop_begin_export(hop_export *export, hop_storage *storage, void *stream);
/* From any thread. The memory is not used again until the stream's work so far has ended. */
void hop_return_export(hop_export *export);

void hop_collect_returned(hop_context *context);
static inline void hop_collect_exports(hop_context *context) {
  if (atomic_load_explicit(&context->returned, memory_order_relaxed)) hop_collect_returned(context);
}

/* Ends a context that has lost its last reference. */
void hop_leave_to_exports(hop_context *context);

#endif
