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

  it("means by numbers and booleans what Lua and the ops do", function()
    local function case(expression, dtype, x, s, expected, expected_dtype)
      local k = short(expression, "x", "s")
      expect.values(
        expected,
        k(hop.tensor(x, { dtype = dtype, device = "cpu" }), s),
        expected_dtype or dtype
      )
    end
    case("x * 2 ^ -s", "float32", 8, 3, 1.0)
    case("x / s ^ 6", "float64", 1e24, 10000, 1.0)
    case("s and x or -x", "int32", 1, false, -1)
    case("x * (s == 1 and 2 or 3)", "int32", 1, 1, 2)
    case("x * (1 / s)", "float64", 1, 3, 1 / 3)
    case(
      "eq(x, s)",
      "float16",
      0.1,
      0.1,
      hop.tensor(0.1, { dtype = "float16", device = "cpu" }):eq(0.1):item(),
      "bool"
    )
    case("x + s", "int64", 1, 2, 3)
    case("x + s", "bfloat16", 1, 0.5, 1.5)
    case("x * sqrt(s / pi)", "float64", 1, 2, math.sqrt(2 / math.pi))
    case("x * sqrt(s)", "float64", 1, 2, math.sqrt(2))
    case("x * maximum(abs(s), 2)", "int32", 1, -3, 3)
    case("x * where(gt(s, 0), 2, 3)", "int32", 1, -1, 3)
    local bytes = hop.zeros({ 1 }, { dtype = "uint8" })
    expect.refusal("short", "300", short("minimum(x, s)", "x", "s"), bytes, 300)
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
    expect.refusal("short", "must give tensors, got 2", k, 1, 1)
    expect.refusal("short", 'unknown option "axes"; there are none', k, x, x, { axes = 0 })
    expect.refusal("short", "takes at most 3 arguments, got 4", k, x, x, {}, 1)
    expect.refusal("short", "[3]", k, x, hop.zeros({ 3 }))
    expect.refusal("short", "must give tensors, got 3", short("1 + 2", "x"), x)
    expect.refusal("kernel", '"o" is reserved', short, "o", "o")
    expect.refusal("kernel", 'got "x) --"', short, "x", "x) --")
  end)
end)
