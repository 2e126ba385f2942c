/* The allocator's guard bands, for hop.check. They are not part of the Lua API. */
#include "core/context.h"
#include "lua/binding.h"

static hop_status begin_guards(hop_frame *frame) {
  frame->context->guards.on = true;
  return HOP_OK;
}

/* Returns nothing, or the offset of a stray write and the size of its storage, both in bytes. */
static hop_status end_guards(hop_frame *frame) {
  hop_stray_write stray;
  HOP_TRY(hop_end_guards(&frame->context->guards, &stray));
  if (!stray.found) return HOP_OK;
  lua_pushinteger(frame->L, stray.offset);
  lua_pushinteger(frame->L, stray.bytes);
  return HOP_OK;
}

const hop_lua_function hop_lua_guard_bands[] = {
    {"begin_guards", begin_guards, .arguments = 0},
    {"end_guards", end_guards, .arguments = 0},
    {0},
};
