/* scatter: a copy of x, with values put at, or folded into, the places that indices name. */
#include "core/put.h"
#include "core/view.h"
#include "ops/gradient.h"
#include "ops/indexing/picks.h"

enum { X, INDICES, VALUES, PUT_AXIS };
enum { AXIS, REDUCE };
enum { SUM, AMAX, AMIN };
enum { FEW_PICKS = 4 }; /* a row, with which one map is still bound by memory */
static const char *const reductions[] = {[SUM] = "sum", [AMAX] = "amax", [AMIN] = "amin", NULL};
static const hop_reducer reducers[] = {[SUM] = HOP_SUM, [AMAX] = HOP_MAXIMUM, [AMIN] = HOP_MINIMUM};

typedef struct scatter {
  const hop_tensor *indices;
  int axis;
  int64_t rows;
  hop_shape picks; /* x's shape, with the length of the indices along the axis */
} scatter;

static hop_status need_broadcast(const hop_call *call, int input, const hop_shape *shape) {
  const hop_tensor *tensor = call->inputs[input].tensor;
  if (hop_broadcast_view(&(hop_tensor){.shape = tensor->shape}, shape)) return HOP_OK;
  return hop_refuse(call->context, "%s must broadcast to %s, got shape %s",
                    call->op->inputs[input].name, HOP_SHAPE_TEXT(shape),
                    HOP_SHAPE_TEXT(&tensor->shape));
}

static hop_status read_scatter(const hop_call *call, scatter *s) {
  const hop_tensor *x = call->inputs[X].tensor, *values = call->inputs[VALUES].tensor;
  *s = (scatter){call->inputs[INDICES].tensor, .picks = x->shape};
  HOP_TRY(hop_need_rank(call, "x", &x->shape, 1));
  HOP_TRY(hop_resolve_axis(call->context, call->options[AXIS].integer, x->shape.rank, &s->axis));
  if (s->indices->shape.rank != x->shape.rank)
    return hop_refuse(call->context, "indices %s must have as many dimensions as x %s",
                      HOP_SHAPE_TEXT(&s->indices->shape), HOP_SHAPE_TEXT(&x->shape));
  s->rows = x->shape.length[s->axis];
  s->picks.length[s->axis] = s->indices->shape.length[s->axis];
  HOP_TRY(need_broadcast(call, INDICES, &s->picks));
  if (!values) return HOP_OK;
  HOP_TRY(hop_need_dtype(call, "values", values, x->dtype));
  return need_broadcast(call, VALUES, &s->picks);
}

static const hop_tensor *count_along_axis(hop_builder *builder, const scatter *s, int64_t length) {
  hop_shape line = {.rank = s->picks.rank};
  for (int axis = 0; axis < line.rank; axis++) line.length[axis] = axis == s->axis ? length : 1;
  return OP(arange, &line);
}

/* The place of each pick along the axis. */
static const hop_tensor *places_of(hop_builder *builder, const scatter *s) {
  return count_along_axis(builder, s, s->picks.length[s->axis]);
}

/* For each element of x, the place of the last pick that names it. It is negative if none does. */
static const hop_tensor *find_winners(hop_builder *builder, const scatter *s) {
  hop_shape shape = s->indices->shape;
  shape.length[s->axis] = s->rows;
  return OP(fold_picks, OP(expand, places_of(builder, s), &s->indices->shape), s->indices, &shape,
            hop_row_dtype(s->picks.length[s->axis]), s->axis, HOP_MAXIMUM);
}

/* Each element compares its own row with every index, which takes one pass in all. */
static const hop_tensor *put_few(hop_builder *builder, const scatter *s, const hop_tensor *x,
                                 const hop_tensor *values) {
  const hop_tensor *rows = count_along_axis(builder, s, s->rows);
  for (int64_t k = 0; k < s->picks.length[s->axis]; k++) {
    const hop_tensor *row = OP(check_index, OP(slice, s->indices, s->axis, k, k + 1, 1), s->rows);
    x = OP(where, OP(eq, rows, row), OP(slice, values, s->axis, k, k + 1, 1), x);
  }
  return x;
}

static hop_status plan_put(hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor, *values = call->inputs[VALUES].tensor;
  hop_plan *copy;
  HOP_TRY(hop_add_copy(call, &x->shape, x->dtype, HOP_ZERO, &copy));
  hop_add_piece(copy, 0, hop_add_operand(copy, x, copy->rank));
  hop_put request = {call->label, copy->output.tensor, call->inputs[INDICES].tensor, values,
                     (int)call->inputs[PUT_AXIS].integer};
  HOP_TRY(hop_check_work(call->context, (double)hop_tensor_numel(values)));
  HOP_TRY(hop_flush_plans(call));
  return call->queue->backend->routines->put(call->queue, &request);
}

const hop_op hop_put_picks_step = {
    .name = "put_picks",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_TENSOR}, [INDICES] = {"indices", HOP_INDICES},
                             [VALUES] = {"values", HOP_TENSOR}, [PUT_AXIS] = {"axis", HOP_INTEGER}),
    .options = hop_no_options,
    .only_moves = true,
    .plan = plan_put,
};

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor;
  scatter s;
  HOP_TRY(read_scatter(call, &s));
  const hop_tensor *values = OP(expand, CAST(&call->inputs[VALUES], x->dtype), &s.picks);
  if (call->options[REDUCE].given) {
    HOP_TRY(hop_need_arithmetic(call->context, "x", x->dtype));
    return hop_give(builder, 0,
                    OP(fold_picks, values, s.indices, &x->shape, x->dtype, s.axis,
                       reducers[call->options[REDUCE].integer], x));
  }
  if (!hop_shape_size(&s.picks) || !s.rows)
    return hop_give(builder, 0,
                    OP(fold_picks, values, s.indices, &x->shape, x->dtype, s.axis, HOP_SUM, x));
  if (builder->queue->backend->routines->put) {
    const hop_tensor *indices = OP(expand, CAST(s.indices, HOP_INT64), &s.picks);
    return hop_give(builder, 0, OP(put_picks, x, indices, values, s.axis));
  }
  if (s.picks.length[s.axis] <= FEW_PICKS)
    return hop_give(builder, 0, put_few(builder, &s, x, values));
  const hop_tensor *winners = find_winners(builder, &s);
  const hop_tensor *put = OP(take_along_axis, values, OP(maximum, winners, 0), WITH(axis, s.axis));
  return hop_give(builder, 0, OP(where, OP(lt, winners, 0), x, put));
}

/* ---- Gradients ---- */

static const hop_tensor *picked(hop_builder *builder, const scatter *s, const hop_tensor *tensor) {
  return OP(take_along_axis, tensor, s->indices, WITH(axis, s->axis));
}

static void pass_to_winners(hop_builder *builder, const hop_backward *backward, const scatter *s) {
  const hop_tensor *dy = backward->dy[0], *winners = find_winners(builder, s);
  const hop_tensor *wins = OP(eq, picked(builder, s, winners), places_of(builder, s));
  backward->dx[X] = OP(where, OP(lt, winners, 0), dy, 0);
  backward->dx[VALUES] = OP(where, wins, picked(builder, s, dy), 0);
}

/* All that tie for an extreme share its gradient evenly, the element of x included. */
static void share_among_ties(hop_builder *builder, const hop_backward *backward, const scatter *s) {
  const hop_tensor *y = backward->y[0], *values = backward->x[VALUES];
  if (!values)
    values = WIDE(CAST(&backward->call->inputs[VALUES], backward->call->inputs[X].tensor->dtype));
  const hop_tensor *x_ties = CAST(OP(eq, backward->x[X], y), y->dtype);
  const hop_tensor *value_ties = CAST(OP(eq, values, picked(builder, s, y)), y->dtype);
  const hop_tensor *ties =
      OP(fold_picks, value_ties, s->indices, &y->shape, y->dtype, s->axis, HOP_SUM, x_ties);
  const hop_tensor *share = OP(div, backward->dy[0], ties);
  backward->dx[X] = OP(mul, share, x_ties);
  backward->dx[VALUES] = OP(mul, picked(builder, s, share), value_ties);
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_argument *reduce = &backward->call->options[REDUCE];
  scatter s;
  HOP_TRY(read_scatter(backward->call, &s));
  if (!reduce->given) {
    pass_to_winners(builder, backward, &s);
  } else if (reduce->integer == SUM) {
    backward->dx[X] = backward->dy[0];
    backward->dx[VALUES] = picked(builder, &s, backward->dy[0]);
  } else {
    share_among_ties(builder, backward, &s);
  }
  return HOP_OK;
}

const hop_op hop_op_scatter = {
    .name = "scatter",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_TENSOR}, [INDICES] = {"indices", HOP_INDICES},
                             [VALUES] = {"values", HOP_OPERAND}),
    .options = HOP_PARAMETERS([AXIS] = {"axis", HOP_INTEGER, .default_value = -1},
                              [REDUCE] = {"reduce", HOP_CHOICE, reductions, .is_optional = true}),
    .only_moves = true,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_EVERY_INPUT | HOP_RESULTS},
};
