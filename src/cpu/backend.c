/* The CPU back end. Its work is done by the time that a call returns. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "core/clock.h"
#include "cpu/cpu.h"
#include "cpu/routines.h"

enum { HUGE_PAGE = 2 << 20 };

typedef struct instruction_set {
  const char *name;
  const hop_loops *loops;
  bool is_here;
} instruction_set;

/* The last that the processor has, unless $HOP_CPU_ISA names another. */
static hop_status choose_instruction_set(hop_context *context, instruction_set *chosen) {
  const instruction_set sets[] = {
      {"baseline", &hop_loops_baseline, true},
#ifdef __x86_64__
      /* Every processor with AVX2 has F16C. */
      {"avx2", &hop_loops_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
      {"avx512", &hop_loops_avx512,
       __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl")},
#endif
  };
  const char *wanted = getenv("HOP_CPU_ISA");
  char names[64] = "";
  chosen->loops = NULL;
  for (const instruction_set *set = sets; set < sets + sizeof sets / sizeof *sets; set++) {
    if (!set->is_here) continue;
    snprintf(names + strlen(names), sizeof names - strlen(names), " %s", set->name);
    if (!wanted || !*wanted || strcmp(wanted, set->name) == 0) *chosen = *set;
  }
  if (chosen->loops) return HOP_OK;
  return hop_fail(context, HOP_ERROR_DEVICE, "HOP_CPU_ISA is \"%.60s\", but this processor has:%s",
                  wanted, names);
}

static hop_status open_queue(hop_context *context, hop_device device, hop_queue **result) {
  (void)device;
  instruction_set set;
  HOP_TRY(choose_instruction_set(context, &set));
  hop_cpu *cpu = calloc(1, sizeof *cpu);
  if (!cpu) return hop_out_of_host_memory(context);
  cpu->loops = set.loops;
  snprintf(cpu->queue.description, sizeof cpu->queue.description, "CPU, %s", set.name);
  struct sysinfo machine;
  cpu->queue.memory_bytes =
      sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : SIZE_MAX;
  cpu->queue.fault = &cpu->fault;
  *result = &cpu->queue;
  return HOP_OK;
}

static void close_queue(hop_queue *queue) {
  free(((hop_cpu *)queue)->workspaces);
  free(queue);
}

/* Linux grants more memory than it has, and kills the process that then touches it. */
static hop_status allocate(hop_queue *queue, size_t bytes, void **address) {
  size_t held = queue->allocator.bytes_in_use + queue->allocator.bytes_cached;
  bool is_huge = bytes >= HUGE_PAGE;
  /* A tiny block would waste more than its size on a cache line of its own. */
  size_t alignment = bytes >= HOP_CACHE_LINE ? HOP_CACHE_LINE : _Alignof(max_align_t);
  if (held + bytes > queue->memory_bytes ||
      posix_memalign(address, is_huge ? HUGE_PAGE : alignment, bytes) != 0)
    return hop_out_of_host_memory(queue->context);
  if (is_huge)
    madvise(*address, bytes, MADV_HUGEPAGE); /* fewer faults, and fewer misses of the TLB */
  return HOP_OK;
}

static void free_block(hop_queue *queue, void *address) {
  (void)queue;
  free(address);
}

static hop_status upload(hop_queue *queue, void *address, const void *host, size_t bytes) {
  (void)queue;
  memmove(address, host, bytes);
  return HOP_OK;
}

static hop_status download(hop_queue *queue, void *host, void *address, size_t bytes) {
  return upload(queue, host, address, bytes);
}

static hop_status run(hop_queue *queue, hop_plan *const *plans, int count) {
  queue->context->launches += count;
  for (int i = 0; i < count; i++) {
    switch (plans[i]->skeleton) {
    case HOP_MAP: HOP_TRY(hop_cpu_map(plans[i])); break;
    case HOP_REDUCE: HOP_TRY(hop_cpu_reduce(plans[i])); break;
    case HOP_SEGMENT_SUM: HOP_TRY(hop_cpu_segment_sum(plans[i])); break;
    case HOP_SCAN: HOP_TRY(hop_cpu_scan(plans[i])); break;
    case HOP_ROWS: HOP_TRY(hop_cpu_rows(plans[i])); break;
    }
  }
  return hop_take_fault(queue);
}

static bool accepts(const hop_queue *queue, const hop_plan *plan) {
  (void)queue;
  if (plan->skeleton == HOP_SCAN) return hop_cpu_can_scan(plan);
  return plan->skeleton != HOP_ROWS || hop_cpu_can_keep_rows(plan);
}

static hop_status wait_for_queue(hop_queue *queue) {
  (void)queue;
  return HOP_OK;
}

static hop_status start_timer(hop_queue *queue, double delay_microseconds) {
  (void)delay_microseconds;
  ((hop_cpu *)queue)->timer_start = hop_now();
  return HOP_OK;
}

static hop_status stop_timer(hop_queue *queue, double *microseconds) {
  *microseconds = (hop_now() - ((hop_cpu *)queue)->timer_start) * 1e6;
  return HOP_OK;
}

const hop_backend hop_cpu_backend = {
    .open = open_queue,
    .close = close_queue,
    .allocate = allocate,
    .free = free_block,
    .upload = upload,
    .download = download,
    .run = run,
    .accepts = accepts,
    .routines = &hop_cpu_routines,
    .wait = wait_for_queue,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
};
