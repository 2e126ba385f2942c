/* A product with few rows or columns is bound by memory. It becomes a reduction, which can fuse
 * with its neighbours. Any other is brought into the form of core/product.h, by views where
 * possible. */
#include "ops/products/contraction.h"

#include "core/numeric.h"
#include "core/product.h"
#include "core/routines.h"
#include "core/view.h"

enum {
  MOST_THIN_ROWS = 4,
  /* Work on fewer multiplications costs less than a copy of its operands saves in calls. */
  WORTH_A_CALL = 1 << 28,
  /* Matrices with fewer rows than this are worth copying, if they then make one tall matrix. */
  SHORT = 64,
  /* For the limit on elements. A product's multiplications are that much quicker than a visit. */
  MULTIPLICATIONS_IN_A_VISIT = 64,
};

enum { Y, A, B, OPERANDS };

typedef struct operands {
  hop_tensor of[OPERANDS];
  bool adds;
  const hop_tensor *bias; /* as in hop_product */
} operands;

typedef hop_status multiplier(operands product);
static multiplier multiply_batch;

static hop_queue *queue_of(const hop_tensor *tensor) { return tensor->storage->queue; }

static hop_status copy(const hop_tensor *to, const hop_tensor *from) {
  hop_tensor destination = *to;
  return hop_copy(queue_of(to)->context, &destination, from);
}

hop_status hop_check_products(hop_context *context, double multiplications, double elements) {
  if (multiplications > (double)HOP_MAX_ELEMENTS)
    return hop_refuse(context, "the work is too large: it takes %.3g multiplications",
                      multiplications);
  return hop_check_work(context,
                        fmax(elements, ceil(multiplications / MULTIPLICATIONS_IN_A_VISIT)));
}

/* ---- As a reduction ---- */

/* The plan's axes are those of y, and then the terms. */
static int add_factor(hop_plan *plan, const hop_tensor *factor, int own_axis, int term_axis) {
  hop_operand source = hop_add_operand(plan, factor, factor->shape.rank - 2);
  source.offset->step[own_axis] = hop_step(factor, own_axis);
  source.offset->step[plan->rank - 1] = hop_step(factor, term_axis);
  return hop_add_read(plan, source);
}

static hop_status sum_products(const char *label, const hop_tensor *y, const hop_tensor *a,
                               const hop_tensor *b, bool b_is_larger) {
  int columns = y->shape.rank - 1, rows = columns - 1;
  hop_plan plan;
  hop_plan_begin(&plan, label, HOP_REDUCE, &y->shape);
  hop_add_axis(&plan, a->shape.length[columns], HOP_REDUCED);
  plan.output = hop_add_operand(&plan, y, y->shape.rank);
  /* Back ends follow the first read through memory. */
  int first =
      b_is_larger ? add_factor(&plan, b, columns, rows) : add_factor(&plan, a, rows, columns);
  int second =
      b_is_larger ? add_factor(&plan, a, rows, columns) : add_factor(&plan, b, columns, rows);
  hop_add_binary(&plan, HOP_MULTIPLY, first, second);
  return hop_run(queue_of(y), &plan, 1);
}

/* y = sums + addend, of which either may be NULL for 0. */
static hop_status finish(const char *label, const hop_tensor *y, const hop_tensor *sums,
                         const hop_tensor *addend) {
  hop_plan plan;
  hop_plan_map(&plan, label, y);
  int value = sums ? hop_add_read(&plan, hop_add_operand(&plan, sums, plan.rank))
                   : hop_add_fill(&plan, y->dtype, 0);
  if (addend)
    value = hop_add_binary(&plan, HOP_ADD, value,
                           hop_add_read(&plan, hop_add_operand(&plan, addend, plan.rank)));
  if (hop_is_integer(y->dtype) && y->dtype != HOP_INT64) /* or the store would saturate */
    hop_add_node(
        &plan, (hop_node){.operation = HOP_WRAP, .type = HOP_INT64, .a = value, .dtype = y->dtype});
  return hop_run(queue_of(y), &plan, 1);
}

static hop_status reduce(const char *label, const hop_tensor *y, const hop_tensor *a,
                         const hop_tensor *b, const hop_tensor *addend, bool b_is_larger) {
  hop_dtype wide = hop_compute_type(y->dtype);
  if (!addend && (hop_is_float(wide) || wide == y->dtype))
    return sum_products(label, y, a, b, b_is_larger);
  hop_tensor *sums;
  HOP_TRY(hop_tensor_create(queue_of(y), &y->shape, wide, y, &sums));
  hop_status status = sum_products(label, sums, a, b, b_is_larger);
  if (status == HOP_OK) status = finish(label, y, sums, addend);
  hop_tensor_release(sums);
  return status;
}

/* ---- By the routine ---- */

/* Goes on with a row-major copy in place of one operand. */
static hop_status through_copy(operands product, int which, multiplier *multiply) {
  const hop_tensor given = product.of[which];
  hop_tensor source = given, *dense;
  /* A matrix that serves the whole batch is copied once, unless the copy is to join its matrices.
   */
  if (multiply == multiply_batch && !hop_step(&given, 0)) source.shape.length[0] = 1;
  HOP_TRY(hop_tensor_create(queue_of(&given), &source.shape, given.dtype, NULL, &dense));
  hop_status status = which != Y || product.adds ? copy(dense, &source) : HOP_OK;
  product.of[which] = *dense;
  hop_broadcast_view(&product.of[which], &given.shape);
  if (status == HOP_OK) status = multiply(product);
  if (status == HOP_OK && which == Y) status = copy(&given, dense);
  hop_tensor_release(dense);
  return status;
}

/* Whether the lines along `axis`, which is 1 or 2, are dense and do not overlap. */
static bool has_dense_lines(const hop_tensor *matrices, int axis) {
  const int64_t *lengths = matrices->shape.length;
  return (lengths[axis] == 1 || matrices->strides[axis] == 1) &&
         (lengths[3 - axis] == 1 || matrices->strides[3 - axis] >= lengths[axis]);
}

static hop_tensor transposed(hop_tensor matrices) {
  return (hop_tensor){
      matrices.storage,
      matrices.dtype,
      matrices.offset,
      {3, {matrices.shape.length[0], matrices.shape.length[2], matrices.shape.length[1]}},
      {matrices.strides[0], matrices.strides[2], matrices.strides[1]}};
}

/* For operands of rank 3. */
static hop_status multiply_batch(operands product) {
  const hop_tensor *of = product.of;
  for (int which = Y; which < OPERANDS; which++)
    if ((!has_dense_lines(&of[which], 1) && !has_dense_lines(&of[which], 2)) ||
        hop_step(&of[which], 0) < 0)
      return through_copy(product, which, multiply_batch);
  if (!has_dense_lines(&of[Y], 2))
    product = (operands){{transposed(of[Y]), transposed(of[B]), transposed(of[A])}, product.adds};
  hop_queue *queue = queue_of(&of[Y]);
  return queue->backend->routines->multiply(
      queue, &(hop_product){&of[Y], &of[A], &of[B], product.adds, product.bias});
}

static bool follows_on(const hop_tensor *tensor, int outer, int inner) {
  int64_t length = tensor->shape.length[inner];
  return length == 1 || tensor->strides[outer] == tensor->strides[inner] * length;
}

/* Makes a batch axis part of a later axis, if the strides allow. The operand that is `shared`, if
 * any, must be the same all along the first, and has nothing to do with the second. */
static bool merge(operands *product, int outer, int inner, int shared) {
  for (int which = Y; which < OPERANDS; which++) {
    const hop_tensor *tensor = &product->of[which];
    if (which == shared ? tensor->strides[outer] != 0 : !follows_on(tensor, outer, inner))
      return false;
  }
  for (int which = Y; which < OPERANDS; which++) {
    hop_tensor *tensor = &product->of[which];
    int64_t *lengths = tensor->shape.length;
    if (which != shared && lengths[inner] == 1) tensor->strides[inner] = tensor->strides[outer];
    if (which != shared) lengths[inner] *= lengths[outer];
    lengths[outer] = 1;
  }
  return true;
}

/* Merges all that it can, and returns the longest batch axis that is left, or -1. */
static int merge_batch(operands *product) {
  const hop_shape *shape = &product->of[Y].shape;
  int rows = shape->rank - 2, previous = -1, longest = -1;
  for (int axis = rows - 1; axis >= 0; axis--) {
    if (shape->length[axis] == 1 || merge(product, axis, rows, B) ||
        merge(product, axis, rows + 1, A))
      continue;
    if (previous < 0 || !merge(product, axis, previous, OPERANDS)) previous = axis;
    if (longest < 0 || shape->length[previous] > shape->length[longest]) longest = previous;
  }
  return longest;
}

/* Of the batch axes other than `batch`. */
static int64_t call_count(const hop_shape *shape, int batch) {
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank - 2; axis++)
    if (axis != batch) count *= shape->length[axis];
  return count;
}

static hop_tensor matrices_of_call(const hop_tensor *tensor, int batch, int64_t call) {
  int rows = tensor->shape.rank - 2;
  const int64_t *lengths = tensor->shape.length, *strides = tensor->strides;
  hop_tensor matrices = {tensor->storage,
                         tensor->dtype,
                         tensor->offset,
                         {3, {batch < 0 ? 1 : lengths[batch], lengths[rows], lengths[rows + 1]}},
                         {batch < 0 ? 0 : strides[batch], strides[rows], strides[rows + 1]}};
  for (int axis = rows - 1; axis >= 0; axis--) {
    if (axis == batch) continue;
    matrices.offset += call % lengths[axis] * strides[axis];
    call /= lengths[axis];
  }
  return matrices;
}

/* Whether the first `axes` axes can be taken for one. */
static bool starts_evenly(hop_tensor tensor, int axes) {
  tensor.shape.rank = axes;
  return hop_reshape_view(&tensor, &(hop_shape){1, {hop_shape_size(&tensor.shape)}});
}

static bool is_one_matrix(const hop_tensor *tensor) {
  for (int axis = 0; axis < tensor->shape.rank - 2; axis++)
    if (hop_step(tensor, axis)) return false;
  return true;
}

static hop_status multiply(operands given) {
  operands product = given;
  const hop_tensor *of = product.of;
  int batch = merge_batch(&product), rows = of[Y].shape.rank - 2;
  int64_t calls = call_count(&of[Y].shape, batch);
  int64_t multiplications = hop_tensor_numel(&of[A]) * of[Y].shape.length[rows + 1];
  if (batch >= 0 && of[Y].shape.length[rows] < SHORT && is_one_matrix(&given.of[B]) &&
      !starts_evenly(given.of[A], rows + 1))
    return through_copy(given, A, multiply);
  for (int which = Y; which < OPERANDS && calls > 1; which++)
    if (multiplications / calls < WORTH_A_CALL && !starts_evenly(given.of[which], rows))
      return through_copy(given, which, multiply);

  for (int64_t call = 0; call < calls; call++) {
    operands part = {.adds = product.adds};
    for (int which = Y; which < OPERANDS; which++)
      part.of[which] = matrices_of_call(&of[which], batch, call);
    HOP_TRY(multiply_batch(part));
  }
  return HOP_OK;
}

/* Whether the addend is one dense row, and the product one matrix with such rows. */
static bool takes_as_bias(operands *product, const hop_tensor *addend) {
  const hop_tensor *y = &product->of[Y];
  int last = y->shape.rank - 1;
  if (!is_one_matrix(addend) || hop_step(addend, last - 1) || addend->strides[last] != 1 ||
      addend->dtype != y->dtype || y->dtype != product->of[A].dtype || merge_batch(product) >= 0 ||
      y->shape.length[last] != addend->shape.length[last])
    return false;
  for (int which = Y; which < OPERANDS; which++)
    product->of[which] = matrices_of_call(&product->of[which], -1, 0);
  return has_dense_lines(y, 2);
}

/* ---- The choice ---- */

/* How many results each element of a factor goes into. */
static int64_t uses_of(const hop_tensor *factor, const hop_shape *y, int lacking_axis) {
  int64_t uses = y->length[lacking_axis];
  for (int axis = 0; axis < y->rank - 2; axis++)
    if (!factor->strides[axis]) uses *= y->length[axis];
  return uses;
}

hop_status hop_contract(const char *label, const hop_tensor *y, const hop_tensor *a,
                        const hop_tensor *b, const hop_tensor *addend) {
  if (!hop_tensor_numel(y)) return HOP_OK;
  int last = y->shape.rank - 1;
  hop_tensor spread;
  if (addend) {
    spread = *addend;
    hop_broadcast_view(&spread, &y->shape);
    addend = &spread;
  }
  int64_t terms = a->shape.length[last];
  if (!terms) return finish(label, y, NULL, addend);
  double results = (double)hop_tensor_numel(y);
  HOP_TRY(hop_check_products(queue_of(y)->context, results * (double)terms, results));

  int64_t rows = uses_of(b, &y->shape, last - 1), columns = uses_of(a, &y->shape, last);
  if (hop_min(rows, columns) <= MOST_THIN_ROWS)
    return reduce(label, y, a, b, addend, rows < columns);
  operands product = {{*y, *a, *b}};
  if (addend && takes_as_bias(&product, addend)) {
    product.bias = &(hop_tensor){
        addend->storage, addend->dtype, addend->offset, {1, {y->shape.length[last]}}, {1}};
    return multiply_batch(product);
  }
  if (addend) HOP_TRY(copy(y, addend));
  return multiply((operands){{*y, *a, *b}, addend != NULL});
}
