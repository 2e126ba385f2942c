/* tile: copies of x side by side, as many along each axis as `repeats` says. */
#include "core/numeric.h"
#include "ops/gradient.h"

enum { X, REPEATS };

/* Each axis of the result is cut in two: which copy, and where in it. */
typedef struct tiling {
  hop_shape result;
  hop_shape cut;               /* less the parts of length 1 */
  uint32_t counts_copies;      /* a bit for each axis of `cut` */
  int cut_from[HOP_MAX_RANK];  /* the result's axis, counted back from its last */
  int64_t pitch[HOP_MAX_RANK]; /* how far one step goes along that */
} tiling;

/* The shorter of the shape and the repeats is padded in front with ones. */
static int64_t entry_from_back(int count, const int64_t *list, int back) {
  return back < count ? list[count - 1 - back] : 1;
}

static bool add_part(tiling *t, int back, int64_t length, int64_t pitch, bool counts_copies) {
  if (length == 1) return true;
  if (t->cut.rank == HOP_MAX_RANK) return false;
  t->counts_copies |= (uint32_t)counts_copies << t->cut.rank;
  t->cut_from[t->cut.rank] = back;
  t->pitch[t->cut.rank] = pitch;
  t->cut.length[t->cut.rank++] = length;
  return true;
}

static hop_status read_tiling(const hop_call *call, const hop_shape *x, tiling *t) {
  const hop_argument *repeats = &call->inputs[REPEATS];
  *t = (tiling){.result.rank = (int)hop_max(x->rank, repeats->count)};
  for (int axis = 0, back = t->result.rank - 1; back >= 0; axis++, back--) {
    int64_t length = entry_from_back(x->rank, x->length, back);
    int64_t copies = entry_from_back(repeats->count, repeats->list, back);
    const char *fault =
        copies < 0                                                        ? "must not be negative"
        : __builtin_mul_overflow(length, copies, &t->result.length[axis]) ? "are too large"
        : !add_part(t, back, copies, length, true) || !add_part(t, back, length, 1, false)
            ? "go along too many axes"
            : NULL;
    if (fault)
      return hop_refuse(call->context, "repeats %s, got %s for shape %s", fault,
                        hop_list(repeats->count, repeats->list).text, HOP_SHAPE_TEXT(x));
  }
  return hop_check_shape(call->context, &t->result);
}

static hop_status plan_tile(hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor, *y;
  tiling t;
  HOP_TRY(read_tiling(call, &x->shape, &t));
  HOP_TRY(hop_add_result(call, &t.result, x->dtype, NULL, &y));
  if (!hop_tensor_numel(y)) return HOP_OK;

  hop_plan *plan = hop_add_plan(call, HOP_MAP, &t.cut);
  plan->output = hop_add_operand(plan, y, 0);
  hop_operand source = hop_add_operand(plan, x, 0);
  for (int axis = 0; axis < t.cut.rank; axis++) {
    int back = t.cut_from[axis];
    plan->output.offset->step[axis] = t.pitch[axis] * hop_step(y, y->shape.rank - 1 - back);
    if (!(t.counts_copies >> axis & 1))
      source.offset->step[axis] = hop_step(x, x->shape.rank - 1 - back);
  }
  hop_add_read(plan, source);
  return HOP_OK;
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  const hop_shape *x = &backward->x[X]->shape;
  if (!hop_tensor_numel(backward->dy[0])) return HOP_OK;
  tiling t;
  HOP_TRY(read_tiling(backward->call, x, &t));
  hop_shape copies = hop_axes_of(t.counts_copies, t.cut.rank);
  const hop_tensor *total = OP(sum, OP(reshape, backward->dy[0], &t.cut), WITH(axes, &copies));
  backward->dx[X] = OP(reshape, total, x);
  return HOP_OK;
}

const hop_op hop_op_tile = {
    .name = "tile",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_TENSOR}, [REPEATS] = {"repeats", HOP_INTEGERS}),
    .options = hop_no_options,
    .only_moves = true,
    .plan = plan_tile,
    .gradient = {differentiate, .direct = HOP_EVERY_INPUT},
};
