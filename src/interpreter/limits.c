/* A sandbox's limits on Lua's memory and time. The core keeps those on tensors, and lua/hop/sandbox
 * bounds what the hook cannot interrupt. */
#include <inttypes.h>

#include "interpreter/interpreter.h"

/* Few, since one instruction may compare, copy or collect all of Lua's memory. */
enum { INSTRUCTIONS_BETWEEN_CHECKS = 32 };
/* In a full heap, each step of the unwinding would otherwise start a collection. */
enum { BYTES_TO_STOP_IN = 1 << 16 };

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  hop_interpreter *lua = data;
  size_t held = block ? old_size : 0, others = lua->lua_bytes - held;
  size_t most = lua->most_lua_bytes + (lua->has_traced_stop ? BYTES_TO_STOP_IN : 0);
  if (size > held && (size > most || others > most - size)) return NULL;
  void *moved = lua->plain_allocator(NULL, block, old_size, size);
  if (moved || !size) lua->lua_bytes = others + size;
  return moved;
}

/* Once it has raised it does so at every call, and so a pcall only passes the error outwards.
 * Coroutines inherit it. */
static void watch(lua_State *L, lua_Debug *where) {
  (void)where;
  void *data;
  lua_getallocf(L, &data);
  if (!hop_notice_stop(data, L, 0)) return;
  lua_pushnil(L); /* which nothing will read */
  lua_error(L);
}

void hop_start_limits(hop_interpreter *lua) {
  lua_State *L = lua->exchange.L;
  lua->is_sandbox = true;
  lua->most_lua_bytes = 64 << 20;
  lua->most_milliseconds = 10000;
  lua->context->limits.bytes = 1 << 30;
  lua->context->limits.elements = 1 << 28;
  lua->context->limits.zeroes_storage = true;
  lua->lua_bytes = (size_t)lua_gc(L, LUA_GCCOUNT) * 1024 + lua_gc(L, LUA_GCCOUNTB);
  lua->plain_allocator = lua_getallocf(L, NULL);
  lua_setallocf(L, allocate, lua);
  lua_sethook(L, watch, LUA_MASKCALL | LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
}

static hop_status set_limit(hop_interpreter *lua, hop_limit limit, int64_t value) {
  hop_context *context = lua->context;
  if (!lua->is_sandbox) return hop_refuse(context, "only a sandbox has limits");
  if (value <= 0) return hop_refuse(context, "a limit must be positive, got %" PRId64, value);
  switch (limit) {
  case HOP_LIMIT_LUA_BYTES: lua->most_lua_bytes = value; return HOP_OK;
  case HOP_LIMIT_TENSOR_BYTES: context->limits.bytes = value; return HOP_OK;
  case HOP_LIMIT_ELEMENTS: context->limits.elements = value; return HOP_OK;
  case HOP_LIMIT_MILLISECONDS: lua->most_milliseconds = value; return HOP_OK;
  }
  return hop_refuse(context, "%d is not a limit", (int)limit);
}

hop_status hop_interpreter_set_limit(hop_interpreter *lua, hop_limit limit, int64_t value) {
  return hop_keep_error(lua, set_limit(lua, limit, value));
}

void hop_interpreter_cancel(hop_interpreter *lua) { lua->context->limits.is_cancelled = true; }
