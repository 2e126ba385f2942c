/* Reference-counted storage, and the caching allocator behind it.
 *
 * A queue has one stream, and a freed block returns only to the queue that it came from. Work that
 * reuses a block therefore runs after the work that last touched it, with no need to wait. */
#ifndef HOP_CORE_STORAGE_H
#define HOP_CORE_STORAGE_H

#include <stdatomic.h>

#include "hop.h"

typedef struct hop_queue hop_queue;

typedef struct hop_storage {
  hop_queue *queue;
  char *data;
  size_t bytes; /* as asked for; the block may be larger */
  size_t band;  /* the bytes of guard band on each side; see guard.h */
  size_t references;
  uint64_t version; /* incremented at each write, so that a tape can detect one */
  struct hop_storage *next_cached;
  atomic_size_t exports; /* see export.h */

  struct hop_external_memory *external; /* NULL unless hop_wrap made the storage */
  bool is_read_only, is_revoked;

  struct hop_storage *next_alias, **alias_link; /* see aliases.h; the link is NULL if unlisted */
  uint64_t inherited_version;                   /* the writes of aliases that have gone */

  bool is_placeholder; /* see tracer.h */
  int buffer;          /* its buffer's number in the latest trace that used it */
  uint64_t trace;      /* the number of the trace that made it, or 0 */
} hop_storage;

/* There are eight block sizes for each power of two, so a block wastes at most an eighth. */
enum { HOP_SIZE_CLASSES = 64 * 8 };

typedef struct hop_allocator {
  hop_storage *cached[HOP_SIZE_CLASSES];
  size_t bytes_in_use, bytes_cached, bytes_peak;
  size_t cache_limit; /* the most that bytes_cached may be */
  bool is_exact;      /* for sanitizers: blocks are never rounded up, cached or guarded */

  hop_storage *aliases;
  bool has_watched_aliases; /* until one's version is read, none needs to inherit any */
} hop_allocator;

hop_status hop_storage_create(hop_queue *queue, size_t bytes, hop_storage **result);
/* Accepts NULL. */
void hop_storage_release(hop_storage *storage);
/* These are for storage with no references or exports left. The first puts its block in the cache.
 * The second frees it, and does not touch the context. */
void hop_storage_recycle(hop_storage *storage);
void hop_storage_destroy(hop_storage *storage);
/* Gives every cached block back to the device. */
void hop_empty_cache(hop_queue *queue);

#endif
