#include "hopsh/scripts.h"

#include "interpreter/interpreter.h"

/* report(value), called by a message handler, gives the error's text and the script's traceback. */
static int report(lua_State *L) {
  enum { RAISER = 2 }; /* past this function and the handler */
  lua_settop(L, 1);
  hop_push_error_text(L, RAISER);
  hop_add_traceback(L, RAISER);
  return 1;
}

static int encoding_problem(lua_State *L) {
  size_t size;
  const char *source = luaL_checklstring(L, 1, &size);
  lua_pushstring(L, hop_encoding_problem(source, size));
  return 1;
}

int hopsh_open_scripts(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"report", report}, {"encoding_problem", encoding_problem}, {0}};
  luaL_newlib(L, functions);
  return 1;
}
