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

---The elements of a tensor.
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

---A CPU tensor, in float64 unless told otherwise.
---@param values any[]
---@param shape integer[]
---@param dtype? string
function array.tensor(values, shape, dtype)
  -- Not required at the top: hop loads the records, and they load this file.
  return require("hop").tensor(
    values,
    { shape = shape, dtype = dtype or "float64", device = "cpu" }
  )
end

return array
