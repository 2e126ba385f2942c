/* How a window's results and taps are dealt to the threads of kernels/window.h. */
#ifndef HOP_GPU_WINDOW_SCHEDULE_H
#define HOP_GPU_WINDOW_SCHEDULE_H

#include "core/window.h"
#include "gpu/recipe.h"

/* How a thread takes the taps of one axis: as SharedTaps or OwnTaps in kernels/window_axes.h. */
typedef struct hop_walk {
  bool is_shared, loops;
  int results, loads, group, team;
  int period, begin, sure; /* of shared taps */
  int64_t threads;         /* or teams, along the axis */
} hop_walk;

typedef struct hop_window_schedule {
  hop_window window; /* less the planes' axis */
  char *const *data;
  hop_window_axis planes;
  hop_walk walks[HOP_MAX_RANK];
  int64_t width;
  int64_t places, groups; /* the teams of one plane, and how often they repeat */
  int planes_at_once;
  int threads, busy_threads; /* of a block, and those of them that have results */
  bool is_unfolded, has_rounds;
  bool is_staged; /* the results pass through shared memory */
} hop_window_schedule;

/* Fills in all but `data`, from a window that is arranged. */
void hop_schedule_window(hop_window_schedule *s, const hop_gpu_queue *gpu);

#endif
