/* One launch of a kernel: the only way in which work reaches a GPU's stream. */
#ifndef HOP_GPU_LAUNCH_H
#define HOP_GPU_LAUNCH_H

#include "gpu/queue.h"

enum { HOP_MAX_ARGUMENT_BYTES = 4096 };

/* A slot is 8 bytes of a kernel's arguments. This has a bit for each slot. */
typedef struct hop_slot_set {
  uint64_t words[HOP_MAX_ARGUMENT_BYTES / 8 / 64];
} hop_slot_set;

static inline void hop_mark_slot(hop_slot_set *set, int slot) {
  set->words[slot / 64] |= (uint64_t)1 << slot % 64;
}

static inline bool hop_has_slot(const hop_slot_set *set, int slot) {
  return set->words[slot / 64] >> slot % 64 & 1;
}

typedef struct hop_gpu_launch {
  void *function; /* takes one struct */
  unsigned blocks[3], threads[3], shared_bytes;
  void *arguments;
  int argument_bytes;
  /* The slots that a replay must patch. `random_keys` may be NULL. An address may lie outside its
   * storage, or be that of the mailbox, the fault or an op's name. */
  const hop_slot_set *addresses, *random_keys;
  const struct hop_recipe *recipe; /* its source, or NULL for a user's kernel */
} hop_gpu_launch;

/* The device must be active. */
hop_status hop_gpu_submit(hop_gpu_queue *gpu, const hop_gpu_launch *launch);

#endif
