-- The arguments of one sample: on the device between guards, and as the reference takes them.
local Guarded = require "hop.check.guarded"
local Operand = require "hop.check.operand"
local compare = require "hop.check.compare"
local draw = require "hop.check.draw"
local dtypes = require "hop.check.dtypes"
local extremes = require "hop.check.extremes"
local faults = require "hop.check.faults"
local hop = require "hop"
local op = require "hop.op"
local samples = require "hop.check.samples"
local tolerance = require "hop.check.tolerance"
local values = require "hop.check.values"

local merged, unpack = require("hop.values").merged, require("hop.values").unpack

---@class hop.TrialSettings: hop.CheckSettings
---@field dtype string
---@field layout string
---@field device string
---@field seed integer

---@class hop.Trial
---@field record hop.Record
---@field settings hop.TrialSettings
---@field arguments any[] an operand, a list of them or a plain value, for each input
---@field options table likewise
---@field operands hop.Operand[]
---@field package exact? any[] the reference's results in float64, once they are known
---@field range? number[] of the values that the sample leaves open
---@field extreme? hop.Extreme the style of those values, if they are not ordinary
---@field has_extremes? boolean whether any input could take that style
---@field ordinary_size? number of a typical result from ordinary values, if these are not
local Trial = {}
Trial.__index = Trial

---Why a case is left out, when no input can take its style of values.
Trial.NO_SUCH_VALUES = "outside the domain or the dtype"

---Each tensor has a stream for its values and one for its layout, so that a script may spell out
---the values of one and leave all else as it was.
---@param stream integer
---@return hop.Random
function Trial:random(stream)
  local random = values.random(self.settings.seed)
  return values.random(random(65521) + 977 * stream)
end

---@param dtype string
---@param layout string
---@param distinct? boolean
---@return hop.Placement
function Trial:placement(dtype, layout, distinct)
  return {
    dtype = dtype,
    layout = layout,
    device = self.settings.device,
    random = self:random(2 * #self.operands + 1),
    distinct = distinct,
  }
end

---@param name string
---@param elements? number[] without them it holds guards
---@param shape integer[]
---@param dtype string
---@param distinct? boolean forbids a layout that repeats values
---@return hop.Operand
function Trial:place(name, elements, shape, dtype, distinct)
  local operand = setmetatable({
    name = name,
    shape = shape,
    dtype = dtype,
    guarded = Guarded.new(elements, shape, self:placement(dtype, self.settings.layout, distinct)),
  }, Operand)
  self.operands[#self.operands + 1] = operand
  return operand
end

---The inputs and the options of the call, with tensors for the operands.
---@param make? fun(operand: hop.Operand): any by default the view that the op is given
---@return any[] inputs, table options
function Trial:given(make)
  local options = merged(self.options)
  for name in pairs(self.record.tensor_options or {}) do
    options[name] = Operand.map(options[name], make or Operand.view)
  end
  return Operand.map(self.arguments, make or Operand.view), options
end

---As `given`, for a reference, which gets every option.
---@param twin? fun(operand: hop.Operand): any in float64 by default
---@return any[] inputs, table options
function Trial:given_to_reference(twin)
  local inputs, options = self:given(twin or Operand.twin())
  return inputs, op.with_defaults(self.record, options)
end

---Calls a forward or a reference, and lists its results.
---@param f function
---@param inputs any[]
---@param options table
---@return any[]
function Trial:call(f, inputs, options)
  local count = #self.record.inputs + 1
  local arguments = { unpack(inputs, 1, count) }
  arguments[count] = options
  return { f(unpack(arguments, 1, count)) }
end

---@param inputs? any[] by default the trial's own, with its options
---@param options? table
---@return any[] results
function Trial:forward(inputs, options)
  if not inputs then
    inputs, options = self:given()
  end
  return faults.watch(self.call, self, self.record.forward, inputs, options)
end

---@param twin? fun(operand: hop.Operand): any in float64 by default
---@return any[] results
function Trial:reference(twin)
  if not twin then
    self.exact = self.exact or self:reference(Operand.twin())
    return self.exact
  end
  local ok, results = pcall(self.call, self, self.record.reference, self:given_to_reference(twin))
  if not ok then
    error("reference: " .. tostring(results), 0)
  end
  for i = 1, math.max(#results, 1) do
    if not hop.is_tensor(results[i]) then
      error(("reference: result %d must be a tensor, got %s"):format(i, tostring(results[i])), 0)
    end
  end
  return results
end

---float32, unless the op takes no floats.
---@param record hop.Record
---@return string
local function usual_dtype(record)
  for _, dtype in ipairs(record.dtypes or dtypes.FLOATS) do
    if dtypes.FORMATS[dtype] then
      return "float32"
    end
  end
  return record.dtypes[1]
end

local function new(record, sample, settings, range)
  local trial = setmetatable({
    record = record,
    settings = {
      dtype = settings.dtype or usual_dtype(record),
      layout = settings.layout or "contiguous",
      device = hop.empty({}, { device = settings.device }).device,
      seed = settings.seed or 0,
      out = settings.out,
      values = settings.values,
      input = settings.input,
    },
    extreme = extremes.STYLES[settings.values],
    arguments = {},
    options = merged(sample),
    operands = {},
    range = range,
  }, Trial)
  trial.options.dtypes = nil
  for i, name in ipairs(record.inputs) do
    local given = sample[name]
    trial.options[name] = nil
    if given == nil and record.optional and record.optional[name] then
      trial.arguments[i] = false
    elseif type(given) ~= "table" or record.constants and record.constants[name] then
      trial.arguments[i] = given
    elseif record.lists and record.lists[name] then
      trial.arguments[i] = {}
      for j, described in ipairs(given) do
        trial.arguments[i][j] =
          draw.operand(trial, ("%s[%d]"):format(name, j), described, "forward")
      end
    else
      trial.arguments[i] = draw.operand(trial, name, given, "forward")
    end
  end
  for _, name in ipairs(samples.tensor_options(record, sample)) do
    trial.options[name] = draw.operand(trial, name, sample[name], "forward")
    trial.options[name].is_option = true
  end
  return trial
end

---The trial whose range gives the fewest NaN, and the reference's results if it gave any.
---@return hop.Trial, any[]?
local function in_best_range(record, sample, settings)
  local best, its_results, fewest = nil, nil, math.huge
  for _, range in ipairs(draw.RANGES) do
    local trial = new(record, sample, settings, range)
    local accepted, results = pcall(trial.reference, trial)
    local count = accepted and compare.count_nan(results) or fewest
    if count < fewest or not best then
      best, its_results, fewest = trial, accepted and results or nil, count
    end
    if fewest == 0 or not its_results then
      break
    end
  end
  return best, --[[@as hop.Trial]]
    its_results
end

---@param record hop.Record
---@param sample hop.Sample
---@param settings hop.CheckSettings
---@return hop.Trial
function Trial.new(record, sample, settings)
  local direction = settings.backward and "backward" or "forward"
  if not (record.user or settings.values or tolerance.rule(record, direction) == "estimated") then
    return new(record, sample, settings)
  elseif not extremes.STYLES[settings.values] then
    return (in_best_range(record, sample, settings))
  end
  local tame = merged(settings, { values = "tame", device = "cpu" })
  local ordinary, results = in_best_range(record, sample, tame)
  local trial = new(record, sample, settings, ordinary.range)
  trial.ordinary_size = results and tolerance.typical_size(compare.read(results[1])) or 0
  return trial
end

return Trial
