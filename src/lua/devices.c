/* Choosing devices, waiting for them, and their memory and threads. */
#include "lua/tables.h"

static hop_status default_device(hop_frame *frame) {
  hop_device device;
  HOP_TRY(hop_default_device(frame->context, &device));
  lua_pushstring(frame->L, hop_device_name(device).text);
  return HOP_OK;
}

static hop_status set_device(hop_frame *frame) {
  hop_device device;
  HOP_TRY(hop_device_from_name(frame->context, hop_lua_string(frame, 1, "name"), &device));
  return hop_set_default_device(frame->context, device);
}

static hop_status devices(hop_frame *frame) {
  lua_newtable(frame->L);
  for (hop_device device = HOP_CPU; device < hop_gpu_count(); device++) {
    lua_pushstring(frame->L, hop_device_name(device).text);
    lua_rawseti(frame->L, -2, device - HOP_CPU + 1);
  }
  return HOP_OK;
}

static hop_status sync_devices(hop_frame *frame) { return hop_sync(frame->context); }

static hop_status memory(hop_frame *frame) {
  hop_device device;
  HOP_TRY(hop_lua_device(frame, 1, &device));
  size_t in_use, cached, peak;
  HOP_TRY(hop_memory(frame->context, device, &in_use, &cached, &peak));
  lua_createtable(frame->L, 0, 3);
  set_integer(frame->L, "in_use", (lua_Integer)in_use);
  set_integer(frame->L, "cached", (lua_Integer)cached);
  set_integer(frame->L, "peak", (lua_Integer)peak);
  return HOP_OK;
}

static hop_status cache_limit(hop_frame *frame) {
  hop_device device;
  size_t bytes;
  HOP_TRY(hop_lua_device(frame, 1, &device));
  HOP_TRY(hop_cache_limit(frame->context, device, &bytes));
  lua_pushinteger(frame->L, (lua_Integer)bytes);
  return HOP_OK;
}

static hop_status set_cache_limit(hop_frame *frame) {
  int64_t bytes = hop_lua_integer(frame, 1, "bytes");
  if (bytes < 0) hop_lua_refuse(frame, "bytes must not be negative, got %lld", (long long)bytes);
  hop_device device;
  HOP_TRY(hop_lua_device(frame, 2, &device));
  return hop_set_cache_limit(frame->context, device, bytes);
}

static hop_status threads(hop_frame *frame) {
  int count;
  HOP_TRY(hop_threads(frame->context, &count));
  lua_pushinteger(frame->L, count);
  return HOP_OK;
}

static hop_status set_threads(hop_frame *frame) {
  return hop_set_threads(frame->context, hop_lua_integer(frame, 1, "count"));
}

static hop_status stream(hop_frame *frame) {
  hop_device device;
  void *handle;
  HOP_TRY(hop_lua_device(frame, 1, &device));
  HOP_TRY(hop_stream(frame->context, device, &handle));
  lua_pushinteger(frame->L, (intptr_t)handle);
  return HOP_OK;
}

const hop_lua_function hop_lua_devices[] = {
    {"device", default_device, .arguments = 0},
    {"set_device", set_device, .arguments = 1},
    {"devices", devices, .arguments = 0},
    {"sync", sync_devices, .arguments = 0},
    {"memory", memory, .arguments = 1},
    {"cache_limit", cache_limit, .arguments = 1},
    {"set_cache_limit", set_cache_limit, .arguments = 2},
    {"threads", threads, .arguments = 0},
    {"set_threads", set_threads, .arguments = 1},
    {"stream", stream, .arguments = 1},
    {0},
};
