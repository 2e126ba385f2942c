// The parts of a scan that stay within a wave. The whole wave must come to each.

// Scans SIZE threads that lie SPACING apart, in the order of their ranks, which rise or fall with
// their numbers. Leaves in `total` that up to this thread's own, and gives the total before it.
template <int SIZE, int SPACING, class Total> DEV Total scan_in_wave(Total &total, u32 rank) {
  if constexpr (SIZE == 1) return Total::none();
  auto earlier_by = [&](u32 distance) {
    return exchanged(total, (rank ^ (rank - distance) % SIZE) * SPACING);
  };
  _Pragma("unroll") for (u32 distance = 1; distance < SIZE; distance *= 2) {
    Total joined = Total::join(earlier_by(distance), total);
    if (rank >= distance) total = joined;
  }
  Total before = earlier_by(1);
  return rank ? before : Total::none();
}

// A wave's stretch of memory is quickest to move when its threads take turns, a site each, and
// quickest to scan when each has neighbouring ITEMS. These are the two ways to deal it out, which
// meet in shared memory. Each holds groups of GROUP neighbouring values.
template <int LANES> struct Striped {
  static constexpr int GROUP = LANES, THREAD_STEP = LANES, GROUP_STEP = WAVE * LANES;
};
template <int ITEMS> struct Blocked {
  static constexpr int GROUP = 4, THREAD_STEP = ITEMS, GROUP_STEP = 4;
};

template <class Bits, int ITEMS> struct Staging {
  // 16 spare bytes after each 128 keep threads that lie a power of two apart off each other's
  // banks.
  static constexpr int LINE = 128 / sizeof(Bits), SPARE = ITEMS & (ITEMS - 1) ? 0 : LINE / 8;
  static DEV u32 padded(u32 place) { return place + place / LINE * SPARE; }

  static DEV Bits *of_wave() {
    __shared__ Pack<Bits, 4> room[THREADS * ITEMS / LINE * (LINE + SPARE) / 4];
    return (Bits *)room + padded(threadIdx.x / WAVE * WAVE * ITEMS);
  }

  template <class Deal> static DEV Pack<Bits, Deal::GROUP> &group(int number) {
    Bits *first = of_wave() + padded(threadIdx.x % WAVE * Deal::THREAD_STEP);
    return *(Pack<Bits, Deal::GROUP> *)(first + padded(number * Deal::GROUP_STEP));
  }
};

template <class From, class To, class T, int ITEMS> DEV void deal_anew(Values<T, ITEMS> &values) {
  typedef typename Unsigned<sizeof(T)>::Type Bits;
  typedef Staging<Bits, ITEMS> Room;
  UNROLLED (number, ITEMS / From::GROUP) {
    Pack<Bits, From::GROUP> group;
    UNROLLED (i, From::GROUP) group.word[i] = bit_cast<Bits>(values.at[number * From::GROUP + i]);
    Room::template group<From>(number) = group;
  }
  wave_barrier();
  UNROLLED (number, ITEMS / To::GROUP) {
    auto group = Room::template group<To>(number);
    UNROLLED (i, To::GROUP) values.at[number * To::GROUP + i] = bit_cast<T>(group.word[i]);
  }
  wave_barrier();
}

// Room for a wave's sites, which lie in the order of memory. The threads of a seat are SPACING
// neighbours, and a spare seat after an even number of ITEMS keeps them off each other's banks.
template <class Site, int SPACING, int ITEMS> DEV Site &seated(u32 seat, u32 item) {
  constexpr int STEP = ITEMS | 1;
  __shared__ Site room[THREADS * STEP];
  Site *own = room + threadIdx.x / WAVE * WAVE * STEP + threadIdx.x % SPACING;
  return own[(seat * STEP + item) * SPACING];
}

// The same two deals, where a site's ROWS lanes and SPACING threads lie across the rows.
template <int SPACING, int ROWS, bool TO_BLOCKED, class T, int N>
DEV void deal_across(Values<T, N> &values) {
  typedef typename Unsigned<sizeof(T)>::Type Bits;
  typedef Pack<Bits, ROWS> Site;
  constexpr int ITEMS = N / ROWS, SEATS = WAVE / SPACING;
  auto place = [](bool is_blocked, int number) -> Site & {
    u32 seat = threadIdx.x % WAVE / SPACING, striped = number * SEATS + seat;
    if (is_blocked) return seated<Site, SPACING, ITEMS>(seat, number);
    return seated<Site, SPACING, ITEMS>(0, striped + (ITEMS % 2 ? 0 : striped / ITEMS));
  };
  UNROLLED (number, ITEMS) {
    Site site;
    UNROLLED (i, ROWS) site.word[i] = bit_cast<Bits>(values.at[number * ROWS + i]);
    place(!TO_BLOCKED, number) = site;
  }
  wave_barrier();
  UNROLLED (number, ITEMS) {
    Site site = place(TO_BLOCKED, number);
    UNROLLED (i, ROWS) values.at[number * ROWS + i] = bit_cast<T>(site.word[i]);
  }
  wave_barrier();
}
