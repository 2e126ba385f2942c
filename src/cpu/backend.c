/* The CPU back end. Its work is done by the time that a call returns. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "core/clock.h"
#include "cpu/evaluate.h"

enum { CACHE_LINE = 64 };

typedef struct cpu_queue {
  hop_queue queue;
  hop_fault fault;
  double timer_start;
} cpu_queue;

static hop_status open_queue(hop_context *context, hop_device device, hop_queue **result) {
  (void)device;
  cpu_queue *cpu = calloc(1, sizeof *cpu);
  if (!cpu) return hop_out_of_host_memory(context);
  snprintf(cpu->queue.description, sizeof cpu->queue.description, "CPU");
  struct sysinfo machine;
  cpu->queue.memory_bytes =
      sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : SIZE_MAX;
  cpu->queue.fault = &cpu->fault;
  *result = &cpu->queue;
  return HOP_OK;
}

static void close_queue(hop_queue *queue) { free(queue); }

/* Linux grants more memory than it has, and kills the process that then touches it. */
static hop_status allocate(hop_queue *queue, size_t bytes, void **address) {
  size_t held = queue->allocator.bytes_in_use + queue->allocator.bytes_cached;
  if (held + bytes > queue->memory_bytes || posix_memalign(address, CACHE_LINE, bytes) != 0)
    return hop_out_of_host_memory(queue->context);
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
  for (int i = 0; i < count; i++) {
    switch (plans[i]->skeleton) {
    case HOP_MAP: hop_cpu_map(plans[i]); break;
    case HOP_REDUCE: HOP_TRY(hop_cpu_reduce(queue->context, plans[i])); break;
    case HOP_SEGMENT_SUM: HOP_TRY(hop_cpu_segment_sum(queue->context, plans[i])); break;
    case HOP_ROWS: break; /* not accepted */
    }
  }
  return hop_take_fault(queue);
}

static bool accepts(const hop_queue *queue, const hop_plan *plan) {
  (void)queue;
  return plan->skeleton != HOP_ROWS;
}

static hop_status wait_for_queue(hop_queue *queue) {
  (void)queue;
  return HOP_OK;
}

static hop_status start_timer(hop_queue *queue, double delay_microseconds) {
  (void)delay_microseconds;
  ((cpu_queue *)queue)->timer_start = hop_now();
  return HOP_OK;
}

static hop_status stop_timer(hop_queue *queue, double *microseconds) {
  *microseconds = (hop_now() - ((cpu_queue *)queue)->timer_start) * 1e6;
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
    .wait = wait_for_queue,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
};
