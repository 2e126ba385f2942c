// Finds where each segment starts among the sorted entries, and where the last one ends.
template <class P> DEV void run(const Args &args, Index block) {
  Index segment = block * THREADS + threadIdx.x, low = 0, high = P::count(args);
  if (segment > P::segments(args)) return;
  while (low < high) {
    Index middle = (low + high) / 2;
    if (P::entries(args)[middle].segment < segment)
      low = middle + 1;
    else
      high = middle;
  }
  P::starts(args)[segment] = low;
}
