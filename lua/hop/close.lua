-- hop.equal, hop.allclose and hop.assert_close. They compare on the device, in one launch.
local array = require "hop.array"
local core = require "hop.core"
local dtypes = require "hop.dtypes"
local hop = require "hop"
local values = require "hop.values"

local close = {}

-- rtol and atol, from the least exact dtype to the most. Integers must be equal, and so must
-- float8s, since no arithmetic gives them an error.
local TOLERANCES = {
  { "bfloat16", 1.6e-2, 1e-5 },
  { "float16", 1e-3, 1e-5 },
  { "float32", 1.3e-6, 1e-5 },
  { "float64", 1e-7, 1e-7 },
}

local IS_DATA = { table = true, number = true, boolean = true, cdata = true } -- LuaJIT's int64

---@alias hop.Closeness { rtol: number, atol: number, equal_nan: boolean }

---@param b any a tensor, or else Lua values, which are exact
---@return hop.Closeness
local function read_options(name, given, a, b)
  local defaults = { rtol = 0, atol = 0, equal_nan = false }
  for _, row in ipairs(TOLERANCES) do
    if a.dtype == row[1] or hop.is_tensor(b) and b.dtype == row[1] then
      defaults.rtol, defaults.atol = row[2], row[3]
      break
    end
  end
  local o = values.options(name, given, defaults)
  for _, key in ipairs({ "rtol", "atol" }) do
    if type(o[key]) ~= "number" or o[key] < 0 or o[key] ~= o[key] then
      values.refuse(name, "%s must be a number from 0 up, got %s", key, values.describe(o[key]))
    end
  end
  if type(o.equal_nan) ~= "boolean" then
    values.refuse(name, "equal_nan must be true or false, got %s", values.describe(o.equal_nan))
  end
  return o
end

---Lua values as a tensor to compare with `a`: without loss, except that `equal` takes 0.1 as `eq`
---does, in the float dtype of `a`.
local function from_data(name, data, a)
  local function make(dtype)
    local made, tensor = pcall(hop.tensor, data, { dtype = dtype, device = a.device })
    if not made then
      values.refuse(name, "b: %s", (tostring(tensor):gsub("^tensor: ", "")))
    end
    return type(data) == "table" and tensor or tensor:expand(a.shape)
  end
  local real = make "float64"
  if values.is_float(a) then
    local rounded = name == "equal" and make(a.dtype)
    return rounded and not core.first_difference(rounded, real, 1, 0) and rounded or real
  end
  local whole = make(a.dtype == "uint64" and "uint64" or "int64")
  return core.first_difference(whole, real, 0, 0) and real or whole
end

---Handles of our own on the two, which differentiation does not follow.
local function operands(name, a, b, surplus)
  if surplus ~= nil then
    values.refuse(name, "got a surplus argument, %s", values.describe(surplus))
  end
  values.need_tensor(name, "a", a)
  if IS_DATA[type(b)] then
    b = from_data(name, b, a)
  end
  values.need_tensor(name, "b", b)
  if a.device ~= b.device then
    values.refuse(name, "b must be on %s as a is, got %s", a.device, b.device)
  end
  return values.share(a), values.share(b)
end

local function have_one_shape(a, b)
  return values.spell_shape(a.shape) == values.spell_shape(b.shape)
end

---A tensor that arithmetic takes, whose elements are equal where those of `t` are.
local function comparable(t)
  if not dtypes.traits[t.dtype].is_storage_only then
    return t
  end
  return t.dtype == "uint64" and core.signed_bits(t) or t:to "float32"
end

---The position of an element that is not close, if there is one.
---@param o hop.Closeness
---@return integer?
local function find_difference(a, b, o)
  local position = core.first_difference(a, b, o.rtol, o.atol)
  -- That takes NaN to equal NaN. By now each NaN of `b` is in `a` too.
  if not position and not o.equal_nan and values.is_float(a) and a:numel() > 0 then
    local largest = comparable(a):amax():item()
    return largest ~= largest and 0 or nil
  end
  return position
end

---How many elements are not close, and the position of the one furthest past what is allowed.
---@param o hop.Closeness
---@return integer count, integer position
local function find_worst(a, b, o)
  local x, y = a:to "float64", b:to "float64"
  local is_same = x:eq(y)
  if not values.is_float(a) and not values.is_float(b) then -- float64 merges large integers
    is_same = is_same:logical_and(comparable(a):eq(comparable(b)))
  end
  if o.equal_nan then
    is_same = is_same:logical_or(x:isnan():logical_and(y:isnan()))
  end
  local excess = (x - y):abs() - y:abs() * o.rtol
  local is_exact = o.rtol == 0 and o.atol == 0
  local is_close = is_exact and is_same or is_same:logical_or(excess:le(o.atol))
  return a:numel() - is_close:sum():item(), hop.where(is_close, -math.huge, excess):argmax():item()
end

local function spell(tensor, index)
  local value = tensor:at(values.unpack(index))
  if not values.is_float(tensor) then
    local exact = comparable(tensor):at(values.unpack(index))
    local text = tensor.dtype == "bool" and tostring(value)
      or dtypes.spell_integer(exact, tensor.dtype)
    return text, value == true and 1 or tonumber(value) or 0
  end
  local format = tensor.dtype == "float64" and "%.17g" or "%.9g"
  return value ~= value and "nan" or format:format(value), value
end

---Says how `a` differs from `b` by the rules of `assert_close`, or returns nil.
---@param name string the caller's, for errors of usage
---@param a hop.Tensor
---@param b any
---@param options? table
---@return string?
function close.difference(name, a, b, options, surplus)
  local given = b
  a, b = operands(name, a, b, surplus)
  local o, shape = read_options(name, options, a, given), a.shape
  if not have_one_shape(a, b) then
    return ("shape is %s, expected %s"):format(
      values.spell_shape(shape),
      values.spell_shape(b.shape)
    )
  elseif not find_difference(a, b, o) then
    return nil
  end
  local count, position = find_worst(a, b, o)
  local index = array.index_of(position + 1, shape)
  local got, x = spell(a, index)
  local expected, y = spell(b, index)
  if not hop.is_tensor(given) and values.is_float(b) then
    expected = require("hop.check.compare").spell(y)
  end
  local text = ("%d of %d elements differ; the worst, at %s, is %s, expected %s"):format(
    count,
    a:numel(),
    values.spell_shape(index),
    got,
    expected
  )
  local distance = math.abs(x * 1.0 - y)
  if distance > 0 and distance < math.huge then
    text = text
      .. (" (off by %.3g, allowed %.3g)"):format(distance, o.atol + o.rtol * math.abs(y * 1.0))
  end
  return text
end

---@param a hop.Tensor
---@param b any
---@return boolean
function close.equal(a, b, surplus)
  a, b = operands("equal", a, b, surplus)
  return have_one_shape(a, b)
    and not find_difference(a, b, { rtol = 0, atol = 0, equal_nan = false })
end

---@param a hop.Tensor
---@param b any
---@param options? table
---@return boolean
function close.allclose(a, b, options, surplus)
  local given = b
  a, b = operands("allclose", a, b, surplus)
  local o = read_options("allclose", options, a, given)
  local shape = array.broadcast_shape(a.shape, b.shape)
  return shape ~= nil and not find_difference(a:expand(shape), b:expand(shape), o)
end

---@param a hop.Tensor
---@param b any
---@param options? table
function close.assert_close(a, b, options, surplus)
  local difference = close.difference("assert_close", a, b, options, surplus)
  if difference then
    error("assert_close: " .. difference, 0)
  end
end

return close
