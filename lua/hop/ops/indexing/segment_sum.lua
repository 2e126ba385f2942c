-- segment_sum: for each id, the sum of the slices of x that have it.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"

local integers = picks.integers

---For each element of x, its place in the result, or false.
local function targets_of(shape, ids)
  local inners, targets = array.count(shape, #ids.shape + 1), {}
  for _, id in ipairs(array.read(ids)) do
    for inner = 1, inners do
      targets[#targets + 1] = id >= 0 and id * inners + inner
    end
  end
  return targets
end

---@type hop.Record
return {
  name = "segment_sum",
  inputs = { "x", "ids", "count" },
  constants = { count = true },
  rounds = { forward = true },
  wraps = true,
  depth = "light",
  forward = require("hop.core").ops.segment_sum,

  reference = function(x, ids, count)
    local shape = array.append({ count }, x.shape, #ids.shape + 1)
    return picks.summed(array.full(shape, 0), shape, targets_of(x.shape, ids), array.read(x))
  end,
  reference_backward = function(dy, saved)
    local shape, gradients, dx = saved.inputs[1].shape, array.read(dy), {}
    for i, target in ipairs(targets_of(shape, saved.inputs[2])) do
      dx[i] = target and gradients[target] or 0
    end
    return array.tensor(dx, shape)
  end,

  samples = {
    { x = { 7, 3 }, ids = integers({ 7 }, -2, 3), count = 4 },
    { x = { 3, 4, 2 }, ids = integers({ 3, 4 }, 0, 4, "uint8"), count = 5 },
    { x = { 900 }, ids = integers({ 900 }, -9, 127, "int32"), count = 128 },
    { x = { 3 }, ids = integers({}, 0, 1), count = 2 },
    { x = { 0, 3 }, ids = integers({ 0 }, 0, 1), count = 2 },
    { x = { 2 }, ids = integers({ 2 }, -3, -1), count = 0 },
  },
  errors = {
    { x = { 3, 2 }, ids = integers({ 2 }, 0, 1), count = 2, message = "must start with the shape" },
    {
      x = { 2 },
      ids = integers({ 2 }, 0, 1),
      count = -1,
      message = "count must be a length, got -1",
    },
    { x = { 2 }, ids = integers({ 2 }, 3, 3), count = 3, message = "index 3 is out of range" },
  },
}
