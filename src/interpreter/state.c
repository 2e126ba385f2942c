/* Making and ending interpreters, and the Lua files that are built into them. */
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "core/embedded.h"
#include "interpreter/interpreter.h"

#define REQUIRE_KEY "hop.require"

extern const hop_embedded_file hop_lua_files[];

/* Pushes the source that scripts/embed.lua has packed. */
static void push_unpacked(lua_State *L, const char *packed) {
  luaL_Buffer source;
  luaL_buffinit(L, &source);
  for (const unsigned char *at = (const unsigned char *)packed; *at;) {
    if (*at < 14 || *at > 31) {
      luaL_addchar(&source, (char)*at++);
      continue;
    }
    size_t length = at[0] - 14U + 4, distance = (at[1] - 1U) * 255 + at[2];
    char *end = luaL_prepbuffsize(&source, length);
    for (size_t i = 0; i < length; i++) end[i] = *(end + i - distance); /* it may overlap itself */
    luaL_addsize(&source, length);
    at += 3;
  }
  luaL_pushresult(&source);
}

/* A module keeps the globals that the state began with, which a sandbox's scripts never see. */
static int load_embedded(lua_State *L) {
  const hop_embedded_file *file = lua_touserdata(L, lua_upvalueindex(1));
  const char *chunk_name = lua_pushfstring(L, "@%s", file->name);
  push_unpacked(L, file->text);
  const char *source = lua_tostring(L, -1);
  if (luaL_loadbufferx(L, source, strlen(source), chunk_name, "t") != LUA_OK) return lua_error(L);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_setupvalue(L, -2, 1);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

/* hop/ops/windows/pad.lua is the module hop.ops.windows.pad, and hop/init.lua is hop. */
static void preload_modules(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  int preload = lua_gettop(L);
  lua_pushcfunction(L, luaopen_hop_core);
  lua_setfield(L, preload, "hop.core");
  for (const hop_embedded_file *file = hop_lua_files; file->name; file++) {
    const char *name = luaL_gsub(L, file->name, "/init.lua", "");
    name = luaL_gsub(L, luaL_gsub(L, name, ".lua", ""), "/", ".");
    lua_pushlightuserdata(L, (void *)file);
    lua_pushglobaltable(L);
    lua_pushcclosure(L, load_embedded, 2);
    lua_setfield(L, preload, name);
    lua_settop(L, preload);
  }
}

bool hop_is_own_file(const char *name, size_t length) {
  for (const hop_embedded_file *file = hop_lua_files; file->name; file++)
    if (strncmp(file->name, name, length) == 0 && !file->name[length]) return true;
  return false;
}

/* The registry has the real `require`, whatever a script does to the global. */
static void push_module(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, REQUIRE_KEY);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}

void hop_call_module(lua_State *L, const char *module, const char *function, int count) {
  push_module(L, module);
  lua_getfield(L, -1, function);
  lua_remove(L, -2);
  lua_insert(L, -1 - count);
  lua_call(L, count, 1);
}

hop_interpreter *hop_interpreter_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, hop_lua_files);
  hop_interpreter *lua = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return lua;
}

static int finalize(lua_State *L) {
  hop_interpreter *lua = lua_touserdata(L, 1);
  hop_end_loans(lua, lua->exchange.lent);
  lua->exchange.lent = NULL;
  free(lua->error);
  lua->error = NULL;
  return 0;
}

static int attach(lua_State *L) {
  if (hop_interpreter_of(L)) return 0;
  luaL_checkversion(L);
  if (lua_getglobal(L, "require") != LUA_TFUNCTION)
    return luaL_error(L, "hop needs Lua's standard library, and there is no require");
  lua_setfield(L, LUA_REGISTRYINDEX, REQUIRE_KEY);
  preload_modules(L);
  push_module(L, "hop.core");

  hop_interpreter *lua = lua_newuserdatauv(L, sizeof *lua, 1);
  *lua = (hop_interpreter){.context = hop_lua_context(L)};
  lua->values = lua_newthread(L);
  lua_setiuservalue(L, -2, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua->exchange.L = lua_tothread(L, -1);
  lua_pop(L, 1);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, finalize);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, hop_lua_files);
  hop_lua_listen_for_errors(L, hop_note_error);
  return 0;
}

hop_interpreter *hop_interpreter_attach(lua_State *L) {
  if (!lua_checkstack(L, 2)) return NULL;
  lua_pushcfunction(L, attach);
  return lua_pcall(L, 0, 0, 0) == LUA_OK ? hop_interpreter_of(L) : NULL;
}

static int open_plain(lua_State *L) {
  luaL_openlibs(L);
  hop_check_encodings(L);
  attach(L);
  push_module(L, "hop");
  lua_setglobal(L, "hop");
  return 0;
}

static int open_sandbox(lua_State *L) {
  luaL_openlibs(L);
  attach(L);
  hop_call_module(L, "hop.sandbox", "restrict", 0);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  hop_start_limits(hop_interpreter_of(L));
  return 0;
}

static hop_interpreter *create(lua_CFunction open) {
  lua_State *L = luaL_newstate();
  if (!L) return NULL;
  lua_pushcfunction(L, open);
  if (lua_pcall(L, 0, 0, 0) != LUA_OK) {
    lua_close(L);
    return NULL;
  }
  lua_gc(L, LUA_GCGEN, 0, 0);
  hop_interpreter *lua = hop_interpreter_of(L);
  lua->owns_state = true;
  return lua;
}

hop_interpreter *hop_interpreter_create(void) { return create(open_plain); }
hop_interpreter *hop_interpreter_create_sandbox(void) { return create(open_sandbox); }

void hop_interpreter_release(hop_interpreter *lua) {
  if (!lua || !lua->owns_state) return;
  lua_State *L = lua->exchange.L;
  if (lua->is_sandbox) { /* the hook and the allocator read what is about to be freed */
    lua_sethook(L, NULL, 0, 0);
    lua_setallocf(L, lua->plain_allocator, NULL);
  }
  lua_close(L);
}

hop_context *hop_interpreter_context(const hop_interpreter *lua) { return lua->context; }
