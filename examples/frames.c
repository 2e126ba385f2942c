/* Lends one buffer to an untrusted script for each of 10,000 frames, with no copy. The script keeps
 * the tensor, and finds it freed: between frames the buffer is the host's alone. */
#include <hop_lua.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAMES = 10000, HEIGHT = 24, WIDTH = 32 };

static const char script[] = "local kept\n"
                             "refused = 0\n"
                             "function on_frame(pixels)\n"
                             "  if kept and not pcall(hop.fill, kept, 0) then\n"
                             "    refused = refused + 1\n"
                             "  end\n"
                             "  kept = pixels\n"
                             "  hop.mul(pixels, 2, { out = pixels })\n"
                             "end";

static void check(hop_context *context, hop_status status) {
  if (status == HOP_OK) return;
  fprintf(stderr, "%s\n", hop_last_error(context));
  exit(1);
}

int main(void) {
  hop_interpreter *lua = hop_interpreter_create_sandbox();
  if (!lua) return 1;
  hop_context *context = hop_interpreter_context(lua);
  check(context, hop_interpreter_set_limit(lua, HOP_LIMIT_LUA_BYTES, 4 << 20));
  check(context, hop_interpreter_run_string(lua, "filter.lua", script));

  static float pixels[HEIGHT * WIDTH];
  int doubled = 0;
  for (int frame = 1; frame <= FRAMES; frame++) {
    for (int i = 0; i < HEIGHT * WIDTH; i++) pixels[i] = (float)frame;
    hop_tensor *lent;
    check(context, hop_wrap(context, pixels, 2, (int64_t[]){HEIGHT, WIDTH}, NULL, HOP_FLOAT32,
                            HOP_CPU, 0, NULL, NULL, &lent));
    hop_interpreter_push_tensor(lua, lent);
    if (hop_interpreter_call(lua, "on_frame") != HOP_OK) /* that frame's loss, not the host's */
      fprintf(stderr, "frame %d: %s\n", frame, hop_interpreter_error(lua));
    check(context, hop_revoke(context, lent));
    hop_tensor_release(lent);
    doubled += pixels[HEIGHT * WIDTH - 1] == 2.0F * (float)frame;
  }

  int64_t refused;
  check(context, hop_interpreter_get_global(lua, "refused"));
  check(context, hop_interpreter_get_integer(lua, 0, &refused));
  printf("%d frames doubled, %d uses of an old frame refused\n", doubled, (int)refused);
  hop_interpreter_release(lua);
  return 0;
}
