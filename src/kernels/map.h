// The kernel for a map. A thread takes VECTORS sites, and has all of their loads in flight at once.
// The sites lie a block apart. If they are STACKED, they instead differ only in the outermost
// coordinate, and whatever does not depend on that is loaded and computed once for all of them.
//
// A thread that has too few sites repeats one without storing it, so that no load is in a branch.

// Returns whether the thread has a site `v`.
template <class P> DEV bool locate(const Args &args, Index block, int v, typename P::Site &site) {
  Index number = (P::STACKED ? block : block * P::VECTORS + v) * THREADS + threadIdx.x;
  bool exists = true;
  if constexpr (P::GUARDED) { // the last block is not full
    exists = number < P::count(args);
    number = at_most(number, P::count(args) - 1);
  }
  site.template locate<typename P::Kept>(args, P::start(args) + number * P::Site::LANES);
  if constexpr (P::STACKED) {
    exists &= site.position + v * P::stride(args) < P::end(args);
    site.position += exists ? v * P::stride(args) : 0;
    UNROLLED (run, P::Site::RUNS) site.start[run][0] += exists ? v * P::layers(args) : 0;
  }
  return exists;
}

template <class P>
DEV void finish_site(bool exists, const Args &args, const typename P::Site &site,
                     const typename P::Loaded &loaded, IndexCheck &check) {
  if constexpr (P::HAS_STORES)
    P::store(exists, args, site, loaded, check);
  else
    P::Output::write_if(exists, args, site, P::compute(args, site, loaded, check));
}

template <class P> DEV void map_sites(const Args &args, Index block) {
  if constexpr (P::STACKED) { // blocks at the same place of different layers run together
    Index pass, place = P::Passes::divide(args, block, pass);
    block = pass * P::pass_blocks(args) + place;
  }
  IndexCheck check = {args};
  typename P::Site sites[P::VECTORS];
  typename P::Loaded loaded[P::VECTORS];
  bool exists[P::VECTORS];
  UNROLLED (v, P::VECTORS) {
    exists[v] = locate<P>(args, block, v, sites[v]);
    loaded[v] = P::load(args, sites[v], check);
  }
  UNROLLED (v, P::VECTORS) finish_site<P>(exists[v], args, sites[v], loaded[v], check);
}

template <class P> DEV auto site_at(const Args &args, Index row, Index column) {
  typename P::Site site;
  P::Kept::Outer::locate(args, row, site.start[0]);
  site.start[0][P::Site::AXES - 1] = column;
  site.position = row * P::columns(args) + column;
  return site;
}

// The same with the last two coordinates swapped, so that the lanes run down a column.
template <class P> DEV auto turned_site_at(const Args &args, Index row, Index column) {
  constexpr int LAST = P::Site::AXES - 1;
  typename P::Turned::Site site;
  P::Kept::Outer::locate(args, row, site.start[0]);
  site.start[0][LAST] = site.start[0][LAST - 1];
  site.start[0][LAST - 1] = column;
  return site;
}

// The strategy for a transposed input. A block reads that input down the columns of a tile of TILE
// rows, and transposes it in shared memory. Everything else goes along the rows. Both sides of a
// tile are a whole number of sites long.
//
// Writing only part of a memory sector is slow. So each row of a tile may move back to the start of
// its sector, by less than SKEW columns, and the tile reads those columns too.
template <class P> DEV void map_tile(const Args &args, Index block) {
  constexpr int LANES = P::Site::LANES, HEIGHT = P::TILE,
                WIDTH = P::VECTORS * THREADS * LANES / HEIGHT;
  constexpr int DOWN = HEIGHT / LANES, ALONG = WIDTH / LANES; // sites
  constexpr int READS = P::VECTORS + P::SKEW * DOWN / THREADS;
  Index left, top = P::Along::divide(args, block, left) * HEIGHT;
  left = left * WIDTH - P::SKEW;

  IndexCheck check = {args};
  typename P::Turned::Loaded turned[READS];
  u32 down = threadIdx.x % DOWN * LANES;
  auto column_of = [](int v) -> u32 { return threadIdx.x / DOWN + v * (THREADS / DOWN); };
  UNROLLED (v, READS) {
    auto site = turned_site_at<P>(args, at_most(top + down, P::rows(args) - LANES),
                                  at_most(left + column_of(v), P::columns(args) - 1));
    turned[v] = P::Turned::load(args, site, check);
  }
  typename P::Site sites[P::VECTORS];
  typename P::Loaded loaded[P::VECTORS];
  u32 along[P::VECTORS];
  auto row_of = [](int v) -> u32 { return threadIdx.x / ALONG + v * (THREADS / ALONG); };
  UNROLLED (v, P::VECTORS) {
    Index row = at_most(top + row_of(v), P::rows(args) - 1);
    along[v] = threadIdx.x % ALONG * LANES + P::SKEW;
    if constexpr (P::SKEW > 0) {
      auto start = P::Output::addresses(args, site_at<P>(args, row, 0)).at[0];
      along[v] -= (u64)start / sizeof *start % P::SKEW;
    }
    sites[v] = site_at<P>(args, row, at_most(left + along[v], P::columns(args) - LANES));
    loaded[v] = P::load(args, sites[v], check);
  }

  typedef decltype(P::Turned::of(turned[0]).template part<1>(0)) Element;
  // Padded across the banks.
  __shared__ Element tile[WIDTH + P::SKEW][HEIGHT + most(4 / sizeof(Element), 1)];
  UNROLLED (v, READS) {
    UNROLLED (lane, LANES)
      tile[column_of(v)][down + lane] = P::Turned::of(turned[v]).template part<1>(lane);
  }
  __syncthreads();
  UNROLLED (v, P::VECTORS) {
    P::given(loaded[v]) = {};
    UNROLLED (lane, LANES) P::given(loaded[v]).put(lane, tile[along[v] + lane][row_of(v)]);
    bool exists = top + row_of(v) < P::rows(args) && left + along[v] < P::columns(args);
    finish_site<P>(exists, args, sites[v], loaded[v], check);
  }
}

template <class P> DEV void run(const Args &args, Index block) {
  if constexpr (P::TILE > 0)
    map_tile<P>(args, block);
  else
    map_sites<P>(args, block);
}
