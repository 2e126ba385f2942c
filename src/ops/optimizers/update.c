#include "ops/optimizers/update.h"

#include <math.h>

#include "ops/norms/norm.h"

enum { NO_NODE = -1 };

/* ---- Checks ---- */

hop_status hop_need_scalar(const hop_call *call, const char *name, const hop_argument *argument,
                           double least) {
  if (argument->tensor) return hop_need_shape(call, name, argument->tensor, &(hop_shape){0});
  if (argument->integer)
    return hop_refuse(call->context, "%s must be a number or a tensor, got a boolean", name);
  double value = hop_scalar_real(argument->number);
  if (value >= least && isfinite(value)) return HOP_OK;
  return hop_refuse(call->context, "%s must be finite and at least %g, got %.14g", name, least,
                    value);
}

static hop_status need_apart(const hop_call *call, int written, const hop_parameter *parameter,
                             const hop_argument *argument) {
  for (; parameter->name; parameter++, argument++)
    if (argument != &call->inputs[written] && argument->tensor &&
        hop_elements_overlap(argument->tensor, call->inputs[written].tensor))
      return hop_refuse(call->context, "%s overlaps %s", call->op->inputs[written].name,
                        parameter->name);
  return HOP_OK;
}

static hop_status check_written(const hop_call *call, int input) {
  const hop_tensor *p = call->inputs[HOP_P].tensor, *tensor = call->inputs[input].tensor;
  const char *name = call->op->inputs[input].name;
  HOP_TRY(hop_need_parameter(call, name, tensor, &p->shape, p));
  HOP_TRY(hop_check_writable(call->context, name, tensor));
  HOP_TRY(hop_check_distinct_elements(call->context, name, tensor));
  HOP_TRY(need_apart(call, input, call->op->inputs, call->inputs));
  return need_apart(call, input, call->op->options, call->options);
}

/* ---- Nodes ---- */

static int add_read(hop_update *update, const hop_tensor *tensor) {
  hop_plan *plan = update->plan;
  int read = hop_add_read(plan, hop_add_operand(plan, tensor, tensor->shape.rank));
  return plan->nodes[read].type == update->type ? read : hop_add_cast(plan, read, update->type);
}

int hop_old_value(hop_update *update, int input) {
  int *node = &update->old[input];
  if (*node == NO_NODE) *node = add_read(update, update->call->inputs[input].tensor);
  return *node;
}

int hop_new_value(hop_update *update, int input, hop_update_formula *formula) {
  if (update->updated[input] == NO_NODE) update->updated[input] = formula(update, input);
  return update->updated[input];
}

int hop_update_constant(hop_update *update, double value) {
  if (update->type == HOP_FLOAT32) value = (float)value;
  return hop_add_constant(update->plan, update->type, (hop_number){.real = value});
}

/* A kernel holds a constant of +0 in its code, but takes -0 as it does any other. So a rate that
 * starts from 0 costs no kernel of its own. */
int hop_negated_scalar(hop_update *update, const hop_argument *argument) {
  if (argument->tensor)
    return hop_add_unary(update->plan, HOP_NEGATE, add_read(update, argument->tensor));
  return hop_update_constant(update, -hop_scalar_real(argument->number));
}

/* ---- Plans ---- */

static hop_update begin(hop_call *call, hop_skeleton skeleton, const hop_shape *space) {
  const hop_tensor *p = call->inputs[HOP_P].tensor;
  hop_update update = {call, hop_add_plan(call, skeleton, space), hop_compute_type(p->dtype)};
  for (int i = 0; i < HOP_MAX_INPUTS; i++) update.old[i] = update.updated[i] = NO_NODE;
  return update;
}

hop_status hop_run_check(hop_call *call, int (*formula)(hop_update *update)) {
  hop_tensor *unread;
  HOP_TRY(hop_tensor_create(call->queue, &(hop_shape){0}, HOP_INT64, NULL, &unread));
  hop_update update = begin(call, HOP_MAP, &unread->shape);
  update.plan->output = hop_add_operand(update.plan, unread, 0);
  formula(&update);
  call->plan_count--; /* a flush would expect the results */
  hop_status status = hop_run(call->queue, update.plan, 1);
  hop_tensor_release(unread);
  return status;
}

static hop_status store_new_value(hop_call *call, int input, const hop_tensor *destination,
                                  hop_update_formula *formula) {
  hop_update update = begin(call, HOP_MAP, &destination->shape);
  update.plan->output = hop_add_operand(update.plan, destination, update.plan->rank);
  formula(&update, input);
  return hop_flush_plans(call);
}

/* A trace takes plain maps, and joins them itself. The new p waits in a temporary, since every
 * formula reads the old values. */
static hop_status update_in_turn(hop_call *call, int count, const int *written,
                                 hop_update_formula *formula) {
  const hop_tensor *p = call->inputs[HOP_P].tensor;
  HOP_TRY(hop_tensor_create(call->queue, &p->shape, p->dtype, p, &call->scratch));
  for (int i = 0; i < count; i++)
    HOP_TRY(store_new_value(call, written[i], i ? call->inputs[written[i]].tensor : call->scratch,
                            formula));
  return hop_copy(call->context, call->results[0], call->scratch);
}

static void update_together(hop_call *call, int count, const int *written,
                            hop_update_formula *formula) {
  hop_update update = begin(call, HOP_ROWS, &call->inputs[HOP_P].tensor->shape);
  hop_plan *plan = update.plan;
  hop_old_value(&update, HOP_P); /* the first read leads the order of the axes */
  for (int i = 0; i < count; i++)
    plan->stores[plan->store_count++] =
        (hop_store){hop_add_operand(plan, call->inputs[written[i]].tensor, plan->rank),
                    hop_new_value(&update, written[i], formula)};
}

hop_status hop_run_update(hop_call *call, int states, hop_update_formula *formula) {
  const hop_tensor *p = call->inputs[HOP_P].tensor;
  if (call->outs) return hop_refuse(call->context, "works in place, and takes no out");
  HOP_TRY(hop_need_shape(call, "g", call->inputs[HOP_G].tensor, &p->shape));
  int written[HOP_MAX_INPUTS] = {HOP_P}, count = 1;
  for (int input = HOP_STATE; input < HOP_STATE + states; input++)
    if (call->inputs[input].tensor) written[count++] = input;
  for (int i = 0; i < count; i++) HOP_TRY(check_written(call, written[i]));
  HOP_TRY(hop_tensor_share(call->context, p, call->results));
  call->result_count = 1;
  if (count == 1) return store_new_value(call, HOP_P, p, formula);
  if (call->context->tracer) return update_in_turn(call, count, written, formula);
  update_together(call, count, written, formula);
  return HOP_OK;
}
