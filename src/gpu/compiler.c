#include "gpu/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "gpu/disk_cache.h"
#include "gpu/vendor_abi.h"

enum { OPTION_COUNT = 3, TARGET_SIZE = sizeof((hop_gpu_properties *)NULL)->target };

typedef struct compiler {
  const char *name;
  hop_vendor vendor;
  const char *target_prefix;
  const char *target_option;
  /* Results must match the CPU's: no fused multiply-add, and denormals kept. */
  const char *options[OPTION_COUNT];
  /* Loads the libraries if need be, and refuses a target that would crash them. */
  hop_status (*prepare)(hop_context *context, const char *target);
  const hop_compiler_api *api;
  bool is_reentrant; /* whether threads may compile at once */
} compiler;

/* Held while a compiler loads, or runs if it is not reentrant. It guards the tables below. */
static pthread_mutex_t compiling = PTHREAD_MUTEX_INITIALIZER;

/* A runtime cannot load what a compiler of a later major version made. */
static int version_ceiling(hop_vendor vendor) {
  const hop_gpu_runtime *runtime = hop_gpu_loaded_runtime();
  return runtime && runtime->vendor == vendor ? runtime->major_version : INT_MAX;
}

/* ---- hipRTC ---- */

static hop_compiler_api hiprtc;
static hop_comgr_api comgr;

static bool bind_comgr(void *hiprtc_library, hop_load_problem *problem) {
#define X(field, symbol) {#symbol, &comgr.field},
  static const hop_symbol symbols[] = {HOP_COMGR_SYMBOLS(X){0}};
#undef X
  if (!hop_bind_symbols(hiprtc_library, symbols)) return true; /* it is linked in */
  /* hipRTC will ask for it by soname, and then get this copy rather than another install's. */
  void *neighbour = dlsym(hiprtc_library, "hiprtcCreateProgram");
  void *library = hop_open_library_beside(neighbour, "libamd_comgr", 3, problem);
  if (!library) library = hop_open_library_beside(neighbour, "libamd_comgr", 2, problem);
  if (!library) library = hop_open_library(HOP_AMD, "libamd_comgr", 3, problem);
  if (!library) library = hop_open_library(HOP_AMD, "libamd_comgr", 2, problem);
  return library && !hop_bind_symbols(library, symbols);
}

static hop_status load_hiprtc(hop_context *context) {
#define X(field, hip_symbol, cuda_symbol) {#hip_symbol, &hiprtc.field},
  static const hop_symbol symbols[] = {HOP_COMPILER_SYMBOLS(X){0}};
#undef X
  hop_load_problem problem = {""};
  for (int major = HOP_HIP_NEWEST; major >= HOP_HIP_OLDEST; major--) {
    if (major > version_ceiling(HOP_AMD)) continue;
    void *library = hop_open_library(HOP_AMD, "libhiprtc", major, &problem);
    /* Its home in 5.2. */
    if (!library) library = hop_open_library(HOP_AMD, "libamdhip64", major, &problem);
    if (!library || hop_bind_symbols(library, symbols)) continue;
    if (bind_comgr(library, &problem)) return HOP_OK;
    return hop_fail(context, HOP_ERROR_DEVICE, "cannot load libamd_comgr, which hipRTC needs%s",
                    problem.text);
  }
  return hop_fail(context, HOP_ERROR_DEVICE,
                  "cannot load hipRTC (libhiprtc.so.5, .6 or .7): install it, or set ROCM_PATH%s",
                  problem.text);
}

/* comgr calls "gfx942:xnack-" "amdgcn-amd-amdhsa--gfx942". It also lists families such as
 * "gfx11-generic", for which hipRTC exits the process; those never match here. */
static bool comgr_lists_processor(const char *target) {
  size_t length = strcspn(target, ":"), count = 0;
  if (comgr.count_targets(&count) != 0) return false;
  for (size_t i = 0; i < count; i++) {
    const char *name;
    const char *dash = comgr.get_target_name(i, &name) == 0 ? strrchr(name, '-') : NULL;
    if (dash && strlen(dash + 1) == length && memcmp(dash + 1, target, length) == 0) return true;
  }
  return false;
}

/* A feature that the processor lacks, as in "gfx1100:xnack-", crashes hipRTC too. */
static bool comgr_accepts_features(const char *target) {
  char name[2 * TARGET_SIZE];
  snprintf(name, sizeof name, "amdgcn-amd-amdhsa--%s", target);
  uint64_t metadata;
  if (comgr.get_target_metadata(name, &metadata) != 0) return false;
  comgr.destroy_metadata(metadata);
  return true;
}

static hop_status prepare_hiprtc(hop_context *context, const char *target) {
  static bool loaded;
  if (!loaded) HOP_TRY(load_hiprtc(context));
  loaded = true;
  if (comgr_lists_processor(target) && comgr_accepts_features(target)) return HOP_OK;
  return hop_fail(context, HOP_ERROR_DEVICE, "the installed hipRTC does not know the target %s",
                  target);
}

/* ---- NVRTC ---- */

static hop_compiler_api nvrtc;

static hop_status prepare_nvrtc(hop_context *context, const char *target) {
#define X(field, hip_symbol, cuda_symbol) {#cuda_symbol, &nvrtc.field},
  static const hop_symbol symbols[] = {HOP_COMPILER_SYMBOLS(X){0}};
#undef X
  static bool loaded;
  hop_load_problem problem = {""};
  for (int major = HOP_NVRTC_NEWEST; major >= HOP_NVRTC_OLDEST && !loaded; major--) {
    if (major > version_ceiling(HOP_NVIDIA)) continue;
    void *library = hop_open_library(HOP_NVIDIA, "libnvrtc", major, &problem);
    loaded = library && !hop_bind_symbols(library, symbols);
  }
  if (loaded) return HOP_OK;
  return hop_fail(context, HOP_ERROR_DEVICE,
                  "cannot load NVRTC (libnvrtc.so.12 or .13, no newer than the driver) to compile "
                  "for %s: install it, or set CUDA_HOME%s",
                  target, problem.text);
}

/* ---- Both ---- */

static const compiler compilers[] = {
    {.name = "hipRTC",
     .vendor = HOP_AMD,
     .target_prefix = "gfx",
     .target_option = "--offload-arch=",
     .options = {"-std=c++17", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero"},
     .prepare = prepare_hiprtc,
     .api = &hiprtc},
    {.name = "NVRTC",
     .vendor = HOP_NVIDIA,
     .target_prefix = "sm_",
     .target_option = "--gpu-architecture=", /* a real architecture gives a CUBIN, not PTX */
     .options = {"-std=c++17", "--fmad=false", "--ftz=false"},
     .prepare = prepare_nvrtc,
     .api = &nvrtc,
     .is_reentrant = true},
};

static const compiler *compiler_for(const char *target) {
  for (size_t i = 0; i < sizeof compilers / sizeof *compilers; i++) {
    const char *prefix = compilers[i].target_prefix;
    if (strlen(target) < TARGET_SIZE && strncmp(target, prefix, strlen(prefix)) == 0)
      return &compilers[i];
  }
  return NULL;
}

static hop_status choose_compiler(hop_context *context, const char *target,
                                  const compiler **chosen) {
  *chosen = compiler_for(target);
  if (*chosen) return HOP_OK;
  return hop_refuse(context, "a target is named like gfx942 or sm_90, got '%s'", target);
}

hop_status hop_gpu_find_compiler(hop_context *context, const char *target, const char **name,
                                 const char **file) {
  const compiler *chosen;
  HOP_TRY(choose_compiler(context, target, &chosen));
  pthread_mutex_lock(&compiling);
  hop_status status = chosen->prepare(context, target);
  *name = chosen->name;
  *file = hop_library_file(&chosen->api->compile);
  pthread_mutex_unlock(&compiling);
  return status;
}

/* `program` is NULL if it could not be created. */
static hop_status fail_with_log(hop_context *context, const compiler *chosen, const char *target,
                                void *program, int error) {
  size_t size = 0;
  char *log =
      program && chosen->api->get_log_size(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
  bool has_log = log && size > 0 && chosen->api->get_log(program, log) == 0 && *log;
  hop_set_error(context, "%s cannot compile for %s: %s%s%s", chosen->name, target,
                chosen->api->error_text(error), has_log ? "\n" : "", has_log ? log : "");
  free(log);
  return error == HOP_COMPILER_OUT_OF_MEMORY ? HOP_ERROR_MEMORY : HOP_ERROR_DEVICE;
}

static hop_status compile_program(hop_context *context, const compiler *chosen, const char *target,
                                  void *program, hop_binary *binary) {
  char target_option[2 * TARGET_SIZE];
  snprintf(target_option, sizeof target_option, "%s%s", chosen->target_option, target);
  const char *options[1 + OPTION_COUNT] = {target_option};
  memcpy(options + 1, chosen->options, sizeof chosen->options);

  size_t size = 0;
  int error = chosen->api->compile(program, 1 + OPTION_COUNT, options);
  if (!error) error = chosen->api->get_binary_size(program, &size);
  if (error) return fail_with_log(context, chosen, target, program, error);
  char *bytes = malloc(size);
  if (!bytes) return hop_out_of_host_memory(context);
  error = chosen->api->get_binary(program, bytes);
  if (error) {
    free(bytes);
    return fail_with_log(context, chosen, target, program, error);
  }
  *binary = (hop_binary){bytes, size};
  return HOP_OK;
}

static hop_status compile_source(hop_context *context, const compiler *chosen, const char *target,
                                 const char *source, hop_binary *binary) {
  void *program;
  int error = chosen->api->create_program(&program, source, "kernel.cu", 0, NULL, NULL);
  if (error) return fail_with_log(context, chosen, target, NULL, error);
  hop_status status = compile_program(context, chosen, target, program, binary);
  chosen->api->destroy_program(&program);
  return status;
}

/* The runtime's version stands in for the compiler's, which only loading the compiler would tell.
 * NULL when memory has run out. */
static char *cache_key(const compiler *chosen, const char *target, const char *source) {
  _Static_assert(OPTION_COUNT == 3, "the key must hold every option");
  char *key;
  int length = asprintf(&key, "hop %s, runtime %d, %s %s %s %s\n%s", HOP_VERSION,
                        version_ceiling(chosen->vendor), target, chosen->options[0],
                        chosen->options[1], chosen->options[2], source);
  return length < 0 ? NULL : key;
}

bool hop_gpu_recall(const char *target, const char *source, hop_binary *binary) {
  const compiler *chosen = compiler_for(target);
  char *key = chosen ? cache_key(chosen, target, source) : NULL;
  bool found = key && hop_disk_cache_load(key, binary);
  free(key);
  return found;
}

hop_status hop_gpu_compile_anew(hop_context *context, const char *target, const char *source,
                                hop_binary *binary) {
  const compiler *chosen;
  HOP_TRY(choose_compiler(context, target, &chosen));
  pthread_mutex_lock(&compiling);
  hop_status status = chosen->prepare(context, target);
  if (chosen->is_reentrant) pthread_mutex_unlock(&compiling);
  if (status == HOP_OK) status = compile_source(context, chosen, target, source, binary);
  if (!chosen->is_reentrant) pthread_mutex_unlock(&compiling);
  HOP_TRY(status);
  char *key = cache_key(chosen, target, source);
  if (key) hop_disk_cache_store(key, binary);
  free(key);
  return HOP_OK;
}

hop_status hop_gpu_compile(hop_context *context, const char *target, const char *source,
                           hop_binary *binary) {
  if (hop_gpu_recall(target, source, binary)) return HOP_OK;
  return hop_gpu_compile_anew(context, target, source, binary);
}
