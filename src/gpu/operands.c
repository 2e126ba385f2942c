#include "gpu/operands.h"

#include "core/numeric.h"

void hop_put_site(hop_recipe *recipe, const hop_layout *layout) {
  HOP_PUT(recipe, "  typedef SiteOf<%d, %d, %d, %d> Site;\n", layout->plan->rank, layout->lanes,
          layout->run, layout->straddles);
}

void hop_put_space(hop_recipe *recipe, const hop_layout *layout) {
  static const char *const formats[] = {
      [HOP_BATCH] = "  typedef Axes<%d, %d, %d, %d> Batch;\n",
      [HOP_ROW] = "  typedef Axes<%d, %d, %d, %d> Row;\n",
      [HOP_REDUCED] = "  typedef Axes<%d, %d, %d, %d> Reduced;\n",
      [HOP_KEPT] = "  typedef Axes<%d, %d, %d, %d> Kept;\n",
  };
  const hop_plan *plan = layout->plan;
  hop_put_site(recipe, layout);
  for (hop_role role = HOP_BATCH; role < HOP_ROLE_COUNT; role++) {
    hop_axes axes = plan->axes[role];
    if (!axes.count) continue;
    int last = axes.first + axes.count - 1, words = 0;
    for (int axis = last; axis > axes.first; axis--)
      words = (int)hop_max(words, hop_divisor_words(recipe, plan->length[axis], axes.size));
    HOP_PUT(recipe, formats[role], axes.first, axes.count, words ? hop_next_word(recipe) : 0,
            words);
    for (int axis = last; axis > axes.first; axis--)
      hop_add_divisor(recipe, plan->length[axis], words);
  }
}

void hop_put_form(hop_recipe *recipe, const hop_plan *plan, const hop_form *form, int64_t base) {
  int slot = hop_next_word(recipe), stored = 0, rising = 0, falling = 0;
  if (base) hop_add_word(recipe, base);
  for (int axis = plan->rank - 1; axis >= 0; axis--) {
    int64_t step = form->step[axis];
    int bit = 1 << (plan->rank - 1 - axis);
    if (step) *(step == 1 ? &rising : step == -1 ? &falling : &stored) |= bit;
    if (stored & bit) hop_add_word(recipe, step);
  }
  HOP_PUT(recipe, "Form<%d, %d, %d, %d, %d>",
          plan->skeleton == HOP_ROWS ? hop_share_words(recipe, slot) : slot, base != 0, stored,
          rising, falling);
}

void hop_put_operand(hop_recipe *recipe, const hop_layout *layout, hop_operand operand,
                     const hop_piece *piece) {
  hop_dtype dtype = operand.tensor->dtype;
  /* The origin of a padded tensor lies outside of it, so this is no pointer to the host. */
  uint64_t origin = (uintptr_t)hop_tensor_data(operand.tensor) +
                    (uint64_t)operand.offset->base * hop_dtype_size(dtype);
  HOP_PUT(recipe, "Operand<u%d, %d, ", hop_bit_count(dtype),
          hop_add_marked(recipe, origin, &recipe->addresses));
  if (hop_is_flat(layout, operand.offset))
    HOP_PUT(recipe, "Flat");
  else
    hop_put_form(recipe, layout->plan, operand.offset, 0);
  HOP_PUT(recipe, ", %d>", hop_access_group(layout, operand, piece));
}

void hop_put_lanes_within(hop_recipe *recipe, const hop_layout *layout, const hop_piece *piece) {
  HOP_PUT(recipe, "lanes_within<%d", hop_bounds_group(layout, piece));
  for (const hop_form *bound = piece->bounds; bound; bound = bound->next_bound) {
    /* A diagonal's bound has a limit of 1, and is met at a single lane. */
    HOP_PUT(recipe, bound->limit == 1 ? ", Zero<" : ", Bound<");
    hop_put_form(recipe, layout->plan, bound, bound->base);
    if (bound->limit != 1) HOP_PUT(recipe, ", %d", hop_add_word(recipe, bound->limit));
    HOP_PUT(recipe, ">");
  }
  HOP_PUT(recipe, ">(args, site)");
}
