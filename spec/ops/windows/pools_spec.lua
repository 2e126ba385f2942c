local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local sliding = require "spec.ops.windows.sliding"

local NAN, INF = 0 / 0, math.huge

local function signal(values, dtype)
  return hop.tensor({ { values } }, { dtype = dtype or "float32" })
end

describe("max_pool", function()
  it("gives a window of -inf its first element, and lets a NaN win", function()
    local x = signal({ -INF, -INF, 1, NAN })
    local values, indices = x:max_pool(2, { indices = true })
    expect.values({ { { -INF, NAN } } }, values)
    expect.values({ { { 0, 3 } } }, indices, "int64")
    local dx = hop.grad(function(t)
      return t:max_pool(2):sum()
    end)(x)
    expect.values({ { { 1, 0, 0, 1 } } }, dx)
  end)

  it("never lets the padding win, and keeps all 64 bits of an integer", function()
    local least = math.mininteger
    local x = signal({ least, least, least + 1 }, "int64")
    local values, indices = x:max_pool(2, { padding = 1, indices = true })
    expect.values({ { { least, least + 1 } } }, values, "int64")
    expect.values({ { { 0, 2 } } }, indices)
  end)
end)

describe("max_pool_backward", function()
  it("adds at winners that lie outside their windows, and refuses one out of range", function()
    local dy, shape = signal({ 1, 2, 4 }), { 1, 1, 6 }
    local strays, expected = signal({ 5, -1, 0 }, "int64"), { { { 4, 0, 0, 0, 0, 3 } } }
    expect.values(expected, hop.max_pool_backward(dy, strays, 2, shape))
    expect.values(expected, hop.adaptive_max_pool_backward(dy, strays, shape))
    local far = signal({ 0, 2, 2 ^ 32 + 4 }, "int64")
    expect.refuses("max_pool_backward", "index 4294967300 is out of range", dy, far, 2, shape)
  end)

  it("refuses winners of another shape, or that are no integers", function()
    local dy = signal({ 1, 2 })
    expect.refuses("max_pool_backward", "winners", dy, signal({ 0 }, "int64"), 2, { 1, 1, 4 })
    expect.refuses("max_pool_backward", "winners", dy, dy, 2, { 1, 1, 4 })
  end)
end)

describe("avg_pool", function()
  it("does not count what hangs over the padding", function()
    local y = signal({ 3, 3, 6, 12 }):avg_pool(3, { stride = 2, padding = 1, ceil_mode = true })
    expect.values({ { { 2, 7, 6 } } }, y)
  end)

  it("sums 16-bit floats more widely", function()
    local y = hop.full({ 1, 1, 2000 }, 60000, { dtype = "float16" }):avg_pool(1000)
    expect.values({ { { 60000, 60000 } } }, y, "float16")
  end)

  it("rounds the mean of bytes to the nearest, and a half to even", function()
    local y = signal({ 255, 255, 1, 2, 2, 3 }, "uint8"):avg_pool(2)
    expect.values({ { { 255, 2, 2 } } }, y, "uint8")
  end)
end)

local function with_ties(random, sample)
  sample.x.among = draw.one_of(random, nil, { 1, 2 }, { NAN, -INF, -INF, -INF, -INF, 1 })
  sample.indices = draw.one_of(random, nil, true)
  return sample
end

properties.hold("max_pool", function(random)
  local sample = with_ties(random, sliding.windows(random, true))
  sample.ceil_mode = draw.one_of(random, nil, true)
  return sample
end)

properties.hold("adaptive_max_pool", function(random)
  return with_ties(random, sliding.resized(random))
end)

properties.hold("avg_pool", function(random)
  local sample = sliding.windows(random, false)
  sample.ceil_mode = draw.one_of(random, false, true)
  sample.count_include_pad = draw.one_of(random, false, true)
  return sample
end)

properties.hold("adaptive_avg_pool", sliding.resized)
