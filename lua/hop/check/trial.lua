-- The arguments of one sample: on the device between guards, and as the reference takes them.
local Guarded = require "hop.check.guarded"
local array = require "hop.array"
local core = require "hop.core"
local dtypes = require "hop.check.dtypes"
local hop = require "hop"
local op = require "hop.op"
local tolerance = require "hop.check.tolerance"
local values = require "hop.check.values"

local merged, unpack = require("hop.values").merged, require("hop.values").unpack

---A tensor that the op may only read.
---@class hop.Operand
---@field name string
---@field shape integer[]
---@field dtype string
---@field guarded hop.Guarded
---@field is_data boolean whether it has the trial's dtype, or is an index, a mask or the like
---@field is_free boolean whether nearby values would do as well as its own
local Operand = {}

---@class hop.TrialSettings: hop.CheckSettings
---@field dtype string
---@field layout string
---@field device string
---@field seed integer

---@class hop.Trial
---@field record hop.Record
---@field settings hop.TrialSettings
---@field arguments any[] an operand, a list of them or a plain value, for each input
---@field options table
---@field operands hop.Operand[]
---@field range? number[] of the values that the sample leaves open
local Trial = {}
Trial.__index = Trial

-- An op may be a logarithm or a root. It gets the first range where its reference gives no NaN.
local RANGES = { { -2, 2 }, { 0.125, 0.875 }, { 1.125, 2 } }
local INTEGER_RANGE = { -8, 8 }

---Each tensor has a stream for its values and one for its layout, so that a script may spell out
---the values of one and leave all else as it was.
---@param stream integer
---@return hop.Random
function Trial:random(stream)
  local random = values.random(self.settings.seed)
  return values.random(random(65521) + 977 * stream)
end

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

---@param described hop.SampleTensor
---@param direction "forward"|"backward" in which it will be used
---@return hop.Operand
function Trial:draw(name, described, direction)
  local random = self:random(2 * #self.operands)
  local dtype = described.dtype
    or described.bound and (random(2) == 0 and "int32" or "int64")
    or self.settings.dtype
  local summable = self.record.rounds and self.record.rounds[direction]
  local range = self.range and (dtypes.FORMATS[dtype] and self.range or INTEGER_RANGE)
  if direction == "backward" and tolerance.rule(self.record, direction) == "estimated" then
    range = RANGES[1]
  end
  local is_data = not described.dtype and not described.bound
  local style = is_data and self.settings.values
  if style and (style ~= "tied" or direction == "forward") then
    described = values.restyle(described, style, range or RANGES[1], self:random(-1))
  end
  local elements = values.draw(described, dtype, random, summable, range)
  local operand = self:place(name, elements, array.append({}, described), dtype)
  operand.is_data = is_data
  operand.is_free = dtypes.FORMATS[dtype] ~= nil and (not described.among or style == "tied")
  return operand
end

---A copy of a value in which `make` has replaced each operand, within lists too.
---@param make fun(operand: hop.Operand): any
function Trial.map(value, make)
  if getmetatable(value) == Operand then
    return make(value)
  elseif type(value) ~= "table" then
    return value
  end
  local mapped = {}
  for key, item in pairs(value) do
    mapped[key] = Trial.map(item, make)
  end
  return setmetatable(mapped, getmetatable(value))
end

---@param operand hop.Operand
function Trial.view(operand)
  return operand.guarded.view
end

---Makes twins of operands, for an oracle. A mask stays bool, and an index becomes int64.
---@param move? fun(value: number): number changes the values that are free
---@param dtype? string of the data; float64 by default
---@param device? string the CPU by default
---@return fun(operand: hop.Operand): any
function Trial.twin(move, dtype, device)
  return function(operand)
    local elements = operand.guarded.values
    if move and operand.is_free then
      elements = {}
      for i, value in ipairs(operand.guarded.values) do
        elements[i] = move(value)
      end
    end
    local is_float = operand.is_data or dtypes.FORMATS[operand.dtype]
    return hop.tensor(elements, {
      shape = operand.shape,
      dtype = is_float and (dtype or "float64") or operand.dtype == "bool" and "bool" or "int64",
      device = device or "cpu",
    })
  end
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

---Calls `f` while each new tensor starts as NaN and has guards on either side. So the results that
---an op allocates itself, and its scratch space, are watched as its arguments are.
---@param f function
function Trial.watch(f, ...)
  core.begin_guards()
  local ok, result = pcall(f, ...)
  local offset, bytes = core.end_guards()
  if not ok then
    error(result, 0)
  elseif offset then
    local message = "stray write: at byte %d of a tensor of %d bytes that the op allocated"
    error(message:format(offset, bytes), 0)
  end
  return result
end

---@param message any
---@return boolean
function Trial.is_stray_write(message)
  return tostring(message):find "^stray write" ~= nil
end

---After an access outside all memory, a GPU fails every call.
---@return boolean
function Trial.is_device_alive()
  pcall(hop.sync) -- takes an index error that is still pending
  return (pcall(hop.sync))
end

---Whether the sample leaves all its floats open, so that none was chosen to be special.
---@return boolean
function Trial:is_free()
  for _, operand in ipairs(self.operands) do
    if dtypes.FORMATS[operand.dtype] and not operand.is_free then
      return false
    end
  end
  return true
end

---@param inputs? any[] by default the trial's own
---@param options? table likewise
---@return any[] results
function Trial:forward(inputs, options)
  inputs = inputs or Trial.map(self.arguments, Trial.view)
  return Trial.watch(self.call, self, self.record.forward, inputs, options or self.options)
end

---@param move? fun(value: number): number
---@return any[] results
function Trial:reference(move)
  local inputs = Trial.map(self.arguments, Trial.twin(move))
  local options = op.with_defaults(self.record, self.options)
  local ok, results = pcall(self.call, self, self.record.reference, inputs, options)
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

---@param results any[]
---@return boolean
function Trial.has_no_nan(results)
  for _, result in ipairs(results) do
    for _, value in ipairs(array.read(result)) do
      if value ~= value then
        return false
      end
    end
  end
  return true
end

local function new(record, sample, settings, range)
  local trial = setmetatable({
    record = record,
    settings = {
      dtype = settings.dtype or "float32",
      layout = settings.layout or "contiguous",
      device = hop.empty({}, { device = settings.device }).device,
      seed = settings.seed or 0,
      out = settings.out,
      values = settings.values,
    },
    arguments = {},
    options = merged(sample),
    operands = {},
    range = range,
  }, Trial)
  trial.options.dtypes = nil
  for i, name in ipairs(record.inputs) do
    local given = sample[name]
    trial.options[name] = nil
    if type(given) ~= "table" or record.constants and record.constants[name] then
      trial.arguments[i] = given
    elseif record.lists and record.lists[name] then
      trial.arguments[i] = {}
      for j, described in ipairs(given) do
        trial.arguments[i][j] = trial:draw(("%s[%d]"):format(name, j), described, "forward")
      end
    else
      trial.arguments[i] = trial:draw(name, given, "forward")
    end
  end
  return trial
end

---@param record hop.Record
---@param sample hop.Sample
---@param settings hop.CheckSettings
---@return hop.Trial
function Trial.new(record, sample, settings)
  local direction = settings.backward and "backward" or "forward"
  if not (record.user or settings.values or tolerance.rule(record, direction) == "estimated") then
    return new(record, sample, settings)
  end
  for _, range in ipairs(RANGES) do
    local trial = new(record, sample, settings, range)
    local accepted, results = pcall(trial.reference, trial)
    if not accepted or Trial.has_no_nan(results) then
      return trial
    end
  end
  return new(record, sample, settings, RANGES[1])
end

return Trial
