/* Whether tensors share memory, with each other or with themselves. */
#include <stdlib.h>

#include "core/numeric.h"
#include "core/tensor.h"

/* A host may wrap the same memory twice, or memory that is hop's own. */
static bool may_share_memory(const hop_storage *a, const hop_storage *b) {
  return a == b || ((a->external || b->external) && a->queue == b->queue);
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

/* The sums of multiples of some strides. The strides are in falling order, and each is taken from 0
 * to `most` times. */
typedef struct sums {
  int count, tries_left;
  struct {
    int64_t stride, most;
  } terms[2 * HOP_MAX_RANK + 2];
} sums;

static void add_term(sums *s, int64_t stride, int64_t most) {
  if (!stride || !most) return;
  int at = 0;
  while (at < s->count && s->terms[at].stride > stride) at++;
  if (at == s->count || s->terms[at].stride != stride) {
    memmove(s->terms + at + 1, s->terms + at, (s->count++ - at) * sizeof *s->terms);
    s->terms[at].stride = stride;
    s->terms[at].most = 0;
  }
  s->terms[at].most += most;
}

/* Adds the distances in bytes from the tensor's lowest byte to its others. */
static void add_bytes(sums *s, const hop_tensor *tensor) {
  int64_t width = (int64_t)hop_dtype_size(tensor->dtype);
  add_term(s, 1, width - 1);
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    add_term(s, hop_abs(hop_step(tensor, axis)) * width, tensor->shape.length[axis] - 1);
}

static int64_t span_from(const sums *s, int first) {
  int64_t span = 0;
  for (int i = first; i < s->count; i++) span += s->terms[i].stride * s->terms[i].most;
  return span;
}

/* Whether the terms from `first` on can sum to `total`. A search that takes too long says yes. */
static bool can_reach(sums *s, int first, int64_t total) {
  if (first == s->count || s->tries_left-- <= 0) return first < s->count || total == 0;
  /* The larger terms sum to a multiple of their divisor, and the others must make up the rest. */
  int64_t stride = s->terms[first].stride, rest = span_from(s, first + 1), divisor = stride;
  for (int i = first; i < s->count; i++) {
    divisor = hop_common_divisor(divisor, s->terms[i].stride);
    if (total % divisor > span_from(s, i + 1)) return false;
  }
  for (int64_t times = hop_min(total / stride, s->terms[first].most);
       times >= 0 && total - times * stride <= rest; times--)
    if (can_reach(s, first + 1, total - times * stride)) return true;
  return false;
}

bool hop_elements_overlap(const hop_tensor *a, const hop_tensor *b) {
  if (!hop_byte_ranges_overlap(a, b)) return false;
  /* They share a byte if an offset up from a's lowest byte and an offset down from b's highest add
   * up to the distance between those two. */
  sums s = {.tries_left = 1 << 12};
  add_bytes(&s, a);
  add_bytes(&s, b);
  int64_t a_low, a_high, b_low, b_high;
  hop_tensor_reach(a, &a_low, &a_high);
  hop_tensor_reach(b, &b_low, &b_high);
  return can_reach(&s, 0, (int64_t)(address_at(b, b_high + 1) - 1 - address_at(a, a_low)));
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
