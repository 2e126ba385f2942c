/* Extremes of elements of one width, as the greatest of their keys: see hop_ranking. table.c
 * includes this for each width, with the signed `Key`, the unsigned `Bits` and NAMED. */
#include "cpu/loops/lanes.h"

/* It is its own inverse. */
INLINE Key NAMED(ordered)(Key bits, const hop_ranking *ranking) {
  return (Key)(bits ^ (bits >> (8 * sizeof bits - 1) & (Key)ranking->sign));
}

INLINE Key NAMED(key)(Key bits, const hop_ranking *ranking) {
  return (Key)((Bits)(NAMED(ordered)(bits, ranking) ^ (Key)ranking->flip) - (Bits)ranking->bias);
}

INLINE Key NAMED(greater)(Key a, Key b) { return a > b ? a : b; }

INLINE Key NAMED(best_of)(const Key *values, int64_t count, const hop_ranking *ranking, Key best) {
  for (int64_t i = 0; i < count; i++) best = NAMED(greater)(best, NAMED(key)(values[i], ranking));
  return best;
}

/* A ragged end is taken as a whole piece, which overlaps the rest. */
INLINE Key NAMED(best_of_row)(const hop_fold *fold, const Key *values, Key best) {
  const int64_t piece = 32, count = fold->columns;
  if (count < piece) return NAMED(best_of)(values, count, &fold->ranking, best);
  best = NAMED(best_of)(values, count & -piece, &fold->ranking, best);
  return count % piece ? NAMED(best_of)(values + count - piece, piece, &fold->ranking, best) : best;
}

static void NAMED(extreme_across)(const hop_fold *given) {
  const hop_fold fold = *given;
  const Key *values = fold.values;
  Key *keys = fold.totals;
  /* The last row may be taken again, which changes no extreme. */
  for (int64_t row = 0; row < fold.rows; row += ROWS_AT_ONCE) {
    const Key *rows[ROWS_AT_ONCE];
    UNROLLED (i, ROWS_AT_ONCE) rows[i] = values + hop_min(row + i, fold.rows - 1) * fold.row_step;
    LANES (column, fold.columns) {
      Key best = keys[column];
      UNROLLED (i, ROWS_AT_ONCE)
        best = NAMED(greater)(best, NAMED(key)(rows[i][column], &fold.ranking));
      keys[column] = best;
    }
  }
}

static void NAMED(extreme_along)(const hop_fold *given) {
  const hop_fold fold = *given;
  const Key *values = fold.values;
  Key *keys = fold.totals;
  for (int64_t row = 0; row < fold.rows; row++, values += fold.row_step)
    keys[row] = NAMED(best_of_row)(&fold, values, keys[row]);
}

/* Nothing equals a NaN, so it has no ties. */
static void NAMED(unrank)(const hop_fold *given, int64_t count) {
  const hop_fold fold = *given;
  Key *keys = fold.totals;
  if (fold.tallies && fold.ranking.gap)
    LANES (i, count) fold.tallies[i] *= keys[i] < (Key)fold.ranking.nan;
  LANES (i, count) {
    Bits unbiased = (Bits)keys[i] + (Bits)fold.ranking.bias;
    keys[i] = NAMED(ordered)((Key)(unbiased ^ (Bits)fold.ranking.flip), &fold.ranking);
  }
}

#ifdef TALLIED
INLINE Key NAMED(least_tie)(Key best, const hop_ranking *ranking) {
  Key least = best < (Key)ranking->nan ? best : (Key)ranking->nan;
  return least - (best == (Key)ranking->zero ? (Key)ranking->gap : 0);
}

static void NAMED(tally_across)(const hop_fold *given) {
  const hop_fold fold = *given;
  const int64_t none = fold.locates ? INT64_MAX : 0;
  Key *keys = fold.totals;
  for (int64_t row = 0; row < fold.rows; row++) {
    const Key *values = (const Key *)fold.values + row * fold.row_step;
    LANES (i, fold.columns) {
      Key old = keys[i], new = NAMED(key)(values[i], &fold.ranking);
      Key least = NAMED(least_tie)(keys[i] = NAMED(greater)(old, new), &fold.ranking);
      int64_t tally = fold.tallies[i], mark = fold.marks ? fold.marks[row * fold.row_step + i] : 1;
      tally = old >= least ? tally : none;
      mark = new >= least ? mark : none;
      fold.tallies[i] = fold.locates ? hop_min(tally, mark) : tally + mark;
    }
  }
}

/* Takes marks only to locate. */
static void NAMED(tally_along)(const hop_fold *given) {
  const hop_fold fold = *given;
  Key *keys = fold.totals;
  for (int64_t row = 0; row < fold.rows; row++) {
    const Key *values = (const Key *)fold.values + row * fold.row_step;
    Key old = keys[row], new = NAMED(best_of_row)(&fold, values, (Key) ~((Bits)-1 / 2));
    Key least = NAMED(least_tie)(keys[row] = NAMED(greater)(old, new), &fold.ranking);
    if (new < least) continue;
    int64_t tally = old >= least ? fold.tallies[row] : fold.locates ? INT64_MAX : 0;
    if (fold.locates) {
      const int64_t *marks = fold.marks + row * fold.row_step;
      for (int64_t i = 0; i < fold.columns; i++) {
        int64_t unless_tied = NAMED(key)(values[i], &fold.ranking) >= least ? 0 : INT64_MAX;
        tally = hop_min(tally, marks[i] | unless_tied);
      }
    } else {
      Bits ties = 0;
      for (int64_t i = 0; i < fold.columns; i++)
        ties += NAMED(key)(values[i], &fold.ranking) >= least;
      tally += (int64_t)ties;
    }
    fold.tallies[row] = tally;
  }
}
#endif

#undef Key
#undef Bits
#undef NAMED
