-- cumsum: running sums along one axis.
local result_dtypes = require "hop.ops.result_dtypes"
local running = require "hop.ops.scans.running"
local traffic = require "hop.ops.traffic"

local function sums(x, o)
  return running.totals(x, o, 0.0, function(total, value)
    return total + value
  end)
end

return running.record({
  name = "cumsum",
  rounds = { forward = true, backward = true },
  result_dtypes = result_dtypes.float_or_int64,
  reference = sums,
  reference_backward = function(dy, _, o)
    return sums(dy, { axis = o.axis, reverse = not o.reverse, exclusive = o.exclusive })
  end,
  bytes = traffic.one_pass,
  samples = {
    { x = { 3, 5 } },
    { x = { 6, 4 }, axis = 0, reverse = true, exclusive = true },
    { x = { 2, 9, 3 }, axis = -2, exclusive = true },
    { x = {} },
    { x = { 3, 0 } },
    { x = { 3, 1 }, exclusive = true },
    { x = { 2, 1031 }, reverse = true },
  },
})
