/* The segmented sum on the CPU. A counting sort groups the picks into buckets of neighbouring rows,
 * few enough for a tile of their totals to stay in cache. Each row adds its picks in their order,
 * however the work is cut. */
#include "cpu/cpu.h"

enum {
  WIDEST_TILE = 2048,
  WIDE_TILE = 256,
  LEAST_WIDTH = 16, /* of a tile that is worth vectors */
  TOTALS_IN_CACHE = 8192,
  PICKS_IN_A_PART = 1 << 16, /* of the sort */
  MOST_PARTS = 64,
  INDICES_AT_ONCE = 1024,
  COST_OF_A_STORE = 128, /* in totals that could be cleared and stored instead */
};

typedef struct segments {
  const hop_plan *plan;
  hop_dtype dtype;
  bool is_direct; /* whether picks are added from where they lie */
  int shift;      /* from a row to its bucket */
  int64_t buckets, parts;
  hop_walk batches, runs, points, tiles; /* the runs of indices, and the picks one by one */
  int64_t *picks;                        /* [batch][in order of bucket] */
  int64_t *places;                       /* [batch][part][bucket] */
  bool places_picks;
  hop_program program;
} segments;

/* ---- Sorting ---- */

static void sort_parts(const void *given, int64_t task, int64_t end,
                       struct hop_workspace *workspace) {
  const segments *job = given;
  const hop_plan *plan = job->plan;
  const int last = hop_last_axis(plan, HOP_REDUCED), shift = job->shift;
  int64_t *rows = workspace->marks, *picks = job->picks;
  for (hop_box box = {0}; task < end; task++) {
    int64_t part = task % job->parts, *places = job->places + task * job->buckets;
    int64_t run = job->runs.boxes * part / job->parts,
            runs = job->runs.boxes * (part + 1) / job->parts - run;
    hop_walk_seek(&job->batches, task / job->parts, &box);
    if (!job->places_picks) memset(places, 0, job->buckets * sizeof *places);
    for (hop_walk_seek(&job->runs, run, &box); runs--; hop_walk_next(&job->runs, &box)) {
      int64_t count = box.length[last], first = 0;
      if (!hop_cpu_read_indices(
              plan, plan->indices.tensor->dtype, hop_address_in(plan, plan->indices, &box),
              plan->indices.offset->step[last], count, plan->axes[HOP_ROW].size, rows))
        return;
      for (int axis = plan->axes[HOP_REDUCED].first; axis <= last; axis++)
        first = first * plan->length[axis] + box.first[axis];
      if (!job->places_picks) {
        for (int64_t i = 0; i < count; i++) places[rows[i] >> shift]++;
        continue;
      }
      for (int64_t i = 0; i < count; i++) {
        int64_t *pick = &picks[places[rows[i] >> shift]++];
        __builtin_prefetch((char *)pick + HOP_CACHE_LINE, 1); /* too many buckets to foresee */
        *pick = (first + i) << HOP_ROW_BITS | (rows[i] & ((1 << shift) - 1));
      }
    }
  }
}

/* Counts each part's picks in each bucket, turns the counts into places, and places the picks. The
 * last part's places are then the ends of the buckets. */
static hop_status sort(hop_cpu *cpu, segments *job) {
  int64_t batches = job->batches.boxes, tasks = batches * job->parts,
          count = job->plan->axes[HOP_REDUCED].size;
  double bytes = (double)(batches * count) * 32;
  job->places_picks = false;
  HOP_TRY(hop_cpu_parallel(cpu, tasks, bytes, sort_parts, job));
  if (cpu->fault.op) return HOP_OK;
  for (int64_t batch = 0, place = 0; batch < batches; batch++) {
    for (int64_t bucket = 0; bucket < job->buckets; bucket++) {
      for (int64_t task = batch * job->parts; task < (batch + 1) * job->parts; task++) {
        int64_t *cell = &job->places[task * job->buckets + bucket], picks = *cell;
        *cell = place;
        place += picks;
      }
    }
  }
  job->places_picks = true;
  return hop_cpu_parallel(cpu, tasks, bytes, sort_parts, job);
}

/* ---- Adding ---- */

static int64_t number_of(int64_t pick) { return pick >> HOP_ROW_BITS; }
static int64_t row_of(int64_t pick) { return pick & ((1 << HOP_ROW_BITS) - 1); }

/* `box` has the batch and the tile, and one point along the other axes. */
static void add_picks(const segments *job, hop_box box, hop_fold fold,
                      struct hop_workspace *workspace) {
  const hop_plan *plan = job->plan;
  const int last = hop_last_axis(plan, HOP_REDUCED);
  void (*add)(const hop_fold *) = job->program.loops->sum[job->dtype].across;
  if (job->is_direct) {
    fold.values = hop_address_in(plan, plan->nodes->top->source, &box);
    fold.row_step = plan->nodes->top->source.offset->step[last];
    add(&fold);
    return;
  }
  /* The formula takes picks that are neighbours together. */
  fold.row_step = fold.columns;
  for (const int64_t *end = fold.picks + fold.rows; fold.picks < end; fold.picks += fold.rows) {
    fold.first_pick = number_of(*fold.picks);
    hop_walk_seek(&job->points, fold.first_pick, &box);
    int64_t most = hop_min(hop_min(end - fold.picks, plan->length[last] - box.first[last]),
                           job->program.points / fold.columns);
    for (fold.rows = 1;
         fold.rows < most && number_of(fold.picks[fold.rows]) == fold.first_pick + fold.rows;)
      fold.rows++;
    box.length[last] = fold.rows;
    fold.values = hop_cpu_evaluate(&job->program, &box, &workspace->registers, NULL);
    add(&fold);
  }
}

static void sum_bucket(const segments *job, hop_box *box, int64_t bucket, const int64_t *picks,
                       int64_t count, struct hop_workspace *workspace) {
  const hop_plan *plan = job->plan;
  const int row_axis = plan->axes[HOP_ROW].first;
  int64_t first_row = bucket << job->shift,
          rows = hop_min((int64_t)1 << job->shift, plan->length[row_axis] - first_row);
  int64_t steps[HOP_MAX_AXES];
  box->first[row_axis] = 0;
  box->length[row_axis] = 1;
  int64_t columns = hop_pack(plan, box, HOP_ALL_AXES, plan->rank - 1, steps);
  hop_number *totals = workspace->totals;

  /* With few picks, the rows are cleared in the output, and only those picked have totals. */
  bool is_sparse = 2 * count * (columns + COST_OF_A_STORE) < rows * columns || !count;
  for (int64_t i = 0; is_sparse && i < count; i++)
    memset(totals + row_of(picks[i]) * columns, 0, columns * sizeof *totals);
  if (!is_sparse) memset(totals, 0, rows * columns * sizeof *totals);
  add_picks(job, *box, (hop_fold){totals, .rows = count, .columns = columns, .picks = picks},
            workspace);

  box->first[row_axis] = first_row;
  box->length[row_axis] = rows;
  if (!is_sparse) {
    hop_cpu_store(plan, plan->output, box, steps, rows * columns, totals, HOP_FLOAT64, workspace);
    return;
  }
  const hop_node zeros = {HOP_READ, .dtype = plan->output.tensor->dtype};
  hop_cpu_paint(plan, &zeros, box, hop_address_in(plan, plan->output, box),
                plan->output.offset->step);
  box->length[row_axis] = 1;
  for (int64_t i = 0; i < count; i++) {
    box->first[row_axis] = first_row + row_of(picks[i]);
    hop_cpu_store(plan, plan->output, box, steps, columns, totals + row_of(picks[i]) * columns,
                  HOP_FLOAT64, workspace);
  }
}

/* A task is a bucket of a tile of a batch. */
static void sum_buckets(const void *given, int64_t task, int64_t end,
                        struct hop_workspace *workspace) {
  const segments *job = given;
  hop_cpu_forget(&workspace->registers);
  hop_box box;
  hop_walk_seek(&job->points, 0, &box);
  while (task < end) {
    int64_t bucket = task % job->buckets, tile = task / job->buckets,
            batch = tile / job->tiles.boxes;
    hop_walk_seek(&job->batches, batch, &box);
    hop_walk_seek(&job->tiles, tile % job->tiles.boxes, &box);
    const int64_t *ends = job->places + ((batch + 1) * job->parts - 1) * job->buckets;
    for (; bucket < job->buckets && task < end; bucket++, task++) {
      int64_t start = bucket ? ends[bucket - 1] : batch * job->plan->axes[HOP_REDUCED].size;
      sum_bucket(job, &box, bucket, job->picks + start, ends[bucket] - start, workspace);
    }
  }
}

/* ---- Cutting the work ---- */

/* The most elements of a slice that are added at once. Sets `is_direct`. */
static int64_t tile_width(segments *job) {
  const hop_plan *plan = job->plan;
  const int last = plan->rank - 1;
  int64_t rows = plan->axes[HOP_ROW].size, widest = hop_min(WIDEST_TILE, job->program.points);
  bool is_plain =
      plan->node_count == 1 && hop_is_plain(plan->nodes) && plan->axes[HOP_REDUCED].count == 1;
  int64_t step = is_plain ? plan->nodes->top->source.offset->step[last] : 0;
  int64_t run = step == 1 ? plan->length[last] : 1;
  /* Short runs are packed into a wider tile, if it can hold every row. A step of 2 packs quickly.
   */
  bool holds_all_rows = rows * LEAST_WIDTH <= HOP_MOST_TOTALS;
  job->is_direct = is_plain && step != 2 &&
                   (run >= LEAST_WIDTH || run == plan->axes[HOP_KEPT].size || !holds_all_rows);
  if (job->is_direct) widest = hop_min(widest, run);
  /* A tile that is read or written across the grain needs every row, to cover whole cache lines. */
  bool follows_memory = hop_abs(plan->output.offset->step[last]) <= 2 &&
                        (job->is_direct || (plan->length[last] >= WIDE_TILE && step <= 2));
  return follows_memory || !holds_all_rows
             ? widest
             : hop_min(hop_max(TOTALS_IN_CACHE / rows, LEAST_WIDTH), widest);
}

static void cut_into_tiles(segments *job) {
  const hop_plan *plan = job->plan;
  int64_t rows = plan->axes[HOP_ROW].size;
  hop_walk_begin(&job->tiles, plan);
  hop_walk_add_role(&job->tiles, HOP_KEPT, tile_width(job));
  int64_t width = job->tiles.points,
          totals = width <= LEAST_WIDTH || !job->is_direct ? HOP_MOST_TOTALS : TOTALS_IN_CACHE;
  /* In a bucket of one row, picks are added several at a time. */
  if (job->is_direct && width >= WIDE_TILE && plan->axes[HOP_REDUCED].size >= rows) totals = width;
  job->shift = 63 - __builtin_clzll(totals / width);
  job->buckets = ((rows - 1) >> job->shift) + 1;
}

hop_status hop_cpu_segment_sum(const hop_plan *plan) {
  hop_cpu *cpu = hop_cpu_of(plan);
  segments job;
  job.plan = plan;
  job.dtype = hop_cpu_compile(&job.program, plan, HOP_ANY_DTYPE);
  cut_into_tiles(&job);
  int64_t count = plan->axes[HOP_REDUCED].size, batches = plan->axes[HOP_BATCH].size;
  hop_walk_begin(&job.batches, plan);
  hop_walk_add_role(&job.batches, HOP_BATCH, 1);
  hop_walk_begin(&job.points, plan);
  hop_walk_add_role(&job.points, HOP_REDUCED, 1);
  hop_walk_begin(&job.runs, plan);
  hop_walk_add_role(&job.runs, HOP_REDUCED,
                    hop_min(INDICES_AT_ONCE, plan->length[hop_last_axis(plan, HOP_REDUCED)]));
  job.parts = clamped(count / hop_max(PICKS_IN_A_PART, job.buckets), 1, MOST_PARTS);

  hop_storage *scratch;
  HOP_TRY(hop_storage_create(
      &cpu->queue, batches * (count + job.parts * job.buckets) * sizeof(int64_t), &scratch));
  job.picks = (int64_t *)scratch->data;
  job.places = job.picks + batches * count;
  hop_status status = sort(cpu, &job);
  double bytes =
      (double)batches * (double)plan->axes[HOP_KEPT].size *
      ((double)count * (double)(job.program.cost + 4) + (double)plan->axes[HOP_ROW].size * 8);
  if (status == HOP_OK && !cpu->fault.op)
    status =
        hop_cpu_parallel(cpu, batches * job.tiles.boxes * job.buckets, bytes, sum_buckets, &job);
  hop_storage_release(scratch);
  return status;
}
