/* The routine that multiplies matrices with many rows and columns. See routines.h. */
#ifndef HOP_CORE_PRODUCT_H
#define HOP_CORE_PRODUCT_H

#include "core/opaque.h"

/* y = a b, for each matrix of a batch. All three have rank 3, and none is empty.
 *
 * The elements of a row of y are neighbours. Those of a row or of a column of a and b are too, and
 * such lines do not overlap, which is all that BLAS asks. y has their dtype, or is float32 beside
 * 16-bit floats. Integers wrap around. */
typedef struct hop_product {
  const hop_tensor *y, *a, *b;
  bool adds; /* to what y holds, before it is rounded */
  /* NULL, or in place of that, a dense vector to add to each row. The batch is then one matrix, and
   * all have one dtype. */
  const hop_tensor *bias;
} hop_product;

typedef struct hop_matrix_steps {
  int64_t batch, row, column;
} hop_matrix_steps;

/* The same without its addresses, which is what opaque work may keep. */
typedef struct hop_product_layout {
  hop_dtype dtype, result_dtype;
  int64_t batch, rows, columns, terms;
  hop_matrix_steps y, a, b;
  bool adds;
} hop_product_layout;

/* The places in the `data` of that work. */
enum { HOP_PRODUCT_Y, HOP_PRODUCT_A, HOP_PRODUCT_B, HOP_PRODUCT_BIAS };

/* An axis of length 1 gets the step that it would have in a dense matrix. */
hop_product_layout hop_product_layout_of(const hop_product *product);
/* Names the work, gives it the product's tensors, and runs it. */
hop_status hop_run_product(const hop_product *product, hop_opaque work);
/* For a back end that cannot add the bias on the way: copies it to y, for the product to add to. */
hop_status hop_spread_bias(hop_product *product);

/* BLAS knows a matrix by whether it is transposed, and by the step between its lines. */
static inline bool hop_is_transposed(hop_matrix_steps steps) { return steps.column != 1; }
static inline int64_t hop_line_step(hop_matrix_steps steps) {
  return hop_is_transposed(steps) ? steps.column : steps.row;
}

/* Whether $HOP_BLAS lets a device use BLAS. Refuses a value that it does not know. */
hop_status hop_may_use_blas(const hop_queue *queue, bool *may);

#endif
