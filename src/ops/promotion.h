/* Type promotion, by PyTorch's rules. */
#ifndef HOP_OPS_PROMOTION_H
#define HOP_OPS_PROMOTION_H

#include "ops/op.h"

/* Returns the dtype of the higher category or, within one category, the narrowest that holds
 * both. */
hop_dtype hop_promote(hop_dtype a, hop_dtype b);
/* A tensor with axes has priority over one of rank 0, and that over a number. The operand of lower
 * priority affects the result only if its dtype is of a higher category. */
hop_dtype hop_common_dtype(const hop_argument *a, const hop_argument *b);

#endif
