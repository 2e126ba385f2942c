/* Joins stages that work on the same rows, so that the values between them stay in registers or
 * cache.
 *
 * Any two spaces of the same size can be matched point for point. Joining them is correct if the
 * later stage reads each result of the earlier one only at the point, or in the row, that computes
 * it. */
#include <stdlib.h>
#include <string.h>

#include "fuse/program.h"

enum { WINDOW = 16 }; /* how many stages back a partner may be */

/* Which of two stages, if either, sums across the rows of the other. */
typedef enum crossing { NEITHER, LATER, EARLIER } crossing;

typedef struct pass {
  crossing crossing;
  bool turns_any_map; /* see turn_map */
} pass;

/* Rows are joined first, since a sum across them could keep them apart. */
static const pass passes[] = {{NEITHER, false}, {LATER, false}, {EARLIER, false}, {NEITHER, true}};

typedef struct joiner {
  hop_program *program;
  int *loads; /* of each buffer, in all stages */
  const pass *pass;
} joiner;

/* ---- One formula ---- */

static int add_fold(hop_stage *draft, hop_reducer reducer, int value) {
  hop_term fold = hop_new_term(HOP_FOLD, HOP_INT64, value, HOP_NONE, HOP_NONE);
  fold.number = reducer;
  return hop_add_term(draft, &fold);
}

/* Adds a term of another stage. The ties and the position of an extreme each become a second
 * fold. */
static int add_row_term(hop_stage *draft, const hop_term *term, const int *moved) {
  if (draft->is_invalid || (term->kind != HOP_TIES && term->kind != HOP_PLACE))
    return hop_add_relinked(draft, term, moved);
  int extreme = moved[term->link[0]], value = draft->terms[extreme].link[0];
  int is_there = hop_add_operation(draft, HOP_EQUAL, HOP_INT64, value, extreme);
  if (term->kind == HOP_TIES) return add_fold(draft, HOP_SUM, is_there);
  int is_nan = hop_add_operation(draft, HOP_NOT_EQUAL, HOP_INT64, value, value);
  is_there = hop_add_operation(draft, HOP_OR, HOP_INT64, is_there, is_nan);
  int place = hop_add_counter_of(draft, term), nowhere = hop_add_integer(draft, INT64_MAX);
  return add_fold(draft, HOP_MINIMUM, hop_add_choice(draft, HOP_INT64, is_there, place, nowhere));
}

/* A value that is also stored is rounded for its readers here as it is for those elsewhere. */
static int add_handed_over(const joiner *j, hop_stage *draft, const hop_term *store, int value) {
  int rounded = hop_add_as_stored(draft, value, store->dtype, true);
  bool is_exact = j->program->buffers[store->buffer].is_exact;
  if (rounded == value || hop_add_as_stored(draft, value, store->dtype, is_exact) != value)
    return rounded;
  hop_term cast = draft->terms[rounded];
  cast.buffer = store->buffer;
  return hop_add_term(draft, &cast);
}

static bool is_wanted_elsewhere(const joiner *j, int buffer, const hop_stage *later) {
  int loads = j->loads[buffer];
  HOP_EACH_TERM(term, later) loads -= hop_is_load(term) && term->buffer == buffer;
  return loads > 0 || j->program->buffers[buffer].is_pinned;
}

static hop_term at_row_start(const hop_space *rows, hop_term term) {
  for (int axis = 0; axis < rows->rank; axis++)
    if (rows->role[axis] == HOP_REDUCED) term.form.step[axis] = 0;
  return term;
}

/* Whether a load takes what a store writes at the same point, or at the first of the row, which a
 * variance subtracts from the others. */
static bool loads_in_row(const hop_stage *earlier, const hop_stage *later, const hop_term *load,
                         const hop_term *store) {
  hop_term start = at_row_start(&earlier->space, *store);
  return hop_loads_where_stored(later, load, store) || hop_loads_where_stored(later, load, &start);
}

/* The value that term `t` of `earlier` has at the first point of the row. `moved` has the draft's
 * places of its terms, and `starts` those that this has found, counted from 1. */
static int add_row_start(hop_stage *draft, const hop_stage *earlier, int t, const int *moved,
                         int *starts) {
  hop_term term = at_row_start(&draft->space, earlier->terms[t]);
  if (term.kind == HOP_FOLD || term.kind == HOP_TIES || term.kind == HOP_PLACE) return moved[t];
  draft->is_invalid |= term.kind == HOP_RUNNING || term.kind == HOP_RUNNING_PLACE;
  /* The rest of the row may go unused, and its indices unchecked. */
  draft->is_invalid |= term.kind == HOP_INDEX || term.kind == HOP_PICKS;
  if (starts[t]) return starts[t] - 1;
  for (int *link = term.link; link < term.link + HOP_LINKS; link++)
    if (*link != HOP_NONE) *link = add_row_start(draft, earlier, *link, moved, starts);
  starts[t] = hop_add_term(draft, &term) + 1;
  return starts[t] - 1;
}

/* The store of `earlier` whose value a term of `later` reads in the row that computes it, or NULL.
 */
static const hop_term *matching_store(const hop_stage *earlier, const hop_stage *later,
                                      const hop_term *read) {
  if (read->kind != HOP_READ || read->link[0] == HOP_NONE) return NULL;
  const hop_term *piece = &later->terms[read->link[0]];
  const hop_term *store = hop_find_store(earlier, piece->buffer);
  return store && loads_in_row(earlier, later, piece, store) ? store : NULL;
}

/* Whether `later` needs nothing from the memory that `earlier` stores into. */
static bool can_hand_over(const hop_stage *earlier, const hop_stage *later) {
  HOP_EACH_TERM(term, later) {
    if (!hop_is_load(term) && term->kind != HOP_STORE) continue;
    const hop_term *store = hop_find_store(earlier, term->buffer);
    if (store && (hop_sums_rows(store) || !loads_in_row(earlier, later, term, store))) return false;
  }
  return true;
}

/* Whether `reader` loads or stores what `writer` stores. */
static bool touches_results(const hop_stage *reader, const hop_stage *writer) {
  HOP_EACH_TERM(term, writer) {
    if (term->kind == HOP_STORE &&
        (hop_loads(reader, term->buffer) || hop_find_store(reader, term->buffer)))
      return true;
  }
  return false;
}

static hop_stage *join_aligned(const joiner *j, const hop_stage *earlier, const hop_stage *later) {
  hop_stage *draft = hop_check_allocation(j->program, hop_begin_draft(j->program, &earlier->space));
  if (!draft) return NULL;
  int first[HOP_MAX_TERMS] = {0}, second[HOP_MAX_TERMS] = {0}, starts[HOP_MAX_TERMS] = {0};
  for (int t = 0; t < earlier->count; t++) {
    const hop_term *term = &earlier->terms[t];
    if (term->kind != HOP_STORE || is_wanted_elsewhere(j, term->buffer, later))
      first[t] = add_row_term(draft, term, first);
  }
  bool saves = false;
  for (int t = 0, shared = draft->count; t < later->count; t++) {
    const hop_term *term = &later->terms[t], *store = matching_store(earlier, later, term);
    if (store) {
      bool is_at_point = hop_loads_where_stored(later, hop_linked(later, term, 0), store);
      int value = is_at_point ? first[store->link[0]]
                              : add_row_start(draft, earlier, store->link[0], first, starts);
      second[t] = add_handed_over(j, draft, store, value);
    } else {
      second[t] = add_row_term(draft, term, second);
    }
    saves |= store || (hop_is_load(term) && second[t] < shared &&
                       hop_term_reach(later, term) == hop_stage_points(later));
  }
  return saves && !draft->is_invalid ? hop_check_allocation(j->program, hop_finish_draft(draft))
                                     : NULL;
}

/* ---- Sums over the rows, such as a weight's gradient ---- */

/* The sum that a store takes as it is, or NULL. */
static const hop_term *stored_sum(const hop_stage *stage, const hop_term *store) {
  const hop_term *value = hop_linked(stage, store, 0);
  if (value->kind == HOP_CAST && value->dtype == store->dtype) value = hop_linked(stage, value, 0);
  return value->kind == HOP_FOLD && value->number == HOP_SUM ? value : NULL;
}

/* A stage that only stores sums, as a map whose stores do the summing. NULL for any other. */
static hop_stage *as_column_sums(const joiner *j, const hop_stage *sums) {
  hop_stage *draft = hop_check_allocation(j->program, hop_begin_draft(j->program, &sums->space));
  if (!draft) return NULL;
  for (int axis = 0; axis < draft->space.rank; axis++) draft->space.role[axis] = HOP_KEPT;
  for (draft->count = 0; draft->count < sums->count; draft->count++) {
    hop_term *term = &draft->terms[draft->count];
    *term = sums->terms[draft->count];
    if (term->kind != HOP_STORE) continue;
    const hop_term *sum = stored_sum(sums, term);
    if (!sum || term->number) return NULL;
    term->link[0] = sum->link[0];
    term->number = HOP_SUMS_ROWS;
    term->is_coarse = sum->is_coarse;
  }
  hop_stage *map = hop_check_allocation(j->program, hop_finish_draft(draft));
  if (map && !hop_has_term(map, HOP_FOLD)) return map;
  free(map);
  return NULL;
}

/* ---- The pass ---- */

static bool can_join(const joiner *j, const hop_stage *stage) {
  HOP_EACH_TERM(term, stage) {
    const hop_buffer *stored = term->kind == HOP_STORE ? &j->program->buffers[term->buffer] : NULL;
    if (stored && stored->writers > 1 && !hop_is_outside(stored)) return false;
    if (term->kind == HOP_FOLD && term->link[1] != HOP_NONE) return false;
  }
  return !stage->opaque;
}

static bool are_related(const hop_stage *earlier, const hop_stage *later) {
  HOP_EACH_TERM(term, later) {
    if (hop_is_load(term) && hop_loads(earlier, term->buffer)) return true;
  }
  return touches_results(later, earlier);
}

/* Whether a bad index would show which of the two ran first. */
static bool fault_would_show_order(const joiner *j, const hop_stage *a, const hop_stage *b) {
  return (hop_may_stop_call(j->program, a) && hop_writes_outside(j->program, b)) ||
         (hop_may_stop_call(j->program, b) && hop_writes_outside(j->program, a));
}

static bool stores_points(const hop_stage *stage) {
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && hop_term_reach(stage, term) == hop_stage_points(stage))
      return true;
  }
  return false;
}

/* Puts a map's axes in the order of a reduction's, and returns whether the two may join in this
 * pass. A map that only shares an input with a plain reduction may fit better with other rows, so
 * it waits for the last pass. */
static bool turn_map(const joiner *j, hop_stage *earlier, hop_stage *later) {
  if (!hop_row_length(earlier) == !hop_row_length(later)) return true;
  hop_stage *map = hop_row_length(later) ? earlier : later, *fold = map == later ? earlier : later;
  bool is_due = j->pass->turns_any_map || j->pass->crossing != NEITHER || stores_points(fold) ||
                touches_results(map, fold);
  if (is_due) hop_follow_rows(map, fold);
  return is_due || touches_results(fold, map);
}

static hop_stage *join(const joiner *j, const hop_stage *earlier, const hop_stage *later) {
  if (j->pass->crossing != NEITHER &&
      !(hop_has_term(earlier, HOP_FOLD) && hop_has_term(later, HOP_FOLD)))
    return NULL;
  if (!can_join(j, earlier) || !can_join(j, later) || !are_related(earlier, later) ||
      fault_would_show_order(j, earlier, later))
    return NULL;
  hop_stage *a = j->pass->crossing == EARLIER
                     ? as_column_sums(j, earlier)
                     : hop_check_allocation(j->program, hop_copy_stage(earlier));
  hop_stage *b = j->pass->crossing == LATER
                     ? as_column_sums(j, later)
                     : hop_check_allocation(j->program, hop_copy_stage(later));
  bool fits = a && b && turn_map(j, a, b) && hop_align_spaces(a, b) && can_hand_over(a, b);
  hop_stage *joined = fits ? join_aligned(j, a, b) : NULL;
  free(a);
  free(b);
  return hop_if_accepted(j->program, joined);
}

static void count_loads(const joiner *j, const hop_stage *stage, int change) {
  HOP_EACH_TERM(term, stage) {
    if (hop_is_load(term)) j->loads[term->buffer] += change;
  }
}

/* Whether a stage may change places with all of those after `first` and before `last`. */
static bool can_pass(const joiner *j, const hop_stage *stage, hop_stage *const *stages, int first,
                     int last) {
  for (int i = first + 1; i < last; i++)
    if (touches_results(stage, stages[i]) || touches_results(stages[i], stage) ||
        fault_would_show_order(j, stage, stages[i]))
      return false;
  return true;
}

/* Joins the last of `count` stages to earlier ones, and returns how many are left. */
static int join_last(const joiner *j, hop_stage **stages, int count) {
  for (int later = count - 1, i = later - 1, end = later - WINDOW; i >= 0 && i >= end; i--) {
    if (!hop_may_align(stages[i], stages[later])) continue;
    bool rises = can_pass(j, stages[later], stages, i, later);
    if (!rises && !can_pass(j, stages[i], stages, i, later)) continue;
    hop_stage *joined = join(j, stages[i], stages[later]);
    if (!joined) continue;
    count_loads(j, stages[i], -1);
    count_loads(j, stages[later], -1);
    count_loads(j, joined, 1);
    free(stages[i]);
    free(stages[later]);
    stages[i] = stages[later] = joined;
    int gone = rises ? later : i;
    memmove(stages + gone, stages + gone + 1, (--count - gone) * sizeof(hop_stage *));
    later = rises ? i : later - 1;
  }
  return count;
}

static void join_stages(const joiner *j) {
  hop_stage **stages = j->program->stages;
  int count = 0;
  for (int i = 0; i < j->program->stage_count; i++) {
    stages[count] = stages[i];
    count = join_last(j, stages, count + 1);
  }
  j->program->stage_count = count;
}

hop_status hop_join_rows(hop_program *program) {
  joiner j = {program, .loads = calloc(program->buffer_count + 1, sizeof(int))};
  if (!j.loads) return hop_out_of_host_memory(program->context);
  for (int i = 0; i < program->stage_count; i++) count_loads(&j, program->stages[i], 1);
  for (j.pass = passes; j.pass < passes + sizeof passes / sizeof *passes; j.pass++) join_stages(&j);
  free(j.loads);
  return HOP_OK;
}
