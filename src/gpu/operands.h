/* Writes a plan's space, forms and operands into a recipe, as the types of kernels/site.h and
 * access.h. */
#ifndef HOP_GPU_OPERANDS_H
#define HOP_GPU_OPERANDS_H

#include "gpu/layout.h"

/* The members Site, and Batch, Row, Reduced and Kept for the axes of each role. */
void hop_put_space(hop_recipe *recipe, const hop_layout *layout);
void hop_put_site(hop_recipe *recipe, const hop_layout *layout); /* Site alone */
void hop_put_form(hop_recipe *recipe, const hop_plan *plan, const hop_form *form, int64_t base);
/* `piece` is the piece that reads the operand, or NULL. */
void hop_put_operand(hop_recipe *recipe, const hop_layout *layout, hop_operand operand,
                     const hop_piece *piece);
/* An expression for the set of lanes at which the piece's bounds hold. */
void hop_put_lanes_within(hop_recipe *recipe, const hop_layout *layout, const hop_piece *piece);

static inline int hop_bit_count(hop_dtype dtype) { return (int)hop_dtype_size(dtype) * 8; }

#endif
