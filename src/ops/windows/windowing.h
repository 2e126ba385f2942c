/* How an op asks for a window (core/window.h). */
#ifndef HOP_OPS_WINDOWS_WINDOWING_H
#define HOP_OPS_WINDOWS_WINDOWING_H

#include "core/window.h"
#include "ops/gradient.h"
#include "ops/windows/sliding.h"

/* Starts with no taps on any axis. `x` is the shape of the forward's input. */
void hop_begin_windowing(hop_windowing *request, const hop_shape *x, hop_combination combination,
                         bool is_transposed);
/* A mean counts the padding. */
void hop_set_sliding_taps(hop_windowing *request, const hop_sliding *sliding);
/* Sets the kind, the count, and rise / run to `length` / `count`, in its lowest terms. */
hop_status hop_set_ratio(const hop_call *call, Taps *taps, TapKind kind, int64_t length,
                         int64_t count);
/* The lengths that a forward's `size` asks for or, in a backward, those of dy. */
hop_status hop_read_new_lengths(const hop_call *call, const hop_shape *x, bool is_transposed,
                                int64_t *lengths);

/* Takes the first input as the source, and adds a result that is laid out like it. */
hop_status hop_add_windowed_result(hop_call *call, hop_windowing *request);
/* Needs `from` and `to`, and the strides of `from`, which that has set. */
hop_status hop_finish_windowing(hop_call *call, hop_windowing *request);

#endif
