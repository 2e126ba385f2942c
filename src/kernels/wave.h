// Sets of a wave's threads, as wave_ballot gives them.

DEV u32 lane_count(u64 lanes) { return WAVE == 32 ? __popc((u32)lanes) : __popcll(lanes); }
DEV u32 lanes_before(u64 lanes, u32 lane) { return lane_count(lanes & ((1ull << lane) - 1)); }
