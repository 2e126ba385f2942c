-- Which elements a reduction brings together.
local array = require "hop.array"

local slices = {}

---The shape of a reduction's result with every axis kept, and the shape that its options ask for.
---@param shape integer[]
---@param o { axes: integer|integer[]|false|nil, keepdims: boolean? }
---@return integer[] kept, integer[] result
local function result_shapes(shape, o)
  local reduced, kept, result = {}, {}, {}
  for _, axis in
    ipairs(type(o.axes) == "number" and { o.axes } or o.axes --[[@as integer[] ]] or {})
  do
    reduced[(axis < 0 and axis + #shape or axis) + 1] = true
  end
  for axis, length in ipairs(shape) do
    local stays = o.axes and not reduced[axis]
    kept[axis] = stays and length or 1
    if stays or o.keepdims then
      result[#result + 1] = kept[axis]
    end
  end
  return kept, result
end

---The shape of the result, and for each element of x the position in the result of its slice.
---@param shape integer[]
---@param o table
---@return integer[] result, integer[] positions
function slices.group(shape, o)
  local kept, result = result_shapes(shape, o)
  return result, array.broadcast_positions(kept, shape)
end

---For each slice along the axes, the positions of its elements, in row-major order.
---@param shape integer[]
---@param axes integer|integer[]|false all of them if false
---@return integer[][]
function slices.members(shape, axes)
  local result, slice_of = slices.group(shape, { axes = axes })
  local all = {}
  for slice = 1, array.count(result) do
    all[slice] = {}
  end
  for position, slice in ipairs(slice_of) do
    table.insert(all[slice], position)
  end
  return all
end

---The result of a reduction, from what `fold` makes of the values in each slice.
---@param values number[]
---@param shape integer[]
---@param o { axes: integer|integer[]|false, keepdims: boolean? }
---@param fold fun(slice: number[], o: table): number|boolean
---@return hop.Tensor
function slices.reduce(values, shape, o, fold)
  local y = {}
  for i, positions in ipairs(slices.members(shape, o.axes)) do
    y[i] = fold(array.take(values, positions), o)
  end
  return array.tensor(y, (select(2, result_shapes(shape, o))))
end

return slices
