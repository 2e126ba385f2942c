/* Runs a built program's stages. The back end records as many in a row as it can, and replays those
 * in one step. The others are run anew at each call. */
#include <stdlib.h>

#include "core/recording.h"
#include "fuse/program.h"

/* With each buffer at the address that its storage has now. */
static hop_status run_stage(hop_program *program, const hop_stage *stage) {
  const hop_kept_opaque *opaque = stage->opaque;
  if (!opaque) {
    hop_plan plan;
    hop_stage_to_plan(program, stage, &plan);
    return hop_run(program->queue, &plan, 1);
  }
  char *data[HOP_MAX_USES];
  for (int i = 0; i < opaque->use_count; i++)
    data[i] = hop_as_pointer((uintptr_t)program->buffers[opaque->uses[i].buffer].storage.data +
                             opaque->uses[i].distance);
  char *workspace =
      opaque->workspace_bytes ? program->buffers[program->scratch].storage.data : NULL;
  return opaque->run(program->queue, stage->opaque->state, data, workspace);
}

/* ---- Recording ---- */

/* A term's number is the tag of its buffer's stand-in. */
enum { SCRATCH_TAG = HOP_MAX_TERMS };
_Static_assert((int)SCRATCH_TAG < HOP_TAGS, "a stand-in holds any term's number");

typedef struct rehearsal {
  hop_rehearsal stages;
  hop_program *program;
  int first;
} rehearsal;

static void stand_in_for(rehearsal *r, int buffer, int tag) {
  r->stages.buffer_of[tag] = buffer;
  r->program->buffers[buffer].storage.data = hop_as_pointer(hop_stand_in(tag));
}

static void reserve_scratch(hop_program *program, size_t bytes) {
  hop_storage *scratch = &program->buffers[program->scratch].storage;
  if (bytes > scratch->bytes) scratch->bytes = bytes;
}

static size_t workspace_bytes(const hop_stage *stage) {
  return stage->opaque ? hop_placeholder_span(stage->opaque->workspace_bytes) : 0;
}

static hop_status rehearse(hop_rehearsal *stages, int number, FILE *explanation) {
  rehearsal *r = (rehearsal *)stages;
  hop_program *program = r->program;
  const hop_stage *stage = program->stages[r->first + number];
  if (explanation) hop_explain_stage(program, r->first + number, explanation);
  for (int t = 0; t < stage->count; t++)
    if (stage->terms[t].buffer != HOP_NONE) stand_in_for(r, stage->terms[t].buffer, t);
  stand_in_for(r, program->scratch, SCRATCH_TAG);
  /* Under a tracer, the storage that the back end makes for itself lands in the scratch too. */
  hop_tracer tracer = {.next_address = hop_stand_in(SCRATCH_TAG) + workspace_bytes(stage)};
  program->context->tracer = &tracer;
  hop_status status = run_stage(program, stage);
  program->context->tracer = NULL;
  reserve_scratch(program, tracer.next_address - hop_stand_in(SCRATCH_TAG));
  return status;
}

static bool can_be_recorded(const hop_program *program, int number) {
  const hop_kept_opaque *opaque = program->stages[number]->opaque;
  return program->queue->backend->record && (!opaque || opaque->only_launches);
}

static hop_status record(hop_program *program, hop_stage_group *group, FILE *explanation) {
  rehearsal r; /* most of it is a table, which is filled as it is used */
  r.program = program;
  r.first = group->first;
  r.stages.stage_count = group->count;
  r.stages.rehearse = rehearse;
  r.stages.explanation = explanation;
  r.stages.fewest_launches_for_a_graph = program->fewest_launches_for_a_graph;
  HOP_TRY(program->queue->backend->record(program->queue, &r.stages, &group->recording));
  program->launch_count += r.stages.launch_count;
  return HOP_OK;
}

hop_status hop_record_stages(hop_program *program, FILE *explanation) {
  program->groups = calloc(program->stage_count + 1, sizeof(hop_stage_group));
  if (!program->groups) return hop_out_of_host_memory(program->context);
  for (int next = 0; next < program->stage_count;) {
    hop_stage_group *group = &program->groups[program->group_count++];
    group->first = next;
    while (next < program->stage_count && can_be_recorded(program, next)) next++;
    group->count = next - group->first;
    if (group->count) {
      HOP_TRY(record(program, group, explanation));
      continue;
    }
    if (explanation) hop_explain_stage(program, next, explanation);
    reserve_scratch(program, workspace_bytes(program->stages[next++]));
    program->launch_count += group->count = 1;
  }
  return HOP_OK;
}

/* ---- Replaying ---- */

hop_status hop_replay_stages(hop_program *program) {
  for (int i = 0; i < program->group_count; i++) {
    const hop_stage_group *group = &program->groups[i];
    HOP_TRY(group->recording ? program->queue->backend->replay(group->recording, program->addresses)
                             : run_stage(program, program->stages[group->first]));
  }
  return HOP_OK;
}

void hop_forget_recordings(hop_program *program) {
  for (int i = 0; i < program->group_count; i++)
    if (program->groups[i].recording) program->queue->backend->forget(program->groups[i].recording);
  free(program->groups);
}
