/* cuBLAS or rocBLAS, loaded when first needed. */
#ifndef HOP_GPU_BLAS_H
#define HOP_GPU_BLAS_H

#include "core/product.h"
#include "gpu/queue.h"

/* The name of the library that can do the product, or NULL if it is off, absent or unfit. */
hop_status hop_gpu_find_blas(hop_gpu_queue *gpu, const hop_product_layout *product,
                             const char **name);
/* For a product that it can do, with the layout for its state. */
hop_opaque_run hop_gpu_call_blas;
/* Runs such a product with its bias in one pass, if the library `can`. */
hop_status hop_gpu_multiply_with_bias(hop_gpu_queue *gpu, const hop_product *product, bool *can);
/* The routine that describes it. */
void hop_gpu_describe_blas(hop_queue *queue, char *text, size_t size);
/* Gives back what the library keeps for a queue, which is idle and active. */
void hop_gpu_close_blas(hop_gpu_queue *gpu);

#endif
