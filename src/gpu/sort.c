/* Launch rules for sorting: kernels/network.h and sort_keys.h. It also chooses the steps of a
 * selection. */
#include "gpu/batch.h"
#include "gpu/radix.h"
#include "gpu/sorting.h"

static const hop_kernel network_kernel = {"hop_network", {HOP_KEY_FILES, "network.h"}, true};
static const hop_kernel radix_kernel = {
    "hop_sort_keys", {HOP_KEY_FILES, "sort.h", "sort_keys.h"}, true};

enum {
  NETWORK_BYTES = 48 << 10, /* of a block's items */
  ITEM_BYTES_OF_A_THREAD = 128,
  ALWAYS_SORTED = 64, /* places, which a network sorts sooner than a team selects from them */
};

/* The greatest power of two of items that fit in that many bytes. */
static int items_within(int bytes, int item_bytes) {
  return hop_power_of_two(bytes / item_bytes + 1, bytes) / 2;
}

/* More items for each thread save exchanges, and fewer bring in more threads. */
static hop_status sort_by_network(hop_sorter *s) {
  const hop_sorting *sorting = s->sorting;
  int64_t rows = sorting->rows.count;
  int size = hop_power_of_two(s->length, NETWORK_BYTES);
  bool is_plenty = rows * size >= 4 * hop_gpu_capacity(s->gpu);
  int most_items = items_within(ITEM_BYTES_OF_A_THREAD, (int)hop_max(s->ranked_bytes, 8));
  int items = (int)hop_max(is_plenty ? hop_min(size, most_items) : size / HOP_RESIDENT, 4);
  int team = (int)hop_max(size / items, 1), threads = (int)hop_max(team, HOP_THREADS);

  hop_recipe recipe;
  hop_begin_sorting_step(&recipe, s, &network_kernel);
  hop_put_list(&recipe, s);
  recipe.threads = threads;
  HOP_PUT_CONSTANT(&recipe, "ITEMS", items);
  HOP_PUT_CONSTANT(&recipe, "RANKED_BYTES", s->ranked_bytes);
  HOP_PUT_CONSTANT(&recipe, "NAN_WINS", sorting->nan_wins);
  HOP_PUT_WORD(&recipe, "rows", rows);
  HOP_PUT_WORD(&recipe, "team_bits", __builtin_ctz(team));
  HOP_PUT_WORD(&recipe, "first", sorting->first);
  HOP_PUT_WORD(&recipe, "kept", sorting->kept);
  HOP_PUT(&recipe, "  typedef Reciprocal<%d> Kept;\n",
          hop_add_lone_word(&recipe, hop_divide_up((int64_t)1 << 31, sorting->kept)));
  hop_end_part(&recipe, hop_divide_up(rows, threads / team));
  s->is_done = true;
  return hop_launch(&recipe);
}

/* A pass sorts from the first of each pair into the second, and the two then swap. */
typedef struct radix_sort {
  const hop_sorter *sorter;
  hop_radix radix;
  char *keys[2], *positions[2];
} radix_sort;

static hop_status radix_step(void *owner, int shift, bool scatters) {
  const radix_sort *r = owner;
  const hop_sorting *sorting = r->sorter->sorting;
  int from = shift / HOP_DIGIT_BITS % 2;
  hop_recipe recipe;
  hop_begin_sorting_step(&recipe, r->sorter, &radix_kernel);
  hop_put_list(&recipe, r->sorter);
  HOP_PUT_CONSTANT(&recipe, "IS_FIRST", shift == 0);
  HOP_PUT_CONSTANT(&recipe, "IS_LAST",
                   scatters && shift + HOP_DIGIT_BITS == 8 * sorting->rows.ordering.width);
  HOP_PUT_WORD(&recipe, "kept", sorting->kept);
  HOP_PUT_POINTER(&recipe, "char", "from_keys", r->keys[from]);
  HOP_PUT_POINTER(&recipe, "char", "to_keys", r->keys[!from]);
  HOP_PUT_POINTER(&recipe, "Index", "from_positions", r->positions[from]);
  HOP_PUT_POINTER(&recipe, "Index", "to_positions", r->positions[!from]);
  hop_end_radix_part(&recipe, &r->radix, shift, scatters);
  return hop_launch(&recipe);
}

static hop_status sort_by_radix(hop_sorter *s) {
  int64_t rows = s->sorting->rows.count;
  int width = s->sorting->rows.ordering.width, item_bytes = 2 * (int)hop_max(width, s->word_bytes);
  radix_sort r = {.sorter = s, hop_plan_radix(s->gpu, rows, s->length, item_bytes, s->is_wide)};
  HOP_TRY(hop_sorting_scratch(s, r.radix.count_bytes, &r.radix.counts));
  for (int pass = 1; pass < hop_min(width, 3); pass++) {
    HOP_TRY(hop_sorting_scratch(s, rows * s->length * width, &r.keys[pass % 2]));
    HOP_TRY(hop_sorting_scratch(s, rows * s->length * s->word_bytes, &r.positions[pass % 2]));
  }
  for (int shift = 0; shift < 8 * width; shift += HOP_DIGIT_BITS)
    HOP_TRY(hop_radix_pass(&r.radix, shift, radix_step, &r));
  s->is_done = true;
  return HOP_OK;
}

/* A radix sort is stable only on a list in order, which is what the sieve makes. Selection on chip
 * does not, so it must leave few enough for a network. */
static hop_status take_step(hop_sorter *s) {
  const hop_sorting *sorting = s->sorting;
  int64_t longest_network = items_within(NETWORK_BYTES, s->ranked_bytes);
  int64_t capacity = hop_selection_capacity(s);
  int64_t kept = sorting->kept, wanted = sorting->first + kept;
  if (s->length <= longest_network && (s->length <= ALWAYS_SORTED || 4 * kept > s->length))
    return sort_by_network(s);
  if (s->length <= capacity ? kept <= longest_network
                            : 8 * wanted <= capacity && !sorting->nan_wins)
    return hop_select_on_chip(s);
  return 2 * kept > s->length || s->length <= capacity ? sort_by_radix(s) : hop_sieve(s);
}

hop_status hop_gpu_sort(hop_queue *queue, void *state, char *const *data, char *workspace) {
  (void)workspace;
  const hop_sorting *sorting = state;
  const hop_key_rows *rows = &sorting->rows;
  hop_gpu_queue *gpu = (hop_gpu_queue *)queue;
  hop_sorter s = {.gpu = gpu, .sorting = sorting, .data = data, .length = rows->length};
  s.is_wide = hop_rows_are_wide(rows, rows->count * rows->length);
  s.word_bytes = s.is_wide ? 8 : 4;
  int position_bytes = rows->length <= 1 << 16 ? 2 : rows->length <= (int64_t)1 << 32 ? 4 : 8;
  s.ranked_bytes = 2 * (int)hop_max(rows->ordering.width, position_bytes);
  if (s.ranked_bytes == 16 && position_bytes < 8) s.ranked_bytes = 12;

  hop_batch batch = {0}, *outer = gpu->batch;
  gpu->batch = outer ? outer : &batch;
  hop_status status = HOP_OK;
  while (status == HOP_OK && !s.is_done) status = take_step(&s);
  status = hop_end_batch(&batch, status);
  gpu->batch = outer;
  while (s.scratch_count) hop_storage_release(s.scratch[--s.scratch_count]);
  return status;
}
