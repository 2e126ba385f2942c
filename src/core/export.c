#include "core/export.h"

#include <stdlib.h>

#include "core/aliases.h"

static hop_export closed; /* stands in place of a context's list */

hop_status hop_begin_export(hop_export *export, hop_storage *storage, void *stream) {
  hop_queue *queue = storage->queue;
  HOP_TRY(hop_order_streams(queue, queue->stream, stream));
  *export = (hop_export){storage, stream, NULL};
  storage->exports++;
  hop_list_alias(storage);
  queue->context->holders++;
  return HOP_OK;
}

static void let_go(hop_context *context) {
  if (--context->holders) return;
  while (context->queues) {
    hop_queue *queue = context->queues;
    context->queues = queue->next;
    queue->backend->close(queue);
  }
  free(context);
}

/* A return has nobody to tell of a failure. A device that has failed does so again at a wait. */
static void order(const hop_queue *queue, void *earlier, void *later) {
  if (queue->device != HOP_CPU && earlier != later) queue->backend->order(queue, earlier, later);
}

void hop_return_export(hop_export *export) {
  hop_storage *storage = export->storage;
  hop_context *context = storage->queue->context;
  /* The stream in use is another thread's to change, so the order passes through this one. */
  order(storage->queue, export->stream, storage->queue->own_stream);
  export->next = context->returned;
  while (export->next != &closed)
    if (atomic_compare_exchange_weak(&context->returned, &export->next, export)) return;
  free(export);
  if (!--storage->exports) hop_storage_destroy(storage);
  let_go(context);
}

void hop_collect_returned(hop_context *context) {
  for (hop_export *export = atomic_exchange(&context->returned, NULL), *next; export;
       export = next) {
    hop_storage *storage = export->storage;
    next = export->next;
    free(export);
    order(storage->queue, storage->queue->own_stream, storage->queue->stream);
    if (!--storage->exports && !storage->references) hop_storage_recycle(storage);
    context->holders--;
  }
}

void hop_leave_to_exports(hop_context *context) {
  if (context->programs) context->release_programs(context);
  for (hop_queue *queue = context->queues; queue; queue = queue->next) {
    if (queue->stream != queue->own_stream) queue->backend->wait(queue);
    queue->stream = queue->own_stream;
  }
  for (bool is_closed = false; !is_closed;) {
    hop_collect_exports(context);
    for (hop_queue *queue = context->queues; queue; queue = queue->next) hop_empty_cache(queue);
    is_closed = atomic_compare_exchange_strong(&context->returned, &(hop_export *){NULL}, &closed);
  }
  let_go(context);
}
