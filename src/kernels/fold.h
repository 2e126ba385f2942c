// Folding values: within a thread, and across a team of threads. The order of a sum depends on the
// launch's shape alone.

DEV i64 add(i64 a, i64 b) { return (i64)((u64)a + (u64)b); }
template <class T> DEV T add(T a, T b) { return a + b; }

template <class T> struct Sum {
  static constexpr bool COUNTS = false, MINDS_REPEATS = true;
  T value;
  static DEV Sum none() { return {0}; }
  static DEV Sum of(T value) { return {value}; }
  DEV void join(Sum other) { value = add(value, other.value); }
};

DEV float lowest(float) { return bit_cast<float>(0xff800000u); }
DEV double lowest(double) { return lowest(0.0f); }
DEV i64 lowest(i64) { return -0x7fffffffffffffff - 1; }
DEV i64 highest(i64) { return 0x7fffffffffffffff; }
template <class T> DEV T highest(T) { return -lowest(T()); }

template <class T, bool GREATEST> struct Extreme {
  static constexpr bool COUNTS = false, MINDS_REPEATS = false;
  T value;
  static DEV Extreme none() { return {GREATEST ? lowest(T()) : highest(T())}; }
  static DEV Extreme of(T value) { return {value}; }
  DEV void join(Extreme other) { value = extreme<GREATEST>(value, other.value); }
};

// Nothing equals a NaN, so a slice with one has no ties.
template <class T, bool GREATEST> struct CountedExtreme {
  static constexpr bool COUNTS = true, MINDS_REPEATS = true;
  T value;
  Index ties;
  static DEV CountedExtreme none() { return {Extreme<T, GREATEST>::none().value, 0}; }
  static DEV CountedExtreme of(T value) { return {value, 1}; }
  DEV void join(CountedExtreme other) {
    T best = extreme<GREATEST>(value, other.value);
    ties = (value == best ? ties : 0) + (other.value == best ? other.ties : 0);
    value = best;
  }
};

template <class Total, int N> DEV Values<Total, N> no_totals() {
  Values<Total, N> totals;
  UNROLLED (i, N) totals.at[i] = Total::none();
  return totals;
}

// The site with another number among those of a role. If the innermost is RAGGED, which is to say
// no whole number of sites long, its last site moves back to end with it.
template <class P, class Role>
DEV auto moved(const Args &args, typename P::Site site, Index number) {
  if constexpr (Role::END == P::Site::AXES) {
    number *= P::Site::LANES;
    if constexpr (P::RAGGED) site.repeated = number - at_most(number, P::last_start(args));
    number -= site.repeated;
  }
  site.template locate<Role>(args, number);
  return site;
}

// Folds the formula at `site_of(i)`, for i from `first` up to `end` in steps of `step`. Lanes go
// to a total each, or all to one. Steps past the end read the last site, so that no load is in a
// branch, and `end` must therefore be above 0.
template <class P, int UNROLL = P::UNROLL, class Total, int N, class SiteFor>
DEV void fold_sites(const Args &args, IndexCheck &check, Values<Total, N> &totals, Index first,
                    Index end, Index step, SiteFor site_of) {
  _Pragma("unroll 1") do {
    typename P::Site sites[UNROLL];
    typename P::Loaded loaded[UNROLL];
    UNROLLED (u, UNROLL) {
      sites[u] = site_of(at_most(first + u * step, end - 1));
      loaded[u] = P::load(args, sites[u], check);
    }
    UNROLLED (u, UNROLL) {
      auto values = P::compute(args, sites[u], loaded[u], check);
      UNROLLED (lane, P::Site::LANES) {
        Total joined = totals.at[lane % N];
        joined.join(Total::of(values.at[lane]));
        bool is_new = first + u * step < end && (N > 1 || lane >= sites[u].repeated);
        if (is_new || !Total::MINDS_REPEATS) totals.at[lane % N] = joined;
      }
    }
    first += UNROLL * step;
  }
  while (first < end)
    ;
}

template <class T> struct Words {
  static constexpr int COUNT = sizeof(T) / 4;
  u32 at[COUNT];
  static DEV Words of(T value) {
    Words words;
    memcpy(&words, &value, sizeof value);
    return words;
  }
  DEV T whole() const {
    T value;
    memcpy(&value, this, sizeof value);
    return value;
  }
};

// Leaves in a team's first thread the totals of all TEAM, which are SPACING threads apart. The
// whole block must come here, and pass a barrier before it comes again.
template <int TEAM, int SPACING, class Total, int N> DEV void fold_team(Values<Total, N> &totals) {
  constexpr int IN_WAVE = least(most(WAVE / SPACING, 1), TEAM);
  _Pragma("unroll") for (int partner = SPACING; partner < SPACING * IN_WAVE; partner *= 2) {
    UNROLLED (i, N) {
      auto words = Words<Total>::of(totals.at[i]);
      UNROLLED (w, words.COUNT) words.at[w] = wave_exchange(words.at[w], partner);
      totals.at[i].join(words.whole());
    }
  }
  if constexpr (IN_WAVE < TEAM) {
    __shared__ Total posted[N][THREADS / IN_WAVE];
    u32 member = threadIdx.x / SPACING % TEAM;
    u32 slot = threadIdx.x / (SPACING * IN_WAVE) * SPACING + threadIdx.x % SPACING;
    if (member % IN_WAVE == 0)
      UNROLLED (i, N) posted[i][slot] = totals.at[i];
    __syncthreads();
    if (member) return;
    UNROLLED (other, TEAM / IN_WAVE - 1) {
      UNROLLED (i, N) totals.at[i].join(posted[i][slot + (other + 1) * SPACING]);
    }
  }
}

template <class P, class Total, int N>
DEV void write_totals_if(bool wanted, const Args &args, const typename P::Site &site,
                         const Values<Total, N> &totals) {
  Values<decltype(Total::value), N> values;
  UNROLLED (i, N) values.at[i] = totals.at[i].value;
  P::Output::write_if(wanted, args, site, encode<typename P::Result>(values));
  if constexpr (Total::COUNTS) {
    Values<i64, N> ties;
    UNROLLED (i, N) ties.at[i] = totals.at[i].ties;
    P::Ties::write_if(wanted, args, site, encode<Int64>(ties));
  }
}
