/* A kernel library's test: its own softplus and backward are registered as an op, then compared
 * with a reference in Lua and with finite differences. */
#include <hop_lua.h>
#include <math.h>
#include <stdio.h>

/* ---- The library's kernels, which know nothing of hop ---- */

static void softplus(int64_t count, float beta, const float *x, float *y) {
  for (int64_t i = 0; i < count; i++)
    y[i] = fmaxf(x[i], 0) + log1pf(expf(-fabsf(beta * x[i]))) / beta;
}

static void softplus_backward(int64_t count, float beta, const float *x, const float *dy,
                              float *dx) {
  for (int64_t i = 0; i < count; i++) dx[i] = dy[i] / (1 + expf(-beta * x[i]));
}

/* ---- Their binding ---- */

/* A script may pass any view, so the kernels get dense copies. */
static hop_status get_dense(hop_interpreter *lua, int index, hop_tensor **dense) {
  hop_tensor *given;
  hop_status status = hop_interpreter_get_tensor(lua, index, &given);
  if (status != HOP_OK) return status;
  status = hop_convert(hop_interpreter_context(lua), given, HOP_FLOAT32, HOP_CPU, dense);
  hop_tensor_release(given);
  return status;
}

/* Gets x and beta. */
static hop_status forward(hop_interpreter *lua, void *data) {
  (void)data;
  hop_tensor *x = NULL;
  double beta;
  hop_status status = hop_interpreter_get_number(lua, 1, &beta);
  if (status == HOP_OK) status = get_dense(lua, 0, &x);
  if (status != HOP_OK) return status;
  softplus(hop_tensor_numel(x), (float)beta, hop_tensor_data(x), hop_tensor_data(x));
  status = hop_interpreter_push_tensor(lua, x);
  hop_tensor_release(x);
  return status;
}

/* Gets dy, x, beta and y. */
static hop_status backward(hop_interpreter *lua, void *data) {
  (void)data;
  hop_tensor *dy = NULL, *x = NULL;
  double beta;
  hop_status status = hop_interpreter_get_number(lua, 2, &beta);
  if (status == HOP_OK) status = get_dense(lua, 0, &dy);
  if (status == HOP_OK) status = get_dense(lua, 1, &x);
  if (status == HOP_OK) {
    softplus_backward(hop_tensor_numel(x), (float)beta, hop_tensor_data(x), hop_tensor_data(dy),
                      hop_tensor_data(dy));
    status = hop_interpreter_push_tensor(lua, dy);
  }
  hop_tensor_release(dy);
  hop_tensor_release(x);
  return status;
}

/* ---- The test ---- */

static const char reference[] = "function reference(x, o)\n"
                                "  return (1 + (x * o.beta):exp()):log() / o.beta\n"
                                "end";

static const char record[] = "{ name = 'softplus', inputs = { 'x' }, options = { beta = 1 },\n"
                             "  dtypes = { 'float32' }, reference = reference }";

static const char test[] =
    "hop.set_device 'cpu'\n"
    "for _, o in ipairs { { beta = 1 }, { beta = 2.5 } } do\n"
    "  local x = hop.randn({ 4, 5 }):transpose(0, 1) * 3\n"
    "  hop.assert_close(softplus(x, o), reference(x:to 'float64', o):to 'float32')\n"
    "  assert(hop.gradcheck(function(t) return softplus(t, o) end, { x }))\n"
    "  print(('softplus, beta = %g: values and gradients agree'):format(o.beta))\n"
    "end";

int main(void) {
  hop_interpreter *lua = hop_interpreter_create();
  if (!lua) return 1;
  bool failed = hop_interpreter_run_string(lua, "reference.lua", reference) ||
                hop_interpreter_register_op(lua, record, forward, backward, NULL) ||
                hop_interpreter_run_string(lua, "test.lua", test);
  if (failed) fprintf(stderr, "%s\n", hop_interpreter_error(lua));
  hop_interpreter_release(lua);
  return failed;
}
