/* Evaluates a plan's formula on a block: neighbouring points along the last axis. */
#ifndef HOP_CPU_EVALUATE_H
#define HOP_CPU_EVALUATE_H

#include "core/numeric.h"
#include "core/plan.h"

enum {
  HOP_CPU_BLOCK = 256,    /* the most points that a formula takes at once; they stay in cache */
  HOP_CPU_TASK = 1 << 15, /* the points that a thread takes at once */
};

/* The block's first point. */
typedef struct hop_point {
  int64_t coordinate[HOP_MAX_AXES];
} hop_point;

/* Sets the coordinates of some axes from a row-major position among them. */
void hop_cpu_seek(const hop_plan *plan, hop_axes axes, int64_t position, hop_point *point);
/* Moves along the last of the axes, at most to the start of the next row. */
void hop_cpu_advance(const hop_plan *plan, hop_axes axes, int64_t count, hop_point *point);

int64_t hop_cpu_value_at(const hop_plan *plan, const hop_form *form, const hop_point *point);

/* Floats are computed as doubles, and rounded to float where the node's type says so. */
typedef struct hop_workspace {
  hop_number values[HOP_MAX_NODES][HOP_CPU_BLOCK];
} hop_workspace;

/* Returns the last node's values, which live in the workspace. */
const hop_number *hop_cpu_evaluate(const hop_plan *plan, const hop_point *point, int count,
                                   hop_workspace *workspace);
/* For a copy: moves a block of any length straight to the output. */
void hop_cpu_copy(const hop_plan *plan, const hop_point *point, int64_t count);
void hop_cpu_store(const hop_plan *plan, hop_operand operand, const hop_point *point, int count,
                   const hop_number *values, bool are_real);
/* Reads one index and counts it from 0. Gives -1 and records a fault if it is out of range. */
int64_t hop_cpu_index(const hop_plan *plan, hop_operand indices, const hop_point *point,
                      int64_t limit);

/* The skeletons. */
void hop_cpu_map(const hop_plan *plan);
hop_status hop_cpu_reduce(hop_context *context, const hop_plan *plan);
hop_status hop_cpu_segment_sum(hop_context *context, const hop_plan *plan);

/* Calls task(job, 0) to task(job, count - 1), on several threads if there are enough points. Tasks
 * never depend on the number of threads, so neither do results. */
void hop_cpu_parallel(int64_t count, int64_t points, void (*task)(const void *job, int64_t number),
                      const void *job);

#endif
