/* A host of sandboxes: it goes on after each limit, cancels them, and runs them in threads. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "hop_lua.h"
#include "support.h"

#define LIMIT(name, value) OK(hop_interpreter_set_limit(lua, HOP_LIMIT_##name, value))
#define STILL_WORKS "assert(hop.grad(hop.sum)(hop.ones { 3 }):sum():item() == 3)"

static void goes_on_after_each_limit(void) {
  RUN("hop.set_device 'cpu'");
  LIMIT(LUA_BYTES, 2 << 20);
  LIMIT(TENSOR_BYTES, 1 << 20);
  LIMIT(ELEMENTS, 1000);
  ENDS(HOP_ERROR_MEMORY, "Lua is limited to 2097152", run("local t; while 1 do t = { t } end"));
  RUN(STILL_WORKS);
  ENDS(HOP_ERROR_SCRIPT, "tensor memory is limited", run("hop.empty { 2^20 }"));
  ENDS(HOP_ERROR_SCRIPT, "at most 1000 elements", run("hop.ones { 1001 }"));
  RUN(STILL_WORKS);
  RUN("waiting = coroutine.wrap(hop.grad(function(x) coroutine.yield() return x end))\n"
      "waiting(hop.tensor(1))");
  LIMIT(MILLISECONDS, 300);
  ENDS(HOP_ERROR_LIMIT,
       "script:2: the script ran past its limit of 300 ms\nstack traceback:\n\tscript:2:",
       run("x = hop.ones { 1 }; hop.vjp(function(t) kept = t\nwhile 1 do end end, x)"));
  LIMIT(MILLISECONDS, 60000);
  RUN("kept:fill(2); " STILL_WORKS);
  ENDS(HOP_ERROR_SCRIPT, "differentiation was stopped", run("waiting()"));
  ENDS(HOP_ERROR_ARGUMENT, "positive", hop_interpreter_set_limit(lua, HOP_LIMIT_ELEMENTS, 0));
  ENDS(HOP_ERROR_ARGUMENT, "not a limit", hop_interpreter_set_limit(lua, (hop_limit)4, 1));
}

/* Each call takes far longer than its limit, so only one that ran on would write all of `out`. */
static void stops_inside_long_ops(void) {
  static const char *const calls[] = {
      "x:flatten():sort { out = { out:flatten(), places } }",
      "x:matmul(x, { out = out })",
      "out = out:reshape { 1, 64, 256, 256 }\n"
      "x:reshape(out.shape):conv(filters, { groups = 2, padding = 4, out = out })",
      /* Here each tile has two elements. */
      "out = out['0:512']:reshape { 1, 1, 2^19, 2, 1 }\n"
      "x:reshape({ 1, 1, 2^19, 2, 4 }):conv(x['0, 0:4']:reshape { 1, 1, 2, 1, 2 },\n"
      "  { padding = { 1, 0, 0 }, dilation = { 2, 1, 1 }, stride = { 1, 1, 3 }, out = out })",
  };
  RUN("hop.set_device 'cpu'; x = hop.rand({ 2048, 2048 }, { dtype = 'float64' })\n"
      "places = x:flatten():to 'int64'; filters = x['0:81']:reshape { 64, 32, 9, 9 }");
  OK(hop_set_threads(context, 1));
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
    RUN("out = x:full_like(-1)");
    LIMIT(MILLISECONDS, 20);
    ENDS(HOP_ERROR_LIMIT, "past its limit", run(calls[i]));
    LIMIT(MILLISECONDS, 60000);
    RUN("assert(out:amin():item() == -1)");
  }
}

static void gives_statuses_when_lua_is_full(void) {
  hop_tensor *x = counting(context, 1);
  int returns = 0;
  LIMIT(LUA_BYTES, 1);
  CHECK(hop_interpreter_push_tensor(lua, x) == HOP_ERROR_MEMORY);
  CHECK(hop_interpreter_push_string(lua, "a new string") == HOP_ERROR_MEMORY);
  CHECK(hop_interpreter_register_function(lua, "f", evaluate, &returns) == HOP_ERROR_MEMORY);
  CHECK(hop_interpreter_set_global(lua, "x") == HOP_ERROR_MEMORY);
  CHECK(run("return 1") == HOP_ERROR_MEMORY);
  LIMIT(LUA_BYTES, 8 << 20);
  RUN("assert(not x and not f)");
  RELEASE(x);
  CHECK(bytes_in_use(context) == 0);
}

static void keeps_the_clock_through_host_functions(void) {
  int returns = 0;
  OK(hop_interpreter_register_function(lua, "evaluate", evaluate, &returns));
  RUN("setmetatable(_G, { __index = function() while 1 do end end })");
  LIMIT(MILLISECONDS, 50);
  ENDS(HOP_ERROR_LIMIT, "limit", run("while 1 do pcall(evaluate, 'return 1') end"));
  ENDS(HOP_ERROR_LIMIT, "limit", run("while 1 do pcall(evaluate, 'while 1 do end') end"));
  ENDS(HOP_ERROR_LIMIT, "limit", hop_interpreter_call(lua, "none"));
  OK(hop_interpreter_get_global(lua, "none"));
}

static void shows_only_the_bytes_given(void) {
  hop_tensor *secret = counting(context, 50), *lent;
  RELEASE(secret);
  RUN("for _, x in ipairs(hop.empty({ 50 }):totable()) do assert(x == 0) end");
  float buffer[] = {9, 1, 2, 9};
  OK(hop_wrap(context, buffer + 1, 1, LIST(2), NULL, HOP_FLOAT32, HOP_CPU, HOP_READ_ONLY, NULL,
              NULL, &lent));
  hop_interpreter_push_tensor(lua, lent);
  RUN("x = ...; view = x['1:']; assert(view:item() == 2)");
  ENDS(HOP_ERROR_SCRIPT, "as_strided", run("x:as_strided({ 3 }, { 1 }, 0)"));
  ENDS(HOP_ERROR_SCRIPT, "as_strided", run("x:as_strided({ 2 }, { -1 }, 0)"));
  ENDS(HOP_ERROR_SCRIPT, "read-only", run("view:fill(0)"));
  OK(hop_revoke(context, lent));
  ENDS(HOP_ERROR_SCRIPT, "freed", run("return tostring(view)"));
  RELEASE(lent);
}

static atomic_bool has_started;

static hop_status start(hop_interpreter *caller, void *data) {
  (void)caller, (void)data;
  has_started = true;
  return HOP_OK;
}

static void *cancel_once_started(void *data) {
  while (!atomic_exchange(&has_started, false)) sched_yield();
  hop_interpreter_cancel(lua);
  return data;
}

static void check_cancels(const char *code) {
  pthread_t thread;
  OK(hop_interpreter_register_function(lua, "start", start, NULL));
  CHECK(pthread_create(&thread, NULL, cancel_once_started, NULL) == 0);
  ENDS(HOP_ERROR_CANCELLED, "cancelled", run(code));
  pthread_join(thread, NULL);
  RUN(STILL_WORKS);
}

static void is_cancelled_by_another_thread(void) {
  LIMIT(MILLISECONDS, INT64_MAX);
  RUN("hop.set_device 'cpu'");
  check_cancels("start(); while 1 do pcall(function() while 1 do end end) end");
  hop_interpreter_cancel(lua);
  ENDS(HOP_ERROR_CANCELLED, "cancelled", run("ran = true"));
  RUN("assert(not ran)");
}

static void cancels_ops_outside_a_sandbox(void) {
  check_cancels("hop.set_device 'cpu'; start(); while 1 do hop.ones { 1 } end");
}

static void *work(void *number) {
  int64_t id = *(int *)number, total;
  hop_interpreter *own = id % 2 ? hop_interpreter_create_sandbox() : hop_interpreter_create();
  hop_interpreter_push_integer(own, id);
  OK(hop_interpreter_run_string(own, "work",
                                "id = ...; hop.seed(id); local total = 0\n"
                                "for _ = 1, 50 do total = total + hop.full({ 4 }, id):at(3) end\n"
                                "return total"));
  CHECK(hop_interpreter_get_integer(own, 0, &total) == HOP_OK && total == 50 * id);
  hop_interpreter_release(own);
  return NULL;
}

static void runs_one_in_each_thread(void) {
  pthread_t threads[4];
  int ids[] = {1, 2, 3, 4};
  for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work, &ids[i]) == 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  RUN("assert(not id)");
}

int main(int argc, char **argv) {
  WITH(hop_interpreter_create_sandbox, goes_on_after_each_limit);
  WITH(hop_interpreter_create_sandbox, stops_inside_long_ops);
  WITH(hop_interpreter_create_sandbox, gives_statuses_when_lua_is_full);
  WITH(hop_interpreter_create_sandbox, keeps_the_clock_through_host_functions);
  WITH(hop_interpreter_create_sandbox, shows_only_the_bytes_given);
  WITH(hop_interpreter_create_sandbox, is_cancelled_by_another_thread);
  WITH(hop_interpreter_create, cancels_ops_outside_a_sandbox);
  WITH(hop_interpreter_create, runs_one_in_each_thread);
  return 2;
}
