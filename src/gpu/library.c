#include "gpu/library.h"

#include <dlfcn.h>
#include <limits.h>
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

static void *open_in(const char *root, const char *folder, const char *stem, int major) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s%s%s.so.%d", root, folder, stem, major);
  return length < (int)sizeof path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
}

void *hop_open_library(hop_vendor vendor, const char *stem, int major) {
  const char *roots[] = {secure_getenv(installs[vendor].variable), installs[vendor].usual_root};
  void *library = open_in("", "", stem, major);
  for (size_t i = 0; i < sizeof roots / sizeof *roots && !library; i++)
    if (roots[i] && *roots[i]) library = open_in(roots[i], installs[vendor].libraries, stem, major);
  return library;
}

void *hop_open_library_beside(const void *neighbour, const char *stem, int major) {
  Dl_info found;
  const char *slash = dladdr(neighbour, &found) ? strrchr(found.dli_fname, '/') : NULL;
  if (!slash) return NULL;
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s", (int)(slash - found.dli_fname), found.dli_fname);
  return open_in(folder, "/", stem, major);
}

const char *hop_bind_symbols(void *library, const hop_symbol *symbols) {
  for (; symbols->name; symbols++) {
    void *function = dlsym(library, symbols->name);
    if (!function) return symbols->name;
    memcpy(symbols->slot, &function, sizeof function);
  }
  return NULL;
}
