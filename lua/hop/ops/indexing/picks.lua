-- What the records of the indexing ops share. A pick is one element that an index selects.
local array = require "hop.array"

local picks = {}

---Describes a sample's tensor of integers, whose values lie from `least` to `greatest`.
---@param shape hop.SampleTensor
---@param least integer
---@param greatest integer
---@param dtype? hop.Dtype int64 by default
---@return hop.SampleTensor
function picks.integers(shape, least, greatest, dtype)
  shape.within, shape.dtype = { least, greatest }, dtype or "int64"
  return shape
end

---For each pick, the position that it names in an array of `shape`.
---@param shape integer[]
---@param indices hop.Tensor
---@param axis integer as the option has it
---@return integer[] positions, integer[] space the shape of the picks
function picks.targets(shape, indices, axis)
  axis = axis % #shape + 1
  local space = {}
  for i, length in ipairs(indices.shape) do
    space[i] = (i == axis or length ~= 1) and length or shape[i]
  end
  local strides, stride = array.broadcast_strides(shape, #space), array.count(shape, axis + 1)
  strides[axis] = 0
  local targets, chosen = array.positions(space, strides, 1), array.read(indices)
  for pick, position in ipairs(array.broadcast_positions(indices.shape, space)) do
    targets[pick] = targets[pick] + chosen[position] % shape[axis] * stride
  end
  return targets, space
end

---The elements of `tensor` at some positions, as a tensor of `shape`.
---@param tensor hop.Tensor
---@param positions integer[]
---@param shape integer[]
---@return hop.Tensor
function picks.taken(tensor, positions, shape)
  return array.tensor(array.take(array.read(tensor), positions), shape)
end

---Adds each term to the sum at its position, if it has one, and gives the sums as a tensor.
---@param sums number[]
---@param shape integer[]
---@param positions (integer|false)[]
---@param terms number[]
---@return hop.Tensor
function picks.summed(sums, shape, positions, terms)
  for i, position in ipairs(positions) do
    if position then
      sums[position] = sums[position] + terms[i]
    end
  end
  return array.tensor(sums, shape)
end

return picks
