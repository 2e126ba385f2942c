/* Writes a formula pass by pass. formula.c emits its instructions, and slots.c and chains.c ready
 * them. */
#ifndef HOP_CPU_COMPILER_H
#define HOP_CPU_COMPILER_H

#include "cpu/formula.h"

typedef struct hop_cpu_compiler {
  hop_cpu_formula *formula;
  const hop_plan *plan;
  hop_instruction *code;
  int first;                     /* instruction of the pass in hand */
  int16_t values[HOP_MAX_NODES]; /* the instruction that gives each node */
  /* Where an earlier pass has left a node's value, and as what. */
  struct hop_recall {
    int8_t port, dtype;
  } recalls[HOP_MAX_NODES];
} hop_cpu_compiler;

/* Begins the first pass too. */
void hop_begin_formula(hop_cpu_compiler *c, hop_cpu_formula *formula, const hop_plan *plan);
/* A later pass shares only the values that are the same all along the reduced axes. */
void hop_begin_pass(hop_cpu_compiler *c);
/* Sets the formula's `points`. */
void hop_end_formula(hop_cpu_formula *formula);

/* Gives the instruction that has a node's value at every point of a box, packed. `wanted` may be
 * HOP_ANY_DTYPE. */
int hop_emit_whole(hop_cpu_compiler *c, int node, hop_dtype wanted);
/* Has a node's value stored at every point of some axes. */
void hop_emit_store(hop_cpu_compiler *c, int node, const hop_operand *destination,
                    hop_axis_set axes);

/* Those of a read or a counter, and none for any other node. */
hop_axis_set hop_axes_of_leaf(const hop_plan *plan, const hop_node *node);
/* Whether most boxes will find a read's elements as they need them, and copy nothing. */
bool hop_can_read_in_place(const hop_cpu_formula *formula, const hop_node *read);

/* chains.c. The first two give HOP_NO_LINK for what only a loop can do. */
hop_link_work hop_link_for(hop_operation operation);
hop_link_work hop_link_to_convert(hop_dtype from, hop_dtype to);
void hop_find_chains(hop_cpu_formula *formula, const hop_cpu_pass *pass);

/* Has a pass fetch what some instructions will read and store, `distance` further along an axis. */
void hop_fetch_ahead(hop_cpu_formula *formula, int pass, int first, int end, int axis,
                     int64_t distance);

#endif
