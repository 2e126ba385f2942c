/* Streams and events. Work runs as late as HIP allows, so that a missing wait shows. */
#include "mock.h"

#include <stdlib.h>

enum { QUEUE_LENGTH = 1024 };

struct ihipStream_t {
  int device;
  int queued;
  struct {
    void (*run)(void *job);
    void *job;
  } queue[QUEUE_LENGTH];
  hipStream_t next;
};

struct ihipEvent_t {
  int device;
  uint64_t nanoseconds; /* 0 until the stream has reached it */
};

static hipStream_t streams;

int mock_stream_device(hipStream_t stream) {
  for (hipStream_t live = streams; live; live = live->next)
    if (live == stream) return live->device;
  return -1;
}

static void finish(hipStream_t stream) {
  for (int i = 0; i < stream->queued; i++) {
    stream->queue[i].run(stream->queue[i].job);
    free(stream->queue[i].job);
  }
  stream->queued = 0;
}

void mock_finish_all_streams(void) {
  for (hipStream_t stream = streams; stream; stream = stream->next) finish(stream);
}

void mock_enqueue(hipStream_t stream, void (*run)(void *job), void *job) {
  if (stream->queued == QUEUE_LENGTH) finish(stream);
  stream->queue[stream->queued].run = run;
  stream->queue[stream->queued++].job = job;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  MOCK_CALL(hipErrorUnknown);
  if (flags != hipStreamNonBlocking) return hipErrorInvalidValue;
  *stream = calloc(1, sizeof **stream);
  (*stream)->device = mock_current_device();
  (*stream)->next = streams;
  streams = *stream;
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  MOCK_CALL(hipErrorUnknown);
  if (mock_stream_device(stream) < 0) return hipErrorInvalidHandle;
  finish(stream);
  hipStream_t *link = &streams;
  while (*link != stream) link = &(*link)->next;
  *link = stream->next;
  free(stream);
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  MOCK_CALL_THAT_ACTS();
  if (mock_stream_device(stream) < 0) return hipErrorInvalidHandle;
  finish(stream);
  return injected ? hipErrorLaunchFailure : hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  MOCK_CALL(hipErrorUnknown);
  if (flags != hipEventDefault) return hipErrorInvalidValue;
  *event = calloc(1, sizeof **event);
  (*event)->device = mock_current_device();
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  MOCK_CALL_THAT_ACTS();
  mock_finish_all_streams(); /* one may still hold the event */
  free(event);
  return injected ? hipErrorUnknown : hipSuccess;
}

static void stamp_event(void *job) { (*(hipEvent_t *)job)->nanoseconds = mock_nanoseconds(); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  MOCK_CALL(hipErrorUnknown);
  if (mock_stream_device(stream) != event->device) return hipErrorInvalidHandle;
  hipEvent_t *job = malloc(sizeof(hipEvent_t));
  *job = event;
  event->nanoseconds = 0;
  mock_enqueue(stream, stamp_event, job);
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  MOCK_CALL(hipErrorUnknown);
  if (!start->nanoseconds || !stop->nanoseconds) return hipErrorNotReady;
  *milliseconds = (float)(int64_t)(stop->nanoseconds - start->nanoseconds) / 1e6f;
  return hipSuccess;
}
