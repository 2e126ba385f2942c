-- one_hot: for each index, a row of zeros with a 1 at that index.
local array = require "hop.array"
local result_dtypes = require "hop.ops.result_dtypes"

local integers = require("hop.ops.indexing.picks").integers

---@type hop.Record
return {
  name = "one_hot",
  inputs = { "indices", "count" },
  constants = { count = true },
  dtypes = { "float16" }, -- it has no data whose dtype could vary, so one stands for all
  depth = "light",
  result_dtypes = result_dtypes.always "int64",
  forward = require("hop.core").ops.one_hot,

  reference = function(indices, count)
    local shape = array.append(array.append({}, indices.shape), { count })
    local y = array.full(shape, 0)
    for i, class in ipairs(array.read(indices)) do
      y[(i - 1) * count + class + 1] = 1
    end
    return array.tensor(y, shape)
  end,

  samples = {
    { indices = integers({ 3, 2 }, 0, 4), count = 5 },
    { indices = integers({ 9 }, 0, 99, "uint8"), count = 300 },
    { indices = integers({}, 0, 0, "int32"), count = 1 },
    { indices = integers({ 0 }, 0, 2), count = 3 },
  },
  errors = {
    { indices = integers({ 2 }, 0, 0), count = 0, message = "count must be at least 1, got 0" },
    { indices = { 2, values = { 0, 3 }, dtype = "int64" }, count = 3, message = "out of range" },
    { indices = { 2, values = { -1, 0 }, dtype = "int64" }, count = 3, message = "out of range" },
  },
}
