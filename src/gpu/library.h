/* Finds a GPU vendor's shared libraries, and fills tables of function pointers from them. */
#ifndef HOP_GPU_LIBRARY_H
#define HOP_GPU_LIBRARY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum hop_vendor { HOP_AMD, HOP_NVIDIA } hop_vendor;

/* The major versions of HIP, and of CUDA's NVRTC, that hop can call. */
enum { HOP_HIP_OLDEST = 5, HOP_HIP_NEWEST = 7, HOP_CUDA_OLDEST = 12, HOP_CUDA_NEWEST = 13 };

/* The outcome of a search. */
typedef struct hop_found {
  char file[PATH_MAX];    /* of the library that was taken, with links followed; or "" */
  char passed_over[2048]; /* a line of "file: reason" for each that was not */
  bool was_loaded;        /* whether the process had it before the search */
} hop_found;

typedef struct hop_search {
  hop_vendor vendor;
  const char *stem;   /* the files are named STEM.so.MAJOR */
  int oldest, newest; /* the range of MAJOR */
  const char *beside; /* a file whose folder comes before the others, or NULL */
  bool is_sole;       /* whether a copy that is already loaded rules out any other */
  /* Returns true to accept the library, or else the result of hop_pass_over. */
  bool (*takes)(const struct hop_search *search, void *library);
  void *state; /* for `takes` */
  hop_found *found;
} hop_search;

/* Offers each library to `takes`, and returns the one that it took, or NULL. The order is: those
 * that the process has, `beside`, ROCM_PATH or CUDA_HOME, LD_LIBRARY_PATH, and the usual places.
 * The one taken is never closed: GPU runtimes do not survive that. */
void *hop_find_library(const hop_search *search);
/* Notes why the library on offer cannot serve. Returns false. */
__attribute__((format(printf, 2, 3))) bool hop_pass_over(const hop_search *search,
                                                         const char *format, ...);
/* Whether the process has a library of this stem. */
bool hop_has_library(const char *stem);
/* The value of ROCM_PATH or CUDA_HOME, or "". */
const char *hop_chosen_root(hop_vendor vendor);

/* The libraries that were passed over, as " (file: reason; …)" to end a message, or "". */
typedef struct hop_reasons {
  char text[sizeof((hop_found *)NULL)->passed_over + 64];
} hop_reasons;
hop_reasons hop_reasons_of(const hop_found *found);

typedef struct hop_symbol {
  const char *name;
  void *slot; /* the address of the function pointer to set */
} hop_symbol;

/* `symbols` ends with a NULL name. Returns the first name that the library lacks, or NULL. */
const char *hop_bind_symbols(void *library, const hop_symbol *symbols);
/* The same for `takes`: passes over a library that lacks one. */
bool hop_require_symbols(const hop_search *search, void *library, const hop_symbol *symbols);
/* The file of the library that holds the function to which `slot` points, or "". */
const char *hop_library_file(const void *slot);

#endif
