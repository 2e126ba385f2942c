-- Lays a tensor out in a storage whose other cells hold guards.
local hop = require "hop"

---A shape, with these optional fields. Without them the layout is dense and aligned.
---@class Layout
---@field order? integer[] the axes from the slowest in memory to the fastest
---@field step? integer the stride of the fastest axis, which may be negative
---@field gap? integer cells between one run of the fastest axis and the next
---@field skew? integer cells between an aligned address and the view's lowest
---@field repeats? integer an axis with stride 0
---@field far? boolean stretches the slowest axis over more than 2^31 cells

local placement = {}

-- As data it stands out from the small values, and as an index it is out of range.
local GUARDS = { int32 = 1 << 30, int64 = 1 << 40 }
local GUARD = 99
local MARGIN = 64
local FAR_SPAN = (1 << 31) + (1 << 20)

local function strides_of(shape, layout)
  local strides, stride = {}, math.abs(layout.step or 1)
  for turn = #shape, 1, -1 do
    local axis = layout.order and layout.order[turn] + 1 or turn
    if layout.far and turn == 1 then
      stride = FAR_SPAN // (shape[axis] - 1) // MARGIN * MARGIN
    end
    if axis - 1 == layout.repeats then
      strides[axis] = 0
    else
      strides[axis] = turn == #shape and (layout.step or 1) < 0 and -stride or stride
      stride = stride * shape[axis] + (turn == #shape and layout.gap or 0)
    end
  end
  return strides
end

---A view with unspecified values, and its storage.
---@param layout Layout
function placement.empty(shape, layout, dtype, device)
  local strides, offset, span = strides_of(shape, layout), MARGIN + (layout.skew or 0), 1
  local before = offset
  for axis, stride in ipairs(strides) do
    span = span + math.abs(stride) * (shape[axis] - 1)
    offset = offset - math.min(stride, 0) * (shape[axis] - 1)
  end
  local storage = hop.empty({ before + span + MARGIN }, { dtype = dtype, device = device })
  return storage:as_strided(shape, strides, offset), storage
end

---A view on the CPU that holds guards, and its storage. It is never far.
---@param layout Layout
function placement.guarded(shape, layout, dtype)
  local near = setmetatable({ far = false }, { __index = layout })
  local view, storage = placement.empty(shape, near, dtype, "cpu")
  storage:fill(GUARDS[dtype] or GUARD)
  return view, storage
end

---The same view on a GPU, and a function that brings its storage back as `storage` is laid out.
---Only a far view, whose storage is too large to fill, takes a kernel to move.
---@param layout Layout
function placement.upload(view, storage, layout, device)
  if layout.far then
    local far = placement.empty(view.shape, layout, view.dtype, device):copy_from(view)
    return far,
      function()
        local copy = storage:clone()
        copy:as_strided(view.shape, view.strides, view.offset):copy_from(far)
        return copy
      end
  end
  local uploaded = storage:to(device)
  return uploaded:as_strided(view.shape, view.strides, view.offset),
    function()
      return uploaded:to "cpu"
    end
end

return placement
