/* What runtime.c, which chooses a runtime, shares with hip.c and cuda.c, which each start one. */
#ifndef HOP_GPU_VENDOR_H
#define HOP_GPU_VENDOR_H

#include "gpu/vendor_abi.h"

extern hop_gpu_runtime hop_hip, hop_cuda;

/* Each fills its table, and returns whether it has a device. If not, `problem` says why. */
bool hop_start_hip(void);
bool hop_start_cuda(void);

/* Sets `problem`. Returns false. */
__attribute__((format(printf, 2, 3))) bool hop_give_up(hop_gpu_runtime *runtime, const char *format,
                                                       ...);
/* Initialises a runtime whose symbols are bound, and counts its devices. */
bool hop_count_devices(hop_gpu_runtime *runtime, const hop_device_api *devices);
/* Reads the properties that both runtimes report in the same way: all but the target and the rate
 * of ticks. */
int hop_describe_device(hop_vendor vendor, const hop_device_api *devices, int device, int *handle,
                        hop_gpu_properties *properties);

enum { HOP_MAX_DEVICES = 64 };

#endif
