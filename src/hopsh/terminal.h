/* The Lua module hopsh.terminal: what lua/hop/repl.lua needs of the terminal and of Ctrl-C. */
#ifndef HOPSH_TERMINAL_H
#define HOPSH_TERMINAL_H

#include <lua.h>

int hopsh_open_terminal(lua_State *L);

#endif
