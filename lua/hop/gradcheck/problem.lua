-- A function of tensors, seen as one from a float64 CPU vector to another.
local array = require "hop.array"
local hop = require "hop"
local stand_in = require "hop.gradcheck.stand_in"
local values = require "hop.values"
local widen = require "hop.gradcheck.widen"

local FLAT = { dtype = "float64", device = "cpu" }

---The stretch of a vector that one tensor takes.
---@class hop.Part
---@field name string
---@field shape integer[]
---@field dtype hop.Dtype
---@field device string
---@field first integer
---@field stop integer

---@class hop.Problem
---@field f fun(tensors: hop.Tensor[]): hop.Tensor[], string[] gives the results and their names
---@field inputs hop.Part[]
---@field results hop.Part[]
---@field x hop.Tensor
---@field y hop.Tensor
---@field pullback function
---@field op_dtypes table<hop.Dtype, true> the narrower ones in which gradients were computed
---@field value_dtypes table<hop.Dtype, true> those of the results that are differenced
---@field skips_casts? boolean whether the values are taken without rounding to narrower floats
local Problem = {}
Problem.__index = Problem

local function parts_of(tensors, names)
  local parts, stop = {}, 0
  for i, t in ipairs(tensors) do
    stop = stop + t:numel()
    parts[i] = {
      name = names[i],
      shape = t.shape,
      dtype = t.dtype,
      device = t.device,
      first = stop - t:numel(),
      stop = stop,
    }
  end
  return parts
end

local function join(tensors, parts)
  local vector = hop.empty({ parts[#parts].stop }, FLAT)
  for i, part in ipairs(parts) do
    local t = hop.stop_gradient(tensors[i])
    vector:slice(0, part.first, part.stop):reshape(part.shape):copy_from(t)
  end
  return vector
end

---@param vector hop.Tensor
---@param parts hop.Part[]
---@return hop.Tensor[]
function Problem.split(vector, parts)
  local tensors = {}
  for i, part in ipairs(parts) do
    local piece = vector:slice(0, part.first, part.stop):reshape(part.shape)
    tensors[i] = piece:to(part.dtype):clone():to(part.device)
  end
  return tensors
end

---@param f fun(tensors: hop.Tensor[]): hop.Tensor[], string[]
---@param tensors hop.Tensor[]
---@param names string[]
---@param may_skip_casts? boolean
---@return hop.Problem
function Problem.new(f, tensors, names, may_skip_casts)
  local self = setmetatable({ f = f, inputs = parts_of(tensors, names), op_dtypes = {} }, Problem)
  for _, part in ipairs(self.inputs) do
    part.dtype = "float64"
  end
  self.x = join(tensors, self.inputs)
  local results, result_names
  results, self.pullback, result_names =
    stand_in.narrowed(self.op_dtypes, hop.vjp, f, Problem.split(self.x, self.inputs))
  self.results = parts_of(results, result_names)
  -- f may hand what it has cast to something that takes no float64.
  self.skips_casts, self.value_dtypes = may_skip_casts, {}
  local is_taken, y = pcall(self.value, self, self.x)
  self.skips_casts = may_skip_casts and is_taken
  self.y = is_taken and y or self:value(self.x)
  return self
end

---@param x hop.Tensor
---@return hop.Tensor y
function Problem:value(x)
  local inputs = Problem.split(x, self.inputs)
  local results = self.skips_casts
      and widen.casts(self.op_dtypes, stand_in.on_references, self.f, inputs)
    or stand_in.on_references(self.f, inputs)
  for _, result in ipairs(results) do
    self.value_dtypes[result.dtype] = true
  end
  return join(results, self.results)
end

---@param dy hop.Tensor
---@return hop.Tensor dx
function Problem:pull(dy)
  local dys = Problem.split(dy, self.results)
  return join(stand_in.narrowed(self.op_dtypes, self.pullback, dys), self.inputs)
end

---Names the element at a place in a vector, counted from 0.
---@param parts hop.Part[]
---@param place integer
---@return string
function Problem.locate(parts, place)
  local i = 1
  while place >= parts[i].stop do
    i = i + 1
  end
  local part = parts[i]
  local index = array.index_of(place - part.first + 1, part.shape)
  return #index == 0 and part.name or part.name .. " at " .. values.spell_shape(index)
end

return Problem
