/* The map skeleton on the CPU. */
#include "cpu/evaluate.h"

static void map_task(const void *job, int64_t number) {
  const hop_plan *plan = job;
  hop_axes axes = plan->axes[HOP_KEPT];
  int last = plan->rank - 1;
  bool is_copy = hop_is_copy(plan), are_real = hop_result_node(plan)->type != HOP_INT64;
  hop_workspace workspace;
  hop_point point;
  hop_cpu_seek(plan, axes, number * HOP_CPU_TASK, &point);
  for (int64_t left = hop_min(axes.size - number * HOP_CPU_TASK, HOP_CPU_TASK); left;) {
    int count = (int)hop_min(left, plan->length[last] - point.coordinate[last]);
    if (is_copy) {
      hop_cpu_copy(plan, &point, count);
    } else {
      count = (int)hop_min(count, HOP_CPU_BLOCK);
      const hop_number *values = hop_cpu_evaluate(plan, &point, count, &workspace);
      hop_cpu_store(plan, plan->output, &point, count, values, are_real);
    }
    hop_cpu_advance(plan, axes, count, &point);
    left -= count;
  }
}

void hop_cpu_map(const hop_plan *plan) {
  int64_t points = plan->axes[HOP_KEPT].size;
  hop_cpu_parallel(hop_divide_up(points, HOP_CPU_TASK), points, map_task, plan);
}
