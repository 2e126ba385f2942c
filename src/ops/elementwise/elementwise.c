/* Plans any element-wise op from its hop_elementwise. The plan is one map, over operands that
 * broadcast. */
#include "ops/elementwise/elementwise.h"

#include <inttypes.h>
#include <math.h>

#include "core/view.h"
#include "ops/promotion.h"

const hop_parameter hop_one_tensor[] = {{"x", HOP_TENSOR}, {0}};
const hop_parameter hop_two_operands[] = {{"a", HOP_OPERAND}, {"b", HOP_OPERAND}, {0}};

enum { NO_NODE = -1 };

hop_status hop_broadcast_inputs(const hop_call *call, int count, hop_shape *shape) {
  *shape = (hop_shape){0};
  for (int i = 0; i < count; i++)
    if (call->inputs[i].tensor && call->inputs[i].tensor->shape.rank > shape->rank)
      shape->rank = call->inputs[i].tensor->shape.rank;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t *length = &shape->length[shape->rank - back];
    *length = 1;
    for (int i = 0, decider = 0; i < count; i++) {
      const hop_tensor *tensor = call->inputs[i].tensor;
      if (!tensor || tensor->shape.rank < back) continue;
      int64_t own = tensor->shape.length[tensor->shape.rank - back];
      if (own == 1 || own == *length) continue;
      if (*length != 1)
        return hop_refuse(call->context, "%s of shape %s and %s of shape %s do not broadcast",
                          call->op->inputs[decider].name,
                          HOP_SHAPE_TEXT(&call->inputs[decider].tensor->shape),
                          call->op->inputs[i].name, HOP_SHAPE_TEXT(&tensor->shape));
      *length = own;
      decider = i;
    }
  }
  return hop_check_shape(call->context, shape);
}

/* The result follows the axis order of the first input that has the most distinct elements. */
static hop_status add_map(hop_call *call, int count, hop_dtype dtype, hop_plan **plan) {
  hop_shape shape;
  HOP_TRY(hop_broadcast_inputs(call, count, &shape));
  hop_tensor like;
  int64_t most = -1;
  for (int i = 0; i < count; i++) {
    const hop_tensor *tensor = call->inputs[i].tensor;
    if (!tensor) continue;
    int64_t distinct = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
      if (tensor->strides[axis]) distinct *= tensor->shape.length[axis];
    if (distinct > most) like = *tensor, most = distinct;
  }
  hop_broadcast_view(&like, &shape);
  const hop_tensor *y;
  HOP_TRY(hop_add_result(call, &shape, dtype, &like, &y));
  *plan = hop_add_plan(call, HOP_MAP, &shape);
  (*plan)->output = hop_add_operand(*plan, y, shape.rank);
  return HOP_OK;
}

static int add_broadcast_read(hop_plan *plan, const hop_tensor *tensor) {
  hop_operand source = hop_add_operand(plan, tensor, 0);
  for (int axis = 0, rank = tensor->shape.rank; axis < rank; axis++)
    source.offset->step[plan->rank - rank + axis] = hop_step(tensor, axis);
  return hop_add_read(plan, source);
}

static hop_number number_as(hop_scalar scalar, hop_dtype dtype) {
  uint64_t bits = hop_scalar_bits(dtype, scalar);
  hop_number number;
  hop_decode(dtype, &bits, 1, 1, &number);
  return number;
}

/* Without this a store would saturate. */
static int add_wrap(hop_plan *plan, int node, hop_dtype dtype) {
  if (!hop_is_integer(dtype) || dtype == HOP_INT64) return node;
  return hop_add_node(
      plan, (hop_node){.operation = HOP_WRAP, .type = HOP_INT64, .a = node, .dtype = dtype});
}

static int add_value(hop_plan *plan, const hop_argument *operand, hop_dtype dtype) {
  const hop_tensor *tensor = operand->tensor;
  hop_dtype type = hop_compute_type(dtype);
  if (!tensor) return hop_add_constant(plan, type, number_as(operand->number, dtype));
  int read = add_broadcast_read(plan, tensor);
  if (tensor->dtype == dtype) return read;
  bool is_exact = plan->nodes[read].type == type && hop_promote(tensor->dtype, dtype) == dtype;
  if (is_exact) return read;
  return hop_is_float(dtype) ? hop_add_cast(plan, read, dtype) : add_wrap(plan, read, dtype);
}

/* The dtype that an operand is brought to. */
static hop_dtype working_dtype(hop_dtype_rule rule, hop_dtype common, const hop_argument *operand) {
  if (rule == HOP_IS_LOGICAL) return operand->tensor ? operand->tensor->dtype : HOP_BOOL;
  bool is_rounded = rule == HOP_CHOOSES || (rule == HOP_COMPARES && hop_is_float(common));
  return is_rounded ? common : hop_compute_type(common);
}

static hop_status need_room(hop_call *call, const char *name, const hop_argument *operand,
                            hop_dtype dtype) {
  if (operand->tensor || hop_is_float(dtype)) return HOP_OK;
  int64_t value = number_as(operand->number, HOP_INT64).integer;
  if (value == number_as(operand->number, dtype).integer) return HOP_OK;
  return hop_refuse(call->context, "%s is %" PRId64 ", which does not fit in %s", name, value,
                    hop_dtype_name(dtype));
}

static bool holds_integers(const hop_argument *operand) {
  return operand->tensor && !hop_is_float(operand->tensor->dtype);
}

/* The dtype in which a comparison is made. That of integers with a number is exact: float64 rounds
 * the largest integers, but never past a fraction. */
static hop_dtype dtype_to_compare(const hop_argument *a, const hop_argument *b) {
  const hop_argument *tensor = a->tensor ? a : b, *other = a->tensor ? b : a;
  if (other->tensor || !other->number.is_real || !holds_integers(tensor))
    return hop_common_dtype(a, b);
  return hop_is_whole(other->number.value.real) ? HOP_INT64 : HOP_FLOAT64;
}

/* Keeps 2^63 above INT64_MAX, which float64 rounds to it. */
static void keep_above_integers(hop_node *node, const hop_argument *other) {
  if (node->operation == HOP_CONSTANT && node->type == HOP_FLOAT64 && node->number.real == 0x1p63 &&
      holds_integers(other))
    node->number.real = INFINITY;
}

int hop_formula_input(hop_formula *formula, int position) {
  int *node = &formula->inputs[position];
  if (*node != NO_NODE) return *node;
  const hop_argument *inputs = formula->call->inputs, *input = &inputs[position];
  const hop_elementwise *description = formula->call->op->elementwise;
  if (description->operation == HOP_WHERE && position == 0)
    return *node = add_broadcast_read(formula->plan, input->tensor);
  *node = add_value(formula->plan, input, working_dtype(description->rule, formula->dtype, input));
  if (description->rule == HOP_COMPARES && !input->tensor)
    keep_above_integers(&formula->plan->nodes[*node], &inputs[1 - position]);
  return *node;
}

int hop_formula_constant(hop_formula *formula, double value) {
  hop_dtype type = hop_compute_type(formula->dtype);
  hop_number number = {.real = value};
  if (type == HOP_INT64) number = number_as((hop_scalar){true, number}, type);
  return hop_add_constant(formula->plan, type, number);
}

int hop_formula_option(hop_formula *formula, int option) {
  return add_value(formula->plan, &formula->call->options[option], formula->dtype);
}

/* The common dtype is that of the last two inputs, or of the only one. */
static hop_status find_common_dtype(hop_call *call, int count, hop_dtype *common) {
  const hop_elementwise *description = call->op->elementwise;
  int first = count > 2 ? count - 2 : 0;
  const hop_argument *a = &call->inputs[first], *b = &call->inputs[count - 1];
  *common = description->rule == HOP_COMPARES ? dtype_to_compare(a, b) : hop_common_dtype(a, b);
  for (int i = 0; description->promotes_options && call->op->options[i].name; i++)
    if (call->options[i].given)
      *common = hop_promote(*common, hop_common_dtype(a, &call->options[i]));
  if (description->rule == HOP_GIVES_FLOAT && !hop_is_float(*common)) *common = HOP_FLOAT32;
  bool has_logical_twin =
      description->operation == HOP_NEGATE || description->operation == HOP_SUBTRACT;
  if (description->refuses & hop_dtypes[*common].category)
    return hop_refuse(call->context, "is not defined for %s%s", hop_dtype_name(*common),
                      has_logical_twin ? "; see logical_not and ne" : "");
  if (description->check) HOP_TRY(description->check(call, *common));
  for (int i = first; description->rule == HOP_CHOOSES && i < count; i++)
    HOP_TRY(need_room(call, call->op->inputs[i].name, &call->inputs[i], *common));
  for (int i = 0; description->promotes_options && call->op->options[i].name; i++)
    if (call->options[i].given)
      HOP_TRY(need_room(call, call->op->options[i].name, &call->options[i], *common));
  return HOP_OK;
}

static void apply_operation(hop_formula *formula, hop_operation operation, int count) {
  const int *nodes = formula->inputs;
  for (int i = 1; i < count; i++) hop_formula_input(formula, i);
  if (operation == HOP_WHERE)
    hop_add_where(formula->plan, nodes[0], nodes[1], nodes[2]);
  else
    hop_add_binary(formula->plan, operation, nodes[0], nodes[count - 1]);
}

hop_status hop_plan_elementwise(hop_call *call) {
  const hop_elementwise *description = call->op->elementwise;
  int count = 1;
  while (call->op->inputs[count].name) count++;
  hop_formula formula = {call, .inputs = {NO_NODE, NO_NODE, NO_NODE}};
  HOP_TRY(find_common_dtype(call, count, &formula.dtype));
  bool gives_bool = description->rule == HOP_COMPARES || description->rule == HOP_IS_LOGICAL;
  HOP_TRY(add_map(call, count, gives_bool ? HOP_BOOL : formula.dtype, &formula.plan));

  int first = hop_formula_input(&formula, 0);
  if (description->formula)
    description->formula(&formula);
  else
    apply_operation(&formula, description->operation, count);
  if (gives_bool || description->rule == HOP_CHOOSES) return HOP_OK;

  hop_plan *plan = formula.plan;
  bool is_narrow = formula.dtype != hop_compute_type(formula.dtype);
  if (hop_is_float(formula.dtype) && (is_narrow || call->is_coarse))
    for (int node = first; node < plan->node_count; node++) plan->nodes[node].is_coarse = true;
  add_wrap(plan, plan->node_count - 1, formula.dtype);
  return HOP_OK;
}
