#include "core/window.h"

#include "core/plan.h"

int64_t hop_most_taps(const Taps *taps, bool is_transposed, int64_t results) {
  const int64_t reach = taps->last - taps->first;
  if (taps->kind == TAPS_NONE || (hop_is_border(taps->kind) && !is_transposed)) return results;
  if (hop_is_border(taps->kind)) {
    int64_t border =
        hop_max(-taps->first, 0) + hop_max(taps->count + taps->first - taps->length, 0);
    return results + (taps->kind == TAPS_REPLICATED ? border : hop_min(border, 2 * results));
  }
  int64_t each = is_transposed ? hop_min((reach + taps->run - 1) / taps->rise + 1, taps->count)
                               : hop_min(hop_divide_up(reach, taps->run) + 1, taps->length);
  if (taps->kind == TAPS_DILATED) each = hop_min(each, reach / taps->dilation + 1);
  return each > HOP_MAX_ELEMENTS / results ? HOP_MAX_ELEMENTS : each * results;
}

static bool follows_on(const hop_window_axis *outer, const hop_window_axis *inner) {
  const int64_t length = inner->taps.length;
  return outer->taps.kind == TAPS_NONE && inner->taps.kind == TAPS_NONE &&
         outer->from == inner->from * length && outer->to == inner->to * length &&
         outer->winners == inner->winners * length && outer->numbering == inner->numbering * length;
}

/* An axis with one result has no stride there, so it takes its place from the source. */
static bool lies_outside(const hop_window_axis *a, const hop_window_axis *b) {
  return a->to && b->to ? hop_abs(a->to) > hop_abs(b->to) : hop_abs(a->from) > hop_abs(b->from);
}

void hop_arrange_window(hop_window *window) {
  hop_window_axis *axes = window->axes;
  int rank = 0;
  for (int i = 0; i < window->rank; i++) {
    const hop_window_axis axis = axes[i];
    if (axis.taps.kind == TAPS_NONE && axis.taps.length == 1) continue;
    int at = rank++;
    for (; at > 0 && lies_outside(&axis, &axes[at - 1]); at--) axes[at] = axes[at - 1];
    axes[at] = axis;
  }
  window->rank = 1;
  for (int i = 1; i < rank; i++) {
    hop_window_axis axis = axes[i], *outer = &axes[window->rank - 1];
    if (follows_on(outer, &axis)) {
      axis.taps.count = axis.taps.length *= outer->taps.length;
      *outer = axis;
    } else {
      axes[window->rank++] = axis;
    }
  }
}

hop_status hop_run_windowing(hop_queue *queue, const hop_windowing *request, hop_opaque *work) {
  work->name = request->op;
  work->source = "windows";
  hop_add_use(work, request->from, false);
  hop_add_use(work, request->to, true);
  if (request->winners) hop_add_use(work, request->winners, !request->window.is_transposed);
  return hop_run_opaque(queue, work);
}

/* ---- Sums at winners ---- */

enum { FIRST_SPATIAL = 2 };

int64_t hop_stride_of_winner(const hop_tensor *t) {
  int64_t stride = 0, places = 1;
  for (int axis = t->shape.rank - 1; axis >= FIRST_SPATIAL; axis--) {
    if (t->shape.length[axis] == 1) continue;
    if (!stride) stride = t->strides[axis];
    if (!stride || t->strides[axis] != stride * places) return 0;
    places *= t->shape.length[axis];
  }
  return stride ? stride : 1;
}

static hop_status sum_into(hop_queue *queue, const hop_windowing *request, const hop_tensor *dx) {
  hop_plan plan;
  hop_plan_begin(&plan, request->op, HOP_SEGMENT_SUM, &request->from->shape);
  const int rank = plan.rank;
  int64_t rows = 1;
  for (int axis = 0; axis < rank; axis++) {
    plan.role[axis] = axis < FIRST_SPATIAL ? HOP_BATCH : HOP_REDUCED;
    rows *= axis < FIRST_SPATIAL ? 1 : dx->shape.length[axis];
  }
  const int row = hop_add_axis(&plan, rows, HOP_ROW);
  plan.output = hop_add_operand(&plan, dx, FIRST_SPATIAL);
  plan.output.offset->step[row] = hop_stride_of_winner(dx);
  plan.indices = hop_add_operand(&plan, request->winners, rank);
  hop_add_read(&plan, hop_add_operand(&plan, request->from, rank));
  return hop_run(queue, &plan, 1);
}

hop_status hop_sum_at_winners(hop_queue *queue, const hop_windowing *request) {
  const hop_tensor *dx = request->to;
  if (hop_stride_of_winner(dx)) return sum_into(queue, request, dx);
  hop_tensor *dense;
  HOP_TRY(hop_tensor_create(queue, &dx->shape, dx->dtype, NULL, &dense));
  hop_status status = sum_into(queue, request, dense);
  hop_plan copy;
  hop_plan_map(&copy, request->op, dx);
  hop_add_read(&copy, hop_add_operand(&copy, dense, copy.rank));
  if (status == HOP_OK) status = hop_run(queue, &copy, 1);
  hop_tensor_release(dense);
  return status;
}
