-- normalize: x over its p-norm along an axis.
local rows = require "hop.ops.norms.rows"
local traffic = require "hop.ops.traffic"

---@type hop.Record
return {
  name = "normalize",
  inputs = { "x" },
  options = { axis = -1, p = 2, eps = 1e-12 },
  dtypes = require("hop.dtypes").FLOATS,
  depth = "light",
  ulps = { forward = "estimated", backward = "estimated" },
  forward = require("hop.core").ops.normalize,
  reference = function(x, o)
    return rows.map(x, o.axis, function(row)
      local total, y = 0, {}
      for _, value in ipairs(row) do
        total = total + math.abs(value) ^ o.p
      end
      for i, value in ipairs(row) do
        y[i] = value / math.max(total ^ (1 / o.p), o.eps)
      end
      return y
    end)
  end,
  bytes = traffic.rereads_x,
  samples = {
    { x = { 3, 5 } },
    { x = { 4, 3 }, axis = 0, p = 3 },
    { x = { 2, 3, within = { -1, 1 } }, p = 1, eps = 4 },
    { x = { 2, 0 } },
  },
  errors = {
    { x = { 2, 3 }, axis = 2, message = "axis 2 is out of range" },
    { x = { 2, 3 }, eps = -1, message = "eps must be at least 0, got -1" },
  },
}
