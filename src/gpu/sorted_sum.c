/* Launch rules for the segmented sum by sorting: kernels/sort.h, starts.h and sorted_sum.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel sort_kernel = {
    "hop_sort", {HOP_FORMULA_FILES, "fold.h", "wave.h", "entry.h", "sort.h"}, true};
static const hop_kernel starts_kernel = {"hop_starts", {"entry.h", "starts.h"}, false};
static const hop_kernel sum_kernel = {
    "hop_sorted_sum", {HOP_FORMULA_FILES, "fold.h", "entry.h", "sorted_sum.h"}, true};

enum { DIGIT_BITS = 8, SORT_AHEAD = 8, FAN = 32 };

typedef struct sorting {
  hop_gpu_queue *gpu;
  const hop_plan *plan;
  bool is_wide;
  int64_t count, segments, sort_blocks;
  int64_t slice_bytes; /* of a chunk's partial sums */
  /* Scratch. A pass sorts `entries` into `spare`, and the two then swap. */
  char *entries, *spare, *counts, *starts, *partials;
} sorting;

static hop_status sort_step(const sorting *s, int shift, bool scatters) {
  const hop_plan *plan = s->plan;
  int64_t waves = s->sort_blocks * HOP_THREADS / s->gpu->properties.wave_size;
  hop_recipe recipe;
  hop_recipe_begin(&recipe, s->gpu, &sort_kernel, s->is_wide);
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "IS_FIRST", shift == 0);
  HOP_PUT_CONSTANT(&recipe, "SCATTERS", scatters);
  HOP_PUT_WORD(&recipe, "count", s->count);
  HOP_PUT_WORD(&recipe, "span", hop_divide_up(s->count, waves));
  HOP_PUT_WORD(&recipe, "blocks", s->sort_blocks);
  HOP_PUT_WORD(&recipe, "shift", shift);
  HOP_PUT_POINTER(&recipe, "Entry", "from", s->entries);
  HOP_PUT_POINTER(&recipe, "Entry", "to", s->spare);
  HOP_PUT_POINTER(&recipe, "Index", "counts", s->counts);
  if (shift == 0) {
    hop_layout layout = hop_layout_of(plan, 1);
    HOP_PUT_WORD(&recipe, "rows", plan->axes[HOP_ROW].size);
    HOP_PUT_WORD(&recipe, "segments", s->segments);
    HOP_PUT_DIVISOR(&recipe, "Picks", plan->axes[HOP_REDUCED].size, s->count);
    hop_put_space(&recipe, &layout);
    hop_put_indices(&recipe, &layout);
  }
  hop_end_part(&recipe, s->sort_blocks);
  return hop_launch(&recipe);
}

static hop_status find_starts(const sorting *s) {
  hop_recipe recipe;
  hop_recipe_begin(&recipe, s->gpu, &starts_kernel, s->is_wide);
  hop_begin_part(&recipe);
  HOP_PUT_WORD(&recipe, "count", s->count);
  HOP_PUT_WORD(&recipe, "segments", s->segments);
  HOP_PUT_POINTER(&recipe, "Entry", "entries", s->entries);
  HOP_PUT_POINTER(&recipe, "Index", "starts", s->starts);
  hop_end_part(&recipe, hop_divide_up(s->segments + 1, HOP_THREADS));
  return hop_launch(&recipe);
}

/* Sums each chunk of `chunk` entries into `sums` or, if that is NULL, each row into the output.
 * `levels` of shorter chunks have been summed. */
static hop_status sum_step(const sorting *s, int levels, int64_t chunk, char *sums) {
  const hop_plan *plan = s->plan;
  int lanes = hop_choose_lanes(plan, plan->pieces[0].source, HOP_MAX_LANES);
  int64_t columns = plan->axes[HOP_KEPT].size / lanes;
  int64_t threads = (sums ? s->count / chunk : s->segments) * columns;
  hop_recipe recipe;
  hop_layout layout = hop_layout_of(plan, lanes);
  hop_recipe_begin(&recipe, s->gpu, &sum_kernel, s->is_wide);
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "WRITES_ROWS", !sums);
  HOP_PUT_CONSTANT(&recipe, "FAN", FAN);
  HOP_PUT_CONSTANT(&recipe, "UNROLL", sums ? 8 : 2);
  HOP_PUT_DIVISOR(&recipe, "Columns", columns, threads);
  HOP_PUT_DIVISOR(&recipe, "Rows", plan->axes[HOP_ROW].size, s->segments);
  HOP_PUT_WORD(&recipe, "threads", threads);
  HOP_PUT_WORD(&recipe, "columns", columns);
  HOP_PUT_WORD(&recipe, "count", s->count);
  HOP_PUT_WORD(&recipe, "segments", s->segments);
  HOP_PUT_WORD(&recipe, "levels", levels);
  HOP_PUT_WORD(&recipe, "chunk", chunk);
  HOP_PUT_POINTER(&recipe, "Entry", "entries", s->entries);
  HOP_PUT_POINTER(&recipe, "Index", "starts", s->starts);
  HOP_PUT_POINTER(&recipe, "char", "partials", s->partials);
  HOP_PUT_POINTER(&recipe, "char", "sums", sums);
  hop_put_space(&recipe, &layout);
  hop_put_formula(&recipe, &layout);
  hop_end_part(&recipe, hop_divide_up(threads, HOP_THREADS));
  return hop_launch(&recipe);
}

static hop_status sort_and_sum(sorting *s) {
  for (int shift = 0; s->segments >> shift; shift += DIGIT_BITS) {
    HOP_TRY(sort_step(s, shift, false));
    HOP_TRY(sort_step(s, shift, true));
    char *sorted = s->spare;
    s->spare = s->entries;
    s->entries = sorted;
  }
  HOP_TRY(find_starts(s));
  int levels = 0;
  char *sums = s->partials;
  for (int64_t chunk = FAN; chunk < s->plan->axes[HOP_REDUCED].size; chunk *= FAN) {
    HOP_TRY(sum_step(s, levels++, chunk, sums));
    sums += s->count / chunk * s->slice_bytes;
  }
  return sum_step(s, levels, 0, NULL);
}

hop_status hop_gpu_sorted_sum(hop_gpu_queue *gpu, const hop_plan *plan) {
  int64_t batches = plan->axes[HOP_BATCH].size;
  sorting s = {
      .gpu = gpu,
      .plan = plan,
      .is_wide = hop_needs_wide_indices(plan),
      .count = batches * plan->axes[HOP_REDUCED].size,
      .segments = batches * plan->axes[HOP_ROW].size,
      .slice_bytes =
          plan->axes[HOP_KEPT].size * (int64_t)hop_dtype_size(hop_result_node(plan)->type),
  };
  /* Every block reads the counts of all, so there are few of them. */
  s.sort_blocks = hop_min(hop_divide_up(s.count, (int64_t)HOP_THREADS * SORT_AHEAD),
                          2 * (int64_t)gpu->properties.multiprocessors);

  int64_t word = s.is_wide ? 8 : 4, bytes = 0;
  const struct {
    char **start;
    int64_t bytes;
  } areas[] = {
      {&s.entries, 2 * word * s.count},
      {&s.spare, 2 * word * s.count},
      {&s.counts, word * s.sort_blocks << DIGIT_BITS},
      {&s.starts, word * (s.segments + 1)},
      {&s.partials, s.count / (FAN - 1) * s.slice_bytes},
  };
  enum { AREAS = sizeof areas / sizeof *areas };
  int64_t offsets[AREAS];
  for (int i = 0; i < AREAS; i++) {
    offsets[i] = bytes;
    bytes += hop_divide_up(areas[i].bytes, HOP_WIDEST_ACCESS) * HOP_WIDEST_ACCESS;
  }
  hop_storage *scratch;
  HOP_TRY(hop_storage_create(&gpu->queue, bytes, &scratch));
  for (int i = 0; i < AREAS; i++) *areas[i].start = scratch->data + offsets[i];
  hop_status status = sort_and_sum(&s);
  hop_storage_release(scratch);
  return status;
}
