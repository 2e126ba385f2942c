-- Element-by-element access for references, which share no op with what they check.
local array = require "hop.array"
local unpack = require("hop.values").unpack

local plain = {}

---A function from indices, which count from 0, to an element of `t`. It broadcasts: surplus first
---indices are ignored, and so is the index along an axis of length 1.
---@param t hop.Tensor
---@return fun(...: integer): any
function plain.reader(t)
  local rank, strides, elements = t.ndim, array.broadcast_strides(t.shape, t.ndim), array.read(t)
  return function(...)
    local position = 1
    for axis = 1, rank do
      position = position + strides[axis] * select(axis - rank - 1, ...)
    end
    return elements[position]
  end
end

---`f` of every index of a shape, in row-major order.
---@param shape integer[]
---@param f fun(...: integer): any
---@return any[]
function plain.list(shape, f)
  local list, index = {}, array.full({ #shape }, 0)
  for position = 1, array.count(shape) do
    list[position] = f(unpack(index))
    for axis = #shape, 1, -1 do
      index[axis] = (index[axis] + 1) % shape[axis]
      if index[axis] > 0 then
        break
      end
    end
  end
  return list
end

---The same as a float64 tensor.
---@param shape integer[]
---@param f fun(...: integer): any
---@return hop.Tensor
function plain.tensor(shape, f)
  return array.tensor(plain.list(shape, f), shape)
end

---The sum of `f` over every index of a shape.
---@param shape integer[]
---@param f fun(...: integer): number
---@return number
function plain.sum(shape, f)
  local sum = 0.0
  for _, term in ipairs(plain.list(shape, f)) do
    sum = sum + term
  end
  return sum
end

---The greater of two numbers. Unlike `math.max`, it keeps a NaN.
---@param a number
---@param b number
---@return number
function plain.max(a, b)
  return (a > b or a ~= a) and a or b
end

---The p-norm of `f(0)` to `f(count - 1)`.
---@param count integer
---@param p number
---@param f fun(i: integer): number
---@return number
function plain.norm(count, p, f)
  local total = 0.0
  for i = 0, count - 1 do
    local size = math.abs(f(i))
    total = p == math.huge and plain.max(total, size)
      or total + (p == 0 and size == 0 and 0 or size ^ p)
  end
  return (p == 0 or p == math.huge) and total or total ^ (1 / p)
end

return plain
