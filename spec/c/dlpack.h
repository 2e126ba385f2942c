/* DLPack's header, as a host would have it. */
#include <dlpack/dlpack.h>
#ifndef DLPACK_MAJOR_VERSION
#include "dlpack/version_1.h"
#endif

typedef struct DLManagedTensorVersioned versioned;
