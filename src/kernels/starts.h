// Finds where each segment starts among the sorted entries, and where the last one ends.
template <class P> DEV void run(const Args &args, Index block) {
  Index segment = block * THREADS + threadIdx.x;
  if (segment <= P::segments(args))
    P::starts(args)[segment] = first_from<2>(P::entries(args), segment, 0, P::count(args));
}
