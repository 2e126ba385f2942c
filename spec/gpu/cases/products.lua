-- hop's own tiles for matrix products, and the direct convolutions.
local operands = require "spec.gpu.cases.operands"

local TURNED, CHANNELS_LAST = { 1, 0 }, { 0, 2, 3, 1 }

local data = operands.data

local function small(layout)
  layout.range = { -2, 2 }
  return layout
end

return function(scale)
  -- A card gives floats to its BLAS, so integers keep the tiles tested there.
  -- stylua: ignore
  return {
    { name = "a product of few tiles", reaches = "product, small shares",
      op = "matmul", dtype = "int64",
      arguments = { data { 2, 70, 37 }, data { 2, 37, 45, order = { 0, 2, 1 } } } },
    { name = "a product whose tiles fill the device", reaches = "product, no small shares",
      op = "matmul", dtype = "float16",
      arguments = { small { 130 * scale, 19, order = TURNED }, data { 19, 131 } } },
    { name = "a product with a bias", reaches = "product",
      op = "linear", dtype = "bfloat16", out = { gap = 3 },
      arguments = { data { 67, 50 }, data { 9, 50 }, data { 9 } } },
    { name = "a product with a bias, and aligned lines", reaches = "product",
      op = "linear", dtype = "bfloat16",
      arguments = { data { 3, 24, 56 }, data { 16, 56 }, data { 16 } } },
    { name = "three rows that share a weight's rows", reaches = "reduce, stacked rows, no split",
      op = "linear", dtype = "bfloat16", wide_loads = true,
      arguments = { small { 3, 1032 }, small { 41 * scale, 1032 } } },
    { name = "four rows that share a weight's columns", reaches = "reduce, stacked rows, split",
      op = "matmul", dtype = "float32",
      arguments = { small { 4, 24601 * scale }, small { 24601 * scale, 8 } } },
    { name = "four rows that share odd columns", reaches = "reduce, stacked rows, ragged",
      op = "matmul", dtype = "bfloat16",
      arguments = { small { 4, 801 * scale }, small { 801 * scale, 259 } } },
    { name = "a vector times a large matrix of odd rows", reaches = "reduce, words, ragged, split",
      op = "matmul", dtype = "float16",
      arguments = { small { 1301 * scale }, small { 1301 * scale, 259 } } },
    { name = "a large matrix of odd rows times a vector", reaches = "reduce, skewed rows, no split",
      op = "linear", dtype = "bfloat16", wide_loads = true,
      arguments = { small { 2051 }, small { 67 * scale, 2051 } } },

    { name = "a depthwise filter", reaches = "convolution, one block of taps, no channels last",
      op = "conv", dtype = "bfloat16", options = { padding = 1, groups = 3 },
      arguments = { data { scale, 3, 13, 24 }, data { 3, 1, 3, 3 }, data { 3 } } },
    { name = "a strided filter with its channels last", reaches = "convolution, channels last",
      op = "conv", dtype = "float32", options = { stride = 2, padding = 2, groups = 12 },
      out = { order = CHANNELS_LAST },
      arguments = { data { scale, 12, 11, 9, order = CHANNELS_LAST }, data { 12, 1, 5, 5 } } },
    { name = "long, dilated filters", reaches = "convolution, ragged, no one block of taps",
      op = "conv", dtype = "float64", options = { padding = 7, dilation = 3 },
      arguments = { data { 2, 2, 301 * scale }, data { 2, 2, 19 } } },
    { name = "far-apart volumes to filter", reaches = "convolution, wide indices",
      op = "conv", dtype = "float16", options = { stride = { 2, 1, 1 }, padding = 1 },
      arguments = { small { 2, 1, 4, 5, 7, far = true }, small { 3, 1, 3, 2, 2 } } },

    { name = "a depthwise filter's gradient", reaches = "correlation, no channels last",
      op = "conv_weight_backward", dtype = "bfloat16", options = { padding = 1, groups = 3 },
      arguments = { small { scale, 3, 16, 24 }, small { scale, 3, 16, 24 }, { 3, 1, 3, 3 } } },
    { name = "a long filter's gradient, with its channels last",
      reaches = "correlation, channels last, ragged",
      op = "conv_weight_backward", dtype = "float32", options = { stride = 2, groups = 5 },
      arguments = { small { scale, 5, 3, 7, order = CHANNELS_LAST },
        small { scale, 5, 6, 30, order = CHANNELS_LAST }, { 5, 1, 2, 17 } } },
  }
end
