// The segmented sums that need no sorting. A block takes a tile of one row's columns. Each of its
// waves looks through the indices, lists the picks of that row, and sums their slices.
//
// Where a TEAM shares each column, the waves share out the indices, and so do the threads of a wave
// its list.
template <class P> DEV void sum_row(const Args &args, Index batch, Index row, Index tile) {
  typedef typename P::Site Site;
  constexpr int WIDTH = THREADS / P::TEAM, SHARERS = most(WAVE / WIDTH, 1), ROUNDS = P::ROUNDS;
  __shared__ Index lists[THREADS / WAVE][(ROUNDS + 1) * WAVE]; // with a bin for each thread
  Index *list = lists[threadIdx.x / WAVE];
  u32 lane = threadIdx.x % WAVE, member = threadIdx.x / WIDTH;

  Index column = tile * WIDTH + threadIdx.x % WIDTH;
  bool exists = column < P::columns(args);
  Site site = moved<P, typename P::Kept>(args, {}, at_most(column, P::columns(args) - 1));
  site = moved<P, typename P::Row>(args, moved<P, typename P::Batch>(args, site, batch), row);
  auto site_of = [&](Index pick) { return moved<P, typename P::Reduced>(args, site, pick); };

  IndexCheck check = {args};
  auto totals = no_totals<typename P::Total, Site::LANES>();
  i64 row_from_end = (i64)row - (i64)P::rows(args);
  Index first = member / SHARERS * P::share(args);
  Index end = at_most(first + P::share(args), P::picks(args));
  do {
    Values<i64, ROUNDS> indices;
    UNROLLED (round, ROUNDS) {
      indices.at[round] = P::index(args, site_of(at_most(first + round * WAVE + lane, end - 1)));
    }
    u32 listed = 0;
    UNROLLED (round, ROUNDS) {
      Index pick = first + round * WAVE + lane;
      bool is_ours =
          ((indices.at[round] == (i64)row) | (indices.at[round] == row_from_end)) & (pick < end);
      u64 ours = wave_ballot(is_ours);
      list[is_ours ? listed + lanes_before(ours, lane) : ROUNDS * WAVE + lane] = pick;
      listed += lane_count(ours);
    }
    if (!P::SPARSE && !tile && !row) check.rows(P::rows(args), indices);
    wave_barrier();
    if (listed)
      fold_sites<P>(args, check, totals, member % SHARERS, listed, SHARERS,
                    [&](Index at) { return site_of(list[at]); });
    wave_barrier();
    first += ROUNDS * WAVE;
  } while (first < end);
  fold_team<P::TEAM, WIDTH>(totals);
  write_totals_if<P>(exists && !member, args, site, totals);
}

// Calls `visit` with the row of each of a batch's first `count` picks, shared out over the block.
template <class P, class Visit>
DEV void visit_rows(const Args &args, Index batch, Index count, Visit visit) {
  constexpr int AHEAD = 4;
  auto site = moved<P, typename P::Batch>(args, {}, batch);
  for (Index first = threadIdx.x; first < count; first += AHEAD * THREADS) {
    i64 indices[AHEAD];
    UNROLLED (i, AHEAD)
      indices[i] = P::index(
          args, moved<P, typename P::Reduced>(args, site, at_most(first + i * THREADS, count - 1)));
    UNROLLED (i, AHEAD) visit((u64)indices[i] + (indices[i] < 0 ? P::rows(args) : 0));
  }
}

// Sums the row of one pick, unless an earlier pick has it too.
template <class P> DEV void sum_picked_row(const Args &args, Index task) {
  __shared__ u32 is_repeat;
  Index pick, batch, tile = P::Batches::divide(args, P::Picks::divide(args, task, pick), batch);
  auto site =
      moved<P, typename P::Reduced>(args, moved<P, typename P::Batch>(args, {}, batch), pick);
  Offset row = IndexCheck{args}.row(P::rows(args), P::index(args, site));
  if (!threadIdx.x) is_repeat = 0;
  __syncthreads();
  visit_rows<P>(args, batch, pick, [&](u64 other) {
    if (other == (u64)row) atomicAdd(&is_repeat, 1u);
  });
  __syncthreads();
  if (row >= 0 && !is_repeat) sum_row<P>(args, batch, row, tile);
}

// Writes zeros to those of a span of rows that no pick names.
template <class P> DEV void clear_other_rows(const Args &args, Index task) {
  __shared__ u32 times_picked[P::SPARSE];
  Index batch, top = P::Batches::divide(args, task, batch) * P::span(args);
  Index rows = at_most(P::span(args), P::rows(args) - top);
  for (Index row = threadIdx.x; row < rows; row += THREADS) times_picked[row] = 0;
  __syncthreads();
  visit_rows<P>(args, batch, P::picks(args), [&](u64 row) {
    if (row - top < rows) atomicAdd(times_picked + (row - top), 1u);
  });
  __syncthreads();
  auto site = moved<P, typename P::Batch>(args, {}, batch);
  _Pragma("unroll 4") for (Index number = threadIdx.x; number < rows * P::columns(args);
                           number += THREADS) {
    Index column, row = P::Columns::divide(args, number, column);
    site =
        moved<P, typename P::Kept>(args, moved<P, typename P::Row>(args, site, top + row), column);
    P::Output::write_if(!times_picked[row], args, site,
                        Pack<typename P::Result::Bits, P::Site::LANES>{});
  }
}

// Where few rows are picked, SPARSE is the most rows in a span. Blocks that sum then alternate with
// blocks that clear, and hide behind them.
template <class P> DEV void run(const Args &args, Index block) {
  if constexpr (P::SPARSE > 0) {
    Index pairs = at_most(P::sums(args), P::spans(args));
    bool sums = block < 2 * pairs ? block % 2 == 0 : P::sums(args) > pairs;
    Index task = block < 2 * pairs ? block / 2 : block - pairs;
    if (sums)
      sum_picked_row<P>(args, task);
    else
      clear_other_rows<P>(args, task);
  } else {
    Index row, batch, tile = P::Batches::divide(args, P::Rows::divide(args, block, row), batch);
    sum_row<P>(args, batch, row, tile);
  }
}
