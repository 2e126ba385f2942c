/* Launch rules for kernels/reduce.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {
    "hop_reduce", {HOP_FORMULA_FILES, "totals.h", "pairs.h", "skew.h", "fold.h", "reduce.h"}, true};

enum {
  DEPTH = 4,         /* the loads that a thread should have in flight */
  MOST_UNSPLIT = 32, /* one round of this many loads ends sooner than a split */
  TALLEST_STACK = 4,
  SHELF = 32,            /* as in kernels/reduce.h */
  SHORTEST_BURST = 64,   /* the bytes that neighbouring threads should read together */
  SHORTEST_SKEWED = 512, /* sites, beside which a round of loads for a row's ends is little */
};

typedef struct reduction {
  int lanes, site_bytes;
  int64_t columns; /* outputs, or vectors of them */
  int64_t length;  /* the sites that each column folds */
  int depth, team, stack;
  bool fits_a_block, is_skewed;
  bool is_misaligned; /* whether its sites are read in words, wherever they start */
  int most_sites;     /* in a round, or 0 for the usual number */
  int64_t parts;      /* likewise */
} reduction;

static int64_t one_block_each(const hop_gpu_queue *gpu) {
  return (int64_t)gpu->properties.multiprocessors * HOP_THREADS;
}

/* Whether memory alone bounds it, and not how it starts and ends. */
static bool is_vast(const hop_gpu_queue *gpu, const hop_plan *plan) {
  return plan->axes[HOP_KEPT].size * plan->axes[HOP_REDUCED].size >= 128 * hop_gpu_capacity(gpu);
}

/* Teams grow until half of the device is busy, or their threads run out of work. */
static int team_size(const hop_gpu_queue *gpu, const reduction *r, int least, int most) {
  int64_t wanted = hop_max(hop_divide_up(hop_gpu_capacity(gpu) / 2, r->columns), least);
  return hop_power_of_two(hop_min(wanted, hop_divide_up(r->length, r->depth)), most);
}

static bool gathers_lanes(const hop_plan *plan) {
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->indices.tensor && piece->indices.offset->step[plan->rank - 1]) return true;
  return false;
}

/* Whether long rows that start anywhere had better be read from their first aligned element on. */
static bool pays_to_skew(const hop_plan *plan, int64_t wanted_lanes, int widest) {
  if (wanted_lanes < widest || !hop_can_skew(plan) || plan->axes[HOP_REDUCED].count > 1 ||
      plan->axes[HOP_REDUCED].size < SHORTEST_SKEWED * (int64_t)widest ||
      hop_choose_lanes(plan, plan->pieces[0].source, widest) == widest)
    return false;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    if (hop_moves_along(plan, store->destination.offset, HOP_REDUCED)) return false;
  hop_layout layout = hop_skewed_layout(plan, widest);
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->source.tensor && hop_moves_along(plan, piece->source.offset, HOP_REDUCED) &&
        hop_access_group(&layout, piece->source, piece) == 1)
      return false;
  return !plan->position;
}

/* Lanes, and the threads of a team, lie along the reduced axes. */
static reduction along(const hop_gpu_queue *gpu, const hop_plan *plan, int64_t wanted_lanes,
                       int stack) {
  hop_operand lead = plan->pieces[0].source;
  int64_t kept = plan->axes[HOP_KEPT].size / stack, reduced = plan->axes[HOP_REDUCED].size;
  int width = (int)hop_dtype_size(lead.tensor->dtype);
  bool is_scattered = hop_abs(lead.offset->step[plan->rank - 1]) * width >= HOP_SECTOR_BYTES;
  is_scattered |= gathers_lanes(plan) && kept * reduced <= one_block_each(gpu);
  reduction r = {.columns = kept, .depth = DEPTH, .stack = stack};
  r.fits_a_block = !is_scattered && kept <= gpu->properties.multiprocessors &&
                   reduced > (int64_t)HOP_THREADS * DEPTH &&
                   reduced <= (int64_t)HOP_THREADS * MOST_UNSPLIT;
  int widest = (int)hop_min(HOP_WIDEST_ACCESS / width, HOP_MAX_LANES);
  r.is_skewed = !r.fits_a_block && stack == 1 && pays_to_skew(plan, wanted_lanes, widest);
  r.lanes = r.is_skewed      ? widest
            : r.fits_a_block ? hop_choose_lanes(plan, lead, HOP_MAX_LANES)
                             : hop_choose_fold_lanes(plan, wanted_lanes);
  r.site_bytes = r.lanes * width;
  r.length = hop_divide_up(reduced, r.lanes);
  /* A cache takes a cycle for each sector, so a few scattered loads go to as many as can be. */
  if (is_scattered && r.length > DEPTH && kept * reduced <= one_block_each(gpu)) r.depth = 1;
  /* With outputs to spare, a thread reads a row of one burst by itself: a team would be ragged. */
  bool is_short =
      !is_scattered && kept >= hop_gpu_capacity(gpu) && reduced * width < SHORTEST_BURST;
  r.team = is_short ? 1 : team_size(gpu, &r, gpu->properties.wave_size, HOP_THREADS);
  return r;
}

/* Lanes lie along the kept axes, and so do enough neighbouring threads to read a whole burst. */
static reduction across(const hop_gpu_queue *gpu, const hop_plan *plan, int lanes, int stack) {
  int64_t kept = plan->axes[HOP_KEPT].size / stack;
  reduction r = {.lanes = lanes,
                 .site_bytes = lanes * (int)hop_dtype_size(plan->pieces[0].source.tensor->dtype),
                 .columns = hop_divide_up(kept, lanes),
                 .length = plan->axes[HOP_REDUCED].size,
                 .depth = DEPTH,
                 .stack = stack};
  if (r.length <= 2 * DEPTH) r.depth = 2 * DEPTH;
  /* A small one is bound by latency, and would rather waste sectors than split. */
  bool is_small = kept * r.length <= 2 * hop_gpu_capacity(gpu);
  int burst = is_small             ? SHORTEST_BURST / 8
              : is_vast(gpu, plan) ? 2 * SHORTEST_BURST
                                   : SHORTEST_BURST;
  /* The tiles of narrow rows run together, and share the sectors. More of them split less. */
  if (kept * (r.site_bytes / lanes) <= HOP_LINE_BYTES)
    burst = (int)hop_min(burst, SHORTEST_BURST / 2);
  r.team = team_size(gpu, &r, 1, HOP_THREADS / hop_power_of_two(r.columns, burst / r.site_bytes));
  return r;
}

/* Whether the reduced elements lie in short runs, between which those of other outputs come. A team
 * that read along them would use a small part of each sector. */
static bool is_woven(const hop_plan *plan) {
  hop_operand lead = plan->pieces[0].source;
  int last = plan->rank - 1, last_kept = plan->axes[HOP_REDUCED].first - 1;
  int64_t width = (int64_t)hop_dtype_size(lead.tensor->dtype);
  int64_t run = plan->length[last] * hop_abs(lead.offset->step[last]) * width;
  int64_t next = hop_abs(lead.offset->step[last_kept]) * width;
  return plan->axes[HOP_REDUCED].count > 1 && run && run <= HOP_SECTOR_BYTES / 2 && next &&
         next < HOP_SECTOR_BYTES;
}

/* Of one value in a total. A product of floats has an exponent of its own. */
static int value_words(hop_fold fold) {
  if (fold.reducer == HOP_PRODUCT && hop_is_float(fold.type)) return HOP_LARGEST_TOTAL / 4;
  return (int)hop_dtype_size(fold.type) / 4;
}

static reduction choose_reduction(const hop_gpu_queue *gpu, hop_plan *plan) {
  hop_operand lead = plan->pieces[0].source;
  int64_t kept = plan->axes[HOP_KEPT].size, reduced = plan->axes[HOP_REDUCED].size;
  int64_t wanted = hop_divide_up(kept * reduced, one_block_each(gpu) * DEPTH);
  /* A team folds each of its lanes by itself, which wide loads repay only over a long stream. */
  if (plan->role[plan->rank - 1] == HOP_KEPT && kept < hop_gpu_capacity(gpu) / 8)
    wanted = hop_min(wanted, hop_max(hop_divide_up(wanted, 16), 2));
  /* Eight lanes of 64-bit totals would not fit in registers. */
  hop_fold fold = hop_fold_of(plan, NULL);
  bool is_pair = fold.type == HOP_INT32 && (plan->ties.tensor || plan->position);
  if ((value_words(fold) > 1 || fold.count > 2 || fold.pair.kind || is_pair) &&
      plan->role[plan->rank - 1] == HOP_KEPT)
    wanted = hop_min(wanted, HOP_MAX_LANES / 2);
  int aligned = hop_choose_lanes(plan, lead, wanted);
  int64_t width = (int64_t)hop_dtype_size(lead.tensor->dtype);
  if (plan->role[plan->rank - 1] == HOP_KEPT) {
    /* Two lanes that load one by one still halve the threads, where those have little to do. */
    bool has_little = reduced <= 2 * (int64_t)DEPTH || kept < HOP_THREADS / 4;
    bool pairs = has_little && wanted > 1 && width < 4 && kept >= HOP_MAX_LANES;
    return across(gpu, plan, (int)hop_max(aligned, pairs ? 2 : 1), 1);
  }
  if (is_woven(plan)) {
    hop_arrange(plan, lead.offset, HOP_KEPT);
    return across(gpu, plan, width < 4 ? 2 : 1, 1);
  }
  if (reduced > DEPTH || aligned > 1 || kept < hop_gpu_capacity(gpu))
    return along(gpu, plan, wanted, 1);
  /* One such short row is too little work for a thread. */
  hop_arrange(plan, lead.offset, HOP_KEPT);
  return across(gpu, plan, 2, 1);
}

/* Whether it sums a matrix times a factor that comes from the caches, since many outputs share it.
 */
static bool is_plain_product(const hop_plan *plan) {
  const hop_piece *factor = &plan->pieces[1];
  int last_kept = plan->axes[HOP_KEPT].first + plan->axes[HOP_KEPT].count - 1;
  return plan->skeleton == HOP_REDUCE && plan->piece_count == 2 && plan->node_count == 3 &&
         factor->source.tensor && plan->length[last_kept] > 1 &&
         !factor->source.offset->step[last_kept];
}

/* The outputs along the first axis that one thread takes, because they sum over the same large
 * operand. A small one stays in the caches, and more threads serve it better. */
static int stack_height(const hop_gpu_queue *gpu, const hop_plan *plan, const reduction *r) {
  hop_axes kept = plan->axes[HOP_KEPT];
  hop_fold fold = hop_fold_of(plan, NULL);
  int64_t height = plan->length[kept.first], layer = kept.size / height;
  bool is_across = plan->role[plan->rank - 1] == HOP_KEPT;
  if (kept.count < 2 || height > TALLEST_STACK || plan->pieces[0].source.offset->step[kept.first] ||
      fold.reducer != HOP_SUM || fold.pair.kind || (is_across && layer < r->lanes))
    return 1;
  /* Across, each lane has totals of its own, and more of them must meet in the mailbox. */
  bool fits =
      is_across ? is_plain_product(plan) && fold.type == HOP_FLOAT32 : plan->piece_count <= 4;
  int64_t least = (is_across ? 96 * r->lanes / r->site_bytes : 8) * hop_gpu_capacity(gpu);
  return fits && layer * plan->axes[HOP_REDUCED].size >= least ? (int)height : 1;
}

/* That a thread collects from the mailbox at once. Each letter's address takes registers too. */
static int most_letters(const hop_plan *plan, const reduction *r) {
  hop_fold fold = hop_fold_of(plan, NULL);
  int outputs = plan->role[plan->rank - 1] == HOP_KEPT ? r->lanes : 1;
  int words = value_words(fold) * fold.count * outputs * r->stack;
  if (plan->ties.tensor || plan->position) words *= 2;
  return (int)hop_max(18 / (words + 1), 1);
}

/* ---- A few rows times a large matrix ---- */

static int64_t matrix_bytes(const hop_plan *plan, int stack) {
  return plan->axes[HOP_KEPT].size / stack * plan->axes[HOP_REDUCED].size *
         (int64_t)hop_dtype_size(plan->pieces[0].source.tensor->dtype);
}

static bool is_large_product(const hop_gpu_queue *gpu, const hop_plan *plan, int stack) {
  if (!is_plain_product(plan)) return false;
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->bounds || piece->indices.tensor) return false;
  hop_operand matrix = plan->pieces[0].source;
  return plan->reducer == HOP_SUM && hop_fold_of(plan, NULL).type == HOP_FLOAT32 &&
         hop_dtype_size(matrix.tensor->dtype) > 1 && plan->rank == 2 + (stack > 1) &&
         matrix.offset->step[plan->rank - 1] == 1 &&
         matrix_bytes(plan, stack) >= 64 * hop_gpu_capacity(gpu);
}

/* Whether the last cache may hold it from call to call. */
static bool is_cached(const hop_gpu_queue *gpu, const hop_plan *plan, int stack) {
  return matrix_bytes(plan, stack) < 160 * hop_gpu_capacity(gpu);
}

/* The parts that give a device about so many blocks, and never more than fit at once. */
static int64_t parts_for(const hop_gpu_queue *gpu, int64_t tiles, int blocks_each) {
  int64_t multiprocessors = gpu->properties.multiprocessors;
  if (tiles >= 2 * multiprocessors) return 1;
  return hop_min(hop_divide_up(blocks_each * multiprocessors * 7 / 8, tiles),
                 4 * multiprocessors / tiles);
}

/* Tiles are wide, since the memory prefers long bursts, and all of them run at once. A matrix that
 * the last cache holds is over so soon that collecting its parts shows, and so gets fewer. */
static reduction across_a_matrix(const hop_gpu_queue *gpu, const hop_plan *plan, int stack) {
  hop_operand matrix = plan->pieces[0].source;
  int width = (int)hop_dtype_size(matrix.tensor->dtype);
  int aligned =
      hop_choose_lanes(plan, matrix, stack > 1 ? HOP_MAX_LANES / 2 : HOP_WIDEST_ACCESS / width);
  bool is_brief = is_cached(gpu, plan, stack);
  bool is_misaligned = aligned * width == 2 && stack == 1 && !is_brief;
  int lanes = is_misaligned ? HOP_MAX_LANES : (int)hop_max(aligned, HOP_WIDEST_ACCESS / 2 / width);
  reduction r = across(gpu, plan, lanes, stack);
  r.is_misaligned = is_misaligned;
  r.most_sites = lanes > 2 * aligned ? DEPTH : 0;

  int blocks_each = stack > 1 ? 4 : is_brief ? 2 : 3;
  int threads = lanes == aligned && r.site_bytes == HOP_WIDEST_ACCESS ? 16 : 32; /* side by side */
  int fewest = lanes == aligned ? SHORTEST_BURST / r.site_bytes : 16;
  int64_t letters = (int64_t)most_letters(plan, &r) * (is_brief ? 1 : 2);
  while (threads < HOP_THREADS &&
         hop_divide_up(r.columns, threads) > 4 * (int64_t)gpu->properties.multiprocessors)
    threads *= 2;
  for (;; threads /= 2) {
    r.team = HOP_THREADS / threads;
    r.parts = hop_min(parts_for(gpu, hop_divide_up(r.columns, threads), blocks_each),
                      hop_divide_up(r.length, (int64_t)r.team * DEPTH));
    if (r.parts <= r.team * letters || threads <= fewest) return r;
  }
}

/* Whether its rows start anywhere, and are long enough for the next rule. */
static bool has_long_odd_rows(const hop_plan *plan) {
  hop_operand matrix = plan->pieces[0].source, vector = plan->pieces[1].source;
  int64_t width = (int64_t)hop_dtype_size(matrix.tensor->dtype);
  return vector.tensor->dtype == matrix.tensor->dtype &&
         hop_choose_lanes(plan, matrix, HOP_MAX_LANES) * width < HOP_WIDEST_ACCESS / 2 &&
         plan->axes[HOP_REDUCED].size >= (width == 2 ? 2048 : 256);
}

/* The first cache limits these. So rows of 16-bit floats are skewed, which leaves only the vector
 * misaligned, and wider ones take two lanes. Teams are the largest with which all run at once. */
static reduction along_odd_rows(const hop_gpu_queue *gpu, const hop_plan *plan) {
  int width = (int)hop_dtype_size(plan->pieces[0].source.tensor->dtype);
  reduction r = {.lanes = width == 2 ? HOP_MAX_LANES : 2,
                 .columns = plan->axes[HOP_KEPT].size,
                 .depth = DEPTH,
                 .stack = 1,
                 .is_skewed = width == 2,
                 .most_sites = width == 2 ? DEPTH : 6};
  r.site_bytes = r.lanes * width;
  r.length = hop_divide_up(plan->axes[HOP_REDUCED].size, r.lanes);
  /* From memory, a row with two rounds for a wider team takes that, and so ends sooner. */
  int wider = r.is_skewed ? HOP_THREADS / 4 : HOP_THREADS / 2;
  bool streams = !is_cached(gpu, plan, 1) && r.length >= 2 * (int64_t)wider * r.most_sites;
  int64_t blocks = 4 * (int64_t)gpu->properties.multiprocessors;
  r.team = streams ? wider : gpu->properties.wave_size;
  while (r.team < HOP_THREADS && r.columns * 2 * r.team <= blocks * HOP_THREADS) r.team *= 2;
  r.parts = parts_for(gpu, hop_divide_up(r.columns, HOP_THREADS / r.team), 4);
  return r;
}

/* ---- The launch ---- */

/* Two blocks fit on every multiprocessor, so those that wait leave room for the rest. */
static int64_t part_count(const hop_gpu_queue *gpu, const hop_plan *plan, const reduction *r,
                          int64_t tiles) {
  int64_t multiprocessors = gpu->properties.multiprocessors;
  if (r->parts) return r->parts;
  if (r->fits_a_block || r->length <= r->team * hop_max(r->depth, DEPTH) ||
      tiles >= 2 * multiprocessors)
    return 1;
  /* One that streams has all the blocks that fit, and a few more would have to wait for those. */
  bool streams =
      is_vast(gpu, plan) &&
      (r->is_skewed || r->lanes == hop_choose_lanes(plan, plan->pieces[0].source, r->lanes));
  /* Every part must be collected. A team that fills its block keeps enough in flight with fewer. */
  int64_t blocks = (r->team == HOP_THREADS && !streams ? 2 : 4) * multiprocessors;
  int64_t rounds = hop_divide_up(r->length, (int64_t)r->team * r->depth);
  int64_t parts = hop_min(rounds, (blocks + (streams ? 0 : tiles / 2)) / tiles);
  /* More parts take fewer rounds of loads but more of collecting, each as slow as several loads. */
  int64_t balanced = (int64_t)sqrt((double)r->length * most_letters(plan, r) / (8 * DEPTH));
  parts = hop_min(parts, hop_max(balanced, hop_divide_up(multiprocessors, tiles)));
  /* Splitting costs about as much as a round of loads, and more once those fill the memory. */
  bool is_busy = 2 * tiles > multiprocessors && r->site_bytes == HOP_WIDEST_ACCESS;
  return is_busy && rounds <= 2 * (int64_t)DEPTH ? 1 : parts;
}

/* Rounds of loads are as few and as even as registers allow. */
static int loads_in_a_round(const hop_plan *plan, const reduction *r, int64_t parts) {
  int most = r->site_bytes < HOP_WIDEST_ACCESS ? 2 * DEPTH : DEPTH, reads = 0;
  if (r->site_bytes <= 2) most *= 2;
  if (r->stack > 1) most = DEPTH;
  if (r->fits_a_block && r->site_bytes <= 4) most = MOST_UNSPLIT / r->lanes;
  for (const hop_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count; piece++)
    if (piece->source.tensor && hop_moves_along(plan, piece->source.offset, HOP_REDUCED)) reads++;
  if (is_plain_product(plan) && (r->stack == 1 || plan->role[plan->rank - 1] == HOP_KEPT))
    reads = 1;
  if (reads > 1) most = (int)hop_divide_up(most, reads);
  if (r->most_sites) most = r->most_sites;
  int64_t loads = hop_divide_up(r->length, r->team * parts);
  return (int)hop_divide_up(loads, hop_divide_up(loads, most));
}

/* The rows that a thread folds by itself: enough for two wide loads, while threads are to spare. */
static int short_rows(const hop_gpu_queue *gpu, const hop_plan *plan, const reduction *r) {
  if (r->team > 1 || plan->role[plan->rank - 1] == HOP_KEPT || r->length > DEPTH) return 1;
  int64_t sites = hop_min(2 * HOP_WIDEST_ACCESS / r->site_bytes, 2 * DEPTH);
  int64_t spare = 2 * r->columns / hop_gpu_capacity(gpu);
  return (int)hop_max(hop_min(sites / (r->length * hop_max(plan->piece_count, 1)), spare), 1);
}

hop_status hop_gpu_reduce(hop_gpu_queue *gpu, hop_plan *plan) {
  reduction r = choose_reduction(gpu, plan);
  int stack = stack_height(gpu, plan, &r);
  bool is_across = plan->role[plan->rank - 1] == HOP_KEPT;
  bool is_large = is_large_product(gpu, plan, stack);
  if (is_large && is_across && plan->length[plan->rank - 1] >= HOP_THREADS)
    r = across_a_matrix(gpu, plan, stack);
  else if (is_large && !is_across && stack == 1 && has_long_odd_rows(plan))
    r = along_odd_rows(gpu, plan);
  else if (stack > 1)
    r = is_across ? across(gpu, plan, (int)hop_min(r.lanes, HOP_MAX_LANES / 2), stack)
                  : along(gpu, plan, r.lanes, stack);
  int rows = stack > 1 ? 1 : short_rows(gpu, plan, &r);
  int64_t tiles = hop_divide_up(r.columns, (int64_t)rows * HOP_THREADS / r.team);
  int64_t parts = part_count(gpu, plan, &r, tiles), unroll = loads_in_a_round(plan, &r, parts);

  hop_recipe recipe;
  hop_layout layout = r.is_skewed ? hop_skewed_layout(plan, r.lanes) : hop_layout_of(plan, r.lanes);
  if (r.is_misaligned) layout = hop_misaligned_layout(hop_skewed_layout(plan, r.lanes));
  if (stack > 1 && is_across) layout.layer = plan->axes[HOP_KEPT].size / stack;
  hop_recipe_begin(&recipe, gpu, &kernel, hop_needs_wide_indices(plan));
  if (stack > 1 && !is_across) recipe.resident = 2 * HOP_THREADS;
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "STACK", stack);
  HOP_PUT_CONSTANT(&recipe, "TEAM", r.team);
  HOP_PUT_CONSTANT(&recipe, "ROWS", rows);
  HOP_PUT_CONSTANT(&recipe, "UNROLL", unroll);
  HOP_PUT_CONSTANT(&recipe, "SPLIT", parts > 1);
  HOP_PUT_WORD(&recipe, "columns", r.columns);
  HOP_PUT_CONSTANT(&recipe, "SKEWED", r.is_skewed);
  if (r.is_skewed)
    hop_put_anchor(&recipe, &layout);
  else if (r.length == r.team * unroll) /* one whole round needs no loop and no guards */
    HOP_PUT(&recipe, "  static DEV Index length(const Args &) { return TEAM * UNROLL; }\n");
  else
    HOP_PUT_WORD(&recipe, "length", r.length);
  if (parts > 1) {
    int64_t words =
        hop_divide_up(parts * r.columns, SHELF) * SHELF * stack * r.lanes * HOP_LARGEST_TOTAL / 4;
    HOP_TRY(hop_gpu_reserve_mailbox(gpu, words * sizeof(uint64_t)));
    HOP_PUT_POINTER(&recipe, "u64", "mailbox", gpu->mailbox);
    HOP_PUT_WORD(&recipe, "parts", parts);
    HOP_PUT_CONSTANT(
        &recipe, "LETTERS",
        hop_min(hop_power_of_two(hop_divide_up(parts, r.team), 8), most_letters(plan, &r)));
    HOP_PUT_DIVISOR(&recipe, "Tiles", tiles, tiles * parts);
  }
  hop_put_space(&recipe, &layout);
  hop_put_formula(&recipe, &layout);
  hop_end_part(&recipe, tiles * parts);
  return hop_launch(&recipe);
}
