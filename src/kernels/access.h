// Reading and writing tensors at a site.

// GROUP neighbouring lanes lie side by side and aligned, and move in one access.
template <class Bits, int POINTER, class F, int GROUP> struct Operand {
  typedef Pack<Bits, GROUP> Group;

  // Turns a group from the order of its lanes to that of memory, or back.
  // By reference: with a copy here, NVRTC splits each wide load into words.
  static DEV Group oriented(const Group &group) {
    if constexpr (!F::FALLS_BY_ONE) return group;
    Group reversed = {};
    UNROLLED (i, GROUP) reversed.put(i, group.template part<1>(GROUP - 1 - i));
    return reversed;
  }

  // Found before any condition on a lane, inside which the compiler would work them out again.
  template <class Site> static DEV auto addresses(const Args &args, const Site &site) {
    Bits *data = (Bits *)args.pointer[POINTER];
    Values<Bits *, Site::LANES / GROUP> groups;
    if constexpr (F::IS_FLAT) {
      UNROLLED (i, groups.COUNT) groups.at[i] = data + site.position + i * GROUP;
    } else {
      auto starts = F::at_starts(args, site);
      UNROLLED (i, groups.COUNT) {
        int lowest = i * GROUP + (F::FALLS_BY_ONE ? GROUP - 1 : 0);
        groups.at[i] =
            data + site.of_lane(starts, i * GROUP) + F::step(args) * (lowest % Site::REACH);
      }
    }
    return groups;
  }

  // Lanes that are not in the set get the fill, and touch no memory.
  template <class Site>
  static DEV auto read(const Args &args, const Site &site, u32 lanes = ~0u, u64 fill = 0) {
    auto groups = addresses(args, site);
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, groups.COUNT) {
      Group group = Group::filled(fill);
      if (lanes >> i * GROUP & 1) group = *(Group *)groups.at[i];
      pack.put(i * GROUP, oriented(group));
    }
    return pack;
  }

  // All lanes of a 16-bit run that may start at any element. Those between its ends move in words.
  template <class Site> static DEV auto read_in_words(const Args &args, const Site &site) {
    constexpr int WORDS = Site::LANES / 2;
    const u16 *first = addresses(args, site).at[0];
    u32 skew = (u64)first / 2 % 2, words[WORDS + 1];
    u32 stray = first[skew ? 0 : Site::LANES - 2], last = first[Site::LANES - 1];
    UNROLLED (i, WORDS - 1) words[i + 1] = ((const u32 *)(first + skew))[i];
    words[0] = stray << 16;
    words[WORDS] = skew ? last : stray | last << 16;
    Pack<u16, Site::LANES> pack;
    UNROLLED (i, WORDS) pack.word[i] = ((u64)words[i + 1] << 32 | words[i]) << skew * 16 >> 32;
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

  // Like `read` for such a form, but lanes that are not in the set may get anything. Where
  // the load IS_SAFE for them too, it does not wait for the set.
  template <bool IS_SAFE, class Site>
  static DEV auto read_shared(const Args &args, const Site &site, u32 lanes) {
    auto starts = F::at_starts(args, site);
    Values<Bits, Site::RUNS> elements = {};
    UNROLLED (run, Site::RUNS) {
      Values<u32, Site::RUNS> only = {};
      only.at[run] = (1u << Site::REACH) - 1;
      if (IS_SAFE || lanes & site.join_lanes(only))
        elements.at[run] = ((Bits *)args.pointer[POINTER])[starts.at[run]];
    }
    constexpr int ALIKE = Site::REACH * Site::RUNS == Site::LANES ? Site::REACH : 1;
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, Site::LANES / ALIKE) {
      pack.put(i * ALIKE, Pack<Bits, ALIKE>::filled(site.of_lane(elements, i * ALIKE)));
    }
    return pack;
  }

  // Each lane reads `step` times its row further on. A negative row gives zeros.
  template <class Site, class Rows>
  static DEV auto gather(const Args &args, const Site &site, Offset step, const Rows &rows) {
    auto groups = addresses(args, site);
    Pack<Bits, Site::LANES> pack = {};
    UNROLLED (i, groups.COUNT) {
      Offset row = site.of_lane(rows, i * GROUP);
      Group group = {};
      if (row >= 0) group = *(Group *)(groups.at[i] + row * step);
      pack.put(i * GROUP, oriented(group));
    }
    return pack;
  }

  template <class Site, int N>
  static DEV void write_if(bool wanted, const Args &args, const Site &site,
                           const Pack<Bits, N> &pack) {
    auto groups = addresses(args, site);
    UNROLLED (i, N / GROUP) {
      store_if(wanted && i * GROUP >= site.repeated, (Group *)groups.at[i],
               oriented(pack.template part<GROUP>(i * GROUP)));
    }
  }
};

// As hop_fault in core/backend.h.
struct Fault {
  u64 op;
  i64 index, limit;
};

// Checks indices. It reports a bad one when it goes out of scope, so that no store stands between
// a thread's loads.
struct IndexCheck {
  const Args &args;
  bool found = false;
  i64 stray = 0;
  Index stray_limit = 0;

  DEV void note(bool is_bad, Index limit, i64 index) {
    found |= is_bad;
    stray = is_bad ? index : stray;
    stray_limit = is_bad ? limit : stray_limit;
  }

  // -1 for an index out of range.
  DEV Offset row(Index limit, i64 index) {
    bool is_bad = (u64)index + limit >= 2 * (u64)limit;
    note(is_bad, limit, index);
    return is_bad ? -1 : (Offset)index + (index < 0 ? (Offset)limit : 0);
  }

  template <int N> DEV auto rows(Index limit, const Values<i64, N> &indices) {
    Values<Offset, N> rows;
    UNROLLED (i, N) rows.at[i] = row(limit, indices.at[i]);
    return rows;
  }

  // Unlike an index, a class does not count from the end.
  template <int N> DEV auto classes(Index limit, const Values<i64, N> &given) {
    Values<i64, N> classes;
    UNROLLED (i, N) {
      bool is_bad = (u64)given.at[i] >= (u64)limit;
      note(is_bad, limit, given.at[i]);
      classes.at[i] = is_bad ? -1 : given.at[i];
    }
    return classes;
  }

  // Threads that race here differ in the index alone, and any bad one will do.
  DEV ~IndexCheck() {
    if constexpr (FAULT_SLOT > 0) {
      volatile Fault *fault = (Fault *)args.pointer[FAULT_SLOT];
      if (!found || fault->op) return;
      fault->index = stray;
      fault->limit = stray_limit;
      fault->op = args.constant[FAULT_SLOT + 1];
    }
  }
};
