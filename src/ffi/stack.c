/* The stack, and the values on it other than tables. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "ffi/state.h"

int lua_gettop(lua_State *L) { return L->stack.count - L->base; }

int lua_checkstack(lua_State *L, int count) { return hop_ffi_reserve(L, &L->stack, count); }

int lua_absindex(lua_State *L, int index) {
  return index < 0 && index > LUA_REGISTRYINDEX ? lua_gettop(L) + 1 + index : index;
}

static hop_ffi_value *place(lua_State *L, int index) {
  return &L->stack.values[L->base + lua_absindex(L, index) - 1];
}

hop_ffi_value hop_ffi_at(lua_State *L, int index) {
  if (index < LUA_REGISTRYINDEX) return L->upvalues[LUA_REGISTRYINDEX - index - 1];
  if (index == LUA_REGISTRYINDEX)
    return (hop_ffi_value){HOP_FFI_TABLE, .table = &L->outermost->registry};
  return index > lua_gettop(L) ? (hop_ffi_value){0} : *place(L, index);
}

hop_ffi_value *hop_ffi_push(hop_ffi_state *state, int count) {
  if (!lua_checkstack(state, count)) return NULL;
  state->stack.count += count;
  return memset(state->stack.values + state->stack.count - count, 0, count * sizeof(hop_ffi_value));
}

void lua_settop(lua_State *L, int index) {
  int top = lua_absindex(L, index);
  while (lua_gettop(L) < top) lua_pushnil(L);
  L->stack.count = L->base + top;
}

void lua_rotate(lua_State *L, int index, int count) {
  hop_ffi_value *first = place(L, index), *last = place(L, -1);
  for (count += count < 0 ? (int)(last - first) + 1 : 0; count > 0; count--) {
    hop_ffi_value moved = *last;
    memmove(first + 1, first, (last - first) * sizeof moved);
    *first = moved;
  }
}

void lua_replace(lua_State *L, int index) {
  *place(L, index) = *place(L, -1);
  lua_pop(L, 1);
}

/* ---- Reading ---- */

int lua_type(lua_State *L, int index) {
  int kind = hop_ffi_at(L, index).kind;
  return kind == HOP_FFI_INTEGER ? LUA_TNUMBER : kind == HOP_FFI_FILE ? LUA_TUSERDATA : kind;
}

static const char *const type_names[] = {"nil",   "boolean",  "userdata", "number", "string",
                                         "table", "function", "userdata", "thread", "cdata"};

const char *luaL_typename(lua_State *L, int index) { return type_names[lua_type(L, index)]; }

void luaL_checktype(lua_State *L, int index, int type) {
  if (lua_type(L, index) != type)
    luaL_error(L, "bad argument #%d (%s expected, got %s)", index, type_names[type],
               luaL_typename(L, index));
}

int lua_isinteger(lua_State *L, int index) { return hop_ffi_at(L, index).kind == HOP_FFI_INTEGER; }

int lua_toboolean(lua_State *L, int index) {
  hop_ffi_value value = hop_ffi_at(L, index);
  return value.kind == HOP_FFI_BOOLEAN ? value.integer != 0 : value.kind != HOP_FFI_NIL;
}

double lua_tonumber(lua_State *L, int index) {
  hop_ffi_value value = hop_ffi_at(L, index);
  if (value.kind == HOP_FFI_INTEGER) return (double)value.integer;
  return value.kind == HOP_FFI_REAL ? value.real : 0;
}

lua_Integer lua_tointegerx(lua_State *L, int index, int *is_integer) {
  hop_ffi_value value = hop_ffi_at(L, index);
  *is_integer = value.kind == HOP_FFI_INTEGER;
  if (*is_integer) return value.integer;
  *is_integer = value.kind == HOP_FFI_REAL && value.real >= -0x1p63 && value.real < 0x1p63 &&
                value.real == (double)(int64_t)value.real;
  return *is_integer ? (int64_t)value.real : 0;
}

const char *lua_tolstring(lua_State *L, int index, size_t *length) {
  hop_ffi_value value = hop_ffi_at(L, index);
  *length = value.length;
  return value.kind == HOP_FFI_STRING ? value.text : NULL;
}

const char *luaL_checklstring(lua_State *L, int index, size_t *length) {
  luaL_checktype(L, index, LUA_TSTRING);
  return lua_tolstring(L, index, length);
}

/* The FFI cannot make a light userdata, so one goes to Lua, and comes back, as an integer. */
void *lua_touserdata(lua_State *L, int index) {
  hop_ffi_value value = hop_ffi_at(L, index);
  if (value.kind == HOP_FFI_USERDATA && value.userdata)
    return ((hop_ffi_block *)value.userdata)->bytes;
  return value.kind == HOP_FFI_POINTER || value.kind == HOP_FFI_INTEGER ? value.pointer : NULL;
}

const void *lua_topointer(lua_State *L, int index) { return hop_ffi_at(L, index).pointer; }

/* ---- Pushing ---- */

void hop_ffi_push_value(lua_State *L, hop_ffi_value value) {
  hop_ffi_append(L, L, &L->stack, value);
}

void lua_pushvalue(lua_State *L, int index) { hop_ffi_push_value(L, hop_ffi_at(L, index)); }

void lua_pushnil(lua_State *L) { hop_ffi_push_value(L, (hop_ffi_value){0}); }

void lua_pushboolean(lua_State *L, int value) {
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_BOOLEAN, .integer = value != 0});
}

void lua_pushinteger(lua_State *L, lua_Integer value) {
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_INTEGER, .integer = value});
}

/* LuaJIT would take the bits of some NaNs for an object. */
void lua_pushnumber(lua_State *L, double value) {
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_REAL, .real = isnan(value) ? NAN : value});
}

void lua_pushlightuserdata(lua_State *L, void *pointer) {
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_POINTER, .pointer = pointer});
}

void lua_pushlstring(lua_State *L, const char *text, size_t length) {
  hop_ffi_push_value(L, hop_ffi_string(L, L, text, length));
}

void lua_pushstring(lua_State *L, const char *text) { lua_pushlstring(L, text, strlen(text)); }

void lua_pushfstring(lua_State *L, const char *format, ...) {
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  size_t length = vsnprintf(NULL, 0, format, arguments);
  char *text = hop_ffi_allocate(L, length + 1);
  if (text) vsnprintf(text, length + 1, format, again);
  va_end(again);
  va_end(arguments);
  if (!text) hop_ffi_out_of_memory(L);
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_STRING, .text = text, .length = length});
}

void lua_pushcclosure(lua_State *L, lua_CFunction function, int upvalues) {
  hop_ffi_list kept = {0};
  for (int i = upvalues; i > 0; i--) hop_ffi_append(L, L, &kept, hop_ffi_at(L, -i));
  lua_pop(L, upvalues);
  hop_ffi_push_value(
      L, (hop_ffi_value){HOP_FFI_FUNCTION, .function = function, .upvalues = kept.values});
}
