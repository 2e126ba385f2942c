-- hop.kernel with a library and an entry: a C function of a shared library.
local Signature = require "hop.kernel.signature"
local declaration = require "hop.kernel.declaration"
local native = require("hop.core").kernels
local places = require "hop.kernel.places"
local values = require "hop.values"

local refuse = values.refuse

---@class hop.LibraryKernel
---@field declared table the fields that hop.kernel was given, with the name
---@field signature hop.Signature
---@field has_stream boolean
---@field functions table<string, userdata> by name
local Library = {}
Library.__index = Library

function Library:call(...)
  local declared, signature = self.declared, self.signature
  local call = signature:bind(...)
  -- The wrong kind of address would end the process, and only a stream orders work on a GPU.
  if self.has_stream == (call.first.device == "cpu") then
    local rule = self.has_stream and "with a stream takes tensors on a GPU"
      or 'with no "stream" in its args takes tensors on the CPU'
    refuse(declared.name, "a function %s, got one on %s", rule, call.first.device)
  end
  local name = signature:evaluate(declared.entry, call)
  if type(name) ~= "string" then
    refuse(declared.name, "entry must be a string, got %s", values.describe(name))
  end
  self.functions[name] = self.functions[name] or native.find_entry(declared.library, name)
  local found, has_status = self.functions[name], declared.status ~= false
  native.call_entry(
    signature.native,
    call.tensors,
    call.types,
    call.values,
    found,
    has_status,
    name
  )
  return signature:written(call)
end

---C has no one way to pass a 16-bit float.
---@param scalar hop.Parameter|hop.StructField
local function check_width(scalar)
  if scalar.dtype == "float16" or scalar.dtype == "bfloat16" then
    refuse(
      "kernel",
      "a library's function cannot take %s by value as a %s",
      scalar.name,
      scalar.dtype
    )
  end
end

---@param spec table
---@return hop.LibraryKernel
return function(spec)
  declaration.check_fields(spec, {
    name = "string?",
    library = "string",
    entry = "string|function",
    structs = "table?",
    args = "table",
    in_place = "table?",
    status = "boolean?",
  })
  local declared = values.merged(spec, { name = declaration.name_of(spec) })
  declared.library = spec.library:find "/" and places.locate(spec.library) or spec.library
  local signature, has_stream = Signature.parse(declared.name, spec), false
  for _, parameter in ipairs(signature.parameters) do
    has_stream = has_stream or parameter.kind == "stream"
    if parameter.kind == "scalar" then
      check_width(parameter)
    end
    for _, field in ipairs(parameter.fields or {}) do
      check_width(field)
    end
  end
  return setmetatable(
    { declared = declared, signature = signature, has_stream = has_stream, functions = {} },
    Library
  )
end
