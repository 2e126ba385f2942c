/* Guard bands are known bytes on both sides of each new storage. The checks use them to catch a
 * kernel that writes outside its tensor. */
#ifndef HOP_CORE_GUARD_H
#define HOP_CORE_GUARD_H

#include "core/storage.h"

typedef struct hop_guards {
  bool on;
  hop_storage *held; /* a list through next_cached, kept alive until it is inspected */
  size_t held_bytes;
} hop_guards;

/* A write outside a storage of `bytes`, at `offset` from its start. */
typedef struct hop_stray_write {
  bool found;
  int64_t offset, bytes;
} hop_stray_write;

/* Returns the size of each band for a new storage, which is 0 unless guards are on. */
size_t hop_guard_band(const hop_guards *guards, size_t bytes);
/* Fills the storage and its bands with ones, so an element that is never written reads as NaN or
 * -1. */
hop_status hop_guard(hop_storage *storage);
/* Turns guards off, and inspects the bands of all storage that was created while they were on. */
hop_status hop_end_guards(hop_guards *guards, hop_stray_write *stray);

#endif
