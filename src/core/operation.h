/* An operation is one step of a formula, such as an addition. operation_table.h lists them all. */
#ifndef HOP_CORE_OPERATION_H
#define HOP_CORE_OPERATION_H

#include <stdbool.h>

#include "core/operation_table.h"

#define HOP_CONSTANT_OF_ROW(constant, ...) constant,
typedef enum hop_operation {
  HOP_OPERATION_TABLE(HOP_CONSTANT_OF_ROW) HOP_OPERATIONS
} hop_operation;

typedef enum hop_operation_kind {
  HOP_KIND_SPECIAL,  /* is not arithmetic on one point's values */
  HOP_KIND_PLAIN,    /* gives its operands' type, or the node's own */
  HOP_KIND_FUNCTION, /* the same, but costs more than a load, as exp does */
  HOP_KIND_TEST,     /* gives 0 or 1 */
  HOP_KIND_DRAW,     /* makes random values, with n as a further operand */
} hop_operation_kind;

typedef struct hop_operation_traits {
  const char *name;
  int arity;
  hop_operation_kind kind;
  int cost;
  const char *device_expression;
} hop_operation_traits;

extern const hop_operation_traits hop_operations[HOP_OPERATIONS];

/* How many of a, b and c an operation uses. */
static inline int hop_arity(hop_operation operation) { return hop_operations[operation].arity; }

static inline bool hop_is_test(hop_operation operation) {
  return hop_operations[operation].kind == HOP_KIND_TEST;
}

/* Whether a GPU has a quicker approximation for it, which is good enough for a 16-bit result. */
static inline bool hop_may_be_coarse(hop_operation operation) {
  const char *expression = hop_operations[operation].device_expression;
  return expression && *expression == ':';
}

#endif
