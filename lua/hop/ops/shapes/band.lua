-- For the references of the three matrix_* ops: how a band of diagonals is packed.
--
-- Diagonal k holds the cells whose column less row is k. Packed, each is a row as long as the
-- longest, the highest diagonal first, and `align` says at which end the shorter ones lie.
local array = require "hop.array"

local band = {}

---@param k integer|integer[]
---@return integer low, integer high
function band.limits(k)
  if type(k) == "table" then
    return k[1], k[#k]
  end
  return k, k
end

local function diagonal_length(rows, cols, k)
  return math.min(rows + math.min(k, 0), cols - math.max(k, 0))
end

local function longest_length(rows, cols, low, high)
  return math.max(math.min(rows + math.min(high, 0), cols - math.max(low, 0)), 0)
end

---The shape of the packed band of matrices of the given shape.
---@param shape integer[]
---@param k integer|integer[]
---@return integer[]
function band.packed_shape(shape, k)
  local low, high = band.limits(k)
  local packed = array.append({}, shape, 1, #shape - 2)
  if low < high then
    packed[#packed + 1] = high - low + 1
  end
  packed[#packed + 1] = longest_length(shape[#shape - 1], shape[#shape], low, high)
  return packed
end

---Calls `visit` with the position of each cell of the band, and that of its packed slot.
local function each_cell(shape, o, visit)
  local rows, cols = shape[#shape - 1], shape[#shape]
  local low, high = band.limits(o.k)
  local longest = longest_length(rows, cols, low, high)
  local above, below = o.align:match "(%u+)_(%u+)"
  for matrix = 0, array.count(shape, 1, #shape - 2) - 1 do
    for k = low, high do
      local length = diagonal_length(rows, cols, k)
      local gap = (k > 0 and above or below) == "RIGHT" and longest - length or 0
      local first_slot = (matrix * (high - low + 1) + high - k) * longest + gap + 1
      for i = 0, length - 1 do
        local row, col = i + math.max(-k, 0), i + math.max(k, 0)
        visit((matrix * rows + row) * cols + col + 1, first_slot + i)
      end
    end
  end
end

---The band of the tensor `matrices`, packed, with `padding` in the unused slots.
---@param matrices hop.Tensor
---@param o { k: integer|integer[], align: string }
---@param padding number
function band.pack(matrices, o, padding)
  local shape = band.packed_shape(matrices.shape, o.k)
  local cells, slots = array.read(matrices), array.full(shape, padding)
  each_cell(matrices.shape, o, function(cell, slot)
    slots[slot] = cells[cell]
  end)
  return array.tensor(slots, shape)
end

---Matrices that hold the packed `slots` on their band, and `cells` elsewhere. Overwrites `cells`.
---@param slots number[]
---@param cells number[]
---@param shape integer[]
---@param o { k: integer|integer[], align: string }
function band.unpack(slots, cells, shape, o)
  each_cell(shape, o, function(cell, slot)
    cells[cell] = slots[slot]
  end)
  return array.tensor(cells, shape)
end

return band
