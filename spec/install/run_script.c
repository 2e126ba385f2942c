/* A program that needs only an installed libhop-lua. It runs the script that it is given. */
#include <hop_lua.h>
#include <stdio.h>

int main(int argc, char **argv) {
  hop_interpreter *lua = argc == 2 ? hop_interpreter_create() : NULL;
  if (!lua) return 2;
  bool failed = hop_interpreter_run_file(lua, argv[1]) != HOP_OK;
  if (failed) fprintf(stderr, "%s\n", hop_interpreter_error(lua));
  hop_interpreter_release(lua);
  return failed;
}
