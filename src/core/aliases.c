#include "core/aliases.h"

#include "core/context.h"

static bool overlap(const hop_storage *a, const hop_storage *b) {
  const uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
  return first < second + b->bytes && second < first + a->bytes;
}

void hop_list_alias(hop_storage *storage) {
  if (storage->alias_link || !storage->bytes) return;
  hop_storage **first = &storage->queue->allocator.aliases;
  storage->next_alias = *first;
  if (*first) (*first)->alias_link = &storage->next_alias;
  storage->alias_link = first;
  *first = storage;
}

void hop_unlist_alias(hop_storage *storage) {
  if (!storage->alias_link) return;
  *storage->alias_link = storage->next_alias;
  if (storage->next_alias) storage->next_alias->alias_link = storage->alias_link;
  storage->alias_link = NULL;
  const hop_allocator *allocator = &storage->queue->allocator;
  if (!storage->version || !allocator->has_watched_aliases) return;
  for (hop_storage *other = allocator->aliases; other; other = other->next_alias)
    if (overlap(storage, other)) other->inherited_version += storage->version;
}

uint64_t hop_memory_version(const hop_storage *storage) {
  uint64_t version = storage->version + storage->inherited_version;
  if (!storage->alias_link) return version;
  hop_allocator *allocator = &storage->queue->allocator;
  allocator->has_watched_aliases = true;
  for (const hop_storage *other = allocator->aliases; other; other = other->next_alias)
    if (other != storage && overlap(storage, other)) version += other->version;
  return version;
}
