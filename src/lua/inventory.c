/* What `hopsh info` and the benchmarks report: the devices, and the libraries that hop has found.
 * None of it is part of the Lua API. */
#include "core/product.h"
#include "core/routines.h"
#include "gpu/compiler.h"
#include "gpu/compiler_search.h"
#include "gpu/queue.h"
#include "lua/tables.h"

static hop_status describe(hop_frame *frame) {
  hop_queue *queue;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  lua_pushstring(frame->L, queue->description);
  return HOP_OK;
}

static void set_found(lua_State *L, const hop_found *found) {
  if (*found->file) set_text(L, "library", found->file);
  set_text(L, "passed_over", found->passed_over);
}

static hop_status device_properties(hop_frame *frame) {
  lua_State *L = frame->L;
  hop_queue *queue;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  lua_newtable(L);
  set_integer(L, "memory_bytes", (lua_Integer)queue->memory_bytes);
  if (queue->device == HOP_CPU) return HOP_OK;
  const hop_gpu_properties *gpu = &((hop_gpu_queue *)queue)->properties;
  set_text(L, "target", gpu->target);
  set_integer(L, "multiprocessors", gpu->multiprocessors);
  set_integer(L, "wave_size", gpu->wave_size);
  return HOP_OK;
}

/* blas(device) says which BLAS the device's products go to, or why to none. */
static hop_status blas(hop_frame *frame) {
  hop_queue *queue;
  bool may;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  HOP_TRY(hop_may_use_blas(queue, &may));
  char text[HOP_MESSAGE_SIZE] = "none: HOP_BLAS turns it off";
  if (may) queue->backend->routines->describe_blas(queue, text, sizeof text);
  lua_pushstring(frame->L, text);
  return HOP_OK;
}

static hop_status runtimes(hop_frame *frame) {
  lua_State *L = frame->L;
  hop_gpu_load_runtime();
  lua_newtable(L);
  for (hop_vendor vendor = HOP_AMD; vendor <= HOP_NVIDIA; vendor++) {
    const hop_gpu_runtime *runtime = hop_gpu_runtime_of(vendor);
    lua_newtable(L);
    set_text(L, "name", runtime->name);
    set_integer(L, "major", runtime->major_version);
    set_integer(L, "minor", runtime->minor_version);
    if (*runtime->problem) set_text(L, "problem", runtime->problem);
    set_found(L, &runtime->library);
    lua_rawseti(L, -2, vendor - HOP_AMD + 1);
  }
  return HOP_OK;
}

static hop_status compiler(hop_frame *frame) {
  const hop_compiler *found;
  HOP_TRY(hop_gpu_find_compiler(frame->context, hop_lua_string(frame, 1, "target"), &found));
  lua_newtable(frame->L);
  set_text(frame->L, "name", found->name);
  if (*found->comgr_file) set_text(frame->L, "comgr", found->comgr_file);
  set_found(frame->L, &found->library);
  return HOP_OK;
}

const hop_lua_function hop_lua_inventory[] = {
    {"describe", describe, .arguments = 1},
    {"device_properties", device_properties, .arguments = 1},
    {"blas", blas, .arguments = 1},
    {"runtimes", runtimes, .arguments = 0},
    {"compiler", compiler, .arguments = 1},
    {0},
};
