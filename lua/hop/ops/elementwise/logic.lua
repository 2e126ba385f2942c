-- Comparisons, logic and where.
local array = require "hop.array"
local dtypes = require "hop.dtypes"
local elementwise = require "hop.ops.elementwise"
local result_dtypes = require "hop.ops.result_dtypes"

local EDGES = { 0 / 0, math.huge, -math.huge, 0.0, -0.0, 1, 2 }

local bool = result_dtypes.always "bool"

local function unary(name, value)
  local samples =
    { { x = { 5, 7, among = EDGES } }, { x = {} }, { x = { 0 } }, { x = { 1031, among = EDGES } } }
  return elementwise.record(
    { "x" },
    { name = name, value = value, result_dtypes = bool, samples = samples }
  )
end

local function binary(name, value)
  local samples = array.append(
    { { a = { 7, 9, among = EDGES }, b = { 7, 9, among = EDGES } } },
    elementwise.broadcasting({ -2, 2 }, { -2, 2 })
  )
  return elementwise.record(
    { "a", "b" },
    { name = name, value = value, result_dtypes = bool, samples = samples }
  )
end

local function mask(...)
  return { dtype = "bool", ... }
end

local where = elementwise.record({ "condition", "a", "b" }, {
  name = "where",
  value = function(condition, a, b)
    return condition ~= 0 and a or b
  end,
  slopes = function(condition)
    return 0, condition, 1 - condition
  end,
  rounds = { backward = true },
  samples = {
    { condition = mask(3, 5), a = { 3, 5 }, b = { 3, 5 } },
    { condition = mask(4, 1), a = { 8 }, b = {} },
    { condition = mask(), a = { 2, 3 }, b = { 2, 1 } },
    { condition = mask(0, 1), a = { 3 }, b = { 1 } },
    { condition = mask(3, 345), a = { 3, 345, among = EDGES }, b = { 345 } },
    { condition = mask(9), a = { 9 }, b = -math.huge, dtypes = dtypes.FLOATS },
    { condition = mask(9), a = 7, b = { 9 }, dtypes = elementwise.NOT_BOOL },
  },
  errors = {
    { condition = { 2 }, a = 1, b = 0, message = "condition must have dtype bool, got float32" },
    {
      condition = mask(2),
      a = 1,
      b = { 3 },
      message = "condition of shape [2] and b of shape [3]",
    },
  },
})

return {
  binary("eq", function(a, b)
    return a == b
  end),
  binary("ne", function(a, b)
    return a ~= b
  end),
  binary("lt", function(a, b)
    return a < b
  end),
  binary("le", function(a, b)
    return a <= b
  end),
  binary("gt", function(a, b)
    return a > b
  end),
  binary("ge", function(a, b)
    return a >= b
  end),
  unary("isnan", function(x)
    return x ~= x
  end),
  unary("isinf", function(x)
    return math.abs(x) == math.huge
  end),
  unary("isfinite", function(x)
    return x - x == 0
  end),
  binary("logical_and", function(a, b)
    return a ~= 0 and b ~= 0
  end),
  binary("logical_or", function(a, b)
    return a ~= 0 or b ~= 0
  end),
  binary("logical_xor", function(a, b)
    return (a == 0) ~= (b == 0)
  end),
  unary("logical_not", function(x)
    return x == 0
  end),
  where,
}
