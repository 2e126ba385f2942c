-- What the windows' references share. A reference lists the windows along each axis, and this file
-- visits every combination of their taps.
local array = require "hop.array"
local traffic = require "hop.ops.traffic"

---@alias hop.Tap { place: integer, weight: number, number?: integer } a place counts from 0
---@alias hop.Windows hop.Tap[][] along one axis
---@alias hop.WindowsOf fun(length: integer, axis: integer, argument: any, o: table): hop.Windows

local taps = {}

---An option's value for one of the spatial axes, which count from 1.
---@param value integer|integer[]
---@param axis integer
---@return integer
function taps.along(value, axis)
  return type(value) == "table" and (value[axis] or value[1]) or value --[[@as integer]]
end

---@param count integer
---@param place_of fun(window: integer): integer
---@return hop.Windows
function taps.single(count, place_of)
  local windows = {}
  for window = 0, count - 1 do
    windows[window + 1] = { { place = place_of(window), weight = 1 } }
  end
  return windows
end

---Taps in the padding are left out. Each window also says how many it has with them, as `padded`.
---@type hop.WindowsOf
function taps.sliding(length, axis, sizes, o)
  local size, stride = taps.along(sizes, axis), taps.along(o.stride or sizes, axis)
  local padding, dilation = taps.along(o.padding, axis), taps.along(o.dilation or 1, axis)
  local windows, start = {}, -padding
  local overhang = o.ceil_mode and stride - 1 or 0
  while
    start + (size - 1) * dilation < length + padding + overhang
    and (start < length or not o.ceil_mode)
  do
    local window = { padded = math.min(size, length + padding - start) }
    for number = 0, size - 1 do
      local place = start + number * dilation
      if place >= 0 and place < length then
        window[#window + 1] = { place = place, weight = 1, number = number }
      end
    end
    windows[#windows + 1], start = window, start + stride
  end
  return windows
end

---@type hop.WindowsOf
function taps.adaptive(length, axis, sizes)
  local windows, count = {}, taps.along(sizes, axis)
  for window = 1, count do
    windows[window] = {}
    for place = math.floor((window - 1) * length / count), math.ceil(window * length / count) - 1 do
      table.insert(windows[window], { place = place, weight = 1 })
    end
  end
  return windows
end

---The windows of each axis, and the shape of the result. The first `kept` axes have no taps.
---@param shape integer[] that of x
---@param kept integer
---@param windows_of hop.WindowsOf
---@param argument any
---@param o table
---@return hop.Windows[] axes, integer[] shape
function taps.lay_out(shape, kept, windows_of, argument, o)
  local axes, counts = {}, {}
  for axis, length in ipairs(shape) do
    axes[axis] = axis > kept and windows_of(length, axis - kept, argument, o)
      or taps.single(length, function(window)
        return window
      end)
    counts[axis] = #axes[axis]
  end
  return axes, counts
end

---Calls `visit` with positions in the result and in x. One result's taps come in row-major order.
---@param shape integer[] that of x
---@param axes hop.Windows[]
---@param visit fun(in_y: integer, in_x: integer, weight: number)
function taps.each(shape, axes, visit)
  local function descend(axis, in_y, in_x, weight)
    if axis > #shape then
      return visit(in_y + 1, in_x + 1, weight)
    end
    for i, window in ipairs(axes[axis]) do
      for _, tap in ipairs(window) do
        local further_y, further_x = in_y * #axes[axis] + i - 1, in_x * shape[axis] + tap.place
        descend(axis + 1, further_y, further_x, weight * tap.weight)
      end
    end
  end
  descend(1, 0, 0, 1)
end

---The weighted sum of each window, or with `transposed` its backward.
---@param from hop.Tensor x, or dy if transposed
---@param shape integer[] that of x
---@param axes hop.Windows[]
---@param counts integer[] the shape of the result
---@param transposed? boolean
---@return hop.Tensor
function taps.weigh(from, shape, axes, counts, transposed)
  local values, sums = array.read(from), {}
  taps.each(shape, axes, function(in_y, in_x, weight)
    local to, term = transposed and in_x or in_y, weight * values[transposed and in_y or in_x]
    sums[to] = sums[to] and sums[to] + term or term
  end)
  shape = transposed and shape or counts
  for i = 1, array.count(shape) do
    sums[i] = sums[i] or 0
  end
  return array.tensor(sums, shape)
end

---Completes the record of an op `(x, size)` that takes weighted sums.
---@param windows_of hop.WindowsOf
---@param record table
---@return hop.Record
function taps.linear_record(windows_of, record)
  record.inputs, record.constants = { "x", "size" }, { size = true }
  record.forward = require("hop.core").ops[record.name]
  record.dtypes = require("hop.dtypes").FLOATS
  record.ulps, record.bytes = { forward = "estimated", backward = "estimated" }, traffic.one_pass
  function record.reference(x, size, o)
    return taps.weigh(x, x.shape, taps.lay_out(x.shape, 2, windows_of, size, o))
  end
  function record.reference_backward(dy, saved, o)
    local shape = saved.inputs[1].shape
    local axes, counts = taps.lay_out(shape, 2, windows_of, saved.inputs[2], o)
    return taps.weigh(dy, shape, axes, counts, true)
  end
  return record
end

return taps
