/* A routine is work of a built-in op that a plan cannot express, such as a matrix product. Each
 * back end implements it in its own way.
 *
 * The op checks its arguments, adds its results, and calls hop_check_work and hop_flush_plans.
 * Unless the results are empty, it then passes a request to `queue->backend->routines`.
 *
 * A routine may be called during a trace, so it must not touch any data itself. It picks a strategy
 * from the layouts, and then calls hop_run_opaque one or more times. Between those calls it may
 * also create tensors and run plans. */
#ifndef HOP_CORE_ROUTINES_H
#define HOP_CORE_ROUTINES_H

#include "core/opaque.h"

/* Each request has a header of its own. */
struct hop_marks;
struct hop_convolution;
struct hop_product;
struct hop_put;
struct hop_windowing;

struct hop_routines {
  hop_status (*list_marks)(hop_queue *queue, const struct hop_marks *request);
  hop_status (*multiply)(hop_queue *queue, const struct hop_product *request);
  /* Names the BLAS that `multiply` would call if $HOP_BLAS allows it, or says why there is none. */
  void (*describe_blas)(hop_queue *queue, char *text, size_t size);
  /* NULL on a GPU, whose threads write in no fixed order. */
  hop_status (*put)(hop_queue *queue, const struct hop_put *request);
  hop_status (*convolve)(hop_queue *queue, const struct hop_convolution *request);
  hop_status (*correlate)(hop_queue *queue, const struct hop_convolution *request);
  hop_status (*window)(hop_queue *queue, const struct hop_windowing *request);
  /* The op itself lays out the tensors for these, and passes them to hop_run_opaque. Their states
   * are in sorting.h. */
  hop_opaque_run *sort, *search, *unsort;
};

#endif
