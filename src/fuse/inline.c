/* Drops dead stages, and moves each map into the stages that read it, if that is cheaper.
 *
 * It goes from the last stage to the first, so all readers of a map are settled when its turn
 * comes. Either all of them compute the map or none does, so a value never exists both rounded and
 * unrounded. */
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "fuse/program.h"

/* An entry in the list of the stages that read a buffer, or once did. */
typedef struct reading {
  int stage, next;
  hop_stage *rewritten;
} reading;

/* What the pass knows about a buffer. */
typedef struct notes {
  int first_reading; /* counted from 1 */
  int next_writer;   /* the first later stage that stores into it, or 0 */
  double work;       /* the operations of the maps that serve only this buffer */
  int64_t totals;    /* how many results of a fold those maps start from */
} notes;

typedef struct inliner {
  hop_program *program;
  notes *of; /* indexed by buffer */
  reading *readings;
  int reading_count;
  int next_outside_writer; /* the first later stage that stores into the caller's memory, or 0 */
} inliner;

#define EACH_READING(r, in, buffer)                                                                \
  for (reading * (r) = reading_at(in, (in)->of[buffer].first_reading); r;                          \
       (r) = reading_at(in, (r)->next))

static reading *reading_at(const inliner *in, int number) {
  return number ? &in->readings[number - 1] : NULL;
}

/* Notes that stage `number` has the loads of `stage`, except those that `known` has too. */
static bool note_reader(inliner *in, int number, const hop_stage *stage, const hop_stage *known) {
  HOP_EACH_TERM(term, stage) {
    if (!hop_is_load(term) || (known && hop_loads(known, term->buffer))) continue;
    int *first = &in->of[term->buffer].first_reading;
    if (*first && reading_at(in, *first)->stage == number) continue;
    if (!hop_make_room(&in->readings, in->reading_count, sizeof(reading))) return false;
    in->readings[in->reading_count++] = (reading){number, *first, NULL};
    *first = in->reading_count;
  }
  return true;
}

/* The store of a map that alone fills a temporary, or NULL. */
static const hop_term *movable_store(const hop_program *program, const hop_stage *stage) {
  if (stage->opaque || hop_has_term(stage, HOP_FOLD) || hop_has_term(stage, HOP_RUNNING))
    return NULL;
  const hop_term *store = &stage->terms[stage->count - 1];
  const hop_buffer *buffer = &program->buffers[store->buffer];
  bool fills = buffer->writers == 1 && hop_fills(stage, store, buffer->whole.shape.length[0]);
  return fills && !buffer->is_pinned ? store : NULL;
}

/* ---- Costs, measured as the bytes that memory would move in the same time ---- */

static bool is_root(const hop_stage *stage, const hop_term *term) {
  const hop_term *exponent = term->kind == HOP_POWER ? hop_linked(stage, term, 1) : NULL;
  return exponent && exponent->kind == HOP_CONSTANT &&
         (hop_number){.integer = exponent->number}.real == 0.5;
}

static double operations(const hop_stage *stage, const hop_term *term) {
  if (term->kind >= HOP_OPERATIONS) return 0;
  return hop_operations[is_root(stage, term) ? HOP_SQRT : term->kind].cost;
}

static void estimate_work(inliner *in, const hop_stage *stage) {
  const hop_term *store = movable_store(in->program, stage);
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && hop_has_term(stage, HOP_FOLD))
      in->of[term->buffer].totals = hop_term_reach(stage, term);
  }
  if (!store) return;
  double work = 0, points = (double)hop_stage_points(stage);
  HOP_EACH_TERM(term, stage) {
    work += operations(stage, term) * points;
    if (!hop_is_load(term) || in->program->buffers[term->buffer].loads > 1) continue;
    work += in->of[term->buffer].work;
    in->of[store->buffer].totals =
        hop_max(in->of[store->buffer].totals, in->of[term->buffer].totals);
  }
  in->of[store->buffer].work = work;
}

static double traffic(const hop_stage *stage, const hop_term *term) {
  return (double)hop_term_reach(stage, term) * (double)hop_dtype_size(term->dtype);
}

/* A GPU computes while it waits for memory, so a little work in a large stage costs nothing. */
static double hidden_work(const hop_stage *reader) {
  double bytes = 0;
  HOP_EACH_TERM(term, reader) {
    if (hop_is_load(term) || term->kind == HOP_STORE) bytes += traffic(reader, term);
  }
  return bytes / 8;
}

/* A GPU thread computes a value once for its lanes, if it is the same for all of them. */
static double lanes_sharing(const hop_stage *reader, const hop_term *load) {
  enum { LANES = 4 };
  int last = reader->space.rank - 1;
  return last < 0 || load->form.step[last] ? 1 : (double)hop_min(reader->space.length[last], LANES);
}

/* A norm or a softmax ends in a map that will join its fold, so a product that computed it again
 * for each column would save no launch. */
static bool ends_norm_before_product(const inliner *in, const hop_stage *map, int buffer) {
  if (!in->of[buffer].totals || in->of[buffer].totals >= hop_stage_points(map)) return false;
  EACH_READING(r, in, buffer) {
    const hop_stage *reader = in->program->stages[r->stage];
    if (hop_has_term(reader, HOP_FOLD) && hop_stage_points(reader) > hop_stage_points(map))
      return true;
  }
  return false;
}

/* The readers of a running sum, such as a residual network's, would each get all of its terms so
 * far, and so a kernel of their own. */
static bool would_pile_up(const inliner *in, const hop_stage *map, int buffer) {
  enum { MOST_READERS = 4 };
  int readers = 0, whole_inputs = 0;
  EACH_READING(r, in, buffer) readers++;
  HOP_EACH_TERM(term, map) {
    whole_inputs += hop_is_load(term) && hop_term_reach(map, term) == hop_stage_points(map);
  }
  return readers > MOST_READERS && whole_inputs > 1;
}

static bool pays_to_recompute(const inliner *in, const hop_stage *map, const hop_term *store) {
  if (ends_norm_before_product(in, map, store->buffer) || would_pile_up(in, map, store->buffer))
    return false;
  bool is_cpu = in->program->queue->device == HOP_CPU;
  /* The CPU counts along an axis once for many rows, and can use what it knows of the range. */
  if (is_cpu && map->count == 2 && map->terms->kind == HOP_COUNTER) return true;
  const double per_operation = is_cpu ? 1 : 0.1, per_launch = is_cpu ? 1e4 : 4e6;
  double evaluations = 0, tests = 0, loads = 0, inputs = 0;
  double storing = per_launch + traffic(map, store);
  EACH_READING(r, in, store->buffer) {
    const hop_stage *reader = in->program->stages[r->stage];
    HOP_EACH_TERM(term, reader) {
      if (!hop_is_load(term) || term->buffer != store->buffer) continue;
      loads++;
      double repeats = (double)hop_stage_points(reader) / (double)hop_stage_points(map);
      bool is_broadcast = !is_cpu && repeats > 1;
      evaluations += is_broadcast ? repeats / lanes_sharing(reader, term) : repeats;
      storing += traffic(reader, term) + (is_broadcast ? hidden_work(reader) : 0);
      /* Around a formula, a bound is tested at every point. */
      for (const hop_term *bound = term; (bound = hop_linked(reader, bound, 0));)
        tests += 8 * (double)hop_stage_points(reader);
    }
  }
  HOP_EACH_TERM(term, map) inputs += hop_is_load(term) ? traffic(map, term) : 0;
  double repeated = evaluations > 1 ? (evaluations - 1) * in->of[store->buffer].work : 0;
  return (repeated + tests) * per_operation + (loads - 1) * inputs < storing;
}

/* ---- The pass ---- */

/* A comparison can turn a difference in the last bit into a different result. So everything that
 * leads up to one is rounded exactly as it is without fusion. The same goes for a maximum or a
 * minimum, which is later compared with its own inputs or subtracted from them. */
static void mark_exact(hop_program *program, const hop_stage *stage) {
  bool matters[HOP_MAX_TERMS];
  memset(matters, 0, stage->count * sizeof *matters);
  for (int t = stage->count - 1; t >= 0; t--) {
    const hop_term *term = &stage->terms[t];
    bool is_exact = stage->opaque || matters[t];
    if (hop_is_load(term)) program->buffers[term->buffer].is_exact |= is_exact;
    if (term->kind == HOP_STORE) is_exact |= program->buffers[term->buffer].is_exact;
    is_exact |=
        term->kind == HOP_FOLD && (term->number == HOP_MAXIMUM || term->number == HOP_MINIMUM);
    for (const int *link = term->link; link < term->link + HOP_LINKS; link++)
      if (*link != HOP_NONE)
        matters[*link] |=
            is_exact || (!hop_is_float(term->type) && hop_is_float(stage->terms[*link].type));
  }
}

static bool is_wanted(const inliner *in, const hop_term *store) {
  return in->of[store->buffer].first_reading || in->program->buffers[store->buffer].is_pinned;
}

/* A gather with an empty result still has a map, which only checks its indices. */
static void pin_lone_check(const inliner *in, const hop_stage *stage) {
  if (!hop_has_term(stage, HOP_INDEX)) return;
  int buffer = stage->terms[stage->count - 1].buffer;
  in->program->buffers[buffer].is_pinned |= !in->of[buffer].first_reading;
}

static bool is_live(const inliner *in, hop_stage *stage) {
  /* Ties and their store are the last two terms. */
  if (hop_has_term(stage, HOP_TIES) && !is_wanted(in, &stage->terms[stage->count - 1])) {
    stage->count -= 2;
    stage->kinds &= ~hop_kind_bit(HOP_TIES);
  }
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE && is_wanted(in, term)) return true;
  }
  return !hop_has_term(stage, HOP_STORE); /* opaque work, which may print */
}

/* Whether the current map may be put off until a later stage. No stage between them may overwrite
 * what it loads. */
static bool can_wait_for(const inliner *in, const hop_stage *map, int reader) {
  if (in->next_outside_writer && in->next_outside_writer <= reader &&
      hop_may_stop_call(in->program, map))
    return false;
  HOP_EACH_TERM(term, map) {
    int writer = hop_is_load(term) ? in->of[term->buffer].next_writer : 0;
    if (writer && writer < reader) return false;
  }
  return true;
}

static bool keep_stage(inliner *in, int number, const hop_stage *stage) {
  HOP_EACH_TERM(term, stage) {
    if (term->kind == HOP_STORE) in->of[term->buffer].next_writer = number;
  }
  if (hop_writes_outside(in->program, stage)) in->next_outside_writer = number;
  return note_reader(in, number, stage, NULL);
}

static bool rewrite_readers(inliner *in, const hop_stage *map, int buffer) {
  bool is_done = true;
  EACH_READING(r, in, buffer) {
    const hop_stage *reader = in->program->stages[r->stage];
    if (is_done && !reader->opaque && can_wait_for(in, map, r->stage))
      r->rewritten = hop_if_accepted(in->program, hop_substitute(in->program, reader, map));
    is_done = r->rewritten != NULL;
  }
  if (is_done) return true;
  EACH_READING(r, in, buffer) free(r->rewritten);
  return false;
}

static bool visit(inliner *in, int number) {
  hop_stage **stages = in->program->stages, *stage = stages[number];
  bool has_memory = true;
  pin_lone_check(in, stage);
  if (is_live(in, stage)) {
    mark_exact(in->program, stage);
    const hop_term *store = movable_store(in->program, stage);
    if (!store || !pays_to_recompute(in, stage, store) ||
        !rewrite_readers(in, stage, store->buffer))
      return keep_stage(in, number, stage);
    for (int next = in->of[store->buffer].first_reading; next;) {
      reading r = *reading_at(in, next); /* noting a reader may move the list */
      has_memory &= note_reader(in, r.stage, stage, stages[r.stage]);
      free(stages[r.stage]);
      stages[r.stage] = r.rewritten;
      next = r.next;
    }
  }
  hop_free_stage(stage);
  stages[number] = NULL;
  return has_memory;
}

hop_status hop_inline_maps(hop_program *program) {
  inliner in = {program, .of = calloc(program->buffer_count + 1, sizeof(notes))};
  bool has_memory = in.of != NULL;
  for (int i = 0; i < program->stage_count && has_memory; i++)
    estimate_work(&in, program->stages[i]);
  for (int i = program->stage_count - 1; i >= 0 && has_memory; i--) has_memory = visit(&in, i);
  int count = 0;
  for (int i = 0; i < program->stage_count; i++)
    if (program->stages[i]) program->stages[count++] = program->stages[i];
  program->stage_count = count;
  free(in.readings);
  free(in.of);
  return has_memory ? HOP_OK : hop_out_of_host_memory(program->context);
}
