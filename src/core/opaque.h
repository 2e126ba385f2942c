/* Opaque work is work that a plan cannot express, such as a sort, a call of BLAS or a user's
 * kernel.
 *
 * It declares all the memory that it touches. A trace can therefore keep it as a stage, in order
 * with the stages around it, and run it again at other addresses. Nothing is fused into it. */
#ifndef HOP_CORE_OPAQUE_H
#define HOP_CORE_OPAQUE_H

#include "core/tensor.h"

enum { HOP_MAX_USES = 32 };

/* A tensor that the work touches. One that is written may also be read, and need not be overwritten
 * entirely. */
typedef struct hop_use {
  const hop_tensor *tensor;
  bool writes;
} hop_use;

/* Queues the work. `data` has the address of each use's first element. The layouts are the same at
 * every run, and so are the addresses modulo 16. */
typedef hop_status hop_opaque_run(hop_queue *queue, void *state, char *const *data,
                                  char *workspace);

struct hop_opaque {
  const char *name, *source; /* for hop.explain; `source` is static text, such as "BLAS" */
  hop_opaque_run *run;
  /* Everything else that `run` needs. A trace copies these bytes, so they must not point to
   * anything that could be freed. */
  void *state;
  size_t state_bytes;
  size_t workspace_bytes; /* of uninitialised device memory, aligned as storage is */
  /* Whether `run` does nothing but launch kernels through hop's back end, with each address in a
   * marked slot. If so, a program records those launches once, and they can join a graph. Otherwise
   * it calls `run` every time. */
  bool only_launches;
  int use_count;
  hop_use uses[HOP_MAX_USES];
};

/* Returns the tensor's place in the `data` that `run` gets. */
static inline int hop_add_use(hop_opaque *work, const hop_tensor *tensor, bool writes) {
  work->uses[work->use_count] = (hop_use){tensor, writes};
  return work->use_count++;
}

/* Runs the work, or adds it to the trace, and increments the version of each storage that it
 * writes. The caller must have checked that the tensors are on this queue, are writable where they
 * are written, and overlap only as the work allows. */
hop_status hop_run_opaque(hop_queue *queue, const hop_opaque *work);

#endif
