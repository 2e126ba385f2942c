/* Finds a GPU vendor's shared libraries, and fills tables of function pointers from them. */
#ifndef HOP_GPU_LIBRARY_H
#define HOP_GPU_LIBRARY_H

typedef enum hop_vendor { HOP_AMD, HOP_NVIDIA } hop_vendor;

/* The major versions of HIP and of NVRTC that hop can call. */
enum { HOP_HIP_OLDEST = 5, HOP_HIP_NEWEST = 7, HOP_NVRTC_OLDEST = 12, HOP_NVRTC_NEWEST = 13 };

/* Why a library that is there did not load, as " (reason)" for the end of a message. It starts
 * empty, stays so while libraries are merely absent, and keeps the first reason. */
typedef struct hop_load_problem {
  char text[384];
} hop_load_problem;

/* Opens `stem`.so.`major` from the loader's path, else from the vendor's install folders. NULL if
 * none has it. Libraries are never closed: GPU runtimes do not survive that. */
void *hop_open_library(hop_vendor vendor, const char *stem, int major, hop_load_problem *problem);
/* The same, but only from the folder of the library that holds `neighbour`, a function. */
void *hop_open_library_beside(const void *neighbour, const char *stem, int major,
                              hop_load_problem *problem);
/* The file of the library that holds the function to which `slot` points, or "". */
const char *hop_library_file(const void *slot);

typedef struct hop_symbol {
  const char *name;
  void *slot; /* the address of the function pointer to set */
} hop_symbol;

/* `symbols` ends with a NULL name. Returns the first name that the library lacks, or NULL. */
const char *hop_bind_symbols(void *library, const hop_symbol *symbols);

#endif
