/* What the C programs here share. Their argument names a scenario, and a failed check exits with 1.
 *
 * A second context plays the host or the other library: it has memory and a stream of its own, on
 * any device. */
#ifndef SPEC_C_SUPPORT_H
#define SPEC_C_SUPPORT_H

#include <string.h>

#include "../support/check.h"

#define LIST(...) ((int64_t[]){__VA_ARGS__})
#define FLOATS(...) (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__})
#define FAILS(status, words, call)                                                                 \
  CHECK((call) == (status) && strstr(hop_last_error(context), words))
#define REFUSED(words, call) FAILS(HOP_ERROR_ARGUMENT, words, call)
#define HOLDS(...) CHECK(holds(__VA_ARGS__))

static hop_context *context, *other;
static hop_device device;

static inline bool holds(hop_context *owner, const hop_tensor *tensor, const void *expected,
                         size_t bytes) {
  char got[256];
  OK(hop_read(owner, tensor, got, bytes));
  return memcmp(got, expected, bytes) == 0;
}

/* 0, 1, 2 and so on in float32, and ready. */
static inline hop_tensor *counting(hop_context *owner, int64_t length) {
  hop_tensor *x;
  OK(hop_empty(owner, 1, &length, HOP_FLOAT32, device, &x));
  OK(hop_fill_arange(owner, x));
  OK(hop_sync(owner));
  return x;
}

static inline void *stream_of(hop_context *owner) {
  void *stream;
  OK(hop_stream(owner, device, &stream));
  return stream;
}

static inline size_t bytes_in_use(hop_context *owner) {
  size_t in_use, cached, peak;
  OK(hop_memory(owner, device, &in_use, &cached, &peak));
  return in_use;
}

static inline void count_release(void *count) { ++*(int *)count; }

/* neg(x), into `out` unless that is NULL. */
static inline hop_status negate(const hop_tensor *x, hop_tensor *out, hop_tensor **y) {
  hop_call *call;
  OK(hop_call_create(context, "neg", &call));
  hop_call_set_tensor(call, "x", x);
  hop_call_set_out(call, 0, out);
  hop_status status = hop_call_run(call, 1, y);
  hop_call_release(call);
  return status;
}

#define RELEASE(...) release_all((hop_tensor *[]){__VA_ARGS__, NULL})
static inline void release_all(hop_tensor **tensors) {
  while (*tensors) hop_tensor_release(*tensors++);
}

/* On the last GPU, if there is any in use, since a new thread starts on the first. */
static inline int run_scenario(void (*scenario)(void)) {
  context = hop_context_create();
  other = hop_context_create();
  OK(hop_default_device(context, &device));
  if (device != HOP_CPU) device = hop_gpu_count() - 1;
  scenario();
  CHECK(!context || bytes_in_use(context) == 0);
  CHECK(bytes_in_use(other) == 0);
  hop_context_release(context);
  hop_context_release(other);
  return 0;
}

#define SCENARIO(name)                                                                             \
  if (argc == 2 && strcmp(argv[1], #name) == 0) return run_scenario(name)

#endif
