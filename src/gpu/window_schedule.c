#include "gpu/window_schedule.h"

#include "gpu/layout.h"

enum {
  MOST_RESULTS = 32, /* of a thread, in registers. The kernel keeps a bit for each in a word. */
  MOST_LOADS = 64,   /* of up to 8 bytes */
  MOST_PLANES = 8,
  MOST_OWN_TAPS = 6, /* that a result takes at once along one axis */
  LONGEST_PERIOD = 8,
  LARGEST_TEAM = 32,
  TAPS_OF_A_MEMBER = 4,
  FEW_CHANNELS = 4,
  THREADS = 128, /* A thread has many loads under way, so few threads fill the memory's queues. */
  MOST_STAGING_THREADS = 256,
  MOST_LOADS_OF_A_STAGED_RESULT = 4,
};

/* Takes out the longest axis with no taps. The innermost is left to neighbouring threads, unless it
 * is as short as a picture's colours. */
static void choose_planes(hop_window_schedule *s) {
  hop_window *w = &s->window;
  int best = -1;
  for (int i = 0; i < w->rank && w->rank > 1; i++) {
    const int64_t length = w->axes[i].taps.length;
    if (hop_has_taps(&w->axes[i]) || w->axes[i].numbering) continue;
    if (i == w->rank - 1 && (length > FEW_CHANNELS || !(length & (length - 1)))) continue;
    if (best < 0 || length > w->axes[best].taps.length) best = i;
  }
  s->planes = (hop_window_axis){.taps = {.length = 1, .count = 1}};
  if (best < 0) return;
  s->planes = w->axes[best];
  w->rank--;
  memmove(&w->axes[best], &w->axes[best + 1], (w->rank - best) * sizeof *w->axes);
}

/* The most elements, up to `most`, that always lie side by side and aligned along the innermost
 * axis of one tensor. */
static int aligned_run(const hop_window_schedule *s, int tensor, int most) {
  const hop_window *w = &s->window;
  const size_t width = hop_dtype_size(tensor == HOP_WINDOW_WINNERS ? w->winners_dtype : w->dtype);
  const bool is_read = tensor == HOP_WINDOW_FROM || (tensor != HOP_WINDOW_TO && w->is_transposed);
  uint64_t bits = most | (uintptr_t)s->data[tensor] % HOP_WIDEST_ACCESS / width;
  for (int i = 0; i <= w->rank; i++) {
    const hop_window_axis *axis = i < w->rank ? &w->axes[i] : &s->planes;
    const int64_t strides[] = {axis->from, axis->to, axis->winners};
    if (i != w->rank - 1)
      bits |= strides[tensor];
    else if (strides[tensor] != 1)
      return 1;
    else
      bits |= is_read ? hop_source_length(w, axis) : hop_result_length(w, axis);
    if (tensor == HOP_WINDOW_FROM) bits |= axis->from_tap;
  }
  return (int)(bits & -bits);
}

static int widest_access(const hop_window_schedule *s, bool is_read) {
  const int most = (int)hop_min(HOP_WIDEST_ACCESS / s->width, HOP_MAX_LANES);
  const int run = aligned_run(s, is_read ? HOP_WINDOW_FROM : HOP_WINDOW_TO, most);
  const bool has_winners = s->window.has_winners && s->window.is_transposed == is_read;
  return has_winners ? aligned_run(s, HOP_WINDOW_WINNERS, run) : run;
}

/* After how many results the taps repeat their pattern, or 0 if a kernel should not know it. */
static int period_of(const hop_window_schedule *s, const hop_window_axis *axis) {
  const hop_window *w = &s->window;
  const Taps *t = &axis->taps;
  if (!hop_has_taps(axis)) return 1;
  if (hop_is_border(t->kind) || s->is_unfolded) return 0;
  const int64_t common = hop_common_divisor(t->rise, t->run);
  const int64_t period = (w->is_transposed ? t->rise : t->run) / common;
  const bool is_short = hop_max(t->rise, t->run) <= LONGEST_PERIOD * common &&
                        t->last - t->first <= 2 * LONGEST_PERIOD * t->run &&
                        hop_most_taps(t, w->is_transposed, 1) <= LONGEST_PERIOD;
  return is_short && period <= hop_result_length(w, axis) ? (int)period : 0;
}

/* How far the sources move with that many results, which are whole periods. */
static int advance_of(const hop_window *w, const Taps *t, int results) {
  if (t->kind == TAPS_NONE) return results;
  return (int)(w->is_transposed ? results * t->run / t->rise : results * t->rise / t->run);
}

static hop_walk shared_walk(const hop_window *w, const Taps *t, int results, int group) {
  int64_t low = 0, high = results - 1;
  if (t->kind != TAPS_NONE) {
    low =
        w->is_transposed ? -integer_quotient(t->last, t->rise) : integer_quotient(t->first, t->run);
    high = w->is_transposed ? integer_quotient(t->run * results - 1 - t->first, t->rise)
                            : integer_quotient(t->rise * (results - 1) + t->last, t->run);
  }
  low = integer_quotient(low, group);
  const int loads = (int)(integer_quotient(high, group) - low + 1);
  return (hop_walk){.is_shared = true,
                    .results = results,
                    .loads = loads,
                    .group = group,
                    .team = 1,
                    .begin = (int)low * group};
}

static hop_walk own_walk(const hop_window_schedule *s, const hop_window_axis *axis,
                         int most_loads) {
  const int64_t taps = hop_most_taps(&axis->taps, s->window.is_transposed, 1);
  hop_walk chosen = {.results = 1, .group = 1, .team = 1};
  chosen.loads = (int)hop_divide_up(taps, hop_divide_up(taps, most_loads));
  if (hop_is_border(axis->taps.kind)) chosen.loads = 1; /* as most elements have */
  chosen.loops = taps > chosen.loads;
  return chosen;
}

static hop_walk choose_innermost_walk(const hop_window_schedule *s) {
  const hop_window *w = &s->window;
  const hop_window_axis *axis = &w->axes[w->rank - 1];
  const int store = widest_access(s, false), load = widest_access(s, true);
  const int period = period_of(s, axis);
  /* A wave's loads are slow if each takes only a small part of its thread's sources. */
  const int64_t periods = period ? hop_divide_up(hop_result_length(w, axis), period) : 0;
  int results = store;
  if (s->is_staged && period && hop_has_taps(axis))
    for (results = period; 2 * results <= hop_min(HOP_MAX_LANES, periods * period);) results *= 2;
  for (; period && results && results % period == 0; results /= 2) {
    const int advance = advance_of(w, &axis->taps, results);
    /* The last thread steps back to fit, so its sources must be aligned too. */
    const int64_t whole = periods * advance_of(w, &axis->taps, period);
    const int group = (int)hop_common_divisor(hop_common_divisor(load, advance), whole);
    const int most_groups = hop_has_taps(axis) && group * s->width < HOP_WIDEST_ACCESS ? 2 : 1;
    if (advance <= group * most_groups && results * group > 1)
      return shared_walk(w, &axis->taps, results, group);
  }
  hop_walk chosen = own_walk(s, axis, MOST_OWN_TAPS);
  if (!hop_has_taps(axis)) return chosen;
  const int64_t from = hop_source_length(w, axis), to = hop_result_length(w, axis);
  const int64_t taps = hop_most_taps(&axis->taps, w->is_transposed, 1);
  if (taps > TAPS_OF_A_MEMBER && hop_abs(axis->from) == 1 &&
      from / to * s->width >= HOP_WIDEST_ACCESS && !hop_is_border(axis->taps.kind)) {
    /* Where neighbouring windows lie far apart, neighbouring threads had better share one. */
    chosen.team = hop_power_of_two(hop_divide_up(taps, TAPS_OF_A_MEMBER), LARGEST_TEAM);
    chosen.loads = (int)hop_min(hop_divide_up(taps, chosen.team), 2 * (int64_t)TAPS_OF_A_MEMBER);
    chosen.loops = taps > (int64_t)chosen.team * chosen.loads;
    return chosen;
  }
  /* A wide store is worth most where the results' taps lie close together. */
  const int bytes = 2 * to > 3 * from ? 8 : 3 * to > 2 * from ? 4 : 1;
  chosen.results = (int)clamped(bytes / s->width, 1, chosen.loads > 2 ? 2 : 4);
  chosen.results = hop_min(chosen.results, store);
  chosen.loads *= chosen.results;
  return chosen;
}

/* How many planes' worth of the walks so far a thread has registers for. */
static int room(const hop_window_schedule *s, int most_results, int most_loads) {
  const hop_window *w = &s->window;
  const int64_t words = hop_divide_up(s->width, 4) + (w->has_winners && !w->is_transposed);
  int64_t results = words, loads = hop_divide_up(s->walks[w->rank - 1].group * s->width, 8);
  if (w->has_winners && w->is_transposed) loads *= 2;
  for (int i = 0; i < w->rank; i++) {
    results *= s->walks[i].results;
    loads *= s->walks[i].loads;
  }
  return (int)hop_min(most_results / results, most_loads / loads);
}

static bool fits(const hop_window_schedule *s) { return room(s, MOST_RESULTS, MOST_LOADS) > 0; }

static int64_t threads_along(const hop_window_schedule *s, int i) {
  return hop_divide_up(hop_result_length(&s->window, &s->window.axes[i]), s->walks[i].results);
}

/* Takes more periods along an outer axis for as long as that saves many loads. */
static void lengthen_walk(hop_window_schedule *s, int i) {
  const hop_window_axis *axis = &s->window.axes[i];
  const int period = s->walks[i].results;
  hop_walk best = s->walks[i];
  int64_t fewest = threads_along(s, i) * best.loads;
  for (int results = 2 * period;
       results <= hop_min(LONGEST_PERIOD, hop_result_length(&s->window, axis)); results *= 2) {
    s->walks[i] = shared_walk(&s->window, &axis->taps, results, 1);
    const int64_t loads = threads_along(s, i) * s->walks[i].loads;
    if (fits(s) && 16 * loads < 15 * fewest) best = s->walks[i], fewest = loads;
  }
  s->walks[i] = best;
}

static void choose_walks(hop_window_schedule *s) {
  const hop_window *w = &s->window;
  const int last = w->rank - 1;
  for (int i = 0; i <= last; i++) {
    s->is_unfolded |= w->axes[i].from_tap != 0;
    s->walks[i] = own_walk(s, &w->axes[i], 1);
  }
  s->walks[last] = choose_innermost_walk(s);
  for (int i = last - 1; i >= 0; i--) {
    const int period = period_of(s, &w->axes[i]);
    if (!hop_has_taps(&w->axes[i])) continue;
    if (period) s->walks[i] = shared_walk(w, &w->axes[i].taps, period, 1);
    if (period && fits(s)) continue;
    for (int most = MOST_OWN_TAPS; most; most--) {
      s->walks[i] = own_walk(s, &w->axes[i], most);
      if (fits(s)) break;
    }
  }
  for (int i = last - 1; i >= 0; i--)
    if (s->walks[i].is_shared) lengthen_walk(s, i);
}

/* Enough to keep the memory busy, unless they would repeat much work past the last plane. */
static int choose_planes_at_once(const hop_window_schedule *s) {
  const int64_t planes = s->planes.taps.length;
  const int fitting = (int)clamped(room(s, MOST_RESULTS / 2, MOST_LOADS / 2), 1, MOST_PLANES);
  if (planes == 3 && fitting > 1) return 3;
  int most = hop_power_of_two(fitting + 1, 2 * MOST_PLANES) / 2;
  while (most > 1 && 4 * hop_divide_up(planes, most) * most > 5 * planes) most /= 2;
  return most;
}

/* Whether finding the taps is so much work that it should serve several rounds. */
static bool has_rounds(const hop_window_schedule *s) {
  for (int i = 0; i < s->window.rank; i++)
    if (!s->walks[i].is_shared && s->window.axes[i].taps.kind > TAPS_SLIDING) return true;
  return false;
}

/* How far the sources reach from the last thread's place, as far as that matters to a kernel. */
static int sure_sources(const hop_window_schedule *s, int i) {
  const hop_window *w = &s->window;
  const hop_window_axis *axis = &w->axes[i];
  const hop_walk *shared = &s->walks[i];
  const int period = shared->period;
  const int64_t before =
      hop_divide_up(hop_result_length(w, axis), period) - shared->results / period;
  const int64_t left = hop_source_length(w, axis) - before * advance_of(w, &axis->taps, period);
  return (int)clamped(left, 0, hop_max(shared->begin + shared->loads * shared->group + 1, 0));
}

/* Each round saves finding the taps again, but the device needs several turns of blocks. */
static int64_t choose_groups(const hop_gpu_queue *gpu, const hop_window_schedule *s, int64_t each) {
  const int64_t fewest = hop_divide_up(s->planes.taps.length, s->planes_at_once);
  const int64_t threads = fewest * each;
  const int64_t rounds = clamped(threads / (hop_gpu_capacity(gpu) * 2), 1, s->has_rounds ? 4 : 1);
  int64_t groups = hop_divide_up(fewest, rounds);
  /* A write to part of a sector is slow, so each of a thread's planes should lie as its first. */
  const int64_t aligned =
      HOP_SECTOR_BYTES / hop_common_divisor(HOP_SECTOR_BYTES, hop_abs(s->planes.to) * s->width);
  return groups >= 4 * aligned ? hop_divide_up(groups, aligned) * aligned : groups;
}

/* Narrow stores write parts of sectors, which is slow. It matters where there are many results. */
static bool wants_staging(const hop_window_schedule *s, const hop_gpu_queue *gpu) {
  const hop_window *w = &s->window;
  int64_t results = 1, sources = 1;
  for (const hop_window_axis *axis = w->axes + w->rank - 1; axis >= w->axes; axis--) {
    if (axis->to != results) return false;
    results *= hop_result_length(w, axis);
    sources *= hop_source_length(w, axis);
  }
  const int64_t planes = s->planes.taps.length;
  if ((planes > 1 && s->planes.to != results) || (w->has_winners && !w->is_transposed))
    return false;
  return widest_access(s, false) * s->width <= 4 && 2 * results > sources &&
         results * planes >= 4 * hop_gpu_capacity(gpu);
}

/* Staging repays its barriers only where a thread's results share a few sources. */
static bool is_bound_by_stores(const hop_window_schedule *s) {
  int loads = 1, results = 1;
  for (int i = 0; i < s->window.rank; i++)
    loads *= s->walks[i].loads, results *= s->walks[i].results;
  return s->walks[s->window.rank - 1].is_shared && loads <= MOST_LOADS_OF_A_STAGED_RESULT * results;
}

/* A block's results lie side by side if it takes whole bands. A band is all of the threads inside
 * the outermost axis along which each has several results. */
static bool takes_bands(hop_window_schedule *s) {
  int64_t band = 1, inner = 1;
  for (int i = s->window.rank - 1; i >= 0; inner *= threads_along(s, i--))
    if (s->walks[i].results > 1) band = inner;
  int most = band > THREADS / 3 ? MOST_STAGING_THREADS : THREADS;
  if (band > most) return false;
  s->busy_threads = (int)(most / band * band);
  s->threads = (int)hop_divide_up(s->busy_threads, 64) * 64;
  return true;
}

void hop_schedule_window(hop_window_schedule *s, const hop_gpu_queue *gpu) {
  const hop_window *w = &s->window;
  s->width = (int64_t)hop_dtype_size(w->dtype);
  s->threads = s->busy_threads = THREADS;
  choose_planes(s);
  s->is_staged = wants_staging(s, gpu);
  choose_walks(s);
  if (s->is_staged && !(is_bound_by_stores(s) && takes_bands(s))) {
    s->is_staged = false;
    choose_walks(s);
  }
  s->places = 1;
  for (int i = 0; i < w->rank; i++) {
    hop_walk *walk = &s->walks[i];
    s->places *= walk->threads = threads_along(s, i);
    walk->period = walk->is_shared ? period_of(s, &w->axes[i]) : 0;
    if (walk->period) walk->sure = sure_sources(s, i);
  }
  s->planes_at_once = choose_planes_at_once(s);
  s->has_rounds = has_rounds(s);
  s->groups = choose_groups(gpu, s, s->places * s->walks[w->rank - 1].team);
}
