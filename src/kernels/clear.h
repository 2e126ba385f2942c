// The steps before a sparse sum leave the memory idle. So beside the part that does their `work`,
// they have one in which each thread CLEARS some vectors of the output.
template <class P> DEV void run(const Args &args, Index block) {
  if constexpr (P::CLEARS > 0) {
    UNROLLED (i, P::CLEARS) {
      Index vector = (block * P::CLEARS + i) * THREADS + threadIdx.x;
      store_if(vector < P::count(args), P::vectors(args) + at_most(vector, P::count(args)), {});
    }
  } else {
    work<P>(args, block);
  }
}
