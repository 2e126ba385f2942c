// A row whose ends are not aligned to a site. The aligned sites inside it are read as usual. Two
// misaligned sites, its edges, cover its first and its last LANES elements, and count only the
// lanes that no aligned site has.
template <class P> struct Skew {
  static constexpr u32 LANES = P::Site::LANES;
  Index head, sites; // the elements before the first whole site, and the number of those

  static DEV Skew of(const Args &args, const typename P::Site &origin) {
    auto start = P::Anchor::addresses(args, origin).at[0];
    Index head = -(Index)((u64)start / sizeof *start) % LANES;
    return {head, (P::length(args) - head) / LANES};
  }

  DEV Index edge_start(const Args &args, bool is_head) const {
    return is_head ? 0 : P::length(args) - LANES;
  }

  DEV u32 edge_lanes(const Args &args, bool is_head) const {
    u32 tail = (P::length(args) - head) % LANES;
    return (is_head ? (1u << head) - 1 : ~0u << (LANES - tail)) & ((1u << LANES) - 1);
  }
};
