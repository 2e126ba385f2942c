/* Writes a plan into a part of a recipe, as the members that the skeletons in src/kernels use. */
#ifndef HOP_GPU_FORMULA_H
#define HOP_GPU_FORMULA_H

#include "gpu/loads.h"

/* What a kernel's files must start with. */
#define HOP_FORMULA_FILES "numeric.h", "element.h", "functions.h", "site.h", "access.h"

enum { HOP_LARGEST_TOTAL = 16 }; /* bytes */

typedef struct hop_fold {
  hop_reducer reducer;
  hop_dtype type; /* of the total, which is int32 for an extreme of small integers */
  int count;      /* of sums that share a pass */
} hop_fold;

/* What a HOP_FOLD node does or, for NULL, a plan that is one reduction. */
hop_fold hop_fold_of(const hop_plan *plan, const hop_node *node);

/* Loaded, load and compute, which evaluate the formula at a site, and Output. A fold also gets
 * Total and finish, which stores. A HOP_ROWS plan must be one reduction, as rows.c defines it. */
void hop_put_formula(hop_recipe *recipe, const hop_layout *layout);
/* For any HOP_ROWS plan: Loaded, load and a compute that folds and stores by itself. */
void hop_put_row_formula(hop_recipe *recipe, const hop_layout *layout);
/* Whether a recipe surely has room for the plan. */
bool hop_formula_fits(const hop_plan *plan);

#endif
