/* Turns kernel source into a device binary, with hipRTC or NVRTC and a cache on disk. */
#ifndef HOP_GPU_COMPILER_H
#define HOP_GPU_COMPILER_H

#include "hop.h"

typedef struct hop_binary {
  void *bytes; /* the caller frees it */
  size_t size;
} hop_binary;

/* The target's name ("gfx…" or "sm_…") picks the compiler; no GPU is needed. A binary from the disk
 * cache costs no compiler start-up. Any thread may call it. */
hop_status hop_gpu_compile(hop_context *context, const char *target, const char *source,
                           hop_binary *binary);
/* The two halves of hop_gpu_compile. The first only reads the disk cache. The second compiles, and
 * replaces the cache's entry. */
bool hop_gpu_load_compiled(const char *target, const char *source, hop_binary *binary);
hop_status hop_gpu_compile_anew(hop_context *context, const char *target, const char *source,
                                hop_binary *binary);

/* Loads the compiler for `target`. Fails as compiling would, if none knows the target. */
struct hop_compiler;
hop_status hop_gpu_find_compiler(hop_context *context, const char *target,
                                 const struct hop_compiler **compiler);

#endif
