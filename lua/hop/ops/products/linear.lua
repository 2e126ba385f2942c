-- linear: x times the transposed weight, plus a bias.
local array = require "hop.array"
local multiply = require "hop.ops.products.multiply"

---@type hop.Record
return {
  name = "linear",
  inputs = { "x", "weight", "bias" },
  optional = { bias = true },
  dtypes = multiply.DTYPES,
  depth = "light",
  ulps = { forward = "estimated", backward = "estimated" },
  wraps = true,
  forward = require("hop.core").ops.linear,

  reference = function(x, weight, bias)
    local shape = weight.shape
    shape = shape[2] and { shape[2], shape[1] } or shape
    local turned = array.take(array.read(weight), array.positions(shape, { 1, shape[1] }, 1))
    local y, result = multiply.arrays(array.read(x), x.shape, turned, shape)
    for i, shift in ipairs(bias and array.read(bias:expand(result)) or {}) do
      y[i] = y[i] + shift
    end
    return array.tensor(y, result)
  end,
  bytes = multiply.bytes,

  samples = {
    { x = { 2, 3, 4 }, weight = { 5, 4 }, bias = { 5 } },
    { x = { 7 }, weight = { 3, 7 }, bias = { 3 } },
    { x = { 6, 3 }, weight = { 5, 3 } },
    { x = { 2, 3 }, weight = { 3 }, bias = {} },
    { x = { 2, 0 }, weight = { 3, 0 }, bias = { 3 } },
    { x = { 0, 2 }, weight = { 3, 2 }, bias = { 3 } },
  },
  errors = {
    { x = { 2, 3 }, weight = { 3, 2 }, message = "differ in the length that is summed over" },
    { x = { 2, 3 }, weight = { 1, 2, 3 }, message = "weight must have 1 or 2 dimensions" },
    { x = { 3 }, weight = { 2, 3 }, bias = { 3 }, message = "bias must broadcast to" },
  },
}
