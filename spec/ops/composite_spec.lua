-- How a composite op is traced, kept and replayed.
local Folder = require "spec.support.folder"
local core = require "hop.core"
local expect = require "spec.support.expect"
local hop = require "hop"
local host = require "spec.support.host"
local tensors = require "spec.support.tensors"

local function by_hand(x, axis)
  local e = (x - x:amax({ axes = axis, keepdims = true })):exp()
  return e / e:sum({ axes = axis, keepdims = true })
end

describe("a composite op", function()
  it("reads each call's own values", function()
    for scale = 1, 3 do
      local x = hop.randn({ 3, 5 }) * scale
      hop.assert_close(x:softmax(), by_hand(x, -1))
    end
  end)

  it("tells apart calls that differ in a layout, a dtype or an option alone", function()
    local store = hop.randn({ 17 })
    local square = store[":16"]:reshape({ 4, 4 })
    local shifted = store["1:"]:reshape({ 4, 4 })
    for _, x in ipairs({ square, shifted, square:transpose(0, 1), square:to "float64" }) do
      for axis = 0, 1 do
        hop.assert_close(x:softmax({ axis = axis }), by_hand(x, axis))
      end
    end
  end)

  it("tells one tensor given twice from two of one layout", function()
    local x, a, b = hop.tensor({ 0, 2 }), hop.tensor({ 3, 4 }), hop.tensor({ 10, 20 })
    expect.values({ 0, 8 }, x:layer_norm(a, a, { eps = 0 }))
    expect.values({ 7, 24 }, x:layer_norm(a, b, { eps = 0 }))
    expect.values({ 0, 40 }, x:layer_norm(b, b, { eps = 0 }))
  end)

  it("writes to out alone, and checks it at every call", function()
    local x, rows = hop.zeros({ 2 }), hop.zeros({ 2, 4 })
    local out = rows["1, ::2"]
    assert.equal(out, x:softmax({ out = out }))
    expect.values({ { 0, 0, 0, 0 }, { 0.5, 0, 0.5, 0 } }, rows)
    expect.refuses("softmax", "out overlaps x", rows["1, :2"], { out = out })
  end)

  it("lets a pullback notice that it has written over a saved input", function()
    local x = hop.ones({ 2 })
    local _, pullback = hop.vjp(hop.sin, x)
    hop.zeros({ 2 }):softmax({ out = x })
    assert.error_matches(function()
      pullback(hop.ones({ 2 }))
    end, "was changed")
  end)

  it("joins the trace of a compiled function, out and all", function()
    local compiled = hop.compile(function(x, out)
      (x * 2):softmax({ out = out })
    end)
    local x, out = hop.randn({ 3, 8 }), hop.empty({ 3, 8 })
    compiled(x, out)
    local before = core.launches()
    compiled(x, out)
    assert.is_true(not host.on_gpu or core.launches() - before == 1)
    hop.assert_close(out, by_hand(x * 2, -1))
  end)

  it("is differentiated to the third order", function()
    local on_cpu = { dtype = "float64", device = "cpu" }
    hop.seed(0)
    local x, mix = hop.randn({ 3, 4 }, on_cpu), hop.randn({ 3, 4 }, on_cpu)
    local classes = hop.tensor({ 1, -100, 3 }, { dtype = "int64", device = "cpu" })
    local options = { weight = hop.rand({ 4 }, on_cpu) + 0.5, label_smoothing = 0.25 }
    local function slope_of(f)
      return hop.grad(function(v)
        return (f(v) * mix):sum()
      end)
    end
    local first = slope_of(function(v)
      local losses = v:cross_entropy(classes, options) * v:cross_entropy(v:softmax())
      return v:layer_norm(v["0"], v["1"]):log_softmax({ axis = 0 }) * losses
    end)
    assert(hop.gradcheck(first, { x }))
    assert(hop.gradcheck(slope_of(first), { x }))
  end)

  it("holds no tensor memory between calls", function()
    local before = expect.live_bytes()
    tensors.counting({ 9, 11 }):softmax({ axis = 0 })
    assert.equal(before, expect.live_bytes())
  end)

  it("stays right when there are more shapes than it keeps", function()
    local zeros = hop.zeros({ 700 }, { device = "cpu", dtype = "float64" })
    for _ = 1, 2 do
      for length = 1, 700 do
        assert.equal(1 / length, zeros:slice(0, 0, length):softmax():at(-1))
      end
    end
  end)

  if host.on_gpu then
    it("takes one launch along the last axis", function()
      local x, weight, out = hop.ones({ 8, 64 }), hop.ones({ 64 }), hop.empty({ 8, 64 })
      local before = core.launches()
      x:softmax()
      x:layer_norm(weight, weight, { out = out })
      x:cross_entropy(x, { reduction = "none" })
      assert.equal(3, core.launches() - before)
    end)

    it("compiles no kernel for a new shape of a kind that it has met #hopsh", function()
      local folder = Folder.for_test(finally)
      local function kernels_after(rows)
        local script = ("for _, n in ipairs {%s} do hop.empty { n, 64 }:softmax() end"):format(rows)
        local command = "XDG_CACHE_HOME=%s %s -e %s"
        assert.equal(
          0,
          host.run(command:format(folder.root, host.hopsh, host.quote(script))).status
        )
        return tonumber(folder:run "find . -type f | wc -l")
      end
      local first = kernels_after "9"
      assert.is_true(first > 0)
      assert.equal(first, kernels_after "10, 11, 13")
    end)
  end
end)
