#include "gpu/row_schedule.h"

#include "core/numeric.h"

enum {
  /* Registers: those of a multiprocessor, and those that a thread needs beside its sites. */
  REGISTER_FILE = 1 << 16,
  WORKING_REGISTERS = 32,
  LOOP_REGISTERS = 8,
  DIVISION_REGISTERS = 8,
  /* A thread's share of a row, in registers. The usual one keeps memory busy, and the full one
   * still leaves room for HOP_RESIDENT threads. */
  USUAL_SHARE = 16,
  FULL_SHARE = 32,
  LONE_SHARE = 48,
  SUMMING_SHARE = 48,
  GREATEST_SHARE = 72,
  /* Threads. */
  SMALLEST_BLOCK = 128,
  SPLIT_BLOCK = 256,
  SUMMING_BLOCK = 256,
  LARGEST_BLOCK = 512,

  SHORTEST_SKEWED = 32, /* sites */
  SHORTEST_STRETCH = 8, /* elements, whose partial sums cost less than reading them again */
  SHORTEST_BURST = 64,  /* the bytes that neighbouring threads should move together */
  LEAST_TEAM = 8,
  EARLY_SITES = 2,
  /* How far the blocks of split rows look ahead, in percent of what the device holds. The last
   * cache has to keep that beside what is being written. */
  LOOK_AHEAD = 40,
};

static bool is_along(const hop_plan *plan) { return plan->role[plan->rank - 1] == HOP_REDUCED; }

static int lead_width(const hop_plan *plan) {
  return (int)hop_dtype_size(plan->pieces[0].source.tensor->dtype);
}

/* ---- Lanes ---- */

/* Whether rows that start anywhere had better be read from their first aligned element on. */
static bool pays_to_skew(const hop_row_schedule *s, int aligned, int widest) {
  const hop_plan *plan = s->passes.plan;
  int64_t row = plan->axes[HOP_REDUCED].size;
  /* A thread's column sums need rows that all start alike, and a block of their own. */
  if (s->passes.column_sums && (plan->axes[HOP_KEPT].count > 1 || row < 64 * (int64_t)widest))
    return false;
  return hop_can_skew(plan) && !s->passes.stretch_sums && 2 * aligned < widest &&
         row >= SHORTEST_SKEWED * (int64_t)widest && plan->length[plan->rank - 1] >= widest;
}

static void choose_layout(hop_row_schedule *s) {
  const hop_plan *plan = s->passes.plan;
  int widest = (int)hop_min(HOP_WIDEST_ACCESS / lead_width(plan), HOP_MAX_LANES);
  while (widest > 1 && hop_site_registers(&s->passes, widest) > FULL_SHARE) widest /= 2;
  int64_t row = plan->axes[HOP_REDUCED].size;
  /* A thread that holds short rows by itself has nothing to exchange. */
  for (int lanes = widest; !is_along(plan) && lanes * lead_width(plan) >= 4; lanes /= 2) {
    if (row * hop_site_registers(&s->passes, lanes) > LONE_SHARE) continue;
    widest = lanes;
    break;
  }
  int lanes = hop_choose_lanes(plan, plan->pieces[0].source, widest);
  s->layout = hop_layout_of(plan, lanes);
  s->rows = plan->axes[HOP_KEPT].size / (is_along(plan) ? 1 : lanes);
  s->length = row / (is_along(plan) ? lanes : 1);
  if (!pays_to_skew(s, lanes, widest)) return;
  s->layout = hop_skewed_layout(plan, widest);
  s->length = row / widest + 2;
}

/* ---- Teams ---- */

static void recut_passes(hop_row_schedule *s, int choices) {
  hop_cut_into_passes(&s->passes, s->passes.plan, choices);
  s->site_registers = hop_site_registers(&s->passes, s->layout.lanes);
}

static bool stores_lane_by_lane(const hop_row_schedule *s) {
  const hop_plan *plan = s->passes.plan;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++)
    if (!store->sums_rows && hop_is_per_point(plan, store) &&
        hop_access_group(&s->layout, store->destination, NULL) == 1)
      return true;
  return false;
}

/* The threads that fit on a multiprocessor, in whole blocks. */
static int resident_threads(const hop_row_schedule *s) {
  int working = WORKING_REGISTERS;
  if (!is_along(s->passes.plan) || (s->layout.anchor && stores_lane_by_lane(s)))
    working += 2 * s->layout.lanes;
  if (s->passes.column_sums) working += LOOP_REGISTERS;
  bool is_crowded = s->passes.choices & HOP_PAIR_FOLDS || s->sites > USUAL_SHARE;
  if (s->passes.plan->axes[HOP_REDUCED].count > 1 && is_crowded) working += DIVISION_REGISTERS;
  for (int n = 0; n < s->passes.plan->node_count; n++)
    if (s->passes.plan->nodes[n].type == HOP_FLOAT64) working = 2 * WORKING_REGISTERS;
  int registers = (int)hop_divide_up(s->sites * s->site_registers + working, 8) * 8;
  int threads = (int)hop_min(REGISTER_FILE / registers / 128 * 128, HOP_RESIDENT);
  return threads / s->threads * s->threads;
}

static bool sums_skewed_columns(const hop_row_schedule *s) {
  return s->layout.anchor && s->passes.column_sums;
}

/* Neighbouring threads should read neighbouring bytes. */
static int64_t least_team(const hop_gpu_queue *gpu, const hop_row_schedule *s) {
  if (sums_skewed_columns(s)) return gpu->properties.wave_size;
  int site_bytes = s->layout.lanes * lead_width(s->passes.plan);
  return is_along(s->passes.plan)
             ? hop_min(hop_max(SHORTEST_BURST / site_bytes, LEAST_TEAM), s->length)
             : 1;
}

/* Sets the team and the block for that many sites in each thread. A group of teams is a power of
 * two within a wave, or whole waves. */
static void form_teams(const hop_gpu_queue *gpu, hop_row_schedule *s, int sites, int largest) {
  int wave = gpu->properties.wave_size;
  s->parts = hop_divide_up(s->length, (int64_t)sites * (largest / s->spacing));
  int group =
      (int)hop_max(hop_divide_up(s->length, sites * s->parts), least_team(gpu, s)) * s->spacing;
  group = group <= wave ? hop_power_of_two(group, wave) : (int)hop_divide_up(group, wave) * wave;
  if (s->parts > 1) group = (int)hop_max(group, 2 * wave);
  s->team = group / s->spacing;
  s->sites = (int)hop_divide_up(s->length, s->team * s->parts);
  int block = s->passes.column_sums ? SUMMING_BLOCK : SMALLEST_BLOCK;
  s->threads =
      s->parts > 1 || sums_skewed_columns(s) ? group : (int)hop_max(block / group, 1) * group;
  s->resident = resident_threads(s);
}

/* Scores a choice from 0 to 1 by how well it fills its sites and a multiprocessor, less a little
 * for its distance from the wanted number of sites. */
static double merit(const hop_row_schedule *s, int wanted) {
  if (!s->resident) return 0;
  double filled = (double)s->length / (double)(s->sites * s->parts * s->team);
  double held = s->resident * s->sites * s->site_registers;
  double enough = HOP_RESIDENT * hop_min(wanted * s->site_registers, FULL_SHARE);
  return filled * fmin(held / enough, 1) - 0.05 * fabs(log2((double)s->sites / wanted));
}

/* Tries each number of sites up to `most`. Returns whether one gives a team that will do. */
static bool choose_team(const hop_gpu_queue *gpu, hop_row_schedule *s, int wanted, int most,
                        bool may_split) {
  int best = 0, largest = may_split ? SPLIT_BLOCK : LARGEST_BLOCK;
  double best_merit = -INFINITY;
  for (int sites = 1; sites <= most; sites++) {
    form_teams(gpu, s, sites, largest);
    if (!s->resident || (s->parts > 1 && !may_split)) continue;
    /* The blocks of a team must run together, beside those of the team before it. */
    int64_t room = (int64_t)gpu->properties.multiprocessors * (s->resident / s->threads);
    if (s->parts > (s->passes.column_sums ? room : hop_max(room / 2, 1)) ||
        merit(s, wanted) <= best_merit)
      continue;
    best = sites;
    best_merit = merit(s, wanted);
  }
  if (best) form_teams(gpu, s, best, largest);
  return best;
}

static int sites_in(const hop_row_schedule *s, int registers) {
  return (int)hop_max(registers / s->site_registers, 1);
}

/* A thread takes one site, and more once there are threads to spare. */
static int wanted_sites(const hop_gpu_queue *gpu, const hop_row_schedule *s, int registers) {
  int64_t spare = hop_divide_up(s->rows * s->length, hop_gpu_capacity(gpu) / 2);
  int least = (int)hop_max(HOP_WIDEST_ACCESS / (s->layout.lanes * lead_width(s->passes.plan)), 1);
  return (int)hop_min(hop_min(hop_max(spare, least), sites_in(s, registers)), s->length);
}

/* Another block may have to read a part again, so nothing may overwrite it. */
static bool works_in_place(const hop_plan *plan) {
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    const hop_storage *written = store->destination.tensor->storage;
    for (const hop_piece *p = plan->pieces; p < plan->pieces + plan->piece_count; p++)
      if ((p->source.tensor && p->source.tensor->storage == written) ||
          (p->indices.tensor && p->indices.tensor->storage == written))
        return true;
  }
  return false;
}

static bool fits_a_block(const hop_gpu_queue *gpu, hop_row_schedule *s) {
  int usual = s->passes.column_sums ? SUMMING_SHARE : USUAL_SHARE;
  int most = s->passes.column_sums ? GREATEST_SHARE : FULL_SHARE;
  return choose_team(gpu, s, wanted_sites(gpu, s, usual), sites_in(s, most), false);
}

/* Half as many neighbouring rows leave room for longer ones. It is slow, though, for two blocks to
 * write parts of one sector. */
static bool fits_a_narrower_block(const hop_gpu_queue *gpu, hop_row_schedule *s) {
  const hop_plan *plan = s->passes.plan;
  if (s->spacing * s->layout.lanes * lead_width(plan) <= SHORTEST_BURST ||
      plan->length[plan->rank - 1] * lead_width(plan) % HOP_SECTOR_BYTES)
    return false;
  s->spacing /= 2;
  return fits_a_block(gpu, s);
}

static bool fits_several_blocks(const hop_gpu_queue *gpu, hop_row_schedule *s) {
  int rounds = s->passes.rounds;
  recut_passes(s, HOP_PAIR_FOLDS);
  if (s->passes.rounds == rounds) recut_passes(s, 0);
  int share = s->passes.column_sums ? GREATEST_SHARE : FULL_SHARE;
  return choose_team(gpu, s, wanted_sites(gpu, s, share), sites_in(s, share), true);
}

static bool choose_shape(const hop_gpu_queue *gpu, const hop_plan *plan, hop_row_schedule *s) {
  hop_cut_into_passes(&s->passes, plan, HOP_KEEP_COSTLY_VALUES);
  choose_layout(s);
  s->site_registers = hop_site_registers(&s->passes, s->layout.lanes);
  int site_bytes = s->layout.lanes * lead_width(plan);
  int burst = (int)hop_min(HOP_LINE_BYTES / site_bytes, gpu->properties.wave_size);
  s->spacing = is_along(plan) ? 1 : hop_power_of_two(s->rows, burst);

  if (!is_along(plan) && s->length * s->site_registers <= GREATEST_SHARE &&
      s->rows >= hop_gpu_capacity(gpu) / 4) {
    form_teams(gpu, s, (int)s->length, LARGEST_BLOCK);
    return s->resident;
  }
  if (fits_a_block(gpu, s)) return true;
  recut_passes(s, 0);
  if (fits_a_block(gpu, s) || fits_a_narrower_block(gpu, s)) return true;
  if (!s->passes.rounds || works_in_place(plan))
    return choose_team(gpu, s, wanted_sites(gpu, s, USUAL_SHARE), sites_in(s, GREATEST_SHARE),
                       false);
  /* Reading twice is quicker than meeting with a total for each lane, or with half-empty registers.
   */
  return is_along(plan) && site_bytes >= 4 && fits_several_blocks(gpu, s);
}

/* Returns whether the kernel can take the stores that sum. */
static bool choose_sums(const hop_gpu_queue *gpu, hop_row_schedule *s) {
  const hop_plan *plan = s->passes.plan;
  s->stretch = 0;
  for (const hop_store *store = plan->stores; store < plan->stores + plan->store_count; store++) {
    if (!store->sums_rows) continue;
    if (!is_along(plan)) return false;
    if (s->passes.column_sums && hop_moves_along(plan, store->destination.offset, HOP_KEPT))
      return false;
  }
  if (!s->passes.stretch_sums) return true;
  /* Neighbours in a wave, whose sites lie in one line of the fastest axis. */
  int64_t bits =
      plan->length[plan->rank - 1] / s->layout.lanes | s->team | gpu->properties.wave_size;
  s->stretch = (int)(bits & -bits);
  return !s->passes.column_sums && s->stretch * s->layout.lanes >= SHORTEST_STRETCH;
}

bool hop_schedule_rows(const hop_gpu_queue *gpu, const hop_plan *plan, hop_row_schedule *s) {
  if (!choose_shape(gpu, plan, s) || !choose_sums(gpu, s)) return false;
  if (!is_along(plan) && !s->passes.rounds) return false;
  /* A thread with little to hold asks for the shared reads at once, and so waits only once. */
  if (s->parts == 1 && s->sites <= EARLY_SITES && !s->passes.column_sums) {
    int choices = s->passes.choices;
    recut_passes(s, choices | HOP_KEEP_SHARED_READS);
    if (!resident_threads(s)) recut_passes(s, choices);
    s->resident = resident_threads(s);
  }
  s->tiles = hop_divide_up(s->rows, s->threads / s->team);
  int64_t blocks = (int64_t)gpu->properties.multiprocessors * (s->resident / s->threads);
  s->stride = hop_min(blocks / s->parts, s->tiles);
  if (s->passes.column_sums)
    s->stride = hop_divide_up(s->tiles, hop_divide_up(s->tiles, s->stride));
  if (sums_skewed_columns(s) && s->stride < s->tiles)
    s->stride =
        hop_min(hop_max(blocks / s->parts / s->layout.lanes, 1) * s->layout.lanes, s->tiles);
  s->ahead = s->stride == s->tiles   ? 0
             : s->passes.column_sums ? s->stride
             : s->parts > 1          ? hop_divide_up(s->stride * LOOK_AHEAD, 100)
                                     : 0;
  return true;
}
