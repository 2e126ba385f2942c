/* Calls any op from Lua. The op's signature, not code here, says what each argument may be. */
#include <string.h>

#include "lua/binding.h"

static hop_status set_pairs(hop_frame *frame, const hop_slot *slot, int index) {
  const char *name = slot->parameter->name;
  int64_t count = hop_lua_list_length(frame, index, name), flat[2 * HOP_MAX_RANK];
  if (count > HOP_MAX_RANK)
    hop_lua_refuse(frame, "%s has %lld pairs, but a tensor has at most %d dimensions", name,
                   (long long)count, HOP_MAX_RANK);
  for (int64_t i = 0; i < count; i++) {
    if (lua_rawgeti(frame->L, index, i + 1) != LUA_TTABLE)
      hop_lua_refuse(frame, "%s must hold pairs, got %s", name, hop_lua_describe(frame, -1).text);
    hop_shape pair = hop_lua_integers(frame, -1, name);
    if (pair.rank != 2)
      hop_lua_refuse(frame, "%s must hold pairs, got %s", name, HOP_SHAPE_TEXT(&pair));
    memcpy(&flat[2 * i], pair.length, 2 * sizeof *flat);
    lua_pop(frame->L, 1);
  }
  return hop_set_integers(slot, 2 * (int)count, flat);
}

/* Indices written in Lua go to the device of the first input, or else to the default one. */
static hop_status set_indices(hop_frame *frame, const hop_slot *slot, int index) {
  const char *name = slot->parameter->name;
  const hop_call *call = slot->call;
  const hop_tensor *first = call->inputs[0].tensor;
  hop_device device;
  hop_status status = HOP_OK;
  if (call->home || first)
    device = call->home ? call->home->device : hop_tensor_device(first);
  else
    status = hop_default_device(frame->context, &device);
  if (status == HOP_OK)
    status =
        hop_lua_read_data(frame, index, name, NULL, HOP_INT64, true, device, &frame->temporary);
  if (status == HOP_OK) return hop_set_tensor(slot, frame->temporary);
  return hop_fail(frame->context, status, "%s: %s", frame->function->name,
                  hop_last_error(frame->context));
}

/* The array stays on the stack until the call ends. Making it may run a finalizer that frees a
 * tensor, so a list must be an op's first input. */
static hop_status set_tensors(hop_frame *frame, const hop_slot *slot, int index) {
  lua_State *L = frame->L;
  const char *name = slot->parameter->name;
  int count = (int)hop_lua_list_length(frame, index, name);
  const hop_tensor **tensors = lua_newuserdatauv(L, count * sizeof(hop_tensor *), 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    if (!hop_lua_slot(frame, -1))
      hop_lua_refuse(frame, "%s must hold tensors, got %s", name, hop_lua_describe(frame, -1).text);
    tensors[i] = hop_lua_tensor(frame, -1, "one of the tensors");
    lua_pop(L, 1);
  }
  return hop_set_tensors(slot, count, tensors);
}

hop_status hop_lua_set_argument(hop_frame *frame, const hop_slot *slot, int index) {
  lua_State *L = frame->L;
  const char *name = slot->parameter->name;
  hop_kind kind = slot->parameter->kind;
  bool takes_indices = hop_takes_indices(slot->call->op, slot->parameter);
  if (!lua_toboolean(L, index) && slot->parameter->is_optional && kind <= HOP_INDICES) {
    hop_set_absent(slot);
    return HOP_OK;
  }
  switch (lua_type(L, index)) {
  case LUA_TNUMBER:
    if (takes_indices) return set_indices(frame, slot, index);
    return lua_isinteger(L, index) ? hop_set_integer(slot, lua_tointeger(L, index))
                                   : hop_set_number(slot, lua_tonumber(L, index));
  case LUA_TBOOLEAN: return hop_set_boolean(slot, lua_toboolean(L, index));
  case LUA_TSTRING: return hop_set_string(slot, hop_lua_string(frame, index, name));
  case LUA_TTABLE:
    if (takes_indices) return set_indices(frame, slot, index);
    if (kind == HOP_TENSORS) return set_tensors(frame, slot, index);
    if (kind == HOP_PAIRS) return set_pairs(frame, slot, index);
    if (kind == HOP_SHAPE || kind == HOP_INTEGERS || hop_names_axes(name)) {
      hop_shape list = hop_lua_integers(frame, index, name);
      return hop_set_integers(slot, list.rank, list.length);
    }
    break;
  default:
    if (hop_lua_slot(frame, index)) return hop_set_tensor(slot, hop_lua_tensor(frame, index, name));
  }
  return hop_refuse_value(slot, hop_lua_describe(frame, index).text);
}

/* Puts each destination in the place on the stack from which its result is returned. */
static hop_status set_out(hop_frame *frame, hop_call *call) {
  lua_State *L = frame->L;
  bool is_list = lua_istable(L, -1);
  int64_t count = is_list ? hop_lua_list_length(frame, -1, "out") : 1;
  if (count < 1 || count > frame->function->tensors)
    hop_lua_refuse(frame, "out must have one tensor for each result, got %lld", (long long)count);
  for (int i = 0; i < count; i++) {
    if (is_list)
      lua_rawgeti(L, -1, i + 1);
    else
      lua_pushvalue(L, -1);
    HOP_TRY(hop_call_set_out(call, i, hop_lua_tensor(frame, -1, "out")));
    frame->results[i] = NULL;
    lua_replace(L, frame->function->arguments + 1 + i);
  }
  return HOP_OK;
}

static _Noreturn void refuse_option(hop_frame *frame, const hop_op *op, const char *name) {
  const char *known[HOP_MAX_OPTIONS + 2] = {0}, **next = known;
  for (const hop_parameter *option = op->options; option->name; option++) *next++ = option->name;
  *next = "out";
  hop_lua_refuse_option(frame, name, known);
}

hop_status hop_lua_set_options(hop_frame *frame, hop_call *call, int index) {
  hop_slot slot;
  bool has_axes = false;
  for (const char *name = NULL; (name = hop_lua_next_option(frame, index, name));) {
    bool is_out = strcmp(name, "out") == 0;
    if (!is_out && !hop_find_option(call, name, &slot)) refuse_option(frame, call->op, name);
    if (!is_out && hop_names_axes(name)) {
      if (has_axes) hop_lua_refuse(frame, "axis and axes are one option, so give only one of them");
      has_axes = true;
    }
    HOP_TRY(is_out ? set_out(frame, call)
                   : hop_lua_set_argument(frame, &slot, lua_gettop(frame->L)));
  }
  return HOP_OK;
}

hop_status hop_lua_call_op(hop_frame *frame) {
  lua_State *L = frame->L;
  const hop_op *op = frame->function->op;
  int options = frame->function->arguments;
  if (frame->given > 0 && op->inputs[frame->given - 1].is_optional) hop_lua_put_options_last(frame);
  hop_call call;
  hop_call_begin(&call, frame->context, op);
  hop_slot slot;
  for (int i = 1; i < options; i++) {
    slot = hop_input_slot(&call, i - 1);
    HOP_TRY(hop_lua_set_argument(frame, &slot, i));
  }
  HOP_TRY(hop_lua_set_options(frame, &call, options));

  HOP_TRY(hop_call_execute(&call));
  for (int i = 0; i < call.result_count; i++) {
    if (frame->results[i])
      *frame->results[i] = call.results[i];
    else
      hop_tensor_release(call.results[i]);
  }
  lua_settop(L, options + call.result_count);
  return HOP_OK;
}
