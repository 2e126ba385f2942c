/* What the parts of hop_lua.h share. Whatever may raise runs under hop_protect. */
#ifndef HOP_INTERPRETER_INTERPRETER_H
#define HOP_INTERPRETER_INTERPRETER_H

#include <stdio.h>

#include "hop_lua.h"
#include "lua/binding.h"

/* A list of the tensors that the host has lent for one run. */
typedef struct hop_lent {
  hop_tensor *tensor;
  struct hop_lent *next;
} hop_lent;

/* The values of the host, or of the host function that is running. On the interpreter's stack of
 * values, `count` to get lie above `base`, then the `fields` of tables that have been looked up,
 * and then those pushed. */
typedef struct hop_exchange {
  lua_State *L; /* on which calls are made: the main thread, or the host function's caller */
  int base, count, fields;
  bool has_error_value; /* as the first of the fields */
  hop_status failed_push, failed_lookup;
  hop_lent *lent; /* for the next run */
} hop_exchange;

/* The slots of a field. The error value is one with no key and no parent. */
enum { HOP_FIELD_VALUE, HOP_FIELD_KEY, HOP_FIELD_PARENT, HOP_FIELD_SLOTS };
/* The host's indices for fields. They are past any count, since a Lua stack is smaller. */
enum { HOP_FAILED_LOOKUP = 1 << 24, HOP_FIRST_FIELD };
/* Reading a value takes room on its stack too. */
enum { HOP_SPARE_SLOTS = 4 };

/* A script's "file:line: ", or nothing. */
typedef struct hop_script_line {
  char text[LUA_IDSIZE + 16];
} hop_script_line;

/* A userdata that its Lua state keeps. */
struct hop_interpreter {
  hop_context *context;
  lua_State *values; /* a thread that only holds values */
  hop_exchange exchange;
  bool owns_state, is_sandbox;
  int runs;             /* in progress, one inside another */
  bool has_traced_stop; /* the error already says where the run was stopped */
  char *error;          /* NULL while it is the context's own */

  /* The latest error of a function in C, whose stack is gone if a pcall has passed it on */
  char raised[HOP_MESSAGE_SIZE];
  hop_script_line raised_at;

  /* A sandbox's */
  lua_Alloc plain_allocator;
  size_t lua_bytes, most_lua_bytes;
  int64_t most_milliseconds;
};

/* ---- state.c ---- */

/* NULL if the state has none. Needs a free slot on the stack. */
hop_interpreter *hop_interpreter_of(lua_State *L);
/* Whether the first `length` bytes of `name` are the name of one of the built-in Lua files. */
bool hop_is_own_file(const char *name, size_t length);
/* Calls a function of one of hop's modules on the top `count` values, which its result replaces. */
void hop_call_module(lua_State *L, const char *module, const char *function, int count);

/* ---- run.c ---- */

/* Calls `body` with `data` as a light userdata, and turns what it raises into a status. */
hop_status hop_protect(hop_interpreter *lua, lua_CFunction body, const void *data);
/* The same for a body that runs a script's code, which the limits then watch. */
hop_status hop_protect_script(hop_interpreter *lua, lua_CFunction body, const void *data);
/* Makes the context's last error the interpreter's, if the status is one. */
hop_status hop_keep_error(hop_interpreter *lua, hop_status status);
/* Whether the run is cancelled or late. The first time, it keeps a traceback from `level`. */
bool hop_notice_stop(hop_interpreter *lua, lua_State *L, int level);
hop_status hop_run_stream(hop_interpreter *lua, const char *name, FILE *source);
/* Why source that starts with these bytes cannot be read, or NULL if its encoding is no obstacle.
 */
const char *hop_encoding_problem(const char *start, size_t size);

/* ---- loading.c ---- */

/* Has loadfile, dofile and require refuse a file for which hop_encoding_problem has a reason. */
void hop_check_encodings(lua_State *L);

/* ---- report.c: errors as a script's author reads them. Levels count as in lua_getstack. ---- */

/* How far out a search of the stack goes, since each step starts again from the top. */
enum { HOP_MOST_LEVELS = 200 };

/* Remembers the script's line for the message on top of the stack, which is about to be raised. */
void hop_note_error(lua_State *L);
/* The line of the innermost function, from `level` outwards, that is not hop's own. */
hop_script_line hop_find_script_line(lua_State *L, int level);
/* Pushes the text for the error value at index 1, which was raised at `level`. */
void hop_push_error_text(lua_State *L, int level);
/* Appends the script's frames, from `level` outwards, to the text on top of the stack. */
void hop_add_traceback(lua_State *L, int level);

/* ---- describe.c ---- */

/* Pushes a short text for a value, such as { code = 7 }. It runs no metamethod. */
void hop_push_description(lua_State *L, int index);

/* ---- values.c ---- */

/* Moves the top values of a stack to another, and raises on `L` if there is no room. */
void hop_move_values(lua_State *L, lua_State *from, lua_State *to, int count);
/* Those to get, their fields and those pushed, and the failure of any push. */
void hop_drop_values(hop_interpreter *lua);
static inline int hop_pushed_count(const hop_interpreter *lua) {
  const hop_exchange *e = &lua->exchange;
  return lua_gettop(lua->values) - e->base - e->count - e->fields * HOP_FIELD_SLOTS;
}
/* Ends a push: if it has failed, so will the call that takes the values. */
hop_status hop_pushed(hop_interpreter *lua, hop_status status);
/* Where a value to get lies on the stack of values, or 0 if there is none. */
int hop_place_of(const hop_interpreter *lua, int index);
/* Refuses a value whose type is not `wanted`. */
hop_status hop_need_type(hop_interpreter *lua, int index, const char *wanted);
/* Fails with a message that starts with the value's name, such as "value 0.sizes[2]". */
hop_status hop_blame_value(hop_interpreter *lua, int index, const char *problem);

/* ---- tables.c ---- */

/* Makes the value on top of the exchange's own stack the error value. No others may be left. */
void hop_keep_error_value(hop_interpreter *lua);

/* ---- loans.c ---- */

/* Revokes and frees all of a list. */
hop_status hop_end_loans(hop_interpreter *lua, hop_lent *lent);

/* ---- limits.c ---- */

/* From here on the state's memory is counted, and a hook watches its scripts. */
void hop_start_limits(hop_interpreter *lua);

#endif
