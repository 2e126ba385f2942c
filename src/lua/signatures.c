/* The tables of ops and of dtypes, as Lua tables. */
#include "lua/tables.h"

/* ---- Ops ---- */

static void push_default(lua_State *L, const hop_parameter *option) {
  if (option->kind == HOP_BOOLEAN)
    lua_pushboolean(L, option->default_value != 0);
  else if (option->kind == HOP_CHOICE)
    lua_pushstring(L, option->choices[(int)option->default_value]);
  else if (hop_is_whole(option->default_value))
    lua_pushinteger(L, (lua_Integer)option->default_value);
  else
    lua_pushnumber(L, option->default_value);
}

static void push_parameter(lua_State *L, const hop_op *op, const hop_parameter *parameter,
                           bool is_option) {
  static const char *const kinds[] = {
      [HOP_TENSOR] = "tensor",   [HOP_FLOAT_TENSOR] = "floats", [HOP_INDICES] = "indices",
      [HOP_OPERAND] = "operand", [HOP_TENSORS] = "tensors",     [HOP_INTEGER] = "integer",
      [HOP_NUMBER] = "number",   [HOP_BOOLEAN] = "boolean",     [HOP_CHOICE] = "choice",
      [HOP_SHAPE] = "shape",     [HOP_INTEGERS] = "integers",   [HOP_PAIRS] = "pairs",
  };
  lua_newtable(L);
  set_text(L, "name", parameter->name);
  set_text(L, "kind", kinds[hop_takes_indices(op, parameter) ? HOP_INDICES : parameter->kind]);
  set_flag(L, "is_optional", parameter->is_optional);
  if (is_option && !parameter->is_optional) {
    push_default(L, parameter);
    lua_setfield(L, -2, "default");
  }
  if (!parameter->choices) return;
  lua_newtable(L);
  for (int i = 0; parameter->choices[i]; i++) {
    lua_pushstring(L, parameter->choices[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "choices");
}

static void set_parameters(lua_State *L, const hop_op *op, bool are_options) {
  const hop_parameter *parameters = are_options ? op->options : op->inputs;
  lua_newtable(L);
  for (int i = 0; parameters[i].name; i++) {
    push_parameter(L, op, &parameters[i], are_options);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, are_options ? "options" : "inputs");
}

/* A list with a table for each op, from which its types and docs are made. */
static hop_status signatures(hop_frame *frame) {
  lua_State *L = frame->L;
  lua_newtable(L);
  for (int i = 0; i < hop_op_total; i++) {
    const hop_op *op = hop_ops[i];
    lua_newtable(L);
    set_text(L, "name", op->name);
    set_text(L, "family", hop_op_families[i]);
    set_parameters(L, op, false);
    set_parameters(L, op, true);
    set_integer(L, "results", 1 + op->further_results);
    lua_rawseti(L, -2, i + 1);
  }
  return HOP_OK;
}

/* ---- Dtypes ---- */

/* The list that hop.dtypes describes. */
static hop_status dtypes(hop_frame *frame) {
  lua_State *L = frame->L;
  lua_createtable(L, HOP_DTYPES, 0);
  for (hop_dtype dtype = 0; dtype < (hop_dtype)HOP_DTYPES; dtype++) {
    const hop_dtype_traits *traits = &hop_dtypes[dtype];
    lua_newtable(L);
    set_text(L, "name", traits->name);
    set_text(L, "category",
             hop_is_float(dtype)     ? "float"
             : hop_is_integer(dtype) ? "integer"
                                     : "bool");
    set_integer(L, "size", traits->size);
    set_flag(L, "is_signed", traits->is_signed);
    set_flag(L, "is_storage_only", traits->is_storage_only);
    set_integer(L, "digits", traits->digits);
    set_integer(L, "least_exponent", traits->least_exponent);
    set_integer(L, "greatest_exponent", traits->greatest_exponent);
    set_text(L, "c_type", traits->c_type);
    set_text(L, "device_type", traits->device_type);
    set_text(L, "npy", traits->npy);
    lua_rawseti(L, -2, dtype + 1);
  }
  return HOP_OK;
}

const hop_lua_function hop_lua_signatures[] = {
    {"signatures", signatures, .arguments = 0},
    {"dtypes", dtypes, .arguments = 0},
    {0},
};
