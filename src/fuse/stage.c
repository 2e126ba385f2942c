#include "fuse/stage.h"

#include <stdlib.h>
#include <string.h>

static size_t stage_bytes(int terms) { return sizeof(hop_stage) + terms * sizeof(hop_term); }

/* A new term is first written past the end, so there is room for one more than the most. */
hop_stage *hop_new_draft(void) { return malloc(stage_bytes(HOP_MAX_TERMS + 1)); }

void hop_clear_stage(hop_stage *stage, const hop_space *space) {
  stage->space = *space;
  stage->opaque = NULL;
  stage->is_invalid = false;
  stage->kinds = stage->count = 0;
}

hop_stage *hop_copy_stage(const hop_stage *stage) {
  hop_stage *copy = malloc(stage_bytes(stage->count));
  return copy ? memcpy(copy, stage, stage_bytes(stage->count)) : NULL;
}

void hop_free_stage(hop_stage *stage) {
  if (stage) free(stage->opaque);
  free(stage);
}

/* Keeps the term that has been written past the end, unless it is there already. */
static int keep_next_term(hop_stage *draft) {
  _Static_assert(offsetof(hop_term, number) == 8 * sizeof(int), "a term has no padding");
  const hop_term *term = &draft->terms[draft->count];
  for (int i = draft->count - 1; i > term->link[0]; i--) {
    const hop_term *old = &draft->terms[i];
    if (old->kind == term->kind && old->link[0] == term->link[0] && old->buffer == term->buffer &&
        memcmp(old, term, offsetof(hop_term, op)) == 0)
      return i;
  }
  if (draft->count == HOP_MAX_TERMS) {
    draft->is_invalid = true;
    return 0;
  }
  draft->kinds |= hop_kind_bit(term->kind);
  return draft->count++;
}

int hop_add_term(hop_stage *draft, const hop_term *term) {
  draft->terms[draft->count] = *term;
  return keep_next_term(draft);
}

int hop_add_relinked(hop_stage *draft, const hop_term *term, const int *moved) {
  draft->terms[draft->count] = *term;
  hop_relink(&draft->terms[draft->count], moved);
  return keep_next_term(draft);
}

int hop_add_operation(hop_stage *draft, int kind, hop_dtype type, int a, int b) {
  draft->terms[draft->count] = hop_new_term(kind, type, a, b, HOP_NONE);
  return keep_next_term(draft);
}

int hop_add_choice(hop_stage *draft, hop_dtype type, int condition, int chosen, int otherwise) {
  draft->terms[draft->count] = hop_new_term(HOP_WHERE, type, condition, chosen, otherwise);
  return keep_next_term(draft);
}

int hop_add_integer(hop_stage *draft, int64_t value) {
  hop_term constant = hop_new_term(HOP_CONSTANT, HOP_INT64, HOP_NONE, HOP_NONE, HOP_NONE);
  constant.number = value;
  return hop_add_term(draft, &constant);
}

int hop_add_counter_of(hop_stage *draft, const hop_term *term) {
  hop_term counter = hop_new_term(HOP_COUNTER, HOP_INT64, HOP_NONE, HOP_NONE, HOP_NONE);
  counter.dtype = HOP_INT64;
  counter.form = term->form;
  counter.op = term->op;
  return hop_add_term(draft, &counter);
}

static bool fits_as_it_is(const hop_term *value, hop_dtype dtype, bool exactly) {
  if (value->type != hop_compute_type(dtype)) return false;
  /* The CPU folds and compares a value in the dtype that it was read in, if no cast intervenes. */
  if (value->kind == HOP_READ && hop_is_storage_only(value->dtype)) return value->dtype == dtype;
  if (value->type == dtype || (hop_is_float(dtype) && !exactly)) return true;
  if (dtype == HOP_BOOL && value->kind < HOP_OPERATIONS && hop_is_test(value->kind)) return true;
  bool is_firm_cast = value->kind == HOP_CAST && value->buffer == HOP_NONE;
  return value->dtype == dtype &&
         (value->kind == HOP_READ || value->kind == HOP_WRAP || is_firm_cast);
}

int hop_add_as_stored(hop_stage *draft, int value, hop_dtype dtype, bool exactly) {
  if (fits_as_it_is(&draft->terms[value], dtype, exactly)) return value;
  hop_term cast = hop_new_term(HOP_CAST, hop_compute_type(dtype), value, HOP_NONE, HOP_NONE);
  cast.dtype = dtype;
  return hop_add_term(draft, &cast);
}

hop_stage *hop_finish_draft(const hop_stage *draft) {
  bool is_needed[HOP_MAX_TERMS];
  memset(is_needed, 0, draft->count * sizeof *is_needed);
  int count = 0, moved[HOP_MAX_TERMS];
  for (int t = draft->count - 1; t >= 0; t--) {
    const hop_term *term = &draft->terms[t];
    if (!is_needed[t] && term->kind != HOP_STORE) continue;
    is_needed[t] = true;
    count++;
    for (int i = 0; i < HOP_LINKS; i++)
      if (term->link[i] != HOP_NONE) is_needed[term->link[i]] = true;
  }
  hop_stage *stage = malloc(stage_bytes(count));
  if (!stage) return NULL;
  hop_clear_stage(stage, &draft->space);
  for (int t = 0; t < draft->count; t++) {
    if (!is_needed[t]) continue;
    moved[t] = stage->count++;
    stage->terms[moved[t]] = draft->terms[t];
    hop_relink(&stage->terms[moved[t]], moved);
    stage->kinds |= hop_kind_bit(draft->terms[t].kind);
  }
  return stage;
}

bool hop_split_axis(hop_stage *stage, int axis, int64_t inner) {
  hop_space *space = &stage->space;
  if (space->rank >= HOP_MAX_RANK) return false;
  size_t later = space->rank++ - axis;
  memmove(space->role + axis + 1, space->role + axis, later * sizeof *space->role);
  memmove(space->length + axis + 1, space->length + axis, later * sizeof *space->length);
  space->length[axis] /= inner;
  space->length[axis + 1] = inner;
  for (int t = 0; t < stage->count; t++) {
    int64_t *step = stage->terms[t].form.step;
    memmove(step + axis + 1, step + axis, later * sizeof *step);
    step[axis] *= inner;
  }
  return true;
}

int hop_count_terms(const hop_stage *stage, int kind) {
  int count = 0;
  HOP_EACH_TERM(term, stage) count += term->kind == kind;
  return count;
}

const hop_term *hop_find_store(const hop_stage *stage, int buffer) {
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && term->buffer == buffer) return term;
  }
  return NULL;
}

bool hop_is_dead_cast(const hop_stage *stage, const hop_term *term) {
  return term->kind == HOP_CAST && term->buffer != HOP_NONE && !hop_find_store(stage, term->buffer);
}

bool hop_loads(const hop_stage *stage, int buffer) {
  HOP_EACH_TERM(term, stage) {
    if (hop_is_load(term) && term->buffer == buffer) return true;
  }
  return false;
}

int64_t hop_stage_points(const hop_stage *stage) {
  int64_t points = 1;
  for (int axis = 0; axis < stage->space.rank; axis++)
    if (stage->space.role[axis] != HOP_ROW) points *= stage->space.length[axis];
  return points;
}

int64_t hop_term_reach(const hop_stage *stage, const hop_term *term) {
  int picks = term->kind == HOP_PIECE ? term->link[HOP_ITS_PICKS] : HOP_NONE;
  int64_t reach = 1;
  for (int axis = 0; axis < stage->space.rank; axis++)
    if (term->form.step[axis] || (picks != HOP_NONE && stage->terms[picks].form.step[axis]))
      reach *= stage->space.length[axis];
  return reach;
}

bool hop_fills(const hop_stage *stage, const hop_term *store, int64_t length) {
  int64_t filled = 1;
  for (int64_t before = 0; before < filled;) {
    before = filled;
    for (int axis = stage->space.rank - 1; axis >= 0; axis--)
      if (store->form.step[axis] == filled) filled *= stage->space.length[axis];
  }
  return filled == length;
}
