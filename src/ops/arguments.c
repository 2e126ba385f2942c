/* Checks each argument of a call against the op's signature. */
#include <inttypes.h>
#include <stdio.h>

#include "core/numeric.h"
#include "ops/op.h"

const hop_parameter hop_no_options[] = {{0}};

static void clear(hop_argument *argument) { memset(argument, 0, offsetof(hop_argument, list)); }

static void set_default(const hop_parameter *option, hop_argument *argument) {
  clear(argument);
  if (option->is_optional) return;
  if ((option->kind == HOP_NUMBER || option->kind == HOP_OPERAND) && option->default_value != 0) {
    argument->number = (hop_scalar){true, {.real = option->default_value}};
  } else if (option->kind == HOP_INTEGERS) {
    argument->count = 1;
    argument->list[0] = (int64_t)option->default_value;
  } else {
    argument->integer = (int64_t)option->default_value;
  }
}

void hop_call_begin(hop_call *call, hop_context *context, const hop_op *op) {
  call->context = context;
  call->op = op;
  call->label = op->name;
  call->home = NULL;
  call->is_coarse = false;
  for (int i = 0; op->inputs[i].name; i++) clear(&call->inputs[i]);
  for (int i = 0; op->options[i].name; i++) set_default(&op->options[i], &call->options[i]);
  memset(call->out, 0, sizeof call->out);
  call->outs = 0;
  call->refusal = HOP_OK;
}

hop_status hop_call_remember(hop_call *call, hop_status status) {
  if (status == HOP_OK) return status;
  hop_set_error(call->context, "%s: %s", call->op->name, call->context->message);
  if (call->refusal == HOP_OK) {
    call->refusal = status;
    snprintf(call->refusal_message, sizeof call->refusal_message, "%.511s", call->context->message);
  }
  return status;
}

#define refuse(call, ...) hop_call_remember(call, hop_refuse((call)->context, __VA_ARGS__))

hop_slot hop_input_slot(hop_call *call, int index) {
  call->inputs[index].given = true;
  return (hop_slot){call, &call->op->inputs[index], &call->inputs[index]};
}

bool hop_names_axes(const char *name) {
  return name[0] == 'a' && (strcmp(name, "axis") == 0 || strcmp(name, "axes") == 0);
}

bool hop_find_option(hop_call *call, const char *name, hop_slot *slot) {
  bool is_axes = hop_names_axes(name);
  for (int i = 0; call->op->options[i].name; i++) {
    const char *own = call->op->options[i].name;
    if (is_axes ? !hop_names_axes(own) : strcmp(own, name) != 0) continue;
    call->options[i].given = true;
    *slot = (hop_slot){call, &call->op->options[i], &call->options[i]};
    return true;
  }
  return false;
}

void hop_set_absent(const hop_slot *slot) { clear(slot->argument); }

hop_status hop_refuse_value(const hop_slot *slot, const char *got) {
  static const char *const wanted[] = {
      [HOP_TENSOR] = "a tensor",
      [HOP_FLOAT_TENSOR] = "a tensor of a float dtype",
      [HOP_INDICES] = "a tensor of integers",
      [HOP_OPERAND] = "a tensor or a number",
      [HOP_TENSORS] = "a list of one or more tensors",
      [HOP_INTEGER] = "an integer",
      [HOP_NUMBER] = "a number",
      [HOP_BOOLEAN] = "true or false",
      [HOP_CHOICE] = "one of",
      [HOP_SHAPE] = "a list of integers",
      [HOP_INTEGERS] = "an integer or a list of integers",
      [HOP_PAIRS] = "a list of pairs of integers",
  };
  char choices[128] = "";
  for (const char *const *choice = slot->parameter->choices; choice && *choice; choice++)
    snprintf(choices + strlen(choices), sizeof choices - strlen(choices), "%s %s",
             *choices ? "," : "", *choice);
  return refuse(slot->call, "%s must be %s%s, got %s", slot->parameter->name,
                wanted[slot->parameter->kind], choices, got);
}

hop_status hop_set_tensor(const hop_slot *slot, const hop_tensor *value) {
  if (!value) return hop_refuse_value(slot, "NULL");
  HOP_TRY(hop_call_remember(slot->call, hop_check_owner(slot->call->context, value)));
  hop_kind kind = slot->parameter->kind;
  bool suits = kind == HOP_TENSOR || kind == HOP_OPERAND ||
               (kind == HOP_FLOAT_TENSOR && hop_is_float(value->dtype)) ||
               (kind == HOP_INDICES && hop_is_integer(value->dtype));
  bool needs_dtype = kind == HOP_FLOAT_TENSOR || kind == HOP_INDICES;
  if (!suits)
    return hop_refuse_value(slot, needs_dtype ? hop_dtype_name(value->dtype) : "a tensor");
  slot->argument->tensor = value;
  return HOP_OK;
}

hop_status hop_set_tensors(const hop_slot *slot, int count, const hop_tensor *const *values) {
  if (slot->parameter->kind != HOP_TENSORS) return hop_refuse_value(slot, "a list of tensors");
  if (count < 1 || !values) return hop_refuse_value(slot, "an empty list");
  for (int i = 0; i < count; i++) {
    if (!values[i]) return hop_refuse_value(slot, "NULL in the list");
    HOP_TRY(hop_call_remember(slot->call, hop_check_owner(slot->call->context, values[i])));
  }
  slot->argument->count = count;
  slot->argument->tensors = values;
  return HOP_OK;
}

static bool takes_number(const hop_slot *slot) {
  return slot->parameter->kind == HOP_NUMBER || slot->parameter->kind == HOP_OPERAND;
}

static hop_status set_scalar(const hop_slot *slot, hop_scalar value, bool is_boolean) {
  slot->argument->tensor = NULL;
  slot->argument->number = value;
  slot->argument->integer = is_boolean;
  return HOP_OK;
}

hop_status hop_set_integer(const hop_slot *slot, int64_t value) {
  if (takes_number(slot)) return set_scalar(slot, (hop_scalar){false, {.integer = value}}, false);
  switch (slot->parameter->kind) {
  case HOP_INTEGER: slot->argument->integer = value; return HOP_OK;
  case HOP_INTEGERS: return hop_set_integers(slot, 1, &value);
  default: {
    char got[24];
    snprintf(got, sizeof got, "%" PRId64, value);
    return hop_refuse_value(slot, got);
  }
  }
}

bool hop_is_whole(double value) {
  return value == floor(value) && value >= -0x1p63 && value < 0x1p63;
}

hop_status hop_set_number(const hop_slot *slot, double value) {
  if (takes_number(slot)) return set_scalar(slot, (hop_scalar){true, {.real = value}}, false);
  if (hop_is_whole(value)) return hop_set_integer(slot, (int64_t)value);
  char got[32];
  snprintf(got, sizeof got, "%.14g", value);
  return hop_refuse_value(slot, got);
}

hop_status hop_set_boolean(const hop_slot *slot, bool value) {
  if (takes_number(slot)) return set_scalar(slot, (hop_scalar){false, {.integer = value}}, true);
  if (slot->parameter->kind != HOP_BOOLEAN) return hop_refuse_value(slot, value ? "true" : "false");
  slot->argument->integer = value;
  return HOP_OK;
}

hop_status hop_set_string(const hop_slot *slot, const char *value) {
  for (const char *const *choice = slot->parameter->choices; choice && *choice; choice++) {
    if (strcmp(*choice, value) != 0) continue;
    slot->argument->integer = choice - slot->parameter->choices;
    return HOP_OK;
  }
  char got[64];
  snprintf(got, sizeof got, "\"%.60s\"", value);
  return hop_refuse_value(slot, got);
}

hop_status hop_set_integers(const hop_slot *slot, int count, const int64_t *values) {
  hop_call *call = slot->call;
  hop_kind kind = slot->parameter->kind;
  if (kind == HOP_SHAPE) {
    HOP_TRY(hop_call_remember(
        call, hop_shape_from(call->context, count, values, &slot->argument->shape)));
    return hop_call_remember(call, hop_check_shape(call->context, &slot->argument->shape));
  }
  if (kind == HOP_INTEGER && count == 1 && hop_names_axes(slot->parameter->name))
    return hop_set_integer(slot, values[0]);
  if (kind != HOP_INTEGERS && (kind != HOP_PAIRS || count % 2))
    return hop_refuse_value(slot, hop_list(count, values).text);
  int per_entry = kind == HOP_PAIRS ? 2 : 1;
  if (count < 0 || count > HOP_MAX_RANK * per_entry)
    return refuse(call, "%s has at most %d entries, got %d", slot->parameter->name, HOP_MAX_RANK,
                  count / per_entry);
  slot->argument->count = count;
  for (int i = 0; i < count; i++) slot->argument->list[i] = values[i];
  return HOP_OK;
}

hop_status hop_call_set_out(hop_call *call, int index, hop_tensor *out) {
  if (index < 0 || index >= HOP_MAX_RESULTS) return refuse(call, "there is no result %d", index);
  if (out) HOP_TRY(hop_call_remember(call, hop_check_owner(call->context, out)));
  call->out[index] = out;
  call->outs = (call->outs & ~(1u << index)) | (unsigned)(out != NULL) << index;
  return HOP_OK;
}
