/* cross_entropy: how unlikely the target is, where softmax(x) gives each class its probability.
 *
 * A position's loss is -sum(share * log_softmax(x)) over the classes. A class's share is its
 * probability in the target, smoothed and then weighted. The forward saves each position's
 * log-sum-exp, so the probabilities are never stored. */
#include "ops/losses/classes.h"

enum { X, TARGET };
enum { LABEL_SMOOTHING = HOP_IGNORE_INDEX + 1, REDUCTION, STATS };
enum { LOSS, LOG_SUM, LOG_SUM_REST, TOTAL_WEIGHT };

typedef struct problem {
  hop_classes classes;
  double smoothing;
  const hop_tensor *target;
  hop_labels labels; /* if the target has indices */
} problem;

static hop_status read_problem(hop_builder *builder, const hop_call *call, bool checks,
                               problem *p) {
  *p = (problem){.smoothing = hop_real_option(call, LABEL_SMOOTHING),
                 .target = call->inputs[TARGET].tensor};
  HOP_TRY(hop_read_classes(call, REDUCTION, &p->classes));
  HOP_TRY(hop_need_range(call, LABEL_SMOOTHING, 0, 1));
  if (p->classes.has_indices) p->labels = hop_read_labels(builder, &p->classes, p->target, checks);
  return HOP_OK;
}

static bool has_one_class(const problem *p) { return p->classes.has_indices && p->smoothing == 0; }

static const hop_tensor *by_class(hop_builder *builder, const problem *p, const hop_tensor *x) {
  const hop_tensor *weight = p->classes.weight;
  return weight ? OP(mul, x, WIDE(OP(reshape, weight, &p->classes.spread))) : x;
}

static const hop_tensor *by_label(hop_builder *builder, const problem *p, const hop_tensor *x) {
  return p->labels.weight ? OP(mul, x, p->labels.weight) : x;
}

static const hop_tensor *unless_ignored(hop_builder *builder, const problem *p,
                                        const hop_tensor *x) {
  return p->classes.has_indices ? OP(where, p->labels.is_ignored, 0, x) : x;
}

static const hop_tensor *shares_of(hop_builder *builder, const problem *p) {
  const hop_classes *c = &p->classes;
  const hop_tensor *shares =
      CAST(c->has_indices ? hop_is_labelled(builder, c, &p->labels) : p->target, c->wide);
  if (p->smoothing != 0)
    shares = OP(add, OP(mul, shares, 1 - p->smoothing), p->smoothing / (double)c->count);
  return by_class(builder, p, shares);
}

/* x - top at each position's class. A GPU holds a short row in registers, and finds the class there
 * sooner than it could gather it. */
static const hop_tensor *labelled_of(hop_builder *builder, const problem *p, const hop_tensor *x,
                                     const hop_exponentials *e) {
  enum { LONGEST_SEARCHED = 2048 };
  const hop_classes *c = &p->classes;
  if (builder->queue->device == HOP_CPU || c->count > LONGEST_SEARCHED)
    return OP(sub, hop_labelled_score(builder, c, &p->labels, x), e->top);
  return ALONG(sum, OP(where, hop_is_labelled(builder, c, &p->labels), e->shifted, 0), c->axis);
}

static hop_status compose(hop_builder *builder, const hop_call *call) {
  const hop_tensor *x = call->inputs[X].tensor;
  problem p;
  HOP_TRY(read_problem(builder, call, true, &p));
  const hop_classes *c = &p.classes;
  hop_exponentials e = hop_sum_exponentials(builder, WIDE(x), &(hop_shape){1, {c->axis}}, x->dtype);
  const hop_tensor *log_total = OP(log, e.total), *losses;
  if (has_one_class(&p)) { /* another may be masked with -inf, and 0 times that is NaN */
    losses = by_label(builder, &p, OP(sub, log_total, labelled_of(builder, &p, x, &e)));
  } else {
    losses = ALONG(sum, OP(mul, shares_of(builder, &p), OP(sub, log_total, e.shifted)), c->axis);
  }
  const hop_tensor *total_weight = c->has_indices ? hop_total_weight(builder, c, &p.labels)
                                                  : CAST(hop_shape_size(&c->positions), c->wide);
  if (call->options[STATS].integer) {
    hop_give_saved(builder, hop_log_sum_of(builder, &e), &c->positions);
    hop_give(builder, TOTAL_WEIGHT, total_weight);
  }
  losses = hop_reduce_losses(builder, c, unless_ignored(builder, &p, losses), total_weight);
  return hop_give(builder, LOSS, CAST(losses, x->dtype));
}

/* The sum of a position's shares. That of indices needs no pass over the classes. */
static const hop_tensor *total_share(hop_builder *builder, const problem *p,
                                     const hop_tensor *shares) {
  const hop_classes *c = &p->classes;
  if (!c->has_indices) return ALONG(sum, shares, c->axis);
  if (!c->weight) return CAST(1, c->wide);
  const hop_tensor *spread = OP(mul, OP(mean, WIDE(c->weight)), p->smoothing);
  return OP(add, OP(mul, p->labels.weight, 1 - p->smoothing), spread);
}

static const hop_tensor *slopes_of(hop_builder *builder, const problem *p,
                                   const hop_tensor *chances, const hop_tensor *dy) {
  if (has_one_class(p)) {
    const hop_tensor *is_labelled = hop_is_labelled(builder, &p->classes, &p->labels);
    return OP(mul, OP(where, is_labelled, OP(sub, chances, 1), chances), by_label(builder, p, dy));
  }
  const hop_tensor *shares = shares_of(builder, p);
  return OP(mul, OP(sub, OP(mul, chances, total_share(builder, p, shares)), shares), dy);
}

static hop_status differentiate(hop_builder *builder, const hop_backward *backward) {
  problem p;
  HOP_TRY(read_problem(builder, backward->call, false, &p));
  const hop_classes *c = &p.classes;
  const hop_tensor *dy = hop_spread_dy(builder, c, backward->dy[LOSS], backward->y[TOTAL_WEIGHT]);
  const hop_tensor *log_chances = hop_subtract_saved(builder, backward, &c->kept);
  if (backward->wanted[X]) {
    hop_dtype dtype = backward->call->inputs[X].tensor->dtype;
    const hop_tensor *chances = OP(exp, log_chances, ENDS_IN(dtype));
    const hop_tensor *dx = unless_ignored(builder, &p, slopes_of(builder, &p, chances, dy));
    const hop_tensor *dlog_sum = backward->dy[LOG_SUM];
    backward->dx[X] =
        dlog_sum ? OP(add, dx, OP(mul, chances, OP(unsqueeze, dlog_sum, c->axis))) : dx;
  }
  if (backward->wanted[TARGET])
    backward->dx[TARGET] =
        OP(mul, by_class(builder, &p, log_chances), OP(mul, dy, p.smoothing - 1));
  return HOP_OK;
}

const hop_op hop_op_cross_entropy = {
    .name = "cross_entropy",
    .inputs = HOP_PARAMETERS([X] = {"x", HOP_FLOAT_TENSOR}, [TARGET] = {"target", HOP_TENSOR}),
    .options =
        HOP_PARAMETERS(HOP_CLASS_OPTIONS, [LABEL_SMOOTHING] = {"label_smoothing", HOP_NUMBER},
                       [REDUCTION] = {"reduction", HOP_CHOICE, hop_loss_reductions},
                       [STATS] = {"stats", HOP_BOOLEAN}),
    .may_be_indices = HOP_INPUT(TARGET),
    .further_results = TOTAL_WEIGHT,
    .compose = compose,
    .gradient = {differentiate, .reads = HOP_INPUT(X) | HOP_INPUT(TARGET), .saves = "stats"},
};
