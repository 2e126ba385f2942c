/* The routines that convolve directly, for filters with few channels. See routines.h. */
#ifndef HOP_CORE_CONVOLUTION_H
#define HOP_CORE_CONVOLUTION_H

#include "core/opaque.h"

/* The axes of x and y, where y has a channel for each filter. The first two axes of the weight
 * differ. */
enum { HOP_IMAGE, HOP_GROUP, HOP_CHANNEL, HOP_DEPTH, HOP_HEIGHT, HOP_WIDTH, HOP_CONVOLUTION_RANK };
enum { HOP_WEIGHT_GROUP, HOP_WEIGHT_FILTER };

/* y[image, group, filter, o] = bias[group, filter] + the sum over channels and taps k of
 * weight[group, filter, channel, k] * x[image, group, channel, start + o * stride + k * dilation],
 * where x is 0 outside of its bounds. All are views of one float dtype, and none is empty.
 *
 * The routine `convolve` writes y. `correlate` writes the weight instead: its gradient, if y holds
 * that of the result. */
typedef struct hop_convolution {
  hop_tensor x, weight, y, bias;
  bool has_bias;
  /* By the axes of x, from HOP_DEPTH on. Strides and dilations are positive. */
  int64_t start[HOP_CONVOLUTION_RANK], stride[HOP_CONVOLUTION_RANK], dilation[HOP_CONVOLUTION_RANK];
} hop_convolution;

/* Outputs that lie `spacing` apart read the same elements with taps that lie `period` apart. */
typedef struct hop_tap_pattern {
  int64_t spacing, period;
} hop_tap_pattern;
hop_tap_pattern hop_tap_pattern_of(const hop_convolution *convolution, int axis);

/* Whether the groups or the channels of x or y are nearer in memory than its pixels. */
bool hop_has_channels_last(const hop_tensor *images);

/* ---- For back ends ----
 *
 * These call `run` as opaque work. Its state is a copy of the convolution, whose tensors have no
 * storage. */

enum { HOP_CONVOLUTION_X, HOP_CONVOLUTION_WEIGHT, HOP_CONVOLUTION_Y, HOP_CONVOLUTION_BIAS };
hop_status hop_run_convolution(const hop_convolution *convolution, hop_opaque_run *run);

/* `run` writes partial sums in the compute type instead of the weight, and this then adds them up.
 * They have the weight's axes, followed by one for the parts. The axis `fastest` has a stride of
 * 1. */
enum { HOP_PART = HOP_CONVOLUTION_RANK };
hop_status hop_run_correlation(const hop_convolution *convolution, int64_t parts, int fastest,
                               hop_opaque_run *run);

#endif
