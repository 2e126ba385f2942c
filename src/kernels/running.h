// What a scan holds for a stretch of a row, as in core/scan.h. `of` makes that of one element, and
// `join` that of two neighbouring stretches. Their order matters.

template <class T> struct RunningSum {
  static constexpr bool IS_SUM = true, PAIRS = false, LOCATES = false;
  T sum;
  static DEV RunningSum none() { return {}; }
  static DEV RunningSum of(T a, T, Index) { return {a}; }
  static DEV RunningSum join(RunningSum earlier, RunningSum later) {
    return {add(earlier.sum, later.sum)};
  }
  DEV T result() const { return sum; }
};

template <class T> struct RunningProduct {
  static constexpr bool IS_SUM = false, PAIRS = false, LOCATES = false;
  decltype(as_factor(T())) product;
  static DEV RunningProduct none() { return {as_factor(T(1))}; }
  static DEV RunningProduct of(T a, T, Index) { return {as_factor(a)}; }
  static DEV RunningProduct join(RunningProduct earlier, RunningProduct later) {
    return {multiply(earlier.product, later.product)};
  }
  DEV T result() const { return widened(product); }
};

// `none` would win a tie as the later stretch. That happens only past the end of a row, since a
// look back leaves out the stretches that it does not need.
template <class T, bool GREATEST> struct RunningExtreme {
  static constexpr bool IS_SUM = false, PAIRS = false, LOCATES = true;
  T value;
  Index place;
  static DEV RunningExtreme none() { return {GREATEST ? lowest(T()) : highest(T()), 0}; }
  static DEV RunningExtreme of(T a, T, Index place) { return {a, place}; }
  static DEV RunningExtreme join(RunningExtreme earlier, RunningExtreme later) {
    bool wins = (GREATEST ? later.value >= earlier.value : later.value <= earlier.value) |
                (later.value != later.value);
    return {wins ? later.value : earlier.value, wins ? later.place : earlier.place};
  }
  DEV T result() const { return value; }
};

// e^-|gap|. The quick exponential errs by less than a last place of 1, beside which it is added.
DEV float decay(float gap) { return normal_exp2(fabs(gap) * -1.442695041f); }
DEV double decay(double gap) { return exp(-fabs(gap)); }

DEV float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
DEV double multiply_add(double a, double b, double c) { return a * b + c; }

// e^top * (1 + rest). The rest is kept apart from the 1, which would swallow a small one.
template <class T, class Functions> struct RunningLogSum {
  static constexpr bool IS_SUM = false, PAIRS = false, LOCATES = false;
  T top, rest;
  static DEV RunningLogSum none() { return {lowest(T()), 0}; }
  static DEV RunningLogSum of(T a, T, Index) { return {a, 0}; }
  static DEV RunningLogSum join(RunningLogSum earlier, RunningLogSum later) {
    T scale = fmin(decay(earlier.top - later.top), T(1)); // also for equal infinities
    return {extreme<true>(earlier.top, later.top),
            later.top > earlier.top ? multiply_add(1 + earlier.rest, scale, later.rest)
                                    : multiply_add(1 + later.rest, scale, earlier.rest)};
  }
  DEV T result() const { return top + Functions::log1p(rest); }
};

template <class T> struct RunningDecayedSum {
  static constexpr bool IS_SUM = false, PAIRS = true, LOCATES = false;
  T top, sum;
  static DEV RunningDecayedSum none() { return {lowest(T()), 0}; }
  static DEV RunningDecayedSum of(T a, T b, Index) { return {a, b}; }
  static DEV RunningDecayedSum join(RunningDecayedSum earlier, RunningDecayedSum later) {
    T scale = earlier.top == later.top ? 1 : decay(earlier.top - later.top);
    if (later.top > earlier.top) return {later.top, multiply_add(earlier.sum, scale, later.sum)};
    return {earlier.top, multiply_add(later.sum, scale, earlier.sum)};
  }
  DEV T result() const { return sum; }
};

// The stretch turns an h into factor * h + term. A factor may be too large or too small for a float
// although every h is one.
template <class T> struct RunningRecurrence {
  static constexpr bool IS_SUM = false, PAIRS = true, LOCATES = false;
  double factor, term;
  static DEV RunningRecurrence none() { return {1, 0}; }
  static DEV RunningRecurrence of(T a, T b, Index) { return {a, b}; }
  static DEV RunningRecurrence join(RunningRecurrence earlier, RunningRecurrence later) {
    auto scaled = [&](double value) {
      return (value == 0) | (later.factor == 0) ? 0 : value * later.factor;
    };
    return {scaled(earlier.factor), scaled(earlier.term) + later.term};
  }
  DEV T result() const { return term; }
};

// What a block takes from one tile of a row to the next.
template <class Total> struct Carry {
  Total total = Total::none();
  // Gives the total before the tile.
  DEV Total pass(Total tile) {
    Total before = total;
    total = Total::join(total, tile);
    return before;
  }
};

// A long row would otherwise round once for each tile.
template <> struct Carry<RunningSum<float>> {
  double sum = 0;
  DEV RunningSum<float> pass(RunningSum<float> tile) {
    float before = sum;
    sum += tile.sum;
    return {before};
  }
};
