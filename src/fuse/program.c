/* Builds a program from its trace, and calls it. */
#include "fuse/program.h"

#include <stdlib.h>

#include "core/numeric.h"

/* ---- Temporaries share one block, in which each takes a region that no live one has ---- */

typedef struct region {
  int64_t bytes, start;
  int next_free;
} region;

typedef struct lifetime {
  int last;   /* the last stage that touches the buffer, counted from 1 */
  int region; /* likewise counted */
} lifetime;

/* The smallest region that is large enough, or else the largest. */
static bool suits_better(const region *candidate, const region *best, int64_t bytes) {
  if (best->bytes < bytes) return candidate->bytes > best->bytes;
  return candidate->bytes >= bytes && candidate->bytes < best->bytes;
}

/* regions[0] heads the list of free ones. */
static int take_region(region *regions, int *count, int64_t bytes) {
  int *best = &regions[0].next_free;
  for (int *link = best; *link; link = &regions[*link].next_free)
    if (suits_better(&regions[*link], &regions[*best], bytes)) best = link;
  int taken = *best ? *best : ++*count;
  *best = regions[taken].next_free;
  regions[taken].bytes = hop_max(regions[taken].bytes, bytes);
  return taken;
}

static void place_temporaries(hop_program *program, lifetime *lives, region *regions) {
  int count = 0, scratch = program->scratch;
  lives[scratch] = (lifetime){program->stage_count + 1, 0};
  lives[scratch].region =
      take_region(regions, &count, (int64_t)program->buffers[scratch].storage.bytes);
  for (int i = 0; i < program->stage_count; i++) {
    HOP_EACH_TERM(term, program->stages[i]) {
      const hop_buffer *buffer = term->buffer == HOP_NONE ? NULL : &program->buffers[term->buffer];
      if (buffer && buffer->kind == HOP_TEMPORARY && term->kind != HOP_CAST &&
          !lives[term->buffer].region)
        lives[term->buffer].region = take_region(regions, &count, (int64_t)buffer->storage.bytes);
    }
    HOP_EACH_TERM(term, program->stages[i]) {
      lifetime *life = term->buffer == HOP_NONE ? NULL : &lives[term->buffer];
      if (!life || !life->region || life->last != i + 1) continue;
      life->last++; /* so that it is freed once */
      regions[life->region].next_free = regions[0].next_free;
      regions[0].next_free = life->region;
    }
  }
  int64_t end = 0;
  for (region *r = regions + 1; r <= regions + count; r++) {
    r->start = end;
    /* Any more might overflow, and this much fails to be allocated all the same. */
    end = hop_min(end + (int64_t)hop_placeholder_span(r->bytes), HOP_MAX_ELEMENTS);
  }
  program->arena_bytes = end;
  for (int b = 0; b < program->buffer_count; b++)
    if (lives[b].region) program->buffers[b].place = regions[lives[b].region].start;
}

/* Lists the buffers that calls use, and lets go of all storage but what they capture. */
static void list_used(hop_program *program, const lifetime *lives) {
  for (int b = 0; b < program->buffer_count; b++) {
    hop_buffer *buffer = &program->buffers[b];
    bool is_used = lives[b].last || buffer->kind == HOP_RESULT;
    if (is_used) program->used[program->used_count++] = b;
    if (is_used && buffer->kind == HOP_CAPTURED) continue;
    hop_storage_release(buffer->origin);
    buffer->origin = NULL;
  }
}

static hop_status plan_memory(hop_program *program) {
  lifetime *lives = calloc(program->buffer_count, sizeof *lives);
  region *regions = calloc(program->buffer_count + 1, sizeof *regions);
  program->used = calloc(program->buffer_count, sizeof *program->used);
  program->addresses = calloc(program->buffer_count, sizeof *program->addresses);
  bool has_memory = lives && regions && program->used && program->addresses;
  for (int i = 0; i < program->stage_count && has_memory; i++) {
    HOP_EACH_TERM(term, program->stages[i]) {
      if (term->buffer != HOP_NONE && term->kind != HOP_CAST) lives[term->buffer].last = i + 1;
    }
  }
  if (has_memory) {
    place_temporaries(program, lives, regions);
    list_used(program, lives);
  }
  free(lives);
  free(regions);
  return has_memory ? HOP_OK : hop_out_of_host_memory(program->context);
}

/* Placeholders can have any size, and listing the launches for an absurd one would take long. */
static hop_status check_sizes(const hop_program *program, const hop_stage *stage) {
  HOP_EACH_TERM(term, stage) {
    size_t bytes = term->kind == HOP_STORE ? program->buffers[term->buffer].storage.bytes : 0;
    if (bytes > program->queue->memory_bytes)
      return hop_fail(program->context, HOP_ERROR_MEMORY, "out of memory on %s: %zu bytes wanted",
                      hop_device_name(program->queue->device).text, bytes);
  }
  return HOP_OK;
}

static void free_recorded_stages(hop_program *program) {
  for (const hop_stage_group *s = program->groups; s < program->groups + program->group_count;
       s++) {
    for (int i = s->first; i < s->first + s->count && s->recording; i++) {
      hop_free_stage(program->stages[i]);
      program->stages[i] = NULL;
    }
  }
}

hop_status hop_build_program(hop_program *program, FILE *explanation) {
  HOP_TRY(hop_inline_maps(program));
  HOP_TRY(hop_join_rows(program));
  free(program->draft);
  program->draft = NULL;
  if (program->lacked_memory) return hop_out_of_host_memory(program->context);
  for (int i = 0; i < program->stage_count; i++) HOP_TRY(check_sizes(program, program->stages[i]));
  HOP_TRY(hop_add_buffer(program, HOP_TEMPORARY, 0, &program->scratch));
  HOP_TRY(hop_record_stages(program, explanation));
  HOP_TRY(plan_memory(program));
  if (explanation) hop_explain_totals(program, explanation);
  free_recorded_stages(program);
  return HOP_OK;
}

/* ---- Calls ---- */

static hop_status find_address(hop_program *program, hop_buffer *buffer, const hop_storage *arena) {
  hop_context *context = program->context;
  switch (buffer->kind) {
  case HOP_TEMPORARY: buffer->storage.data = arena ? arena->data + buffer->place : NULL; break;
  case HOP_RANDOM_KEY:
    buffer->storage.data = hop_as_pointer(hop_random_key(context, context->draws + buffer->place));
    break;
  case HOP_ARGUMENT: buffer->given->version += buffer->writers > 0; break;
  default:
    if (buffer->kind == HOP_RESULT)
      HOP_TRY(hop_storage_create(buffer->storage.queue, buffer->storage.bytes, &buffer->origin));
    if (buffer->origin->is_revoked)
      return hop_refuse(context, "a tensor that the function captured has been freed");
    buffer->origin->version += buffer->writers > 0;
    buffer->storage.data = buffer->origin->data;
  }
  return HOP_OK;
}

static hop_status run_with(hop_program *program, const hop_storage *arena) {
  for (const int *b = program->used; b < program->used + program->used_count; b++) {
    HOP_TRY(find_address(program, &program->buffers[*b], arena));
    program->addresses[*b] = program->buffers[*b].storage.data;
  }
  for (hop_result *r = program->results; r < program->results + program->result_count; r++) {
    r->view.storage = program->buffers[r->buffer].origin;
    HOP_TRY(hop_tensor_share(program->context, &r->view, r->destination));
  }
  program->has_begun = true;
  return hop_replay_stages(program);
}

hop_status hop_run_program(hop_program *program) {
  program->has_begun = false;
  /* First in and last out, so that the cache mostly has the same block again for the next call. */
  hop_storage *arena = NULL;
  if (program->arena_bytes)
    HOP_TRY(hop_storage_create(program->queue, program->arena_bytes, &arena));
  hop_status status = run_with(program, arena);
  for (int i = 0; i < program->result_count; i++) {
    hop_buffer *buffer = &program->buffers[program->results[i].buffer];
    hop_storage_release(buffer->origin);
    buffer->origin = NULL;
  }
  hop_storage_release(arena);
  if (status == HOP_OK) program->context->draws += program->draws;
  return status;
}

void hop_release_program(hop_program *program) {
  if (program->context && program->context->tracer == &program->tracer) hop_end_trace(program);
  hop_forget_recordings(program);
  for (int i = 0; i < program->stage_count; i++) hop_free_stage(program->stages[i]);
  for (int b = 0; b < program->buffer_count; b++) hop_storage_release(program->buffers[b].origin);
  free(program->stages);
  free(program->draft);
  free(program->buffers);
  free(program->results);
  free(program->used);
  free(program->addresses);
  free(program->arguments);
  free(program->shared);
  free(program->outside);
  *program = (hop_program){0};
}
