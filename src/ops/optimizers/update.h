/* What the optimisers share: a parameter p and its state get new values, in place and in one pass.
 *
 * They write plans and are no composites, since a composite is traced anew for each value of a
 * number, and their step and rate change at every call. */
#ifndef HOP_OPS_UPDATE_H
#define HOP_OPS_UPDATE_H

#include "ops/op.h"

/* The first inputs of each. Its state follows. */
enum { HOP_P, HOP_G, HOP_STATE };

/* The formula being written, in the dtype that p is computed in. */
typedef struct hop_update {
  const hop_call *call;
  hop_plan *plan;
  hop_dtype type;
  int old[HOP_MAX_INPUTS], updated[HOP_MAX_INPUTS]; /* nodes, by input */
} hop_update;

/* Adds the new value of one input, as the last node. */
typedef int hop_update_formula(hop_update *update, int input);

/* Checks p, g and `states` further inputs, of which an absent one is skipped, and updates them.
 * The result is p. */
hop_status hop_run_update(hop_call *call, int states, hop_update_formula *formula);
/* Runs a formula of rank 0 that ends in a HOP_INDEX, for the sake of its error. */
hop_status hop_run_check(hop_call *call, int (*formula)(hop_update *update));
/* Refuses all but a tensor of rank 0, or a finite number of at least `least`. */
hop_status hop_need_scalar(const hop_call *call, const char *name, const hop_argument *argument,
                           double least);

/* These give nodes, and each input is read or updated once. */
int hop_old_value(hop_update *update, int input);
int hop_new_value(hop_update *update, int input, hop_update_formula *formula);
int hop_update_constant(hop_update *update, double value);
/* Minus a number, or minus a tensor of rank 0. */
int hop_negated_scalar(hop_update *update, const hop_argument *argument);

static inline int hop_sum_of(hop_update *update, int a, int b) {
  return hop_add_binary(update->plan, HOP_ADD, a, b);
}

static inline int hop_product_of(hop_update *update, int a, int b) {
  return hop_add_binary(update->plan, HOP_MULTIPLY, a, b);
}

static inline int hop_scaled(hop_update *update, int node, double factor) {
  return hop_product_of(update, node, hop_update_constant(update, factor));
}

#endif
