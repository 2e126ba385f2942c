// The segmented sum for few rows. A block takes a tile of one row's columns. Each of its waves
// looks through the indices, lists the picks of that row, and sums their slices.
//
// Where a TEAM shares each column, the waves share out the indices, and so do the threads of a wave
// its list.
template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Site Site;
  constexpr int WIDTH = THREADS / P::TEAM, SHARERS = most(WAVE / WIDTH, 1), ROUNDS = P::ROUNDS;
  __shared__ Index lists[THREADS / WAVE][ROUNDS * WAVE];
  Index *list = lists[threadIdx.x / WAVE];
  u32 lane = threadIdx.x % WAVE, member = threadIdx.x / WIDTH;

  Index row, batch;
  Index tile = P::Batches::divide(args, P::Rows::divide(args, block, row), batch);
  Index column = tile * WIDTH + threadIdx.x % WIDTH;
  bool exists = column < P::columns(args);
  Site site = {};
  site.template locate<typename P::Batch>(args, batch);
  site.template locate<typename P::Row>(args, row);
  site.template locate<typename P::Kept>(args, column * Site::LANES);
  auto site_of = [&](Index pick) {
    Site here = site;
    here.template locate<typename P::Reduced>(args, pick);
    return here;
  };

  auto totals = no_totals<typename P::Total, Site::LANES>();
  typename P::Check check;
  Index first = member / SHARERS * P::share(args);
  Index end = at_most(first + P::share(args), P::picks(args));
  for (; first < end; first += ROUNDS * WAVE) {
    i64 indices[ROUNDS];
    UNROLLED (round, ROUNDS) {
      indices[round] = P::index(args, site_of(at_most(first + round * WAVE + lane, end - 1)));
    }
    u32 listed = 0;
    UNROLLED (round, ROUNDS) {
      Index pick = first + round * WAVE + lane;
      bool is_ours = (Index)check.row(args, indices[round]) == row && pick < end;
      u64 ours = wave_ballot(is_ours);
      if (is_ours) list[listed + lanes_before(ours, lane)] = pick;
      listed += lane_count(ours);
    }
    wave_barrier();
    fold_sites<P>(args, totals, member % SHARERS, exists ? listed : 0, SHARERS,
                  [&](Index at) { return site_of(list[at]); });
    wave_barrier();
  }
  fold_team<P::TEAM, WIDTH>(totals);
  if (exists && !member) write_totals<P>(args, site, totals);
  check.report(args);
}
