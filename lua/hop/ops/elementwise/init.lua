-- Builds the record of an element-wise op from what it does to single numbers.
local array = require "hop.array"
local dtypes = require "hop.dtypes"
local native = require("hop.core").ops
local op = require "hop.op"

local unpack = require("hop.values").unpack

local elementwise = {}

elementwise.NOT_BOOL = array.append(array.append({}, dtypes.INTEGERS), dtypes.FLOATS)

---Whether an operand is a tensor.
---@return boolean
local function has_shape(operand)
  return type(operand) ~= "number" and type(operand) ~= "boolean"
end

---@param dtype string
---@return string
function elementwise.real_dtype(dtype)
  return dtypes.is_float(dtype) and dtype or "float32"
end

---Samples for one tensor, with values from this range.
---@param within number[]
---@return hop.Sample[]
function elementwise.shapes(within)
  return {
    { x = { 3, 5, within = within } },
    { x = { within = within } },
    { x = { 0, 3 } },
    { x = { 2, 3, 171, within = within } },
  }
end

---Samples for two operands, with values from these ranges.
---@param a number[]
---@param b number[]
---@return hop.Sample[]
function elementwise.broadcasting(a, b)
  local function pair(a_shape, b_shape)
    a_shape.within, b_shape.within = a, b
    return { a = a_shape, b = b_shape }
  end
  return {
    pair({ 3, 5 }, { 3, 5 }),
    pair({ 4, 8 }, { 8 }),
    pair({ 3, 1, 2 }, { 4, 1 }),
    pair({}, { 5 }),
    pair({ 0, 3 }, { 1, 3 }),
    pair({ 3, 345 }, { 3, 345 }),
    { a = { 9, within = a }, b = 2, dtypes = elementwise.NOT_BOOL },
    { a = 1.5, b = { 9, within = b }, dtypes = dtypes.FLOATS },
  }
end

---The elements of a tensor, a number or a boolean, as floats.
---@return number[]
local function floats_of(operand)
  if has_shape(operand) then
    return array.read_floats(operand)
  end
  return { operand == true and 1.0 or operand and operand * 1.0 or 0.0 }
end

---Calls `visit` at each point of the broadcast shape with the point's number, each operand's value
---and each operand's position. Returns the shape.
local function each_point(operands, visit)
  local shapes, shape = {}, {}
  for i, operand in ipairs(operands) do
    shapes[i] = has_shape(operand) and operand.shape or {}
    shape = assert(array.broadcast_shape(shape, shapes[i]), "the shapes do not broadcast")
  end
  local values, positions, here, at = {}, {}, {}, {}
  for i, operand in ipairs(operands) do
    values[i], positions[i] = floats_of(operand), array.broadcast_positions(shapes[i], shape)
  end
  for point = 1, array.count(shape) do
    for i = 1, #operands do
      at[i] = positions[i][point]
      here[i] = values[i][at[i]]
    end
    visit(point, here, at)
  end
  return shape
end

---Calls `f` on one point's operands, and on the options if the op has any.
local function at_point(record, f, operands, o)
  operands[#record.inputs + 1] = record.options and o
  return f(unpack(operands))
end

local function reference_of(record)
  return function(...)
    local y, o = {}, select(#record.inputs + 1, ...)
    local shape = each_point({ unpack({ ... }, 1, #record.inputs) }, function(point, operands)
      y[point] = at_point(record, record.value, operands, o)
    end)
    return array.tensor(y, shape)
  end
end

local function reference_backward_of(record)
  return function(dy, saved, o)
    local weights, sums = array.read(dy), {}
    for i, input in ipairs(saved.inputs) do
      sums[i] = record.inputs[i] ~= "condition" and has_shape(input) and array.full(input.shape, 0)
    end
    each_point(saved.inputs, function(point, operands, at)
      for i, slope in ipairs({ at_point(record, record.slopes, operands, o) }) do
        if sums[i] then
          sums[i][at[i]] = sums[i][at[i]] + weights[point] * slope
        end
      end
    end)
    for i, input in ipairs(saved.inputs) do
      sums[i] = sums[i] and array.tensor(sums[i], input.shape)
    end
    return unpack(sums)
  end
end

local function bytes_of(record)
  return function(saved)
    local y, inputs, needed = op.bytes(saved.output), 0, {}
    for _, name in ipairs(record.needs or {}) do
      needed[name] = true
    end
    local backward = needed.output and 2 * y or y
    for i, name in ipairs(record.inputs) do
      local input = saved.inputs[i]
      local size = has_shape(input) and op.bytes(input) or 0
      inputs = inputs + size
      backward = backward + (needed[name] and size or 0)
      backward = backward + (size > 0 and dtypes.is_float(input.dtype) and size or 0)
    end
    return inputs + y, backward
  end
end

---@class hop.ElementwiseRule: hop.Record
---@field inputs? string[]
---@field forward? function
---@field is_elementwise? true
---@field value fun(...): number|boolean one element, from the operands and any options
---@field slopes? fun(...): ... its partial derivatives
---@field cpu_ulps? table<string, number> by dtype, how far the CPU may be from `value` anywhere

---Completes a rule.
---@param inputs string[]
---@param rule hop.ElementwiseRule
---@return hop.Record
function elementwise.record(inputs, rule)
  rule.inputs, rule.forward = inputs, native[rule.name]
  rule.is_elementwise, rule.depth = true, "light"
  rule.reference, rule.bytes = reference_of(rule), bytes_of(rule)
  rule.reference_backward = rule.slopes and reference_backward_of(rule)
  return rule
end

return elementwise
