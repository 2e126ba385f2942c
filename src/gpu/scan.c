/* Launch rules for kernels/scan.h. */
#include "core/scan.h"
#include "core/numeric.h"
#include "gpu/scan_formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {
    "hop_scan",
    {HOP_FORMULA_FILES, "totals.h", "running.h", "wave_scan.h", "look_back.h", "scan.h"},
    true};

/* These two are as in the kernel. */
typedef enum course { WHOLE, WALKED, CHAINED } course;
enum { COUNTER_WORDS = 16 };

enum {
  FEWEST_STAGED = 4,   /* items, which shared memory then serves in one access */
  SHORTEST_BURST = 64, /* the bytes that neighbouring threads should load together */
  SHORT_WALK = 3,      /* tiles, which take no longer than a look back and its clearing */
  /* A walk beats a look back once a multiprocessor's blocks move this many bytes at each turn. */
  BYTES_IN_FLIGHT_ALONG = 48 << 10,
  BYTES_IN_FLIGHT_ACROSS = 32 << 10,
  BYTES_IN_FLIGHT_ONE_BY_ONE = 20 << 10, /* across, with no vectors */
  PREFETCHED_BYTES = 48 << 10, /* for each multiprocessor; with more, the last cache loses some */
};

/* What the formula asks of a thread. */
typedef struct demand {
  int scans;
  bool takes_exponentials;
  int value_bytes, total_bytes; /* the most of any scan */
  int point_bytes;              /* that are loaded and stored */
  int loaded_bytes;
  hop_operand widest; /* of the stores */
} demand;

typedef struct tiling {
  int lanes, team, items, threads;
  int rows;       /* of a team */
  int spacing;    /* of a team's threads */
  bool is_narrow; /* the innermost axis is kept, and shorter than a burst */
  int64_t strips, turns;
  course course;
} tiling;

static bool is_along(const hop_plan *plan) { return plan->role[plan->rank - 1] == HOP_REDUCED; }

static int width_of(hop_operand operand) { return (int)hop_dtype_size(operand.tensor->dtype); }

static demand demand_of(const hop_plan *plan) {
  demand d = {.total_bytes = 4, .widest = plan->output};
  int index_bytes = hop_needs_wide_indices(plan) ? 8 : 4;
  for (const hop_node *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
    if (node->operation == HOP_READ) d.loaded_bytes += (int)hop_dtype_size(node->dtype);
    if (node->operation != HOP_RUNNING) continue;
    hop_scanner scanner = hop_scan_of(node->number.integer).scanner;
    int value = (int)hop_max((int64_t)hop_dtype_size(node->type),
                             hop_scans_extremes(scanner) ? index_bytes : 0);
    int total = scanner == HOP_RUNNING_SUM ? value : 2 * value;
    if (scanner == HOP_RUNNING_PRODUCT || scanner == HOP_RECURRENCE)
      total = hop_is_float(node->type) ? 16 : 8;
    d.value_bytes = (int)hop_max(d.value_bytes, value);
    d.total_bytes = (int)hop_max(d.total_bytes, total);
    d.takes_exponentials |= hop_sums_exponentials(scanner);
    d.scans++;
  }
  d.point_bytes = d.loaded_bytes;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    d.point_bytes += width_of(store->destination);
    if (width_of(store->destination) > width_of(d.widest)) d.widest = store->destination;
  }
  return d;
}

/* The registers of a thread that one of its points takes. */
static int point_words(const demand *d) {
  return (int)hop_divide_up(d->total_bytes + d->loaded_bytes + (d->scans - 1) * d->value_bytes, 4);
}

/* The points that a thread has room for. */
static int most_values(const demand *d) {
  int words = point_words(d);
  return words <= 2 ? 32 : words <= 5 && d->value_bytes == 4 ? 16 : words <= 10 ? 8 : 4;
}

/* Enough to give half of the device a share. */
static int wanted_values(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d) {
  int64_t points = plan->axes[HOP_KEPT].size * plan->axes[HOP_REDUCED].size;
  return hop_power_of_two(hop_max(2 * points / hop_gpu_capacity(gpu), FEWEST_STAGED),
                          (int)hop_min(most_values(d), 16));
}

/* Lanes, and the threads of a team, lie along the rows. */
static tiling along(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d,
                    int most_items) {
  int64_t length = plan->axes[HOP_REDUCED].size;
  int most = most_values(d);
  tiling t = {.rows = 1, .spacing = 1, .threads = HOP_THREADS};
  t.lanes =
      hop_choose_lanes(plan, d->widest, hop_min(HOP_WIDEST_ACCESS / width_of(d->widest), most));
  if (t.lanes == 1) most = (int)hop_min(most, most_items);
  int grain = length == t.lanes ? t.lanes : (int)hop_max(t.lanes, FEWEST_STAGED);
  int64_t wanted = hop_max(wanted_values(gpu, plan, d), grain);
  t.team = hop_power_of_two(hop_divide_up(length, wanted), t.threads);
  t.turns = hop_divide_up(length, (int64_t)t.team * most);
  t.items = (int)hop_divide_up(length, t.turns * t.team * grain) * grain;
  return t;
}

/* Lanes lie across the rows, and so do enough neighbouring threads to load a whole burst and store
 * a whole line. */
static tiling across(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d,
                     int most_items) {
  int64_t length = plan->axes[HOP_REDUCED].size;
  int most = most_values(d), width = width_of(d->widest);
  tiling t = {.threads = HOP_THREADS};
  int64_t lanes = hop_min(hop_min(HOP_WIDEST_ACCESS / width, 32 / d->total_bytes), most / 2);
  t.rows = t.lanes = hop_choose_lanes(plan, d->widest, lanes);
  t.items = hop_power_of_two(length, (int)hop_min(most / t.lanes, most_items));
  int64_t run = plan->length[plan->rank - 1];
  t.spacing = hop_power_of_two(run / t.lanes, t.threads);
  t.is_narrow = run * width < SHORTEST_BURST && t.spacing < gpu->properties.wave_size;
  if (t.is_narrow) {
    t.team = hop_power_of_two(hop_divide_up(length, t.items), t.threads / t.spacing);
    t.turns = hop_divide_up(length, (int64_t)t.team * t.items);
    /* An odd number takes no spare room in shared memory. */
    if (t.turns == 1) t.items = (int)hop_min(hop_divide_up(length, t.team) | 1, t.items);
    return t;
  }
  int64_t columns = plan->axes[HOP_KEPT].size / t.lanes;
  int narrowest = (int)hop_min(width, width_of(plan->pieces[0].source));
  int64_t side_by_side = hop_max(SHORTEST_BURST / narrowest, HOP_LINE_BYTES / width);
  int teams = hop_power_of_two(columns, (int)hop_min(side_by_side / t.lanes, 32));
  int64_t wanted =
      hop_min(hop_divide_up(hop_gpu_capacity(gpu) / 4, columns), hop_divide_up(length, t.items));
  /* A team of several waves needs a thread for each of its rows. */
  t.team = wanted > 1 ? hop_power_of_two(hop_max(wanted, t.lanes), t.threads / teams) : 1;
  t.spacing = t.threads / t.team;
  t.turns = hop_divide_up(length, (int64_t)t.team * t.items);
  return t;
}

/* `most_items` limits those that have an address of their own. */
static tiling tile(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d,
                   int most_items) {
  tiling t = (is_along(plan) ? along : across)(gpu, plan, d, most_items);
  int64_t rows = (int64_t)t.threads / t.team * t.rows;
  if (t.is_narrow) rows = t.threads / t.team / t.spacing * plan->length[plan->rank - 1];
  t.strips = hop_divide_up(plan->axes[HOP_KEPT].size, rows);
  int64_t turn_bytes = t.strips * rows * t.team * t.items * d->point_bytes;
  int64_t in_flight = is_along(plan) ? BYTES_IN_FLIGHT_ALONG
                      : t.lanes > 1  ? BYTES_IN_FLIGHT_ACROSS
                                     : BYTES_IN_FLIGHT_ONE_BY_ONE;
  bool keeps_busy = turn_bytes >= gpu->properties.multiprocessors * in_flight;
  bool has_helpers = t.team >= 4 * t.rows;
  t.course = t.turns == 1                                          ? WHOLE
             : keeps_busy || t.turns <= SHORT_WALK || !has_helpers ? WALKED
                                                                   : CHAINED;
  return t;
}

/* Each tile pays for a look back, which a larger one repays if there are blocks to spare. */
static tiling choose_tiling(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d) {
  tiling t = tile(gpu, plan, d, 16);
  bool is_plenty = t.strips * t.turns * t.threads >= hop_gpu_capacity(gpu);
  bool grows = t.course == CHAINED && is_plenty && (is_along(plan) || t.is_narrow);
  return grows ? tile(gpu, plan, d, 32) : t;
}

bool hop_gpu_can_scan(const hop_gpu_queue *gpu, const hop_plan *plan) {
  enum { MOST_NODES_OF_TWO = 40 }; /* the formula is then written up to three times */
  if (plan->axes[HOP_REDUCED].count > 1) return false;
  demand d = demand_of(plan);
  return d.scans == 1 || (d.scans == 2 && plan->node_count <= MOST_NODES_OF_TWO &&
                          choose_tiling(gpu, plan, &d).course == WHOLE);
}

/* ---- The look back ---- */

typedef struct tree {
  int fan_bits, levels;
  int64_t shelves; /* of a strip */
  hop_tensor *board;
} tree;

static hop_status clear_board(hop_gpu_queue *gpu, const hop_plan *plan, const hop_tensor *board) {
  hop_plan clearing, *plans = &clearing;
  hop_plan_map(&clearing, plan->op, board);
  hop_add_fill(&clearing, board->dtype, 0);
  hop_arrange_for_running(&clearing);
  return hop_gpu_map(gpu, &plans, 1);
}

static hop_status plant_tree(hop_gpu_queue *gpu, const hop_plan *plan, const demand *d,
                             const tiling *t, tree *tr) {
  int64_t fan = hop_min(t->team / t->rows, gpu->properties.wave_size);
  tr->fan_bits = __builtin_ctzll(fan);
  for (int64_t nodes = t->turns; nodes > 1; tr->levels++)
    tr->shelves += nodes = hop_divide_up(nodes, fan);
  int64_t columns = t->strips * t->threads / t->team * t->rows;
  hop_shape shape = {1, {COUNTER_WORDS + columns * tr->shelves * fan * d->total_bytes / 4}};
  HOP_TRY(hop_tensor_create(&gpu->queue, &shape, HOP_INT64, NULL, &tr->board));
  return clear_board(gpu, plan, tr->board);
}

/* ---- The launch ---- */

/* As many as leave each the registers that it needs. A walk holds two tiles' loads. */
static int resident_threads(const demand *d, const tiling *t) {
  int values = t->items * t->rows, words = values * point_words(d) + t->rows * d->total_bytes;
  if (t->course == WALKED) words += values * d->loaded_bytes / 4;
  if (t->course == CHAINED) words += 4 * d->total_bytes - 20;
  if (t->is_narrow && t->course == WHOLE) words += 2 * t->items; /* sites lie in several rows */
  if (t->lanes == 1 && t->items > 16) words += t->items / 2;     /* for their addresses */
  if (d->scans > 1) words *= 2;
  return words <= 64 ? HOP_RESIDENT : words <= 80 ? HOP_RESIDENT * 3 / 4 : HOP_RESIDENT / 2;
}

/* How many blocks ahead a block prefetches, or 0. It pays where blocks long leave memory idle, and
 * where a wave asks for whole lines. */
static int64_t prefetch_lead(const hop_gpu_queue *gpu, const hop_plan *plan, const demand *d,
                             const tiling *t) {
  bool idles = t->course == CHAINED || (t->course == WHOLE && d->takes_exponentials);
  bool takes_lines = is_along(plan) || t->is_narrow || t->strips == 1;
  if (!idles || !takes_lines || !d->loaded_bytes) return 0;
  int64_t tile_bytes = (int64_t)t->threads * t->items * t->rows * d->loaded_bytes;
  return (int64_t)gpu->properties.multiprocessors * PREFETCHED_BYTES / tile_bytes;
}

static hop_status launch(hop_gpu_queue *gpu, const hop_plan *plan, const demand *d, const tiling *t,
                         const tree *tr) {
  hop_layout layout = hop_layout_of(plan, t->lanes);
  hop_recipe recipe;
  hop_recipe_begin(&recipe, gpu, &kernel, hop_needs_wide_indices(plan));
  recipe.threads = t->threads;
  recipe.resident = resident_threads(d, t);
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "TEAM", t->team);
  HOP_PUT_CONSTANT(&recipe, "ITEMS", t->items);
  HOP_PUT_CONSTANT(&recipe, "SPACING", t->spacing);
  HOP_PUT_CONSTANT(&recipe, "IS_NARROW", t->is_narrow);
  if (t->is_narrow) HOP_PUT_WORD(&recipe, "width", plan->length[plan->rank - 1]);
  HOP_PUT_CONSTANT(&recipe, "COURSE", t->course);
  HOP_PUT_CONSTANT(&recipe, "FAN_BITS", tr->fan_bits);
  HOP_PUT_WORD(&recipe, "last_row", plan->axes[HOP_KEPT].size - t->rows);
  HOP_PUT_WORD(&recipe, "last_start", plan->axes[HOP_REDUCED].size - t->lanes / t->rows);
  if (t->course != WHOLE) HOP_PUT_WORD(&recipe, "last_turn", t->turns - 1);
  int64_t blocks = t->strips * (t->course == CHAINED ? t->turns : 1);
  if (t->course == CHAINED) {
    HOP_PUT_CONSTANT(&recipe, "LEVELS", tr->levels);
    HOP_PUT_WORD(&recipe, "shelves", tr->shelves);
    HOP_PUT_DIVISOR(&recipe, "Strips", t->strips, blocks);
    HOP_PUT_POINTER(&recipe, "u64", "board", hop_tensor_data(tr->board));
  }
  int64_t lead = prefetch_lead(gpu, plan, d, t);
  bool prefetches = lead > 0 && lead < blocks;
  HOP_PUT_CONSTANT(&recipe, "PREFETCHES", prefetches);
  if (prefetches) {
    HOP_PUT_WORD(&recipe, "lead", lead);
    HOP_PUT_WORD(&recipe, "prefetching_blocks", blocks - lead);
  }
  hop_put_space(&recipe, &layout);
  hop_put_scan_formula(&recipe, &layout, prefetches);
  hop_end_part(&recipe, blocks);
  return hop_launch(&recipe);
}

hop_status hop_gpu_scan(hop_gpu_queue *gpu, hop_plan *plan) {
  demand d = demand_of(plan);
  tiling t = choose_tiling(gpu, plan, &d);
  tree tr = {0};
  hop_status status = t.course == CHAINED ? plant_tree(gpu, plan, &d, &t, &tr) : HOP_OK;
  if (status == HOP_OK) status = launch(gpu, plan, &d, &t, &tr);
  hop_tensor_release(tr.board);
  return status;
}
