-- rope: turns the pairs of the last axis by the angles whose cosines and sines are given.
local array = require "hop.array"
local traffic = require "hop.ops.traffic"

local FLOAT32 = { 4, dtype = "float32" }

---@type hop.Record
return {
  name = "rope",
  inputs = { "x", "cos", "sin" },
  options = { interleaved = false },
  dtypes = require("hop.dtypes").FLOATS,
  depth = "light",
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.rope,

  reference = function(x, cos, sin, o)
    local values, shape, y = array.read(x), x.shape, {}
    local half = math.floor(shape[#shape] / 2)
    shape[#shape] = half
    local cosines, sines = array.read(cos:expand(shape)), array.read(sin:expand(shape))
    for pair = 1, #cosines do
      local a = o.interleaved and 2 * pair - 1 or pair + math.floor((pair - 1) / half) * half
      local b = a + (o.interleaved and 1 or half)
      y[a] = values[a] * cosines[pair] - values[b] * sines[pair]
      y[b] = values[b] * cosines[pair] + values[a] * sines[pair]
    end
    return array.tensor(y, x.shape)
  end,
  bytes = traffic.rereads_x,

  samples = {
    { x = { 3, 8 }, cos = { 3, 4 }, sin = { 3, 4 } },
    { x = { 2, 5, 6 }, cos = { 5, 3 }, sin = { 5, 3 }, interleaved = true },
    { x = { 2, 3, 4 }, cos = { 2, 1, 2 }, sin = {} },
    { x = { 0, 4 }, cos = { 2 }, sin = { 2 } },
    { x = { 3, 8 }, cos = FLOAT32, sin = FLOAT32, dtypes = { "float16", "bfloat16" } },
  },
  errors = {
    { x = { 2, 3 }, cos = { 1 }, sin = { 1 }, message = "a last axis of even length" },
    { x = { 2, 4 }, cos = { 2 }, sin = { 4 }, message = "sin must broadcast to half of x" },
  },
}
