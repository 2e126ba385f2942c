/* How a map's points are divided among threads. kernels/map.h describes the strategies. */
#ifndef HOP_GPU_MAP_SCHEDULE_H
#define HOP_GPU_MAP_SCHEDULE_H

#include "gpu/layout.h"

enum { HOP_TILE_WIDTH = 64 };

typedef struct hop_map_schedule {
  hop_plan *plan;
  int lanes;
  int vectors; /* the sites that a thread takes */
  bool is_stacked;
  int tile_height; /* 0 for no tiles */
  int skew;
  int turned_read; /* the transposed read, which goes through the tiles */
  bool is_small;   /* whether smaller blocks would finish sooner */
} hop_map_schedule;

/* May reorder the plan's axes. */
hop_map_schedule hop_schedule_map(const hop_gpu_queue *gpu, hop_plan *plan);

#endif
