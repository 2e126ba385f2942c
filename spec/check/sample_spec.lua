-- The checker must catch each kind of wrong op, or the specs built on it prove nothing.
local check = require "hop.check"
local expect = require "spec.support.expect"
local hop = require "hop"
local layouts = require "hop.check.layouts"
local records = require("hop.ops").records
local values = require "hop.check.values"

local PADDED = { x = { 3, 5 }, pads = { { 0, 0 }, { 1, 1 } } }

---Checks a built-in record with some of its fields replaced, and expects this complaint.
local function catches(pattern, name, changes, sample, settings)
  settings.device = "cpu"
  assert(check.sample(records[name], sample, settings))
  local passed, why_not =
    check.sample(setmetatable(changes, { __index = records[name] }), sample, settings)
  assert.is_false(passed)
  assert.matches(pattern, why_not)
end

---A `pad` that afterwards does some harm to its input or its result.
local function harmful_pad(harm)
  return {
    forward = function(x, pads, o)
      local y = hop.pad(x, pads, o)
      return harm(x, y) or y
    end,
  }
end

describe("hop.check", function()
  it("catches one wrong element, and says which", function()
    local wrong = harmful_pad(function(_, y)
      y["2, -1"] = 3
    end)
    catches("element %[2, 6%] is 3, expected 0", "pad", wrong, PADDED, {})
    catches("element %[2, 6%] is 3, expected 0", "pad", wrong, PADDED, { out = "flipped" })
  end)

  it("catches a zero of the wrong sign", function()
    local wrong = harmful_pad(function(_, y)
      y["0, 0"] = -0.0
    end)
    catches("is %-0, expected 0", "pad", wrong, PADDED, {})
  end)

  it("catches a wrong shape or dtype, and an out that is not returned", function()
    for pattern, spoil in pairs({
      ["shape is %[21%]"] = hop.flatten,
      ["dtype is float64"] = function(y)
        return y:to "float64"
      end,
    }) do
      local wrong = harmful_pad(function(_, y)
        return spoil(y)
      end)
      catches(pattern, "pad", wrong, PADDED, {})
      catches("not the tensor given as out", "pad", wrong, PADDED, { out = "contiguous" })
    end
  end)

  it("catches a write beside out, or to an input", function()
    local past_the_end = harmful_pad(function(_, y)
      y:as_strided({}, {}, y.offset + y:numel()):fill(0)
    end)
    catches("out 1: storage element", "pad", past_the_end, PADDED, { out = "contiguous" })
    local to_the_input = harmful_pad(function(x)
      x["0, 0"] = 12345
    end)
    catches("x: storage element", "pad", to_the_input, PADDED, {})
  end)

  it("catches ignored strides in every layout that has them", function()
    local wrong = {
      forward = function(x, pads, o)
        return hop.pad(x:as_strided(x.shape, { 5, 1 }, 16), pads, o)
      end,
    }
    for _, layout in ipairs({
      "misaligned",
      "transposed",
      "stepped",
      "flipped",
      "pitched",
      "broadcast",
    }) do
      catches("element", "pad", wrong, PADDED, { layout = layout })
    end
  end)

  it("catches a sum that is rounded twice, or in too narrow a dtype", function()
    local narrower = { float16 = "bfloat16", float32 = "float16", float64 = "float32" }
    for dtype, narrow in pairs(narrower) do
      local wrong = {
        forward = function(x, o)
          return x:trace(o):to(narrow):to(dtype)
        end,
      }
      catches("element", "trace", wrong, { x = { 9, 8, 8 } }, { dtype = dtype })
    end
  end)

  it("catches a wrong count of ties in a backward", function()
    local wrong = {
      backward = function(dy, saved, o)
        local count = hop.ones(dy.shape, { dtype = "int64", device = "cpu" })
        return hop.amax_backward(dy, saved.inputs[1], saved.output, count, o)
      end,
    }
    catches(
      "element",
      "amax",
      wrong,
      { x = { 4, 9, among = { 0, 1 } }, axes = 1 },
      { backward = true }
    )
  end)

  it("allows the units in the last place that a record asks for, and no more", function()
    local function off_by(ulps)
      return {
        ulps = { forward = 2 },
        forward = function(x, o)
          return x:trace(o) + ulps * 2 ^ -23
        end,
      }
    end
    local sample = { x = { 3, 1, 1, within = { 1, 1.5 } } }
    assert(check.sample(setmetatable(off_by(2), { __index = records.trace }), sample))
    catches("element", "trace", off_by(3), sample, {})
  end)

  it("sees what an op leaves unwritten in a result of its own, whatever was there", function()
    local wrong = {
      forward = function(x, pads, o)
        hop.pad(x, pads, o):free() -- the next tensor of this size would hold the answer
        return hop.empty({ 3, 7 }, { device = "cpu" })
      end,
    }
    catches("is nan", "pad", wrong, PADDED, {})
  end)

  it("runs a user's reference with the CPU as the default device", function()
    local device = hop.device()
    local function count(x)
      return x + hop.arange(x:size(0))
    end
    hop.op({ name = "counts", inputs = { "x" }, forward = count, reference = count })
    assert(check.sample("counts", { x = { 3 } }))
    assert.equal(device, hop.device())
  end)

  it("gives back the memory of its guards", function()
    local before = expect.live_bytes()
    assert(check.sample("pad", PADDED))
    assert.equal(before, expect.live_bytes())
  end)

  it("lays a destination out with a place for each element, inside its storage", function()
    for seed, layout in ipairs(layouts.NAMES) do
      local strides, offset, length =
        layouts.arrange({ 2, 3, 4 }, layout, values.random(seed), true)
      local view = hop
        .empty({ length }, { device = "cpu" })
        :as_strided({ 2, 3, 4 }, strides, offset)
      assert.equal(view, view:copy_from(hop.ones({}, { device = "cpu" })))
    end
  end)
end)
