-- Flat row-major Lua arrays, in which references and checks work. Of hop they use only `shape`,
-- `totable` and `hop.tensor`, so that a fault in a view or a back end cannot hide itself.
local array = {}

---The product of the lengths from `shape[first]` to `shape[last]`; by default, of them all.
---@param shape integer[]
---@param first? integer
---@param last? integer
---@return integer
function array.count(shape, first, last)
  local count = 1
  for axis = first or 1, last or #shape do
    count = count * shape[axis]
  end
  return count
end

---Appends `source[first]` to `source[last]`, by default all of it, and returns `list`.
---@generic T
---@param list T[]
---@param source T[]
---@param first? integer
---@param last? integer
---@return T[]
function array.append(list, source, first, last)
  for i = first or 1, last or #source do
    list[#list + 1] = source[i]
  end
  return list
end

---@param list any[]
---@param value any
---@return boolean
function array.contains(list, value)
  for _, item in ipairs(list) do
    if item == value then
      return true
    end
  end
  return false
end

---@param shape integer[]
---@param value any
---@return any[]
function array.full(shape, value)
  local values = {}
  for i = 1, array.count(shape) do
    values[i] = value
  end
  return values
end

---For each index of `shape` in row-major order, `first` plus the sum of index times stride.
---@param shape integer[]
---@param strides integer[]
---@param first integer
---@return integer[]
function array.positions(shape, strides, first)
  local positions = { first }
  for axis, length in ipairs(shape) do
    local longer, count, stride = {}, 0, strides[axis]
    for i = 1, #positions do
      local start = positions[i]
      for index = 0, length - 1 do
        count = count + 1
        longer[count] = start + index * stride
      end
    end
    positions = longer
  end
  return positions
end

---The strides of a row-major array.
---@param shape integer[]
---@return integer[]
function array.strides(shape)
  local strides = {}
  for axis = 1, #shape do
    strides[axis] = array.count(shape, axis + 1)
  end
  return strides
end

---The index of an element, with each entry counted from 0.
---@param position integer in row-major order, from 1
---@param shape integer[]
---@return integer[]
function array.index_of(position, shape)
  local index, rest = {}, position - 1
  for axis = #shape, 1, -1 do
    index[axis], rest = rest % shape[axis], math.floor(rest / shape[axis])
  end
  return index
end

---The shape to which two shapes broadcast, if there is one.
---@param a integer[]
---@param b integer[]
---@return integer[]?
function array.broadcast_shape(a, b)
  local shape, rank = {}, math.max(#a, #b)
  for axis = 1, rank do
    -- A tensor's shape raises an error for a key below 1.
    local m, n = rawget(a, axis - rank + #a) or 1, rawget(b, axis - rank + #b) or 1
    if m ~= n and m ~= 1 and n ~= 1 then
      return nil
    end
    shape[axis] = m == 1 and n or m
  end
  return shape
end

---The strides of a row-major array once it has been broadcast to `rank` axes.
---@param shape integer[]
---@param rank integer
---@return integer[]
function array.broadcast_strides(shape, rank)
  local strides = {}
  for axis = 1, rank do
    local own = axis - rank + #shape
    strides[axis] = own > 0 and shape[own] ~= 1 and array.count(shape, own + 1) or 0
  end
  return strides
end

---For each element of `space`, its position in an array of `shape` that is broadcast to it.
---@param shape integer[]
---@param space integer[]
---@return integer[]
function array.broadcast_positions(shape, space)
  return array.positions(space, array.broadcast_strides(shape, #space), 1)
end

---The values at some positions.
---@generic T
---@param values T[]
---@param positions integer[]
---@return T[]
function array.take(values, positions)
  local taken = {}
  for i, position in ipairs(positions) do
    taken[i] = values[position]
  end
  return taken
end

---The elements of a tensor.
---@param tensor hop.Tensor
---@return any[]
function array.read(tensor)
  local rank, values = #tensor.shape, tensor:totable()
  if rank == 0 then
    return { values }
  end
  for _ = 2, rank do
    local flatter, count = {}, 0
    for i = 1, #values do
      local row = values[i]
      for j = 1, #row do
        flatter[count + j] = row[j]
      end
      count = count + #row
    end
    values = flatter
  end
  return values
end

---The elements of a tensor as floats, with booleans as 0 and 1.
---@param tensor hop.Tensor
---@return number[]
function array.read_floats(tensor)
  local values = array.read(tensor)
  for i, value in ipairs(values) do
    values[i] = value == true and 1.0 or value and value * 1.0 or 0.0
  end
  return values
end

---A CPU tensor, in float64 unless told otherwise.
---@param values any[]
---@param shape integer[]
---@param dtype? string
---@return hop.Tensor
function array.tensor(values, shape, dtype)
  -- Not required at the top: hop loads the records, and they load this file.
  return require("hop").tensor(
    values,
    { shape = shape, dtype = dtype or "float64", device = "cpu" }
  )
end

return array
