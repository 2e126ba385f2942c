/* Turns a plan's formula into instructions. */
#include "cpu/compiler.h"
#include "cpu/cpu.h"

enum { NONE = -1, COST_OF_A_LINE = 48, LONG_ROW = 192 };

typedef hop_cpu_compiler compiler;

/* The caller sets what its action needs. */
static hop_instruction *emit(compiler *c, hop_action action, hop_dtype dtype, hop_axis_set axes,
                             int arity, const int *operands) {
  hop_instruction *instruction = &c->code[c->formula->count++];
  /* A value with fewer axes than its user may serve later boxes too, as may a spread of it. */
  *instruction = (hop_instruction){action,
                                   dtype,
                                   axes,
                                   (int16_t)arity,
                                   .port = HOP_NO_PORT,
                                   .converted = NONE,
                                   .spread = NONE,
                                   .is_pinned = action == HOP_DO_SPREAD || !axes};
  for (int i = 0; i < arity; i++) {
    hop_instruction *operand = &c->code[instruction->operands[i] = (int16_t)operands[i]];
    operand->uses++;
    operand->is_pinned |=
        operand->axes != axes || action == HOP_DO_SPREAD || operands[i] < c->first;
  }
  return instruction;
}

static int latest(const compiler *c) { return c->formula->count - 1; }

static int emit_spread(compiler *c, int value, hop_axis_set axes) {
  emit(c, HOP_DO_SPREAD, c->code[value].dtype, axes, 1, &value);
  return latest(c);
}

static int spread(compiler *c, int value, hop_axis_set axes) {
  hop_instruction *from = &c->code[value];
  if (!from->axes || from->axes == axes) return value; /* loops take a constant as it is */
  if (from->spread < c->first || c->code[from->spread].axes != axes)
    from->spread = emit_spread(c, value, axes);
  return from->spread;
}

static int emit_loop(compiler *c, hop_loop *loop, hop_dtype dtype, int arity, const int *values) {
  hop_axis_set axes = 0;
  int operands[4];
  for (int i = 0; i < arity; i++) axes |= c->code[values[i]].axes;
  for (int i = 0; i < arity; i++) operands[i] = spread(c, values[i], axes);
  c->formula->cost += axes == c->formula->axes ? 2 : 0;
  emit(c, HOP_DO_LOOP, dtype, axes, arity, operands)->loop = loop;
  return latest(c);
}

/* Notes the link that could stand for the latest loop, which computes in that dtype. */
static int allow_link(compiler *c, hop_operation operation, hop_dtype dtype) {
  if (c->formula->loops->chain[dtype]) c->code[latest(c)].link = hop_link_for(operation);
  return latest(c);
}

static int convert(compiler *c, int value, hop_dtype dtype) {
  const hop_loops *loops = c->formula->loops;
  for (hop_instruction *from; (from = &c->code[value])->dtype != dtype; value = from->converted) {
    hop_dtype next = hop_cpu_route(loops, from->dtype, dtype);
    if (from->converted != NONE && c->code[from->converted].dtype == next) continue;
    from->converted = emit_loop(c, loops->convert[from->dtype][next], next, 1, &value);
    c->code[from->converted].link = hop_link_to_convert(from->dtype, next);
  }
  return value;
}

static int emit_constant(compiler *c, hop_dtype dtype, hop_number number) {
  uint64_t bits = dtype == HOP_FLOAT32 ? hop_scalar_bits(dtype, (hop_scalar){true, number})
                                       : (uint64_t)number.integer;
  emit(c, HOP_DO_CONSTANT, dtype, 0, 0, NULL)->bits = bits;
  return latest(c);
}

int64_t hop_cpu_read_cost(const hop_plan *plan, const hop_node *read) {
  int64_t width = (int64_t)hop_dtype_size(read->dtype), step = 1;
  if (read->top && read->top->source.tensor && !read->top->bounds)
    step = read->top->indices.tensor ? 2 : hop_abs(read->top->source.offset->step[plan->rank - 1]);
  return hop_min(hop_min(step, HOP_CACHE_LINE) * width, COST_OF_A_LINE);
}

hop_axis_set hop_axes_of_leaf(const hop_plan *plan, const hop_node *node) {
  if (node->operation == HOP_COUNTER) return hop_axes_of(plan, node->form);
  hop_axis_set axes = 0;
  for (const hop_piece *piece = node->operation == HOP_READ ? node->top : NULL; piece;
       piece = piece->below) {
    if (piece->source.tensor) axes |= hop_axes_of(plan, piece->source.offset);
    if (piece->indices.tensor) axes |= hop_axes_of(plan, piece->indices.offset);
    for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound)
      axes |= hop_axes_of(plan, bound);
  }
  return axes;
}

static int emit_read(compiler *c, const hop_node *read) {
  c->formula->cost += hop_cpu_read_cost(c->plan, read);
  emit(c, HOP_DO_READ, read->dtype, hop_axes_of_leaf(c->plan, read), 0, NULL)->node = read;
  return latest(c);
}

static int value_of(compiler *c, int number);

static int value_as(compiler *c, int node, hop_dtype dtype) {
  int value = value_of(c, node);
  /* A total goes to 16 bits in one rounding, as a reduction's does. */
  if (c->plan->nodes[node].operation == HOP_FOLD && c->code[value].action == HOP_DO_LOOP &&
      hop_is_float(dtype) && hop_dtype_size(dtype) == 2)
    value = c->code[value].operands[0];
  return convert(c, value, dtype);
}

static hop_axis_set innermost_of(const compiler *c) { return 1u << c->formula->innermost; }

/* A chain chooses by comparing floats, and it is cheap to make one of a row's condition. */
static int emit_as_comparison(compiler *c, int condition, hop_dtype dtype, hop_axis_set axes) {
  int operands[] = {emit_constant(c, dtype, (hop_number){.real = 0}), 0};
  operands[1] = spread(c, convert(c, condition, dtype), axes);
  emit_loop(c, c->formula->loops->compute[HOP_LESS][dtype], HOP_BOOL, 2, operands);
  return allow_link(c, HOP_LESS, dtype);
}

/* A choice can be made in any dtype, so its two values are converted where that is the least work.
 */
static int emit_where(compiler *c, const hop_node *node, hop_dtype wanted) {
  int condition = value_as(c, node->a, HOP_BOOL), b = value_of(c, node->b),
      other = value_of(c, node->c);
  const hop_instruction *first = &c->code[b], *second = &c->code[other];
  hop_axis_set axes = c->code[condition].axes | first->axes | second->axes;
  hop_dtype dtype = first->dtype == second->dtype ? first->dtype : node->type;
  if (wanted != HOP_ANY_DTYPE && (first->dtype == wanted || first->axes != axes) &&
      (second->dtype == wanted || second->axes != axes))
    dtype = wanted;
  int operands[] = {condition, convert(c, b, dtype), 0};
  operands[2] = convert(c, other, dtype);
  const hop_axis_set own = c->code[condition].axes;
  if (c->formula->loops->chain[dtype] && own && !(own & innermost_of(c)) && axes & innermost_of(c))
    operands[0] = emit_as_comparison(c, condition, dtype, axes);
  emit_loop(c, c->formula->loops->where[hop_dtype_size(dtype)], dtype, 3, operands);
  return allow_link(c, HOP_WHERE, dtype);
}

/* Whether a map is x == u ? v : w, with nothing to convert for each point. If so, this emits it. */
static bool emit_where_equal(compiler *c, const hop_node *node, hop_dtype dtype) {
  const hop_plan *plan = c->plan;
  const hop_node *test = &plan->nodes[node->a];
  if (plan->skeleton != HOP_MAP || test->operation != HOP_EQUAL || !hop_is_float(dtype))
    return false;
  hop_axis_set along = 1u << (plan->rank - 1);
  bool goes_by_rows =
      plan->length[plan->rank - 1] * (int64_t)hop_dtype_size(dtype) >= HOP_CACHE_LINE;
  int operands[4];
  for (int i = 0; i < 4; i++) {
    const hop_instruction *value =
        &c->code[operands[i] = value_of(c, (int[]){test->a, test->b, node->b, node->c}[i])];
    if (value->dtype != dtype && (i < 2 || value->axes == c->formula->axes)) return false;
    goes_by_rows &= i == 0 ? value->axes == c->formula->axes : !(value->axes & along);
  }
  for (int i = 2; i < 4; i++) operands[i] = convert(c, operands[i], dtype);
  if (goes_by_rows) {
    for (int i = 1; i < 4; i++) operands[i] = spread(c, operands[i], c->formula->axes & ~along);
    emit(c, HOP_DO_MATCH, dtype, c->formula->axes, 4, operands);
  } else {
    emit_loop(c, c->formula->loops->where_equal[dtype], dtype, 4, operands);
  }
  return true;
}

static bool fits(const compiler *c, int value, hop_dtype dtype) {
  const hop_instruction *instruction = &c->code[value];
  if (instruction->action != HOP_DO_CONSTANT) return instruction->dtype == dtype;
  int64_t least, greatest, number = (int64_t)instruction->bits;
  hop_integer_range(dtype, &least, &greatest);
  return number >= least && number <= greatest;
}

/* Whether an operation's result may not fit in its operands' dtype. */
static bool may_wrap(hop_operation operation) {
  return operation == HOP_ADD || operation == HOP_SUBTRACT || operation == HOP_MULTIPLY ||
         operation == HOP_NEGATE || operation == HOP_ABS || operation == HOP_LEFT_SHIFT;
}

/* Whether there is a loop on a narrow dtype, and the operands fit. If so, this emits it. */
static bool emit_narrow(compiler *c, hop_operation operation, hop_dtype dtype, int a, int b) {
  hop_loop *loop = c->formula->loops->narrow[dtype][operation];
  if (!loop || !fits(c, a, dtype) || !fits(c, b, dtype)) return false;
  int operands[] = {convert(c, a, dtype), 0};
  operands[1] = convert(c, b, dtype);
  emit_loop(c, loop, hop_is_test(operation) ? HOP_BOOL : dtype, hop_arity(operation), operands);
  return true;
}

static bool counts_columns(const compiler *c, const hop_node *node) {
  enum { EXACT_IN_FLOAT32 = 1 << 24 };
  if (node->operation != HOP_COUNTER || hop_axes_of(c->plan, node->form) != innermost_of(c))
    return false;
  int64_t low, high;
  hop_form_range(c->plan, node->form, &low, &high);
  return low > -EXACT_IN_FLOAT32 && high < EXACT_IN_FLOAT32;
}

/* Whether a test sets the column against a row's integer, as a label or a mask does. If so, this
 * emits it in float32, which has links. An integer that is rounded stays beyond every column. */
static bool emit_column_test(compiler *c, const hop_node *test) {
  hop_loop *loop = c->formula->loops->compute[test->operation][HOP_FLOAT32];
  if (!loop || !hop_is_test(test->operation) || hop_arity(test->operation) != 2) return false;
  const int side = counts_columns(c, &c->plan->nodes[test->b]);
  const hop_node *counter = &c->plan->nodes[side ? test->b : test->a];
  if (!counts_columns(c, counter)) return false;
  const int limit = value_of(c, side ? test->a : test->b);
  if (c->code[limit].axes & innermost_of(c)) return false;
  int operands[2];
  operands[!side] = convert(c, convert(c, limit, HOP_INT64), HOP_FLOAT32);
  emit(c, HOP_DO_COUNT, HOP_FLOAT32, innermost_of(c), 0, NULL)->node = counter;
  operands[side] = latest(c);
  emit_loop(c, loop, HOP_BOOL, 2, operands);
  return true;
}

static int emit_operation(compiler *c, const hop_node *node) {
  hop_operation operation = node->operation;
  if (emit_column_test(c, node)) return allow_link(c, operation, HOP_FLOAT32);
  hop_operation_kind kind = hop_operations[operation].kind;
  hop_loop *const *loops = c->formula->loops->compute[operation];
  const bool is_draw = kind == HOP_KIND_DRAW;
  const int arity = is_draw ? 2 : hop_arity(operation), a = value_of(c, node->a);
  int b = is_draw      ? emit_constant(c, HOP_INT64, node->number)
          : arity == 2 ? value_of(c, node->b)
                       : a;
  hop_dtype narrow = c->code[c->code[a].action == HOP_DO_CONSTANT ? b : a].dtype;
  if ((hop_is_float(narrow) || !may_wrap(operation)) && emit_narrow(c, operation, narrow, a, b))
    return latest(c);
  hop_dtype dtype = c->code[a].dtype;
  if (dtype != c->code[b].dtype || !loops[dtype])
    dtype = loops[HOP_BOOL] ? HOP_BOOL : c->plan->nodes[node->a].type;
  int operands[] = {convert(c, a, dtype), 0};
  operands[1] = convert(c, b, dtype);

  c->formula->cost += kind == HOP_KIND_FUNCTION ? 16 : is_draw || operation == HOP_POWER ? 64 : 0;
  if (operation == HOP_UNIFORM || operation == HOP_NORMAL)
    return convert(c, emit_loop(c, loops[dtype], HOP_FLOAT64, arity, operands), node->type);
  hop_loop *loop = loops[dtype];
  if (node->is_coarse && dtype == HOP_FLOAT32 && operation == HOP_EXP)
    loop = c->formula->loops->coarse_exp;
  if (node->is_coarse && dtype == HOP_FLOAT32 && operation == HOP_SIGMOID)
    loop = c->formula->loops->coarse_sigmoid;
  emit_loop(c, loop, hop_is_test(operation) ? HOP_BOOL : node->type, arity, operands);
  return allow_link(c, operation, dtype);
}

static int emit_wrap(compiler *c, const hop_node *node) {
  const hop_node *inner = &c->plan->nodes[node->a];
  if (may_wrap(inner->operation)) {
    int a = value_of(c, inner->a), b = hop_arity(inner->operation) == 2 ? value_of(c, inner->b) : a;
    if (emit_narrow(c, inner->operation, node->dtype, a, b)) return latest(c);
  }
  int value = value_of(c, node->a);
  if (c->code[value].dtype == node->dtype) return value;
  value = convert(c, value, HOP_INT64);
  return emit_loop(c, c->formula->loops->wrap[node->dtype], node->dtype, 1, &value);
}

static hop_axis_set reduced_axes(const compiler *c) { return hop_axes_with(c->plan, HOP_REDUCED); }

/* A sum is recalled as the double that it was added up in. */
static int emit_recall(compiler *c, const hop_node *node, struct hop_recall recall) {
  const bool is_fold = node->operation == HOP_FOLD;
  const hop_dtype dtype = (hop_dtype)recall.dtype;
  emit(c, HOP_DO_RECALL, dtype, c->formula->axes & ~(is_fold ? reduced_axes(c) : 0), 0, NULL)
      ->port = (uint8_t)recall.port;
  return is_fold && dtype == HOP_FLOAT64 ? convert(c, latest(c), node->type) : latest(c);
}

static int emit_node(compiler *c, const hop_node *node) {
  int a;
  switch (node->operation) {
  case HOP_READ: return emit_read(c, node);
  case HOP_COUNTER:
    emit(c, HOP_DO_COUNT, HOP_INT64, hop_axes_of(c->plan, node->form), 0, NULL)->node = node;
    return latest(c);
  case HOP_CONSTANT: return emit_constant(c, node->type, node->number);
  case HOP_CAST: return value_as(c, node->a, node->dtype);
  case HOP_WRAP: return emit_wrap(c, node);
  case HOP_INDEX:
    a = value_as(c, node->a, HOP_INT64);
    emit(c, HOP_DO_INDEX, HOP_INT64, c->code[a].axes, 1, &a)->node = node;
    return latest(c);
  case HOP_WHERE: return emit_where(c, node, HOP_ANY_DTYPE);
  default: return emit_operation(c, node);
  }
}

static bool is_recalled(const compiler *c, int node) {
  return c->recalls[node].port != HOP_NO_PORT;
}

static int value_of(compiler *c, int number) {
  const hop_node *node = &c->plan->nodes[number];
  if (c->values[number] == NONE)
    c->values[number] = (int16_t)(is_recalled(c, number) ? emit_recall(c, node, c->recalls[number])
                                                         : emit_node(c, node));
  return c->values[number];
}

/* Gives an instruction of this pass. */
static int emit_result(compiler *c, int number, hop_dtype wanted, hop_axis_set axes) {
  const hop_node *node = &c->plan->nodes[number];
  int value;
  if (node->operation == HOP_WHERE && c->values[number] == NONE && !is_recalled(c, number) &&
      wanted != HOP_ANY_DTYPE)
    value = convert(c, emit_where_equal(c, node, wanted) ? latest(c) : emit_where(c, node, wanted),
                    wanted);
  else
    value = wanted == HOP_ANY_DTYPE ? value_of(c, number) : value_as(c, number, wanted);
  if (c->code[value].axes != axes || value < c->first) value = emit_spread(c, value, axes);
  c->code[value].is_result = true;
  return value;
}

int hop_emit_whole(compiler *c, int node, hop_dtype wanted) {
  int value = emit_result(c, node, wanted, c->formula->axes);
  c->code[value].is_whole = true;
  return value;
}

void hop_emit_store(compiler *c, int node, const hop_operand *destination, hop_axis_set axes) {
  int value = emit_result(c, node, destination->tensor->dtype, axes);
  if (c->code[value].destination) value = emit_spread(c, value, axes);
  hop_instruction *stored = &c->code[value];
  stored->destination = destination;
  stored->is_result = true;
  stored->is_whole |= stored->action != HOP_DO_LOOP;
}

void hop_begin_pass(compiler *c) {
  hop_cpu_formula *formula = c->formula;
  c->first = formula->count;
  if (formula->pass_count) {
    formula->passes[formula->pass_count - 1].end = c->first;
    const hop_axis_set reduced = formula->axes & reduced_axes(c);
    for (int16_t *value = c->values; value < c->values + c->plan->node_count; value++)
      if (*value != NONE && (!reduced || c->code[*value].axes & reduced)) *value = NONE;
  }
  hop_cpu_pass *pass = &formula->passes[formula->pass_count++];
  pass->first = c->first;
  pass->strip_loops = pass->fetch_count = 0;
}

static bool reads_what_it_stores(const hop_plan *plan) {
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
      if (piece->source.tensor == store->destination.tensor) return true;
  return false;
}

void hop_begin_formula(compiler *c, hop_cpu_formula *formula, const hop_plan *plan) {
  formula->plan = c->plan = plan;
  formula->loops = hop_cpu_of(plan)->loops;
  formula->axes = 0;
  for (int axis = 0; axis < plan->rank; axis++)
    formula->axes |= (hop_axis_set)(plan->length[axis] > 1 && plan->role[axis] != HOP_ROW) << axis;
  formula->innermost = plan->rank - 1;
  formula->goes_by_rows =
      plan->length[plan->rank - 1] >= LONG_ROW && plan->skeleton != HOP_SEGMENT_SUM;
  formula->streams = false;
  formula->is_in_place = plan->skeleton == HOP_ROWS && reads_what_it_stores(plan);
  formula->cost = formula->pass_count = formula->count = 0;
  c->formula = formula;
  c->code = formula->instructions;
  memset(c->values, NONE, plan->node_count * sizeof *c->values);
  memset(c->recalls, HOP_NO_PORT, plan->node_count * sizeof *c->recalls);
  hop_begin_pass(c);
}

hop_dtype hop_cpu_compile(hop_cpu_formula *formula, const hop_plan *plan, hop_dtype wanted) {
  compiler c;
  hop_begin_formula(&c, formula, plan);
  int result = hop_emit_whole(&c, plan->node_count - 1, wanted);
  if (result != latest(&c)) {
    result = emit_spread(&c, result, formula->axes);
    c.code[result].is_result = c.code[result].is_whole = true;
  }
  hop_end_formula(formula);
  return c.code[result].dtype;
}
