#include "core/storage.h"

#include <stdlib.h>

#include "core/tracer.h"

enum { SMALLEST_BLOCK = 256 };

/* The class of the smallest block that holds `bytes`, and that block's size. */
static int size_class(size_t bytes, size_t *block_bytes) {
  size_t last = (bytes < SMALLEST_BLOCK ? SMALLEST_BLOCK : bytes) - 1;
  int shift = 63 - __builtin_clzll(last) - 3;
  size_t eighths = (last >> shift) + 1; /* from 9 to 16 */
  *block_bytes = eighths << shift;
  return shift * 8 + (int)eighths - 9;
}

static void free_block(hop_storage *storage) {
  storage->queue->backend->free(storage->queue, storage->data);
  free(storage);
}

void hop_empty_cache(hop_queue *queue) {
  hop_allocator *allocator = &queue->allocator;
  for (int i = 0; i < HOP_SIZE_CLASSES; i++) {
    while (allocator->cached[i]) {
      hop_storage *storage = allocator->cached[i];
      allocator->cached[i] = storage->next_cached;
      free_block(storage);
    }
  }
  allocator->bytes_cached = 0;
}

static hop_status allocate_block(hop_queue *queue, size_t bytes, hop_storage **result) {
  /* Blocks of sizes that no longer occur must not crowd out the rest of the machine. */
  if (queue->allocator.bytes_cached > queue->memory_bytes / 4) hop_empty_cache(queue);
  void *data;
  hop_status status = queue->backend->allocate(queue, bytes, &data);
  if (status == HOP_ERROR_MEMORY && queue->allocator.bytes_cached) {
    hop_empty_cache(queue);
    status = queue->backend->allocate(queue, bytes, &data);
  }
  if (status == HOP_ERROR_MEMORY)
    return hop_fail(queue->context, status, "out of memory on %s: %zu bytes wanted, %zu in use",
                    hop_device_name(queue->device).text, bytes, queue->allocator.bytes_in_use);
  HOP_TRY(status);
  hop_storage *storage = malloc(sizeof *storage);
  if (!storage) {
    queue->backend->free(queue, data);
    return hop_out_of_host_memory(queue->context);
  }
  *storage = (hop_storage){.queue = queue, .data = data};
  *result = storage;
  return HOP_OK;
}

static hop_status create_placeholder(hop_queue *queue, size_t bytes, hop_storage **result) {
  hop_context *context = queue->context;
  hop_storage *storage = malloc(sizeof *storage);
  if (!storage) return hop_out_of_host_memory(context);
  *storage = (hop_storage){.queue = queue,
                           .data = hop_made_up_address(context->tracer->next_address),
                           .bytes = bytes,
                           .references = 1,
                           .is_placeholder = true,
                           .call = context->calls};
  context->tracer->next_address += hop_placeholder_span(bytes);
  context->references++;
  *result = storage;
  return HOP_OK;
}

hop_status hop_storage_create(hop_queue *queue, size_t bytes, hop_storage **result) {
  if (queue->context->tracer) return create_placeholder(queue, bytes, result);
  hop_allocator *allocator = &queue->allocator;
  size_t block_bytes, band = hop_guard_band(&queue->context->guards, bytes);
  hop_storage **cached = &allocator->cached[size_class(bytes + 2 * band, &block_bytes)];
  hop_storage *storage = *cached;
  if (storage) {
    *cached = storage->next_cached;
    allocator->bytes_cached -= block_bytes;
  } else {
    HOP_TRY(allocate_block(queue, block_bytes, &storage));
  }
  storage->bytes = bytes;
  storage->band = band;
  storage->data += band;
  storage->references = 1;
  queue->context->references++;
  allocator->bytes_in_use += block_bytes;
  if (allocator->bytes_in_use > allocator->bytes_peak)
    allocator->bytes_peak = allocator->bytes_in_use;
  hop_status status = band ? hop_guard(storage) : HOP_OK;
  if (status == HOP_OK)
    *result = storage;
  else
    hop_storage_release(storage);
  return status;
}

void hop_storage_release(hop_storage *storage) {
  if (!storage || --storage->references) return;
  if (storage->is_placeholder) {
    hop_context_release(storage->queue->context);
    free(storage);
    return;
  }
  hop_queue *queue = storage->queue;
  hop_allocator *allocator = &queue->allocator;
  size_t block_bytes, bytes = storage->bytes + 2 * storage->band;
  hop_storage **cached = &allocator->cached[size_class(bytes, &block_bytes)];
  storage->data -= storage->band;
  allocator->bytes_in_use -= block_bytes;
  if (block_bytes > allocator->cache_limit) {
    free_block(storage);
  } else {
    /* The latest block is the likeliest to be wanted again, so the others make room for it. */
    if (allocator->bytes_cached + block_bytes > allocator->cache_limit) hop_empty_cache(queue);
    storage->next_cached = *cached;
    *cached = storage;
    allocator->bytes_cached += block_bytes;
  }
  hop_context_release(queue->context);
}
