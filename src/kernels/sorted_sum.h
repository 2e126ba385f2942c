// The segmented sum over sorted entries. A thread sums one vector of columns over a range of them.
//
// So that no thread is left alone with a long segment, earlier launches sum every aligned chunk of
// FAN entries that lies within one segment, then every such chunk of FAN chunks, and so on. A range
// is then fewer than FAN items at each end on each level.

// The items of one level that no chunk of the next covers.
struct Ends {
  Index low, head, gap, count;
  DEV Index operator[](Index i) const { return low + i + (i < head ? 0 : gap); }
};

// Leaves `low` and `high` as the range on the next level.
template <int FAN> DEV Ends peel(Index &low, Index &high, bool is_top) {
  Index first = (low + FAN - 1) / FAN, end = high / FAN;
  if (is_top || end < first) end = first;
  Index gap = (end - first) * FAN;
  Ends ends = {low, first * FAN - low, gap, high - low - gap};
  low = first;
  high = end;
  return ends;
}

// What a thread sums: a chunk, the segment of its number, or the segment that its entry starts.
enum { CHUNKS, ALL_ROWS, PICKED_ROWS };

// Finds the task's entries and segment. Returns false if it has nothing to do.
template <class P>
DEV bool find_range(const Args &args, Index task, Index &low, Index &high, Index &segment) {
  const Entry *entries = P::entries(args);
  if constexpr (P::TASKS == ALL_ROWS) {
    segment = task;
    low = P::starts(args)[segment];
    high = P::starts(args)[segment + 1];
    return true;
  } else if constexpr (P::TASKS == CHUNKS) {
    low = task * P::chunk(args);
    high = low + P::chunk(args);
    segment = entries[low].segment;
    return segment == entries[high - 1].segment && segment < P::segments(args);
  } else {
    Index last = P::count(args) - 1;
    Index before = entries[task - (task > 0)].segment,
          after = entries[at_most(task + 1, last)].segment;
    segment = entries[task].segment;
    if ((task && before == segment) || segment == P::segments(args)) return false;
    low = task;
    high = task + 1;
    if (after == segment) high = first_from<8>(entries, segment + 1, high, P::count(args));
    return true;
  }
}

template <class P> DEV void work(const Args &args, Index block) {
  typedef typename P::Site Site;
  typedef Values<typename P::Total, Site::LANES> Totals;
  struct alignas(least(sizeof(Totals), 16)) Partial {
    Totals totals;
  };
  Index thread = block * THREADS + threadIdx.x, task, column, low, high, segment, row;
  if (thread >= P::threads(args)) return;
  if constexpr (P::TASKS_FIRST)
    column = P::Fastest::divide(args, thread, task);
  else
    task = P::Fastest::divide(args, thread, column);
  if (!find_range<P>(args, task, low, high, segment)) return;

  Site site = moved<P, typename P::Batch>(args, {}, P::Rows::divide(args, segment, row));
  site = moved<P, typename P::Kept>(args, moved<P, typename P::Row>(args, site, row), column);
  auto totals = no_totals<typename P::Total, Site::LANES>();
  Ends ends = peel<P::FAN>(low, high, P::levels(args) == 0);
  IndexCheck check = {args};
  auto site_of = [&](Index i) {
    return moved<P, typename P::Reduced>(args, site, P::entries(args)[ends[i]].pick);
  };
  if (ends.count == 1) fold_sites<P, 1>(args, check, totals, 0, 1, 1, site_of);
  if (ends.count > 1) fold_sites<P>(args, check, totals, 0, ends.count, 1, site_of);

  Partial *partials = (Partial *)P::partials(args) + column;
  Index chunks = P::count(args);
  for (Index level = 1; low < high; level++) {
    ends = peel<P::FAN>(low, high, level == P::levels(args));
    constexpr int AHEAD = least(P::UNROLL, 256 / sizeof(Partial));
    for (Index first = 0; first < ends.count; first += AHEAD) {
      UNROLLED (i, AHEAD) {
        Partial partial = partials[ends[at_most(first + i, ends.count - 1)] * P::columns(args)];
        UNROLLED (lane, Site::LANES) {
          totals.at[lane].join(first + i < ends.count ? partial.totals.at[lane] : P::Total::none());
        }
      }
    }
    chunks /= P::FAN;
    partials += chunks * P::columns(args);
  }
  if constexpr (P::TASKS != CHUNKS)
    write_totals_if<P>(true, args, site, totals);
  else
    ((Partial *)P::sums(args))[task * P::columns(args) + column] = {totals};
}
