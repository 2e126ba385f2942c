/* Runs a gradient rule, with the widening, summing and rounding that every rule needs. */
#include "ops/gradient.h"

#include <string.h>

#include "core/view.h"
#include "ops/fused.h"

static bool may_take_floats(const hop_op *op) {
  for (const hop_parameter *input = op->inputs; input->name; input++)
    if (input->kind == HOP_TENSOR || input->kind == HOP_FLOAT_TENSOR ||
        input->kind == HOP_OPERAND || input->kind == HOP_TENSORS)
      return true;
  return false;
}

hop_gradient hop_gradient_of(const hop_op *op) {
  if (op->gradient.rule || !op->compose || !may_take_floats(op)) return op->gradient;
  return (hop_gradient){.rule = hop_differentiate_composite, .reads = HOP_EVERY_INPUT};
}

static bool computes_results_again(const hop_op *op, hop_dtype result) {
  return op->gradient.reads & HOP_WIDE_RESULTS && hop_compute_type(result) != result;
}

unsigned hop_gradient_reads(const hop_op *op, hop_dtype result) {
  if (computes_results_again(op, result)) return HOP_EVERY_INPUT;
  unsigned reads = hop_gradient_of(op).reads;
  return reads & HOP_WIDE_RESULTS ? (reads & HOP_EVERY_INPUT) | HOP_RESULTS : reads;
}

static bool takes_list(const hop_op *op) { return op->inputs[0].kind == HOP_TENSORS; }

int hop_gradient_count(const hop_call *call) {
  if (takes_list(call->op)) return call->inputs[0].count;
  int count = 0;
  while (call->op->inputs[count].name) count++;
  return count;
}

const hop_tensor *hop_differentiable_input(const hop_call *call, int position) {
  const hop_tensor *input =
      takes_list(call->op) ? call->inputs[0].tensors[position] : call->inputs[position].tensor;
  return input && hop_is_float(input->dtype) ? input : NULL;
}

/* ---- Before the rule ---- */

/* The operands of an element-wise op all take the dtype in which it was computed. */
static const hop_tensor *widen_input(hop_builder *builder, const hop_backward *backward, int i) {
  const hop_op *op = backward->call->op;
  const hop_tensor *x = backward->x[i];
  if (op->inputs[i].kind == HOP_OPERAND && op->is_elementwise)
    return CAST(x, hop_compute_type(backward->y[0]->dtype));
  return hop_is_float(x->dtype) ? WIDE(x) : x;
}

static void widen(hop_builder *builder, hop_backward *backward, unsigned reads) {
  for (int i = 0; i < HOP_MAX_INPUTS; i++)
    if (backward->x[i] && reads & HOP_INPUT(i)) backward->x[i] = widen_input(builder, backward, i);
  for (int i = 0; i < backward->result_count; i++) {
    if (backward->dy[i]) backward->dy[i] = WIDE(backward->dy[i]);
    if (reads & HOP_RESULTS && hop_is_float(backward->y[i]->dtype))
      backward->y[i] = WIDE(backward->y[i]);
  }
}

static bool reads_saved(const hop_call *call) {
  const hop_op *op = call->op;
  for (int i = 0; op->gradient.saves_unless && op->options[i].name; i++)
    if (strcmp(op->options[i].name, op->gradient.saves_unless) == 0 && call->options[i].tensor)
      return false;
  return op->gradient.saves != NULL;
}

/* Calls the op once more, for all the results that its rule reads. */
static void compute_results(hop_builder *builder, hop_backward *backward, bool widens) {
  const hop_op *op = backward->call->op;
  hop_value values[HOP_MAX_INPUTS + HOP_MAX_OPTIONS + 3] = {0}, *next = values;
  for (int i = 0; op->inputs[i].name; i++) *next++ = hop_operand_of(backward, i);
  *next++ = HOP_VALUE(backward->call);
  for (int i = 0; op->options[i].name && widens; i++) {
    const hop_tensor *option = backward->call->options[i].tensor;
    if (option && hop_is_float(option->dtype))
      *next++ = hop_named(op->options[i].name, HOP_VALUE(WIDE(option)));
  }
  if (op->gradient.saves) {
    *next = hop_named(op->gradient.saves, HOP_VALUE(true));
    backward->result_count = 1 + op->further_results;
  }
  hop_step_by_name(builder, op->name, values);
  for (int i = 0; i < backward->result_count; i++) backward->y[i] = hop_further_result(builder, i);
}

static void fill_in_zeros(hop_builder *builder, hop_backward *backward) {
  int count = backward->call->op->gradient.saves ? 1 : backward->result_count;
  for (int i = 0; i < count; i++) {
    const hop_tensor *y = backward->y[i];
    if (!backward->dy[i] && hop_is_float(y->dtype))
      backward->dy[i] = OP(expand, CAST(0, y->dtype), &y->shape);
  }
}

/* ---- After the rule ---- */

/* Undoes the broadcasting and the promotion of an input. */
static hop_status fit_to_input(hop_builder *builder, const hop_tensor *input,
                               const hop_tensor **gradient) {
  const hop_tensor *dx = *gradient;
  if (!hop_same_shape(&dx->shape, &input->shape)) {
    hop_tensor spread = {.shape = input->shape};
    if (!hop_broadcast_view(&spread, &dx->shape))
      return hop_refuse(builder->queue->context,
                        "y is not the result of this call: an input of shape %s would get a "
                        "gradient of shape %s",
                        HOP_SHAPE_TEXT(&input->shape), HOP_SHAPE_TEXT(&dx->shape));
    hop_shape axes = {0};
    for (int axis = 0, own = input->shape.rank - dx->shape.rank; axis < dx->shape.rank;
         axis++, own++)
      if (dx->shape.length[axis] != (own < 0 ? 1 : input->shape.length[own]))
        axes.length[axes.rank++] = axis;
    if (axes.rank) dx = OP(sum, dx, WITH(axes, &axes));
    if (!hop_same_shape(&dx->shape, &input->shape)) dx = OP(reshape, dx, &input->shape);
  }
  *gradient = CAST(dx, input->dtype);
  return builder->status;
}

/* ---- The two ways to run it ---- */

/* Sets every entry of `dx`. */
static hop_status apply_rule(hop_builder *builder, hop_backward backward, bool widens) {
  const hop_call *call = backward.call;
  const hop_op *op = call->op;
  hop_gradient_rule *rule = hop_gradient_of(op).rule;
  if (!rule) return hop_refuse(call->context, "%s has no backward", op->name);
  int count = hop_gradient_count(call);
  for (int i = 0; i < count; i++) backward.dx[i] = NULL;
  for (int i = 0; op->inputs[i].name; i++) backward.x[i] = call->inputs[i].tensor;

  bool lacks_saved = reads_saved(call) && backward.result_count <= op->further_results;
  if (lacks_saved && op->gradient.draws)
    return hop_refuse(call->context, "the gradient needs every result of a call with %s = true",
                      op->gradient.saves);
  bool lacks_results = lacks_saved || computes_results_again(op, backward.y[0]->dtype);
  fill_in_zeros(builder, &backward);
  unsigned reads = lacks_results ? HOP_EVERY_INPUT : hop_gradient_reads(op, backward.y[0]->dtype);
  if (widens) widen(builder, &backward, reads);
  if (lacks_results) compute_results(builder, &backward, widens);
  HOP_TRY(builder->status);

  hop_status status = rule(builder, &backward);
  HOP_TRY(builder->status); /* the first failure, which may have misled the rule */
  HOP_TRY(status);
  for (int i = 0; i < count; i++) {
    if (!backward.wanted[i]) backward.dx[i] = NULL;
    if (backward.dx[i])
      HOP_TRY(fit_to_input(builder, hop_differentiable_input(call, i), &backward.dx[i]));
  }
  return HOP_OK;
}

static bool needs_fitting(const hop_backward *backward, int input) {
  const hop_tensor *x = backward->call->inputs[input].tensor, *y = backward->y[0];
  return backward->call->op->is_elementwise &&
         (x->dtype != y->dtype || !hop_same_shape(&x->shape, &y->shape));
}

/* Returns the mask of the wanted inputs whose gradients are fused, which are called compound.
 * Either they take several steps, with no rounding wanted in between, or they come from the same
 * dy, which one launch then reads only once. The other gradients are called direct. */
static unsigned find_compound(const hop_backward *backward) {
  const hop_op *op = backward->call->op;
  if (takes_list(op)) return 0;
  const hop_tensor *y = backward->y[0];
  unsigned direct = computes_results_again(op, y->dtype) ? 0 : op->gradient.direct;
  unsigned wanted = 0, compound = 0;
  for (int i = 0; op->inputs[i].name; i++) {
    if (!backward->wanted[i]) continue;
    wanted |= HOP_INPUT(i);
    if (needs_fitting(backward, i) || !(direct & HOP_INPUT(i))) compound |= HOP_INPUT(i);
  }
  bool wants_several = wanted & (wanted - 1);
  return op->is_elementwise && op->gradient.reads && wants_several ? wanted : compound;
}

/* Whether every wanted gradient ends in 16 bits, and the rule can do with quick functions. */
static bool may_be_coarse(const hop_backward *backward) {
  const hop_op *op = backward->call->op;
  if (!op->gradient.is_stable || hop_dtype_size(backward->y[0]->dtype) != 2) return false;
  for (int i = 0; op->inputs[i].name; i++)
    if (backward->wanted[i] && hop_dtype_size(backward->call->inputs[i].tensor->dtype) != 2)
      return false;
  return true;
}

/* Sets every entry of `dx`, and those of the `compound` inputs to NULL. */
static hop_status build_direct(hop_builder *builder, hop_backward backward, unsigned compound) {
  if (!compound) return apply_rule(builder, backward, false);
  bool wanted[HOP_MAX_INPUTS], wants_any = false;
  for (int i = 0; backward.call->op->inputs[i].name; i++) {
    wanted[i] = backward.wanted[i] && !(compound & HOP_INPUT(i));
    wants_any |= wanted[i];
    backward.dx[i] = NULL;
  }
  backward.wanted = wanted;
  return wants_any ? apply_rule(builder, backward, false) : HOP_OK;
}

static hop_status build_compound(hop_builder *builder, hop_backward backward, unsigned compound,
                                 const hop_tensor *dx[HOP_MAX_INPUTS]) {
  bool wanted[HOP_MAX_INPUTS];
  for (int i = 0; i < HOP_MAX_INPUTS; i++) wanted[i] = compound & HOP_INPUT(i);
  backward.wanted = wanted;
  backward.dx = dx;
  bool was_coarse = builder->is_coarse;
  builder->is_coarse = may_be_coarse(&backward);
  hop_status status = apply_rule(builder, backward, true);
  builder->is_coarse = was_coarse;
  return status;
}

hop_status hop_build_backward(hop_builder *builder, const hop_backward *backward) {
  unsigned compound = find_compound(backward);
  HOP_TRY(build_direct(builder, *backward, compound));
  const hop_tensor *dx[HOP_MAX_INPUTS] = {0};
  if (compound) HOP_TRY(build_compound(builder, *backward, compound, dx));
  for (int i = 0; i < HOP_MAX_INPUTS; i++)
    if (dx[i]) backward->dx[i] = dx[i];
  return HOP_OK;
}

/* ---- Fused ---- */

_Static_assert(HOP_MAX_INPUTS <= HOP_MAX_RESULTS, "each gradient is a result of the formula");

/* The extras are pairs of y and dy, and the variant is the set of wanted inputs. */
static hop_status compound_formula(hop_builder *builder, const hop_fusion *fusion) {
  hop_backward backward = {.call = fusion->call};
  for (int i = 0; i < fusion->extra_count; i += 2) {
    backward.y[backward.result_count] = fusion->extras[i];
    backward.dy[backward.result_count++] = fusion->extras[i + 1];
  }
  const hop_tensor *dx[HOP_MAX_INPUTS] = {0};
  HOP_TRY(build_compound(builder, backward, (unsigned)fusion->variant, dx));
  for (int i = 0; i < HOP_MAX_INPUTS; i++) hop_give(builder, i, dx[i]);
  return HOP_OK;
}

static hop_status run_compound(const hop_backward *backward, unsigned compound,
                               hop_tensor **gradients) {
  hop_fusion fusion = {.formula = compound_formula,
                       .call = backward->call,
                       .queue = hop_backward_queue(backward),
                       .variant = compound};
  for (int i = 0; i < backward->result_count; i++) {
    fusion.extras[fusion.extra_count++] = backward->y[i];
    fusion.extras[fusion.extra_count++] = backward->dy[i];
  }
  hop_tensor *results[HOP_MAX_RESULTS];
  HOP_TRY(hop_run_fused(&fusion, results));
  for (int i = 0; i < HOP_MAX_INPUTS; i++)
    if (results[i]) gradients[i] = results[i];
  return HOP_OK;
}

static hop_status run_direct(const hop_backward *backward, unsigned compound,
                             hop_tensor **gradients) {
  hop_builder builder;
  hop_begin_builder(&builder, hop_backward_queue(backward), NULL);
  hop_status status = build_direct(&builder, *backward, compound);
  for (int i = 0, count = hop_gradient_count(backward->call); i < count && status == HOP_OK; i++)
    if (backward->dx[i])
      status = hop_tensor_share(backward->call->context, backward->dx[i], &gradients[i]);
  hop_end_builder(&builder);
  return status;
}

hop_queue *hop_backward_queue(const hop_backward *backward) {
  const hop_tensor *const *dy = backward->dy;
  while (!*dy) dy++;
  return (*dy)->storage->queue;
}

hop_status hop_run_backward(const hop_backward *backward, hop_tensor **gradients) {
  int count = hop_gradient_count(backward->call);
  for (int i = 0; i < count; i++) gradients[i] = NULL;
  unsigned compound = find_compound(backward);
  hop_status status = run_direct(backward, compound, gradients);
  if (status == HOP_OK && compound) status = run_compound(backward, compound, gradients);
  for (int i = 0; i < count && status != HOP_OK; i++) {
    hop_tensor_release(gradients[i]);
    gradients[i] = NULL;
  }
  return status;
}
