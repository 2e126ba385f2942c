-- scatter: a copy of x, with values put at, or folded into, the places that indices name.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"

local JOINS = {
  sum = function(a, b)
    return a + b
  end,
  amax = function(a, b)
    return (b > a or b ~= b) and b or a
  end,
  amin = function(a, b)
    return (b < a or b ~= b) and b or a
  end,
}

---The result's elements. For each pick, its place among them, and that of its value.
local function scatter(x, indices, values, o)
  local targets, space = picks.targets(x.shape, indices, o.axis)
  local y, given = array.read(x), array.read(values)
  local sources = array.broadcast_positions(values.shape, space)
  for pick, target in ipairs(targets) do
    local value = given[sources[pick]]
    y[target] = o.reduce and JOINS[o.reduce](y[target], value) or value
  end
  return y, targets, sources
end

---The share of its result's gradient that each element of x gets, and each pick.
local function shares_of(x, values, y, targets, sources, reduce)
  local kept, shares, ties = array.full({ #y }, 1), array.full({ #targets }, 1), {}
  if not reduce then
    for pick = #targets, 1, -1 do
      shares[pick], kept[targets[pick]] = kept[targets[pick]], 0
    end
  elseif reduce ~= "sum" then
    for i = 1, #y do
      kept[i] = x[i] == y[i] and 1 or 0
      ties[i] = kept[i]
    end
    for pick, target in ipairs(targets) do
      shares[pick] = values[sources[pick]] == y[target] and 1 or 0
      ties[target] = ties[target] + shares[pick]
    end
  end
  return kept, shares, ties
end

local TIED = { -1, 0.5, 2 }

---@type hop.Record
return {
  name = "scatter",
  inputs = { "x", "indices", "values" },
  options = { axis = -1, reduce = false },
  rounds = { forward = true },
  ulps = { backward = "estimated" },
  wraps = true,
  depth = "light",
  forward = require("hop.core").ops.scatter,

  reference = function(x, indices, values, o)
    return array.tensor((scatter(x, indices, values, o)), x.shape)
  end,
  reference_backward = function(dy, saved, o)
    local x, indices, values = saved.inputs[1], saved.inputs[2], saved.inputs[3]
    local y, targets, sources = scatter(x, indices, values, o)
    local kept, shares, ties =
      shares_of(array.read(x), array.read(values), y, targets, sources, o.reduce)
    local gradients = array.read(dy)
    for i = 1, #y do
      gradients[i] = gradients[i] / (ties[i] or 1)
      kept[i] = kept[i] * gradients[i]
    end
    for pick, target in ipairs(targets) do
      shares[pick] = shares[pick] * gradients[target]
    end
    return array.tensor(kept, x.shape),
      nil,
      picks.summed(array.full(values.shape, 0), values.shape, sources, shares)
  end,

  samples = {
    { x = { 3, 5 }, indices = { 3, 4, bound = 5 }, values = { 3, 4 } },
    { x = { 4, 3, 2 }, indices = { 1, 5, 2, bound = 3 }, values = { 5, 1 }, axis = 1 },
    { x = { 9, 33 }, indices = { 9, 1, bound = 33 }, values = {} },
    { x = { 70, 33 }, indices = { 70, 41, bound = 33 }, values = { 70, 41 }, reduce = "sum" },
    { x = { 5, 3 }, indices = { 9, 1, bound = 5 }, values = { 9, 3 }, axis = 0, reduce = "sum" },
    {
      x = { 2, 4, among = TIED },
      indices = { 2, 9, bound = 4 },
      values = { 2, 9, among = TIED },
      reduce = "amax",
    },
    { x = { 6, 3 }, indices = { 7, 3, bound = 6 }, values = { 7, 3 }, axis = 0, reduce = "amin" },
    { x = { 2, 3 }, indices = { 2, 0, bound = 3 }, values = { 2, 0 } },
    { x = { 0, 3 }, indices = { 1, 2, bound = 3 }, values = {}, reduce = "amax" },
  },
  errors = {
    { x = {}, indices = { bound = 1 }, values = {}, message = "at least 1 dimension" },
    { x = { 2, 3 }, indices = { 2, bound = 3 }, values = {}, message = "as many dimensions" },
    { x = { 1, 3 }, indices = { 2, 1, bound = 3 }, values = {}, message = "broadcast to [1, 1]" },
    { x = { 3 }, indices = { 2, bound = 3 }, values = { 3 }, message = "values must broadcast" },
    {
      x = { 3 },
      indices = { 1, bound = 3, among = { -4 } },
      values = {},
      message = "index -4 is out of range",
    },
  },
}
