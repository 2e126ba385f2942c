/* What the parts of the Lua module hop.core share.
 *
 * Every function enters through one gate (module.c). It makes the userdata for results first and
 * releases what they hold on failure, so a Lua error leaks nothing. Anything that allocates Lua
 * memory may run a finalizer that frees a tensor: fetch tensors after it, not before. */
#ifndef HOP_LUA_BINDING_H
#define HOP_LUA_BINDING_H

#include <lauxlib.h>

#include "ops/op.h"

#if LUA_VERSION_NUM == 501
#include "lua/luajit_compat.h"
#endif

typedef struct hop_frame hop_frame;

typedef struct hop_lua_function {
  const char *name;
  /* Sees exactly `arguments` values, and returns all that lies above them on the stack. */
  hop_status (*body)(hop_frame *frame);
  int arguments;
  int tensors;         /* how many empty tensors the gate pushes for it to fill */
  const hop_op *op;    /* ops put their own name in messages */
  const char *part_of; /* the public function that messages name instead, if any */
} hop_lua_function;

/* One call from Lua. */
struct hop_frame {
  lua_State *L;
  hop_context *context;
  const hop_lua_function *function;
  const void *tensor_metatable;
  int given; /* arguments */
  hop_tensor **results[HOP_MAX_RESULTS];
  hop_tensor *temporary; /* released when the call ends */
};

/* Each ends with a NULL name. */
extern const hop_lua_function hop_lua_creation[], hop_lua_properties[], hop_lua_views[],
    hop_lua_copies[], hop_lua_devices[], hop_lua_internals[], hop_lua_file_transfers[],
    hop_lua_file_checks[], hop_lua_safetensors[], hop_lua_zip_reader[], hop_lua_zip_writer[],
    hop_lua_kernels[], hop_lua_foreign[], hop_lua_programs[], hop_lua_guard_bands[],
    hop_lua_gradients[], hop_lua_creation_methods[], hop_lua_inventory[], hop_lua_signatures[];

__attribute__((visibility("default"))) int luaopen_hop_core(lua_State *L);

/* ---- module.c ---- */

/* Raises "function: message". */
_Noreturn void hop_lua_refuse(hop_frame *frame, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Pushes a tensor that is yet to be filled in, and returns its slot. */
hop_tensor **hop_lua_push_tensor(hop_frame *frame);
/* Pushes a string, and fails where Lua would raise, so that the caller can free the bytes. */
hop_status hop_lua_push_bytes(hop_frame *frame, const void *bytes, size_t size);

/* For code outside the gate, once the module is loaded. The context is NULL while Lua closes. */
hop_context *hop_lua_context(lua_State *L);
void hop_lua_new_tensor(lua_State *L);
hop_tensor **hop_lua_find_slot(lua_State *L, int index);
/* The listener is called just before a function raises, with the message on top of the stack. */
typedef void hop_lua_listener(lua_State *L);
void hop_lua_listen_for_errors(lua_State *L, hop_lua_listener *listener);

/* ---- ops.c ---- */

hop_status hop_lua_call_op(hop_frame *frame);
/* Each gives a call the Lua value at `index`. */
hop_status hop_lua_set_argument(hop_frame *frame, const hop_slot *slot, int index);
hop_status hop_lua_set_options(hop_frame *frame, hop_call *call, int index);

/* ---- programs.c ---- */

/* Puts the file and line of the user's innermost function before the message on top. */
void hop_lua_add_users_line(lua_State *L);

/* ---- collector.c ---- */

/* Pushes a zeroed userdata whose finalizer is `release`, so that what it is then given cannot leak.
 * `key` names its metatable. */
void *hop_lua_push_owner(lua_State *L, size_t bytes, const char *key, lua_CFunction release);

/* What a context's tensors hold. */
typedef struct hop_lua_load {
  int64_t bytes, storages;
} hop_lua_load;

/* Collects if the load has grown by half over `settled`, the least since the last collection. */
void hop_lua_pace_collector(lua_State *L, const hop_context *context, hop_lua_load *settled);

/* ---- values.c: each takes a stack index, and raises if the value does not suit `name` ---- */

/* The value as a message shows it. */
typedef struct hop_lua_text {
  char text[80];
} hop_lua_text;
hop_lua_text hop_lua_describe(hop_frame *frame, int index);

/* The userdata's slot, which holds NULL once freed; or NULL for any other value. */
hop_tensor **hop_lua_slot(hop_frame *frame, int index);
hop_tensor *hop_lua_tensor(hop_frame *frame, int index, const char *name);
/* The first argument of a method. */
hop_tensor *hop_lua_self(hop_frame *frame);
int64_t hop_lua_integer(hop_frame *frame, int index, const char *name);
/* A number or a boolean. */
hop_scalar hop_lua_scalar(hop_frame *frame, int index, const char *name);
const char *hop_lua_string(hop_frame *frame, int index, const char *name);
/* The length of a table that has the keys 1 to n and no others. */
int64_t hop_lua_list_length(hop_frame *frame, int index, const char *name);
/* A list of up to HOP_MAX_RANK integers. */
hop_shape hop_lua_integers(hop_frame *frame, int index, const char *name);
/* A device's name, or nil for the default one. */
hop_status hop_lua_device(hop_frame *frame, int index, hop_device *device);
/* The queue of such a device. */
hop_status hop_lua_queue(hop_frame *frame, int index, hop_queue **queue);
/* For a call that left out some arguments before its options. If the last argument that was given
 * is a table, this moves it to the place of the options, and leaves nil behind. */
void hop_lua_put_options_last(hop_frame *frame);
/* Steps through a table of options, or nil, as lua_next does, but starts and pops by itself.
 * `previous` is NULL at first. Returns the name, with the value on top, or NULL at the end. */
const char *hop_lua_next_option(hop_frame *frame, int index, const char *previous);
/* Raises for an unknown option, and suggests one of those known. Their list ends with NULL. */
_Noreturn void hop_lua_refuse_option(hop_frame *frame, const char *name, const char *const *known);

/* ---- data.c ---- */

/* Reads a number or nested tables into a new tensor, which the frame must own through `result`.
 * `shape` may be NULL. With `whole`, fractions are refused. */
hop_status hop_lua_read_data(hop_frame *frame, int index, const char *name, const hop_shape *shape,
                             hop_dtype dtype, bool whole, hop_device device, hop_tensor **result);
/* Pushes the values of the first argument, as nested tables or alone for rank 0. */
hop_status hop_lua_push_data(hop_frame *frame);
/* Pushes the first element of a tensor. */
hop_status hop_lua_push_element(hop_frame *frame, const hop_tensor *tensor);

#endif
