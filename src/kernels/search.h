// Binary search. A thread takes each step for several values at once, to keep loads in flight.
//
// A block takes a span of the values of one group. If a group is the values of one row, the block
// first copies the keys that the first steps can probe into a tree in shared memory, which serves a
// wave's scattered reads much sooner than a cache does.

// Node 1 is the root, and node n has the children 2n and 2n + 1.
template <class P, class Key>
DEV void plant_tree(const Args &args, const Row<P, false> &row, Key *tree) {
  for (u32 node = threadIdx.x + 1; node < 1u << P::levels(args); node += THREADS) {
    Index place = 0, open = P::length(args) + 1;
    for (u32 turn = (1u << 31 - __clz(node)) / 2; turn; turn /= 2) {
      place += node & turn ? open / 2 : 0;
      open -= open / 2;
    }
    tree[node] = row.key(place + open / 2 - 1);
  }
  __syncthreads();
}

template <class P, class Key>
DEV void search(const Args &args, Index first, Index end, const Key *tree) {
  typedef typename Keys<P>::Bits Bits;
  Index places[P::ITEMS] = {};
  const Bits *rows[P::ITEMS];
  Key keys[P::ITEMS];
  UNROLLED (i, P::ITEMS) {
    Index at = at_most(first + i * THREADS, end - 1), unused;
    rows[i] = Row<P, false>(args, P::ValuesInARow::divide(args, at, unused)).elements;
    keys[i] = Keys<P>::of(args, ((const Bits *)P::values(args))[at]);
  }
  auto passes = [&](Key probe, int i) {
    return P::passes_equals(args) ? probe <= keys[i] : probe < keys[i];
  };
  // Each value has `open` places left, from its own on.
  Index open = P::length(args) + 1;
  if constexpr (P::NODES > 1) {
    u32 nodes[P::ITEMS];
    UNROLLED (i, P::ITEMS) nodes[i] = 1;
    for (u32 level = 0; level < P::levels(args); level++, open -= open / 2) {
      UNROLLED (i, P::ITEMS) {
        bool goes_on = passes(tree[nodes[i]], i);
        places[i] += goes_on ? open / 2 : 0;
        nodes[i] = 2 * nodes[i] + goes_on;
      }
    }
  }
  for (Index half; (half = open / 2); open -= half) {
    UNROLLED (i, P::ITEMS)
      places[i] += passes(Keys<P>::of(args, rows[i][places[i] + half - 1]), i) ? half : 0;
  }
  UNROLLED (i, P::ITEMS) {
    if (first + i * THREADS < end) P::places(args)[first + i * THREADS] = places[i];
  }
}

template <class P> DEV void run(const Args &args, Index block) {
  __shared__ typename Keys<P>::Key tree[P::NODES];
  Index part, group = P::Parts::divide(args, block, part);
  Index first = group * P::group_size(args) + part * P::span(args);
  Index end = at_most(first + P::span(args), (group + 1) * P::group_size(args));
  if constexpr (P::NODES > 1) plant_tree(args, Row<P, false>(args, group), tree);
  _Pragma("unroll 1") for (first += threadIdx.x; first < end; first += P::ITEMS * THREADS)
      search<P>(args, first, end, tree);
}
