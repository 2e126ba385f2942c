local check = require "hop.check"
local expect = require "spec.support.expect"
local extra = require "hop.extra"
local hop = require "hop"
local host = require "spec.support.host"
local op = require "hop.op"
local tensors = require "spec.support.tensors"
local values = require "hop.values"

local of = tensors.of

describe("hop.extra", function()
  -- Their kernels are those of the ops that they are made of, but for the few in the next block.
  tensors.on_cpu_when_quick(setup, teardown)

  it("gives the cosine of vectors whose products overflow", function()
    local a, b = hop.tensor({ { 3, 4 } }) * 2 ^ 80, hop.tensor({ { 4, 3 } }) * 2 ^ 80
    hop.assert_close(extra.cosine_similarity(a, b), hop.tensor({ 0.96 }))
  end)

  it("takes classes as Lua's integers", function()
    local x = hop.tensor({ { 1, 3 } })
    assert.equal(1.5, extra.multi_margin_loss(x, { 0 }):item())
    assert.same(
      { { -0.5, 0.5 } },
      hop.grad(extra.multilabel_margin_loss)(x, { { 0, -1 } }):totable()
    )
    assert.error_matches(function()
      extra.multi_margin_loss(x, { 0.5 })
    end, "target must hold integers")
  end)

  for _, name in ipairs(values.sorted_keys(extra)) do
    it(name .. " agrees with its reference and with differences", function()
      local record = op.records["extra." .. name]
      assert.is_falsy(record.is_own_reference)
      for _, sample in ipairs(record.samples) do
        assert(check.sample(record, sample, { dtype = "float32", layout = "stepped" }))
        assert(check.sample(record, sample, { dtype = "bfloat16" }))
        assert(check.gradient(record, sample, {}))
      end
      for _, sample in ipairs(record.errors or {}) do
        assert(check.refusal(record, sample, {}))
      end
    end)
  end

  it("stops a row's labels at its first -1, and counts a repeated one twice", function()
    local x = hop.tensor({ { 0.125, 0.25, 0.5, 1 }, { 0.125, 0.25, 0.5, 1 } })
    local target = of("int64", { { 3, 0, -1, 1 }, { 2, 2, -1, -1 } })
    expect.values(
      { 0.8125, 1.4375 },
      extra.multilabel_margin_loss(x, target, { reduction = "none" })
    )
  end)

  it("takes the first fraction of a plane for its width", function()
    local x = hop.arange(36.0, { dtype = "float32" }):reshape({ 1, 1, 6, 6 })
    local y = extra.fractional_max_pool(x, 1, 3, hop.tensor({ { { 0.25, 0 } } }))
    expect.values({ { { { 0, 3, 5 }, { 12, 15, 17 }, { 30, 33, 35 } } } }, y)
  end)

  it("draws rrelu's slopes in training, and differentiates with the same ones", function()
    local x = -hop.ones({ 1000 })
    local y, pullback = hop.vjp(function(t)
      return extra.rrelu(t, { training = true })
    end, x)
    hop.assert_close(pullback(x), y)
    assert.near(-1 / 3, y:amin():item(), 0.01)
    assert.near(-1 / 8, y:amax():item(), 0.01)
  end)

  it("changes the colours of bytes", function()
    local image = of("uint8", { { { 200 } }, { { 100 } }, { { 0 } } })
    local function pixel(changed)
      assert.equal("uint8", changed.dtype)
      return changed:flatten():totable()
    end
    assert.same({ 255, 150, 0 }, pixel(extra.adjust_brightness(image, 1.5)))
    assert.same({ 118, 118, 118 }, pixel(extra.adjust_saturation(image, 0)))
    assert.same({ 0, 100, 200 }, pixel(extra.adjust_hue(image, 0.5)))
  end)

  it("finds every pair of many rows in pdist", function()
    local count = 300
    local distances, pair =
      extra.pdist((hop.arange(count) ^ 2):unsqueeze(1):to "float32", { p = 1 }):totable(), 0
    for i = 0, count - 1 do
      for j = i + 1, count - 1 do
        pair = pair + 1
        assert(distances[pair] == j * j - i * i, pair)
      end
    end
    assert.equal(pair, #distances)
  end)

  it("samples a box far larger than the image, and refuses it where it cannot look", function()
    local x = hop.ones({ 1, 1, 2, 2 }, { device = "cpu" })
    local boxes = hop.tensor({ { 0, 0, 0, 16, 16 } }, { device = "cpu" })
    expect.values({ { { { 1 / 64 } } } }, extra.roi_align(x, boxes, 1))
    assert.error_matches(function()
      hop.compile(extra.roi_align)(x, boxes, 1)
    end, "out of range")
  end)

  it("keeps roi_align's weights exact far from the origin", function()
    local function gradient(dtype)
      return hop.grad(function(x)
        return extra.roi_align(x, { { 0, 3000, 0, 3002, 1 } }, { 1, 7 }):sum()
      end)(hop.zeros({ 1, 1, 1, 3004 }, { dtype = dtype }))
    end
    hop.assert_close(
      gradient("float32"):to "float64",
      gradient "float64",
      { rtol = 1e-6, atol = 0 }
    )
  end)

  it("runs the formulas in a sandbox, which has no kernels", function()
    local script = [[
      local extra, x = require "hop.extra", hop.ones({ 1, 1, 2, 2 })
      assert(extra.roi_align(x, { { 0, 0, 0, 16, 16 } }, 1):item() == 1 / 64)
      assert(extra.fractional_max_pool(x, 2, 1, hop.zeros({ 1, 1, 2 })):item() == 1)
      assert(extra.pdist(hop.eye(2), { p = 1 }):item() == 2)
    ]]
    local result =
      host.run("HOP_DEVICE=cpu " .. host.hopsh .. " --sandbox -e " .. host.quote(script))
    assert.equal(0, result.status, result.stderr)
  end)

  it("takes integers where PyTorch does", function()
    local a, b = of("int32", { 1, 2 }), of("int32", { 3, 4 })
    expect.values({ { 3, 4 }, { 6, 8 } }, extra.outer(a, b), "int32")
    expect.values({ { 1, 3 }, { 1, 4 }, { 2, 3 }, { 2, 4 } }, extra.cartesian_prod(a, b), "int32")
    expect.values({ 1, 7 }, extra.masked_fill(a, a:eq(2), 7), "int32")
  end)
end)

if not host.on_gpu then
  return
end

describe("hop.extra's own kernels", function()
  ---Compares an op and its gradient with what its formula gives on the CPU, in float64.
  local function agrees(f, x, ...)
    local function run(device, dtype, dy, ...)
      local rest = { ... }
      for i, value in ipairs(rest) do
        rest[i] = hop.is_tensor(value) and value:to(device) or value
      end
      local y, pullback = hop.vjp(function(t)
        return f(t, values.unpack(rest))
      end, x:to(device):to(dtype))
      dy = dy or hop.randn(y.shape)
      return y:to("cpu"):to "float64", pullback(dy:to(device):to(dtype)):to("cpu"):to "float64", dy
    end
    local y, dx, dy = run(x.device, x.dtype, nil, ...)
    local right_y, right_dx = run("cpu", "float64", dy, ...)
    hop.assert_close(y, right_y, { rtol = 1e-5, atol = 1e-5 })
    hop.assert_close(dx, right_dx, { rtol = 1e-5, atol = 1e-5 })
  end

  before_each(function()
    hop.seed(1)
  end)

  it("align many boxes that overlap, leave the image or are inside out", function()
    local corners = hop.rand({ 300, 2 }) * 24 - 4
    local images, far = (hop.rand({ 300, 1 }) * 2):floor(), corners + hop.rand({ 300, 2 }) * 12 - 1
    local boxes = hop.concat({ images, corners, far }, { axis = 1 })
    agrees(extra.roi_align, hop.randn({ 2, 2, 19, 15 }), boxes, { 3, 2 })
    local o = { sampling_ratio = 3, aligned = true, spatial_scale = 0.7 }
    agrees(extra.roi_align, hop.randn({ 2, 67, 3, 4 }), boxes:slice(0, 0, 9), 2, o)
    agrees(extra.roi_align, hop.randn({ 1, 2, 3, 4 }), hop.zeros({ 0, 5 }), 2)
    local large = hop.tensor({ { 0, -3, 0.5, 27, 21 } }) -- bins of many pixels, and many bins
    for _, size in ipairs({ { 1, 2 }, { 2, 300 }, { 300, 1 } }) do
      agrees(extra.roi_align, hop.randn({ 1, 2, 20, 23 }), large, size)
    end
  end)

  it("align a box of any size inside hop.compile, and refuse an image outside the batch", function()
    local align, x = hop.compile(extra.roi_align), hop.ones({ 1, 1, 2, 2 })
    expect.values({ { { { 1 / 64 } } } }, align(x, hop.tensor({ { 0, 0, 0, 16, 16 } }), 1))
    assert.error_matches(function()
      align(x, hop.tensor({ { 1, 0, 0, 1, 1 } }), 1):item()
    end, "roi_align: index 1 is out of range")
  end)

  it("pool windows that overlap, have ties and cross the bands of a plane", function()
    local x, samples = hop.randn({ 1, 2, 110, 41 }):round(), (hop.rand({ 1, 2, 2 }) * 8):floor() / 8
    agrees(extra.fractional_max_pool, x, { 3, 2 }, { 108, 17 }, samples + 1 / 64)
    agrees(extra.fractional_max_pool, x[":, :, :21, :20"], { 3, 2 }, { 18, 17 }, samples + 1 / 64)
  end)

  it("compare each class with those listed, up to the first -1", function()
    local target = hop.tensor(
      { { 3, 0, -1, 1 }, { -1, 2, 2, 2 }, { 1, 1, 2, 0 } },
      { dtype = "int64" }
    )
    agrees(extra.multilabel_margin_loss, hop.randn({ 3, 4 }), target, { reduction = "none" })
    assert.error_matches(function()
      extra.multilabel_margin_loss(hop.randn({ 3, 4 }), target - 1):item()
    end, "index %-2 is out of range")
  end)

  it("measure pairs one by one and in tiles", function()
    agrees(extra.pdist, hop.randn({ 7, 40 }):gather({ 0, 1, 2, 3, 1, 5, 6 }))
    agrees(extra.pdist, hop.randn({ 5, 3 }):round(), { p = 1 })
    agrees(extra.pdist, hop.randn({ 270, 2 }))
    agrees(extra.pdist, hop.randn({ 3, 1100 }))
    agrees(extra.pdist, hop.randn({ 6, 4 }):round(), { p = 1.5 })
    local x = hop.randn({ 257, 33 })
    hop.assert_close(extra.pdist(x):to "cpu", extra.pdist(x:to "cpu"))
  end)
end)
