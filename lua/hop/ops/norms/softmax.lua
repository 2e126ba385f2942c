-- softmax: exp(x), scaled to sum to 1 along an axis.
local rows = require "hop.ops.norms.rows"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "softmax",
  inputs = { "x" },
  options = { axis = -1 },
  dtypes = require("hop.dtypes").FLOATS,
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.softmax,
  reference = function(x, o)
    return rows.map(x, o.axis, function(row)
      local chances = rows.log_probabilities(row)
      for i, log in ipairs(chances) do
        chances[i] = math.exp(log)
      end
      return chances
    end)
  end,
  bytes = traffic.rereads_x,
  samples = rows.samples(-math.huge),
  errors = rows.errors,
}
