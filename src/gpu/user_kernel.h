/* Kernels whose source a user wrote: their arguments, as kernels/user.h declares them. */
#ifndef HOP_GPU_USER_KERNEL_H
#define HOP_GPU_USER_KERNEL_H

#include "core/opaque.h"
#include "gpu/launch.h"

enum { HOP_MAX_USER_ARGUMENTS = 24 };

/* lua/hop/kernel/declaration.lua has the same letters. */
typedef enum hop_user_kind {
  HOP_USER_INPUT = 'r',
  HOP_USER_OUTPUT = 'w',
  HOP_USER_BOTH = 'm',
  HOP_USER_FLOAT32 = 'f',
  HOP_USER_FLOAT64 = 'd',
  HOP_USER_INT32 = 'i',
  HOP_USER_INT64 = 'l',
  HOP_USER_BOOL = 'b',
  HOP_USER_INDEX = 'x',
  HOP_USER_DIVISOR = '/',
  HOP_USER_LIMIT = '<',
} hop_user_kind;

typedef struct hop_user_argument {
  const char *name;
  hop_user_kind kind;
  const hop_tensor *tensor; /* NULL for a scalar, or a null pointer */
  hop_scalar scalar;
  uint32_t in_place; /* a bit for each argument whose very view this one may be */
} hop_user_argument;

typedef struct hop_user_call {
  const char *name;
  int count;
  hop_user_argument arguments[HOP_MAX_USER_ARGUMENTS];

  /* What selects a compiled kernel, beside the dtypes. */
  hop_queue *queue;
  int axes;              /* of each layout; 0 if all the tensors are contiguous */
  bool is_wide;          /* whether an index needs 64 bits */
  int64_t most_elements; /* of any tensor; 0 if there is nothing to write */
} hop_user_call;

/* Checks the tensors, of which there is at least one, and sets the fields from `queue` on. */
hop_status hop_classify_user_call(hop_context *context, hop_user_call *call);
/* Compiles and loads a kernel, which then stays loaded. */
hop_status hop_load_user_kernel(hop_queue *queue, const char *source, const char *name,
                                void **function);
hop_status hop_launch_user_kernel(const hop_user_call *call, void *function, int64_t blocks,
                                  int threads);
/* Threads run in no fixed order, so what they write must be apart from the other tensors. */
hop_status hop_check_user_overlaps(const hop_user_call *call);

/* ---- For code that has a list of parameters of its own ---- */

typedef struct hop_user_grid {
  unsigned blocks[3], threads[3], shared_bytes;
} hop_user_grid;

/* Arguments that the caller has laid out, with a slot of 8 bytes for the address of each use. */
typedef struct hop_packed {
  int use_count, slot_of[HOP_MAX_USER_ARGUMENTS];
  int size;
  _Alignas(uint64_t) char bytes[HOP_MAX_ARGUMENT_BYTES];
} hop_packed;

/* `work` has the name and the uses. */
hop_status hop_launch_packed(hop_queue *queue, hop_opaque *work, void *function, hop_user_grid grid,
                             const hop_packed *packed);
/* Must precede a launch with more dynamic shared memory than the function has had. */
hop_status hop_allow_shared_bytes(hop_queue *queue, void *function, int bytes);

#endif
