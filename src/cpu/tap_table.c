/* Lists the taps of a tile along one axis, from the formulas of kernels/taps.h. */
#include "cpu/window.h"

int64_t hop_most_copied(const hop_window *window, const hop_window_axis *axis, int64_t results) {
  const Taps *t = &axis->taps;
  const int64_t taps = hop_most_taps(t, window->is_transposed, results);
  if (t->kind == TAPS_NONE || hop_is_border(t->kind) || axis->from_tap ||
      window->combination == HOP_ONLY_TAP)
    return taps;
  const int64_t reach = t->last - t->first;
  const int64_t span = window->is_transposed ? (results * t->run + reach) / t->rise + 2
                                             : ((results - 1) * t->rise + reach) / t->run + 2;
  return hop_min(taps, hop_min(span, hop_source_length(window, axis)));
}

int64_t hop_table_words(const hop_window *window, const hop_window_axis *axis, int64_t results) {
  if (axis->taps.kind == TAPS_NONE) return 0;
  return 4 * hop_most_taps(&axis->taps, window->is_transposed, results) + 2 * results + 1;
}

int64_t *hop_place_table(const hop_window *window, const hop_window_axis *axis, int64_t results,
                         int64_t *words, hop_tap_table *table) {
  *table = (hop_tap_table){0};
  if (axis->taps.kind == TAPS_NONE) return words;
  const int64_t taps = hop_most_taps(&axis->taps, window->is_transposed, results);
  table->offsets = words;
  table->places = words + taps;
  table->indices = words + 2 * taps;
  table->weights = (double *)(words + 3 * taps);
  table->sizes = table->weights + taps;
  table->starts = words + 4 * taps + results;
  return words + hop_table_words(window, axis, results);
}

/* Leaves no runs if there would be too many. */
static void find_runs(hop_tap_table *table) {
  const int64_t *offsets = table->offsets;
  table->run_count = 0;
  for (int64_t at = 0; at < table->length;) {
    if (table->run_count == HOP_MOST_RUNS) {
      table->run_count = 0;
      return;
    }
    hop_tap_run run = {offsets[at], 1, at + 1 < table->length ? offsets[at + 1] - offsets[at] : 0,
                       at};
    for (at++; at < table->length && offsets[at] - offsets[at - 1] == run.step; at++) run.count++;
    /* The longest goes first, and brings the lines that the others touch into the cache. */
    hop_tap_run *last = &table->runs[table->run_count++];
    *last = run;
    if (run.count > table->runs[0].count) *last = table->runs[0], table->runs[0] = run;
  }
}

static bool follows_on(const hop_tap_table *table, int64_t result, bool has_sizes) {
  const int64_t *starts = table->starts, taps = starts[result] - starts[result - 1];
  if (starts[result + 1] - starts[result] != taps) return false;
  for (int64_t t = starts[result]; t < starts[result + 1]; t++)
    if (table->places[t] != table->places[t - taps] + 1 ||
        table->weights[t] != table->weights[t - taps])
      return false;
  return !has_sizes || table->sizes[result] == table->sizes[result - 1];
}

/* Takes the stretch around the middle result. */
static void find_alike(hop_tap_table *table, bool has_sizes) {
  int64_t first = table->count / 2, end = first + 1;
  while (first > 0 && follows_on(table, first, has_sizes)) first--;
  while (end < table->count && follows_on(table, end, has_sizes)) end++;
  table->alike_first = first;
  table->alike_end = end;
}

static void take_one_run(hop_tap_table *table, int64_t first, int64_t length, int64_t stride) {
  table->length = length;
  table->run_count = 1;
  table->runs[0] = (hop_tap_run){first * stride, length, stride, 0};
}

/* Copies the even elements of a span and then the odd ones. Windows at a stride of 2 are then
 * alike, and vectors can lie along them. */
static void take_two_runs(hop_tap_table *table, int64_t first, int64_t length, int64_t stride) {
  const int64_t evens = (length + 1) / 2;
  table->length = length;
  table->run_count = 2;
  table->runs[0] = (hop_tap_run){first * stride, evens, 2 * stride, 0};
  table->runs[1] = (hop_tap_run){(first + 1) * stride, length - evens, 2 * stride, evens};
  for (int64_t *place = table->places; place < table->places + table->starts[table->count]; place++)
    *place = *place % 2 * evens + *place / 2;
}

/* With a second axis of taps, the first pass reads the source where it lies, which needs one run.
 */
static bool is_signal_at_stride_two(const hop_window *window, const hop_window_axis *axis) {
  for (const hop_window_axis *outer = window->axes; outer < axis; outer++)
    if (hop_has_taps(outer)) return false;
  return axis == window->axes + window->rank - 1 && axis->taps.rise == 2 * axis->taps.run &&
         !window->is_transposed && !window->has_winners;
}

void hop_fill_table(const hop_window *window, const hop_window_axis *axis, int64_t first,
                    int64_t count, hop_tap_table *table) {
  if (table->first == first && table->count == count) return;
  table->first = first;
  table->count = count;
  const Taps taps = axis->taps;
  if (taps.kind == TAPS_NONE) {
    take_one_run(table, first, count, axis->from);
    return;
  }
  const bool is_transposed = window->is_transposed;
  const bool is_mean = window->combination == HOP_MEAN_OF_TAPS;
  const double unit = 1 / (double)taps.run;
  int64_t t = 0, low = INT64_MAX, high = -1;
  for (int64_t result = 0, own = first; result < count; result++, own++) {
    const Places places =
        is_transposed ? windows_of_element(taps, own) : elements_of_window(taps, own);
    table->starts[result] = t;
    if (is_mean && !is_transposed) table->sizes[result] = (double)window_size(taps, own);
    for (int64_t k = 0; k < places.count; k++, t++) {
      const int64_t place = table->places[t] = place_at(places, k);
      const int64_t o = is_transposed ? place : own, i = is_transposed ? own : place;
      table->offsets[t] = place * axis->from;
      if (axis->from_tap) table->offsets[t] += tap_number(taps, o, i) * axis->from_tap;
      table->indices[t] = place * axis->numbering;
      table->weights[t] = is_mean && is_transposed ? 1 / (double)window_size(taps, o)
                                                   : tap_weight(taps, o, i, unit);
      low = hop_min(low, place);
      high = hop_max(high, place);
    }
  }
  table->starts[count] = table->length = t;

  /* Windows that overlap share one copy of their span. Otherwise each tap has its own. */
  const bool shares = t && high - low < t && !axis->from_tap && window->combination != HOP_ONLY_TAP;
  for (int64_t k = 0; k < t; k++) table->places[k] = shares ? table->places[k] - low : k;
  if (shares && high > low && is_signal_at_stride_two(window, axis))
    take_two_runs(table, low, high - low + 1, axis->from);
  else if (shares)
    take_one_run(table, low, high - low + 1, axis->from);
  else
    find_runs(table);
  find_alike(table, is_mean && !is_transposed);
}
