/* hop's Lua interpreter, for C programs. Link with libhop-lua, which holds all of hop.h too.
 *
 * No Lua error passes through the caller: a function that can fail returns a status, and leaves the
 * reason in hop_interpreter_error. docs/embedding.md and docs/sandbox.md are the manual. */
#ifndef HOP_LUA_H
#define HOP_LUA_H

#include "hop.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Interpreters ---- */

/* A Lua state and its hop_context. One thread at a time may use the two. */
typedef struct hop_interpreter hop_interpreter;

/* Has Lua's standard library, and `hop` as a global. Returns NULL when memory has run out. */
hop_interpreter *hop_interpreter_create(void);
/* The same in restricted mode, for scripts that are not trusted. */
hop_interpreter *hop_interpreter_create_sandbox(void);
/* Accepts NULL. Not to be called from one of the interpreter's own host functions. */
void hop_interpreter_release(hop_interpreter *lua);

/* The context of every tensor that passes in or out. It is the interpreter's to release. */
hop_context *hop_interpreter_context(const hop_interpreter *lua);
/* Why the latest failed hop_interpreter_ call failed, with a traceback if a script was running.
 * Valid until another one fails. */
const char *hop_interpreter_error(const hop_interpreter *lua);

/* ---- Running ---- */

/* Each takes the values pushed so far as its arguments, and its results are then there to get.
 * Source must be text. None waits for a device: hop_sync does. */
hop_status hop_interpreter_run_file(hop_interpreter *lua, const char *path);
/* Messages call the code `name`. */
hop_status hop_interpreter_run_string(hop_interpreter *lua, const char *name, const char *code);
/* Calls the global function `name`. */
hop_status hop_interpreter_call(hop_interpreter *lua, const char *name);

/* Gives a global the one value that has been pushed. */
hop_status hop_interpreter_set_global(hop_interpreter *lua, const char *name);
/* Makes a global the one value that is there to get. */
hop_status hop_interpreter_get_global(hop_interpreter *lua, const char *name);

/* ---- Values ---- */

/* If a push fails, so does the call that would take the value: checking that call is enough. */
hop_status hop_interpreter_push_nil(hop_interpreter *lua);
hop_status hop_interpreter_push_boolean(hop_interpreter *lua, bool value);
hop_status hop_interpreter_push_integer(hop_interpreter *lua, int64_t value);
hop_status hop_interpreter_push_number(hop_interpreter *lua, double value);
hop_status hop_interpreter_push_string(hop_interpreter *lua, const char *value);
/* The script gets a handle of its own on the same storage. */
hop_status hop_interpreter_push_tensor(hop_interpreter *lua, const hop_tensor *value);

/* How many values there are to get. They count from 0, and last until the next call above. */
int hop_interpreter_count(const hop_interpreter *lua);
/* "tensor", or what Lua's type() gives. A value that is not there is "nil". */
const char *hop_interpreter_type(const hop_interpreter *lua, int index);
/* These refuse a value of another type. A whole float counts as an integer. */
hop_status hop_interpreter_get_boolean(hop_interpreter *lua, int index, bool *value);
hop_status hop_interpreter_get_integer(hop_interpreter *lua, int index, int64_t *value);
hop_status hop_interpreter_get_number(hop_interpreter *lua, int index, double *value);
/* The text lasts as long as the value, and has no zero byte inside. */
hop_status hop_interpreter_get_string(hop_interpreter *lua, int index, const char **value);
/* A new handle, which is the caller's to release. It may have any dtype, device and strides. */
hop_status hop_interpreter_get_tensor(hop_interpreter *lua, int index, hop_tensor **value);

/* ---- Host functions ---- */

/* Gets its arguments and pushes its results. Any status but HOP_OK becomes a Lua error once it has
 * returned, with the context's last error as the message. It may run scripts itself. */
typedef hop_status hop_host_function(hop_interpreter *lua, void *data);

/* For a host function to return: sets the last error, and gives HOP_ERROR_ARGUMENT. */
hop_status hop_interpreter_fail(hop_interpreter *lua, const char *message);

/* Makes a global function. */
hop_status hop_interpreter_register_function(hop_interpreter *lua, const char *name,
                                             hop_host_function *function, void *data);
/* Makes a global op, which can be differentiated. `record` is Lua source for the table that hop.op
 * takes, less the two functions: "{ name = 'scale', inputs = { 'x' }, options = { by = 2 } }".
 * `forward` gets the inputs, then the options in the order of their names. `backward` may be NULL;
 * it gets dy, the same values and the output, and pushes a gradient or nil for each input. */
hop_status hop_interpreter_register_op(hop_interpreter *lua, const char *record,
                                       hop_host_function *forward, hop_host_function *backward,
                                       void *data);

/* ---- Limits ---- */

typedef enum hop_limit {
  HOP_LIMIT_LUA_BYTES = 0,    /* at first 64 MiB */
  HOP_LIMIT_TENSOR_BYTES = 1, /* on all devices together; at first 1 GiB */
  HOP_LIMIT_ELEMENTS = 2,     /* that one op may visit; at first 2^28 */
  HOP_LIMIT_MILLISECONDS = 3  /* that one run or call may take; at first 10,000 */
} hop_limit;

/* For a sandbox only. The value must be positive. */
hop_status hop_interpreter_set_limit(hop_interpreter *lua, hop_limit limit, int64_t value);
/* Any thread or signal handler may call this. The run in progress, or else the next, ends with
 * HOP_ERROR_CANCELLED, as do the context's ops until it has. Outside a sandbox, a script notices
 * only when it calls an op. */
void hop_interpreter_cancel(hop_interpreter *lua);

/* ---- A Lua 5.4 state that the host already has ---- */

struct lua_State;

/* Makes `require "hop"` work in a state that has the standard library, and gives the state's one
 * interpreter, which lua_close releases. Returns NULL on failure, with the reason on the stack if
 * there is room. */
hop_interpreter *hop_interpreter_attach(struct lua_State *L);
/* The tensor at an index of the stack, lent while the script's handle lasts. NULL for any other
 * value, for a freed tensor, and inside a compiled function. */
hop_tensor *hop_tensor_from_lua(struct lua_State *L, int index);
/* Pushes a new handle on the stack of an attached state, or on failure nothing. */
hop_status hop_tensor_to_lua(struct lua_State *L, const hop_tensor *tensor);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
