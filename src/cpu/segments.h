/* What the strategies of the segmented sum share. Each adds a row's picks in their order, in
 * doubles or int64, so they all give the same bits and the choice between them is free.
 *
 * They work on one tile of the output at a time, and keep its totals as rows of `columns` numbers.
 * A pick is added to one such row. */
#ifndef HOP_CPU_SEGMENTS_H
#define HOP_CPU_SEGMENTS_H

#include "cpu/cpu.h"

typedef struct hop_segments {
  const hop_plan *plan;
  hop_dtype dtype;       /* of the values */
  hop_dtype total_dtype; /* float64 or int64 */
  bool adds_floats;      /* which may have any width; other values have the totals' dtype */
  bool may_skip_rows;    /* whether a row with no pick is simply cleared */
  int64_t width, output_width;
  const hop_operand *source; /* if the values are one view, and need no formula */
  int64_t box_points;        /* the most values that may be asked for at once */
  int source_fastest;        /* the axis along which the first tensor that is read lies */
  double source_bytes;       /* that it spans */
  double values, sums;       /* how many there are in all */

  /* How totals and values are packed: every axis, from the fastest. */
  int order[HOP_MAX_AXES];
  int inner_count;               /* the kept axes that it starts with, which give the columns */
  int64_t inner;                 /* their points */
  bool turns_values, turns_sums; /* whether the source, and the output, lie another way */

  hop_cpu_formula formula;
} hop_segments;

/* ---- Costs, in bytes that would take as long to move ---- */

enum {
  HOP_COST_OF_A_BOX = 2000,                      /* to find its place, and start its loops */
  HOP_COST_OF_PLANNING = 10 * HOP_COST_OF_A_BOX, /* to weigh every strategy */
  HOP_COST_OF_A_PICK = 8,                        /* to add one number, or start on a row of them */
  HOP_COST_OF_A_COPY = 2,                        /* of a value, within the cache */
  HOP_COST_OF_A_TURN = 2,                        /* more, if the copy transposes */
  HOP_NEAR_CACHE = 32 << 10,
  HOP_CORE_CACHE = 1 << 20,
  HOP_SHARED_CACHE = 16 << 20,
};

/* To go on at a place that the processor cannot foresee, among so many bytes. */
static inline double hop_cost_of_a_jump(double bytes) {
  return bytes <= HOP_NEAR_CACHE     ? 0
         : bytes <= HOP_CORE_CACHE   ? 6
         : bytes <= HOP_SHARED_CACHE ? 40
                                     : 80;
}

/* To read each value and write each sum, whatever the strategy. */
static inline double hop_cost_of_moving(const hop_segments *s) {
  return s->values * (double)(s->source ? s->width : s->formula.cost) +
         s->sums * (double)s->output_width;
}

/* Each thread's part of that and of a strategy's own cost. */
static inline double hop_cost_on_threads(const hop_segments *s, double cost, int64_t tasks) {
  cost += hop_cost_of_moving(s);
  return cost / hop_cpu_threads_for(hop_cpu_of(s->plan), tasks, cost);
}

/* For each of a box's points, to reach them in a tensor of so many bytes. */
double hop_cost_of_reaching(const hop_plan *plan, const hop_box *box, const int64_t *steps,
                            double bytes);

/* To clear totals and round them: those of every row, or just one row for each pick. */
static inline double hop_cost_of_all_rows(const hop_segments *s, double sums) {
  return sums * (s->output_width == 2 ? 3 : 2);
}
static inline double hop_cost_of_picked_rows(const hop_segments *s, double picks, int64_t columns) {
  double sums = picks * (double)columns;
  return picks * 3 * HOP_COST_OF_A_PICK + hop_cost_of_all_rows(s, sums) + 2 * sums;
}

/* ---- segments.c ---- */

void hop_begin_segments(hop_segments *s, const hop_plan *plan);
/* At first the order is the output's, with the picks' axes beside the row's. Putting every kept
 * axis first gives more columns to add at once, but may take two transposes. */
void hop_order_axes(hop_segments *s, bool kept_first);

/* Cuts the axes whose roles are in a set of bits into boxes that follow the order, but keep up to
 * `side` points along the source's fastest axis. */
void hop_cut_in_order(const hop_segments *s, unsigned roles, int64_t points, int64_t side,
                      hop_walk *walk);
/* Lays a box's points end to end in that order, and counts them. */
int64_t hop_pack_in_order(const hop_segments *s, const hop_box *box, int64_t *steps);

/* Gives the values of a box, as they would lie by `steps`. They are copied to `room` if they do not
 * lie so, or if `must_copy`. */
const void *hop_values_in(const hop_segments *s, const hop_box *box, const int64_t *steps,
                          bool must_copy, void *room, struct hop_workspace *workspace);

/* The totals of a box of the output, which lie by `steps`. */
typedef struct hop_tile {
  hop_box box;
  int64_t steps[HOP_MAX_AXES], columns;
} hop_tile;

/* With few picks, each has a row of totals, and the last to pick a row of the tile takes the sum.
 * This finds that one for each pick. The tile has at most HOP_MOST_TOTALS rows. */
void hop_find_last_picks(const int64_t *rows, int64_t count, int64_t *lasts,
                         struct hop_workspace *workspace);
/* Clears the tile or copies its initial values, and writes each pick's totals in turn. The tile's
 * rows lie `pitch` apart. */
void hop_store_picked_rows(const hop_segments *s, const hop_tile *tile, const int64_t *rows,
                           int64_t count, int64_t pitch, struct hop_workspace *workspace);

static inline int64_t hop_number_of_pick(int64_t pick) { return pick >> HOP_ROW_BITS; }
static inline int64_t hop_row_of_pick(int64_t pick) { return pick & ((1 << HOP_ROW_BITS) - 1); }

/* ---- segment_totals.c. A tile has `count` totals, and room for a chunk more. ---- */

void hop_begin_totals(const hop_segments *s, const hop_tile *tile, int64_t count,
                      hop_number *totals, struct hop_workspace *workspace);
void hop_store_totals(const hop_segments *s, const hop_tile *tile, int64_t count,
                      hop_number *totals, struct hop_workspace *workspace);
/* Unless it adds floats. The values go to the totals that `rows` names or, for NULL, the picks. */
void hop_join_picks(const hop_segments *s, const hop_fold *fold, const int64_t *rows);

/* ---- scattered_sum.c: a tile has every row, and takes the picks as they come ---- */

typedef struct hop_scattering {
  const hop_segments *segments;
  hop_walk tiles, picks;
  bool is_sparse;
  double cost;
} hop_scattering;

/* Chooses the tiles. The cost is infinite if even the least would be too large. */
void hop_plan_scattering(const hop_segments *s, hop_scattering *scattering);
hop_status hop_scatter(const hop_scattering *scattering);

/* ---- sorted_sum.c: a tile has some of the rows, and the picks are sorted by tile ---- */

typedef enum hop_supply {
  HOP_IN_PLACE,     /* a pick's values are added from where they lie */
  HOP_PICK_BY_PICK, /* they are worked out or collected when it is their turn */
  HOP_BEFOREHAND,   /* all values are first written out in the output's order */
} hop_supply;

typedef struct hop_sorting {
  const hop_segments *segments;
  hop_supply supply;
  hop_walk columns; /* of the tiles */
  int shift;        /* from a row to its bucket */
  int64_t buckets;
  double cost;
} hop_sorting;

/* The cost is infinite if the values cannot be supplied in that way. */
void hop_plan_sorting(const hop_segments *s, hop_supply supply, hop_sorting *sorting);
hop_status hop_sort_and_sum(const hop_sorting *sorting);

#endif
