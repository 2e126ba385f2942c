#include "lua/libzip.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "core/error.h"
#include "gpu/library.h"

hop_libzip_table hop_libzip;

static _Thread_local char problem[400];

static bool try_library(const char *name) {
#define X(result, name, parameters) {"zip_" #name, &hop_libzip.name},
  static const hop_symbol symbols[] = {HOP_LIBZIP_FUNCTIONS(X){0}};
#undef X
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  const char *reason = library ? hop_bind_symbols(library, symbols) : dlerror();
  if (!reason) return true;
  snprintf(problem, sizeof problem,
           "a zip archive such as an .npz needs libzip, which is libzip-dev on Debian and Ubuntu "
           "(%s%s)",
           library ? "the library lacks " : "", reason);
  if (library) dlclose(library);
  return false;
}

const char *hop_load_libzip(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static bool is_loaded;
  pthread_mutex_lock(&lock);
  /* Debian 12 and Ubuntu 24.04 give the same interface the number 4. */
  bool is_there = is_loaded = is_loaded || try_library("libzip.so.5") || try_library("libzip.so.4");
  pthread_mutex_unlock(&lock);
  return is_there ? NULL : problem;
}

hop_status hop_fail_as_libzip(hop_context *context, const char *about, const hop_zip_error *error) {
  /* For some allocations that fail, libzip gives another code, or none. */
  if (error->zip_err == HOP_ZIP_ER_MEMORY || error->sys_err == ENOMEM || !error->zip_err)
    return hop_out_of_host_memory(context);
  hop_zip_error copy = {error->zip_err, error->sys_err, NULL};
  hop_status status = hop_refuse(context, "%.1024s: %s", about, hop_libzip.error_strerror(&copy));
  hop_libzip.error_fini(&copy);
  return status;
}
