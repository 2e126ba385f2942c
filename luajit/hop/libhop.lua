-- Finds libhop, and declares src/ffi/exchange.h to the FFI from the text that the library holds.
local ffi = require "ffi"

local VERSION = "0.1.0"

local path = package.searchpath("libhop", package.cpath) or "libhop.so.0"
local found, library = pcall(ffi.load, path)
if not found then
  error(("hop: libhop is not on package.cpath, and %s"):format(library), 0)
end

-- Under another name, in case the script declares hop.h for itself.
ffi.cdef [[
const char *hop_ffi_version(void) asm("hop_version");
const char *hop_ffi_declarations(void);
]]
local version = ffi.string(library.hop_ffi_version())
if version ~= VERSION then
  error(("hop: the Lua files are of version %s, but %s is %s"):format(VERSION, path, version), 0)
end

local header = ffi.string(library.hop_ffi_declarations())
ffi.cdef((header:gsub("\n#[^\n]*", "")))
return library
