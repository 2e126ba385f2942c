/* The reduction skeleton on the CPU. A long reduction is cut into parts of a fixed length, which
 * are folded on their own and then in order. */
#include <stdlib.h>

#include "cpu/tiles.h"

typedef struct partial {
  hop_number value;
  int64_t ties; /* or the position */
} partial;

typedef struct reduction {
  const hop_plan *plan;
  bool are_real;
  int width;
  int64_t parts;
  partial *partials; /* [tile][part][width], if there are several parts */
} reduction;

static partial identity(const reduction *job) {
  hop_reducer reducer = job->plan->reducer;
  if (reducer <= HOP_MEAN) return (partial){{.integer = 0}, 0};
  int64_t ties = job->plan->position ? INT64_MAX : 0;
  if (job->are_real)
    return (partial){{.real = reducer == HOP_MAXIMUM ? -INFINITY : INFINITY}, ties};
  return (partial){{.integer = reducer == HOP_MAXIMUM ? INT64_MIN : INT64_MAX}, ties};
}

static inline void fold(const reduction *job, partial *into, partial next) {
  hop_number old = into->value, new = next.value;
  if (job->plan->reducer <= HOP_MEAN) {
    if (job->are_real)
      into->value.real += new.real;
    else
      into->value.integer = (int64_t)((uint64_t)old.integer + (uint64_t) new.integer);
    return;
  }
  bool greater = job->are_real ? new.real > old.real : new.integer > old.integer;
  bool less = job->are_real ? new.real < old.real : new.integer < old.integer;
  if (job->plan->reducer == HOP_MAXIMUM ? greater : less)
    *into = next;
  else if (job->plan->position && job->are_real && isnan(new.real) != isnan(old.real))
    *into = isnan(new.real) ? next : *into;
  else if (job->plan->position)
    into->ties = greater || less ? into->ties : hop_min(into->ties, next.ties);
  else if (job->are_real && isnan(new.real))
    *into = (partial){new, 0}; /* it stays, and nothing equals it */
  else if (job->are_real ? new.real == old.real : new.integer == old.integer)
    into->ties += next.ties;
}

static void store(const reduction *job, const hop_point *point, int count, const partial *results) {
  hop_number values[HOP_CPU_BLOCK], ties[HOP_CPU_BLOCK];
  for (int i = 0; i < count; i++) {
    values[i] = results[i].value;
    ties[i].integer = results[i].ties;
    if (job->plan->reducer == HOP_MEAN) values[i].real /= (double)job->plan->axes[HOP_REDUCED].size;
  }
  if (job->plan->position) {
    hop_cpu_store(job->plan, job->plan->output, point, count, ties, false);
    return;
  }
  hop_cpu_store(job->plan, job->plan->output, point, count, values, job->are_real);
  if (job->plan->ties.tensor) hop_cpu_store(job->plan, job->plan->ties, point, count, ties, false);
}

static void fold_part(const void *given, int64_t number) {
  const reduction *job = given;
  const hop_plan *plan = job->plan;
  hop_axes reduced = plan->axes[HOP_REDUCED];
  int last = plan->rank - 1;
  bool along_reduced = plan->role[last] == HOP_REDUCED;
  hop_point point;
  int outputs = hop_seek_tile(plan, number / job->parts, &point);
  int64_t first = number % job->parts * HOP_CPU_TASK;
  hop_cpu_seek(plan, reduced, first, &point);

  partial own[HOP_CPU_BLOCK], *results = job->partials ? job->partials + number * job->width : own;
  for (int i = 0; i < outputs; i++) results[i] = identity(job);
  hop_workspace workspace;
  for (int64_t left = hop_min(reduced.size - first, HOP_CPU_TASK); left;) {
    int64_t in_row = hop_min(plan->length[last] - point.coordinate[last], HOP_CPU_BLOCK);
    int steps = along_reduced ? (int)hop_min(left, in_row) : 1, count = steps * outputs;
    const hop_number *values = hop_cpu_evaluate(plan, &point, count, &workspace);
    int64_t at = plan->position ? hop_cpu_value_at(plan, plan->position, &point) : 1;
    int64_t step = plan->position ? plan->position->step[last] : 0;
    for (int i = 0; i < count; i++)
      fold(job, &results[along_reduced ? 0 : i], (partial){values[i], at + i * step});
    hop_cpu_advance(plan, reduced, steps, &point);
    left -= steps;
  }
  if (!job->partials) store(job, &point, outputs, results);
}

static void join_parts(const void *given, int64_t tile) {
  const reduction *job = given;
  hop_point point = {0};
  int outputs = hop_seek_tile(job->plan, tile, &point);
  partial *results = job->partials + tile * job->parts * job->width;
  for (int64_t part = 1; part < job->parts; part++)
    for (int i = 0; i < outputs; i++) fold(job, &results[i], results[part * job->width + i]);
  store(job, &point, outputs, results);
}

hop_status hop_cpu_reduce(hop_context *context, const hop_plan *plan) {
  int64_t length = plan->axes[HOP_REDUCED].size, tiles = hop_tile_count(plan);
  reduction job = {plan, hop_result_node(plan)->type != HOP_INT64, hop_tile_width(plan),
                   hop_divide_up(length, HOP_CPU_TASK), NULL};
  if (job.parts > 1) {
    job.partials = calloc(tiles * job.parts, job.width * sizeof *job.partials);
    if (!job.partials) return hop_out_of_host_memory(context);
  }
  hop_cpu_parallel(tiles * job.parts, plan->axes[HOP_KEPT].size * length, fold_part, &job);
  if (job.partials) hop_cpu_parallel(tiles, tiles * job.parts * job.width, join_parts, &job);
  free(job.partials);
  return HOP_OK;
}
