-- Turns a case into tensors and the call that is timed.
local array = require "hop.array"
local hop = require "hop"
local inputs = require "bench.inputs"

---@class bench.Workload
---@field case bench.Case
---@field name string
---@field arguments any[] Its arguments, with the options last.
---@field call fun(): any, any
local Workload = {}
Workload.__index = Workload

local workload = {}

local ITEMSIZE = { float16 = 2, bfloat16 = 2, float32 = 4, float64 = 8 }

--- The axes of `shape` from `first` up to but without `stop`, then any further lengths.
local function part(shape, first, stop, ...)
  local further = { ... }
  local lengths = { table.unpack(shape, first + 1, stop) }
  return table.move(further, 1, #further, #lengths + 1, lengths)
end

local function band(case)
  local k = case.k or { 0 }
  return k[1], k[#k]
end

local function gather_axis(case)
  local axis = case.axes and case.axes[1] or case.batch_dims
  return axis < 0 and axis + #case.shape or axis
end

--- For the ops that take full matrices, the shape of their diagonals alone.
---@param case bench.Case
---@return integer[]
function workload.packed_shape(case)
  local shape, rank = case.shape, #case.shape
  assert(rank >= 2, case.op .. " needs a shape of at least 2 dimensions")
  local low, high = band(case)
  local length = math.min(shape[rank - 1] + math.min(high, 0), shape[rank] - math.max(low, 0))
  if low == high then
    return part(shape, 0, rank - 2, length)
  end
  return part(shape, 0, rank - 2, high - low + 1, length)
end

--- The shape of the forward's result. For amax and amin, which take it from the forward, nil.
---@param case bench.Case
---@return integer[]?
local function result_shape(case)
  local op, shape, rank = case.op, case.shape, #case.shape
  if op == "trace" then
    return part(shape, 0, rank - 2)
  elseif op == "matrix_diag" then
    local low, high = band(case)
    local side = shape[rank] + math.max(-high, low, 0)
    return part(shape, 0, rank - (low == high and 1 or 2), side, side)
  elseif op == "matrix_set_diag" then
    return shape
  elseif op == "matrix_diag_part" then
    return workload.packed_shape(case)
  elseif op == "gather" then
    local axis = gather_axis(case)
    assert(shape[axis + 1], "gather's axis is outside the shape")
    local leading = part(shape, 0, axis, table.unpack(case.indices_shape, case.batch_dims + 1))
    return part(leading, 0, #leading, table.unpack(shape, axis + 2))
  elseif op == "pad" then
    assert(#case.pads == rank, "pads needs two amounts for each axis")
    local padded = {}
    for i, amounts in ipairs(case.pads) do
      padded[i] = shape[i] + amounts[1] + amounts[2]
    end
    return padded
  end
end

local function options_of(case)
  if case.op == "trace" then
    return { offset = (band(case)) }
  elseif case.op == "gather" then
    return { axis = gather_axis(case), batch_dims = case.batch_dims }
  elseif case.op == "amax" or case.op == "amin" then
    return { axes = case.axes, keepdims = true }
  elseif case.op == "pad" then
    return {}
  end
  return { k = case.k and (#case.k == 1 and case.k[1] or case.k) }
end

--- The layout goes to the first argument, or to `x` in the backward of amax and amin.
local function draw_arguments(case, device)
  local op, forward = case.op, case.direction == "fwd"
  local place, options = { dtype = case.dtype, device = device }, options_of(case)

  if not forward and (op == "amax" or op == "amin") then
    local x = inputs.view(case.layout, case.shape, inputs.normal, place)
    local y, count = hop[op](x, { axes = case.axes, keepdims = true, count = true })
    return { inputs.normal(y.shape, place), x, y, count, options }
  end

  local sums = (op == "trace" and forward) or (op == "gather" and not forward)
  local shape = forward and case.shape or result_shape(case)
  local arguments =
    { inputs.view(case.layout, shape, sums and inputs.summands or inputs.normal, place) }
  if op == "gather" then
    local bound = case.shape[gather_axis(case) + 1]
    arguments[2] = inputs.indices(case.distribution, case.indices_shape, bound, device)
  elseif op == "pad" then
    arguments[2] = case.pads
  elseif op == "matrix_set_diag" and forward then
    arguments[2] = inputs.normal(workload.packed_shape(case), place)
  end
  if not forward and op ~= "pad" and op ~= "matrix_set_diag" then
    arguments[#arguments + 1] = case.shape
  end
  arguments[#arguments + 1] = options
  return arguments
end

--- The elements of the larger of the forward's first input and its result.
---@param case bench.Case
---@return integer
function workload.elements(case)
  return math.max(array.count(case.shape), array.count(result_shape(case) or {}))
end

---@param case bench.Case
---@return integer
function workload.largest_bytes(case)
  return workload.elements(case) * ITEMSIZE[case.dtype]
end

--- The function of hop that a case calls.
---@param case bench.Case
---@return string
function workload.name(case)
  return case.direction == "fwd" and case.op or case.op .. "_backward"
end

--- The same row always gets the same values.
---@param case bench.Case
---@param device string
---@return bench.Workload
function workload.build(case, device)
  hop.seed(case.row)
  math.randomseed(case.row)
  local name = workload.name(case)
  local op, arguments, unpack = hop[name], draw_arguments(case, device), table.unpack
  local function call()
    return op(unpack(arguments))
  end
  return setmetatable({ case = case, name = name, arguments = arguments, call = call }, Workload)
end

--- The results of one call. The allocator's latest blocks are first filled with NaN, so that an
--- element which the op does not write cannot be right by luck.
---@return any[]
function Workload:results()
  for _, result in ipairs({ self.call() }) do
    result:fill(0 / 0)
    result:free()
  end
  return { self.call() }
end

function Workload:free()
  for _, argument in ipairs(self.arguments) do
    if hop.is_tensor(argument) then
      argument:free()
    end
  end
end

Workload.__close = Workload.free

return workload
