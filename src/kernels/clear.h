// The launches that sort a sparse sum's picks leave the memory mostly idle. So besides the part
// that does their `work`, they have a part in which each thread zeroes CLEARS vectors of the
// output.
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
