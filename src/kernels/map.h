// The map skeleton. A thread takes VECTORS sites, and has all of their loads in flight at once.
// Sites are dealt to threads in one of three ways:
//
//   in order  a thread's sites lie a block apart
//   STACKED   they differ in the outermost coordinate alone, so that what does not depend on it is
//             loaded and computed once for all of them
//   BANDED    neighbouring threads go down a band of that many rows before they go along it, so
//             that a wave's reads of a transposed tensor lie together
//
// A thread with too few sites repeats one and does not store it, so that no load is in a branch.
template <class P> DEV bool locate(const Args &args, Index block, int v, typename P::Site &site) {
  constexpr int LANES = P::Site::LANES;
  Index number = (P::STACKED ? block : block * P::VECTORS + v) * THREADS + threadIdx.x;
  bool exists = true;
  if constexpr (P::BANDED > 0) {
    // A row has the sites that start in it.
    Index along,
        row = P::Along::divide(args, number / P::BANDED, along) * P::BANDED + number % P::BANDED;
    row = at_most(row, P::rows(args));
    number = (row * P::row_size(args) + LANES - 1) / LANES + along;
    exists = number * LANES < (row + 1) * P::row_size(args);
  }
  exists &= number < P::count(args);
  site.template locate<typename P::Kept>(args, P::start(args) +
                                                   at_most(number, P::count(args) - 1) * LANES);
  if constexpr (P::STACKED) {
    exists &= site.position + v * P::stride(args) < P::end(args);
    site.position += exists ? v * P::stride(args) : 0;
    UNROLLED (run, P::Site::RUNS) site.start[run][0] += exists ? v * P::layers(args) : 0;
  }
  return exists;
}

template <class P> DEV void run(const Args &args, Index block) {
  constexpr int VECTORS = P::VECTORS;
  IndexCheck check = {args};
  typename P::Site sites[VECTORS];
  typename P::Loaded loaded[VECTORS];
  bool exists[VECTORS];
  UNROLLED (v, VECTORS) {
    exists[v] = locate<P>(args, block, v, sites[v]);
    loaded[v] = P::load(args, sites[v], check);
  }
  UNROLLED (v, VECTORS)
    P::Output::write_if(exists[v], args, sites[v], P::compute(args, sites[v], loaded[v], check));
}
