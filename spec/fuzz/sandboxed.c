/* sandboxed SCRIPT ARGUMENT...
 *
 * Runs a script that can run others in a sandbox, and outlives their limits. */
#define _GNU_SOURCE
#include <sys/time.h>

#include "../support/check.h"
#include "hop_lua.h"

enum { SECONDS_OF_A_HANG = 20, TENSOR_BYTES = 128 << 20 };

/* sandboxed(code, milliseconds, elements) gives the error's message, if there is one. */
static hop_status run_sandboxed(hop_interpreter *caller, void *sandbox) {
  const char *code;
  int64_t milliseconds, elements;
  OK(hop_interpreter_get_string(caller, 0, &code));
  OK(hop_interpreter_get_integer(caller, 1, &milliseconds));
  OK(hop_interpreter_get_integer(caller, 2, &elements));
  OK(hop_interpreter_set_limit(sandbox, HOP_LIMIT_MILLISECONDS, milliseconds));
  OK(hop_interpreter_set_limit(sandbox, HOP_LIMIT_ELEMENTS, elements));
  /* Its signal ends the process. */
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = SECONDS_OF_A_HANG}, NULL);
  if (hop_interpreter_run_string(sandbox, "sandboxed", code) == HOP_OK) return HOP_OK;
  return hop_interpreter_push_string(caller, hop_interpreter_error(sandbox));
}

int main(int argc, char **argv) {
  hop_interpreter *lua = hop_interpreter_create(), *sandbox = hop_interpreter_create_sandbox();
  CHECK(argc > 1 && lua && sandbox);
  OK(hop_interpreter_set_limit(sandbox, HOP_LIMIT_TENSOR_BYTES, TENSOR_BYTES));
  OK(hop_interpreter_register_function(lua, "sandboxed", run_sandboxed, sandbox));
  for (int i = 2; i < argc; i++) hop_interpreter_push_string(lua, argv[i]);
  hop_status status = hop_interpreter_run_file(lua, argv[1]);
  if (status != HOP_OK) fprintf(stderr, "%s\n", hop_interpreter_error(lua));
  hop_interpreter_release(sandbox);
  hop_interpreter_release(lua);
  return status != HOP_OK;
}
