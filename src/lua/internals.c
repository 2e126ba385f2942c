/* What hop's own checks, benchmarks and commands need. None of it is part of the Lua API. */
#include <stdlib.h>
#include <string.h>

#include "core/aliases.h"
#include "core/clock.h"
#include "core/suggestion.h"
#include "gpu/compiler.h"
#include "lua/binding.h"
#include "ops/compare.h"
#include "ops/conversion.h"

static double number(hop_frame *frame, int index, const char *name) {
  return hop_scalar_real(hop_lua_scalar(frame, index, name));
}

static hop_status now(hop_frame *frame) {
  lua_pushnumber(frame->L, hop_now());
  return HOP_OK;
}

static hop_status start_timer(hop_frame *frame) {
  hop_queue *queue;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  return queue->backend->start_timer(queue, number(frame, 2, "the delay"));
}

static hop_status stop_timer(hop_frame *frame) {
  hop_queue *queue;
  double microseconds;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  HOP_TRY(queue->backend->stop_timer(queue, &microseconds));
  lua_pushnumber(frame->L, microseconds);
  return hop_take_fault(queue);
}

static hop_status wait_for_device(hop_frame *frame) {
  hop_queue *queue;
  HOP_TRY(hop_lua_queue(frame, 1, &queue));
  return queue->backend->wait_for_device ? queue->backend->wait_for_device(queue) : HOP_OK;
}

static hop_status launches(hop_frame *frame) {
  lua_pushinteger(frame->L, (lua_Integer)frame->context->launches);
  return HOP_OK;
}

static hop_status storage_version(hop_frame *frame) {
  hop_storage *storage = hop_lua_self(frame)->storage;
  /* Unrelated tensors may share storage that has no bytes, and no write changes it. */
  lua_pushinteger(frame->L, storage->bytes ? (lua_Integer)hop_memory_version(storage) : 0);
  lua_pushlightuserdata(frame->L, storage); /* its identity */
  return HOP_OK;
}

static hop_status first_difference(hop_frame *frame) {
  int64_t position;
  HOP_TRY(hop_first_difference(frame->context, hop_lua_tensor(frame, 1, "a"),
                               hop_lua_tensor(frame, 2, "b"), number(frame, 3, "rtol"),
                               number(frame, 4, "atol"), &position));
  if (position < 0)
    lua_pushnil(frame->L);
  else
    lua_pushinteger(frame->L, position);
  return HOP_OK;
}

static hop_status signed_bits(hop_frame *frame) {
  return hop_signed_bits(hop_lua_self(frame), frame->results[0]);
}

static hop_status compile(hop_frame *frame) {
  const char *source = hop_lua_string(frame, 1, "source");
  hop_binary binary;
  HOP_TRY(hop_gpu_compile(frame->context, hop_lua_string(frame, 2, "target"), source, &binary));
  hop_status status = hop_lua_push_bytes(frame, binary.bytes, binary.size);
  free(binary.bytes);
  return status;
}

/* set_sum_strategy(name[, parts]) has a GPU sum segments in that way, until it is called with
 * "fastest". With `parts`, it splits the picks into at most so many. */
static hop_status set_sum_strategy(hop_frame *frame) {
  static const char *const names[] = {"fastest", "scanned",  "listed",   "sparse",  "sorted",
                                      "whole",   "filtered", "bucketed", "carried", "binned"};
  const char *name = hop_lua_string(frame, 1, "name");
  for (hop_sum_strategy strategy = 0; strategy < sizeof names / sizeof *names; strategy++) {
    if (strcmp(name, names[strategy]) != 0) continue;
    int64_t parts = lua_isnoneornil(frame->L, 2) ? 0 : hop_lua_integer(frame, 2, "parts");
    if (parts < 0 || parts > UINT16_MAX) hop_lua_refuse(frame, "parts is out of range");
    frame->context->sum_strategy = strategy;
    frame->context->sum_parts = (int)parts;
    return HOP_OK;
  }
  hop_lua_refuse(frame, "no strategy is named %s", hop_lua_describe(frame, 1).text);
}

/* draws([count]) gives the number of random draws since the seed was set, and may go back to one.
 */
static hop_status draws(hop_frame *frame) {
  if (!lua_isnoneornil(frame->L, 1))
    frame->context->draws = (uint64_t)hop_lua_integer(frame, 1, "count");
  lua_pushinteger(frame->L, (lua_Integer)frame->context->draws);
  return HOP_OK;
}

/* nearest(name, names) gives the one of a list that was probably meant, or nil. */
static hop_status nearest(hop_frame *frame) {
  hop_suggestion suggestion = {.given = hop_lua_string(frame, 1, "name")};
  int64_t count = hop_lua_list_length(frame, 2, "names");
  lua_pushnil(frame->L);
  for (int64_t i = 1; i <= count; i++) {
    lua_rawgeti(frame->L, 2, i);
    const char *name = hop_lua_string(frame, -1, "each name");
    hop_consider_name(&suggestion, name);
    if (suggestion.best == name) {
      lua_pushvalue(frame->L, -1);
      lua_replace(frame->L, 3);
    }
    lua_pop(frame->L, 1);
  }
  return HOP_OK;
}

const hop_lua_function hop_lua_internals[] = {
    {"now", now, .arguments = 0},
    {"start_timer", start_timer, .arguments = 2},
    {"stop_timer", stop_timer, .arguments = 1},
    {"wait_for_device", wait_for_device, .arguments = 1},
    {"launches", launches, .arguments = 0},
    {"draws", draws, .arguments = 1},
    {"nearest", nearest, .arguments = 2},
    {"storage_version", storage_version, .arguments = 1},
    {"first_difference", first_difference, .arguments = 4},
    {"signed_bits", signed_bits, .arguments = 1, .tensors = 1},
    {"compile", compile, .arguments = 2},
    {"set_sum_strategy", set_sum_strategy, .arguments = 2},
    {0},
};
