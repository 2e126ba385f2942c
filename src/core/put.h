/* A request to scatter values in order, so that the last one wins if an index repeats. */
#ifndef HOP_CORE_PUT_H
#define HOP_CORE_PUT_H

#include "core/routines.h"

/* `indices` is int64, and has the shape of `values`. `to` has that shape too, except along
 * `axis`. */
typedef struct hop_put {
  const char *op; /* static text, for faults */
  const hop_tensor *to, *indices, *values;
  int axis;
} hop_put;

#endif
