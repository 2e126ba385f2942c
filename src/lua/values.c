/* Reads Lua values. Nothing here allocates, coerces a string or calls a metamethod. */
#include <stdio.h>
#include <string.h>

#include "core/suggestion.h"
#include "core/tracer.h"
#include "lua/binding.h"

hop_lua_text hop_lua_describe(hop_frame *frame, int index) {
  lua_State *L = frame->L;
  hop_lua_text said;
  size_t room = sizeof said.text;
  if (lua_isinteger(L, index))
    snprintf(said.text, room, LUA_INTEGER_FMT, lua_tointeger(L, index));
  else if (lua_type(L, index) == LUA_TNUMBER)
    snprintf(said.text, room, LUA_NUMBER_FMT, lua_tonumber(L, index));
  else if (lua_type(L, index) == LUA_TSTRING)
    snprintf(said.text, room, "\"%.60s\"", lua_tostring(L, index));
  else if (lua_isboolean(L, index))
    snprintf(said.text, room, lua_toboolean(L, index) ? "true" : "false");
  else if (lua_isnoneornil(L, index))
    snprintf(said.text, room, "nil");
  else
    snprintf(said.text, room, "a %s",
             hop_lua_slot(frame, index) ? "tensor" : luaL_typename(L, index));
  return said;
}

static _Noreturn void refuse_value(hop_frame *frame, int index, const char *name,
                                   const char *wanted) {
  hop_lua_refuse(frame, "%s must be %s, got %s", name, wanted, hop_lua_describe(frame, index).text);
}

hop_tensor **hop_lua_slot(hop_frame *frame, int index) {
  lua_State *L = frame->L;
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  bool is_tensor = lua_topointer(L, -1) == frame->tensor_metatable;
  lua_pop(L, 1);
  return is_tensor ? lua_touserdata(L, index) : NULL;
}

static hop_tensor *usable(hop_frame *frame, hop_tensor *tensor, const char *name) {
  if (!tensor || tensor->storage->is_revoked) hop_lua_refuse(frame, "%s has been freed", name);
  if (hop_has_escaped(tensor->storage))
    hop_lua_refuse(
        frame, "%s was made inside a compiled function, and has no values; use what that returns",
        name);
  return tensor;
}

hop_tensor *hop_lua_tensor(hop_frame *frame, int index, const char *name) {
  hop_tensor **slot = hop_lua_slot(frame, index);
  if (!slot) refuse_value(frame, index, name, "a tensor");
  return usable(frame, *slot, name);
}

hop_tensor *hop_lua_self(hop_frame *frame) {
  hop_tensor **slot = hop_lua_slot(frame, 1);
  if (!slot) refuse_value(frame, 1, "the first argument", "a tensor");
  return usable(frame, *slot, "the tensor");
}

static bool read_integer(lua_State *L, int index, int64_t *value) {
  int is_integer = 0;
  *value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &is_integer) : 0;
  return is_integer;
}

int64_t hop_lua_integer(hop_frame *frame, int index, const char *name) {
  int64_t value;
  if (!read_integer(frame->L, index, &value)) refuse_value(frame, index, name, "an integer");
  return value;
}

hop_scalar hop_lua_scalar(hop_frame *frame, int index, const char *name) {
  lua_State *L = frame->L;
  if (lua_isinteger(L, index)) return (hop_scalar){false, {.integer = lua_tointeger(L, index)}};
  if (lua_isboolean(L, index)) return (hop_scalar){false, {.integer = lua_toboolean(L, index)}};
  if (lua_type(L, index) != LUA_TNUMBER) refuse_value(frame, index, name, "a number");
  return (hop_scalar){true, {.real = lua_tonumber(L, index)}};
}

const char *hop_lua_string(hop_frame *frame, int index, const char *name) {
  if (lua_type(frame->L, index) != LUA_TSTRING) refuse_value(frame, index, name, "a string");
  size_t length;
  const char *text = lua_tolstring(frame->L, index, &length);
  if (strlen(text) != length) hop_lua_refuse(frame, "%s must not contain a zero byte", name);
  return text;
}

int64_t hop_lua_list_length(hop_frame *frame, int index, const char *name) {
  lua_State *L = frame->L;
  if (!lua_istable(L, index)) refuse_value(frame, index, name, "a list");
  index = lua_absindex(L, index);
  int64_t length = (int64_t)lua_rawlen(L, index), keys = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), keys++) {
    int64_t key;
    if (!read_integer(L, -2, &key) || key < 1 || key > length)
      hop_lua_refuse(frame, "%s must be a list, but has the key %s", name,
                     hop_lua_describe(frame, -2).text);
  }
  if (keys != length) hop_lua_refuse(frame, "%s must be a list, but has a nil in it", name);
  return length;
}

hop_shape hop_lua_integers(hop_frame *frame, int index, const char *name) {
  lua_State *L = frame->L;
  int64_t count = hop_lua_list_length(frame, index, name);
  if (count > HOP_MAX_RANK)
    hop_lua_refuse(frame, "%s has %lld entries, but a tensor has at most %d dimensions", name,
                   (long long)count, HOP_MAX_RANK);
  hop_shape list = {.rank = (int)count};
  for (int i = 0; i < list.rank; i++) {
    lua_rawgeti(L, index, i + 1);
    if (!read_integer(L, -1, &list.length[i]))
      hop_lua_refuse(frame, "%s must hold integers, got %s", name,
                     hop_lua_describe(frame, -1).text);
    lua_pop(L, 1);
  }
  return list;
}

hop_status hop_lua_device(hop_frame *frame, int index, hop_device *device) {
  if (lua_isnil(frame->L, index)) return hop_default_device(frame->context, device);
  return hop_device_from_name(frame->context, hop_lua_string(frame, index, "device"), device);
}

hop_status hop_lua_queue(hop_frame *frame, int index, hop_queue **queue) {
  hop_device device;
  HOP_TRY(hop_lua_device(frame, index, &device));
  return hop_queue_of(frame->context, device, queue);
}

void hop_lua_put_options_last(hop_frame *frame) {
  lua_State *L = frame->L;
  int last = frame->given, options = frame->function->arguments;
  if (last == options || !lua_istable(L, last)) return;
  lua_pushvalue(L, last);
  lua_replace(L, options);
  lua_pushnil(L);
  lua_replace(L, last);
}

const char *hop_lua_next_option(hop_frame *frame, int index, const char *previous) {
  lua_State *L = frame->L;
  if (previous) {
    lua_pop(L, 1);
  } else {
    if (lua_isnil(L, index)) return NULL;
    if (!lua_istable(L, index)) refuse_value(frame, index, "options", "a table");
    lua_pushnil(L);
  }
  if (!lua_next(L, index)) return NULL;
  if (lua_type(L, -2) != LUA_TSTRING)
    hop_lua_refuse(frame, "options must have names, got the positional entry %s",
                   hop_lua_describe(frame, -1).text);
  return hop_lua_string(frame, -2, "an option's name");
}

void hop_lua_refuse_option(hop_frame *frame, const char *name, const char *const *known) {
  char list[256] = "";
  hop_suggestion nearest = {.given = name};
  for (; *known; known++) {
    snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? ", " : "", *known);
    hop_consider_name(&nearest, *known);
  }
  hop_lua_refuse(frame, "unknown option \"%.60s\"; the options are %s%s", name, list, nearest.text);
}
