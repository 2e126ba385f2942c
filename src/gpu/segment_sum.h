/* The strategies for a segmented sum. segment_sum.c describes them, and chooses one. */
#ifndef HOP_GPU_SEGMENT_SUM_H
#define HOP_GPU_SEGMENT_SUM_H

#include "gpu/layout.h"
#include "gpu/sum_cost.h"
#include "gpu/tiling.h"

/* Runs a listed, sparse, sorted or tiled sum. The plan may be arranged in any order. */
hop_status hop_gpu_sum_by(hop_gpu_queue *gpu, hop_plan *plan, hop_sum_strategy strategy);

/* Each _time function returns an estimate in nanoseconds; see sum_cost.h. */

double hop_listed_sum_time(const hop_gpu_queue *gpu, const hop_plan *plan, const hop_sum_work *work,
                           bool is_sparse);
hop_status hop_gpu_listed_sum(hop_gpu_queue *gpu, const hop_plan *plan, bool is_sparse);

double hop_sorted_sum_time(hop_gpu_queue *gpu, const hop_plan *plan, const hop_sum_work *work);
hop_status hop_gpu_sorted_sum(hop_gpu_queue *gpu, const hop_plan *plan);

/* The rest are for a plan that is arranged in the order of its output. */

/* The time is infinite if the sum cannot be binned. */
double hop_binned_sum_time(const hop_plan *plan, const hop_sum_work *work);
hop_status hop_gpu_binned_sum(hop_gpu_queue *gpu, const hop_plan *plan);

/* What kernels/tile.h needs. */
void hop_put_tile(hop_recipe *recipe, const hop_plan *plan, const hop_tiling *t);
hop_status hop_gpu_tiled_sum(hop_gpu_queue *gpu, const hop_plan *plan, const hop_tiling *tiling);

/* ---- split_sum.c ---- */

enum { HOP_MOST_SPLITS = 6 };

/* Lists the numbers of parts that are worth estimating, and returns how many there are. */
int hop_list_splits(const hop_plan *plan, const hop_sum_work *work, int64_t *parts);
/* The greatest number of parts, up to `most`, into which the picks divide nearly evenly. */
int64_t hop_possible_parts(const hop_plan *plan, int64_t most);
hop_sum_work hop_work_in_parts(const hop_plan *plan, const hop_sum_work *work, int64_t parts);
double hop_joining_time(const hop_sum_work *work, const hop_sum_work *in_parts);
hop_status hop_gpu_split_sum(hop_gpu_queue *gpu, hop_plan *plan, hop_sum_strategy strategy,
                             int64_t parts);

/* ---- sum_rewrites.c ---- */

/* Whether the plan has room for that many more nodes, forms and pieces. */
bool hop_has_room(const hop_plan *plan, int nodes, int forms, int pieces);
/* Leaves out of the sum the values at which the node `condition` is false. */
void hop_keep_only_if(hop_plan *plan, int condition, int value);
/* Runs the plan as a reduction, or as a map if there is nothing to reduce. */
hop_status hop_run_as_plain_fold(hop_gpu_queue *gpu, hop_plan *plan);

#endif
