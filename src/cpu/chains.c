/* Finds the runs of a pass's loops that can be chains, and what each must store. */
#include "cpu/compiler.h"

hop_link_work hop_link_for(hop_operation operation) {
  static const uint8_t links[HOP_OPERATIONS] = {
      [HOP_NEGATE] = HOP_LINK_NEGATE,     [HOP_ABS] = HOP_LINK_ABS,
      [HOP_FLOOR] = HOP_LINK_FLOOR,       [HOP_CEIL] = HOP_LINK_CEIL,
      [HOP_ROUND] = HOP_LINK_ROUND,       [HOP_TRUNC] = HOP_LINK_TRUNC,
      [HOP_SQRT] = HOP_LINK_SQRT,         [HOP_ADD] = HOP_LINK_ADD,
      [HOP_SUBTRACT] = HOP_LINK_SUBTRACT, [HOP_MULTIPLY] = HOP_LINK_MULTIPLY,
      [HOP_DIVIDE] = HOP_LINK_DIVIDE,     [HOP_GREATER_OF] = HOP_LINK_MAXIMUM,
      [HOP_LESSER_OF] = HOP_LINK_MINIMUM, [HOP_EQUAL] = HOP_LINK_EQUAL,
      [HOP_LESS] = HOP_LINK_LESS,         [HOP_AT_MOST] = HOP_LINK_AT_MOST,
      [HOP_WHERE] = HOP_LINK_CHOOSE,
  };
  return (hop_link_work)links[operation];
}

hop_link_work hop_link_to_convert(hop_dtype from, hop_dtype to) {
  if (from == HOP_FLOAT32 && to == HOP_FLOAT16) return HOP_LINK_STORE_FLOAT16;
  if (from == HOP_FLOAT32 && to == HOP_BFLOAT16) return HOP_LINK_STORE_BFLOAT16;
  if (from == HOP_FLOAT16 && to == HOP_FLOAT32) return HOP_LINK_LOAD_FLOAT16;
  return from == HOP_BFLOAT16 && to == HOP_FLOAT32 ? HOP_LINK_LOAD_BFLOAT16 : HOP_NO_LINK;
}

static void stop_using(hop_instruction *code, int at) {
  hop_instruction *instruction = &code[at];
  if (--instruction->uses || instruction->is_result) return;
  for (int i = 0; i < instruction->arity; i++) code[instruction->operands[i]].uses--;
  *instruction = (hop_instruction){HOP_DO_NOTHING, .port = HOP_NO_PORT, .is_pinned = true};
}

/* A chain's comparisons give masks, which only a choice can take. So a choice is a link only
 * together with its comparison, whose two operands then come before its own. */
static void join_comparison(hop_instruction *code, hop_instruction *choice) {
  const int condition = choice->operands[0];
  const hop_instruction *test = &code[condition];
  choice->link = HOP_NO_LINK;
  if (!test->is_in_strips || !test->link || code[test->operands[0]].dtype != choice->dtype) return;
  choice->link = test->link;
  choice->arity = 4;
  for (int i = 1; i >= 0; i--) {
    choice->operands[2 + i] = choice->operands[1 + i];
    code[test->operands[i]].uses++;
  }
  memcpy(choice->operands, test->operands, 2 * sizeof *test->operands);
  stop_using(code, condition);
}

static bool can_share_a_chain(const hop_instruction *a, const hop_instruction *b) {
  return a->link && b->link && a->dtype != HOP_BOOL &&
         hop_compute_type(a->dtype) == hop_compute_type(b->dtype);
}

/* A link reads a row's scalar, or what all rows share, where it lies. */
static void skip_spreads(hop_instruction *code, hop_instruction *instruction) {
  for (int16_t *operand = instruction->operands;
       operand < instruction->operands + instruction->arity; operand++) {
    const int spread = *operand;
    if (code[spread].action != HOP_DO_SPREAD || !code[spread].is_in_strips) continue;
    *operand = code[spread].operands[0];
    code[*operand].uses++;
    stop_using(code, spread);
  }
}

/* Whether the next link is a value's only use, and can take it from the registers. */
static bool is_handed_on(const hop_instruction *code, int at, const hop_instruction *next) {
  if (!hop_is_fleeting(&code[at]) || hop_dtype_size(code[at].dtype) == 2) return false;
  const int uses = (next->operands[0] == at) + (next->arity > 1 && next->operands[1] == at);
  return uses == code[at].uses && (uses == 1 || next->link == HOP_LINK_MULTIPLY);
}

void hop_find_chains(hop_cpu_formula *formula, const hop_cpu_pass *pass) {
  hop_instruction *const code = formula->instructions;
  hop_instruction *const first = code + pass->first, *const end = code + pass->end;
  for (hop_instruction *at = first; at < end; at++)
    if (at->is_in_strips && at->link == HOP_LINK_CHOOSE) join_comparison(code, at);
  /* A loop by itself is quicker than a chain of one, unless that fetches for another pass. */
  for (hop_instruction *at = first, *before = NULL; at < end; at++) {
    if (!at->is_in_strips || at->action != HOP_DO_LOOP) continue;
    at->is_chained =
        at->link && (at->arity == 4 || (formula->pass_count > 1 && at->dtype != HOP_BOOL));
    if (before && can_share_a_chain(before, at)) before->is_chained = at->is_chained = true;
    before = at;
  }
  for (hop_instruction *at = first; at < end; at++)
    if (at->is_chained) skip_spreads(code, at);
  for (hop_instruction *at = first, *before = NULL; at < end; at++) {
    if (!at->is_in_strips) continue;
    if (before && before->is_chained && at->is_chained && can_share_a_chain(before, at)) {
      before->chain_goes_on = true;
      before->stays_in_registers = is_handed_on(code, (int)(before - code), at);
    }
    before = at;
  }
}
