/* The interpreter API, as a host uses it. */
#include <lauxlib.h>
#include <lualib.h>

#include "hop_lua.h"
#include "support.h"

static void passes_values(void) {
  hop_tensor *x = counting(context, 3), *y;
  hop_interpreter_push_nil(lua);
  hop_interpreter_push_boolean(lua, true);
  hop_interpreter_push_integer(lua, INT64_MAX);
  hop_interpreter_push_number(lua, 2.5);
  hop_interpreter_push_string(lua, "text");
  hop_interpreter_push_tensor(lua, x);
  RUN("local a, b, c, d, e, x = ...; x:free(); return a, not b, c - 1, d * 2, e:upper(), {}");
  bool boolean = true;
  int64_t integer;
  const char *text;
  CHECK(hop_interpreter_count(lua) == 6 && strcmp(hop_interpreter_type(lua, 0), "nil") == 0);
  CHECK(hop_interpreter_get_boolean(lua, 1, &boolean) == HOP_OK && !boolean);
  CHECK(hop_interpreter_get_integer(lua, 2, &integer) == HOP_OK && integer == INT64_MAX - 1);
  CHECK(hop_interpreter_get_integer(lua, 3, &integer) == HOP_OK && integer == 5);
  CHECK(hop_interpreter_get_string(lua, 4, &text) == HOP_OK && strcmp(text, "TEXT") == 0);
  CHECK(strcmp(hop_interpreter_type(lua, 5), "table") == 0);

  hop_interpreter_push_tensor(lua, x);
  OK(hop_interpreter_set_global(lua, "x"));
  RUN("function flipped(t) return t:flip { 0 } end; name = 'flipped'; return name");
  OK(hop_interpreter_get_string(lua, 0, &text));
  hop_interpreter_push_tensor(lua, x);
  OK(hop_interpreter_call(lua, text));
  OK(hop_interpreter_get_tensor(lua, 0, &y));
  HOLDS(context, y, FLOATS(2, 1, 0));
  RELEASE(y);
  OK(hop_interpreter_get_global(lua, "x"));
  OK(hop_interpreter_get_tensor(lua, 0, &y));
  CHECK(hop_tensor_data(y) == hop_tensor_data(x));
  RELEASE(x, y);
}

static void refuses_wrong_values(void) {
  hop_tensor *t;
  int64_t integer;
  double number;
  const char *text;
  RUN("local t = hop.empty { 1 }; t:free(); return t, 0.5, '1', 'a\\0b'");
  ENDS(HOP_ERROR_ARGUMENT, "value 0 has been freed", hop_interpreter_get_tensor(lua, 0, &t));
  ENDS(HOP_ERROR_ARGUMENT, "an integer, got 0.5", hop_interpreter_get_integer(lua, 1, &integer));
  ENDS(HOP_ERROR_ARGUMENT, "a number, got string", hop_interpreter_get_number(lua, 2, &number));
  ENDS(HOP_ERROR_ARGUMENT, "zero byte", hop_interpreter_get_string(lua, 3, &text));
  ENDS(HOP_ERROR_ARGUMENT, "a tensor, got nil", hop_interpreter_get_tensor(lua, 4, &t));
  ENDS(HOP_ERROR_ARGUMENT, "a tensor, got nil", hop_interpreter_get_tensor(lua, -1, &t));
  ENDS(HOP_ERROR_ARGUMENT, "one value, got 0", hop_interpreter_set_global(lua, "x"));
  ENDS(HOP_ERROR_ARGUMENT, "only a sandbox", hop_interpreter_set_limit(lua, HOP_LIMIT_ELEMENTS, 1));

  t = counting(other, 1);
  hop_interpreter_push_tensor(lua, t);
  hop_interpreter_push_number(lua, 1);
  ENDS(HOP_ERROR_ARGUMENT, "context", run("ran = true"));
  RUN("assert(not ran and select('#', ...) == 0)");
  RELEASE(t);
}

static void reports_errors(void) {
  RUN("function inner() hop.trace(hop.empty { 3 }) end\nfunction outer()\n inner() end");
  ENDS(HOP_ERROR_SCRIPT, "trace: x needs at least 2", hop_interpreter_call(lua, "outer"));
  CHECK(strstr(hop_interpreter_error(lua), "\n\tscript:3: in function 'outer'"));
  CHECK(strstr(hop_last_error(context), "trace: x needs") && hop_interpreter_count(lua) == 0);
  ENDS(HOP_ERROR_SCRIPT, "script:2:", run("\nx = = 1"));
  ENDS(HOP_ERROR_SCRIPT, "there is no function none", hop_interpreter_call(lua, "none"));
  ENDS(HOP_ERROR_SCRIPT, "the error is a table value", run("error {}"));
  ENDS(HOP_ERROR_SCRIPT, "told",
       run("error(setmetatable({}, { __tostring = function() return 'told' end }))"));
  ENDS(HOP_ERROR_SCRIPT, "xend\nstack traceback", run("error(('x'):rep(9000) .. 'end')"));
  ENDS(HOP_ERROR_SCRIPT, "stack overflow", run("local function f() return 1 + f() end f()"));
  ENDS(HOP_ERROR_SCRIPT, "outside a coroutine", run("coroutine.yield()"));
  ENDS(HOP_ERROR_ARGUMENT, "cannot open spec/none", hop_interpreter_run_file(lua, "spec/none"));
  ENDS(HOP_ERROR_SCRIPT, "cannot read spec", hop_interpreter_run_file(lua, "spec"));
  RUN("assert(select(2, load(function() error 'unread' end)):find 'unread')");
  RUN("");
}

static bool fails_with(const char *start, hop_status status) {
  return ends(HOP_ERROR_SCRIPT, start, status) && !strstr(hop_interpreter_error(lua), "hop/") &&
         strncmp(hop_interpreter_error(lua), start, strlen(start)) == 0;
}

static void starts_errors_with_the_scripts_line(void) {
  RUN("x = hop.empty { 3 }\n"
      "function op()\n return x:trace() end\n"
      "function written_in_lua()\n return hop.grad(5) end");
  CHECK(fails_with("script:3: trace: x needs", hop_interpreter_call(lua, "op")));
  CHECK(fails_with("script:5: grad: ", hop_interpreter_call(lua, "written_in_lua")));
  CHECK(fails_with("script:2: grad: ", run("\nreturn hop.grad(5)")));
  CHECK(fails_with("script: the script is encoded as UTF-16", run("\xFF\xFEx")));
}

static hop_status half(hop_interpreter *caller, void *calls) {
  double x;
  ++*(int *)calls;
  hop_status status = hop_interpreter_get_number(caller, 0, &x);
  if (status != HOP_OK) return status;
  if (x < 0) return hop_interpreter_fail(caller, "100% negative");
  hop_interpreter_push_number(caller, x / 2);
  return hop_interpreter_push_integer(caller, hop_interpreter_count(caller));
}

static void calls_the_host(void) {
  int calls = 0, returns = 0;
  OK(hop_interpreter_register_function(lua, "half", half, &calls));
  OK(hop_interpreter_register_function(lua, "evaluate", evaluate, &returns));
  RUN("local x, count = half(3, nil); assert(x == 1.5 and count == 2)");
  RUN("assert(coroutine.wrap(function() return half(8) end)() == 4)");
  ENDS(HOP_ERROR_SCRIPT, "half: 100% negative", run("half(-1)"));
  ENDS(HOP_ERROR_SCRIPT, "half: value 0 must be a number, got nil", run("half()"));
  ENDS(HOP_ERROR_SCRIPT, "being differentiated", run("hop.vjp(half, hop.empty { 1 })"));
  CHECK(calls == 4);
  RUN("assert(evaluate [[ return evaluate 'return (half(4))' + 1 ]] == 3)");
  ENDS(HOP_ERROR_SCRIPT, "evaluate: inner:1: deep", run("evaluate 'error [[deep]]'"));
  ENDS(HOP_ERROR_SCRIPT, "yield", run("coroutine.wrap(evaluate) 'coroutine.yield()'"));
  CHECK(returns == 4);
}

/* y = a * x + b, for one element. */
static hop_status line(hop_interpreter *caller, void *is_backward) {
  int first = hop_interpreter_count(caller) == 5;
  double a, b;
  hop_tensor *given, *result;
  float value;
  OK(hop_interpreter_get_number(caller, first + 1, &a));
  OK(hop_interpreter_get_number(caller, first + 2, &b));
  hop_status status = hop_interpreter_get_tensor(caller, 0, &given);
  if (status != HOP_OK) return status;
  OK(hop_read(context, given, &value, sizeof value));
  OK(hop_empty(context, 0, NULL, HOP_FLOAT32, HOP_CPU, &result));
  OK(hop_fill(context, result, a * value + (first ? 0 : b)));
  hop_interpreter_push_tensor(caller, result);
  RELEASE(given, result);
  *(bool *)is_backward = first;
  return HOP_OK;
}

static void registers_an_op(void) {
  bool was_backward;
  const char *record = "{ name = 'line', inputs = { 'x' }, options = { b = 1, a = 2 } }";
  OK(hop_interpreter_register_op(lua, record, line, line, &was_backward));
  RUN("hop.set_device 'cpu'; x = hop.tensor(5); assert(line(x, { b = 3 }):item() == 13)");
  RUN("assert(hop.grad(line)(x, { a = 4 }):item() == 4)");
  CHECK(was_backward);
  ENDS(HOP_ERROR_SCRIPT, "line: unknown option", run("line(x, { c = 1 })"));
  ENDS(HOP_ERROR_SCRIPT, "line's backward: cannot", run("hop.grad(hop.grad(line))(x)"));
  ENDS(HOP_ERROR_SCRIPT, "inside a compiled function", run("hop.compile(line)(x)"));
  OK(hop_interpreter_register_op(lua, record, line, NULL, &was_backward));
  ENDS(HOP_ERROR_SCRIPT, "backward", run("hop.grad(line)(x)"));
  ENDS(HOP_ERROR_SCRIPT, "with a name", hop_interpreter_register_op(lua, "5", line, NULL, NULL));
  ENDS(HOP_ERROR_SCRIPT, "inputs",
       hop_interpreter_register_op(lua, "{ name = 'f' }", line, NULL, NULL));
}

static int same_tensor(lua_State *L) {
  const hop_tensor *tensor = hop_tensor_from_lua(L, 1);
  return tensor && hop_tensor_to_lua(L, tensor) == HOP_OK;
}

static void attaches_to_a_state(void) {
  lua_State *L = luaL_newstate();
  CHECK(!hop_interpreter_attach(L) && strstr(lua_tostring(L, -1), "standard library"));
  luaL_openlibs(L);
  hop_interpreter *attached = hop_interpreter_attach(L);
  CHECK(attached && hop_interpreter_attach(L) == attached && lua_gettop(L) == 1);
  lua_register(L, "same_tensor", same_tensor);
  CHECK(!luaL_dostring(L, "assert(not hop); local hop = require 'hop'; x = hop.tensor { 7 }\n"
                          "assert(same_tensor(x):item() == 7 and not same_tensor(io.stdout))"));
  hop_tensor *x;
  OK(hop_interpreter_get_global(attached, "x"));
  OK(hop_interpreter_get_tensor(attached, 0, &x));
  HOLDS(hop_interpreter_context(attached), x, FLOATS(7));
  hop_interpreter_release(attached);
  CHECK(!luaL_dostring(L, "assert(x:item() == 7)") && lua_gettop(L) == 1);
  lua_close(L);
  RELEASE(x);
}

int main(int argc, char **argv) {
  WITH(hop_interpreter_create, passes_values);
  WITH(hop_interpreter_create, refuses_wrong_values);
  WITH(hop_interpreter_create, reports_errors);
  WITH(hop_interpreter_create, starts_errors_with_the_scripts_line);
  WITH(hop_interpreter_create, calls_the_host);
  WITH(hop_interpreter_create, registers_an_op);
  WITH(hop_interpreter_create, attaches_to_a_state);
  return 2;
}
