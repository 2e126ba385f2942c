// Sorts short rows on chip, by Batcher's bitonic network. A team of threads takes each row, and
// each thread holds ITEMS neighbouring places of it.
//
// Two sorted runs merge in steps. The first compares each place with its mirror image, and the
// others with the place at half the distance before.

// Divides numbers of up to 15 bits. Unlike a Divisor, it is the same kernel for every divisor.
template <int SLOT> struct Reciprocal {
  static DEV u32 divide(const Args &args, u32 dividend) {
    return multiply_high(2 * dividend, (u32)args.word[SLOT]);
  }
};

// Picks by the word, since a choice between two structs may go through memory.
template <class T> DEV T either(bool is_first, T first, T second) {
  if constexpr (sizeof(T) == 16)
    return {is_first ? first.high : second.high, is_first ? first.low : second.low};
  else if constexpr (sizeof(T) == 12)
    return {is_first ? first.high : second.high, is_first ? first.middle : second.middle,
            is_first ? first.low : second.low};
  else
    return {is_first ? first.word : second.word};
}

// Compares each place with the one that differs from it in the bits of MASK.
template <int MASK, class T, int N> DEV void compare_own(T (&items)[N]) {
  UNROLLED (i, N) {
    if (i > (i ^ MASK)) continue;
    T a = items[i], b = items[i ^ MASK];
    items[i] = either(b < a, b, a);
    if constexpr (sizeof(T) == 8) // or the compiler would compare again
      items[i ^ MASK] = {a.word ^ b.word ^ items[i].word};
    else
      items[i ^ MASK] = either(b < a, a, b);
  }
}

template <int DISTANCE, class T, int N> DEV void finish_merge(T (&items)[N]) {
  if constexpr (DISTANCE > 0) {
    compare_own<DISTANCE>(items);
    finish_merge<DISTANCE / 2>(items);
  }
}

template <int RUN, class T, int N> DEV void sort_own(T (&items)[N]) {
  if constexpr (RUN > 1) {
    sort_own<RUN / 2>(items);
    compare_own<RUN - 1>(items);
    finish_merge<RUN / 4>(items);
  }
}

// The same between threads that are about `distance` apart. Other waves are met in `shared`.
template <bool MIRRORS, class T, int N>
DEV void compare_with_partner(T (&items)[N], u32 distance, T *shared) {
  u32 mask = MIRRORS ? 2 * distance - 1 : distance;
  bool is_later = threadIdx.x & distance;
  auto keep = [&](int i, T theirs) {
    items[i] = either((theirs < items[i]) != is_later, theirs, items[i]);
  };
  if (distance < WAVE) {
    UNROLLED (i, N / 2) {
      T a = exchanged(items[i], mask), b = exchanged(items[N - 1 - i], mask);
      keep(i, MIRRORS ? b : a);
      keep(N - 1 - i, MIRRORS ? a : b);
    }
  } else {
    UNROLLED (i, N) shared[i * THREADS + threadIdx.x] = items[i];
    __syncthreads();
    UNROLLED (i, N) keep(i, shared[(MIRRORS ? N - 1 - i : i) * THREADS + (threadIdx.x ^ mask)]);
    __syncthreads();
  }
}

template <class P> DEV void run(const Args &args, Index block) {
  typedef Ranked<P::RANKED_BYTES> Item;
  constexpr int ITEMS = P::ITEMS;
  __shared__ Item shared[THREADS * ITEMS];
  u32 team_bits = P::team_bits(args), team = 1 << team_bits, member = threadIdx.x & (team - 1);
  Index first_row = block * (THREADS >> team_bits), length = P::length(args);
  Index rows = at_most<Index>(P::rows(args) - first_row, THREADS >> team_bits);

  // The items may start in any order, so neighbouring threads read neighbouring elements.
  Item items[ITEMS];
  Row<P> own(args, first_row + at_most<Index>(threadIdx.x >> team_bits, rows - 1));
  UNROLLED (i, ITEMS) {
    Index position = own.position(at_most<Index>(member + i * team, length - 1));
    items[i] =
        either(member + i * team < length, Item::of(own.key(position), position), Item::last());
  }

  sort_own<ITEMS>(items);
  _Pragma("unroll 1") for (u32 run = 1; run < team; run *= 2) {
    compare_with_partner<true>(items, run, shared);
    _Pragma("unroll 1") for (u32 distance = run / 2; distance; distance /= 2) {
      compare_with_partner<false>(items, distance, shared);
    }
    finish_merge<ITEMS / 2>(items);
  }

  // Threads whose items start in the same bank lay them down in different orders.
  constexpr u32 ROUND = most(128 / alignof(Item), ITEMS);
  UNROLLED (i, ITEMS)
    shared[threadIdx.x * ITEMS + (i ^ threadIdx.x / (ROUND / ITEMS) % ITEMS)] = items[i];
  __syncthreads();
  _Pragma("unroll 4") for (Index at = threadIdx.x; at < rows * P::kept(args); at += THREADS) {
    Index row = P::Kept::divide(args, at), place = at - row * P::kept(args);
    auto sorted = [&](u32 rank) {
      u32 slot = ((u32)row << team_bits) * ITEMS + rank;
      return shared[slot ^ slot / ROUND % ITEMS];
    };
    u32 rank = P::first(args) + place;
    if constexpr (P::NAN_WINS) {
      for (u32 last = length; last-- && sorted(last).key() == Keys<P>::GREATEST;) rank = last;
    }
    Item item = sorted(rank);
    Row<P>(args, first_row + row)
        .write_result(first_row * P::kept(args) + at, item.key(), item.position());
  }
}
