-- Rare values that a short random search may miss, each with the result that it must give.
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"

local function endless(list, filler)
  return setmetatable(list, {
    __index = function()
      return filler
    end,
  })
end

local function doubled(depth, item)
  for _ = 1, depth do
    item = { item, item }
  end
  return item
end

describe("a table with countless paths through it", function()
  it("is walked once if it holds no float tensor", function()
    local _, pullback = hop.vjp(function(x)
      return x * 3
    end, hop.ones({}), doubled(60, 1))
    expect.values(3, (pullback(hop.ones({}))))
  end)

  it("is refused as data, even with no elements", function()
    local rows = {}
    for _ = 1, 5 do
      local level = {}
      for i = 1, 1000 do
        level[i] = rows
      end
      rows = level
    end
    expect.refuses("tensor", "too many empty rows", rows)
  end)
end)

describe("a list whose metatable gives entries without end", function()
  it("is refused where Lua would walk it", function()
    local message = "its metatable changes its length"
    expect.refuses("op", message, { name = "a", inputs = endless({ "x" }, "x"), forward = print })
    local spec = { name = "k", args = { "out y" }, source = "", params = { N = endless({ 1 }, 1) } }
    expect.refuses("kernel", "N must be a list", spec)
    assert.error_matches(function()
      hop.vjp(function(x)
        return hop.stack(endless({ x }, x))
      end, hop.ones({}))
    end, message)
  end)

  it("means the same to a built-in backward as to its forward", function()
    local _, pullback = hop.vjp(function(x)
      return x:permute(endless({ 1, 0 }, 1))
    end, hop.ones({ 1, 2 }))
    expect.values({ { 3, 4 } }, (pullback(hop.tensor({ { 3 }, { 4 } }))))
  end)
end)

describe("an integer past 2^53", function()
  it("shows in a shape", function()
    local t = hop.zeros({ 0, 2 ^ 58 })
    assert.matches("shape=[0, 288230376151711744]", tostring(t), 1, true)
    assert.matches(
      "shape [0, 288230376151711744]",
      select(
        2,
        pcall(function()
          return t["0, 0, 0"]
        end)
      ),
      1,
      true
    )
  end)

  it("shows in a failed comparison", function()
    local t = hop.zeros({}, { dtype = "int64" })
    expect.refuses("assert_close", "is 0, expected 4611686018427387904", t, 2 ^ 62)
  end)
end)

describe("hop.core", function()
  local programs = core.programs

  it("runs a program only when built, and on the layouts that were traced", function()
    local x = hop.ones({ 4 })
    local program = programs.record(function()
      programs.add_result(programs.add_argument(x) + 1)
    end, "lua/hop/")
    expect.refusal("compile", "has not been built", programs.run, program, { x })
    programs.build(program, 1)
    expect.refusal("compile", "built already", programs.build, program, 1)
    expect.refusal("compile", "not laid out", programs.run, program, { hop.ones({ 1 }) })
    expect.values({ 2, 2, 2, 2 }, programs.run(program, { x }))
  end)

  it("stands a tensor's finalizer being called again and again", function()
    local t = hop.ones({})
    for _ = 1, 3 do
      core.tensor_metatable.__gc(t)
    end
    expect.refuses("sum", "has been freed", t)
  end)

  it("calls no address but a library's function", function()
    local x = hop.ones({ 4 }, { device = "cpu" })
    local _, address = core.storage_version(x)
    assert.error_matches(function()
      core.kernels.call_entry({ "k", "w", "y" }, { x }, {}, {}, address, false, "f")
    end, "hop.entry expected")
  end)

  it("launches no kernel on the CPU, or without a tensor", function()
    local x = hop.ones({ 4 }, { device = "cpu" })
    expect.refusal(
      "k",
      "needs a GPU",
      core.kernels.launch,
      { "k", "w", "y" },
      { x },
      nil,
      false,
      1,
      1
    )
    expect.refusal("k", "no tensor", core.kernels.classify, { "k", "i", "n" }, { 1 })
  end)
end)
