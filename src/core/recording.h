/* A recording holds the launches of some stages, which a back end prepares once and replays at each
 * call.
 *
 * To prepare them, it runs each stage on fake addresses, in a rehearsal. Each such stand-in address
 * has a tag in its high bits, which identifies its buffer. A replay puts the buffer's real address
 * in its place. */
#ifndef HOP_CORE_RECORDING_H
#define HOP_CORE_RECORDING_H

#include <stdio.h>

#include "core/context.h"

/* No real address is this high. A stand-in lies in the middle of its tag's range, since a padded
 * tensor's origin may be far to either side of its storage. */
enum { HOP_STAND_IN_BIT = 62, HOP_TAG_BIT = 53, HOP_TAGS = 1 << (HOP_STAND_IN_BIT - HOP_TAG_BIT) };

static inline uintptr_t hop_stand_in(int tag) {
  return (uintptr_t)1 << HOP_STAND_IN_BIT | (uintptr_t)tag << HOP_TAG_BIT |
         (uintptr_t)1 << (HOP_TAG_BIT - 1);
}

/* Returns the tag of the stand-in from which an address was computed, or -1. */
static inline int hop_tag_of(uintptr_t address) {
  return address >> HOP_STAND_IN_BIT == 1 ? (int)(address >> HOP_TAG_BIT) % HOP_TAGS : -1;
}

/* The stages to be recorded. */
struct hop_rehearsal {
  int stage_count;
  /* Runs a stage on stand-ins. Unless `explanation` is NULL, it first describes the stage there. A
   * back end may rehearse a stage more than once. */
  hop_status (*rehearse)(hop_rehearsal *rehearsal, int stage, FILE *explanation);
  int buffer_of[HOP_TAGS];         /* indexed by tag, for the current stage */
  FILE *explanation;               /* where to describe each stage and launch, or NULL */
  int fewest_launches_for_a_graph; /* 0 for never */
  int launch_count;                /* set by the back end */
};

#endif
