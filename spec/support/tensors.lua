-- Short ways to make the tensors of hand-worked cases.
local array = require "hop.array"
local hop = require "hop"

local tensors = {}

---1, 2, 3 and so on, in row-major order.
---@param shape integer[]
---@param dtype? string
function tensors.counting(shape, dtype)
  local values = {}
  for i = 1, array.count(shape) do
    values[i] = i
  end
  return hop.tensor(values, { shape = shape, dtype = dtype })
end

---@param dtype string
function tensors.of(dtype, data)
  return hop.tensor(data, { dtype = dtype })
end

---The shape of the given rank whose lengths are all 1.
---@param rank integer
---@return integer[]
function tensors.unit_shape(rank)
  return array.full({ rank }, 1)
end

return tensors
