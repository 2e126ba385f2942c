-- log_softmax: the logarithm of softmax, which stays finite where softmax underflows.
local rows = require "hop.ops.norms.rows"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "log_softmax",
  inputs = { "x" },
  options = { axis = -1 },
  dtypes = require("hop.dtypes").FLOATS,
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.log_softmax,
  reference = function(x, o)
    return rows.map(x, o.axis, rows.log_probabilities)
  end,
  bytes = traffic.rereads_x,
  samples = rows.samples(-1024), -- differences cannot see the slope of a result of -inf
  errors = rows.errors,
}
