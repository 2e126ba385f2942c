/* The kernels that are loaded on each device. All contexts and threads share them. */
#ifndef HOP_GPU_KERNEL_CACHE_H
#define HOP_GPU_KERNEL_CACHE_H

#include <stdio.h>

#include "gpu/recipe.h"

/* Compiles and loads the finished recipe's kernel if it is new. Its device must be active. */
hop_status hop_find_kernel(const hop_recipe *recipe, void **function);
bool hop_has_kernel(const hop_recipe *recipe);
/* Compiles and loads any source, each time that it is called. The device must be active. */
hop_status hop_load_kernel(const hop_gpu_queue *gpu, const char *source, const char *name,
                           void **function);

/* The part of a kernel's source that is its own, without its skeleton's files. */
void hop_write_recipe(FILE *stream, const hop_recipe *recipe);

#endif
