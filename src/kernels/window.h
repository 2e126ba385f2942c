// The window kernel. A thread has a small block of the result, and combines its taps one axis at a
// time, in registers. Neighbouring threads' blocks overlap in the source, and the first cache
// serves the repeats.
//
// It works at that place on PLANES planes at once, such as the channels of an image, and may do so
// for several rounds. So it finds its taps and their weights only once.

DEV float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
DEV double multiply_add(double a, double b, double c) { return a * b + c; }

template <class T> DEV T from_partner(T value, int partner_xor) {
  u32 words[sizeof value / 4];
  memcpy(words, &value, sizeof value);
  UNROLLED (i, sizeof value / 4) words[i] = wave_exchange(words[i], partner_xor);
  memcpy(&value, words, sizeof value);
  return value;
}

// The combination of some taps. For a maximum, `index` is the winner's.
template <class P> struct Total {
  typedef typename P::Value Value;
  static constexpr bool FINDS_GREATEST = P::COMBINATION == GREATEST_TAP && !P::TRANSPOSED;

  Value value = neutral();
  Offset index = 0;
  bool is_new = false; // if so, and the compiler can tell, the first tap needs no comparison

  static DEV Value neutral() {
    if constexpr (!FINDS_GREATEST)
      return 0;
    else if constexpr (Value(0.5) != 0)
      return bit_cast<float>(0xff800000);
    else
      return bit_cast<i64>(1ull << 63);
  }

  // If the taps come IN_ORDER, the later one has the greater index.
  template <bool IN_ORDER> DEV void take(bool exists, Total tap, typename P::Weight weight) {
    const Value x = tap.value;
    if constexpr (P::COMBINATION == ONLY_TAP) {
      value = x;
    } else if constexpr (!FINDS_GREATEST) {
      const Value sum = multiply_add(weight, x, value);
      value = exists ? sum : value;
    } else if (is_new) {
      *this = {exists ? x : neutral(), tap.index};
    } else if constexpr (P::WINNERS) {
      const bool is_later = IN_ORDER || tap.index > index;
      const bool wins =
          x != x ? is_later | (value == value) : (x > value) | (!is_later & (x == value));
      index = exists & wins ? tap.index : index;
      value = exists & wins ? x : value;
    } else {
      const Value greater = extreme<true>(value, x);
      value = exists ? greater : value;
    }
  }
};

template <class P, int COUNT> struct Totals { Total<P> at[P::PLANES][COUNT]; };

// Adds in 32 bits, where the compiler would otherwise widen each part first.
DEV Offset offset_sum(Offset a, Offset b) { return (Index)a + (Index)b; }

// Where a thread reads in each plane, as far as the outer axes have settled it.
template <class P> struct Cursor {
  Offset from[P::PLANES], winners[P::PLANES];
  int adjacent = 0;

  template <class Along> DEV Cursor moved(const Args &args, const Source &to) const {
    Cursor next = *this;
    UNROLLED (p, P::PLANES) {
      next.from[p] = offset_sum(from[p], to.readable * Along::from(args) + to.unfolded);
      next.winners[p] = offset_sum(winners[p], to.readable * Along::winners(args));
    }
    next.adjacent += to.adjacent;
    return next;
  }

  template <int GROUP> DEV Totals<P, GROUP> read(const Args &args) const {
    typedef typename P::Dtype::Bits Bits;
    typedef typename P::Winner Winner;
    Totals<P, GROUP> taps;
    UNROLLED (p, P::PLANES) {
      const auto bits = *(Pack<Bits, GROUP> *)((Bits *)P::from(args) + from[p] + adjacent);
      UNROLLED (k, GROUP) taps.at[p][k].value = P::Dtype::value(bits.template part<1>(k).word[0]);
      if constexpr (P::WINNERS && P::TRANSPOSED) {
        const auto indices =
            *(Pack<Winner, GROUP> *)((Winner *)P::winners(args) + winners[p] + adjacent);
        UNROLLED (k, GROUP) taps.at[p][k].index = indices.word[k];
      }
    }
    return taps;
  }
};

// Calls `visit` with each of a thread's loads along one axis.
template <class Along, class Visit>
DEV void each_load(const Args &args, const Along &along, const Visit &visit) {
  Offset start = threadIdx.x % Along::TEAM;
  _Pragma("unroll 1") do {
    UNROLLED (load, Along::LOADS) visit(load, along.source(args, start, load));
    start += Along::TURN;
  }
  while (Along::LOOPS && start < along.most_taps)
    ;
}

#define INLINED __attribute__((always_inline))

// The totals over an axis and those inside it.
template <class P, class Along, class Inner>
DEV auto combine(const Args &args, const Position<Along, Inner> &position,
                 const Cursor<P> &cursor) {
  constexpr int COUNT = Along::RESULTS * Inner::COUNT;
  Totals<P, COUNT> totals;
  UNROLLED (i, P::PLANES * COUNT) totals.at[i / COUNT][i % COUNT].is_new = !Along::LOOPS;
  each_load(args, position.along, [&](int load, const Source &source) INLINED {
    const Cursor<P> next = cursor.template moved<Along>(args, source);
    Totals<P, Along::GROUP * Inner::COUNT> taps;
    if constexpr (Inner::RUN)
      taps = combine(args, position.inner, next);
    else
      taps = next.template read<Along::GROUP>(args);
    UNROLLED (k, Along::GROUP) {
      UNROLLED (r, Along::RESULTS) {
        if (!Along::feeds(load * Along::GROUP + k, r)) continue;
        const Offset place = source.place + k;
        auto weight = position.along.weight(args, place, load * Along::GROUP + k, r);
        if constexpr (P::COMBINATION == MEAN_OF_TAPS && P::TRANSPOSED && !P::SAME_SIZES)
          weight = rough_reciprocal(
              (decltype(weight))higher_place(window_size(Along::taps(args), place), 1));
        UNROLLED (i, P::PLANES * Inner::COUNT) {
          Total<P> tap = taps.at[i / Inner::COUNT][k * Inner::COUNT + i % Inner::COUNT];
          Total<P> &total = totals.at[i / Inner::COUNT][r * Inner::COUNT + i % Inner::COUNT];
          if constexpr (P::WINNERS) tap.index += place * Along::numbering(args);
          // A source that serves several results is best blanked once for them all.
          if (Along::SHARES && !source.exists) tap.value = tap.neutral();
          if constexpr (Along::KIND == TAPS_NONE)
            total = tap;
          else
            total.template take<P::IN_ORDER>(Along::SHARES || source.exists, tap, weight);
        }
      }
    }
  });
  return totals;
}

// A maximum's backward cannot go one axis at a time, since each source names its one result.
// `fed` has a bit for each of the results that the outer axes' sources can reach.
template <class P, int COUNT, class Along, class Inner>
DEV void add_at_winners(const Args &args, const Position<Along, Inner> &position,
                        const Cursor<P> &cursor, bool exists, u32 fed, const Result<P> *results,
                        Totals<P, COUNT> &totals) {
  each_load(args, position.along, [&](int load, const Source &source) INLINED {
    const Cursor<P> next = cursor.template moved<Along>(args, source);
    Totals<P, Along::GROUP> taps;
    if constexpr (!Inner::RUN) taps = next.template read<Along::GROUP>(args);
    UNROLLED (k, Along::GROUP) {
      u32 still_fed = fed;
      UNROLLED (i, COUNT)
        if (!Along::feeds(load * Along::GROUP + k, i / Inner::COUNT % Along::RESULTS))
          still_fed &= ~(1u << i);
      if constexpr (Inner::RUN) {
        add_at_winners(args, position.inner, next, exists & source.exists, still_fed, results,
                       totals);
      } else {
        UNROLLED (i, P::PLANES * COUNT) {
          const Total<P> &tap = taps.at[i / COUNT][k];
          const Offset winner = exists & source.exists ? tap.index : -1;
          if (still_fed >> i % COUNT & 1)
            totals.at[i / COUNT][i % COUNT].template take<true>(
                winner == results[i % COUNT].own_index, tap, 1);
        }
      }
    }
  });
}

template <class P> DEV Total<P> finish(const Args &args, Total<P> total, const Result<P> &result) {
  constexpr bool IS_FLOAT = decltype(P::Dtype::value(0))(0.5) != 0;
  if constexpr (P::TEAM > 1) {
    UNROLLED (bit, 5) {
      if (1 << bit >= P::TEAM) continue;
      Total<P> theirs = {from_partner(total.value, 1 << bit)};
      if constexpr (total.FINDS_GREATEST && P::WINNERS)
        theirs.index = from_partner(total.index, 1 << bit);
      total.template take<false>(true, theirs, 1);
    }
  }
  if constexpr (P::COMBINATION == MEAN_OF_TAPS && (P::SAME_SIZES || !P::TRANSPOSED)) {
    const typename P::Weight size = P::SAME_SIZES ? P::size(args) : result.size;
    total.value = IS_FLOAT && sizeof(typename P::Dtype::Bits) == 2
                      ? total.value * rough_reciprocal(size)
                      : divide_by_whole(total.value, size);
  }
  if constexpr (!IS_FLOAT && (P::COMBINATION == MEAN_OF_TAPS || P::COMBINATION == WEIGHTED_TAPS))
    total.value = rint(total.value);
  if (total.value == total.neutral()) total.index = result.first_tap_index; // none has won
  return total;
}

// The dtype of elements that are only moved.
template <class Raw> struct Unchanged {
  typedef Raw Bits;
  static DEV Raw value(Raw bits) { return bits; }
  static DEV Raw bits(Raw value) { return value; }
};

// Stores a thread's results in one plane, of which every RUN lie side by side and aligned.
template <int RUN, class P, int COUNT>
DEV void store_runs(const Args &args, bool exists, Offset to, Offset winners,
                    const Result<P> (&results)[COUNT], const Total<P> (&totals)[COUNT]) {
  typedef typename P::Dtype::Bits Bits;
  UNROLLED (run, COUNT / RUN) {
    const Result<P> &first = results[run * RUN];
    Values<typename P::Value, RUN> values;
    Pack<typename P::Winner, RUN> indices;
    UNROLLED (k, RUN) {
      const Total<P> total = finish(args, totals[run * RUN + k], results[run * RUN + k]);
      values.at[k] = total.value;
      indices.word[k] = total.index;
    }
    const bool is_wanted = exists & first.exists;
    store_if(is_wanted, (Pack<Bits, RUN> *)((Bits *)P::to(args) + offset_sum(to, first.to)),
             encode<typename P::Dtype>(values));
    if constexpr (P::WINNERS && !P::TRANSPOSED)
      if (is_wanted)
        *(decltype(indices) *)((typename P::Winner *)P::winners(args) +
                               offset_sum(winners, first.winners)) = indices;
  }
}

// The thread's planes lie `groups` apart, so that neighbouring threads write neighbouring results
// even where a plane is small. One past the last repeats the last, and is not stored.
template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Dtype::Bits Bits;
  typedef typename P::template Axes<P> Axes;
  constexpr int COUNT = Axes::COUNT, RUN = Axes::RUN;
  Index busy_threads = THREADS;
  if constexpr (P::STAGED) busy_threads = P::busy_threads(args);
  const Offset number = (block * busy_threads + threadIdx.x) / P::TEAM;
  const bool stores = number < (Offset)P::places(args) && threadIdx.x % P::TEAM == 0 &&
                      (!P::STAGED || threadIdx.x < busy_threads);
  Axes position;
  Offset next = position.locate(args, lower_place(number, P::places(args) - 1));
  Result<P> results[COUNT];
  UNROLLED (i, COUNT) position.describe(args, i, results[i] = {0, 0, 0, 0, 1, stores});

  _Pragma("unroll 1") for (Index round = 0; round < (P::ROUNDS ? P::rounds(args) : 1); round++) {
    Cursor<P> cursor;
    Offset to[P::PLANES];
    bool exists[P::PLANES];
    UNROLLED (p, P::PLANES) {
      const Offset plane = lower_place(next, P::planes(args) - 1);
      exists[p] = next < (Offset)P::planes(args);
      cursor.from[p] = plane * (Offset)P::from_step(args);
      cursor.winners[p] = plane * (Offset)P::winners_step(args);
      to[p] = (P::STAGED ? next : plane) * (Offset)P::to_step(args);
      next += P::groups(args);
    }
    Totals<P, COUNT> totals;
    if constexpr (P::WINNERS && P::TRANSPOSED)
      add_at_winners(args, position, cursor, true, ~0u, results, totals);
    else
      totals = combine(args, position, cursor);
    if constexpr (P::STAGED) {
      Bits bits[P::PLANES][COUNT];
      UNROLLED (p, P::PLANES)
        UNROLLED (i, COUNT)
          bits[p][i] = P::Dtype::bits(finish(args, totals.at[p][i], results[i]).value);
      const bool is_last =
          stores && (threadIdx.x + 1 == busy_threads || number + 1 == P::places(args));
      __shared__ Stretches<P, COUNT> stretches;
      stretches.store(args, is_last, to, results, bits);
    } else {
      UNROLLED (p, P::PLANES)
        store_runs<RUN>(args, exists[p], to[p], cursor.winners[p], results, totals.at[p]);
    }
  }
}
