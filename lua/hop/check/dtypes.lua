-- The dtypes as plain Lua arithmetic, so that a check need not trust hop's own conversions.
local known = require "hop.dtypes"

local dtypes = {}

---With float32 first, in which a failure is the easiest to read.
local function in_order(names)
  local ordered = { "float32" }
  for _, name in ipairs(names) do
    ordered[#ordered + 1] = name ~= "float32" and name or nil
  end
  return ordered
end

dtypes.FLOATS, dtypes.ALL = in_order(known.FLOATS), in_order(known.ALL)

---Significant bits, and the exponents of the least and the greatest normal number.
---@type table<string, { bits: integer, least: integer, greatest: integer }>
dtypes.FORMATS = {}
for _, name in ipairs(known.FLOATS) do
  local traits = known.traits[name]
  dtypes.FORMATS[name] =
    { bits = traits.digits, least = traits.least_exponent, greatest = traits.greatest_exponent }
end

---The least and the greatest value.
---@type table<string, integer[]>
dtypes.RANGES = {}
for _, name in ipairs(known.INTEGERS) do
  dtypes.RANGES[name] = { known.range(name) }
end

---The gap between neighbouring numbers of a float dtype, around a finite value.
---@param value number
---@param dtype string
---@return number
function dtypes.spacing(value, dtype)
  local format, size = dtypes.FORMATS[dtype], math.abs(value)
  local exponent = format.least
  if size > 2 ^ exponent then
    exponent = math.floor(math.log(size, 2))
    -- The logarithm of a number just below a power of two may round up.
    if 2 ^ exponent > size then
      exponent = exponent - 1
    end
  end
  return 2 ^ (exponent + 1 - format.bits)
end

---The greatest finite number of a float dtype.
---@param dtype string
---@return number
function dtypes.largest(dtype)
  local format = dtypes.FORMATS[dtype]
  return (2 - 2 ^ (1 - format.bits)) * 2 ^ format.greatest
end

---The most precise float of a record's, if it has one.
---@param record hop.Record
---@return string?
function dtypes.widest(record)
  local widest, bits = nil, 0
  for _, dtype in ipairs(record.dtypes or dtypes.FLOATS) do
    if dtypes.FORMATS[dtype] and dtypes.FORMATS[dtype].bits > bits then
      widest, bits = dtype, dtypes.FORMATS[dtype].bits
    end
  end
  return widest
end

local function to_float(value, dtype)
  if value == 0 or value ~= value or math.abs(value) == math.huge then
    return value * 1.0
  end
  local spacing = dtypes.spacing(value, dtype)
  local steps = math.abs(value) / spacing
  local whole = math.floor(steps)
  if steps - whole > 0.5 or (steps - whole == 0.5 and whole % 2 == 1) then
    whole = whole + 1
  end
  local size = whole * spacing
  if size >= 2 ^ (dtypes.FORMATS[dtype].greatest + 1) then
    size = math.huge
  end
  return value < 0 and -size or size
end

local function to_integer(value, dtype)
  local low, high = dtypes.RANGES[dtype][1], dtypes.RANGES[dtype][2]
  if value ~= value then
    return 0
  end
  if value <= low then
    return low
  end
  if value >= high then
    return high
  end
  return (value < 0 and math.ceil(value) or math.floor(value)) + 0 -- on LuaJIT it may be -0
end

---What an element of `dtype` reads as after `value` is stored in it, with bool as 0 or 1.
---@param value number
---@param dtype string
---@return number
function dtypes.convert(value, dtype)
  if dtype == "bool" then
    return value ~= 0 and 1 or 0
  end
  return (dtypes.RANGES[dtype] and to_integer or to_float)(value, dtype)
end

---As `convert`, but a whole number past the end of a narrow integer dtype wraps around.
---@param value number
---@param dtype string
---@return number
function dtypes.wrap(value, dtype)
  if dtypes.RANGES[dtype] and dtype ~= "int64" then
    local low, high = dtypes.RANGES[dtype][1], dtypes.RANGES[dtype][2]
    value = (value - low) % (high - low + 1) + low
  end
  return dtypes.convert(value, dtype)
end

---@param values number[]
---@param dtype string
---@return number[]
function dtypes.convert_all(values, dtype)
  local converted = {}
  for i, value in ipairs(values) do
    converted[i] = dtypes.convert(value, dtype)
  end
  return converted
end

return dtypes
