/* The kernels that are loaded on each device. All contexts and threads share them. */
#ifndef HOP_GPU_KERNEL_CACHE_H
#define HOP_GPU_KERNEL_CACHE_H

#include <stdio.h>

#include "gpu/recipe.h"

/* Compiles and loads the finished recipe's kernel if it is new. Its device must be active. */
hop_status hop_find_kernel(const hop_recipe *recipe, void **function);
bool hop_has_kernel(const hop_recipe *recipe);
/* Compiles and loads any source, with no look-up among the loaded kernels. The device must be
 * active. */
hop_status hop_load_kernel(const hop_gpu_queue *gpu, const char *source, const char *name,
                           void **function);

/* Writes the generated part of a kernel's source, without the files of its template. */
void hop_write_recipe(FILE *stream, const hop_recipe *recipe);

#endif
