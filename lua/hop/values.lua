-- Lua values as arguments: tensors in nested tables, tables of options, and how messages show them.
local core = require "hop.core"
local dtypes = require "hop.dtypes"

local is_tensor = core.functions.is_tensor
local number_type = rawget(math, "type") -- LuaJIT has floats alone
local NO_AXES = {}

local values = { unpack = rawget(table, "unpack") or rawget(_G, "unpack") }

---@return { n: integer, [integer]: any }
function values.pack(...)
  return { n = select("#", ...), ... }
end

---@param value any
---@return boolean
function values.is_float(value)
  return is_tensor(value) and dtypes.is_float(core.properties.dtype(value))
end

-- As Lua, hop, HIP, CUDA and their compilers say it.
local NO_MEMORY = { "not enough memory", "out ?_?of ?_?memory", "out of host memory" }

---Whether an error is for a lack of memory, and so says nothing about the call that raised it.
---@param problem any
---@return boolean
function values.is_lack_of_memory(problem)
  for _, words in ipairs(NO_MEMORY) do
    if type(problem) == "string" and problem:lower():find(words) then
      return true
    end
  end
  return false
end

---Whether a value is a tensor that has not been freed.
---@param value any
---@return boolean
function values.is_live(value)
  local is_live, problem = pcall(core.methods.numel, value)
  if values.is_lack_of_memory(problem) then
    error(problem, 0)
  end
  return is_live
end

---A handle of its own on the same view, of which differentiation knows nothing.
---@param t hop.Tensor
---@return hop.Tensor
function values.share(t)
  return core.methods.flip(t, NO_AXES)
end

---@param shape integer[]
---@return string
function values.spell_shape(shape)
  local lengths = {}
  for i, length in ipairs(shape) do
    lengths[i] = type(length) == "cdata" and ("%d"):format(length) or length -- LuaJIT's int64
  end
  return "[" .. table.concat(lengths, ", ") .. "]"
end

---@param value any
---@return string
function values.describe(value)
  if type(value) == "string" then
    return ("%q"):format(value:sub(1, 60))
  elseif type(value) == "number" or type(value) == "boolean" or value == nil then
    return tostring(value)
  end
  return "a " .. (is_tensor(value) and "tensor" or type(value))
end

---Raises "name: message".
---@param name string
---@param message string a format
function values.refuse(name, message, ...)
  error(name .. ": " .. message:format(...), 0)
end

---@param name string the function's
---@param what string the value's
---@param t any
---@return hop.Tensor
function values.need_tensor(name, what, t)
  if not is_tensor(t) then
    values.refuse(name, "%s must be a tensor, got %s", what, values.describe(t))
  elseif not values.is_live(t) then
    values.refuse(name, "%s has been freed", what)
  end
  return t
end

---@param name string the caller's
---@param f any
function values.need_function(name, f)
  local metatable = getmetatable(f)
  if type(f) ~= "function" and not (type(metatable) == "table" and metatable.__call) then
    values.refuse(name, "f must be a function, got %s", values.describe(f))
  end
end

---@param name string the function's
---@param what string the value's
---@param list any
---@return any[]
function values.need_list(name, what, list)
  if type(list) ~= "table" then
    values.refuse(name, "%s must be a list, got %s", what, values.describe(list))
  end
  local count = 0
  for key in next, list do
    count = count + 1
    if type(key) ~= "number" or (key ~= 1 and list[key - 1] == nil) then
      values.refuse(name, "%s must be a list, got the key %s", what, values.describe(key))
    end
  end
  if #list ~= count or list[count + 1] ~= nil then
    values.refuse(name, "%s must be a list, but its metatable changes its length", what)
  end
  return list
end

---Refuses `t` unless it is a tensor with the shape, dtype and device of `like`.
---@param name string the function's
---@param what string the value's
---@param t any
---@param like hop.Tensor|hop.Outline
function values.need_like(name, what, t, like)
  values.need_tensor(name, what, t)
  for _, property in ipairs({ "shape", "dtype", "device" }) do
    local spell = property == "shape" and values.spell_shape or tostring
    local got, wanted = spell(t[property]), spell(like[property])
    if got ~= wanted then
      values.refuse(name, "%s must have %s %s, got %s", what, property, wanted, got)
    end
  end
end

---A shallow copy of `base`, with the entries of `changes`. Either may be absent.
---@param base? table
---@param changes? table
---@return any
function values.merged(base, changes)
  local merged = {}
  for _, entries in ipairs({ base or {}, changes or {} }) do
    for key, value in pairs(entries) do
      merged[key] = value
    end
  end
  return merged
end

---The keys of a table, in an order that is the same in every run.
---@param t table
---@return any[]
function values.sorted_keys(t)
  local keys = {}
  for key in pairs(t) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) == "number" and type(b) == "number" then
      return a < b
    end
    return type(a) .. tostring(a) < type(b) .. tostring(b)
  end)
  return keys
end

---The end of a message about an unknown name, if one of `names` is near it.
---@param name string
---@param names string[]
---@return string
local function suggestion(name, names)
  local nearest = core.nearest(name:match "^[%w_]*", names)
  return nearest and (' (did you mean "%s"?)'):format(nearest) or ""
end

---A copy of `given`, or of nothing, with the default for each option that it lacks.
---@param name string the function's
---@param given any
---@param defaults table<string, any>
---@return table
function values.options(name, given, defaults)
  if given ~= nil and type(given) ~= "table" then
    values.refuse(name, "the options must be a table, got %s", values.describe(given))
  end
  local options = values.merged(defaults)
  for key, value in pairs(given or {}) do
    if type(key) ~= "string" then
      values.refuse(name, "options must have names, got the key %s", values.describe(key))
    elseif defaults[key] == nil then
      local names = values.sorted_keys(defaults)
      local known = names[1] and "the options are " .. table.concat(names, ", ") or "there are none"
      local hint = suggestion(key, names)
      values.refuse(name, "unknown option %s; %s%s", values.describe(key), known, hint)
    end
    options[key] = value
  end
  return options
end

---Whether a value counts as an integer. LuaJIT has one kind of number, and there a whole one does.
---@param value any
---@return boolean
function values.is_integer(value)
  if type(value) ~= "number" then
    return false
  elseif number_type then
    return number_type(value) == "integer"
  end
  return value % 1 == 0 and value >= -2 ^ 63 and value < 2 ^ 63 and 1 / value ~= -math.huge
end

---Whether nothing could tell two values apart. Lua's == takes 1 for 1.0, and 0.0 for -0.0.
---@param a any
---@param b any
---@return boolean
function values.same(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then
    return rawequal(a, b)
  elseif a ~= a then
    return b ~= b
  end
  return a == b and 1 / a == 1 / b and (not number_type or number_type(a) == number_type(b))
end

return values
