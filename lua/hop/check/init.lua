-- Checks one sample of an op. The script that a failed command prints is one call of these.
--
-- A *case* is a sample with settings: a dtype, a layout, a seed and a style of values. A *trial*
-- holds the tensors that were drawn for a case. The other modules fall into four groups:
--
--   Choosing cases     run, cases, subjects, vary, fair, samples, shrink, coverage
--   Drawing tensors    trial, operand, draw, values, extremes, layouts, guarded
--   Running the op     verify, backward, gradient, faults, intercept, test_runtime
--   Judging results    expect, tolerance, narrow, stray_nan, compare, dtypes
local Trial = require "hop.check.trial"
local dtypes = require "hop.check.dtypes"
local op = require "hop.op"
local tolerance = require "hop.check.tolerance"
local verify = require "hop.check.verify"

local check = {}

---@class hop.CheckSettings
---@field dtype? string float32 by default
---@field layout? string one of `hop.check.layouts.NAMES`; contiguous by default
---@field device? string hop's default device by default
---@field seed? integer
---@field backward? boolean check the backward in place of the forward
---@field out? string a layout: the results go to `out` tensors laid out so
---@field values? string how to choose those that the sample leaves open: "tame", "tied",
---"positive", or one of `hop.check.extremes.NAMES`. "shortened" are tame, on axes cut to length 1.
---@field input? string the only one to get extreme values
---@field order? integer of the derivatives, for `check.gradient`

---Takes a record or an op's name, a sample, and perhaps settings. Says why not, if it fails.
---If it passes for want of anything to compare, a third result says why.
---@alias hop.Checker fun(op: any, sample: hop.Sample, s?: hop.CheckSettings): boolean, ...

---@param run fun(record: hop.Record, sample: hop.Sample, settings: hop.CheckSettings): string?
---@return hop.Checker
local function checker(run)
  return function(name, sample, settings)
    local record = type(name) == "table" and name or op.records[name]
    if not record then
      error(("check: there is no op %q"):format(tostring(name)), 0)
    end
    local was_checking = op.checking
    op.checking = true
    local passed, why = pcall(run, record, sample, settings or {})
    op.checking = was_checking
    if not passed then
      return false, tostring(why)
    end
    return true, nil, why
  end
end

---Whether the op agrees with its reference on a sample, as closely as `hop.check.tolerance` has it.
---It must also leave its inputs, and all around its results, unchanged.
check.sample = checker(function(record, sample, settings)
  local trial = Trial.new(record, sample, settings)
  if trial.extreme and not trial.has_extremes then
    return Trial.NO_SUCH_VALUES
  end
  return verify[settings.backward and "backward" or "forward"](trial)
end)

---Whether the op refuses one of its record's `errors`, in the right words.
check.refusal = checker(function(record, sample, settings)
  verify.refusal(Trial.new(record, sample, settings))
end)

---Whether the op's backward is the derivative of its forward on a sample.
check.gradient = checker(function(record, sample, settings)
  return require "hop.check.gradient"(record, sample, settings)
end)

---The positional arguments and the options of a sample's forward call, with tensors on the device.
---@param record hop.Record
---@param sample hop.Sample
---@param settings? hop.CheckSettings
---@return any[] inputs, table options
function check.arguments(record, sample, settings)
  return Trial.new(record, sample, settings or {}):given()
end

---The dtypes that one direction of an op takes, or that one of its samples does.
---@param record hop.Record
---@param backward? boolean
---@param sample? hop.Sample
---@return string[]
function check.dtypes(record, backward, sample)
  local listed = sample and sample.dtypes or record.dtypes or record.user and dtypes.FLOATS
  local taken = {}
  for _, dtype in ipairs(listed or dtypes.ALL) do
    if not backward or dtypes.FORMATS[dtype] then
      taken[#taken + 1] = dtype
    end
  end
  return taken
end

---The relative error to allow in a result too large to compare in Lua, and whether to allow as
---much again of the size of a typical element.
---@param record hop.Record
---@param dtype string the result's
---@param backward? boolean
---@return number rtol, boolean scaled
function check.tolerance(record, dtype, backward)
  local rule = tolerance.rule(record, backward and "backward" or "forward")
  if rule == "exact" or not dtypes.FORMATS[dtype] then
    return 0, false
  elseif rule == "estimated" then
    return tolerance.slack(dtype), true
  end
  return (rule + 1) * dtypes.spacing(1, dtype), false
end

return check
