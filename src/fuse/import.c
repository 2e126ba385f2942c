/* Turns an op's plan into a stage. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "fuse/program.h"

typedef struct importer {
  hop_program *program;
  const hop_plan *plan;
  hop_stage *draft;
  hop_status status;
} importer;

static hop_term plain_term(const importer *im, int kind, hop_dtype type, int link) {
  hop_term term = hop_new_term(kind, type, link, HOP_NONE, HOP_NONE);
  term.op = im->plan->op;
  return term;
}

static hop_term form_term(const importer *im, int kind, const hop_form *form, int link) {
  hop_term term = plain_term(im, kind, HOP_INT64, link);
  term.form.base = form->base;
  for (int axis = 0, own = 0; axis < im->plan->rank; axis++)
    if (im->plan->length[axis] > 1) term.form.step[own++] = form->step[axis];
  return term;
}

static hop_term operand_term(importer *im, int kind, hop_operand operand, int link) {
  hop_term term = form_term(im, kind, operand.offset, link);
  term.form.base += operand.tensor->offset;
  term.dtype = operand.tensor->dtype;
  if (im->status == HOP_OK) im->status = hop_find_buffer(im->program, operand.tensor, &term.buffer);
  return term;
}

static int add_bounds(importer *im, const hop_form *bound) {
  if (!bound) return HOP_NONE;
  hop_term term = form_term(im, HOP_BOUND, bound, add_bounds(im, bound->next_bound));
  term.number = bound->limit;
  return hop_add_term(im->draft, term);
}

static int add_picks(importer *im, hop_operand indices, int64_t limit) {
  if (!indices.tensor) return HOP_NONE;
  hop_term term = operand_term(im, HOP_PICKS, indices, HOP_NONE);
  term.number = limit;
  return hop_add_term(im->draft, term);
}

static int add_pieces(importer *im, const hop_piece *piece) {
  if (!piece) return HOP_NONE;
  hop_term term = piece->source.tensor ? operand_term(im, HOP_PIECE, piece->source, HOP_NONE)
                                       : plain_term(im, HOP_PIECE, HOP_INT64, HOP_NONE);
  term.link[HOP_ITS_BOUNDS] = add_bounds(im, piece->bounds);
  if (piece->bounds) term.link[HOP_ITS_BELOW] = add_pieces(im, piece->below);
  term.link[HOP_ITS_PICKS] = add_picks(im, piece->indices, piece->index_limit);
  term.number = piece->index_step;
  return hop_add_term(im->draft, term);
}

/* A plan's key is that of the context's latest draw. */
static int add_key(importer *im) {
  hop_program *program = im->program;
  int key = HOP_NONE;
  if (im->status == HOP_OK) im->status = hop_add_buffer(program, HOP_RANDOM_KEY, 0, &key);
  if (im->status == HOP_OK)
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
  term->link[1] = hop_add_term(draft, constant);
}

static int add_node(importer *im, const hop_node *node, const int *moved) {
  hop_term term = node->operation == HOP_COUNTER
                      ? form_term(im, HOP_COUNTER, node->form, HOP_NONE)
                      : plain_term(im, node->operation, node->type, HOP_NONE);
  const int operands[] = {node->a, node->b, node->c};
  for (int i = 0; i < hop_arity(node->operation); i++) term.link[i] = moved[operands[i]];
  term.dtype = node->dtype;
  term.is_coarse = node->is_coarse && node->operation > HOP_ABS; /* so that equal reads merge */
  if (node->operation == HOP_READ) {
    term.link[0] = add_pieces(im, node->top);
    term.number = (int64_t)node->fill;
  } else if (node->operation == HOP_RANDOM) {
    term.buffer = add_key(im);
  } else {
    term.number = node->number.integer;
  }
  simplify(im->draft, &term);
  return hop_add_term(im->draft, term);
}

static int add_store(importer *im, hop_operand output, int value) {
  hop_term store = operand_term(im, HOP_STORE, output, value);
  store.type = hop_compute_type(store.dtype);
  hop_add_term(im->draft, store);
  return store.buffer;
}

static void add_results(importer *im, int value) {
  const hop_plan *plan = im->plan;
  hop_stage *draft = im->draft;
  if (plan->skeleton != HOP_MAP) {
    hop_term fold = plain_term(im, HOP_FOLD, draft->terms[value].type, value);
    fold.link[1] = add_picks(im, plan->indices, plan->axes[HOP_ROW].size);
    fold.number = plan->reducer;
    value = hop_add_term(draft, fold);
  } else if (draft->terms[value].kind == HOP_READ) { /* a conversion that the user asked for */
    value = hop_add_as_stored(draft, value, plan->output.tensor->dtype, true);
  }
  if (plan->position) value = hop_add_term(draft, form_term(im, HOP_PLACE, plan->position, value));
  int output = add_store(im, plan->output, value);
  if (plan->ties.tensor)
    add_store(im, plan->ties, hop_add_term(draft, plain_term(im, HOP_TIES, HOP_INT64, value)));
  /* A gather that moves nothing has a plan for its check alone. */
  if (im->status == HOP_OK && hop_count_terms(draft, HOP_INDEX))
    im->program->buffers[output].is_pinned = true;
}

hop_stage *hop_import_plan(hop_program *program, hop_plan *plan) {
  hop_arrange(plan, plan->output.offset, plan->skeleton == HOP_REDUCE ? HOP_REDUCED : HOP_KEPT);
  hop_space space = {0};
  for (int axis = 0; axis < plan->rank; axis++) {
    if (plan->length[axis] == 1) continue;
    space.role[space.rank] = plan->role[axis];
    space.length[space.rank++] = plan->length[axis];
  }
  importer im = {program, plan, hop_new_draft(&space), HOP_OK};
  if (!im.draft) return NULL;
  int moved[HOP_MAX_NODES] = {0};
  for (int n = 0; n < plan->node_count; n++) moved[n] = add_node(&im, &plan->nodes[n], moved);
  add_results(&im, moved[plan->node_count - 1]);
  im.draft->is_spoilt |= im.status != HOP_OK;
  return hop_finish_draft(im.draft);
}
