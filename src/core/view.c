#include "core/view.h"

#include <inttypes.h>

#include "core/external_memory.h"
#include "core/numeric.h"

static void remove_axis(hop_tensor *view, int axis) {
  view->shape.rank--;
  for (int i = axis; i < view->shape.rank; i++) {
    view->shape.length[i] = view->shape.length[i + 1];
    view->strides[i] = view->strides[i + 1];
  }
}

/* An empty view keeps its offset, which could otherwise leave the storage. */
static void advance(hop_tensor *view, int64_t elements) {
  if (hop_tensor_numel(view)) view->offset += elements;
}

bool hop_has_bounded_strides(const hop_tensor *view) {
  int64_t room = HOP_MAX_ELEMENTS;
  for (int axis = 0; axis < view->shape.rank; axis++) {
    int64_t stride = view->strides[axis], steps = hop_max(view->shape.length[axis] - 1, 1);
    if (stride < -room / steps || stride > room / steps) return false;
    if (view->shape.length[axis] > 1) room -= hop_abs(stride) * steps;
  }
  return true;
}

static bool lies_in_storage(const hop_tensor *view) {
  int64_t capacity = (int64_t)(view->storage->bytes / hop_dtype_size(view->dtype));
  if (view->offset < 0 || view->offset > capacity || !hop_has_bounded_strides(view)) return false;
  if (!hop_tensor_numel(view)) return true;
  int64_t low, high;
  hop_tensor_reach(view, &low, &high);
  return low >= 0 && high < capacity;
}

hop_status hop_as_strided(hop_context *context, const hop_tensor *tensor, int rank,
                          const int64_t *shape, const int64_t *strides, int64_t offset,
                          hop_tensor **result) {
  hop_tensor view = *tensor;
  HOP_TRY(hop_shape_from(context, rank, shape, &view.shape));
  HOP_TRY(hop_check_shape(context, &view.shape));
  for (int axis = 0; axis < rank; axis++) view.strides[axis] = strides[axis];
  view.offset = offset;
  if (!lies_in_storage(&view))
    return hop_refuse(
        context, "shape %s, strides %s and offset %" PRId64 " leave the storage of %zu elements",
        HOP_SHAPE_TEXT(&view.shape), hop_list(rank, strides).text, offset,
        view.storage->bytes / hop_dtype_size(view.dtype));
  if (view.storage->external && !hop_avoids_gaps(&view))
    return hop_refuse(context,
                      "shape %s, strides %s and offset %" PRId64
                      " do not keep to the elements that the host gave",
                      HOP_SHAPE_TEXT(&view.shape), hop_list(rank, strides).text, offset);
  return hop_tensor_share(context, &view, result);
}

bool hop_reshape_view(hop_tensor *view, const hop_shape *shape) {
  int64_t strides[HOP_MAX_RANK] = {0};
  if (hop_tensor_is_contiguous(view)) {
    hop_row_major_strides(shape, strides);
  } else {
    /* From the inside out, each new axis takes its elements from a run of evenly spaced ones. */
    int old = view->shape.rank;
    int64_t run = 1, stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      while (run % shape->length[axis] && old > 0) {
        if (view->shape.length[--old] == 1) continue;
        if (run == 1) stride = view->strides[old];
        if (view->strides[old] != stride * run) return false;
        run *= view->shape.length[old];
      }
      strides[axis] = stride;
      stride *= shape->length[axis];
      run /= shape->length[axis];
    }
  }
  view->shape = *shape;
  memcpy(view->strides, strides, sizeof strides);
  return true;
}

bool hop_broadcast_view(hop_tensor *view, const hop_shape *shape) {
  int added = shape->rank - view->shape.rank;
  if (added < 0) return false;
  int64_t strides[HOP_MAX_RANK] = {0};
  for (int axis = 0; axis < view->shape.rank; axis++) {
    if (view->shape.length[axis] == shape->length[added + axis])
      strides[added + axis] = view->strides[axis];
    else if (view->shape.length[axis] != 1)
      return false;
  }
  view->shape = *shape;
  memcpy(view->strides, strides, sizeof strides);
  return true;
}

hop_status hop_expand(hop_context *context, const hop_tensor *tensor, int rank,
                      const int64_t *lengths, hop_tensor **result) {
  hop_shape shape;
  HOP_TRY(hop_shape_from(context, rank, lengths, &shape));
  for (int axis = rank - 1, old = tensor->shape.rank - 1; axis >= 0 && old >= 0; axis--, old--)
    if (shape.length[axis] == -1) shape.length[axis] = tensor->shape.length[old];
  HOP_TRY(hop_check_shape(context, &shape));
  hop_tensor view = *tensor;
  if (!hop_broadcast_view(&view, &shape))
    return hop_refuse(context, "shape %s does not broadcast to %s", HOP_SHAPE_TEXT(&tensor->shape),
                      HOP_SHAPE_TEXT(&shape));
  return hop_tensor_share(context, &view, result);
}

hop_status hop_permute(hop_context *context, const hop_tensor *tensor, int count,
                       const int64_t *axes, hop_tensor **result) {
  int rank = tensor->shape.rank;
  if (count != rank)
    return hop_refuse(context, "axes must name each of %d dimensions, got %s", rank,
                      hop_list(count, axes).text);
  uint32_t named;
  HOP_TRY(hop_resolve_axes(context, count, axes, rank, &named));
  hop_tensor view = *tensor;
  for (int i = 0; i < rank; i++) {
    int64_t axis = axes[i] < 0 ? axes[i] + rank : axes[i];
    view.shape.length[i] = tensor->shape.length[axis];
    view.strides[i] = tensor->strides[axis];
  }
  return hop_tensor_share(context, &view, result);
}

hop_status hop_transpose(hop_context *context, const hop_tensor *tensor, int64_t a, int64_t b,
                         hop_tensor **result) {
  int rank = tensor->shape.rank, first, second;
  HOP_TRY(hop_resolve_axis(context, a, rank, &first));
  HOP_TRY(hop_resolve_axis(context, b, rank, &second));
  int64_t axes[HOP_MAX_RANK];
  for (int axis = 0; axis < HOP_MAX_RANK; axis++)
    axes[axis] = axis == first ? second : axis == second ? first : axis;
  return hop_permute(context, tensor, rank, axes, result);
}

hop_status hop_flip(hop_context *context, const hop_tensor *tensor, int count, const int64_t *axes,
                    hop_tensor **result) {
  uint32_t flipped;
  HOP_TRY(hop_resolve_axes(context, count, axes, tensor->shape.rank, &flipped));
  hop_tensor view = *tensor;
  for (int axis = 0; axis < view.shape.rank; axis++) {
    if (!(flipped >> axis & 1)) continue;
    advance(&view, (view.shape.length[axis] - 1) * view.strides[axis]);
    view.strides[axis] = -view.strides[axis];
  }
  return hop_tensor_share(context, &view, result);
}

static int64_t slice_end(int64_t end, int64_t length, int64_t step) {
  if (end < 0) end += length;
  return step > 0 ? clamped(end, 0, length) : clamped(end, -1, length - 1);
}

hop_status hop_slice(hop_context *context, const hop_tensor *tensor, int64_t given_axis,
                     int64_t start, int64_t stop, int64_t step, hop_tensor **result) {
  int axis;
  HOP_TRY(hop_resolve_axis(context, given_axis, tensor->shape.rank, &axis));
  if (step == 0) return hop_refuse(context, "step must not be 0");
  int64_t length = tensor->shape.length[axis];
  step = clamped(step, -HOP_MAX_ELEMENTS, HOP_MAX_ELEMENTS);
  start = slice_end(start, length, step);
  stop = slice_end(stop, length, step);
  hop_tensor view = *tensor;
  view.shape.length[axis] =
      hop_divide_up(hop_max(step > 0 ? stop - start : start - stop, 0), hop_abs(step));
  advance(&view, start * view.strides[axis]);
  if (view.shape.length[axis] > 1) view.strides[axis] *= step;
  return hop_tensor_share(context, &view, result);
}

hop_status hop_select(hop_context *context, const hop_tensor *tensor, int64_t given_axis,
                      int64_t index, hop_tensor **result) {
  int axis;
  HOP_TRY(hop_resolve_axis(context, given_axis, tensor->shape.rank, &axis));
  int64_t length = tensor->shape.length[axis];
  if (index < -length || index >= length)
    return hop_refuse(context, "index %" PRId64 " is out of range for an axis of length %" PRId64,
                      index, length);
  hop_tensor view = *tensor;
  advance(&view, (index < 0 ? index + length : index) * view.strides[axis]);
  remove_axis(&view, axis);
  return hop_tensor_share(context, &view, result);
}

hop_status hop_windows(hop_context *context, const hop_tensor *tensor, int64_t given_axis,
                       int64_t size, int64_t step, hop_tensor **result) {
  int rank = tensor->shape.rank, axis;
  HOP_TRY(hop_resolve_axis(context, given_axis, rank, &axis));
  int64_t length = tensor->shape.length[axis];
  if (size < 0 || size > length)
    return hop_refuse(context, "size must be from 0 to %" PRId64 ", got %" PRId64, length, size);
  if (step < 1) return hop_refuse(context, "step must be at least 1, got %" PRId64, step);
  if (rank == HOP_MAX_RANK)
    return hop_refuse(context, "a tensor has at most %d dimensions, got %d", rank, rank + 1);
  hop_tensor view = *tensor;
  view.shape.length[axis] = (length - size) / step + 1;
  if (size && view.shape.length[axis] > 1) view.strides[axis] *= step;
  view.shape.length[view.shape.rank++] = size;
  view.strides[rank] = tensor->strides[axis];
  HOP_TRY(hop_check_shape(context, &view.shape));
  return hop_tensor_share(context, &view, result);
}

hop_status hop_squeeze(hop_context *context, const hop_tensor *tensor, int64_t given_axis,
                       hop_tensor **result) {
  int axis;
  HOP_TRY(hop_resolve_axis(context, given_axis, tensor->shape.rank, &axis));
  if (tensor->shape.length[axis] != 1)
    return hop_refuse(context, "axis %" PRId64 " must have length 1, got shape %s", given_axis,
                      HOP_SHAPE_TEXT(&tensor->shape));
  return hop_select(context, tensor, axis, 0, result);
}

hop_status hop_unsqueeze(hop_context *context, const hop_tensor *tensor, int64_t given_axis,
                         hop_tensor **result) {
  int rank = tensor->shape.rank, axis;
  if (rank == HOP_MAX_RANK)
    return hop_refuse(context, "a tensor has at most %d dimensions, got %d", rank, rank + 1);
  HOP_TRY(hop_resolve_axis(context, given_axis, rank + 1, &axis));
  hop_tensor view = *tensor;
  view.shape.rank++;
  for (int i = axis; i < rank; i++) {
    view.shape.length[i + 1] = tensor->shape.length[i];
    view.strides[i + 1] = tensor->strides[i];
  }
  view.shape.length[axis] = 1;
  view.strides[axis] = axis < rank ? tensor->strides[axis] * tensor->shape.length[axis] : 1;
  return hop_tensor_share(context, &view, result);
}
