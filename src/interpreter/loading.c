/* loadfile, dofile and require, which name the cause when a file is not in Lua's encoding. */
#include <sys/stat.h>

#include "interpreter/interpreter.h"

/* The searcher that is replaced expects the table `package` as the first upvalue. */
enum { PACKAGE = 1, ORIGINAL, SEARCH_PATH };

/* It runs in this frame, so that its errors name the function and the line as ever. */
static int call_original(lua_State *L) { return lua_tocfunction(L, lua_upvalueindex(ORIGINAL))(L); }

/* Pushes the message if the path at `index` is that of such a file. A pipe cannot be read twice. */
static bool push_problem(lua_State *L, int index) {
  const char *path = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : NULL;
  struct stat about;
  FILE *file = path && !stat(path, &about) && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  char start[4];
  const char *problem = hop_encoding_problem(start, fread(start, 1, sizeof start, file));
  fclose(file);
  if (problem) lua_pushfstring(L, "%s: %s", path, problem);
  return problem != NULL;
}

static int load_file(lua_State *L) {
  if (!push_problem(L, 1)) return call_original(L);
  lua_pushnil(L);
  lua_insert(L, -2);
  return 2;
}

static int do_file(lua_State *L) { return push_problem(L, 1) ? lua_error(L) : call_original(L); }

static int search(lua_State *L) {
  lua_settop(L, 1);
  lua_pushvalue(L, lua_upvalueindex(SEARCH_PATH));
  lua_pushvalue(L, 1);
  if (lua_getfield(L, lua_upvalueindex(PACKAGE), "path") == LUA_TSTRING && lua_isstring(L, 1)) {
    lua_call(L, 2, 1);
    if (push_problem(L, -1)) return lua_error(L);
  }
  lua_settop(L, 1);
  return call_original(L);
}

/* Replaces the function on top of the stack. */
static void wrap(lua_State *L, int package, lua_CFunction wrapper) {
  lua_pushvalue(L, package);
  lua_insert(L, -2);
  lua_getfield(L, package, "searchpath");
  lua_pushcclosure(L, wrapper, SEARCH_PATH);
}

void hop_check_encodings(lua_State *L) {
  enum { LUA_SEARCHER = 2 };
  static const luaL_Reg globals[] = {{"loadfile", load_file}, {"dofile", do_file}, {0}};
  lua_getglobal(L, "package");
  int package = lua_gettop(L);
  for (const luaL_Reg *global = globals; global->name; global++) {
    lua_getglobal(L, global->name);
    wrap(L, package, global->func);
    lua_setglobal(L, global->name);
  }
  lua_getfield(L, package, "searchers");
  lua_rawgeti(L, -1, LUA_SEARCHER);
  wrap(L, package, search);
  lua_rawseti(L, -2, LUA_SEARCHER);
  lua_settop(L, package - 1);
}
