local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local placement = require "spec.gpu.placement"
local properties = require "spec.support.properties"

local tensor = hop.tensor
local LAST = { order = { 0, 2, 3, 1 } }

describe("conv", function()
  local x = tensor({ { { 1, 2, 4, 8, 16 } } })
  local weight = tensor({ { { 1, -1 } } })

  it("slides the weight along x without turning it round", function()
    expect.values({ { { -1, -2, -4, -8 } } }, x:conv(weight))
    expect.values({ { { 9, 8, 6, 2 } } }, x:conv(weight, tensor({ 10 })))
    expect.values({ { { -1, -2, -8 } } }, x:conv(weight, { stride = 2, padding = 1 }))
    expect.values({ { { -7, -14 } } }, x:conv(weight, { dilation = 3 }))
  end)

  it("gives each group of filters its own channels", function()
    local y = tensor({ { { 1 }, { 2 }, { 3 }, { 4 } } })
    y = y:conv(tensor({ { { 1 }, { 10 } }, { { 100 }, { 1000 } } }), { groups = 2 })
    expect.values({ { { 21 }, { 4300 } } }, y)
  end)

  it("sums 16-bit floats in float32, and adds the bias before it rounds", function()
    for _, shape in ipairs({ { 1, 1, 257 }, { 5, 257, 1 } }) do
      local ones = hop.ones(shape, { dtype = "bfloat16" })
      assert.equal(258, ones:conv(ones, ones[":, 0, 0"]):at(0, 0, 0))
    end
  end)

  it("lets an infinite element spoil only the windows that hold it", function()
    local spoilt = tensor({ { { 1, 1, 1, 1, math.huge } } })
    local y, pullback = hop.vjp(hop.conv, spoilt, tensor({ { { 1, 1, 1 } } }))
    expect.values({ { { 3, 3, math.huge } } }, y)
    expect.values({ { { 3, 3, math.huge } } }, (select(2, pullback(y:ones_like()))))
  end)

  -- The test runtime takes the first alone, since each has kernels of its own.
  local WAYS = {
    { "a volume", { 1, 1, 2, 3, 3 }, { 1, 1, 3, 3, 3 } },
    { "small planes", { 2, 19, 4, 5 }, { 19, 1, 3, 3 }, groups = 19 },
    { "channels last", { 1, 16, 4, 5 }, { 16, 1, 3, 3 }, groups = 16, x = LAST },
    { "columns", { 1, 18, 4, 5 }, { 18, 18, 3, 3 } },
  }
  for _, way in ipairs(host.quick and { WAYS[1] } or WAYS) do
    it("multiplies an infinity by the zeros of the padding, for " .. way[1], function()
      local o = { padding = 1, groups = way.groups }
      local function ones(shape, layout)
        return placement
          .empty(shape, layout or {}, "float32", hop.device())
          :copy_from(hop.ones(shape))
      end
      local function with_infinity(t)
        t[("0, "):rep(#t.shape - 1) .. "0"] = math.huge
        return t
      end
      local function ends(t)
        t = t["0, 0"]:flatten()
        return hop.tensor({ t:at(0), t:at(-1) })
      end
      local image, filters = ones(way[2], way.x), with_infinity(ones(way[3]))
      expect.values({ 0 / 0, math.huge }, ends(image:conv(filters, o)))
      local of_x = hop.conv_input_backward(image, filters, way[2], o)
      expect.values({ math.huge, 0 / 0 }, ends(of_x))
      local of_weight =
        hop.conv_weight_backward(with_infinity(ones(way[2], way.x)), image, way[3], o)
      expect.values({ 0 / 0, math.huge }, ends(of_weight))
    end)
  end

  it("keeps the channels last", function()
    local image = hop.ones({ 2, 5, 6, 3 }):permute({ 0, 3, 1, 2 })
    assert.same({ 80, 1, 16, 4 }, image:conv(hop.ones({ 4, 3, 1, 3 })).strides)
  end)

  it("differentiates twice", function()
    local function squared(image, filters)
      return image:conv(filters, { stride = 2, padding = 1, groups = 2 }) ^ 2
    end
    local float64 = { dtype = "float64", device = "cpu" }
    local inputs = { hop.randn({ 1, 2, 4, 3 }, float64), hop.randn({ 4, 1, 3, 2 }, float64) }
    assert(hop.gradcheck(squared, inputs, { order = 2 }))
  end)

  it("refuses two dtypes and more work than can be counted", function()
    expect.refuses("conv", "weight must have dtype float32", x, weight:to "float16")
    local one = hop.ones({ 1, 1, 1 })
    local long, filter = one:expand({ 1, 1, 2 ^ 40 }), one:expand({ 1, 1, 2 ^ 30 })
    expect.refuses("conv", "the work is too large", long, filter)
  end)
end)

describe("conv of large images", function()
  local CASES = {
    { "several tiles", { 1, 2, 70, 150 }, { 3, 2, 3, 3 }, padding = 1 },
    { "several blocks of taps", { 1, 1, 16, 200 }, { 1, 1, 13, 11 }, stride = 2 },
    { "a long signal", { 1, 1, 1, 5000 }, { 1, 1, 1, 131 }, dilation = 2 },
    { "small planes", { 2, 19, 7, 7 }, { 19, 1, 3, 3 }, padding = 1, groups = 19 },
    { "wide filters on small planes", { 2, 9, 5, 15 }, { 9, 1, 4, 12 }, padding = 6, groups = 9 },
    {
      "small planes of lanes",
      { 2, 33, 9, 8 },
      { 33, 1, 7, 7 },
      padding = 3,
      groups = 33,
      x = LAST,
    },
    { "channels last", { 2, 20, 19, 23 }, { 20, 1, 5, 5 }, stride = 2, groups = 20, x = LAST },
    {
      "long rows of lanes",
      { 1, 19, 3, 300 },
      { 19, 1, 3, 4 },
      padding = 4,
      groups = 19,
      x = LAST,
    },
    { "several filters of one channel", { 2, 2, 23, 41 }, { 18, 1, 3, 2 }, groups = 2 },
    { "columns", { 2, 18, 20, 21 }, { 20, 18, 3, 2 }, padding = 1 },
    { "joined columns", { 3, 36, 7, 6 }, { 12, 18, 3, 3 }, stride = 2, groups = 2, x = LAST },
    { "single pixels", { 2, 20, 17, 16 }, { 18, 20, 1, 1 } },
  }

  local function integers(shape, dtype, layout)
    local values = hop.randint(-2, 3, shape, { dtype = "int32" })
    return placement.empty(shape, layout or {}, dtype, hop.device()):copy_from(values)
  end

  local function by_definition(o)
    return function(x, weight)
      local size, filters = { weight:size(2), weight:size(3) }, weight:size(0)
      local along = { stride = o.stride, padding = o.padding, dilation = o.dilation }
      local groups, columns = o.groups or 1, x:unfold(size, along)
      columns = columns:reshape({ x:size(0), groups, 1, -1, columns:size(-1) })
      return (columns * weight:reshape({ groups, filters // groups, -1, 1 })):sum({ axes = 3 })
    end
  end

  local function with_gradients(f, x, weight, dy)
    local y, pullback = hop.vjp(f, x, weight)
    dy = dy and dy:reshape(y.shape) or integers(y.shape, y.dtype)
    return { y, pullback(dy) }, dy
  end

  -- On the test runtime, spec/gpu/ has the tiles.
  for _, case in ipairs(host.quick and {} or CASES) do
    it("takes " .. case[1], function()
      local o = { stride = case.stride, padding = case.padding }
      o.dilation, o.groups = case.dilation, case.groups
      for _, dtype in ipairs({ "float32", "bfloat16", "float64" }) do
        local x, weight = integers(case[2], dtype, case.x), integers(case[3], dtype)
        local bias = integers({ case[3][1] }, dtype)
        local actual, dy = with_gradients(function(image, filters)
          return image:conv(filters, bias, o)
        end, x, weight)
        local expected =
          with_gradients(by_definition(o), x:to "float64", weight:to "float64", dy:to "float64")
        expected[1] = expected[1] + bias:reshape({ o.groups or 1, -1, 1 })
        for i, result in ipairs(actual) do
          assert(hop.equal(expected[i]:reshape(result.shape):to(dtype), result), dtype .. " " .. i)
        end
      end
    end)
  end

  if not host.quick then
    it("adds up the weight's gradient image by image, if that copies less", function()
      local x, dy = integers({ 128, 40, 256 }, "bfloat16"), integers({ 128, 57, 256 }, "bfloat16")
      local expected =
        dy:transpose(0, 1):reshape({ 57, -1 }):linear(x:transpose(0, 1):reshape({ 40, -1 }))
      for _, f in ipairs({ hop.conv_weight_backward, hop.compile(hop.conv_weight_backward) }) do
        assert(hop.equal(expected:unsqueeze(-1), f(dy, x, { 57, 40, 1 })))
      end
    end)
  end
end)

properties.hold("conv", function(random)
  local groups = 1 + random(3)
  local channels = draw.one_of(random, 1, 1, 2, 3, 17)
  local filters = groups * draw.one_of(random, 1, 1, 2, 5)
  local sample = { stride = {}, padding = {}, dilation = {}, groups = groups }
  sample.x, sample.weight = { 1 + random(2), groups * channels }, { filters, channels }
  sample.bias = random(2) == 0 and { filters } or nil
  for axis = 1, 1 + random(channels > 3 and 2 or 3) do
    local size, dilation, padding = 1 + random(3), 1 + random(2), random(3)
    sample.x[axis + 2] = math.max(1, (size - 1) * dilation + 1 - 2 * padding) + random(4)
    sample.weight[axis + 2] = size
    sample.stride[axis], sample.padding[axis], sample.dilation[axis] =
      1 + random(3), padding, dilation
  end
  return sample
end)
