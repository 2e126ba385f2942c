-- hop.kernel: a device kernel from source text. It hands the other forms to their modules.
local core = require "hop.core"
local declaration = require "hop.kernel.declaration"
local grid = require "hop.kernel.grid"
local observers = require "hop.kernel.observers"
local op = require "hop.op"
local places = require "hop.kernel.places"
local source = require "hop.kernel.source"
local tails = require "hop.kernel.tails"
local values = require "hop.values"

local native, refuse = core.kernels, values.refuse

---Values for the parameters, and the functions that are loaded with them for one class of calls.
---@class hop.KernelChoice
---@field params hop.KernelParams
---@field lanes hop.KernelLanes
---@field is_tuned? boolean so that it holds only for lengths with the same tails
---@field functions table<integer, userdata> by the bound on threads, the lanes and the index width

---@class hop.Kernel
---@field declared hop.KernelDeclaration
---@field origins table[] where its text may have been written
---@field choices table<string, hop.KernelChoice> by class and options, and if tuned by tails too
local Kernel = {}
Kernel.__index = Kernel

-- A runtime never unloads a kernel, so each source is loaded once on a device.
---@type table<string, userdata|false>
local loaded = {}

---@return integer bound, boolean is_wide
local function fit(blocks, threads, lanes, is_wide)
  local bound = threads <= grid.THREADS and grid.THREADS or grid.MOST_THREADS
  return bound, is_wide or blocks * threads * (lanes or 1) >= 2 ^ 30
end

---@return table<string, string> the user's text, by its name in the source
function Kernel:parts()
  return { source = self.declared.source, header = self.declared.header }
end

---Calls one of the core's functions that compile.
function Kernel:compiling(f, ...)
  local compiled, result = pcall(f, ...)
  if not compiled then
    local message = places.translate(result:gsub("^%a+: ", ""), self:parts(), self.origins)
    refuse(self.declared.name, "%s", message)
  end
  return result
end

---Compiles if need be, and queues the kernel.
---@param arguments any[]
---@param choice hop.KernelChoice
---@param axes integer
---@param is_wide boolean
function Kernel:launch(arguments, choice, axes, is_wide)
  local declared = self.declared
  local blocks, threads, lanes = grid.of(declared, arguments, choice.params, choice.lanes)
  if blocks == 0 then
    return
  end
  local bound, wide = fit(blocks, threads, lanes, is_wide)
  local slot = (bound + (lanes or 0)) * (wide and -1 or 1)
  if not choice.functions[slot] then
    local tensor = arguments[declared.written[1]]
    local wave = core.device_properties(tensor.device).wave_size
    local variant = { axes = axes, is_wide = wide, bound = bound, wave = wave, lanes = lanes }
    local text = source.text(declared, arguments, choice.params, variant)
    text = places.pin(text, self:parts(), self.origins)
    local key = tensor.device .. "\n" .. text
    loaded[key] = loaded[key] or false -- so that keeping the kernel takes no more memory
    loaded[key] = loaded[key] or self:compiling(native.load, tensor, text, source.symbol(declared))
    choice.functions[slot] = loaded[key] --[[@as userdata]]
  end
  native.launch(declared.native, arguments, choice.functions[slot], wide, blocks, threads)
end

---@return any[] arguments, any options
function Kernel:collect(...)
  local declared = self.declared
  local arguments, count = { ... }, #declared.args
  for i = count + 2, select("#", ...) do
    if arguments[i] ~= nil then
      refuse(declared.name, "takes at most %d arguments, got %d", count + 1, i)
    end
  end
  local first, positions = declared.first_read, declared.written
  for place = 1, first and #positions or 0 do
    local i = positions[place]
    if type(arguments[i]) == "table" and declared.args[i].kind == "out" then
      local shape, dtype = arguments[i], declared.args[i].dtype
      arguments[i] = native.make(declared.native, shape, arguments[first], first, dtype)
    end
  end
  return arguments, arguments[count + 1]
end

---@param arguments any[]
function Kernel:check_dtypes(arguments)
  for i, argument in ipairs(self.declared.args) do
    if argument.dtype and arguments[i].dtype ~= argument.dtype then
      local message = "%s must have dtype %s, got %s"
      refuse(self.declared.name, message, argument.name, argument.dtype, arguments[i].dtype)
    end
  end
end

---@param arguments any[]
---@param candidates hop.KernelParams[]
---@return hop.KernelChoice
function Kernel:choose(arguments, candidates)
  local declared = self.declared
  self:check_dtypes(arguments)
  local first = declared.written[1]
  if arguments[first].device == "cpu" then
    refuse(declared.name, "a kernel needs a GPU, but %s is on cpu", declared.args[first].name)
  end
  local params, lanes = candidates[1], grid.lanes(declared, arguments, arguments[first].device)
  if #candidates > 1 then
    params = require "hop.kernel.tuning"(self, arguments, candidates)
  end
  return { params = params, lanes = lanes, functions = {}, is_tuned = #candidates > 1 }
end

local function written(arguments, positions, i)
  if positions[i] then
    return arguments[positions[i]], written(arguments, positions, i + 1)
  end
end

function Kernel:call(...)
  local declared = self.declared
  op.refuse_differentiated(declared.name, ...)
  local arguments, o = self:collect(...)
  local key, axes, is_wide = native.classify(declared.native, arguments)
  local candidates = o ~= nil and declaration.candidates(declared, o)
  if candidates then
    key = key .. source.spell_params(o)
  end
  local choice = self.choices[key]
  local own_key = choice and choice.is_tuned and key .. tails(arguments, #declared.args) or key
  choice = self.choices[own_key]
  if not choice then
    choice = self:choose(arguments, candidates or declaration.candidates(declared))
    self.choices[key] = choice
    self.choices[choice.is_tuned and key .. tails(arguments, #declared.args) or key] = choice
  end
  self:launch(arguments, choice, axes, is_wide)
  return written(arguments, declared.written, 1)
end

---A call that launches nothing, and offers its source to `compile`.
---@param compile fun(text_for: fun(target: string): string)
function Kernel:rehearse(compile, ...)
  local arguments, o = self:collect(...)
  compile(function(target)
    local declared = self.declared
    local _, axes, is_wide = native.classify(declared.native, arguments)
    self:check_dtypes(arguments)
    local params = declaration.candidates(declared, o)[1]
    local blocks, threads, lanes =
      grid.of(declared, arguments, params, grid.lanes(declared, arguments))
    local bound, wide = fit(blocks, threads, lanes, is_wide)
    local wave = target:find "^gfx%d%w%w%f[%W]" and 64 or 32 -- 32 from gfx1010 on
    local variant = { axes = axes, is_wide = wide, bound = bound, wave = wave, lanes = lanes }
    return source.text(declared, arguments, params, variant)
  end)
  return written(arguments, self.declared.written, 1)
end

---Compiles what a call would run, for a target that need not be here.
---@param kernel table of any form that has a handle
---@param target string
---@return hop.KernelReport
local function compile_for(kernel, target, ...)
  local name, binary = kernel.declared.name, nil
  if not kernel.rehearse then
    refuse(name, "a library's function is compiled already")
  elseif type(target) ~= "string" then
    refuse(name, "the target must be a string, got %s", values.describe(target))
  end
  kernel:rehearse(function(text_for)
    binary = kernel:compiling(core.compile, text_for(target), target)
  end, ...)
  return require "hop.kernel.report"(name, target, binary --[[@as string]])
end

-- Users get a handle with one method, so that the others stay free to change.
local function handle_of(kernel)
  local methods = {}
  local handle = setmetatable({}, {
    __index = methods,
    __call = op.entry(function(_, ...)
      if observers.call then
        return observers.call(kernel, ...)
      end
      return kernel:call(...)
    end),
    __tostring = function()
      return "kernel " .. kernel.declared.name
    end,
  })
  methods.compile = op.entry(function(self, ...)
    if self ~= handle then
      refuse(kernel.declared.name, "compile is a method: write k:compile(target, ...)")
    end
    return compile_for(kernel, ...)
  end)
  return handle
end

---@param spec table
local function kernel(spec, surplus)
  if type(spec) ~= "table" or surplus ~= nil then
    refuse("kernel", "takes one table, got %s", values.describe(surplus or spec))
  elseif spec.expression ~= nil then
    return op.entry(require "hop.kernel.expression"(spec))
  elseif spec.library ~= nil then
    return handle_of(require "hop.kernel.library"(spec))
  elseif spec.file ~= nil or spec.entry ~= nil then
    return handle_of(require "hop.kernel.file"(spec))
  end
  local declared = declaration.parse(spec)
  local origins = places.origins(declared.launch or declared.elements)
  return handle_of(setmetatable({ declared = declared, origins = origins, choices = {} }, Kernel))
end

return { kernel = kernel }
