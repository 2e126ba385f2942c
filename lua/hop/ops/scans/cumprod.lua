-- cumprod: running products along one axis.
local result_dtypes = require "hop.ops.result_dtypes"
local running = require "hop.ops.scans.running"

return running.record({
  name = "cumprod",
  dtypes = require("hop.dtypes").ALL,
  domain = { -2, 2 },
  result_dtypes = result_dtypes.float_or_int64,
  reference = function(x, o)
    return running.totals(x, o, 1.0, function(total, value)
      return total * value
    end)
  end,
  samples = {
    { x = { 3, 5, within = { -2, 2 } } },
    { x = { 6, 4, within = { -2, 2 } }, axis = 0, reverse = true, exclusive = true },
    { x = { 9, 4, among = { 0, 0, 1, 2, 2 } }, exclusive = true },
    { x = {} },
    { x = { 3, 0 } },
    { x = { 2, 131, within = { 0.97, 1.03 } }, reverse = true },
  },
})
