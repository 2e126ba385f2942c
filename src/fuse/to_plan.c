/* Turns a stage back into a plan, under the plainest skeleton that will do. */
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "fuse/program.h"

/* ---- The outline: what kind of plan a stage makes ---- */

typedef struct outline {
  hop_skeleton skeleton;
  const char *op;
  const hop_term *lead; /* the piece that moves the most bytes, which launch rules follow */
  int store_count;
  const hop_term *stores[HOP_MAX_STORES];
} outline;

/* A store converts by itself. */
static const hop_term *stored_value(const hop_stage *stage, const hop_term *store) {
  const hop_term *value = hop_linked(stage, store, 0);
  bool is_needless =
      value->kind == HOP_CAST && value->dtype == store->dtype && !hop_sums_rows(store);
  return is_needless ? hop_linked(stage, value, 0) : value;
}

/* What a store takes, or the fold whose extreme's position it takes. */
static const hop_term *stored_fold(const hop_stage *stage, const hop_term *store) {
  const hop_term *value = stored_value(stage, store);
  return value->kind == HOP_PLACE ? hop_linked(stage, value, 0) : value;
}

static bool is_per_row(const hop_space *space, const hop_term *store) {
  for (int axis = 0; axis < space->rank; axis++)
    if (space->role[axis] == HOP_REDUCED && store->form.step[axis]) return false;
  return true;
}

/* Whether the stage is one fold, which is stored as it is, with its ties or as its position. */
static bool is_reduction(const hop_stage *stage, const outline *o) {
  return stored_fold(stage, o->stores[0])->kind == HOP_FOLD &&
         hop_count_terms(stage, HOP_FOLD) == 1 && !hop_sums_rows(o->stores[0]) &&
         is_per_row(&stage->space, o->stores[0]) &&
         o->store_count <= 1 + hop_count_terms(stage, HOP_TIES);
}

static hop_skeleton plainest_skeleton(const hop_stage *stage, const outline *o) {
  if (hop_has_term(stage, HOP_RUNNING)) return HOP_SCAN;
  if (!hop_has_term(stage, HOP_FOLD)) return o->store_count == 1 ? HOP_MAP : HOP_ROWS;
  if (!is_reduction(stage, o)) return HOP_ROWS;
  return hop_linked(stage, stored_fold(stage, o->stores[0]), 1) ? HOP_SEGMENT_SUM : HOP_REDUCE;
}

static const hop_term *find_lead(const hop_stage *stage) {
  const hop_term *lead = NULL;
  int64_t most = 0;
  HOP_EACH_TERM(term, stage) {
    if (term->kind != HOP_PIECE || term->buffer == HOP_NONE) continue;
    int64_t bytes = hop_term_reach(stage, term) * (int64_t)hop_dtype_size(term->dtype);
    if (bytes > most) lead = term;
    most = hop_max(most, bytes);
  }
  return lead;
}

/* Returns false if no plan could hold the stage. */
static bool find_outline(const hop_stage *stage, outline *o) {
  const char *checker = NULL; /* a plan has only one name to report a bad index under */
  o->store_count = 0;
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && o->store_count == HOP_MAX_STORES) return false;
    if (term->kind == HOP_STORE) o->stores[o->store_count++] = term;
    if (term->kind != HOP_PICKS && term->kind != HOP_INDEX) continue;
    if (checker && checker != term->op) return false;
    checker = term->op;
  }
  if (!o->store_count) return false;
  o->op = checker ? checker : o->stores[0]->op;
  o->skeleton = plainest_skeleton(stage, o);
  o->lead = find_lead(stage);
  return o->lead || o->skeleton == HOP_MAP;
}

/* ---- The plan ---- */

typedef struct translation {
  hop_program *program;
  const hop_stage *stage;
  hop_plan *plan;
  const hop_term *lead; /* until it has become the plan's first piece */
  int *node_of;         /* for each term, counted from 1 */
  bool has_failed;
} translation;

static hop_form *add_form(translation *tr, const hop_term *term) {
  hop_form *form = hop_add_form(tr->plan, term->form.base);
  memcpy(form->step, term->form.step, sizeof form->step);
  return form;
}

static hop_operand add_operand(translation *tr, const hop_term *term) {
  if (!term || term->buffer == HOP_NONE) return (hop_operand){0};
  hop_buffer *buffer = &tr->program->buffers[term->buffer];
  buffer->whole.storage = &buffer->storage;
  return (hop_operand){&buffer->whole, add_form(tr, term)};
}

static hop_piece *add_pieces(translation *tr, const hop_term *term, bool is_top) {
  if (!term) return NULL;
  hop_plan *plan = tr->plan;
  hop_piece *place = term == tr->lead ? plan->pieces : hop_add_loose_piece(plan);
  if (term == tr->lead) tr->lead = NULL;
  hop_piece piece = {.source = add_operand(tr, term)};
  for (const hop_term *t = hop_linked(tr->stage, term, HOP_ITS_BOUNDS); t;
       t = hop_linked(tr->stage, t, 0)) {
    hop_form *bound = add_form(tr, t);
    bound->is_bound = true;
    bound->limit = t->number;
    bound->next_bound = piece.bounds;
    piece.bounds = bound;
  }
  piece.below = add_pieces(tr, hop_linked(tr->stage, term, HOP_ITS_BELOW), false);
  const hop_term *picks = hop_linked(tr->stage, term, HOP_ITS_PICKS);
  if (picks) {
    tr->has_failed |= !is_top || piece.bounds || piece.below;
    piece.indices = add_operand(tr, picks);
    piece.index_limit = picks->number;
    piece.index_step = term->number;
  }
  *place = piece;
  return place;
}

static int add_node(translation *tr, const hop_term *term) {
  int *known = &tr->node_of[term - tr->stage->terms];
  if (*known) return *known - 1;
  if (hop_is_dead_cast(tr->stage, term)) return add_node(tr, hop_linked(tr->stage, term, 0));
  hop_node node = {.operation = term->kind,
                   .type = term->type,
                   .is_coarse = term->is_coarse,
                   .dtype = term->dtype};
  int *operands[] = {&node.a, &node.b, &node.c};
  for (int i = 0; i < hop_arity(node.operation); i++)
    *operands[i] = add_node(tr, hop_linked(tr->stage, term, i));
  if (term->kind == HOP_READ) {
    node.top = add_pieces(tr, hop_linked(tr->stage, term, 0), true);
    node.fill = term->number;
  } else if (term->kind == HOP_COUNTER) {
    node.form = add_form(tr, term);
  } else if (term->kind == HOP_RANDOM) {
    node.number.integer = (intptr_t)tr->program->buffers[term->buffer].storage.data;
  } else {
    node.number.integer = term->number;
  }
  int place = hop_add_node(tr->plan, node);
  *known = place + 1;
  return place;
}

static void add_reduction(translation *tr, const hop_term *const *stores, int count) {
  hop_plan *plan = tr->plan;
  const hop_term *value = stored_value(tr->stage, stores[0]);
  const hop_term *fold = stored_fold(tr->stage, stores[0]);
  plan->indices = add_operand(tr, hop_linked(tr->stage, fold, 1));
  plan->initial = add_operand(tr, hop_linked(tr->stage, fold, 2));
  plan->reducer = (hop_reducer)fold->number;
  plan->output = add_operand(tr, stores[0]);
  if (count > 1) plan->ties = add_operand(tr, stores[1]);
  if (value != fold) plan->position = add_form(tr, value);
  add_node(tr, hop_linked(tr->stage, fold, 0));
}

/* A map that also sums its columns runs as rows, which are cut from its last axis. */
static void cut_rows(translation *tr) {
  enum { SHORTEST = 64, LONGEST = 4096, USUAL = 1024 };
  hop_plan *plan = tr->plan;
  int last = plan->rank - 1;
  int64_t length = last < 0 ? 1 : plan->length[last];
  int64_t row = length <= LONGEST ? length : hop_min(length & -length, USUAL);
  tr->has_failed |= last < 0 || (row < SHORTEST && hop_stage_points(tr->stage) > LONGEST);
  if (tr->has_failed) return;
  plan->length[last] /= row;
  int inner = hop_add_axis(plan, row, HOP_REDUCED);
  for (hop_form *form = plan->forms; form < plan->forms + plan->form_count; form++) {
    form->step[inner] = form->step[last];
    form->step[last] *= row;
  }
}

static void add_rows(translation *tr, const hop_term *const *stores, int count) {
  hop_plan *plan = tr->plan;
  plan->store_count = count;
  bool sums_rows = false;
  for (int i = 0; i < count; i++) {
    plan->stores[i].node = add_node(tr, stored_value(tr->stage, stores[i]));
    plan->stores[i].destination = add_operand(tr, stores[i]);
    plan->stores[i].is_coarse = stores[i]->is_coarse;
    sums_rows |= plan->stores[i].sums_rows = hop_sums_rows(stores[i]);
  }
  if (sums_rows && !hop_has_term(tr->stage, HOP_FOLD)) cut_rows(tr);
}

static void add_scans(translation *tr, const hop_term *const *stores, int count) {
  hop_plan *plan = tr->plan;
  plan->store_count = count;
  tr->has_failed |= hop_has_term(tr->stage, HOP_FOLD);
  for (int i = 0; i < count && !tr->has_failed; i++) {
    int node = add_node(tr, stored_value(tr->stage, stores[i]));
    plan->stores[i] = (hop_store){.destination = add_operand(tr, stores[i]), .node = node};
    plan->output = plan->stores[0].destination;
    tr->has_failed |= hop_term_reach(tr->stage, stores[i]) != hop_stage_points(tr->stage);
  }
}

static bool write_plan(hop_program *program, const hop_stage *stage, const outline *o,
                       hop_plan *plan) {
  int node_of[HOP_MAX_TERMS];
  memset(node_of, 0, stage->count * sizeof *node_of);
  translation tr = {program, stage, plan, o->lead, .node_of = node_of};
  hop_plan_begin(plan, o->op, o->skeleton, &(hop_shape){0});
  for (int axis = 0; axis < stage->space.rank; axis++)
    hop_add_axis(plan, stage->space.length[axis], stage->space.role[axis]);
  plan->piece_count = o->lead != NULL;
  switch (o->skeleton) {
  case HOP_MAP:
    plan->output = add_operand(&tr, o->stores[0]);
    add_node(&tr, stored_value(stage, o->stores[0]));
    break;
  case HOP_REDUCE:
  case HOP_SEGMENT_SUM: add_reduction(&tr, o->stores, o->store_count); break;
  case HOP_ROWS: add_rows(&tr, o->stores, o->store_count); break;
  case HOP_SCAN: add_scans(&tr, o->stores, o->store_count); break;
  }
  return !tr.has_failed && !plan->has_overflowed;
}

bool hop_stage_to_plan(hop_program *program, const hop_stage *stage, hop_plan *plan) {
  outline o;
  return find_outline(stage, &o) && write_plan(program, stage, &o, plan);
}

/* ---- Whether the device can run it ---- */

/* Every back end can run a small map or reduction, so its plan need not be written just to ask. */
static bool is_small_and_plain(const hop_stage *stage, hop_skeleton skeleton) {
  enum { MOST_TERMS = 20, MOST_AXES = 4 };
  return (skeleton == HOP_MAP || skeleton == HOP_REDUCE) && stage->count <= MOST_TERMS &&
         stage->space.rank <= MOST_AXES && !hop_has_term(stage, HOP_BOUND) &&
         !hop_has_term(stage, HOP_PICKS);
}

static bool is_accepted(hop_program *program, const hop_stage *stage) {
  outline o;
  if (!find_outline(stage, &o) || hop_has_hazard(stage, o.skeleton)) return false;
  if (is_small_and_plain(stage, o.skeleton)) return true;
  hop_plan plan;
  if (!write_plan(program, stage, &o, &plan)) return false;
  hop_arrange_for_running(&plan);
  return program->queue->backend->accepts(program->queue, &plan);
}

hop_stage *hop_if_accepted(hop_program *program, hop_stage *stage) {
  if (stage && is_accepted(program, stage)) return stage;
  free(stage);
  return NULL;
}
