/* The inner loops. loops/table.c is compiled once for each instruction set, and every one of those
 * tables gives the same numbers. */
#ifndef HOP_CPU_LOOPS_H
#define HOP_CPU_LOOPS_H

#include "core/numeric.h"
#include "core/plan.h"

enum { HOP_WIDTHS = sizeof(int64_t) + 1, HOP_CACHE_LINE = 64 };

/* ---- Element by element ---- */

/* A loop takes whole chunks, so that every element meets the same instructions. Its last chunk
 * moves back to end with the count. Arrays must have room for one chunk, whatever the count. */
enum { HOP_CHUNK = 64 };

typedef struct hop_lanes {
  const void *data;
  int64_t mask; /* of a chunk's place: all ones, or 0 for a single chunk of equal values */
} hop_lanes;

typedef void hop_loop(void *result, const hop_lanes operands[4], int64_t count);

/* ---- Chains ---- */

/* A chain takes a few vectors of floats through a list of links, and holds them in registers
 * meanwhile. Each link rounds as the loop of that operation does. */
typedef enum hop_link_work {
  HOP_NO_LINK, /* ends a chain */
  HOP_LINK_FETCH,
  HOP_LINK_LOAD,
  HOP_LINK_LOAD_FLOAT16,
  HOP_LINK_LOAD_BFLOAT16,
  HOP_LINK_STORE,
  HOP_LINK_STORE_FLOAT16,
  HOP_LINK_STORE_BFLOAT16,
  HOP_LINK_SQUARE,
  HOP_LINK_NEGATE,
  HOP_LINK_ABS,
  HOP_LINK_FLOOR,
  HOP_LINK_CEIL,
  HOP_LINK_ROUND,
  HOP_LINK_TRUNC,
  HOP_LINK_SQRT,
  HOP_LINK_CHOOSE, /* between two operands, by the mask that a comparison has left */
  /* These take what is held, and then an operand. */
  HOP_LINK_ADD,
  HOP_LINK_MULTIPLY,
  HOP_LINK_EQUAL,
  /* In these the order matters, and may be swapped. */
  HOP_LINK_SUBTRACT,
  HOP_LINK_DIVIDE,
  HOP_LINK_MAXIMUM,
  HOP_LINK_MINIMUM,
  HOP_LINK_LESS,
  HOP_LINK_AT_MOST,
} hop_link_work;

/* A link's variants. Only a choice has a second operand. The variant of a fetch is the binary
 * logarithm of its elements' width. */
enum { HOP_FIRST_IS_SCALAR = 1, HOP_SECOND_IS_SCALAR, HOP_BOTH_ARE_SCALAR };
enum { HOP_IS_SWAPPED = 2, HOP_IS_SWAPPED_SCALAR };
#define HOP_LINK_CODE(work, variant) ((work)*4 + (variant))

typedef struct hop_link {
  unsigned code;
  const void *operands[2];
} hop_link;

/* Takes whole chunks, as a loop does. */
typedef void hop_chain(const hop_link *links, int64_t count);

/* ---- Moves ---- */

/* One axis of a move. Steps count elements. */
typedef struct hop_sweep {
  int64_t count, to, from;
  const int64_t *offsets; /* if there are any, they stand for the multiples of `from` */
} hop_sweep;

/* An index counts from 0, or back from the limit if it is negative. The offset for the i-th index
 * is index * step, plus starts[i] if there are starts. */
typedef struct hop_indexing {
  int64_t limit, step;
  const int64_t *starts;
} hop_indexing;

/* ---- Folds ---- */

/* Turns an element's bits into a signed key of the same width, which is greatest at the extreme:
 * `sign` is flipped in a negative element and `flip` in every one, and `bias` is subtracted. */
typedef struct hop_ranking {
  int64_t sign, flip, bias;
  /* Keys that tie although they differ: all from `nan` up, and `zero` with the `gap` below it. */
  int64_t nan, zero, gap;
} hop_ranking;

enum { HOP_SUM_LANES = 16 }; /* the columns that a sum's vectors take at once */

/* A pick of a segmented sum has its number above the row of totals that it goes to. */
enum { HOP_ROW_BITS = 16 };

/* Values in rows, and the totals that they are folded into: doubles, integers or keys. */
typedef struct hop_fold {
  void *totals;
  const void *values;
  int64_t rows, columns, row_step;

  /* For a dot: a row of factors for each row of values if it runs along them, and else one factor.
   */
  const void *factors;
  int64_t factor_step;

  /* For sums across. Row i of `values` is the pick with number first_pick + i. */
  const int64_t *picks;
  int64_t first_pick;

  hop_ranking ranking;
  /* Of the marks that lie where the extreme does, a tally is the least if `locates`, and else the
   * sum. Absent marks are 1. */
  int64_t *tallies;
  const int64_t *marks;
  bool locates;
} hop_fold;

/* Across the rows there is a total for each column, and along them one for each row. */
typedef struct hop_folder {
  void (*across)(const hop_fold *fold), (*along)(const hop_fold *fold);
} hop_folder;

/* ---- Weighted sums, of float32, float64 or int64 ---- */

/* totals[row][column] += the sum of weights[row][term] * values[offsets[term] + column]. */
typedef struct hop_weighing {
  void *totals;
  const void *weights, *values;
  const int64_t *offsets;
  int64_t rows, terms, columns;
  int64_t total_step, weight_row_step, weight_term_step;
} hop_weighing;

/* The columns that the loops may work on, for which their arrays must have room. */
static inline int64_t hop_weighed_columns(int64_t columns, int64_t width) {
  int64_t at_once = 4 * (int64_t)HOP_CACHE_LINE / width;
  return hop_divide_up(columns, at_once) * at_once;
}

/* results[row][column] = the bias, if any, plus the sum of weights[weight_offsets[term]] *
 * values[row][offsets[term] + column]. The columns fill a cache line or more. */
typedef struct hop_stencil {
  void *results;
  const void *values, *weights, *bias;
  const int64_t *offsets, *weight_offsets;
  int64_t terms, rows, columns;
  int64_t result_step, value_step; /* from row to row */
  int64_t run; /* The terms come in runs of this many, whose offsets lie a value_step apart. */
} hop_stencil;

/* totals[term][lane] += the sum of factors[column] * values[offsets[term] + column], over the
 * columns that count and have that place in their cache line. */
typedef struct hop_correlation {
  void *totals;
  const void *factors, *values;
  const void *counts; /* all ones or all zeros, as wide as a number */
  const int64_t *offsets;
  int64_t terms, columns;
} hop_correlation;

/* A depthwise convolution with strides and dilations of 1, which skips the padding. A pixel, a tap
 * and the bias are each an aligned cache line of channels. y needs room for HOP_SPARE_PIXELS more.
 */
enum { HOP_SPARE_PIXELS = 3 };
typedef struct hop_plane {
  float *y;
  const float *x, *weights, *bias;
  int64_t y_rows, y_columns, x_rows, x_columns, taps_down, taps_across;
  int64_t top, left; /* where in x the first window starts */
} hop_plane;

/* y = addend + a b. b is packed as [strips][terms][the loops' matmul_strip], in whole strips. */
enum { HOP_MATMUL_ROWS = 6 }; /* that are computed together */
typedef struct hop_matmul_block {
  float *y;
  const float *a, *b, *addend; /* which may be NULL, or y */
  int64_t rows, columns, terms;
  int64_t y_step, addend_step, a_row_step, a_term_step;
} hop_matmul_block;

/* ---- Windows ---- */

enum { HOP_PASS_LANES = 16 }; /* which a pass may read and write past the end */

/* Turns values [outer, places, inner] into [outer, count, inner]. The last axis is packed, and if
 * it has HOP_PASS_LANES then nothing past it is touched. */
typedef struct hop_pass {
  void *to, *to_indices;
  const void *from, *from_indices; /* indices are as wide as values; absent ones are 0 */
  int64_t outer, count, inner;
  int64_t from_row, from_place, to_row, to_result; /* strides */
  /* These results, if any, differ only in their first places, which follow one another. */
  int64_t alike_first, alike_end;
  /* Result r has the taps from starts[r] up to starts[r + 1], and is divided by its size, if any.
   */
  const int64_t *starts;
  const double *sizes;
  /* By tap: its place along the axis, what it adds to an index, and its weight. */
  const int64_t *places, *indices;
  const double *weights;
} hop_pass;

typedef void hop_pass_loop(const hop_pass *pass);

typedef struct hop_loops {
  /* Where there is no conversion, hop_cpu_route names a dtype on the way. */
  hop_loop *convert[HOP_DTYPES][HOP_DTYPES];
  hop_loop *compute[HOP_OPERATIONS][HOP_DTYPES]; /* by the dtype of the operands */
  hop_loop *coarse_exp, *coarse_sigmoid;         /* of float32; see hop_node */
  hop_loop *wrap[HOP_DTYPES];                    /* by that of the result */
  /* These compare, or stay in their operands' dtype. Integers wrap around if they must. */
  hop_loop *narrow[HOP_DTYPES][HOP_OPERATIONS];
  hop_chain *chain[HOP_DTYPES];
  hop_loop *where[HOP_WIDTHS];
  /* x == u ? v : w in one pass, for floats. For `match`, the last three have one value a row. */
  hop_loop *where_equal[HOP_DTYPES];
  void (*match[HOP_DTYPES])(void *result, const hop_lanes operands[4], int64_t rows,
                            int64_t columns);
  /* Repeats the first `size` values until there are `count` sets, each `step` above the last. */
  void (*count_on)(int64_t *values, int64_t size, int64_t count, int64_t step);
  /* Fills a chunk with 8 bytes over and over. */
  void (*splat)(void *chunk, uint64_t bits);
  void (*move[HOP_WIDTHS])(char *to, const char *from, const hop_sweep *rows,
                           const hop_sweep *columns);
  /* Copies past the caches. Other threads see the bytes only after a full fence. */
  void (*stream)(char *to, const char *from, int64_t bytes);
  hop_folder dot[HOP_DTYPES]; /* sums the values times their factors */
  hop_folder sum[HOP_DTYPES], product[HOP_DTYPES], extreme[HOP_WIDTHS], tally[HOP_WIDTHS];
  hop_folder coarse_sum; /* of float32, of which a few terms at a time are added as they are */
  /* Adds each of `count` packed rows to the row of totals that `rows` names. */
  void (*scatter[HOP_DTYPES])(double *totals, const void *values, const int64_t *rows,
                              int64_t count, int64_t columns);
  /* Turns packed indices into offsets, and gives whether all were in range. */
  bool (*read_indices[HOP_DTYPES])(int64_t *offsets, const void *from, int64_t count,
                                   const hop_indexing *indexing);
  /* Turns a fold's keys back into elements. */
  void (*unrank[HOP_WIDTHS])(const hop_fold *fold, int64_t count);
  void (*weigh[HOP_DTYPES])(const hop_weighing *job);
  void (*stencil[HOP_DTYPES])(const hop_stencil *job);
  /* The same, where each term and the bias have a number for each column. */
  void (*stencil_lanes[HOP_DTYPES])(const hop_stencil *job);
  void (*correlate[HOP_DTYPES])(const hop_correlation *job);
  void (*convolve_plane)(const hop_plane *job);
  void (*matmul)(const hop_matmul_block *job); /* NULL without a fused multiply-add */
  int64_t matmul_strip;
  hop_pass_loop *weigh_taps[HOP_DTYPES], *greatest_tap[HOP_DTYPES], *winning_tap[HOP_DTYPES];
} hop_loops;

extern const hop_loops hop_loops_baseline, hop_loops_avx2, hop_loops_avx512;

static inline hop_dtype hop_cpu_route(const hop_loops *loops, hop_dtype from, hop_dtype to) {
  if (loops->convert[from][to]) return to;
  if (from != hop_compute_type(from)) return hop_compute_type(from);
  return from == HOP_FLOAT32 ? HOP_FLOAT64 : HOP_INT64;
}

/* For two dtypes that need none on the way. */
static inline void hop_cpu_convert(const hop_loops *loops, hop_dtype from, hop_dtype to,
                                   void *result, const void *values, int64_t count) {
  hop_lanes lanes = {values, -1};
  loops->convert[from][to](result, (hop_lanes[]){lanes, lanes, lanes, lanes}, count);
}

#endif
