/* Replaces the reads of a buffer by the formula of the map that fills it.
 *
 * The map writes its points in order, so a read's offset is a position in the map's space. If that
 * position splits into coordinates that are linear too, all the map's forms can be rewritten. */
#include <stdlib.h>

#include "core/numeric.h"
#include "fuse/program.h"

typedef struct substitution {
  const hop_stage *reader, *map;
  const hop_term *store; /* the map's */
  const hop_buffer *buffer;
  hop_stage *draft;
  int moved[HOP_MAX_TERMS]; /* the places of the reader's terms in the draft */
  /* The map's coordinates at the piece in hand. Its index is one more axis, after the reader's. */
  hop_linear coordinates[HOP_MAX_AXES];
  bool drops_indices; /* whether no load has taken on the piece's indices, which must be checked */
  int axis_to_split;  /* after a failure, what might help */
  int64_t split_length;
} substitution;

/* ---- Finding the map's coordinates ---- */

typedef struct box {
  int rank;
  int64_t low[HOP_MAX_AXES], high[HOP_MAX_AXES];
} box;

static void cover(box *b, const hop_space *space) {
  b->rank = space->rank;
  for (int axis = 0; axis < b->rank; axis++) {
    b->low[axis] = 0;
    b->high[axis] = space->length[axis] - 1;
  }
}

static void range_in(const box *b, const hop_linear *form, int64_t *least, int64_t *most) {
  *least = *most = form->base;
  for (int axis = 0; axis < b->rank; axis++) {
    int64_t step = form->step[axis];
    *least += step * (step < 0 ? b->high : b->low)[axis];
    *most += step * (step < 0 ? b->low : b->high)[axis];
  }
}

/* Cuts from each axis the coordinates at which the bound holds nowhere, but never the last one. */
static void shrink(box *b, const hop_term *bound) {
  for (int axis = 0; axis < b->rank; axis++) {
    int64_t step = bound->form.step[axis], least, most;
    if (!step) continue;
    range_in(b, &bound->form, &least, &most);
    int64_t extent = b->high[axis] - b->low[axis];
    int64_t under = extent - hop_min(hop_max(most, 0) / hop_abs(step), extent);
    int64_t room = hop_max(bound->number - 1 - least, 0);
    int64_t over = hop_min(extent - hop_min(room / hop_abs(step), extent), extent - under);
    b->low[axis] += step > 0 ? under : over;
    b->high[axis] -= step > 0 ? over : under;
  }
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* The outermost coordinate takes all that is left, so it is right wherever the others are. */
static int64_t coordinate_at(const substitution *s, int axis, int64_t position) {
  int64_t steps = floor_divide(position, s->store->form.step[axis]);
  int64_t length = s->map->space.length[axis];
  return axis ? steps - floor_divide(steps, length) * length : steps;
}

/* A reader's axis that runs on from one of the map's rows into the next can be split there. */
static void suggest_split(substitution *s, const hop_linear *offset, int64_t row) {
  for (int axis = 0; axis < s->reader->space.rank; axis++) {
    int64_t step = hop_abs(offset->step[axis]), length = s->reader->space.length[axis];
    if (!step || step >= row || row % step || length <= row / step || length % (row / step))
      continue;
    s->axis_to_split = axis;
    s->split_length = row / step;
  }
}

static bool find_coordinates(substitution *s, const hop_term *piece) {
  const hop_term *terms = s->reader->terms;
  box b;
  cover(&b, &s->reader->space);
  for (int t = piece->link[HOP_ITS_BOUNDS]; t != HOP_NONE; t = terms[t].link[0])
    shrink(&b, &terms[t]);
  hop_linear offset = piece->form;
  if (piece->link[HOP_ITS_PICKS] != HOP_NONE) {
    offset.step[b.rank] = piece->number;
    b.low[b.rank] = 0;
    b.high[b.rank++] = terms[piece->link[HOP_ITS_PICKS]].number - 1;
  }
  int64_t corner = offset.base;
  for (int axis = 0; axis < b.rank; axis++) corner += offset.step[axis] * b.low[axis];

  for (int own = s->map->space.rank - 1; own >= 0; own--) {
    hop_linear *coordinate = &s->coordinates[own];
    int64_t first = coordinate_at(s, own, corner), least, most;
    *coordinate = (hop_linear){.base = first};
    for (int axis = 0; axis < b.rank; axis++) {
      if (b.low[axis] == b.high[axis]) continue;
      coordinate->step[axis] = coordinate_at(s, own, corner + offset.step[axis]) - first;
      coordinate->base -= coordinate->step[axis] * b.low[axis];
    }
    range_in(&b, coordinate, &least, &most);
    if (own == 0 || (least >= 0 && most < s->map->space.length[own])) continue;
    suggest_split(s, &offset, s->store->form.step[own - 1]);
    return false;
  }
  return true;
}

/* ---- Rewriting the map's formula ---- */

static hop_linear rewritten(const substitution *s, const hop_linear *form) {
  hop_linear result = {.base = form->base};
  for (int own = 0; own < s->map->space.rank; own++) {
    result.base += form->step[own] * s->coordinates[own].base;
    for (int axis = 0; axis <= s->reader->space.rank; axis++)
      result.step[axis] += form->step[own] * s->coordinates[own].step[axis];
  }
  return result;
}

/* A bad index must be reported, also where the reader takes only a part of what was gathered. */
static bool reaches_all(const substitution *s, const hop_term *picks) {
  int64_t reached = 1;
  for (int axis = 0; axis < s->reader->space.rank; axis++) {
    bool moves = false;
    for (int own = 0; own < s->map->space.rank; own++)
      moves |= picks->form.step[own] && s->coordinates[own].step[axis];
    if (moves) reached *= s->reader->space.length[axis];
  }
  return reached >= hop_term_reach(s->map, picks);
}

/* So must one that the formula checks, which may not see the fill around a piece either. */
static bool checks_as_before(const substitution *s, const hop_term *piece) {
  return piece->link[HOP_ITS_BOUNDS] == HOP_NONE && piece->link[HOP_ITS_PICKS] == HOP_NONE &&
         hop_term_reach(s->reader, piece) == hop_stage_points(s->map);
}

static int add_bound(hop_stage *draft, hop_term bound) {
  box b;
  cover(&b, &draft->space);
  int64_t least, most;
  range_in(&b, &bound.form, &least, &most);
  return least >= 0 && most < bound.number ? bound.link[0] : hop_add_term(draft, &bound);
}

/* The value of a read that has no piece. */
static int add_fill(hop_stage *draft, const hop_term *fill) {
  hop_term constant = hop_new_term(HOP_CONSTANT, fill->type, HOP_NONE, HOP_NONE, HOP_NONE);
  hop_number number;
  hop_decode(fill->dtype, &fill->number, 1, 1, &number);
  constant.number = number.integer;
  return hop_add_term(draft, &constant);
}

/* Rewrites a term of the map that has a form, for the piece `outer` of the draft. Its loads take on
 * the piece's bounds, or its indices. */
static int add_located(substitution *s, const hop_term *outer, hop_term term) {
  hop_stage *draft = s->draft;
  if (term.kind == HOP_PICKS && !reaches_all(s, &term)) draft->is_invalid = true;
  term.form = rewritten(s, &term.form);
  int64_t *by_index = &term.form.step[draft->space.rank];
  if (*by_index) {
    draft->is_invalid |= term.kind != HOP_PIECE || term.link[HOP_ITS_PICKS] != HOP_NONE;
    term.link[HOP_ITS_PICKS] = outer->link[HOP_ITS_PICKS];
    term.number = *by_index;
    *by_index = 0;
    s->drops_indices = false;
  }
  if ((term.kind == HOP_PIECE || term.kind == HOP_BOUND) && term.link[0] == HOP_NONE)
    term.link[0] = outer->link[HOP_ITS_BOUNDS];
  return term.kind == HOP_BOUND ? add_bound(draft, term) : hop_add_term(draft, &term);
}

/* The map's value at a piece of the reader, which is `outer` in the draft. */
static int add_formula(substitution *s, const hop_term *piece, const hop_term *outer) {
  hop_stage *draft = s->draft;
  if (!find_coordinates(s, piece)) {
    draft->is_invalid = true;
    return 0;
  }
  s->drops_indices = outer->link[HOP_ITS_PICKS] != HOP_NONE;
  int moved[HOP_MAX_TERMS];
  for (int t = 0; &s->map->terms[t] != s->store; t++) {
    const hop_term *term = &s->map->terms[t];
    if (term->kind == HOP_INDEX && !checks_as_before(s, piece)) draft->is_invalid = true;
    if (term->kind == HOP_COUNTER || term->kind >= HOP_OPERATIONS)
      moved[t] = add_located(s, outer, hop_relinked(term, moved));
    else if (term->kind == HOP_READ && term->link[0] == HOP_NONE)
      moved[t] = add_fill(draft, term);
    else
      moved[t] = hop_add_relinked(draft, term, moved);
  }
  draft->is_invalid |= s->drops_indices;
  return hop_add_as_stored(draft, moved[s->store->link[0]], s->store->dtype, s->buffer->is_exact);
}

/* ---- Rewriting the reader ---- */

static int add_holds(hop_stage *draft, int bound_term) {
  hop_term bound = draft->terms[bound_term];
  int value = hop_add_counter_of(draft, &bound);
  int zero = hop_add_integer(draft, 0), limit = hop_add_integer(draft, bound.number);
  int above = hop_add_operation(draft, HOP_AT_MOST, HOP_INT64, zero, value);
  int below = hop_add_operation(draft, HOP_LESS, HOP_INT64, value, limit);
  int holds = hop_add_operation(draft, HOP_AND, HOP_INT64, above, below);
  if (bound.link[0] == HOP_NONE || draft->is_invalid) return holds;
  return hop_add_operation(draft, HOP_AND, HOP_INT64, holds, add_holds(draft, bound.link[0]));
}

static bool shows_buffer(const substitution *s, int piece) {
  for (; piece != HOP_NONE; piece = s->reader->terms[piece].link[HOP_ITS_BELOW])
    if (s->reader->terms[piece].buffer == s->store->buffer) return true;
  return false;
}

/* The value of a read, if `top` were its top piece. */
static int add_read(substitution *s, hop_term read, int top) {
  hop_stage *draft = s->draft;
  if (top == HOP_NONE) return add_fill(draft, &read);
  read.link[0] = s->moved[top];
  if (!shows_buffer(s, top)) return hop_add_term(draft, &read);

  const hop_term *piece = &s->reader->terms[top];
  hop_term alone = hop_relinked(piece, s->moved);
  alone.link[HOP_ITS_BELOW] = HOP_NONE;
  read.link[0] = hop_add_term(draft, &alone);
  int value = piece->buffer == s->store->buffer ? add_formula(s, piece, &alone)
                                                : hop_add_term(draft, &read);
  if (alone.link[HOP_ITS_BOUNDS] == HOP_NONE || draft->is_invalid) return value;
  int holds = add_holds(draft, alone.link[HOP_ITS_BOUNDS]);
  int otherwise = add_read(s, read, piece->link[HOP_ITS_BELOW]);
  return hop_add_choice(draft, read.type, holds, value, otherwise);
}

static hop_stage *rewrite(hop_program *program, substitution *s) {
  s->axis_to_split = HOP_NONE;
  s->draft = hop_check_allocation(program, hop_begin_draft(program, &s->reader->space));
  if (!s->draft) return NULL;
  for (int t = 0; t < s->reader->count && !s->draft->is_invalid; t++) {
    const hop_term *term = &s->reader->terms[t];
    /* Indices and initial values come from memory alone. */
    if ((term->kind == HOP_PICKS || term->kind == HOP_INITIAL) && term->buffer == s->store->buffer)
      s->draft->is_invalid = true;
    if (term->kind == HOP_READ && shows_buffer(s, term->link[0]))
      s->moved[t] = add_read(s, *term, term->link[0]);
    else
      s->moved[t] = hop_add_relinked(s->draft, term, s->moved);
  }
  return s->draft->is_invalid ? NULL : hop_check_allocation(program, hop_finish_draft(s->draft));
}

hop_stage *hop_substitute(hop_program *program, const hop_stage *reader, const hop_stage *map) {
  const hop_term *store = &map->terms[map->count - 1];
  substitution s; /* most of it is tables, which are filled as they are used */
  s.reader = reader;
  s.map = map;
  s.store = store;
  s.buffer = &program->buffers[store->buffer];
  hop_stage *result = rewrite(program, &s);
  if (result || s.axis_to_split == HOP_NONE) return result;
  hop_stage *split = hop_check_allocation(program, hop_copy_stage(reader));
  s.reader = split;
  while (split && !result && s.axis_to_split != HOP_NONE &&
         hop_split_axis(split, s.axis_to_split, s.split_length))
    result = rewrite(program, &s);
  free(split);
  return result;
}
