/* hop_call_gradient. With no argument, this lists the ops that it checks by finite differences. */
#include "support.h"

enum { MOST = 64 };

typedef struct input {
  const char *name;
  int rank;
  int64_t shape[3]; /* a rank of -1 makes it a number */
} input;

typedef struct sample {
  const char *op;
  input inputs[2];
  const char *option;
  int count;
  int64_t values[4];
} sample;

// clang-format off
#define X {"x", 2, {2, 3}}
#define UNARY(op) {op, .inputs = {X}}
#define BINARY(op) {op, .inputs = {{"a", 3, {2, 1, 3}}, {"b", 2, {2, 1}}}}, \
  {op, .inputs = {{"a", 1, {5}}, {"b", -1, {0}}}}, {op, .inputs = {{"a", -1, {0}}, {"b", 1, {5}}}}
#define FOLD(op) UNARY(op), {op, {X}, "axes", 1, {0}}
static const sample samples[] = {
    BINARY("add"), BINARY("sub"), BINARY("mul"), BINARY("div"), BINARY("pow"), BINARY("maximum"),
    BINARY("minimum"), BINARY("where"),
    UNARY("neg"), UNARY("abs"), UNARY("exp"), UNARY("log"), UNARY("sqrt"), UNARY("tanh"),
    UNARY("sigmoid"), UNARY("sin"), UNARY("cos"),
    FOLD("sum"), FOLD("mean"), FOLD("amax"), FOLD("amin"),
    {"trace", {X}, "offset", 0, {1}},
    {"matrix_diag", {{"d", 1, {3}}}, "k", 0, {-1}},
    {"matrix_diag_part", {X}, "k", 2, {0, 1}},
    {"matrix_set_diag", {X, {"d", 1, {2}}}, "k", 0, {1}},
    {"pad", {X}, "pads", 4, {1, 0, -1, 2}},
    {"gather", {{"params", 2, {2, 3}}}, "axis", 0, {1}},
    {"concat", {{"tensors", 2, {2, 3}}, {"tensors", 2, {2, 1}}}, "axis", 0, {-1}},
    {"stack", {{"tensors", 1, {3}}, {"tensors", 1, {3}}}, "axis", 0, {1}},
};
// clang-format on

static hop_tensor *over(void *data, int rank, const int64_t *shape, hop_dtype dtype) {
  hop_tensor *x;
  OK(hop_wrap(context, data, rank, shape, NULL, dtype, HOP_CPU, 0, NULL, NULL, &x));
  return x;
}

static double weights[MOST];

static double weighted_result(hop_call *call) {
  hop_tensor *y;
  double values[MOST], total = 0;
  OK(hop_call_run(call, 1, &y));
  OK(hop_read(context, y, values, hop_tensor_numel(y) * sizeof(double)));
  for (int i = 0; i < hop_tensor_numel(y); i++) total += values[i] * weights[i];
  RELEASE(y);
  return total;
}

static void check_input(hop_call *call, const char *op, int position, hop_tensor *x) {
  hop_tensor *y, *dx;
  OK(hop_call_run(call, 1, &y));
  hop_tensor *dy = over(weights, hop_tensor_rank(y), hop_tensor_shape(y), HOP_FLOAT64);
  OK(hop_call_gradient(call, position, y, dy, &dx));
  double gradient[MOST], *values = hop_tensor_data(x);
  OK(hop_read(context, dx, gradient, hop_tensor_numel(x) * sizeof(double)));
  for (int i = 0; i < hop_tensor_numel(x); i++) {
    double value = values[i], step = 1e-6;
    values[i] = value + step;
    double above = weighted_result(call);
    values[i] = value - step;
    double error = (above - weighted_result(call)) / (2 * step) - gradient[i];
    values[i] = value;
    check(error > -1e-6 && error < 1e-6, op, __FILE__, __LINE__);
  }
  RELEASE(y, dy, dx);
}

static void check_sample(const sample *s) {
  double values[2][MOST];
  hop_tensor *tensors[2] = {0}, *indices = over(LIST(2, 0, 2), 1, LIST(3), HOP_INT64);
  hop_tensor *mask = over((bool[]){true, false}, 2, LIST(2, 1), HOP_BOOL);
  bool is_where = strcmp(s->op, "where") == 0, is_list = strcmp(s->inputs->name, "tensors") == 0;
  hop_call *call;
  OK(hop_call_create(context, s->op, &call));
  for (int k = 0; k < 2 && s->inputs[k].name; k++) {
    const input *in = &s->inputs[k];
    double lowest = strcmp(s->op, "abs") == 0 ? -1 : 0.3 + 0.11 * k;
    for (int i = 0; i < MOST; i++) values[k][i] = lowest + (i * 4 + 2 * k) % 7 * 0.3;
    if (in->rank < 0) OK(hop_call_set_number(call, in->name, 1.25));
    if (in->rank >= 0) tensors[k] = over(values[k], in->rank, in->shape, HOP_FLOAT64);
    if (in->rank >= 0 && !is_list) OK(hop_call_set_tensor(call, in->name, tensors[k]));
  }
  if (is_list) OK(hop_call_set_tensors(call, "tensors", 2, (const hop_tensor *const *)tensors));
  if (is_where) OK(hop_call_set_tensor(call, "condition", mask));
  if (strcmp(s->op, "gather") == 0) OK(hop_call_set_tensor(call, "indices", indices));
  if (s->option && s->count) OK(hop_call_set_integers(call, s->option, s->count, s->values));
  if (s->option && !s->count) OK(hop_call_set_integer(call, s->option, *s->values));
  for (int k = 0; k < 2; k++)
    if (tensors[k]) check_input(call, s->op, k + is_where, tensors[k]);
  hop_call_release(call);
  for (int k = 0; k < 2; k++) hop_tensor_release(tensors[k]);
  RELEASE(indices, mask);
}

static void agrees_with_finite_differences(void) {
  device = HOP_CPU;
  for (int i = 0; i < MOST; i++) weights[i] = 1 + 0.25 * i;
  for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) check_sample(&samples[i]);
}

/* With a = [0, 1, 2] in float32, and a float64 b, on the default device. dy is y. */
static bool has_gradient(const char *op, double b_value, const float *expected, size_t bytes) {
  hop_tensor *a = counting(context, 3), *b, *y, *da;
  hop_call *call;
  OK(hop_empty(context, 1, LIST(1), HOP_FLOAT64, device, &b));
  OK(hop_write(context, b, &b_value, sizeof b_value));
  OK(hop_call_create(context, op, &call));
  OK(hop_call_set_tensor(call, "a", a));
  OK(hop_call_set_tensor(call, "b", b));
  OK(hop_call_run(call, 1, &y));
  OK(hop_call_gradient(call, 0, y, y, &da));
  bool is_right = hop_tensor_dtype(da) == HOP_FLOAT32 && holds(context, da, expected, bytes);
  hop_call_release(call);
  RELEASE(a, b, y, da);
  return is_right;
}

static void settles_ties_and_dtypes_as_lua_does(void) {
  CHECK(has_gradient("mul", 3, FLOATS(0, 9, 18)));
  device = HOP_CPU;
  CHECK(has_gradient("maximum", 1, FLOATS(0, 0.5, 2)));
  CHECK(has_gradient("minimum", 1, FLOATS(0, 0.5, 0)));
  CHECK(has_gradient("pow", 0, FLOATS(0, 0, 0)));
}

static void refuses_what_has_no_gradient(void) {
  device = HOP_CPU;
  hop_tensor *x = counting(context, 3), *shorter = counting(context, 2), *whole, *dx;
  OK(hop_convert(context, x, HOP_INT32, device, &whole));
  hop_call *call;
  OK(hop_call_create(context, "add", &call));
  OK(hop_call_set_tensor(call, "a", x));
  REFUSED("the gradient of add: b is missing", hop_call_gradient(call, 0, x, x, &dx));
  OK(hop_call_set_tensor(call, "b", whole));
  REFUSED("input must be from 0 to 1, got 2", hop_call_gradient(call, 2, x, x, &dx));
  REFUSED("input 1 must be a tensor of a float dtype", hop_call_gradient(call, 1, x, x, &dx));
  REFUSED("dy must have shape [3], got [2]", hop_call_gradient(call, 0, x, shorter, &dx));
  REFUSED("dy must have dtype float32", hop_call_gradient(call, 0, x, whole, &dx));
  REFUSED("the gradient of add", hop_call_gradient(call, 0, shorter, shorter, &dx));
  hop_call_release(call);
  OK(hop_call_create(context, "argmax", &call));
  OK(hop_call_set_tensor(call, "x", x));
  REFUSED("no backward", hop_call_gradient(call, 0, x, x, &dx));
  hop_call_release(call);
  RELEASE(x, shorter, whole);
}

int main(int argc, char **argv) {
  SCENARIO(agrees_with_finite_differences);
  SCENARIO(settles_ties_and_dtypes_as_lua_does);
  SCENARIO(refuses_what_has_no_gradient);
  if (argc != 1) return 2;
  for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) puts(samples[i].op);
  return 0;
}
