/* What the hosts here share. `context` is that of the scenario's interpreter. */
#ifndef SPEC_INTERPRETER_SUPPORT_H
#define SPEC_INTERPRETER_SUPPORT_H

#include "../c/support.h"
#include "hop_lua.h"

static hop_interpreter *lua;

static inline hop_status run(const char *code) {
  return hop_interpreter_run_string(lua, "script", code);
}

static inline bool ends(hop_status wanted, const char *words, hop_status status) {
  if (status == wanted && (!status || strstr(hop_interpreter_error(lua), words))) return true;
  fprintf(stderr, "status %d: %s\n", status, hop_interpreter_error(lua));
  return false;
}

#define ENDS(status, words, call) CHECK(ends(status, words, call))
#define RUN(code) ENDS(HOP_OK, "", run(code))

/* evaluate(code) gives the number that the code returns, and counts its own returns. */
static inline hop_status evaluate(hop_interpreter *caller, void *returns) {
  const char *code;
  double number;
  OK(hop_interpreter_get_string(caller, 0, &code));
  hop_status status = hop_interpreter_run_string(caller, "inner", code);
  if (status == HOP_OK) status = hop_interpreter_get_number(caller, 0, &number);
  ++*(int *)returns;
  return status == HOP_OK ? hop_interpreter_push_number(caller, number) : status;
}

static inline int run_with(hop_interpreter *created, void (*scenario)(void)) {
  CHECK((lua = created));
  context = hop_interpreter_context(lua);
  other = hop_context_create();
  OK(hop_default_device(context, &device));
  scenario();
  hop_interpreter_release(lua);
  hop_context_release(other);
  return 0;
}

#define WITH(create, name)                                                                         \
  if (argc == 2 && strcmp(argv[1], #name) == 0) return run_with(create(), name)

#endif
