-- logcumsumexp: log(cumsum(exp(x))) along one axis.
local running = require "hop.ops.scans.running"
local scalar = require "hop.ops.elementwise.scalar"

return running.record({
  name = "logcumsumexp",
  options = { axis = -1, reverse = false },
  dtypes = require("hop.dtypes").FLOATS,
  reference = function(x, o)
    return running.totals(x, o, -math.huge, scalar.logaddexp)
  end,
  samples = {
    { x = { 3, 5 } },
    { x = { 6, 4, within = { 200, 210 } }, axis = 0, reverse = true },
    { x = {} },
    { x = { 3, 0 } },
    { x = { 2, 131 } },
  },
})
