-- What the records of matmul and linear share.
local array = require "hop.array"
local dtypes = require "hop.dtypes"
local op = require "hop.op"

local multiply = {}

multiply.DTYPES = array.append(array.append({}, dtypes.FLOATS), dtypes.INTEGERS)

---The product of two flat arrays, as matmul has it.
---@param a number[]
---@param a_shape integer[]
---@param b number[]
---@param b_shape integer[]
---@return number[] values
---@return integer[] shape
function multiply.arrays(a, a_shape, b, b_shape)
  local has_rows, has_columns = #a_shape > 1, #b_shape > 1
  a_shape = has_rows and a_shape or { 1, a_shape[1] }
  b_shape = has_columns and b_shape or { b_shape[1], 1 }
  local rows, terms, columns = a_shape[#a_shape - 1], a_shape[#a_shape], b_shape[#b_shape]
  assert(terms == b_shape[#b_shape - 1], "the lengths that are summed over differ")
  local shape = array.broadcast_shape(
    array.append({}, a_shape, 1, #a_shape - 2),
    array.append({}, b_shape, 1, #b_shape - 2)
  )
  assert(shape, "the batches do not broadcast")

  local a_starts = array.positions(shape, array.broadcast_strides(a_shape, #shape + 2), 1)
  local b_starts = array.positions(shape, array.broadcast_strides(b_shape, #shape + 2), 1)
  local y = {}
  for matrix, a_start in ipairs(a_starts) do
    for row = 0, rows - 1 do
      for column = 0, columns - 1 do
        local sum, left, right = 0, a_start + row * terms, b_starts[matrix] + column
        for term = 0, terms - 1 do
          sum = sum + a[left + term] * b[right + term * columns]
        end
        y[#y + 1] = sum
      end
    end
  end
  shape[#shape + 1] = has_rows and rows or nil
  shape[#shape + 1] = has_columns and columns or nil
  return y, shape
end

---Each tensor passes once in the forward. The backward reads dy and the inputs, and writes as much.
---@param saved hop.Saved
---@return number forward, number backward
function multiply.bytes(saved)
  local inputs, output = 0, op.bytes(saved.output)
  for i = 1, 3 do
    inputs = inputs + (saved.inputs[i] and op.bytes(saved.inputs[i]) or 0)
  end
  return inputs + output, 2 * inputs + output
end

return multiply
