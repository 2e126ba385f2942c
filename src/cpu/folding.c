#include "cpu/folding.h"

#include <math.h>

static hop_ranking ranking_of(hop_dtype dtype, hop_reducer reducer) {
  int64_t largest = INT64_MAX >> (64 - 8 * hop_dtype_size(dtype)), flip = -(reducer == HOP_MINIMUM);
  if (!hop_dtypes[dtype].is_signed) flip ^= largest + 1;
  if (!hop_is_float(dtype)) return (hop_ranking){.flip = flip, .nan = largest};
  /* Without its bias, the NaNs of one sign would be the least keys. They wrap around to the top. */
  int64_t nans = ((int64_t)1 << (hop_dtypes[dtype].digits - 1)) - 1;
  return (hop_ranking){largest, flip, nans, largest - 2 * nans + 1, -nans, 1};
}

void hop_choose_folding(hop_folding *folding, const hop_loops *loops, hop_reducer reducer,
                        hop_dtype dtype) {
  const bool ranks = hop_ranks(reducer);
  const hop_dtype total = !ranks && hop_is_float(dtype) ? HOP_FLOAT64 : dtype;
  const int64_t width = (int64_t)hop_dtype_size(total);
  const hop_folder *arithmetic = reducer == HOP_PRODUCT ? loops->product : loops->sum;
  *folding = (hop_folding){loops,
                           reducer,
                           dtype,
                           total,
                           width,
                           ranks ? loops->extreme[width] : arithmetic[dtype],
                           ranks ? loops->extreme[width] : arithmetic[total],
                           ranking_of(dtype, reducer)};
}

hop_fold hop_begin_folding(const hop_folding *folding, void *totals, int64_t count) {
  static const uint64_t least_keys[] = {[1] = 0x8080808080808080,
                                        [2] = 0x8000800080008000,
                                        [4] = 0x8000000080000000,
                                        [8] = 0x8000000000000000};
  uint64_t start = hop_ranks(folding->reducer) ? least_keys[folding->total_width] : 0;
  if (folding->reducer == HOP_PRODUCT)
    start = hop_scalar_bits(folding->total_dtype, (hop_scalar){false, {.integer = 1}});
  for (int64_t at = 0; at * 8 < count * folding->total_width; at += HOP_CHUNK)
    folding->loops->splat((hop_number *)totals + at, start);
  return (hop_fold){totals, .ranking = folding->ranking};
}

void hop_end_folding(const hop_folding *folding, const hop_fold *fold, int64_t count,
                     int64_t terms) {
  if (folding->reducer == HOP_MEAN) {
    double *totals = fold->totals;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) totals[i] /= (double)terms;
  }
  for (int64_t i = 0; hop_widens_exponent(folding->reducer, folding->dtype) && i < count; i++) {
    double *total = (double *)fold->totals + i;
    if (fold->tallies[i]) *total = scalbln(*total, fold->tallies[i]);
  }
  if (hop_ranks(folding->reducer)) folding->loops->unrank[folding->total_width](fold, count);
}
