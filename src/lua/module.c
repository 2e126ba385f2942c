/* The module hop.core: its state, and the gate through which every function is called. */
#include <stdarg.h>
#include <stdio.h>

#include "lua/binding.h"

/* One for each Lua state, however often the module is loaded. */
typedef struct module {
  hop_context *context;
  const void *tensor_metatable;
  hop_lua_load settled;
  hop_lua_listener *on_error;
} module;

#define MODULE_KEY "hop.core"
#define TENSOR_KEY "hop.tensor"

static module *module_of(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
  module *hop = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return hop;
}

static void release(hop_tensor **slot) {
  hop_tensor_release(*slot);
  *slot = NULL;
}

static void release_all(hop_frame *frame) {
  for (int i = 0; i < frame->function->tensors; i++)
    if (frame->results[i]) release(frame->results[i]);
  release(&frame->temporary);
}

/* A traced function's stack is gone by the time that its error comes out. */
static _Noreturn void raise_message(hop_frame *frame) {
  if (frame->context && frame->context->tracer) hop_lua_add_users_line(frame->L);
  hop_lua_listener *on_error = module_of(frame->L)->on_error;
  if (on_error) on_error(frame->L);
  lua_error(frame->L);
  __builtin_unreachable();
}

void hop_lua_refuse(hop_frame *frame, const char *format, ...) {
  char message[HOP_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  release_all(frame);
  const hop_lua_function *function = frame->function;
  lua_pushfstring(frame->L, "%s: %s", function->part_of ? function->part_of : function->name,
                  message);
  raise_message(frame);
}

enum { MODULE_UPVALUE = 1, METATABLE_UPVALUE, FUNCTION_UPVALUE, SUBJECT_UPVALUE, FORWARD_UPVALUE };

/* Under limits it is as large as the handle that it will hold, so that Lua's limit counts views. */
static hop_tensor **push_slot(lua_State *L, const hop_context *context) {
  size_t size = context->limits.bytes ? sizeof(hop_tensor) : sizeof(hop_tensor *);
  hop_tensor **slot = lua_newuserdatauv(L, size, 0);
  *slot = NULL;
  return slot;
}

hop_tensor **hop_lua_push_tensor(hop_frame *frame) {
  hop_tensor **slot = push_slot(frame->L, frame->context);
  lua_pushvalue(frame->L, lua_upvalueindex(METATABLE_UPVALUE));
  lua_setmetatable(frame->L, -2);
  return slot;
}

hop_context *hop_lua_context(lua_State *L) { return module_of(L)->context; }

void hop_lua_listen_for_errors(lua_State *L, hop_lua_listener *listener) {
  module_of(L)->on_error = listener;
}

void hop_lua_new_tensor(lua_State *L) {
  module *hop = module_of(L);
  hop_lua_pace_collector(L, hop->context, &hop->settled);
  push_slot(L, hop->context);
  luaL_setmetatable(L, TENSOR_KEY);
}

hop_tensor **hop_lua_find_slot(lua_State *L, int index) {
  return luaL_testudata(L, index, TENSOR_KEY);
}

static int push_string(lua_State *L) {
  lua_pushlstring(L, lua_touserdata(L, 1), lua_tointeger(L, 2));
  return 1;
}

hop_status hop_lua_push_bytes(hop_frame *frame, const void *bytes, size_t size) {
  lua_pushcfunction(frame->L, push_string);
  lua_pushlightuserdata(frame->L, (void *)bytes);
  lua_pushinteger(frame->L, (lua_Integer)size);
  return lua_pcall(frame->L, 2, 1, 0) == LUA_OK ? HOP_OK : hop_out_of_host_memory(frame->context);
}

static hop_status attempt(hop_frame *frame) {
  lua_settop(frame->L, frame->function->arguments);
  for (int i = 0; i < frame->function->tensors; i++) frame->results[i] = hop_lua_push_tensor(frame);
  hop_status status = frame->function->body(frame);
  if (status == HOP_OK)
    release(&frame->temporary);
  else
    release_all(frame);
  return status;
}

static int gate(lua_State *L) {
  module *hop = lua_touserdata(L, lua_upvalueindex(MODULE_UPVALUE));
  const hop_lua_function *function = lua_touserdata(L, lua_upvalueindex(FUNCTION_UPVALUE));
  hop_frame frame = {L, hop->context, function, hop->tensor_metatable, lua_gettop(L), {0}, NULL};
  if (!hop->context) hop_lua_refuse(&frame, "the Lua state is closing");
  while (frame.given > function->arguments && lua_isnil(L, frame.given)) frame.given--;
  if (frame.given > function->arguments)
    hop_lua_refuse(&frame, "takes at most %d argument%s, got %d", function->arguments,
                   function->arguments == 1 ? "" : "s", frame.given);
  if (function->tensors) hop_lua_pace_collector(L, hop->context, &hop->settled);

  hop_status status = attempt(&frame);
  if (status == HOP_ERROR_MEMORY) {
    lua_gc(L, LUA_GCCOLLECT);
    status = attempt(&frame);
  }
  if (status == HOP_OK) return lua_gettop(L) - function->arguments;
  if (!function->op && status != HOP_ERROR_INDEX)
    hop_lua_refuse(&frame, "%s", hop_last_error(hop->context));
  lua_pushstring(L, hop_last_error(hop->context));
  raise_message(&frame);
}

#if LUA_VERSION_NUM >= 504
static int return_all(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  return lua_gettop(L);
}

static int hooked_gate(lua_State *L) {
  if (lua_getfield(L, lua_upvalueindex(METATABLE_UPVALUE), "recorder") == LUA_TNIL) {
    lua_pop(L, 1);
    return gate(L);
  }
  lua_pushvalue(L, lua_upvalueindex(SUBJECT_UPVALUE));
  lua_pushvalue(L, lua_upvalueindex(FORWARD_UPVALUE));
  lua_rotate(L, 1, 3);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

/* hook(subject, forward) is op.hook for a function of this module. Lua keeps the caller's frame
 * during a tail call of a C function, so the error of `return x:sum()` can still name that line. */
static int hook(lua_State *L) {
  luaL_argexpected(L, lua_tocfunction(L, 2) == gate, 2, "a function of hop.core");
  lua_settop(L, 2);
  for (int i = MODULE_UPVALUE; i <= FUNCTION_UPVALUE; i++) lua_getupvalue(L, 2, i);
  lua_rotate(L, 1, FUNCTION_UPVALUE);
  lua_pushcclosure(L, hooked_gate, FORWARD_UPVALUE);
  return 1;
}

static int enter(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
  return lua_gettop(L);
}

/* entry(f) gives a function in C that calls f, and so keeps its caller's frame in the same way. */
static int entry(lua_State *L) {
  lua_settop(L, 1);
  lua_pushcclosure(L, enter, 1);
  return 1;
}

static int is_entry(lua_State *L) {
  lua_pushboolean(L, lua_tocfunction(L, 1) == enter);
  return 1;
}
#endif

static int release_tensor(lua_State *L) {
  release(luaL_checkudata(L, 1, TENSOR_KEY));
  return 0;
}

static int release_module(lua_State *L) {
  module *hop = lua_touserdata(L, 1);
  hop_context_release(hop->context);
  hop->context = NULL;
  return 0;
}

/* Pushes the module's state and the tensors' metatable. */
static void push_state(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY) == LUA_TNIL) {
    lua_pop(L, 1);
    module *created = lua_newuserdatauv(L, sizeof *created, 0);
    *created = (module){0};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, release_module);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    created->context = hop_context_create();
    if (!created->context) luaL_error(L, "hop: out of host memory");
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
  }
  module *hop = lua_touserdata(L, -1);
  luaL_newmetatable(L, TENSOR_KEY);
  static const luaL_Reg finalizers[] = {{"__gc", release_tensor}, {"__close", release_tensor}, {0}};
  luaL_setfuncs(L, finalizers, 0);
  hop->tensor_metatable = lua_topointer(L, -1);
}

/* Replaces a hop_lua_function on top of the stack by a field of the table below it. */
static void add_function(lua_State *L) {
  const hop_lua_function *function = lua_touserdata(L, -1);
  lua_pushvalue(L, MODULE_UPVALUE);
  lua_pushvalue(L, METATABLE_UPVALUE);
  lua_rotate(L, -3, 2);
  lua_pushcclosure(L, gate, 3);
  lua_setfield(L, -2, function->name);
}

static void add_functions(lua_State *L, const hop_lua_function *functions) {
  for (; functions->name; functions++) {
    lua_pushlightuserdata(L, (void *)functions);
    add_function(L);
  }
}

static void add_ops(lua_State *L) {
  for (const hop_op *const *op = hop_ops; *op; op++) {
    int inputs = 0;
    while ((*op)->inputs[inputs].name) inputs++;
    hop_lua_function *function = lua_newuserdatauv(L, sizeof *function, 0);
    *function = (hop_lua_function){
        (*op)->name, hop_lua_call_op, inputs + 1, 1 + (*op)->further_results, *op, NULL};
    add_function(L);
  }
}

int luaopen_hop_core(lua_State *L) {
  lua_settop(L, 0);
  push_state(L);
  lua_newtable(L);
  add_functions(L, hop_lua_internals);
  add_functions(L, hop_lua_guard_bands);
  add_functions(L, hop_lua_inventory);
  add_functions(L, hop_lua_signatures);
  lua_pushvalue(L, METATABLE_UPVALUE);
  lua_setfield(L, -2, "tensor_metatable");
  lua_pushstring(L, hop_version());
  lua_setfield(L, -2, "version");
#if LUA_VERSION_NUM >= 504
  static const luaL_Reg wrappers[] = {
      {"hook", hook}, {"entry", entry}, {"is_entry", is_entry}, {0}};
  luaL_setfuncs(L, wrappers, 0);
#endif

  static const struct {
    const char *name;
    const hop_lua_function *functions[4];
  } groups[] = {
      {"functions", {hop_lua_creation, hop_lua_devices}},
      {"methods", {hop_lua_views, hop_lua_copies, hop_lua_creation_methods}},
      {"properties", {hop_lua_properties}},
      {"file_transfers", {hop_lua_file_transfers}},
      {"file_checks", {hop_lua_file_checks}},
      {"safetensors", {hop_lua_safetensors}},
      {"zip", {hop_lua_zip_reader, hop_lua_zip_writer}},
      {"kernels", {hop_lua_kernels, hop_lua_foreign}},
      {"programs", {hop_lua_programs}},
      {"gradients", {hop_lua_gradients}},
  };
  for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
    lua_newtable(L);
    for (int j = 0; groups[i].functions[j]; j++) add_functions(L, groups[i].functions[j]);
    lua_setfield(L, -2, groups[i].name);
  }

  lua_newtable(L);
  add_ops(L);
  lua_setfield(L, -2, "ops");
  return 1;
}
