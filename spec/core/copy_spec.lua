local expect = require "spec.support.expect"
local hop = require "hop"
local tensors = require "spec.support.tensors"

describe("copy_from", function()
  it("returns the destination", function()
    local t = hop.empty({ 2 })
    assert.equal(t, t:copy_from(hop.tensor({ 1, 2 })))
    expect.values({ 1, 2 }, t)
  end)

  it("broadcasts", function()
    local t = hop.empty({ 2, 3 })
    expect.values({ { 1, 2, 3 }, { 1, 2, 3 } }, t:copy_from(tensors.counting({ 3 })))
    expect.values({ { 1, 1, 1 }, { 2, 2, 2 } }, t:copy_from(tensors.counting({ 2, 1 })))
    expect.values({ { 9, 9, 9 }, { 9, 9, 9 } }, t:copy_from(hop.tensor(9)))
  end)

  it("converts dtype, device and layout at once, and spares the gaps", function()
    for _, devices in ipairs({ { "cpu", hop.device() }, { hop.device(), "cpu" } }) do
      local base = hop.full({ 2, 4 }, 9, { dtype = "int32", device = devices[1] })
      base
        :slice(1, 0, 4, 2)
        :copy_from(hop.tensor({ 1.5, -2.5 }, { device = devices[2] }):flip({ 0 }))
      expect.values({ { -2, 9, 1, 9 }, { -2, 9, 1, 9 } }, base)
    end
  end)

  it("reads all of an overlapping source before it writes", function()
    local length = 5000
    for _, shift in ipairs({ 1, -1 }) do
      local t, expected = hop.arange(length), {}
      local head, tail = t:slice(0, 0, -1), t:slice(0, 1)
      hop.copy_from(shift > 0 and tail or head, shift > 0 and head or tail)
      for i = 1, length do
        expected[i] = math.max(0, math.min(i - 1 - shift, length - 1))
      end
      expect.values(expected, t)
    end
  end)

  it("transposes, reverses or broadcasts a tensor onto itself", function()
    local t = tensors.counting({ 2, 2 })
    expect.values({ { 1, 3 }, { 2, 4 } }, t:copy_from(t:transpose(0, 1)))
    expect.values({ { 4, 2 }, { 3, 1 } }, t:copy_from(t:flip({ 0, 1 })))
    expect.values({ { 4, 2 }, { 3, 1 } }, t:copy_from(t))
    expect.values({ { 4, 3 }, { 4, 3 } }, t:copy_from(t:select(1, 0)))
  end)

  it("refuses a source that does not broadcast", function()
    expect.refuses("copy_from", { "[2]", "[2, 3]" }, hop.empty({ 2, 3 }), hop.ones({ 2 }))
    expect.refuses("copy_from", { "[2, 3]", "[3]" }, hop.empty({ 3 }), hop.ones({ 2, 3 }))
    expect.refuses("copy_from", "tensor", hop.empty({ 3 }), "x")
  end)

  it("refuses a destination that overlaps itself", function()
    expect.refuses("copy_from", "overlap", hop.empty({ 1 }):expand({ 3 }), hop.ones({ 3 }))
  end)
end)

describe("fill", function()
  it("writes every element of a view and no other, and returns the view", function()
    local base = hop.zeros({ 3, 35 }, { dtype = "uint8" })
    local view, row = base:slice(0, 1, 2):slice(1, 1, 34), { 0, [35] = 0 }
    assert.equal(view, view:fill(7))
    for i = 2, 34 do
      row[i] = 7
    end
    expect.values(row, base:select(0, 1))
    expect.values(0, base:slice(0, 0, 3, 2):amax())
  end)

  it("fills an expanded view through the elements that it repeats", function()
    local base = hop.zeros({ 2 })
    base:expand({ 2 ^ 40, 2 }):fill(3)
    expect.values({ 3, 3 }, base)
  end)

  it("keeps the sign of zero", function()
    expect.values({ -0.0, -0.0 }, hop.empty({ 2 }):fill(-0.0))
  end)

  it("refuses what is no number", function()
    expect.refuses("fill", "value", hop.empty({ 2 }), "1")
    expect.refuses("fill", "value", hop.empty({ 2 }))
  end)
end)
