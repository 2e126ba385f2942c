/* A program is the plans of a traced function, fused into a few kernels and replayed in one call.
 *
 *   trace.c       keeps each plan as a stage, and each storage as a buffer
 *   from_plan.c   turns a plan into a stage, and to_plan.c turns it back
 *   arguments.c   gives the arguments their buffers, and checks how a call's tensors alias
 *   inline.c      drops dead stages, and moves maps into the stages that read them
 *   substitute.c  rewrites one such reader
 *   rows.c        joins stages that work on the same rows
 *   align.c       gives two such stages the same space
 *   hazards.c     finds the fusions that a write in place forbids
 *   replay.c      has the back end record the stages, and runs them
 *   program.c     places the temporaries, and gives each buffer its address for a call
 *   explain.c     prints the stages for hop.explain
 *
 * A buffer stands for a block of memory. Two stages that touch the same buffer keep their order,
 * unless both only load from it. */
#ifndef HOP_FUSE_PROGRAM_H
#define HOP_FUSE_PROGRAM_H

#include <stdio.h>

#include "core/array.h"
#include "core/tracer.h"
#include "fuse/stage.h"

typedef enum hop_buffer_kind {
  HOP_TEMPORARY,
  HOP_RESULT,
  HOP_ARGUMENT,
  HOP_CAPTURED,
  HOP_RANDOM_KEY, /* not memory, but it changes from call to call as an address does */
} hop_buffer_kind;

typedef struct hop_buffer {
  hop_buffer_kind kind;
  hop_storage *origin; /* held during the trace, and afterwards only if it is captured */
  /* What the plans refer to: a vector of all the elements. Each call sets the address in
   * `storage`. */
  hop_tensor whole;
  hop_storage storage;
  hop_storage *given; /* for an argument: its storage in the current call */
  /* For an argument, the bytes before its lowest element. For a temporary, its offset in the arena.
   * For a random key, the number of its draw. */
  int64_t place;
  int writers, loads; /* counted over the trace; opaque work adds no loads */
  bool is_touched;    /* by any stage of the trace */
  bool is_pinned;     /* stored even if nothing reads it */
  bool is_exact;      /* a comparison depends on it, so it is rounded as it would be in memory */
} hop_buffer;

/* Whether the memory belongs to the caller, who can see it before and after the call. */
static inline bool hop_is_outside(const hop_buffer *buffer) {
  return buffer->kind == HOP_ARGUMENT || buffer->kind == HOP_CAPTURED;
}

/* Where an argument lies in its buffer, and so where the current call's tensor puts that buffer. */
typedef struct hop_binding {
  int buffer;
  int64_t distance; /* in bytes, from the buffer's start to the first element */
  const hop_storage *storage;
  char *start;
} hop_binding;

/* The real addresses that a buffer stands for. */
typedef struct hop_extent {
  const hop_storage *storage;
  uintptr_t start, end;
  int buffer;
} hop_extent;

typedef struct hop_result {
  int buffer;
  hop_tensor view;
  hop_tensor **destination; /* where the next call puts its handle */
} hop_result;

/* Consecutive stages that the back end has recorded, or a single stage that it cannot record. */
typedef struct hop_stage_group {
  int first, count;
  hop_recording *recording;
} hop_stage_group;

typedef struct hop_program {
  hop_tracer tracer;
  hop_context *context;
  hop_queue *queue; /* of all stages */
  uint64_t first_draw, draws;
  bool lacked_memory; /* an allocation failed during fusion */

  bool writes_outside; /* to an argument or a captured tensor */
  bool has_begun;      /* whether the latest call got as far as its stages */

  int buffer_count, stage_count, result_count, used_count;
  int argument_count, shared_count, outside_count;
  hop_buffer *buffers;
  hop_binding *arguments;
  hop_extent *shared;  /* the ranges of memory in which several arguments lie */
  hop_extent *outside; /* of the arguments and captured tensors, by address */
  hop_stage **stages;  /* NULL for one that has been recorded */
  hop_stage *draft;    /* working space for writing stages, until the build ends */
  hop_result *results;
  int *used;        /* the buffers that a call must give an address */
  char **addresses; /* of the buffers, in this call */
  int scratch;      /* the temporary that each stage may use while it runs */
  size_t arena_bytes;
  hop_stage_group *groups;
  int group_count, launch_count;
  /* The caller may set this before the build. This many consecutive launches become a graph at the
   * second call. */
  int fewest_launches_for_a_graph;
} hop_program;

/* ---- For callers, who use these in order ----
 *
 * A program starts zeroed, and must not move. It holds no reference to its context, so it must be
 * released before the context is. */

/* Until hop_end_trace, the context records work instead of running it. */
void hop_begin_trace(hop_program *program, hop_context *context);
/* Gives a placeholder with the layout of `like`. The work may write to it. */
hop_status hop_trace_argument(hop_program *program, const hop_tensor *like, hop_tensor **result);
hop_status hop_trace_result(hop_program *program, const hop_tensor *tensor);
void hop_end_trace(hop_program *program);
/* Fuses and records a traced program. It describes each kernel to `explanation`, unless that is
 * NULL. */
hop_status hop_build_program(hop_program *program, FILE *explanation);
/* Sets an argument for the next run. Positions follow the calls of hop_trace_argument, from 0. The
 * layout must be the one that was traced. */
void hop_bind_argument(hop_program *program, int position, const hop_tensor *tensor);
/* Runs on the bound arguments, which must fit (see hop_check_fit). It puts a new handle in each
 * result's destination, and increments the version of each storage that it writes. After a failure,
 * the caller must still release those handles. */
hop_status hop_run_program(hop_program *program);
/* May be called at any point, and leaves the program zeroed. */
void hop_release_program(hop_program *program);

/* Encodes a tensor's device, dtype, shape, strides and alignment, and returns the number of words.
 * Tensors with equal words can be the same argument of a program. */
enum { HOP_LAYOUT_WORDS = 1 + 2 * HOP_MAX_RANK };
int hop_encode_layout(const hop_tensor *tensor, int64_t words[HOP_LAYOUT_WORDS]);

/* ---- For callers that let a written argument overlap another, or be read-only ---- */

typedef enum hop_fit {
  HOP_FITS,
  HOP_ALIASES_OTHERWISE, /* the arguments overlap in a new way, which needs a new trace */
  /* A written tensor is read-only, or overlaps memory that cannot share a buffer with it. */
  HOP_NEVER_FITS,
} hop_fit;

/* If this is false, any tensors with the right layouts fit. */
static inline bool hop_depends_on_aliasing(const hop_program *program) {
  return program->writes_outside || program->shared_count;
}
/* Checks the bound arguments. The trace must have ended. */
hop_status hop_check_fit(hop_program *program, hop_fit *fit);
/* Prepares a new trace in which overlapping arguments are views of one placeholder. `earlier` is a
 * program for the same call, without shared buffers, for which hop_check_fit has just given
 * HOP_ALIASES_OTHERWISE. */
hop_status hop_share_overlaps(hop_program *program, const hop_program *earlier);

/* ---- Between the parts ---- */

/* Returns a newly allocated stage unchanged. If it is NULL, the build will fail. Otherwise the
 * build would quietly keep a slower program, which also rounds differently. */
static inline hop_stage *hop_check_allocation(hop_program *program, hop_stage *stage) {
  program->lacked_memory |= !stage;
  return stage;
}
/* Empties the program's draft, and returns it. Returns NULL if memory has run out. */
hop_stage *hop_begin_draft(hop_program *program, const hop_space *space);
hop_status hop_add_buffer(hop_program *program, hop_buffer_kind kind, size_t bytes, int *number);
/* Finds the buffer of a tensor's storage, and adds one if the trace has not met it yet. */
hop_status hop_find_buffer(hop_program *program, const hop_tensor *tensor, int *number);
/* Gives a store a new buffer if it overwrites all of one that the function created. */
hop_status hop_rename_store(hop_program *program, const hop_stage *stage, hop_term *store);

/* from_plan.c. It modifies the plan. Returns NULL if memory has run out. */
hop_stage *hop_stage_from_plan(hop_program *program, hop_plan *plan);

/* to_plan.c. The plan still has to be arranged. Returns false if the stage does not fit in a
 * plan. */
bool hop_stage_to_plan(hop_program *program, const hop_stage *stage, hop_plan *plan);
/* Returns a fused stage if the device can run it without a hazard. Otherwise it frees the stage and
 * returns NULL. The stage may be NULL. */
hop_stage *hop_if_accepted(hop_program *program, hop_stage *stage);

/* substitute.c. Returns a copy of `reader` that computes the formula of `map` instead of reading
 * the map's output. Returns NULL if affine forms cannot express that. */
hop_stage *hop_substitute(hop_program *program, const hop_stage *reader, const hop_stage *map);

/* hazards.c. A stage that may stop a call with an error must keep its order with every stage that
 * writes to the caller's memory. */
bool hop_may_stop_call(const hop_program *program, const hop_stage *stage);
bool hop_writes_outside(const hop_program *program, const hop_stage *stage);

/* align.c. The row length is 0 for a stage that neither reduces nor scans. */
int64_t hop_row_length(const hop_stage *stage);
/* A quick test of the stages' sizes. If it fails, so would hop_align_spaces. */
bool hop_may_align(const hop_stage *a, const hop_stage *b);
/* Reorders a map's axes to match a reduction's, if a tensor that both touch shows how they
 * correspond. */
void hop_follow_rows(hop_stage *map, hop_stage *fold);
/* Splits axes until both stages have the same space, and gives `a` the roles of its axes. Returns
 * false if that is impossible. */
bool hop_align_spaces(hop_stage *a, hop_stage *b);

hop_status hop_inline_maps(hop_program *program);
hop_status hop_join_rows(hop_program *program);

/* replay.c. Recording also makes the scratch as large as any stage needs. */
hop_status hop_record_stages(hop_program *program, FILE *explanation);
hop_status hop_replay_stages(hop_program *program);
void hop_forget_recordings(hop_program *program);

/* explain.c */
void hop_explain_stage(hop_program *program, int number, FILE *stream);
void hop_explain_totals(const hop_program *program, FILE *stream);

#endif
