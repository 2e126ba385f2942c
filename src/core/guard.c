#include "core/guard.h"

#include <stdlib.h>
#include <string.h>

#include "core/context.h"

enum { BAND = 4096, POISON = 0xff, MOST_HELD = 1 << 28 };

size_t hop_guard_band(const hop_guards *guards, size_t bytes) {
  return guards->on && guards->held_bytes + bytes < MOST_HELD ? BAND : 0;
}

hop_status hop_guard(hop_storage *storage) {
  hop_queue *queue = storage->queue;
  size_t bytes = BAND + storage->bytes + BAND;
  char *poison = malloc(bytes);
  if (!poison) return hop_out_of_host_memory(queue->context);
  memset(poison, POISON, bytes);
  hop_status status = queue->backend->upload(queue, storage->data - BAND, poison, bytes);
  free(poison);
  HOP_TRY(status);
  hop_guards *guards = &queue->context->guards;
  storage->references++;
  storage->next_cached = guards->held;
  guards->held = storage;
  guards->held_bytes += bytes;
  return HOP_OK;
}

static hop_status inspect(const hop_storage *storage, int64_t start, hop_stray_write *stray) {
  unsigned char band[BAND];
  HOP_TRY(storage->queue->backend->download(storage->queue, band, storage->data + start, BAND));
  for (int i = 0; i < BAND && !stray->found; i++)
    if (band[i] != POISON) *stray = (hop_stray_write){true, start + i, (int64_t)storage->bytes};
  return HOP_OK;
}

hop_status hop_end_guards(hop_guards *guards, hop_stray_write *stray) {
  hop_storage *next = guards->held;
  *guards = (hop_guards){0};
  *stray = (hop_stray_write){0};
  hop_status status = HOP_OK;
  while (next) {
    hop_storage *storage = next;
    next = storage->next_cached;
    if (status == HOP_OK) status = inspect(storage, (int64_t)storage->bytes, stray);
    if (status == HOP_OK) status = inspect(storage, -BAND, stray);
    hop_storage_release(storage);
  }
  return status;
}
