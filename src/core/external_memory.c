#include "core/external_memory.h"

#include <stdlib.h>

#include "core/aliases.h"
#include "core/export.h"
#include "core/numeric.h"
#include "core/view.h"

static void list_elements(const hop_tensor *given, hop_external_memory *external) {
  int order[HOP_MAX_RANK], count = 0;
  for (int axis = 0; axis < given->shape.rank; axis++) {
    int64_t stride = hop_abs(hop_step(given, axis));
    if (!stride) continue;
    int at = count++;
    for (; at && hop_abs(given->strides[order[at - 1]]) > stride; at--) order[at] = order[at - 1];
    order[at] = axis;
  }
  for (int i = 0; i < count; i++) {
    int64_t stride = hop_abs(given->strides[order[i]]), length = given->shape.length[order[i]];
    int last = external->rank - 1;
    if (last >= 0 && stride % external->stride[last] == 0 &&
        stride / external->stride[last] <= external->length[last]) {
      external->length[last] += stride / external->stride[last] * (length - 1);
    } else {
      external->stride[external->rank] = stride;
      external->length[external->rank++] = length;
    }
  }
}

/* Finds the indices, on the wrapped layout's axes, of the element at an offset that is not
 * negative. */
static bool locate(const hop_external_memory *external, int64_t offset, int64_t *indices) {
  for (int axis = external->rank - 1; axis >= 0; axis--) {
    indices[axis] = hop_min(offset / external->stride[axis], external->length[axis] - 1);
    offset -= indices[axis] * external->stride[axis];
  }
  return offset == 0;
}

/* Each step of the view moves the wrapped layout's indices by fixed amounts, which must stay in
 * range. */
bool hop_avoids_gaps(const hop_tensor *view) {
  if (!hop_tensor_numel(view)) return true;
  const hop_external_memory *external = view->storage->external;
  int64_t first[HOP_MAX_RANK] = {0}, next[HOP_MAX_RANK] = {0};
  int64_t down[HOP_MAX_RANK] = {0}, up[HOP_MAX_RANK] = {0};
  if (!locate(external, view->offset, first)) return false;
  for (int axis = 0; axis < view->shape.rank; axis++) {
    if (!locate(external, view->offset + hop_step(view, axis), next)) return false;
    for (int i = 0; i < external->rank; i++) {
      int64_t move;
      if (__builtin_mul_overflow(next[i] - first[i], view->shape.length[axis] - 1, &move) ||
          move < -(first[i] + down[i]) || move >= external->length[i] - (first[i] + up[i]))
        return false;
      *(move < 0 ? &down[i] : &up[i]) += move;
    }
  }
  return true;
}

/* Sets the view's offset, and the storage's address and size. */
static hop_status place(hop_context *context, void *data, hop_tensor *view) {
  if (!hop_has_bounded_strides(view))
    return hop_refuse(context, "strides %s overflow with shape %s",
                      hop_list(view->shape.rank, view->strides).text, HOP_SHAPE_TEXT(&view->shape));
  size_t width = hop_dtype_size(view->dtype);
  if (!hop_tensor_numel(view)) {
    static uint64_t nothing; /* for NULL, to which C lets nothing be added */
    view->storage->data = data ? data : &nothing;
    return HOP_OK;
  }
  if (!data || (uintptr_t)data % width)
    return hop_refuse(context, "data must be the address of a %s, aligned to %zu bytes, got %p",
                      hop_dtype_name(view->dtype), width, data);
  int64_t low, high;
  hop_tensor_reach(view, &low, &high);
  view->offset = -low;
  view->storage->data = (char *)data - view->offset * width;
  view->storage->bytes = (high - low + 1) * width;
  return HOP_OK;
}

hop_status hop_wrap(hop_context *context, void *data, int rank, const int64_t *lengths,
                    const int64_t *strides, hop_dtype dtype, hop_device device, unsigned flags,
                    hop_release_callback *release, void *owner, hop_tensor **result) {
  if (flags & ~HOP_READ_ONLY)
    return hop_refuse(context, "flags must be 0 or HOP_READ_ONLY, got %u", flags);
  if (!hop_dtype_size(dtype)) return hop_refuse(context, "%d is not a dtype", (int)dtype);
  hop_storage lent = {.is_read_only = flags & HOP_READ_ONLY};
  hop_tensor view = {.storage = &lent, .dtype = dtype};
  HOP_TRY(hop_shape_from(context, rank, lengths, &view.shape));
  HOP_TRY(hop_check_shape(context, &view.shape));
  hop_row_major_strides(&view.shape, view.strides);
  for (int axis = 0; strides && axis < rank; axis++) view.strides[axis] = strides[axis];
  HOP_TRY(place(context, data, &view));
  HOP_TRY(hop_queue_of(context, device, &lent.queue));

  lent.external = calloc(1, sizeof *lent.external);
  view.storage = malloc(sizeof lent);
  if (view.storage) *view.storage = lent;
  hop_status status = lent.external && view.storage ? hop_tensor_share(context, &view, result)
                                                    : hop_out_of_host_memory(context);
  if (status != HOP_OK) {
    free(lent.external);
    free(view.storage);
    return status;
  }
  *lent.external = (hop_external_memory){.release = release, .owner = owner};
  if (lent.bytes) list_elements(&view, lent.external);
  hop_list_alias(view.storage);
  context->references++;
  return HOP_OK;
}

/* A device that fails to wait has stopped for good. The context's next wait reports that. */
void hop_return_external_memory(hop_storage *storage) {
  if (storage->is_revoked) return;
  storage->is_revoked = true;
  storage->queue->backend->free(storage->queue, NULL);
  if (storage->external->release) storage->external->release(storage->external->owner);
}

hop_status hop_revoke(hop_context *context, hop_tensor *tensor) {
  hop_storage *storage = tensor->storage;
  if (storage->queue->context == context && storage->is_revoked) return HOP_OK;
  HOP_TRY(hop_check_owner(context, tensor));
  if (!storage->external) return hop_refuse(context, "only wrapped memory can be revoked");
  hop_collect_exports(context);
  if (storage->exports)
    return hop_refuse(context, "cannot revoke memory that another library holds through DLPack");
  hop_return_external_memory(storage);
  return HOP_OK;
}
