-- Kernels in hop.op, and the three ops in scripts/ops/.
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

describe("an op with kernels", function()
  local function marked(mark)
    return function(x)
      return hop.full(x.shape, mark, { device = x.device })
    end
  end

  local function longer_than(length)
    return function(x, o)
      return x:numel() > length + o.margin
    end
  end

  local function define(fall_back)
    return hop.op({
      name = "picky",
      inputs = { "x" },
      options = { margin = 0 },
      kernels = {
        { applicable = longer_than(2), forward = marked(1) },
        { applicable = longer_than(1), forward = marked(2), backward = marked(-2) },
      },
      forward = fall_back and marked(3),
      backward = fall_back and marked(-3),
    })
  end

  -- The marks of the forward and the backward that a call took.
  local function marks(f, length, device, o)
    local y, pullback = hop.vjp(function(x)
      return f(x, o)
    end, hop.zeros({ length }, { device = device }))
    return { y:at(0), pullback(y):at(0) }
  end

  it("takes the first that applies, in each direction", function()
    local picky = define()
    assert.same({ 1, -2 }, marks(picky, 3))
    assert.same({ 2, -2 }, marks(picky, 3, nil, { margin = 1 }))
    expect.refusal("picky", "no kernel applies", picky, hop.zeros({ 1 }))
  end)

  it("falls back when none applies, and on the CPU", function()
    local picky = define(true)
    assert.same({ 3, -3 }, marks(picky, 1))
    assert.same({ 3, -3 }, marks(picky, 3, "cpu"))
    assert.same(host.on_gpu and { 1, -2 } or { 3, -3 }, marks(picky, 3))
  end)

  if host.on_gpu then
    it("fails a check on a small sample for a fault that only large work would meet", function()
      local k = hop.kernel({
        name = "first_lane_alone",
        args = { "in x", "out y" },
        elements = function(x)
          return x:numel()
        end,
        source = "y[thread_index() * LANES] = x[thread_index() * LANES];",
      })
      local function copy(x)
        return k(x, x.shape)
      end
      local function clone(x)
        return x:clone()
      end
      hop.op({ name = "faulty", inputs = { "x" }, forward = copy, reference = clone })
      local check = require("hop.check").sample
      assert.same({ true }, { check("faulty", { x = { 32 } }) })
      assert.matches("element %[1%]", select(2, check("faulty", { x = { 33 } })))
    end)
  end

  it("refuses a malformed list", function()
    for message, kernels in pairs({
      ["bad needs a forward"] = { { backward = print } },
      ["kernels must be a list"] = { forward = print },
      ["kernels[1] must be a table with a forward or a backward"] = { print },
      ['kernels[1] has the field "when"'] = { { forward = print, when = print } },
      ["kernels[1].applicable must be a function"] = { { forward = print, applicable = true } },
    }) do
      expect.refuses("op", message, { name = "bad", inputs = { "x" }, kernels = kernels })
    end
  end)
end)

describe("scripts/ops", function()
  local function forward_and_backward(name, x, dy, ...)
    local f, rest = dofile("scripts/ops/" .. name .. ".lua"), { ... }
    local y, pullback = hop.vjp(function(input)
      return f(input, table.unpack(rest))
    end, hop.tensor(x))
    return y, pullback(hop.tensor(dy))
  end

  it("has glu, whose second derivative comes from the fall-back", function()
    local y, dx = forward_and_backward("glu", { 3, 5, 0, math.log(3) }, { 2, 16 })
    local got = hop.concat({ y, dx }):totable()
    for i, expected in ipairs({ 1.5, 3.75, 1, 12, 1.5, 15 }) do
      assert.near(expected, got[i], 1e-5)
    end
    local glu = dofile "scripts/ops/glu.lua"
    local slope = hop.grad(function(x)
      return glu(x):sum()
    end)
    local curvature = hop.grad(function(x)
      return slope(x)["0"]
    end)
    assert.same({ 0, 0.25 }, curvature(hop.tensor({ 3, 0 })):totable())
  end)

  it("works inside hop.compile, backward too", function()
    local glu = dofile "scripts/ops/glu.lua"
    local step = hop.compile(hop.value_and_grad(function(x)
      return glu(x * 2):sum()
    end))
    for _, a in ipairs({ 3, 5 }) do
      local value, gradient = step(hop.tensor({ a, 0 }))
      assert.same({ a, { 1, a } }, { value:item(), gradient:totable() })
    end
  end)

  it("has masked_fill", function()
    local x, mask = { { 1, 2 }, { 3, 4 } }, hop.tensor({ 0, 1 }, { dtype = "bool" })
    local y, dx = forward_and_backward("masked_fill", x, x, mask, { value = 9 })
    assert.same({ { 1, 9 }, { 3, 9 } }, y:totable())
    assert.same({ { 1, 0 }, { 3, 0 } }, dx:totable())
  end)

  it("has reflection_pad", function()
    local dy = { { 1, 2, 4, 8, 16, 32 }, { 0, 0, 0, 0, 0, 0 }, { 64, 0, 0, 0, 0, 128 } }
    local x, pads = { { 1, 2, 3 }, { 4, 5, 6 } }, { { 1, 0 }, { 2, 1 } }
    local y, dx = forward_and_backward("reflection_pad", x, dy, pads)
    assert.same({ { 6, 5, 4, 5, 6, 5 }, { 3, 2, 1, 2, 3, 2 }, { 6, 5, 4, 5, 6, 5 } }, y:totable())
    assert.same({ { 0, 0, 0 }, { 4, 2 + 8 + 32 + 128, 1 + 16 + 64 } }, dx:totable())
  end)

  it("agrees with the fall-backs where a thread takes several lanes", function()
    local multiprocessors = core.device_properties(hop.device()).multiprocessors or 1
    hop.seed(1)
    -- Whole numbers, so that 16-bit sums are exact.
    local x = hop.randint(-8, 8, { 23 * multiprocessors, 3, 32 }, { device = "cpu" }):to "bfloat16"
    for name, last in pairs({
      glu = {},
      masked_fill = x["0, :, :"]:gt(0),
      reflection_pad = { { 0, 0 }, { 1, 2 }, { 3, 0 } },
    }) do
      local f = dofile("scripts/ops/" .. name .. ".lua")
      local function results(device, dtype)
        local y, pullback = hop.vjp(function(input)
          return f(input, hop.is_tensor(last) and last:to(device) or last)
        end, x:to(dtype):to(device))
        local dy = (hop.arange(y:numel(), { device = "cpu" }):sin() * 4):to "int32"
        local dx = pullback(dy:to(dtype):reshape(y.shape):to(device))
        return hop.concat({ y:to("cpu"):flatten(), dx:to("cpu"):flatten() }):to "bfloat16"
      end
      hop.assert_close(
        results(hop.device(), host.on_gpu and "bfloat16" or "float32"),
        results("cpu", "float64")
      )
    end
  end)

  for _, name in ipairs({ "glu", "masked_fill", "reflection_pad" }) do
    for _, command in ipairs({ "check", "gradcheck" }) do
      it(("has a %s that passes hopsh %s"):format(name, command), function()
        local is_thinned = host.quick or not host.on_gpu
        local line = "OMP_NUM_THREADS=1 %s %s --load scripts/ops/%s.lua --dtype float32"
          .. (is_thinned and " --device cpu --layout mixed" or "")
        local result = host.run(line:format(host.hopsh, command, name))
        assert.matches("1 passed, 0 failed", result.stdout .. result.stderr)
      end)
    end
  end
end)
