/* A program's arguments: their placeholders, the tensors of a call, and how those alias.
 *
 * Stages are fused and moved on the promise that no two buffers overlap if one is written. At first
 * each argument has a buffer of its own. Where a call breaks the promise, the function is traced
 * again, and the arguments that overlap then share one. */
#include <stdlib.h>
#include <string.h>

#include "fuse/program.h"

/* A launch rule looks at this many bytes of an address, and no more. */
enum { ALIGNMENT = 16 };

int hop_encode_layout(const hop_tensor *t, int64_t words[HOP_LAYOUT_WORDS]) {
  int rank = t->shape.rank;
  int64_t alignment = (int64_t)((uintptr_t)hop_tensor_data(t) % ALIGNMENT);
  words[0] = (int64_t)(hop_tensor_device(t) - HOP_CPU) << 32 | alignment << 24 | t->dtype << 16 |
             rank << 8 | 't';
  memcpy(words + 1, t->shape.length, rank * sizeof *words);
  memcpy(words + 1 + rank, t->strides, rank * sizeof *words);
  return 1 + 2 * rank;
}

/* ---- Tracing ---- */

static hop_extent extent_of_tensor(const hop_tensor *tensor) {
  int64_t width = (int64_t)hop_dtype_size(tensor->dtype), low = tensor->offset, high = low - 1;
  if (hop_tensor_numel(tensor)) hop_tensor_reach(tensor, &low, &high);
  uintptr_t data = (uintptr_t)tensor->storage->data;
  return (hop_extent){tensor->storage, data + low * width, data + (high + 1) * width, HOP_NONE};
}

static hop_extent *shared_extent_around(const hop_program *program, const hop_extent *inner) {
  for (int i = 0; i < program->shared_count && inner->start < inner->end; i++) {
    hop_extent *shared = &program->shared[i];
    if (shared->storage == inner->storage && shared->start <= inner->start &&
        inner->end <= shared->end)
      return shared;
  }
  return NULL;
}

/* A placeholder starts at an aligned address, as real storage does. */
static uintptr_t aligned_start(const hop_extent *extent) {
  return extent->start - extent->start % ALIGNMENT;
}

static hop_status add_placeholder(hop_program *program, const hop_tensor *like,
                                  hop_extent *extent) {
  hop_tensor view = *like;
  HOP_TRY(
      hop_storage_create(like->storage->queue, extent->end - aligned_start(extent), &view.storage));
  int number;
  hop_status status = hop_find_buffer(program, &view, &number);
  hop_storage_release(view.storage);
  HOP_TRY(status);
  program->buffers[number].kind = HOP_ARGUMENT;
  program->buffers[number].place = (int64_t)(extent->start % ALIGNMENT);
  extent->buffer = number;
  return HOP_OK;
}

hop_status hop_trace_argument(hop_program *program, const hop_tensor *like, hop_tensor **result) {
  hop_extent own = extent_of_tensor(like), *extent = shared_extent_around(program, &own);
  if (!extent) extent = &own;
  if (!hop_make_room(&program->arguments, program->argument_count, sizeof(hop_binding)))
    return hop_out_of_host_memory(program->context);
  if (extent->buffer == HOP_NONE) HOP_TRY(add_placeholder(program, like, extent));
  int64_t distance = (int64_t)((uintptr_t)hop_tensor_data(like) - aligned_start(extent));
  hop_tensor view = *like;
  view.storage = program->buffers[extent->buffer].origin;
  view.offset = distance / (int64_t)hop_dtype_size(like->dtype);
  HOP_TRY(hop_tensor_share(program->context, &view, result));
  program->arguments[program->argument_count++] = (hop_binding){extent->buffer, distance, NULL, 0};
  return HOP_OK;
}

/* ---- Calls ---- */

void hop_bind_argument(hop_program *program, int position, const hop_tensor *tensor) {
  hop_binding *argument = &program->arguments[position];
  hop_buffer *buffer = &program->buffers[argument->buffer];
  argument->storage = buffer->given = tensor->storage;
  buffer->storage.data = argument->start =
      hop_as_pointer((uintptr_t)hop_tensor_data(tensor) - argument->distance);
}

/* The memory that a buffer stands for in this call. */
static hop_extent extent_of_buffer(const hop_program *program, int number) {
  const hop_buffer *buffer = &program->buffers[number];
  const hop_storage *storage = buffer->kind == HOP_ARGUMENT ? buffer->given : buffer->origin;
  if (!storage) return (hop_extent){.buffer = number}; /* no stage that is left needs it */
  uintptr_t data = (uintptr_t)(buffer->kind == HOP_ARGUMENT ? buffer->storage.data : storage->data);
  return (hop_extent){storage, data + buffer->place, data + buffer->storage.bytes, number};
}

static hop_status list_outside_buffers(hop_program *program) {
  program->outside = calloc(program->buffer_count + 1, sizeof(hop_extent));
  if (!program->outside) return hop_out_of_host_memory(program->context);
  for (int b = 0; b < program->buffer_count; b++)
    if (hop_is_outside(&program->buffers[b]) && program->buffers[b].is_touched)
      program->outside[program->outside_count++].buffer = b;
  return HOP_OK;
}

/* By insertion, since most tensors lie where they did at the last call. */
static void sort_by_address(hop_program *program) {
  hop_extent *extents = program->outside;
  for (int i = 0; i < program->outside_count; i++) {
    hop_extent extent = extent_of_buffer(program, extents[i].buffer);
    int at = i;
    for (; at > 0 && extents[at - 1].start > extent.start; at--) extents[at] = extents[at - 1];
    extents[at] = extent;
  }
}

/* Buffers that overlap, directly or through each other. */
typedef struct cluster {
  hop_extent whole;
  int size;
  bool is_written, can_share; /* the second if all are arguments, of one storage and dtype */
} cluster;

/* Takes the cluster that starts at a place among the sorted extents, and moves past it. */
static cluster take_cluster(const hop_program *program, int *place) {
  cluster c = {program->outside[*place], .can_share = true};
  hop_dtype dtype = program->buffers[c.whole.buffer].whole.dtype;
  for (int first = *place; *place < program->outside_count; ++*place) {
    const hop_extent *extent = &program->outside[*place];
    const hop_buffer *buffer = &program->buffers[extent->buffer];
    if (*place > first && extent->start >= c.whole.end) break;
    if (extent->start == extent->end) continue;
    if (extent->end > c.whole.end) c.whole.end = extent->end;
    c.size++;
    c.is_written |= buffer->writers > 0;
    c.can_share &= buffer->kind == HOP_ARGUMENT && extent->storage == c.whole.storage &&
                   buffer->whole.dtype == dtype;
  }
  return c;
}

static bool shares_as_traced(const hop_program *program) {
  for (int i = 0; i < program->argument_count; i++) {
    const hop_binding *argument = &program->arguments[i];
    const hop_buffer *buffer = &program->buffers[argument->buffer];
    if (argument->storage != buffer->given || argument->start != buffer->storage.data) return false;
  }
  return true;
}

static hop_fit find_fit(hop_program *program) {
  if (!shares_as_traced(program)) return HOP_ALIASES_OTHERWISE;
  sort_by_address(program);
  for (int i = 0; i < program->outside_count; i++) {
    const hop_extent *extent = &program->outside[i];
    bool is_read_only = extent->storage && extent->storage->is_read_only;
    if (is_read_only && program->buffers[extent->buffer].writers) return HOP_NEVER_FITS;
  }
  hop_fit fit = HOP_FITS;
  for (int place = 0; place < program->outside_count;) {
    cluster c = take_cluster(program, &place);
    if (c.size < 2 || !c.is_written) continue;
    if (!c.can_share) return HOP_NEVER_FITS;
    fit = HOP_ALIASES_OTHERWISE;
  }
  return fit;
}

hop_status hop_check_fit(hop_program *program, hop_fit *fit) {
  *fit = HOP_FITS;
  if (!hop_depends_on_aliasing(program)) return HOP_OK;
  if (!program->outside) HOP_TRY(list_outside_buffers(program));
  *fit = find_fit(program);
  return HOP_OK;
}

hop_status hop_share_overlaps(hop_program *program, const hop_program *earlier) {
  for (int place = 0; place < earlier->outside_count;) {
    cluster c = take_cluster(earlier, &place);
    if (c.size < 2 || !c.is_written || !c.can_share) continue;
    if (!hop_make_room(&program->shared, program->shared_count, sizeof(hop_extent)))
      return hop_out_of_host_memory(earlier->context);
    c.whole.buffer = HOP_NONE;
    program->shared[program->shared_count++] = c.whole;
  }
  return HOP_OK;
}
