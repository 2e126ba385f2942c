/* A tape records those steps of a builder that depend on certain tensors, its variables, so that
 * the steps can be differentiated. It holds no handles, since the builder owns the steps'
 * results. */
#ifndef HOP_OPS_TAPE_H
#define HOP_OPS_TAPE_H

#include "ops/builder.h"

typedef struct hop_taped_step {
  const hop_op *op;
  int result_count;
  const hop_tensor *results[HOP_MAX_RESULTS];
  const hop_argument *options;
  hop_argument inputs[];
} hop_taped_step;

typedef struct hop_tape {
  hop_builder *builder;
  hop_observer *outer; /* the builder's earlier observer, which still sees every step */
  void *outer_owner;
  int variable_count, step_count;
  const hop_tensor **variables; /* those that were added, then the float results of the steps */
  hop_taped_step **steps;
  size_t slot_count;
  int *slots; /* a hash table from a tensor to its position among the variables, plus 1 */
} hop_tape;

/* The tape must not move until it stops. */
void hop_start_tape(hop_tape *tape, hop_builder *builder);
hop_status hop_add_variable(hop_tape *tape, const hop_tensor *tensor);
void hop_stop_tape(hop_tape *tape);
/* Leaves it zeroed. */
void hop_release_tape(hop_tape *tape);

/* Returns a tensor's position among the variables, or -1 for a constant. It compares only the
 * addresses of handles. */
int hop_find_variable(const hop_tape *tape, const hop_tensor *tensor);

#endif
