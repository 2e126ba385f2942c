// Reducing across a team of threads, which may span several blocks.

// Returns result number PLACE of a total. Only the totals of pairs.h have more than one.
template <int PLACE, class Total> DEV auto result_of(const Total &total) {
  if constexpr (IsPair<Total>::VALUE)
    return total.results().at[PLACE];
  else
    return widened(total.value);
}

// The totals of all the folds of one round, which the threads exchange together.
template <class First, class... Rest> struct Bundle {
  First first;
  Bundle<Rest...> rest;
  static DEV Bundle none() { return {First::none(), Bundle<Rest...>::none()}; }
  template <class V, class... More>
  static DEV Bundle of(u32 lanes, const V &values, const More &...more) {
    return {total_of<First>(values, lanes), Bundle<Rest...>::of(lanes, more...)};
  }
  DEV void join(const Bundle &other) {
    first.join(other.first);
    rest.join(other.rest);
  }
  template <int PLACE> DEV auto get() const {
    if constexpr (PLACE == 0)
      return first;
    else
      return rest.template get<PLACE - 1>();
  }
};

template <class Last> struct Bundle<Last> {
  Last first;
  static DEV Bundle none() { return {Last::none()}; }
  template <class V> static DEV Bundle of(u32 lanes, const V &values) {
    return {total_of<Last>(values, lanes)};
  }
  DEV void join(const Bundle &other) { first.join(other.first); }
  template <int PLACE> DEV auto get() const { return first; }
};

template <int PLACE, int RESULT, class Total, int N>
DEV auto folded(const Values<Total, N> &bundles) {
  Values<decltype(result_of<RESULT>(bundles.at[0].template get<PLACE>())), N> values;
  UNROLLED (i, N) values.at[i] = result_of<RESULT>(bundles.at[i].template get<PLACE>());
  return values;
}

template <class Total, int N>
DEV void join_each(Values<Total, N> &to, const Values<Total, N> &from) {
  UNROLLED (i, N) to.at[i].join(from.at[i]);
}

// A crew is the part of a team that lies in one block: SIZE threads, SPACING apart. The threads
// between them belong to the teams of neighbouring rows, and all of those together are a group.
template <int SIZE, int SPACING> struct Crew {
  static constexpr int GROUP = SIZE * SPACING, GROUPS = THREADS / GROUP;
  static constexpr int WAVES = GROUP / WAVE, IN_WAVE = WAVE / SPACING;
  u32 turn = 0; // Two buffers take turns, so that one barrier is enough.

  static DEV u32 group() { return GROUPS > 1 ? threadIdx.x / GROUP : 0; }
  static DEV u32 member() { return (GROUPS > 1 ? threadIdx.x % GROUP : threadIdx.x) / SPACING; }
  static DEV u32 column() { return threadIdx.x % SPACING; }

  // The whole wave must call this.
  template <class Totals> static DEV void share_in_wave(Totals &totals) {
    _Pragma("unroll") for (int partner = SPACING; partner < least(GROUP, WAVE); partner *= 2) {
      UNROLLED (i, totals.COUNT) totals.at[i].join(exchanged(totals.at[i], partner));
    }
  }

  // Gives the totals of all the team's waves, which lie SPACING apart. The whole block must come
  // here.
  template <class Totals> DEV const Totals *publish(const Totals &of_wave) {
    __shared__ Totals published[2][THREADS / WAVE * SPACING];
    turn ^= 1;
    if (threadIdx.x % WAVE < SPACING)
      published[turn][threadIdx.x / WAVE * SPACING + column()] = of_wave;
    __syncthreads();
    return published[turn] + group() * WAVES * SPACING + column();
  }

  // Joins those of the first waves. The whole wave must call this.
  template <class Totals> static DEV Totals joined(const Totals *published, u32 waves = WAVES) {
    if constexpr (SPACING > 1 && WAVES > 8 && IN_WAVE > 2) { // too many for each thread to read
      Totals totals = no_totals<decltype(published->at[0].none()), Totals::COUNT>();
      UNROLLED (step, (WAVES + IN_WAVE - 1) / IN_WAVE) {
        u32 wave = step * IN_WAVE + member() % IN_WAVE;
        if (wave < waves) join_each(totals, published[wave * SPACING]);
      }
      share_in_wave(totals);
      return totals;
    } else {
      Totals totals = published[0];
      if constexpr (sizeof totals * WAVES > 64) { // all at once would take the row's registers
        _Pragma("unroll 1") for (u32 wave = 1; wave < waves; wave++)
            join_each(totals, published[wave * SPACING]);
      } else {
        UNROLLED (wave, WAVES - 1)
          if (wave + 1 < waves) join_each(totals, published[(wave + 1) * SPACING]);
      }
      return totals;
    }
  }

  // Gives each thread the totals of its whole team. The whole block must call this.
  template <class Totals> DEV void share(Totals &totals) {
    share_in_wave(totals);
    if constexpr (WAVES > 1 && SIZE > 1) totals = joined(publish(totals));
  }
};

// Exchanges totals between the blocks of a team. They share a `room` in the mailbox, where each
// block posts its totals, as a `letter`, once for each round of folds. The room's first word counts
// the blocks that have read all they need.
//
// No device guarantees that the blocks run at the same time. So a block waits only for a while, and
// then computes the others' totals itself, in the same order and so with the same bits.
template <class Crew> struct Meeting {
  static constexpr int PATIENCE = 1 << 9; // polls, each of which takes a few hundred nanoseconds
  static constexpr u64 POSTED = 1ull << 32;
  u64 *room;
  Index part, parts, words_used = 0;

  DEV u64 *word(Index sender, int w) const { return room + 1 + (words_used + w) * parts + sender; }

  template <class T> DEV void post(const T &letter) const {
    auto words = Words<T>::of(letter);
    UNROLLED (w, words.COUNT) write_live(word(part, w), POSTED | words.at[w]);
  }

  // A block always awaits its own letter, which must have arrived before the room is cleared.
  template <class T> DEV bool await(Index sender, T &letter) const {
    Words<T> words;
    u64 marks = 0;
    _Pragma("unroll 1") for (int look = 0; !marks && (look < PATIENCE || sender == part); look++) {
      marks = POSTED;
      UNROLLED (w, words.COUNT) {
        u64 seen = read_live(word(sender, w));
        marks &= seen;
        words.at[w] = (u32)seen;
      }
    }
    letter = words.whole();
    return marks;
  }

  // Joins the letters that the first members hold. Waves that hold none have nothing to do.
  template <class Totals> DEV void share_letters(Crew &crew, Totals &totals) const {
    u32 waves = (at_most<Index>(parts, THREADS) + WAVE - 1) / WAVE;
    if (threadIdx.x / WAVE < waves) crew.share_in_wave(totals);
    totals = crew.joined(crew.publish(totals), waves);
  }

  // Replaces each thread's totals by those of the whole team. Returns false if it gave up waiting.
  template <class Total, int N> DEV bool exchange(Crew &crew, Values<Total, N> &totals) {
    crew.share_in_wave(totals);
    auto published = crew.publish(totals);
    if (threadIdx.x / WAVE == part % THREADS / WAVE) {
      totals = crew.joined(published);
      if (threadIdx.x == part % THREADS) post(totals);
    }
    totals = no_totals<Total, N>();
    bool is_missing = false;
    _Pragma("unroll 1") for (Index sender = threadIdx.x; sender < parts; sender += THREADS) {
      Values<Total, N> letter;
      is_missing |= !await(sender, letter);
      join_each(totals, letter);
    }
    words_used += Words<Values<Total, N>>::COUNT;

    __shared__ u32 misses[THREADS / WAVE];
    is_missing = wave_ballot(is_missing);
    if (threadIdx.x % WAVE == 0) misses[threadIdx.x / WAVE] = is_missing;
    share_letters(crew, totals);
    u32 any = 0;
    UNROLLED (wave, THREADS / WAVE) any |= misses[wave];
    return !any;
  }

  template <class Total, int N, class TotalsOf>
  DEV void meet(Crew &crew, Values<Total, N> &totals, TotalsOf totals_of_part) {
    if (exchange(crew, totals)) return;
    totals = no_totals<Total, N>();
    _Pragma("unroll 1") for (Index other = 0; other < parts; other++) {
      auto letter = totals_of_part(other);
      crew.share(letter);
      if (threadIdx.x == other % THREADS) join_each(totals, letter);
    }
    share_letters(crew, totals);
  }

  // One thread calls this after the block's last meeting. It returns how many blocks left earlier.
  DEV u32 leave() const { return atomicAdd((u32 *)room, 1u); }

  // One wave calls this. The last block to leave zeroes the room for the next kernel.
  DEV void clear_if(bool is_last) const {
    if (!wave_ballot(is_last)) return;
    for (Index w = threadIdx.x; w <= words_used * parts; w += WAVE) room[w] = 0;
  }
};
