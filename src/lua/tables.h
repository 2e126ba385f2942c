/* Builds the Lua tables that the binding returns. */
#ifndef HOP_LUA_TABLES_H
#define HOP_LUA_TABLES_H

#include "lua/binding.h"

static inline void push_integers(lua_State *L, int count, const int64_t *integers) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushinteger(L, integers[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

/* These set a field of the table on top of the stack. A NULL text leaves it nil. */
static inline void set_text(lua_State *L, const char *field, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, field);
}

static inline void set_integer(lua_State *L, const char *field, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, field);
}

static inline void set_flag(lua_State *L, const char *field, bool flag) {
  lua_pushboolean(L, flag);
  lua_setfield(L, -2, field);
}

#endif
