/* adam_step: one step of AdamW. */
#include <math.h>

#include "ops/optimizers/update.h"

enum { M = HOP_STATE, V, STEP };
enum { LR, BETA1, BETA2, EPS, WEIGHT_DECAY };

static int running_mean(hop_update *u, int state, int term, double beta) {
  int kept = hop_scaled(u, hop_old_value(u, state), beta);
  return hop_sum_of(u, kept, hop_scaled(u, term, 1 - beta));
}

/* 1 - beta^step, which would cancel in float32 if it were written so. */
static int bias_correction(hop_update *u, int minus_step, int option) {
  int exponent = hop_scaled(u, minus_step, -log(hop_real_option(u->call, option)));
  return hop_add_unary(u->plan, HOP_NEGATE, hop_add_unary(u->plan, HOP_EXPM1, exponent));
}

static int is_valid_step(hop_update *u) {
  return hop_add_binary(u->plan, HOP_AT_MOST, hop_update_constant(u, 1), hop_old_value(u, STEP));
}

/* Only the device sees the value of a tensor, so a bad step is reported as a bad index is. Gives 0
 * for a good one. */
static int check_step(hop_update *u) {
  u->plan->op = "adam_step: step must be at least 1";
  int index = hop_add_where(u->plan, is_valid_step(u), hop_add_int64(u->plan, 0),
                            hop_add_int64(u->plan, 1));
  return hop_add_node(
      u->plan,
      (hop_node){.operation = HOP_INDEX, .type = HOP_INT64, .a = index, .number.integer = 1});
}

/* On a GPU the update checks its step itself, which saves a launch. In a trace, that would keep it
 * from working in place. */
static bool checks_step_first(const hop_call *call) {
  return call->context->tracer || call->queue->device == HOP_CPU;
}

/* A GPU goes on after a bad step. It takes that for the first, and so leaves no NaN in p. */
static int negated_step(hop_update *u) {
  const hop_argument *step = &u->call->inputs[STEP];
  if (!step->tensor) return hop_negated_scalar(u, step);
  int is_bad = checks_step_first(u->call) ? hop_add_unary(u->plan, HOP_NOT, is_valid_step(u))
                                          : check_step(u);
  int negated = hop_add_unary(u->plan, HOP_NEGATE, hop_old_value(u, STEP));
  return hop_add_where(u->plan, is_bad, hop_update_constant(u, -1), negated);
}

static bool has_half_v(const hop_update *u) {
  return u->call->inputs[V].tensor->dtype == HOP_FLOAT16;
}

static int mean_square(hop_update *u) {
  int g = hop_old_value(u, HOP_G);
  return running_mean(u, V, hop_product_of(u, g, g), hop_real_option(u->call, BETA2));
}

/* Ordinary gradients have squares that float16 would round to 0, and the next step would divide m
 * by eps alone. So a subnormal v is rounded up, which can only shorten a step. An infinite v would
 * stop p for good, so a finite one saturates. */
static int within_float16(hop_update *u, int v) {
  const double spacing = 0x1p-24, least_normal = 0x1p-14, largest = 65504;
  int raised =
      hop_scaled(u, hop_add_unary(u->plan, HOP_CEIL, hop_scaled(u, v, 1 / spacing)), spacing);
  int capped = hop_add_binary(u->plan, HOP_LESSER_OF, v, hop_update_constant(u, largest));
  int is_finite = hop_add_binary(u->plan, HOP_LESS, v, hop_update_constant(u, INFINITY));
  int is_subnormal = hop_add_binary(u->plan, HOP_LESS, v, hop_update_constant(u, least_normal));
  return hop_add_where(u->plan, is_subnormal, raised, hop_add_where(u->plan, is_finite, capped, v));
}

static hop_update_formula new_value;

static int new_parameter(hop_update *u) {
  const hop_call *call = u->call;
  int minus_lr = hop_negated_scalar(u, &call->options[LR]);
  int minus_step = negated_step(u);
  int rate = hop_add_binary(u->plan, HOP_DIVIDE, minus_lr, bias_correction(u, minus_step, BETA1));
  int unbias = hop_add_unary(u->plan, HOP_RSQRT, bias_correction(u, minus_step, BETA2));

  int v = has_half_v(u) ? mean_square(u) : hop_new_value(u, V, new_value);
  int root = hop_add_unary(u->plan, HOP_SQRT, v);
  int eps = hop_update_constant(u, hop_real_option(call, EPS));
  int divisor = hop_sum_of(u, hop_product_of(u, root, unbias), eps);
  int direction = hop_add_binary(u->plan, HOP_DIVIDE, hop_new_value(u, M, new_value), divisor);
  int change = hop_product_of(u, direction, rate), p = hop_old_value(u, HOP_P);
  double decay = hop_real_option(call, WEIGHT_DECAY);
  if (decay != 0)
    change = hop_sum_of(u, change, hop_product_of(u, p, hop_scaled(u, minus_lr, decay)));
  return hop_sum_of(u, p, change);
}

static int new_value(hop_update *u, int input) {
  if (input == HOP_P) return new_parameter(u);
  if (input == V) return has_half_v(u) ? within_float16(u, mean_square(u)) : mean_square(u);
  return running_mean(u, M, hop_old_value(u, HOP_G), hop_real_option(u->call, BETA1));
}

static hop_status need_beta(const hop_call *call, int option) {
  HOP_TRY(hop_need_range(call, option, 0, 1));
  if (hop_real_option(call, option) < 1) return HOP_OK;
  return hop_refuse(call->context, "%s must be below 1", call->op->options[option].name);
}

static hop_status plan(hop_call *call) {
  HOP_TRY(hop_need_scalar(call, "step", &call->inputs[STEP], 1));
  HOP_TRY(hop_need_scalar(call, "lr", &call->options[LR], 0));
  HOP_TRY(need_beta(call, BETA1));
  HOP_TRY(need_beta(call, BETA2));
  HOP_TRY(hop_need_range(call, EPS, 0, INFINITY));
  HOP_TRY(hop_need_range(call, WEIGHT_DECAY, 0, INFINITY));
  if (call->inputs[STEP].tensor && checks_step_first(call))
    HOP_TRY(hop_run_check(call, check_step));
  return hop_run_update(call, 2, new_value);
}

const hop_op hop_op_adam_step = {
    .name = "adam_step",
    .inputs = HOP_PARAMETERS([HOP_P] = {"p", HOP_FLOAT_TENSOR}, [HOP_G] = {"g", HOP_FLOAT_TENSOR},
                             [M] = {"m", HOP_FLOAT_TENSOR}, [V] = {"v", HOP_FLOAT_TENSOR},
                             [STEP] = {"step", HOP_OPERAND}),
    .options = HOP_PARAMETERS([LR] = {"lr", HOP_OPERAND, .default_value = 1e-3},
                              [BETA1] = {"beta1", HOP_NUMBER, .default_value = 0.9},
                              [BETA2] = {"beta2", HOP_NUMBER, .default_value = 0.999},
                              [EPS] = {"eps", HOP_NUMBER, .default_value = 1e-8},
                              [WEIGHT_DECAY] = {"weight_decay", HOP_NUMBER}),
    .plan = plan,
};
