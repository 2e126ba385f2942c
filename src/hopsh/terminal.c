#include "hopsh/terminal.h"

#include <errno.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "hopsh/editor.h"

/* ---- Ctrl-C ---- */

static lua_State *running;

/* Without SA_RESTART, so that the signal also ends a read. Returns the action that it replaces. */
static struct sigaction on_interrupt(void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, previous;
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, &previous);
  return previous;
}

static void only_end_the_read(int number) { (void)number; }

static void raise_interrupted(lua_State *L, lua_Debug *where) {
  (void)where;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, "interrupted!");
}

/* Setting a hook is all that Lua allows a signal handler. */
static void stop_running(int number) {
  (void)number;
  lua_sethook(running, raise_interrupted, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

/* call(handler, f, ...) is xpcall(f, handler, ...), in which Ctrl-C raises an error. A second one
 * ends the process, which is the way out of C code that does not return. */
static int call(lua_State *L) {
  luaL_checkany(L, 2);
  running = L;
  struct sigaction previous = on_interrupt(stop_running, SA_RESETHAND);
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  sigaction(SIGINT, &previous, NULL);
  if (lua_gethook(L) == raise_interrupted) lua_sethook(L, NULL, 0, 0); /* it came too late */
  luaL_checkstack(L, 1, "too many results");
  lua_pushboolean(L, status == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

/* ---- Lines: each reader pushes one and returns true, or leaves errno to say why not ---- */

static bool push_edited_line(lua_State *L, const char *prompt) {
  const char *line = hopsh_editor_read(prompt);
  if (!line) return false;
  size_t length = strlen(line);
  lua_pushlstring(L, line, length - (length && line[length - 1] == '\n'));
  return true;
}

static bool push_plain_line(lua_State *L, const char *prompt) {
  fputs(prompt, stdout);
  fflush(stdout);
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  clearerr(stdin); /* a terminal has more to give after Ctrl-D */
  int next;
  while ((next = getchar()) != EOF && next != '\n') luaL_addchar(&line, (char)next);
  if (ferror(stdin)) return false;
  luaL_pushresult(&line);
  errno = 0;
  return next != EOF || lua_rawlen(L, -1) > 0;
}

/* read_line(prompt) gives a line without its newline; or nil, and whether the cause was Ctrl-C
 * rather than the end of the input. */
static int read_line(lua_State *L) {
  const char *prompt = luaL_checkstring(L, 1);
  on_interrupt(only_end_the_read, 0);
  fflush(stdout);
  if (hopsh_editor_start() ? push_edited_line(L, prompt) : push_plain_line(L, prompt)) return 1;
  bool interrupted = errno == EINTR;
  putchar('\n');
  lua_pushnil(L);
  lua_pushboolean(L, interrupted);
  return 2;
}

static int remember(lua_State *L) {
  hopsh_editor_remember(luaL_checkstring(L, 1));
  return 0;
}

static int editor_problem(lua_State *L) {
  lua_pushstring(L, hopsh_editor_problem());
  return 1;
}

static int is_input_a_terminal(lua_State *L) {
  lua_pushboolean(L, isatty(STDIN_FILENO));
  return 1;
}

int hopsh_open_terminal(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"call", call},
      {"read_line", read_line},
      {"remember", remember},
      {"editor_problem", editor_problem},
      {"is_input_a_terminal", is_input_a_terminal},
      {0},
  };
  luaL_newlib(L, functions);
  return 1;
}
