// Reading and writing tensors at a site.

// GROUP neighbouring lanes lie side by side and aligned, and move in one access.
template <class Bits, int POINTER, class F, int GROUP> struct Operand {
  typedef Pack<Bits, GROUP> Group;

  template <class Site> static DEV Bits *address(const Args &args, const Site &site, int lane) {
    Bits *data = (Bits *)args.pointer[POINTER];
    if constexpr (F::IS_FLAT) {
      return data + site.position + lane;
    } else {
      return data + site.of_lane(F::at_starts(args, site), lane) +
             F::step(args) * (lane % Site::REACH);
    }
  }

  // Lanes that are not in the set get the fill, and touch no memory.
  template <class Site>
  static DEV auto read(const Args &args, const Site &site, u32 lanes = ~0u, u64 fill = 0) {
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, Site::LANES / GROUP) {
      Group group = Group::filled(fill);
      if (lanes >> i * GROUP & 1) group = *(Group *)address(args, site, i * GROUP);
      pack.put(i * GROUP, group);
    }
    return pack;
  }

  // One element for each run, from a form that is the same within it.
  template <class Site> static DEV auto read_runs(const Args &args, const Site &site) {
    auto starts = F::at_starts(args, site);
    Pack<Bits, Site::RUNS> pack = {};
    UNROLLED (run, Site::RUNS) {
      pack.put(run, ((Pack<Bits, 1> *)args.pointer[POINTER])[starts.at[run]]);
    }
    return pack;
  }

  // Like `read` for such a form, but lanes that are not in the set may get anything.
  template <class Site> static DEV auto read_shared(const Args &args, const Site &site, u32 lanes) {
    constexpr int RUN = Site::LANES / Site::RUNS;
    auto starts = F::at_starts(args, site);
    Values<Bits, Site::RUNS> elements = {};
    UNROLLED (run, Site::RUNS) {
      Values<u32, Site::RUNS> only = {};
      only.at[run] = (1u << Site::REACH) - 1;
      if (lanes & site.join_lanes(only))
        elements.at[run] = ((Bits *)args.pointer[POINTER])[starts.at[run]];
    }
    constexpr int ALIKE = RUN == Site::REACH ? RUN : 1;
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, Site::LANES / ALIKE) {
      pack.put(i * ALIKE, Pack<Bits, ALIKE>::filled(site.of_lane(elements, i * ALIKE)));
    }
    return pack;
  }

  // Each lane reads `step` times its row further on. A negative row gives zeros.
  template <class Site, class Rows>
  static DEV auto gather(const Args &args, const Site &site, const Rows &rows, Offset step) {
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, Site::LANES / GROUP) {
      Offset row = site.of_lane(rows, i * GROUP);
      Group group = {};
      if (row >= 0) group = *(Group *)(address(args, site, i * GROUP) + row * step);
      pack.put(i * GROUP, group);
    }
    return pack;
  }

  template <class Site, int N>
  static DEV void write(const Args &args, const Site &site, const Pack<Bits, N> &pack) {
    UNROLLED (i, N / GROUP) {
      *(Group *)address(args, site, i * GROUP) = pack.template part<GROUP>(i * GROUP);
    }
  }
};

// As hop_fault in core/context.h.
struct Fault {
  u64 op;
  i64 index, limit;
};

// Checks indices, and remembers a bad one. Reporting comes later, so that no store stands between
// a thread's loads. The two constants are the op's name and the limit.
template <int POINTER, int CONSTANT> struct IndexCheck {
  i64 stray = 0;
  bool found = false;

  // -1 for an index out of range.
  DEV i64 row(const Args &args, i64 index) {
    i64 limit = args.constant[CONSTANT + 1], row = index < 0 ? index + limit : index;
    if ((u64)row < (u64)limit) return row;
    stray = index;
    found = true;
    return -1;
  }

  template <int N> DEV auto rows(const Args &args, const Values<i64, N> &indices) {
    Values<Offset, N> rows;
    UNROLLED (i, N) rows.at[i] = (Offset)row(args, indices.at[i]);
    return rows;
  }

  // Threads that race here differ in the index alone, and any bad one will do.
  DEV void report(const Args &args) const {
    volatile Fault *fault = (Fault *)args.pointer[POINTER];
    if (!found || fault->op) return;
    fault->index = stray;
    fault->limit = args.constant[CONSTANT + 1];
    fault->op = args.constant[CONSTANT];
  }
};
