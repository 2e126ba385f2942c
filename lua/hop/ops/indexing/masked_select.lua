-- masked_select: the elements of x at which a mask is true, in row-major order.
local array = require "hop.array"
local picks = require "hop.ops.indexing.picks"

---The place in x of each element of the result.
local function sources_of(shape, mask)
  local both = assert(array.broadcast_shape(shape, mask.shape), "the shapes do not broadcast")
  local marks = array.take(array.read(mask), array.broadcast_positions(mask.shape, both))
  local sources = {}
  for i, source in ipairs(array.broadcast_positions(shape, both)) do
    local mark = marks[i]
    sources[#sources + 1] = mark and mark ~= 0 and source or nil
  end
  return sources
end

---@type hop.Record
return {
  name = "masked_select",
  inputs = { "x", "mask" },
  rounds = { backward = true },
  depth = "light",
  forward = require("hop.core").ops.masked_select,

  reference = function(x, mask)
    local sources = sources_of(x.shape, mask)
    return picks.taken(x, sources, { #sources })
  end,
  reference_backward = function(dy, saved)
    local shape = saved.inputs[1].shape
    local sources = sources_of(shape, saved.inputs[2])
    return picks.summed(array.full(shape, 0), shape, sources, array.read(dy))
  end,

  samples = {
    { x = { 3, 5 }, mask = { 3, 5, dtype = "bool" } },
    { x = { 4, 1 }, mask = { 2, 1, 6, dtype = "bool" } },
    { x = { 4100 }, mask = { 4100, dtype = "bool" } },
    { x = { 0, 2 }, mask = { 2, dtype = "bool" } },
  },
  errors = {
    { x = { 2 }, mask = { 3, dtype = "bool" }, message = "x [2] and mask [3] do not broadcast" },
    { x = { 2 }, mask = { 2, dtype = "int32" }, message = "mask must have dtype bool, got int32" },
  },
}
