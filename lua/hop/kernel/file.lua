-- hop.kernel with a file and an entry: a kernel that was written for HIP, as it is.
local Signature = require "hop.kernel.signature"
local core = require "hop.core"
local declaration = require "hop.kernel.declaration"
local entry = require "hop.kernel.entry"
local grid = require "hop.kernel.grid"
local includes = require "hop.kernel.includes"
local places = require "hop.kernel.places"
local source = require "hop.kernel.source"
local values = require "hop.values"

local native, describe, refuse = core.kernels, values.describe, values.refuse

---@class hop.LoadedEntry
---@field handle? userdata
---@field shared_bytes integer the most that it has been launched with

---@class hop.FileKernel
---@field declared table the fields that hop.kernel was given, with the name
---@field signature hop.Signature
---@field text string of the file, with its includes
---@field variants table<string, hop.LoadedEntry> by all that the source depends on
local File = {}
File.__index = File

-- A runtime never unloads a kernel, so each source is loaded once on a device.
---@type table<string, hop.LoadedEntry>
local loaded = {}

---Puts the C type of the tensor x in place of each $x.
---@param call hop.ForeignCall
function File:with_types(text, call)
  return (
    text:gsub("%$([%w_]*)", function(name)
      for i, parameter in ipairs(self.signature.tensors) do
        if parameter.name == name then
          return call.tensors[i] and entry.c_type(call.tensors[i].dtype) or "void"
        end
      end
      refuse(self.declared.name, "%s has $%s, which is no tensor of args", describe(text), name)
    end)
  )
end

---@param call hop.ForeignCall
---@return string
function File:defines(call)
  local name, lines = self.declared.name, {}
  local defines = self.signature:evaluate(self.declared.defines or {}, call)
  if type(defines) ~= "table" then
    refuse(name, "defines must give a table, got %s", describe(defines))
  end
  for i, macro in ipairs(values.sorted_keys(defines)) do
    local value = defines[macro]
    if type(macro) ~= "string" or not macro:find "^[%a_][%w_]*$" then
      refuse(name, "each key of defines must be a macro's name, got %s", describe(macro))
    elseif type(value) == "boolean" then
      value = value and "1" or "0"
    elseif type(value) == "number" and math.abs(value) < math.huge then
      value = source.spell_number(value)
    elseif type(value) ~= "string" or value:find "%c" then
      refuse(
        name,
        "defines.%s must be a boolean, a finite number or one line of text, got %s",
        macro,
        describe(value)
      )
    end
    lines[i] = ("#undef %s\n#define %s %s"):format(macro, macro, self:with_types(value, call))
  end
  return table.concat(lines, "\n")
end

---The entry's own __launch_bounds__, if it has just one and that means the same outside it.
---@return string?
function File:own_bounds(name)
  local pattern = "__launch_bounds__%s*(%b())[^;{}()]-%f[%w_]" .. name:match "^[%w_]*" .. "%s*%("
  local found
  for bounds in self.text:gmatch(pattern) do
    if found and bounds ~= found or name:find "[<:]" and bounds:find "%a" then
      return nil
    end
    found = bounds
  end
  return found and found:sub(2, -2)
end

---What differs between this call's source and another's.
---@param call hop.ForeignCall
---@param threads integer in a block
---@return table<string, string> parts, string key
function File:parts(call, threads)
  local name = self.signature:evaluate(self.declared.entry, call)
  if type(name) ~= "string" or name:find "%c" then
    refuse(self.declared.name, "entry must be one line of text, got %s", describe(name))
  end
  local bound = grid.THREADS
  while bound < threads do
    bound = 2 * bound
  end
  local parts = {
    entry = self:with_types(name, call),
    defines = self:defines(call),
    bounds = ("%d"):format(bound),
  }
  local key =
    { call.first.device, parts.entry, parts.defines, parts.bounds, table.concat(call.types, " ") }
  for _, t in ipairs(call.tensors) do
    key[#key + 1] = t and t.dtype or ""
  end
  return parts, table.concat(key, "\n")
end

---@return string
function File:source(call, parts)
  parts.file, parts.symbol = self.text, source.symbol(self.declared)
  parts.bounds = self:own_bounds(parts.entry) or parts.bounds
  return entry.source(self.signature, call, parts)
end

---Calls one of the core's functions that compile.
function File:compiling(f, ...)
  local compiled, result = pcall(f, ...)
  if not compiled then
    refuse(
      self.declared.name,
      "%s",
      (result:gsub("^%a+: ", ""):gsub("hop_args[(:][%d:]*%d%)?", "args"))
    )
  end
  return result
end

---@return hop.ForeignCall call
---@return integer[] launch as grid.in_three gives it
---@return integer threads in a block
function File:prepare(...)
  local call = self.signature:bind(...)
  local launch = grid.in_three(self.declared, self.signature:evaluate(self.declared.launch, call))
  return call, launch, launch[4] * launch[5] * launch[6]
end

function File:call(...)
  local call, launch, threads = self:prepare(...)
  local device = call.first.device
  if device == "cpu" then
    refuse(self.declared.name, "a kernel needs a GPU, but its first tensor is on cpu")
  elseif math.min(launch[1], launch[2], launch[3]) == 0 then
    return self.signature:written(call)
  end
  local parts, key = self:parts(call, threads)
  local variant = self.variants[key]
  if not variant then
    local text = self:source(call, parts)
    variant = loaded[device .. text] or { shared_bytes = 0 }
    loaded[device .. text] = variant
    variant.handle = variant.handle or self:compiling(native.load, call.first, text, parts.symbol)
    self.variants[key] = variant
  end
  launch[8] = launch[7] > variant.shared_bytes and 1 or 0
  native.launch_entry(
    self.signature.native,
    call.tensors,
    call.types,
    call.values,
    variant.handle,
    launch
  )
  variant.shared_bytes = math.max(variant.shared_bytes, launch[7])
  return self.signature:written(call)
end

---A call that launches nothing, and offers its source to `compile`.
---@param compile fun(text_for: fun(target: string): string)
function File:rehearse(compile, ...)
  local call, _, threads = self:prepare(...)
  compile(function()
    return self:source(call, (self:parts(call, threads)))
  end)
  return self.signature:written(call)
end

---@param spec table
---@return hop.FileKernel
return function(spec)
  declaration.check_fields(spec, {
    name = "string?",
    file = "string",
    entry = "string|function",
    include = "table?",
    defines = "table|function?",
    structs = "table?",
    args = "table",
    in_place = "table?",
    launch = "function",
  })
  local declared = values.merged(spec, { name = declaration.name_of(spec) })
  declared.defines = type(spec.defines) == "table" and values.merged(spec.defines) or spec.defines
  local signature, folders = Signature.parse(declared.name, spec), {}
  for _, parameter in ipairs(signature.parameters) do
    if parameter.kind == "stream" then
      refuse("kernel", "only a library's function takes a stream")
    end
  end
  for i, folder in ipairs(values.need_list("kernel", "include", spec.include or {})) do
    if type(folder) ~= "string" then
      refuse("kernel", "include must list folders, got %s", describe(folder))
    end
    folders[i] = places.locate(folder)
  end
  local text = includes.paste(places.locate(spec.file), folders)
  return setmetatable(
    { declared = declared, signature = signature, text = text, variants = {} },
    File
  )
end
