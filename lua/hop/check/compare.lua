-- Compares results with what is expected of them, element by element and in Lua.
local array = require "hop.array"
local dtypes = require "hop.check.dtypes"

local compare = {}

local spell_shape = require("hop.values").spell_shape

---The elements of a tensor in row-major order, with bool as 0 or 1.
---@param tensor hop.Tensor
---@return number[]
function compare.read(tensor)
  local values, dtype = array.read(tensor), tensor.dtype
  if dtype == "bool" or dtype == "int64" then -- LuaJIT boxes an integer beyond 2^53
    for i = 1, #values do
      values[i] = tonumber(values[i]) or values[i] and 1 or 0
    end
  end
  return values
end

---Whether two numbers are the same, NaN being itself and the two zeros distinct.
---@param a number
---@param b number
---@return boolean
function compare.same(a, b)
  if a == b then
    return a ~= 0 or 1 / a == 1 / b
  end
  return a ~= a and b ~= b
end

local function is_copy(got, exact, dtype)
  return compare.same(got, exact) or compare.same(got, dtypes.convert(exact, dtype))
end

-- The 16-bit floats are computed in float32, whose own rounding may tip a near tie.
local function is_rounded_once(got, exact, dtype)
  if got == exact or is_copy(got, exact, dtype) then
    return true
  end
  if dtype ~= "float16" and dtype ~= "bfloat16" then
    return false
  end
  return got == dtypes.convert(dtypes.convert(exact, "float32"), dtype)
end

-- An overflow counts as the first number past the dtype's last. A stray NaN is infinitely wrong.
local function error_of(got, exact, dtype)
  if math.abs(got) == math.huge and dtype ~= "float64" then
    got = (got < 0 and -2 or 2) * 2 ^ dtypes.FORMATS[dtype].greatest
  end
  local distance = math.abs(got - exact)
  return distance == distance and distance or math.huge
end

---The shortest text that reads back as the number.
---@param number number
---@return string
function compare.spell(number)
  for digits = 15, 17 do
    local text = ("%." .. digits .. "g"):format(number)
    if tonumber(text) == number then
      return text
    end
  end
  return number ~= number and "nan" or tostring(number)
end

---@class hop.Expected
---@field name? string
---@field values number[] exact, in row-major order
---@field shape integer[]
---@field dtype string
---@field device? string
---@field rounded? boolean whether arithmetic made them, so that the sign of a zero is free
---@field allows? hop.Allowance for more than one rounding
---@field undefined? table<integer, true> the positions at which anything goes

---Says how a tensor first differs from what is expected, or returns nil if it does not.
---@param tensor hop.Tensor
---@param expected hop.Expected
---@param elements? number[] the tensor's, if they have been read already
---@return string?
function compare.difference(tensor, expected, elements)
  local shape, dtype = spell_shape(tensor.shape), expected.dtype
  if shape ~= spell_shape(expected.shape) then
    return ("shape is %s, expected %s"):format(shape, spell_shape(expected.shape))
  end
  for _, property in ipairs({ "dtype", "device" }) do
    if expected[property] and tensor[property] ~= expected[property] then
      return ("%s is %s, expected %s"):format(property, tensor[property], expected[property])
    end
  end
  local got, exact = elements or compare.read(tensor), expected.values
  local agrees, allows = expected.rounded and is_rounded_once or is_copy, expected.allows
  local first, count, undefined = nil, 0, expected.undefined or {}
  for i = 1, #exact do
    local a, b = got[i], exact[i]
    if (a ~= b or a == 0 and 1 / a ~= 1 / b) and not undefined[i] then
      -- Most errors are finite and allowed, which is the quickest to see.
      local is_allowed = allows and (a - b) * 0 == 0 and allows(i, math.abs(a - b), a)
        or agrees(a, b, dtype)
      if not (is_allowed or allows and allows(i, error_of(a, b, dtype), a)) then
        first, count = first or i, count + 1
      end
    end
  end
  if not first then
    return nil
  end
  local wanted = dtypes.FORMATS[dtype] and dtypes.convert(exact[first], dtype) or exact[first]
  return ("element %s is %s, expected %s (%d of %d are wrong)"):format(
    spell_shape(array.index_of(first, expected.shape)),
    compare.spell(got[first]),
    compare.spell(wanted),
    count,
    #exact
  )
end

---@param results any[]
---@return integer
function compare.count_nan(results)
  local count = 0
  for _, result in ipairs(results) do
    count = count + result:isnan():sum():item()
  end
  return count
end

return compare
