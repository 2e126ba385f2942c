/* A HIP or CUDA graph: a sequence of launches that the host queues with one call. The device must
 * be active for every function but the last. */
#ifndef HOP_GPU_GRAPH_H
#define HOP_GPU_GRAPH_H

#include "gpu/launch.h"

typedef struct hop_gpu_graph hop_gpu_graph;

/* The caller destroys the graph whichever step fails. */
hop_status hop_gpu_begin_graph(hop_gpu_queue *gpu, hop_gpu_graph **graph);
hop_status hop_gpu_extend_graph(hop_gpu_queue *gpu, hop_gpu_graph *graph,
                                const hop_gpu_launch *launch, void **node);
hop_status hop_gpu_finish_graph(hop_gpu_queue *gpu, hop_gpu_graph *graph);
/* Gives a node new arguments. Launches that are already queued keep the old ones. */
hop_status hop_gpu_update_graph(hop_gpu_queue *gpu, hop_gpu_graph *graph, void *node,
                                const hop_gpu_launch *launch);
hop_status hop_gpu_launch_graph(hop_gpu_queue *gpu, hop_gpu_graph *graph);
/* Whether it is time to rebuild the graph. HIP keeps the memory of every update until the graph is
 * destroyed. */
bool hop_gpu_graph_is_worn(const hop_gpu_queue *gpu, const hop_gpu_graph *graph);
/* Accepts NULL. */
void hop_gpu_destroy_graph(hop_gpu_queue *gpu, hop_gpu_graph *graph);

#endif
