/* The GPU's recordings (core/recording.h). Each is a list of launches, and perhaps a graph of
 * them. */
#ifndef HOP_GPU_RECORDING_H
#define HOP_GPU_RECORDING_H

#include "gpu/launch.h"

/* As in the back end's table. */
hop_status hop_gpu_record(hop_queue *queue, hop_rehearsal *rehearsal, hop_recording **result);
hop_status hop_gpu_replay(hop_recording *recording, char *const *addresses);
void hop_gpu_forget(hop_recording *recording);

/* Adds a launch to the recording that is being made. */
hop_status hop_keep_launch(hop_recording *recording, const hop_gpu_launch *launch);

#endif
