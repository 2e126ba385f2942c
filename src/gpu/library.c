#include "gpu/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Vendors' installers seldom put these on the loader's path. */
static const struct {
  const char *variable, *usual_root, *libraries;
} installs[] = {
    [HOP_AMD] = {"ROCM_PATH", "/opt/rocm", "/lib/"},
    [HOP_NVIDIA] = {"CUDA_HOME", "/usr/local/cuda", "/lib64/"},
};

/* The loader's message starts with the file at fault, which may be one that `path` needs. */
static void note_problem(const char *path, const char *message, hop_load_problem *problem) {
  if (!message || *problem->text) return;
  bool is_absent = strncmp(message, path, strlen(path)) == 0 && strstr(message, strerror(ENOENT));
  if (is_absent) return;
  if (strstr(message, path))
    snprintf(problem->text, sizeof problem->text, " (%.370s)", message);
  else
    snprintf(problem->text, sizeof problem->text, " (%.120s: %.250s)", path, message);
}

static void *open_in(const char *root, const char *folder, const char *stem, int major,
                     hop_load_problem *problem) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s%s%s.so.%d", root, folder, stem, major);
  if (length >= (int)sizeof path) return NULL;
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (!library) note_problem(path, dlerror(), problem);
  return library;
}

void *hop_open_library(hop_vendor vendor, const char *stem, int major, hop_load_problem *problem) {
  const char *roots[] = {secure_getenv(installs[vendor].variable), installs[vendor].usual_root};
  void *library = open_in("", "", stem, major, problem);
  for (size_t i = 0; i < sizeof roots / sizeof *roots && !library; i++)
    if (roots[i] && *roots[i])
      library = open_in(roots[i], installs[vendor].libraries, stem, major, problem);
  return library;
}

void *hop_open_library_beside(const void *neighbour, const char *stem, int major,
                              hop_load_problem *problem) {
  Dl_info found;
  const char *slash = dladdr(neighbour, &found) ? strrchr(found.dli_fname, '/') : NULL;
  if (!slash) return NULL;
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s", (int)(slash - found.dli_fname), found.dli_fname);
  return open_in(folder, "/", stem, major, problem);
}

const char *hop_library_file(const void *slot) {
  void *function;
  memcpy(&function, slot, sizeof function);
  Dl_info found;
  return dladdr(function, &found) ? found.dli_fname : "";
}

const char *hop_bind_symbols(void *library, const hop_symbol *symbols) {
  for (; symbols->name; symbols++) {
    void *function = dlsym(library, symbols->name);
    if (!function) return symbols->name;
    memcpy(symbols->slot, &function, sizeof function);
  }
  return NULL;
}
