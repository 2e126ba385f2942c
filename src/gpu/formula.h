/* Writes a plan's formula into the current part of a recipe, as the members that the templates in
 * src/kernels use. */
#ifndef HOP_GPU_FORMULA_H
#define HOP_GPU_FORMULA_H

#include "gpu/loads.h"
#include "gpu/pairs.h"

/* What a kernel's files must start with. */
#define HOP_FORMULA_FILES "numeric.h", "element.h", "functions.h", "site.h", "access.h"

enum { HOP_LARGEST_TOTAL = 16 }; /* bytes */

typedef struct hop_fold {
  hop_reducer reducer;
  hop_dtype type; /* of the total, which is int32 for an extreme of small integers */
  int count;      /* of the values in a total, such as sums that share a pass */
  hop_pair pair;
} hop_fold;

/* Describes a HOP_FOLD node or, if `node` is NULL, a plan that is one reduction. */
hop_fold hop_fold_of(const hop_plan *plan, const hop_node *node);

/* Writes Output, and Loaded, `load` and `compute`, which evaluate the formula at a site. A
 * reduction also gets Total, and `finish`, which stores. A HOP_ROWS plan must be a single
 * reduction, as rows.c defines it. */
void hop_put_formula(hop_recipe *recipe, const hop_layout *layout);
/* Whether a recipe is certain to have room for the plan. fuse/to_plan.c takes that for granted of a
 * small map or reduction. */
bool hop_formula_fits(const hop_plan *plan);

/* ---- The parts of a formula ---- */

void hop_put_dtype(hop_recipe *recipe, hop_dtype dtype);
void hop_put_type(hop_recipe *recipe, hop_dtype type); /* that a node computes in */
/* These write the type of a reduction's accumulator, and the struct that turns that into its
 * result. */
void hop_put_total(hop_recipe *recipe, const hop_plan *plan, hop_fold fold);
void hop_put_finisher(hop_recipe *recipe, const hop_plan *plan, hop_reducer reducer);
/* For a skewed layout, writes Anchor and the length of a row in elements. */
void hop_put_anchor(hop_recipe *recipe, const hop_layout *layout);
/* Also marks the nodes that the marked ones depend on. It stops at a fold. */
void hop_mark_operands(const hop_plan *plan, bool *used);
/* Writes `store`, for the stores that take a value at each point, from what `load` gave. */
void hop_put_point_stores(hop_recipe *recipe, const hop_layout *layout);
/* Writes the statement that computes node n. Node 3, for example, becomes the variable `n3`. */
void hop_put_node(hop_recipe *recipe, const hop_plan *plan, int n);

#endif
