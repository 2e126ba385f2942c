local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local op = require "hop.op"
local tensors = require "spec.support.tensors"

local T = hop.tensor

---x squared, with a backward that is `dx` where it should be 2x times dy.
local function square(dx, changes)
  local record = changes or {}
  record.name, record.inputs = "square", { "x" }
  function record.forward(x)
    return x * x
  end
  function record.backward(dy, saved)
    return dx(dy, saved.inputs[1])
  end
  return hop.op(record)
end

local function right(dy, x)
  return dy * x * 2
end

local function passes(...)
  assert.same({ true }, { hop.gradcheck(...) })
end

local function fails(kind, fragment, ...)
  local passed, message, found = hop.gradcheck(...)
  assert.same({ false, kind }, { passed, found }, message)
  assert.matches(fragment, message, 1, true)
end

describe("hop.gradcheck", function()
  local device = hop.device()

  tensors.on_cpu(setup, teardown)
  teardown(function()
    op.records.square, op.functions.square = nil, nil
  end)
  before_each(function()
    hop.seed(0)
  end)

  for _, fast in ipairs({ false, true }) do
    describe(fast and "along random directions" or "in full", function()
      local o, second = { fast = fast }, { fast = fast, order = 2 }

      it("passes right gradients of nested inputs and several results", function()
        passes(function(p, indices, by)
          local rows = p.table:gather(indices)
          return (rows * p.scale):tanh():amax({ axes = 0 }), { rows["::2"] / by }, hop.lt(rows, 0)
        end, { { table = hop.randn({ 4, 3 }), scale = hop.randn({ 3 }) }, { 2, 0, 3 }, 7 }, second)
      end)

      it("passes large, steep, infinite, empty and narrow results", function()
        passes(square(right), { T({ 1e6, -3e4, 0 }) }, o)
        passes(hop.log, { T({ 1e-4, 1 }) }, o)
        passes(hop.pad, { T({ 1 }), { { 1, 0 } }, { value = -math.huge } }, second)
        passes(hop.exp, { hop.ones({ 0, 2 }) }, second)
        for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
          passes(function(x)
            return x:sin():to(dtype)
          end, { hop.randn({ 20 }) }, o)
        end
      end)

      it("passes a function that is steep near 0, or whose input is vast", function()
        local wide = { dtype = "float64" }
        passes(hop.log, { T({ 3e-6, 1e-9, 2 }, wide) }, o)
        passes(hop.div, { 1, T({ -1e-8, 1e-30 }, wide) }, o)
        passes(hop.sub, { T({ 1e13 }, wide), 1e13 }, o)
        fails("mismatch", "input 1", square(hop.mul), { T({ 1e13 }, wide) }, o)
      end)

      it("passes a function that meets narrower floats on the way", function()
        for _, dtype in ipairs({ "float32", "bfloat16" }) do
          local data = hop.randn({ 50 }, { dtype = dtype })
          local function through(f)
            return function(x)
              return f(x:to(dtype)):to("float64"):sum()
            end
          end
          passes(function(gain)
            return (data * gain):tanh():mean()
          end, { T(0.7) }, second)
          passes(through(square(right)), { data }, o)
          fails("mismatch", "input 1", through(square(hop.mul)), { data }, o)
        end
      end)

      it("passes a narrow op whose rounding puts an input on a kink", function()
        local function cap(x)
          return x:minimum(1)
        end
        local capped = hop.op({
          name = "square",
          inputs = { "x" },
          dtypes = { "bfloat16" },
          forward = cap,
          reference = cap,
          backward = function(dy, saved)
            return hop.where(saved.inputs[1]:le(1), dy, 0)
          end,
        })
        passes(capped, { T({ 0.5, 1.002, 3 }) }, o)
      end)

      it("finds a backward that is right only for some dy", function()
        for _, spoil in ipairs({
          hop.abs,
          function(dy)
            return dy:maximum(-1):minimum(1)
          end,
        }) do
          local wrong = square(function(dy, x)
            return right(spoil(dy), x)
          end)
          fails("mismatch", "input 1", wrong, { T(3) }, o)
        end
      end)

      it("finds a gradient of zeros, however small the right one is", function()
        local wrong = square(function(dy)
          return dy * 0
        end)
        fails("mismatch", "is 0 from the backward", function(x)
          return wrong(x) * 1e-9
        end, { T({ 1, 2 }) }, o)
      end)

      it("names the input, the index and both values", function()
        local wrong = square(function(dy, x)
          return dy * x * T({ { 2, 2 }, { 3, 2 } })
        end)
        local message =
          "result 1 at [1, 0] by input 2.w at [1, 0] is 9 from the backward, but 6 from"
        fails("mismatch", message, function(a, p)
          return wrong(p.w) + a
        end, { T(1), { w = T({ { 1, 2 }, { 3, 4 } }) } }, o)
      end)

      it("finds a gradient that is slightly off, misplaced, missing or NaN", function()
        for _, dx in ipairs({
          function(dy, x)
            return dy * x * 2.001
          end,
          function(dy, x)
            return dy:flip() * x * 2
          end,
          function() end,
          function(dy)
            return dy * (0 / 0)
          end,
        }) do
          fails("mismatch", "input 1 at [", square(dx), { T({ 1, 2, 3 }) }, o)
        end
      end)

      it("says that a tie, a corner, a jump or an edge is not differentiable", function()
        fails(
          "kink",
          "at [1] is 0 from the left and 1 from the right",
          hop.amax,
          { T({ 1, 7, 7 }) },
          o
        )
        fails("kink", "not differentiable", hop.amin, { T({ 2, 2, 2 }) }, o)
        fails("kink", "-1 from the left and 1 from the right", hop.abs, { T({ 1, 0 }) }, o)
        fails("kink", "not differentiable", hop.sqrt, { T({ 1, 0 }) }, o)
        fails("kink", "not differentiable", function(x)
          return hop.where(hop.lt(x, 1), x, x + 1)
        end, { T(1) }, o)
      end)

      it("passes a point that is only near a kink", function()
        passes(hop.abs, { T({ 1, 2e-7 }) }, o)
      end)

      it("checks the second order only on request", function()
        local flat = square(function(dy, x)
          return dy * x:stop_gradient() * 2
        end)
        passes(flat, { T({ 1, 2 }) }, o)
        fails(
          "mismatch",
          "the gradient of input 1 at [0] by input 1 at [0]",
          flat,
          { T({ 1, 2 }) },
          second
        )
      end)

      it("takes differences on the reference of an op that has no float64", function()
        for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
          local function check(dx)
            local narrow = square(dx, {
              dtypes = { dtype },
              reference = function(x)
                assert.equal("float64", x.dtype)
                return x * x
              end,
            })
            return function(x)
              return narrow(x:sin()) + x
            end,
              { hop.randn({ 9 }) },
              second
          end
          passes(check(right))
          fails("mismatch", "input 1", check(hop.mul))
        end
        local lacking = square(right, { dtypes = { "float32" } })
        expect.refuses("gradcheck", "square has neither float64 nor a reference", lacking, { T(1) })
        expect.refusal("square", "must be float32, got float64", lacking, T(1):to "float64")
      end)
    end)
  end

  it("finds one wrong element among many, in few calls", function()
    local factors, calls = hop.full({ 100, 200 }, 2), 0
    factors["63, 199"] = 0
    local wrong = square(function(dy, x)
      return dy * x * factors
    end)
    fails("mismatch", "input 1 at [63, 199] is 0 from the backward, but 2 from", function(x)
      calls = calls + 1
      return wrong(x):sum()
    end, { hop.ones({ 100, 200 }) })
    assert.is_true(calls < 200)
  end)

  it("finds one wrong element among many of 16 bits", function()
    for _, case in ipairs({ { 2000, 1234, 3 }, { 60000, 31234, 0 } }) do
      local count, place, factor = table.unpack(case)
      local factors = hop.full({ count }, 2, { dtype = "bfloat16" })
      factors:select(0, place):fill(factor)
      local wrong = square(function(dy, x)
        return dy * x * factors
      end, {
        dtypes = { "bfloat16" },
        reference = function(x)
          return x * x
        end,
      })
      fails("mismatch", ("input 1 at [%d]"):format(place), wrong, { hop.rand({ count }) + 1 })
    end
  end)

  it("leaves a compiled function's casts as they were", function()
    local narrowed, x =
      hop.compile(function(t)
        return (t * t):to "float32"
      end), T({ 1, 2 }, { dtype = "float64" })
    passes(narrowed, { x })
    assert.equal("float32", narrowed(x).dtype)
  end)

  it("leaves its inputs and the random sequence as they were", function()
    local x, expected = T({ 1, 2 }, { dtype = "float64" }), hop.rand({}):item()
    hop.seed(0)
    passes(hop.exp, { x }, { fast = true, order = 2, seed = 5 })
    assert.same({ expected, { 1, 2 } }, { hop.rand({}):item(), x:totable() })
  end)

  it("works on the default device", function()
    passes(hop.trace, { hop.ones({ 2, 2 }, { device = device }) }, { order = 2 })
  end)

  it("refuses to take more than 2^24 derivatives one by one", function()
    local _, message = pcall(hop.gradcheck, hop.neg, { hop.zeros({ 4097 }) }, { fast = false })
    assert.matches("at most 2^24 derivatives, got 4097 by 4097", message, 1, true)
  end)

  it("refuses what it cannot check", function()
    local x = T({ 1 })
    expect.refuses("gradcheck", "inputs must be a list, got a tensor", hop.exp, x)
    expect.refuses("gradcheck", 'a list, got the key "x"', hop.exp, { x = x })
    expect.refuses("gradcheck", "must hold a float tensor", hop.exp, { hop.arange(2) })
    expect.refuses("gradcheck", "must return a float tensor, got bool", hop.isnan, { x })
    expect.refuses("gradcheck", 'unknown option "step"', hop.exp, { x }, { step = 1 })
    expect.refuses("gradcheck", "order must be 1 or 2, got 3", hop.exp, { x }, { order = 3 })
    expect.refuses("gradcheck", "eps must be a number above 0, got 0", hop.exp, { x }, { eps = 0 })
    expect.refuses("gradcheck", "5000 by 5000", hop.exp, { hop.ones({ 5000 }) }, { fast = false })
    expect.refuses("gradcheck", "different results for the same inputs", function(t)
      return t * hop.rand({})
    end, { x })
  end)
end)

describe("the example", function()
  local function run(name)
    local result = host.run(host.hopsh .. " --device cpu scripts/examples/" .. name)
    assert.same({ 0, "" }, { result.status, result.stderr })
    return result.stdout
  end

  it("gradient_check.lua passes a right backward, and catches a wrong one and a tie", function()
    assert.matches(
      "^right: true\n.*wrong: false.*from differences\n.*not differentiable",
      run "gradient_check.lua"
    )
  end)

  it("train_embedding.lua brings its loss down", function()
    local first, last = run("train_embedding.lua"):match "loss ([%d.]+).*loss ([%d.]+)"
    assert.is_true(tonumber(last) < tonumber(first) / 10)
  end)
end)
