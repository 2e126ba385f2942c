-- prelu: x where it is positive, and elsewhere x times the weight of its channel.
local array = require "hop.array"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "prelu",
  inputs = { "x", "weight" },
  dtypes = require("hop.dtypes").FLOATS,
  depth = "light",
  ulps = { forward = 1, backward = "estimated" },
  forward = require("hop.core").ops.prelu,

  reference = function(x, weight)
    local y, weights, inner = array.read(x), array.read(weight), array.count(x.shape, 3)
    for i, value in ipairs(y) do
      y[i] = value > 0 and value or value * weights[math.floor((i - 1) / inner) % #weights + 1]
    end
    return array.tensor(y, x.shape)
  end,
  bytes = traffic.rereads_x,

  samples = {
    { x = { 3, 5 }, weight = { 5 } },
    { x = { 2, 3, 17 }, weight = { 3 } },
    { x = { 4, 6 }, weight = { 1 } },
    { x = { 7 }, weight = {} },
    { x = { 0, 3 }, weight = { 3 } },
    { x = { 3, 8 }, weight = { 8, dtype = "float32" }, dtypes = { "float16", "bfloat16" } },
  },
  errors = {
    { x = { 2, 3 }, weight = { 2 }, message = "weight must have shape [3], got [2]" },
    { x = { 3 }, weight = { 3 }, message = "weight must have shape [1], got [3]" },
  },
}
