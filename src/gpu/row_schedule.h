/* How the rows of a HOP_ROWS plan are divided among threads and blocks. */
#ifndef HOP_GPU_ROW_SCHEDULE_H
#define HOP_GPU_ROW_SCHEDULE_H

#include "gpu/layout.h"
#include "gpu/row_passes.h"

/* kernels/rows.h and kernels/team.h explain these terms. */
typedef struct hop_row_schedule {
  hop_layout layout;
  hop_row_passes passes;
  int64_t rows;   /* or vectors of neighbouring ones */
  int64_t length; /* the most places that a row takes */
  int sites;      /* of each thread */
  int team;       /* the threads that share a row in one block */
  int site_registers;
  int spacing;
  int64_t parts; /* the blocks that share a row */
  int threads, resident;
  int64_t tiles;
  int64_t stride; /* the tiles that the device works on at once */
  int64_t ahead;  /* the distance to the tile that a block prefetches, or 0 */
  int stretch;    /* the sites that add up to one partial sum, or 0 if the plan has none such */
} hop_row_schedule;

/* Fails if the device cannot hold the rows. */
bool hop_schedule_rows(const hop_gpu_queue *gpu, const hop_plan *plan, hop_row_schedule *schedule);

#endif
