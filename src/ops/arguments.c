/* Checks each argument of a call against the op's signature. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "ops/op.h"

static void clear(hop_argument *arguments, int count) {
  for (int i = 0; i < count; i++) memset(&arguments[i], 0, offsetof(hop_argument, list));
}

void hop_call_begin(hop_call *call, hop_context *context, const hop_op *op) {
  call->context = context;
  call->op = op;
  clear(call->inputs, HOP_MAX_INPUTS);
  clear(call->options, HOP_MAX_OPTIONS);
  memset(call->out, 0, sizeof call->out);
  call->refusal = HOP_OK;
}

hop_status hop_call_create(hop_context *context, const char *name, hop_call **result) {
  const hop_op *const *op = hop_ops;
  while (*op && strcmp((*op)->name, name) != 0) op++;
  if (!*op) return hop_refuse(context, "there is no op named \"%.60s\"", name);
  hop_call *call = malloc(sizeof *call);
  if (!call) return hop_out_of_host_memory(context);
  hop_call_begin(call, context, *op);
  *result = call;
  return HOP_OK;
}

void hop_call_release(hop_call *call) { free(call); }

/* Names the op in the message of a failed setter, and keeps the first one for the run. */
static hop_status remember(hop_call *call, hop_status status) {
  if (status == HOP_OK) return status;
  hop_set_error(call->context, "%s: %s", call->op->name, call->context->message);
  if (call->refusal == HOP_OK) {
    call->refusal = status;
    snprintf(call->refusal_message, sizeof call->refusal_message, "%.511s", call->context->message);
  }
  return status;
}

#define refuse(call, ...) remember(call, hop_refuse((call)->context, __VA_ARGS__))

const hop_parameter *hop_find_parameter(const hop_parameter *parameters, const char *name) {
  for (; parameters->name; parameters++)
    if (parameters->name == name || strcmp(parameters->name, name) == 0) return parameters;
  return NULL;
}

typedef struct slot {
  const hop_parameter *parameter;
  hop_argument *argument;
} slot;

static hop_status find(hop_call *call, const char *name, slot *found) {
  const hop_op *op = call->op;
  const hop_parameter *parameter = hop_find_parameter(op->inputs, name);
  if (parameter) {
    *found = (slot){parameter, &call->inputs[parameter - op->inputs]};
  } else if ((parameter = hop_find_parameter(op->options, name))) {
    *found = (slot){parameter, &call->options[parameter - op->options]};
  } else {
    refuse(call, "there is no argument named \"%.60s\"", name);
    return HOP_ERROR_ARGUMENT;
  }
  found->argument->given = true;
  return HOP_OK;
}

hop_status hop_call_refuse_value(hop_call *call, const char *name, const char *got) {
  static const char *const wanted[] = {
      [HOP_TENSOR] = "a tensor",
      [HOP_GRADIENT] = "a tensor of a float dtype",
      [HOP_INDICES] = "a tensor of int32 or int64",
      [HOP_INTEGER] = "an integer",
      [HOP_NUMBER] = "a number",
      [HOP_BOOLEAN] = "true or false",
      [HOP_CHOICE] = "one of",
      [HOP_SHAPE] = "a list of integers",
      [HOP_INTEGERS] = "an integer or a list of integers",
      [HOP_PAIRS] = "a list of pairs of integers",
  };
  slot found;
  HOP_TRY(find(call, name, &found));
  char choices[128] = "";
  for (const char *const *choice = found.parameter->choices; choice && *choice; choice++)
    snprintf(choices + strlen(choices), sizeof choices - strlen(choices), "%s %s",
             *choices ? "," : "", *choice);
  return refuse(call, "%s must be %s%s, got %s", name, wanted[found.parameter->kind], choices, got);
}

hop_status hop_call_set_tensor(hop_call *call, const char *name, const hop_tensor *value) {
  slot found;
  HOP_TRY(find(call, name, &found));
  if (!value) return hop_call_refuse_value(call, name, "NULL");
  HOP_TRY(remember(call, hop_check_owner(call->context, value)));
  hop_kind kind = found.parameter->kind;
  bool suits = kind == HOP_TENSOR || (kind == HOP_GRADIENT && hop_is_float(value->dtype)) ||
               (kind == HOP_INDICES && (value->dtype == HOP_INT32 || value->dtype == HOP_INT64));
  if (!suits)
    return hop_call_refuse_value(call, name,
                                 kind <= HOP_INDICES ? hop_dtype_name(value->dtype) : "a tensor");
  found.argument->tensor = value;
  return HOP_OK;
}

hop_status hop_call_set_integer(hop_call *call, const char *name, int64_t value) {
  slot found;
  HOP_TRY(find(call, name, &found));
  switch (found.parameter->kind) {
  case HOP_INTEGER: found.argument->integer = value; return HOP_OK;
  case HOP_NUMBER: found.argument->number = (hop_scalar){false, {.integer = value}}; return HOP_OK;
  case HOP_INTEGERS: return hop_call_set_integers(call, name, 1, &value);
  default: {
    char got[24];
    snprintf(got, sizeof got, "%" PRId64, value);
    return hop_call_refuse_value(call, name, got);
  }
  }
}

hop_status hop_call_set_number(hop_call *call, const char *name, double value) {
  slot found;
  HOP_TRY(find(call, name, &found));
  if (found.parameter->kind == HOP_NUMBER) {
    found.argument->number = (hop_scalar){true, {.real = value}};
    return HOP_OK;
  }
  if (value == floor(value) && value >= -0x1p63 && value < 0x1p63)
    return hop_call_set_integer(call, name, (int64_t)value);
  char got[32];
  snprintf(got, sizeof got, "%.14g", value);
  return hop_call_refuse_value(call, name, got);
}

hop_status hop_call_set_boolean(hop_call *call, const char *name, bool value) {
  slot found;
  HOP_TRY(find(call, name, &found));
  if (found.parameter->kind == HOP_NUMBER) return hop_call_set_integer(call, name, value);
  if (found.parameter->kind != HOP_BOOLEAN)
    return hop_call_refuse_value(call, name, value ? "true" : "false");
  found.argument->integer = value;
  return HOP_OK;
}

hop_status hop_call_set_string(hop_call *call, const char *name, const char *value) {
  slot found;
  HOP_TRY(find(call, name, &found));
  for (const char *const *choice = found.parameter->choices; choice && *choice; choice++) {
    if (strcmp(*choice, value) != 0) continue;
    found.argument->integer = choice - found.parameter->choices;
    return HOP_OK;
  }
  char got[64];
  snprintf(got, sizeof got, "\"%.60s\"", value);
  return hop_call_refuse_value(call, name, got);
}

hop_status hop_call_set_integers(hop_call *call, const char *name, int count,
                                 const int64_t *values) {
  slot found;
  HOP_TRY(find(call, name, &found));
  hop_kind kind = found.parameter->kind;
  if (kind == HOP_SHAPE) {
    HOP_TRY(remember(call, hop_shape_from(call->context, count, values, &found.argument->shape)));
    return remember(call, hop_check_shape(call->context, &found.argument->shape));
  }
  if (kind != HOP_INTEGERS && (kind != HOP_PAIRS || count % 2))
    return hop_call_refuse_value(call, name, hop_list(count, values).text);
  int per_entry = kind == HOP_PAIRS ? 2 : 1;
  if (count < 0 || count > HOP_MAX_RANK * per_entry)
    return refuse(call, "%s has at most %d entries, got %d", name, HOP_MAX_RANK, count / per_entry);
  found.argument->count = count;
  for (int i = 0; i < count; i++) found.argument->list[i] = values[i];
  return HOP_OK;
}

hop_status hop_call_set_out(hop_call *call, int index, hop_tensor *out) {
  if (index < 0 || index >= HOP_MAX_RESULTS) return refuse(call, "there is no result %d", index);
  if (out) HOP_TRY(remember(call, hop_check_owner(call->context, out)));
  call->out[index] = out;
  return HOP_OK;
}
