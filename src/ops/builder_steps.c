/* Casts, constants and views in the form of ops, so that a builder and its observer have only one
 * kind of step. Users call them as methods, so they are not in the list of ops. */
#include <string.h>

#include "ops/conversion.h"
#include "ops/gradient.h"
#include "ops/indexing/picks.h"
#include "ops/scans/scan.h"

#define INTEGER(n) call->inputs[n].integer

/* Unlike hop_convert, it keeps the order of the axes, as arithmetic does. */
static hop_status plan_to(hop_call *call) {
  const hop_tensor *x = call->inputs[0].tensor, *y;
  HOP_TRY(hop_add_result(call, &x->shape, (hop_dtype)INTEGER(1), x, &y));
  hop_plan *plan = hop_add_plan(call, HOP_MAP, &x->shape);
  plan->output = hop_add_operand(plan, y, plan->rank);
  hop_add_conversion(plan, hop_add_read(plan, hop_add_operand(plan, x, plan->rank)), y->dtype);
  return HOP_OK;
}

static hop_status plan_full(hop_call *call) {
  hop_plan *plan;
  return hop_add_copy(call, &call->inputs[0].shape, (hop_dtype)INTEGER(2), call->inputs[1].number,
                      &plan);
}

static hop_status plan_arange(hop_call *call) {
  const hop_tensor *y;
  HOP_TRY(hop_add_result(call, &call->inputs[0].shape, HOP_INT64, NULL, &y));
  hop_plan *plan = hop_add_plan(call, HOP_MAP, &y->shape);
  plan->output = hop_add_operand(plan, y, plan->rank);
  hop_add_position(plan);
  return HOP_OK;
}

static hop_status plan_rand(hop_call *call) {
  const hop_tensor *y;
  HOP_TRY(hop_add_result(call, &call->inputs[0].shape, HOP_FLOAT32, NULL, &y));
  return hop_fill_rand(call->context, call->results[0]);
}

/* `n` is that of HOP_INDEX. */
static hop_status plan_check(hop_call *call, int64_t n) {
  const hop_tensor *x = call->inputs[0].tensor, *y;
  HOP_TRY(hop_add_result(call, &x->shape, HOP_INT64, x, &y));
  hop_plan *plan = hop_add_plan(call, HOP_MAP, &x->shape);
  plan->output = hop_add_operand(plan, y, plan->rank);
  hop_add_node(plan, (hop_node){.operation = HOP_INDEX,
                                .type = HOP_INT64,
                                .a = hop_add_read(plan, hop_add_operand(plan, x, plan->rank)),
                                .number.integer = n});
  return HOP_OK;
}

static hop_status plan_check_class(hop_call *call) { return plan_check(call, -INTEGER(1)); }
static hop_status plan_check_index(hop_call *call) { return plan_check(call, INTEGER(1)); }

static hop_status plan_stop_gradient(hop_call *call) {
  HOP_TRY(hop_tensor_share(call->context, call->inputs[0].tensor, call->results));
  call->result_count = 1;
  return HOP_OK;
}

/* Defines plan_NAME, which hands x and these arguments to the view function hop_NAME. */
#define VIEW(name, ...)                                                                            \
  static hop_status plan_##name(hop_call *call) {                                                  \
    HOP_TRY(hop_##name(call->context, call->inputs[0].tensor, __VA_ARGS__, call->results));        \
    call->result_count = 1;                                                                        \
    return HOP_OK;                                                                                 \
  }

VIEW(reshape, call->inputs[1].count, call->inputs[1].list)
VIEW(expand, call->inputs[1].count, call->inputs[1].list)
VIEW(permute, call->inputs[1].count, call->inputs[1].list)
VIEW(flip, call->inputs[1].count, call->inputs[1].list)
VIEW(transpose, INTEGER(1), INTEGER(2))
VIEW(slice, INTEGER(1), INTEGER(2), INTEGER(3), INTEGER(4))
VIEW(select, INTEGER(1), INTEGER(2))
VIEW(squeeze, INTEGER(1))
VIEW(unsqueeze, INTEGER(1))

#define FIELDS(step, ...)                                                                          \
#step, HOP_PARAMETERS(__VA_ARGS__), hop_no_options, .only_moves = true, .plan = plan_##step
#define STEP(step, ...)                                                                            \
  { FIELDS(step, __VA_ARGS__) }
#define DIRECT(differentiate) .gradient = {differentiate, .direct = HOP_EVERY_INPUT}
#define METHOD(step, differentiate, ...)                                                           \
  { FIELDS(step, {"x", HOP_TENSOR}, __VA_ARGS__), DIRECT(differentiate) }

static const hop_op steps[] = {
    METHOD(to, hop_pass_gradient_on, {"dtype", HOP_INTEGER}),
    STEP(full, {"shape", HOP_SHAPE}, {"value", HOP_NUMBER}, {"dtype", HOP_INTEGER}),
    STEP(arange, {"shape", HOP_SHAPE}),
    STEP(rand, {"shape", HOP_SHAPE}),
    STEP(check_class, {"x", HOP_INDICES}, {"count", HOP_INTEGER}),
    STEP(check_index, {"x", HOP_INDICES}, {"length", HOP_INTEGER}),
    STEP(stop_gradient, {"x", HOP_TENSOR}),
    METHOD(reshape, hop_differentiate_reshape, {"shape", HOP_INTEGERS}),
    METHOD(expand, hop_pass_gradient_on, {"shape", HOP_INTEGERS}),
    METHOD(permute, hop_differentiate_permute, {"axes", HOP_INTEGERS}),
    METHOD(flip, hop_differentiate_flip, {"axes", HOP_INTEGERS}),
    METHOD(transpose, hop_differentiate_transpose, {"a", HOP_INTEGER}, {"b", HOP_INTEGER}),
    METHOD(slice, hop_differentiate_slice, {"axis", HOP_INTEGER}, {"start", HOP_INTEGER},
           {"stop", HOP_INTEGER}, {"step", HOP_INTEGER}),
    METHOD(select, hop_differentiate_select, {"axis", HOP_INTEGER}, {"index", HOP_INTEGER}),
    METHOD(squeeze, hop_differentiate_reshape, {"axis", HOP_INTEGER}),
    METHOD(unsqueeze, hop_differentiate_reshape, {"axis", HOP_INTEGER}),
};

const hop_op *hop_find_builder_step(const char *name) {
  if (strcmp(hop_fold_picks_step.name, name) == 0) return &hop_fold_picks_step;
  if (strcmp(hop_put_picks_step.name, name) == 0) return &hop_put_picks_step;
  for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
    if (strcmp(steps[i].name, name) == 0) return &steps[i];
  return strcmp(hop_decayed_sum_step.name, name) == 0 ? &hop_decayed_sum_step : NULL;
}
