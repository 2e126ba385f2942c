-- Runs one sample of an op against the reference in its record. Internal: not part of `hop`.
local Guarded = require "hop.check.guarded"
local array = require "hop.array"
local compare = require "hop.check.compare"
local dtypes = require "hop.check.dtypes"
local hop = require "hop"
local op = require "hop.op"
local values = require "hop.check.values"

local unpack = rawget(table, "unpack") or rawget(_G, "unpack")

local check = {}

---@class hop.CheckSettings
---@field dtype? string float32 by default
---@field layout? string one of `hop.check.layouts.NAMES`; contiguous by default
---@field device? string hop's default device by default
---@field seed? integer
---@field backward? boolean check the backward in place of the forward
---@field out? string a layout: the results go to `out` tensors laid out so

---One call: its arguments on the device, and the same values as the reference takes them.
---@class hop.Trial
---@field record hop.Record
---@field settings { dtype: string, layout: string, device: string, out: string? }
---@field random hop.Random
---@field inputs any[]
---@field reference_inputs any[]
---@field options table
---@field guarded { name: string, tensor: hop.Guarded }[] every tensor that the op may only read
local Trial = {}
Trial.__index = Trial

local function fail_if(difference, what)
  if difference then
    error(what .. ": " .. difference, 0)
  end
end

---@return hop.Placement
function Trial:placement(dtype, layout, distinct)
  return {
    dtype = dtype,
    layout = layout,
    device = self.settings.device,
    random = self.random,
    distinct = distinct,
  }
end

---Puts values on the device, and returns the view and the values that it holds.
function Trial:place(name, elements, shape, dtype, distinct)
  local tensor = Guarded.new(elements, shape, self:placement(dtype, self.settings.layout, distinct))
  self.guarded[#self.guarded + 1] = { name = name, tensor = tensor }
  return tensor.view, tensor.values
end

---Makes the tensor that a sample describes, and its twin for the reference.
---@param described hop.SampleTensor
function Trial:draw(name, described, summable)
  local shape, dtype = array.append({}, described), self.settings.dtype
  if described.bound then
    dtype = self.random(2) == 0 and "int32" or "int64"
  end
  local view, elements =
    self:place(name, values.draw(described, dtype, self.random, summable), shape, dtype)
  return view, array.tensor(elements, shape, described.bound and "int64" or "float64")
end

---@param record hop.Record
---@param sample hop.Sample
---@param settings hop.CheckSettings
---@return hop.Trial
local function prepare(record, sample, settings)
  local trial = setmetatable({
    record = record,
    settings = {
      dtype = settings.dtype or "float32",
      layout = settings.layout or "contiguous",
      device = hop.empty({}, { device = settings.device }).device,
      out = settings.out,
    },
    random = values.random(settings.seed or 0),
    inputs = {},
    reference_inputs = {},
    options = {},
    guarded = {},
  }, Trial)
  for name, value in pairs(sample) do
    trial.options[name] = value
  end
  for i, name in ipairs(record.inputs) do
    trial.options[name] = nil
    if record.constants and record.constants[name] then
      trial.inputs[i], trial.reference_inputs[i] = sample[name], sample[name]
    else
      trial.inputs[i], trial.reference_inputs[i] =
        trial:draw(name, sample[name], trial:rounds "forward")
    end
  end
  return trial
end

local function call_with(f, inputs, options)
  local arguments = array.append(array.append({}, inputs), { options })
  return { f(unpack(arguments)) }
end

---@param direction "forward"|"backward"
---@return boolean
function Trial:rounds(direction)
  return self.record.rounds ~= nil and self.record.rounds[direction] == true
end

---@return hop.Expected[]
function Trial:expect(references, result_dtypes, direction)
  local expected = {}
  for i, reference in ipairs(references) do
    expected[i] = {
      values = array.read(reference),
      shape = reference.shape,
      dtype = result_dtypes[i] or self.settings.dtype,
      device = self.settings.device,
      rounded = self:rounds(direction),
    }
  end
  return expected
end

---The reference's results, and the dtypes that the op's should have.
function Trial:reference()
  local record = self.record
  local results =
    call_with(record.reference, self.reference_inputs, op.with_defaults(record, self.options))
  return results, record.result_dtypes and { record.result_dtypes(self.settings.dtype) } or {}
end

---Runs `call`, which takes the options and lists its results, and checks all that it may touch.
---@param expected hop.Expected[]
---@param call fun(options: table): any[]
function Trial:verify(expected, call)
  local destinations, views = {}, {}
  if self.settings.out then
    for i, result in ipairs(expected) do
      destinations[i] =
        Guarded.new(nil, result.shape, self:placement(result.dtype, self.settings.out, true))
      views[i] = destinations[i].view
    end
    self.options.out = #views == 1 and views[1] or views
  end
  local results = call(self.options)
  fail_if(#results ~= #expected and ("got %d, expected %d"):format(#results, #expected), "results")
  for i, result in ipairs(results) do
    if destinations[i] then
      fail_if(result ~= views[i] and "is not the tensor given as out", "result " .. i)
      fail_if(destinations[i]:difference(expected[i]), "out " .. i)
    else
      fail_if(compare.difference(result, expected[i]), "result " .. i)
    end
  end
  for _, input in ipairs(self.guarded) do
    fail_if(input.tensor:change(), input.name)
  end
end

function Trial:forward()
  local references, result_dtypes = self:reference()
  self:verify(self:expect(references, result_dtypes, "forward"), function(options)
    return call_with(self.record.forward, self.inputs, options)
  end)
end

-- The backward is given the reference's results, so that a wrong forward cannot excuse it.
function Trial:backward()
  local references, result_dtypes = self:reference()
  local outputs = {}
  for i, result in ipairs(self:expect(references, result_dtypes, "forward")) do
    outputs[i] = self:place(
      "output " .. i,
      dtypes.convert_all(result.values, result.dtype),
      result.shape,
      result.dtype,
      true
    )
  end
  local dy, reference_dy = self:draw("dy", references[1].shape, self:rounds "backward")
  local reference_saved =
    { inputs = self.reference_inputs, output = references[1], outputs = references }
  local options = op.with_defaults(self.record, self.options)
  local gradients = { self.record.reference_backward(reference_dy, reference_saved, options) }
  self:verify(self:expect(gradients, {}, "backward"), function(given)
    return {
      self.record.backward(
        dy,
        { inputs = self.inputs, output = outputs[1], outputs = outputs },
        given
      ),
    }
  end)
end

---Whether the op agrees with its reference on a sample: exactly where it copies, and within one
---rounding where it computes. It must also leave its inputs, and all around `out`, unchanged.
---@param record hop.Record
---@param sample hop.Sample
---@param settings? hop.CheckSettings
---@return boolean passed, string? why_not
function check.sample(record, sample, settings)
  settings = settings or {}
  return pcall(function()
    local trial = prepare(record, sample, settings)
    if settings.backward then
      trial:backward()
    else
      trial:forward()
    end
  end)
end

---The positional arguments and the options of a sample's forward call, with tensors on the device.
---@param record hop.Record
---@param sample hop.Sample
---@param settings? hop.CheckSettings
---@return any[] inputs, table options
function check.arguments(record, sample, settings)
  local trial = prepare(record, sample, settings or {})
  return trial.inputs, trial.options
end

---The dtypes that one direction of an op takes.
---@param record hop.Record
---@param backward? boolean
---@return string[]
function check.dtypes(record, backward)
  local taken = {}
  for _, dtype in ipairs(record.dtypes or dtypes.ALL) do
    if not backward or dtypes.FORMATS[dtype] then
      taken[#taken + 1] = dtype
    end
  end
  return taken
end

return check
