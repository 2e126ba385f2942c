/* Spreads tasks over OpenMP's threads. */
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

#include "cpu/cpu.h"

/* A thread's share must outweigh the microsecond or two that it takes to hand it over. */
enum { LEAST_BYTES_FOR_A_THREAD = 128 << 10, BYTES_BETWEEN_LOOKS = 32 << 20 };

/* A forked child has none of its parent's threads, and OpenMP would wait for them for ever. */
static bool is_forked_child;
static void note_fork(void) { is_forked_child = true; }
static void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

static int threads_of(const hop_cpu *cpu) {
  if (is_forked_child) return 1;
  return cpu->threads ? cpu->threads : (int)hop_min(omp_get_max_threads(), HOP_MAX_THREADS);
}

hop_status hop_threads(hop_context *context, int *count) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, HOP_CPU, &queue));
  *count = threads_of((hop_cpu *)queue);
  return HOP_OK;
}

hop_status hop_set_threads(hop_context *context, int64_t count) {
  if (count < 0 || count > HOP_MAX_THREADS)
    return hop_refuse(context, "count must be from 1 to %d, or 0 for the default, got %lld",
                      HOP_MAX_THREADS, (long long)count);
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, HOP_CPU, &queue));
  ((hop_cpu *)queue)->threads = (int)count;
  return HOP_OK;
}

static hop_status reserve_workspaces(hop_cpu *cpu, int count) {
  if (count <= cpu->workspace_count) return HOP_OK;
  struct hop_workspace *more = aligned_alloc(_Alignof(struct hop_workspace), count * sizeof *more);
  if (!more) return hop_out_of_host_memory(cpu->queue.context);
  free(cpu->workspaces);
  cpu->workspaces = more;
  cpu->workspace_count = count;
  return HOP_OK;
}

typedef struct work {
  const hop_context *context;
  hop_tasks *tasks;
  const void *job;
  int64_t stride; /* tasks between two looks at the cancel flag */
  atomic_bool was_cut_short;
} work;

static void do_share(work *w, int64_t first, int64_t end, struct hop_workspace *workspace) {
  for (; end - first > w->stride; first += w->stride) {
    w->tasks(w->job, first, first + w->stride, workspace);
    if (!hop_is_cancelled(w->context)) continue;
    w->was_cut_short = true;
    return;
  }
  w->tasks(w->job, first, end, workspace);
}

hop_status hop_cpu_parallel(hop_cpu *cpu, int64_t count, double bytes, hop_tasks *tasks,
                            const void *job) {
  double worthwhile = bytes / LEAST_BYTES_FOR_A_THREAD;
  int64_t shares = worthwhile < (double)count ? (int64_t)worthwhile : count;
  int threads = shares > 1 ? threads_of(cpu) : 1;
  shares = clamped(shares, 1, threads);
  HOP_TRY(reserve_workspaces(cpu, (int)shares));
  work w = {cpu->queue.context, tasks, job, count, false};
  if (bytes > BYTES_BETWEEN_LOOKS)
    w.stride = 1 + (int64_t)((double)count * BYTES_BETWEEN_LOOKS / bytes);
  if (shares == 1) {
    do_share(&w, 0, count, cpu->workspaces);
    return w.was_cut_short ? hop_cancelled(cpu->queue.context) : HOP_OK;
  }
  static pthread_once_t watching = PTHREAD_ONCE_INIT;
  pthread_once(&watching, watch_for_forks);
  int64_t each = count / shares, extra = count % shares;
  /* The team keeps its size with fewer shares too: GCC's OpenMP would end the threads left out. */
#pragma omp parallel num_threads(threads)
  for (int64_t share = omp_get_thread_num(); share < shares; share += omp_get_num_threads()) {
    int64_t first = share * each + hop_min(share, extra);
    do_share(&w, first, first + each + (share < extra), &cpu->workspaces[share]);
  }
  return w.was_cut_short ? hop_cancelled(cpu->queue.context) : HOP_OK;
}
