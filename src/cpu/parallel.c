/* Spreads tasks over OpenMP's threads. */
#include <pthread.h>

#include "cpu/evaluate.h"

/* A forked child has none of its parent's threads, and OpenMP would wait for them for ever. */
static bool is_forked_child;
static void note_fork(void) { is_forked_child = true; }
static void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

void hop_cpu_parallel(int64_t count, int64_t points, void (*task)(const void *job, int64_t number),
                      const void *job) {
  if (count == 1 || points / HOP_CPU_TASK < 4 || is_forked_child) {
    for (int64_t number = 0; number < count; number++) task(job, number);
    return;
  }
  static pthread_once_t watching = PTHREAD_ONCE_INIT;
  pthread_once(&watching, watch_for_forks);
#pragma omp parallel for schedule(static)
  for (int64_t number = 0; number < count; number++) task(job, number);
}
