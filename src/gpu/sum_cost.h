/* The cost model that the strategies for a segmented sum share.
 *
 * A kernel is bound by one of the four things in hop_kernel_cost. The estimate is the root of the
 * sum of their squares, so a bound that dominates is nearly the whole, and bounds that are level
 * add a little. The rates were fitted to times on an H100, and scale with a device's
 * multiprocessors. scripts/bench/strategies.lua checks them. All times are in nanoseconds. */
#ifndef HOP_GPU_SUM_COST_H
#define HOP_GPU_SUM_COST_H

#include "core/numeric.h"
#include "core/plan.h"

struct hop_gpu_queue;

enum { HOP_LAST_CACHE_BYTES = 200000 }; /* for each multiprocessor */

/* The size of a segmented sum. Of its formula, only the first input is counted. */
typedef struct hop_sum_work {
  double multiprocessors;
  double batches, rows, picks, columns;
  double term_bytes, result_bytes, index_bytes, initial_bytes; /* of one element */
  /* The indices are not known on the host. This is how many of a batch's picks would name its most
   * frequent row under Zipf's law. */
  double crowd;
} hop_sum_work;

typedef struct hop_kernel_cost {
  double latency;      /* the time of the blocks that run one after another */
  double instructions; /* their time, if one multiprocessor had to do them all */
  double sectors;      /* the same for scattered accesses */
  double bytes;        /* how many move to or from memory */
} hop_kernel_cost;

hop_sum_work hop_sum_work_of(const struct hop_gpu_queue *gpu, const hop_plan *plan);
/* The bytes that every strategy moves. */
double hop_least_bytes(const hop_sum_work *work);
/* The sectors touched for each element, where those lie in runs of so many bytes. */
double hop_sectors_for_each(double element_bytes, double run_bytes);
/* The same for a thread's kept axes, taken from the last on. */
double hop_kept_sectors(const hop_plan *plan, hop_operand operand);
double hop_kernel_time(const hop_sum_work *work, hop_kernel_cost cost);

static inline int hop_bit_length(int64_t value) { return 64 - __builtin_clzll(value | 1); }

/* Combines the times for evenly spread and for crowded indices. The geometric mean makes a slowdown
 * by the same factor equally bad on either. */
static inline double hop_typical_time(double even, double crowded) { return sqrt(even * crowded); }

#endif
