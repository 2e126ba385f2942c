-- hop.core for LuaJIT: the binding, src/lua/, and what LuaJIT's C API cannot do for it.
local ffi = require "ffi"
local jit = require "jit"
local watch = require "hop.watch"

local VERSION = "0.2.0"

-- ---- 64-bit integers, for src/lua/luajit_compat.h ----

local istype, int64, uint64 = ffi.istype, ffi.typeof "int64_t", ffi.typeof "uint64_t"
local cell = ffi.new "int64_t[1]"

---Allocates nothing, so no finalizer runs while the binding reads its arguments.
---@param value any cdata
---@return boolean is_integer
local function unbox(value)
  local is_integer = istype(int64, value) or istype(uint64, value) and value < 2 ^ 63
  cell[0] = is_integer and value or 0
  return is_integer
end
jit.off(unbox) -- leaving machine code may allocate

---@return any int64
local function box()
  return cell[0]
end
jit.off(box) -- machine code may collect before it reads the cell

local registry = debug.getregistry()
registry["hop.int64_cell"] = cell
registry["hop.unbox_int64"], registry["hop.box_int64"] = unbox, box

-- ---- The module ----

local MISSING = "hop: hop/luajit.so is not on package.cpath; building it needs LuaJIT's headers"
local MISMATCH = "hop: the Lua files are of version %s, but %s is %s"

local path = package.searchpath("hop.luajit", package.cpath) or error(MISSING, 0)
local core = require "hop.luajit"
if core.version ~= VERSION then
  error(MISMATCH:format(VERSION, path, core.version), 0)
end

registry["hop.watch_source"] = watch.source
core.programs.watch = watch.watcher(core.programs.is_tracing)
core.programs.unchanged = watch.checker(core.tensor_metatable)

return core
