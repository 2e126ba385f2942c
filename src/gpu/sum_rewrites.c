/* Rewrites a segmented sum as a plain reduction, for the scanned and the split strategies. */
#include "core/empty_total.h"
#include "gpu/segment_sum.h"

bool hop_has_room(const hop_plan *plan, int nodes, int forms, int pieces) {
  return plan->node_count + nodes <= HOP_MAX_NODES && plan->form_count + forms <= HOP_MAX_FORMS &&
         plan->piece_count + pieces <= HOP_MAX_PIECES;
}

static int add_empty_total(hop_plan *plan, hop_dtype type) {
  return hop_add_constant(plan, type, hop_empty_total(plan->reducer, type).value);
}

void hop_keep_only_if(hop_plan *plan, int condition, int value) {
  hop_add_where(plan, condition, value, add_empty_total(plan, plan->nodes[value].type));
}

/* As with_initial in kernels/fold.h does. */
static void join_initial(hop_plan *plan) {
  int value = plan->node_count - 1, initial = hop_add_read(plan, plan->initial);
  hop_operation join = plan->reducer == HOP_SUM       ? HOP_ADD
                       : plan->reducer == HOP_MAXIMUM ? HOP_GREATER_OF
                                                      : HOP_LESSER_OF;
  int joined = hop_add_binary(plan, join, initial, value);
  int none = add_empty_total(plan, plan->nodes[value].type);
  hop_add_where(plan, hop_add_binary(plan, HOP_EQUAL, value, none), initial, joined);
  plan->initial.tensor = NULL;
}

hop_status hop_run_as_plain_fold(hop_gpu_queue *gpu, hop_plan *plan) {
  bool is_map = true;
  for (int axis = 0; axis < plan->rank; axis++)
    is_map &= plan->role[axis] != HOP_REDUCED || plan->length[axis] == 1;
  plan->skeleton = is_map ? HOP_MAP : HOP_REDUCE;
  for (int axis = 0; axis < plan->rank; axis++)
    if (is_map || plan->role[axis] != HOP_REDUCED) plan->role[axis] = HOP_KEPT;
  if (is_map && plan->initial.tensor) join_initial(plan);
  return hop_run(&gpu->queue, plan, 1);
}
