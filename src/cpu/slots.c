/* Readies a formula's instructions: which go in strips, and where values lie. */
#include "cpu/compiler.h"

enum {
  FEWEST_POINTS = 1024,
  BYTES_IN_CACHE = 24 << 10, /* of a box's values, beside those of a strip */
  /* With several passes or many instructions, a box costs more to set up than that cache saves. */
  BYTES_OF_PASSES = 256 << 10,
  BYTES_OF_A_LONG_PASS = 96 << 10,
  LONG_PASS = 16, /* instructions outside the strips */
};

/* A loop over all axes goes in the strips, unless something needs all of it before they run. */
static void choose_strips(hop_cpu_formula *formula, hop_cpu_pass *pass) {
  hop_instruction *code = formula->instructions;
  for (int at = pass->first; at < pass->end; at++) {
    bool is_spread = code[at].action == HOP_DO_SPREAD;
    code[at].is_in_strips = code[at].axes == formula->axes &&
                            (code[at].action == HOP_DO_LOOP ||
                             (is_spread && formula->goes_by_rows && !code[at].is_whole));
  }
  for (int at = pass->end - 1; at >= pass->first; at--) {
    for (int i = 0; i < code[at].arity && !code[at].is_in_strips; i++) {
      hop_instruction *operand = &code[code[at].operands[i]];
      operand->is_in_strips = false;
      operand->is_whole |= operand->action != HOP_DO_SPREAD || code[at].action != HOP_DO_LOOP;
    }
  }
}

typedef struct pool {
  int count;
  int16_t slots[HOP_MOST_INSTRUCTIONS];
} pool;

typedef struct allocator {
  hop_cpu_formula *formula;
  int16_t slots, uses_left[HOP_MOST_INSTRUCTIONS];
  pool free[2];  /* slots for boxes, and for strips */
  int64_t bytes; /* that a point takes in the slots that a box fills */
} allocator;

bool hop_can_read_in_place(const hop_cpu_formula *formula, const hop_node *read) {
  if (!hop_is_plain(read)) return false;
  const hop_plan *plan = formula->plan;
  const int64_t *steps = read->top->source.offset->step;
  const int last = plan->rank - 1;
  return formula->innermost == last && steps[last] == 1 &&
         (formula->goes_by_rows || !last || plan->length[last - 1] == 1 ||
          steps[last - 1] == plan->length[last]);
}

static bool fills_a_box(const hop_cpu_formula *formula, const hop_instruction *instruction) {
  if (instruction->axes != formula->axes || instruction->port != HOP_NO_PORT) return false;
  if (instruction->is_in_strips) return instruction->is_whole;
  return instruction->action != HOP_DO_READ || !hop_can_read_in_place(formula, instruction->node);
}

static void take_slot(allocator *a, int at) {
  hop_instruction *instruction = &a->formula->instructions[at];
  pool *spare = &a->free[hop_is_fleeting(instruction)];
  bool is_new = !spare->count || instruction->is_pinned;
  instruction->slot = is_new ? a->slots++ : spare->slots[--spare->count];
  a->uses_left[at] = instruction->uses;
  if (is_new && fills_a_box(a->formula, instruction))
    a->bytes += (int64_t)hop_dtype_size(instruction->dtype);
}

static void free_slot(allocator *a, int at) {
  const hop_instruction *instruction = &a->formula->instructions[at];
  pool *spare = &a->free[hop_is_fleeting(instruction)];
  if (!instruction->is_pinned) spare->slots[spare->count++] = instruction->slot;
  a->uses_left[at] = -1;
}

static void use_operands(allocator *a, const hop_instruction *instruction) {
  for (int i = 0; i < instruction->arity; i++) {
    const int at = instruction->operands[i];
    const hop_instruction *used = &a->formula->instructions[at];
    bool ends_here = instruction->is_in_strips ? hop_is_fleeting(used) : !used->is_result;
    if (--a->uses_left[at] == 0 && ends_here) free_slot(a, at);
  }
}

/* Slots are taken in the order of running, and are free again after their value's last use, or the
 * end of its chain. What the strips read from outside, or leave behind, lasts to the end of the
 * pass. */
static void assign_slots(allocator *a, hop_cpu_pass *pass) {
  const hop_instruction *code = a->formula->instructions;
  for (int in_strips = 0; in_strips < 2; in_strips++) {
    for (int at = pass->first, done = at; at < pass->end; at++) {
      if (code[at].is_in_strips != in_strips || code[at].action == HOP_DO_NOTHING) continue;
      pass->strip_loops += in_strips && code[at].action == HOP_DO_LOOP;
      a->uses_left[at] = -1;
      if (!code[at].stays_in_registers) take_slot(a, at);
      for (; done <= at && !code[at].chain_goes_on; done++)
        if (code[done].is_in_strips == in_strips) use_operands(a, &code[done]);
    }
  }
  for (int at = pass->first; at < pass->end; at++)
    if (code[at].action != HOP_DO_NOTHING && a->uses_left[at] >= 0) free_slot(a, at);
}

static int64_t bytes_of_a_box(const hop_cpu_formula *formula) {
  if (formula->pass_count > 1) return BYTES_OF_PASSES;
  return formula->count - formula->passes->strip_loops >= LONG_PASS ? BYTES_OF_A_LONG_PASS
                                                                    : BYTES_IN_CACHE;
}

/* Boxes are as large as lets the slots that they fill stay in the nearest cache. */
void hop_end_formula(hop_cpu_formula *formula) {
  formula->passes[formula->pass_count - 1].end = formula->count;
  allocator a;
  a.formula = formula;
  a.bytes = a.slots = 0;
  a.free[0].count = a.free[1].count = 0;
  for (hop_cpu_pass *pass = formula->passes; pass < formula->passes + formula->pass_count; pass++) {
    choose_strips(formula, pass);
    hop_find_chains(formula, pass);
    assign_slots(&a, pass);
  }
  formula->points = 2 * HOP_MOST_POINTS;
  while (hop_slot_bytes(formula) * a.slots > HOP_REGISTER_BYTES) formula->points /= 2;
  formula->room = formula->points;
  const int64_t most_bytes = bytes_of_a_box(formula);
  const int64_t most_points = formula->pass_count > 1 ? formula->room : HOP_MOST_POINTS;
  while (formula->points > most_points ||
         (formula->points * a.bytes > most_bytes && formula->points > FEWEST_POINTS))
    formula->points /= 2;
}

static void add_fetch(hop_cpu_pass *pass, hop_operand operand, int axis, int64_t distance) {
  for (int i = 0; i < pass->fetch_count; i++)
    if (pass->fetches[i].operand.tensor == operand.tensor &&
        pass->fetches[i].operand.offset->base == operand.offset->base)
      return;
  if (pass->fetch_count < HOP_MOST_FETCHES)
    pass->fetches[pass->fetch_count++] =
        (hop_fetch){operand, operand.offset->step[axis] * distance};
}

void hop_fetch_ahead(hop_cpu_formula *formula, int pass, int first, int end, int axis,
                     int64_t distance) {
  for (int at = first; at < end; at++) {
    const hop_instruction *instruction = &formula->instructions[at];
    if (instruction->axes != formula->axes) continue;
    if (instruction->action == HOP_DO_READ && hop_is_plain(instruction->node))
      add_fetch(&formula->passes[pass], instruction->node->top->source, axis, distance);
    if (instruction->destination && !formula->streams)
      add_fetch(&formula->passes[pass], *instruction->destination, axis, distance);
  }
}
