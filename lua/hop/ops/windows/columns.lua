-- The references of unfold and fold, each of which is the other's backward.
local array = require "hop.array"
local taps = require "hop.ops.windows.taps"

local columns = {}

---Calls `visit` with positions in the columns and in the image, and returns the columns' shape.
local function each_tap(image, size, o, visit)
  local axes, counts = taps.lay_out(image, 2, taps.sliding, size, o)
  local windows, window_taps = array.count(counts, 3), 1
  local function descend(axis, row, column, in_image)
    if axis > #image then
      return visit(row * windows + column + 1, in_image + 1)
    end
    local rows = taps.along(size, axis - 2)
    for i, window in ipairs(axes[axis]) do
      for _, tap in ipairs(window) do
        local further = in_image * image[axis] + tap.place
        descend(axis + 1, row * rows + tap.number, column * counts[axis] + i - 1, further)
      end
    end
  end
  for plane = 0, image[1] * image[2] - 1 do
    descend(3, plane, 0, plane)
  end
  for axis = 3, #image do
    window_taps = window_taps * taps.along(size, axis - 2)
  end
  return { image[1], image[2] * window_taps, windows }
end

---@param x hop.Tensor
---@param size integer|integer[]
---@param o table
---@return hop.Tensor
function columns.unfold(x, size, o)
  local values, y = array.read(x), {}
  local shape = each_tap(x.shape, size, o, function(in_columns, in_image)
    y[in_columns] = values[in_image]
  end)
  for i = 1, array.count(shape) do
    y[i] = y[i] or 0
  end
  return array.tensor(y, shape)
end

---@param x hop.Tensor
---@param lengths integer[]
---@param size integer|integer[]
---@param o table
---@return hop.Tensor
function columns.fold(x, lengths, size, o)
  local image = array.append({ x.shape[1], x.shape[2] }, lengths)
  for axis = 1, #lengths do
    image[2] = math.floor(image[2] / taps.along(size, axis))
  end
  local values, y = array.read(x), array.full(image, 0)
  each_tap(image, size, o, function(in_columns, in_image)
    y[in_image] = y[in_image] + values[in_columns]
  end)
  return array.tensor(y, image)
end

return columns
