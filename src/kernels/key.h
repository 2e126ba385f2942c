// The rows that are sorted, and the keys by which they sort. core/sorting.h defines both.

template <class P> struct Keys {
  typedef typename Unsigned<P::WIDTH>::Type Bits;
  typedef typename Unsigned<most(P::WIDTH, 4)>::Type Key;
  static constexpr Key GREATEST = (Bits)-1, MIDDLE = GREATEST / 2 + 1;

  static DEV Key of(const Args &args, Key bits) {
    if constexpr (P::IS_FLOAT) {
      Key magnitude = bits & (MIDDLE - 1), key = bits & MIDDLE ? MIDDLE - magnitude : bits | MIDDLE;
      bits = magnitude > (Key)P::infinity(args) ? GREATEST : key;
    }
    return bits ^ (Key)P::flip(args);
  }
};

// A row has P::length places. They are its first elements, unless an earlier step has LISTED the
// positions of those that still matter.
template <class P, bool LISTED = P::LISTED> struct Row {
  typedef typename Keys<P>::Bits Bits;
  typedef typename Keys<P>::Key Key;
  const Args &args;
  const Bits *elements;
  const Index *list;

  DEV Row(const Args &given, Index row) : args(given) {
    elements = (const Bits *)P::elements(args) + (Offset)(row * P::pitch(args));
    if constexpr (LISTED) list = P::list(args) + row * P::length(args);
  }

  DEV Index position(Index place) const { return LISTED ? list[place] : place; }
  DEV Key key(Index position) const { return Keys<P>::of(args, elements[position]); }

  // The keys at N places that lie SPACING apart. Past the first `count`, they are the greatest that
  // an element can have.
  template <int SPACING, class T, int N> DEV void read(Index first, u32 count, T (&keys)[N]) const {
    Key flip = P::flip(args), last = flip ^ Keys<P>::GREATEST;
    if constexpr (P::IS_FLOAT) last = flip ? Keys<P>::MIDDLE | (Key)P::infinity(args) : last;
    if constexpr (LISTED) {
      Index positions[N];
      UNROLLED (i, N) positions[i] = i < count ? (list + first)[i * SPACING] : 0;
      UNROLLED (i, N) keys[i] = i < count ? elements[positions[i]] : last;
    } else {
      UNROLLED (i, N) keys[i] = i < count ? (elements + first)[i * SPACING] : last;
    }
    UNROLLED (i, N) keys[i] = Keys<P>::of(args, keys[i]);
  }

  // Only a zero and a NaN have to be read again.
  DEV Bits element(Key key, Index position) const {
    constexpr Key MIDDLE = Keys<P>::MIDDLE;
    key ^= (Key)P::flip(args);
    if constexpr (!P::IS_FLOAT) return key;
    if (key == MIDDLE || key == Keys<P>::GREATEST) return elements[position];
    return key & MIDDLE ? key - MIDDLE : MIDDLE | (MIDDLE - key);
  }

  DEV void write_result(Index place, Key key, Index position) const {
    P::indices(args)[place] = position;
    if (P::gives_values(args)) ((Bits *)P::values(args))[place] = element(key, position);
  }
};

// How many of N places that lie SPACING apart come before `end`.
template <int SPACING, int N> DEV u32 places_before(Index first, Index end) {
  return first < end ? at_most<Index>((end - first + SPACING - 1) / SPACING, N) : 0;
}

// A key and its position. No two of a row are equal, so any sort of these is stable.
template <int BYTES> struct Ranked {
  typedef typename Unsigned<BYTES>::Type Word;
  static constexpr int HALF = 4 * BYTES;
  Word word;
  static DEV Ranked of(Word key, Word position) { return {key << HALF | position}; }
  static DEV Ranked last() { return {(Word)-1}; }
  DEV Word key() const { return word >> HALF; }
  DEV Word position() const { return word & (Word)-1 >> HALF; }
  DEV bool operator<(Ranked other) const { return word < other.word; }
};

template <> struct Ranked<12> {
  u32 high, middle, low;
  static DEV Ranked of(u64 key, u32 position) { return {(u32)(key >> 32), (u32)key, position}; }
  static DEV Ranked last() { return {~0u, ~0u, ~0u}; }
  DEV u64 key() const { return (u64)high << 32 | middle; }
  DEV u32 position() const { return low; }
  DEV bool operator<(Ranked other) const {
    bool is_rest_less = ((u64)middle << 32 | low) < ((u64)other.middle << 32 | other.low);
    return (high < other.high) | ((high == other.high) & is_rest_less);
  }
};

template <> struct Ranked<16> {
  u64 high, low;
  static DEV Ranked of(u64 key, u64 position) { return {key, position}; }
  static DEV Ranked last() { return {~0ull, ~0ull}; }
  DEV u64 key() const { return high; }
  DEV u64 position() const { return low; }
  DEV bool operator<(Ranked other) const {
    return (high < other.high) | ((high == other.high) & (low < other.low));
  }
};
