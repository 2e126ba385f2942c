-- Takes one sample of an op to hop.gradcheck, at a point where the op has a derivative.
local Trial = require "hop.check.trial"
local array = require "hop.array"
local dtypes = require "hop.check.dtypes"
local hop = require "hop"
local op = require "hop.op"
local samples = require "hop.check.samples"
local unpack = require("hop.values").unpack

local ATTEMPTS = 4

local function is_float(operand)
  return dtypes.FORMATS[operand.dtype] ~= nil
end

---What to differentiate by, and a function from those to each operand's tensor.
---@param trial hop.Trial
---@return any[] variables, fun(variables: any[], operand: hop.Operand): any
local function apart(trial)
  local variables, positions = {}, {}
  for _, operand in ipairs(trial.operands) do
    if is_float(operand) then
      variables[#variables + 1] = Trial.view(operand)
      positions[operand] = #variables
    end
  end
  return variables, function(given, operand)
    return given[positions[operand]]
  end
end

---As `apart`, with one variable for each distinct value, so that equal elements move together.
---Along such moves a tie is no kink, and any sound way to share a gradient gives the same sum.
---@param trial hop.Trial
local function together(trial)
  local pool, place_of, indices, device = {}, {}, {}, trial.settings.device
  for _, operand in ipairs(trial.operands) do
    local places = {}
    for i, value in ipairs(is_float(operand) and operand.guarded.values or {}) do
      if not place_of[value] then
        place_of[value], pool[#pool + 1] = #pool, value
      end
      places[i] = place_of[value]
    end
    indices[operand] = is_float(operand)
      and hop.tensor(places, { shape = operand.shape, dtype = "int64", device = device })
  end
  return { array.tensor(pool, { #pool }):to(device) }, function(given, operand)
    return hop.gather(given[1], indices[operand])
  end
end

---@param trial hop.Trial
---@return function f, any[] variables
local function pose(trial)
  local record = trial.record
  local variables, make = (trial.settings.values == "tied" and together or apart)(trial)
  local call = op.records[record.name] == record and op.functions[record.name] or record.forward
  return function(...)
    local given = { ... }
    local inputs = Trial.map(trial.arguments, function(operand)
      return is_float(operand) and make(given, operand) or Trial.view(operand)
    end)
    return unpack(trial:call(call, inputs, trial.options))
  end,
    variables
end

---@param record hop.Record
---@param sample hop.Sample
---@param settings hop.CheckSettings
return function(record, sample, settings)
  -- Values that a sample chooses are ties, zeros and the like. Only the ties are kept.
  local opened, tensors = samples.open(record, sample)
  local style = settings.values or "tame"
  for _, tensor in ipairs(tensors) do
    if tensor.among and not tensor.bound and not tensor.dtype then
      tensor.among, style = nil, "tied"
    end
  end
  local passed, why_not, kind
  for attempt = 0, ATTEMPTS - 1 do
    local seed = (settings.seed or 0) + 7919 * attempt
    local drawn = { dtype = "float64", device = settings.device, seed = seed, values = style }
    local f, variables = pose(Trial.new(record, opened, drawn))
    passed, why_not, kind = hop.gradcheck(f, variables, { order = settings.order, seed = seed })
    if kind ~= "kink" then
      break
    end
  end
  -- Ties are rare points, at which an op such as a norm may well have no finite gradient.
  local claim = why_not and why_not:match "(%S+) from the backward"
  local is_singular = kind == "kink" or claim and not tonumber(claim)
  if not passed and not (style == "tied" and is_singular) then
    error(why_not, 0)
  end
end
