-- prod: the product along some axes.
local by_slice = require "hop.ops.reductions.by_slice"
local dtypes = require "hop.dtypes"
local result_dtypes = require "hop.ops.result_dtypes"

-- A long product of these stays within every float dtype.
local NEAR_ONE = { 0.97, 1.03 }

return by_slice({
  name = "prod",
  dtypes = dtypes.ALL,
  domain = { -2, 2 }, -- the order decides whether a product of larger ones overflows on the way
  result_dtypes = result_dtypes.float_or_int64,
  samples = {
    { x = { 3, 4, within = { -2, 2 } }, axes = -1, keepdims = true },
    { x = { 3, 5, 2, within = { -2, 2 } }, axes = { 2, 0 } },
    { x = { 9, 4, among = { 0, 0, 1, 2, 2 } }, axes = 1 },
    { x = {} },
    { x = { 2, 0 }, axes = 1 },
    { x = { 3, 131, within = NEAR_ONE }, axes = 1 },
    { x = { 260, 16, within = NEAR_ONE }, axes = 0 },
  },
}, function(slice)
  local product = 1.0
  for _, value in ipairs(slice) do
    product = product * value
  end
  return product
end)
