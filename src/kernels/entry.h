// One pick of a segmented sum, as it is sorted. Its segment is batch * rows + row, and a bad index
// gets the number of segments, which sorts last.
struct alignas(2 * sizeof(Index)) Entry {
  Index segment, pick;
};

// The first of the sorted entries from `low` up to `high` that is in `segment` or a later one. More
// WAYS take more loads, in fewer rounds.
template <int WAYS>
DEV Index first_from(const Entry *entries, Index segment, Index low, Index high) {
  while (low < high) {
    Index step = (high - low + WAYS) / WAYS, earlier = 0;
    UNROLLED (i, WAYS - 1)
      earlier += entries[at_most(low + (i + 1) * step, high) - 1].segment < segment;
    if (earlier < WAYS - 1) high = at_most(low + (earlier + 1) * step, high) - 1;
    low = at_most(low + earlier * step, high);
  }
  return low;
}
