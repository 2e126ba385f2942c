/* Calls a Lua function on a tensor. cc embed.c $(pkg-config --cflags --libs hop-lua) */
#include <hop_lua.h>
#include <stdio.h>

static const char script[] = "function spread(x, scale)\n"
                             "  return ((x:amax() - x:amin()) * scale):item()\n"
                             "end";

int main(void) {
  hop_interpreter *lua = hop_interpreter_create();
  if (!lua) return 1;
  hop_context *context = hop_interpreter_context(lua);
  float values[] = {3, 1, 4, 1, 5, 9};
  hop_tensor *x = NULL;
  double spread = 0;
  bool failed = hop_interpreter_run_string(lua, "spread.lua", script) ||
                hop_wrap(context, values, 2, (int64_t[]){2, 3}, NULL, HOP_FLOAT32, HOP_CPU,
                         HOP_READ_ONLY, NULL, NULL, &x) ||
                hop_interpreter_push_tensor(lua, x) || hop_interpreter_push_number(lua, 0.5) ||
                hop_interpreter_call(lua, "spread") || hop_interpreter_get_number(lua, 0, &spread);
  if (failed)
    fprintf(stderr, "%s\n", hop_last_error(context));
  else
    printf("spread: %g\n", spread);
  hop_tensor_release(x);
  hop_interpreter_release(lua);
  return failed;
}
