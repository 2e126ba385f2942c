#include "hopsh/sandbox.h"

#include <string.h>

#include "interpreter/interpreter.h"

#define SANDBOX_KEY "hopsh.sandbox"

static hop_interpreter **slot(lua_State *L) { return luaL_checkudata(L, 1, SANDBOX_KEY); }

/* Each method gives nothing, or why it failed. */
static int outcome(lua_State *L, hop_status status) {
  if (status == HOP_OK) return 0;
  lua_pushstring(L, hop_interpreter_error(*slot(L)));
  return 1;
}

static int set_limit(lua_State *L) {
  hop_limit limit = (hop_limit)luaL_checkinteger(L, 2);
  return outcome(L, hop_interpreter_set_limit(*slot(L), limit, luaL_checkinteger(L, 3)));
}

/* run(name, code, ...) takes strings. */
static int run(lua_State *L) {
  const char *name = luaL_checkstring(L, 2), *code = luaL_checkstring(L, 3);
  for (int i = 4; i <= lua_gettop(L); i++)
    hop_interpreter_push_string(*slot(L), luaL_checkstring(L, i));
  return outcome(L, hop_interpreter_run_string(*slot(L), name, code));
}

/* run_file(path, ...) reads standard input if the path is "-". */
static int run_file(lua_State *L) {
  const char *path = luaL_checkstring(L, 2);
  for (int i = 3; i <= lua_gettop(L); i++)
    hop_interpreter_push_string(*slot(L), luaL_checkstring(L, i));
  return outcome(L, strcmp(path, "-") == 0 ? hop_run_stream(*slot(L), "stdin", stdin)
                                           : hop_interpreter_run_file(*slot(L), path));
}

static int wait_for_devices(lua_State *L) {
  return outcome(L, hop_keep_error(*slot(L), hop_sync(hop_interpreter_context(*slot(L)))));
}

static int release(lua_State *L) {
  hop_interpreter_release(*slot(L));
  return 0;
}

static int create(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"set_limit", set_limit},   {"run", run},      {"run_file", run_file},
      {"sync", wait_for_devices}, {"__gc", release}, {0},
  };
  hop_interpreter **made = lua_newuserdatauv(L, sizeof(hop_interpreter *), 0);
  *made = NULL;
  luaL_newmetatable(L, SANDBOX_KEY);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  *made = hop_interpreter_create_sandbox();
  return *made ? 1 : luaL_error(L, "out of memory");
}

int hopsh_open_sandbox(lua_State *L) {
  lua_pushcfunction(L, create);
  return 1;
}
