// One pick of a segmented sum, as it is sorted. Its segment is batch * rows + row, and a bad index
// gets the number of segments, which sorts last.
struct alignas(2 * sizeof(Index)) Entry {
  Index segment, pick;
};

// The first of the sorted entries from `low` up to `high` that is in `segment` or a later one.
DEV Index first_from(const Entry *entries, Index segment, Index low, Index high) {
  while (low < high) {
    Index middle = (low + high) / 2;
    if (entries[middle].segment < segment)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
