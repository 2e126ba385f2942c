// Operations across the threads of a wave, or of a block. Every thread must take part.

// Sets of a wave's threads, as wave_ballot gives them.
typedef Unsigned<WAVE / 8>::Type Lanes;

DEV u32 lane_count(Lanes lanes) { return WAVE == 32 ? __popc((u32)lanes) : __popcll(lanes); }
DEV u32 lanes_before(Lanes lanes, u32 lane) { return lane_count(lanes & (((Lanes)1 << lane) - 1)); }

// Keeps in each set only the threads whose key equals this thread's. Keys are below `limit`.
template <int N> DEV void keep_alike(Lanes (&sets)[N], const u32 (&keys)[N], u32 limit) {
  // With 7 bits in a row, NVIDIA's assembler can run out of predicates and give up.
  constexpr int BITS = N > 2 ? 2 : 4;
  _Pragma("unroll 1") for (u32 bit = 1; bit < limit; bit <<= BITS) {
    UNROLLED (i, BITS) {
      UNROLLED (n, N) {
        bool is_set = keys[n] & bit << i;
        Lanes ones = wave_ballot(is_set);
        sets[n] &= is_set ? ones : ~ones;
      }
    }
  }
}

// An exclusive prefix sum over the waves. The block must pass a barrier before it calls this again.
template <class T> DEV T sum_of_earlier_waves(T value, T &total) {
  __shared__ T posted[THREADS / WAVE];
  if (threadIdx.x % WAVE == 0) posted[threadIdx.x / WAVE] = value;
  __syncthreads();
  T before = total = 0;
  UNROLLED (wave, THREADS / WAVE) {
    before += wave < threadIdx.x / WAVE ? posted[wave] : 0;
    total += posted[wave];
  }
  return before;
}

// An exclusive prefix sum over the threads of a wave.
template <class T> DEV T sum_of_earlier_lanes(T value, T &total) {
  T before = 0;
  _Pragma("unroll") for (int partner = 1; partner < WAVE; partner *= 2) {
    T theirs = exchanged(value, partner);
    before += threadIdx.x & partner ? theirs : 0;
    value += theirs;
  }
  total = value;
  return before;
}

// The same over a block, which must pass a barrier before it calls this again.
template <class T> DEV T sum_of_earlier_threads(T value, T &total) {
  T before = sum_of_earlier_lanes(value, value);
  return before + sum_of_earlier_waves(value, total);
}
