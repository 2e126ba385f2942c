/* The launch rule for kernels/search.h. */
#include "gpu/sorting.h"

static const hop_kernel search_kernel = {
    "hop_search", {HOP_FORMULA_FILES, "key.h", "search.h"}, false};

enum {
  LONGEST_CACHED_ROW = 128 << 10, /* in bytes, that the first cache keeps */
  TREE_BYTES = 16 << 10,
  VALUES_FOR_A_NODE = 2,
  FEWEST_TURNS = 4, /* values for each thread, which repay a tree */
};

typedef struct schedule {
  int items, threads, nodes;
  int64_t group_size, span;
} schedule;

/* In a short row the instructions count, and several values for each thread share some. In a long
 * one the caches count: each value in flight takes room there, and a larger tree spares them. */
static schedule choose_schedule(const hop_gpu_queue *gpu, const hop_searching *search) {
  int64_t count = search->rows.count * search->values_in_a_row, capacity = hop_gpu_capacity(gpu);
  int width = search->rows.ordering.width;
  bool is_long = search->rows.length > LONGEST_CACHED_ROW / width;
  int items = !is_long && count >= 2 * capacity ? 4 : 1;
  int threads = is_long ? HOP_RESIDENT : HOP_THREADS;
  int64_t span = hop_divide_up(count, capacity * items) * items * threads;
  if (hop_min(span, search->values_in_a_row) < (int64_t)FEWEST_TURNS * threads)
    return (schedule){items, HOP_THREADS, 1, count, (int64_t)items * HOP_THREADS};
  int nodes = (is_long ? 2 : 1) * TREE_BYTES / (int)hop_max(width, 4);
  return (schedule){items, threads, nodes, search->values_in_a_row, span};
}

hop_status hop_gpu_search(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  const hop_searching *search = state;
  schedule s = choose_schedule(gpu, search);
  int64_t count = search->rows.count * search->values_in_a_row;
  int64_t parts = hop_divide_up(s.group_size, s.span), blocks = count / s.group_size * parts;
  int64_t nodes = hop_min(hop_min(s.span, s.group_size) / VALUES_FOR_A_NODE,
                          hop_min(search->rows.length + 1, s.nodes));

  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &search_kernel, hop_rows_are_wide(&search->rows, count));
  recipe.threads = s.threads;
  hop_begin_part(&recipe);
  hop_put_rows(&recipe, &search->rows, data[0], search->rows.length);
  HOP_PUT_CONSTANT(&recipe, "ITEMS", s.items);
  HOP_PUT_CONSTANT(&recipe, "NODES", s.nodes);
  HOP_PUT_POINTER(&recipe, "char", "values", data[1]);
  HOP_PUT_POINTER(&recipe, "i64", "places", data[2]);
  HOP_PUT_WORD(&recipe, "group_size", s.group_size);
  HOP_PUT_WORD(&recipe, "span", s.span);
  HOP_PUT_WORD(&recipe, "passes_equals", search->passes_equals);
  if (s.nodes > 1) HOP_PUT_WORD(&recipe, "levels", 63 - __builtin_clzll(nodes));
  HOP_PUT(&recipe, "  typedef Divisor<%d, 3> Parts;\n", hop_add_divisor(&recipe, parts, 3));
  HOP_PUT_DIVISOR(&recipe, "ValuesInARow", search->values_in_a_row, count);
  hop_end_part(&recipe, blocks);
  return hop_launch(&recipe);
}
