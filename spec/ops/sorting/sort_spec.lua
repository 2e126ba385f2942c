local draw = require "spec.support.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local properties = require "spec.support.properties"
local tensors = require "spec.support.tensors"

local NAN, INF = 0 / 0, math.huge

local function indices(_, second)
  return second
end

describe("a sort", function()
  it("is stable in both directions, with any NaN greatest and the zeros equal", function()
    local x = hop.tensor({ 1, -NAN, INF, -INF, 0, -0.0, 0, NAN, -1 })
    expect.values({ 3, 8, 4, 5, 6, 0, 2, 1, 7 }, x:argsort(), "int64")
    expect.values({ 1, 7, 2, 0, 4, 5, 6, 8, 3 }, x:argsort({ descending = true }))
    expect.values({ 1, 7 }, indices(x:topk(2)))
    expect.values(7, indices(x:kthvalue(9)))
    expect.values(1, indices(x:median()))
    assert.equal(-INF, 1 / x:sort():at(3))
  end)

  it("tells apart int64 values that a float64 does not", function()
    local large = hop.tensor({ 1, 0, 2 }, { dtype = "int64" }) + (1 << 62)
    expect.values({ 4, 3, 1, 2, 0 }, hop.concat({ large:flip(), -large["1:"] }):argsort())
  end)

  it("runs in a compiled function, on new values at each call", function()
    local spread = hop.compile(function(x)
      local best, where = (-x):topk(2, { axis = 0 })
      return best["0"] - best["1"], where
    end)
    expect.values({ 1, 4 }, (spread(hop.tensor({ { 1, 9 }, { 2, 0 }, { 3, 4 } }))))
    expect.values(
      { { 2, 0 }, { 1, 2 } },
      indices(spread(hop.tensor({ { 7, 0 }, { 5, 9 }, { 3, 4 } })))
    )
  end)
end)

describe("the gradient of a sort", function()
  tensors.on_cpu_when_quick(setup, teardown)

  it("goes to the elements that were taken", function()
    local x = hop.tensor({ { 4, 1 }, { 4, 3 }, { 2, 5 } })
    local dx = hop.grad(function(t)
      return t:topk(1, { axis = 0 }):sum() + 10 * t:median({ axis = 0 }):sum()
    end)(x)
    expect.values({ { 11, 0 }, { 0, 10 }, { 0, 1 } }, dx)
  end)

  it("has a gradient itself", function()
    local function f(t)
      return t:sort({ axis = 0 }) ^ 2 * t:kthvalue(2, { keepdims = true }) * t:topk(1) ^ 2
    end
    local x = tensors.of("float64", { { 3, -1, 2 }, { 0.5, 4, 1 } })
    assert(hop.gradcheck(f, { x }, { order = 2 }))
  end)
end)

describe("sort_backward", function()
  it("adds at an index that repeats, and leaves zeros at the others", function()
    expect.values({ 2, 0, 5 }, hop.sort_backward(hop.tensor({ 1, 2, 4 }), { 2, 0, -1 }, { 3 }))
  end)

  it("refuses an index out of range, and shapes that disagree", function()
    local dy, picks = hop.ones({ 2 }), tensors.of("int64", { 0, 5 })
    expect.refuses("sort_backward", "index 5 is out of range", dy, picks, { 5 })
    expect.refuses("sort_backward", "index 5 is out", dy, picks, { 5 }, { from_forward = true })
    expect.refuses("sort_backward", "dy must have shape [1]", dy, picks, { 1 })
    expect.refuses("sort_backward", "indices must have shape [2]", dy, picks[":1"], { 6 })
  end)
end)

-- On the test runtime, spec/gpu/cases/sorting.lua has the long rows.
describe("a long row", function()
  tensors.on_cpu_when_quick(setup, teardown)

  local length = host.sanitized and 70001 or 140001
  local KEYS = {
    random = function()
      return hop.randn({ length })
    end,
    ["random float64"] = function()
      return hop.randn({ length }, { dtype = "float64" })
    end,
    ["nearly equal"] = function()
      return 1 + hop.randn({ length }) * 1e-6
    end,
    ["clustered int64"] = function()
      local function below(bound)
        return hop.randint(0, bound, { length }, { dtype = "int64" })
      end
      return below(2) * (1 << 62) + below(3) * (1 << 33) + below(50)
    end,
    equal = function()
      return hop.ones({ length }, { dtype = "bfloat16" })
    end,
    reversed = function()
      return -hop.arange(length)
    end,
  }

  for kind, make in pairs(KEYS) do
    it(("of %s keys is sorted, and selections agree with that"):format(kind), function()
      local x = make()
      local values, order = x:sort()
      assert.is_true(x:gather(order):eq(values):all():item())
      local is_tie = values[":-1"]:eq(values["1:"])
      local rises = hop.where(is_tie, order[":-1"]:lt(order["1:"]), values[":-1"]:lt(values["1:"]))
      assert.is_true(rises:all():item())
      for _, k in ipairs({ 1, 7, 50, 9000, 30000, length }) do
        assert.equal(order:at(k - 1), indices(x:kthvalue(k)):item())
        local least = indices(x:topk(k, { largest = false }))
        assert.is_true(least:eq(order:slice(0, 0, k)):all():item())
      end
    end)
  end
end)

describe("searchsorted", function()
  it("compares in a dtype that holds both", function()
    local edges = tensors.of("uint8", { 1, 3, 3, 255 })
    expect.values({ 1, 1, 3 }, hop.searchsorted(edges, hop.tensor({ 2.5, 3, 3.5 })), "int64")
    expect.values(4, hop.searchsorted(edges, tensors.of("int64", 256)))
  end)

  it("gives each row its own values", function()
    local rows, values =
      hop.tensor({ { 1, 3, 3 }, { 2, NAN, NAN } }), hop.tensor({ { 3 }, { NAN } })
    expect.values({ { 1 }, { 1 } }, hop.searchsorted(rows, values))
    expect.values({ { 3 }, { 3 } }, hop.searchsorted(rows, values, { right = true }))
  end)
end)

local function sampler(option, takes_k)
  return function(random)
    local shape = draw.shape(random, { rank = 1, length = 1 })
    local axis = draw.integer(random, 1, #shape)
    local sample = { x = shape, axis = draw.either_end(random, axis - 1, #shape) }
    sample[option] = draw.one_of(random, true, false)
    sample.k = takes_k and draw.integer(random, 1, shape[axis]) or nil
    return sample
  end
end

properties.hold("sort", sampler "descending")
properties.hold("argsort", sampler "descending")
properties.hold("topk", sampler("largest", true))
properties.hold("kthvalue", sampler("keepdims", true))
properties.hold("median", sampler "keepdims")

properties.hold("searchsorted", function(random)
  local row = { draw.length(random, 1), values = {} }
  for i = 1, row[1] do
    row.values[i] = math.min((row.values[i - 1] or 0) + draw.integer(random, 0, 1), 100)
  end
  local values = draw.shape(random, {})
  values.among = { 0, 1, 2, 3, 5, 9 }
  return { sorted = row, values = values, right = draw.one_of(random, true, false) }
end)
