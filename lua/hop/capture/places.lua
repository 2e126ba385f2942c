-- The places that a function can read and write. Each has a kind, a holder and perhaps a key.
local core = require "hop.core"
local values = require "hop.values"

local is_tensor = core.functions.is_tensor
local number_type = rawget(math, "type") or type -- LuaJIT has floats alone

-- programs.unchanged has these numbers too.
local FIELD, UPVALUE, METATABLE, LENGTH, NEXT_KEY, GLOBALS = 1, 2, 3, 4, 5, 6

local places = {
  FIELD = FIELD,
  UPVALUE = UPVALUE,
  METATABLE = METATABLE,
  LENGTH = LENGTH,
  NEXT_KEY = NEXT_KEY,
  GLOBALS = GLOBALS, -- of a function under LuaJIT; Lua 5.4 has them in the upvalue _ENV
}

---The same for all closures that share an upvalue. LuaJIT has it, though Lua 5.1 does not.
---@type fun(f: function, index: integer): any
places.upvalue_id = rawget(debug, "upvalueid")

---None of these calls a metamethod.
---@type table<integer, fun(holder: any, key: any): any>
places.get = {
  [FIELD] = rawget,
  [UPVALUE] = function(f, index)
    return (select(2, debug.getupvalue(f, index)))
  end,
  [METATABLE] = debug.getmetatable,
  [GLOBALS] = rawget(debug, "getfenv"),
  [LENGTH] = rawget(_G, "rawlen") or function(t) -- LuaJIT ignores a table's __len
    return #t
  end,
  [NEXT_KEY] = function(t, key)
    if key ~= nil and rawget(t, key) == nil then
      return 0 / 0 -- which no key can be
    end
    return (next(t, key))
  end,
}

---@type table<integer, fun(holder: any, key: any, value: any)>
places.set = {
  [FIELD] = rawset,
  [UPVALUE] = debug.setupvalue,
  [METATABLE] = function(t, _, metatable)
    debug.setmetatable(t, metatable)
  end,
}

local IS_PLAIN = { ["nil"] = true, boolean = true, number = true, string = true }

---Whether a value has an identity.
---@param value any
---@return boolean
function places.is_object(value)
  return not IS_PLAIN[type(value)]
end

---@param value number
---@return boolean
function places.is_integer(value)
  return number_type(value) == "integer"
end

---A value as a message shows it, in enough detail to see how it differs from another.
---@param value any
---@return string
function places.show(value)
  if type(value) == "number" and value == value and tonumber(tostring(value)) ~= value then
    return ("%.17g"):format(value)
  elseif not is_tensor(value) or not values.is_live(value) then
    return values.describe(value)
  end
  local shape, strides = values.spell_shape(value.shape), values.spell_shape(value.strides)
  local text = "a tensor of %s with shape %s and strides %s on %s"
  return text:format(value.dtype, shape, strides, value.device)
end

---A place as a message shows it.
---@param kind integer
---@param holder string the holder's name
---@param key any for an upvalue, its name
---@return string
function places.name(kind, holder, key)
  if kind == UPVALUE then
    return key:find "^[%a_]" and key or "an upvalue" -- stripped code has no names
  elseif kind == GLOBALS then
    return "_ENV"
  elseif kind == METATABLE then
    return ("getmetatable(%s)"):format(holder)
  elseif kind == LENGTH then
    return "#" .. holder
  elseif kind == NEXT_KEY then
    return "a key of " .. holder
  end
  holder = #holder > 200 and "..." .. holder:sub(-100) or holder -- a linked list has long names
  if type(key) == "string" and key:find "^[%a_][%w_]*$" then
    return holder == "_ENV" and key or holder .. "." .. key
  end
  return ("%s[%s]"):format(holder, values.describe(key))
end

return places
