local draw = require "spec.ops.scans.draw"
local expect = require "spec.support.expect"
local hop = require "hop"
local properties = require "spec.support.properties"
local tensors = require "spec.support.tensors"

describe("linear_recurrence", function()
  it("scales what came before, and starts afresh at a factor of 0", function()
    local a, b = hop.tensor({ 9, 2, 0, 0.5 }), hop.tensor({ { 1, 1, 4, 1 }, { 0 / 0, 1, 2, 1 } })
    local h = hop.linear_recurrence(a, b)
    expect.values({ 1, 3, 4, 3 }, h["0"])
    expect.values({ 2, 2 }, h["1, 2:"])
  end)

  it("is right where its factors together are too large for float32", function()
    local a, b = hop.ones({ 600 }), hop.zeros({ 600 })
    a["384:"]["::2"], b["0"] = 4, 2 ^ -120
    expect.values(2 ^ 96, hop.linear_recurrence(a, b)["-1"])
  end)
end)

describe("the gradient of linear_recurrence", function()
  tensors.on_cpu_when_quick(setup, teardown)

  it("has the right second derivative, with a factor that the rows share", function()
    local b = tensors.counting({ 2, 4 }, "float64"):sin()
    assert(hop.gradcheck(hop.linear_recurrence, { b["0"]:cos(), b }, { order = 2 }))
  end)
end)

properties.hold("linear_recurrence", function(random)
  local sample = draw(random, "reverse", "exclusive")
  sample.b, sample.a = sample.x, { among = { -1, 0, 1, 1 } }
  for axis, length in ipairs(sample.b) do
    sample.a[axis] = length
  end
  sample.x = nil
  return sample
end)
