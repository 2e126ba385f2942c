local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local tensors = require "spec.support.tensors"

local of = tensors.of

describe("prod", function()
  it("multiplies integers in int64, and wraps around", function()
    expect.values(1078203909375, of("uint8", { 255, 255, 255, 255, 255 }):prod(), "int64")
    expect.values(0, hop.full({ 64 }, 2, { dtype = "int32" }):prod())
  end)

  it("counts each factor of a long slice once", function()
    local x = hop.ones({ 300001 })
    x["::30000"] = -2
    expect.values(-2048, x:prod())
  end)

  it("rounds once, though a partial product overflows float16", function()
    expect.values(1, of("float16", { 1024, 1024, 2 ^ -10, 2 ^ -10 }):prod(), "float16")
  end)

  it("returns from partial products that float32 cannot hold", function()
    local x = hop.tensor({ 2 ^ 100, 2 ^ 100, 3, 2 ^ -100, 2 ^ -100 })
    expect.values(3, x:prod())
    expect.values(3, x:flip():prod())
    expect.values(0, hop.tensor({ 2 ^ 100, 2 ^ 100, 1, 1, 0 }):prod())
  end)

  it("returns from partial products that float64 cannot hold", function()
    local function doubled(x)
      return x:prod({ axes = 0 }) * 2
    end
    for dtype, far in pairs({ float32 = 2 ^ 126, float64 = 2 ^ 1022 }) do
      local turns = of(dtype, { far, 1 / far }):tile({ 50001 })
      local halves = turns:reshape({ -1, 2 }):transpose(0, 1):flatten()
      for _, x in ipairs({ turns, halves }) do
        expect.values(1, x:prod())
        expect.values({ 2, 2, 2 }, doubled(x:unsqueeze(1):tile({ 1, 3 })))
      end
      expect.values(2, hop.compile(doubled)(turns[":100"]))
      expect.values({ math.huge, 0 }, halves:reshape({ 2, -1 }):prod({ axes = 1 }))
    end
  end)

  it("fuses with what reads it", function()
    local shares = hop.compile(function(x)
      return x:prod({ axes = 1, keepdims = true }) / x
    end)
    expect.values({ { 8, 4, 2 }, { 16, 2, 8 } }, shares(hop.tensor({ { 1, 2, 4 }, { 1, 8, 2 } })))
  end)
end)

describe("the gradient of prod", function()
  tensors.on_cpu_when_quick(setup, teardown)

  it("is the product of the others at any number of zeros", function()
    local x = hop.tensor({ { 2, 3, 4 }, { 2, 0, 4 }, { 0, 3, 0 } })
    local dx = hop.grad(function(t)
      return t:prod({ axes = 1 }):sum()
    end)(x)
    expect.values({ { 12, 8, 6 }, { 0, 8, 0 }, { 0, 0, 0 } }, dx)
  end)

  it("is the product of the others where the whole product underflows", function()
    expect.values({ 2 ^ -90, 2 ^ -100 }, hop.grad(hop.prod)(hop.tensor({ 2 ^ -100, 2 ^ -90 })))
  end)

  it("has the right third derivative at three zeros", function()
    local function partial(f, index)
      return function(x)
        return hop.grad(f)(x):select(0, index)
      end
    end
    local third = hop.grad(partial(partial(hop.prod, 0), 2))
    expect.values({ 0, 0, 0, 0, 35 }, third(hop.tensor({ 0, 5, 0, 7, 0 })))
  end)

  it("has the right second derivative along axes that are apart", function()
    local x = (tensors.counting({ 3, 2, 2 }, "float64") - 3) / 4
    local function f(t)
      return t:prod({ axes = { 2, 0 } })
    end
    assert(hop.gradcheck(f, { x }, { order = 2 }))
  end)
end)

properties.hold("prod", function(random)
  local sample = draw.reduction(random, 0)
  sample.x.among = { 1, 1, 1, -1 }
  return sample
end)
