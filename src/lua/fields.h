/* Each of these sets a field of the table on top of the stack. */
#ifndef HOP_LUA_FIELDS_H
#define HOP_LUA_FIELDS_H

#include "lua/binding.h"

/* NULL leaves the field nil. */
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
