// The kernel for formulas that reduce a row and then use the result, such as softmax. A team of
// threads reads the row once, and holds its raw bits in registers. Each thread has SITES sites,
// which lie a team apart. The formula makes one pass over those for each round of folds, and one
// more to store.
//
// The lanes lie along the row or, if a kept axis is the fastest in memory, across neighbouring
// rows.

// One of a thread's sites. Any that would lie past the row's end repeat its last site, so that no
// load is in a branch.
template <class Site> struct Place : Site {
  int number;   // among the thread's
  u32 lanes;    // those that count
  bool is_edge; // whether it is misaligned
};

// A copy that the optimiser cannot see through. Without it, the compiler would keep a 16-bit row
// unpacked from pass to pass, in twice as many registers.
template <int PASS, class Bits, int N> DEV auto afresh(Pack<Bits, N> pack) {
  if constexpr (sizeof(Bits) < 4 && sizeof pack >= 4)
    UNROLLED (i, sizeof pack / 4) pack.word[i] = untraceable<PASS>(pack.word[i]);
  return pack;
}

template <class> struct LaneByLane;
template <class Bits, int POINTER, class F, int GROUP>
struct LaneByLane<Operand<Bits, POINTER, F, GROUP>> {
  template <class Site, class Packed>
  static DEV void write(u32 lanes, const Args &args, const Site &site, const Packed &pack) {
    auto addresses = Operand<Bits, POINTER, F, 1>::addresses(args, site);
    UNROLLED (lane, Site::LANES)
      store_if(lanes >> lane & 1, (Pack<Bits, 1> *)addresses.at[lane], pack.template part<1>(lane));
  }
};

template <class P> struct Team {
  typedef typename P::Site Site;
  typedef typename P::Held::Loaded Loaded;
  typedef Crew<P::TEAM, P::SPACING> Threads;
  static constexpr bool ALONG = P::Reduced::END > P::Kept::END;
  // Whether finding a site takes divisions.
  static constexpr bool IS_SCATTERED = ALONG && P::Reduced::END - P::Kept::END > 1;
  static constexpr int LANES = Site::LANES, OUTPUTS = ALONG ? 1 : LANES;

  const Args args; // Through a reference, AMD's compiler forgets that the pointers are global.
  IndexCheck &check;
  Threads crew;
  Meeting<Threads> meeting;
  Index tile, row;
  Site origin;
  bool exists;
  Skew<P> skew = {};
  Index length; // in whole sites
  u32 member = Threads::member(), earlier_leavers;
  Loaded held[P::SITES];
  Values<typename P::Partial, LANES> column_sums[most(P::COLUMN_SUMS, 1)][P::SITES];

  DEV Team(const Args &args, IndexCheck &check, Index part) : args(args), check(check) {
    meeting.part = part;
    meeting.parts = 1;
    if constexpr (P::SPLIT) meeting.parts = P::parts(args);
    UNROLLED (k, P::COLUMN_SUMS)
      UNROLLED (v, P::SITES) column_sums[k][v] = {};
  }

  // A tile is the rows that a block takes at once.
  DEV void move_to(Index next_tile) {
    tile = next_tile;
    row = (tile * Threads::GROUPS + crew.group()) * P::SPACING + crew.column();
    exists = row < P::rows(args);
    origin = {};
    origin.template locate<typename P::Kept>(args, at_most(row, P::rows(args) - 1) * OUTPUTS);
    length = P::length(args);
    if constexpr (P::SKEWED) {
      skew = Skew<P>::of(args, origin);
      length = skew.sites;
    }
    if constexpr (P::SPLIT) {
      meeting.room = P::mailbox(args) + (u64)tile * P::room_words(args);
      meeting.words_used = 0;
    }
  }

  DEV Index number_of(Index part, int v) const {
    return (v * meeting.parts + part) * P::TEAM + member;
  }

  // The team's last two places take the edges of a SKEWED row.
  DEV Place<Site> place(Index part, int v) const {
    Place<Site> at = {origin, v, ~0u, false};
    Index number = number_of(part, v);
    if (P::GUARDED && v >= P::SITES - 1 - P::SKEWED) {
      at.lanes = number < length ? ~0u : 0;
      number = at_most(number, length - 1);
    }
    Index first = ALONG ? skew.head + number * LANES : number;
    if (P::SKEWED && v == P::SITES - 1) {
      Index from_end = meeting.parts * P::TEAM - 1 - number_of(part, 0);
      at.is_edge = from_end < 2;
      if (at.is_edge) first = skew.edge_start(args, from_end);
      if (at.is_edge) at.lanes = skew.edge_lanes(args, from_end);
    }
    at.template locate<typename P::Reduced>(args, first);
    return at;
  }

  DEV Loaded load(const Place<Site> &at) const {
    if constexpr (P::SKEWED)
      if (at.is_edge) return bit_cast<Loaded>(P::Edge::load(args, at, check));
    return P::Held::load(args, at, check);
  }

  template <class Total, class... V>
  static DEV auto terms(const Place<Site> &at, const V &...values) {
    Values<Total, OUTPUTS> totals;
    if constexpr (ALONG)
      totals.at[0] = Total::of(P::SKEWED && at.number == P::SITES - 1 ? at.lanes : ~0u,
                               for_all_lanes(at, values)...);
    else
      UNROLLED (lane, LANES) totals.at[lane] = Total::of(~0u, value_of_lane(at, values, lane)...);
    return totals;
  }

  template <class T, int N>
  static DEV Values<T, 1> value_of_lane(const Site &site, const Values<T, N> &values, int lane) {
    return {{site.of_lane(values, lane)}};
  }

  template <class Totals> static DEV void add(Totals &totals, const Place<Site> &at, Totals terms) {
    auto joined = at.number ? totals : terms;
    if (at.number) join_each(joined, terms);
    UNROLLED (i, OUTPUTS) totals.at[i] = at.lanes ? joined.at[i] : totals.at[i];
  }

  // The site for what has one value in each row.
  DEV auto row_site() const {
    typename P::Once::Site site = {};
    site.position = origin.position;
    UNROLLED (axis, Site::AXES) site.start[0][axis] = origin.start[0][axis];
    return site;
  }

  DEV void load_row() {
    UNROLLED (v, P::SITES) held[v] = load(place(meeting.part, v));
    // NVIDIA's assembler would put some loads off until it has used the others. It moves no load
    // past a barrier, and no arithmetic into a loop, even one that never repeats.
    if constexpr (IS_SCATTERED && P::SPLIT) {
      do __syncthreads();
      while (!P::rows(args));
    }
  }

  // Prefetches a later tile.
  DEV void look_ahead() const {
    if constexpr (P::LOOKS_AHEAD) {
      if (tile + P::ahead(args) >= P::tiles(args)) return;
      Team later(args, check, meeting.part);
      later.move_to(tile + P::ahead(args));
      UNROLLED (v, P::SITES) P::prefetch_points(args, later.place(meeting.part, v));
      P::prefetch_once(args, later.origin);
    }
  }

  // Returns the totals of the whole row. Every thread of the block must call this.
  template <class Total, class Terms> DEV auto fold(Terms terms_at) {
    auto totals = no_totals<Total, OUTPUTS>();
    UNROLLED (v, P::SITES) {
      auto at = place(meeting.part, v);
      add(totals, at, terms_at(at, held[v]));
    }
    if constexpr (!P::SPLIT)
      crew.share(totals);
    else
      meeting.meet(crew, totals, [&](Index other) {
        auto theirs = no_totals<Total, OUTPUTS>();
        _Pragma("unroll 1") for (int v = 0; v < P::SITES; v++) {
          auto at = place(other, v);
          add(theirs, at, terms_at(at, load(at)));
        }
        return theirs;
      });
    return totals;
  }

  // The last pass.
  template <class Stores> DEV void finish(Stores stores_at) {
    if constexpr (P::SPLIT) earlier_leavers = threadIdx.x ? 0 : meeting.leave();
    if constexpr (IS_SCATTERED)
      member = untraceable<0>(member); // or each site's offset is held too
    UNROLLED (v, P::SITES) stores_at(place(meeting.part, v), held[v]);
    if constexpr (P::SPLIT)
      if (threadIdx.x < WAVE) meeting.clear_if(earlier_leavers == meeting.parts - 1);
  }

  template <class To, class Dtype, class V>
  DEV void write_points(const Place<Site> &at, const V &values) const {
    auto pack = encode<Dtype>(for_all_lanes(at, values));
    To::write_if(exists && at.lanes && !at.is_edge, args, at, pack);
    if constexpr (P::SKEWED)
      if (at.is_edge) LaneByLane<To>::write(exists ? at.lanes : 0, args, at, pack);
  }

  template <class To, class Dtype, class V> DEV void write_once(const V &values) const {
    bool leads = exists && number_of(meeting.part, 0) == 0;
    To::write_if(leads, args, row_site(), encode<Dtype>(for_all_lanes(row_site(), values)));
  }

  template <int K, class V> DEV void add_to_columns(const Place<Site> &at, const V &values) {
    UNROLLED (lane, LANES) {
      auto &sum = column_sums[K][at.number].at[lane];
      sum = exists ? sum + at.of_lane(values, lane) : sum;
    }
  }

  // Writes the sum of each STRETCH neighbouring sites, for a later launch to add up.
  template <int K, int STRETCH, class V>
  DEV void sum_stretches(const Place<Site> &at, const V &values) const {
    typename P::Partial sum = at.of_lane(values, 0);
    UNROLLED (lane, LANES - 1) sum += at.of_lane(values, lane + 1);
    _Pragma("unroll") for (int partner = 1; partner < STRETCH; partner *= 2) sum +=
        exchanged(sum, partner);
    Index number = number_of(meeting.part, at.number);
    u64 first = (u64)(K * P::rows(args) + row) * (length / STRETCH);
    store_if(exists && at.lanes && number % STRETCH == 0,
             P::partials(args) + first + number / STRETCH, sum);
  }

  // Each block writes its column sums to a layer of its own, for a later launch to add up.
  DEV void write_column_sums(Index layer) {
    typedef typename P::Partial Sum;
    struct alignas(least(sizeof(Sum) * LANES, 16)) Sums : Values<Sum, LANES> {};
    UNROLLED (k, P::COLUMN_SUMS) {
      UNROLLED (v, P::SITES) {
        Sums sums = {column_sums[k][v]};
        if constexpr (Threads::GROUPS > 1) {
          __shared__ Sum posted[LANES][THREADS];
          __syncthreads();
          UNROLLED (lane, LANES) posted[lane][threadIdx.x] = sums.at[lane];
          __syncthreads();
          if (crew.group()) continue;
          for (int other = P::TEAM; other < THREADS; other += P::TEAM)
            UNROLLED (lane, LANES) sums.at[lane] += posted[lane][threadIdx.x + other];
        }
        u64 size = P::SKEWED ? P::length(args) : P::length(args) * LANES;
        auto at = place(meeting.part, v);
        Sum *first = P::partials(args) + (k * P::stride(args) + layer) * size + at.position;
        if constexpr (P::SKEWED)
          UNROLLED (lane, LANES) store_if(at.lanes >> lane & 1, first + lane, sums.at[lane]);
        else if (at.lanes)
          *(Sums *)first = sums;
      }
    }
  }
};

template <class P> DEV void run(const Args &args, Index block) {
  Index part = 0;
  if constexpr (P::SPLIT) block = P::Parts::divide(args, block, part);
  IndexCheck check = {args};
  Team<P> team(args, check, part);
  Index tile = block;
  bool has_more = false;
  _Pragma("unroll 1") do {
    team.move_to(tile);
    auto once = P::Once::load(args, team.row_site(), check);
    team.load_row();
    team.look_ahead();
    P::compute(args, team, team.row_site(), once, check);
    if constexpr (P::COLUMN_SUMS > 0) has_more = (tile += P::stride(args)) < P::tiles(args);
  }
  while (has_more)
    ;
  if constexpr (P::COLUMN_SUMS > 0) team.write_column_sums(block);
}
