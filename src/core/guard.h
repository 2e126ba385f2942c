/* Guard bands around new storage, which expose a kernel that writes outside a tensor of its own. */
#ifndef HOP_CORE_GUARD_H
#define HOP_CORE_GUARD_H

#include "core/storage.h"

typedef struct hop_guards {
  bool on;
  hop_storage *held; /* linked by next_cached, and kept from reuse until they are inspected */
  size_t held_bytes;
} hop_guards;

/* A write outside a storage of `bytes`, at `offset` from its start. */
typedef struct hop_stray_write {
  bool found;
  int64_t offset, bytes;
} hop_stray_write;

/* The bytes to leave on either side of a new storage: 0 unless the guards are on. */
size_t hop_guard_band(const hop_guards *guards, size_t bytes);
/* Sets every bit of the storage and its bands, so an element never written is NaN or -1. */
hop_status hop_guard(hop_storage *storage);
/* Turns the guards off, and inspects the bands of all that was made under them. */
hop_status hop_end_guards(hop_guards *guards, hop_stray_write *stray);

#endif
