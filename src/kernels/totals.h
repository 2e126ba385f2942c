// What a fold holds as it goes, and what becomes of that at the end.

// The values of several folds that share one pass.
template <class T, int K> DEV Values<T, K> add(Values<T, K> a, Values<T, K> b) {
  UNROLLED (k, K) a.at[k] = add(a.at[k], b.at[k]);
  return a;
}
template <class T, int N, class... V>
DEV auto bundled(const Values<T, N> &first, const V &...rest) {
  Values<Values<T, 1 + sizeof...(V)>, N> bundles;
  UNROLLED (i, N) bundles.at[i] = {{first.at[i], rest.at[i]...}};
  return bundles;
}
template <int PLACE, class T, int K, int N>
DEV auto unbundled(const Values<Values<T, K>, N> &bundles) {
  Values<T, N> values;
  UNROLLED (i, N) values.at[i] = bundles.at[i].at[PLACE];
  return values;
}

template <class T> struct Sum {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = true;
  T value;
  static DEV Sum none() { return {}; }
  static DEV Sum of(T value) { return {value}; }
  DEV void join(Sum other) { value = add(value, other.value); }
};

// The product of some of a row's factors may overflow although that of all does not. So a float's
// is held as `digits` times STEP to the power of `steps`.
template <class T> struct Unbounded {
  static constexpr double STEP = 0x1p400;
  double digits;
  i64 steps;
  // Brings the digits a step nearer to 1, if they are more than one step away.
  static DEV Unbounded scaled(double digits, i64 steps) {
    int more = (fabs(digits) > STEP) - (fabs(digits) < 1 / STEP);
    return {more == 0 ? digits : digits * (more > 0 ? 1 / STEP : STEP), steps + more};
  }
};
DEV i64 as_factor(i64 value) { return value; }
DEV Unbounded<float> as_factor(float value) { return {value, 0}; }
DEV Unbounded<double> as_factor(double value) {
  auto once = Unbounded<double>::scaled(value, 0);
  return once.scaled(once.digits, once.steps);
}
template <class T> DEV Unbounded<T> multiply(Unbounded<T> a, Unbounded<T> b) {
  return a.scaled(a.digits * b.digits, a.steps + b.steps);
}

template <class T> struct Product {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = true;
  decltype(as_factor(T())) value;
  static DEV Product none() { return of(1); }
  static DEV Product of(T value) { return {as_factor(value)}; }
  DEV void join(Product other) { value = multiply(value, other.value); }
};

DEV float lowest(float) { return bit_cast<float>(0xff800000u); }
DEV double lowest(double) { return lowest(0.0f); }
DEV i32 lowest(i32) { return -0x7fffffff - 1; }
DEV i32 highest(i32) { return 0x7fffffff; }
DEV i64 lowest(i64) { return -0x7fffffffffffffff - 1; }
DEV i64 highest(i64) { return 0x7fffffffffffffff; }
template <class T> DEV T highest(T) { return -lowest(T()); }

template <class T, bool GREATEST> struct Extreme {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = false;
  T value;
  static DEV Extreme none() { return {GREATEST ? lowest(T()) : highest(T())}; }
  static DEV Extreme of(T value) { return {value}; }
  DEV void join(Extreme other) { value = extreme<GREATEST>(value, other.value); }
};

// Nothing equals a NaN, so a slice with one has no ties.
template <class T, bool GREATEST> struct CountedExtreme {
  static constexpr bool COUNTS = true, LOCATES = false, MINDS_REPEATS = true;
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

// Of equal values, and of NaNs, the one at the least position wins.
template <class T, bool GREATEST> struct LocatedExtreme {
  static constexpr bool COUNTS = false, LOCATES = true, MINDS_REPEATS = false;
  T value;
  Index position;
  static DEV LocatedExtreme none() { return {Extreme<T, GREATEST>::none().value, (Index)-1}; }
  static DEV LocatedExtreme of(T value, Index position) { return {value, position}; }
  // For a position past all so far.
  DEV void follow(T other, Index later) {
    bool wins = !(GREATEST ? other <= value : other >= value) & (value == value);
    value = wins ? other : value;
    position = wins ? later : position;
  }
  DEV void join(LocatedExtreme other) {
    T best = extreme<GREATEST>(value, other.value);
    Index ours = (value == best) | (value != value) ? position : (Index)-1;
    bool is_rival = (other.value == best) | (other.value != other.value);
    position = is_rival ? at_most(ours, other.position) : ours;
    value = best;
  }
};

// See pairs.h.
template <class Total> struct IsPair { static constexpr bool VALUE = false; };

template <class Total, int N> DEV Values<Total, N> no_totals() {
  Values<Total, N> totals;
  UNROLLED (i, N) totals.at[i] = Total::none();
  return totals;
}

// The total of a set of lanes. That of an empty set may be anything.
template <class Total, class T, int N> DEV Total total_of(const Values<T, N> &values, u32 lanes) {
  if constexpr (IsPair<Total>::VALUE) {
    return Total::of_lanes(values, lanes);
  } else {
    auto term = [&](int i) { return lanes >> i & 1 ? Total::of(values.at[i]) : Total::none(); };
    Total total = term(0);
    UNROLLED (i, N - 1) total.join(term(i + 1));
    return total;
  }
}

// As a formula has it.
DEV i64 widened(i32 value) { return value; }
template <class T> DEV T widened(T value) { return value; }
template <class T> DEV T widened(Unbounded<T> product) {
  double value = product.digits, step = product.steps > 0 ? product.STEP : 1 / product.STEP;
  i64 count = product.steps > 0 ? product.steps : -product.steps;
  for (int i = 0; i < 4; i++) value = i < count ? value * step : value; // four leave any range
  return value;
}

struct AsFolded {
  template <class Site, class V> static DEV V of(const Args &, const Site &, V values) {
    return values;
  }
};

template <int COUNT_SLOT> struct Mean {
  template <class Site, class V> static DEV V of(const Args &args, const Site &, V sums) {
    UNROLLED (i, V::COUNT)
      sums.at[i] = divide_by_whole(sums.at[i], (decltype(+sums.at[0]))args.word[COUNT_SLOT]);
    return sums;
  }
};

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

// The value that another thread of the wave has. The whole wave must come here.
template <class T> DEV T exchanged(T value, int partner_xor) {
  auto words = Words<T>::of(value);
  UNROLLED (w, words.COUNT) words.at[w] = wave_exchange(words.at[w], partner_xor);
  return words.whole();
}
