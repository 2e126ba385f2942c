/* hop: strided CPU and GPU tensors, with forward and backward operators.
 *
 * A function that can fail returns a status, and on failure leaves the reason in hop_last_error. It
 * writes its output parameters only on success. Nothing here aborts, exits or prints.
 *
 * Axes, indices and offsets count from 0, and negative ones from the end. Strides and offsets count
 * elements. docs/c-api.md is the manual. */
#ifndef HOP_H
#define HOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define HOP_VERSION "0.2.0"
#define HOP_VERSION_NUMBER 200 /* 10000 * major + 100 * minor + patch */
#define HOP_MAX_RANK 16

/* The HOP_VERSION and HOP_VERSION_NUMBER that the library was built with. */
const char *hop_version(void);
int hop_version_number(void);

/* A later version may add statuses. */
typedef enum hop_status {
  HOP_OK = 0,
  HOP_ERROR_ARGUMENT = 1,  /* the call was refused, and changed nothing */
  HOP_ERROR_MEMORY = 2,    /* release some tensors and call again */
  HOP_ERROR_DEVICE = 3,    /* a GPU is missing, or its runtime or compiler failed */
  HOP_ERROR_INDEX = 4,     /* an index was out of range; a GPU reports it at the next wait */
  HOP_ERROR_LIMIT = 5,     /* the work is more than a restricted interpreter may do */
  HOP_ERROR_CANCELLED = 6, /* an interpreter was stopped; a destination may be partly written */
  HOP_ERROR_SCRIPT = 7     /* a Lua error; only hop_lua.h gives it */
} hop_status;

/* ---- Contexts ---- */

/* Owns a stream and cached memory for each device, the random state and the last error. One thread
 * at a time may use a context and its tensors, and a tensor works only with its own context. */
typedef struct hop_context hop_context;

/* Returns NULL if memory has run out. It does not initialise any GPU. */
hop_context *hop_context_create(void);
/* Tensors that outlive their context can only be released. */
void hop_context_release(hop_context *context);
/* The message of the most recent failure. The string is valid until another call fails. */
const char *hop_last_error(const hop_context *context);
/* Restarts the random sequence. A new context starts from seed 0. */
void hop_seed(hop_context *context, uint64_t seed);

/* ---- Devices ---- */

/* HOP_CPU, or the number of a GPU from 0. */
typedef int hop_device;
#define HOP_CPU (-1)

/* The number of GPUs. The first call loads the GPU runtime, if there is one. */
int hop_gpu_count(void);
/* Parses "cpu", "gpu" or "gpu:N". Naming a missing GPU is an error. */
hop_status hop_device_from_name(hop_context *context, const char *name, hop_device *device);
/* The default is the first of these that exists: the device last set, $HOP_DEVICE, the first
 * discrete GPU, any GPU, and the CPU. */
hop_status hop_default_device(hop_context *context, hop_device *device);
hop_status hop_set_default_device(hop_context *context, hop_device device);
/* Waits for the context's queued work on every device, and returns any error that the work found.
 * Each such error is returned only once. */
hop_status hop_sync(hop_context *context);
/* Gives the bytes that tensors hold now, the bytes cached for reuse, and the peak of the former. */
hop_status hop_memory(hop_context *context, hop_device device, size_t *in_use, size_t *cached,
                      size_t *peak);
/* The limit on the bytes cached for reuse. It starts as a quarter of the machine's memory on the
 * CPU, and as all of the memory on a GPU. Setting it below what is cached empties the cache. */
hop_status hop_cache_limit(hop_context *context, hop_device device, size_t *bytes);
hop_status hop_set_cache_limit(hop_context *context, hop_device device, size_t bytes);
/* The limit on the CPU threads that one call uses, up to 1024. No result depends on it. Setting 0
 * restores the default: $OMP_NUM_THREADS, or else the processors that the affinity mask and a
 * cgroup's quota allow. */
hop_status hop_threads(hop_context *context, int *count);
hop_status hop_set_threads(hop_context *context, int64_t count);
/* The hipStream_t or CUstream on which the context queues its work; NULL for the CPU. */
hop_status hop_stream(hop_context *context, hop_device device, void **stream);
/* Makes the context queue its later work for that GPU on `stream`, which is ordered after the work
 * so far without blocking the host. NULL is the default stream. The stream must exist until you set
 * another, or release the context and its tensors. To go back, set the stream that hop_stream gave
 * at first. */
hop_status hop_set_stream(hop_context *context, hop_device device, void *stream);

/* ---- Dtypes ---- */

typedef enum hop_dtype {
  HOP_FLOAT16 = 0,
  HOP_BFLOAT16 = 1,
  HOP_FLOAT32 = 2,
  HOP_FLOAT64 = 3,
  HOP_INT32 = 4,
  HOP_INT64 = 5,
  HOP_UINT8 = 6,
  HOP_BOOL = 7, /* one byte, 0 or 1 */
  HOP_INT16 = 8,
  HOP_INT8 = 9,
  HOP_UINT16 = 10,
  HOP_UINT32 = 11,
  /* These are for storage only: they can be moved and converted, but arithmetic refuses them. */
  HOP_UINT64 = 12,
  HOP_FLOAT8_E4M3FN = 13,
  HOP_FLOAT8_E5M2 = 14,
  HOP_FLOAT8_E4M3FNUZ = 15,
  HOP_FLOAT8_E5M2FNUZ = 16
} hop_dtype;

/* For an invalid dtype, these return NULL and 0. */
const char *hop_dtype_name(hop_dtype dtype);
size_t hop_dtype_size(hop_dtype dtype);
hop_status hop_dtype_from_name(hop_context *context, const char *name, hop_dtype *dtype);

/* ---- Tensors ---- */

/* A strided view of reference-counted storage. The caller must release every handle that a function
 * gives. */
typedef struct hop_tensor hop_tensor;

/* Allocates a row-major tensor, and does not initialise its values. */
hop_status hop_empty(hop_context *context, int rank, const int64_t *lengths, hop_dtype dtype,
                     hop_device device, hop_tensor **result);
/* Gives another handle for the same view, which is released separately. */
hop_status hop_tensor_share(hop_context *context, const hop_tensor *tensor, hop_tensor **result);
/* Releases a handle, and the storage too if this was its last view. NULL is accepted. */
void hop_tensor_release(hop_tensor *tensor);

int hop_tensor_rank(const hop_tensor *tensor);
const int64_t *hop_tensor_shape(const hop_tensor *tensor);
const int64_t *hop_tensor_strides(const hop_tensor *tensor);
int64_t hop_tensor_offset(const hop_tensor *tensor);
int64_t hop_tensor_numel(const hop_tensor *tensor);
hop_dtype hop_tensor_dtype(const hop_tensor *tensor);
hop_device hop_tensor_device(const hop_tensor *tensor);
bool hop_tensor_is_contiguous(const hop_tensor *tensor);
bool hop_tensor_is_read_only(const hop_tensor *tensor);
/* The address, on the tensor's device, of the element whose indices are all 0. NULL if revoked. */
void *hop_tensor_data(const hop_tensor *tensor);

/* These copy all elements of a tensor from or to row-major host memory of the same dtype. `bytes`
 * must be the exact size of the elements. hop_read waits for the device, and reports a pending
 * error as hop_sync does. */
hop_status hop_write(hop_context *context, hop_tensor *tensor, const void *host, size_t bytes);
hop_status hop_read(hop_context *context, const hop_tensor *tensor, void *host, size_t bytes);

/* Copies `source` into `destination`, broadcasting it and converting its dtype and device. The two
 * may overlap. Conversion to a float rounds to nearest even. Conversion to an integer rounds toward
 * zero and saturates, and NaN becomes 0. */
hop_status hop_copy(hop_context *context, hop_tensor *destination, const hop_tensor *source);
/* Makes a row-major copy in new storage, with that dtype and on that device. */
hop_status hop_convert(hop_context *context, const hop_tensor *tensor, hop_dtype dtype,
                       hop_device device, hop_tensor **result);

/* These write every element of a tensor, converting as hop_copy does. */
hop_status hop_fill(hop_context *context, hop_tensor *tensor, double value);
hop_status hop_fill_integer(hop_context *context, hop_tensor *tensor, int64_t value);
/* Writes 0, 1, 2 and so on, in row-major order. */
hop_status hop_fill_arange(hop_context *context, hop_tensor *tensor);
/* These write start, start + step and so on, computed in float64 or in int64. */
hop_status hop_fill_range(hop_context *context, hop_tensor *tensor, double start, double step);
hop_status hop_fill_integer_range(hop_context *context, hop_tensor *tensor, int64_t start,
                                  int64_t step);
/* Writes evenly spaced values from `first` to `last`, both included. */
hop_status hop_fill_linspace(hop_context *context, hop_tensor *tensor, double first, double last);
/* Writes 1 where the last two indices are equal, and 0 elsewhere. */
hop_status hop_fill_eye(hop_context *context, hop_tensor *tensor);
/* Random values depend on the seed, the number of earlier draws and the row-major position. */
hop_status hop_fill_rand(hop_context *context, hop_tensor *tensor);  /* uniform in [0, 1) */
hop_status hop_fill_randn(hop_context *context, hop_tensor *tensor); /* standard normal */
hop_status hop_fill_randint(hop_context *context, hop_tensor *tensor, int64_t low, int64_t high);

/* ---- The host's own memory ---- */

/* Tells the owner that hop has finished with its memory. It may release tensors, but must make no
 * other call on their context. */
typedef void hop_release_callback(void *owner);
#define HOP_READ_ONLY 1u

/* Makes a tensor over the caller's CPU or GPU memory, without a copy. `data` points to the element
 * whose indices are all 0. If `strides` is NULL, the layout is row-major. `flags` is 0 or
 * HOP_READ_ONLY. No view can reach memory outside these elements, including the gaps between them.
 * Once the last view is released and queued work has ended, hop calls `release(owner)`, unless
 * `release` is NULL or this call failed. */
hop_status hop_wrap(hop_context *context, void *data, int rank, const int64_t *lengths,
                    const int64_t *strides, hop_dtype dtype, hop_device device, unsigned flags,
                    hop_release_callback *release, void *owner, hop_tensor **result);
/* Takes wrapped memory back, given any view of it. It waits for queued work, and calls `release`.
 * Using any of the views is then an error, but their handles must still be released. A second call
 * does nothing. */
hop_status hop_revoke(hop_context *context, hop_tensor *tensor);

/* ---- DLPack. Include <dlpack/dlpack.h> to look inside these. ---- */

struct DLManagedTensorVersioned;
struct DLManagedTensor; /* the legacy form, which cannot be read-only */

/* Wraps another library's tensor. On success, hop calls its deleter when the last view is released.
 * On failure, the caller must still call it. On a GPU, the context's later work waits for the work
 * so far on `stream`, where NULL is the default stream. */
hop_status hop_from_dlpack(hop_context *context, struct DLManagedTensorVersioned *managed,
                           void *stream, hop_tensor **result);
hop_status hop_from_dlpack_legacy(hop_context *context, struct DLManagedTensor *managed,
                                  void *stream, hop_tensor **result);
/* Shares a tensor's memory until the consumer calls the deleter. Any thread may call that, even
 * after the context is released. On a GPU, `stream` is made to wait for the context's work so far.
 * It must still exist when the deleter is called, because hop reuses the memory only after the work
 * then queued on it. */
hop_status hop_to_dlpack(hop_context *context, const hop_tensor *tensor, void *stream,
                         struct DLManagedTensorVersioned **result);
hop_status hop_to_dlpack_legacy(hop_context *context, const hop_tensor *tensor, void *stream,
                                struct DLManagedTensor **result);

/* ---- Views ---- */

/* Makes any view that lies inside the storage. `offset` counts from the storage's start. */
hop_status hop_as_strided(hop_context *context, const hop_tensor *tensor, int rank,
                          const int64_t *shape, const int64_t *strides, int64_t offset,
                          hop_tensor **result);
/* Gives a view if the strides allow it, and otherwise a copy. One length may be -1. */
hop_status hop_reshape(hop_context *context, const hop_tensor *tensor, int rank,
                       const int64_t *lengths, hop_tensor **result);
/* Broadcasts the tensor. A length of -1 leaves that axis as it is. */
hop_status hop_expand(hop_context *context, const hop_tensor *tensor, int rank,
                      const int64_t *lengths, hop_tensor **result);
hop_status hop_permute(hop_context *context, const hop_tensor *tensor, int count,
                       const int64_t *axes, hop_tensor **result);
hop_status hop_flip(hop_context *context, const hop_tensor *tensor, int count, const int64_t *axes,
                    hop_tensor **result);
hop_status hop_transpose(hop_context *context, const hop_tensor *tensor, int64_t a, int64_t b,
                         hop_tensor **result);
/* Slices as Python's start:stop:step does. The ends are clamped to the axis, so INT64_MIN and
 * INT64_MAX leave an end open. */
hop_status hop_slice(hop_context *context, const hop_tensor *tensor, int64_t axis, int64_t start,
                     int64_t stop, int64_t step, hop_tensor **result);
hop_status hop_select(hop_context *context, const hop_tensor *tensor, int64_t axis, int64_t index,
                      hop_tensor **result);
/* Gives windows of `size` elements that start `step` apart along the axis. A new last axis runs
 * through each of them. */
hop_status hop_windows(hop_context *context, const hop_tensor *tensor, int64_t axis, int64_t size,
                       int64_t step, hop_tensor **result);
hop_status hop_squeeze(hop_context *context, const hop_tensor *tensor, int64_t axis,
                       hop_tensor **result);
hop_status hop_unsqueeze(hop_context *context, const hop_tensor *tensor, int64_t axis,
                         hop_tensor **result);

/* ---- Operators ---- */

/* A call holds one operator and its arguments, which are set by the names in docs/api.md:
 *
 *   hop_call *call;
 *   hop_call_create(context, "trace", &call);
 *   hop_call_set_tensor(call, "x", x);
 *   hop_call_set_integer(call, "offset", 1);
 *   hop_status status = hop_call_run(call, 1, &y);
 *   hop_call_release(call);
 *
 * If a setter fails, every later run fails with the same message, so only the run needs checking.
 * The call does not retain tensors, so they must live until its last use. It copies other
 * values. */
typedef struct hop_call hop_call;

hop_status hop_call_create(hop_context *context, const char *name, hop_call **result);
void hop_call_release(hop_call *call);

hop_status hop_call_set_tensor(hop_call *call, const char *name, const hop_tensor *value);
/* Sets a list of tensors, as for concat or stack. The array is not copied, so it must live too. */
hop_status hop_call_set_tensors(hop_call *call, const char *name, int count,
                                const hop_tensor *const *values);
hop_status hop_call_set_integer(hop_call *call, const char *name, int64_t value);
hop_status hop_call_set_number(hop_call *call, const char *name, double value);
hop_status hop_call_set_boolean(hop_call *call, const char *name, bool value);
hop_status hop_call_set_string(hop_call *call, const char *name, const char *value);
/* Sets a list of integers, such as a shape or axes. Pairs, such as those of `pads`, are flattened
 * into one list. */
hop_status hop_call_set_integers(hop_call *call, const char *name, int count,
                                 const int64_t *values);
/* Makes the call write result number `index` into `out`, instead of into new storage. */
hop_status hop_call_set_out(hop_call *call, int index, hop_tensor *out);

/* Queues the work, and gives a new handle for each of the operator's `count` results. */
hop_status hop_call_run(hop_call *call, int count, hop_tensor **results);
/* Runs the backward of the call, and gives the gradient of one input. `y` is the call's first
 * result, and `dy` is its gradient. `input` is the position of the input, where each tensor of a
 * list counts as one. The result may be a view of `dy`. */
hop_status hop_call_gradient(hop_call *call, int input, const hop_tensor *y, const hop_tensor *dy,
                             hop_tensor **result);
/* Gives the gradients of the call's first `input_count` inputs, computed together so that they
 * share work. `y` holds the call's first `result_count` results, and `dy` holds their gradients,
 * with NULL for zero. `dx` gets NULL for an input that is not a float tensor. */
hop_status hop_call_gradients(hop_call *call, int result_count, hop_tensor *const *y,
                              hop_tensor *const *dy, int input_count, hop_tensor **dx);

/* ---- The operators' signatures. These need no context, and return static data. ---- */

/* The kind of value that an argument takes. A later version may add kinds. */
typedef enum hop_kind {
  HOP_TENSOR = 0,
  HOP_FLOAT_TENSOR = 1, /* a tensor of a float dtype */
  HOP_INDICES = 2,      /* a tensor of integers */
  HOP_OPERAND = 3,      /* a tensor, a number or a boolean */
  HOP_TENSORS = 4,      /* a list of one or more */
  HOP_INTEGER = 5,
  HOP_NUMBER = 6,
  HOP_BOOLEAN = 7,
  HOP_CHOICE = 8,    /* one of the parameter's strings */
  HOP_SHAPE = 9,     /* a list of lengths */
  HOP_INTEGERS = 10, /* a list, or one integer */
  HOP_PAIRS = 11     /* a list of pairs, flattened into one list */
} hop_kind;

/* A later version may add fields at the end. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): signatures rely on this order */
typedef struct hop_parameter {
  const char *name;
  hop_kind kind;
  const char *const *choices; /* of a HOP_CHOICE; ends with NULL */
  double default_value;       /* of an option: a number, a boolean or the position of a choice */
  bool is_optional;           /* an input that may be absent, or an option with no fixed default */
} hop_parameter;

/* The name of an op. The names come in alphabetical order, and NULL follows the last. */
const char *hop_op_name(int index);
/* These describe one of an op's inputs or options. They return NULL after the last one, or if there
 * is no op of that name. */
const hop_parameter *hop_op_input(const char *name, int index);
const hop_parameter *hop_op_option(const char *name, int index);
/* The largest number of results that a call can give, or 0 if there is no op of that name. */
int hop_op_results(const char *name);
bool hop_op_has_gradient(const char *name);
/* The name of the boolean option that makes the op return extra results for its backward, or NULL
 * if it has none. */
const char *hop_op_saves(const char *name);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
