#include "ops/builder.h"

#include <stdlib.h>
#include <string.h>

/* What a step gives after a failure, so that a formula may still look at a shape or a dtype. */
static const hop_tensor dummy = {.dtype = HOP_FLOAT32};

void hop_begin_builder(hop_builder *builder, hop_queue *queue, const char *label) {
  *builder = (hop_builder){.queue = queue, .label = label};
}

void hop_end_builder(hop_builder *builder) {
  while (builder->made_count) hop_tensor_release(builder->made[--builder->made_count]);
  free(builder->made);
  builder->made = NULL;
}

/* ---- Arguments ---- */

static hop_status set_tensor(const hop_slot *slot, const hop_tensor *tensor) {
  if (!tensor || tensor->storage) return hop_set_tensor(slot, tensor);
  return hop_refuse(slot->call->context,
                    "%s reads a tensor that its gradient rule does not declare",
                    slot->call->op->name);
}

static hop_status set_argument(const hop_slot *slot, const hop_argument *argument) {
  if (argument->tensor) return set_tensor(slot, argument->tensor);
  *slot->argument = *argument;
  /* An option's default stands for a value of the caller's, whatever the default of this one. */
  slot->argument->given |= !slot->parameter->is_optional || argument->count;
  return HOP_OK;
}

static hop_status set_value(const hop_slot *slot, const hop_value *value) {
  switch (value->type) {
  case HOP_TENSOR_VALUE:
    if (value->tensor || !slot->parameter->is_optional) return set_tensor(slot, value->tensor);
    hop_set_absent(slot);
    return HOP_OK;
  case HOP_INTEGER_VALUE: /* in C, true and false are integers */
    return slot->parameter->kind == HOP_BOOLEAN ? hop_set_boolean(slot, value->integer)
                                                : hop_set_integer(slot, value->integer);
  case HOP_REAL_VALUE: return hop_set_number(slot, value->real);
  case HOP_STRING_VALUE: return hop_set_string(slot, value->string);
  case HOP_LIST_VALUE: return hop_set_integers(slot, value->list->rank, value->list->length);
  default: return set_argument(slot, value->argument);
  }
}

static void hand_on_options(hop_call *step, const hop_call *from) {
  hop_slot slot;
  for (int i = 0; from->op->options[i].name; i++)
    if (from->options[i].given && hop_find_option(step, from->op->options[i].name, &slot))
      *slot.argument = from->options[i];
}

static hop_status set_values(hop_call *step, const hop_value *value) {
  for (int inputs = 0; value->type != HOP_NO_VALUE; value++) {
    hop_slot slot;
    if (value->type == HOP_OPTIONS_VALUE) {
      hand_on_options(step, value->options);
      continue;
    }
    if (value->type == HOP_PRECISION_VALUE) {
      step->is_coarse = hop_dtype_size((hop_dtype)value->integer) == 2;
      continue;
    }
    if (!value->name && step->op->inputs[inputs].name)
      slot = hop_input_slot(step, inputs++);
    else if (!value->name || !hop_find_option(step, value->name, &slot))
      return hop_refuse(step->context, "%s has no %s", step->op->name,
                        value->name ? value->name : "further input");
    HOP_TRY(set_value(&slot, value));
  }
  return HOP_OK;
}

/* ---- Steps ---- */

/* Leaves room for the results of one more step. */
static hop_status make_room(hop_builder *builder) {
  if (builder->made_count + HOP_MAX_RESULTS <= builder->room) return HOP_OK;
  int room = 2 * builder->room + 4 * HOP_MAX_RESULTS;
  hop_tensor **made = reallocarray(builder->made, room, sizeof(hop_tensor *));
  if (!made) return hop_out_of_host_memory(builder->queue->context);
  builder->made = made;
  builder->room = room;
  return HOP_OK;
}

static hop_status run_step(hop_builder *builder, const char *name, const hop_value *values) {
  hop_context *context = builder->queue->context;
  const hop_op *op = hop_find_op(name);
  if (!op) op = hop_find_builder_step(name);
  if (!op) return hop_refuse(context, "there is no op named \"%s\"", name);
  HOP_TRY(make_room(builder));
  hop_call step;
  hop_call_begin(&step, context, op);
  if (builder->label) step.label = builder->label;
  step.home = builder->queue;
  step.is_coarse = builder->is_coarse && op->is_elementwise;
  HOP_TRY(set_values(&step, values));
  HOP_TRY(hop_call_execute(&step));
  builder->latest = builder->made_count;
  for (int i = 0; i < step.result_count; i++)
    builder->made[builder->made_count++] = step.results[i];
  return builder->observer ? builder->observer(builder->owner, &step) : HOP_OK;
}

const hop_tensor *hop_step_by_name(hop_builder *builder, const char *name,
                                   const hop_value *values) {
  if (builder->status == HOP_OK) builder->status = run_step(builder, name, values);
  return hop_further_result(builder, 0);
}

const hop_tensor *hop_further_result(hop_builder *builder, int index) {
  bool exists = builder->status == HOP_OK && builder->latest + index < builder->made_count;
  return exists ? builder->made[builder->latest + index] : &dummy;
}

const hop_tensor *hop_cast(hop_builder *builder, hop_value value, hop_dtype dtype) {
  const hop_tensor *tensor = value.type == HOP_TENSOR_VALUE     ? value.tensor
                             : value.type == HOP_ARGUMENT_VALUE ? value.argument->tensor
                                                                : NULL;
  if (!tensor) return OP(full, &dummy.shape, value, dtype);
  return tensor->dtype == dtype ? tensor : OP(to, tensor, dtype);
}

const hop_tensor *hop_widen(hop_builder *builder, const hop_tensor *tensor) {
  return CAST(tensor, tensor->dtype == HOP_FLOAT64 ? HOP_FLOAT64 : HOP_FLOAT32);
}

hop_status hop_give(hop_builder *builder, int index, const hop_tensor *tensor) {
  builder->results[index] = tensor;
  return builder->status;
}

hop_shape hop_axes_of(uint32_t mask, int rank) {
  hop_shape axes = {0};
  for (int axis = 0; axis < rank; axis++)
    if (mask >> axis & 1) axes.length[axes.rank++] = axis;
  return axes;
}
