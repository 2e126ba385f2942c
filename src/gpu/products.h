/* The GPU's routines for products and convolutions. */
#ifndef HOP_GPU_PRODUCTS_H
#define HOP_GPU_PRODUCTS_H

#include "core/convolution.h"
#include "core/product.h"
#include "gpu/recipe.h"

hop_status hop_gpu_multiply(hop_queue *queue, const hop_product *given);
hop_status hop_gpu_convolve(hop_queue *queue, const hop_convolution *convolution);
hop_status hop_gpu_correlate(hop_queue *queue, const hop_convolution *convolution);

/* Gives the part a member that names a dtype of kernels/element.h. */
#define HOP_PUT_DTYPE(recipe, name, dtype)                                                         \
  (HOP_PUT(recipe, "  typedef "), HOP_PUT(recipe, hop_dtypes[dtype].device_type),                  \
   HOP_PUT(recipe, " " name ";\n"))

/* As HOP_PUT_DIVISOR, but in one form for all divisors above 1, so that fewer kernels are made. */
#define HOP_PUT_ANY_DIVISOR(recipe, name, value)                                                   \
  HOP_PUT(recipe, "  typedef Divisor<%d, %d> " name ";\n",                                         \
          hop_add_divisor(recipe, value, (value) > 1 ? 3 : 0), (value) > 1 ? 3 : 0)

#endif
