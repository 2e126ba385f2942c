/* The one formula of layer_norm, rms_norm, group_norm and batch_norm:
 *
 *   y = (x - mean) / sqrt(variance + eps) * weight + bias
 *
 * They differ in the axes of the statistics and of the parameters. With `stats`, they also return
 * the statistics, so that the backward needs only sums that are independent of each other. */
#ifndef HOP_OPS_STANDARDIZE_H
#define HOP_OPS_STANDARDIZE_H

#include "ops/norms/norm.h"

typedef struct hop_standardization {
  hop_shape shape;         /* of x, perhaps with an axis split in two */
  uint32_t axes;           /* a bit for each axis that the statistics are taken along */
  uint32_t parameter_axes; /* and for each along which the parameters vary */
  bool skips_mean;         /* then the variance is the mean square, and there is no bias */
  int weight, bias;        /* their places among the inputs, of which x is the first */
  double eps;
  bool gives_stats;
  const hop_tensor *mean, *variance; /* constants to use in place of those of x, or NULL */
} hop_standardization;

/* Reads the option `eps` at that position and `stats` after it, and checks the weight and the
 * bias. */
hop_status hop_read_standardization(const hop_call *call, int eps, const hop_shape *parameter,
                                    hop_standardization *s);
#define HOP_STANDARDIZATION_OPTIONS                                                                \
  {"eps", HOP_NUMBER, .default_value = 1e-5}, { "stats", HOP_BOOLEAN }

hop_status hop_standardize(hop_builder *builder, const hop_call *call,
                           const hop_standardization *s);
hop_status hop_differentiate_standardization(hop_builder *builder, const hop_backward *backward,
                                             const hop_standardization *s);

/* Defines compose_NAME and differentiate_NAME for a function read_NAME(call, s). */
#define HOP_STANDARDIZATION(name)                                                                  \
  static hop_status compose_##name(hop_builder *builder, const hop_call *call) {                   \
    hop_standardization s;                                                                         \
    HOP_TRY(read_##name(call, &s));                                                                \
    return hop_standardize(builder, call, &s);                                                     \
  }                                                                                                \
  static hop_status differentiate_##name(hop_builder *builder, const hop_backward *backward) {     \
    hop_standardization s;                                                                         \
    HOP_TRY(read_##name(backward->call, &s));                                                      \
    return hop_differentiate_standardization(builder, backward, &s);                               \
  }

#endif
