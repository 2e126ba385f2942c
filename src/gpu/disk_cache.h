/* Compiled kernels in $XDG_CACHE_HOME/hop, else ~/.cache/hop, shared by one user's processes.
 * Nothing here fails: a damaged entry is a miss, and an unusable disk only costs time. */
#ifndef HOP_GPU_DISK_CACHE_H
#define HOP_GPU_DISK_CACHE_H

#include "gpu/compiler.h"

/* `key` is text that holds everything on which the binary depends. */
bool hop_disk_cache_load(const char *key, hop_binary *binary);
/* Also evicts the entries used longest ago, once the cache has outgrown its limit. */
void hop_disk_cache_store(const char *key, const hop_binary *binary);

#endif
