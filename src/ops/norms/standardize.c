#include "ops/norms/standardize.h"

#include <math.h>

enum { X };

static const hop_tensor *bias_of(const hop_call *call, const hop_standardization *s) {
  return s->skips_mean ? NULL : call->inputs[s->bias].tensor;
}

hop_status hop_read_standardization(const hop_call *call, int eps, const hop_shape *parameter,
                                    hop_standardization *s) {
  const hop_tensor *x = call->inputs[X].tensor;
  s->eps = hop_real_option(call, eps);
  s->gives_stats = call->options[eps + 1].integer;
  HOP_TRY(hop_need_parameter(call, "weight", call->inputs[s->weight].tensor, parameter, x));
  HOP_TRY(hop_need_parameter(call, "bias", bias_of(call, s), parameter, x));
  return hop_need_range(call, eps, 0, INFINITY);
}

/* A tensor with an element for each point of the axes in `mask`, as one that broadcasts. */
static const hop_tensor *spread(hop_builder *builder, const hop_standardization *s,
                                const hop_tensor *tensor, uint32_t mask) {
  hop_shape shape = s->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    if (!(mask >> axis & 1)) shape.length[axis] = 1;
  return WIDE(OP(reshape, tensor, &shape));
}

static const hop_tensor *per_slice(hop_builder *builder, const hop_standardization *s,
                                   const hop_tensor *statistic) {
  return spread(builder, s, statistic, ~s->axes);
}

static const hop_tensor *reciprocal_deviation(hop_builder *builder, const hop_standardization *s,
                                              const hop_tensor *variance) {
  return OP(div, 1, OP(sqrt, OP(add, variance, s->eps)));
}

/* As in batch_norm, where a weight can join the factor of its slice. */
static bool has_parameters_per_slice(const hop_standardization *s) {
  uint32_t all = (1u << s->shape.rank) - 1;
  return ((s->axes ^ s->parameter_axes) & all) == all;
}

/* ---- Forward ---- */

static void give_stats(hop_builder *builder, const hop_standardization *s, const hop_tensor *mean,
                       const hop_tensor *variance) {
  hop_shape slices = {0};
  for (int axis = 0; axis < s->shape.rank; axis++)
    if (!(s->axes >> axis & 1)) slices.length[slices.rank++] = s->shape.length[axis];
  if (mean) hop_give(builder, 1, OP(reshape, mean, &slices));
  hop_give(builder, mean ? 2 : 1, OP(reshape, variance, &slices));
}

hop_status hop_standardize(hop_builder *builder, const hop_call *call,
                           const hop_standardization *s) {
  const hop_tensor *x = call->inputs[X].tensor, *wide = WIDE(OP(reshape, x, &s->shape));
  const hop_tensor *weight = call->inputs[s->weight].tensor, *bias = bias_of(call, s);
  hop_shape axes = hop_axes_of(s->axes, s->shape.rank);
  /* The mean goes first, as the mean square less the squared mean would cancel. */
  hop_centred centred =
      s->skips_mean ? (hop_centred){wide} : hop_centre(builder, wide, &axes, x->dtype);
  const hop_tensor *y = centred.x, *variance = ALONG_FOR(x->dtype, mean, OP(mul, y, y), &axes);
  if (s->gives_stats) give_stats(builder, s, centred.mean.rounded, variance);
  if (s->mean) {
    y = OP(sub, wide, per_slice(builder, s, s->mean));
    variance = per_slice(builder, s, s->variance);
  }

  const hop_tensor *scale = reciprocal_deviation(builder, s, variance);
  if (weight) weight = spread(builder, s, weight, s->parameter_axes);
  if (weight && has_parameters_per_slice(s))
    y = OP(mul, y, OP(mul, scale, weight));
  else
    y = weight ? OP(mul, OP(mul, y, scale), weight) : OP(mul, y, scale);
  if (bias) y = OP(add, y, spread(builder, s, bias, s->parameter_axes));
  return hop_give(builder, 0, OP(reshape, CAST(y, x->dtype), &x->shape));
}

/* ---- Backward ---- */

typedef struct terms {
  hop_shape axes;
  hop_dtype dtype;                    /* of the gradient */
  double share;                       /* of an element in a mean */
  const hop_tensor *centred, *normal; /* x less the mean, and that times the scale */
  const hop_tensor *scale, *dy;
} terms;

static terms find_terms(hop_builder *builder, const hop_backward *backward,
                        const hop_standardization *s) {
  terms t = {hop_axes_of(s->axes, s->shape.rank), backward->call->inputs[X].tensor->dtype, 1};
  for (int i = 0; i < t.axes.rank; i++) t.share *= (double)s->shape.length[t.axes.length[i]];
  t.share = 1 / t.share;
  t.dy = OP(reshape, backward->dy[0], &s->shape);
  t.centred = OP(reshape, backward->x[X], &s->shape);
  if (!s->skips_mean)
    t.centred = OP(sub, t.centred, per_slice(builder, s, s->mean ? s->mean : backward->y[1]));
  const hop_tensor *variance = s->mean ? s->variance : backward->y[s->skips_mean ? 1 : 2];
  t.scale = reciprocal_deviation(builder, s, per_slice(builder, s, variance));
  t.normal = OP(mul, t.centred, t.scale);
  return t;
}

/* The statistics move with x, and so take from dn, the gradient of the normal values, its mean and
 * its part along those values. `total` and `along` are the sums of dn and of dn * normal. */
static const hop_tensor *project(hop_builder *builder, const hop_standardization *s, const terms *t,
                                 const hop_tensor *dn, const hop_tensor *total,
                                 const hop_tensor *along) {
  if (s->mean) return dn;
  if (!s->skips_mean) dn = OP(sub, dn, OP(mul, total, t->share));
  return OP(sub, dn, OP(mul, t->normal, OP(mul, along, t->share)));
}

/* Adds what reaches x through the statistics as results, as it does in a higher order. */
static const hop_tensor *add_from_stats(hop_builder *builder, const hop_backward *backward,
                                        const hop_standardization *s, const terms *t,
                                        const hop_tensor *dx) {
  const hop_tensor *dmean = s->skips_mean ? NULL : backward->dy[1];
  const hop_tensor *dvariance = backward->dy[s->skips_mean ? 1 : 2];
  if (dmean) dx = OP(add, dx, OP(mul, per_slice(builder, s, dmean), t->share));
  if (!dvariance) return dx;
  const hop_tensor *centred =
      s->mean ? hop_centre(builder, OP(reshape, backward->x[X], &s->shape), &t->axes, t->dtype).x
              : t->centred;
  return OP(add, dx, OP(mul, centred, OP(mul, per_slice(builder, s, dvariance), 2 * t->share)));
}

/* The axes that every sum of the backward runs along, as a channel's pixels in group_norm. It pays
 * the CPU to sum along them first, and once. There are none if it would not. */
static hop_shape common_axes(const hop_builder *builder, const hop_standardization *s) {
  enum { FEWEST_TERMS = 32 };
  hop_shape axes = hop_axes_of(s->axes & ~s->parameter_axes, s->shape.rank);
  double size = 1;
  for (int i = 0; i < axes.rank; i++) size *= (double)s->shape.length[axes.length[i]];
  bool pays = builder->queue->device == HOP_CPU && size >= FEWEST_TERMS;
  return pays && !has_parameters_per_slice(s) ? axes : (hop_shape){0};
}

hop_status hop_differentiate_standardization(hop_builder *builder, const hop_backward *backward,
                                             const hop_standardization *s) {
  const hop_tensor *weight = backward->x[s->weight], *bias = bias_of(backward->call, s);
  terms t = find_terms(builder, backward, s);
  hop_shape shared = hop_axes_of(~s->parameter_axes, s->shape.rank);
  const hop_shape common = common_axes(builder, s);
  const hop_tensor *dweight = NULL, *dbias = NULL;
  const hop_tensor *dy_terms = t.dy, *product_terms = NULL; /* of the sums of dy and dy * normal */
  if (common.rank && weight) {
    dy_terms = ALONG_FOR(t.dtype, sum, t.dy, &common);
    product_terms = ALONG_FOR(t.dtype, sum, OP(mul, t.dy, t.normal), &common);
  }
  if (backward->wanted[X]) {
    const hop_tensor *dn = t.dy, *scale = t.scale;
    const hop_tensor *factor = weight ? spread(builder, s, weight, s->parameter_axes) : NULL;
    bool is_per_slice = has_parameters_per_slice(s);
    if (weight && is_per_slice)
      scale = OP(mul, scale, factor);
    else if (weight)
      dn = OP(mul, dn, factor);
    const hop_tensor *total =
        ALONG_FOR(t.dtype, sum, product_terms ? OP(mul, dy_terms, factor) : dn, &t.axes);
    const hop_tensor *along =
        ALONG_FOR(t.dtype, sum,
                  product_terms ? OP(mul, product_terms, factor) : OP(mul, dn, t.normal), &t.axes);
    if (is_per_slice) dbias = total, dweight = along;
    const hop_tensor *dx = OP(mul, project(builder, s, &t, dn, total, along), scale);
    dx = add_from_stats(builder, backward, s, &t, dx);
    backward->dx[X] = OP(reshape, dx, &backward->x[X]->shape);
  }
  if (weight && backward->wanted[s->weight]) {
    if (!dweight)
      dweight =
          ALONG_FOR(t.dtype, sum, product_terms ? product_terms : OP(mul, t.dy, t.normal), &shared);
    backward->dx[s->weight] = OP(reshape, dweight, &weight->shape);
  }
  if (bias && backward->wanted[s->bias])
    backward->dx[s->bias] =
        OP(reshape, dbias ? dbias : ALONG_FOR(t.dtype, sum, dy_terms, &shared), &bias->shape);
  return HOP_OK;
}
