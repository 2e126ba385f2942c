-- A test of a new op, to copy. Run it from hop's folder:
--
--   make test SPECS=scripts/examples/new_op_spec.lua
local hop = require "hop"
require "hop.busted"

local swish = hop.op({
  name = "swish",
  inputs = { "x" },
  options = { beta = 1 },
  dtypes = { "float32", "bfloat16" }, -- leave this out to take all four floats
  forward = function(x, o)
    return x * (x * o.beta):sigmoid()
  end,
  backward = function(dy, saved, o)
    local z = saved.inputs[1] * o.beta
    local s = z:sigmoid()
    return dy * s * (1 + z * (1 - s))
  end,
  -- Write the reference another way than the forward, or the two may share a mistake.
  reference = function(x, o)
    return x / (1 + (-o.beta * x):exp())
  end,
  samples = { { x = { 6 } }, { x = { 0, 2 }, beta = 0.5 }, { x = {}, beta = -2 } },
})

describe("swish", function()
  it("gives values worked out by hand", function()
    assert.close({ 0, 0.7310586, -0.2689414 }, swish(hop.tensor({ 0, 1, -1 })))
    assert.close({ 1.5 }, swish(hop.tensor({ 3 }), { beta = 0 }))
  end)

  it("agrees with its reference in each dtype and layout", function()
    assert.passes_check(swish)
  end)

  it("has the right backward", function()
    assert.passes_gradcheck(swish)
  end)

  it("has right second derivatives inside a larger function", function()
    local function loss(x, w)
      return (swish(x) * w):sum()
    end
    assert.gradients(loss, { hop.randn({ 3 }), hop.randn({ 3 }) }, { order = 2 })
  end)
end)
