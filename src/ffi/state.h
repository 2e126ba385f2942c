/* A stack, and the memory of the values that one call makes. There is no collector. */
#ifndef HOP_FFI_STATE_H
#define HOP_FFI_STATE_H

#include <setjmp.h>

#include "ffi/lauxlib.h"

typedef struct hop_ffi_block {
  hop_ffi_userdata userdata; /* it has a metatable only if the block is one */
  struct hop_ffi_block *next;
  hop_ffi_state *outermost;
  max_align_t bytes[];
} hop_ffi_block;

enum { HOP_FFI_ROOM = 32 };

struct hop_ffi_state {
  hop_ffi_list stack;
  int base; /* where the running function's arguments begin */
  hop_ffi_value *upvalues;
  jmp_buf *handler;
  hop_ffi_value error;
  hop_ffi_list results;
  hop_ffi_block *blocks; /* the newest first */
  hop_ffi_state *inner, *outermost;
  hop_ffi_host host;                /* of the outermost state, */
  hop_ffi_table registry;           /* and this too */
  hop_ffi_value room[HOP_FFI_ROOM]; /* the stack, until it grows */
};

/* These give zeros that last as long as `owner`'s call, or NULL and false. */
void *hop_ffi_allocate(lua_State *owner, size_t size);
bool hop_ffi_reserve(lua_State *owner, hop_ffi_list *list, int more);

/* These raise instead. */
hop_ffi_value hop_ffi_string(lua_State *L, lua_State *owner, const char *text, size_t length);
void hop_ffi_append(lua_State *L, lua_State *owner, hop_ffi_list *list, hop_ffi_value value);
void hop_ffi_push_value(lua_State *L, hop_ffi_value value);
_Noreturn void hop_ffi_out_of_memory(lua_State *L);

/* Nil beyond the top. */
hop_ffi_value hop_ffi_at(lua_State *L, int index);
/* NULL if there is none. */
hop_ffi_value *hop_ffi_field(const hop_ffi_table *table, const char *key);

#endif
