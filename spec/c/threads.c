/* The threading rules of docs/c-api.md. spec/c/races runs this under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>

#include "dlpack.h"
#include "support.h"

enum { THREADS = 4, ROUNDS = 40 };

static pthread_t start(void *(*run)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument) == 0);
  return thread;
}

static void join(pthread_t thread) { CHECK(pthread_join(thread, NULL) == 0); }

static void on_each_thread(void *(*run)(void *), void *argument) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) threads[i] = start(run, argument);
  for (int i = 0; i < THREADS; i++) join(threads[i]);
}

static void *work_alone(void *shared) {
  hop_context *own = hop_context_create();
  hop_device where;
  OK(hop_default_device(own, &where));
  OK(hop_set_threads(own, 1));
  for (int round = 0; round < ROUNDS; round++) {
    hop_tensor *lent, *x, *y;
    hop_call *call;
    OK(hop_wrap(own, shared, 1, LIST(3), NULL, HOP_FLOAT32, HOP_CPU, HOP_READ_ONLY, NULL, NULL,
                &lent));
    OK(hop_convert(own, lent, HOP_FLOAT32, where, &x));
    OK(hop_revoke(own, lent));
    CHECK(hop_fill(own, lent, 0) == HOP_ERROR_ARGUMENT && strstr(hop_last_error(own), "freed"));
    OK(hop_call_create(own, "sum", &call));
    OK(hop_call_set_tensor(call, "x", x));
    OK(hop_call_run(call, 1, &y));
    HOLDS(own, y, FLOATS(6));
    hop_call_release(call);
    RELEASE(lent, x, y);
  }
  hop_context_release(own);
  return NULL;
}

/* They race to load the runtime and to compile the same kernel. */
static int gives_each_thread_its_own_context(void) {
  on_each_thread(work_alone, (float[]){1, 2, 3});
  return 0;
}

static void *take_turns(void *x) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  for (int round = 0; round < ROUNDS; round++) {
    hop_tensor *y;
    pthread_mutex_lock(&lock);
    OK(negate(x, x, &y));
    RELEASE(y);
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

static void shares_a_context_under_a_lock(void) {
  hop_tensor *x = counting(context, 3);
  on_each_thread(take_turns, x);
  HOLDS(context, x, FLOATS(0, 1, 2));
  RELEASE(x);
}

static versioned *exports[THREADS][ROUNDS];
static atomic_int releases;
static void note_release(void *owner) { releases += owner == &releases; }

static void *delete_all(void *list) {
  for (versioned **managed = list; managed < (versioned **)list + ROUNDS; managed++)
    (*managed)->deleter(*managed);
  return NULL;
}

/* Every thread deletes an export of each tensor: before, during or after the context's release. */
static void takes_deleters_from_any_thread(void) {
  static float memory;
  for (int calls = 0; calls < 12; calls++) {
    pthread_t threads[THREADS];
    for (int round = 0; round < ROUNDS; round++) {
      hop_tensor *x;
      if (round % 2)
        OK(hop_empty(context, 0, NULL, HOP_FLOAT32, device, &x));
      else
        OK(hop_wrap(context, &memory, 0, NULL, NULL, HOP_FLOAT32, HOP_CPU, 0, note_release,
                    &releases, &x));
      for (int i = 0; i < THREADS; i++) OK(hop_to_dlpack(context, x, NULL, &exports[i][round]));
      RELEASE(x);
    }
    for (int i = 1; i < THREADS; i++) threads[i] = start(delete_all, exports[i]);
    for (int i = 0; i < calls; i++) {
      OK(hop_set_stream(context, device, i % 2 ? NULL : stream_of(other)));
      RELEASE(counting(context, 1));
    }
    if (calls % 2) delete_all(exports[0]);
    hop_context_release(context);
    if (calls % 2 == 0) delete_all(exports[0]);
    for (int i = 1; i < THREADS; i++) join(threads[i]);
    CHECK(atomic_exchange(&releases, 0) == ROUNDS / 2);
    context = hop_context_create();
  }
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "gives_each_thread_its_own_context") == 0)
    return gives_each_thread_its_own_context();
  SCENARIO(shares_a_context_under_a_lock);
  SCENARIO(takes_deleters_from_any_thread);
  return 2;
}
