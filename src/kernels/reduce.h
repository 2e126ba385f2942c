// The reduction skeleton. A team of threads folds each output, or each vector of outputs.
//
// If there are too few outputs to fill the device, the work on each is SPLIT into parts, a block
// each. They post their totals in the mailbox, where the block of the last part awaits and folds
// them. That saves a second launch. It cannot hang: blocks that post never wait, and those that
// wait are too few to fill the device.

// A mailbox word holds 32 bits and a mark, so it needs no fence to be seen whole.
constexpr u64 POSTED = 1ull << 32;

// The words of SHELF neighbouring slots are interleaved, so that neighbouring threads touch
// neighbouring words.
constexpr int SHELF = 32;
template <class T> DEV u64 *first_word(u64 *mailbox, Index slot) {
  return mailbox + slot / SHELF * SHELF * Words<T>::COUNT + slot % SHELF;
}

template <class T> DEV void post(u64 *mailbox, Index slot, const T &letter) {
  auto words = Words<T>::of(letter);
  u64 *first = first_word<T>(mailbox, slot);
  UNROLLED (w, words.COUNT) write_live(first + w * SHELF, POSTED | words.at[w]);
}

// Awaits the letters in several slots at once, and leaves those zeroed for the next kernel.
template <class T, int N> DEV Values<T, N> collect(u64 *mailbox, const Index (&slots)[N]) {
  constexpr int WORDS = Words<T>::COUNT;
  auto word_at = [&](int i) {
    return first_word<T>(mailbox, slots[i / WORDS]) + i % WORDS * SHELF;
  };
  Words<T> words[N];
  u64 marks;
  do {
    marks = POSTED;
    UNROLLED (i, N * WORDS) {
      u64 word = read_live(word_at(i));
      marks &= word;
      words[i / WORDS].at[i % WORDS] = (u32)word;
    }
  } while (!marks);
  UNROLLED (i, N * WORDS) *word_at(i) = 0;
  Values<T, N> letters;
  UNROLLED (n, N) letters.at[n] = words[n].whole();
  return letters;
}

// One short row would keep too few bytes in flight. So a thread folds several, which lie a block
// apart, and stores nothing until it has loaded them all.
template <class P> DEV void fold_short_rows(const Args &args, Index block) {
  auto column_of = [&](int row) { return (block * P::ROWS + row) * THREADS + threadIdx.x; };
  IndexCheck check = {args};
  typename P::Site sites[P::ROWS];
  Values<typename P::Total, 1> totals[P::ROWS];
  UNROLLED (row, P::ROWS) {
    sites[row] =
        moved<P, typename P::Kept>(args, {}, at_most(column_of(row), P::columns(args) - 1));
    totals[row] = no_totals<typename P::Total, 1>();
    fold_sites<P, P::UNROLL, P::HAS_STORES>(
        args, check, totals[row], 0, P::length(args), 1,
        [&](Index at) { return moved<P, typename P::Reduced>(args, sites[row], at); },
        column_of(row) < P::columns(args));
  }
  UNROLLED (row, P::ROWS)
    write_totals_if<P>(column_of(row) < P::columns(args), args, sites[row], totals[row]);
}

// Takes every `step`th site of a SKEWED row. The first two threads start with its edges.
template <class P, class Total>
DEV void fold_skewed_row(const Args &args, IndexCheck &check, Values<Total, 1> &totals,
                         const typename P::Site &origin, Index first, Index step) {
  auto skew = Skew<P>::of(args, origin);
  auto site_from = [&](Index element) {
    auto site = origin;
    site.template locate<typename P::Reduced>(args, element);
    return site;
  };
  u32 lanes = skew.edge_lanes(args, first);
  if (first < 2 && lanes) {
    auto edge = site_from(skew.edge_start(args, first));
    auto loaded = bit_cast<typename P::Loaded>(P::Edge::load(args, edge, check));
    totals.at[0] = total_of<Total>(P::compute(args, edge, loaded, check), lanes);
  }
  fold_sites<P>(args, check, totals, first, skew.sites, step,
                [&](Index at) { return site_from(skew.head + at * P::Site::LANES); });
}

// In a product with a few rows, the first kept axis is a STACK of layers that read the same large
// operand. A thread takes each round of all layers together, so that the compiler merges those
// loads.
template <class P> DEV void fold_in_teams(const Args &args, Index block) {
  typedef typename P::Site Site;
  constexpr bool ALONG_LANES = P::Reduced::END > P::Kept::END;
  constexpr int TEAM = P::TEAM, WIDTH = THREADS / TEAM, SPACING = ALONG_LANES ? 1 : WIDTH;
  constexpr int OUTPUTS = ALONG_LANES ? 1 : Site::LANES;
  Index member = threadIdx.x / SPACING % TEAM, tile = block, part = 0, parts = 1;
  if constexpr (P::SPLIT) {
    part = P::Tiles::divide(args, block, tile);
    parts = P::parts(args);
  }
  Index column = tile * WIDTH + (ALONG_LANES ? threadIdx.x / TEAM : threadIdx.x % WIDTH);
  bool exists = column < P::columns(args);

  Site site = moved<P, typename P::Kept>(args, {}, at_most(column, P::columns(args) - 1));
  auto in_layer = [&](int layer) {
    Site stacked = site;
    if constexpr (P::STACK > 1)
      UNROLLED (run, Site::RUNS) stacked.start[run][P::Kept::BEGIN] = layer;
    return stacked;
  };
  IndexCheck check = {args};
  Values<typename P::Total, OUTPUTS> layers[P::STACK];
  UNROLLED (layer, P::STACK) layers[layer] = no_totals<typename P::Total, OUTPUTS>();
  Index at = part * TEAM + member;
  _Pragma("unroll 1") do {
    UNROLLED (layer, P::STACK) {
      if constexpr (P::SKEWED)
        fold_skewed_row<P>(args, check, layers[layer], site, at, parts * TEAM);
      else
        fold_sites<P, P::UNROLL, P::HAS_STORES, (P::STACK > 1)>(
            args, check, layers[layer], at, P::length(args), parts * TEAM,
            [&](Index number) {
              return moved<P, typename P::Reduced>(args, in_layer(layer), number);
            },
            exists);
    }
    at += P::UNROLL * parts * TEAM;
  }
  while (P::STACK > 1 && at < P::length(args))
    ;

  Values<typename P::Total, P::STACK * OUTPUTS> totals;
  UNROLLED (i, totals.COUNT) totals.at[i] = layers[i / OUTPUTS].at[i % OUTPUTS];
  fold_team<TEAM, SPACING>(totals);
  if constexpr (P::SPLIT) {
    auto slot_of = [&](Index sender) { return sender * P::columns(args) + column; };
    if (exists && !member) post(P::mailbox(args), slot_of(part), totals);
    if (part < parts - 1) return;
    __syncthreads();
    totals = no_totals<typename P::Total, P::STACK * OUTPUTS>();
    for (Index first = member; exists && first < parts; first += P::LETTERS * TEAM) {
      auto is_due = [&](int n) { return first + n * TEAM < parts; };
      Index slots[P::LETTERS];
      UNROLLED (n, P::LETTERS) slots[n] = slot_of(is_due(n) ? first + n * TEAM : first);
      auto letters = collect<decltype(totals)>(P::mailbox(args), slots);
      UNROLLED (n, P::LETTERS) {
        UNROLLED (i, totals.COUNT)
          totals.at[i].join(is_due(n) ? letters.at[n].at[i] : P::Total::none());
      }
    }
    fold_team<TEAM, SPACING>(totals);
  }
  UNROLLED (layer, P::STACK) {
    UNROLLED (i, OUTPUTS) layers[layer].at[i] = totals.at[layer * OUTPUTS + i];
    write_totals_if<P>(exists && !member, args, in_layer(layer), layers[layer]);
  }
}

template <class P> DEV void run(const Args &args, Index block) {
  if constexpr (P::ROWS > 1)
    fold_short_rows<P>(args, block);
  else
    fold_in_teams<P>(args, block);
}
