#include "core/context.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/export.h"
#include "core/numeric.h"

const char *hop_version(void) { return HOP_VERSION; }
int hop_version_number(void) { return HOP_VERSION_NUMBER; }

hop_context *hop_new_context(const hop_backend *cpu, const hop_backend *gpu) {
  hop_context *context = calloc(1, sizeof *context);
  if (!context) return NULL;
  context->holders = context->references = 1;
  context->cpu = cpu;
  context->gpu = gpu;
  return context;
}

void hop_context_release(hop_context *context) {
  if (context && !--context->references) hop_leave_to_exports(context);
}

void hop_seed(hop_context *context, uint64_t seed) {
  context->seed = seed;
  context->draws = 0;
}

uint64_t hop_random_key(const hop_context *context, uint64_t draw) {
  return random_bits(random_bits(context->seed, 0), draw);
}

hop_status hop_queue_of(hop_context *context, hop_device device, hop_queue **result) {
  hop_queue *queue = context->queues;
  while (queue && queue->device != device) queue = queue->next;
  if (!queue) {
    if (device < HOP_CPU) return hop_refuse(context, "%d is not a device", device);
    const hop_backend *backend = device == HOP_CPU ? context->cpu : context->gpu;
    HOP_TRY(backend->open(context, device, &queue));
    queue->context = context;
    queue->backend = backend;
    queue->device = device;
    queue->allocator.cache_limit = queue->memory_bytes / (device == HOP_CPU ? 4 : 1);
    const char *exact = getenv("HOP_EXACT_MEMORY");
    queue->allocator.is_exact = device != HOP_CPU && exact && strcmp(exact, "1") == 0;
    queue->next = context->queues;
    context->queues = queue;
  }
  *result = queue;
  return HOP_OK;
}

hop_device_text hop_device_name(hop_device device) {
  hop_device_text name = {"cpu"};
  if (device != HOP_CPU) snprintf(name.text, sizeof name.text, "gpu:%d", device);
  return name;
}

static bool parse_device(const char *name, hop_device *device) {
  *device = strcmp(name, "cpu") == 0 ? HOP_CPU : 0;
  if (*device == HOP_CPU || strcmp(name, "gpu") == 0) return true;
  if (strncmp(name, "gpu:", 4) != 0 || !isdigit((unsigned char)name[4])) return false;
  char *end;
  long long number = strtoll(name + 4, &end, 10);
  *device = (hop_device)number;
  return !*end && number <= INT_MAX;
}

hop_status hop_device_from_name(hop_context *context, const char *name, hop_device *device) {
  hop_device named;
  if (!parse_device(name, &named))
    return hop_refuse(context, "device must be cpu, gpu or gpu:N, got \"%.60s\"", name);
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, named, &queue));
  *device = named;
  return HOP_OK;
}

hop_status hop_set_default_device(hop_context *context, hop_device device) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  context->default_device = device;
  context->has_default_device = true;
  return HOP_OK;
}

hop_status hop_default_device(hop_context *context, hop_device *device) {
  if (!context->has_default_device) {
    const char *name = getenv("HOP_DEVICE");
    if (name && *name) {
      hop_status status = hop_device_from_name(context, name, &context->default_device);
      if (status != HOP_OK) return hop_fail(context, status, "HOP_DEVICE: %s", context->message);
    } else {
      HOP_TRY(context->gpu->find_preferred(context, &context->default_device));
    }
    context->has_default_device = true;
  }
  *device = context->default_device;
  return HOP_OK;
}

hop_status hop_check_work(hop_context *context, double elements) {
  if (!context->limits.elements || elements <= (double)context->limits.elements) return HOP_OK;
  return hop_fail(context, HOP_ERROR_LIMIT, "an op may visit at most %lld elements, not %.0f",
                  (long long)context->limits.elements, elements);
}

hop_status hop_take_fault(hop_queue *queue) {
  hop_fault fault = *queue->fault;
  if (!fault.op) return HOP_OK;
  queue->fault->op = NULL;
  bool is_message = strchr(fault.op, ':') != NULL; /* of an op that checks some other value so */
  if (is_message) return hop_fail(queue->context, HOP_ERROR_INDEX, "%s", fault.op);
  return hop_fail(queue->context, HOP_ERROR_INDEX,
                  "%s: index %" PRId64 " is out of range for an axis of length %" PRId64, fault.op,
                  fault.index, fault.limit);
}

hop_status hop_sync(hop_context *context) {
  hop_collect_exports(context);
  for (hop_queue *queue = context->queues; queue; queue = queue->next)
    HOP_TRY(queue->backend->wait(queue));
  for (hop_queue *queue = context->queues; queue; queue = queue->next)
    HOP_TRY(hop_take_fault(queue));
  return HOP_OK;
}

hop_status hop_memory(hop_context *context, hop_device device, size_t *in_use, size_t *cached,
                      size_t *peak) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  hop_collect_exports(context);
  *in_use = queue->allocator.bytes_in_use;
  *cached = queue->allocator.bytes_cached;
  *peak = queue->allocator.bytes_peak;
  return HOP_OK;
}

hop_status hop_cache_limit(hop_context *context, hop_device device, size_t *bytes) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  *bytes = queue->allocator.cache_limit;
  return HOP_OK;
}

hop_status hop_set_cache_limit(hop_context *context, hop_device device, size_t bytes) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  queue->allocator.cache_limit = bytes;
  if (queue->allocator.bytes_cached > bytes) hop_empty_cache(queue);
  return HOP_OK;
}

hop_status hop_stream(hop_context *context, hop_device device, void **stream) {
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  *stream = queue->stream;
  return HOP_OK;
}

hop_status hop_order_streams(hop_queue *queue, void *earlier, void *later) {
  if (queue->device == HOP_CPU || earlier == later) return HOP_OK;
  const char *error = queue->backend->order(queue, earlier, later);
  if (!error) return HOP_OK;
  return hop_fail(queue->context, HOP_ERROR_DEVICE, "cannot order two streams on gpu:%d: %s",
                  queue->device, error);
}

hop_status hop_set_stream(hop_context *context, hop_device device, void *stream) {
  if (device == HOP_CPU && stream) return hop_refuse(context, "the CPU has no streams");
  hop_queue *queue;
  HOP_TRY(hop_queue_of(context, device, &queue));
  /* Cached blocks are reused with no wait, so the work on them must stay in one order. */
  HOP_TRY(hop_order_streams(queue, queue->stream, stream));
  queue->stream = stream;
  return HOP_OK;
}
