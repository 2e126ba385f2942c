local hop = require "hop"
local operands = require "spec.gpu.cases.operands"

local data, indices, tied = operands.data, operands.indices, operands.tied

local function copy(x, o)
  return o.out and o.out:copy_from(x) or x:clone()
end

local function to_float32(x, o)
  return o.out and o.out:copy_from(x) or x:to "float32"
end

-- Casts through each of the dtypes in one kernel, and back.
local function through(...)
  local dtypes = { ... }
  return function(x)
    local y = x
    for _, dtype in ipairs(dtypes) do
      y = y:to(dtype)
    end
    return y:to(x.dtype)
  end
end

-- These take their shape, dtype and device from `like`.
local function maker(make)
  return function(like, o)
    hop.seed(1)
    return copy(make(like.shape, { dtype = like.dtype, device = like.device }), o)
  end
end
local rand = maker(hop.rand)
local arange = maker(function(shape, o)
  return hop.arange(shape[1], o)
end)

local function extreme_gradient(x, slices)
  local function per_slice(layout)
    return table.move(slices, 1, #slices, 1, layout)
  end
  local count = per_slice({ range = { 1, 5 }, dtype = "int64" })
  return { data(per_slice({})), tied(x), tied(per_slice({})), count }
end

-- `some` elements give each thread all of its lanes, and `many` give it several sites too.
return function(scale)
  local some, many = 12000 * scale, 160000 * scale
  local function rows(total, length)
    return total // length | 1
  end
  local function padding(length, before, after, layout)
    layout = layout or {}
    layout[1], layout[2] = rows(some, length + before + after), length
    return { data(layout), { { 1, 1 }, { before, after } } }
  end
  local ACROSS = { 1, 0 }
  local BAND = { k = { -1, 2 }, align = "LEFT_RIGHT" }

  -- stylua: ignore
  return {
    { name = "a few elements, one to a thread", reaches = "map, small blocks, no lanes",
      op = copy, dtype = "float32", arguments = { data { 61 } } },
    { name = "a flat copy with a tail", reaches = "lanes, tail, no vectors",
      op = copy, dtype = "uint8", arguments = { data { some + 5 } } },
    { name = "a long flat copy", reaches = "lanes, tail, vectors", family = true, wide_loads = true,
      op = copy, dtype = "float16", arguments = { data { many + 3 } } },
    { name = "a flat copy in whole blocks", reaches = "lanes, vectors, whole blocks",
      op = copy, dtype = "float32", arguments = { data { 32768 * scale } }, wide_loads = true },
    { name = "both gradients of a diagonal in whole blocks", reaches = "whole blocks",
      op = "matrix_set_diag_backward", dtype = "float16",
      arguments = { data { 16 * scale, 32, 32 } } },
    { name = "padding that fills whole blocks", reaches = "whole blocks, lanes, vectors",
      op = "pad", dtype = "float32",
      arguments = { data { 2048 * scale, 61 }, { { 0, 0 }, { 1, 2 } } } },
    { name = "a copy from a misaligned view", reaches = "lanes",
      op = copy, dtype = "float16", arguments = { data { some + 1, skew = 1 } } },
    { name = "a copy from a half-aligned view", reaches = "lanes",
      op = copy, dtype = "float16", arguments = { data { some, skew = 4 } } },
    { name = "a copy to a misaligned view", reaches = "no lanes, vectors", out = { skew = 1 },
      op = copy, dtype = "float32", arguments = { data { 2 * some + 7 } } },
    { name = "a copy to rows that are not all aligned", reaches = "lanes", out = { gap = 2 },
      op = copy, dtype = "float16", arguments = { data { rows(some, 24), 24 } } },
    { name = "a copy from rows that are not all aligned", reaches = "lanes",
      op = copy, dtype = "float16", arguments = { data { rows(some, 24), 24, gap = 4 } } },
    { name = "a reversed copy", reaches = "reversed groups", family = true, wide_loads = true,
      op = copy, dtype = "float16", arguments = { data { 2 * some, step = -1 } } },
    { name = "a reversed copy from a half-aligned end", reaches = "reversed groups, tail",
      op = copy, dtype = "float32", arguments = { data { some + 2, step = -1 } } },
    { name = "a copy to a reversed view", reaches = "reversed groups", out = { step = -1 },
      op = copy, dtype = "float64", arguments = { data { rows(some, 10), 10 } } },
    { name = "a permuted copy of rank 4", reaches = "straddling, tail",
      op = copy, dtype = "float16",
      arguments = { data { rows(some, 165), 3, 5, 11, order = { 3, 1, 0, 2 } } } },
    { name = "a transposed copy", reaches = "tiles", family = true,
      op = copy, dtype = "float16", arguments = { data { rows(some, 200), 200, order = ACROSS } } },
    { name = "a transposed copy of odd rows, in batches", reaches = "tiles, skew",
      op = copy, dtype = "float32",
      arguments = { data { 17 * scale, 45, 101, order = { 0, 2, 1 } } } },
    { name = "a transposed copy to odd misaligned rows", reaches = "skew", out = { skew = 3 },
      op = copy, dtype = "float32",
      arguments = { data { rows(many // 2, 127), 127, order = ACROSS } } },
    { name = "a transposed conversion of bytes to odd rows", reaches = "skew",
      op = to_float32, dtype = "uint8",
      arguments = { data { rows(many // 2, 121), 121, order = ACROSS } } },
    { name = "a transposed copy in vectors", reaches = "tiles, lanes, no skew",
      op = copy, dtype = "float16", family = true, wide_loads = true,
      arguments = { data { 88 * scale, 72, order = ACROSS } } },
    { name = "a transposed copy in pairs, with batches that share tiles", dtype = "float32",
      op = copy, reaches = "tiles, two lanes",
      arguments = { data { 5 * scale, 22, 76, order = { 0, 2, 1 } } } },
    { name = "a transposed conversion", reaches = "tiles, lanes",
      op = to_float32, dtype = "bfloat16",
      arguments = { data { 88 * scale, 72, order = ACROSS } } },
    { name = "a transposed operand after a plain one", reaches = "tiles, lanes",
      op = "sub", dtype = "float16", wide_loads = true,
      arguments = { data { 88 * scale, 72 }, data { 88 * scale, 72, order = ACROSS } } },
    { name = "a transposed operand before a broadcast row", reaches = "tiles, skew",
      op = "sub", dtype = "float32",
      arguments = { data { rows(many // 2, 101), 101, order = ACROSS }, data { 101 } } },
    { name = "a transposed operand and a broadcast column", reaches = "tiles, lanes",
      op = "lt", dtype = "float32",
      arguments = { data { 88 * scale, 72, order = ACROSS }, data { 88 * scale, 1 } } },
    { name = "a small transposed copy, to a reversed view", reaches = "tiles", out = { step = -1 },
      op = copy, dtype = "uint8", arguments = { data { 41, 67 * scale, order = ACROSS } } },
    { name = "a transposed copy of short rows", reaches = "lanes, no tiles",
      op = copy, dtype = "float32", arguments = { data { rows(some, 12), 12, order = ACROSS } } },
    { name = "a transposed copy of a few rows", reaches = "stacked, no tiles",
      op = copy, dtype = "float64", arguments = { data { 6, some // 6, order = ACROSS } } },
    { name = "a transposed copy of a few long rows", reaches = "stacked, two lanes",
      op = copy, dtype = "float16", arguments = { data { 3, many // 4, order = ACROSS } } },
    { name = "a copy of one sparse row to many", reaches = "no lanes, vectors, no tiles",
      op = copy, dtype = "float32",
      arguments = { data { rows(some, 64), 64, step = 9, repeats = 0 } } },
    -- The reciprocal of 21,845 is exact enough for nine rows, and not for ten.
    { name = "the most rows for a short divisor", reaches = "short divisors", out = { skew = 1 },
      op = copy, dtype = "uint8", arguments = { data { 9, 21845, gap = 1 } } },
    { name = "the fewest rows for a long divisor", reaches = "long divisors", out = { skew = 1 },
      op = copy, dtype = "uint8", arguments = { data { 10, 21845, gap = 1 } } },
    { name = "rows whose lengths are powers of two", reaches = "shifts",
      op = copy, dtype = "float32",
      arguments = { data { rows(some, 128), 8, 16, order = { 1, 0, 2 } } } },
    { name = "a wide read with a narrow result", reaches = "two lanes", wide_loads = true,
      op = "lt", dtype = "float64", arguments = { data { some }, 7 } },
    { name = "a heavy formula of a broadcast row", reaches = "four vectors, no stacked",
      op = "pow", dtype = "int32",
      arguments = { data { 43, 500 * scale }, data { 500 * scale, range = { 0, 5 } } } },
    { name = "a heavy formula of a row too long for the cache", reaches = "stacked",
      op = "pow", dtype = "int32",
      arguments = { data { 2, 16400 * scale }, data { 16400 * scale, range = { 0, 5 } } } },
    { name = "a conversion", reaches = "lanes, tail", family = true,
      op = to_float32, dtype = "bfloat16", arguments = { data { some + 3 } } },
    { name = "a count", reaches = "lanes, tail", family = true,
      op = arange, dtype = "int32", arguments = { data { some + 3 } } },
    { name = "random values", reaches = "lanes, tail", family = true,
      op = rand, floats_only = true, dtype = "float32", arguments = { data { some + 3 } } },
    { name = "a broadcast column", reaches = "straddling, shared reads",
      op = copy, dtype = "float16", arguments = { data { rows(some, 13), 13, repeats = 1 } } },
    { name = "a broadcast row", reaches = "lanes, vectors",
      op = copy, dtype = "float32", arguments = { data { 43, 2000 * scale, repeats = 0 } } },

    { name = "padding by whole sites", reaches = "lanes, no straddling", wide_loads = true,
      op = "pad", dtype = "float16", arguments = padding(32, 8, 16), options = { value = 7 } },
    { name = "padding by part of a site", reaches = "lanes, no straddling",
      op = "pad", dtype = "float16", arguments = padding(32, 3, 5), options = { value = 7 } },
    { name = "padding to rows of half sites", reaches = "short runs",
      op = "pad", dtype = "float16", arguments = padding(14, 2, 4) },
    { name = "padding to odd rows", reaches = "straddling, tail", family = true,
      op = "pad", dtype = "float16", arguments = padding(14, 1, 2), options = { value = 7 } },
    { name = "padding to rows of a site and a quarter", reaches = "straddling",
      op = "pad", dtype = "uint8", arguments = padding(6, 2, 2), options = { value = 7 } },
    { name = "padding to rows shorter than a site", reaches = "short runs, no straddling",
      op = "pad", dtype = "float16", arguments = padding(2, 1, 0), options = { value = 7 } },
    { name = "padding a strided view, and cropping it", reaches = "straddling",
      op = "pad", dtype = "float16", arguments = padding(20, -3, 2, { step = 2 }) },
    { name = "padding into a reversed view", reaches = "lanes", out = { step = -1 },
      op = "pad", dtype = "float32", arguments = padding(20, 1, 3), options = { value = 7 } },
    { name = "padding a reversed view", reaches = "reversed groups",
      op = "pad", dtype = "float16", arguments = padding(32, 8, 16, { step = -1 }) },
    { name = "padding a transposed view", reaches = "tiles, skew",
      op = "pad", dtype = "float32",
      arguments = { data { 801 * scale, 100, order = ACROSS }, { { 1, 1 }, { 1, 2 } } } },
    { name = "padding a transposed view by whole sites", reaches = "tiles, lanes, bounds",
      op = "pad", dtype = "float32", options = { value = 7 },
      arguments = { data { 88 * scale, 60, order = ACROSS }, { { 4, 8 }, { 8, 4 } } } },
    { name = "padding a broadcast column", reaches = "guarded shared reads",
      op = "pad", dtype = "float32", arguments = padding(20, 1, 2, { repeats = 1 }) },
    { name = "padding three axes", reaches = "vectors, straddling",
      op = "pad", dtype = "float32",
      arguments = { data { many // 400, 11, 13 }, { { 2, 1 }, { 0, 2 }, { 3, 1 } } } },
    { name = "cropping", reaches = "lanes",
      op = "pad_backward", dtype = "float16",
      arguments = { data { rows(some, 16), 24 }, { { 1, 1 }, { 2, 6 } } } },

    { name = "diagonal matrices", reaches = "straddling",
      op = "matrix_diag", dtype = "float16", arguments = { data { rows(some, 121), 11 } } },
    { name = "banded matrices", reaches = "lanes", family = true,
      op = "matrix_diag", dtype = "float32", arguments = { data { rows(some, 144), 4, 12 } },
      options = { k = { -1, 2 }, align = "RIGHT_LEFT", padding_value = 7 } },
    { name = "a new diagonal", reaches = "lanes", wide_loads = true,
      op = "matrix_set_diag", dtype = "float16",
      arguments = { data { rows(some, 160), 10, 16 }, data { rows(some, 160), 10 } } },
    { name = "a new band", reaches = "straddling, tail", family = true,
      op = "matrix_set_diag", dtype = "float16", options = BAND,
      arguments = { data { rows(some, 99), 9, 11 }, data { rows(some, 99), 4, 9 } } },
    { name = "a new band in transposed matrices", reaches = "tiles, bounds",
      op = "matrix_set_diag", dtype = "float32", options = BAND,
      arguments = { data { 3 * scale, 44, 60, order = { 0, 2, 1 } }, data { 3 * scale, 4, 44 } } },
    { name = "the two gradients of a band", reaches = "two tails",
      op = "matrix_set_diag_backward", dtype = "float32",
      arguments = { data { rows(some, 99), 9, 33 } }, options = { k = { -1, 1 } } },
    { name = "packed bands", reaches = "lanes",
      op = "matrix_diag_part", dtype = "float16", options = BAND,
      arguments = { data { rows(some, 36), 9, 11 } } },
    { name = "the gradient of a trace", reaches = "straddling, shared reads", family = true,
      op = "trace_backward", dtype = "float16", options = { offset = 1 },
      arguments = { data { rows(some, 99) }, { rows(some, 99), 9, 11 } } },
    { name = "the gradient of a trace of small matrices", reaches = "short runs, shared reads",
      op = "trace_backward", dtype = "float16",
      arguments = { data { rows(some, 4) }, { rows(some, 4), 2, 2 } } },

    { name = "gathering aligned rows", reaches = "lanes, vectors", family = true, wide_loads = true,
      op = "gather", dtype = "float16",
      arguments = { data { 50, 64 }, indices(50, { rows(many, 64) }) } },
    { name = "gathering rows that are not all aligned", reaches = "lanes",
      op = "gather", dtype = "float16",
      arguments = { data { 50, 16, gap = 2 }, indices(50, { rows(some, 16), dtype = "int32" }) } },
    { name = "gathering reversed rows", reaches = "reversed groups",
      op = "gather", dtype = "float32",
      arguments = { data { 50, 16, step = -1 }, indices(50, { rows(some, 16) }) } },
    { name = "gathering transposed rows", reaches = "tiles",
      op = "gather", dtype = "float32",
      arguments = { data { 50, 70, order = ACROSS }, indices(50, { rows(some, 70) }) } },
    { name = "gathering odd rows", reaches = "straddling, tail",
      op = "gather", dtype = "float16",
      arguments = { data { 50, 13 }, indices(50, { rows(some, 13) }) } },
    { name = "gathering from neighbouring batches", reaches = "lanes",
      op = "gather", dtype = "float32", options = { batch_dims = 1 },
      arguments = { data { some, 4, order = ACROSS }, indices(4, { some }) } },
    { name = "gathering a few elements of each row", reaches = "no lanes, vectors",
      op = "gather", dtype = "float16", options = { axis = 1 },
      arguments = { data { some // 2, 40 }, indices(40, { 2 }) } },
    { name = "gathering single elements, in batches", reaches = "lanes",
      op = "gather", dtype = "float32", options = { batch_dims = 1, axis = 2 },
      arguments = { data { 3, rows(some, 60), 30 }, indices(30, { 3, 20, dtype = "int32" }) } },

    { name = "the gradient of each row's extreme", family = true, wide_loads = true,
      reaches = "lanes, vectors, whole divisors, no stacked",
      op = "amax_backward", dtype = "float32", options = { axes = 1 },
      arguments = extreme_gradient({ rows(many // 2, 40), 40 }, { rows(many // 2, 40) }) },
    { name = "the gradient of each odd row's extreme", reaches = "straddling, tail",
      op = "amin_backward", dtype = "float16", options = { axes = 1 },
      arguments = extreme_gradient({ rows(some, 21), 21 }, { rows(some, 21) }) },
    { name = "the gradient of each column's extreme", reaches = "stacked",
      op = "amax_backward", dtype = "float32", options = { axes = 0 },
      family = true, wide_loads = true,
      arguments = extreme_gradient({ 43, 2000 * scale }, { 2000 * scale }) },
    { name = "the gradient of extremes in odd rows", reaches = "stacked, straddling",
      op = "amax_backward", dtype = "float32", options = { axes = 0 },
      arguments = extreme_gradient({ rows(many // 2, 44), 4, 11, gap = 1 }, { 4, 11 }) },
    { name = "the gradient of a few columns' extremes", reaches = "no stacked",
      op = "amax_backward", dtype = "float32", options = { axes = 0 },
      arguments = extreme_gradient({ 20, 40 }, { 40 }) },
    { name = "the gradient of extremes in two layers", reaches = "stacked, no mixed passes",
      op = "amin_backward", dtype = "float32", options = { axes = 0 },
      arguments = extreme_gradient({ 2, some }, { some }) },
    { name = "the gradient of odd columns' extremes", reaches = "stacked, lanes, tail",
      op = "amin_backward", dtype = "float32", options = { axes = 0 },
      arguments = extreme_gradient({ 301, 300 * scale + 1 }, { 300 * scale + 1 }) },
    { name = "the gradient of extremes in a few odd layers", reaches = "stacked",
      op = "amax_backward", dtype = "float16", options = { axes = 0 },
      arguments = extreme_gradient({ 5, some + 1 }, { some + 1 }) },
    { name = "the gradient of extremes in several large layers", reaches = "mixed passes",
      op = "amax_backward", dtype = "float32", options = { axes = 0 },
      arguments = extreme_gradient({ 11, some + 4 }, { some + 4 }) },
    { name = "the gradient of extremes along the middle axis", reaches = "stacked, lanes",
      op = "amax_backward", dtype = "float32", options = { axes = 1 },
      arguments = extreme_gradient({ 33 * scale, 11, 156 }, { 33 * scale, 156 }) },
    { name = "the gradient of extremes above short rows", reaches = "lanes, no stacked",
      op = "amax_backward", dtype = "float32", options = { axes = 1 },
      arguments = extreme_gradient({ 99 * scale, 11, 52 }, { 99 * scale, 52 }) },

    { name = "casts between the float8s", reaches = "map, lanes", fused = true,
      op = through("float8_e4m3fnuz", "float64", "float8_e5m2", "int16", "float8_e5m2fnuz"),
      dtype = "float8_e4m3fn", arguments = { data { some } } },
    { name = "casts between the integers", reaches = "map, lanes", fused = true,
      op = through("float32", "uint64", "bfloat16", "uint32", "uint16", "uint64"),
      dtype = "int8", arguments = { data { some } } },

    { name = "padding far-apart rows", reaches = "wide indices, straddling", family = true,
      op = "pad", dtype = "float16", arguments = padding(14, 1, 2, { far = true }) },
    { name = "gathering far-apart rows", reaches = "wide indices, lanes",
      op = "gather", dtype = "uint8",
      arguments = { data { 50, 64, far = true }, indices(50, { rows(some, 64) }) } },
    { name = "two gradients from far-apart matrices", reaches = "wide indices, lanes",
      op = "matrix_set_diag_backward", dtype = "float16",
      arguments = { data { rows(some, 64), 8, 8, far = true } } },
    { name = "a copy to far-apart rows", reaches = "wide indices, lanes", out = { far = true },
      op = copy, dtype = "uint8", arguments = { data { rows(some, 64), 64 } } },
  }
end
