#include "cpu/window.h"
#include "cpu/routines.h"

enum {
  TILE_ELEMENTS = 1 << 15,
  INNERMOST_BIAS = 16,    /* long rows are quick to copy, but tall tiles repeat fewer of them */
  CHANNELS_LAST_BIAS = 4, /* then a row is the last two axes */
};

typedef struct job {
  const hop_window *window;
  hop_cpu *cpu;
  char *const *data;
  hop_dtype type, index_type; /* of the buffers */
  int64_t tile[HOP_MAX_RANK];
  int64_t buffer_words, thread_words;
  int64_t *memory;
} job;

/* Dense values, and room for the result of the next step. */
typedef struct buffers {
  char *now, *next;
} buffers;

typedef struct tile {
  const job *job;
  hop_tap_table tables[HOP_MAX_RANK];
  int64_t lengths[HOP_MAX_RANK], steps[HOP_MAX_RANK]; /* of the buffers, which each pass changes */
  buffers values, indices;
  int outermost; /* of the buffers. The axes before it come last. */
  bool is_fetched, is_stored, has_indices;
} tile;

static void turn(buffers *b) { *b = (buffers){b->next, b->now}; }

static int64_t size_between(const tile *t, int first, int end) {
  int64_t size = 1;
  for (int axis = first; axis < end; axis++) size *= t->lengths[axis];
  return size;
}

static void lay_out(tile *t, int outermost) {
  const int rank = t->job->window->rank;
  int64_t step = 1;
  for (int i = rank - 1; i >= 0; i--) {
    t->steps[(outermost + i) % rank] = step;
    step *= t->lengths[(outermost + i) % rank];
  }
  t->outermost = outermost;
}

static char *start_in(const tile *t, int tensor, hop_dtype dtype) {
  const hop_window *window = t->job->window;
  int64_t start = 0;
  for (int i = 0; i < window->rank; i++)
    start += t->tables[i].first *
             (tensor == HOP_WINDOW_TO ? window->axes[i].to : window->axes[i].winners);
  return t->job->data[tensor] + start * (int64_t)hop_dtype_size(dtype);
}

/* Copies the tile's taps, with one move for each combination of runs. */
static void fetch(const tile *t, int axis, char *to, const int64_t *steps, const char *from,
                  hop_move *move) {
  const int64_t width = (int64_t)hop_dtype_size(t->job->window->dtype);
  if (axis < 0) {
    hop_move spent = *move;
    hop_cpu_move(t->job->cpu->loops, width, to, from, &spent);
    return;
  }
  const hop_tap_table *table = &t->tables[axis];
  const int count = move->count;
  if (!table->run_count) {
    hop_move_along(move, (hop_sweep){table->length, steps[axis], 0, table->offsets});
    fetch(t, axis - 1, to, steps, from, move);
  }
  for (const hop_tap_run *run = table->runs; run < table->runs + table->run_count; run++) {
    move->count = count;
    hop_move_along(move, (hop_sweep){run->count, steps[axis], run->step, NULL});
    fetch(t, axis - 1, to + run->place * steps[axis] * width, steps, from + run->offset * width,
          move);
  }
}

static void convert(const tile *t, buffers *b, hop_dtype from, hop_dtype to) {
  const hop_loops *loops = t->job->cpu->loops;
  for (hop_dtype next; from != to; from = next, turn(b)) {
    next = hop_cpu_route(loops, from, to);
    hop_cpu_convert(loops, from, next, b->next, b->now, size_between(t, 0, t->job->window->rank));
  }
}

/* Has the tile in the buffers, with that axis outermost. */
static void arrange(tile *t, int outermost) {
  const job *j = t->job;
  const int rank = j->window->rank;
  if (t->is_fetched && t->outermost == outermost) return;
  int64_t before[HOP_MAX_RANK];
  memcpy(before, t->steps, sizeof before);
  lay_out(t, outermost);
  if (!t->is_fetched) {
    fetch(t, rank - 1, t->values.now, t->steps, j->data[HOP_WINDOW_FROM], &(hop_move){0});
    convert(t, &t->values, j->window->dtype, j->type);
    t->is_fetched = true;
    return;
  }
  for (buffers *b = &t->values; b; b = t->has_indices && b == &t->values ? &t->indices : NULL) {
    hop_move move;
    move.count = 0;
    for (int i = rank - 1; i >= 0; i--)
      hop_move_along(&move, (hop_sweep){t->lengths[i], t->steps[i], before[i], NULL});
    hop_cpu_move(j->cpu->loops, (int64_t)hop_dtype_size(j->type), b->next, b->now, &move);
    turn(b);
  }
}

/* Whether a pass along the axis can work on the source, or else on the result, where it lies. Then
 * `row` is the stride of all outer axes together. */
static bool is_direct(const tile *t, int axis, bool is_source, int64_t *row) {
  const hop_window *window = t->job->window;
  if (window->dtype != t->job->type || window->has_winners) return false;
  int64_t next = 1;
  *row = 0;
  for (int i = window->rank - 1; i >= 0; i--) {
    if (i == axis) continue;
    if (is_source && t->tables[i].run_count != 1) return false;
    if (t->lengths[i] == 1) continue;
    const int64_t step = is_source ? t->tables[i].runs[0].step : window->axes[i].to;
    if (i < axis && !*row) next = *row = step;
    if (!step || step != next) return false;
    next *= t->lengths[i];
  }
  return true;
}

static void read_source(const tile *t, int axis, hop_pass *pass) {
  const hop_tap_table *table = &t->tables[axis];
  int64_t start = 0;
  for (int i = 0; i < t->job->window->rank; i++)
    start += i == axis ? 0 : t->tables[i].runs[0].offset;
  pass->from = t->job->data[HOP_WINDOW_FROM] + start * (int64_t)hop_dtype_size(t->job->type);
  pass->places = table->offsets;
  pass->from_place = 1;
  if (table->run_count != 1 || table->runs[0].step != pass->inner) pass->alike_end = 0;
}

/* The loops' vectors lie across the axis. Along the innermost one they take a stretch of results
 * that are alike, or else several rows. */
static void pass_along(tile *t, int axis, bool is_last) {
  const job *j = t->job;
  const hop_window *window = j->window;
  const hop_tap_table *table = &t->tables[axis];
  const bool divides = window->combination == HOP_MEAN_OF_TAPS && !window->is_transposed;
  hop_pass pass = {.outer = size_between(t, 0, axis),
                   .count = table->count,
                   .inner = size_between(t, axis + 1, window->rank),
                   .alike_first = table->alike_first,
                   .alike_end = window->has_winners ? 0 : table->alike_end,
                   .starts = table->starts,
                   .places = table->places,
                   .indices = table->indices,
                   .weights = table->weights,
                   .sizes = divides ? table->sizes : NULL};
  const bool is_long = pass.inner >= HOP_PASS_LANES;
  const bool turns = pass.inner < HOP_PASS_LANES / 2 && pass.outer > 1 &&
                     4 * (pass.alike_end - pass.alike_first) <= 3 * pass.count;
  if (turns) {
    pass.inner *= pass.outer;
    pass.outer = 1;
  }
  if (!t->is_fetched && is_long && is_direct(t, axis, true, &pass.from_row)) {
    read_source(t, axis, &pass);
    t->is_fetched = true;
  } else {
    arrange(t, turns ? axis : 0);
    pass.from = t->values.now;
    pass.from_place = pass.inner;
    pass.from_row = table->length * pass.inner;
  }
  const bool is_one_stretch = !pass.alike_first && pass.alike_end == pass.count && !turns &&
                              pass.count >= HOP_PASS_LANES && window->axes[axis].to == pass.inner;
  t->is_stored = is_last && (is_long || is_one_stretch) && is_direct(t, axis, false, &pass.to_row);
  pass.to = t->is_stored ? start_in(t, HOP_WINDOW_TO, j->type) : t->values.next;
  pass.to_result = t->is_stored ? window->axes[axis].to : pass.inner;
  if (!t->is_stored) pass.to_row = pass.count * pass.inner;
  if (pass.to_result != pass.inner) pass.alike_end = 0;
  pass.from_indices = t->has_indices ? t->indices.now : NULL;
  pass.to_indices = t->indices.next;
  const hop_loops *loops = j->cpu->loops;
  (window->has_winners                       ? loops->winning_tap
   : window->combination == HOP_GREATEST_TAP ? loops->greatest_tap
                                             : loops->weigh_taps)[j->type](&pass);
  turn(&t->values);
  turn(&t->indices);
  t->has_indices = window->has_winners;
  t->lengths[axis] = pass.count;
  lay_out(t, turns ? axis : 0);
}

/* The inner axes cost most, so their passes come when the tile is smallest. */
static void make_passes(tile *t) {
  const hop_window *window = t->job->window;
  int order[HOP_MAX_RANK], count = 0;
  for (int turn = 0; turn < 2 * window->rank; turn++) {
    const bool grows = turn >= window->rank;
    const int axis = grows ? 2 * window->rank - 1 - turn : turn;
    const hop_tap_table *table = &t->tables[axis];
    if (hop_has_taps(&window->axes[axis]) && (table->count > table->length) == grows)
      order[count++] = axis;
  }
  if (!count) arrange(t, 0);
  for (int i = 0; i < count; i++) pass_along(t, order[i], i == count - 1);
}

/* Along an axis with no taps, a winner has the place of its result. */
static void complete_indices(tile *t) {
  const hop_window *window = t->job->window;
  const int64_t size = size_between(t, 0, window->rank);
  const bool is_narrow = t->job->index_type == HOP_INT32;
  if (!t->has_indices) memset(t->indices.now, 0, size * hop_dtype_size(t->job->index_type));
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t numbering = window->axes[axis].numbering;
    if (hop_has_taps(&window->axes[axis]) || !numbering) continue;
    for (int64_t i = 0; i < size; i++) {
      const int64_t own =
          (t->tables[axis].first + i / t->steps[axis] % t->lengths[axis]) * numbering;
      if (is_narrow)
        ((int32_t *)t->indices.now)[i] += (int32_t)own;
      else
        ((int64_t *)t->indices.now)[i] += own;
    }
  }
}

static void store(const tile *t, int tensor, hop_dtype dtype, const char *from) {
  const hop_window *window = t->job->window;
  hop_move move;
  move.count = 0;
  for (int i = window->rank - 1; i >= 0; i--) {
    const int64_t step = tensor == HOP_WINDOW_TO ? window->axes[i].to : window->axes[i].winners;
    hop_move_along(&move, (hop_sweep){t->lengths[i], step, t->steps[i], NULL});
  }
  hop_cpu_move(t->job->cpu->loops, (int64_t)hop_dtype_size(dtype), start_in(t, tensor, dtype), from,
               &move);
}

static void do_tile(tile *t) {
  const job *j = t->job;
  const hop_window *window = j->window;
  for (int axis = 0; axis < window->rank; axis++) {
    t->lengths[axis] = t->tables[axis].length;
    t->steps[axis] = window->axes[axis].to;
  }
  if (window->combination == HOP_ONLY_TAP) {
    fetch(t, window->rank - 1, start_in(t, HOP_WINDOW_TO, window->dtype), t->steps,
          j->data[HOP_WINDOW_FROM], &(hop_move){0});
    return;
  }
  t->is_fetched = t->is_stored = t->has_indices = false;
  if (size_between(t, 0, window->rank)) {
    make_passes(t);
  } else { /* no window has any of these elements */
    for (int axis = 0; axis < window->rank; axis++) t->lengths[axis] = t->tables[axis].count;
    lay_out(t, 0);
    memset(t->values.now, 0, size_between(t, 0, window->rank) * hop_dtype_size(j->type));
  }
  if (t->is_stored) return;
  if (!hop_is_float(window->dtype) && window->combination != HOP_GREATEST_TAP) {
    const hop_lanes values = {t->values.now, -1};
    j->cpu->loops->compute[HOP_ROUND][j->type](
        t->values.next, (hop_lanes[4]){values, values, values}, size_between(t, 0, window->rank));
    turn(&t->values);
  }
  convert(t, &t->values, j->type, window->dtype);
  store(t, HOP_WINDOW_TO, window->dtype, t->values.now);
  if (!window->has_winners) return;
  complete_indices(t);
  convert(t, &t->indices, j->index_type, window->winners_dtype);
  store(t, HOP_WINDOW_WINNERS, window->winners_dtype, t->indices.now);
}

static bool has_rows_of_taps(const hop_window *window) {
  return hop_has_taps(&window->axes[window->rank - 1]);
}

static void do_tiles(const void *given, int64_t first, int64_t end,
                     struct hop_workspace *workspace) {
  const job *j = given;
  const hop_window *window = j->window;
  int64_t *words = j->memory + (workspace - j->cpu->workspaces) * j->thread_words;
  tile t = {.job = j};
  char **parts[] = {&t.values.now, &t.values.next, &t.indices.now, &t.indices.next};
  for (int i = 0; i < 4; i++) {
    *parts[i] = (char *)words;
    if (i < 2 || window->has_winners) words += j->buffer_words;
  }
  for (int axis = 0; axis < window->rank; axis++)
    words = hop_place_table(window, &window->axes[axis], j->tile[axis], words, &t.tables[axis]);
  for (int64_t task = first; task < end; task++) {
    int64_t rest = task;
    for (int turn = 0; turn < window->rank; turn++) {
      /* An innermost table is long, so it should serve many tiles in a row. */
      const int i = has_rows_of_taps(window) ? turn : window->rank - 1 - turn;
      const int64_t length = hop_result_length(window, &window->axes[i]);
      const int64_t tiles = hop_divide_up(length, j->tile[i]), start = rest % tiles * j->tile[i];
      rest /= tiles;
      hop_fill_table(window, &window->axes[i], start, hop_min(j->tile[i], length - start),
                     &t.tables[i]);
    }
    do_tile(&t);
  }
}

/* The most elements that a tile has between passes. */
static double tile_size(const job *j) {
  double size = 1;
  for (int i = 0; i < j->window->rank; i++)
    size *=
        (double)hop_max(j->tile[i], hop_most_copied(j->window, &j->window->axes[i], j->tile[i]));
  return size;
}

/* Cutting an outer axis with no taps is free. After those, the tile is halved where it is longest.
 * It is larger than wanted only if one window is. */
static void choose_tile(job *j) {
  const hop_window *window = j->window;
  const int last = window->rank - 1;
  for (int i = 0; i <= last; i++) j->tile[i] = hop_result_length(window, &window->axes[i]);
  for (int best = 0; best >= 0 && tile_size(j) > TILE_ELEMENTS;) {
    double most = 0;
    best = -1;
    for (int i = 0; i <= last; i++) {
      double length =
          (double)hop_max(j->tile[i], hop_most_copied(window, &window->axes[i], j->tile[i]));
      if (i == last) length /= INNERMOST_BIAS;
      if (i >= last - 1 && !has_rows_of_taps(window)) length /= CHANNELS_LAST_BIAS;
      if (i < last && !hop_has_taps(&window->axes[i]))
        length *= last > i + 1 ? HOP_MAX_ELEMENTS : 2; /* one axis of taps needs rows for lanes */
      if (j->tile[i] > 1 && length > most) most = length, best = i;
    }
    if (best >= 0) j->tile[best] = hop_divide_up(j->tile[best], 2);
  }
}

static void choose_types(job *j) {
  const hop_window *window = j->window;
  bool is_wide = hop_dtypes[window->dtype].digits > hop_dtypes[HOP_FLOAT32].digits;
  for (int i = 0; i < window->rank; i++)
    is_wide |= window->axes[i].numbering * window->axes[i].taps.length > INT32_MAX;
  j->type = !is_wide ? HOP_FLOAT32 : hop_is_float(window->dtype) ? HOP_FLOAT64 : HOP_INT64;
  j->index_type = is_wide ? HOP_INT64 : HOP_INT32;
}

static hop_status run(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace; /* it depends on the number of threads, which may change after a trace */
  const hop_window *window = state;
  job j = {.window = window, .cpu = (hop_cpu *)queue, .data = data};
  choose_types(&j);
  choose_tile(&j);
  const double size = tile_size(&j);
  if (size > (double)queue->memory_bytes) return hop_out_of_host_memory(queue->context);
  /* A loop may run a chunk past the end. */
  j.buffer_words = hop_divide_up((int64_t)size + HOP_CHUNK, HOP_CHUNK) * HOP_CHUNK;
  j.thread_words = (window->has_winners ? 4 : 2) * j.buffer_words;
  int64_t tasks = 1;
  for (int i = 0; i < window->rank; i++) {
    j.thread_words += hop_table_words(window, &window->axes[i], j.tile[i]);
    tasks *= hop_divide_up(hop_result_length(window, &window->axes[i]), j.tile[i]);
  }
  j.thread_words = hop_divide_up(j.thread_words, HOP_CHUNK) * HOP_CHUNK;
  const double bytes = (double)tasks * size * 8;
  hop_storage *memory;
  HOP_TRY(hop_storage_create(queue, hop_cpu_threads_for(j.cpu, tasks, bytes) * j.thread_words * 8,
                             &memory));
  j.memory = (int64_t *)memory->data;
  queue->context->launches++;
  hop_status status = hop_cpu_parallel(j.cpu, tasks, bytes, do_tiles, &j);
  hop_storage_release(memory);
  return status;
}

hop_status hop_cpu_window(hop_queue *queue, const hop_windowing *request) {
  hop_window window = request->window;
  if (window.has_winners && window.is_transposed) return hop_cpu_sum_at_winners(queue, request);
  hop_arrange_window(&window);
  hop_opaque work = {.run = run, .state = &window, .state_bytes = sizeof window};
  return hop_run_windowing(queue, request, &work);
}
