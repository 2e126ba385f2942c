-- bincount: how many elements have each value.
local array = require "hop.array"
local result_dtypes = require "hop.ops.result_dtypes"

local integers = require("hop.ops.indexing.picks").integers

---@type hop.Record
return {
  name = "bincount",
  inputs = { "x", "count" },
  constants = { count = true },
  dtypes = { "float16" }, -- it has no data whose dtype could vary, so one stands for all
  depth = "light",
  result_dtypes = result_dtypes.always "int64",
  forward = require("hop.core").ops.bincount,

  reference = function(x, count)
    local counts = array.full({ count }, 0)
    for _, value in ipairs(array.read(x)) do
      counts[value + 1] = counts[value + 1] + 1
    end
    return array.tensor(counts, { count })
  end,

  samples = {
    { x = integers({ 4, 5 }, 0, 5), count = 7 },
    { x = integers({ 30, 40, 3 }, 0, 255, "uint8"), count = 256 },
    { x = integers({}, 0, 199, "int16"), count = 200 },
    { x = integers({ 0 }, 0, 0), count = 3 },
  },
  errors = {
    { x = integers({ 2 }, 0, 0), count = -1, message = "count must be a length, got -1" },
    { x = integers({ 2 }, 3, 3, "uint8"), count = 3, message = "index 3 is out of range" },
    { x = integers({ 2 }, -1, -1), count = 3, message = "index -1 is out of range" },
  },
}
