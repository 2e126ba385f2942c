/* Writes the passes of a HOP_ROWS plan into a recipe, as the members that kernels/rows.h uses. */
#ifndef HOP_GPU_ROW_FORMULA_H
#define HOP_GPU_ROW_FORMULA_H

#include "gpu/layout.h"
#include "gpu/row_passes.h"

/* Writes the structs Held, Edge, Shared and Once, which load, and `compute`, which reduces and
 * stores. */
void hop_put_row_formula(hop_recipe *recipe, const hop_layout *layout, const hop_row_passes *passes,
                         int stretch);
/* Writes prefetch_points and prefetch_once. */
void hop_put_row_prefetches(hop_recipe *recipe, const hop_layout *layout,
                            const hop_row_passes *passes);

#endif
