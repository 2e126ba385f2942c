-- The scans, along rows and across them, by each course.
local hop = require "hop"
local operands = require "spec.gpu.cases.operands"

local data = operands.data

local function small(layout)
  layout.range = { -3, 3 }
  return layout
end

local function wide(layout)
  layout.range = { -1000000, 1000000 }
  return layout
end

-- Products of these are exact.
local function signs(layout)
  layout.range = { 0, 1 }
  return layout
end

local function make_signs(x)
  x:copy_from(x * 2 - 1)
end

-- Beside 1, the exponential of a gap between these is nothing. So the results are the elements.
local function make_rising(x)
  x:copy_from((hop.arange(x:size(-1), { device = "cpu" }) + 1) * 256)
end

local function shifted_sums(x, weights)
  return (x * weights):cumsum({ axis = 0 }) - x
end

local function there_and_back(x)
  return x:cumsum():cumsum({ reverse = true }) + x
end

return function(scale)
  -- stylua: ignore
  return {
    { name = "tiny rows, a thread each", reaches = "scan, one tile, lone threads, lanes",
      op = "cumsum", dtype = "float32", wide_loads = true, family = true, widens = "int32",
      arguments = { small { 3001 * scale, 16 } } },
    { name = "odd rows that part of a wave scans", reaches = "one tile, part of a wave, no lanes",
      op = "cumsum", dtype = "int32", options = { reverse = true, exclusive = true },
      arguments = { data { 41 * scale, 23 } } },
    { name = "rows that several waves scan", reaches = "one tile, several waves",
      op = "cummax", dtype = "float32", arguments = { data { 5 * scale, 1502 } } },
    { name = "rows that a block walks along", reaches = "walked, block team, lanes",
      op = "cumsum", dtype = "bfloat16", wide_loads = true, options = { reverse = true },
      arguments = { small { 4 * scale, 20008 } } },
    { name = "a row of many blocks", reaches = "chained, lanes, prefetching",
      op = "cumsum", dtype = "float32", wide_loads = true,
      arguments = { small { 50004 * scale } } },
    { name = "an odd row of more blocks than look back at once", reaches = "chained, levels",
      op = "cummin", dtype = "float64", arguments = { wide { 140001 * scale } } },
    { name = "a few rows of many blocks, backwards", reaches = "chained",
      op = "cumprod", dtype = "float32", options = { reverse = true, exclusive = true },
      adjust = make_signs, arguments = { signs { 2, 20002 * scale } } },
    { name = "a row of logarithms", reaches = "chained, logarithms",
      op = "logcumsumexp", dtype = "float32", adjust = make_rising, wide_loads = true,
      arguments = { data { 30004 * scale } } },
    { name = "short columns, a thread each", reaches = "one tile, lone threads",
      op = "cummax", dtype = "uint8", options = { axis = 1 },
      arguments = { data { 3, 3, 1002 * scale, range = { 0, 4 } } } },
    { name = "columns that threads walk along", reaches = "walked, lone threads, lanes",
      op = "cumsum", dtype = "float32", wide_loads = true, options = { axis = 0, reverse = true },
      arguments = { data { 21, 4404 * scale } } },
    { name = "columns that blocks walk along", reaches = "walked, team, lanes",
      op = "cumsum", dtype = "float16", wide_loads = true, options = { axis = 0, exclusive = true },
      arguments = { small { 301, 408 * scale } } },
    { name = "columns of many blocks", reaches = "chained, levels, team",
      op = "linear_recurrence", dtype = "float32", options = { axis = 0, reverse = true },
      adjust = make_signs, arguments = { signs { 7001 * scale, 17 }, small { 7001 * scale, 17 } } },
    { name = "a few columns of many blocks", reaches = "chained, narrow rows, prefetching",
      op = "cumsum", dtype = "float16", options = { axis = 0, reverse = true },
      arguments = { small { 30001 * scale, 3 } } },
    { name = "a few short columns in each batch", reaches = "one tile, narrow rows, lanes",
      op = "cummax", dtype = "float32", options = { axis = 1 },
      arguments = { data { 37 * scale, 13, 6 } } },
    { name = "far-apart rows to scan", reaches = "scan, wide indices",
      op = "cummax", dtype = "float32", arguments = { data { 21 * scale, 100, far = true } } },
    { name = "work before and after a scan", reaches = "scan, formula", fused = true,
      op = shifted_sums, dtype = "float32", wide_loads = true,
      arguments = { small { 50, 40 * scale }, small { 40 * scale } } },
    { name = "two scans of the same rows", reaches = "one tile, two scans", fused = true,
      op = there_and_back, dtype = "float32", wide_loads = true,
      arguments = { small { 21 * scale, 1000 } } },
  }
end
