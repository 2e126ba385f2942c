/* Writes the recipe of kernels/window.h. */
#include "gpu/routines.h"
#include "gpu/window_schedule.h"

static const hop_kernel kernel = {"hop_window",
                                  {"numeric.h", "element.h", "functions.h", "factor.h", "taps.h",
                                   "window_axes.h", "window_staging.h", "window.h"},
                                  false};

enum { RESIDENT = 512 };

/* Half of an Offset's range leaves room for the sums of two. */
static bool needs_wide_indices(const hop_window_schedule *s) {
  const hop_window *w = &s->window;
  double from = 0, to = 0, winners = 0, results = s->walks[w->rank - 1].team, largest = 0;
  for (int i = 0; i <= w->rank; i++) {
    const hop_window_axis *axis = i < w->rank ? &w->axes[i] : &s->planes;
    const Taps *t = &axis->taps;
    const double length = (double)hop_max(t->length, t->count),
                 reach = (double)(t->last - t->first);
    from += fabs((double)axis->from) * (double)hop_source_length(w, axis) +
            fabs((double)axis->from_tap) * reach;
    to += fabs((double)axis->to) * (double)hop_result_length(w, axis);
    winners += fabs((double)axis->winners) * (double)t->count;
    results *= (double)hop_result_length(w, axis);
    largest = fmax(largest, (double)t->rise * (double)t->count + (double)t->run * length +
                                fabs((double)t->first) + 4 * reach);
    largest = fmax(largest, (double)axis->numbering * length);
  }
  return fmax(fmax(from, to), fmax(fmax(winners, results), largest)) >= 1 << 30;
}

/* What every window of a mean divides by, or 0 if they differ. */
static int64_t common_size(const hop_window *w) {
  int64_t size = w->combination == HOP_MEAN_OF_TAPS;
  for (const hop_window_axis *axis = w->axes; axis < w->axes + w->rank; axis++) {
    const Taps *t = &axis->taps;
    const int64_t whole = t->last - t->first + 1;
    if (t->run > 1 || window_size(*t, 0) != whole || window_size(*t, t->count - 1) != whole ||
        size > INT32_MAX / whole)
      return 0;
    size *= whole;
  }
  return size;
}

/* Where they are dense. */
static int64_t results_in_a_plane(const hop_window *w) {
  return w->axes[0].to * hop_result_length(w, &w->axes[0]);
}

static void put_axis(hop_recipe *recipe, const hop_window_schedule *s, int i) {
  const hop_window_axis *axis = &s->window.axes[i];
  const Taps *t = &axis->taps;
  const hop_walk *w = &s->walks[i];
  const bool is_dense =
      axis->from == 1 && !s->is_unfolded && (!s->window.has_winners || axis->winners == 1) &&
      (w->is_shared || hop_source_length(&s->window, axis) >= w->loads / w->results);
  HOP_PUT(recipe, w->is_shared ? "    Position<SharedTaps<P, " : "    Position<OwnTaps<P, ");
  HOP_PUT(recipe, "Axis<%d, %d, %d>, ", t->kind, hop_next_word(recipe), is_dense);
  if (w->is_shared) {
    HOP_PUT(recipe, "Pattern<%d, %d, %d, %d, %d>, ", (int)t->rise, (int)t->run, (int)t->first,
            (int)t->last, (int)t->dilation);
    HOP_PUT(recipe, "%d, %d, ", w->period, w->results);
    HOP_PUT(recipe, "%d, %d, %d, %d>,\n", w->begin, w->sure, w->loads, w->group);
  } else {
    HOP_PUT(recipe, "%d, %d, %d, %d>,\n", w->results, w->loads / w->results, w->loops, w->team);
  }
  const int64_t strides[] = {axis->from, axis->to, axis->winners, axis->numbering};
  for (int k = 0; k < 4; k++) hop_add_word(recipe, strides[k]);
  hop_add_divisor(recipe, w->threads, 3);
  if (!hop_has_taps(axis)) return;
  const int64_t ends[] = {axis->from_tap, t->length, t->count, t->first, t->last};
  for (int k = 0; k < 5; k++) hop_add_word(recipe, ends[k]);
  hop_add_divisor(recipe, t->rise, 3);
  hop_add_divisor(recipe, t->run, 3);
  const int64_t rest[] = {t->low, t->high, t->dilation, t->period};
  for (int k = 0; k < 4; k++) hop_add_word(recipe, rest[k]);
}

static void put_types(hop_recipe *recipe, const hop_window *w) {
  const bool compares_integers = w->combination == HOP_GREATEST_TAP && !hop_is_float(w->dtype);
  HOP_PUT(recipe, "  typedef ");
  if (w->combination == HOP_ONLY_TAP)
    HOP_PUT(recipe, "Unchanged<u%d>", 8 * (int)hop_dtype_size(w->dtype));
  else
    HOP_PUT(recipe, hop_dtypes[w->dtype].device_type);
  HOP_PUT(recipe, w->dtype == HOP_FLOAT64 ? " Dtype;\n  typedef double Weight;\n"
                                          : " Dtype;\n  typedef float Weight;\n");
  HOP_PUT(recipe, w->combination == HOP_ONLY_TAP ? "  typedef Dtype::Bits Value;\n"
                  : compares_integers            ? "  typedef i64 Value;\n"
                                                 : "  typedef Weight Value;\n");
  HOP_PUT(recipe, "  typedef u%d Winner;\n",
          w->has_winners && w->winners_dtype == HOP_INT64 ? 64 : 32);
}

/* Whether the taps come in the order of their indices. */
static bool are_in_order(const hop_window *w) {
  int64_t outer = INT64_MAX;
  for (const hop_window_axis *axis = w->axes; axis < w->axes + w->rank; axis++) {
    if (!hop_has_taps(axis)) continue;
    if (axis->numbering > outer) return false;
    outer = axis->numbering;
  }
  return true;
}

static hop_status launch(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  hop_window_schedule s = {.window = *(const hop_window *)state, .data = data};
  hop_schedule_window(&s, gpu);
  const hop_window *w = &s.window;
  const int team = s.walks[w->rank - 1].team;

  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, needs_wide_indices(&s));
  recipe.threads = s.threads;
  recipe.resident = RESIDENT;
  hop_begin_part(&recipe);
  put_types(&recipe, w);
  HOP_PUT_CONSTANT(&recipe, "COMBINATION", w->combination);
  HOP_PUT_CONSTANT(&recipe, "TRANSPOSED", w->is_transposed);
  HOP_PUT_CONSTANT(&recipe, "UNFOLDED", s.is_unfolded);
  HOP_PUT_CONSTANT(&recipe, "WINNERS", w->has_winners);
  HOP_PUT_CONSTANT(&recipe, "IN_ORDER", are_in_order(w));
  HOP_PUT_CONSTANT(&recipe, "PLANES", s.planes_at_once);
  HOP_PUT_CONSTANT(&recipe, "ROUNDS", s.has_rounds);
  HOP_PUT_CONSTANT(&recipe, "STAGED", s.is_staged);
  if (s.is_staged) {
    HOP_PUT_WORD(&recipe, "busy_threads", s.busy_threads);
    HOP_PUT_WORD(&recipe, "results", results_in_a_plane(w) * s.planes.taps.length);
  }
  HOP_PUT_CONSTANT(&recipe, "TEAM", team);
  HOP_PUT_CONSTANT(&recipe, "SAME_SIZES", common_size(w) != 0);
  HOP_PUT_POINTER(&recipe, "void", "from", data[HOP_WINDOW_FROM]);
  HOP_PUT_POINTER(&recipe, "void", "to", data[HOP_WINDOW_TO]);
  HOP_PUT_POINTER(&recipe, "void", "winners",
                  data[w->has_winners ? HOP_WINDOW_WINNERS : HOP_WINDOW_TO]);
  HOP_PUT_WORD(&recipe, "places", s.groups * s.places);
  HOP_PUT_WORD(&recipe, "size", common_size(w));
  HOP_PUT_WORD(&recipe, "planes", s.planes.taps.length);
  HOP_PUT_WORD(&recipe, "groups", s.groups);
  HOP_PUT_WORD(&recipe, "rounds", hop_divide_up(s.planes.taps.length, s.groups * s.planes_at_once));
  HOP_PUT_WORD(&recipe, "from_step", s.planes.from);
  HOP_PUT_WORD(&recipe, "to_step", s.is_staged ? results_in_a_plane(w) : s.planes.to);
  HOP_PUT_WORD(&recipe, "winners_step", s.planes.winners);
  HOP_PUT(&recipe, "  template <class P> using Axes =\n");
  for (int i = 0; i < w->rank; i++) put_axis(&recipe, &s, i);
  HOP_PUT(&recipe, "    End");
  for (int i = 0; i < w->rank; i++) HOP_PUT(&recipe, ">");
  HOP_PUT(&recipe, ";\n");
  hop_end_part(&recipe, hop_divide_up(s.groups * s.places * team, s.busy_threads));
  return hop_launch(&recipe);
}

hop_status hop_gpu_window(hop_queue *queue, const hop_windowing *request) {
  hop_window window = request->window;
  hop_arrange_window(&window);
  hop_opaque work = {
      .run = launch, .state = &window, .state_bytes = sizeof window, .only_launches = true};
  return hop_run_windowing(queue, request, &work);
}
