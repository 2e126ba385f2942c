/* What writes in place forbid. */
#include <string.h>

#include "fuse/program.h"

/* ---- Between stages ---- */

/* The CPU raises at a bad index, and the later writes are not made. A GPU goes on. */
bool hop_may_stop_call(const hop_program *program, const hop_stage *stage) {
  return program->writes_outside && program->queue->device == HOP_CPU &&
         (hop_has_term(stage, HOP_PICKS) || hop_has_term(stage, HOP_INDEX));
}

bool hop_writes_outside(const hop_program *program, const hop_stage *stage) {
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && hop_is_outside(&program->buffers[term->buffer])) return true;
  }
  return false;
}

/* ---- Within a stage. Its points run in no fixed order, so each element that it stores may be
 * loaded only where the new value is computed. ---- */

bool hop_loads_where_stored(const hop_stage *stage, const hop_term *load, const hop_term *store) {
  if (load->kind != HOP_PIECE || load->link[HOP_ITS_BOUNDS] != HOP_NONE ||
      load->link[HOP_ITS_PICKS] != HOP_NONE ||
      memcmp(&load->form, &store->form, sizeof load->form) != 0)
    return false;
  /* A back end may lay a stack of pieces into the output one by one. */
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_PIECE && hop_linked(stage, term, HOP_ITS_BELOW) == load) return false;
  }
  return true;
}

typedef struct range {
  int64_t low, high;
} range;

static void extend(range *r, int64_t span) { *(span < 0 ? &r->low : &r->high) += span; }

/* The offsets that a load or a store may touch. */
static range range_of(const hop_stage *stage, const hop_term *term) {
  range r = {term->form.base, term->form.base};
  for (int axis = 0; axis < stage->space.rank; axis++)
    extend(&r, term->form.step[axis] * (stage->space.length[axis] - 1));
  const hop_term *picks = term->kind == HOP_PIECE ? hop_linked(stage, term, HOP_ITS_PICKS) : NULL;
  if (picks) extend(&r, term->number * (picks->number - 1));
  return r;
}

static bool lie_apart(const hop_stage *stage, const hop_term *a, const hop_term *b) {
  range first = range_of(stage, a), second = range_of(stage, b);
  return first.high < second.low || second.high < first.low;
}

static bool follows_a_fold(const hop_stage *stage, const hop_term *store) {
  bool follows[HOP_MAX_TERMS];
  for (int t = 0; t <= store - stage->terms; t++) {
    follows[t] = stage->terms[t].kind == HOP_FOLD;
    for (const int *link = stage->terms[t].link; link < stage->terms[t].link + HOP_LINKS; link++)
      follows[t] |= *link != HOP_NONE && follows[*link];
  }
  return follows[store - stage->terms];
}

/* Whether all loads of an element are done by the time that it is stored. Several threads may load
 * an element of a row, and only a fold has them wait for each other. A plain reduction may keep its
 * totals in its output, and a scan stores as it goes. */
static bool stores_last(const hop_stage *stage, const hop_term *store, hop_skeleton skeleton) {
  if (skeleton == HOP_SCAN) return false;
  if (hop_has_term(stage, HOP_FOLD)) return skeleton == HOP_ROWS && follows_a_fold(stage, store);
  /* A thread with no point of its own repeats one, and would check an index from the new value. */
  return hop_term_reach(stage, store) == hop_stage_points(stage) && !hop_has_term(stage, HOP_INDEX);
}

bool hop_has_hazard(const hop_stage *stage, hop_skeleton skeleton) {
  HOP_EACH_TERM(store, stage) {
    if (store->kind != HOP_STORE) continue;
    HOP_EACH_TERM(load, stage) {
      if (load->buffer != store->buffer || !hop_is_load(load) || lie_apart(stage, load, store))
        continue;
      if (!hop_loads_where_stored(stage, load, store) || !stores_last(stage, store, skeleton))
        return true;
    }
  }
  return false;
}
