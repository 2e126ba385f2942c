/* Composite ops and gradient rules call other ops through a builder. Each call is a step.
 *
 *   const hop_tensor *e = OP(exp, OP(sub, x, OP(amax, x, WITH(axes, -1), WITH(keepdims, true))));
 *   return hop_give(builder, 0, OP(div, e, OP(sum, e, WITH(axes, -1), WITH(keepdims, true))));
 *
 * The macros expect a `hop_builder *builder` in scope, which owns every tensor that a step makes.
 * After a step has failed, later steps do nothing and give a dummy tensor of rank 0, never NULL.
 * hop_give then returns the first failure. So the code needs no checks and no clean-up. */
#ifndef HOP_OPS_BUILDER_H
#define HOP_OPS_BUILDER_H

#include "ops/op.h"

/* ---- For composites and rules ---- */

/* Calls an op, and gives its first result. The inputs come first and in order, and then the
 * options. Each value is one of these:
 *
 *   a tensor, an integer or a double
 *   a string        for a choice
 *   hop_shape *     for any list of integers
 *   hop_argument *  to pass an argument on to a parameter of the same kind
 *   hop_call *      to pass on those of its options that this op also has
 *
 * These views and casts are steps too, and take the same arguments as the Lua methods:
 *
 *   to(x, dtype)  reshape(x, shape)  expand(x, shape)  permute(x, axes)  flip(x, axes)
 *   transpose(x, a, b)  slice(x, axis, start, stop, step)  select(x, axis, index)
 *   squeeze(x, axis)  unsqueeze(x, axis)
 *
 * So are these:
 *
 *   full(shape, value, dtype)  a constant
 *   arange(shape)              counts from 0 in row-major order
 *   rand(shape)                float32 values in [0, 1), which are new at each call
 *   stop_gradient(x)           x, with no gradient
 *   check_class(x, count)      x, but raises an index error unless 0 <= x < count
 *   check_index(x, length)     the same, but a negative x counts from the end */
#define OP(name, ...) hop_step_by_name(builder, #name, HOP_VALUES(__VA_ARGS__))
/* Passes an option to OP. */
#define WITH(name, value) hop_named(#name, HOP_VALUE(value))
/* Tells an element-wise step that its value will end up in that dtype. If it has 16 bits, a back
 * end uses quicker functions, whose error is a small part of that dtype's ulp. */
#define ENDS_IN(dtype) ((hop_value){.type = HOP_PRECISION_VALUE, .integer = (dtype)})
/* A reduction along `axes`, whose result broadcasts against `x`. */
#define ALONG(name, x, over) OP(name, x, WITH(axes, over), WITH(keepdims, true))
/* Converts a tensor, unless it has that dtype already. A number becomes a tensor of rank 0. */
#define CAST(value, dtype) hop_cast(builder, HOP_VALUE(value), dtype)
/* Converts a tensor to float32, unless it is float64. */
#define WIDE(tensor) hop_widen(builder, tensor)

/* Sets result number `index` of the composite, and returns the builder's status. */
hop_status hop_give(hop_builder *builder, int index, const hop_tensor *tensor);
/* Returns result number `index` of the latest step. */
const hop_tensor *hop_further_result(hop_builder *builder, int index);
/* Lists the axes whose bits are set, as a value for OP. */
hop_shape hop_axes_of(uint32_t mask, int rank);

/* ---- For the code that runs composites and rules ---- */

/* Is called after each step, as a tape needs. The step's tensors stay valid until the builder
 * ends. */
typedef hop_status hop_observer(void *owner, const hop_call *step);

struct hop_builder {
  hop_queue *queue;
  const char *label; /* as in hop_call, or NULL to leave each step its own */
  hop_observer *observer;
  void *owner;
  bool is_coarse; /* as if every step were given ENDS_IN a 16-bit dtype */

  hop_status status;
  const hop_tensor *results[HOP_MAX_RESULTS]; /* NULL where none was given */
  int made_count, room, latest;               /* the latest step's results start at made[latest] */
  hop_tensor **made;
};

/* Each step runs at once, or joins the trace if there is one. fused.h runs them fused instead. */
void hop_begin_builder(hop_builder *builder, hop_queue *queue, const char *label);
/* Releases every tensor that the steps made. Share the results first to keep them. */
void hop_end_builder(hop_builder *builder);

/* ---- The implementation of the macros ---- */

typedef struct hop_value {
  enum {
    HOP_NO_VALUE, /* ends a list */
    HOP_TENSOR_VALUE,
    HOP_INTEGER_VALUE,
    HOP_REAL_VALUE,
    HOP_STRING_VALUE,
    HOP_LIST_VALUE,
    HOP_ARGUMENT_VALUE,
    HOP_OPTIONS_VALUE,
    HOP_PRECISION_VALUE,
  } type;
  const char *name; /* of an option */
  union {
    const hop_tensor *tensor;
    int64_t integer;
    double real;
    const char *string;
    const hop_shape *list;
    const hop_argument *argument;
    const hop_call *options;
  };
} hop_value;

const hop_tensor *hop_step_by_name(hop_builder *builder, const char *name, const hop_value *values);
const hop_tensor *hop_cast(hop_builder *builder, hop_value value, hop_dtype dtype);
const hop_tensor *hop_widen(hop_builder *builder, const hop_tensor *tensor);
/* Finds a step that is not an op, such as `reshape`, or returns NULL. See builder_steps.c. */
const hop_op *hop_find_builder_step(const char *name);

#define HOP_VALUE_MAKER(field, c_type, TYPE)                                                       \
  static inline hop_value hop_##field##_value(c_type field) {                                      \
    return (hop_value){.type = HOP_##TYPE##_VALUE, .field = (field)};                              \
  }
HOP_VALUE_MAKER(tensor, const hop_tensor *, TENSOR)
HOP_VALUE_MAKER(integer, int64_t, INTEGER)
HOP_VALUE_MAKER(real, double, REAL)
HOP_VALUE_MAKER(string, const char *, STRING)
HOP_VALUE_MAKER(list, const hop_shape *, LIST)
HOP_VALUE_MAKER(argument, const hop_argument *, ARGUMENT)
HOP_VALUE_MAKER(options, const hop_call *, OPTIONS)

static inline hop_value hop_same_value(hop_value value) { return value; }

static inline hop_value hop_named(const char *name, hop_value value) {
  value.name = name;
  return value;
}

// clang-format off
#define HOP_VALUE(x) _Generic((x),                                                                 \
    hop_tensor *: hop_tensor_value,     const hop_tensor *: hop_tensor_value,                      \
    char *: hop_string_value,           const char *: hop_string_value,                            \
    hop_shape *: hop_list_value,        const hop_shape *: hop_list_value,                         \
    hop_argument *: hop_argument_value, const hop_argument *: hop_argument_value,                  \
    hop_call *: hop_options_value,      const hop_call *: hop_options_value,                       \
    float: hop_real_value,              double: hop_real_value,                                    \
    hop_value: hop_same_value,          default: hop_integer_value)(x)
// clang-format on

/* Up to eight values, and the end of the list. */
#define HOP_VALUES(...)                                                                            \
  ((const hop_value[]){HOP_NINTH(__VA_ARGS__, HOP_V8, HOP_V7, HOP_V6, HOP_V5, HOP_V4, HOP_V3,      \
                                 HOP_V2, HOP_VALUE, )(__VA_ARGS__),                                \
                       {HOP_NO_VALUE}})
#define HOP_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define HOP_V2(x, ...) HOP_VALUE(x), HOP_VALUE(__VA_ARGS__)
#define HOP_V3(x, ...) HOP_VALUE(x), HOP_V2(__VA_ARGS__)
#define HOP_V4(x, ...) HOP_VALUE(x), HOP_V3(__VA_ARGS__)
#define HOP_V5(x, ...) HOP_VALUE(x), HOP_V4(__VA_ARGS__)
#define HOP_V6(x, ...) HOP_VALUE(x), HOP_V5(__VA_ARGS__)
#define HOP_V7(x, ...) HOP_VALUE(x), HOP_V6(__VA_ARGS__)
#define HOP_V8(x, ...) HOP_VALUE(x), HOP_V7(__VA_ARGS__)

#endif
