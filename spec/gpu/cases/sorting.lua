-- Sorts, selections and searches.
local operands = require "spec.gpu.cases.operands"

local data, tied = operands.data, operands.tied

local function spread(layout)
  layout.range = { -1000000, 1000000 }
  return layout
end

-- The first row alone gets NaNs, and every row both zeros.
local function add_oddities(x)
  x[":, 3::7"], x[":, 4::7"], x["0, 20::11"] = -0.0, 0, 0 / 0
end

-- Indices that differ along the second axis, and sometimes count from the end.
local function make_distinct(_, indices)
  for pick = 0, indices:size(1) - 1 do
    local some = indices:select(1, pick)
    some:copy_from(some + pick * 3 - (pick == 0 and 3 or 0))
  end
end

local function unsort(case, shape, picks)
  local dy, indices = { table.unpack(shape) }, { table.unpack(shape) }
  dy[2], indices[2], indices.dtype, indices.range = picks, picks, "int64", { 0, 2 }
  case.op, case.options, case.adjust =
    "sort_backward", { axis = 1, from_forward = true }, make_distinct
  case.arguments = { data(dy), indices, shape }
  return case
end

return function(scale)
  -- stylua: ignore
  return {
    { name = "many short rows", reaches = "network, 16 items", op = "sort", dtype = "float32",
      arguments = { data { 301 * scale, 60 } }, adjust = add_oddities },
    { name = "a row of several waves", reaches = "network, 12-byte items", op = "sort",
      dtype = "float64", arguments = { data { 2, 2500 } }, options = { descending = true },
      adjust = add_oddities },
    { name = "medians of short rows", reaches = "network, NaN wins", op = "median",
      dtype = "float16", arguments = { data { 9, 33 } }, adjust = add_oddities },
    { name = "long rows", reaches = "sort_keys, counts, no scanned counts", op = "sort",
      dtype = "float32", arguments = { spread { 2, 4500, gap = 3 } }, adjust = add_oddities },
    { name = "a row of many tiles", reaches = "sort_keys, scan_counts", op = "argsort",
      dtype = "int8", arguments = { data { 70001 * scale } }, options = { descending = true } },
    { name = "far-apart long rows", reaches = "sort_keys, wide indices", op = "sort",
      dtype = "int8", arguments = { data { 2, 9000, far = true } } },

    { name = "the best of a wave's row", reaches = "select, no listed places", op = "topk",
      dtype = "bfloat16", arguments = { data { 141 * scale, 250 }, 8 }, adjust = add_oddities },
    { name = "a place among ties", reaches = "select, no listed places", op = "kthvalue",
      dtype = "int32", arguments = { tied { 3, 2000 }, 1500 } },
    { name = "medians on chip", reaches = "select, NaN wins", op = "median", dtype = "float32",
      arguments = { spread { 9 * scale, 4000 } }, adjust = add_oddities },
    { name = "the best of chunks", reaches = "select, listed places", op = "topk",
      dtype = "float32", arguments = { data { 2, 20011 }, 40 }, options = { largest = false },
      adjust = add_oddities },
    { name = "many of the best of chunks", reaches = "select, unranked, network", op = "topk",
      dtype = "int64", arguments = { tied { 9001 }, 200 } },
    { name = "a place in far-apart chunks", reaches = "select, listed places, wide indices",
      op = "kthvalue", dtype = "int8", arguments = { data { 2, 9000, far = true }, 90 } },

    { name = "medians of long rows", reaches = "sieve, NaN wins", op = "median", dtype = "float32",
      arguments = { spread { 2, 20011 * scale } }, adjust = add_oddities },
    { name = "a large part of a long row", reaches = "sieve, sort_keys, listed places", op = "topk",
      dtype = "int16", arguments = { data { 70001 }, 5000 } },

    { name = "a search", reaches = "search", op = "searchsorted", dtype = "float32",
      arguments = { data { 3, 100 }, data { 3, 700 } } },
    { name = "a search of many values", reaches = "search, a tree", op = "searchsorted",
      dtype = "int32", arguments = { data { 3, 1001 }, data { 3, 3001 * scale } } },
    { name = "a search of bytes", reaches = "search", op = "searchsorted", dtype = "int8",
      arguments = { data { 5 }, data { 40 } }, options = { right = true } },

    unsort({ name = "a few values go back", reaches = "unsort, clearing", dtype = "float16" },
      { 7, 1001, 3 }, 5),
    unsort({ name = "many values go back", reaches = "unsort, clearing", dtype = "float32",
      out = { skew = 1 } }, { 2, 61, 100 }, 19),
  }
end
