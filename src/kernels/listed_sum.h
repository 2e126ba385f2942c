// The segmented sum for few rows. A block takes a tile of one row's columns. Each of its waves
// looks through the indices, lists the picks of that row, and sums their slices.
//
// Where a TEAM shares each column, the waves share out the indices, and so do the threads of a wave
// its list.
template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Site Site;
  constexpr int WIDTH = THREADS / P::TEAM, SHARERS = most(WAVE / WIDTH, 1), ROUNDS = P::ROUNDS;
  __shared__ Index lists[THREADS / WAVE][(ROUNDS + 1) * WAVE]; // with a bin for each thread
  Index *list = lists[threadIdx.x / WAVE];
  u32 lane = threadIdx.x % WAVE, member = threadIdx.x / WIDTH;

  Index row, batch;
  Index tile = P::Batches::divide(args, P::Rows::divide(args, block, row), batch);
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
    if (!tile && !row) check.rows(P::rows(args), indices);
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
