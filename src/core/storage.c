#include "core/storage.h"

#include <stdlib.h>
#include <string.h>

#include "core/aliases.h"
#include "core/export.h"
#include "core/external_memory.h"
#include "core/tracer.h"

/* A GPU's runtime hands out no less, whatever it is asked for. */
enum { SMALLEST_GPU_BLOCK = 256, SMALLEST_CPU_BLOCK = 16 };

/* The class of the smallest block that holds `bytes`, and that block's size. */
static int size_class(const hop_queue *queue, size_t bytes, size_t *block_bytes) {
  size_t smallest = queue->device == HOP_CPU ? SMALLEST_CPU_BLOCK : SMALLEST_GPU_BLOCK;
  size_t last = (bytes < smallest ? smallest : bytes) - 1;
  int shift = 63 - __builtin_clzll(last) - 3;
  size_t eighths = (last >> shift) + 1; /* from 9 to 16 */
  *block_bytes = queue->allocator.is_exact && bytes ? bytes : eighths << shift;
  return shift * 8 + (int)eighths - 9;
}

void hop_storage_destroy(hop_storage *storage) {
  if (storage->external)
    hop_return_external_memory(storage);
  else if (!storage->is_placeholder)
    storage->queue->backend->free(storage->queue, storage->data - storage->band);
  free(storage->external);
  free(storage);
}

void hop_empty_cache(hop_queue *queue) {
  hop_allocator *allocator = &queue->allocator;
  for (int i = 0; i < HOP_SIZE_CLASSES; i++) {
    while (allocator->cached[i]) {
      hop_storage *storage = allocator->cached[i];
      allocator->cached[i] = storage->next_cached;
      hop_storage_destroy(storage);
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
                           .data = hop_as_pointer(context->tracer->next_address),
                           .bytes = bytes,
                           .references = 1,
                           .is_placeholder = true,
                           .trace = context->tracer->number};
  context->tracer->next_address += hop_placeholder_span(bytes);
  context->references++;
  *result = storage;
  return HOP_OK;
}

static hop_status make_room_within_limit(hop_context *context, size_t bytes) {
  size_t in_use = 0, cached = 0, limit = context->limits.bytes;
  for (const hop_queue *queue = context->queues; queue; queue = queue->next) {
    in_use += queue->allocator.bytes_in_use;
    cached += queue->allocator.bytes_cached;
  }
  if (in_use + bytes > limit)
    return hop_fail(context, HOP_ERROR_MEMORY,
                    "tensor memory is limited to %zu bytes: %zu wanted, %zu in use", limit, bytes,
                    in_use);
  if (in_use + cached + bytes > limit)
    for (hop_queue *queue = context->queues; queue; queue = queue->next) hop_empty_cache(queue);
  return HOP_OK;
}

static hop_status clear(hop_storage *storage) {
  hop_queue *queue = storage->queue;
  if (queue->device != HOP_CPU) return queue->backend->clear(queue, storage->data, storage->bytes);
  memset(storage->data, 0, storage->bytes);
  return HOP_OK;
}

hop_status hop_storage_create(hop_queue *queue, size_t bytes, hop_storage **result) {
  hop_context *context = queue->context;
  if (context->tracer) return create_placeholder(queue, bytes, result);
  hop_collect_exports(context);
  hop_allocator *allocator = &queue->allocator;
  size_t block_bytes, band = allocator->is_exact ? 0 : hop_guard_band(&context->guards, bytes);
  hop_storage **cached = &allocator->cached[size_class(queue, bytes + 2 * band, &block_bytes)];
  hop_storage *storage = *cached;
  if (storage) {
    *cached = storage->next_cached;
    allocator->bytes_cached -= block_bytes;
  } else {
    if (context->limits.bytes) HOP_TRY(make_room_within_limit(context, block_bytes));
    HOP_TRY(allocate_block(queue, block_bytes, &storage));
  }
  storage->bytes = bytes;
  storage->band = band;
  storage->data += band;
  storage->references = 1;
  storage->trace = 0;
  context->references++;
  allocator->bytes_in_use += block_bytes;
  if (allocator->bytes_in_use > allocator->bytes_peak)
    allocator->bytes_peak = allocator->bytes_in_use;
  hop_status status = HOP_OK;
  if (band)
    status = hop_guard(storage); /* which also hides what the block held */
  else if (context->limits.zeroes_storage && bytes)
    status = clear(storage);
  if (status == HOP_OK)
    *result = storage;
  else
    hop_storage_release(storage);
  return status; // NOLINT(clang-analyzer-unix.Malloc): new storage has no exports
}

void hop_storage_recycle(hop_storage *storage) {
  if (storage->is_placeholder || storage->external) {
    hop_storage_destroy(storage);
    return;
  }
  hop_queue *queue = storage->queue;
  hop_allocator *allocator = &queue->allocator;
  size_t block_bytes, bytes = storage->bytes + 2 * storage->band;
  hop_storage **cached = &allocator->cached[size_class(queue, bytes, &block_bytes)];
  storage->data -= storage->band;
  storage->band = 0;
  allocator->bytes_in_use -= block_bytes;
  if (block_bytes > allocator->cache_limit || allocator->is_exact) {
    hop_storage_destroy(storage);
    return;
  }
  /* The latest block is the likeliest to be wanted again, so the others make room for it. */
  if (allocator->bytes_cached + block_bytes > allocator->cache_limit) hop_empty_cache(queue);
  storage->next_cached = *cached;
  *cached = storage;
  allocator->bytes_cached += block_bytes;
}

void hop_storage_release(hop_storage *storage) {
  if (!storage || --storage->references) return;
  hop_unlist_alias(storage);
  hop_context *context = storage->queue->context;
  if (!storage->exports) hop_storage_recycle(storage);
  hop_context_release(context);
}
