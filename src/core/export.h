/* An export is storage that another library holds through DLPack. That library may return it from
 * any thread at any time.
 *
 * Returning an export only adds it to a lock-free list, which the context's own thread empties
 * later. Exports are counted apart from the references of a storage or a context. When a context
 * loses its last reference, the list is closed. From then on each returned export frees its own
 * storage, and the last one frees the context. */
#ifndef HOP_CORE_EXPORT_H
#define HOP_CORE_EXPORT_H

#include "core/context.h"

/* This must be the first member of a block from malloc, which is freed after the export is
 * returned. */
struct hop_export {
  hop_storage *storage;
  void *stream; /* on which the other library works */
  hop_export *next;
};

/* Makes `stream` wait for the context's work so far. */
hop_status hop_begin_export(hop_export *export, hop_storage *storage, void *stream);
/* Any thread may call this. The memory is not reused until the work now on the export's stream has
 * ended. */
void hop_return_export(hop_export *export);

/* Releases the exports that have been returned. The second function is a quick test in front of the
 * first. */
void hop_collect_returned(hop_context *context);
static inline void hop_collect_exports(hop_context *context) {
  if (atomic_load_explicit(&context->returned, memory_order_relaxed)) hop_collect_returned(context);
}

/* Closes a context that has lost its last reference. It is freed once it has no exports. */
void hop_leave_to_exports(hop_context *context);

#endif
