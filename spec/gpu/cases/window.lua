-- The window kernel, by each way in which a thread takes its taps. Weights are powers of two, so
-- that the order of a sum does not matter.
local hop = require "hop"
local operands = require "spec.gpu.cases.operands"

local data, tied = operands.data, operands.tied

local CHANNELS_LAST = { 0, 2, 3, 1 }

local function max_pool_gradient(x, dy, options)
  local _, winners = hop.max_pool(x, 3, { stride = 2, padding = 1, winners = true })
  return hop.max_pool_backward(
    dy,
    winners,
    3,
    x.shape,
    { stride = 2, padding = 1, from_forward = true, out = options.out }
  )
end

return function(scale)
  -- stylua: ignore
  return {
    { name = "overlapping maxima of aligned rows", reaches = "window, shared taps, no own taps",
      op = "max_pool", dtype = "float16", wide_loads = true, options = { stride = 2, padding = 1 },
      arguments = { data { scale, 5, 22, 48 }, 3 } },
    { name = "winners of odd rows", reaches = "shared taps, own taps",
      op = "max_pool", dtype = "int32", options = { stride = 2, ceil_mode = true, indices = true },
      arguments = { tied { scale, 5, 20, 23 }, 3 } },
    { name = "winners whose taps come out of order", reaches = "window",
      op = "max_pool", dtype = "float32", options = { stride = 1, dilation = 2, indices = true },
      arguments = { tied { scale, 3, 12, 9, order = { 0, 1, 3, 2 } }, 2 },
      out = { order = { 0, 1, 3, 2 } } },
    { name = "the gradient of overlapping maxima", reaches = "shared taps",
      op = max_pool_gradient, dtype = "bfloat16",
      arguments = { tied { scale, 3, 13, 16 }, data { scale, 3, 7, 8 } } },
    { name = "the gradient of means, in odd rows", reaches = "shared taps, staged stores",
      op = "avg_pool_backward", dtype = "float16", out = { skew = 3 },
      arguments = { data { 3 * scale, 7, 14, 20 }, 2, { 3 * scale, 7, 29, 41 } } },
    { name = "wide windows that a team shares", reaches = "own taps, part of a wave",
      op = "adaptive_max_pool", dtype = "float32", options = { indices = true },
      arguments = { tied { scale, 7, 29, 61 }, { 2, 3 } } },
    { name = "means of a volume in bytes", reaches = "shared taps",
      op = "avg_pool", dtype = "uint8",
      arguments = { data { scale, 3, 5, 6, 32, range = { 0, 255 } }, 2 } },
    { name = "the gradient of means of unequal windows, channels last", reaches = "shared taps",
      op = "avg_pool_backward", dtype = "float32", wide_loads = true,
      out = { order = CHANNELS_LAST },
      options = { stride = 1, padding = 1, count_include_pad = false },
      arguments = { data { scale, 8, 10, 6, order = CHANNELS_LAST }, 2, { scale, 8, 9, 5 } } },
    { name = "a cubic doubling", reaches = "shared taps, no own taps",
      op = "interpolate", dtype = "float64", options = { mode = "cubic" },
      arguments = { data { scale, 3, 7, 10 }, { 14, 20 } } },
    { name = "a cubic by odd ratios", reaches = "own taps, no shared taps",
      op = "interpolate", dtype = "float64", options = { mode = "cubic", align_corners = true },
      arguments = { data { scale, 3, 14, 12 }, { 17, 17 } } },
    { name = "the gradient of resizing by odd ratios", reaches = "own taps, no shared taps",
      op = "interpolate_backward", dtype = "float32",
      options = { mode = "linear", align_corners = true },
      arguments = { data { 12 * scale, 30, 17, 33 }, { 12 * scale, 30, 4, 14 } } },
    { name = "reflected borders of far planes", reaches = "window, own taps, wide indices",
      op = "pad", dtype = "uint8", options = { mode = "reflect" },
      arguments = { data { 3, 9, 14, far = true }, { { 0, 0 }, { 3, -1 }, { 2, 4 } } } },
    { name = "the gradient of circular borders", reaches = "window, own taps",
      op = "pad_backward", dtype = "float16", options = { mode = "circular" },
      arguments = { data { 9 * scale, 15, 20 }, { { 0, 0 }, { 3, 5 }, { -1, 3 } } } },
    { name = "columns that are folded back", reaches = "window, own taps",
      op = "fold", dtype = "float32", options = { stride = 2, padding = 2, dilation = { 1, 2 } },
      arguments = { data { scale, 45, 42 }, { 9, 13 }, 3 } },
  }
end
