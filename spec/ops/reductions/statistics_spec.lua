-- logsumexp, var, std and norm.
local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local tensors = require "spec.support.tensors"

local INF, NAN, of = math.huge, 0 / 0, tensors.of

describe("var", function()
  it("does not cancel", function()
    assert.near(14 / 3, hop.tensor({ 50000, 50001, 50005, 50002 }):var():item(), 1e-6)
    -- float32 cannot hold this mean.
    assert.near(1 / 3, hop.tensor({ 2 ^ 23, 2 ^ 23 + 1, 2 ^ 23 + 1 }):var():item(), 1e-6)
  end)
end)

describe("std", function()
  it("is right where the squares overflow or underflow float32", function()
    local x = hop.tensor({ { 2 ^ 80 }, { 2 ^ -80 } }) * hop.tensor({ 1, 3, 5 })
    local y, pullback = hop.vjp(hop.std, x, { axis = 1 })
    expect.values({ 2 ^ 81, 2 ^ -79 }, y)
    expect.values({ { -0.5, 0, 0.5 }, { -0.5, 0, 0.5 } }, (pullback(hop.ones({ 2 }))))
  end)
end)

describe("norm", function()
  it("is exact for float64 elements whose squares overflow or underflow", function()
    local units = hop.tensor({ { 2 ^ 1000 }, { 1 }, { 2 ^ -1070 }, { 0 } }, { dtype = "float64" })
    local lengths = (units * hop.tensor({ 5, -12 })):norm({ axis = 1 })
    expect.values({ 13 * 2 ^ 1000, 13, 13 * 2 ^ -1070, 0 }, lengths, "float64")
  end)
end)

describe("at the edges,", function()
  tensors.on_cpu_when_quick(setup, teardown)

  it("var is not finite without degrees of freedom", function()
    expect.values(NAN, hop.tensor({ 3 }):var())
    expect.values({ NAN, NAN }, hop.empty({ 2, 0 }):var({ axes = 1 }))
    expect.values(INF, hop.tensor({ 1, 2 }):var({ correction = 5 }))
  end)

  it("std of equal elements is 0, and so is its gradient", function()
    local x = hop.full({ 777 }, 0.1)
    expect.values(0, x:std())
    assert.is_true(hop.grad(hop.std)(x):eq(0):all():item())
  end)

  it("std fits float16 where the variance does not", function()
    expect.values(1000, of("float16", { -1000, 0, 1000 }):std(), "float16")
  end)

  it("logsumexp passes infinities and NaN on", function()
    local x = hop.tensor({ { -INF, -INF }, { 1, INF }, { 1, NAN }, { 2 ^ 127, 0 } })
    expect.values({ -INF, INF, NAN, 2 ^ 127 }, x:logsumexp({ axes = 1 }))
  end)

  it("logsumexp takes integers, and keeps its gradient exact for large values", function()
    expect.values(200, of("int32", { 200, 0 }):logsumexp(), "float32")
    expect.values({ 0.5, 0.5 }, hop.grad(hop.logsumexp)(hop.tensor({ 1e9, 1e9 })))
  end)

  it("norm does not overflow on the way", function()
    expect.values(40960, of("float16", { 24576, -32768 }):norm(), "float16")
    for _, dtype in ipairs({ "float32", "bfloat16" }) do
      for _, unit in ipairs({ 2 ^ 100, 2 ^ -100 }) do
        expect.values(5 * unit, of(dtype, { 3 * unit, -4 * unit }):norm(), dtype)
      end
    end
    expect.values({ 0, -1 }, hop.tensor({ 0, -2 ^ 100 }):normalize())
    assert.near(2 ^ (1 / 50), hop.tensor({ 1e6, -1e6 }):norm({ p = 50 }):item() / 1e6, 1e-6)
    expect.values(INF, hop.tensor({ 1, INF }):norm({ p = 3 }))
    expect.values(0, hop.tensor({ 1, 0 }):norm({ p = -2 }))
  end)

  it("norm has a gradient of 0 at zeros, and shares it among ties", function()
    local function gradient(values, p)
      return hop.grad(hop.norm)(hop.tensor(values), { p = p })
    end
    for _, p in ipairs({ 0, 0.5, 1, 2, 3, INF }) do
      expect.values({ 0, 0 }, gradient({ 0, 0 }, p))
    end
    expect.values({ 0, -1 }, gradient({ 0, -4 }, 0.5))
    expect.values({ 0.5, 0, -0.5 }, gradient({ 3, 1, -3 }, INF))
  end)

  it("each has a second derivative", function()
    local x = of("float64", { { 0.5, -1, 2 }, { 3, 0.25, 0 } })
    for _, name in ipairs({ "logsumexp", "var", "std", "norm" }) do
      local function f(t)
        return hop[name](t, { axes = 1 })
      end
      assert(hop.gradcheck(f, { x }, { order = 2 }))
    end
  end)
end)

for _, name in ipairs({ "logsumexp", "var", "norm" }) do
  properties.hold(name, function(random)
    local sample = draw.reduction(random, 1)
    sample.correction = name == "var" and 0 or nil
    return sample
  end)
end
