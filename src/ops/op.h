/* An op has a signature, a body and a gradient rule. The body either writes plans (core/plan.h), or
 * calls other ops (builder.h). It never touches the data itself. docs/adding-an-op.md has
 * examples. */
#ifndef HOP_OPS_OP_H
#define HOP_OPS_OP_H

#include "core/plan.h"

/* A signature leaves out the fields that it does not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* The sizes of a call's arrays. A call costs only as much as the op uses, so these can be raised
 * freely. */
enum { HOP_MAX_INPUTS = 8, HOP_MAX_OPTIONS = 12, HOP_MAX_RESULTS = 8 };

typedef struct hop_builder hop_builder;
typedef struct hop_backward hop_backward;

/* The value of one input or option. An option that was not given has its default, and an absent
 * tensor is NULL. */
typedef struct hop_argument {
  const hop_tensor *tensor;
  int64_t integer; /* also a boolean, a choice's position, or 1 if `number` was a boolean */
  hop_scalar number;
  int count;
  bool given;
  union {
    int64_t list[2 * HOP_MAX_RANK];
    hop_shape shape;
    const hop_tensor *const *tensors;
  };
} hop_argument;

/* Bits that name a call's tensors, for the masks of hop_gradient. */
#define HOP_INPUT(position) (1u << (position))
enum {
  HOP_EVERY_INPUT = (1 << HOP_MAX_INPUTS) - 1,
  HOP_RESULTS = 1 << HOP_MAX_INPUTS,
  /* Like HOP_RESULTS, but 16-bit results are recomputed from the inputs, to avoid their
   * rounding. */
  HOP_WIDE_RESULTS = HOP_RESULTS << 1,
};

/* See gradient.h. */
typedef hop_status hop_gradient_rule(hop_builder *builder, const hop_backward *backward);
typedef struct hop_gradient {
  hop_gradient_rule *rule; /* a composite needs none */
  unsigned reads;          /* the tensors whose values the rule needs, which a tape must save */
  /* The inputs whose gradient takes at most one op, not counting views. There is nothing to fuse
   * for those, so the rule gets its tensors without widening. */
  unsigned direct;
  /* Whether the rule never subtracts nearly equal values. If so, the steps of a 16-bit gradient may
   * use the quicker functions of ENDS_IN. */
  bool is_stable;
  const char *saves;        /* a boolean option that adds further results for the rule to read */
  bool draws;               /* whether those are random, and so cannot be recomputed */
  const char *saves_unless; /* an option that, if given, makes those results needless */
} hop_gradient;

/* Both lists of parameters end with a NULL name. A tensor among the options gets no gradient. */
typedef struct hop_op {
  const char *name;
  const hop_parameter *inputs, *options;
  const char *overwritable; /* the input, if any, that `out` may be the same view as */
  bool is_elementwise;      /* if so, `out` may be the same view as any input */
  bool only_moves;          /* it does no arithmetic, and so accepts storage-only dtypes */
  unsigned may_be_indices;  /* the HOP_TENSOR inputs, as HOP_INPUT bits, that take indices too */
  int further_results;      /* the most results that it gives after the first */
  /* An op has exactly one of these two. */
  hop_status (*plan)(hop_call *call);
  hop_status (*compose)(hop_builder *builder, const hop_call *call);
  hop_gradient gradient;
  const struct hop_elementwise *elementwise; /* the description that hop_plan_elementwise follows */
} hop_op;

#define HOP_PARAMETERS(...) ((const hop_parameter[]){__VA_ARGS__, {0}})
extern const hop_parameter hop_no_options[];

/* Every `const hop_op hop_op_NAME` under src/ops/, sorted by name, and then NULL. The build
 * generates this list. */
extern const hop_op *const hop_ops[];
extern const int hop_op_total;
/* The folder of each op. */
extern const char *const hop_op_families[];
/* Returns NULL if there is no op of that name. */
const hop_op *hop_find_op(const char *name);

struct hop_call {
  hop_context *context;
  const hop_op *op;
  const char *label; /* the name of its plans: the op's, or that of the enclosing composite */
  hop_queue *home;   /* for a builder's step: where it runs if no argument is a tensor */
  bool is_coarse;    /* for a builder's step: see hop_node */
  hop_argument inputs[HOP_MAX_INPUTS], options[HOP_MAX_OPTIONS];
  hop_tensor *out[HOP_MAX_RESULTS];
  unsigned outs;      /* a bit for each entry of `out` that is set */
  hop_status refusal; /* of the first setter that failed */
  char refusal_message[512];

  /* These are valid during a run. */
  hop_queue *queue;
  int result_count, expected_results, plan_count;
  hop_tensor *results[HOP_MAX_RESULTS];
  hop_tensor *scratch;
  hop_plan plans[HOP_MAX_PLANS];
};

/* ---- For bindings (arguments.c, call.c). A call may live on the stack. ---- */

void hop_call_begin(hop_call *call, hop_context *context, const hop_op *op);
/* Takes a setter's status. On failure it puts the op's name before the message, and saves the first
 * such message for the run to repeat. */
hop_status hop_call_remember(hop_call *call, hop_status status);

/* A slot is the place of one argument in a call. Taking it marks the argument as given. */
typedef struct hop_slot {
  hop_call *call;
  const hop_parameter *parameter;
  hop_argument *argument;
} hop_slot;

hop_slot hop_input_slot(hop_call *call, int index);
/* "axis" and "axes" are one option under two names. */
bool hop_names_axes(const char *name);
bool hop_find_option(hop_call *call, const char *name, hop_slot *slot);

/* These work like the setters of hop.h. */
hop_status hop_set_tensor(const hop_slot *slot, const hop_tensor *value);
hop_status hop_set_tensors(const hop_slot *slot, int count, const hop_tensor *const *values);
hop_status hop_set_integer(const hop_slot *slot, int64_t value);
hop_status hop_set_number(const hop_slot *slot, double value);
hop_status hop_set_boolean(const hop_slot *slot, bool value);
hop_status hop_set_string(const hop_slot *slot, const char *value);
hop_status hop_set_integers(const hop_slot *slot, int count, const int64_t *values);
/* Whether a binding may take a list of integers for the parameter. */
static inline bool hop_takes_indices(const hop_op *op, const hop_parameter *parameter) {
  for (int i = 0; op->may_be_indices >> i; i++)
    if (op->may_be_indices & HOP_INPUT(i) && parameter == &op->inputs[i]) return true;
  return parameter->kind == HOP_INDICES;
}
/* Marks an optional argument as not given after all. */
void hop_set_absent(const hop_slot *slot);
/* Whether a number is an integer that fits in int64. */
bool hop_is_whole(double value);
/* Fails the call as a setter does. `got` describes a value that does not suit the parameter. */
hop_status hop_refuse_value(const hop_slot *slot, const char *got);

/* Runs the call. It leaves result_count handles in `results`, which the caller must release. */
hop_status hop_call_execute(hop_call *call);

/* ---- For the bodies of ops (call.c, checks.c) ---- */

/* Allocates the next result, or checks the caller's `out` and uses that. `like` is as in
 * hop_tensor_create. */
hop_status hop_add_result(hop_call *call, const hop_shape *shape, hop_dtype dtype,
                          const hop_tensor *like, const hop_tensor **result);
hop_plan *hop_add_plan(hop_call *call, hop_skeleton skeleton, const hop_shape *space);
/* Adds a row-major result and a map that writes it. The map's node 0 is a read with that fill and
 * no pieces yet. */
hop_status hop_add_copy(hop_call *call, const hop_shape *shape, hop_dtype dtype, hop_scalar fill,
                        hop_plan **plan);
/* Runs the plans so far. An op calls this if it has more than HOP_MAX_PLANS, or before a
 * routine. */
hop_status hop_flush_plans(hop_call *call);

#define HOP_ZERO ((hop_scalar){0})

/* Each hop_need_ function refuses an argument, called `name` in the message, that lacks the
 * property. */
hop_status hop_need_rank(const hop_call *call, const char *name, const hop_shape *shape, int least);
hop_status hop_need_shape(const hop_call *call, const char *name, const hop_tensor *tensor,
                          const hop_shape *shape);
hop_status hop_need_dtype(const hop_call *call, const char *name, const hop_tensor *tensor,
                          hop_dtype dtype);
/* These two are for an option of the kind HOP_NUMBER. */
double hop_real_option(const hop_call *call, int option);
hop_status hop_need_range(const hop_call *call, int option, double low, double high);

/* ---- Between call.c and composite.c ---- */

hop_status hop_run_composite(hop_call *call);
/* Checks everything about one tensor of `out` except its shape and dtype. */
hop_status hop_check_out(hop_call *call, int index);
/* `outs` and `expected` are as in hop_call. */
hop_status hop_check_result_count(hop_context *context, int results, unsigned outs, int expected);

#endif
