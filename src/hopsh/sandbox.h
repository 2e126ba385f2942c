/* The Lua module hopsh.sandbox: a second, restricted interpreter, for `hopsh --sandbox`. */
#ifndef HOPSH_SANDBOX_H
#define HOPSH_SANDBOX_H

#include <lua.h>

int hopsh_open_sandbox(lua_State *L);

#endif
