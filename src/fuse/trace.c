/* Records a function's work: each plan as a stage, and each storage as a buffer. */
#include <stdlib.h>
#include <string.h>

#include "fuse/program.h"

/* Aligned as any real storage is, and far from 0. */
static const uintptr_t first_placeholder_address = (uintptr_t)1 << 61;

static hop_program *program_of(hop_tracer *tracer) { return (hop_program *)tracer; }

hop_stage *hop_begin_draft(hop_program *program, const hop_space *space) {
  if (!program->draft) program->draft = hop_new_draft();
  if (program->draft) hop_clear_stage(program->draft, space);
  return program->draft;
}

/* ---- Buffers ---- */

hop_status hop_add_buffer(hop_program *program, hop_buffer_kind kind, size_t bytes, int *number) {
  if (!hop_make_room(&program->buffers, program->buffer_count, sizeof(hop_buffer)))
    return hop_out_of_host_memory(program->context);
  *number = program->buffer_count++;
  program->buffers[*number] = (hop_buffer){.kind = kind, .storage.bytes = bytes};
  return HOP_OK;
}

static hop_status add_buffer_for(hop_program *program, hop_storage *storage, hop_dtype dtype,
                                 hop_buffer_kind kind, int *number) {
  HOP_TRY(hop_add_buffer(program, kind, storage->bytes, number));
  hop_buffer *buffer = &program->buffers[*number];
  int64_t length = (int64_t)(storage->bytes / hop_dtype_size(dtype));
  buffer->whole = (hop_tensor){.dtype = dtype, .shape = {1, {length}}, .strides = {1}};
  buffer->storage.queue = storage->queue;
  buffer->storage.data = storage->data;
  buffer->origin = storage;
  storage->references++;
  return HOP_OK;
}

hop_status hop_find_buffer(hop_program *program, const hop_tensor *tensor, int *number) {
  hop_storage *storage = tensor->storage;
  *number = storage->buffer;
  if (*number < program->buffer_count && program->buffers[*number].origin == storage) return HOP_OK;
  HOP_TRY(add_buffer_for(program, storage, tensor->dtype,
                         storage->is_placeholder ? HOP_TEMPORARY : HOP_CAPTURED, number));
  storage->buffer = *number;
  return HOP_OK;
}

static bool is_constant(const hop_program *program, const hop_buffer *buffer) {
  return buffer->kind == HOP_CAPTURED && buffer->origin->trace == program->tracer.number;
}

/* A tensor that the function made and now overwrites whole need not stay in the same memory. With a
 * buffer for each of its values, they fuse as if they were different tensors. */
hop_status hop_rename_store(hop_program *program, const hop_stage *stage, hop_term *store) {
  const hop_buffer *old = &program->buffers[store->buffer];
  bool has_values = old->kind == HOP_TEMPORARY ? old->is_touched : is_constant(program, old);
  if (!has_values || !hop_fills(stage, store, old->whole.shape.length[0])) return HOP_OK;
  return add_buffer_for(program, old->origin, old->whole.dtype, HOP_TEMPORARY, &store->buffer);
}

/* ---- Stages ---- */

static void note_term(hop_program *program, const hop_stage *stage, const hop_term *term) {
  hop_buffer *buffer = &program->buffers[term->buffer];
  buffer->is_touched = true;
  buffer->loads += hop_is_load(term) && !stage->opaque;
  if (term->kind != HOP_STORE) return;
  buffer->writers++;
  buffer->is_pinned |= hop_is_outside(buffer);
  program->writes_outside |= hop_is_outside(buffer);
  buffer->origin->buffer = term->buffer; /* only now, so that a failure renames nothing */
}

static hop_status add_stage(hop_program *program, hop_queue *queue, hop_stage *stage) {
  hop_status status = HOP_OK;
  if (program->queue && program->queue != queue)
    status = hop_refuse(program->context, "a compiled function works on one device, not %s and %s",
                        hop_device_name(program->queue->device).text,
                        hop_device_name(queue->device).text);
  else if (!stage || !hop_make_room(&program->stages, program->stage_count, sizeof(hop_stage *)))
    status = hop_out_of_host_memory(program->context);
  if (status != HOP_OK) {
    hop_free_stage(stage);
    return status;
  }
  program->queue = queue;
  program->stages[program->stage_count++] = stage;
  HOP_EACH_TERM(term, stage) {
    if (term->buffer != HOP_NONE) note_term(program, stage, term);
  }
  return HOP_OK;
}

static hop_status record_copy(hop_program *program, const hop_tensor *to, const hop_tensor *from) {
  hop_plan plan;
  hop_plan_map(&plan, "copy", to);
  hop_add_read(&plan, hop_add_operand(&plan, from, plan.rank));
  return add_stage(program, to->storage->queue, hop_stage_from_plan(program, &plan));
}

/* A constant must last for the next call, so it moves to a temporary before it is written. */
static hop_status prepare_write(hop_program *program, const hop_tensor *tensor) {
  if (!tensor || tensor->storage->is_placeholder) return HOP_OK;
  int number;
  HOP_TRY(hop_find_buffer(program, tensor, &number));
  if (!is_constant(program, &program->buffers[number])) return HOP_OK;
  hop_tensor whole = program->buffers[number].whole;
  whole.storage = tensor->storage;
  return record_copy(program, &whole, &whole);
}

static hop_status record_plan(hop_tracer *tracer, hop_queue *queue, hop_plan *plan) {
  hop_program *program = program_of(tracer);
  HOP_TRY(prepare_write(program, plan->output.tensor));
  HOP_TRY(prepare_write(program, plan->ties.tensor));
  for (int i = 0; i < plan->store_count; i++)
    HOP_TRY(prepare_write(program, plan->stores[i].destination.tensor));
  return add_stage(program, queue, hop_stage_from_plan(program, plan));
}

/* ---- Opaque work ---- */

static hop_status keep_opaque(hop_program *program, const hop_opaque *work, hop_kept_opaque *kept) {
  *kept = (hop_kept_opaque){.source = work->source,
                            .run = work->run,
                            .workspace_bytes = work->workspace_bytes,
                            .only_launches = work->only_launches,
                            .use_count = work->use_count};
  snprintf(kept->name, sizeof kept->name, "%s", work->name);
  if (work->state_bytes) memcpy(kept->state, work->state, work->state_bytes);
  for (int i = 0; i < work->use_count; i++)
    if (work->uses[i].writes) HOP_TRY(prepare_write(program, work->uses[i].tensor));
  for (int i = 0; i < work->use_count; i++) {
    const hop_tensor *tensor = work->uses[i].tensor;
    HOP_TRY(hop_find_buffer(program, tensor, &kept->uses[i].buffer));
    kept->uses[i].distance = tensor->offset * (int64_t)hop_dtype_size(tensor->dtype);
  }
  return HOP_OK;
}

/* A load of each tensor, and a store of each that is written. */
static hop_stage *outline_opaque(hop_program *program, const hop_opaque *work,
                                 const hop_kept_opaque *kept) {
  hop_stage *draft = hop_begin_draft(program, &(hop_space){0});
  if (!draft) return NULL;
  for (int i = 0; i < work->use_count; i++) {
    hop_term term = hop_new_term(HOP_PIECE, HOP_INT64, HOP_NONE, HOP_NONE, HOP_NONE);
    term.buffer = kept->uses[i].buffer;
    hop_add_term(draft, &term);
    term.kind = HOP_STORE;
    if (work->uses[i].writes) hop_add_term(draft, &term);
  }
  return hop_copy_stage(draft);
}

static hop_status record_opaque(hop_tracer *tracer, hop_queue *queue, const hop_opaque *work) {
  hop_program *program = program_of(tracer);
  hop_kept_opaque *kept = malloc(sizeof *kept + work->state_bytes);
  if (!kept) return hop_out_of_host_memory(program->context);
  hop_status status = keep_opaque(program, work, kept);
  hop_stage *stage = status == HOP_OK ? outline_opaque(program, work, kept) : NULL;
  if (stage)
    stage->opaque = kept;
  else
    free(kept);
  HOP_TRY(status);
  return add_stage(program, queue, stage);
}

/* ---- The ends of a trace ---- */

void hop_begin_trace(hop_program *program, hop_context *context) {
  program->tracer =
      (hop_tracer){++context->traces, first_placeholder_address, record_plan, record_opaque};
  program->context = context;
  program->first_draw = context->draws;
  context->tracer = &program->tracer;
}

void hop_end_trace(hop_program *program) {
  hop_context *context = program->context;
  program->draws = context->draws - program->first_draw;
  context->draws = program->first_draw;
  context->tracer = NULL;
}

static hop_status add_result(hop_program *program, const hop_tensor *tensor) {
  int number;
  HOP_TRY(hop_find_buffer(program, tensor, &number));
  if (!hop_make_room(&program->results, program->result_count, sizeof(hop_result)))
    return hop_out_of_host_memory(program->context);
  program->results[program->result_count++] = (hop_result){number, *tensor, NULL};
  program->buffers[number].kind = HOP_RESULT;
  program->buffers[number].is_pinned = true;
  return HOP_OK;
}

/* A result is copied if it would not be new, or if the rest of its storage need not be computed. */
hop_status hop_trace_result(hop_program *program, const hop_tensor *tensor) {
  int number;
  HOP_TRY(hop_find_buffer(program, tensor, &number));
  const hop_buffer *buffer = &program->buffers[number];
  if ((buffer->kind == HOP_TEMPORARY || buffer->kind == HOP_RESULT) &&
      hop_tensor_bytes(tensor) >= buffer->storage.bytes)
    return add_result(program, tensor);
  hop_tensor *copy;
  HOP_TRY(hop_tensor_create(tensor->storage->queue, &tensor->shape, tensor->dtype, NULL, &copy));
  hop_status status = hop_tensor_numel(copy) ? record_copy(program, copy, tensor) : HOP_OK;
  if (status == HOP_OK) status = add_result(program, copy);
  hop_tensor_release(copy);
  return status;
}
