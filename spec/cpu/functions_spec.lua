-- The CPU's own exp, log and the rest, against their records' values over the whole range.
local dtypes = require "hop.check.dtypes"
local expect = require "spec.support.expect"
local hop = require "hop"

local POINTS = 1500

local function arguments(dtype)
  math.randomseed(1)
  local reach = dtype == "float32" and 149 or 1074
  local values = { 0, -0.0, 1, 0 / 0, math.huge, -math.huge, 2 ^ 20, 88.72, 709.78, 2 ^ -reach }
  values[#values + 1] = -0x175e3c / 2 ^ 18 -- the hardest for an exp whose remainder is rounded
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

for _, record in ipairs(require("hop.ops").records) do
  for dtype, ulps in pairs(record.cpu_ulps or {}) do
    local name = record.name
    describe(("the CPU's %s in %s"):format(name, dtype), function()
      local x = arguments(dtype)

      it(("is within %g ulps, with zeros, infinities and NaN exact"):format(ulps), function()
        local given = x:totable()
        for i, y in ipairs(hop[name](x):totable()) do
          local exact = record.value(given[i])
          local rounded = dtypes.convert(exact, dtype)
          local right
          if exact ~= exact then
            right = y ~= y
          elseif exact == 0 or math.abs(rounded) == math.huge then
            right = y == rounded and 1 / y == 1 / rounded
          else
            right = math.abs(y - exact) <= ulps * dtypes.spacing(exact, dtype)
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

for _, name in ipairs({ "exp", "sigmoid" }) do
  describe(("the CPU's %s in 16 bits"):format(name), function()
    it("is within 0.51 ulps, and the same beside any neighbours", function()
      for _, dtype in ipairs({ "float16", "bfloat16" }) do
        local x = (hop.arange(-1600, 1600, { device = "cpu" }) / 16):to(dtype)
        local exact, y = hop[name](x:to "float64"):totable(), hop[name](x)
        for i, value in ipairs(y:totable()) do
          local within = 0.51 * dtypes.spacing(exact[i], dtype)
          assert(value == dtypes.convert(exact[i], dtype) or math.abs(value - exact[i]) <= within)
        end
        local beside_nans = hop.stack({ x, x * (0 / 0) }, { axis = 1 })
        assert.is_true(hop.equal(y, hop[name](beside_nans)[":, 0"]))
      end
    end)
  end)
end

describe("the CPU's pow", function()
  local function powers(bases, exponents, dtype)
    local a = hop.tensor(bases, { dtype = dtype, device = "cpu" })
    local b = hop.tensor(exponents, { dtype = dtype, device = "cpu" })
    return (a ^ b):totable(), a:totable(), b:totable()
  end

  for dtype, reach in pairs({ float32 = 126, float64 = 1022 }) do
    it("is within 1 ulp of C's in " .. dtype .. ", however large the result", function()
      math.randomseed(1)
      local bases, exponents = {}, {}
      for i = 1, POINTS do
        bases[i] = i % 2 == 0 and 0.5 + math.random() or 2 ^ ((2 * math.random() - 1) * reach)
        exponents[i] = (2 * math.random() - 1) * (reach - 1) / math.log(bases[i], 2)
      end
      local y, a, b = powers(bases, exponents, dtype)
      for i = 1, POINTS do
        local exact = a[i] ^ b[i]
        assert.near(exact, y[i], dtypes.spacing(exact, dtype))
      end
    end)

    it("gives whole powers exactly in " .. dtype, function()
      assert.same(
        { 14348907, -78125, 1e10, 27, 2 ^ -149 },
        (powers({ 3, -5, 10, 9, 2 }, { 15, 7, 10, 1.5, -149 }, dtype))
      )
    end)
  end
end)
