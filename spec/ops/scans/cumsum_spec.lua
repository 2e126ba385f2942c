local draw = require "spec.ops.scans.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local support = require "spec.compile.support"
local tensors = require "spec.support.tensors"

local of = tensors.of

describe("cumsum", function()
  it("goes either way, with or without each element itself", function()
    local x = hop.tensor({ { 1, 2, 4 }, { 8, 16, 32 } })
    expect.values({ { 1, 3, 7 }, { 8, 24, 56 } }, x:cumsum())
    expect.values(
      { { 8, 16, 32 }, { 0, 0, 0 } },
      x:cumsum({ axis = 0, reverse = true, exclusive = true })
    )
  end)

  it("follows a flipped view, into a flipped out", function()
    local out = hop.zeros({ 3 })
    hop.tensor({ 1, 2, 4 }):flip():cumsum({ out = out:flip() })
    expect.values({ 7, 6, 4 }, out)
  end)

  it("sums rows of each short length on the CPU, in both directions", function()
    for length = 1, 9 do
      local x = hop.randint(-9, 9, { 70, length }, { dtype = "int32", device = "cpu" })
      for _, options in ipairs({ {}, { reverse = true } }) do
        expect.values(x:cumsum(options):totable(), x:to("float32"):cumsum(options))
      end
    end
  end)

  it("counts bool in int64", function()
    expect.values(300, hop.ones({ 300 }, { dtype = "bool" }):cumsum()["-1"], "int64")
  end)

  it("rounds each float16 result once", function()
    expect.values({ 2048, 2048, 2050, 2052, 2052 }, of("float16", { 2048, 1, 1, 1, 1 }):cumsum())
  end)

  it("loses no term of a long float32 row beside a large one", function()
    local x = hop.full({ 100001 }, 2 ^ -10)
    x["0"] = 2 ^ 16 -- whose last place is 2^-7
    assert.near(2 ^ 16 + 100000 * 2 ^ -10, x:cumsum():at(-1), 2 ^ -5)
  end)

  it("takes more rows than one axis of a grid has", function()
    local y = hop.ones({ 70001, 4 }):cumsum()
    expect.values({ 1, 2, 3, 4 }, y["-1"])
    expect.values(700010, y:sum())
  end)

  it("gives the same bits each time, whatever the number of threads", function()
    local x, threads = hop.randn({ 3, 30011 }), hop.threads()
    finally(function()
      hop.set_threads(threads)
    end)
    hop.set_threads(1)
    local first = x:cumsum()
    hop.set_threads(3)
    assert.is_true(x:cumsum():eq(first):all():item())
  end)
end)

describe("a compiled cumsum", function()
  local x = tensors.counting({ 2, 4 }, "float32")

  local function agrees(f, ...)
    expect.values(f(...):totable(), hop.compile(f)(...))
  end

  it("takes in the work before it", function()
    local function f(t)
      return (t * t + 1):cumsum({ reverse = true })
    end
    agrees(f, x)
    assert.matches("cumsum%(v%d, reverse%).*\n1 kernel ", support.explanation(f, x))
  end)

  it("keeps its order over a flip, a reshape and a broadcast", function()
    agrees(function(t)
      return (t:flip() * t["0"]):flatten():cumsum():flip() - t:flatten()
    end, x)
  end)

  it("stays apart from a scan or a fold along another axis", function()
    agrees(function(t)
      local square = t[":, :2"]
      return square:cumsum():cumsum({ axis = 0 }) / square:sum({ axes = 1, keepdims = true })
    end, x + 1)
  end)

  it("may overwrite its input", function()
    local t = hop.ones({ 2, 4 })
    hop.compile(function(u)
      u:copy_from(u:cumsum({ reverse = true }))
    end)(t)
    expect.values({ { 4, 3, 2, 1 }, { 4, 3, 2, 1 } }, t)
  end)
end)

properties.hold("cumsum", function(random)
  return draw(random, "reverse", "exclusive")
end)
