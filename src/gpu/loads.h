/* Writes the part of a formula that reads memory. */
#ifndef HOP_GPU_LOADS_H
#define HOP_GPU_LOADS_H

#include "gpu/operands.h"

/* Writes Loaded and `load`. Each read that is used becomes a member with its raw bits, such as `n3`
 * for node 3. If `given` is not -1, the template itself supplies that read, through the member
 * `given`. */
void hop_put_load(hop_recipe *recipe, const hop_layout *layout, const bool *used, int given);
/* Writes `index`, which reads a segmented sum's index. */
void hop_put_indices(hop_recipe *recipe, const hop_layout *layout);

/* Writes an expression for a 64-bit constant. */
void hop_put_bits(hop_recipe *recipe, uint64_t bits);
/* Writes the start of a call that checks indices and gives their rows. `limit` is the n of
 * HOP_INDEX. */
void hop_put_check(hop_recipe *recipe, const hop_plan *plan, int64_t limit);

#endif
