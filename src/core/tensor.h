/* A tensor is a dtype, a shape, strides and an offset over reference-counted storage. */
#ifndef HOP_CORE_TENSOR_H
#define HOP_CORE_TENSOR_H

#include "core/context.h"
#include "core/dtype.h"

/* The limit on the product of a shape's nonzero lengths. It keeps any count of bytes within
 * int64. */
#define HOP_MAX_ELEMENTS ((int64_t)1 << 59)

typedef struct hop_shape {
  int rank;
  int64_t length[HOP_MAX_RANK];
} hop_shape;

/* To make a view, modify a copy on the stack and pass that to hop_tensor_share. */
struct hop_tensor {
  hop_storage *storage;
  hop_dtype dtype;
  int64_t offset;
  hop_shape shape;
  int64_t strides[HOP_MAX_RANK];
};

#define HOP_SHAPE_TEXT(shape) hop_list((shape)->rank, (shape)->length).text

/* Copies a caller's lengths, and refuses a rank above HOP_MAX_RANK. */
hop_status hop_shape_from(hop_context *context, int rank, const int64_t *lengths, hop_shape *shape);
/* Refuses negative lengths, and a size past HOP_MAX_ELEMENTS. */
hop_status hop_check_shape(hop_context *context, const hop_shape *shape);
int64_t hop_shape_size(const hop_shape *shape);
bool hop_same_shape(const hop_shape *a, const hop_shape *b);
/* Turns an axis that may count from the end into one from 0 to rank - 1. */
hop_status hop_resolve_axis(hop_context *context, int64_t axis, int rank, int *resolved);
/* Does the same for a list, which must have no repeats, and gives a bit for each axis. */
hop_status hop_resolve_axes(hop_context *context, int count, const int64_t *axes, int rank,
                            uint32_t *mask);

/* Allocates a tensor with no gaps. Its axes have the same order in memory as those of `like`, or
 * are row-major if that is NULL. */
hop_status hop_tensor_create(hop_queue *queue, const hop_shape *shape, hop_dtype dtype,
                             const hop_tensor *like, hop_tensor **result);
/* Refuses a tensor that was revoked, or that belongs to another context and so to another
 * stream. */
hop_status hop_check_owner(hop_context *context, const hop_tensor *tensor);
/* Also refuses a read-only tensor. The message calls it `name`. */
hop_status hop_check_writable(hop_context *context, const char *name, const hop_tensor *tensor);
void hop_row_major_strides(const hop_shape *shape, int64_t *strides);

/* Returns the stride, or 0 if the axis is shorter than 2, where the stride could be anything. */
static inline int64_t hop_step(const hop_tensor *tensor, int axis) {
  return tensor->shape.length[axis] > 1 ? tensor->strides[axis] : 0;
}

/* Returns the number of bytes that a contiguous copy would have. */
static inline size_t hop_tensor_bytes(const hop_tensor *tensor) {
  return hop_tensor_numel(tensor) * hop_dtype_size(tensor->dtype);
}

/* Gives the lowest and the highest storage offset of a tensor that is not empty. */
void hop_tensor_reach(const hop_tensor *tensor, int64_t *low, int64_t *high);

/* ---- Overlaps (overlap.c) ---- */

bool hop_same_view(const hop_tensor *a, const hop_tensor *b);
bool hop_byte_ranges_overlap(const hop_tensor *a, const hop_tensor *b);
/* This is more exact: it is false for views that interleave without sharing an element, such as the
 * left and right halves of a matrix. */
bool hop_elements_overlap(const hop_tensor *a, const hop_tensor *b);
/* Refuses a tensor, called `name` in the message, in which two elements share an address. */
hop_status hop_check_distinct_elements(hop_context *context, const char *name,
                                       const hop_tensor *tensor);

#endif
