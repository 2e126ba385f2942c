/* Every op that can be called by name. */
#include "ops/op.h"

#define PAIRED(X)                                                                                  \
  X(trace)                                                                                         \
  X(matrix_diag)                                                                                   \
  X(matrix_set_diag)                                                                               \
  X(matrix_diag_part)                                                                              \
  X(gather)                                                                                        \
  X(pad)                                                                                           \
  X(amax)                                                                                          \
  X(amin)

/* The backwards of these are written in Lua, with other ops. */
// clang-format off
#define SINGLE(X)                                                                                  \
  X(add) X(sub) X(mul) X(div) X(pow) X(maximum) X(minimum)                                         \
  X(neg) X(abs) X(exp) X(log) X(sqrt) X(tanh) X(sigmoid) X(sin) X(cos)                             \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(isnan)                                                     \
  X(logical_and) X(logical_or) X(logical_not) X(where)                                             \
  X(sum) X(mean) X(all) X(any) X(argmax) X(argmin)                                                 \
  X(concat) X(stack)
// clang-format on

#define DECLARE(name) extern const hop_op hop_op_##name;
#define DECLARE_PAIR(name) DECLARE(name) DECLARE(name##_backward)
PAIRED(DECLARE_PAIR)
SINGLE(DECLARE)

#define LIST(name) &hop_op_##name,
#define LIST_PAIR(name) LIST(name) LIST(name##_backward)
const hop_op *const hop_ops[] = {PAIRED(LIST_PAIR) SINGLE(LIST) NULL};
