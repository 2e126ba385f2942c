-- nonzero: the indices of each element that is not 0, in row-major order.
local array = require "hop.array"
local result_dtypes = require "hop.ops.result_dtypes"

local SOME_ZEROS = { 0, 0, 1, 3 }

---@type hop.Record
return {
  name = "nonzero",
  inputs = { "x" },
  depth = "light",
  result_dtypes = result_dtypes.always "int64",
  forward = require("hop.core").ops.nonzero,

  reference = function(x)
    local shape, y, count = x.shape, {}, 0
    for position, value in ipairs(array.read(x)) do
      if value ~= 0 then
        count = count + 1
        array.append(y, array.index_of(position, shape))
      end
    end
    return array.tensor(y, { count, #shape })
  end,

  samples = {
    { x = { 3, 5, among = SOME_ZEROS } },
    { x = { 4099, among = SOME_ZEROS } },
    { x = { 2, 64, 64, among = SOME_ZEROS } },
    { x = { 5, among = { 0 } } },
    { x = { among = { 1 } } },
    { x = { 0, 3 } },
  },
}
