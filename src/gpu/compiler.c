#include "gpu/compiler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "gpu/compiler_search.h"
#include "gpu/disk_cache.h"

enum { OPTION_COUNT = 3, TARGET_SIZE = sizeof((hop_gpu_properties *)NULL)->target };

typedef struct dialect {
  hop_vendor vendor;
  const char *target_prefix;
  const char *target_option;
  /* Results must match the CPU's: no fused multiply-add, and denormals kept. */
  const char *options[OPTION_COUNT];
  /* A user's file gets the vendor's own arithmetic, and HIP's leniency about __device__.
   * NVRTC's warnings would crowd its errors out of the message. */
  const char *file_options[OPTION_COUNT];
  bool is_reentrant; /* whether threads may compile at once */
} dialect;

static const dialect dialects[] = {
    {.vendor = HOP_AMD,
     .target_prefix = "gfx",
     .target_option = "--offload-arch=",
     .options = {"-std=c++17", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero"},
     .file_options = {"-std=c++17", "-O3", "-fno-gpu-flush-denormals-to-zero"}},
    {.vendor = HOP_NVIDIA,
     .target_prefix = "sm_",
     .target_option = "--gpu-architecture=", /* a real architecture gives a CUBIN, not PTX */
     .options = {"-std=c++17", "--fmad=false", "--ftz=false"},
     .file_options = {"-std=c++17", "-w", "-default-device"},
     .is_reentrant = true},
};

/* Held while a compiler is searched for, or runs if it is not reentrant. */
static pthread_mutex_t compiling = PTHREAD_MUTEX_INITIALIZER;

static const dialect *dialect_of(const char *target) {
  for (size_t i = 0; i < sizeof dialects / sizeof *dialects; i++) {
    const char *prefix = dialects[i].target_prefix;
    if (strlen(target) < TARGET_SIZE && strncmp(target, prefix, strlen(prefix)) == 0)
      return &dialects[i];
  }
  return NULL;
}

/* lua/hop/kernel/entry.lua begins its sources with the mark. */
static const char *const *options_for(const dialect *language, const char *source) {
  static const char mark[] = "// From a file.\n";
  return strncmp(source, mark, strlen(mark)) == 0 ? language->file_options : language->options;
}

hop_status hop_gpu_find_compiler(hop_context *context, const char *target,
                                 const hop_compiler **compiler) {
  const dialect *language = dialect_of(target);
  if (!language)
    return hop_refuse(context, "a target is named like gfx942 or sm_90, got '%s'", target);
  pthread_mutex_lock(&compiling);
  hop_status status = hop_search_for_compiler(context, language->vendor, target, compiler);
  pthread_mutex_unlock(&compiling);
  return status;
}

/* `program` is NULL if it could not be created. */
static hop_status fail_with_log(hop_context *context, const hop_compiler *chosen,
                                const char *target, void *program, int error) {
  size_t size = 0;
  char *log = program && chosen->api.get_log_size(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
  bool has_log = log && size > 0 && chosen->api.get_log(program, log) == 0 && *log;
  hop_set_error(context, "%s cannot compile for %s: %s%s%s", chosen->name, target,
                chosen->api.error_text(error), has_log ? "\n" : "", has_log ? log : "");
  free(log);
  return error == HOP_COMPILER_OUT_OF_MEMORY ? HOP_ERROR_MEMORY : HOP_ERROR_DEVICE;
}

static hop_status compile_program(hop_context *context, const hop_compiler *chosen,
                                  const char *target, const char *source, void *program,
                                  hop_binary *binary) {
  const dialect *language = dialect_of(target);
  char target_option[2 * TARGET_SIZE];
  snprintf(target_option, sizeof target_option, "%s%s", language->target_option, target);
  const char *options[1 + OPTION_COUNT] = {target_option};
  memcpy(options + 1, options_for(language, source), sizeof language->options);

  size_t size = 0;
  int error = chosen->api.compile(program, 1 + OPTION_COUNT, options);
  if (!error) error = chosen->api.get_binary_size(program, &size);
  if (error) return fail_with_log(context, chosen, target, program, error);
  char *bytes = malloc(size);
  if (!bytes) return hop_out_of_host_memory(context);
  error = chosen->api.get_binary(program, bytes);
  if (error) {
    free(bytes);
    return fail_with_log(context, chosen, target, program, error);
  }
  *binary = (hop_binary){bytes, size};
  return HOP_OK;
}

static hop_status compile_source(hop_context *context, const hop_compiler *chosen,
                                 const char *target, const char *source, hop_binary *binary) {
  void *program;
  int error = chosen->api.create_program(&program, source, "kernel.cu", 0, NULL, NULL);
  if (error) return fail_with_log(context, chosen, target, NULL, error);
  hop_status status = compile_program(context, chosen, target, source, program, binary);
  chosen->api.destroy_program(&program);
  return status;
}

/* What chooses the compiler stands in for its version, which only loading it would tell. NULL when
 * memory has run out, or the target is of neither vendor. */
static char *cache_key(const char *target, const char *source) {
  _Static_assert(OPTION_COUNT == 3, "the key must hold every option");
  const dialect *language = dialect_of(target);
  if (!language) return NULL;
  const char *library_path = secure_getenv("LD_LIBRARY_PATH");
  const char *const *options = options_for(language, source);
  char *key;
  int length =
      asprintf(&key, "hop %s, runtime %d, %s %s %s %s\n%s\n%s\n%s", HOP_VERSION,
               hop_newest_compiler(language->vendor), target, options[0], options[1], options[2],
               hop_chosen_root(language->vendor), library_path ? library_path : "", source);
  return length < 0 ? NULL : key;
}

bool hop_gpu_load_compiled(const char *target, const char *source, hop_binary *binary) {
  char *key = cache_key(target, source);
  bool found = key && hop_disk_cache_load(key, binary);
  free(key);
  return found;
}

hop_status hop_gpu_compile_anew(hop_context *context, const char *target, const char *source,
                                hop_binary *binary) {
  const hop_compiler *chosen;
  HOP_TRY(hop_gpu_find_compiler(context, target, &chosen));
  bool needs_lock = !dialect_of(target)->is_reentrant;
  if (needs_lock) pthread_mutex_lock(&compiling);
  hop_status status = compile_source(context, chosen, target, source, binary);
  if (needs_lock) pthread_mutex_unlock(&compiling);
  HOP_TRY(status);
  char *key = cache_key(target, source);
  if (key) hop_disk_cache_store(key, binary);
  free(key);
  return HOP_OK;
}

hop_status hop_gpu_compile(hop_context *context, const char *target, const char *source,
                           hop_binary *binary) {
  if (hop_gpu_load_compiled(target, source, binary)) return HOP_OK;
  return hop_gpu_compile_anew(context, target, source, binary);
}
