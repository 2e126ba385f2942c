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

template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Site Site;
  typedef Values<typename P::Total, Site::LANES> Totals;
  struct alignas(least(sizeof(Totals), 16)) Partial {
    Totals totals;
  };
  Index thread = block * THREADS + threadIdx.x, column;
  if (thread >= P::threads(args)) return;
  Index task = P::Columns::divide(args, thread, column), segment = task, low, high, row;
  if constexpr (P::WRITES_ROWS) {
    low = P::starts(args)[segment];
    high = P::starts(args)[segment + 1];
  } else {
    low = task * P::chunk(args);
    high = low + P::chunk(args);
    segment = P::entries(args)[low].segment;
    if (segment != P::entries(args)[high - 1].segment || segment == P::segments(args)) return;
  }

  Site site = {};
  site.template locate<typename P::Batch>(args, P::Rows::divide(args, segment, row));
  site.template locate<typename P::Row>(args, row);
  site.template locate<typename P::Kept>(args, column * Site::LANES);
  auto totals = no_totals<typename P::Total, Site::LANES>();
  Ends ends = peel<P::FAN>(low, high, P::levels(args) == 0);
  IndexCheck check = {args};
  if (ends.count)
    fold_sites<P>(args, check, totals, 0, ends.count, 1, [&](Index i) {
      Site here = site;
      here.template locate<typename P::Reduced>(args, P::entries(args)[ends[i]].pick);
      return here;
    });

  Partial *partials = (Partial *)P::partials(args) + column;
  Index chunks = P::count(args);
  for (Index level = 1; low < high; level++) {
    ends = peel<P::FAN>(low, high, level == P::levels(args));
    _Pragma("unroll 4") for (Index i = 0; i < ends.count; i++) {
      Partial partial = partials[ends[i] * P::columns(args)];
      UNROLLED (lane, Site::LANES) totals.at[lane].join(partial.totals.at[lane]);
    }
    chunks /= P::FAN;
    partials += chunks * P::columns(args);
  }
  if constexpr (P::WRITES_ROWS)
    write_totals_if<P>(true, args, site, totals);
  else
    ((Partial *)P::sums(args))[thread] = {totals};
}
