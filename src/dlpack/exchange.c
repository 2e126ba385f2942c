/* Tensors to and from other libraries, through DLPack. */
#include <stdlib.h>

#include "core/export.h"
#include "core/tensor.h"
#include "gpu/queue.h"

typedef struct DLManagedTensor legacy;
typedef struct DLManagedTensorVersioned versioned;

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#ifndef DLPACK_MAJOR_VERSION
#include "dlpack/version_1.h"
#endif

static DLDeviceType type_of(const hop_queue *queue) {
  if (queue->device == HOP_CPU) return kDLCPU;
  return ((const hop_gpu_queue *)queue)->runtime->vendor == HOP_AMD ? kDLROCM : kDLCUDA;
}

/* ---- From another library ---- */

static hop_status find_dtype(hop_context *context, DLDataType given, hop_dtype *dtype) {
  for (*dtype = 0; *dtype < (hop_dtype)HOP_DTYPES; ++*dtype)
    if (given.code == hop_dtypes[*dtype].dlpack && given.bits == 8 * hop_dtype_size(*dtype) &&
        given.lanes == 1)
      return HOP_OK;
  return hop_refuse(context, "hop has no dtype for DLPack's code %d, bits %d, lanes %d", given.code,
                    given.bits, given.lanes);
}

static hop_status find_queue(hop_context *context, DLDevice given, hop_queue **queue) {
  DLDeviceType type = given.device_type;
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost)
    return hop_queue_of(context, HOP_CPU, queue);
  if ((type != kDLCUDA && type != kDLROCM) || given.device_id < 0)
    return hop_refuse(context, "hop has no device for DLPack's type %d, id %d", (int)type,
                      given.device_id);
  HOP_TRY(hop_queue_of(context, given.device_id, queue));
  if (type_of(*queue) == type) return HOP_OK;
  return hop_refuse(context, "the DLPack tensor is on a %s device, but gpu:%d is %s",
                    type == kDLCUDA ? "CUDA" : "ROCm", given.device_id, (*queue)->description);
}

static hop_status import(hop_context *context, const DLTensor *given, void *stream, unsigned flags,
                         hop_release_callback *release, void *owner, hop_tensor **result) {
  hop_dtype dtype;
  hop_queue *queue;
  HOP_TRY(find_dtype(context, given->dtype, &dtype));
  HOP_TRY(find_queue(context, given->device, &queue));
  HOP_TRY(hop_order_streams(queue, stream, queue->stream));
  char *data = given->data ? (char *)given->data + given->byte_offset : NULL;
  return hop_wrap(context, data, given->ndim, given->shape, given->strides, dtype, queue->device,
                  flags, release, owner, result);
}

static void delete_versioned(void *managed) { ((versioned *)managed)->deleter(managed); }
static void delete_legacy(void *managed) { ((legacy *)managed)->deleter(managed); }

hop_status hop_from_dlpack(hop_context *context, versioned *managed, void *stream,
                           hop_tensor **result) {
  if (managed->version.major != 1)
    return hop_refuse(context, "the DLPack tensor must have major version 1, got %u",
                      managed->version.major);
  return import(context, &managed->dl_tensor, stream,
                managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY ? HOP_READ_ONLY : 0,
                managed->deleter ? delete_versioned : NULL, managed, result);
}

hop_status hop_from_dlpack_legacy(hop_context *context, legacy *managed, void *stream,
                                  hop_tensor **result) {
  return import(context, &managed->dl_tensor, stream, 0, managed->deleter ? delete_legacy : NULL,
                managed, result);
}

/* ---- To another library ---- */

typedef struct exported_tensor {
  hop_export export;
  hop_tensor view; /* for its lengths and strides */
  union {
    versioned versioned;
    legacy legacy;
  };
} exported_tensor;

/* The other library calls this during its own work, so the thread's current device must be left as
 * it was. */
static void return_export(exported_tensor *exported) {
  const hop_gpu_runtime *runtime = hop_gpu_loaded_runtime();
  hop_gpu_current current;
  bool is_saved = runtime && runtime->save_device(&current) == 0;
  hop_return_export(&exported->export);
  if (is_saved) runtime->restore_device(current);
}

static void return_export_versioned(versioned *managed) { return_export(managed->manager_ctx); }
static void return_export_legacy(legacy *managed) { return_export(managed->manager_ctx); }

static hop_status pack(hop_context *context, const hop_tensor *tensor, void *stream,
                       exported_tensor **result, DLTensor *description) {
  HOP_TRY(hop_check_owner(context, tensor));
  if (tensor->storage->is_placeholder)
    return hop_refuse(context, "a tensor made inside a compiled function has no memory to share");
  exported_tensor *exported = malloc(sizeof *exported);
  if (!exported) return hop_out_of_host_memory(context);
  hop_status status = hop_begin_export(&exported->export, tensor->storage, stream);
  if (status != HOP_OK) {
    free(exported);
    return status;
  }
  const hop_queue *queue = tensor->storage->queue;
  exported->view = *tensor;
  *description = (DLTensor){
      .data = hop_tensor_numel(tensor) ? hop_tensor_data(tensor) : NULL,
      .device = {type_of(queue), queue->device == HOP_CPU ? 0 : queue->device},
      .ndim = tensor->shape.rank,
      .dtype = {hop_dtypes[tensor->dtype].dlpack, 8 * hop_dtype_size(tensor->dtype), 1},
      .shape = exported->view.shape.length,
      .strides = exported->view.strides,
  };
  *result = exported;
  return HOP_OK;
}

hop_status hop_to_dlpack(hop_context *context, const hop_tensor *tensor, void *stream,
                         versioned **result) {
  exported_tensor *exported;
  DLTensor description;
  HOP_TRY(pack(context, tensor, stream, &exported, &description));
  uint64_t flags = hop_tensor_is_read_only(tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  exported->versioned = (versioned){{1, 0}, exported, return_export_versioned, flags, description};
  *result = &exported->versioned;
  return HOP_OK;
}

hop_status hop_to_dlpack_legacy(hop_context *context, const hop_tensor *tensor, void *stream,
                                legacy **result) {
  if (hop_tensor_is_read_only(tensor))
    return hop_refuse(context, "the tensor is read-only, which legacy DLPack cannot say");
  exported_tensor *exported;
  DLTensor description;
  HOP_TRY(pack(context, tensor, stream, &exported, &description));
  exported->legacy = (legacy){description, exported, return_export_legacy};
  *result = &exported->legacy;
  return HOP_OK;
}

#else

/* Every build of libhop has the same symbols. */
#define REFUSE(name, From, To)                                                                     \
  hop_status name(hop_context *context, From from, void *stream, To result) {                      \
    (void)from, (void)stream, (void)result;                                                        \
    return hop_refuse(context, "hop was built without DLPack's header, dlpack/dlpack.h");          \
  }
REFUSE(hop_from_dlpack, versioned *, hop_tensor **)
REFUSE(hop_from_dlpack_legacy, legacy *, hop_tensor **)
REFUSE(hop_to_dlpack, const hop_tensor *, versioned **)
REFUSE(hop_to_dlpack_legacy, const hop_tensor *, legacy **)

#endif
