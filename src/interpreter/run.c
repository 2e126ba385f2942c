/* Running scripts, and turning Lua's errors into statuses. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "interpreter/interpreter.h"

typedef struct request {
  hop_interpreter *lua;
  void (*push_function)(lua_State *L, struct request *r);
  const char *name;
  FILE *source; /* NULL for a call */
  bool has_begun, has_error_value;
  char *piece; /* of PIECE_SIZE bytes, for the source */
} request;

enum { PIECE_SIZE = 256 };

static int call(lua_State *L);

/* ---- Errors ---- */

const char *hop_interpreter_error(const hop_interpreter *lua) {
  return lua->error ? lua->error : hop_last_error(lua->context);
}

/* The context has room for the start of a long text only. */
static void set_error(hop_interpreter *lua, const char *text) {
  char *copy = strdup(text);
  hop_set_error(lua->context, "%s", text);
  free(lua->error);
  lua->error = copy;
}

hop_status hop_keep_error(hop_interpreter *lua, hop_status status) {
  if (status != HOP_OK) set_error(lua, hop_last_error(lua->context));
  return status;
}

hop_status hop_interpreter_fail(hop_interpreter *lua, const char *message) {
  set_error(lua, message);
  return HOP_ERROR_ARGUMENT;
}

static hop_status explain_stop(hop_interpreter *lua) {
  if (lua->context->limits.is_cancelled) return hop_cancelled(lua->context);
  return hop_fail(lua->context, HOP_ERROR_LIMIT, "the script ran past its limit of %" PRId64 " ms",
                  lua->most_milliseconds);
}

bool hop_notice_stop(hop_interpreter *lua, lua_State *L, int level) {
  if (!lua->runs || !hop_is_cancelled(lua->context)) return false;
  if (lua->has_traced_stop) return true;
  lua->has_traced_stop = true; /* first, as the traceback may find no memory */
  hop_keep_error(lua, explain_stop(lua));
  lua_pushfstring(L, "%s%s", hop_find_script_line(L, level).text, hop_last_error(lua->context));
  hop_add_traceback(L, level);
  set_error(lua, lua_tostring(L, -1));
  return true;
}

/* The message handler. It must give a string, which a script's `load` may return, and so the value
 * that was raised waits in the registry. */
static int report(lua_State *L) {
  hop_interpreter *lua = hop_interpreter_of(L);
  if (hop_notice_stop(lua, L, 1)) return 1;
  hop_push_error_text(L, 1);
  hop_add_traceback(L, 1);
  lua_pushvalue(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, lua);
  return 1;
}

/* Takes what a failed lua_pcall has left. The error value is kept only if there is a run. */
static void take_report(hop_interpreter *lua, lua_State *L, request *run) {
  set_error(lua, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error");
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, lua) == LUA_TNIL) return;
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, lua);
  if (!run) return;
  hop_drop_values(lua);
  hop_keep_error_value(lua);
  run->has_error_value = true;
}

hop_status hop_protect(hop_interpreter *lua, lua_CFunction body, const void *data) {
  lua_State *L = lua->exchange.L;
  if (!lua_checkstack(L, 4)) return hop_keep_error(lua, hop_out_of_host_memory(lua->context));
  int top = lua_gettop(L);
  lua_pushcfunction(L, report);
  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, (void *)data);
  int error = lua_pcall(L, 1, 0, top + 1);
  if (error && !lua->has_traced_stop) take_report(lua, L, body == call ? (void *)data : NULL);
  if (error == LUA_ERRMEM && lua->is_sandbox && !lua->has_traced_stop) {
    hop_set_error(lua->context, "not enough memory: Lua is limited to %zu bytes",
                  lua->most_lua_bytes);
    hop_keep_error(lua, HOP_ERROR_MEMORY);
  }
  lua_settop(L, top);
  return !error ? HOP_OK : error == LUA_ERRMEM ? HOP_ERROR_MEMORY : HOP_ERROR_SCRIPT;
}

static int recover(lua_State *L) {
  hop_call_module(L, "hop.sandbox", "recover", 0);
  return 0;
}

/* Only the outermost run starts the clock or takes a cancellation back. */
hop_status hop_protect_script(hop_interpreter *lua, lua_CFunction body, const void *data) {
  hop_limits *limits = &lua->context->limits;
  if (!lua->runs++ && lua->is_sandbox)
    limits->deadline = hop_now() + 1e-3 * (double)lua->most_milliseconds;
  hop_status status = hop_is_cancelled(lua->context) ? HOP_OK : hop_protect(lua, body, data);
  bool is_stopped = hop_is_cancelled(lua->context);
  if (is_stopped) {
    status = explain_stop(lua);
    set_error(lua,
              lua->has_traced_stop ? hop_interpreter_error(lua) : hop_last_error(lua->context));
  }
  lua->has_traced_stop = false;
  if (--lua->runs) return status;
  limits->deadline = 0;
  if (status == HOP_ERROR_CANCELLED) limits->is_cancelled = false;
  if (is_stopped && lua->is_sandbox) hop_protect(lua, recover, NULL);
  return status;
}

/* ---- Runs ---- */

static int call(lua_State *L) {
  request *r = lua_touserdata(L, 1);
  hop_interpreter *lua = r->lua;
  int count = hop_pushed_count(lua);
  r->push_function(L, r); /* first, as the name may be one of the values */
  int below = lua_gettop(L) - 1;
  hop_move_values(L, lua->values, L, count);
  hop_drop_values(lua);
  lua_call(L, count, LUA_MULTRET);
  count = lua_gettop(L) - below;
  hop_drop_values(lua); /* which a lua_CFunction of the host's may have left */
  hop_move_values(L, L, lua->values, count);
  lua->exchange.count = count;
  return 0;
}

/* A buffer that could not be taken back matters more to the host than how the run went. */
static hop_status finish(hop_interpreter *lua, hop_lent *lent, hop_status status,
                         bool has_error_value) {
  hop_status returned = lent ? hop_end_loans(lua, lent) : HOP_OK;
  if (returned != HOP_OK) status = returned;
  if (status != HOP_OK && !(status == HOP_ERROR_SCRIPT && has_error_value)) hop_drop_values(lua);
  return status;
}

static hop_lent *take_loans(hop_interpreter *lua) {
  hop_lent *lent = lua->exchange.lent;
  lua->exchange.lent = NULL;
  return lent;
}

static hop_status run(request *r) {
  hop_interpreter *lua = r->lua;
  hop_lent *lent = take_loans(lua);
  hop_status status = lua->exchange.failed_push;
  if (status == HOP_OK) status = hop_protect_script(lua, call, r);
  return finish(lua, lent, status, r->has_error_value);
}

/* Without a byte order mark, the first character of a script still has a zero byte in either. */
const char *hop_encoding_problem(const char *start, size_t size) {
  if (size < 2) return NULL;
  bool has_mark = !memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2);
  if (!has_mark && start[0] && start[1]) return NULL;
  if (size >= 4 && !memcmp(start, "\0\0\0\0", 4)) return NULL;
  bool is_wider = size >= 4 && (!memcmp(start, "\0\0", 2) || !memcmp(start + 2, "\0\0", 2));
  return is_wider ? "the script is encoded as UTF-32; save it as UTF-8"
                  : "the script is encoded as UTF-16; save it as UTF-8";
}

/* No hook runs in the parser, and some text takes it quadratic time: hence the small pieces.
 * As in `lua`, a byte order mark and a first line that starts with # are passed over. */
static const char *read_piece(lua_State *L, void *data, size_t *size) {
  request *r = data;
  if (hop_is_cancelled(r->lua->context)) luaL_error(L, "stopped");
  char *start = r->piece + 1;
  *size = fread(start, 1, PIECE_SIZE - 1, r->source);
  if (ferror(r->source)) luaL_error(L, "cannot read %s: %s", r->name, strerror(errno));
  if (r->has_begun) return start;
  r->has_begun = true;
  const char *problem = hop_encoding_problem(start, *size);
  if (problem) luaL_error(L, "%s: %s", r->name, problem);
  char *end = start + *size;
  if (*size >= 3 && memcmp(start, "\xEF\xBB\xBF", 3) == 0) start += 3;
  if (start < end && *start == '#') memset(--start, '-', 2);
  *size = end - start;
  return start;
}

static void push_chunk(lua_State *L, request *r) {
  if (lua_load(L, read_piece, r, lua_pushfstring(L, "@%s", r->name), "t") != LUA_OK) lua_error(L);
  lua_remove(L, -2);
}

hop_status hop_run_stream(hop_interpreter *lua, const char *name, FILE *source) {
  char piece[PIECE_SIZE];
  return run(&(request){lua, push_chunk, name, source, .piece = piece});
}

static hop_status run_and_close(hop_interpreter *lua, const char *name, FILE *source) {
  if (!source) {
    hop_status status = errno == ENOMEM ? HOP_ERROR_MEMORY : HOP_ERROR_ARGUMENT;
    hop_set_error(lua->context, "cannot open %s: %s", name, strerror(errno));
    return finish(lua, take_loans(lua), hop_keep_error(lua, status), false);
  }
  hop_status status = hop_run_stream(lua, name, source);
  fclose(source);
  return status;
}

hop_status hop_interpreter_run_file(hop_interpreter *lua, const char *path) {
  return run_and_close(lua, path, fopen(path, "rbe"));
}

hop_status hop_interpreter_run_string(hop_interpreter *lua, const char *name, const char *code) {
  return run_and_close(lua, name, fmemopen((void *)code, strlen(code), "r"));
}

static void push_named(lua_State *L, request *r) {
  if (lua_getglobal(L, r->name) == LUA_TNIL) luaL_error(L, "there is no function %s", r->name);
}

hop_status hop_interpreter_call(hop_interpreter *lua, const char *name) {
  return run(&(request){.lua = lua, .push_function = push_named, .name = name});
}
