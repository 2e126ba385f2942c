/* What hop.compile needs: tracing a function, and calling the program that comes of it. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "core/text.h"
#include "fuse/program.h"
#include "lua/binding.h"
#include "lua/watch.h"

#define PROGRAM_KEY "hop.program"
#define OWN_SOURCES_KEY "hop.sources" /* how the chunk names of hop's own Lua files start */

void hop_lua_add_users_line(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, OWN_SOURCES_KEY);
  const char *own = lua_tostring(L, -1); /* the registry keeps it */
  lua_pop(L, 1);
  lua_Debug at;
  for (int level = 1; lua_getstack(L, level, &at) && lua_getinfo(L, "Sl", &at); level++) {
    if (at.currentline <= 0 || strncmp(at.source, own, strlen(own)) == 0) continue;
    lua_pushfstring(L, "%s:%d: %s", at.short_src, at.currentline, lua_tostring(L, -1));
    return;
  }
}

/* A program, and what it takes to refuse a call that it could not stand. */
typedef struct held_program {
  hop_program program;
  uint64_t layouts; /* a hash of those of its arguments */
  bool is_built;
} held_program;

static held_program *held(hop_program *program) { return (held_program *)program; }

/* It holds a reference to its context, since Lua may finalize the module first. */
static void release(hop_program *program) {
  hop_context *context = program->context;
  hop_release_program(program);
  hop_context_release(context);
}

static void hash_layout(uint64_t *hash, const hop_tensor *t) {
  int64_t words[HOP_LAYOUT_WORDS];
  for (int i = hop_encode_layout(t, words); i-- > 0;)
    *hash = (*hash ^ *hash >> 32 ^ (uint64_t)words[i]) * 0x9e3779b97f4a7c15;
}

/* A tensor's layout as a string. Any other value gives nothing. */
static hop_status layout(hop_frame *frame) {
  if (!hop_lua_slot(frame, 1)) return HOP_OK;
  int64_t words[HOP_LAYOUT_WORDS];
  int count = hop_encode_layout(hop_lua_tensor(frame, 1, "an argument"), words);
  lua_pushlstring(frame->L, (const char *)words, count * sizeof *words);
  return HOP_OK;
}

static hop_status is_tracing(hop_frame *frame) {
  lua_pushboolean(frame->L, frame->context->tracer != NULL);
  return HOP_OK;
}

static hop_status check_printable(hop_frame *frame) {
  hop_lua_self(frame);
  return hop_need_no_tracer(frame->context, "read a value back");
}

/* untraced(f) gives what f does. Its work is real, and leaves the random sequence as it was. */
static hop_status untraced(hop_frame *frame) {
  luaL_checktype(frame->L, 1, LUA_TFUNCTION);
  hop_context *context = frame->context;
  hop_tracer *tracer = context->tracer;
  uint64_t seed = context->seed, draws = context->draws;
  context->tracer = NULL;
  lua_pushvalue(frame->L, 1);
  int error = lua_pcall(frame->L, 0, LUA_MULTRET, 0);
  context->tracer = tracer;
  context->seed = seed;
  context->draws = draws;
  if (error) lua_error(frame->L);
  return HOP_OK;
}

/* ---- Tracing ---- */

static int release_program(lua_State *L) {
  release(luaL_checkudata(L, 1, PROGRAM_KEY));
  return 0;
}

static hop_program *push_program(lua_State *L) {
  held_program *made = hop_lua_push_owner(L, sizeof *made, PROGRAM_KEY, release_program);
  return &made->program;
}

static hop_program *program_at(hop_frame *frame, int index) {
  hop_program *program = luaL_testudata(frame->L, index, PROGRAM_KEY);
  if (!program || !program->context) hop_lua_refuse(frame, "the program has been freed");
  return program;
}

/* record(body, own_sources, earlier) gives a program that is yet to be built. The body cannot
 * yield, so no other coroutine's work gets into the trace. `earlier` is nil, or as in
 * hop_share_overlaps. */
static hop_status record(hop_frame *frame) {
  lua_State *L = frame->L;
  luaL_checktype(L, 1, LUA_TFUNCTION);
  HOP_TRY(hop_need_no_tracer(frame->context, "begin a trace"));
  hop_lua_string(frame, 2, "own_sources");
  lua_pushvalue(L, 2);
  lua_setfield(L, LUA_REGISTRYINDEX, OWN_SOURCES_KEY);
  hop_program *program = push_program(L);
  if (!lua_isnil(L, 3)) HOP_TRY(hop_share_overlaps(program, program_at(frame, 3)));
  lua_pushvalue(L, 1);
  frame->context->references++;
  hop_begin_trace(program, frame->context);
  int error = lua_pcall(L, 0, 0, 0);
  hop_end_trace(program);
  if (!error) return HOP_OK;
  release(program);
  return lua_error(L);
}

static hop_program *traced_program(hop_frame *frame) {
  if (!frame->context->tracer) hop_lua_refuse(frame, "nothing is being traced");
  return (hop_program *)frame->context->tracer;
}

/* add_argument(like) gives a placeholder. Each call of the program binds a tensor to it. */
static hop_status add_argument(hop_frame *frame) {
  hop_program *program = traced_program(frame);
  const hop_tensor *like = hop_lua_tensor(frame, 1, "an argument");
  if (like->storage->is_placeholder) hop_lua_refuse(frame, "an argument must have values");
  HOP_TRY(hop_trace_argument(program, like, frame->results[0]));
  hash_layout(&held(program)->layouts, like);
  return HOP_OK;
}

/* exchange(a, b) has two handles trade their tensors, so that a placeholder can stand in for a
 * tensor wherever its handle is kept. */
static hop_status exchange(hop_frame *frame) {
  hop_tensor **a = hop_lua_slot(frame, 1), **b = hop_lua_slot(frame, 2);
  if (!a || !b) hop_lua_refuse(frame, "only tensors can be exchanged");
  hop_tensor *first = *a;
  *a = *b;
  *b = first;
  return HOP_OK;
}

static hop_status add_result(hop_frame *frame) {
  return hop_trace_result(traced_program(frame), hop_lua_tensor(frame, 1, "a result"));
}

/* ---- Programs ---- */

static hop_program *unbuilt_program(hop_frame *frame) {
  hop_program *program = program_at(frame, 1);
  if (held(program)->is_built) hop_lua_refuse(frame, "the program has been built already");
  return program;
}

/* The gate tries again after a lack of memory, which a half-built program could not stand. */
static void build_once(hop_frame *frame, hop_program *program, hop_status status) {
  held(program)->is_built = true;
  if (status == HOP_OK) return;
  release(program);
  hop_lua_refuse(frame, "%s", hop_last_error(frame->context));
}

/* build(program, fewest) has a program with that many launches make a graph at its second call. */
static hop_status build(hop_frame *frame) {
  hop_program *program = unbuilt_program(frame);
  program->fewest_launches_for_a_graph =
      (int)hop_min(hop_max(hop_lua_integer(frame, 2, "fewest"), 1), INT_MAX);
  build_once(frame, program, hop_build_program(program, NULL));
  return HOP_OK;
}

/* describe(program) builds it, and gives a text. */
static hop_status describe(hop_frame *frame) {
  hop_program *program = unbuilt_program(frame);
  hop_text written;
  FILE *stream = hop_begin_text(&written);
  if (!stream) return hop_out_of_host_memory(frame->context);
  hop_status status = hop_build_program(program, stream);
  char *text = hop_end_text(&written);
  if (!text) status = hop_out_of_host_memory(frame->context);
  if (status == HOP_OK) status = hop_lua_push_bytes(frame, text, strlen(text));
  free(text);
  build_once(frame, program, status);
  return HOP_OK;
}

/* Binds the tensors of the two lists that follow the program, and gives how they fit. */
static hop_status bind(hop_frame *frame, hop_program *program, hop_fit *fit) {
  lua_State *L = frame->L;
  HOP_TRY(hop_need_no_tracer(frame->context, "run a program"));
  luaL_checktype(L, 2, LUA_TTABLE);
  int given = (int)lua_rawlen(L, 2);
  if (given < program->argument_count) luaL_checktype(L, 3, LUA_TTABLE);
  uint64_t layouts = 0;
  for (int i = 0; i < program->argument_count; i++) {
    lua_rawgeti(L, i < given ? 2 : 3, 1 + (i < given ? i : i - given));
    const hop_tensor *argument = hop_lua_tensor(frame, -1, "an argument");
    hash_layout(&layouts, argument);
    hop_bind_argument(program, i, argument);
    lua_pop(L, 1);
  }
  if (layouts != held(program)->layouts)
    hop_lua_refuse(frame, "the arguments are not laid out as those that were traced");
  return hop_check_fit(program, fit);
}

/* minds_aliasing(program) says whether a call must ask for a misfit first. */
static hop_status minds_aliasing(hop_frame *frame) {
  lua_pushboolean(frame->L, hop_depends_on_aliasing(program_at(frame, 1)));
  return HOP_OK;
}

/* misfit(program, tensors, more) gives "aliasing" or "hopeless", or nothing if the arguments fit.
 */
static hop_status misfit(hop_frame *frame) {
  hop_fit fit;
  HOP_TRY(bind(frame, program_at(frame, 1), &fit));
  if (fit != HOP_FITS) lua_pushstring(frame->L, fit == HOP_NEVER_FITS ? "hopeless" : "aliasing");
  return HOP_OK;
}

/* run(program, tensors, more) gives the result tensors. */
static hop_status run(hop_frame *frame) {
  lua_State *L = frame->L;
  hop_program *program = program_at(frame, 1);
  if (!held(program)->is_built) hop_lua_refuse(frame, "the program has not been built");
  int first = frame->function->arguments + 1, count = program->result_count;
  if (!lua_checkstack(L, count + 2)) hop_lua_refuse(frame, "the Lua stack is full");
  for (int i = 1; i < count; i++) hop_lua_push_tensor(frame);
  program = program_at(frame, 1);
  for (int i = 0; i < count; i++) program->results[i].destination = lua_touserdata(L, first + i);
  hop_fit fit;
  HOP_TRY(bind(frame, program, &fit));
  if (fit != HOP_FITS) hop_lua_refuse(frame, "the arguments do not alias as in the trace");
  hop_status status = hop_run_program(program);
  for (int i = 0; i < count && status != HOP_OK; i++) {
    hop_tensor_release(*program->results[i].destination);
    *program->results[i].destination = NULL;
  }
  /* The gate would try again, and so repeat the writes that were made. */
  if (status == HOP_ERROR_MEMORY && program->writes_outside && program->has_begun)
    hop_lua_refuse(frame, "%s", hop_last_error(frame->context));
  if (!count) frame->results[0] = NULL;
  lua_settop(L, first - 1 + count);
  return status;
}

static hop_status free_program(hop_frame *frame) {
  release(program_at(frame, 1));
  return HOP_OK;
}

const hop_lua_function hop_lua_programs[] = {
    {"layout", layout, .arguments = 1, .part_of = "compile"},
    {"is_tracing", is_tracing, .arguments = 0},
    {"check_printable", check_printable, .arguments = 1, .part_of = "tostring"},
    {"untraced", untraced, .arguments = 1},
    {"record", record, .arguments = 3, .part_of = "compile"},
    {"add_argument", add_argument, .arguments = 1, .tensors = 1, .part_of = "compile"},
    {"exchange", exchange, .arguments = 2, .part_of = "compile"},
    {"add_result", add_result, .arguments = 1, .part_of = "compile"},
    {"build", build, .arguments = 2, .part_of = "compile"},
    {"describe", describe, .arguments = 1, .part_of = "explain"},
    {"minds_aliasing", minds_aliasing, .arguments = 1, .part_of = "compile"},
    {"misfit", misfit, .arguments = 3, .part_of = "compile"},
    {"run", run, .arguments = 3, .tensors = 1, .part_of = "compile"},
    {"free", free_program, .arguments = 1, .part_of = "compile"},
#if LUA_VERSION_NUM == 504
    {"watch", hop_lua_watch, .arguments = 2, .part_of = "compile"},
    {"unchanged", hop_lua_unchanged, .arguments = 2, .part_of = "compile"},
#endif
    {0},
};
