-- Chooses the values of a trial's tensor, from its description, the record and the settings.
local array = require "hop.array"
local dtypes = require "hop.check.dtypes"
local extremes = require "hop.check.extremes"
local op = require "hop.op"
local tolerance = require "hop.check.tolerance"
local values = require "hop.check.values"

local merged, sorted_keys = require("hop.values").merged, require("hop.values").sorted_keys

local draw = {}

---An op may be a logarithm or a root. It gets the first range where its reference gives no NaN.
draw.RANGES = { { -2, 2 }, { 0.125, 0.875 }, { 1.125, 2 } }
local INTEGER_RANGE = { -8, 8 }

---The numbers among a call's options and inputs, and their negatives.
local function notable_numbers(record, sample)
  local given, found = op.with_defaults(record, sample), {}
  for _, key in ipairs(sorted_keys(given)) do
    array.append(found, type(given[key]) == "number" and { given[key], 0 - given[key] } or {})
  end
  return found
end

---@param trial hop.Trial
---@param described hop.SampleTensor
---@param ordinary number[]
---@return number[]?
local function draw_extremes(trial, name, described, dtype, ordinary)
  local record, only = trial.record, trial.settings.input
  if described.values then -- a script has spelled them out
    return ordinary
  elseif described.among or described.bound then
    return nil
  elseif only and only ~= name:match "^[%w_]*" or described.dtype and dtypes.RANGES[dtype] then
    return nil
  end
  return extremes.draw(trial.extreme, ordinary, {
    dtype = dtype,
    random = trial:random(-2 - #trial.operands),
    row = described[#described] or 1,
    domain = record.user and described.within or record.domain,
    notable = notable_numbers(record, trial.options),
    summable = record.rounds and record.rounds.forward and not (record.ulps or {}).forward,
    signed_zero = tolerance.rule(record, "forward") ~= "exact",
  })
end

---@param trial hop.Trial
---@param name string
---@param described hop.SampleTensor
---@param direction "forward"|"backward" in which it will be used
---@return hop.Operand
function draw.operand(trial, name, described, direction)
  local random = trial:random(2 * #trial.operands)
  local dtype = described.dtype
    or described.bound and (random(2) == 0 and "int32" or "int64")
    or trial.settings.dtype
  local summable = trial.record.rounds and trial.record.rounds[direction]
  local range = trial.range and (dtypes.FORMATS[dtype] and trial.range or INTEGER_RANGE)
  if direction == "forward" then
    range = range and values.confine(range, trial.record.domain)
  elseif trial.extreme then -- so that a gradient fits its dtype just where the slope does
    described = merged(described, { among = { -1, 1 } })
  elseif tolerance.rule(trial.record, direction) == "estimated" then
    range = draw.RANGES[1]
  end
  local is_data = not described.dtype and not described.bound
  local style = is_data and not trial.extreme and trial.settings.values
  if style and (style ~= "tied" or direction == "forward") then
    described = values.restyle(described, style, range or draw.RANGES[1], trial:random(-1))
  end
  local elements = values.draw(described, dtype, random, summable, range)
  local extreme = trial.extreme and draw_extremes(trial, name, described, dtype, elements)
  local operand = trial:place(name, extreme or elements, array.append({}, described), dtype)
  trial.has_extremes = trial.has_extremes or extreme ~= nil
  operand.is_data = is_data
  operand.is_free = dtypes.FORMATS[dtype] ~= nil and (not described.among or style == "tied")
  operand.is_exact = not operand.is_free
    or described.values ~= nil
    or extreme ~= nil and (trial.extreme.choices or trial.extreme.all) ~= nil
  return operand
end

return draw
