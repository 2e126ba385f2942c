/* Storages that may lie over the same memory: the host's, which it may wrap twice, and those that
 * another library has had, which it may hand back. A write to one counts for all that overlap it.
 */
#ifndef HOP_CORE_ALIASES_H
#define HOP_CORE_ALIASES_H

#include "core/storage.h"

/* Each does nothing if it has been done. */
void hop_list_alias(hop_storage *storage);
void hop_unlist_alias(hop_storage *storage);

/* Rises with each write to the storage's memory, through whichever storage. */
uint64_t hop_memory_version(const hop_storage *storage);

#endif
