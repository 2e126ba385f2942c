/* Every op that can be called by name. */
#include "ops/op.h"

#define OPS(X)                                                                                     \
  X(trace)                                                                                         \
  X(matrix_diag)                                                                                   \
  X(matrix_set_diag)                                                                               \
  X(matrix_diag_part)                                                                              \
  X(gather)                                                                                        \
  X(pad)                                                                                           \
  X(amax)                                                                                          \
  X(amin)

#define DECLARE(name) extern const hop_op hop_op_##name, hop_op_##name##_backward;
OPS(DECLARE)

#define LIST(name) &hop_op_##name, &hop_op_##name##_backward,
const hop_op *const hop_ops[] = {OPS(LIST) NULL};
