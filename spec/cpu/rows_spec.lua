-- Fused formulas against their steps, in each of the ways that the CPU cuts rows and strips.
local hop = require "hop"
local support = require "spec.compile.support"

local function randn(shape, dtype)
  return hop.randn(shape, { device = "cpu", dtype = dtype or "float64" })
end

local function assert_agrees(kernels, f, ...)
  assert.equal(kernels, (support.kernels(f, ...)))
  local expected, actual = { f(...) }, { hop.compile(f)(...) }
  for i, wanted in ipairs(expected) do
    hop.assert_close(actual[i], wanted, { rtol = 1e-11, atol = 1e-11 })
  end
end

local function softmax_along(axes)
  local along = { axes = axes, keepdims = true }
  return function(x)
    local e = (x - x:amax(along)):exp()
    local total = e:sum(along)
    return e / total, total:log()
  end
end

describe("rows on the CPU", function()
  before_each(function()
    hop.seed(1)
  end)

  for _, case in ipairs({
    { "that are turned", { 700, 7 }, 1 },
    { "shorter than a chunk", { 150, 60 }, 1 },
    { "packed end to end", { 70, 100 }, 1 },
    { "of a few strips", { 13, 777 }, 1 },
    { "of several boxes", { 3, 9001 }, 1 },
    { "whose last box is shorter than a chunk", { 8, 64 * 4096 + 5 }, 1 },
    { "that lie side by side", { 37, 1100 }, 0 },
    { "side by side in batches", { 3, 21, 70 }, 1 },
    { "on either side of the kept axis", { 90, 5, 49 }, { 0, 2 } },
    { "on either side of the kept axis, and long", { 9, 5, 700 }, { 0, 2 } },
  }) do
    it("run in one kernel: those " .. case[1], function()
      assert_agrees(1, softmax_along(case[3]), randn(case[2]))
    end)
  end

  it("take views with gaps, steps and repeats", function()
    local f, x = softmax_along(1), randn({ 9, 900 })
    assert_agrees(1, f, x[":, 3:700"])
    assert_agrees(1, f, x["::2, ::-3"])
    assert_agrees(1, f, x[":, 5:55"])
  end)

  it("sum columns while they have the rows", function()
    local function f(x, w)
      local scaled = x * (x * x):mean({ axes = 1, keepdims = true }):rsqrt()
      return scaled * w, scaled:sum({ axes = 0 }), x:sum({ axes = 0 })
    end
    for _, shape in ipairs({ { 300, 70 }, { 1100, 200 }, { 17, 4500 } }) do
      assert_agrees(1, f, randn(shape), randn({ shape[2] }))
    end
  end)

  it("are left in several kernels, which threads can share, if they are few and long", function()
    local f, x = softmax_along(1), randn({ 2, 140000 })
    assert.is_true(support.kernels(f, x) > 1)
    hop.assert_close((hop.compile(f)(x)), (f(x)))
  end)

  it("read every old value before they overwrite it", function()
    local function f(a, b)
      local centred, old = a - a:mean({ axes = 1, keepdims = true }), a * 1
      a:copy_from(centred * b)
      b:copy_from(old + centred)
    end
    for _, shape in ipairs({ { 5, 30 }, { 50, 70 }, { 7, 777 }, { 2, 5000 } }) do
      local a, b = randn(shape), randn(shape)
      local expected = { a * 1, b * 1 }
      f(table.unpack(expected))
      hop.compile(f)(a, b)
      hop.assert_close(a, expected[1])
      hop.assert_close(b, expected[2])
    end
  end)

  it("add a formula's own 16-bit sums in float64", function()
    local x = hop.ones({ 4, 256 }, { device = "cpu", dtype = "bfloat16" })
    x[":, 0"], x[":, 192"] = 2 ^ 40, -2 ^ 40
    local function f(a)
      return a * a:sum({ axes = 1, keepdims = true })
    end
    assert.equal(254, hop.compile(f)(x)["0, 1"]:item())
  end)

  it("give 16-bit norms and their gradients as float64 does, at any width", function()
    local function both_ways(op, dy, ...)
      local y, pullback = hop.vjp(op, ...)
      return { y, pullback(dy) }
    end
    local function by_groups(x, weight, bias)
      return (hop.group_norm(x, 2, weight, bias))
    end
    for _, case in ipairs({
      { hop.layer_norm, { 37, 64 + 16 + 15 } },
      { hop.layer_norm, { 130, 1100 } },
      { hop.batch_norm, { 70, 130 } },
      { by_groups, { 3, 6, 9, 9 } },
    }) do
      local op, shape = case[1], case[2]
      local narrow, wide = {}, {}
      for i, own in ipairs({ shape, shape, { shape[2] }, { shape[2] } }) do
        narrow[i] = randn(own, "float16")
        wide[i] = narrow[i]:to "float64"
      end
      local expected = both_ways(op, table.unpack(wide))
      for i, result in ipairs(both_ways(op, table.unpack(narrow))) do
        hop.assert_close(result:to "float64", expected[i], { rtol = 5e-4, atol = 2e-5 })
      end
    end
  end)

  it("are stored past the caches at any alignment", function()
    local function f(x)
      return x - x:amax({ axes = 1, keepdims = true })
    end
    local x = randn({ 1, 1001 }):expand({ 3200, 1001 }):contiguous()
    assert.is_true(hop.equal(hop.compile(f)(x), f(x)))
  end)
end)
