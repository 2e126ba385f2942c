/* Takes the place of Lua's header when src/lua/ is compiled for libhop: the part of Lua 5.4's C API
 * that the binding uses, on the values of exchange.h. Each function means what Lua's does, but no
 * table has metamethods. If the binding comes to use another one, add it here. */
#ifndef HOP_FFI_LAUXLIB_H
#define HOP_FFI_LAUXLIB_H

#include <stdio.h>

#include "ffi/exchange.h"

typedef hop_ffi_state lua_State;
typedef long long lua_Integer;
typedef int (*lua_CFunction)(lua_State *L);
typedef struct luaL_Reg {
  const char *name;
  lua_CFunction func;
} luaL_Reg;
typedef struct luaL_Stream {
  FILE *f;
  bool closef;
} luaL_Stream;
typedef struct lua_Debug {
  const char *source, *short_src;
  int currentline;
} lua_Debug;

enum { LUA_OK, LUA_ERRRUN, LUA_MULTRET = -1, LUA_REGISTRYINDEX = -0x7f000000 };
#define LUA_TNIL HOP_FFI_NIL
#define LUA_TBOOLEAN HOP_FFI_BOOLEAN
#define LUA_TNUMBER HOP_FFI_REAL
#define LUA_TSTRING HOP_FFI_STRING
#define LUA_TTABLE HOP_FFI_TABLE
#define LUA_TFUNCTION HOP_FFI_FUNCTION
#define LUA_TUSERDATA HOP_FFI_USERDATA
#define LUA_INTEGER_FMT "%lld"
#define LUA_NUMBER_FMT "%.14g"
#define LUA_FILEHANDLE "FILE*"
#define LUA_GCCOLLECT "collect"
#define LUA_GCCOUNT "count"
#define LUA_GCISRUNNING "isrunning"
#define LUA_GCSTEP "step"

/* ---- stack.c ---- */

int lua_gettop(lua_State *L);
void lua_settop(lua_State *L, int index);
int lua_checkstack(lua_State *L, int count);
int lua_absindex(lua_State *L, int index);
void lua_rotate(lua_State *L, int index, int count);
void lua_replace(lua_State *L, int index);
#define lua_upvalueindex(i) (LUA_REGISTRYINDEX - (i))
#define lua_pop(L, count) lua_settop(L, -(count)-1)
#define lua_remove(L, index) (lua_rotate(L, index, -1), lua_pop(L, 1))

int lua_type(lua_State *L, int index);
const char *luaL_typename(lua_State *L, int index);
void luaL_checktype(lua_State *L, int index, int type);
int lua_isinteger(lua_State *L, int index);
#define lua_isnil(L, index) (lua_type(L, index) == LUA_TNIL)
#define lua_isnoneornil lua_isnil
#define lua_isboolean(L, index) (lua_type(L, index) == LUA_TBOOLEAN)
#define lua_istable(L, index) (lua_type(L, index) == LUA_TTABLE)

int lua_toboolean(lua_State *L, int index);
double lua_tonumber(lua_State *L, int index);
lua_Integer lua_tointegerx(lua_State *L, int index, int *is_integer);
const char *lua_tolstring(lua_State *L, int index, size_t *length);
const char *luaL_checklstring(lua_State *L, int index, size_t *length);
void *lua_touserdata(lua_State *L, int index);
const void *lua_topointer(lua_State *L, int index);
#define lua_tointeger(L, index) lua_tointegerx(L, index, &(int){0})
#define lua_tostring(L, index) lua_tolstring(L, index, &(size_t){0})

void lua_pushvalue(lua_State *L, int index);
void lua_pushnil(lua_State *L);
void lua_pushboolean(lua_State *L, int value);
void lua_pushinteger(lua_State *L, lua_Integer value);
void lua_pushnumber(lua_State *L, double value);
void lua_pushlightuserdata(lua_State *L, void *pointer);
void lua_pushlstring(lua_State *L, const char *text, size_t length);
void lua_pushstring(lua_State *L, const char *text);
void lua_pushfstring(lua_State *L, const char *format, ...) __attribute__((format(printf, 2, 3)));
void lua_pushcclosure(lua_State *L, lua_CFunction function, int upvalues);
#define lua_pushcfunction(L, function) lua_pushcclosure(L, function, 0)

/* ---- tables.c ---- */

void lua_createtable(lua_State *L, int items, int pairs);
size_t lua_rawlen(lua_State *L, int index);
int lua_rawgeti(lua_State *L, int index, lua_Integer key);
void lua_rawseti(lua_State *L, int index, lua_Integer key);
int lua_getfield(lua_State *L, int index, const char *key);
void lua_setfield(lua_State *L, int index, const char *key);
int lua_next(lua_State *L, int index);
#define lua_newtable(L) lua_createtable(L, 0, 0)

int lua_getmetatable(lua_State *L, int index);
void lua_setmetatable(lua_State *L, int index);
int luaL_newmetatable(lua_State *L, const char *name);
void luaL_setfuncs(lua_State *L, const luaL_Reg *functions, int no_upvalues);
void *luaL_testudata(lua_State *L, int index, const char *name);
void *luaL_checkudata(lua_State *L, int index, const char *name);
#define luaL_setmetatable(L, name)                                                                 \
  (lua_getfield(L, LUA_REGISTRYINDEX, name), lua_setmetatable(L, -2))

/* ---- state.c ---- */

void *lua_newuserdatauv(lua_State *L, size_t size, int no_user_values);
/* A Lua function takes no arguments. */
int lua_pcall(lua_State *L, int arguments, int results, int no_handler);
_Noreturn int lua_error(lua_State *L);
#define luaL_error(L, ...) (lua_pushfstring(L, __VA_ARGS__), lua_error(L))
int lua_gc(lua_State *L, const char *option, ...);
/* This fills in all of `at`. */
int lua_getstack(lua_State *L, int level, lua_Debug *at);
#define lua_getinfo(L, what, at) true

#endif
