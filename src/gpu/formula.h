/* Writes a plan into a part of a recipe, as the members that the skeletons in src/kernels use. */
#ifndef HOP_GPU_FORMULA_H
#define HOP_GPU_FORMULA_H

#include "gpu/operands.h"

/* What a kernel's files must start with. */
#define HOP_FORMULA_FILES "numeric.h", "element.h", "site.h", "access.h"

/* Loaded, load and compute, which evaluate the formula at a site, and Output. A fold also gets
 * Total, Result and Ties. */
void hop_put_formula(hop_recipe *recipe, const hop_layout *layout);
/* A segmented sum's index. */
void hop_put_indices(hop_recipe *recipe, const hop_layout *layout);

#endif
