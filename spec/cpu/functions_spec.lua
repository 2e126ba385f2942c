-- The CPU's own exp, log and the rest, against the C library's.
local dtypes = require "hop.check.dtypes"
local expect = require "spec.support.expect"
local hop = require "hop"

local POINTS = 1500

-- Near 0, exp(x) - 1 would lose its digits.
local function exp_less_one(x)
  local sum = 0
  for i = 30, 1, -1 do
    sum = (sum + 1) * x / i
  end
  return math.abs(x) < 1 and sum or math.exp(x) - 1
end

-- The reference and the ulps allowed. In float64, a reference that is composed has 2 of its own.
local FUNCTIONS = {
  exp = { math.exp, float32 = 1, float64 = 1 },
  log = { math.log, float32 = 1, float64 = 1 },
  sin = { math.sin, float32 = 2, float64 = 2 },
  cos = { math.cos, float32 = 2, float64 = 2 },
  tanh = {
    function(x)
      local grown = exp_less_one(2 * math.min(math.abs(x), 40))
      return (x ~= x or x == 0) and x or (x < 0 and -grown or grown) / (grown + 2)
    end,
    float32 = 3,
    float64 = 5,
  },
  sigmoid = {
    function(x)
      return x < 0 and math.exp(x) / (1 + math.exp(x)) or 1 / (1 + math.exp(-x))
    end,
    float32 = 3,
    float64 = 5,
  },
}

local function arguments(dtype)
  math.randomseed(1)
  local reach = dtype == "float32" and 149 or 1074
  local values = { 0, -0.0, 1, 0 / 0, math.huge, -math.huge, 2 ^ 20, 88.72, 709.78, 2 ^ -reach }
  for _ = 1, POINTS / 5 do
    local sign = math.random(0, 1) * 2 - 1
    values[#values + 1] = sign * 2 ^ ((2 * math.random() - 1) * reach)
    values[#values + 1] = sign * reach * math.random()
    values[#values + 1] = sign * 2 * math.random()
    values[#values + 1] = 1 + sign * 2 ^ -math.random(50)
    values[#values + 1] = math.random(1 << math.random(19)) * math.pi / 2
  end
  return hop.tensor(values, { dtype = dtype, device = "cpu" })
end

for name, rule in pairs(FUNCTIONS) do
  for _, dtype in ipairs({ "float32", "float64" }) do
    describe(("the CPU's %s in %s"):format(name, dtype), function()
      local x = arguments(dtype)

      it(("is within %d ulps, with zeros, infinities and NaN exact"):format(rule[dtype]), function()
        local given = x:totable()
        for i, y in ipairs(hop[name](x):totable()) do
          local exact = rule[1](given[i])
          local rounded = dtypes.convert(exact, dtype)
          local right
          if exact ~= exact then
            right = y ~= y
          elseif exact == 0 or math.abs(rounded) == math.huge then
            right = y == rounded and 1 / y == 1 / rounded
          else
            right = math.abs(y - exact) <= rule[dtype] * dtypes.spacing(exact, dtype)
          end
          if not right then
            error(("%s(%a) is %a, not %a"):format(name, given[i], y, exact))
          end
        end
      end)

      it("gives an element the same bits wherever it lies", function()
        local whole = hop[name](x)
        for _, part in ipairs({ "7:8", "11:40", "13:78", "::-3" }) do
          expect.values(whole[part]:totable(), hop[name](x[part]))
        end
      end)
    end)
  end
end
