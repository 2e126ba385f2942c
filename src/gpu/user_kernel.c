#include "gpu/user_kernel.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "gpu/kernel_cache.h"

enum { NARROW_LIMIT = 1 << 30 };

/* The fastest axis comes first. */
typedef struct layout {
  int rank;
  int64_t length[HOP_MAX_RANK], stride[HOP_MAX_RANK];
} layout;

static void merge_axes(const hop_tensor *tensor, layout *merged) {
  int rank = 0;
  for (int axis = hop_tensor_numel(tensor) ? tensor->shape.rank - 1 : -1; axis >= 0; axis--) {
    int64_t length = tensor->shape.length[axis], stride = tensor->strides[axis];
    if (length == 1) continue;
    if (rank && stride == merged->stride[rank - 1] * merged->length[rank - 1]) {
      merged->length[rank - 1] *= length;
    } else {
      merged->length[rank] = length;
      merged->stride[rank++] = stride;
    }
  }
  merged->rank = rank;
}

static void classify_tensor(hop_user_call *call, const hop_tensor *tensor) {
  layout merged;
  merge_axes(tensor, &merged);
  if (merged.rank > 1 || (merged.rank == 1 && merged.stride[0] != 1))
    call->axes = (int)hop_max(call->axes, hop_max(merged.rank, 2));
  int64_t elements = hop_tensor_numel(tensor), low = 0, high = 0;
  if (elements) hop_tensor_reach(tensor, &low, &high);
  call->is_wide |= hop_max(elements, high - low) >= NARROW_LIMIT;
  call->most_elements = hop_max(call->most_elements, elements);
}

hop_status hop_classify_user_call(hop_context *context, hop_user_call *call) {
  const hop_user_argument *first = NULL;
  bool writes = false;
  call->axes = 0;
  call->is_wide = false;
  call->most_elements = 0;
  for (const hop_user_argument *a = call->arguments; a < call->arguments + call->count; a++) {
    if (a->kind == HOP_USER_INDEX || a->kind == HOP_USER_DIVISOR || a->kind == HOP_USER_LIMIT)
      call->is_wide |=
          a->scalar.value.integer >= NARROW_LIMIT || a->scalar.value.integer <= -NARROW_LIMIT;
    if (!a->tensor) continue;
    if (!first) first = a;
    call->queue = first->tensor->storage->queue;
    if (a->tensor->storage->queue != call->queue)
      return hop_refuse(context, "%s is on %s, but %s is on %s", a->name,
                        hop_device_name(hop_tensor_device(a->tensor)).text, first->name,
                        hop_device_name(call->queue->device).text);
    if (a->kind != HOP_USER_INPUT) {
      HOP_TRY(hop_check_writable(context, a->name, a->tensor));
      HOP_TRY(hop_check_distinct_elements(context, a->name, a->tensor));
    }
    classify_tensor(call, a->tensor);
    writes |= a->kind != HOP_USER_INPUT && hop_tensor_numel(a->tensor);
  }
  if (!writes) call->most_elements = 0;
  return HOP_OK;
}

hop_status hop_load_user_kernel(hop_queue *queue, const char *source, const char *name,
                                void **function) {
  const hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_load_kernel(gpu, source, name, function);
}

/* ---- Arguments ----
 *
 * Addresses and 8-byte scalars come first, and then all that has the size of an index. That leaves
 * no gaps, and a small kernel starts sooner for each 64 bytes that it need not read. */

/* The state of the opaque work. Only the first `size` of its bytes count. */
typedef struct packer {
  void *function;
  hop_user_grid grid;
  int use_count, slot_of[HOP_MAX_USER_ARGUMENTS]; /* each use's address */
  int size, index_bytes;
  /* With room for the one argument that goes past the limit. */
  alignas(uint64_t) char bytes[HOP_MAX_ARGUMENT_BYTES + 2 * sizeof(layout) + 64];
} packer;

static void put(packer *pack, uint64_t bits, int bytes) {
  memcpy(pack->bytes + pack->size, &bits, sizeof bits);
  pack->size += bytes;
}

static void put_index(packer *pack, int64_t index) { put(pack, index, pack->index_bytes); }

static void put_divisor(packer *pack, int64_t divisor) {
  int shift = divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
  unsigned __int128 excess = ((uint64_t)1 << shift) - divisor;
  put_index(pack, divisor);
  put_index(pack, (int64_t)((excess << 8 * pack->index_bytes) / divisor + 1));
  put_index(pack, shift);
}

static void put_layout(packer *pack, const hop_tensor *tensor, int axes) {
  put_index(pack, hop_tensor_numel(tensor));
  if (!axes) return;
  layout merged;
  merge_axes(tensor, &merged);
  for (int i = 0; i < axes; i++) put_index(pack, i < merged.rank ? merged.stride[i] : 0);
  for (int i = 0; i < axes - 1; i++) put_divisor(pack, i < merged.rank ? merged.length[i] : 1);
}

/* Where a limit reports an index that is out of range, and under what name. */
static hop_status put_fault(packer *pack, const hop_user_call *call) {
  hop_gpu_queue *gpu = (hop_gpu_queue *)call->queue;
  hop_kept_name *name = gpu->kernel_names;
  while (name && strcmp(name->text, call->name) != 0) name = name->next;
  if (!name) {
    size_t bytes = strlen(call->name) + 1;
    name = malloc(sizeof *name + bytes);
    if (!name) return hop_out_of_host_memory(call->queue->context);
    memcpy(name->text, call->name, bytes);
    name->next = gpu->kernel_names;
    gpu->kernel_names = name;
  }
  put(pack, (uintptr_t)gpu->fault_on_device, 8);
  put(pack, (uintptr_t)name->text, 8);
  return HOP_OK;
}

static hop_status put_indices(packer *pack, const hop_user_call *call,
                              const hop_user_argument *argument) {
  hop_context *context = call->queue->context;
  int64_t integer = argument->scalar.value.integer;
  if (argument->tensor) put_layout(pack, argument->tensor, call->axes);
  switch (argument->kind) {
  case HOP_USER_INT32:
  case HOP_USER_BOOL:
  case HOP_USER_LIMIT:
  case HOP_USER_INDEX: put_index(pack, integer); break;
  case HOP_USER_FLOAT32:
    put_index(pack, (int64_t)hop_scalar_bits(HOP_FLOAT32, argument->scalar));
    break;
  case HOP_USER_DIVISOR:
    if (integer < 1)
      return hop_refuse(context, "%s must be positive, got %lld", argument->name,
                        (long long)integer);
    put_divisor(pack, integer);
    break;
  default: break;
  }
  if (pack->size <= HOP_MAX_ARGUMENT_BYTES) return HOP_OK;
  return hop_refuse(context, "views of %d axes take more than a launch's %d bytes of arguments",
                    call->axes, HOP_MAX_ARGUMENT_BYTES);
}

hop_status hop_check_user_overlaps(const hop_user_call *call) {
  hop_context *context = call->queue->context;
  for (int i = 0; i < call->count; i++) {
    const hop_user_argument *written = &call->arguments[i];
    if (!written->tensor || written->kind == HOP_USER_INPUT) continue;
    for (int j = 0; j < call->count; j++) {
      const hop_user_argument *other = &call->arguments[j];
      if (i == j || !other->tensor || !hop_elements_overlap(written->tensor, other->tensor))
        continue;
      if (other->kind != HOP_USER_INPUT || !hop_same_view(written->tensor, other->tensor))
        return hop_refuse(context, "%s overlaps %s", written->name, other->name);
      if (!(written->in_place >> j & 1))
        return hop_refuse(context,
                          "%s overlaps %s; if the kernel allows for that, declare "
                          "in_place = { %s = \"%s\" }",
                          written->name, other->name, written->name, other->name);
    }
  }
  return HOP_OK;
}

static hop_status launch(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  packer *pack = state;
  hop_slot_set addresses = {0};
  for (int i = 0; i < pack->use_count; i++) {
    memcpy(pack->bytes + pack->slot_of[i] * sizeof *data, &data[i], sizeof *data);
    hop_mark_slot(&addresses, pack->slot_of[i]);
  }
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  HOP_TRY(hop_gpu_activate(gpu));
  hop_gpu_launch ready = {.function = pack->function,
                          .shared_bytes = pack->grid.shared_bytes,
                          .arguments = pack->bytes,
                          .argument_bytes = pack->size,
                          .addresses = &addresses};
  memcpy(ready.blocks, pack->grid.blocks, sizeof ready.blocks);
  memcpy(ready.threads, pack->grid.threads, sizeof ready.threads);
  return hop_gpu_submit(gpu, &ready);
}

static hop_status run_packer(hop_queue *queue, hop_opaque *work, packer *pack) {
  pack->use_count = work->use_count;
  work->run = launch;
  work->state = pack;
  work->state_bytes = offsetof(packer, bytes) + pack->size;
  work->only_launches = true;
  return hop_run_opaque(queue, work);
}

hop_status hop_launch_user_kernel(const hop_user_call *call, void *function, int64_t blocks,
                                  int threads) {
  _Static_assert((int)HOP_MAX_USER_ARGUMENTS <= HOP_MAX_USES, "each argument may be a tensor");
  packer pack;
  pack.function = function;
  pack.grid = (hop_user_grid){{blocks, 1, 1}, {threads, 1, 1}, 0};
  pack.size = 0;
  pack.index_bytes = call->is_wide ? 8 : 4;
  hop_opaque work = {.name = call->name, .source = "hop.kernel"};
  for (const hop_user_argument *a = call->arguments; a < call->arguments + call->count; a++) {
    if (a->tensor && hop_tensor_numel(a->tensor)) {
      pack.slot_of[work.use_count] = pack.size / 8;
      work.uses[work.use_count++] = (hop_use){a->tensor, a->kind != HOP_USER_INPUT};
    }
    if (a->tensor) put(&pack, 0, 8); /* an empty tensor's address stays NULL */
    if (a->kind == HOP_USER_FLOAT64) put(&pack, hop_scalar_bits(HOP_FLOAT64, a->scalar), 8);
    if (a->kind == HOP_USER_INT64) put(&pack, a->scalar.value.integer, 8);
    if (a->kind == HOP_USER_LIMIT) HOP_TRY(put_fault(&pack, call));
  }
  for (int i = 0; i < call->count; i++) HOP_TRY(put_indices(&pack, call, &call->arguments[i]));
  put(&pack, 0, pack.size % 8);
  HOP_TRY(hop_check_user_overlaps(call));
  return run_packer(call->queue, &work, &pack);
}

hop_status hop_launch_packed(hop_queue *queue, hop_opaque *work, void *function, hop_user_grid grid,
                             const hop_packed *packed) {
  packer pack = {.function = function, .grid = grid, .size = packed->size};
  memcpy(pack.slot_of, packed->slot_of, sizeof pack.slot_of);
  memcpy(pack.bytes, packed->bytes, packed->size);
  return run_packer(queue, work, &pack);
}

hop_status hop_allow_shared_bytes(hop_queue *queue, void *function, int bytes) {
  const hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  if (!gpu->runtime->allow_shared_bytes) return HOP_OK;
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "give a block that much shared memory",
                       gpu->runtime->allow_shared_bytes(function, bytes));
}
