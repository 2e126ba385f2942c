/* A program that needs only an installed libhop. It exits with 0 if a trace comes out right. */
#include <hop.h>
#include <string.h>

int main(void) {
  hop_context *context = hop_context_create();
  hop_tensor *x = NULL, *y = NULL;
  hop_call *call = NULL;
  float sum = 0;
  bool failed = hop_empty(context, 2, (int64_t[]){3, 3}, HOP_FLOAT32, HOP_CPU, &x) ||
                hop_fill_arange(context, x) || hop_call_create(context, "trace", &call) ||
                hop_call_set_tensor(call, "x", x) || hop_call_run(call, 1, &y) ||
                hop_read(context, y, &sum, sizeof sum);
  hop_call_release(call);
  hop_tensor_release(x);
  hop_tensor_release(y);
  hop_context_release(context);
  return failed || sum != 0 + 4 + 8 || strcmp(hop_version(), HOP_VERSION) != 0;
}
