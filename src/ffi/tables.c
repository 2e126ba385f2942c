/* Tables and metatables. The binding's tables are lists, or have a few fields, so none is hashed.
 */
#include <string.h>

#include "ffi/state.h"

static hop_ffi_table *table_at(lua_State *L, int index) { return hop_ffi_at(L, index).table; }

static int push_found(lua_State *L, const hop_ffi_value *value) {
  hop_ffi_push_value(L, value ? *value : (hop_ffi_value){0});
  return lua_type(L, -1);
}

void lua_createtable(lua_State *L, int items, int pairs) {
  hop_ffi_table *table = hop_ffi_new_table(L, items, pairs);
  if (!table) hop_ffi_out_of_memory(L);
  table->items.count = table->fields.count = 0;
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_TABLE, .table = table});
}

size_t lua_rawlen(lua_State *L, int index) { return table_at(L, index)->items.count; }

/* The value that follows a key, which is a number or the very one that lua_next gave. */
static hop_ffi_value *after(const hop_ffi_table *table, hop_ffi_value key) {
  for (int i = 0; i < table->fields.count; i += 2) {
    hop_ffi_value *pair = &table->fields.values[i];
    if (pair->kind == key.kind && pair->origin == key.origin && pair->integer == key.integer)
      return pair + 1;
  }
  return NULL;
}

int lua_rawgeti(lua_State *L, int index, lua_Integer key) {
  const hop_ffi_table *table = table_at(L, index);
  if (key >= 1 && key <= table->items.count) return push_found(L, &table->items.values[key - 1]);
  return push_found(L, after(table, (hop_ffi_value){HOP_FFI_INTEGER, .integer = key}));
}

void lua_rawseti(lua_State *L, int index, lua_Integer key) {
  hop_ffi_table *table = table_at(L, index);
  while (table->items.count < key)
    hop_ffi_append(L, table->owner, &table->items, (hop_ffi_value){0});
  table->items.values[key - 1] = hop_ffi_at(L, -1);
  lua_pop(L, 1);
}

static bool spells(const hop_ffi_value *value, const char *text) {
  return value->kind == HOP_FFI_STRING && strcmp(value->text, text) == 0;
}

hop_ffi_value *hop_ffi_field(const hop_ffi_table *table, const char *key) {
  for (int i = 0; i < table->fields.count; i += 2)
    if (spells(&table->fields.values[i], key)) return &table->fields.values[i + 1];
  return NULL;
}

int lua_getfield(lua_State *L, int index, const char *key) {
  return push_found(L, hop_ffi_field(table_at(L, index), key));
}

/* The registry outlasts a call, so it gets a copy of a string, unless it has that already. */
void lua_setfield(lua_State *L, int index, const char *key) {
  hop_ffi_table *table = table_at(L, index);
  hop_ffi_value value = hop_ffi_at(L, -1), *old = hop_ffi_field(table, key);
  lua_pop(L, 1);
  if (table->owner != L && value.kind == HOP_FFI_STRING) {
    if (old && spells(old, value.text)) return;
    value = hop_ffi_string(L, table->owner, value.text, value.length);
  }
  if (old) {
    *old = value;
    return;
  }
  if (!hop_ffi_reserve(table->owner, &table->fields, 2)) hop_ffi_out_of_memory(L);
  hop_ffi_append(L, table->owner, &table->fields,
                 hop_ffi_string(L, table->owner, key, strlen(key)));
  hop_ffi_append(L, table->owner, &table->fields, value);
}

int lua_next(lua_State *L, int index) {
  const hop_ffi_table *table = table_at(L, index);
  hop_ffi_value key = hop_ffi_at(L, -1);
  lua_pop(L, 1);
  const hop_ffi_value *pair = table->fields.values;
  if (key.kind == HOP_FFI_NIL ||
      (key.kind == HOP_FFI_INTEGER && key.integer >= 1 && key.integer <= table->items.count)) {
    for (int64_t i = key.integer; i < table->items.count; i++) {
      if (table->items.values[i].kind == HOP_FFI_NIL) continue;
      lua_pushinteger(L, i + 1);
      hop_ffi_push_value(L, table->items.values[i]);
      return true;
    }
  } else {
    pair = after(table, key) + 1;
  }
  if (pair - table->fields.values == table->fields.count) return false;
  hop_ffi_push_value(L, pair[0]);
  hop_ffi_push_value(L, pair[1]);
  return true;
}

/* ---- Metatables, which only the binding's userdata have ---- */

static hop_ffi_table *metatable_at(lua_State *L, int index) {
  hop_ffi_value value = hop_ffi_at(L, index);
  return value.kind == HOP_FFI_USERDATA && value.userdata ? value.userdata->metatable : NULL;
}

int lua_getmetatable(lua_State *L, int index) {
  hop_ffi_table *metatable = metatable_at(L, index);
  if (metatable) hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_TABLE, .table = metatable});
  return metatable != NULL;
}

void lua_setmetatable(lua_State *L, int index) {
  hop_ffi_at(L, index).userdata->metatable = table_at(L, -1);
  lua_pop(L, 1);
}

int luaL_newmetatable(lua_State *L, const char *name) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, name) != LUA_TNIL) return false;
  hop_ffi_table *metatable = hop_ffi_new_table(L->outermost, 0, 0);
  if (!metatable) hop_ffi_out_of_memory(L);
  metatable->name = name;
  lua_pop(L, 1);
  hop_ffi_push_value(L, (hop_ffi_value){HOP_FFI_TABLE, .table = metatable});
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, name);
  return true;
}

void luaL_setfuncs(lua_State *L, const luaL_Reg *functions, int no_upvalues) {
  (void)no_upvalues;
  for (; functions->name; functions++) {
    lua_pushcfunction(L, functions->func);
    lua_setfield(L, -2, functions->name);
  }
}

void *luaL_testudata(lua_State *L, int index, const char *name) {
  hop_ffi_value value = hop_ffi_at(L, index);
  if (value.kind == HOP_FFI_FILE && strcmp(name, LUA_FILEHANDLE) == 0) {
    luaL_Stream *stream = hop_ffi_allocate(L, sizeof *stream);
    if (!stream) hop_ffi_out_of_memory(L);
    *stream = (luaL_Stream){value.pointer, true};
    return stream;
  }
  const hop_ffi_table *metatable = metatable_at(L, index);
  bool matches = metatable && metatable->name && strcmp(metatable->name, name) == 0;
  return matches ? lua_touserdata(L, index) : NULL;
}

void *luaL_checkudata(lua_State *L, int index, const char *name) {
  void *bytes = luaL_testudata(L, index, name);
  if (!bytes) luaL_error(L, "bad argument #%d (%s expected)", index, name);
  return bytes;
}
