/* The GPU's table of routines, and those of them that have no header of their own. */
#ifndef HOP_GPU_ROUTINES_H
#define HOP_GPU_ROUTINES_H

#include "core/routines.h"

extern const hop_routines hop_gpu_routines;

hop_status hop_gpu_list_marks(hop_queue *queue, const struct hop_marks *request);
hop_status hop_gpu_window(hop_queue *queue, const struct hop_windowing *request);

#endif
