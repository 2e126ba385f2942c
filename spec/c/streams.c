/* Work on two streams keeps its order. The test runtime runs a stream's work only when something
 * waits for it, so there each missing wait gives a wrong value. */
#include <dlfcn.h>

#include "dlpack.h"
#include "support.h"

/* The memory of a tensor, as another context sees it, with no ordering. */
static hop_tensor *alias(hop_context *viewer, const hop_tensor *x) {
  hop_tensor *view;
  OK(hop_wrap(viewer, hop_tensor_data(x), 1, hop_tensor_shape(x), NULL, HOP_FLOAT32, device, 0,
              NULL, NULL, &view));
  return view;
}

/* On a card, only work that is still running shows a missing wait. */
static void keep_busy(hop_context *owner) {
  if (getenv("HOP_MOCK")) return;
  hop_tensor *large;
  OK(hop_empty(owner, 1, LIST(1 << 26), HOP_FLOAT32, device, &large));
  for (int i = 0; i < 200; i++) OK(hop_fill(owner, large, i));
  RELEASE(large);
}

static void works_on_the_hosts_stream(void) {
  hop_tensor *memory = counting(other, 2), *x = alias(context, memory), *y;
  void *own = stream_of(context);
  OK(hop_set_stream(context, device, stream_of(other)));
  CHECK(stream_of(context) == stream_of(other));
  OK(hop_fill(other, memory, 3));
  OK(negate(x, x, &y));
  HOLDS(other, memory, FLOATS(-3, -3));
  OK(hop_set_stream(context, device, own));
  REFUSED("the CPU has no streams", hop_set_stream(context, HOP_CPU, own));
  RELEASE(x, y, memory);
}

static void keeps_its_order_through_a_change_of_stream(void) {
  hop_tensor *x = counting(context, 2);
  void *streams[] = {stream_of(other), NULL, stream_of(context)};
  for (int i = 0; i < 3; i++) {
    OK(hop_fill(context, x, 7 + i));
    OK(hop_set_stream(context, device, streams[i]));
    HOLDS(context, x, FLOATS(7 + i, 7 + i));
  }
  RELEASE(x);
}

static void leaves_the_hosts_stream_when_it_ends(void) {
  hop_context *host = hop_context_create();
  hop_tensor *x = counting(context, 2), *y;
  versioned *managed;
  OK(hop_set_stream(context, device, stream_of(host)));
  OK(hop_fill(context, x, 3));
  OK(hop_to_dlpack(context, x, stream_of(other), &managed));
  RELEASE(x);
  hop_context_release(context);
  context = NULL;
  OK(hop_sync(host)); /* the stream is still the host's */
  hop_context_release(host);
  OK(hop_from_dlpack(other, managed, stream_of(other), &y));
  HOLDS(other, y, FLOATS(3, 3));
  RELEASE(y);
}

static void waits_for_the_producer(void) {
  hop_tensor *made = counting(other, 2), *x;
  versioned *managed;
  keep_busy(other);
  OK(hop_fill(other, made, 3));
  OK(hop_to_dlpack(other, made, stream_of(other), &managed));
  RELEASE(made);
  OK(hop_from_dlpack(context, managed, stream_of(other), &x));
  HOLDS(context, x, FLOATS(3, 3));
  RELEASE(x);
}

static void has_the_consumer_wait(void) {
  hop_tensor *made = counting(context, 2), *x;
  versioned *managed;
  keep_busy(context);
  OK(hop_fill(context, made, 3));
  OK(hop_to_dlpack(context, made, stream_of(other), &managed));
  RELEASE(made);
  OK(hop_from_dlpack(other, managed, stream_of(other), &x));
  HOLDS(other, x, FLOATS(3, 3));
  RELEASE(x);
}

/* As PyTorch does, the consumer calls the deleter while its work is still queued. */
static void reuses_a_block_only_after_the_consumer(void) {
  hop_context *host = hop_context_create();
  void *streams[] = {stream_of(host), stream_of(context)};
  for (int i = 0; i < 2; i++) {
    OK(hop_set_stream(context, device, streams[i]));
    hop_tensor *made = counting(context, 2), *seen = alias(other, made), *copy, *next;
    versioned *managed;
    OK(hop_to_dlpack(context, made, stream_of(other), &managed));
    RELEASE(made);
    keep_busy(other);
    OK(hop_convert(other, seen, HOP_FLOAT32, device, &copy));
    managed->deleter(managed);
    OK(hop_empty(context, 1, LIST(2), HOP_FLOAT32, device, &next));
    CHECK(hop_tensor_data(next) == hop_tensor_data(seen));
    OK(hop_fill(context, next, 9));
    OK(hop_sync(context));
    HOLDS(other, copy, FLOATS(0, 1));
    RELEASE(seen, copy, next);
  }
  hop_context_release(host);
}

/* ---- On the test runtime alone ---- */

static void leaves_the_deleters_device_current(void) {
  int (*get_device)(int *), current = -1;
  *(void **)&get_device = dlsym(dlopen("libmock.so", RTLD_NOW), "hipGetDevice");
  hop_tensor *x = counting(context, 2), *on_first;
  versioned *managed;
  OK(hop_to_dlpack(context, x, NULL, &managed));
  OK(hop_empty(other, 0, NULL, HOP_FLOAT32, 0, &on_first));
  managed->deleter(managed);
  CHECK(get_device(&current) == 0 && current == 0 && device == 1);
  RELEASE(x, on_first);
}

static void reports_a_failure_to_order(void) {
  hop_tensor *x = counting(context, 2), *y;
  versioned *managed;
  void *own = stream_of(context);
  FAILS(HOP_ERROR_DEVICE, "cannot order two streams on gpu:1",
        hop_set_stream(context, device, NULL));
  CHECK(stream_of(context) == own);
  FAILS(HOP_ERROR_DEVICE, "cannot order", hop_to_dlpack(context, x, NULL, &managed));
  OK(hop_to_dlpack(context, x, own, &managed));
  FAILS(HOP_ERROR_DEVICE, "cannot order", hop_from_dlpack(context, managed, NULL, &y));
  managed->deleter(managed);
  RELEASE(x);
}

int main(int argc, char **argv) {
  SCENARIO(works_on_the_hosts_stream);
  SCENARIO(keeps_its_order_through_a_change_of_stream);
  SCENARIO(leaves_the_hosts_stream_when_it_ends);
  SCENARIO(waits_for_the_producer);
  SCENARIO(has_the_consumer_wait);
  SCENARIO(reuses_a_block_only_after_the_consumer);
  SCENARIO(leaves_the_deleters_device_current);
  SCENARIO(reports_a_failure_to_order);
  return 2;
}
