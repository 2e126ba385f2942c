// The skeleton for formulas that fold a row and go on with the result. A TEAM of threads holds the
// row in its registers, each thread as one site whose runs lie a team apart.

// The fold of the whole row, for every thread of its team. The whole block must come here. Each
// NODE has shared memory of its own, so that one barrier is enough.
template <class Total, int TEAM, int NODE, class Site, class V>
DEV auto fold_row(const Site &site, const V &values) {
  Total total = Total::none();
  UNROLLED (run, Site::RUNS) {
    int first = run * Site::REACH;
    Total part = Total::of(site.of_lane(values, first));
    UNROLLED (lane, Site::REACH - 1) part.join(Total::of(site.of_lane(values, first + lane + 1)));
    if (run > 0) part.join(total);
    if (first >= site.repeated || !Total::MINDS_REPEATS) total = part;
  }
  _Pragma("unroll") for (int partner = 1; partner < least(TEAM, WAVE); partner *= 2)
      total.join(exchanged(total, partner));
  if constexpr (TEAM > WAVE) {
    constexpr int WAVES = TEAM / WAVE;
    __shared__ Total posted[THREADS / WAVE];
    if (threadIdx.x % WAVE == 0) posted[threadIdx.x / WAVE] = total;
    __syncthreads();
    Total *ours = posted + threadIdx.x / TEAM * WAVES;
    total = ours[0];
    UNROLLED (wave, WAVES - 1) total.join(ours[wave + 1]);
  }
  return Values<decltype(widened(total.value)), 1>{{widened(total.value)}};
}

struct RowWriter {
  bool exists, leads;

  template <class To, class Dtype, class Site, class V>
  DEV void write_points(const Args &args, const Site &site, const V &values) const {
    To::write_if(exists, args, site, encode<Dtype>(for_all_lanes(site, values)));
  }

  template <class To, class Dtype, class Site, class V>
  DEV void write_once(const Args &args, Site site, const V &values) const {
    site.repeated = 0;
    To::write_if(exists && leads, args, site, encode<Dtype>(first_lanes<1>(site, values)));
  }
};

template <class P> DEV void run(const Args &args, Index block) {
  typedef typename P::Site Site;
  Index member = threadIdx.x % P::TEAM, row = block * (THREADS / P::TEAM) + threadIdx.x / P::TEAM;
  Site site;
  site.template locate<typename P::Kept>(args, at_most(row, P::rows(args) - 1));
  // The runs go backward, so that those past the row's end come first. They repeat its last one.
  UNROLLED (run, Site::RUNS) {
    Index number = (Site::RUNS - 1 - run) * P::TEAM + member;
    if constexpr (P::GUARDED) {
      site.repeated += number < P::runs(args) ? 0 : Site::REACH;
      number = at_most(number, P::runs(args) - 1);
    }
    P::Reduced::locate(args, number * Site::REACH, site.start[run]);
  }
  IndexCheck check = {args};
  P::compute(args, site, P::load(args, site, check), check, {row < P::rows(args), member == 0});
}
