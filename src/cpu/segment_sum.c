/* The segmented sum on the CPU: a counting sort groups the picks by row, and each row then sums its
 * own, in their order. */
#include <stdlib.h>

#include "cpu/tiles.h"

typedef struct segments {
  const hop_plan *plan;
  int64_t tiles;
  /* Row r of batch b is segment b * rows + r, and has picks[start[segment]] up to the next one's.
   */
  int64_t *start, *picks;
} segments;

/* First counts each segment's picks, two entries on. Running totals then leave each one's start one
 * entry on, and placing the picks moves that to where it belongs. */
static void visit_picks(const segments *job, bool place) {
  const hop_plan *plan = job->plan;
  int64_t rows = plan->axes[HOP_ROW].size;
  hop_point point = {0};
  for (int64_t batch = 0; batch < plan->axes[HOP_BATCH].size; batch++) {
    hop_cpu_seek(plan, plan->axes[HOP_BATCH], batch, &point);
    for (int64_t pick = 0; pick < plan->axes[HOP_REDUCED].size; pick++) {
      hop_cpu_seek(plan, plan->axes[HOP_REDUCED], pick, &point);
      int64_t row = hop_cpu_index(plan, plan->indices, &point, rows);
      if (row < 0) continue;
      if (place)
        job->picks[job->start[batch * rows + row + 1]++] = pick;
      else
        job->start[batch * rows + row + 2]++;
    }
  }
}

static void sum_tile(const void *given, int64_t number) {
  const segments *job = given;
  const hop_plan *plan = job->plan;
  int64_t segment = number / job->tiles, rows = plan->axes[HOP_ROW].size;
  hop_point point = {0};
  int count = hop_seek_tile(plan, number % job->tiles, &point);
  hop_cpu_seek(plan, plan->axes[HOP_BATCH], segment / rows, &point);
  hop_cpu_seek(plan, plan->axes[HOP_ROW], segment % rows, &point);
  hop_number sums[HOP_CPU_BLOCK];
  for (int i = 0; i < count; i++) sums[i].real = 0;
  hop_workspace workspace;
  for (int64_t at = job->start[segment]; at < job->start[segment + 1]; at++) {
    hop_cpu_seek(plan, plan->axes[HOP_REDUCED], job->picks[at], &point);
    const hop_number *values = hop_cpu_evaluate(plan, &point, count, &workspace);
    for (int i = 0; i < count; i++) sums[i].real += values[i].real;
  }
  hop_cpu_store(plan, plan->output, &point, count, sums, true);
}

hop_status hop_cpu_segment_sum(hop_context *context, const hop_plan *plan) {
  int64_t count = plan->axes[HOP_BATCH].size * plan->axes[HOP_ROW].size;
  int64_t picks = plan->axes[HOP_BATCH].size * plan->axes[HOP_REDUCED].size;
  int64_t *scratch = calloc(count + 2 + picks, sizeof *scratch);
  if (!scratch) return hop_out_of_host_memory(context);
  segments job = {plan, hop_tile_count(plan), scratch, scratch + count + 2};
  visit_picks(&job, false);
  for (int64_t i = 2; i < count + 2; i++) job.start[i] += job.start[i - 1];
  visit_picks(&job, true);
  hop_cpu_parallel(count * job.tiles, (count + picks) * plan->axes[HOP_KEPT].size, sum_tile, &job);
  free(scratch);
  return HOP_OK;
}
