#include "core/plan.h"

#include <math.h>
#include <string.h>

#include "core/tracer.h"

void hop_plan_begin(hop_plan *plan, const char *op, hop_skeleton skeleton, const hop_shape *space) {
  plan->op = op;
  plan->skeleton = skeleton;
  plan->reducer = HOP_SUM;
  plan->output = plan->ties = plan->indices = plan->initial = (hop_operand){0};
  plan->position = NULL;
  plan->has_overflowed = false;
  plan->rank = plan->form_count = plan->piece_count = plan->node_count = plan->store_count = 0;
  for (int axis = 0; axis < space->rank; axis++) hop_add_axis(plan, space->length[axis], HOP_KEPT);
}

void hop_plan_map(hop_plan *plan, const char *op, const hop_tensor *output) {
  hop_plan_begin(plan, op, HOP_MAP, &output->shape);
  plan->output = hop_add_operand(plan, output, output->shape.rank);
}

static int take_place(hop_plan *plan, int *count, int most) {
  if (*count < most) return (*count)++;
  plan->has_overflowed = true;
  return most - 1;
}

int hop_add_axis(hop_plan *plan, int64_t length, hop_role role) {
  int axis = take_place(plan, &plan->rank, HOP_MAX_AXES);
  plan->length[axis] = length;
  plan->role[axis] = role;
  return axis;
}

hop_form *hop_add_form(hop_plan *plan, int64_t base) {
  hop_form *form = &plan->forms[take_place(plan, &plan->form_count, HOP_MAX_FORMS)];
  *form = (hop_form){.base = base};
  return form;
}

hop_form *hop_add_bound(hop_plan *plan, hop_piece *piece, int64_t base, int64_t limit) {
  hop_form *bound = hop_add_form(plan, base);
  bound->is_bound = true;
  bound->limit = limit;
  bound->next_bound = piece->bounds;
  piece->bounds = bound;
  return bound;
}

hop_operand hop_add_operand(hop_plan *plan, const hop_tensor *tensor, int axes) {
  hop_form *offset = hop_add_form(plan, 0);
  for (int axis = 0; axis < axes; axis++) offset->step[axis] = hop_step(tensor, axis);
  return (hop_operand){tensor, offset};
}

int hop_add_node(hop_plan *plan, hop_node node) {
  int place = take_place(plan, &plan->node_count, HOP_MAX_NODES);
  plan->nodes[place] = node;
  return place;
}

int hop_add_fill(hop_plan *plan, hop_dtype dtype, uint64_t bits) {
  return hop_add_node(plan, (hop_node){.operation = HOP_READ,
                                       .type = hop_compute_type(dtype),
                                       .dtype = dtype,
                                       .fill = bits});
}

hop_piece *hop_add_loose_piece(hop_plan *plan) {
  hop_piece *piece = &plan->pieces[take_place(plan, &plan->piece_count, HOP_MAX_PIECES)];
  *piece = (hop_piece){0};
  return piece;
}

hop_piece *hop_add_piece(hop_plan *plan, int read, hop_operand source) {
  hop_piece *piece = hop_add_loose_piece(plan);
  piece->source = source;
  piece->below = plan->nodes[read].top;
  plan->nodes[read].top = piece;
  return piece;
}

int hop_add_read(hop_plan *plan, hop_operand source) {
  int read = hop_add_fill(plan, source.tensor->dtype, 0);
  hop_add_piece(plan, read, source);
  return read;
}

int hop_add_counter(hop_plan *plan, hop_form *form) {
  return hop_add_node(
      plan,
      (hop_node){.operation = HOP_COUNTER, .type = HOP_INT64, .dtype = HOP_INT64, .form = form});
}

int hop_add_position(hop_plan *plan) {
  hop_form *position = hop_add_form(plan, 0);
  int64_t step = 1;
  for (int axis = plan->rank - 1; axis >= 0; axis--) {
    position->step[axis] = step;
    step *= plan->length[axis];
  }
  return hop_add_counter(plan, position);
}

int hop_add_constant(hop_plan *plan, hop_dtype type, hop_number number) {
  return hop_add_node(plan, (hop_node){.operation = HOP_CONSTANT, .type = type, .number = number});
}

int hop_add_int64(hop_plan *plan, int64_t constant) {
  return hop_add_constant(plan, HOP_INT64, (hop_number){.integer = constant});
}

int hop_add_float64(hop_plan *plan, double constant) {
  return hop_add_constant(plan, HOP_FLOAT64, (hop_number){.real = constant});
}

int hop_add_binary(hop_plan *plan, hop_operation operation, int a, int b) {
  hop_dtype type = hop_is_test(operation) ? HOP_INT64 : plan->nodes[a].type;
  return hop_add_node(plan, (hop_node){.operation = operation, .type = type, .a = a, .b = b});
}

int hop_add_unary(hop_plan *plan, hop_operation operation, int a) {
  return hop_add_binary(plan, operation, a, a);
}

int hop_add_where(hop_plan *plan, int condition, int chosen, int otherwise) {
  return hop_add_node(plan, (hop_node){.operation = HOP_WHERE,
                                       .type = plan->nodes[chosen].type,
                                       .a = condition,
                                       .b = chosen,
                                       .c = otherwise});
}

int hop_add_cast(hop_plan *plan, int a, hop_dtype dtype) {
  return hop_add_node(
      plan,
      (hop_node){.operation = HOP_CAST, .type = hop_compute_type(dtype), .a = a, .dtype = dtype});
}

bool hop_moves_along(const hop_plan *plan, const hop_form *form, hop_role role) {
  for (int axis = 0; axis < plan->rank; axis++)
    if (plan->role[axis] == role && plan->length[axis] > 1 && form->step[axis]) return true;
  return false;
}

bool hop_reads_along(const hop_plan *plan, const hop_node *node, hop_role role) {
  if (node->operation == HOP_COUNTER) return hop_moves_along(plan, node->form, role);
  for (const hop_piece *piece = node->operation == HOP_READ ? node->top : NULL; piece;
       piece = piece->below) {
    if (piece->source.tensor && hop_moves_along(plan, piece->source.offset, role)) return true;
    if (piece->indices.tensor && hop_moves_along(plan, piece->indices.offset, role)) return true;
    for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound)
      if (hop_moves_along(plan, bound, role)) return true;
  }
  return false;
}

bool hop_is_copy(const hop_plan *plan) {
  return plan->skeleton == HOP_MAP && plan->node_count == 1 &&
         plan->nodes[0].operation == HOP_READ && plan->nodes[0].dtype == plan->output.tensor->dtype;
}

void hop_form_range(const hop_plan *plan, const hop_form *form, int64_t *low, int64_t *high) {
  *low = *high = form->base;
  for (int axis = 0; axis < plan->rank; axis++) {
    int64_t span = form->step[axis] * (plan->length[axis] - 1);
    *(span < 0 ? low : high) += span;
  }
}

static bool is_empty(const hop_plan *plan) {
  for (int axis = 0; axis < plan->rank; axis++)
    if (!plan->length[axis]) return true;
  return false;
}

static void note_write(hop_operand operand) {
  if (operand.tensor) operand.tensor->storage->version++;
}

static hop_status check_work(hop_context *context, const hop_plan *plan) {
  /* A segmented sum goes once through its terms and once through its output, not through both. */
  double size[HOP_ROLE_COUNT] = {1, 1, 1, 1};
  for (int axis = 0; axis < plan->rank; axis++)
    size[plan->role[axis]] *= (double)plan->length[axis];
  return hop_check_work(context,
                        size[HOP_BATCH] * size[HOP_KEPT] * fmax(size[HOP_ROW], size[HOP_REDUCED]));
}

hop_status hop_run(hop_queue *queue, hop_plan *plans, int count) {
  hop_context *context = queue->context;
  if (hop_is_cancelled(context)) return hop_cancelled(context);
  hop_plan *ready[HOP_MAX_PLANS];
  int ready_count = 0;
  for (hop_plan *plan = plans; plan < plans + count; plan++) {
    if (plan->has_overflowed) return hop_refuse(context, "the work is too intricate for one plan");
    if (is_empty(plan)) continue;
    if (context->limits.elements) HOP_TRY(check_work(context, plan));
    note_write(plan->output);
    note_write(plan->ties);
    for (int i = 0; i < plan->store_count; i++) note_write(plan->stores[i].destination);
    hop_tracer *tracer = context->tracer;
    if (tracer && tracer->record_plan) {
      HOP_TRY(tracer->record_plan(tracer, queue, plan));
      continue;
    }
    hop_arrange_for_running(plan);
    ready[ready_count++] = plan;
  }
  return ready_count ? queue->backend->run(queue, ready, ready_count) : HOP_OK;
}
