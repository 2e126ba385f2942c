/* A plan is what an op asks a back end to compute.
 *
 * It has a space of coordinates, a formula that gives a value at each point of that space, and a
 * skeleton that says what is done with the values. For example, the sum of each row of an 8 by 64
 * matrix x is:
 *
 *   space     i0 < 8 (kept), i1 < 64 (reduced)
 *   formula   one node, which reads x[64*i0 + i1]
 *   skeleton  HOP_REDUCE by HOP_SUM, into y[i0]
 *
 * Every offset and every condition is an affine function of the coordinates, called a form. So a
 * back end can reorder, merge and vectorise axes without knowing which op it is running. */
#ifndef HOP_CORE_PLAN_H
#define HOP_CORE_PLAN_H

#include "core/operation.h"
#include "core/tensor.h"

enum {
  HOP_MAX_AXES = HOP_MAX_RANK + 4, /* hop_arrange may add an axis of length 1 for each role */
  HOP_MAX_FORMS = 48,
  HOP_MAX_PIECES = 24,
  HOP_MAX_NODES = 128,
  HOP_MAX_STORES = 8,
};

typedef enum hop_skeleton {
  HOP_MAP,         /* stores each value */
  HOP_REDUCE,      /* reduces the values along the reduced axes */
  HOP_SEGMENT_SUM, /* reduces each value into the row that its index names */
  /* Has `stores` instead of an output. Its formula may reduce along the reduced axes and then use
   * the result, as softmax does. Fusion makes such plans if the back end accepts them. Without any
   * reduction it is a map with several stores, which an op may make too. */
  HOP_ROWS,
  /* Has a formula with running totals along one reduced axis (scan.h), and `stores` that are
   * written at every point. `output` is a copy of the first store. */
  HOP_SCAN,
} hop_skeleton;

/* A maximum or a minimum propagates NaN. A mean takes only floats. */
typedef enum hop_reducer { HOP_SUM, HOP_MEAN, HOP_PRODUCT, HOP_MAXIMUM, HOP_MINIMUM } hop_reducer;

/* What the skeleton does with an axis. Only a segmented sum has the first two roles. Its batch axes
 * are shared by the indices and the output, and its row axis is the one that the indices select
 * along. */
typedef enum hop_role { HOP_BATCH, HOP_ROW, HOP_REDUCED, HOP_KEPT, HOP_ROLE_COUNT } hop_role;

/* A form has the value base + the sum of step[axis] * coordinate[axis]. */
typedef struct hop_form {
  int64_t base, step[HOP_MAX_AXES];
  /* A bound is a form used as a condition, which holds where 0 <= value < limit. */
  bool is_bound;
  int64_t limit;
  struct hop_form *next_bound;
} hop_form;

/* An operand names one element of a tensor at each point. The offset counts from the tensor's first
 * element. */
typedef struct hop_operand {
  const hop_tensor *tensor;
  hop_form *offset;
} hop_operand;

/* A read has a stack of pieces, and a fill value. At each point it takes the element of the topmost
 * piece whose bounds all hold, or the fill if there is none. A piece with no source also gives the
 * fill. For example, `pad` is one piece with a bound for each padded axis. */
typedef struct hop_piece {
  hop_operand source;
  hop_form *bounds;
  struct hop_piece *below;
  /* A piece with indices is a gather. It checks each index against index_limit, and adds index *
   * index_step to the offset. It has no bounds, and no piece below it. */
  hop_operand indices;
  int64_t index_limit, index_step;
} hop_piece;

/* The `number` of a power 0.5 whose only use is to divide 1, within one op. A back end may then
 * compute the reciprocal root directly, and round only once. */
enum { HOP_UNDER_ONE = 1 };

/* One step of a formula. a, b and c are the positions of earlier nodes. operation_table.h says how
 * each operation uses those and `number`. */
typedef struct hop_node {
  hop_operation operation;
  hop_dtype type; /* float32, float64, or int64, which also stands for bool */
  int a, b, c;
  /* Whether the value will be stored as a 16-bit float. A back end may then use a quicker function,
   * whose error is a small part of that dtype's ulp. It may likewise add a few of a fold's terms
   * in float32. On the read that a reduction sums, this says so of the sum. */
  bool is_coarse;
  hop_number number;
  hop_dtype dtype; /* HOP_READ, HOP_CAST and HOP_WRAP */
  /* HOP_READ */
  hop_piece *top;
  uint64_t fill;
  /* HOP_COUNTER */
  hop_form *form;
} hop_node;

/* Gives a, b or c for a `place` of 0, 1 or 2. */
static inline int hop_argument_of(const hop_node *node, int place) {
  return place == 0 ? node->a : place == 1 ? node->b : node->c;
}

/* Stores a node's value, converted to the destination's dtype. If the offset is constant along the
 * reduced axes, the store happens once for each row, and the value must be constant along them
 * too. */
typedef struct hop_store {
  hop_operand destination;
  int node;
  /* Whether to sum the values along every axis on which the offset is constant, as the gradient of
   * a weight does. */
  bool sums_rows;
  bool is_coarse; /* of such a sum; see hop_node */
} hop_store;

/* Neighbouring axes of one role, and the number of points that they span. */
typedef struct hop_axes {
  int first, count;
  int64_t size;
} hop_axes;

/* A plan has pointers into itself, so it must not be moved or copied. */
struct hop_plan {
  const char *op; /* static text, for faults */
  hop_skeleton skeleton;
  hop_reducer reducer;

  int rank;
  int64_t length[HOP_MAX_AXES];
  hop_role role[HOP_MAX_AXES];
  hop_axes axes[HOP_ROLE_COUNT]; /* set by hop_arrange */

  hop_operand output;  /* gets the last node's value, converted to its dtype */
  hop_operand ties;    /* optional: gets the number of values that equal the extreme */
  hop_operand indices; /* of a segmented sum, which may also take a maximum or minimum */
  hop_operand initial; /* optional: the values that a segmented sum starts from */
  /* Optional, for a maximum or minimum without `ties`. The output then gets the least value that
   * this form has at any extreme, as in argmax. The form is never negative. */
  hop_form *position;

  bool has_overflowed; /* an array was full, so hop_run refuses the plan */
  int form_count, piece_count, node_count, store_count;
  hop_store stores[HOP_MAX_STORES];
  hop_form forms[HOP_MAX_FORMS];
  hop_piece pieces[HOP_MAX_PIECES];
  hop_node nodes[HOP_MAX_NODES];
};

/* ---- Building a plan. Add all of its axes before its first form. ----
 *
 * These functions cannot fail. If an array is full, they reuse its last entry and set
 * has_overflowed. */

/* Starts a plan over the axes of `space`, all of which are kept. */
void hop_plan_begin(hop_plan *plan, const char *op, hop_skeleton skeleton, const hop_shape *space);
/* Starts a map that writes all of `output`. */
void hop_plan_map(hop_plan *plan, const char *op, const hop_tensor *output);
int hop_add_axis(hop_plan *plan, int64_t length, hop_role role);

/* New forms have steps of 0. */
hop_form *hop_add_form(hop_plan *plan, int64_t base);
hop_form *hop_add_bound(hop_plan *plan, hop_piece *piece, int64_t base, int64_t limit);
/* Maps the first `axes` axes of the space to those of the tensor. */
hop_operand hop_add_operand(hop_plan *plan, const hop_tensor *tensor, int axes);

/* These return the new node's position. */
int hop_add_fill(hop_plan *plan, hop_dtype dtype, uint64_t bits); /* a read with no piece yet */
int hop_add_read(hop_plan *plan, hop_operand source);
int hop_add_counter(hop_plan *plan, hop_form *form);
int hop_add_position(hop_plan *plan); /* counts the points in row-major order */
int hop_add_node(hop_plan *plan, hop_node node);
int hop_add_constant(hop_plan *plan, hop_dtype type, hop_number number);
int hop_add_int64(hop_plan *plan, int64_t constant);
int hop_add_float64(hop_plan *plan, double constant);
/* These are for operations whose type follows from their operands. */
int hop_add_unary(hop_plan *plan, hop_operation operation, int a);
int hop_add_binary(hop_plan *plan, hop_operation operation, int a, int b);
int hop_add_where(hop_plan *plan, int condition, int chosen, int otherwise);
int hop_add_cast(hop_plan *plan, int a, hop_dtype dtype);
hop_piece *hop_add_loose_piece(hop_plan *plan); /* zeroed, and not yet part of a read */
/* Pushes a piece onto the stack of a read. */
hop_piece *hop_add_piece(hop_plan *plan, int read, hop_operand source);

/* ---- Inspecting a plan ---- */

static inline const hop_node *hop_result_node(const hop_plan *plan) {
  return &plan->nodes[plan->node_count - 1];
}

/* Whether the plan copies bits unchanged, so that only the size of an element matters. */
bool hop_is_copy(const hop_plan *plan);
/* Whether the form varies along any axis of that role. */
bool hop_moves_along(const hop_plan *plan, const hop_form *form, hop_role role);
/* Whether the node is a read or a counter that does. */
bool hop_reads_along(const hop_plan *plan, const hop_node *node, hop_role role);
/* Gives the least and the greatest value of a form over the space. */
void hop_form_range(const hop_plan *plan, const hop_form *form, int64_t *low, int64_t *high);

/* ---- Arranging (arrange.c) ---- */

/* Simplifies a plan as the back ends expect. It drops the bounds that always hold. It groups the
 * axes by role, sorts each group into the memory order of `lead`, and merges the axes that it can.
 * The groups are in the order of hop_role, except that `innermost` comes last. A scan's reduced
 * axes keep their order and direction. */
void hop_arrange(hop_plan *plan, const hop_form *lead, hop_role innermost);
/* Arranges a plan by the tensor that moves the most bytes. That is the output of a map or a scan,
 * and otherwise the first piece, which must have a source. The space must not be empty. */
void hop_arrange_for_running(hop_plan *plan);
/* Moves one axis of an arranged map to the front, and keeps the order of the others. */
void hop_make_outermost(hop_plan *plan, int axis);
void hop_swap_last_axes(hop_plan *plan);
/* The role of the axis along which `form` takes its smallest steps. */
hop_role hop_fastest_role(const hop_plan *plan, const hop_form *form);

/* ---- Running ---- */

enum { HOP_MAX_PLANS = 2 };
/* Arranges and queues up to HOP_MAX_PLANS independent plans, or adds them to the trace, and
 * increments the version of each storage that they write. A plan with an empty space does nothing,
 * so an op must fill the result of an empty sum itself. */
hop_status hop_run(hop_queue *queue, hop_plan *plans, int count);

#endif
