-- Chains, which hold floats in registers from step to step, give the bits of those steps apart.
local expect = require "spec.support.expect"
local hop = require "hop"

local random = math.random
local CPU = { device = "cpu" }
local ODD = hop.tensor({ 0, -0.0, 1, -1, 2.5, 0 / 0, math.huge, -math.huge, 1e-40, 3e38 }, CPU)
local UNARY = { "neg", "abs", "floor", "ceil", "round", "trunc", "sqrt", "exp" }
local BINARY = { "add", "sub", "mul", "div", "maximum", "minimum" }
local TESTS = { "eq", "ne", "lt", "le", "gt", "ge" }

local function one_of(list)
  return list[random(#list)]
end

local function data(shape, dtype)
  local odd = ODD:gather(hop.randint(0, ODD:numel(), shape, CPU))
  return hop.where(hop.rand(shape, CPU):lt(0.2), odd, hop.randn(shape, CPU) * 3):to(dtype)
end

-- Each step takes the latest value in one of its places, and earlier ones in the others.
local function draw_step(count)
  local kind, places = random(7), {}
  for i = 1, 4 do
    places[i] = random(count)
  end
  places[random(kind == 1 and 4 or kind <= 3 and 1 or 2)] = count
  local name = one_of(({ TESTS, UNARY, { "float16", "bfloat16", "float64" } })[kind] or BINARY)
  return function(values)
    local a, b, c, d = values[places[1]], values[places[2]], values[places[3]], values[places[4]]
    if kind == 1 then
      return hop.where(hop[name](a, b), c, d)
    elseif kind == 3 then
      return (name == "float64" and a:to(name):sqrt() * 3 or a:to(name)):to(a.dtype)
    end
    return hop[name](a, kind > 2 and b or nil)
  end
end

local function draw_formula(input_count)
  local steps = {}
  for i = 1, random(2, 9) do
    steps[i] = draw_step(input_count + i - 1)
  end
  return function(...)
    local values = { ... }
    for _, step in ipairs(steps) do
      values[#values + 1] = step(values)
    end
    return values[#values]
  end
end

describe("a chain", function()
  for _, shape in ipairs({ { 1, 1 }, { 3, 7 }, { 5, 41 }, { 3, 200 }, { 2, 833 } }) do
    it("agrees with its steps on rows of " .. shape[2], function()
      math.randomseed(shape[2])
      hop.seed(shape[2])
      for _ = 1, 80 do
        local inputs, dtype = {}, one_of({ "float32", "float32", "float64" })
        for i, own in ipairs({ {}, { shape[1], 1 }, { shape[2] }, shape, shape }) do
          inputs[i] = data(own, dtype)
        end
        local formula = draw_formula(#inputs)
        local expected = formula(table.unpack(inputs)):totable()
        expect.values(expected, hop.compile(formula)(table.unpack(inputs)))
        hop.compile(function(...)
          select(5, ...):copy_from(formula(...))
        end)(table.unpack(inputs))
        expect.values(expected, inputs[5])
      end
    end)
  end

  it("compares the column with a row's integer, however large, and chooses by rows", function()
    local limits = { -1, 0, 6, 199, 1 << 24, (1 << 24) + 1, math.maxinteger, math.mininteger }
    local limit = hop.tensor(limits, { dtype = "int64", device = "cpu" }):unsqueeze(1)
    hop.seed(1)
    for _, columns in ipairs({ 7, 200, 9000 }) do
      for i, test in ipairs(TESTS) do
        local first = ({ 0, (1 << 24) - columns, (1 << 24) - 3 })[i % 3 + 1]
        local function formula(x, bound)
          local column = hop.arange(first, first + columns, CPU)
          local y = hop.where(hop[test](column, bound), x - 1, x * 2)
          return hop.where(bound:eq(6), 0, y), hop[test](bound, column)
        end
        local x = hop.randn(
          { #limits, columns },
          { device = "cpu", dtype = i % 2 == 0 and "float64" or "float32" }
        )
        local expected, actual = { formula(x, limit) }, { hop.compile(formula)(x, limit) }
        assert.is_true(hop.equal(expected[1], actual[1]) and hop.equal(expected[2], actual[2]))
      end
    end
  end)
end)
