/* Whether tensors share memory, with each other or with themselves. */
#include <stdlib.h>

#include "core/numeric.h"
#include "core/tensor.h"

/* A host may wrap the same memory twice, or memory that is hop's own. */
static bool may_share_memory(const hop_storage *a, const hop_storage *b) {
  return a == b || ((a->loan || b->loan) && a->queue == b->queue);
}

static uintptr_t address_at(const hop_tensor *tensor, int64_t offset) {
  return (uintptr_t)tensor->storage->data + offset * hop_dtype_size(tensor->dtype);
}

bool hop_same_view(const hop_tensor *a, const hop_tensor *b) {
  if (!may_share_memory(a->storage, b->storage) || a->dtype != b->dtype ||
      address_at(a, a->offset) != address_at(b, b->offset) || !hop_same_shape(&a->shape, &b->shape))
    return false;
  for (int axis = 0; axis < a->shape.rank; axis++)
    if (hop_step(a, axis) != hop_step(b, axis)) return false;
  return true;
}

bool hop_byte_ranges_overlap(const hop_tensor *a, const hop_tensor *b) {
  if (!may_share_memory(a->storage, b->storage) || !hop_tensor_numel(a) || !hop_tensor_numel(b))
    return false;
  int64_t a_low, a_high, b_low, b_high;
  hop_tensor_reach(a, &a_low, &a_high);
  hop_tensor_reach(b, &b_low, &b_high);
  return address_at(a, a_low) < address_at(b, b_high + 1) &&
         address_at(b, b_low) < address_at(a, a_high + 1);
}

/* True of nearly every view: each stride clears all that the smaller ones span. */
static bool axes_nest(const hop_tensor *tensor) {
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    if (tensor->shape.length[axis] == 1) continue;
    int64_t stride = hop_abs(tensor->strides[axis]), span = 0;
    for (int other = 0; other < tensor->shape.rank; other++) {
      int64_t smaller = hop_abs(hop_step(tensor, other));
      if (other != axis && smaller <= stride) span += smaller * (tensor->shape.length[other] - 1);
    }
    if (stride <= span) return false;
  }
  return true;
}

/* Marks each element's place, and stops at the first that is taken. */
static bool visits_twice(const hop_tensor *tensor, int axis, int64_t at, unsigned char *taken) {
  if (axis == tensor->shape.rank) {
    bool was_taken = taken[at / 8] >> at % 8 & 1;
    taken[at / 8] |= 1 << at % 8;
    return was_taken;
  }
  for (int64_t i = 0; i < tensor->shape.length[axis]; i++)
    if (visits_twice(tensor, axis + 1, at + i * tensor->strides[axis], taken)) return true;
  return false;
}

hop_status hop_check_distinct_elements(hop_context *context, const char *name,
                                       const hop_tensor *tensor) {
  if (!hop_tensor_numel(tensor) || axes_nest(tensor)) return HOP_OK;
  /* Interleaved axes, such as strides [3, 2] for shape [2, 3], may still miss each other. */
  int64_t low, high;
  hop_tensor_reach(tensor, &low, &high);
  unsigned char *taken = calloc((high - low) / 8 + 1, 1);
  if (!taken) return hop_out_of_host_memory(context);
  bool overlaps = visits_twice(tensor, 0, tensor->offset - low, taken);
  free(taken);
  if (!overlaps) return HOP_OK;
  return hop_refuse(context, "%s overlaps itself: shape %s, strides %s", name,
                    HOP_SHAPE_TEXT(&tensor->shape),
                    hop_list(tensor->shape.rank, tensor->strides).text);
}
