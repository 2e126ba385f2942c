/* The CPU's table of routines, and those of them that have no header of their own. */
#ifndef HOP_CPU_ROUTINES_H
#define HOP_CPU_ROUTINES_H

#include "core/routines.h"

extern const hop_routines hop_cpu_routines;

hop_status hop_cpu_list_marks(hop_queue *queue, const struct hop_marks *request);
hop_status hop_cpu_put(hop_queue *queue, const struct hop_put *request);
hop_status hop_cpu_window(hop_queue *queue, const struct hop_windowing *request);

#endif
