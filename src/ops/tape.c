#include "ops/tape.h"

#include <stdlib.h>
#include <string.h>

#include "core/array.h"

/* The slot of the hash table that has the tensor, or else the empty one where it belongs. */
static int *slot_of(const hop_tape *tape, const hop_tensor *tensor) {
  size_t at = (uintptr_t)tensor * 0x9e3779b97f4a7c15u >> 32, mask = tape->slot_count - 1;
  while (tape->slots[at & mask] && tape->variables[tape->slots[at & mask] - 1] != tensor) at++;
  return &tape->slots[at & mask];
}

/* Keeps the table at most half full. */
static bool make_slot(hop_tape *tape) {
  if (2 * (size_t)tape->variable_count < tape->slot_count) return true;
  size_t count = tape->slot_count ? 2 * tape->slot_count : 64;
  int *slots = calloc(count, sizeof *slots);
  if (!slots) return false;
  free(tape->slots);
  tape->slots = slots;
  tape->slot_count = count;
  for (int i = 0; i < tape->variable_count; i++) *slot_of(tape, tape->variables[i]) = i + 1;
  return true;
}

hop_status hop_add_variable(hop_tape *tape, const hop_tensor *tensor) {
  if (!make_slot(tape) ||
      !hop_make_room(&tape->variables, tape->variable_count, sizeof(hop_tensor *)))
    return hop_out_of_host_memory(tape->builder->queue->context);
  tape->variables[tape->variable_count++] = tensor;
  *slot_of(tape, tensor) = tape->variable_count;
  return HOP_OK;
}

int hop_find_variable(const hop_tape *tape, const hop_tensor *tensor) {
  return tape->slots ? *slot_of(tape, tensor) - 1 : -1;
}

static int length_of_list(const hop_call *step) {
  return step->op->inputs[0].kind == HOP_TENSORS ? step->inputs[0].count : 0;
}

static bool reads_variable(const hop_tape *tape, const hop_call *step) {
  for (int i = 0; i < length_of_list(step); i++)
    if (hop_find_variable(tape, step->inputs[0].tensors[i]) >= 0) return true;
  for (int i = 0; step->op->inputs[i].name; i++)
    if (hop_find_variable(tape, step->inputs[i].tensor) >= 0) return true;
  return false;
}

static int count_parameters(const hop_parameter *parameters) {
  int count = 0;
  while (parameters[count].name) count++;
  return count;
}

/* One block, in which the options and any list follow the inputs. NULL when memory has run out. */
static hop_taped_step *copy_step(const hop_call *step) {
  int inputs = count_parameters(step->op->inputs), options = count_parameters(step->op->options);
  size_t list_bytes = length_of_list(step) * sizeof(hop_tensor *);
  hop_taped_step *copy =
      malloc(sizeof *copy + (inputs + options) * sizeof(hop_argument) + list_bytes);
  if (!copy) return NULL;
  copy->op = step->op;
  copy->result_count = step->result_count;
  for (int i = 0; i < step->result_count; i++) copy->results[i] = step->results[i];
  memcpy(copy->inputs, step->inputs, inputs * sizeof(hop_argument));
  copy->options = memcpy(copy->inputs + inputs, step->options, options * sizeof(hop_argument));
  if (list_bytes)
    copy->inputs[0].tensors =
        memcpy(copy->inputs + inputs + options, step->inputs[0].tensors, list_bytes);
  return copy;
}

static hop_status observe(void *owner, const hop_call *step) {
  hop_tape *tape = owner;
  if (tape->outer) HOP_TRY(tape->outer(tape->outer_owner, step));
  if (strcmp(step->op->name, "stop_gradient") == 0 || !reads_variable(tape, step)) return HOP_OK;
  int before = tape->variable_count;
  for (int i = 0; i < step->result_count; i++)
    if (hop_is_float(step->results[i]->dtype)) HOP_TRY(hop_add_variable(tape, step->results[i]));
  if (tape->variable_count == before) return HOP_OK;
  if (!hop_make_room(&tape->steps, tape->step_count, sizeof(hop_taped_step *)) ||
      !(tape->steps[tape->step_count] = copy_step(step)))
    return hop_out_of_host_memory(step->context);
  tape->step_count++;
  return HOP_OK;
}

void hop_start_tape(hop_tape *tape, hop_builder *builder) {
  *tape = (hop_tape){.builder = builder, .outer = builder->observer, .outer_owner = builder->owner};
  builder->observer = observe;
  builder->owner = tape;
}

void hop_stop_tape(hop_tape *tape) {
  tape->builder->observer = tape->outer;
  tape->builder->owner = tape->outer_owner;
}

void hop_release_tape(hop_tape *tape) {
  for (int i = 0; i < tape->step_count; i++) free(tape->steps[i]);
  free(tape->steps);
  free(tape->variables);
  free(tape->slots);
  *tape = (hop_tape){0};
}
