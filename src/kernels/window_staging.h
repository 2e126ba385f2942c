// Stores for rows that are not aligned. A block's results in each of its PLANES are then one
// stretch of memory, which it assembles in shared memory and writes in whole vectors.

template <class P, int COUNT> struct Stretches {
  typedef typename P::Dtype::Bits Bits;
  static constexpr int LANES = 16 / sizeof(Bits), VECTORS = THREADS * COUNT / LANES + 1;
  typedef Pack<Bits, LANES> Vector;

  Vector room[P::PLANES][VECTORS];
  Offset begins[P::PLANES], ends[P::PLANES];

  // `to` has the offsets of the thread's planes. The whole block must come here.
  DEV void store(const Args &args, bool is_last_thread, const Offset (&to)[P::PLANES],
                 const Result<P> (&results)[COUNT], const Bits (&bits)[P::PLANES][COUNT]) {
    if (threadIdx.x == 0 || is_last_thread) {
      Offset low = 0, high = 0;
      UNROLLED (i, COUNT) {
        low = results[COUNT - 1 - i].exists ? results[COUNT - 1 - i].to : low;
        high = results[i].exists ? results[i].to : high;
      }
      UNROLLED (p, P::PLANES) {
        if (threadIdx.x == 0) begins[p] = to[p] + low;
        if (is_last_thread) ends[p] = lower_place(to[p] + high + 1, P::results(args));
      }
    }
    __syncthreads();
    // These count from `origin`, which is the start of the stretch's first vector.
    Offset origin[P::PLANES], begin[P::PLANES], end[P::PLANES];
    UNROLLED (p, P::PLANES) {
      begin[p] = ((u64)P::to(args) / sizeof(Bits) + begins[p]) % LANES;
      origin[p] = begins[p] - begin[p];
      end[p] = ends[p] - origin[p];
      UNROLLED (i, COUNT)
        if (results[i].exists) ((Bits *)room[p])[to[p] - origin[p] + results[i].to] = bits[p][i];
    }
    __syncthreads();
    UNROLLED (p, P::PLANES) {
      Bits *first = (Bits *)P::to(args) + origin[p];
      UNROLLED (turn, (COUNT + LANES - 1) / LANES) {
        const Offset vector = turn * THREADS + threadIdx.x + (begin[p] > 0);
        if ((vector + 1) * LANES <= end[p])
          store_if(true, (Vector *)first + vector, room[p][vector]);
      }
      // Each of the first threads takes an element of the partial vector at either end.
      const Offset head = threadIdx.x, tail = head - LANES + end[p] / LANES * LANES;
      const Offset at = head < LANES ? head : tail;
      const bool is_partial = head < LANES ? begin[p] > 0 : head < 2 * LANES;
      if (is_partial && at >= begin[p] && at < end[p]) first[at] = ((Bits *)room[p])[at];
    }
  }
};
