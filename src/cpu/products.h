/* The CPU's routines for products and convolutions. */
#ifndef HOP_CPU_PRODUCTS_H
#define HOP_CPU_PRODUCTS_H

#include "core/convolution.h"
#include "core/product.h"

hop_status hop_cpu_multiply(hop_queue *queue, const hop_product *given);
hop_status hop_cpu_convolve(hop_queue *queue, const hop_convolution *convolution);
/* The ways to do it. The first takes any convolution. The others skip the padding, and so leave
 * weights that are not finite to the first. */
hop_opaque_run hop_cpu_convolve_tiles, hop_cpu_convolve_small_planes;
bool hop_cpu_has_small_planes(const hop_convolution *convolution);
/* The kind of convolution that needs no panels. */
bool hop_cpu_is_depthwise_in_place(const hop_convolution *convolution);
hop_status hop_cpu_convolve_depthwise(hop_queue *queue, const hop_convolution *convolution);
hop_status hop_cpu_correlate(hop_queue *queue, const hop_convolution *convolution);

#endif
