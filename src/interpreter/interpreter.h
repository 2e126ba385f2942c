/* What the parts of hop_lua.h share. Whatever may raise runs under hop_protect. */
#ifndef HOP_INTERPRETER_INTERPRETER_H
#define HOP_INTERPRETER_INTERPRETER_H

#include <stdio.h>

#include "hop_lua.h"
#include "lua/binding.h"

/* The values of the host, or of the host function that is running. On the interpreter's stack of
 * values, `count` to get lie above `base`, and those pushed lie above them. */
typedef struct hop_exchange {
  lua_State *L; /* on which calls are made: the main thread, or the host function's caller */
  int base, count;
  hop_status failed_push;
} hop_exchange;

/* A userdata that its Lua state keeps. */
struct hop_interpreter {
  hop_context *context;
  lua_State *values; /* a thread that only holds values */
  hop_exchange exchange;
  bool owns_state, is_sandbox;
  int runs;             /* in progress, one inside another */
  bool has_traced_stop; /* the error already says where the run was stopped */
  char *error;          /* NULL while it is the context's own */

  /* A sandbox's */
  lua_Alloc plain_allocator;
  size_t lua_bytes, most_lua_bytes;
  int64_t most_milliseconds;
};

/* ---- state.c ---- */

/* NULL if the state has none. Needs a free slot on the stack. */
hop_interpreter *hop_interpreter_of(lua_State *L);
/* Calls a function of one of hop's modules on the top `count` values, which its result replaces. */
void hop_call_module(lua_State *L, const char *module, const char *function, int count);

/* ---- run.c ---- */

/* Calls `body` with `request` as a light userdata, and turns what it raises into a status. */
hop_status hop_protect(hop_interpreter *lua, lua_CFunction body, const void *request);
/* The same for a body that runs a script's code, which the limits then watch. */
hop_status hop_protect_script(hop_interpreter *lua, lua_CFunction body, const void *request);
/* Makes the context's last error the interpreter's, if the status is one. */
hop_status hop_keep_error(hop_interpreter *lua, hop_status status);
/* Whether the run is cancelled or late. The first time, it keeps a traceback from `level`. */
bool hop_notice_stop(hop_interpreter *lua, lua_State *L, int level);
hop_status hop_run_stream(hop_interpreter *lua, const char *name, FILE *source);

/* ---- values.c ---- */

/* Moves the top values of a stack to another, and raises on `L` if there is no room. */
void hop_move_values(lua_State *L, lua_State *from, lua_State *to, int count);
/* Those to get and those pushed, and the failure of any push. */
void hop_drop_values(hop_interpreter *lua);
static inline int hop_pushed_count(const hop_interpreter *lua) {
  return lua_gettop(lua->values) - lua->exchange.base - lua->exchange.count;
}

/* ---- limits.c ---- */

/* From here on the state's memory is counted, and a hook watches its scripts. */
void hop_start_limits(hop_interpreter *lua);

#endif
