local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"

local function short(expression, ...)
  return hop.kernel({ name = "short", args = { ... }, expression = expression })
end

describe("the short form of hop.kernel", function()
  it("broadcasts views in one launch", function()
    local k = short("where(gt(x, y), x * x, y - 1)", "x", "y")
    local x, y = hop.tensor({ 1, 2, 3 }):flip(0), hop.tensor({ { 0 }, { 2 } })
    local before = core.launches()
    expect.values({ { 9.0, 4.0, 1.0 }, { 9.0, 1.0, 1.0 } }, k(x, y))
    if host.on_gpu then
      assert.equal(1, core.launches() - before)
    end
  end)

  it("reduces along the axes of a call, and gives several results", function()
    local k, x = short("sqrt(sum(x * x, o)), amax(x)", "x"), hop.tensor({ { 3, 4 }, { 4, 3 } })
    local norms, greatest = k(x, { axes = 0, keepdims = true })
    expect.values({ { 5.0, 5.0 } }, norms)
    expect.values(4.0, greatest)
  end)

  it("traces once for all the values of a number", function()
    local compile, traces = hop.compile, 0
    finally(function()
      hop.compile = compile
    end)
    function hop.compile(f)
      return compile(function(...)
        traces = traces + 1
        return f(...)
      end)
    end
    local k, x = short("x * a", "x", "a"), hop.tensor({ 1 }, { dtype = "float64" })
    for _, a in ipairs({ 0.1, -2.5, 1e300 }) do
      expect.values({ a }, k(x, a), "float64")
    end
    assert.equal(1, traces)
  end)

  it("promotes as the ops do, and rounds 16-bit floats once", function()
    local k, whole = short("x + a - x", "x", "a"), hop.tensor({ 256 }, { dtype = "int32" })
    expect.values({ 1 }, k(whole, 1), "int32")
    expect.values({ 0.5 }, k(whole, 0.5), "float32")
    expect.values({ 0.5 }, k(whole:to "bfloat16", 0.5), "bfloat16")
  end)

  it("can be differentiated", function()
    local k = short("sum(x ^ 2 * a)", "x", "a")
    expect.values({ 3.0, 6.0 }, hop.grad(k)(hop.tensor({ 1, 2 }), 1.5))
  end)

  it("sees nothing but its arguments and hop's functions, and points to the line", function()
    local x, line = hop.zeros({ 1 }), debug.getinfo(1, "l").currentline
    local k = short("x + os.time()", "x")
    expect.refusal("short", ('expression_spec.lua:%d: unknown name "os"'):format(line + 1), k, x)
    expect.refusal("short", "expression_spec.lua:" .. line + 3, short, "x +* 2", "x")
  end)

  it("refuses wrong arguments", function()
    local k, x = short("x + a", "x", "a"), hop.zeros({ 2 })
    expect.refusal("short", 'a must be a tensor or a number, got "1"', k, x, "1")
    expect.refusal("short", "one argument at least must be a tensor", k, 1, 1)
    expect.refusal("short", 'unknown option "axes"', k, x, x, { axes = 0 })
    expect.refusal("short", "takes at most 3 arguments, got 4", k, x, x, {}, 1)
    expect.refusal("short", "[3]", k, x, hop.zeros({ 3 }))
    expect.refusal("short", "must give tensors, got 3", short("1 + 2", "x"), x)
    expect.refusal("kernel", 'got "x) --"', short, "x", "x) --")
  end)
end)
