#include "ops/windows/windowing.h"

#include <inttypes.h>

#include "core/routines.h"

void hop_begin_windowing(hop_windowing *request, const hop_shape *x, hop_combination combination,
                         bool is_transposed) {
  *request = (hop_windowing){.window = {combination, is_transposed, .rank = x->rank}};
  for (int axis = 0; axis < x->rank; axis++) {
    const int64_t length = x->length[axis];
    request->window.axes[axis].taps =
        (Taps){TAPS_NONE, length, length, .rise = 1, .run = 1, .dilation = 1, .period = 1};
  }
}

void hop_set_sliding_taps(hop_windowing *request, const hop_sliding *sliding) {
  for (int i = 0; i < sliding->rank; i++) {
    Taps *taps = &request->window.axes[HOP_FIRST_SPATIAL + i].taps;
    const int64_t size = sliding->size[i], padding = sliding->padding[i];
    if (size == 1 && sliding->stride[i] == 1 && !padding) continue;
    taps->dilation = size > 1 ? sliding->dilation[i] : 1;
    taps->kind = taps->dilation > 1 ? TAPS_DILATED : TAPS_SLIDING;
    taps->count = sliding->count[i];
    taps->rise = sliding->stride[i];
    taps->first = taps->low = -padding;
    taps->last = taps->first + (size - 1) * taps->dilation;
    taps->high = taps->length + padding - 1;
    taps->period = taps->dilation / hop_common_divisor(taps->dilation, taps->rise);
  }
}

hop_status hop_set_ratio(const hop_call *call, Taps *taps, TapKind kind, int64_t length,
                         int64_t count) {
  const int64_t common = hop_common_divisor(length, count);
  taps->kind = kind;
  taps->rise = length / common;
  taps->run = count / common;
  if (taps->rise <= HOP_MAX_ELEMENTS / taps->count) return HOP_OK;
  return hop_refuse(call->context, "an axis of %" PRId64 " is too long to resize to %" PRId64,
                    taps->length, taps->count);
}

hop_status hop_read_new_lengths(const hop_call *call, const hop_shape *x, bool is_transposed,
                                int64_t *lengths) {
  HOP_TRY(hop_need_image(call, is_transposed ? "shape" : "x", x));
  const int rank = x->rank - HOP_FIRST_SPATIAL;
  const hop_argument *size = &call->inputs[1];
  if (!is_transposed)
    return hop_read_per_axis(call, "size", size->count, size->list, rank, 1, lengths);
  const hop_shape *dy = &call->inputs[0].tensor->shape;
  HOP_TRY(hop_need_image(call, "dy", dy));
  return hop_read_per_axis(call, "the size of dy", dy->rank - HOP_FIRST_SPATIAL,
                           dy->length + HOP_FIRST_SPATIAL, rank, 1, lengths);
}

static hop_shape forward_result_shape(const hop_windowing *request) {
  hop_shape shape = {request->window.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.length[axis] = request->window.axes[axis].taps.count;
  return shape;
}

hop_status hop_add_windowed_result(hop_call *call, hop_windowing *request) {
  hop_window *window = &request->window;
  const hop_tensor *from = request->from = call->inputs[0].tensor;
  /* They are computed in float32, which holds 16 bits with room for a fraction. */
  bool is_small_integer = hop_is_integer(from->dtype) && hop_dtype_size(from->dtype) <= 2;
  if ((window->combination == HOP_WEIGHTED_TAPS || window->combination == HOP_MEAN_OF_TAPS) &&
      !hop_is_float(from->dtype) && !is_small_integer)
    return hop_refuse(call->context,
                      "x must hold floats, or integers of 8 or 16 bits, got %s; convert it first",
                      hop_dtype_name(from->dtype));
  hop_shape shape = forward_result_shape(request);
  if (window->is_transposed) HOP_TRY(hop_need_shape(call, "dy", from, &shape));
  for (int axis = 0; axis < shape.rank; axis++) {
    window->axes[axis].from = hop_step(from, axis);
    shape.length[axis] = hop_result_length(window, &window->axes[axis]);
  }
  return hop_add_result(call, &shape, from->dtype, from, &request->to);
}

hop_status hop_finish_windowing(hop_call *call, hop_windowing *request) {
  hop_window *window = &request->window;
  const hop_tensor *to = request->to, *winners = request->winners;
  if (!hop_tensor_numel(to) || !hop_tensor_numel(request->from)) {
    hop_plan *zeros = hop_add_plan(call, HOP_MAP, &to->shape);
    zeros->output = hop_add_operand(zeros, to, zeros->rank);
    hop_add_fill(zeros, to->dtype, 0);
    return HOP_OK;
  }
  request->op = call->label;
  window->dtype = to->dtype;
  window->has_winners = winners != NULL;
  if (winners) window->winners_dtype = winners->dtype;
  double taps = 1;
  int64_t numbering = 1;
  for (int i = window->rank - 1; i >= 0; i--) {
    hop_window_axis *axis = &window->axes[i];
    axis->to = hop_step(to, i);
    taps *= (double)hop_most_taps(&axis->taps, false, 1) * (double)axis->taps.count;
    if (!winners) continue;
    axis->winners = hop_step(winners, i);
    axis->numbering = i >= HOP_FIRST_SPATIAL ? numbering : 0;
    numbering *= axis->taps.length;
  }
  HOP_TRY(hop_check_work(call->context, fmax(taps, (double)hop_tensor_numel(to))));
  HOP_TRY(hop_flush_plans(call));
  /* A GPU's window looks for a winner only inside it. The CPU's adds at any. */
  if (request->may_stray && call->queue->device != HOP_CPU)
    return hop_sum_at_winners(call->queue, request);
  return call->queue->backend->routines->window(call->queue, request);
}
