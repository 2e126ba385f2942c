/* In a window, each element of the result combines a few elements of the source, which are called
 * its taps. Pooling, interpolation and some modes of padding are all windows.
 *
 * The taps along one axis do not depend on the other axes, and kernels/taps.h computes their
 * positions. The backward is the transposed window, in which each element gathers from the windows
 * that contained it. */
#ifndef HOP_CORE_WINDOW_H
#define HOP_CORE_WINDOW_H

#include "core/numeric.h"
#include "core/opaque.h"

#define DEV static inline
#define Offset int64_t
#define Factor int64_t
#define Weight double
#define FOR_EACH_WEIGHT
#include "kernels/taps.h"
#undef DEV
#undef Offset
#undef Factor
#undef Weight
#undef FOR_EACH_WEIGHT

/* kernels/window.h has the same list. */
typedef enum hop_combination {
  HOP_ONLY_TAP, /* moves bits unchanged */
  HOP_WEIGHTED_TAPS,
  HOP_MEAN_OF_TAPS,
  HOP_GREATEST_TAP, /* the first of equals, or the last NaN */
} hop_combination;

typedef struct hop_window_axis {
  Taps taps;
  int64_t from, to, winners; /* strides */
  int64_t from_tap;          /* of an unfolded source, from one tap of a window to the next */
  int64_t numbering;         /* what a step along the axis adds to a winner's index */
} hop_window_axis;

/* Everything about a window except its tensors' addresses. */
typedef struct hop_window {
  hop_combination combination;
  bool is_transposed, has_winners;
  hop_dtype dtype, winners_dtype;
  int rank;
  hop_window_axis axes[HOP_MAX_RANK];
} hop_window;

/* Neither `from` nor `to` is empty. An integer result is rounded to nearest and saturates.
 * `winners` has the index of each window's greatest tap: a forward writes it if it is there, and a
 * backward reads it. */
typedef struct hop_windowing {
  const char *op;
  hop_window window;
  const hop_tensor *from, *to, *winners;
  bool may_stray; /* whether a backward's winners may lie outside their windows */
} hop_windowing;

static inline int64_t hop_source_length(const hop_window *window, const hop_window_axis *axis) {
  return window->is_transposed ? axis->taps.count : axis->taps.length;
}

static inline int64_t hop_result_length(const hop_window *window, const hop_window_axis *axis) {
  return window->is_transposed ? axis->taps.length : axis->taps.count;
}

static inline bool hop_has_taps(const hop_window_axis *axis) {
  return axis->taps.kind != TAPS_NONE;
}

static inline bool hop_is_border(TapKind kind) { return kind >= TAPS_REPLICATED; }

/* An upper limit on the total number of taps of `results` neighbouring results, counting
 * repeats. */
int64_t hop_most_taps(const Taps *taps, bool is_transposed, int64_t results);

/* Puts the axes in the result's memory order, and merges those with no taps. One always remains. */
void hop_arrange_window(hop_window *window);

/* The places of the tensors in an opaque run's `data`. */
enum { HOP_WINDOW_FROM, HOP_WINDOW_TO, HOP_WINDOW_WINNERS };
/* Gives `work` those tensors, and runs it. */
hop_status hop_run_windowing(hop_queue *queue, const hop_windowing *request, hop_opaque *work);

/* The stride from one spatial place to the next in row-major order, or 0 if there is none. */
int64_t hop_stride_of_winner(const hop_tensor *t);
/* A maximum's backward as a segmented sum, which checks the winners and needs no windows. */
hop_status hop_sum_at_winners(hop_queue *queue, const hop_windowing *request);

#endif
