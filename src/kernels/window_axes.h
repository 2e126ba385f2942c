// The axes of a window, and where along each of them a thread's results have their taps.

// As hop_combination in core/window.h.
enum { ONLY_TAP, WEIGHTED_TAPS, MEAN_OF_TAPS, GREATEST_TAP };

DEV float rough_reciprocal(float value) { return normal_reciprocal(value); }
DEV double rough_reciprocal(double value) { return 1 / value; }

// From SLOT on lie the strides, the threads along the axis, and then the fields of Taps.
template <int KIND_NUMBER, int SLOT, bool IS_DENSE> struct Axis {
  static constexpr TapKind KIND = (TapKind)KIND_NUMBER;
  static constexpr bool DENSE = IS_DENSE; // the source and the winners have strides of 1

  static DEV Offset word(const Args &args, int field) { return args.word[SLOT + field]; }
  static DEV Offset from(const Args &args) { return DENSE ? 1 : word(args, 0); }
  static DEV Offset to(const Args &args) { return word(args, 1); }
  static DEV Offset winners(const Args &args) { return DENSE ? 1 : word(args, 2); }
  static DEV Offset numbering(const Args &args) { return word(args, 3); }
  static DEV Factor threads(const Args &args) { return factor_at(args, SLOT + 4); }
  static DEV Offset from_tap(const Args &args) { return word(args, 7); }
  static DEV Taps taps(const Args &args) {
    if constexpr (KIND == TAPS_NONE) return {KIND};
    const Factor rise = factor_at(args, SLOT + 12), one = {1, 0, 0};
    const bool is_whole = KIND < TAPS_ADAPTIVE || KIND > TAPS_CUBIC;
    return {KIND,
            word(args, 8),
            word(args, 9),
            word(args, 10),
            word(args, 11),
            KIND > TAPS_CUBIC ? one : rise,
            is_whole ? one : factor_at(args, SLOT + 15),
            word(args, 18),
            word(args, 19),
            word(args, 20),
            word(args, 21)};
  }
};

// A place along one axis of the source. One that does not exist still has a place that may be
// read, so that no load is in a branch.
struct Source {
  Offset place, readable;
  int adjacent;    // a constant to add to `readable`
  Offset unfolded; // what the tap's number adds to the offset
  bool exists;
};

// A thread has RESULTS neighbouring results along an axis, and reads LOADS groups of GROUP sources
// for them. It does so in one of the next two ways.

// Each result has its own taps, which it takes TAPS at a time, and LOOPS if there may be more. A
// TEAM of threads takes turns at them.
template <class P, class A, int RESULT_COUNT, int TAPS, bool HAS_MORE, int SHARERS>
struct OwnTaps : A {
  typedef typename P::Weight Weight;
  static constexpr int RESULTS = RESULT_COUNT, LOADS = RESULTS * TAPS, GROUP = 1;
  static constexpr int TEAM = SHARERS, TURN = TAPS * TEAM;
  static constexpr bool LOOPS = HAS_MORE, SHARES = false;
  // The compiler would work a cubic's weights out again for each row of taps, and each round.
  static constexpr bool KEEPS_WEIGHTS = A::KIND == TAPS_CUBIC && !LOOPS && TEAM == 1;

  Offset first, most_taps;
  Places places[RESULTS];
  Weight weights[KEEPS_WEIGHTS ? LOADS : 1];

  DEV void locate(const Args &args, Offset thread) {
    first = thread * RESULTS;
    most_taps = 0;
    UNROLLED (r, RESULTS) {
      places[r] = P::TRANSPOSED ? windows_of_element(A::taps(args), first + r)
                                : elements_of_window(A::taps(args), first + r);
      most_taps = higher_place(most_taps, places[r].count);
    }
    if constexpr (KEEPS_WEIGHTS)
      UNROLLED (load, LOADS)
        weights[load] = find_weight(args, source(args, 0, load).place, load / TAPS);
  }

  static DEV bool feeds(int source, int result) { return source / TAPS == result; }
  DEV bool has_result(const Args &, int) const { return true; }

  // `start` is the number of the turn's first tap.
  DEV Source source(const Args &args, Offset start, int load) const {
    const Taps taps = A::taps(args);
    const Places &own = places[load / TAPS];
    const int k = load % TAPS;
    if constexpr (A::DENSE && TAPS > 1 && TEAM == 1 && A::KIND != TAPS_DILATED) {
      const Offset length = P::TRANSPOSED ? taps.count : taps.length;
      const Offset readable = lower_place(own.first + start, length - TAPS), place = readable + k;
      const bool is_new = !LOOPS || place >= own.first + start;
      return {place, readable, k, 0, is_new && (Index)(place - own.first) < (Index)own.count};
    }
    const Offset place = place_at(own, start + k * TEAM);
    const bool exists =
        A::KIND == TAPS_NONE || P::COMBINATION == ONLY_TAP || start + k * TEAM < own.count;
    Source found = {place, exists ? place : 0, 0, 0, exists};
    if constexpr (P::UNFOLDED && A::KIND != TAPS_NONE)
      found.unfolded =
          exists ? tap_number(taps, place, first + load / TAPS) * A::from_tap(args) : 0;
    return found;
  }

  DEV Weight weight(const Args &args, Offset place, int load, int result) const {
    if constexpr (KEEPS_WEIGHTS)
      return weights[load];
    else
      return find_weight(args, place, result);
  }

  DEV Weight find_weight(const Args &args, Offset place, int result) const {
    const Taps taps = A::taps(args);
    const Offset own = first + result;
    return tap_weight(taps, P::TRANSPOSED ? place : own, P::TRANSPOSED ? own : place,
                      rough_reciprocal((Weight)(Offset)taps.run));
  }
};

// The fields of Taps, where they are small enough to be constants.
template <int RISE, int RUN, int FIRST, int LAST, int DILATION> struct Pattern {
  static constexpr int rise = RISE, run = RUN;
  static DEV int distance(int o, int i) { return RISE * o + FIRST - RUN * i; }
  static DEV bool has_tap(int o, int i) {
    return distance(o, i) < RUN && RUN * i <= RISE * o + LAST && distance(o, i) % DILATION == 0;
  }
};

// The taps repeat their pattern every PERIOD results, so a thread's results can share sources.
// Counted from the place that corresponds to its first result, those start at BEGIN, and every
// thread has the ones from 0 up to SURE. The last thread steps back to fit, and may repeat some
// results.
template <class P, class A, class Taken, int PERIOD, int RESULT_COUNT, int BEGIN, int SURE,
          int LOAD_COUNT, int AT_ONCE>
struct SharedTaps : A {
  typedef typename P::Weight Weight;
  static constexpr int RESULTS = RESULT_COUNT, LOADS = LOAD_COUNT, GROUP = AT_ONCE;
  static constexpr int ADVANCE =
      P::TRANSPOSED ? PERIOD * Taken::run / Taken::rise : PERIOD * Taken::rise / Taken::run;
  static constexpr int TEAM = 1, TURN = 1, most_taps = 1;
  static constexpr bool LOOPS = false, SHARES = true;

  Offset first, origin;
  Offset repeated; // the first results, which the thread before has too

  static DEV Index results(const Args &args) {
    return P::TRANSPOSED ? A::taps(args).length : A::taps(args).count;
  }

  DEV void locate(const Args &args, Offset thread) {
    Offset periods = thread * (RESULTS / PERIOD);
    if constexpr (A::KIND != TAPS_NONE && RESULTS > PERIOD)
      periods = lower_place(periods, (results(args) + PERIOD - 1 - RESULTS) / PERIOD);
    first = periods * PERIOD;
    repeated = thread * RESULTS - first;
    origin = periods * ADVANCE;
  }

  static DEV bool feeds(int source, int result) {
    return P::TRANSPOSED ? Taken::has_tap(BEGIN + source, result)
                         : Taken::has_tap(result, BEGIN + source);
  }

  DEV bool has_result(const Args &args, int result) const {
    if (P::STAGED && result < RESULTS - PERIOD && result < repeated) return false;
    return result <= RESULTS - PERIOD || (Index)(first + result) < results(args);
  }

  DEV Source source(const Args &args, Offset, int load) const {
    const Index length = P::TRANSPOSED ? A::taps(args).count : A::taps(args).length;
    const int step = BEGIN + load * GROUP;
    const Offset place = origin + step;
    if (step >= 0 && step + GROUP <= SURE)
      return A::DENSE ? Source{place, origin, step, 0, true} : Source{place, place, 0, 0, true};
    const bool exists = (Index)place < length;
    return {place, exists ? place : 0, 0, 0, exists};
  }

  DEV Weight weight(const Args &args, Offset place, int source, int result) const {
    const int i = P::TRANSPOSED ? result : BEGIN + source;
    const Offset element = P::TRANSPOSED ? first + result : place;
    const bool may_be_last = i >= (P::TRANSPOSED ? RESULTS - PERIOD : SURE - 1);
    return weight_at(A::KIND, Taken::distance(P::TRANSPOSED ? BEGIN + source : result, i),
                     Taken::run, (Weight)1 / Taken::run, i <= 0 && element == 0,
                     may_be_last && element == A::taps(args).length - 1);
  }
};

// What all axes together say of one of a thread's results.
template <class P> struct Result {
  Offset to, winners, own_index, first_tap_index;
  typename P::Weight size;
  bool exists;
};

struct End {
  static constexpr int COUNT = 1, RUN = 0;
  DEV Offset locate(const Args &, Offset number) { return number; }
  template <class P> DEV void describe(const Args &, int, Result<P> &) const {}
};

// A thread's place on an axis and on those inside it. It has COUNT results in each plane, of which
// every RUN lie side by side.
template <class Along, class Inner> struct Position {
  static constexpr int COUNT = Along::RESULTS * Inner::COUNT;
  static constexpr int RUN = Inner::RUN ? Inner::RUN : Along::RESULTS;
  Along along;
  Inner inner;

  // Takes the coordinates off the thread's number, and returns what is left of it.
  DEV Offset locate(const Args &args, Offset number) {
    number = inner.locate(args, number);
    const Offset outer = number / Along::threads(args);
    along.locate(args, number - outer * Along::threads(args));
    return outer;
  }

  template <class P> DEV void describe(const Args &args, int i, Result<P> &result) const {
    const Offset at = along.first + i / Inner::COUNT;
    result.to += at * Along::to(args);
    result.winners += at * Along::winners(args);
    if constexpr (P::TRANSPOSED) {
      result.own_index += at * Along::numbering(args);
    } else {
      const Taps taps = Along::taps(args);
      result.first_tap_index += elements_of_window(taps, at).first * Along::numbering(args);
      result.size *= window_size(taps, at);
    }
    if (Inner::RUN || (P::STAGED && Along::KIND != TAPS_NONE))
      result.exists &= along.has_result(args, i / Inner::COUNT);
    inner.describe(args, i % Inner::COUNT, result);
  }
};
