local hop = require "hop"
local tensors = require "spec.support.tensors"

local function values_in(t)
  return tostring(t):match "^tensor%((.*), shape="
end

describe("tostring", function()
  it("shows the values, shape, dtype and device", function()
    local expected = "tensor([[1, 2],\n        [3, 4]], shape=[2, 2], dtype=int32, device=%s)"
    assert.equal(expected:format(hop.device()), tostring(tensors.counting({ 2, 2 }, "int32")))
  end)

  it("shows scalars, empty tensors, booleans and special values", function()
    assert.equal("0.1", values_in(hop.tensor(0.1)))
    assert.equal("[]", values_in(hop.empty({ 3, 0 })))
    assert.equal("[true, false]", values_in(tensors.of("bool", { 1, 0 })))
    assert.equal("[nan, -inf, -0]", values_in(hop.tensor({ 0 / 0, -math.huge, -0.0 })))
    assert.equal("9223372036854775807", values_in(tensors.of("int64", math.maxinteger)))
  end)

  it("shows only the edges of a large tensor", function()
    assert.equal("[0, 1, 2, ..., 1998, 1999, 2000]", values_in(hop.arange(2001)))
    assert.equal("[1, 1, 1, ..., 1, 1, 1]", values_in(hop.ones({}):expand({ 2 ^ 50 })))
  end)
end)
