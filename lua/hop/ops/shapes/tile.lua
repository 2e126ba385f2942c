-- tile: copies of x side by side.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"
local traffic = require "hop.ops.traffic"

---The result's shape, and for each of its elements the position in x that it comes from.
---@return integer[] shape, integer[] positions
local function sources(lengths, repeats)
  repeats = type(repeats) == "table" and repeats or { repeats }
  local rank, shape, cut, strides = math.max(#lengths, #repeats), {}, {}, {}
  for axis = 1, rank do
    local own = axis - rank + #lengths
    local length, copies = own > 0 and lengths[own] or 1, repeats[axis - rank + #repeats] or 1
    shape[axis] = copies * length
    array.append(cut, { copies, length })
    array.append(strides, { 0, own > 0 and array.count(lengths, own + 1) or 0 })
  end
  return shape, array.positions(cut, strides, 1)
end

---@type hop.Record
return {
  name = "tile",
  inputs = { "x", "repeats" },
  constants = { repeats = true },
  depth = "light",
  rounds = { backward = true },
  forward = require("hop.core").ops.tile,

  reference = function(x, repeats)
    local shape, positions = sources(x.shape, repeats)
    return picks.taken(x, positions, shape)
  end,
  reference_backward = function(dy, saved)
    local shape = saved.inputs[1].shape
    local _, positions = sources(shape, saved.inputs[2])
    return picks.summed(array.full(shape, 0), shape, positions, array.read(dy))
  end,
  bytes = traffic.one_pass,

  samples = {
    { x = { 2, 3 }, repeats = { 2, 2 } },
    { x = { 3, 1, 5 }, repeats = { 4, 1 } },
    { x = { 33 }, repeats = { 2, 1, 3 } },
    { x = {}, repeats = 3 },
    { x = { 1, 1 }, repeats = {} },
    { x = { 2, 3 }, repeats = { 0, 2 } },
  },
  errors = {
    { x = { 2 }, repeats = -1, message = "repeats must not be negative, got [-1]" },
    { x = { 4 }, repeats = 2 ^ 62, message = "repeats are too large" },
  },
}
