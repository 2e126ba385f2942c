-- What the records of layer_norm, rms_norm, group_norm and batch_norm share.
local array = require "hop.array"
local slices = require "hop.ops.reductions.slices"
local traffic = require "hop.ops.traffic"
local values = require "hop.values"

local standardize = {}

standardize.NARROW = { "float16", "bfloat16" }

---How one call takes x apart.
---@class hop.Standardization
---@field shape? integer[] in which to see x; by default its own
---@field axes integer|integer[] of the statistics
---@field parameter_axes? integer[] along which the parameters vary; by default `axes`
---@field skips_mean? boolean

---@return number mean, number variance
local function statistics(elements, positions, skips_mean)
  local sum, squares = 0, 0
  for _, position in ipairs(positions) do
    sum = sum + elements[position]
  end
  local mean = skips_mean and 0 or sum / #positions
  for _, position in ipairs(positions) do
    squares = squares + (elements[position] - mean) ^ 2
  end
  return mean, squares / #positions
end

---The results of a call, in float64.
---@param x hop.Tensor
---@param weight hop.Tensor|false
---@param bias hop.Tensor|false
---@param o table
---@param how hop.Standardization
---@return hop.Tensor ...
function standardize.reference(x, weight, bias, o, how)
  local shape, elements = how.shape or x.shape, array.read(x)
  local scales, shifts = weight and array.read(weight) or {}, bias and array.read(bias) or {}
  local parameter_of = {}
  for _, positions in ipairs(slices.members(shape, how.parameter_axes or how.axes)) do
    for i, position in ipairs(positions) do
      parameter_of[position] = i
    end
  end
  local y, means, variances = array.full(shape, 0), {}, {}
  for slice, positions in ipairs(slices.members(shape, how.axes)) do
    means[slice], variances[slice] = statistics(elements, positions, how.skips_mean)
    local mean = o.mean and array.read(o.mean)[slice] or means[slice]
    local variance = o.var and array.read(o.var)[slice] or variances[slice]
    for _, at in ipairs(positions) do
      local normal = (elements[at] - mean) / math.sqrt(variance + o.eps)
      y[at] = normal * (scales[parameter_of[at]] or 1) + (shifts[parameter_of[at]] or 0)
    end
  end
  local results, per_slice = { array.tensor(y, x.shape) }, slices.group(shape, how)
  if o.stats then
    results[2] = not how.skips_mean and array.tensor(means, per_slice) or nil
    results[#results + 1] = array.tensor(variances, per_slice)
  end
  return values.unpack(results)
end

---@param own table the record's name, and the fields in which it differs from the others
---@return hop.Record
function standardize.record(own)
  local record = values.merged({
    optional = { weight = true, bias = true },
    dtypes = require("hop.dtypes").FLOATS,
    ulps = { forward = "estimated", backward = "estimated" },
    forward = require("hop.core").ops[own.name],
    bytes = traffic.rereads_x,
    result_dtypes = function(dtype)
      local wide = dtype == "float64" and dtype or "float32"
      return dtype, wide, wide
    end,
  }, own)
  record.options = values.merged({ eps = 1e-5, stats = false }, own.options)
  return record
end

return standardize
