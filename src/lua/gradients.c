/* The gradient rules of the built-in ops, for Lua's tape. */
#include "lua/gradients.h"

#include "lua/tables.h"

static const hop_op *named_op(hop_frame *frame) {
  const hop_op *op = hop_find_op(hop_lua_string(frame, HOP_OP_NAME, "the op's name"));
  if (!op) hop_lua_refuse(frame, "no op is named %s", hop_lua_describe(frame, HOP_OP_NAME).text);
  return op;
}

/* ---- What a rule needs ---- */

static void append_name(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static void set_inputs(lua_State *L, const char *field, const hop_op *op, unsigned which) {
  lua_newtable(L);
  for (int i = 0; op->inputs[i].name; i++)
    if (which & HOP_INPUT(i)) append_name(L, op->inputs[i].name);
  if (which & HOP_RESULTS) append_name(L, "output");
  lua_setfield(L, -2, field);
}

/* The set of the parameters whose kinds lie in a range. */
static void set_names(lua_State *L, const char *field, const hop_parameter *parameter,
                      hop_kind first, hop_kind last) {
  lua_newtable(L);
  for (; parameter->name; parameter++)
    if (parameter->kind >= first && parameter->kind <= last) set_flag(L, parameter->name, true);
  lua_setfield(L, -2, field);
}

/* describe(name) gives the fields of the op's record that a tape reads, and `has_rule`. */
static hop_status describe(hop_frame *frame) {
  lua_State *L = frame->L;
  const hop_op *op = named_op(frame);
  lua_newtable(L);
  set_inputs(L, "inputs", op, HOP_EVERY_INPUT);
  set_names(L, "lists", op->inputs, HOP_TENSORS, HOP_TENSORS);
  set_names(L, "constants", op->inputs, HOP_INTEGER, HOP_PAIRS);
  lua_newtable(L);
  for (const hop_parameter *input = op->inputs; input->name; input++)
    if (input->is_optional) set_flag(L, input->name, true);
  lua_setfield(L, -2, "optional");
  unsigned reads = hop_gradient_reads(op, HOP_FLOAT32);
  set_inputs(L, "needs", op, reads);
  if (hop_gradient_reads(op, HOP_FLOAT16) != reads)
    set_inputs(L, "needs_in_16_bits", op, hop_gradient_reads(op, HOP_FLOAT16));
  set_text(L, "saves", op->gradient.saves);
  set_text(L, "saves_unless", op->gradient.saves_unless);
  set_flag(L, "has_rule", hop_gradient_of(op).rule != NULL);
  return HOP_OK;
}

/* ---- Reading what the tape has saved ---- */

static bool takes_list(const hop_op *op) { return op->inputs[0].kind == HOP_TENSORS; }

void hop_lua_begin_backward(hop_frame *frame, hop_lua_backward *b) {
  lua_State *L = frame->L;
  const hop_op *op = named_op(frame);
  luaL_checktype(L, HOP_INPUTS, LUA_TTABLE);
  hop_call_begin(&b->call, frame->context, op);
  b->count = hop_gradient_count(&b->call);
  if (takes_list(op)) {
    lua_rawgeti(L, HOP_INPUTS, 1);
    b->count = (int)hop_lua_list_length(frame, -1, op->inputs[0].name);
    lua_pop(L, 1);
  }
  size_t count = b->count, bytes = count * (sizeof(hop_tensor) + 4 * sizeof(void *) + sizeof(bool));
  b->outlines = bytes <= sizeof b->room ? (void *)b->room : lua_newuserdatauv(L, bytes, 0);
  b->gradients = (hop_tensor **)(b->outlines + count);
  b->slots = (hop_tensor ***)(b->gradients + count);
  b->list = (const hop_tensor **)(b->slots + count);
  const hop_tensor **dx = b->list + count;
  b->wanted = (bool *)(dx + count);
  b->backward = (hop_backward){.call = &b->call, .wanted = b->wanted, .dx = dx};
}

/* Whether the value on top is what a tape keeps of a tensor whose values it does not need. */
static bool is_outline(lua_State *L, const hop_slot *slot) {
  if (slot->parameter->kind > HOP_OPERAND || !lua_istable(L, -1)) return false;
  if (!hop_takes_indices(slot->call->op, slot->parameter)) return true; /* those may be a list */
  bool has_dtype = lua_getfield(L, -1, "dtype") != LUA_TNIL;
  lua_pop(L, 1);
  return has_dtype;
}

/* Reads the value on top. An outline goes to `room`, and gets no storage. */
static hop_status read_tensor(hop_frame *frame, const char *name, bool needs_values,
                              hop_tensor *room, const hop_tensor **tensor) {
  lua_State *L = frame->L;
  if (needs_values || !lua_istable(L, -1)) {
    *tensor = hop_lua_tensor(frame, -1, name);
    return HOP_OK;
  }
  if (lua_getfield(L, -1, "shape") != LUA_TTABLE || lua_rawlen(L, -1) > HOP_MAX_RANK)
    hop_lua_refuse(frame, "%s must be a tensor or its outline", name);
  *room = (hop_tensor){.shape.rank = (int)lua_rawlen(L, -1)};
  for (int axis = 0; axis < room->shape.rank; axis++) {
    lua_rawgeti(L, -1, axis + 1);
    room->shape.length[axis] = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  lua_getfield(L, -2, "dtype");
  HOP_TRY(hop_dtype_from_name(frame->context, hop_lua_string(frame, -1, "dtype"), &room->dtype));
  lua_pop(L, 2);
  *tensor = room;
  return HOP_OK;
}

static hop_status take_outline_of_dy(hop_frame *frame, hop_lua_backward *b) {
  const hop_tensor *dy = b->backward.dy[0] = hop_lua_tensor(frame, HOP_DY, "dy");
  b->output_outlines[0] = (hop_tensor){.dtype = dy->dtype, .shape = dy->shape};
  b->backward.y[0] = b->output_outlines;
  b->backward.result_count = 1;
  return HOP_OK;
}

/* A lone dy belongs to the only float result. */
static hop_status read_results(hop_frame *frame, hop_lua_backward *b) {
  lua_State *L = frame->L;
  hop_backward *backward = &b->backward;
  bool has_dy = false;
  backward->result_count = (int)lua_rawlen(L, HOP_OUTPUTS);
  if (backward->result_count > 1 + b->call.op->further_results)
    hop_lua_refuse(frame, "%s cannot have %d results", b->call.op->name, backward->result_count);
  for (int i = 0; i < backward->result_count; i++) {
    lua_rawgeti(L, HOP_OUTPUTS, i + 1);
    HOP_TRY(read_tensor(frame, "the result", false, &b->output_outlines[i], &backward->y[i]));
    lua_pop(L, 1);
    if (!hop_is_float(backward->y[i]->dtype) || (has_dy && !lua_istable(L, HOP_DY))) continue;
    if (lua_istable(L, HOP_DY))
      lua_rawgeti(L, HOP_DY, i + 1);
    else
      lua_pushvalue(L, HOP_DY);
    if (lua_toboolean(L, -1)) backward->dy[i] = hop_lua_tensor(frame, -1, "dy");
    has_dy |= backward->dy[i] != NULL;
    lua_pop(L, 1);
  }
  if (!has_dy) hop_lua_refuse(frame, "dy is missing");
  return HOP_OK;
}

/* Reads the value on top. */
static hop_status read_input(hop_frame *frame, hop_lua_backward *b, int position, bool is_read) {
  lua_State *L = frame->L;
  hop_slot slot = hop_input_slot(&b->call, position);
  const char *name = slot.parameter->name;
  if (slot.parameter->kind == HOP_TENSORS) {
    for (int i = 0; i < b->count; i++) {
      lua_rawgeti(L, -1, i + 1);
      HOP_TRY(read_tensor(frame, name, is_read, &b->outlines[i], &b->list[i]));
      lua_pop(L, 1);
    }
    slot.argument->count = b->count;
    slot.argument->tensors = b->list;
    return HOP_OK;
  }
  if (!is_outline(L, &slot)) return hop_lua_set_argument(frame, &slot, lua_gettop(L));
  return read_tensor(frame, name, is_read, &b->outlines[position], &slot.argument->tensor);
}

static bool read_wanted(lua_State *L, hop_lua_backward *b) {
  bool wants_all = !lua_istable(L, HOP_WANTED), wants_any = false;
  for (int i = 0; i < b->count; i++) {
    b->wanted[i] = hop_differentiable_input(&b->call, i) != NULL;
    if (!wants_all) {
      lua_rawgeti(L, HOP_WANTED, takes_list(b->call.op) ? 1 : i + 1);
      b->wanted[i] &= lua_toboolean(L, -1) != 0;
      lua_pop(L, 1);
    }
    wants_any |= b->wanted[i];
  }
  return wants_any;
}

hop_status hop_lua_read_backward(hop_frame *frame, hop_lua_backward *b, bool *wants_any) {
  lua_State *L = frame->L;
  HOP_TRY(lua_istable(L, HOP_OUTPUTS) ? read_results(frame, b) : take_outline_of_dy(frame, b));
  unsigned reads = hop_gradient_reads(b->call.op, b->backward.y[0]->dtype);
  b->call.home = hop_backward_queue(&b->backward);
  for (int i = 0; b->call.op->inputs[i].name; i++) {
    lua_rawgeti(L, HOP_INPUTS, i + 1);
    HOP_TRY(read_input(frame, b, i, reads & HOP_INPUT(i)));
    lua_pop(L, 1);
  }
  *wants_any = read_wanted(L, b);
  return hop_lua_set_options(frame, &b->call, HOP_OPTIONS);
}

/* ---- Running it ---- */

/* run(name, dy, inputs, outputs, wanted, options) gives a list with each gradient, or false. */
static hop_status run(hop_frame *frame) {
  lua_State *L = frame->L;
  hop_lua_backward b;
  hop_lua_begin_backward(frame, &b);
  lua_createtable(L, b.count, 0);
  for (int i = 0; i < b.count; i++) {
    b.slots[i] = i ? hop_lua_push_tensor(frame) : frame->results[0];
    if (!i) lua_pushvalue(L, frame->function->arguments + 1);
    lua_rawseti(L, -2, i + 1);
  }
  bool wants_any;
  HOP_TRY(hop_lua_read_backward(frame, &b, &wants_any));
  if (wants_any) HOP_TRY(hop_run_backward(&b.backward, b.gradients));
  for (int i = 0; i < b.count; i++) {
    if (wants_any && (*b.slots[i] = b.gradients[i])) continue;
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, i + 1);
  }
  lua_replace(L, frame->function->arguments + 1);
  lua_settop(L, frame->function->arguments + 1);
  return HOP_OK;
}

const hop_lua_function hop_lua_gradients[] = {
    {"describe", describe, .arguments = 1},
    {"run", run, .arguments = HOP_OPTIONS, .tensors = 1, .part_of = "pullback"},
    {"run_taped", hop_lua_run_taped_backward, .arguments = HOP_VARIABLES, .part_of = "pullback"},
    {0},
};
