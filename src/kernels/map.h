// The map skeleton. A thread takes VECTORS sites, and has all of their loads in flight at once.
//
// Its sites lie a block apart or, if STACKED, at neighbouring coordinates of the outermost axis.
// What does not depend on that axis is then loaded and computed once for all of them.
template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Site Site;
  constexpr int VECTORS = P::VECTORS;
  Index first = block * (P::STACKED ? 1 : VECTORS) * THREADS + threadIdx.x;
  if (first >= P::count(args)) return;

  Site sites[VECTORS];
  bool exists[VECTORS];
  UNROLLED (v, VECTORS) {
    Index vector = first + (P::STACKED ? 0 : v * THREADS);
    exists[v] = vector < P::count(args);
    if (v && !exists[v]) vector = first;
    sites[v].template locate<typename P::Kept>(args, P::start(args) + vector * Site::LANES);
    if constexpr (P::STACKED) {
      Index stack = sites[v].start[0][0], layer = stack * VECTORS + v;
      exists[v] = layer < P::layers(args);
      if (v && !exists[v]) layer = stack * VECTORS;
      sites[v].position += (layer - stack) * P::layer_size(args);
      UNROLLED (run, Site::RUNS) sites[v].start[run][0] = layer;
    }
  }

  typename P::Loaded loaded[VECTORS];
  UNROLLED (v, VECTORS) loaded[v] = P::load(args, sites[v]);
  UNROLLED (v, VECTORS) {
    if (!v || exists[v]) P::Output::write(args, sites[v], P::compute(args, sites[v], loaded[v]));
  }
}
