-- Averages bilinear samples in a grid of bins over each box. A box is (image, x1, y1, x2, y2).
local compile = require("hop.user_op.compose").compile
local core = require "hop.core"
local hop = require "hop"
local kernels = require "hop.extra.support.kernels" "roi_align"
local need = require "hop.extra.support.need"
local plain = require "hop.extra.support.plain"
local values = require "hop.values"

local NAME = "extra.roi_align"

---Along one axis, the pixels that each bin of each box reads, and their weights. Both have the
---shape [boxes, bins, taps], and each sample has two taps.
---@param from hop.Tensor each box's start, in pixels
---@param to hop.Tensor each box's end
---@param bins integer
---@param length integer of the image
---@param most integer|false the samples that a bin needs room for, if that is known
---@param o table
local function taps_along(from, to, bins, length, most, o)
  local place = { dtype = from.dtype, device = from.device }
  local width = (o.aligned and to - from or (to - from):clamp({ min = 1 })) / bins
  local count = o.sampling_ratio
  most = count > 0 and count or most or math.ceil(2 * length / bins) + 1
  if count <= 0 then
    -- The gather changes no count, but is an error for a box that needs more.
    count = hop.arange(most + 1, place):gather(width:ceil():clamp({ min = 0 }):to "int64")
  end
  local tap = hop.arange(2 * most, place)
  local sample = (tap / 2):floor()
  local starts = from + width * hop.arange(bins, place):unsqueeze(1)
  local at = starts + width * (1 / count) * (sample + 0.5)
  local is_used = sample:lt(count):logical_and(at:ge(-1)):logical_and(at:le(length))
  at = hop.where(is_used, at, 0):clamp({ min = 0, max = length - 1 })
  local pixel = at:floor() + (tap - 2 * sample)
  return pixel:clamp({ max = length - 1 }):to "int64",
    hop.where(is_used, (1 - (at - pixel):abs()) / count, 0)
end

---Boxes may be nested tables.
local function as_tensor(boxes, x)
  return type(boxes) == "table" and hop.tensor(boxes, { device = x.device }) or boxes
end

---Checks the arguments, and gives them in one form.
---@param x hop.Tensor or its outline
---@return hop.Tensor boxes, integer[] size
local function checked(x, boxes, size, o)
  if x.shape[2] * x.shape[3] * x.shape[4] == 0 then
    values.refuse(NAME, "x has no pixels, got shape %s", values.spell_shape(x.shape))
  end
  boxes = as_tensor(boxes, x)
  need.rank(NAME, "boxes", boxes, 2, 2)
  need.shape(NAME, "boxes", boxes, { boxes:size(0), 5 })
  need.integer(NAME, "sampling_ratio", o.sampling_ratio)
  need.number(NAME, "spatial_scale", o.spatial_scale)
  return boxes:stop_gradient(), need.lengths(NAME, "size", size, 2)
end

---With no sampling_ratio, the largest box decides how many samples a bin needs room for.
---@return integer|false
local function most_samples(boxes, size, o)
  if o.sampling_ratio > 0 or core.programs.is_tracing() or boxes:size(0) == 0 then
    return false
  end
  local corners = boxes:to "float64" * o.spatial_scale
  local longest = (corners:slice(1, 3, 5) - corners:slice(1, 1, 3)):amax():item()
  local most = longest / math.min(size[1], size[2])
  need.number(NAME, "the longest side of a bin", most, -2 ^ 20, 2 ^ 20)
  return math.max(math.floor(most * 1.001) + 1, 1)
end

---The image, the place in its plane and the weight of each tap. The axes are the box, the bin's row
---and column, and the tap's row and column. Weights have one more, for the channels.
---@param shape integer[] x's
---@param dtype string the weights'. Positions are float64, since a weight is a small difference.
local function taps(shape, dtype, boxes, size, most, o)
  local corners = boxes:to("float64"):unsqueeze(-1):unsqueeze(-1) * o.spatial_scale
    - (o.aligned and 0.5 or 0)
  local rows, by_row =
    taps_along(corners:select(1, 2), corners:select(1, 4), size[1], shape[3], most, o)
  local columns, by_column =
    taps_along(corners:select(1, 1), corners:select(1, 3), size[2], shape[4], most, o)
  by_row, by_column = by_row:to(dtype), by_column:to(dtype)
  local images = boxes:select(1, 0):to "int64"
  images:one_hot(shape[1]) -- refuses an image that is not in the batch
  return images:reshape({ boxes:size(0), 1, 1, 1, 1 }),
    rows:unsqueeze(2):unsqueeze(4) * shape[4] + columns:unsqueeze(1):unsqueeze(3),
    (by_row:unsqueeze(2):unsqueeze(4) * by_column:unsqueeze(1):unsqueeze(3)):unsqueeze(-1)
end

local pool = compile(function(x, ...)
  local channels, area = x:size(1), x:size(2) * x:size(3)
  local image, place, weight = taps(x.shape, x.itemsize == 2 and "float32" or x.dtype, ...)
  -- Row i of this view is element i in every channel, so the indices need no axis of channels.
  local span = (channels - 1) * area + 1
  local pixels = x:flatten():windows(0, span, 1):slice(1, 0, span, area)
  local terms =
    hop.where(weight:eq(0), 0, pixels:gather(image * (channels * area) + place) * weight)
  return terms:permute({ 0, 5, 1, 2, 3, 4 }):sum({ axes = { 4, 5 } }):to(x.dtype)
end)

-- The gradient, with the channels last. A derived one would fill the whole of that view.
local spread = compile(function(dy, shape, ...)
  local wide = dy.itemsize == 2 and dy:to "float32" or dy
  local image, place, weight = taps(shape, wide.dtype, ...)
  local terms =
    hop.where(weight:eq(0), 0, wide:permute({ 0, 2, 3, 1 }):unsqueeze(3):unsqueeze(3) * weight)
  local sums =
    terms:segment_sum(image * (shape[3] * shape[4]) + place, shape[1] * shape[3] * shape[4])
  return sums:to(dy.dtype):reshape({ shape[1], shape[3], shape[4], shape[2] })
end)

local function need_images(x)
  need.rank(NAME, "x", x, 4, 4)
  if not values.is_float(x) then
    values.refuse(NAME, "x must be a float, got %s", x.dtype)
  end
end

local function reference(x, boxes, size, o)
  boxes = as_tensor(boxes, x)
  local at, box = plain.reader(x), plain.reader(boxes)
  local function tent(position, length, pixel)
    local inside = math.min(math.max(position, 0), length - 1)
    return (position < -1 or position > length) and 0 or math.max(1 - math.abs(inside - pixel), 0)
  end
  ---The weight of each pixel along an axis, for each bin of each box.
  local function weights(corner, bins, length)
    return plain.reader(plain.tensor({ boxes:size(0), bins, length }, function(k, bin, pixel)
      local from, to = box(k, corner) * o.spatial_scale, box(k, corner + 2) * o.spatial_scale
      local width = math.max(to - from, o.aligned and -math.huge or 1) / bins
      local count, sum = o.sampling_ratio > 0 and o.sampling_ratio or math.ceil(width), 0
      for i = 0, count - 1 do
        local position = from - (o.aligned and 0.5 or 0) + width * (bin + (i + 0.5) / count)
        sum = sum + tent(position, length, pixel) / count
      end
      return sum
    end))
  end
  assert(x:numel() * boxes:size(0) <= 4000, "this reference is too slow for so many pixels")
  local down, across = weights(2, size[1], x:size(2)), weights(1, size[2], x:size(3))
  return plain.tensor({ boxes:size(0), x:size(1), size[1], size[2] }, function(k, c, row, column)
    return plain.sum({ x:size(2), x:size(3) }, function(i, j)
      return down(k, row, i) * across(k, column, j) * at(box(k, 0), c, i, j)
    end)
  end)
end

local BOXES = { { 0, 0.5, 1, 3.25, 2.5 }, { 0, -2, 0.25, 5, 4.5 } }

return hop.op({
  name = NAME,
  inputs = { "x", "boxes", "size" },
  constants = { boxes = true, size = true },
  options = { spatial_scale = 1, sampling_ratio = -1, aligned = false },
  forward = function(x, boxes, size, o)
    need_images(x)
    boxes, size = checked(x, boxes, size, o)
    return pool(x, boxes, size, most_samples(boxes, size, o), o)
  end,
  backward = function(dy, saved, o)
    local x = saved.inputs[1]
    local boxes, size = checked(x, saved.inputs[2], saved.inputs[3], o)
    return spread(dy, x.shape, boxes, size, most_samples(boxes, size, o), o):permute({ 0, 3, 1, 2 })
  end,
  kernels = kernels and {
    {
      applicable = function(_, _, _, o) -- a thread loops over the samples of its bin
        return need.integer(NAME, "sampling_ratio", o.sampling_ratio) <= 256
      end,
      forward = function(x, boxes, size, o)
        need_images(x)
        boxes, size = checked(x, boxes, size, o)
        return kernels.forward(x, boxes, size, o)
      end,
      backward = function(dy, saved, o)
        local shape = saved.inputs[1].shape
        local boxes, size = checked(saved.inputs[1], saved.inputs[2], saved.inputs[3], o)
        return kernels.backward(dy, shape, boxes, size, o)
      end,
    },
  },
  needs = { "boxes" },
  reference = reference,
  domain = { -1e4, 1e4 },
  samples = {
    { x = { 1, 2, 4, 5 }, boxes = BOXES, size = { 2, 3 } },
    {
      x = { 2, 1, 3, 4 },
      boxes = BOXES,
      size = { 2, 2 },
      spatial_scale = 0.5,
      sampling_ratio = 2,
      aligned = true,
    },
  },
  errors = {
    {
      x = { 1, 1, 2, 2 },
      boxes = { { 0, 0, 1, 1 } },
      size = 2,
      message = "boxes must have shape [1, 5]",
    },
    {
      x = { 1, 1, 2, 2 },
      boxes = { { 1, 0, 0, 1, 1 } },
      size = 2,
      message = "index 1 is out of range",
    },
  },
})
