/* A host for spec/c/lent.lua. Its argument names a scenario there. */
#define _DEFAULT_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "../support/check.h"
#include "hop_lua.h"

/* Memory that faults when it is touched wrongly: past either end, or after its return. */
typedef struct buffer {
  char *pages;
  size_t page_bytes;
  hop_tensor *on_gpu;
} buffer;

static hop_context *owner;

static void destroy(void *given) {
  buffer *b = given;
  if (b->pages) CHECK(mprotect(b->pages, b->page_bytes, PROT_NONE) == 0);
  hop_tensor_release(b->on_gpu);
  free(b);
}

/* lend(t, read_only, at_start) gives t's layout and values in a buffer of the host's. */
static hop_status lend(hop_interpreter *lua, void *data) {
  hop_context *context = data;
  hop_tensor *t, *span, *lent;
  bool read_only, at_start;
  OK(hop_interpreter_get_tensor(lua, 0, &t));
  OK(hop_interpreter_get_boolean(lua, 1, &read_only));
  OK(hop_interpreter_get_boolean(lua, 2, &at_start));
  int rank = hop_tensor_rank(t);
  const int64_t *shape = hop_tensor_shape(t), *strides = hop_tensor_strides(t);
  int64_t before = 0, count = 1;
  for (int axis = 0; axis < rank; axis++) {
    count += llabs(strides[axis]) * (shape[axis] - 1);
    if (strides[axis] < 0) before -= strides[axis] * (shape[axis] - 1);
  }
  OK(hop_as_strided(context, t, 1, &count, (int64_t[]){1}, hop_tensor_offset(t) - before, &span));

  hop_dtype dtype = hop_tensor_dtype(t);
  hop_device device = hop_tensor_device(t);
  size_t page = sysconf(_SC_PAGESIZE), bytes = count * hop_dtype_size(dtype);
  buffer *b = calloc(1, sizeof *b);
  b->page_bytes = (bytes + page - 1) / page * page;
  b->pages =
      (char *)mmap(NULL, b->page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) + page;
  CHECK(mprotect(b->pages, b->page_bytes, PROT_READ | PROT_WRITE) == 0);
  char *start = at_start ? b->pages : b->pages + b->page_bytes - bytes;
  OK(hop_read(context, span, start, bytes));
  if (read_only) CHECK(mprotect(b->pages, b->page_bytes, PROT_READ) == 0);
  if (device != HOP_CPU) {
    OK(hop_set_cache_limit(owner, device, 0));
    OK(hop_empty(owner, 1, &count, dtype, device, &b->on_gpu));
    OK(hop_write(owner, b->on_gpu, start, bytes));
    start = hop_tensor_data(b->on_gpu);
  }
  OK(hop_wrap(context, start + before * hop_dtype_size(dtype), rank, shape, strides, dtype, device,
              read_only ? HOP_READ_ONLY : 0, destroy, b, &lent));
  hop_status status = hop_interpreter_push_tensor(lua, lent);
  hop_tensor_release(lent);
  hop_tensor_release(span);
  hop_tensor_release(t);
  return status;
}

/* wrap_again(t) gives a second loan of a contiguous tensor's memory. */
static hop_status wrap_again(hop_interpreter *lua, void *context) {
  hop_tensor *t, *again;
  OK(hop_interpreter_get_tensor(lua, 0, &t));
  OK(hop_wrap(context, hop_tensor_data(t), hop_tensor_rank(t), hop_tensor_shape(t), NULL,
              hop_tensor_dtype(t), hop_tensor_device(t), 0, NULL, NULL, &again));
  hop_status status = hop_interpreter_push_tensor(lua, again);
  hop_tensor_release(again);
  hop_tensor_release(t);
  return status;
}

static hop_status revoke_tensor(hop_interpreter *lua, void *context) {
  hop_tensor *t;
  OK(hop_interpreter_get_tensor(lua, 0, &t));
  hop_status status = hop_revoke(context, t);
  hop_tensor_release(t);
  return status;
}

int main(int argc, char **argv) {
  hop_interpreter *lua = hop_interpreter_create();
  hop_context *context = hop_interpreter_context(lua);
  owner = hop_context_create();
  OK(hop_interpreter_register_function(lua, "lend", lend, context));
  OK(hop_interpreter_register_function(lua, "revoke", revoke_tensor, context));
  OK(hop_interpreter_register_function(lua, "wrap_again", wrap_again, context));
  OK(hop_interpreter_push_string(lua, argv[argc - 1]));
  hop_status status = hop_interpreter_run_file(lua, "spec/c/lent.lua");
  if (status != HOP_OK) fputs(hop_interpreter_error(lua), stderr);
  hop_interpreter_release(lua);
  hop_context_release(owner);
  return status != HOP_OK;
}
