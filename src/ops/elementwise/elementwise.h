/* Element-wise ops. Each one names a rule for its dtypes, and either an operation of
 * core/operation_table.h or a function that combines several:
 *
 *   HOP_UNARY_RULE(differentiate_sin, OP(mul, dy, OP(cos, x)))
 *   const hop_op hop_op_sin = {HOP_UNARY("sin", HOP_GIVES_FLOAT, HOP_SIN),
 *                              .gradient = {differentiate_sin, .reads = HOP_INPUT(0)}};
 *
 * Broadcasting, promotion, numbers as operands and `out` are the same for all. */
#ifndef HOP_OPS_ELEMENTWISE_ELEMENTWISE_H
#define HOP_OPS_ELEMENTWISE_ELEMENTWISE_H

#include "ops/gradient.h"

/* What an op does with the common dtype of its operands. */
typedef enum hop_dtype_rule {
  HOP_GIVES_COMMON, /* rounds or wraps to it, once and at the end */
  HOP_GIVES_FLOAT,  /* the same, with float32 in place of an integer or bool */
  HOP_CHOOSES,      /* converts the operands to it, and gives one of them */
  HOP_COMPARES,     /* converts floats to it, and gives bool */
  HOP_IS_LOGICAL,   /* ignores it, and gives bool */
} hop_dtype_rule;

enum { HOP_MAX_OPERANDS = 3 };

/* The state of a formula that is being written for one call. */
typedef struct hop_formula {
  const hop_call *call;
  hop_plan *plan;
  hop_dtype dtype;              /* the common one */
  int inputs[HOP_MAX_OPERANDS]; /* their nodes, which are added on first use */
} hop_formula;

/* These return a node: an input, a new constant of the compute type, and an option that took part
 * in promotion. */
int hop_formula_input(hop_formula *formula, int position);
int hop_formula_constant(hop_formula *formula, double value);
int hop_formula_option(hop_formula *formula, int option);

typedef struct hop_elementwise {
  hop_dtype_rule rule;
  /* Is applied to the inputs in order, unless there is a `formula`. */
  hop_operation operation;
  /* Adds nodes to the plan. The last is the result. */
  void (*formula)(hop_formula *formula);
  /* A mask of the categories of the common dtype for which the op is not defined. */
  unsigned refuses;
  /* Whether the options that are given, all numbers, count as operands for the common dtype. */
  bool promotes_options;
  /* Makes any further checks, given the common dtype. */
  hop_status (*check)(const hop_call *call, hop_dtype dtype);
} hop_elementwise;

hop_status hop_plan_elementwise(hop_call *call);
/* The shape to which the first `count` inputs broadcast. */
hop_status hop_broadcast_inputs(const hop_call *call, int count, hop_shape *shape);

extern const hop_parameter hop_one_tensor[], hop_two_operands[];

/* These give the fields of a hop_op. Their further arguments initialise its hop_elementwise. */
#define HOP_ELEMENTWISE(called, its_inputs, its_options, ...)                                      \
  .name = (called), .inputs = (its_inputs), .options = (its_options), .is_elementwise = true,      \
  .plan = hop_plan_elementwise, .elementwise = &(const hop_elementwise) {                          \
    __VA_ARGS__                                                                                    \
  }
#define HOP_UNARY(called, ...) HOP_ELEMENTWISE(called, hop_one_tensor, hop_no_options, __VA_ARGS__)
#define HOP_BINARY(called, ...)                                                                    \
  HOP_ELEMENTWISE(called, hop_two_operands, hop_no_options, __VA_ARGS__)

/* Defines a gradient rule by an expression of x, y and dy. */
#define HOP_UNARY_RULE(name, by_x)                                                                 \
  static hop_status name(hop_builder *builder, const hop_backward *backward) {                     \
    const hop_tensor *x = backward->x[0], *y = backward->y[0], *dy = backward->dy[0];              \
    (void)builder, (void)x, (void)y;                                                               \
    backward->dx[0] = (by_x);                                                                      \
    return HOP_OK;                                                                                 \
  }

/* Defines one by an expression for each input, of a, b, y and dy. Either a or b may be a number. */
#define HOP_BINARY_RULE(name, by_a, by_b)                                                          \
  static hop_status name(hop_builder *builder, const hop_backward *backward) {                     \
    const hop_value a = hop_operand_of(backward, 0), b = hop_operand_of(backward, 1);              \
    const hop_tensor *y = backward->y[0], *dy = backward->dy[0];                                   \
    (void)builder, (void)a, (void)b, (void)y, (void)dy;                                            \
    if (backward->wanted[0]) backward->dx[0] = (by_a);                                             \
    if (backward->wanted[1]) backward->dx[1] = (by_b);                                             \
    return HOP_OK;                                                                                 \
  }

#endif
