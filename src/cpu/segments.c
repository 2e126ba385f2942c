/* Reads the values of a segmented sum, and writes its rows. */
#include "cpu/segments.h"

/* An axis that a form does not move along counts as its slowest. */
static int64_t pace(const hop_plan *plan, const int64_t *steps, int axis) {
  return plan->length[axis] > 1 && steps[axis] ? hop_abs(steps[axis]) : INT64_MAX;
}

static int fastest_axis(const hop_plan *plan, const int64_t *steps) {
  int fastest = 0;
  for (int axis = 1; axis < plan->rank; axis++)
    if (pace(plan, steps, axis) < pace(plan, steps, fastest)) fastest = axis;
  return fastest;
}

/* The first axis of an order that has a length, and not the role. */
static int first_in_order(const hop_segments *s, hop_role left_out) {
  const int *axis = s->order, *last = s->order + s->plan->rank - 1;
  while (axis < last && (s->plan->length[*axis] == 1 || s->plan->role[*axis] == left_out)) axis++;
  return *axis;
}

void hop_order_axes(hop_segments *s, bool kept_first) {
  const hop_plan *plan = s->plan;
  const int64_t *output_steps = plan->output.offset->step;
  int64_t paces[HOP_MAX_AXES];
  for (int count = 0; count < plan->rank; count++) {
    int axis = plan->rank - 1 - count, at = count;
    paces[axis] = pace(plan, output_steps,
                       plan->role[axis] == HOP_REDUCED ? plan->axes[HOP_ROW].first : axis);
    if (kept_first && plan->role[axis] == HOP_KEPT) paces[axis] += INT64_MIN;
    for (; at > 0 && paces[s->order[at - 1]] > paces[axis]; at--) s->order[at] = s->order[at - 1];
    s->order[at] = axis;
  }
  s->inner = 1;
  for (s->inner_count = 0; plan->role[s->order[s->inner_count]] == HOP_KEPT; s->inner_count++)
    s->inner *= plan->length[s->order[s->inner_count]];
  s->turns_values = first_in_order(s, HOP_ROW) != s->source_fastest;
  s->turns_sums = first_in_order(s, HOP_REDUCED) != fastest_axis(plan, output_steps);
}

void hop_begin_segments(hop_segments *s, const hop_plan *plan) {
  s->plan = plan;
  s->total_dtype = hop_is_float(hop_result_node(plan)->type) ? HOP_FLOAT64 : HOP_INT64;
  s->adds_floats = plan->reducer == HOP_SUM && s->total_dtype == HOP_FLOAT64;
  s->may_skip_rows = s->adds_floats && !plan->initial.tensor;
  s->dtype = hop_cpu_compile(&s->formula, plan, s->adds_floats ? HOP_ANY_DTYPE : s->total_dtype);
  s->width = (int64_t)hop_dtype_size(s->dtype);
  s->output_width = (int64_t)hop_dtype_size(plan->output.tensor->dtype);
  bool is_view = plan->node_count == 1 && hop_is_plain(plan->nodes);
  s->source = is_view && plan->nodes->dtype == s->dtype ? &plan->nodes->top->source : NULL;
  s->box_points = s->source ? HOP_MOST_POINTS : s->formula.points;
  s->source_fastest = fastest_axis(plan, plan->pieces->source.offset->step);
  int64_t low, high;
  hop_form_range(plan, plan->pieces->source.offset, &low, &high);
  s->source_bytes =
      (double)(high - low + 1) * (double)hop_dtype_size(plan->pieces->source.tensor->dtype);
  double slices = (double)plan->axes[HOP_BATCH].size * (double)plan->axes[HOP_KEPT].size;
  s->values = slices * (double)plan->axes[HOP_REDUCED].size;
  s->sums = slices * (double)plan->axes[HOP_ROW].size;
  hop_order_axes(s, false);
}

/* There is a jump after each run of neighbours. */
double hop_cost_of_reaching(const hop_plan *plan, const hop_box *box, const int64_t *steps,
                            double bytes) {
  enum { TO_GET_UP_TO_SPEED = 2 }; /* the first lines of a run are not fetched ahead either */
  int64_t run = 1, next_step = pace(plan, steps, fastest_axis(plan, steps));
  for (int axis = 0; axis < plan->rank && next_step < INT64_MAX; axis++) {
    if (pace(plan, steps, axis) != next_step) continue;
    run *= box->length[axis];
    if (box->length[axis] < plan->length[axis]) break;
    next_step *= plan->length[axis];
    axis = -1;
  }
  return TO_GET_UP_TO_SPEED * hop_cost_of_a_jump(bytes) / (double)run;
}

void hop_cut_in_order(const hop_segments *s, unsigned roles, int64_t points, int64_t side,
                      hop_walk *walk) {
  const hop_plan *plan = s->plan;
  int64_t saved = roles >> plan->role[s->source_fastest] & 1
                      ? hop_min(side, plan->length[s->source_fastest])
                      : 1;
  hop_walk_begin(walk, plan);
  for (const int *axis = s->order; axis < s->order + plan->rank; axis++) {
    if (*axis == s->source_fastest) saved = 1;
    if (roles >> plan->role[*axis] & 1) hop_walk_add(walk, *axis, points / saved);
  }
}

int64_t hop_pack_in_order(const hop_segments *s, const hop_box *box, int64_t *steps) {
  int64_t count = 1;
  for (const int *axis = s->order; axis < s->order + s->plan->rank; count *= box->length[*axis++])
    steps[*axis] = count;
  return count;
}

const void *hop_values_in(const hop_segments *s, const hop_box *box, const int64_t *steps,
                          bool must_copy, void *room, struct hop_workspace *workspace) {
  const hop_plan *plan = s->plan;
  int64_t packed[HOP_MAX_AXES];
  const int64_t *own_steps = s->source ? s->source->offset->step : packed;
  const char *values = s->source ? hop_address_in(plan, *s->source, box)
                                 : hop_cpu_evaluate(&s->formula, box, &workspace->registers);
  if (!s->source) hop_pack(plan, box, HOP_ALL_AXES, plan->rank - 1, packed);
  if (!must_copy && hop_lie_alike(plan, box, steps, own_steps)) return values;
  hop_cpu_move_box(plan, box, s->width, room, steps, values, own_steps);
  return room;
}

/* ---- Few picks ---- */

void hop_find_last_picks(const int64_t *rows, int64_t count, int64_t *lasts,
                         struct hop_workspace *workspace) {
  uint16_t *last_picks = workspace->last_picks;
  for (int64_t i = 0; i < count; i++) last_picks[rows[i]] = (uint16_t)i;
  for (int64_t i = 0; i < count; i++) lasts[i] = last_picks[rows[i]];
}

static inline void place_rows(char *to, const char *from, const int64_t *rows, int64_t count,
                              int64_t pitch, int64_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + rows[i] * pitch, from + i * bytes, bytes);
}

void hop_store_picked_rows(const hop_segments *s, const hop_tile *tile, const int64_t *rows,
                           int64_t count, int64_t pitch, struct hop_workspace *workspace) {
  const hop_plan *plan = s->plan;
  const int64_t *steps = plan->output.offset->step, width = s->output_width,
                bytes = tile->columns * width;
  const hop_node zeros = {HOP_READ, .dtype = plan->output.tensor->dtype};
  char *to = hop_address_in(plan, plan->output, &tile->box);
  const char *initial =
      plan->initial.tensor ? hop_address_in(plan, plan->initial, &tile->box) : NULL;
  if (!initial)
    hop_cpu_read(plan, &zeros, &tile->box, to, steps);
  else if (initial != to)
    hop_cpu_move_box(plan, &tile->box, width, to, steps, initial, plan->initial.offset->step);
  if (!count) return;

  const char *sums = (const char *)workspace->totals;
  if (zeros.dtype != HOP_FLOAT64) {
    sums = (const char *)workspace->converted;
    hop_cpu_convert(s->formula.loops, HOP_FLOAT64, zeros.dtype, workspace->converted,
                    workspace->totals, count * tile->columns);
  }
  hop_box row = tile->box;
  for (int axis = 0; axis < plan->rank; axis++)
    if (tile->steps[axis] >= tile->columns) row.length[axis] = 1;
  pitch *= width;
  if (!hop_lie_alike(plan, &row, tile->steps, steps)) {
    for (int64_t i = 0; i < count; i++)
      hop_cpu_move_box(plan, &row, width, to + rows[i] * pitch, steps, sums + i * bytes,
                       tile->steps);
    return;
  }
  switch (bytes) { /* a constant size needs no call */
  case 2: place_rows(to, sums, rows, count, pitch, 2); break;
  case 4: place_rows(to, sums, rows, count, pitch, 4); break;
  case 8: place_rows(to, sums, rows, count, pitch, 8); break;
  default: place_rows(to, sums, rows, count, pitch, bytes);
  }
}
