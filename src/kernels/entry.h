// One pick of a segmented sum, as it is sorted. Its segment is batch * rows + row, and a bad index
// gets the number of segments, which sorts last.
struct alignas(2 * sizeof(Index)) Entry {
  Index segment, pick;
};
