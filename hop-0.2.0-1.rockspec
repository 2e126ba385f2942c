rockspec_format = "3.0"
package = "hop"
version = "0.2.0-1"
-- What `make dist` writes. `luarocks make` builds the tree that it is run in, and fetches nothing.
source = { url = "hop-0.2.0.tar.gz" }
description = {
  summary = "Strided GPU and CPU tensors, with forward and backward operators",
  license = "MIT",
}
supported_platforms = { "linux" }
-- dkjson is not listed: only the reports of benchmarks need it, and luarocks cannot see a system's copy.
dependencies = { "lua ~> 5.4" }
build = {
  type = "make",
  build_target = "build/rock/hop/core.so",
  install_target = "install-module",
  variables = { BUILD = "build/rock", LUA = "$(LUA)", LUA_CFLAGS = "-I$(LUA_INCDIR)" },
  build_variables = { CFLAGS = "$(CFLAGS)" },
  install_variables = { LUA_LMOD = "$(LUADIR)", LUA_CMOD = "$(LIBDIR)" },
  copy_directories = { "docs", "types" },
}
