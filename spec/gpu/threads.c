/* Uses the last GPU from new threads and from a forked child. A runtime starts each thread on no
 * device or on the first. The argument names a scenario; a failed check exits with 1. */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/check.h"
#include "hop.h"

enum { THREADS = 4, SECONDS_TO_CALL_IT_A_HANG = 120 };

static hop_status allocate(hop_context *context, hop_tensor **x) {
  return hop_empty(context, 1, (int64_t[]){3}, HOP_INT32, hop_gpu_count() - 1, x);
}

static void *count_on_gpu(void *context) {
  hop_tensor *x;
  int32_t values[3];
  OK(allocate(context, &x));
  OK(hop_fill_arange(context, x));
  OK(hop_read(context, x, values, sizeof values));
  CHECK(values[0] == 0 && values[1] == 1 && values[2] == 2);
  OK(hop_fill(context, x, 7)); /* the next call gets this memory */
  hop_tensor_release(x);
  return NULL;
}

static void *release(void *context) {
  hop_context_release(context);
  return NULL;
}

static void on_new_thread(void *(*run)(void *), hop_context *context) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, context) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

static void hands_a_context_from_thread_to_thread(void) {
  hop_context *context = hop_context_create();
  on_new_thread(count_on_gpu, context);
  on_new_thread(count_on_gpu, context);
  on_new_thread(release, context);
}

/* They race to load the runtime and to compile the same kernels. */
static void starts_on_several_threads_at_once(void) {
  pthread_t threads[THREADS];
  hop_context *contexts[THREADS];
  for (int i = 0; i < THREADS; i++) {
    contexts[i] = hop_context_create();
    CHECK(pthread_create(&threads[i], NULL, count_on_gpu, contexts[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) {
    CHECK(pthread_join(threads[i], NULL) == 0);
    hop_context_release(contexts[i]);
  }
}

#define REFUSED(context, call)                                                                     \
  CHECK((call) == HOP_ERROR_DEVICE && strstr(hop_last_error(context), "forked child"))

static void run_child(hop_context *inherited, hop_tensor *x) {
  int32_t values[3] = {0};
  REFUSED(inherited, hop_fill(inherited, x, 1));
  REFUSED(inherited, hop_write(inherited, x, values, sizeof values));
  REFUSED(inherited, hop_read(inherited, x, values, sizeof values));
  REFUSED(inherited, hop_sync(inherited));
  hop_tensor_release(x);
  hop_context_release(inherited);
  hop_context *fresh = hop_context_create();
  REFUSED(fresh, allocate(fresh, &x));
  hop_context_release(fresh);
}

static void refuses_a_forked_child_and_serves_its_parent(void) {
  hop_context *context = hop_context_create();
  hop_tensor *x;
  OK(allocate(context, &x));
  count_on_gpu(context);
  pid_t child = fork();
  if (child == 0) {
    alarm(SECONDS_TO_CALL_IT_A_HANG);
    run_child(context, x);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  count_on_gpu(context);
  hop_tensor_release(x);
  hop_context_release(context);
}

#define SCENARIO(name)                                                                             \
  if (strcmp(argv[1], #name) == 0) return name(), 0

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  SCENARIO(hands_a_context_from_thread_to_thread);
  SCENARIO(starts_on_several_threads_at_once);
  SCENARIO(refuses_a_forked_child_and_serves_its_parent);
  return 2;
}
