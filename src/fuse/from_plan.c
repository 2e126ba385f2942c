/* Turns an op's plan into a stage. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "fuse/program.h"

typedef struct translation {
  hop_program *program;
  const hop_plan *plan;
  hop_stage *draft;
  hop_status status;
} translation;

static hop_term plain_term(const translation *tr, int kind, hop_dtype type, int link) {
  hop_term term = hop_new_term(kind, type, link, HOP_NONE, HOP_NONE);
  term.op = tr->plan->op;
  return term;
}

static hop_term form_term(const translation *tr, int kind, const hop_form *form, int link) {
  hop_term term = plain_term(tr, kind, HOP_INT64, link);
  term.form.base = form->base;
  for (int axis = 0, own = 0; axis < tr->plan->rank; axis++)
    if (tr->plan->length[axis] > 1) term.form.step[own++] = form->step[axis];
  return term;
}

static hop_term operand_term(translation *tr, int kind, hop_operand operand, int link) {
  hop_term term = form_term(tr, kind, operand.offset, link);
  term.form.base += operand.tensor->offset;
  term.dtype = operand.tensor->dtype;
  if (tr->status == HOP_OK) tr->status = hop_find_buffer(tr->program, operand.tensor, &term.buffer);
  return term;
}

static int add_bounds(translation *tr, const hop_form *bound) {
  if (!bound) return HOP_NONE;
  hop_term term = form_term(tr, HOP_BOUND, bound, add_bounds(tr, bound->next_bound));
  term.number = bound->limit;
  return hop_add_term(tr->draft, &term);
}

static int add_picks(translation *tr, hop_operand indices, int64_t limit) {
  if (!indices.tensor) return HOP_NONE;
  hop_term term = operand_term(tr, HOP_PICKS, indices, HOP_NONE);
  term.number = limit;
  return hop_add_term(tr->draft, &term);
}

static int add_pieces(translation *tr, const hop_piece *piece) {
  if (!piece) return HOP_NONE;
  hop_term term = piece->source.tensor ? operand_term(tr, HOP_PIECE, piece->source, HOP_NONE)
                                       : plain_term(tr, HOP_PIECE, HOP_INT64, HOP_NONE);
  term.link[HOP_ITS_BOUNDS] = add_bounds(tr, piece->bounds);
  if (piece->bounds) term.link[HOP_ITS_BELOW] = add_pieces(tr, piece->below);
  term.link[HOP_ITS_PICKS] = add_picks(tr, piece->indices, piece->index_limit);
  term.number = piece->index_step;
  return hop_add_term(tr->draft, &term);
}

/* A plan's key is that of the context's latest draw. */
static int add_key(translation *tr) {
  hop_program *program = tr->program;
  int key = HOP_NONE;
  if (tr->status == HOP_OK) tr->status = hop_add_buffer(program, HOP_RANDOM_KEY, 0, &key);
  if (tr->status == HOP_OK)
    program->buffers[key].place = (int64_t)(program->context->draws - 1 - program->first_draw);
  return key;
}

/* Dividing by a power of two is the same as multiplying by its reciprocal, which costs far less. */
static void simplify(hop_stage *draft, hop_term *term) {
  if (term->kind != HOP_DIVIDE || draft->terms[term->link[1]].kind != HOP_CONSTANT) return;
  hop_term constant = draft->terms[term->link[1]];
  hop_number divisor = {.integer = constant.number};
  int exponent;
  if (fabs(frexp(divisor.real, &exponent)) != 0.5 || abs(exponent) > FLT_MAX_EXP - 8) return;
  constant.number = (hop_number){.real = 1 / divisor.real}.integer;
  term->kind = HOP_MULTIPLY;
  term->link[1] = hop_add_term(draft, &constant);
}

static int add_node(translation *tr, const hop_node *node, const int *moved) {
  hop_term term = node->operation == HOP_COUNTER
                      ? form_term(tr, HOP_COUNTER, node->form, HOP_NONE)
                      : plain_term(tr, node->operation, node->type, HOP_NONE);
  const int operands[] = {node->a, node->b, node->c};
  for (int i = 0; i < HOP_LINKS && i < hop_arity(node->operation); i++)
    term.link[i] = moved[operands[i]];
  term.dtype = node->dtype;
  term.is_coarse = node->is_coarse && hop_may_be_coarse(node->operation); /* so that others merge */
  if (node->operation == HOP_READ) {
    term.link[0] = add_pieces(tr, node->top);
    term.number = (int64_t)node->fill;
  } else if (node->operation == HOP_RANDOM) {
    term.buffer = add_key(tr);
  } else {
    term.number = node->number.integer;
  }
  simplify(tr->draft, &term);
  return hop_add_term(tr->draft, &term);
}

static void add_store(translation *tr, hop_operand output, int value) {
  hop_term store = operand_term(tr, HOP_STORE, output, value);
  store.type = hop_compute_type(store.dtype);
  if (tr->status == HOP_OK) tr->status = hop_rename_store(tr->program, tr->draft, &store);
  hop_add_term(tr->draft, &store);
}

static void add_results(translation *tr, int value) {
  const hop_plan *plan = tr->plan;
  hop_stage *draft = tr->draft;
  if (plan->skeleton != HOP_MAP) {
    hop_term fold = plain_term(tr, HOP_FOLD, draft->terms[value].type, value);
    fold.link[1] = add_picks(tr, plan->indices, plan->axes[HOP_ROW].size);
    if (plan->initial.tensor) {
      hop_term initial = operand_term(tr, HOP_INITIAL, plan->initial, HOP_NONE);
      fold.link[2] = hop_add_term(draft, &initial);
    }
    fold.number = plan->reducer;
    fold.is_coarse =
        hop_result_node(plan)->is_coarse && hop_result_node(plan)->operation == HOP_READ;
    value = hop_add_term(draft, &fold);
  } else if (draft->terms[value].kind == HOP_READ) { /* a conversion that the user asked for */
    value = hop_add_as_stored(draft, value, plan->output.tensor->dtype, true);
  }
  if (plan->position) {
    hop_term place = form_term(tr, HOP_PLACE, plan->position, value);
    value = hop_add_term(draft, &place);
  }
  add_store(tr, plan->output, value);
  if (plan->ties.tensor) {
    hop_term ties = plain_term(tr, HOP_TIES, HOP_INT64, value);
    add_store(tr, plan->ties, hop_add_term(draft, &ties));
  }
}

static void add_stores(translation *tr, const int *moved) {
  const hop_plan *plan = tr->plan;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    add_store(tr, store->destination, moved[store->node]);
}

hop_stage *hop_stage_from_plan(hop_program *program, hop_plan *plan) {
  bool has_rows = plan->skeleton == HOP_REDUCE || plan->skeleton == HOP_SCAN;
  hop_arrange(plan, plan->output.offset, has_rows ? HOP_REDUCED : HOP_KEPT);
  hop_space space = {0};
  for (int axis = 0; axis < plan->rank; axis++) {
    if (plan->length[axis] == 1) continue;
    space.role[space.rank] = plan->role[axis];
    space.length[space.rank++] = plan->length[axis];
  }
  translation tr = {program, plan, hop_begin_draft(program, &space), HOP_OK};
  if (!tr.draft) return NULL;
  int moved[HOP_MAX_NODES];
  for (int n = 0; n < plan->node_count; n++) moved[n] = add_node(&tr, &plan->nodes[n], moved);
  if (plan->store_count)
    add_stores(&tr, moved);
  else
    add_results(&tr, moved[plan->node_count - 1]);
  return tr.status == HOP_OK && !tr.draft->is_invalid ? hop_finish_draft(tr.draft) : NULL;
}
