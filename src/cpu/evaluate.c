#include "cpu/evaluate.h"

void hop_cpu_seek(const hop_plan *plan, hop_axes axes, int64_t position, hop_point *point) {
  for (int axis = axes.first + axes.count - 1; axis > axes.first; axis--) {
    point->coordinate[axis] = position % plan->length[axis];
    position /= plan->length[axis];
  }
  point->coordinate[axes.first] = position;
}

void hop_cpu_advance(const hop_plan *plan, hop_axes axes, int64_t count, hop_point *point) {
  int axis = axes.first + axes.count - 1;
  point->coordinate[axis] += count;
  for (; axis > axes.first && point->coordinate[axis] == plan->length[axis]; axis--) {
    point->coordinate[axis] = 0;
    point->coordinate[axis - 1]++;
  }
}

int64_t hop_cpu_value_at(const hop_plan *plan, const hop_form *form, const hop_point *point) {
  int64_t value = form->base;
  for (int axis = 0; axis < plan->rank; axis++) value += form->step[axis] * point->coordinate[axis];
  return value;
}

static int64_t last_step(const hop_plan *plan, const hop_form *form) {
  return form->step[plan->rank - 1];
}

static char *address_of(const hop_tensor *tensor, int64_t offset) {
  return (char *)hop_tensor_data(tensor) + offset * (int64_t)hop_dtype_size(tensor->dtype);
}

static int64_t checked_index(const hop_plan *plan, int64_t index, int64_t limit) {
  if (index >= -limit && index < limit) return index < 0 ? index + limit : index;
  hop_fault *fault = plan->output.tensor->storage->queue->fault;
#pragma omp critical(hop_fault)
  if (!fault->op) *fault = (hop_fault){plan->op, index, limit};
  return -1;
}

static int64_t index_at(const hop_plan *plan, const hop_tensor *indices, int64_t offset,
                        int64_t limit) {
  const void *data = hop_tensor_data(indices);
  return checked_index(plan,
                       indices->dtype == HOP_INT32 ? ((const int32_t *)data)[offset]
                                                   : ((const int64_t *)data)[offset],
                       limit);
}

int64_t hop_cpu_index(const hop_plan *plan, hop_operand indices, const hop_point *point,
                      int64_t limit) {
  return index_at(plan, indices.tensor, hop_cpu_value_at(plan, indices.offset, point), limit);
}

/* ---- Reads ---- */

/* Where a read puts a block's elements, bit for bit. */
typedef struct canvas {
  const hop_plan *plan;
  const hop_node *read;
  const hop_point *point;
  char *data;
  int64_t step, width;
} canvas;

#define MOVE(type)                                                                                 \
  for (int64_t i = 0; i < count; i++)                                                              \
    memcpy(to + i * to_step, from + i * from_step, sizeof(type));                                  \
  break

static void put(const canvas *block, int64_t first, int64_t count, const char *from, int64_t step) {
  int64_t to_step = block->step * block->width, from_step = step * block->width;
  char *to = block->data + first * to_step;
  if (block->step == 1 && step == 1) {
    memmove(to, from, count * block->width);
  } else if (to != from) { /* equal only for an op that works in place */
    switch (block->width) {
    case 1: MOVE(uint8_t);
    case 2: MOVE(uint16_t);
    case 4: MOVE(uint32_t);
    default: MOVE(uint64_t);
    }
  }
}

static void put_fill(const canvas *block, int64_t first, int64_t count) {
  if (block->step == 1 && !block->read->fill)
    memset(block->data + first * block->width, 0, count * block->width);
  else
    put(block, first, count, (const char *)&block->read->fill, 0);
}

static void put_gathered(const canvas *block, const hop_piece *piece, int64_t count) {
  const hop_plan *plan = block->plan;
  int64_t offset = hop_cpu_value_at(plan, piece->source.offset, block->point);
  int64_t step = last_step(plan, piece->source.offset);
  int64_t at = hop_cpu_value_at(plan, piece->indices.offset, block->point);
  int64_t at_step = last_step(plan, piece->indices.offset);
  int64_t run = at_step ? 1 : count; /* the points that share an index */
  for (int64_t i = 0; i < count; i += run) {
    int64_t index = index_at(plan, piece->indices.tensor, at + i * at_step, piece->index_limit);
    if (index < 0)
      put_fill(block, i, run);
    else
      put(block, i, run,
          address_of(piece->source.tensor, offset + i * step + index * piece->index_step), step);
  }
}

/* Narrows [*first, *end) to the points at which 0 <= value + step * i < limit. */
static void clip(int64_t value, int64_t step, int64_t limit, int64_t *first, int64_t *end) {
  if (step < 0) {
    value = limit - 1 - value;
    step = -step;
  }
  if (value >= limit || (!step && value < 0)) {
    *end = *first;
  } else if (step) {
    if (value < 0) *first = clamped(hop_divide_up(-value, step), *first, *end);
    *end = clamped(hop_divide_up(limit - value, step), *first, *end);
  }
}

/* Writes the points from `first` to `end` once each, from the topmost piece that covers them. */
static void paint(const canvas *block, const hop_piece *piece, int64_t first, int64_t end) {
  const hop_plan *plan = block->plan;
  if (first == end) return;
  if (!piece) {
    put_fill(block, first, end - first);
    return;
  }
  if (piece->source.tensor && piece->indices.tensor) {
    put_gathered(block, piece, end);
    return;
  }
  int64_t from = first, to = end;
  for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound)
    clip(hop_cpu_value_at(plan, bound, block->point), last_step(plan, bound), bound->limit, &from,
         &to);
  paint(block, piece->below, first, from);
  paint(block, piece->below, to, end);
  if (from == to || !piece->source.tensor) {
    paint(block, NULL, from, to);
    return;
  }
  int64_t offset = hop_cpu_value_at(plan, piece->source.offset, block->point);
  int64_t step = last_step(plan, piece->source.offset);
  put(block, from, to - from, address_of(piece->source.tensor, offset + from * step), step);
}

void hop_cpu_copy(const hop_plan *plan, const hop_point *point, int64_t count) {
  const hop_node *read = hop_result_node(plan);
  char *data = address_of(plan->output.tensor, hop_cpu_value_at(plan, plan->output.offset, point));
  canvas block = {plan,
                  read,
                  point,
                  data,
                  last_step(plan, plan->output.offset),
                  (int64_t)hop_dtype_size(read->dtype)};
  paint(&block, read->top, 0, count);
}

static void read_block(const hop_plan *plan, const hop_node *read, const hop_point *point,
                       int count, hop_number *values) {
  const hop_piece *top = read->top;
  if (top && top->source.tensor && !top->bounds && !top->indices.tensor) {
    const hop_form *offset = top->source.offset;
    hop_decode(read->dtype, address_of(top->source.tensor, hop_cpu_value_at(plan, offset, point)),
               last_step(plan, offset), count, values);
    return;
  }
  uint64_t bits[HOP_CPU_BLOCK];
  canvas block = {plan, read, point, (char *)bits, 1, (int64_t)hop_dtype_size(read->dtype)};
  paint(&block, top, 0, count);
  hop_decode(read->dtype, bits, 1, count, values);
}

void hop_cpu_store(const hop_plan *plan, hop_operand operand, const hop_point *point, int count,
                   const hop_number *values, bool are_real) {
  hop_encode(operand.tensor->dtype,
             address_of(operand.tensor, hop_cpu_value_at(plan, operand.offset, point)),
             last_step(plan, operand.offset), count, values, are_real);
}

/* ---- Formulas ---- */

#define EACH(field, expression)                                                                    \
  for (int i = 0; i < count; i++) out[i].field = (expression);                                     \
  break

#define EITHER(of_reals, of_integers)                                                              \
  if (real) {                                                                                      \
    EACH(real, of_reals);                                                                          \
  }                                                                                                \
  EACH(integer, (int64_t)(of_integers))
#define ARITHMETIC(sign)                                                                           \
  EITHER(a[i].real sign b[i].real, (uint64_t)a[i].integer sign(uint64_t) b[i].integer)
#define COMPARE(sign)                                                                              \
  EACH(integer, real ? a[i].real sign b[i].real : a[i].integer sign b[i].integer)

static bool holds(hop_number number, bool is_real) {
  return is_real ? number.real != 0 : number.integer != 0;
}

static uint64_t multiply_high(uint64_t a, uint64_t b) {
  return (uint64_t)((unsigned __int128)a * b >> 64);
}

static void compute(const hop_plan *plan, const hop_node *node, const hop_point *point, int count,
                    hop_workspace *workspace) {
  hop_number *out = workspace->values[node - plan->nodes];
  const hop_number *a = workspace->values[node->a], *b = workspace->values[node->b];
  const hop_number *c = workspace->values[node->c];
  const int64_t n = node->number.integer;
  const bool real = plan->nodes[node->a].type != HOP_INT64;
  const bool b_is_real = plan->nodes[node->b].type != HOP_INT64;
  switch (node->operation) {
  case HOP_READ: read_block(plan, node, point, count, out); return;
  case HOP_COUNTER: {
    int64_t first = hop_cpu_value_at(plan, node->form, point), step = last_step(plan, node->form);
    EACH(integer, first + i * step);
  }
  case HOP_CONSTANT: EACH(integer, n);
  case HOP_FOLD: return;
  case HOP_CAST: {
    uint64_t bits[HOP_CPU_BLOCK];
    hop_encode(node->dtype, bits, 1, count, a, real);
    hop_decode(node->dtype, bits, 1, count, out);
    return;
  }
  case HOP_WRAP:
    EACH(integer, node->dtype == HOP_UINT8 ? (uint8_t)a[i].integer : (int32_t)a[i].integer);
  case HOP_NEGATE: EITHER(-a[i].real, -(uint64_t)a[i].integer);
  case HOP_ABS:
    EITHER(fabs(a[i].real), a[i].integer < 0 ? -(uint64_t)a[i].integer : (uint64_t)a[i].integer);
  case HOP_EXP: EACH(real, exp(a[i].real));
  case HOP_LOG: EACH(real, log(a[i].real));
  case HOP_SQRT: EACH(real, sqrt(a[i].real));
  case HOP_TANH: EACH(real, tanh(a[i].real));
  case HOP_SIGMOID: EACH(real, 1 / (1 + exp(-a[i].real)));
  case HOP_SIN: EACH(real, sin(a[i].real));
  case HOP_COS: EACH(real, cos(a[i].real));
  case HOP_IS_NAN: EACH(integer, real && a[i].real != a[i].real);
  case HOP_NOT: EACH(integer, !holds(a[i], real));
  case HOP_EQUAL: COMPARE(==);
  case HOP_NOT_EQUAL: COMPARE(!=);
  case HOP_LESS: COMPARE(<);
  case HOP_AT_MOST: COMPARE(<=);
  case HOP_AND: EACH(integer, holds(a[i], real) && holds(b[i], b_is_real));
  case HOP_OR: EACH(integer, holds(a[i], real) || holds(b[i], b_is_real));
  case HOP_ADD: ARITHMETIC(+);
  case HOP_SUBTRACT: ARITHMETIC(-);
  case HOP_MULTIPLY: ARITHMETIC(*);
  case HOP_DIVIDE: EACH(real, a[i].real / b[i].real);
  case HOP_POWER: EITHER(pow(a[i].real, b[i].real), integer_power(a[i].integer, b[i].integer));
  case HOP_GREATER_OF:
    EITHER(b[i].real > a[i].real || isnan(b[i].real) ? b[i].real : a[i].real,
           hop_max(a[i].integer, b[i].integer));
  case HOP_LESSER_OF:
    EITHER(b[i].real < a[i].real || isnan(b[i].real) ? b[i].real : a[i].real,
           hop_min(a[i].integer, b[i].integer));
  case HOP_WHERE: EACH(integer, a[i].integer ? b[i].integer : c[i].integer);
  case HOP_INDEX: EACH(integer, checked_index(plan, a[i].integer, n));
  case HOP_RANDOM: EACH(integer, (int64_t)random_bits(n, a[i].integer));
  case HOP_UNIFORM: EACH(real, random_uniform(a[i].integer, n));
  case HOP_NORMAL: EACH(real, random_normal(a[i].integer));
  case HOP_BELOW: EACH(integer, (int64_t)multiply_high(a[i].integer, n));
  }
  if (node->type == HOP_FLOAT32)
    for (int i = 0; i < count; i++) out[i].real = (float)out[i].real;
}

const hop_number *hop_cpu_evaluate(const hop_plan *plan, const hop_point *point, int count,
                                   hop_workspace *workspace) {
  for (int i = 0; i < plan->node_count; i++)
    compute(plan, &plan->nodes[i], point, count, workspace);
  return workspace->values[plan->node_count - 1];
}
