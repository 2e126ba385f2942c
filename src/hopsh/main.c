/* hopsh: a Lua interpreter with hop built in. Its command line is read by lua/hop/cli.lua. */
#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include "core/embedded.h"
#include "hopsh/terminal.h"
#include "lua/binding.h"

extern const hop_embedded_file hop_lua_files[];

static int load_embedded(lua_State *L) {
  const hop_embedded_file *file = lua_touserdata(L, lua_upvalueindex(1));
  const char *chunk_name = lua_pushfstring(L, "@%s", file->name);
  if (luaL_loadbufferx(L, file->text, strlen(file->text), chunk_name, "t") != LUA_OK)
    return lua_error(L);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

/* hop/ops/pad.lua is the module hop.ops.pad, and hop/init.lua is hop. */
static void preload_modules(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  int preload = lua_gettop(L);
  lua_pushcfunction(L, luaopen_hop_core);
  lua_setfield(L, preload, "hop.core");
  lua_pushcfunction(L, hopsh_open_terminal);
  lua_setfield(L, preload, "hopsh.terminal");
  for (const hop_embedded_file *file = hop_lua_files; file->name; file++) {
    const char *name = luaL_gsub(L, file->name, "/init.lua", "");
    name = luaL_gsub(L, luaL_gsub(L, name, ".lua", ""), "/", ".");
    lua_pushlightuserdata(L, (void *)file);
    lua_pushcclosure(L, load_embedded, 1);
    lua_setfield(L, preload, name);
    lua_settop(L, preload);
  }
}

static int run(lua_State *L) {
  char **words = lua_touserdata(L, 1);
  luaL_openlibs(L);
  preload_modules(L);
  lua_gc(L, LUA_GCGEN, 0, 0);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "hop.cli");
  lua_call(L, 1, 1);
  lua_newtable(L);
  for (int i = 0; words[i]; i++) {
    lua_pushstring(L, words[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 1, 1);
  return 1;
}

int main(int argc, char **argv) {
  (void)argc;
  lua_State *L = luaL_newstate();
  if (!L) {
    fputs("hopsh: out of memory\n", stderr);
    return 1;
  }
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, argv);
  int status = 1;
  if (lua_pcall(L, 1, 1, 0) == LUA_OK)
    status = (int)lua_tointeger(L, -1);
  else
    fprintf(stderr, "hopsh: %s\n", lua_tostring(L, -1));
  lua_close(L);
  return status;
}
