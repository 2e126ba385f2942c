// Compiles only if dlpack/version_1.h agrees with the DLPack header on the include path.
#include <dlpack/dlpack.h>

#include "matching.h"

constexpr auto read_only = DLPACK_FLAG_BITMASK_READ_ONLY;
#undef DLPACK_FLAG_BITMASK_READ_ONLY
namespace hop {
#include "dlpack/version_1.h"
}

CHECK_VALUE(1, DLPACK_MAJOR_VERSION)
CHECK_VALUE(DLPACK_FLAG_BITMASK_READ_ONLY, read_only)
CHECK_VALUE(hop::HOP_DLPACK_BOOL, kDLBool)
#define X(field) CHECK_FIELD(hop::DLManagedTensorVersioned, field, DLManagedTensorVersioned, field)
X(version.major)
X(version.minor)
X(manager_ctx)
X(deleter)
X(flags)
X(dl_tensor)
#undef X
