/* A context's cache of the programs of fused.h. When it is full, it drops the least recently used
 * one. */
#ifndef HOP_OPS_PROGRAM_CACHE_H
#define HOP_OPS_PROGRAM_CACHE_H

#include "fuse/program.h"
#include "ops/op.h"

enum { HOP_CACHED_PROGRAMS = 512 };

/* Where one result comes from. */
typedef struct hop_origin {
  enum { HOP_NOT_GIVEN, HOP_FROM_PROGRAM, HOP_FROM_ARGUMENT } kind;
  int index;       /* among the program's results or arguments */
  hop_tensor view; /* of an argument, with an offset that counts from the argument's own */
} hop_origin;

typedef struct hop_cached_program {
  hop_program program;
  int result_count;
  hop_origin *results;

  /* Only the cache uses these. */
  struct hop_cached_program *next_in_bucket, *older, *newer;
  uint64_t hash;
  int key_length;
  int64_t key[];
} hop_cached_program;

/* Returns NULL on a miss. */
hop_cached_program *hop_find_program(hop_context *context, const int64_t *key, int length);
/* Returns a zeroed entry that is not in the cache yet, or NULL if memory has run out. */
hop_cached_program *hop_new_cached_program(hop_context *context, const int64_t *key, int length);
void hop_keep_program(hop_context *context, hop_cached_program *entry);
/* Frees an entry that is not in the cache. */
void hop_free_cached_program(hop_cached_program *entry);

#endif
