/* The GPU back end: a stream for each queue, and the memory, copies and timers on it. */
#include <stdio.h>
#include <stdlib.h>

#include "gpu/blas.h"
#include "gpu/formula.h"
#include "gpu/recording.h"
#include "gpu/routines.h"
#include "gpu/skeletons.h"

int hop_gpu_count(void) {
  const hop_gpu_runtime *runtime = hop_gpu_load_runtime();
  return runtime ? runtime->device_count : 0;
}

static hop_status find_preferred(hop_context *context, hop_device *device) {
  HOP_TRY(hop_gpu_check_runtime_choice(context));
  const hop_gpu_runtime *runtime = hop_gpu_load_runtime();
  *device = runtime ? runtime->preferred_device : HOP_CPU;
  return HOP_OK;
}

hop_status hop_gpu_check(const hop_gpu_queue *gpu, const char *action, int error) {
  if (!error) return HOP_OK;
  return hop_fail(gpu->queue.context,
                  error == HOP_GPU_OUT_OF_MEMORY ? HOP_ERROR_MEMORY : HOP_ERROR_DEVICE,
                  "%s cannot %s on gpu:%d: %s", gpu->runtime->name, action, gpu->queue.device,
                  gpu->runtime->error_text(error));
}

hop_status hop_gpu_activate(const hop_gpu_queue *gpu) {
  return hop_gpu_check(gpu, "start", gpu->runtime->activate(gpu->queue.device));
}

static hop_gpu_queue *gpu_of(hop_queue *queue) { return (hop_gpu_queue *)queue; }

static hop_status wait_for_queue(hop_queue *queue) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "finish its work", gpu->runtime->wait_for_stream(queue->stream));
}

static hop_status wait_for_device(hop_queue *queue) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "finish its work", gpu->runtime->wait_for_device());
}

/* Also undoes an opening that failed part of the way. */
static void close_queue(hop_queue *queue) {
  hop_gpu_queue *gpu = gpu_of(queue);
  const hop_gpu_runtime *runtime = gpu->runtime;
  bool is_usable = runtime->activate(queue->device) == 0; /* as it is not in a forked child */
  if (queue->stream) runtime->wait_for_stream(queue->stream);
  if (is_usable) hop_gpu_close_blas(gpu);
  if (gpu->mailbox) runtime->free(gpu->mailbox);
  if (gpu->timer_start) runtime->destroy_event(gpu->timer_start);
  if (gpu->timer_stop) runtime->destroy_event(gpu->timer_stop);
  if (queue->fault) runtime->free_host(queue->fault);
  if (queue->stream) runtime->destroy_stream(queue->stream);
  for (hop_kept_name *name = gpu->kernel_names, *next; name; name = next) {
    next = name->next;
    free(name);
  }
  free(gpu);
}

static int acquire_resources(hop_gpu_queue *gpu) {
  const hop_gpu_runtime *runtime = gpu->runtime;
  hop_queue *queue = &gpu->queue;
  void *fault;
  int error = runtime->activate(queue->device);
  if (!error) error = runtime->describe(queue->device, &gpu->properties);
  if (!error) error = runtime->create_stream(&queue->stream, HOP_GPU_STREAM_NON_BLOCKING);
  queue->own_stream = queue->stream;
  if (!error) error = runtime->create_event(&gpu->timer_start, 0);
  if (!error) error = runtime->create_event(&gpu->timer_stop, 0);
  if (!error) error = runtime->allocate_host(&fault, sizeof(hop_fault), HOP_GPU_HOST_MAPPED);
  if (error) return error;
  queue->fault = fault;
  *queue->fault = (hop_fault){0};
  return runtime->host_address_on_device(&gpu->fault_on_device, fault, 0);
}

static hop_status open_queue(hop_context *context, hop_device device, hop_queue **result) {
  HOP_TRY(hop_gpu_check_runtime_choice(context));
  const hop_gpu_runtime *runtime = hop_gpu_load_runtime();
  if (!runtime)
    return hop_fail(context, HOP_ERROR_DEVICE,
                    "gpu:%d is missing: no GPU was found (HIP: %s; CUDA: %s)", device,
                    hop_gpu_runtime_of(HOP_AMD)->problem, hop_gpu_runtime_of(HOP_NVIDIA)->problem);
  if (device >= runtime->device_count)
    return hop_fail(context, HOP_ERROR_DEVICE, "gpu:%d is missing: the last GPU is gpu:%d", device,
                    runtime->device_count - 1);
  hop_gpu_queue *gpu = calloc(1, sizeof *gpu);
  if (!gpu) return hop_out_of_host_memory(context);
  gpu->runtime = runtime;
  gpu->queue.context = context;
  gpu->queue.device = device;
  hop_status status = hop_gpu_check(gpu, "start", acquire_resources(gpu));
  if (status != HOP_OK) {
    close_queue(&gpu->queue);
    return status;
  }
  snprintf(gpu->queue.description, sizeof gpu->queue.description, "%s (%s, %s)",
           gpu->properties.name, runtime->name, gpu->properties.target);
  gpu->queue.memory_bytes = gpu->properties.memory_bytes;
  *result = &gpu->queue;
  return HOP_OK;
}

static hop_status allocate(hop_queue *queue, size_t bytes, void **address) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "allocate memory", gpu->runtime->allocate(address, bytes));
}

static void free_block(hop_queue *queue, void *address) {
  const hop_gpu_runtime *runtime = gpu_of(queue)->runtime;
  runtime->activate(queue->device);
  runtime->wait_for_stream(queue->stream);
  if (address) runtime->free(address);
}

static hop_status clear(hop_queue *queue, void *address, size_t bytes) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "clear memory",
                       gpu->runtime->set_bytes(address, 0, bytes, queue->stream));
}

/* Both runtimes keep a destroyed event until the streams have passed it. */
static const char *order(const hop_queue *queue, void *earlier, void *later) {
  const hop_gpu_runtime *runtime = ((const hop_gpu_queue *)queue)->runtime;
  void *event = NULL;
  int error = runtime->activate(queue->device);
  if (!error) error = runtime->create_event(&event, HOP_GPU_EVENT_UNTIMED);
  if (!error) error = runtime->record_event(event, earlier);
  if (!error) error = runtime->wait_for_event(later, event, 0);
  if (event) runtime->destroy_event(event);
  return error ? runtime->error_text(error) : NULL;
}

hop_status hop_gpu_reserve_mailbox(hop_gpu_queue *gpu, size_t bytes) {
  if (bytes <= gpu->mailbox_bytes) return HOP_OK;
  bytes *= 2; /* so that it seldom grows */
  void *larger;
  HOP_TRY(allocate(&gpu->queue, bytes, &larger));
  hop_status status = clear(&gpu->queue, larger, bytes);
  void *unused = status != HOP_OK ? larger : gpu->mailbox;
  if (unused) free_block(&gpu->queue, unused);
  HOP_TRY(status);
  gpu->mailbox = larger;
  gpu->mailbox_bytes = bytes;
  return HOP_OK;
}

/* Both copies wait: a runtime may read or write pinned host memory after its call has returned. */
static hop_status upload(hop_queue *queue, void *address, const void *host, size_t bytes) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  HOP_TRY(hop_gpu_check(gpu, "upload", gpu->runtime->upload(address, host, bytes, queue->stream)));
  return wait_for_queue(queue);
}

static hop_status download(hop_queue *queue, void *host, void *address, size_t bytes) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_activate(gpu));
  int error = gpu->runtime->download(host, address, bytes, queue->stream);
  HOP_TRY(hop_gpu_check(gpu, "download", error));
  return wait_for_queue(queue);
}

static hop_status run(hop_queue *queue, hop_plan *const *plans, int count) {
  hop_gpu_queue *gpu = gpu_of(queue);
  if (plans[0]->skeleton == HOP_MAP && plans[count - 1]->skeleton == HOP_MAP)
    return hop_gpu_map(gpu, plans, count);
  for (int i = 0; i < count; i++) {
    switch (plans[i]->skeleton) {
    case HOP_MAP: HOP_TRY(hop_gpu_map(gpu, plans + i, 1)); break;
    case HOP_REDUCE: HOP_TRY(hop_gpu_reduce(gpu, plans[i])); break;
    case HOP_SEGMENT_SUM: HOP_TRY(hop_gpu_segment_sum(gpu, plans[i])); break;
    case HOP_SCAN: HOP_TRY(hop_gpu_scan(gpu, plans[i])); break;
    case HOP_ROWS:
      HOP_TRY(hop_gpu_is_map_with_stores(plans[i]) ? hop_gpu_map_with_stores(gpu, plans[i])
                                                   : hop_gpu_rows(gpu, plans[i]));
    }
  }
  return HOP_OK;
}

static bool accepts(const hop_queue *queue, const hop_plan *plan) {
  if (plan->skeleton == HOP_SCAN && !hop_gpu_can_scan((const hop_gpu_queue *)queue, plan))
    return false;
  return hop_formula_fits(plan) &&
         (plan->skeleton != HOP_ROWS || hop_gpu_is_map_with_stores(plan) ||
          hop_gpu_can_keep_rows((const hop_gpu_queue *)queue, plan));
}

static hop_status record(hop_gpu_queue *gpu, void *event) {
  HOP_TRY(hop_gpu_activate(gpu));
  return hop_gpu_check(gpu, "record an event",
                       gpu->runtime->record_event(event, gpu->queue.stream));
}

static hop_status start_timer(hop_queue *queue, double delay_microseconds) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(hop_gpu_delay(gpu, delay_microseconds));
  return record(gpu, gpu->timer_start);
}

static hop_status stop_timer(hop_queue *queue, double *microseconds) {
  hop_gpu_queue *gpu = gpu_of(queue);
  HOP_TRY(record(gpu, gpu->timer_stop));
  HOP_TRY(wait_for_queue(queue));
  float milliseconds = 0;
  int error = gpu->runtime->elapsed_milliseconds(&milliseconds, gpu->timer_start, gpu->timer_stop);
  *microseconds = milliseconds * 1e3;
  return hop_gpu_check(gpu, "read its timer", error);
}

const hop_backend hop_gpu_backend = {
    .open = open_queue,
    .close = close_queue,
    .allocate = allocate,
    .free = free_block,
    .upload = upload,
    .download = download,
    .run = run,
    .accepts = accepts,
    .routines = &hop_gpu_routines,
    .wait = wait_for_queue,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
    .find_preferred = find_preferred,
    .wait_for_device = wait_for_device,
    .clear = clear,
    .order = order,
    .record = hop_gpu_record,
    .replay = hop_gpu_replay,
    .forget = hop_gpu_forget,
};
