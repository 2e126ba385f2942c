#include "ops/fused.h"

#include <stdlib.h>
#include <string.h>

#include "ops/program_cache.h"

/* A call with more tensors than this, which only a list can give it, runs step by step. */
enum { MOST_TENSORS = 64 };

/* ---- The key: everything that the steps may depend on, as words ---- */

enum {
  ARGUMENT_WORDS = 3 + 2 * HOP_MAX_RANK,
  KEY_WORDS =
      8 + (HOP_MAX_INPUTS + HOP_MAX_OPTIONS) * ARGUMENT_WORDS + MOST_TENSORS * HOP_LAYOUT_WORDS,
};

typedef struct key {
  int length, tensor_count, argument_count;
  const hop_tensor *arguments[MOST_TENSORS]; /* of the program: each view that has storage, once */
  int64_t words[KEY_WORDS];
} key;

static void add_word(key *k, int64_t word) { k->words[k->length++] = word; }

static void add_words(key *k, int count, const int64_t *words) {
  for (int i = 0; i < count; i++) add_word(k, words[i]);
}

/* Returns the tensor's position among the arguments, or argument_count if it is not one. */
static int find_argument(const key *k, const hop_tensor *tensor) {
  int i = 0;
  while (i < k->argument_count &&
         !(k->arguments[i]->storage == tensor->storage && hop_same_view(k->arguments[i], tensor)))
    i++;
  return i;
}

/* The low byte of the first word tells the cases apart, here and in hop_encode_layout. */
static void add_tensor(key *k, const hop_tensor *tensor) {
  if (++k->tensor_count > MOST_TENSORS) return;
  if (!tensor) {
    add_word(k, 0);
  } else if (!tensor->storage) {
    add_word(k, tensor->dtype << 16 | tensor->shape.rank << 8 | 'o');
    add_words(k, tensor->shape.rank, tensor->shape.length);
  } else if (find_argument(k, tensor) < k->argument_count) {
    add_word(k, find_argument(k, tensor) << 8 | '=');
  } else {
    k->arguments[k->argument_count++] = tensor;
    k->length += hop_encode_layout(tensor, k->words + k->length);
  }
}

static void add_arguments(key *k, const hop_parameter *parameter, const hop_argument *argument) {
  for (; parameter->name; parameter++, argument++) {
    if (argument->tensor) {
      add_tensor(k, argument->tensor);
      continue;
    }
    bool is_shape = parameter->kind == HOP_SHAPE && argument->given;
    int64_t count = is_shape ? argument->shape.rank : argument->count;
    add_word(k, count << 16 | argument->number.is_real << 9 | argument->given << 8 | 'v');
    add_word(k, argument->integer);
    add_word(k, argument->number.value.integer);
    if (parameter->kind == HOP_TENSORS)
      for (int i = 0; i < count; i++) add_tensor(k, argument->tensors[i]);
    else
      add_words(k, (int)count, is_shape ? argument->shape.length : argument->list);
  }
}

static bool build_key(key *k, const hop_fusion *fusion) {
  const hop_call *call = fusion->call;
  k->length = k->tensor_count = k->argument_count = 0;
  add_word(k, (intptr_t)fusion->formula);
  add_word(k, (intptr_t)call->op);
  add_word(k, (intptr_t)call->label);
  add_word(k, (intptr_t)fusion->queue);
  add_word(k, (int64_t)fusion->variant);
  add_word(k, (int64_t)call->context->sum_parts << 8 | call->context->sum_strategy);
  add_arguments(k, call->op->inputs, call->inputs);
  add_arguments(k, call->op->options, call->options);
  for (int i = 0; i < fusion->extra_count; i++) add_tensor(k, fusion->extras[i]);
  return k->tensor_count <= MOST_TENSORS;
}

/* ---- Tracing ---- */

static hop_status apply(hop_builder *builder, const hop_fusion *fusion) {
  hop_status status = fusion->formula(builder, fusion);
  return builder->status == HOP_OK ? status : builder->status;
}

/* A copy of the fusion, with a placeholder for each of the program's arguments. */
typedef struct traced_call {
  const key *key;
  hop_tensor *placeholders[MOST_TENSORS];
  const hop_tensor *list[MOST_TENSORS];
  int listed;
  hop_call call;
  hop_fusion fusion;
} traced_call;

static const hop_tensor *placeholder_for(const traced_call *traced, const hop_tensor *tensor) {
  return tensor && tensor->storage ? traced->placeholders[find_argument(traced->key, tensor)]
                                   : tensor;
}

static void copy_arguments(traced_call *traced, const hop_parameter *parameter, hop_argument *to,
                           const hop_argument *from) {
  for (; parameter->name; parameter++, to++, from++) {
    *to = *from;
    to->tensor = placeholder_for(traced, from->tensor);
    if (parameter->kind != HOP_TENSORS) continue;
    to->tensors = &traced->list[traced->listed];
    for (int i = 0; i < from->count; i++)
      traced->list[traced->listed++] = placeholder_for(traced, from->tensors[i]);
  }
}

static hop_status add_placeholders(traced_call *traced, hop_program *program,
                                   const hop_fusion *fusion) {
  for (int i = 0; i < traced->key->argument_count; i++)
    HOP_TRY(hop_trace_argument(program, traced->key->arguments[i], &traced->placeholders[i]));
  const hop_call *call = fusion->call;
  hop_call_begin(&traced->call, call->context, call->op);
  traced->call.label = call->label;
  traced->call.queue = fusion->queue;
  copy_arguments(traced, call->op->inputs, traced->call.inputs, call->inputs);
  copy_arguments(traced, call->op->options, traced->call.options, call->options);
  traced->fusion = *fusion;
  traced->fusion.call = &traced->call;
  for (int i = 0; i < fusion->extra_count; i++)
    traced->fusion.extras[i] = placeholder_for(traced, fusion->extras[i]);
  return HOP_OK;
}

static hop_status trace_result(const traced_call *traced, hop_program *program,
                               const hop_tensor *result, hop_origin *origin) {
  for (int i = 0; i < traced->key->argument_count; i++) {
    if (result->storage != traced->placeholders[i]->storage) continue;
    *origin = (hop_origin){HOP_FROM_ARGUMENT, i, *result};
    origin->view.offset -= traced->placeholders[i]->offset;
    return HOP_OK;
  }
  origin->kind = HOP_FROM_PROGRAM;
  origin->index = program->result_count;
  return hop_trace_result(program, result);
}

static hop_status trace_formula(const traced_call *traced, hop_builder *builder,
                                hop_cached_program *entry) {
  HOP_TRY(apply(builder, &traced->fusion));
  int count = HOP_MAX_RESULTS;
  while (count > 1 && !builder->results[count - 1]) count--;
  entry->results = calloc(count, sizeof(hop_origin));
  if (!entry->results) return hop_out_of_host_memory(traced->call.context);
  entry->result_count = count;
  for (int i = 0; i < count; i++)
    if (builder->results[i])
      HOP_TRY(trace_result(traced, &entry->program, builder->results[i], &entry->results[i]));
  return HOP_OK;
}

/* Not inlined, so that a hit does not pay for this much stack. */
__attribute__((noinline)) static hop_status build(const hop_fusion *fusion, const key *k,
                                                  hop_cached_program *entry) {
  traced_call traced;
  traced.key = k;
  traced.listed = 0;
  memset(traced.placeholders, 0, sizeof traced.placeholders);
  hop_builder builder;
  hop_begin_builder(&builder, fusion->queue, fusion->call->label);
  hop_begin_trace(&entry->program, fusion->queue->context);
  hop_status status = add_placeholders(&traced, &entry->program, fusion);
  if (status == HOP_OK) status = trace_formula(&traced, &builder, entry);
  hop_end_trace(&entry->program);
  hop_end_builder(&builder);
  for (int i = 0; i < k->argument_count; i++) hop_tensor_release(traced.placeholders[i]);
  return status == HOP_OK ? hop_build_program(&entry->program, NULL) : status;
}

/* ---- Running ---- */

static hop_status replay(hop_cached_program *entry, const key *k, hop_tensor **results) {
  hop_program *program = &entry->program;
  for (int i = 0; i < k->argument_count; i++) hop_bind_argument(program, i, k->arguments[i]);
  for (int i = 0; i < entry->result_count; i++) {
    const hop_origin *origin = &entry->results[i];
    if (origin->kind == HOP_FROM_PROGRAM) program->results[origin->index].destination = &results[i];
    if (origin->kind != HOP_FROM_ARGUMENT) continue;
    hop_tensor view = origin->view;
    view.storage = k->arguments[origin->index]->storage;
    view.offset += k->arguments[origin->index]->offset;
    HOP_TRY(hop_tensor_share(program->context, &view, &results[i]));
  }
  return hop_run_program(program);
}

static hop_status run_cached(const hop_fusion *fusion, const key *k, hop_tensor **results) {
  hop_context *context = fusion->queue->context;
  hop_cached_program *entry = hop_find_program(context, k->words, k->length);
  if (!entry) {
    entry = hop_new_cached_program(context, k->words, k->length);
    if (!entry) return hop_out_of_host_memory(context);
    hop_status status = build(fusion, k, entry);
    if (status != HOP_OK) {
      hop_free_cached_program(entry);
      return status;
    }
    hop_keep_program(context, entry);
  }
  return replay(entry, k, results);
}

static hop_status run_step_by_step(const hop_fusion *fusion, hop_tensor **results) {
  hop_builder builder;
  hop_begin_builder(&builder, fusion->queue, fusion->call->label);
  hop_status status = apply(&builder, fusion);
  for (int i = 0; i < HOP_MAX_RESULTS && status == HOP_OK; i++)
    if (builder.results[i])
      status = hop_tensor_share(fusion->queue->context, builder.results[i], &results[i]);
  hop_end_builder(&builder);
  return status;
}

hop_status hop_run_fused(const hop_fusion *fusion, hop_tensor *results[HOP_MAX_RESULTS]) {
  for (int i = 0; i < HOP_MAX_RESULTS; i++) results[i] = NULL;
  key k;
  hop_status status = !fusion->queue->context->tracer && build_key(&k, fusion)
                          ? run_cached(fusion, &k, results)
                          : run_step_by_step(fusion, results);
  for (int i = 0; i < HOP_MAX_RESULTS && status != HOP_OK; i++) {
    hop_tensor_release(results[i]);
    results[i] = NULL;
  }
  return status;
}
