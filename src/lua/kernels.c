/* What hop.kernel needs. */
#include "lua/binding.h"

const hop_lua_function hop_lua_kernels[] = {{0}};
