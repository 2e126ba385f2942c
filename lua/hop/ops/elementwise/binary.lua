-- The arithmetic of two operands, either of which may be a number.
local array = require "hop.array"
local dtypes = require "hop.dtypes"
local elementwise = require "hop.ops.elementwise"
local scalar = require "hop.ops.elementwise.scalar"

local FLOATS, ROUNDS = dtypes.FLOATS, { forward = true, backward = true }
local COMPOSED = { backward = "estimated" }

local function sum_samples()
  return elementwise.broadcasting({ -100, 100 }, { -100, 100 })
end

local function power_samples()
  local samples = elementwise.broadcasting({ 1, 3 }, { 0, 3 })
  for _, b in ipairs({ 0, 1, 3, 4, 5 }) do
    samples[#samples + 1] = { a = { 7, within = { -3, 3 } }, b = b }
  end
  for _, b in ipairs({ -3, -2, -1.5, -1, -0.5, 0.5, 1.5 }) do
    samples[#samples + 1] = { a = { 7, within = { 0.25, 9 } }, b = b, dtypes = FLOATS }
  end
  return samples
end

---A tie shares the gradient, and a NaN gives all of it to both.
local function extreme(name, beats)
  local function slope(own, other)
    return own == other and 0.5 or beats(other, own) and 0 or 1
  end
  return {
    name = name,
    value = function(a, b)
      return (b ~= b or beats(b, a)) and b or a
    end,
    slopes = function(a, b)
      return slope(a, b), slope(b, a)
    end,
    rounds = { backward = true },
    samples = array.append(sum_samples(), {
      { a = { 40, among = { 0 / 0, -math.huge, 1, 2 } }, b = { 40, among = { 0 / 0, 1, 2 } } },
    }),
    errors = {
      { a = { 2, dtype = "uint8" }, b = 256, message = "b is 256, which does not fit in uint8" },
    },
  }
end

local records = {
  {
    name = "add",
    value = function(a, b)
      return a + b
    end,
    slopes = function()
      return 1, 1
    end,
    rounds = ROUNDS,
    wraps = true,
    samples = sum_samples(),
    errors = {
      {
        a = { 2, 3 },
        b = { 2 },
        message = "a of shape [2, 3] and b of shape [2] do not broadcast",
      },
      { a = { 0 }, b = { 2 }, message = "do not broadcast" },
      { a = 1, b = 2, message = "a or b must be a tensor" },
    },
  },
  {
    name = "sub",
    value = function(a, b)
      return a - b
    end,
    slopes = function()
      return 1, -1
    end,
    dtypes = elementwise.NOT_BOOL,
    rounds = ROUNDS,
    wraps = true,
    samples = sum_samples(),
    errors = {
      { a = { 2, dtype = "bool" }, b = { 2, dtype = "bool" }, message = "not defined for bool" },
    },
  },
  {
    name = "mul",
    value = function(a, b)
      return a * b
    end,
    slopes = function(a, b)
      return b, a
    end,
    rounds = ROUNDS,
    ulps = COMPOSED,
    wraps = true,
    samples = elementwise.broadcasting({ -16, 16 }, { -16, 16 }),
  },
  {
    name = "div",
    value = function(a, b)
      return a / b
    end,
    slopes = function(a, b)
      return 1 / b, -a / b / b
    end,
    result_dtypes = elementwise.real_dtype,
    rounds = ROUNDS,
    ulps = COMPOSED,
    samples = elementwise.broadcasting({ -16, 16 }, { 1, 16 }),
  },
  {
    name = "pow",
    value = function(a, b)
      return a ^ b
    end,
    slopes = function(a, b)
      return b == 0 and 0 or b * a ^ (b - 1), a == 0 and b >= 0 and 0 or a ^ b * math.log(a)
    end,
    dtypes = elementwise.NOT_BOOL,
    rounds = ROUNDS,
    ulps = { forward = 3, backward = "estimated" },
    wraps = true,
    samples = power_samples(),
    errors = {
      { a = { 2, dtype = "int32" }, b = -1, message = "b is -1, but int32 has no negative powers" },
    },
  },
  {
    name = "atan2",
    value = scalar.atan2,
    slopes = function(a, b)
      local square = a * a + b * b
      return square == 0 and 0 or b / square, square == 0 and 0 or -a / square
    end,
    result_dtypes = elementwise.real_dtype,
    ulps = { forward = 3, backward = "estimated" },
    samples = elementwise.broadcasting({ -16, 16 }, { -16, 16 }),
  },
  {
    name = "logaddexp",
    value = scalar.logaddexp,
    slopes = function(a, b)
      return scalar.sigmoid(a - b), scalar.sigmoid(b - a)
    end,
    result_dtypes = elementwise.real_dtype,
    ulps = { forward = "estimated", backward = "estimated" },
    samples = elementwise.broadcasting({ -8, 8 }, { -8, 8 }),
  },
  extreme("maximum", function(a, b)
    return a > b
  end),
  extreme("minimum", function(a, b)
    return a < b
  end),
}

for _, rule in ipairs(records) do
  elementwise.record({ "a", "b" }, rule)
end
return records
