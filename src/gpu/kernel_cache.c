#include "gpu/kernel_cache.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/embedded.h"
#include "core/text.h"
#include "gpu/compiler.h"

extern const hop_embedded_file hop_kernel_files[];

/* ---- A recipe as text ---- */

static void write_file(FILE *stream, const char *name) {
  for (const hop_embedded_file *file = hop_kernel_files; file->name; file++)
    if (strcmp(file->name, name) == 0) fputs(file->text, stream);
}

static void write_line(FILE *stream, const hop_line *line) {
  const int *v = line->values;
  fprintf(stream, line->format, v[0], v[1], v[2], v[3], v[4], v[5]);
}

void hop_write_recipe(FILE *stream, const hop_recipe *recipe) {
  for (int i = 1; i < recipe->line_count; i++) write_line(stream, &recipe->lines[i]);
}

/* NULL when memory has run out. */
static char *source_of(const hop_recipe *recipe) {
  hop_text text;
  FILE *stream = hop_begin_text(&text);
  if (!stream) return NULL;
  const hop_kernel *kernel = recipe->kernel;
  if (kernel->uses_waves) fprintf(stream, "#define WAVE %d\n", recipe->gpu->properties.wave_size);
  write_file(stream, "prelude.h");
  write_line(stream, &recipe->lines[0]);
  for (const char *const *name = kernel->files; *name; name++) write_file(stream, *name);
  hop_write_recipe(stream, recipe);
  fprintf(stream,
          "\nextern \"C\" __global__ void __launch_bounds__(BOUNDS) %s(Args args) {\n"
          "  run_part(args, blockIdx.x);\n}\n",
          kernel->name);
  return hop_end_text(&text);
}

/* ---- Loading ---- */

/* Frees the binary, and returns the runtime's error. */
static int load_binary(const hop_gpu_runtime *runtime, hop_binary binary, const char *name,
                       void **function) {
  void *module;
  int error = runtime->load_module(&module, binary.bytes);
  if (!error && (error = runtime->find_function(function, module, name)))
    runtime->unload_module(module);
  free(binary.bytes);
  return error;
}

hop_status hop_load_kernel(const hop_gpu_queue *gpu, const char *source, const char *name,
                           void **function) {
  const char *target = gpu->properties.target;
  hop_binary binary;
  /* The runtime may refuse what an earlier install of the same major version compiled. */
  if (hop_gpu_load_compiled(target, source, &binary) &&
      !load_binary(gpu->runtime, binary, name, function))
    return HOP_OK;
  HOP_TRY(hop_gpu_compile_anew(gpu->queue.context, target, source, &binary));
  return hop_gpu_check(gpu, "load a kernel", load_binary(gpu->runtime, binary, name, function));
}

/* ---- The cache ---- */

typedef struct cached_kernel {
  struct cached_kernel *next;
  void *function;
  const hop_kernel *kernel;
  hop_device device;
  int line_count;
  hop_line lines[];
} cached_kernel;

/* Entries never change or leave, so readers take no lock. Threads that meet a new kernel together
 * each add it, which does no harm. */
enum { BUCKET_BITS = 12 };
static _Atomic(cached_kernel *) buckets[1 << BUCKET_BITS];

/* The kernel last used among those with each number of lines. Mostly it is the one wanted again. */
static _Atomic(cached_kernel *) latest[HOP_MAX_LINES + 1];

static size_t bucket_of(const hop_recipe *recipe) {
  uint64_t sum = 0, sum_of_sums = 0;
  for (const hop_line *line = recipe->lines; line < recipe->lines + recipe->line_count; line++) {
    uint64_t values[3];
    _Static_assert(sizeof line->format + sizeof values == sizeof *line, "a line has no padding");
    memcpy(values, line->values, sizeof values);
    sum += (uintptr_t)line->format + values[0] + 2 * values[1] + 4 * values[2];
    sum_of_sums += sum;
  }
  return sum_of_sums * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

static bool matches(const cached_kernel *entry, const hop_recipe *recipe) {
  return entry->kernel == recipe->kernel && entry->device == recipe->gpu->queue.device &&
         entry->line_count == recipe->line_count &&
         memcmp(entry->lines, recipe->lines, recipe->line_count * sizeof(hop_line)) == 0;
}

static cached_kernel *find_entry(const hop_recipe *recipe) {
  cached_kernel *entry = atomic_load(&latest[recipe->line_count]);
  if (entry && matches(entry, recipe)) return entry;
  entry = atomic_load(&buckets[bucket_of(recipe)]);
  while (entry && !matches(entry, recipe)) entry = entry->next;
  if (entry) atomic_store(&latest[recipe->line_count], entry);
  return entry;
}

bool hop_has_kernel(const hop_recipe *recipe) { return find_entry(recipe) != NULL; }

hop_status hop_find_kernel(const hop_recipe *recipe, void **function) {
  cached_kernel *entry = find_entry(recipe);
  if (entry) {
    *function = entry->function;
    return HOP_OK;
  }
  const hop_queue *queue = &recipe->gpu->queue;
  size_t bytes = recipe->line_count * sizeof(hop_line);
  entry = malloc(sizeof *entry + bytes); /* first, as a loaded kernel stays for good */
  char *source = entry ? source_of(recipe) : NULL;
  hop_status status = source ? hop_load_kernel(recipe->gpu, source, recipe->kernel->name, function)
                             : hop_out_of_host_memory(queue->context);
  free(source);
  if (status != HOP_OK) {
    free(entry);
    return status;
  }
  *entry = (cached_kernel){NULL, *function, recipe->kernel, queue->device, recipe->line_count};
  memcpy(entry->lines, recipe->lines, bytes);
  while (!atomic_compare_exchange_weak(&buckets[bucket_of(recipe)], &entry->next, entry)) {
  }
  return HOP_OK;
}
