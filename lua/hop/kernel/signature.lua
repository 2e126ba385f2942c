-- The parameters of code that was not written for hop: pointers, C's scalars and structs by value.
local core = require "hop.core"
local declaration = require "hop.kernel.declaration"
local dtypes = require "hop.dtypes"
local op = require "hop.op"
local values = require "hop.values"

local is_tensor, describe, refuse = core.functions.is_tensor, values.describe, values.refuse

local MOST_TENSORS = 24
local DIRECTIONS = { ["in"] = "r", out = "w", inout = "m" } -- as in gpu/user_kernel.h
local ROLES = { shape = "list", strides = "list", ndim = "scalar", numel = "scalar" }

-- The dtype that holds each of C's types. A dtype's own name serves too.
local SCALARS = {}
for dtype, names in pairs({
  bool = "bool",
  int8 = "int8_t,char,signed char",
  uint8 = "uint8_t,uchar,unsigned char",
  int16 = "int16_t,short",
  uint16 = "uint16_t,ushort,unsigned short",
  int32 = "int32_t,int",
  uint32 = "uint32_t,uint,unsigned,unsigned int",
  int64 = "int64_t,long,long long,ptrdiff_t,intptr_t,ssize_t",
  uint64 = "uint64_t,ulong,unsigned long,unsigned long long,size_t,uintptr_t",
  float16 = "half,__half,_Float16",
  bfloat16 = "hip_bfloat16,__hip_bfloat16,__nv_bfloat16",
  float32 = "float",
  float64 = "double",
}) do
  for name in (names .. "," .. dtype):gmatch "[^,]+" do
    SCALARS[name] = dtype
  end
end

---@class hop.StructField
---@field name string
---@field dtype? string none for the pointer to a tensor's elements
---@field length? integer|"open" of an array
---@field role? string a key of ROLES: what a tensor gives it

---@class hop.Parameter
---@field name string
---@field kind string a key of DIRECTIONS, "scalar", "struct" or "stream"
---@field dtype? string of a scalar, or the only one that a tensor may have
---@field is_written? boolean
---@field is_strided? boolean whether the code is told the tensor's strides
---@field is_described? boolean whether hop tells it, and so may pass a copy
---@field is_unsigned? boolean whether it tells them in an unsigned type
---@field fields? hop.StructField[]
---@field length? integer of the struct's open arrays
---@field of? hop.Parameter the tensor that this struct describes
---@field position? integer among a call's arguments, unless hop supplies it

---@class hop.Signature
---@field name string
---@field parameters hop.Parameter[]
---@field given hop.Parameter[] those that a call supplies
---@field tensors hop.Parameter[]
---@field native (string|integer)[] the tensors, as src/lua/kernels.h declares them
local Signature = {}
Signature.__index = Signature

-- ---- Declaring ----

local function scalar_dtype(c_type, text)
  local dtype = SCALARS[c_type:gsub("^const ", ""):gsub("^std::", "")]
  if not dtype then
    local hint = c_type:find "%*" and 'a pointer is "in", "out" or "inout"'
      or 'an enum is "int", and a struct needs an entry in structs'
    refuse("kernel", "unknown type in %s; %s", describe(text), hint)
  end
  return dtype
end

local function tidy(text)
  return type(text) == "string" and text:gsub("%s+", " "):match "^ ?(.-) ?$" or ""
end

---@return hop.StructField
local function parse_field(text)
  local declarator, role = tidy(text):match "^(.-) ?= ?(%a+)$"
  declarator = declarator or tidy(text)
  local length = declarator:match "%[(%d*)%]$"
  local c_type, name = declarator:gsub("%[%d*%]$", ""):match "^(.-[ *])([%a_][%w_]*)$"
  if not name or tonumber(length or "") == 0 or c_type:find "%*" and (role or length) then
    refuse("kernel", 'a field is "TYPE NAME" or "TYPE NAME[LENGTH]", got %s', describe(text))
  elseif role and ROLES[role] ~= (length and "list" or "scalar") then
    refuse(
      "kernel",
      "an array is = shape or strides, and a scalar ndim or numel, got %s",
      describe(text)
    )
  end
  local dtype = not c_type:find "%*" and scalar_dtype(tidy(c_type), text) or nil
  return {
    name = name,
    dtype = dtype,
    length = length and (tonumber(length) or "open"),
    role = role,
  }
end

---@return table<string, hop.StructField[]>
local function parse_structs(given)
  local structs = {}
  for name, list in pairs(given) do
    declaration.check_list("structs." .. tostring(name), type(list) == "table" and list or {})
    structs[name] = {}
    for i, text in ipairs(list) do
      structs[name][i] = parse_field(text)
    end
  end
  return structs
end

---Takes "in x", "in strided float32 x", "in View<3> x", "int n", "View<3> v" or "View<3> v of x".
---@return hop.Parameter, string? of
local function parse_parameter(text, structs)
  if text == "stream" then
    return { name = "stream", kind = "stream" }
  end
  local declarator, of = tidy(text):match "^(.*) of (%S+)$"
  local c_type, name = (declarator or tidy(text)):match "^(.-[ *])([^ *]+)$"
  if not name then
    refuse("kernel", 'an argument is "in|out|inout NAME" or "TYPE NAME", got %s', describe(text))
  end
  local parameter, first = { name = name }, c_type:match "^%S+"
  if DIRECTIONS[first] then
    parameter.kind, parameter.is_written = first, first ~= "in"
    local rest, count = c_type:sub(#first + 2):gsub("^strided ", "")
    c_type, parameter.is_strided = rest, count > 0
  end
  c_type = tidy(c_type)
  local struct, length = c_type:match "^(.-) ?<(%d+)>$"
  parameter.fields, parameter.length = structs[struct or c_type], tonumber(length or "")
  if parameter.fields then
    parameter.kind = parameter.kind or "struct"
  elseif c_type ~= "" then
    parameter.dtype = parameter.kind and dtypes.traits[c_type] and c_type
      or scalar_dtype(c_type, text)
    parameter.kind = parameter.kind or "scalar"
  end
  if of and parameter.kind ~= "struct" or parameter.length == 0 then
    refuse("kernel", 'a view is "STRUCT<RANK> NAME of TENSOR", got %s', describe(text))
  end
  return parameter, of
end

---Notes what a struct says of a tensor's strides, and refuses one that lacks or has a pointer.
---@param parameter hop.Parameter
local function check_struct(parameter)
  local tensor, pointers = parameter.of or parameter, 0
  for _, field in ipairs(parameter.fields) do
    pointers = pointers + (field.dtype and 0 or 1)
    if field.role == "strides" and DIRECTIONS[tensor.kind] then
      tensor.is_described = true
      tensor.is_unsigned = tensor.is_unsigned or not dtypes.traits[field.dtype].is_signed
    end
  end
  if pointers ~= (DIRECTIONS[parameter.kind] and 1 or 0) then
    local rule = 'a struct has one pointer if it is "in", "out" or "inout", and else none'
    refuse("kernel", "%s has %d pointers; %s", parameter.name, pointers, rule)
  end
end

---@param name string
---@param spec table with args, and perhaps structs and in_place
---@return hop.Signature
function Signature.parse(name, spec)
  declaration.check_name("name", name, {})
  declaration.check_list("args", spec.args)
  local structs, taken, owners, named = parse_structs(spec.structs or {}), {}, {}, {}
  local parameters, given, tensors = {}, {}, {}
  local native = { name, "" } ---@type (string|integer)[]
  for i, text in ipairs(spec.args) do
    local parameter, of = parse_parameter(text, structs)
    declaration.check_name("an argument's name", parameter.name, taken)
    parameters[i], owners[i] = parameter, of
    if not of and parameter.kind ~= "stream" then
      given[#given + 1], parameter.position = parameter, #given + 1
    end
    if DIRECTIONS[parameter.kind] then
      tensors[#tensors + 1], named[parameter.name] = parameter, parameter
      native[2], native[#native + 1] = native[2] .. DIRECTIONS[parameter.kind], parameter.name
    end
  end
  if not tostring(native[2]):find "[wm]" then
    refuse("kernel", 'args must have an "out" or "inout" tensor')
  elseif #tensors > MOST_TENSORS then
    refuse("kernel", "args has %d tensors; the limit is %d", #tensors, MOST_TENSORS)
  end
  for i, parameter in ipairs(parameters) do
    parameter.of = named[owners[i]]
    if owners[i] and not parameter.of then
      refuse("kernel", "%s is of %s, which is no tensor of args", parameter.name, owners[i])
    elseif parameter.fields then
      check_struct(parameter)
    end
  end
  for _, bits in
    ipairs(declaration.parse_in_place(spec.in_place or {}, tensors --[[@as table]]))
  do
    native[#native + 1] = bits
  end
  local signature =
    { name = name, parameters = parameters, given = given, tensors = tensors, native = native }
  return setmetatable(signature, Signature)
end

-- ---- Calling ----

---One call, as src/lua/foreign.c reads it.
---@class hop.ForeignCall
---@field arguments any[] as given, but with new tensors and copies
---@field tensors (hop.Tensor|false)[]
---@field first hop.Tensor
---@field types string[]
---@field values (number|boolean)[]
---@field lengths table<hop.Parameter, integer> of each struct's open arrays

local function steps_backward(t)
  local shape = t.shape
  for axis, stride in ipairs(t.strides) do
    if stride < 0 and shape[axis] > 1 then
      return true
    end
  end
  return false
end

---The tensor, or a copy of an input whose struct cannot hold its strides. No other view is copied,
---since any number that the call passes may be one of the view's strides, and not the copy's.
---@param parameter hop.Parameter
function Signature:readable(parameter, t)
  values.need_tensor(self.name, parameter.name, t)
  if parameter.dtype and t.dtype ~= parameter.dtype then
    refuse(self.name, "%s must have dtype %s, got %s", parameter.name, parameter.dtype, t.dtype)
  elseif parameter.is_strided or t:is_contiguous() then
    return t
  elseif not parameter.is_described then
    local message = "%s must be contiguous, got the strides %s; "
      .. '%sdeclare it "%s strided" if the code takes strides'
    local remedy = parameter.is_written and ""
      or ("pass %s:contiguous(), or "):format(parameter.name)
    refuse(
      self.name,
      message,
      parameter.name,
      values.spell_shape(t.strides),
      remedy,
      parameter.kind
    )
  elseif not (parameter.is_unsigned and steps_backward(t)) then
    return t
  elseif parameter.is_written then
    local message = "%s is written and must have no negative stride, got the strides %s"
    refuse(self.name, message, parameter.name, values.spell_shape(t.strides))
  end
  return t:contiguous()
end

---@param call hop.ForeignCall
local function add(call, what, value)
  call.types[#call.types + 1] = what
  call.values[#call.types] = value or false
end

function Signature:add_scalar(call, what, dtype, value)
  local wanted = dtype == "bool" and "boolean" or "number"
  if type(value) ~= wanted then
    refuse(self.name, "%s must be a %s, got %s", what, wanted, describe(value))
  elseif dtypes.traits[dtype].category == "integer" then
    local least, greatest = dtypes.range(dtype)
    if value % 1 ~= 0 or value < least or value > greatest or value >= 2 ^ 63 then
      refuse(
        self.name,
        "%s must be a whole number that fits in %s, got %s",
        what,
        dtype,
        describe(value)
      )
    end
  end
  add(call, dtype, value)
end

---The fields that a tensor gives. Axes of length 1 follow its own, up to each array's length.
---@param parameter hop.Parameter
---@param t hop.Tensor|false
function Signature:fields_of(parameter, t)
  local shape, strides = t and t.shape or {}, t and t.strides or {}
  local fields = {}
  for _, field in ipairs(parameter.fields) do
    if field.length and field.role then
      local length = field.length ~= "open" and field.length
        or parameter.length
        or math.max(#shape, 1)
      if #shape > length then
        refuse(
          self.name,
          "%s has room for %d axes, got the shape %s",
          parameter.name,
          length,
          values.spell_shape(shape)
        )
      end
      fields[field.name] = {}
      for axis = 1, length do
        local size, stride = shape[axis] or 1, strides[axis] or 1
        local is_unused = stride < 0 and (size == 1 or t and t:numel() == 0)
        fields[field.name][axis] = field.role == "shape" and size or is_unused and 0 or stride
      end
    elseif field.role then
      fields[field.name] = field.role == "ndim" and #shape or t and t:numel() or 0
    end
  end
  return fields
end

---@param call hop.ForeignCall
---@param parameter hop.Parameter
function Signature:add_struct(call, parameter, value)
  if value ~= false and not is_tensor(value) and type(value) ~= "table" then
    refuse(
      self.name,
      "%s must be a table of fields or a tensor, got %s",
      parameter.name,
      describe(value)
    )
  end
  local fields = type(value) == "table" and values.merged(value) or self:fields_of(parameter, value)
  local open = parameter.length
  add(call, "{")
  for _, field in ipairs(parameter.fields) do
    local what, entry = parameter.name .. "." .. field.name, fields[field.name]
    if field.length then
      local list = values.need_list(self.name, what, entry)
      open = open or field.length == "open" and math.max(#list, 1) or nil
      local length = field.length == "open" and open or field.length
      if #list ~= length then
        refuse(self.name, "%s must have %d values, got %d", what, length, #list)
      end
      for _, element in ipairs(list) do
        self:add_scalar(call, what, field.dtype, element)
      end
    elseif field.dtype then
      self:add_scalar(call, what, field.dtype, entry)
    else
      add(call, "pointer")
    end
    fields[field.name] = nil
  end
  add(call, "}")
  if next(fields) ~= nil then
    refuse(self.name, "%s has no field %s", parameter.name, describe(next(fields)))
  end
  call.lengths[parameter] = open
end

---Makes the tensors that are given as shapes, like the first that is read.
function Signature:make_outputs(arguments)
  local like
  for _, parameter in ipairs(self.tensors) do
    local t = arguments[parameter.position]
    like = like
      or parameter.kind ~= "out" and t and values.need_tensor(self.name, parameter.name, t)
  end
  for _, parameter in ipairs(like and self.tensors or {}) do
    local shape = arguments[parameter.position]
    if parameter.kind == "out" and type(shape) == "table" then
      local options = { dtype = parameter.dtype or like.dtype, device = like.device }
      arguments[parameter.position] = core.functions.empty(shape, options)
    end
  end
end

---@return hop.ForeignCall
function Signature:bind(...)
  op.refuse_differentiated(self.name, ...)
  local arguments = { ... }
  if select("#", ...) ~= #self.given then
    local names = {}
    for i, parameter in ipairs(self.given) do
      names[i] = parameter.name
    end
    refuse(
      self.name,
      "takes %d arguments (%s), got %d",
      #names,
      table.concat(names, ", "),
      select("#", ...)
    )
  end
  self:make_outputs(arguments)
  local call = { arguments = arguments, tensors = {}, types = {}, values = {}, lengths = {} }
  for i, parameter in ipairs(self.tensors) do
    local t = arguments[parameter.position]
    t = t ~= false and self:readable(parameter, t)
    arguments[parameter.position], call.tensors[i], call.first = t, t, call.first or t
  end
  if not call.first then
    refuse(self.name, "needs a tensor, but each is false")
  end
  for _, parameter in ipairs(self.parameters) do
    local value = arguments[(parameter.of or parameter).position]
    if parameter.fields then
      self:add_struct(call, parameter, value)
    elseif parameter.kind == "scalar" then
      self:add_scalar(call, parameter.name, parameter.dtype, value)
    else
      add(call, parameter.kind == "stream" and "stream" or "pointer")
    end
  end
  return call
end

---A field of the declaration that may be a function of the call's arguments.
---@param call hop.ForeignCall
---@return any ...
function Signature:evaluate(field, call)
  if type(field) == "function" then
    return field(values.unpack(call.arguments, 1, #self.given))
  end
  return field
end

---@param call hop.ForeignCall
---@return hop.Tensor|false ...
function Signature:written(call)
  local written = {}
  for i, parameter in ipairs(self.tensors) do
    if parameter.is_written then
      written[#written + 1] = call.tensors[i]
    end
  end
  return values.unpack(written)
end

return Signature
