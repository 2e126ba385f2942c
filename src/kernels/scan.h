// The scan skeleton. A block takes a strip of rows, with a TEAM of threads for each row or, where
// lanes lie across the rows, for each vector of rows. Each thread has ITEMS neighbouring elements
// of its row, and a tile is what the block's threads have together.
//
// A team's threads lie SPACING apart, and so many teams side by side make a bundle. If the tensor
// IS_NARROW, each bundle takes one whole run of the innermost axis, and may have teams to spare.

// How a row's tiles follow each other: it has only one, a block walks along all of them, or each
// has a block that looks back.
enum { WHOLE, WALKED, CHAINED };

// A scan's results at all the sites of a thread.
template <class T, int N> struct Scanned {
  Values<T, N> values;
  Values<Index, N> places;
};

template <int LANES, class T, int N> DEV auto of_site(const Values<T, N> &all, int site) {
  Values<T, LANES> values;
  UNROLLED (lane, LANES) values.at[lane] = all.at[site * LANES + lane];
  return values;
}

template <class T, int N, int LANES>
DEV void set_site(Values<T, N> &all, int site, const Values<T, LANES> &values) {
  UNROLLED (lane, LANES) all.at[site * LANES + lane] = values.at[lane];
}

template <class P> struct ScanTile {
  typedef typename P::Site Site;
  static constexpr bool IS_ALONG = P::Reduced::END > P::Kept::END;
  static constexpr int TEAM = P::TEAM, ITEMS = P::ITEMS, LANES = Site::LANES;
  static constexpr int TEAMS = THREADS / TEAM, SPACING = P::SPACING;
  static constexpr int ROWS = IS_ALONG ? 1 : LANES; // of a team
  static constexpr int VALUES = ITEMS * ROWS, SITES = VALUES / LANES, LENGTH = TEAM * ITEMS;
  static constexpr int SEATS = most(WAVE / SPACING, 1); // for each of a bundle's teams, in a wave
  static constexpr int IN_WAVE = least(SEATS, TEAM);    // of a team's threads
  static constexpr bool IS_STRIPED = IS_ALONG || P::IS_NARROW;

  const Args &args;
  Index strip, turn;
  Carry<typename P::Total> carries[IN_WAVE == TEAM ? ROWS : 1];

  static DEV u32 team() { return threadIdx.x / (TEAM * SPACING) * SPACING + threadIdx.x % SPACING; }
  static DEV u32 member() { return threadIdx.x / SPACING % TEAM; }

  DEV Index start(Index of_turn) const {
    if constexpr (P::COURSE == WHOLE)
      return 0;
    else
      return (P::REVERSED ? P::last_turn(args) - of_turn : of_turn) * LENGTH;
  }

  // A site past the end repeats one that exists, so that no load is in a branch.
  DEV Site site(int number, Index of_turn, bool &exists) const {
    u32 own_team = team(), offset = member() * ITEMS + number;
    if constexpr (IS_STRIPED) {
      u32 in_wave = (number * SEATS + threadIdx.x % WAVE / SPACING) * (LANES / ROWS);
      if constexpr (TEAM >= SEATS) {
        offset = member() / SEATS * SEATS * ITEMS + in_wave;
      } else {
        u32 bundle = threadIdx.x / WAVE * (SEATS / TEAM) + in_wave / LENGTH;
        own_team = bundle * SPACING + threadIdx.x % SPACING;
        offset = in_wave % LENGTH;
      }
    }
    Index row = (strip * TEAMS + own_team) * ROWS, along = start(of_turn) + offset;
    exists = along <= P::last_start(args);
    if constexpr (P::IS_NARROW) {
      Index column = threadIdx.x % SPACING * ROWS,
            bundle = strip * (TEAMS / SPACING) + own_team / SPACING;
      row = bundle * P::width(args) + at_most(column, P::width(args) - ROWS);
      exists &= column < P::width(args);
    }
    exists &= row <= P::last_row(args);
    Site site;
    P::Kept::locate(args, at_most(row, P::last_row(args)), site.start[0]);
    site.start[0][P::Reduced::END - 1] = at_most(along, P::last_start(args));
    return site;
  }

  // Through the member `args`, hipRTC would not see that the addresses are global ones.
  DEV auto load(const Args &given, Index of_turn, IndexCheck &check) const {
    Values<typename P::Loaded, SITES> loaded;
    bool exists;
    UNROLLED (number, SITES)
      loaded.at[number] = P::load(given, site(number, of_turn, exists), check);
    return loaded;
  }

  DEV void fetch_early() const {
    bool exists;
    UNROLLED (number, SITES) P::prefetch_site(args, site(number, turn, exists));
  }

  // For a team of several waves. One thread for each row, with its helpers if it looks back, scans
  // the totals of the row's waves.
  template <class Total>
  DEV void add_earlier_waves(u32 rank, const Total (&totals)[ROWS], Total (&before)[ROWS]) {
    constexpr int WAVES = TEAM / IN_WAVE, COLUMNS = TEAMS * ROWS, FAN = 1 << P::FAN_BITS;
    __shared__ Total posted[WAVES][COLUMNS], earlier[WAVES][COLUMNS];
    if (rank % IN_WAVE == IN_WAVE - 1)
      UNROLLED (row, ROWS) posted[rank / IN_WAVE][row * TEAMS + team()] = totals[row];
    __syncthreads();
    if (threadIdx.x < COLUMNS * FAN) {
      u32 column = threadIdx.x / FAN;
      bool leads = threadIdx.x % FAN == 0;
      Total total = posted[0][column];
      UNROLLED (wave, WAVES - 1) {
        if (leads) earlier[wave + 1][column] = total;
        total = Total::join(total, posted[wave + 1][column]);
      }
      // The first wave has none before it, so its place serves for the earlier tiles.
      if constexpr (P::COURSE == WALKED) earlier[0][column] = carries[0].pass(total);
      if constexpr (P::COURSE == CHAINED) {
        total = look_back<P, COLUMNS>(args, strip, turn, total);
        if (leads) earlier[0][column] = total;
      }
    }
    __syncthreads();
    UNROLLED (row, ROWS) {
      auto precede = [&](u32 wave, u32 threads_between) {
        Total first = earlier[wave][row * TEAMS + team()];
        before[row] = threads_between ? Total::join(first, before[row]) : first;
      };
      if (rank >= IN_WAVE) precede(rank / IN_WAVE, rank % IN_WAVE);
      if constexpr (P::COURSE != WHOLE) precede(0, rank);
    }
  }

  // Takes each thread's totals, and gives those of all that comes before them in their rows.
  template <bool REVERSED, class Total>
  DEV void scan_team(Total (&totals)[ROWS], Total (&before)[ROWS]) {
    u32 rank = REVERSED ? TEAM - 1 - member() : member();
    UNROLLED (row, ROWS) before[row] = scan_in_wave<IN_WAVE, SPACING>(totals[row], rank % IN_WAVE);
    if constexpr (IN_WAVE < TEAM) {
      add_earlier_waves(rank, totals, before);
    } else if constexpr (P::COURSE == WALKED) {
      UNROLLED (row, ROWS) {
        if constexpr (TEAM > 1) totals[row] = exchanged(totals[row], (rank ^ (TEAM - 1)) * SPACING);
        Total first = carries[row].pass(totals[row]);
        before[row] = rank ? Total::join(first, before[row]) : first;
      }
    }
  }

  // From the order of the sites to that of the items, or back.
  template <bool TO_ITEMS, class T> static DEV void deal(Values<T, VALUES> &values) {
    if constexpr (P::IS_NARROW && SITES > 1)
      deal_across<SPACING, ROWS, TO_ITEMS>(values);
    else if constexpr (IS_ALONG && SITES > 1 && TO_ITEMS)
      deal_anew<Striped<LANES>, Blocked<ITEMS>>(values);
    else if constexpr (IS_ALONG && SITES > 1)
      deal_anew<Blocked<ITEMS>, Striped<LANES>>(values);
  }

  template <class Total, bool REVERSED, bool EXCLUSIVE, class T>
  DEV auto scan(Values<T, VALUES> as, Values<T, VALUES> bs) {
    deal<true>(as);
    if constexpr (Total::PAIRS) deal<true>(bs);
    auto item = [](int k) { return REVERSED ? ITEMS - 1 - k : k; };
    Index first = start(turn) + member() * ITEMS, end = P::last_start(args) + LANES / ROWS;
    auto own = [&](int k, int row) {
      int at = item(k) * ROWS + row;
      // Going forwards, what lies past the end comes last, and reaches no result.
      bool counts = !REVERSED || first + item(k) < end;
      return counts ? Total::of(as.at[at], bs.at[at], first + item(k)) : Total::none();
    };
    Total totals[ROWS], before[ROWS];
    UNROLLED (row, ROWS) {
      totals[row] = own(0, row);
      UNROLLED (k, ITEMS - 1) totals[row] = Total::join(totals[row], own(k + 1, row));
    }
    scan_team<REVERSED>(totals, before);

    Scanned<T, VALUES> results;
    UNROLLED (row, ROWS) {
      Total total = before[row], mine;
      UNROLLED (k, ITEMS) {
        Total previous = total;
        // A large sum rounds only once more. Other totals take fewer registers by running on.
        mine = k ? Total::join(mine, own(k, row)) : own(0, row);
        total = Total::IS_SUM ? Total::join(before[row], mine) : Total::join(total, own(k, row));
        results.values.at[item(k) * ROWS + row] = (EXCLUSIVE ? previous : total).result();
        if constexpr (Total::LOCATES) results.places.at[item(k) * ROWS + row] = total.place;
      }
    }
    deal<false>(results.values);
    if constexpr (Total::LOCATES) deal<false>(results.places);
    return results;
  }
};

template <class P> DEV ScanTile<P> tile_of(const Args &args, Index number) {
  ScanTile<P> tile = {args, number, 0};
  if constexpr (P::COURSE == CHAINED) tile.turn = P::Strips::divide(args, number, tile.strip);
  return tile;
}

template <class P> DEV void run(const Args &args, Index number) {
  if constexpr (P::COURSE == CHAINED) number = draw_ticket(P::board(args));
  auto tile = tile_of<P>(args, number);
  IndexCheck check = {args};
  auto loaded = tile.load(args, tile.turn, check);
  // A later block's loads keep memory busy while this one waits for others, or computes.
  if constexpr (P::PREFETCHES)
    if (number < P::prefetching_blocks(args))
      tile_of<P>(args, number + P::lead(args)).fetch_early();
  if constexpr (P::COURSE == WALKED) {
    // The next tile's loads are in flight while this one is scanned.
    _Pragma("unroll 1") for (; tile.turn <= P::last_turn(args); tile.turn++) {
      auto current = loaded;
      if (tile.turn < P::last_turn(args)) loaded = tile.load(args, tile.turn + 1, check);
      P::compute(args, tile, current, check);
    }
  } else {
    P::compute(args, tile, loaded, check);
  }
}
