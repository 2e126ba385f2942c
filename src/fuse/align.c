/* Gives two stages one space. The reduced axes come last in each. */
#include "core/numeric.h"
#include "fuse/program.h"

int64_t hop_row_length(const hop_stage *stage) {
  int64_t length = hop_has_term(stage, HOP_FOLD) || hop_has_term(stage, HOP_RUNNING);
  for (int axis = 0; axis < stage->space.rank; axis++)
    if (stage->space.role[axis] == HOP_REDUCED) length *= stage->space.length[axis];
  return length;
}

/* Whether a stage is a map with one point for each row of the other. */
static bool is_per_row_of(const hop_stage *map, const hop_stage *rows) {
  int64_t row = hop_row_length(rows);
  return !hop_row_length(map) && row > 1 && hop_stage_points(map) == hop_stage_points(rows) / row;
}

bool hop_may_align(const hop_stage *a, const hop_stage *b) {
  return hop_stage_points(a) == hop_stage_points(b) || is_per_row_of(a, b) || is_per_row_of(b, a);
}

/* Gives a map that has one point for each row the points of that row too. */
static void spread(hop_stage *map, int64_t row) {
  hop_space *space = &map->space;
  HOP_EACH_TERM(term, map) {
    if (hop_sums_rows(term)) return; /* which would count each value many times */
  }
  space->role[space->rank] = HOP_KEPT;
  space->length[space->rank++] = row;
}

/* Whether the term touches another element at each point, in no reversed order. */
static bool can_guide(const hop_stage *stage, const hop_term *term) {
  if (term->kind != HOP_STORE && !hop_is_load(term)) return false;
  for (int axis = 0; axis < stage->space.rank; axis++)
    if (term->form.step[axis] <= 0) return false;
  return true;
}

/* Cuts the axes of a stage wherever another one's term starts an axis within them. */
static void cut_like(hop_stage *stage, const hop_term *term, const hop_stage *other,
                     const hop_term *guide) {
  for (int theirs = 0; theirs < other->space.rank; theirs++) {
    for (int axis = 0; axis < stage->space.rank; axis++) {
      int64_t step = term->form.step[axis], inner = guide->form.step[theirs] / step;
      int64_t length = stage->space.length[axis];
      if (inner > 1 && inner < length && length % inner == 0 &&
          inner * step == guide->form.step[theirs])
        hop_split_axis(stage, axis, inner);
    }
  }
}

static bool follow_guide(hop_stage *map, const hop_term *term, hop_stage *fold,
                         const hop_term *guide) {
  cut_like(map, term, fold, guide);
  cut_like(fold, guide, map, term);
  int rank = map->space.rank, order[HOP_MAX_AXES], taken = 0;
  for (int place = 0; place < rank && rank == fold->space.rank; place++) {
    for (int axis = 0; axis < rank; axis++) {
      if (term->form.step[axis] != guide->form.step[place] || taken >> axis & 1 ||
          map->space.length[axis] != fold->space.length[place])
        continue;
      order[place] = axis;
      taken |= 1 << axis;
      break;
    }
  }
  if (taken != (1 << rank) - 1) return false;
  for (int place = 0; place < rank; place++) map->space.length[place] = fold->space.length[place];
  for (int t = 0; t < map->count; t++) {
    hop_linear old = map->terms[t].form;
    for (int place = 0; place < rank; place++)
      map->terms[t].form.step[place] = old.step[order[place]];
  }
  return true;
}

void hop_follow_rows(hop_stage *map, hop_stage *fold) {
  if (hop_stage_points(map) != hop_stage_points(fold)) return;
  HOP_EACH_TERM(term, map) {
    if (!can_guide(map, term)) continue;
    HOP_EACH_TERM(guide, fold) {
      if (guide->buffer == term->buffer && guide->form.base == term->form.base &&
          can_guide(fold, guide) && follow_guide(map, term, fold, guide))
        return;
    }
  }
}

bool hop_align_spaces(hop_stage *a, hop_stage *b) {
  int64_t a_row = hop_row_length(a), b_row = hop_row_length(b);
  if (a_row && b_row && a_row != b_row) return false;
  if (is_per_row_of(a, b)) spread(a, b_row);
  if (is_per_row_of(b, a)) spread(b, a_row);
  if (hop_stage_points(a) != hop_stage_points(b)) return false;
  for (int axis = 0; axis < a->space.rank; axis++) {
    hop_stage *longer = a->space.length[axis] > b->space.length[axis] ? a : b;
    int64_t whole = longer->space.length[axis];
    int64_t outer = hop_min(a->space.length[axis], b->space.length[axis]);
    if (outer < 2 || whole % outer) return false;
    if (whole > outer && !hop_split_axis(longer, axis, whole / outer)) return false;
  }
  if (b_row) a->space = b->space;
  return a->space.rank <= HOP_MAX_RANK;
}
