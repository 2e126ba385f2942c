-- Turns a new Lua state into a sandbox. Scripts get copies of what is listed here. Files, bytecode
-- and kernels are taken out of the state itself, so that hop's own modules cannot be led to them.
local core = require "hop.core"
local stand_ins = require "hop.sandbox.library"

local LIBRARIES = {
  _G = [[_VERSION assert collectgarbage error getmetatable ipairs next pairs pcall print rawequal
    rawget rawlen rawset select setmetatable tonumber tostring type xpcall]],
  coroutine = "create isyieldable resume running status wrap yield",
  math = [[abs acos asin atan ceil cos deg exp floor fmod huge log max maxinteger min mininteger
    modf pi rad random randomseed sin sqrt tan tointeger type ult]],
  string = [[byte char find format gmatch gsub len lower match pack packsize rep reverse sub unpack
    upper]],
  table = "concat insert move pack remove sort unpack",
  utf8 = "char charpattern codepoint codes len offset",
}
local CORE = [[dtypes entry first_difference functions gradients hook is_entry methods nearest ops
  programs properties signed_bits signatures storage_version tensor_metatable version]]
local FUNCTIONS = [[arange device devices empty eye full is_tensor linspace memory ones rand
  randint randn seed set_device sync tensor zeros]]
local METHODS = [[as_strided at clone contiguous copy_from expand fill flatten flip free
  is_contiguous item numel permute reshape select size slice squeeze to totable transpose
  unsqueeze windows empty_like full_like ones_like zeros_like]]
local WRITTEN_IN_LUA = [[allclose assert_close equal grad gradcheck op split stop_gradient
  value_and_grad vjp]]

local sandbox = {}
local words = string.gmatch

---@param from table
---@param names string
---@return table
local function pick(from, names)
  local picked = {}
  for name in words(names, "%S+") do
    picked[name] = from[name]
  end
  return picked
end

---@param target table
---@param contents table
local function refill(target, contents)
  for name in pairs(target) do
    target[name] = nil
  end
  for name, value in pairs(contents) do
    target[name] = value
  end
end

---@return table hop as scripts see it
local function open_hop()
  core.functions, core.methods = pick(core.functions, FUNCTIONS), pick(core.methods, METHODS)
  core.programs = pick(core.programs, "check_printable is_tracing")
  refill(core, pick(core, CORE))
  local hop, values = require "hop", require "hop.values"
  require "hop.autograd.tape" -- while it may still make its weak tables
  local shown = pick(hop, table.concat({ FUNCTIONS, METHODS, WRITTEN_IN_LUA, "version" }, " "))
  for name in pairs(core.ops) do -- an op only makes plans, which the limits see
    shown[name] = hop[name]
  end
  -- A trace and its kernels take time and memory that no limit sees. The results are the same.
  function shown.compile(f)
    values.need_function("compile", f)
    return f
  end
  return shown
end

---@return table globals for scripts
function sandbox.restrict()
  local modules = { hop = open_hop() }
  local extra = require("hop.values").merged((require "hop.extra"))
  math.randomseed(0)
  getmetatable("").__metatable = "string"
  package.searchers = { package.searchers[1] } -- the embedded files
  for name, names in pairs(LIBRARIES) do
    for key, stand_in in pairs(stand_ins[name] or {}) do
      _G[name][key] = stand_in
    end
    modules[name] = pick(_G[name], names)
  end
  rawset(string, "dump", nil)
  local loaded = package.loaded
  for name in words("debug dofile io load loadfile os package", "%S+") do
    _G[name], loaded[name] = nil, nil
  end

  local globals = modules._G
  for name, module in pairs(modules) do
    globals[name] = module
  end
  modules["hop.extra"] = extra
  function globals.require(name)
    return modules[name] or error(("require: there is no module %s in a sandbox"):format(name), 0)
  end
  return globals
end

---A script that was stopped ran none of hop's own clean-up.
function sandbox.recover()
  require("hop.autograd.tape").stop_all()
  require("hop.user_op").without_float64 = nil
end

return sandbox
