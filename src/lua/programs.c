/* What hop.compile needs. */
#include "lua/binding.h"

const hop_lua_function hop_lua_programs[] = {{0}};
