// Online accumulators, which compute two reductions in one pass although the second needs the
// result of the first. Each keeps the second relative to the current value of the first, and
// corrects it when that changes. `of_lanes` takes several lanes at once, which saves most of the
// corrections.

// The greatest value, and the sum of exp(value - greatest).
struct Exponentials {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = true;
  float top, sum;

  // The sum is at least 1, and the quick function errs only in terms that are far smaller.
  static DEV float below(float value, float top) {
    return normal_exp2((value - extreme<true>(top, -0x1.fffffep127f)) * 1.442695041f);
  }

  static DEV Exponentials none() { return {lowest(0.0f), 0}; }
  static DEV Exponentials of(float value) { return {value, 1}; }

  template <int N> static DEV float top_of(const Values<float, N> &values, u32 lanes) {
    float top = lanes & 1 ? values.at[0] : lowest(0.0f);
    UNROLLED (i, N - 1) top = lanes >> i & 2 ? extreme<true>(top, values.at[i + 1]) : top;
    return top;
  }

  template <int N> static DEV Exponentials of_lanes(const Values<float, N> &values, u32 lanes) {
    Exponentials total = {top_of(values, lanes), 0};
    UNROLLED (i, N) total.sum += lanes >> i & 1 ? below(values.at[i], total.top) : 0;
    return total;
  }

  // Gives the factor by which the sum with the lesser top has shrunk.
  DEV float join(Exponentials other) {
    bool wins = other.top > top;
    float least = wins ? top : other.top;
    top = extreme<true>(top, other.top);
    float factor = below(least, top);
    sum = fmaf(wins ? sum : other.sum, factor, wins ? other.sum : sum);
    return factor;
  }

  // If the maximum is infinite, top - top is NaN, which makes the sum NaN too.
  DEV Values<float, 2> results() const { return {{top, sum + (top - top)}}; }
};

// Those two, and the sum of the exponentials times a weight. Each term is a value and its weight.
struct WeightedExponentials {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = true;
  Exponentials plain;
  float weighted;

  static DEV WeightedExponentials none() { return {Exponentials::none(), 0}; }
  static DEV WeightedExponentials of(Values<float, 2> term) {
    return {Exponentials::of(term.at[0]), term.at[1]};
  }

  template <int N>
  static DEV WeightedExponentials of_lanes(const Values<Values<float, 2>, N> &terms, u32 lanes) {
    WeightedExponentials total = {{Exponentials::top_of(unbundled<0>(terms), lanes), 0}, 0};
    UNROLLED (i, N) {
      if (!(lanes >> i & 1)) continue;
      float term = Exponentials::below(terms.at[i].at[0], total.plain.top);
      total.plain.sum += term;
      total.weighted = fmaf(term, terms.at[i].at[1], total.weighted);
    }
    return total;
  }

  DEV void join(WeightedExponentials other) {
    bool wins = other.plain.top > plain.top;
    float factor = plain.join(other.plain);
    weighted = fmaf(wins ? weighted : other.weighted, factor, wins ? other.weighted : weighted);
  }

  DEV Values<float, 3> results() const {
    return {{plain.top, plain.results().at[1], weighted + (plain.top - plain.top)}};
  }
};

// The sum, and the sum of the squared distances from the mean (Chan, Golub and LeVeque, 1979).
struct Moments {
  static constexpr bool COUNTS = false, LOCATES = false, MINDS_REPEATS = true;
  float count, sum, mean, squares;

  static DEV Moments none() { return {}; }
  static DEV Moments of(float value) { return {1, value, value, 0}; }

  template <int N> static DEV Moments of_lanes(const Values<float, N> &values, u32 lanes) {
    Moments total = {(float)__popc(lanes & ((1u << N) - 1))};
    UNROLLED (i, N) total.sum += lanes >> i & 1 ? values.at[i] : 0;
    total.mean = total.sum * (lanes == ~0u ? 1.0f / N : normal_reciprocal(total.count));
    UNROLLED (i, N) {
      float distance = lanes >> i & 1 ? values.at[i] - total.mean : 0;
      total.squares = fmaf(distance, distance, total.squares);
    }
    return total;
  }

  DEV void join(Moments other) {
    float all = count + other.count, distance = other.mean - mean;
    float step = count > 0 ? distance * (other.count * normal_reciprocal(all)) : distance;
    squares = fmaf(distance, step * count, squares + other.squares);
    mean += step;
    sum += other.sum;
    count = all;
  }

  DEV Values<float, 2> results() const { return {{sum, squares}}; }
};

template <> struct IsPair<Exponentials> { static constexpr bool VALUE = true; };
template <> struct IsPair<WeightedExponentials> { static constexpr bool VALUE = true; };
template <> struct IsPair<Moments> { static constexpr bool VALUE = true; };
