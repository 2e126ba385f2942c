/* Launch rules for kernels/reduce.h. */
#include "core/numeric.h"
#include "gpu/formula.h"
#include "gpu/skeletons.h"

static const hop_kernel kernel = {"hop_reduce", {HOP_FORMULA_FILES, "fold.h", "reduce.h"}, true};

enum {
  UNROLL = 4,
  LARGEST_BLOCK = 1024,
  SHORTEST_BURST = 64, /* the bytes that neighbouring threads should read together */
  TOTAL_WORDS = 4,     /* the most that one total takes in the mailbox */
};

typedef struct reduction {
  bool along_lanes;
  int site_bytes;
  int64_t columns; /* outputs, or vectors of them */
  int64_t length;  /* the sites that each column folds */
  int threads;
  bool may_split;
  bool is_small; /* whether it is bound by latency, not by bandwidth */
  int depth;     /* the loads that a thread should have */
} reduction;

/* Teams grow until the device is full or their threads run out of work. Along lanes, they first
 * grow to a wave for the sake of whole bursts; across lanes, they leave room for one. */
static int team_size(const hop_gpu_queue *gpu, const reduction *r) {
  int largest = r->threads;
  int burst = r->is_small ? 8 : SHORTEST_BURST;
  if (!r->along_lanes) largest /= hop_power_of_two(r->columns, burst / r->site_bytes);
  int64_t wanted = hop_divide_up(hop_gpu_capacity(gpu) / 2, r->columns);
  if (r->along_lanes) wanted = hop_max(wanted, gpu->properties.wave_size);
  return hop_power_of_two(hop_min(wanted, hop_divide_up(r->length, r->depth)), largest);
}

/* Splitting costs about as much as a second round of loads. Two blocks fit on every multiprocessor,
 * so those that wait leave room for the rest. */
static int64_t part_count(const hop_gpu_queue *gpu, const reduction *r, int team, int64_t tiles) {
  if (r->length <= (int64_t)team * UNROLL || tiles >= 2 * (int64_t)gpu->properties.multiprocessors)
    return 1;
  return hop_min(hop_divide_up(r->length, (int64_t)team * r->depth),
                 hop_divide_up(hop_gpu_capacity(gpu) / HOP_THREADS / 2, tiles));
}

hop_status hop_gpu_reduce(hop_gpu_queue *gpu, hop_plan *plan) {
  int64_t kept = plan->axes[HOP_KEPT].size, reduced = plan->axes[HOP_REDUCED].size;
  hop_operand lead = plan->pieces[0].source;
  int64_t one_block_each = (int64_t)gpu->properties.multiprocessors * HOP_THREADS;
  int lanes = hop_choose_fold_lanes(plan, hop_divide_up(kept * reduced, one_block_each * UNROLL));
  if (reduced <= UNROLL && lanes == 1 && kept >= hop_gpu_capacity(gpu) && 2) {
    hop_arrange(plan, lead.offset, HOP_KEPT);
    lanes = 2;
  }
  reduction r = {.threads = HOP_THREADS,
                 .may_split = true,
                 .along_lanes = plan->role[plan->rank - 1] == HOP_REDUCED,
                 .site_bytes = lanes * (int)hop_dtype_size(lead.tensor->dtype),
                 .is_small = kept * reduced <= hop_gpu_capacity(gpu) * 2};
  r.columns = r.along_lanes ? kept : hop_divide_up(kept, lanes);
  r.length = r.along_lanes ? hop_divide_up(reduced, lanes) : reduced;
  r.depth = kept * reduced <= one_block_each && r.length > UNROLL ? 1 : UNROLL;

  /* A larger block can spare a split, unless a sector for each element would hold up its cache. */
  bool is_dense = hop_abs(lead.offset->step[plan->rank - 1]) * r.site_bytes <
                  SHORTEST_BURST / 2 * (int64_t)lanes;
  if (r.along_lanes && is_dense && kept <= gpu->properties.multiprocessors &&
      reduced > (int64_t)HOP_THREADS * UNROLL && reduced <= (int64_t)LARGEST_BLOCK * 16) {
    lanes = hop_choose_fold_lanes(plan, UNROLL);
    r.length = hop_divide_up(reduced, lanes);
    r.threads =
        (int)hop_max(hop_power_of_two(hop_divide_up(r.length, UNROLL), LARGEST_BLOCK), HOP_THREADS);
    r.depth = 1;
    r.may_split = false;
  }
  int team = team_size(gpu, &r);
  int64_t tiles = hop_divide_up(r.columns, r.threads / team);
  int64_t parts = r.may_split ? part_count(gpu, &r, team, tiles) : 1;
  int64_t loads = hop_divide_up(r.length, team * parts);
  int unroll = loads == 1 ? 1 : loads > UNROLL && r.site_bytes <= 4 ? 2 * UNROLL : UNROLL;

  hop_recipe recipe;
  hop_layout layout = hop_layout_of(plan, lanes);
  hop_recipe_begin(&recipe, gpu, &kernel, hop_needs_wide_indices(plan));
  recipe.threads = r.threads;
  hop_begin_part(&recipe);
  HOP_PUT_CONSTANT(&recipe, "TEAM", team);
  HOP_PUT_CONSTANT(&recipe, "UNROLL", unroll);
  HOP_PUT_CONSTANT(&recipe, "SPLIT", parts > 1);
  HOP_PUT_WORD(&recipe, "columns", r.columns);
  HOP_PUT_WORD(&recipe, "length", r.length);
  if (parts > 1) {
    HOP_TRY(hop_gpu_reserve_mailbox(gpu, parts * (kept + lanes) * TOTAL_WORDS * sizeof(uint64_t)));
    HOP_PUT_POINTER(&recipe, "u64", "mailbox", gpu->mailbox);
    HOP_PUT_WORD(&recipe, "parts", parts);
    HOP_PUT_DIVISOR(&recipe, "Tiles", tiles, tiles * parts);
  }
  hop_put_space(&recipe, &layout);
  hop_put_formula(&recipe, &layout);
  hop_end_part(&recipe, tiles * parts);
  return hop_launch(&recipe);
}
