#include "hopsh/interrupt.h"

#include <lualib.h>
#include <signal.h>
#include <string.h>

#include "lua/binding.h"

#define OWN_SOURCES "@hop/"

static hop_context *context; /* its flag says that the statement is to stop, and stops its ops */
static lua_State *volatile running;

/* Without SA_RESTART, so that the signal also ends a read. Returns the action that it replaces. */
static struct sigaction on_interrupt(void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, previous;
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, &previous);
  return previous;
}

static void only_end_the_read(int number) { (void)number; }
void hopsh_let_interrupt_end_reads(void) { on_interrupt(only_end_the_read, 0); }

/* It raises at every instruction of the user's, so that no pcall holds the statement up. hop's own
 * code goes on, to clean up after the op or the function that fails under it. */
static void raise_interrupted(lua_State *L, lua_Debug *where) {
  if (!context->limits.is_cancelled) {
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  lua_getinfo(L, "S", where);
  if (strncmp(where->source, OWN_SOURCES, strlen(OWN_SOURCES)) != 0) luaL_error(L, "interrupted!");
}

/* Setting a hook is all that Lua allows a signal handler. */
static void stop_running(int number) {
  (void)number;
  context->limits.is_cancelled = true;
  lua_sethook(running, raise_interrupted, LUA_MASKCOUNT, 1);
}

int hopsh_call(lua_State *L) {
  luaL_checkany(L, 2);
  context = hop_lua_context(L);
  running = L;
  struct sigaction previous = on_interrupt(stop_running, SA_RESETHAND);
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  sigaction(SIGINT, &previous, NULL);
  context->limits.is_cancelled = false;
  luaL_checkstack(L, 1, "too many results");
  lua_pushboolean(L, status == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

/* ---- Coroutines, each of which has a hook of its own ---- */

static void switch_to(lua_State *thread) {
  running = thread;
  if (context && context->limits.is_cancelled) stop_running(SIGINT);
}

/* Calls the first upvalue, which resumes the second, or if there is none its first argument. */
static int resume(lua_State *L) {
  lua_State *thread = lua_tothread(L, lua_upvalueindex(2));
  if (!thread) luaL_checktype(L, 1, LUA_TTHREAD);
  switch_to(thread ? thread : lua_tothread(L, 1));
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  switch_to(L);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wrap(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  lua_getupvalue(L, -1, 1); /* the coroutine */
  lua_pushcclosure(L, resume, 2);
  return 1;
}

int hopsh_follow_coroutines(lua_State *L) {
  static const luaL_Reg stand_ins[] = {{"resume", resume}, {"wrap", wrap}, {0}};
  luaL_requiref(L, LUA_COLIBNAME, luaopen_coroutine, false);
  for (const luaL_Reg *stand_in = stand_ins; stand_in->name; stand_in++) {
    lua_getfield(L, -1, stand_in->name);
    lua_pushcclosure(L, stand_in->func, 1);
    lua_setfield(L, -2, stand_in->name);
  }
  return 0;
}
