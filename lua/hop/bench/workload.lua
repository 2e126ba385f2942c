-- Turns a case into tensors and the call that is timed.
local array = require "hop.array"
local backward_op = require "hop.backward_op"
local calls = require "hop.bench.calls"
local cases = require "hop.bench.cases"
local confine = require("hop.check.values").confine
local conventions = require "hop.bench.conventions"
local dtypes = require "hop.dtypes"
local hop = require "hop"
local inputs = require "hop.bench.inputs"
local op = require "hop.op"
local samples = require "hop.check.samples"
local tolerance = require "hop.check.tolerance"
local values = require "hop.values"

local unpack = values.unpack

local workload = {}

-- For a user's op that otherwise gives NaN, as a logarithm does, and so would agree with anything.
local POSITIVE = { 0.05, 0.95 }
local BOUNDED = { -2, 2 }
-- The ops whose backward is quicker if it is told that its indices are the forward's.
local GIVES_INDICES = { sort = true, max_pool = true, adaptive_max_pool = true }

---@class hop.Workload
---@field case hop.Case
---@field device string
---@field inputs any[] of the forward
---@field outputs hop.Tensor[] of the forward, for a backward
---@field options table
---@field dy? hop.Tensor|hop.Tensor[]
---@field blank table<hop.Tensor, true> the tensors that only stand for a shape and a dtype
---@field own_dtype table<hop.Tensor, true> indices and masks, which a reference takes as they are
---@field arguments any[] of the call
---@field call fun(): ...
local Workload = {}
Workload.__index = Workload

---The forward's inputs and options, with `make(described, dtype, name)` for each tensor.
---@return any[] inputs, table options
local function make_arguments(case, make)
  local record, made, options = case.record, {}, cases.options(case)
  local function make_one(described, name)
    return make(described, described.dtype or described.bound and "int64" or case.dtype, name)
  end
  for i, name in ipairs(record.inputs) do
    local list = {}
    for j, described in ipairs(cases.shapes(record, case.sample, name)) do
      list[j] = make_one(described, name)
    end
    made[i] = record.lists and record.lists[name] and list or list[1] or case.sample[name]
  end
  for _, name in ipairs(samples.tensor_options(record, case.sample)) do
    options[name] = make_one(case.sample[name], name)
  end
  return made, options
end

---The shapes and dtypes of the forward's results. It takes a call, which draws no random number.
---@param case hop.Case
---@param device string
function workload.outline(case, device)
  if not case.outline then
    local plain, options = make_arguments(case, function(described, dtype)
      local value = described.among and described.among[1]
        or (described.bound or described.classes) and 0
        or 1
      return hop.full(array.append({}, described), value, { dtype = dtype, device = device })
    end)
    local results = calls.apply(case.record.forward, plain, options)
    case.outline = {}
    for i, result in ipairs(calls.tensors(results)) do
      case.outline[i] = { shape = result.shape, dtype = result.dtype }
    end
    for _, tensor in ipairs(calls.tensors(plain)) do
      tensor:free()
    end
  end
  return case.outline
end

---The elements of the largest input or result. The op is not called if an input is over `limit`.
---@param case hop.Case
---@param device string
---@param limit? number
---@return number
function workload.elements(case, device, limit)
  local most = 0
  make_arguments(case, function(described)
    most = math.max(most, described.bound and 0 or array.count(array.append({ 1.0 }, described)))
  end)
  for _, result in ipairs(most <= (limit or math.huge) and workload.outline(case, device) or {}) do
    most = math.max(most, array.count(result.shape))
  end
  return most
end

---Whether a case has a tensor of more than `max_mb` megabytes.
---@param case hop.Case
---@param device string
---@param max_mb? number
---@return boolean
function workload.is_over(case, device, max_mb)
  local most = max_mb
    and max_mb * 1e6 / hop.empty({ 0 }, { dtype = case.dtype, device = "cpu" }).itemsize
  return most ~= nil and workload.elements(case, device, most) > most
end

---Whether the backward reads the values of anything but dy and indices.
local function reads_data(case)
  local reads = not case.record.needs
  for _, name in ipairs(case.record.needs or {}) do
    local shape = cases.shapes(case.record, case.sample, name)[1]
    reads = reads or name == "output" or (shape ~= nil and not shape.bound)
  end
  return reads
end

---Sums of small integers need no tolerance, however long. Other arithmetic gets no outliers.
---@param record hop.Record
---@param direction "forward"|"backward"
---@return "normal"|"summands"|number[]
local function spread_of(record, direction)
  local rule = tolerance.rule(record, direction)
  if rule == "exact" or record.saves then
    return "normal"
  end
  return rule == 0 and "summands" or BOUNDED
end

function Workload:blank_tensor(shape, dtype)
  local blank = hop.zeros({}, { dtype = dtype, device = self.device }):expand(shape)
  self.blank[blank] = true
  return blank
end

---The first input takes the case's layout.
---@param blank? boolean whether only indices need values
---@param range? number[] for the inputs that state none
function Workload:draw_inputs(blank, range)
  local case, first = self.case, cases.tensor_inputs(self.case.record)[1]
  local spread = range
    or spread_of(case.record, case.direction == "fwd" and "forward" or "backward")
  if case.record.domain then
    spread = confine(type(spread) == "table" and spread or BOUNDED, case.record.domain)
  end
  local is_option = case.record.tensor_options or {}
  self.inputs, self.options = make_arguments(case, function(described, dtype, name)
    local place = { dtype = dtype, device = self.device, spread = spread }
    local tensor = (described.bound or described.classes)
        and inputs.indices(described, case.distribution, place)
      or blank and not is_option[name] and self:blank_tensor(array.append({}, described), dtype)
      or inputs.data(described, name == first and case.layout or "contiguous", place)
    self.own_dtype[tensor] = (described.bound or described.dtype) and not dtypes.is_float(dtype)
      or nil
    return tensor
  end)
  if conventions.of(case.record).arrange then
    conventions.of(case.record).arrange(self.inputs)
  end
  if case.record.user and not (blank or range) then
    local y = calls.apply(case.record.forward, calls.map(self.inputs, hop.clone), self.options)[1]
    local largest = hop.is_tensor(y) and y:numel() > 0 and y:amax():item()
    if largest ~= largest then
      self:draw_inputs(false, POSITIVE)
    end
  end
end

---One tensor for each float result, in a list if there are several.
function Workload:draw_dy(results, layout)
  local dy, spread = {}, spread_of(self.case.record, "backward")
  for _, result in ipairs(results) do
    if dtypes.is_float(result.dtype) then
      local place = { dtype = result.dtype, device = self.device, spread = spread }
      local fits = inputs.fits(layout, result.shape)
      dy[#dy + 1] = inputs.data(result.shape, fits and layout or "contiguous", place)
    end
  end
  self.dy = #dy == 1 and dy[1] or dy
end

function Workload:draw_backward()
  local case, record = self.case, self.case.record
  if not record.backward then
    error(record.name .. " has no backward", 0)
  elseif reads_data(case) then
    self:draw_inputs()
    self.outputs = calls.apply(record.forward, self.inputs, calls.saving(record, self.options))
    local hides_saved = record.saves and not record.user and not self.options[record.saves]
    local visible = hides_saved and { self.outputs[1] } or self.outputs
    self:draw_dy(visible, record.saves and "contiguous" or case.layout)
    return
  end
  local outline = workload.outline(case, self.device)
  self:draw_dy(outline, case.layout)
  self:draw_inputs(true)
  for i, result in ipairs(outline) do
    self.outputs[i] = self:blank_tensor(result.shape, result.dtype)
  end
end

---A built-in backward that is a function of hop is called as a script would call it.
---@return function f, any[] arguments
function Workload:backward_call()
  local record = self.case.record
  local saved = calls.saved(self.inputs, self.outputs)
  local f, arguments = backward_op(record, self.dy, saved, self.options)
  if f and GIVES_INDICES[record.name] then
    arguments[#arguments] = values.merged(self.options, { from_forward = true })
  end
  return f or assert(record.backward), f and arguments or { self.dy, saved, self.options }
end

---The same row always gets the same values.
---@param case hop.Case
---@param device string
---@param is_second? boolean gives it other values, again always the same
---@return hop.Workload
function workload.build(case, device, is_second)
  local seed = case.row + (is_second and 1000003 or 0)
  hop.seed(seed)
  math.randomseed(seed)
  local record = case.record
  local load = { case = case, device = device, outputs = {} }
  load.blank, load.own_dtype = {}, {}
  setmetatable(load, Workload)
  local f, arguments
  if case.direction == "fwd" then
    load:draw_inputs()
    f = record.user and op.functions[record.name] or hop[record.name]
    arguments = array.append(array.append({}, load.inputs), { load.options })
  else
    load:draw_backward()
    f, arguments = load:backward_call()
  end
  load.arguments = arguments
  function load.call()
    return f(unpack(arguments))
  end
  return load
end

---The results of one call. The allocator's latest blocks are first filled with NaN, so that an
---element which the op does not write cannot be right by luck.
---@return any[]
function Workload:results()
  if conventions.of(self.case.record).updates then -- its record's forward works on copies
    return calls.apply(self.case.record.forward, self.inputs, self.options)
  end
  local spoilt = calls.map(calls.tensors(self.call()), function(result)
    return hop.full(result.shape, 0 / 0, { dtype = result.dtype, device = result.device })
  end)
  for _, tensor in ipairs(spoilt) do
    tensor:free()
  end
  return { self.call() }
end

---The tensors that a call is given, in a fixed order.
---@return hop.Tensor[]
function Workload:given()
  local given = calls.tensors(self.inputs, self.dy, self.outputs)
  for _, name in ipairs(values.sorted_keys(self.options)) do
    array.append(given, calls.tensors(self.options[name]))
  end
  return given
end

---Overwrites its tensors with those of another workload of the same case.
---@param other hop.Workload
---@return boolean taken false if some shape depends on the values, and differs
function Workload:take_values(other)
  local own, new = self:given(), other:given()
  for i, tensor in ipairs(own) do
    if table.concat(tensor.shape, " ") ~= table.concat(new[i].shape, " ") then
      return false
    end
  end
  for i, tensor in ipairs(own) do
    local source = new[i]
    for axis, stride in ipairs(tensor.strides) do
      if stride == 0 and tensor:size(axis - 1) > 1 then -- a repeated element is written once
        tensor, source = tensor:slice(axis - 1, 0, 1), source:slice(axis - 1, 0, 1)
      end
    end
    if not self.blank[own[i]] then
      tensor:copy_from(source)
    end
  end
  return true
end

return workload
