// A thread's coordinates in a plan's space, and the values of the plan's forms there.
//
// Lengths and strides are passed in `Args`, and the types here have their slots as template
// parameters. So one compiled kernel serves all shapes. Arithmetic on `Index` wraps around, but the
// host has checked that the true values fit in `Offset`.

// Divides by multiplying (Granlund and Montgomery, 1994). WORDS is the number of arguments that it
// takes. Three work for any dividend whose top bit is clear, and two if the reciprocal alone is
// exact enough. A power of two takes only its shift, and 1 takes nothing.
template <int SLOT, int WORDS> struct Divisor {
  static DEV Index divide(const Args &args, Index dividend, Index &remainder) {
    if constexpr (WORDS == 0) {
      remainder = 0;
      return dividend;
    } else if constexpr (WORDS == 1) {
      remainder = dividend & ~(~(Index)0 << args.word[SLOT]);
      return dividend >> args.word[SLOT];
    } else {
      Index quotient = multiply_high(dividend, args.word[SLOT + 1]);
      if constexpr (WORDS == 3) quotient = (quotient + dividend) >> args.word[SLOT + 2];
      remainder = dividend - quotient * args.word[SLOT];
      return quotient;
    }
  }
};

// The axes of one role, whose points are numbered in row-major order.
template <int FIRST, int COUNT, int SLOT, int WORDS> struct Axes {
  static constexpr int BEGIN = FIRST, END = FIRST + COUNT;
  typedef Axes<FIRST, COUNT - 1, SLOT + WORDS, WORDS> Outer; // all but the last
  static DEV void locate(const Args &args, Index position, Index *point) {
    if constexpr (COUNT == 1) {
      point[FIRST] = position;
    } else {
      position = Divisor<SLOT, WORDS>::divide(args, position, point[END - 1]);
      Outer::locate(args, position, point);
    }
  }
};

// A site is the consecutive points, called lanes, that a thread takes at once. A run is a group of
// lanes that lie in one row, and only the first lane of each run has its coordinates stored. Each
// run has RUN lanes. If the site STRADDLES two rows at any lane, it has two runs instead, and the
// second is stored as if its row extended back to lane 0.
template <int RANK, int LANE_COUNT, int RUN, bool STRADDLES> struct SiteOf {
  static constexpr int AXES = RANK, LANES = LANE_COUNT, RUNS = STRADDLES ? 2 : LANES / RUN;
  static constexpr int REACH =
      STRADDLES ? LANES : RUN; // the lanes that a run's coordinates can cover
  Index position;
  Index start[RUNS][RANK];
  Index repeated = 0; // how many of the first lanes the previous site also has

  template <class Role> DEV void locate(const Args &args, Index at) {
    if constexpr (Role::END < RANK) {
      UNROLLED (run, RUNS) Role::locate(args, at, start[run]);
    } else {
      position = at;
      UNROLLED (run, RUNS) Role::locate(args, at + run * (STRADDLES ? LANES - 1 : RUN), start[run]);
      if (STRADDLES) start[RUNS - 1][RANK - 1] -= LANES - 1;
    }
  }

  DEV Offset lanes_in_first_row() const { return -(Offset)start[RUNS - 1][RANK - 1]; }

  // Picks a lane's value. There may be one value for all lanes, one for each run, or one for each
  // lane.
  template <class T, int N> DEV T of_lane(const Values<T, N> &values, int lane) const {
    if constexpr (STRADDLES && N == 2) {
      T first = values.at[0], second = values.at[1];
      return lane < lanes_in_first_row() ? first : second;
    } else {
      return values.at[lane / (LANES / N)];
    }
  }

  // Joins the runs' sets of lanes into one. The bits of each set count from the start of its run.
  DEV u32 join_lanes(const Values<u32, RUNS> &sets) const {
    if constexpr (STRADDLES) {
      u32 second = ~0u << (lanes_in_first_row() > 0 ? lanes_in_first_row() : 0);
      return (sets.at[0] & ~second) | (sets.at[1] & second);
    } else {
      u32 lanes = 0;
      UNROLLED (run, RUNS) lanes |= sets.at[run] << run * RUN;
      return lanes;
    }
  }
};

// ---- Forms ----

// An affine function of the coordinates. The last three parameters are masks of axes, with the
// innermost as bit 0. They tell whether a step is STORED in the arguments, or is 1, or is -1.
template <int SLOT, int HAS_BASE, u32 STORED, u32 RISING, u32 FALLING> struct Form {
  static constexpr bool IS_FLAT = false, IS_SAME_IN_RUN = !((STORED | RISING | FALLING) & 1);
  static constexpr bool RISES_BY_ONE = RISING & 1, FALLS_BY_ONE = FALLING & 1;
  static DEV Offset step(const Args &args) {
    if constexpr (STORED & 1) return args.word[SLOT + HAS_BASE];
    return (Offset)(RISING & 1) - (Offset)(FALLING & 1);
  }
  template <int RANK> static DEV Offset at(const Args &args, const Index (&point)[RANK]) {
    Index value = 0;
    if constexpr (HAS_BASE) value = args.word[SLOT];
    int slot = SLOT + HAS_BASE;
    UNROLLED (bit, RANK) {
      Index coordinate = point[RANK - 1 - bit];
      if (STORED >> bit & 1) value += args.word[slot++] * coordinate;
      if (RISING >> bit & 1) value += coordinate;
      if (FALLING >> bit & 1) value -= coordinate;
    }
    return value;
  }
  template <class Site> static DEV auto at_starts(const Args &args, const Site &site) {
    Values<Offset, Site::RUNS> starts;
    UNROLLED (run, Site::RUNS) starts.at[run] = at(args, site.start[run]);
    return starts;
  }
  template <class Site> static DEV auto counter(const Args &args, const Site &site) {
    auto starts = at_starts(args, site);
    Values<i64, Site::LANES> values;
    UNROLLED (lane, Site::LANES) {
      values.at[lane] = site.of_lane(starts, lane) + step(args) * (lane % Site::REACH);
    }
    return values;
  }
};

// The form of a contiguous tensor. Its value is the site's position, so it needs no coordinates.
struct Flat {
  static constexpr bool IS_FLAT = true, FALLS_BY_ONE = false;
};

// Finds the lanes of a run at which 0 <= form < limit. The answer is the same within each group of
// G lanes. A LIMIT_SLOT of -1 means a limit of 1.
template <class F, int LIMIT_SLOT> struct Bound {
  template <int N, int G, int RANK>
  static DEV u32 lanes(const Args &args, const Index (&start)[RANK]) {
    Offset value = F::at(args, start), limit = 1;
    if constexpr (LIMIT_SLOT >= 0) limit = args.word[LIMIT_SLOT];
    if constexpr (F::RISES_BY_ONE && LIMIT_SLOT < 0) {
      return only_bit((Index)-value) & ((1u << N) - 1);
    } else if constexpr (F::RISES_BY_ONE && N / G > 2) {
      auto first = [](Offset count) {
        return (1u << at_most<Offset>(count < 0 ? 0 : count, N)) - 1;
      };
      return first(limit - value) & ~first(-value);
    } else {
      constexpr int ALIKE = F::IS_SAME_IN_RUN ? N : G;
      u32 lanes = 0;
      UNROLLED (i, N / ALIKE) {
        bool holds = (Index)(value + F::step(args) * (i * ALIKE)) < (Index)limit;
        lanes |= holds ? ((1u << ALIKE) - 1) << i * ALIKE : 0;
      }
      return lanes;
    }
  }
};

template <class F> using Zero = Bound<F, -1>;

template <int G, class... Bounds, class Site>
DEV u32 lanes_within(const Args &args, const Site &site) {
  if constexpr (sizeof...(Bounds) == 0) {
    return ~0u;
  } else {
    Values<u32, Site::RUNS> sets;
    UNROLLED (run, Site::RUNS) {
      sets.at[run] = (... & Bounds::template lanes<Site::REACH, G>(args, site.start[run]));
    }
    return site.join_lanes(sets);
  }
}

// ---- Formulas ----

// Value `i` of N, which are one for each lane or for each run.
template <int N, class Site, class V> DEV auto value_for(const Site &site, const V &values, int i) {
  if constexpr (N == Site::LANES)
    return site.of_lane(values, i);
  else
    return values.at[i % V::COUNT];
}

// Applies `f` to each lane, or only once for each run if all of its arguments are constant within
// runs.
template <class Site, class F, class... V>
DEV auto each(const Site &site, F f, const V &...arguments) {
  constexpr int COUNTS = (... | V::COUNT); // powers of two
  constexpr int N = COUNTS & Site::LANES ? Site::LANES : COUNTS & Site::RUNS ? Site::RUNS : 1;
  Values<decltype(f(arguments.at[0]...)), N> results;
  UNROLLED (i, N) results.at[i] = f(value_for<N>(site, arguments, i)...);
  return results;
}

// The same for an expression in a, b and c. NVRTC has no generic lambdas.
#define EACH(Result, expression, A, B, C)                                                          \
  each(                                                                                            \
      site,                                                                                        \
      [&](decltype(+A.at[0]) a, decltype(+B.at[0]) b, decltype(+C.at[0]) c) -> Result {            \
        return expression;                                                                         \
      },                                                                                           \
      A, B, C)

template <int COUNT, class Site, class T, int N>
DEV auto first_lanes(const Site &site, const Values<T, N> &values) {
  Values<T, COUNT> results;
  UNROLLED (lane, COUNT) results.at[lane] = site.of_lane(values, lane);
  return results;
}

template <class Site, class V> DEV auto for_all_lanes(const Site &site, const V &values) {
  return first_lanes<Site::LANES>(site, values);
}

// Correctly rounded float division. On NVIDIA, each `a / b` has a branch for extreme values, which
// makes the lanes run one after another. Here they share one branch, and also the reciprocal of a
// common divisor.
template <class Site, class A, class B>
DEV auto quotients(const Site &site, const A &as, const B &bs) {
  bool is_usual = DIVISION_BRANCHES;
  auto is_moderate = [](float value) {
    return (fabs(value) >= 0x1p-60f) & (fabs(value) <= 0x1p60f);
  };
  auto reciprocals = each(
      site,
      [&](float b) {
        is_usual &= is_moderate(b);
        float guess = normal_reciprocal(b);
        return fmaf(fmaf(-b, guess, 1), guess, guess);
      },
      bs);
  auto results = each(
      site,
      [&](float a, float b, float reciprocal) {
        is_usual &= is_moderate(a) | (a == 0);
        float guess = a * reciprocal;
        return a == 0 ? guess : fmaf(fmaf(-b, guess, a), reciprocal, guess);
      },
      as, bs, reciprocals);
  if (!is_usual)
    results = each(
        site, [](float a, float b) { return a / b; }, as, bs);
  return results;
}
