/* The routine that multiplies matrices with many rows and columns. See routines.h. */
#ifndef HOP_CORE_PRODUCT_H
#define HOP_CORE_PRODUCT_H

#include "core/opaque.h"

/* y = a b, for each matrix of a batch. All three have rank 3, and none is empty.
 *
 * The rows of y are contiguous. In a and b, either the rows or the columns are contiguous and do
 * not overlap, as BLAS requires. y has the dtype of a and b, or may be float32 if they are 16-bit
 * floats. Integers wrap around. */
typedef struct hop_product {
  const hop_tensor *y, *a, *b;
  bool adds; /* whether to add to y, before rounding, instead of overwriting it */
  /* NULL, or a contiguous vector to add to each row, in which case `adds` is false. The batch is
   * then one matrix, and all tensors have one dtype. */
  const hop_tensor *bias;
} hop_product;

typedef struct hop_matrix_steps {
  int64_t batch, row, column;
} hop_matrix_steps;

/* A product without its addresses, which opaque work can keep as its state. */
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

/* BLAS describes a matrix by whether it is transposed, and by its leading dimension. */
static inline bool hop_is_transposed(hop_matrix_steps steps) { return steps.column != 1; }
static inline int64_t hop_line_step(hop_matrix_steps steps) {
  return hop_is_transposed(steps) ? steps.column : steps.row;
}

/* Whether $HOP_BLAS lets a device use BLAS. Refuses a value that it does not know. */
hop_status hop_may_use_blas(const hop_queue *queue, bool *may);

#endif
